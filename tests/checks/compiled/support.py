from pathlib import Path

from tests.checks.compiled import references
from tests.support.compiling import launch_of

KERNELS = Path(__file__).with_name("kernels.cpp")


def read(function, reference="copy", supported=None):
    return launch_of(
        KERNELS, function, reference=reference and getattr(references, reference), supported=supported
    )


def failing(report):
    return [f.name for f in report.findings if f.role == "requirement" and f.status != "proved"]


# By function: its reference, and what it needs.
TILED = {
    "transposes": ("transpose",),
    "naive_gemm": ("gemm",),
    "lds_gemm": ("gemm",),
    "mfma_gemm": ("gemm", "K % 16 == 0"),
    "split_gemm": ("gemm_added", "K % 32 == 0"),
    "grid_stride": ("axpy",),
    "flat_transpose": ("transpose",),
    "row_sums": ("row_sums",),
}


def tiled(function):
    reference, *needs = TILED[function]
    launch = launch_of(KERNELS.with_name("tiled.cpp"), function, reference=getattr(references, reference))
    return launch.assuming(*needs, *(f"{name} <= 8192" for name in launch.size_symbols))
