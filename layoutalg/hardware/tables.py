"""How each target serves memory accesses. docs/hardware.md credits the source of every entry."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from layoutalg.errors import LayoutError
from layoutalg.targets.gpus import ONE_OF_EACH_FAMILY, Family, get_target

BANK_BYTES = 4
WIDEST_ACCESS_BYTES = 16
INSTRUCTION_BITS = (8, 16, 32, 64, 96, 128)
OPERATIONS = ("load", "store", "update")
# The special instructions, by the value of `via`: the operation on LDS that each is, and what it is called.
SPECIAL = {"transpose": ("load", "transposing LDS load"), "async": ("store", "asynchronous LDS store")}
UNCONFIRMED = "Unconfirmed: "  # begins each line of a result that names an inferred fact

Basis = Literal["measured", "documented", "inferred", "disputed"]
Phases = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class LdsRule:
    """One LDS instruction: the groups of lanes that are served together, and the banks that they share."""

    phases: Phases
    banks: int
    basis: Basis


@dataclass(frozen=True)
class MemoryTable:
    line_bytes: int  # of the first-level vector cache
    load: Mapping[int, LdsRule]  # by bits a lane
    store: Mapping[int, LdsRule]
    is_line_inferred: bool = False
    transposes: Mapping[int, int] = field(default_factory=dict)  # from an element's bits to a lane's
    copies: tuple[int, ...] = ()  # the bits a lane that can go from global memory straight to LDS
    copies_scatter: bool = False  # each lane of a copy has an LDS address of its own


def _runs(length: int, wave_size: int = 64) -> Phases:
    return tuple(tuple(range(start, start + length)) for start in range(0, wave_size, length))


def _quads(groups: Phases, wave_size: int = 64) -> Phases:
    """Groups given by the first lanes of their runs of four. Each half of a wave of 64 is grouped alike."""
    halves = range(0, wave_size, 32)
    return tuple(
        tuple(half + first + lane for first in group for lane in range(4))
        for half in halves
        for group in groups
    )


def _stores(wave_size: int, confirmed: Mapping[int, Basis]) -> dict[int, LdsRule]:
    """Every target serves stores in the same runs of lanes. What is not `confirmed` is inferred."""
    runs = {32: 32, 64: 16, 96: 8, 128: 8}
    return {
        bits: LdsRule(_runs(length, wave_size), 32, confirmed.get(bits, "inferred"))
        for bits, length in runs.items()
    }


def _loads(wave_size: int, basis: Basis) -> dict[int, LdsRule]:
    """As gfx90a, gfx942 and gfx1100 serve them. No source covers 96 bits."""
    crossed = _quads(_CROSSED_8, wave_size)
    phases = {32: _runs(32, wave_size), 64: _runs(16, wave_size), 96: crossed, 128: crossed}
    return {bits: LdsRule(each, 32, "inferred" if bits == 96 else basis) for bits, each in phases.items()}


_CROSSED_8 = ((0, 20), (4, 16), (8, 28), (12, 24))
_CROSSED_16 = ((0, 12, 20, 24), (4, 8, 16, 28))

_UP_TO_A_DWORD = (8, 16, 32)
# 64 banks are documented. The lanes of a phase are taken to be as many as fill them.
_CDNA5 = {bits: LdsRule(_runs(32 if bits <= 64 else 16, 32), 64, "inferred") for bits in (32, 64, 96, 128)}

TABLES: dict[Family, MemoryTable] = {
    "cdna1": MemoryTable(64, _loads(64, "inferred"), _stores(64, {}), copies=_UP_TO_A_DWORD),
    "cdna2": MemoryTable(
        line_bytes=64,
        load=_loads(64, "inferred"),  # AMD states the 128-bit rule of "MI-series", naming no chip
        store=_stores(64, {}),
        copies=_UP_TO_A_DWORD,
    ),
    "cdna3": MemoryTable(
        line_bytes=128,
        load=_loads(64, "measured"),
        store=_stores(64, {32: "documented", 128: "documented"}),
        copies=_UP_TO_A_DWORD,
    ),
    "cdna4": MemoryTable(
        line_bytes=128,
        load={
            32: LdsRule(_runs(64), 64, "disputed"),  # AMD's rocRoller model has 32 banks here
            64: LdsRule(_runs(32), 64, "measured"),
            96: LdsRule(_quads(_CROSSED_8), 32, "measured"),
            128: LdsRule(_quads(_CROSSED_16), 64, "measured"),
        },
        store=_stores(64, {64: "measured"}),
        transposes={16: 64, 8: 64, 6: 96, 4: 64},
        copies=(*_UP_TO_A_DWORD, 96, 128),
    ),
    "cdna5": MemoryTable(
        line_bytes=128,
        load=_CDNA5,
        store=_CDNA5,
        is_line_inferred=True,
        transposes={16: 128, 8: 64, 6: 96, 4: 64},
        copies=(8, 32, 64, 128),
        copies_scatter=True,
    ),
    "rdna2": MemoryTable(128, _loads(32, "inferred"), _stores(32, {}), copies=_UP_TO_A_DWORD),
    "rdna3": MemoryTable(
        line_bytes=128,
        load=_loads(32, "measured"),
        store=_stores(32, {}),
    ),
    "rdna4": MemoryTable(
        line_bytes=128,
        load={
            32: LdsRule(_runs(32, 32), 32, "measured"),
            64: LdsRule(_runs(16, 32), 32, "measured"),
            96: LdsRule(_runs(8, 32), 32, "documented"),
            128: LdsRule(_runs(8, 32), 32, "measured"),
        },
        store=_stores(32, {}),
    ),
}


def memory_table(target: str) -> MemoryTable:
    return TABLES[get_target(target).family]


def require_operation(op: object) -> None:
    if op not in OPERATIONS:
        raise LayoutError(f'op must be "load", "store" or "update", not {op!r}')


def require_via(via: object, op: str, target: str) -> None:
    """That the target has this kind of instruction, and that it is this operation."""
    if via is None:
        return
    if not isinstance(via, str) or via not in SPECIAL:
        raise LayoutError(f'via must be "transpose", "async" or None, not {via!r}')
    wanted, name = SPECIAL[via]
    if op != wanted:
        raise LayoutError(f'via="{via}" is a {wanted} as LDS sees it, so it needs op="{wanted}", not "{op}"')
    if not _special_bits(target, via):
        others = ", ".join(sorted(each for each in ONE_OF_EACH_FAMILY if _special_bits(each, via)))
        raise LayoutError(f"{target} has no {name}; these have: {others}")


def _special_bits(target: str, via: str) -> list[int]:
    table = memory_table(target)
    return sorted(set(table.transposes.values() if via == "transpose" else table.copies))


def instruction_name(op: str, bits: int, via: str | None) -> str:
    return f"{bits}-bit {SPECIAL[via][1] if via else f'LDS {op}'}"


def lds_rule(target: str, op: str, bits: int, via: str | None = None) -> LdsRule:
    """What no source covers takes the nearest rule, marked inferred.

    That is so for accesses below 32 bits, for updates, for the special instructions, and for the siblings
    of the chip that was measured.
    """
    require_operation(op)
    require_via(via, op, target)
    if via and bits not in (widths := _special_bits(target, via)):
        listed = " or ".join(map(str, widths))
        raise LayoutError(f"on {target}, {SPECIAL[via][1]}s move {listed} bits a lane, not {bits!r}")
    if bits not in INSTRUCTION_BITS:
        raise LayoutError(f"an LDS instruction moves one of {INSTRUCTION_BITS} bits a lane, not {bits!r}")
    table = memory_table(target)
    rule = (table.load if op == "load" else table.store)[max(bits, 32)]
    is_covered = bits >= 32 and op != "update" and not via
    is_sibling = get_target(target).processor not in ONE_OF_EACH_FAMILY
    return rule if is_covered and not is_sibling else replace(rule, basis="inferred")


def copy_step(lane_bytes: int) -> int:
    """The bytes from one lane to the next of a copy that lands side by side: whole dwords, and 16 for 12."""
    return max(BANK_BYTES, natural_alignment(lane_bytes))


def instruction_pieces(vector_bytes: int) -> list[tuple[int, int]]:
    """The (first byte, bytes) of each instruction that moves a vector, widest first."""
    pieces, done = [], 0
    for bits in reversed(INSTRUCTION_BITS):
        while vector_bytes - done >= bits // 8:
            pieces.append((done, bits // 8))
            done += bits // 8
    return pieces


def natural_alignment(piece_bytes: int) -> int:
    return 1 << (piece_bytes - 1).bit_length()
