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
