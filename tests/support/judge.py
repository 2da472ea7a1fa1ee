"""What a launch of known sizes really does, from its trace and from running it on numbered data."""

import itertools
from collections import defaultdict

import numpy as np

import layoutalg as la
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import as_expr
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer, in_run_order
from tests.support.simulator import Event, hazards

UNWRITTEN = -7


def requirements(report, status):
    return [f.name for f in report.findings if f.role == "requirement" and f.status == status]


def finding(report, name):
    """The first of that name, or the first that fails."""
    named = [f for f in report.findings if f.name == name]
    return next((f for f in named if f.status == "refuted"), named[0])


def runs_right(launch, inputs, expected, **setting):
    """`expected` gives the whole final content of every buffer in `inputs`."""
    arrays = {name: array.copy() for name, array in inputs.items()}
    try:
        launch.run(**arrays, **setting)
    except la.LayoutError:  # an access outside an array, or a barrier that some threads skip
        return False
    return all(np.array_equal(arrays[name], expected[name]) for name in arrays)


def lds_hazards(launch, **setting):
    """Whether a thread reads LDS that nobody wrote before, or that another writes between the same barriers.

    The trace lists threads in ascending order between barriers, so a fall in the thread starts a new phase.
    """
    for _, rows in itertools.groupby(launch.trace(**setting), key=lambda row: int(row["block"])):
        written, readers, writers, last = set(), defaultdict(set), defaultdict(set), 0
        for row in rows:
            thread = int(row["thread"])
            if thread < last:
                readers, writers = defaultdict(set), defaultdict(set)
            last = thread
            for lane in range(row["width"] if row["space"] == 1 and row["valid"] else 0):
                cell = int(row["buffer"]), int(row["offset"]) + lane
                if row["op"] == 0 and (cell not in written or writers[cell] - {thread}):
                    return True
                if row["op"] != 0 and readers[cell] - {thread}:
                    return True
                (readers if row["op"] == 0 else writers)[cell].add(thread)
                if row["op"] != 0:
                    written.add(cell)
    return False


def _steps(program):
    """Each access of each block, with its time and with arrays [thread, *ys] for its symbols."""
    for block in np.ndindex(*map(int, program.grid)):
        barriers = 0
        for number, (step, counters) in enumerate(in_run_order(program.body)):
            barriers += isinstance(step, ir.Barrier)
            if isinstance(step, ir.Access):
                ids = np.indices((program.block, *step.lengths))
                at = Evaluator(dict([*zip(ir.BLOCK, block), *counters, *zip((ir.THREAD, *step.ys), ids)]))
                yield step, block, (barriers, number), ids, at


def faults_of(program, outputs):
    """The simulator's kinds of fault in a program of known sizes that only copies. A value is its history."""
    log, memory, tiles, found = defaultdict(list), {}, {}, set()

    def stored(value, thread, element):
        if isinstance(value, ir.Register):
            return tiles[value.source, thread, *(int(y[element]) for y in registers[value])]
        operands = [stored(operand, thread, element) for operand in ir.operands_of(value)]
        return ("applied", *operands) if isinstance(value, ir.Applied) else (operands or [value.value])[0]

    for step, block, time, ids, at in _steps(program):
        moved, buffer = Transfer.at(step, [y.expr for y in step.ys]), step.buffer
        parts = [part for part in ir.parts_of(step.value) if hasattr(part, "ys")] if step.value else []
        registers = {part: [at(y) + 0 * ids[0] for y in part.ys] for part in parts}
        is_made, address = at.holds(moved.takes_effect) + 0 * ids[0], at(moved.address) + 0 * ids[0]
        start = 0 if buffer.size is not None else at(moved.pointer)  # if undeclared, it holds its views
        size = at(as_expr(step.descriptor.element_space_size if buffer.size is None else buffer.size))
        for element in np.ndindex(ids[0].shape):
            place = (buffer.name, int(address[element]), *[block] * buffer.is_lds)
            value = stored(step.value, element[0], element) if step.value else memory.get(place, place)
            tiles[step, *element] = value if is_made[element] else 0
            if is_made[element]:
                memory[place] = value
                log[place].append(Event(step.op, block, element[0], value, *[(*time, element)] * 2))
                found |= set() if 0 <= place[1] - start < size else {"out of bounds"}
    for place, events in log.items():
        found.update(hazards(events, in_lds=len(place) > 2))
    written = {
        place for place, events in log.items() if len(place) == 2 and any(e.op != "load" for e in events)
    }
    return found | {
        *["stray write"] * bool(written - outputs),
        *["needless output"] * bool(outputs - written),
    }
