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
from layoutalg.expr.conditions import RELATIONS, Condition, Junction, Literal, all_of, conjuncts
from layoutalg.expr.evaluate import Evaluator, Interval, Intervals
from layoutalg.expr.sizes import as_integer, symbols_in
from layoutalg.expr.terms import Expr, Symbol
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.interpreter.gather import NOTHING, Gather, run_length
from layoutalg.program.interpreter.split import Array, Slots, SplitEvaluator, Sum
from layoutalg.program.interpreter.values import Elements
from layoutalg.program.meaning import Transfer, passes_range_check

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
        self.start = start = Transfer.of(access)
        self.offset, self.unmasked, self.test = start.offset, start.passes_pads, start.is_unmasked
        self.size = as_integer(access.descriptor.element_space_size, "the element space size")
        self.bound = None if start.bound is None else self.size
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
        return index_dtype(
            self.expressions, ranges | ys, self.access.place, abs(self.size) + self.register_count
        )

    def _drop_unused_slots(self) -> None:
        inner = self._inner_values()
        fixed = [test for test in conjuncts(self.test) if test.symbols <= inner.keys()]
        self.test = all_of(test for test in conjuncts(self.test) if test not in fixed)
        used = Evaluator(inner).holds(all_of(fixed)) & (not self.access.does_nothing)
        self.starts = self.starts[np.broadcast_to(used, self.starts.threads.shape)]

    @cached_property
    def elements(self) -> Elements:
        """The elements of every slot, in run order."""
        return self._elements_at(self.starts)

    def _elements_at(self, starts: Elements) -> Elements:
        ys = [y.repeat(self.width) for y in starts.ys]
        ys[self.access.vector_dim] += np.tile(np.arange(self.width), len(starts.threads))
        return Elements(starts.threads.repeat(self.width), ys)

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
        order = np.argsort(cells, kind="stable")
        is_last = np.append(np.diff(cells[order]) != 0, True)
        distinct = cells[order[is_last]]
        return Footprint(self, distinct, run_length(distinct), order, is_last)

    @cached_property
    def bundled(self) -> Plan | None:
        """The same access in fewer, longer vectors: neighbours in memory that every mask treats alike."""
        starts = self.slots.parts(self.offset).inner
        if self.access.op == "update" or (self.access.op == "store" and not self._never_overlaps()):
            return None
        tests = [self.slots.test_keys(test) for test in self.test.literals()]
        keys = [self.slots.mixed_keys(self.offset), self.slots.value_keys(self.access.pointer), *tests]
        alike = self.slots.group_by(key for some in keys for key in some).group_of
        order = np.lexsort((starts, alike))
        breaks = (np.diff(starts[order]) != self.width) | (np.diff(alike[order]) != 0)
        count = int(np.gcd.reduce(np.flatnonzero(breaks) + 1, initial=len(order)))
        if count <= 1:
            return None
        bundles = order.reshape(-1, count)
        in_tile = [index - origin for index, origin in zip(self.start.index, self.access.origin)]
        place = [self.slots.parts(x).inner[bundles[:, 0]] for x in reversed(in_tile)]
        bundles = bundles[np.lexsort(place)] if place else bundles  # row-major, as the next access may want
        elements = self._elements_at(self.starts[bundles.reshape(-1)])
        return _Bundled(self, self.starts[bundles[:, 0]], elements)

    def _never_overlaps(self) -> bool:
        """Then the order of a store's vectors does not matter."""
        return self.footprint is not None and len(self.footprint.cells) == self.slots.count * self.width


class _Bundled(Plan):
    def __init__(self, fine: Plan, starts: Elements, elements: Elements) -> None:
        self.access, self.offset, self.test, self.bound = fine.access, fine.offset, fine.test, fine.bound
        self.dtype, self.register_count = fine.dtype, fine.register_count
        self.starts, self.elements = starts, elements
        self.width = len(elements.threads) // len(starts.threads)
        self.slots = Slots(self._inner_values(), self.dtype)


@dataclass(frozen=True, eq=False)
class Footprint:
    plan: Plan
    cells: Array  # ascending, from a base that depends on the block
    run: int  # cells come in runs of this many consecutive ones
    order: Array  # the plan's elements by their cells, and within one cell in run order
    is_last: Array  # for each of those, whether it is the last of its cell

    @cached_property
    def writers(self) -> Elements:
        return self.plan.elements[self.order[self.is_last]]

    @cached_property
    def into_registers(self) -> Gather:
        cell_of = np.empty_like(self.order)
        cell_of[self.order] = np.cumsum(self.is_last) - self.is_last
        return Gather(cell_of).then(self.plan.into_registers)


def index_dtype(exprs: list[Expr], ranges: Mapping[Symbol, Interval], place: Place, margin: int = 0) -> Any:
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
        self.plan, self.shape, self._outer = plan, (blocks, plan.slots.count), outer
        self._evaluate = SplitEvaluator(plan.slots, outer)

    @property
    def offset(self) -> Sum:
        return self._evaluate(self.plan.offset)

    @property
    def pointer(self) -> Sum:
        return self._evaluate(self.plan.access.pointer)

    def holds(self, condition: Condition) -> Any:
        """True if it holds everywhere, else an array that broadcasts to (blocks, slots)."""
        if isinstance(condition, Literal):
            return self._evaluate(condition.expr).satisfies(condition.relation)
        assert isinstance(condition, Junction)
        result: Any = condition.needs_all
        for part in map(self.holds, condition.parts):
            result = both(result, part) if condition.needs_all else result | part
        return result

    def plain_blocks(self) -> Array:
        """For each block, whether no mask and no range check touches the plan's footprint."""
        plain: Array = np.ones(self.shape[0], bool) & self._holds_throughout(self.plan.test)
        if self.plan.bound is not None:
            for end in self.offset.bounds():
                plain &= self._passes(end, self.plan.width - 1)
        return plain

    def _passes(self, start: Any, lane: Any) -> Any:
        return passes_range_check(self.plan.bound, start, lane)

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
        return np.add(self.offset.outer, self.pointer.outer, dtype=np.intp).reshape(-1, 1)

    def widest_vectors(self) -> Vectors:
        """Bundles, unless the range check cuts one: it treats each real vector on its own."""
        if bundled := self.plan.bundled:
            vectors = Addresses(bundled, self._outer, self.shape[0]).vectors()
            if vectors.cut is None:
                return vectors
        return self.vectors()

    def vectors(self) -> Vectors:
        plan, offsets, issued = self.plan, self.offset.at_slots(), self.holds(self.plan.test)
        cut, last = None, plan.width - 1
        if issued is not True:
            offsets = offsets * issued  # so that masked ones pass every test below
        if plan.bound is not None and not (
            self._passes(offsets.min(), 0) & self._passes(offsets.max(), last)
        ):
            passes = self._passes(offsets, 0)
            is_cut = passes != self._passes(offsets, last)
            if isinstance(plan, _Bundled):
                is_cut |= (offsets < 0) & (offsets > -plan.width)
            if is_cut.any():
                cut = np.broadcast_to(offsets, self.shape)
            issued = both(issued, passes)
        if plan.access.pointer.terms:
            is_uniform = not self.pointer.tables and self.pointer.inner_range == (0, 0)
            offsets = offsets + (self.pointer.outer[:, None] if is_uniform else self.pointer.at_slots())
        mask = None if issued is True else np.ascontiguousarray(np.broadcast_to(issued, self.shape))
        return Vectors(plan, np.broadcast_to(offsets, self.shape), mask, cut)


def both(a: Any, b: Any) -> Any:
    return b if a is True else a if b is True else a & b


@dataclass(frozen=True)
class Vectors:
    """Arrays shaped (blocks, slots)."""

    plan: Plan
    starts: Array  # in the buffer
    effective: Array | None  # None if every vector is
    cut: Array | None  # the offsets in the view; None if the range check cuts no vector short

    def cells(self) -> tuple[Array, Array]:
        """Each element's place in the buffer and whether it moves, shaped (blocks, slots * width)."""
        lanes = np.arange(self.plan.width)
        cells = self.starts[..., None] + lanes
        moves = np.ones(cells.shape, bool)
        if self.effective is not None:
            moves &= self.effective[..., None]
        if self.cut is not None:
            moves &= passes_range_check(self.plan.bound, self.cut[..., None], lanes)
        return cells.reshape(len(cells), -1), moves.reshape(len(cells), -1)
