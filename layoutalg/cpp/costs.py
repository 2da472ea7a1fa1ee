"""What a run's accesses cost, added up for each source line: bank conflicts in LDS, and cache lines."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from layoutalg.emulator.faults import Places
from layoutalg.emulator.observer import Access, Observer
from layoutalg.files import shown_path
from layoutalg.hardware import banks, coalescing, tables
from layoutalg.llvm.values import Array

_OPERATIONS = {"atomic": "update", "atomic load": "load", "asynchronous load": "store"}
_ADJECTIVES = {None: "", "transpose": "transposing ", "async": "asynchronous "}


class Line(NamedTuple):
    places: Places
    space: str
    operation: str
    bytes: int  # for each lane
    via: str | None = None


@dataclass
class Cost:
    instructions: int = 0  # of a wave
    worst: int = 0  # the degree of a conflict, or the cache lines of one instruction
    total: int = 0  # extra cycles, or cache lines
    bytes_used: int = 0
    inferred: str = ""  # the instructions whose lane groups are unconfirmed


class Costs(Observer):
    def __init__(self, target: str) -> None:
        self._target = target
        self.lines: dict[Line, Cost] = {}
        self._before: dict[int, dict[Line, Cost]] = {}  # the launch that is running, which may start again

    def begin(self, launch: int) -> None:
        self._before = {launch: self._before.get(launch, self.lines)}
        self.lines = {line: replace(cost) for line, cost in self._before[launch].items()}

    def see(self, access: Access) -> None:
        batch = access.batch
        if batch.grid.target is None or access.is_piece:
            return
        active = batch.among(access.mask)
        shape = np.broadcast_shapes(access.offsets.shape, active.shape, (1, 1, batch.shape[2], 1))
        offsets, active = (
            np.broadcast_to(each, shape).reshape(-1, shape[2]) for each in (access.offsets, active)
        )
        offsets, active = offsets[active.any(axis=1)], active[active.any(axis=1)]
        times, operation = batch.size // math.prod(shape), _OPERATIONS.get(access.operation, access.operation)
        via = "transpose" if access.is_transposing else None
        via = "async" if access.operation == "asynchronous load" else via
        for start, length in tables.instruction_pieces(access.length):
            line = Line(access.site.places, access.region.space, operation, length, via)
            cost = self.lines.setdefault(line, Cost())
            cost.instructions += times * len(offsets)
            count = self._conflicts if line.space == "lds" else self._cache_lines
            count(cost, line, offsets + start, active, times)

    def _conflicts(self, cost: Cost, line: Line, offsets: Array, active: Array, times: int) -> None:
        rule = tables.lds_rule(self._target, line.operation, 8 * line.bytes)
        degrees = banks.phase_degrees(offsets, active, line.bytes, rule, line.operation != "update")
        cost.worst = max(cost.worst, int(degrees.max()))
        cost.total += times * int((degrees - 1).sum())
        if line.via or rule.basis in ("inferred", "disputed"):  # a special instruction takes the plain rule
            cost.inferred = f"{8 * line.bytes}-bit {_ADJECTIVES[line.via]}{line.operation}s"

    def _cache_lines(self, cost: Cost, line: Line, offsets: Array, active: Array, times: int) -> None:
        used, lines = coalescing.bytes_and_lines(offsets, offsets + line.bytes, active, self._target)
        cost.worst = max(cost.worst, int(lines.max()))
        cost.total += times * int(lines.sum())
        cost.bytes_used += times * int(used.sum())

    def table(self) -> list[str]:
        lines, line_bytes = self.lines, tables.memory_table(self._target).line_bytes
        rows = [("access", "instructions", "cost", "line")]
        for (line, cost), place in zip(lines.items(), _names([line.places for line in lines])):
            if line.space == "global":
                share = cost.bytes_used / (cost.total * line_bytes)
                what = f"cache lines: {cost.total / cost.instructions:.3g} each, {share:.0%} used"
            else:
                what = (
                    f"{cost.worst}-way bank conflict, {cost.total:,} extra cycles"
                    if cost.total
                    else "no bank conflict"
                )
            space = "LDS" if line.space == "lds" else "global"
            access = f"{space} {_ADJECTIVES[line.via]}{line.operation} {line.bytes} B"
            rows.append((access, f"{cost.instructions:,}", what, place))
        widths = [max(len(row[column]) for row in rows) for column in range(3)]
        text = [f"{a:<{widths[0]}}  {b:>{widths[1]}}  {c:<{widths[2]}}  {d}" for a, b, c, d in rows]
        if inferred := sorted({cost.inferred for cost in lines.values() if cost.inferred}):
            text.append(f"The lane groups of {self._target} are unconfirmed for LDS {', '.join(inferred)}.")
        if any(line.space == "global" for line in lines):
            text += [f"{tables.UNCONFIRMED}{fact}." for fact in coalescing.line_inferences(self._target)]
        return text if lines else []


def _names(chains: list[Places]) -> list[str]:
    """Each innermost line, and for one that is reached in several ways, the nearest caller that differs."""
    names = []
    for chain in chains:
        rivals = [other for other in set(chains) if other != chain and other[-1:] == chain[-1:]]
        depths = {
            next((n for n, (a, b) in enumerate(zip(chain[::-1], other[::-1])) if a != b), 0)
            for other in rivals
        }
        shown = [chain[::-1][depth] for depth in sorted(depths | {0})] if chain else []
        names.append(" from ".join(f"{_short(place.file)}:{place.line}" for place in shown))
    return names


def _short(file: str) -> str:
    shown = shown_path(file)
    return shown if len(shown) <= 40 else shown.rpartition("/")[2]
