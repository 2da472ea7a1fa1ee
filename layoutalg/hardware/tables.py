"""How each target serves memory accesses. docs/hardware.md credits the source of every entry."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from layoutalg.errors import LayoutError
from layoutalg.targets.gpus import get_target

BANK_BYTES = 4
WIDEST_ACCESS_BYTES = 16
INSTRUCTION_BITS = (8, 16, 32, 64, 96, 128)
OPERATIONS = ("load", "store", "update")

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

TABLES = {
    "gfx90a": MemoryTable(
        line_bytes=64,
        load=_loads(64, "inferred"),  # AMD states the 128-bit rule of "MI-series", naming no chip
        store=_stores(64, {}),
    ),
    "gfx942": MemoryTable(
        line_bytes=128,
        load=_loads(64, "measured"),
        store=_stores(64, {32: "documented", 128: "documented"}),
    ),
    "gfx950": MemoryTable(
        line_bytes=128,
        load={
            32: LdsRule(_runs(64), 64, "disputed"),  # AMD's rocRoller model has 32 banks here
            64: LdsRule(_runs(32), 64, "measured"),
            96: LdsRule(_quads(_CROSSED_8), 32, "measured"),
            128: LdsRule(_quads(_CROSSED_16), 64, "measured"),
        },
        store=_stores(64, {64: "measured"}),
    ),
    "gfx1100": MemoryTable(
        line_bytes=128,
        load=_loads(32, "measured"),
        store=_stores(32, {}),
    ),
    "gfx1201": MemoryTable(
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
    return TABLES[get_target(target).name]


def require_operation(op: object) -> None:
    if op not in OPERATIONS:
        raise LayoutError(f'op must be "load", "store" or "update", not {op!r}')


def lds_rule(target: str, op: str, bits: int) -> LdsRule:
    """No source covers accesses below 32 bits, or updates: they take the nearest rule, marked inferred."""
    require_operation(op)
    if bits not in INSTRUCTION_BITS:
        raise LayoutError(f"an LDS instruction moves one of {INSTRUCTION_BITS} bits a lane, not {bits!r}")
    table = memory_table(target)
    rule = (table.load if op == "load" else table.store)[max(bits, 32)]
    return LdsRule(rule.phases, rule.banks, "inferred") if bits < 32 or op == "update" else rule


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
