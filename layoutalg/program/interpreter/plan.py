"""One access, prepared for running: its slots, and the addresses that they have in a chunk of blocks."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_, or_
from typing import Any

import numpy as np

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import RELATIONS, Condition, Junction, Literal, all_of, as_condition, conjuncts
from layoutalg.expr.evaluate import Evaluator, Interval, Intervals
from layoutalg.expr.sizes import as_integer, symbols_in
from layoutalg.expr.terms import Expr, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.interpreter.gather import NOTHING, Gather, run_length
from layoutalg.program.interpreter.split import Array, Slots, SplitEvaluator
from layoutalg.program.interpreter.values import Elements

_MAX_TILE_ELEMENTS = 2**24


class Plan:
    """What an access does alike in every block. Slots are in run order: by thread, then along the curve.

    Slots that no block uses are left out, unless `every_slot` is set.
    """

    def __init__(
        self, access: ir.Access, threads: int, ranges: Mapping[Symbol, Interval], every_slot: bool = False
    ) -> None:
        self.access, self.width = access, access.width
        self.register_count = threads * math.prod(access.curve.lengths)
        limits.require_at_most(self.register_count, _MAX_TILE_ELEMENTS, f"{access.place}: elements in a tile")
        self.offset = as_expr(access.walk.bottom[0])
        self.unmasked = as_condition(access.walk.unmasked)
        self.bound = as_integer(access.descriptor.element_space_size, "the element space size")
        self.test = access.guard & self.unmasked
        count = access.curve.get_num_of_access()
        thread, step = np.divmod(np.arange(threads * count), max(count, 1))
        starts = access.curve.index_of(step) if count else [step] * len(access.ys)
        self.starts = Elements(thread, starts)
        self.dtype = self._index_dtype({**ranges, ir.THREAD: (0, threads - 1)})
        if not every_slot:
            self._drop_unused_slots()
        self.slots = Slots(self._inner_values(), self.dtype)
        self._by_thread: dict[int, tuple[slice, Elements]] = {}

    def _inner_values(self) -> dict[Symbol, Array]:
        return {ir.THREAD: self.starts.threads, **dict(zip(self.access.ys, self.starts.ys))}

    @property
    def expressions(self) -> list[Expr]:
        tests = (*self.access.guard.literals(), *self.unmasked.literals())
        return [self.offset, self.access.pointer, *(test.expr for test in tests)]

    def _index_dtype(self, ranges: dict[Symbol, Interval]) -> Any:
        ys = {y: (0, length - 1) for y, length in zip(self.access.ys, self.access.curve.lengths)}
        return index_dtype(self.expressions, ranges | ys, self.access.place, abs(self.bound) + self.width)

    def _drop_unused_slots(self) -> None:
        inner = self._inner_values()
        fixed = [test for test in conjuncts(self.test) if test.symbols <= inner.keys()]
        self.test = all_of(test for test in conjuncts(self.test) if test not in fixed)
        used = Evaluator(inner).holds(all_of(fixed)) & (not self.access.does_nothing)
        self.starts = self.starts[np.broadcast_to(used, self.starts.threads.shape)]

    @cached_property
    def elements(self) -> Elements:
        """The elements of every slot, in run order."""
        each = self.starts[np.repeat(np.arange(self.slots.count), self.width)]
        ys = list(each.ys)
        ys[self.access.vector_dim] = ys[self.access.vector_dim] + np.arange(len(each.threads)) % self.width
        return Elements(each.threads, ys)

    def elements_of(self, thread: int) -> tuple[slice, Elements]:
        """One thread's part of `elements`."""
        if thread not in self._by_thread:
            own = slice(*np.searchsorted(self.elements.threads, (thread, thread + 1)))
            self._by_thread[thread] = own, self.elements[own]
        return self._by_thread[thread]

    @cached_property
    def outer_symbols(self) -> frozenset[Symbol]:
        return symbols_in(tuple(self.expressions)).difference(self._inner_values())

    @cached_property
    def into_registers(self) -> Gather:
        """From loaded elements in run order to (thread * d)."""
        positions = np.full(self.register_count, NOTHING)
        registers = self.elements.registers(self.access.curve.lengths, self.elements.ys)
        positions[registers] = np.arange(len(registers))
        return Gather(positions)

    @cached_property
    def footprint(self) -> Footprint | None:
        """The shape in memory, if it is the same in every block and the masks can be judged by the block."""
        if self.access.op == "update" or not all(map(self.slots.separates, self.expressions)):
            return None
        inner = (
            self.slots.parts(self.offset).inner.astype(np.intp) + self.slots.parts(self.access.pointer).inner
        )
        cells = (inner[:, None] + np.arange(self.width)).reshape(-1)
        distinct, last_from_end = np.unique(cells[::-1], return_index=True)
        to_cells = Gather(np.searchsorted(distinct, cells))
        writers = self.elements[len(cells) - 1 - last_from_end]
        return Footprint(distinct, run_length(distinct), writers, to_cells.then(self.into_registers))


@dataclass(frozen=True, eq=False)
class Footprint:
    cells: Array  # ascending, from a base that depends on the block
    run: int  # cells come in runs of this many consecutive ones
    writers: Elements  # for each cell, the last element in run order to go there
    into_registers: Gather


def index_dtype(
    exprs: list[Expr], ranges: Mapping[Symbol, Interval], place: ir.Place, margin: int = 0
) -> Any:
    """The narrowest type in which the expressions, and a sum of two of them, cannot wrap."""
    intervals = Intervals(ranges)
    for expr in exprs:
        intervals(expr)
    largest = 2 * intervals.magnitude + margin
    if largest >= 2**62:
        raise LayoutError(
            f"{place}: the index arithmetic needs over 64 bits, so it cannot be run; use la.check"
        )
    return np.int32 if largest < 2**31 else np.int64


class Addresses:
    """Where a plan's slots go in a chunk of blocks."""

    def __init__(self, plan: Plan, outer: Evaluator, blocks: int) -> None:
        self.plan, self.shape = plan, (blocks, plan.slots.count)
        self._evaluate = SplitEvaluator(plan.slots, outer)
        self.offset, self.pointer = self._evaluate(plan.offset), self._evaluate(plan.access.pointer)

    def holds(self, condition: Condition) -> Any:
        """True if it holds everywhere, else an array that broadcasts to (blocks, slots)."""
        if isinstance(condition, Literal):
            value = self._evaluate(condition.expr)
            if condition.relation == ">=" and value.bounds()[0].min() >= 0:
                return True
            return RELATIONS[condition.relation](value.at())
        assert isinstance(condition, Junction)
        result: Any = condition.needs_all
        for part in map(self.holds, condition.parts):
            result = both(result, part) if condition.needs_all else result | part
        return result

    def plain_blocks(self) -> Array:
        """For each block, whether no mask and no range check touches the plan's footprint."""
        plain: Array = np.ones(self.shape[0], bool) & self._holds_throughout(self.plan.test)
        if self.plan.access.space == "global":
            low, high = self.offset.bounds()
            plain &= (low >= 0) & (high + self.plan.width <= self.plan.bound)
        return plain

    def _holds_throughout(self, condition: Condition) -> Any:
        """For each block, whether the bounds in it show that the condition holds at every slot."""
        if isinstance(condition, Junction):
            parts = map(self._holds_throughout, condition.parts)
            return reduce(and_ if condition.needs_all else or_, parts, condition.needs_all)
        assert isinstance(condition, Literal)
        low, high = self._evaluate(condition.expr).bounds()
        return RELATIONS[condition.relation](low) & ((low == high) | (condition.relation == ">="))

    @property
    def bases(self) -> Array:
        """Where the footprint's cell 0 is in the buffer, shaped (blocks or 1, 1)."""
        return self.offset.outer.astype(np.intp) + self.pointer.outer  # type: ignore[no-any-return]

    def vectors(self) -> Vectors:
        plan, offsets, issued = self.plan, self.offset.at(), self.holds(self.plan.test)
        lengths = None
        if plan.access.space == "global":
            low, high = self.offset.bounds()
            if low.min() < 0:
                issued = both(issued, offsets >= 0)
            if high.max() + plan.width > plan.bound:
                issued = both(issued, offsets < plan.bound)
                if both(issued, offsets > plan.bound - plan.width).any():
                    lengths = np.broadcast_to(plan.bound - offsets, self.shape)
        if plan.access.pointer.terms:
            is_uniform = not self.pointer.tables and self.pointer.inner_range == (0, 0)
            offsets = offsets + (self.pointer.outer if is_uniform else self.pointer.at())
        mask = None if issued is True else np.broadcast_to(issued, self.shape)
        return Vectors(np.broadcast_to(offsets, self.shape), mask, lengths, plan.width)


def both(a: Any, b: Any) -> Any:
    return b if a is True else a if b is True else a & b


@dataclass(frozen=True)
class Vectors:
    """Arrays shaped (blocks, slots)."""

    starts: Array  # in the buffer
    effective: Array | None  # None if every vector is
    room: Array | None  # elements up to the range check's bound; None if no effective vector crosses it
    width: int

    def cells(self) -> tuple[Array, Array]:
        """Each element's place in the buffer and whether it moves, shaped (blocks, slots * width)."""
        lanes = np.arange(self.width)
        cells = self.starts[..., None] + lanes
        moves = np.ones(cells.shape, bool)
        if self.effective is not None:
            moves &= self.effective[..., None]
        if self.room is not None:
            moves &= lanes < self.room[..., None]
        return cells.reshape(len(cells), -1), moves.reshape(len(cells), -1)
