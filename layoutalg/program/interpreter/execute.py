"""Running a program.

Between barriers, each statement runs for all threads before the next one starts. That would hide a missing
barrier, so a phase in which threads pass data through LDS runs thread by thread, in ascending order.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer
from layoutalg.program import ir
from layoutalg.program.dtypes import numpy_dtype
from layoutalg.program.interpreter.gather import Held, unchanged
from layoutalg.program.interpreter.memory import Memory, SharedMemory
from layoutalg.program.interpreter.schedule import Chunk, Schedule, Step
from layoutalg.program.interpreter.split import Array
from layoutalg.program.interpreter.values import Elements
from layoutalg.program.view import require_flat

_KEPT_CELLS = 2**23  # addresses that a thread-by-thread phase keeps, rather than compute for each thread
_prepared = lru_cache(maxsize=4)(Schedule)  # a launch is often run again on other arrays


def run(
    program: ir.Program, arrays: Mapping[str, Array], advance: Callable[[int], Any] | None = None
) -> None:
    """Run on one flat array for each argument buffer. `advance` is told of each batch of finished blocks."""
    schedule = _prepared(program)
    views = _as_buffer_types(program, arrays)
    packed = {name: np.ascontiguousarray(view) for name, view in views.items()}
    verdicts: dict[object, bool] = {}
    for chunk in schedule.sorted_chunks():
        _ChunkRun(schedule, chunk, packed, verdicts).run()
        if advance:
            advance(chunk.count)
    for name in _written(program) & views.keys():
        if not views[name].flags.c_contiguous:
            views[name][:] = packed[name]


def run_access(access: ir.Access, threads: int, array: Array, registers: Array | None) -> Array | None:
    """Run one access outside a kernel. Registers, given or returned, are shaped [thread, d]."""
    buffer = dataclasses.replace(access.buffer, is_lds=False)
    access = dataclasses.replace(access, buffer=buffer)
    if registers is not None:  # stored as if this same access had loaded them
        source = dataclasses.replace(access, op="load")
        access = dataclasses.replace(access, value=ir.Loaded(source, tuple(y.expr for y in access.ys)))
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


def _written(program: ir.Program) -> set[str]:
    return {access.buffer.name for access in program.accesses() if access.op != "load"}


def _as_buffer_types(program: ir.Program, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A kernel that only copies may be given bit patterns in another type of the same size."""
    buffers = [buffer for buffer in program.buffers if not buffer.is_lds]
    for buffer in buffers:
        require_flat(arrays[buffer.name], buffer.name)
    only_copies = all(a.op != "update" and isinstance(a.value, ir.Loaded | None) for a in program.accesses())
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
        if not array.flags.writeable and buffer.name in _written(program):
            raise LayoutError(f"{buffer.name} is written to, but its array is read-only; pass a copy")
        views[buffer.name] = array.view(dtype)
    return views


class _ChunkRun:
    def __init__(
        self, schedule: Schedule, chunk: Chunk, arrays: Mapping[str, Array], verdicts: dict[object, bool]
    ) -> None:
        self.schedule, self.chunk, self.verdicts = schedule, chunk, verdicts
        self.registers: dict[ir.Access, Held] = {}
        self.memories = {name: Memory(array, array.size, chunk) for name, array in arrays.items()}
        for buffer in schedule.program.buffers:
            if buffer.is_lds:
                size = max(as_integer(buffer.size, "LDS"), 0)
                limits.require_at_most(size, limits.MAX_ELEMENTS, f"elements in {buffer.name}")
                self.memories[buffer.name] = SharedMemory(size, numpy_dtype(buffer.dtype), chunk)

    def run(self) -> None:
        for phase in self.schedule.phases(self.chunk):
            if self._exchanges_data(phase):
                self._run_by_thread(phase)
            else:
                for step in phase:
                    self._run_step(step)

    def _run_step(self, step: Step) -> None:
        access = step.plan.access
        memory = self.memories[access.buffer.name]
        if not step.plan.slots.count:
            if access.value is None:
                self.registers[access] = self._nothing_loaded(step)
        elif access.value is None:
            self.registers[access] = memory.load(self.schedule.addresses(step, self.chunk))
        else:
            memory.store(self.schedule.addresses(step, self.chunk), partial(self._value_at, access.value))

    def _value_at(self, value: ir.Value, elements: Elements) -> Held:
        return elements.value(value, self.registers, self.chunk.count)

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
            uses = {_what_matters(step): step for step in shared if step.plan.access.buffer is buffer}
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
        size = self.memories[loads[0].plan.access.buffer.name].size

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
        memory = self.memories[access.buffer.name]
        own, elements = plan.elements_of(thread)
        if access.value is None:
            loaded = memory.load_elements(plan, cells[:, own], moves[:, own], elements)
            self.registers[access].rows[:, elements.registers(access.curve.lengths, elements.ys)] = loaded
        elif own.start < own.stop:
            values = self._value_at(access.value, elements).compute()
            memory.store_elements(plan, cells[:, own], moves[:, own], elements, values)


def _what_matters(step: Step) -> object:
    """The step, without the counters that its addresses do not depend on."""
    return step.plan, tuple(pair for pair in step.counters if pair[0] in step.plan.outer_symbols)
