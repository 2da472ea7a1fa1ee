"""Executing a program at known sizes on symbolic inputs, which decides races and results for all data."""

from __future__ import annotations

import itertools
import math
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from layoutalg.expr.budget import Budget
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import as_integers
from layoutalg.expr.terms import Expr, entries_in
from layoutalg.program import ir
from layoutalg.program.meaning import Counters, Transfer, computed, defined, in_run_order
from layoutalg.verify.trusted.kernel.accesses import ends_with_whole_word
from layoutalg.verify.trusted.kernel.cells import Event, Memory
from layoutalg.verify.trusted.kernel.constants import Constants
from layoutalg.verify.trusted.kernel.objections import Objection, Objections, describe
from layoutalg.verify.trusted.kernel.reals import UNSET, Array, Reals, Term

Tables = Mapping[str, Callable[[int], int]]  # what each table of indices holds at an offset
_CUT = Term(
    None, doubt="the range check cuts through a 4-byte word, and what hardware does then is not documented"
)


def integers(count: int) -> Array:
    """Python's, which cannot wrap."""
    return np.arange(count).astype(object)


class Lookups(Evaluator):
    def __init__(self, values: Mapping[Any, Any], tables: Tables) -> None:
        super().__init__(values)
        self._tables = tables

    def __call__(self, expr: Expr) -> Any:
        for atom, name in entries_in(expr.atoms - self.values.keys()).items() if self._tables else ():
            self.values[atom] = np.frompyfunc(self._tables[name], 1, 1)(self(atom.left))
        return super().__call__(expr)


class Execution:
    """It takes views, bounds and uniform barriers as given. With `tables` it is only a test."""

    def __init__(self, program: ir.Program, budget: Budget, objections: Objections, tables: Tables) -> None:
        self.program, self.budget, self.objections, self.tables = program, budget, objections, tables
        self.reals = Reals(budget)
        self.reals.meant = Constants(self.reals, program)
        self._accesses = defaultdict(list)
        for access in program.accesses():
            self._accesses[access.buffer.name].append(access)
        self._transfers = {a: Transfer.at(a, [y.expr for y in a.ys]) for a in program.accesses()}
        self.memories: dict[str, Memory] = {}

    def initial(self, buffer: ir.Buffer, offset: int) -> Term:
        if buffer.name in self.tables:
            return self.reals.number(self.tables[buffer.name](offset), buffer.dtype)
        return self.reals.input(buffer.name, offset, buffer.dtype)

    def run(self) -> None:
        grid = as_integers(self.program.grid, "the grid")
        self.budget.spend(math.prod(grid))
        self._allocate(is_lds=False)
        for z, y, x in itertools.product(*map(range, grid[::-1])):
            self._allocate(is_lds=True)
            self._run_block((x, y, z))
        for memory in self.memories.values():
            memory.finish()

    def _allocate(self, is_lds: bool) -> None:
        for buffer in self.program.buffers:
            if buffer.is_lds == is_lds and buffer.name in self._accesses:
                initial = partial(self.initial, buffer)
                self.memories[buffer.name] = Memory(
                    self._accesses[buffer.name], initial, self.reals, self._meet
                )

    def _meet(self, first: Event, second: Event, address: int, values: tuple[Term, Term] | None) -> None:
        self.objections.race(self.reals, first, second, address, values)

    def _run_block(self, block: tuple[int, ...]) -> None:
        threads = self.program.block
        self._block, self._phase = block, 0
        self._registers: dict[ir.Source, Array] = {}
        self._unfinished: dict[tuple[int, str], deque[Event]] = defaultdict(deque)  # for each half of a copy
        for step, counters in in_run_order(self.program.body, spend=self.budget.spend):
            self.budget.spend(20 + threads // 4)
            self._outer = dict(zip(ir.BLOCK, block)) | dict(counters)
            at = Lookups({**self._outer, ir.THREAD: integers(threads)}, self.tables)
            if isinstance(step, ir.Access):
                self._access(step, counters)
            elif isinstance(step, ir.Barrier):
                self._phase += bool(np.all(at.holds(step.guard))) and not step.is_bare
            elif isinstance(step, ir.Wait):
                waits = np.broadcast_to(at.holds(step.guard), threads)
                for (thread, _), queue in self._unfinished.items():
                    while waits[thread] and len(queue) > step.count:
                        queue.popleft().end = self._phase
            elif not isinstance(step, ir.Narrowing | ir.Obligation):
                self._registers |= defined(step, self._whole, at, self.program, self.reals)

    def _each_element(self, lengths: tuple[int, ...]) -> Lookups:
        """Its arrays fit [thread, register]."""
        self.budget.spend(self.program.block * math.prod(lengths) / 20)
        ys = dict(
            zip(ir.y_symbols(len(lengths)), np.indices(lengths).reshape(len(lengths), -1).astype(object))
        )
        return Lookups({**self._outer, ir.THREAD: integers(self.program.block)[:, None], **ys}, self.tables)

    def _whole(self, value: ir.Value, lengths: tuple[int, ...]) -> Array:
        at, shape = self._each_element(lengths), (1, self.program.block, math.prod(lengths))

        def combine(part: ir.Value, operands: list[Array]) -> Array:
            self.budget.spend(1 + math.prod(shape) / 20)
            if not isinstance(part, ir.Register):
                return computed(part, operands, at, shape, self.reals)
            ys = [np.broadcast_to(at(y), shape[2]).astype(np.intp) for y in part.ys]
            return self._registers[part.source][:, :, np.ravel_multi_index(ys, part.source.lengths)]

        return ir.fold(value, combine)

    def _access(self, access: ir.Access, counters: Counters) -> None:
        at, e, memory = (
            self._each_element(access.lengths),
            self._transfers[access],
            self.memories[access.buffer.name],
        )
        shape = self.program.block, math.prod(access.lengths)
        tests = (at.holds(test) for test in (e.is_issued, e.takes_effect, ends_with_whole_word(e)))
        addresses, issued, moved, whole = (
            np.broadcast_to(x, shape).tolist() for x in (at(e.address), *tests)
        )
        tile = (
            np.full((1, *shape), UNSET) if access.value is None else self._whole(access.value, access.lengths)
        )
        zero, vectors = self.reals.number(0, access.buffer.dtype), _vectors(access)
        for thread, terms in enumerate(tile[0]):
            self.budget.spend(len(terms) / 20 + sum(moved[thread]) / 2)
            for vector in (vector for vector in vectors if issued[thread][vector[0]]):
                end = math.inf if access.is_async else self._phase
                if self.program.is_compiled and not access.buffer.is_lds and not access.is_async:
                    end = sys.maxsize  # ordered in its thread alone
                event = Event(access, self._block, thread, counters, self._phase, end)
                if access.is_async:
                    self._unfinished[thread, access.op].append(event)
                for register in vector:
                    if moved[thread][register]:
                        term = terms[register] if whole[thread][register] else _CUT
                        term = self._move(memory, event, addresses[thread][register], term)
                    if access.op == "load":
                        terms[register] = (
                            (term if whole[thread][register] else _CUT) if moved[thread][register] else zero
                        )
        self._registers[access] = tile

    def _move(self, memory: Memory, event: Event, address: int, term: Term) -> Term:
        if event.access.op == "store":
            memory.store(event, address, term)
            return term
        held = (
            memory.load(event, address) if event.access.op == "load" else memory.update(event, address, term)
        )
        if held is None:
            lines = describe(event, address), "Nothing has written that cell."
            self.objections.add(Objection("lds_written_first", lines))
        return held or UNSET


def _vectors(access: ir.Access) -> list[list[int]]:
    """The registers of each vector, in the order in which they are moved."""
    if not (count := access.curve.get_num_of_access()):
        return []
    ys = [np.asarray(y)[:, None] for y in access.curve.index_of(np.arange(count))]
    ys[access.vector_dim] = ys[access.vector_dim] + np.arange(access.width)
    vectors: list[list[int]] = np.ravel_multi_index(np.broadcast_arrays(*ys), access.lengths).tolist()
    return vectors
