"""The order of a run: chunks of blocks, and in each the phases between barriers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.evaluate import Evaluator, Interval
from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.expr.terms import Symbol, entries_in
from layoutalg.layout.tables import digits
from layoutalg.program import ir, rewrite
from layoutalg.program.dtypes import bits_of
from layoutalg.program.interpreter.plan import Addresses, Plan, index_dtype
from layoutalg.program.interpreter.split import Array
from layoutalg.program.meaning import Counters, Defining, in_run_order

_CHUNK_BYTES = 2**23  # small enough to stay in cache, large enough to pay for Python's share
_CHUNK_SLOTS = 2**19  # where an index needs tables, each of its terms may take this many entries
_TILES_PER_CHUNK = 8  # a kernel that holds more tiles than this gets smaller chunks
_SORTED_BLOCKS = 2**16
_MAX_BLOCKS = 2**40


class Step(NamedTuple):
    """One access in one round of the loops around it."""

    plan: Plan
    counters: Counters


Phase = list[Step | tuple[Defining, Counters]]


def accesses_in(phase: Phase) -> list[Step]:
    return [step for step in phase if isinstance(step, Step)]


@dataclass(frozen=True)
class Chunk:
    ids: Array  # numbered with x fastest
    grid: tuple[int, ...]

    @property
    def count(self) -> int:
        return len(self.ids)

    def outer_values(self, dtype: Any) -> dict[Symbol, Any]:
        index = digits(self.ids, self.grid[::-1])[::-1]
        return {axis: at.astype(dtype) if n > 1 else 0 for axis, at, n in zip(ir.BLOCK, index, self.grid)}

    def describe(self, row: int) -> str:
        return describe_block(int(self.ids[row]), self.grid)


def describe_block(number: int, grid: tuple[int, ...]) -> str:
    return f"block {number if grid[1:] == (1, 1) else tuple(digits(number, grid[::-1])[::-1])}"


class Schedule:
    def __init__(self, program: ir.Program, every_slot: bool = False) -> None:
        atoms = rewrite.body_atoms(program)
        for name in entries_in(atoms).values():
            raise LayoutError(f"the addresses depend on what {name} holds, so they can only be run")
        if names := sorted(symbol.name for symbol in rewrite.sizes_among(atoms)):
            raise LayoutError(
                f"to run, sizes must be known, but {', '.join(names)} are symbolic; use .subs()"
            )
        self.program = program
        self.grid = tuple(max(length, 0) for length in as_integers(program.grid, "the grid"))
        self.block_count = math.prod(self.grid)
        limits.require_at_most(self.block_count, _MAX_BLOCKS, "blocks in a run")
        self._ranges: dict[Symbol, Interval] = {a: (0, max(n - 1, 0)) for a, n in zip(ir.BLOCK, self.grid)}
        for _, loops in program.statements():
            self._ranges |= {loop.counter: (0, max(_rounds(loop) - 1, 0)) for loop in loops}
        self.plans = {a: Plan(a, program.block, self._ranges, every_slot) for a in program.accesses()}
        self._evaluators: tuple[Chunk | None, Counters, dict[Any, Evaluator]] = None, (), {}

    def blocks_per_chunk(self) -> int:
        barriers = [
            statement for statement, _ in self.program.statements() if isinstance(statement, ir.Barrier)
        ]
        if any(not barrier.guard.symbols.isdisjoint(ir.BLOCK) for barrier in barriers):
            return 1  # blocks may differ in their phases
        plans = [plan for plan in self.plans.values() if plan.slots.count]
        tiles = [_bytes(plan.register_count, plan.access.buffer) for plan in self.plans.values()]
        named = [step for step, _ in self.program.statements() if isinstance(step, Defining)]
        tiles += [8 * self.program.block * math.prod(step.lengths) for step in named]
        lds = [_bytes(as_integer(b.size, "LDS"), b) for b in self.program.buffers if b.is_lds]
        tables = [(plan.bundled or plan).slots.count for plan in plans if not plan.footprint]
        held = max(*tiles, sum(tiles + lds) // _TILES_PER_CHUNK, 1)
        return max(min(_CHUNK_BYTES // held, _CHUNK_SLOTS // max(tables, default=1)), 1)

    def chunks(self, size: int) -> Iterator[Chunk]:
        """The blocks in ascending order."""
        for start in range(0, self.block_count, size):
            yield Chunk(np.arange(start, min(start + size, self.block_count)), self.grid)

    def sorted_chunks(self) -> Iterator[Chunk]:
        """The blocks, with those at a ragged edge put together so that they do not slow the others."""
        size = self.blocks_per_chunk()
        first_round = tuple((symbol, 0) for symbol in self._ranges if symbol not in ir.BLOCK)
        plans = [plan for plan in self.plans.values() if plan.slots.count and plan.footprint]
        for batch in self.chunks(_SORTED_BLOCKS):
            plain = np.ones(batch.count, bool)
            for plan in plans if batch.count > size else ():
                plain &= self.addresses(Step(plan, first_round), batch).plain_blocks()
            for ids in (batch.ids[plain], batch.ids[~plain]):
                yield from (Chunk(ids[start : start + size], self.grid) for start in range(0, len(ids), size))

    def addresses(self, step: Step, chunk: Chunk) -> Addresses:
        last_chunk, last_counters, evaluators = self._evaluators
        if last_chunk is not chunk or last_counters != step.counters:
            evaluators = {}
            self._evaluators = chunk, step.counters, evaluators
        dtype = step.plan.dtype
        if dtype not in evaluators:  # shared, since a kernel's accesses mostly split the block id alike
            evaluators[dtype] = Evaluator(chunk.outer_values(dtype) | dict(step.counters))
        return Addresses(step.plan, evaluators[dtype], chunk.count)

    def phases(self, chunk: Chunk) -> Iterator[Phase]:
        """The steps between one barrier and the next. An asynchronous copy is made at once, as it may be."""
        phase: Phase = []
        for step, counters in in_run_order(self.program.body):
            if isinstance(step, ir.Access):
                phase.append(Step(self.plans[step], counters))
            elif isinstance(step, Defining):
                phase.append((step, counters))
            elif isinstance(step, ir.Barrier) and self._is_reached(step, dict(counters), chunk):
                yield phase
                phase = []
        yield phase

    def _is_reached(self, barrier: ir.Barrier, counters: Mapping[Symbol, int], chunk: Chunk) -> bool:
        if not barrier.guard.atoms:
            return bool(barrier.guard)
        ranges = {**self._ranges, ir.THREAD: (0, self.program.block)}
        index_dtype([test.expr for test in barrier.guard.literals()], ranges, barrier.place)
        values = {**chunk.outer_values(np.int64), **counters, ir.THREAD: np.arange(self.program.block)}
        reached = np.asarray(Evaluator(values).holds(barrier.guard))
        if reached.any() and not reached.all():
            raise LayoutError(
                f"{barrier.place}: in {chunk.describe(0)}, thread {reached.argmax()} reaches this barrier "
                f"and thread {reached.argmin()} does not, which is undefined; move it out of the gpu.when"
            )
        return bool(reached.all())


def _bytes(elements: int, buffer: ir.Buffer) -> int:
    return elements * max(bits_of(buffer.dtype) // 8, 2)  # narrower types need no fewer addresses


def _rounds(loop: ir.Loop) -> int:
    return as_integer(loop.count, "a loop's count")
