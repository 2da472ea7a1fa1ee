"""What a launch of known sizes really does, from its trace and from running it on numbered data."""

import itertools
from collections import defaultdict

import numpy as np

import layoutalg as la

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
