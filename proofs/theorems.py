"""Theorems about the built-in kernels, for all shapes.

    python -m proofs.theorems           proves them afresh
    python -m proofs.theorems --save    also rewrites proofs/certificates/

`layoutalg replay proofs/certificates/*.json` re-checks the stored proofs without any search. Each theorem
holds within the 32-bit limit that its report states.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import layoutalg as la
from layoutalg.kernels import GridwisePermute, ImageToColumn
from layoutalg.verify.trusted.certificate import save_all

CERTIFICATES = Path(__file__).with_name("certificates")

G, N, C, H, W, Y, X = la.symbols("G N C H W Y X")
STRIDES, DILATIONS = la.symbols("Sh Sw"), la.symbols("Dh Dw")
LEFT_PADS, RIGHT_PADS = la.symbols("Lh Lw", minimum=0), la.symbols("Rh Rw", minimum=0)

# CK's own check lets a vector span several pixels, and misses that it may then span the edge of a pad.
REPAIR = "C % 8 == 0"


def image_to_column() -> la.Launch:
    """CK's example configuration, on any grouped 2-D convolution of a packed image."""
    kernel = ImageToColumn((8, 8), (64, 64), (128, 128), alignment_in=8, alignment_out=8, dtype="float16")
    arguments = kernel.make_packed_kargs(
        G=G,
        N=N,
        C=C,
        input_spatial_lengths=(H, W),
        filter_spatial_lengths=(Y, X),
        conv_filter_strides=STRIDES,
        conv_filter_dilations=DILATIONS,
        input_left_pads=LEFT_PADS,
        input_right_pads=RIGHT_PADS,
    )
    return kernel.launch(arguments)


def permute() -> la.Launch:
    """CK's example configuration, on any packed (N, H, W) tensor."""
    kernel = GridwisePermute(256, 1, 32, 32, 3, (1, 32, 8), (0, 1, 2), 2, 1, 2, 1, dtype="float16")
    return kernel.launch(kernel.make_argument((N, H, W), (H * W, W, 1), (N, W, H), (W * H, H, 1)))


def image_to_column_is_right() -> list[la.Finding]:
    """ImageToColumn gives the right result for every shape with C a multiple of 8."""
    return _theorem(la.check(image_to_column().assuming(REPAIR)))


def permute_is_right() -> list[la.Finding]:
    """GridwisePermute gives the right result for every shape with W even."""
    return _theorem(la.check(permute().assuming("W % 2 == 0")))


def permute_needs_no_barrier() -> list[la.Finding]:
    """At every shape, odd W included, each thread reads only LDS cells that it wrote and no other touches."""
    findings = la.check(permute()).findings
    return [finding for finding in findings if finding.name in ("lds_race_free", "lds_written_first")]


def repaired_support_check_is_safe() -> list[la.Finding]:
    """With the repair added, CK's im2col support check accepts no shape that goes wrong."""
    return _theorem(la.audit(image_to_column().assuming(REPAIR)))


def shape_that_ck_wrongly_accepts() -> Any:
    """CK's im2col support check, as it is, accepts a shape that goes wrong. This returns it."""
    return la.audit(image_to_column()).counterexample


THEOREMS: tuple[Callable[[], list[la.Finding]], ...] = (
    image_to_column_is_right,
    permute_is_right,
    permute_needs_no_barrier,
    repaired_support_check_is_safe,
)


def _theorem(report: la.Report) -> list[la.Finding]:
    """Empty unless all of the launch is proved."""
    return [finding for finding in report.findings if finding.name == "theorem"]


def main(saves: bool) -> int:
    failures = 0
    for theorem in THEOREMS:
        findings = theorem()
        holds = bool(findings) and all(finding.status == "proved" for finding in findings)
        failures += not holds
        print(f"{'proved' if holds else 'NOT PROVED'}: {theorem.__doc__}")
        if holds and saves:
            proofs = [f.verdict.certificate for f in findings if f.verdict and f.verdict.certificate]
            save_all(CERTIFICATES / f"{theorem.__name__}.json", proofs)
    shape = shape_that_ck_wrongly_accepts()
    print(f"CK's im2col support check accepts this shape:\n{shape}")
    return int(bool(failures) or shape is None)


if __name__ == "__main__":
    sys.exit(main(saves="--save" in sys.argv[1:]))
