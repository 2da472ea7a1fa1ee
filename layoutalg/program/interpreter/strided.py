"""Copying from one argument to another in one pass, where both sides are boxes with constant strides.

A tile that goes through registers and LDS unchanged is otherwise read, reordered and written: three passes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from layoutalg.program.interpreter.gather import Gather, Held, opaque, unchanged
from layoutalg.program.interpreter.plan import Footprint
from layoutalg.program.interpreter.split import Array

_LEAST_ELEMENTS = 2**13  # in one call of NumPy, on average; with fewer, Python's share outweighs the gain


class _Axis(NamedTuple):
    length: int
    source: int  # strides
    target: int


class Unread(Held):
    """A load that is put off, from an array that nothing writes to."""

    def __init__(self, array: Array, footprint: Footprint, bases: Array, read: Callable[[], Array]) -> None:
        super().__init__(array[:0], unchanged(len(footprint.cells)))
        self.array, self.footprint, self.bases, self._read = array, footprint, bases, cache(read)

    def compute(self) -> Array:
        return self.gather(self._read())


def copy(values: Held, array: Array, footprint: Footprint, bases: Array) -> bool:
    """Stores each block's values at its base. False, with nothing done, if they do not come in boxes."""
    if not isinstance(values, Unread) or values.array.dtype != array.dtype or len(bases) < 2:
        return False
    box = _box(values.footprint, values.gather, footprint)
    if box is None:
        return False
    corner, axes = box
    starts = np.hstack([values.bases, bases]) + corner
    steps = np.diff(starts, axis=0)
    usual = np.sort(steps, axis=0)[len(steps) // 2]
    ends = [0, *(np.flatnonzero((steps != usual).any(axis=1)) + 1).tolist(), len(bases)]
    if (len(ends) - 1) * _LEAST_ELEMENTS > len(bases) * len(footprint.cells):
        return False
    axes = (_Axis(int(np.diff(ends).max()), *usual.tolist()), *axes)
    if not _writes_each_cell_once(axes):  # else the order of the blocks matters
        return False
    (_, *lengths), *strides = zip(*axes)
    sides = [
        (each.view(np.uint8), [s * each.itemsize for s in own])
        for each, own in zip((values.array, array), strides)
    ]
    for first, end in pairwise(ends):
        source, target = (
            np.ndarray((end - first, *lengths), opaque(array.itemsize), data, start * array.itemsize, own)
            for (data, own), start in zip(sides, starts[first].tolist())
        )
        target[...] = source
    return True


@lru_cache(maxsize=64)
def _box(loaded: Footprint, gather: Gather, stored: Footprint) -> tuple[Array, tuple[_Axis, ...]] | None:
    """The first (source, target) pair of cells, and the axes along which the others follow it."""
    if gather.holes.size:
        return None
    cells, axes = np.column_stack([loaded.cells[gather.positions], stored.cells]), []
    while len(cells) > 1:
        steps = np.diff(cells, axis=0)
        length = int(np.gcd.reduce(np.flatnonzero((steps != steps[0]).any(axis=1)) + 1, initial=len(cells)))
        if length == 1:
            return None
        axes.append(_Axis(length, *steps[0].tolist()))
        cells = cells[::length]
    return cells[0], tuple(reversed(axes))


def _writes_each_cell_once(axes: tuple[_Axis, ...]) -> bool:
    span = 0
    for stride, length in sorted((abs(axis.target), axis.length) for axis in axes if axis.length > 1):
        if stride <= span:
            return False
        span += stride * (length - 1)
    return True
