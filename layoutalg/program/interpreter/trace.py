"""Listing accesses instead of making them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from layoutalg import limits
from layoutalg.expr.sizes import as_integer
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.interpreter.schedule import Chunk, Schedule, Step, accesses_in, describe_block
from layoutalg.program.interpreter.split import Array
from layoutalg.program.meaning import passes_range_check

ROW = np.dtype(
    [
        ("space", "i1"),
        ("op", "i1"),
        ("offset", "i8"),
        ("width", "i4"),
        ("valid", "?"),
        ("in_range", "?"),
        ("buffer", "i2"),
        ("block", "i8"),
        ("thread", "i4"),
    ]
)
_OPS = ("load", "store", "update")
_MAX_ROWS = 2**25
_CHUNK_ROWS = 2**18


def list_accesses(program: ir.Program) -> Array:
    """Blocks with x fastest; in each, phase by phase; in each, every thread in turn."""
    schedule = Schedule(program, every_slot=True)
    per_block = sum(
        schedule.plans[statement].slots.count
        * math.prod(max(as_integer(loop.count, "count"), 0) for loop in loops)
        for statement, loops in program.statements()
        if isinstance(statement, ir.Access)
    )
    limits.require_at_most(
        per_block * schedule.block_count, _MAX_ROWS, "accesses in a trace", "use smaller sizes"
    )
    parts = [np.empty(0, ROW)]
    for chunk in (
        schedule.chunks(min(schedule.blocks_per_chunk(), _CHUNK_ROWS // per_block + 1)) if per_block else ()
    ):
        phases = [_phase_rows(schedule, chunk, accesses_in(phase)) for phase in schedule.phases(chunk)]
        rows, issued = (np.concatenate(arrays, axis=1) for arrays in zip(*phases))
        parts.append(rows[issued])
    return np.concatenate(parts)


def _phase_rows(schedule: Schedule, chunk: Chunk, phase: list[Step]) -> tuple[Array, Array]:
    threads = schedule.program.block
    shape = chunk.count, threads, sum(step.plan.slots.count for step in phase) // threads
    rows, issued = np.empty(shape, ROW), np.empty(shape, bool)
    rows["block"], rows["thread"] = chunk.ids[:, None, None], np.arange(threads)[:, None]
    end = 0
    for step in (step for step in phase if step.plan.slots.count):
        plan, access, addresses = step.plan, step.plan.access, schedule.addresses(step, chunk)
        start, end = end, end + plan.slots.count // threads
        offsets, valid, guard = (
            np.broadcast_to(values, addresses.shape).reshape(chunk.count, threads, -1)
            for values in (
                addresses.offset.at_slots(),
                addresses.holds(plan.unmasked),
                addresses.holds(access.guard),
            )
        )
        part, issued[:, :, start:end] = rows[:, :, start:end], guard
        part["space"], part["op"], part["width"] = access.buffer.is_lds, _OPS.index(access.op), plan.width
        part["buffer"] = [buffer.name for buffer in schedule.program.buffers].index(access.buffer.name)
        part["offset"], part["valid"] = offsets, valid
        part["in_range"] = passes_range_check(plan.size, offsets, plan.width - 1)
    return rows.reshape(chunk.count, -1), issued.reshape(chunk.count, -1)


class Writer(NamedTuple):
    block: str
    thread: int
    place: Place


def writers_of(program: ir.Program, buffer: str, offset: int) -> Iterator[Writer]:
    """Every store that reaches one element of a buffer."""
    schedule = Schedule(program)
    for chunk in schedule.chunks(schedule.blocks_per_chunk()):
        for step in (step for phase in schedule.phases(chunk) for step in accesses_in(phase)):
            plan, access = step.plan, step.plan.access
            if access.op == "load" or access.buffer.name != buffer or not plan.slots.count:
                continue
            cells, moves = schedule.addresses(step, chunk).vectors().cells()
            for row, column in np.argwhere(moves & (cells == offset)):
                block = describe_block(int(chunk.ids[row]), schedule.grid)
                yield Writer(block, int(plan.elements.threads[column]), access.place)
