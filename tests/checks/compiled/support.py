from pathlib import Path

from layoutalg.checks.compiled.cases import lifted_cases
from layoutalg.checks.compiled.proof import Proof
from layoutalg.checks.compiled.scope import Scope
from layoutalg.expr.budget import LONG, Budget
from tests.checks.compiled import references
from tests.support.ck import ck_include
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


REDUCING = ("row_max", "norm", "welford", "softmax", "attention", "causal", "paged")


def is_proved_unaided(launch):
    """Through `check`, the emulator would find a fault first and hide a false proof."""
    return bool(Proof(lifted_cases(Scope(launch), False, Budget()), (), Budget(units=10 * LONG)))


def reducing(function):
    """Its reference has the name that its own starts with."""
    name = next(each for each in REDUCING if function.startswith(each)).replace("welford", "norm")
    launch = launch_of(KERNELS.with_name("reductions.cpp"), function, reference=getattr(references, name))
    return launch.assuming(*(f"{size} <= 4096" for size in launch.size_symbols))


def gathering(wrong):
    launch = launch_of(
        KERNELS.with_name("gathers.cpp"),
        "launch",
        reference=references.gather_rows,
        defines={"WRONG": wrong},
        include_dirs=[ck_include()],
    )
    return launch.assuming("N % 4 == 0", "M <= 8192", "R <= 8192", "N <= 8192")
