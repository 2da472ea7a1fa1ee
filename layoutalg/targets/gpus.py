"""The GPUs that layouts are checked against. docs/hardware.md credits the source of every figure.

>>> gpu = get_target("gfx942:xnack-:sramecc+")
>>> gpu.name, gpu.processor, gpu.family, gpu.wave_size
('gfx942:sramecc+:xnack-', 'gfx942', 'cdna3', 64)
"""

import difflib
import re
from dataclasses import dataclass, replace
from typing import Literal

from layoutalg.errors import LayoutError

Family = Literal["cdna1", "cdna2", "cdna3", "cdna4", "cdna5", "rdna2", "rdna3", "rdna4"]


@dataclass(frozen=True)
class Target:
    """Code should ask for a target's family or generation, since its name may be generic or have suffixes."""

    name: str  # as clang's --offload-arch takes it
    family: Family
    wave_size: int
    lds_bytes: int  # that one block may use
    max_threads: int = 1024
    converts_fp8: bool = False  # whether it has instructions for that
    fp8_is_ocp: bool = False  # the format of CK's fp8_t and bf8_t; otherwise FNUZ

    @property
    def processor(self) -> str:
        """The name without its suffixes."""
        return self.name.partition(":")[0]

    @property
    def features(self) -> dict[str, bool]:
        """The suffixes, as in {"xnack": False}."""
        return {suffix[:-1]: suffix[-1] == "+" for suffix in self.name.split(":")[1:]}

    @property
    def chip(self) -> str:
        """A GPU that runs this target's code. A generic target runs on several."""
        return _FIRST_CHIPS.get(self.processor, self.processor)

    @property
    def generation(self) -> int:
        """9 for gfx90a, and 12 for gfx1201 and gfx1250."""
        return int(self.chip[3:-2])

    @property
    def checks_scalar_offset(self) -> bool:
        """Whether a buffer instruction's scalar offset counts against its range."""
        return self.family in ("rdna2", "rdna3", "cdna5")


_FIRST_CHIPS = {"gfx10-3-generic": "gfx1030", "gfx11-generic": "gfx1100", "gfx12-generic": "gfx1200"}
_FAMILIES = (
    Target("gfx90a", "cdna2", 64, 64 * 1024),
    Target("gfx942", "cdna3", 64, 64 * 1024, converts_fp8=True),
    Target("gfx950", "cdna4", 64, 160 * 1024, converts_fp8=True, fp8_is_ocp=True),
    Target("gfx1100", "rdna3", 32, 64 * 1024),
    Target("gfx1201", "rdna4", 32, 64 * 1024, converts_fp8=True, fp8_is_ocp=True),
    Target("gfx908", "cdna1", 64, 64 * 1024),
    Target("gfx1030", "rdna2", 32, 64 * 1024),
    Target("gfx1250", "cdna5", 32, 320 * 1024, converts_fp8=True, fp8_is_ocp=True),
)
_SIBLINGS = {
    "rdna2": "gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 gfx10-3-generic",
    "rdna3": "gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx11-generic",
    "rdna4": "gfx1200 gfx12-generic",
}
ONE_OF_EACH_FAMILY = tuple(target.name for target in _FAMILIES)
TARGETS = {target.name: target for target in _FAMILIES} | {
    name: replace(target, name=name)
    for target in _FAMILIES
    for name in _SIBLINGS.get(target.family, "").split()
}

_LISTED = (
    "gfx908, gfx90a, gfx942, gfx950, gfx1030 to gfx1036, gfx1100 to gfx1103, gfx1150 to gfx1153, gfx1200, "
    "gfx1201, gfx1250, gfx10-3-generic, gfx11-generic, gfx12-generic"
)
_PRODUCTS = {"mi1": "gfx908", "mi2": "gfx90a", "mi30": "gfx942", "mi32": "gfx942", "mi35": "gfx950"}
_PRODUCTS |= {"mi45": "gfx1250"}


def get_target(name: object) -> Target:
    """By a name such as "gfx942" or "gfx942:sramecc+:xnack-"."""
    if not isinstance(name, str):
        raise LayoutError(f"the target must be one of {_LISTED}, not {name!r}")
    if name in TARGETS:
        return TARGETS[name]
    processor, *suffixes = name.split(":")
    if processor not in TARGETS:
        raise _no_such_target(name, processor)
    target = TARGETS[processor]
    if not target.family.startswith("cdna"):  # clang refuses these too
        raise LayoutError(f"{processor} has neither xnack nor sramecc, so write {processor}, not {name!r}")
    features = {suffix[:-1] for suffix in suffixes if re.fullmatch(r"(sramecc|xnack)[+-]", suffix)}
    if len(features) != len(suffixes):
        raise LayoutError(
            f"the suffixes of the target {name!r} must be sramecc or xnack, each once and with + or -, "
            f"as in {processor}:sramecc+:xnack-"
        )
    return replace(target, name=":".join([processor, *sorted(suffixes)]))


def _no_such_target(name: str, processor: str) -> LayoutError:
    if processor == "gfx9-4-generic":
        return LayoutError(
            "gfx9-4-generic runs on gfx942 and gfx950, whose LDS banks and fp8 formats differ; "
            "give those two targets instead"
        )
    near = _nearest(processor.strip().lower()[:40])
    hint = f"; did you mean {' or '.join(near)}?" if near else ""
    if len(re.findall("gfx", name)) > 1:
        hint = "; give one target at a time"
    return LayoutError(f"the target must be one of {_LISTED}, not {name[:60]!r}{hint}")


def _nearest(word: str) -> list[str]:
    """
    >>> _nearest("gfx924"), _nearest("gfx115x"), _nearest("mi300x"), _nearest("sm_90")
    (['gfx942'], ['gfx1150', 'gfx1151', 'gfx1152', 'gfx1153'], ['gfx942'], [])
    """
    if products := [target for start, target in _PRODUCTS.items() if word.startswith(start)]:
        return products
    word = word if word.startswith("gfx") or not word[:1].isdigit() else f"gfx{word}"
    if word in TARGETS:
        return [word]
    shuffled = [name for name in TARGETS if sorted(name) == sorted(word)]
    completed = [name for name in sorted(TARGETS) if len(word) > 4 and name.startswith(word.rstrip("x"))]
    return shuffled or completed[:4] or difflib.get_close_matches(word, TARGETS, n=3, cutoff=0.7)
