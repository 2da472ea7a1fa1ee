"""The GPUs that layouts are checked against. Figures are from AMD's ISA guides."""

from dataclasses import dataclass

from layoutalg.errors import LayoutError


@dataclass(frozen=True)
class Target:
    name: str
    wave_size: int
    lds_bytes: int  # that one block may use
    max_threads: int = 1024
    converts_fp8: bool = False  # whether it has instructions for that
    fp8_is_ocp: bool = False  # the format of CK's fp8_t and bf8_t; otherwise FNUZ


TARGETS = {
    target.name: target
    for target in (
        Target("gfx90a", 64, 64 * 1024),
        Target("gfx942", 64, 64 * 1024, converts_fp8=True),
        Target("gfx950", 64, 160 * 1024, converts_fp8=True, fp8_is_ocp=True),
        Target("gfx1100", 32, 64 * 1024),
        Target("gfx1201", 32, 64 * 1024, converts_fp8=True, fp8_is_ocp=True),
    )
}


def get_target(name: object) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise LayoutError(f"the target must be one of {', '.join(TARGETS)}, not {name!r}")
    return TARGETS[name]
