"""Running a program.

Between barriers, each statement runs for all threads before the next one starts. That would hide a missing
barrier, so a phase in which threads pass data through LDS runs thread by thread, in ascending order.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import FALSE
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.expr.terms import Atom, Expr, Substitution, Symbol, entries_in, lookup
from layoutalg.program import ir, rewrite
from layoutalg.program.dtypes import numpy_dtype
from layoutalg.program.interpreter.gather import Held, unchanged
from layoutalg.program.interpreter.memory import ConstantMemory, Memory, shared_memories
from layoutalg.program.interpreter.schedule import Chunk, Schedule, Step, accesses_in
from layoutalg.program.interpreter.split import Array
from layoutalg.program.interpreter.values import Elements, every_element
from layoutalg.program.meaning import Counters, Defining, defined
from layoutalg.program.numbers import NUMBERS
from layoutalg.program.view import require_flat

_KEPT_CELLS = 2**23  # addresses that a thread-by-thread phase keeps, rather than compute for each thread
_prepared = lru_cache(maxsize=4)(Schedule)  # a launch is often run again on other arrays


def run(
    program: ir.Program, arrays: Mapping[str, Array], advance: Callable[[int], Any] | None = None
) -> None:
    """Run on one flat array for each argument buffer. `advance` is told of each batch of finished blocks."""
    views = _as_buffer_types(program, arrays)
    schedule = _prepared(_with_tables(program, views))
    packed = {name: np.ascontiguousarray(view) for name, view in views.items()}
    verdicts: dict[object, bool] = {}
    for chunk in schedule.sorted_chunks():
        _ChunkRun(schedule, chunk, packed, verdicts).run()
        if advance:
            advance(chunk.count)
    for name in program.written & views.keys():
        if not views[name].flags.c_contiguous:
            views[name][:] = packed[name]


def run_access(access: ir.Access, threads: int, array: Array, registers: Array | None) -> Array | None:
    """Run one access outside a kernel. Registers, given or returned, are shaped [thread, d]."""
    buffer = dataclasses.replace(access.buffer, is_lds=False)
    access = dataclasses.replace(access, buffer=buffer)
    if registers is not None:  # stored as if this same access had loaded them
        source = dataclasses.replace(access, op="load")
        access = dataclasses.replace(access, value=ir.Register.of(source))
    program = ir.Program("window", (1, 1, 1), threads, threads, (buffer,), (access,), (), (), None)
    schedule = Schedule(program)
    packed = np.ascontiguousarray(_as_buffer_types(program, {buffer.name: array})[buffer.name])
    state = _ChunkRun(schedule, next(schedule.chunks(1)), {buffer.name: packed}, {})
    if registers is None:
        state.run()
        return state.registers[access].compute().reshape(threads, math.prod(access.curve.lengths))
    state.registers[source] = Held(registers.reshape(1, -1), unchanged(registers.size))
    state.run()
    if not array.flags.c_contiguous:
        array[:] = packed
    return None


def _with_tables(program: ir.Program, arrays: Mapping[str, Array]) -> ir.Program:
    """Each index that is loaded from a buffer becomes a lookup in what that holds now."""
    for promise in program.entry_ranges:
        count, low, high = as_integers((promise.count, promise.low, promise.high), "a table's range")
        table = arrays[promise.buffer][: max(count, 0)]
        for at in np.flatnonzero((table < low) | (table >= high))[:1]:
            raise LayoutError(
                f"{promise.buffer}[{at}] is {table[at]}, but must be from {low} to below {high}"
            )
    images: dict[Atom, Expr] = {}
    for atom, name in entries_in(rewrite.body_atoms(program)).items():
        images[atom] = lookup(tuple(arrays[name].tolist()) or (0,), atom.left.substitute(images))
    return rewrite.substituted(program, Substitution(images)) if images else program


def _as_buffer_types(program: ir.Program, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A kernel that only copies may be given bit patterns in another type of the same size."""
    buffers = [buffer for buffer in program.buffers if not buffer.is_lds]
    for buffer in buffers:
        require_flat(arrays[buffer.name], buffer.name)
    values = [value for statement, _ in program.statements() for value in rewrite.values_of(statement)]
    only_copies = all(isinstance(value, ir.Register) for value in values) and not any(
        isinstance(each, ir.MatrixMultiply) or getattr(each, "op", "") == "update"
        for each, _ in program.statements()
    )
    only_copies &= not entries_in(rewrite.body_atoms(program))
    takes_bits = only_copies and len({array.dtype for array in arrays.values()}) == 1
    views = {}
    for buffer in buffers:
        array, dtype = arrays[buffer.name], numpy_dtype(buffer.dtype)
        same_size = array.itemsize == dtype.itemsize and not array.dtype.hasobject
        if array.dtype != dtype and not (takes_bits and same_size):
            raise LayoutError(
                f"{buffer.name} must be an array of {dtype}, not of {array.dtype}; use .astype()"
            )
        if buffer.size is not None and array.size < as_integer(buffer.size, "a buffer's size"):
            raise LayoutError(f"{buffer.name} is declared with {buffer.size} elements, but has {array.size}")
        if not array.flags.writeable and buffer.name in program.written:
            raise LayoutError(f"{buffer.name} is written to, but its array is read-only; pass a copy")
        views[buffer.name] = array.view(dtype)
    return views


class _ChunkRun:
    def __init__(
        self, schedule: Schedule, chunk: Chunk, arrays: Mapping[str, Array], verdicts: dict[object, bool]
    ) -> None:
        self.schedule, self.chunk, self.verdicts = schedule, chunk, verdicts
        self.registers: dict[ir.Source, Held] = {}
        self.memories: dict[ir.Buffer, Memory] = {}
        used = {access.buffer for access in schedule.plans}
        written = [array for name, array in arrays.items() if name in schedule.program.written]
        for home in schedule.program.buffers:
            if home.is_lds:
                self.memories |= shared_memories(home, [b for b in used if b.name == home.name], chunk)
            else:
                array = arrays[home.name]
                may_change = any(np.may_share_memory(array, other) for other in written)
                self.memories[home] = (Memory if may_change else ConstantMemory)(array, array.size, chunk)

    def run(self) -> None:
        for phase in self.schedule.phases(self.chunk):
            for are_accesses, steps in itertools.groupby(phase, lambda step: isinstance(step, Step)):
                if are_accesses:
                    self._run_accesses(accesses_in(list(steps)))
                else:
                    for step, counters in steps:
                        self._define(step, counters)  # type: ignore[arg-type]

    def _run_accesses(self, steps: list[Step]) -> None:
        for step in (step for step in steps if FALSE in step.plan.access.descriptor.assumptions):
            access = step.plan.access
            if step.plan.slots.count and np.any(
                self.schedule.addresses(step, self.chunk).holds(access.guard)
            ):
                raise LayoutError(f"{access.place}: this view cannot be built at these sizes, and it is used")
        if self._exchanges_data(steps):
            self._run_by_thread(steps)
        else:
            for step in steps:
                self._run_step(step)

    def _define(self, step: Defining, counters: Counters) -> None:
        program, blocks = self.schedule.program, self.chunk.count

        def whole(value: ir.Value, lengths: tuple[int, ...]) -> Array:
            held = self._value_at(value, counters, every_element(program.block, lengths))
            return held.compute().reshape(blocks, program.block, -1)

        at = Evaluator({**self._outer(counters), ir.THREAD: np.arange(program.block)})
        for source, tile in defined(step, whole, at, program, NUMBERS).items():
            self.registers[source] = Held(
                np.ascontiguousarray(tile.reshape(blocks, -1)), unchanged(tile[0].size)
            )

    def _run_step(self, step: Step) -> None:
        access = step.plan.access
        memory = self.memories[access.buffer]
        if not step.plan.slots.count:
            if access.value is None:
                self.registers[access] = self._nothing_loaded(step)
        elif access.value is None:
            self.registers[access] = memory.load(self.schedule.addresses(step, self.chunk))
        else:
            value_at = partial(self._value_at, access.value, step.counters)
            memory.store(self.schedule.addresses(step, self.chunk), value_at)

    @cached_property
    def _block_ids(self) -> dict[Symbol, Array]:
        return {axis: np.reshape(ids, (-1, 1)) for axis, ids in self.chunk.outer_values(np.int64).items()}

    def _outer(self, counters: Counters) -> dict[Symbol, Any]:
        return {**self._block_ids, **dict(counters)}

    def _value_at(self, value: ir.Value, counters: Counters, elements: Elements) -> Held:
        return elements.value(value, self.registers, self._outer(counters), self.chunk.count)

    def _nothing_loaded(self, step: Step) -> Held:
        rows = np.zeros(
            (self.chunk.count, step.plan.register_count), numpy_dtype(step.plan.access.buffer.dtype)
        )
        return Held(rows, unchanged(rows.shape[1]))

    def _cells(self, step: Step) -> tuple[Array, Array]:
        return self.schedule.addresses(step, self.chunk).vectors().cells()

    def _exchanges_data(self, phase: list[Step]) -> bool:
        """Whether a thread loads LDS that another thread writes in this phase."""
        shared = [step for step in phase if step.plan.access.buffer.is_lds and step.plan.slots.count]
        for buffer in {step.plan.access.buffer for step in shared}:
            uses = {_what_matters(step): step for step in shared if step.plan.access.buffer == buffer}
            loads = [step for step in uses.values() if step.plan.access.op == "load"]
            stores = [step for step in uses.values() if step.plan.access.op != "load"]
            if not loads or not stores:
                continue
            varies = any(not step.plan.outer_symbols.isdisjoint(ir.BLOCK) for step in uses.values())
            key = frozenset(uses)
            if varies or key not in self.verdicts:
                blocks = self.chunk if varies else Chunk(self.chunk.ids[:1], self.chunk.grid)
                self.verdicts[key] = self._shares_a_cell(loads, stores, blocks)
            if self.verdicts[key]:
                return True
        return False

    def _shares_a_cell(self, loads: list[Step], stores: list[Step], blocks: Chunk) -> bool:
        size = self.memories[loads[0].plan.access.buffer].size

        def touches(step: Step) -> tuple[Array, Array]:
            cells, moves = self.schedule.addresses(step, blocks).vectors().cells()
            rows, columns = np.nonzero(moves & (cells >= 0) & (cells < size))
            return rows * size + cells[rows, columns], step.plan.elements.threads[columns]

        threads = self.schedule.program.block
        first, last = (np.full(blocks.count * size, nobody) for nobody in (threads, -1))
        for cells, writers in map(touches, stores):
            np.minimum.at(first, cells, writers)
            np.maximum.at(last, cells, writers)
        return any(
            ((first[cells] < readers) | (last[cells] > readers)).any()
            for cells, readers in map(touches, loads)
        )

    def _run_by_thread(self, phase: list[Step]) -> None:
        for access, step in {
            step.plan.access: step for step in phase if step.plan.access.op == "load"
        }.items():
            fresh = self._nothing_loaded(step)  # written to below, so shared with nothing
            if access in self.registers:
                fresh.rows[:] = self.registers[access].compute()
            self.registers[access] = fresh
        steps = [step for step in phase if step.plan.slots.count]
        sizes = np.cumsum([len(step.plan.elements.threads) * self.chunk.count for step in steps])
        kept = [self._cells(step) if size <= _KEPT_CELLS else None for step, size in zip(steps, sizes)]
        for thread in range(self.schedule.program.block):
            for step, cells in zip(steps, kept):
                self._run_thread(step, thread, *(cells or self._cells(step)))

    def _run_thread(self, step: Step, thread: int, cells: Array, moves: Array) -> None:
        plan, access = step.plan, step.plan.access
        memory = self.memories[access.buffer]
        own, elements = plan.elements_of(thread)
        if access.value is None:
            loaded = memory.load_elements(plan, cells[:, own], moves[:, own], elements)
            self.registers[access].rows[:, elements.registers(access.curve.lengths, elements.ys)] = loaded
        elif own.start < own.stop:
            values = self._value_at(access.value, step.counters, elements).compute()
            memory.store_elements(plan, cells[:, own], moves[:, own], elements, values)


def _what_matters(step: Step) -> object:
    """The step, without the counters that its addresses do not depend on."""
    return step.plan, tuple(pair for pair in step.counters if pair[0] in step.plan.outer_symbols)
