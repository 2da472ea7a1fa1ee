"""Reorderings that are the same in every block, so that several can be joined and applied as one."""

from __future__ import annotations

from copy import copy
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from layoutalg.program.interpreter.split import Array

NOTHING = -1


def run_length(positions: Array) -> int:
    """The largest n such that the positions come in runs of n consecutive ones."""
    breaks = np.flatnonzero(np.diff(positions) != 1) + 1
    return max(int(np.gcd.reduce(breaks, initial=len(positions))), 1)


def opaque(itemsize: int) -> np.dtype[Any]:
    """A type of this many bytes that NumPy copies without looking inside."""
    return np.dtype(f"u{itemsize}" if itemsize in (1, 2, 4, 8) else f"V{itemsize}")


class Gather:
    """Picks `positions` from each row of an array. The position NOTHING gives zero."""

    def __init__(self, positions: Array) -> None:
        self.positions = positions
        self._joined: WeakKeyDictionary[Gather, Gather] = WeakKeyDictionary()

    def then(self, later: Gather) -> Gather:
        if later not in self._joined:
            self._joined[later] = Gather(np.append(self.positions, NOTHING)[later.positions])
        return self._joined[later]

    @cached_property
    def holes(self) -> Array:
        return np.flatnonzero(self.positions == NOTHING)

    @cached_property
    def _runs(self) -> tuple[int, Array]:
        """The width of the aligned runs in which elements can be picked, and which runs."""
        length = 1 if self.holes.size else run_length(self.positions)
        width = int(np.gcd.reduce(self.positions[::length], initial=length))
        return width, self.positions[::width] // width

    def __call__(self, rows: Array) -> Array:
        if self.holes.size == self.positions.size:
            return np.zeros((len(rows), self.positions.size), rows.dtype)
        width, runs = self._runs
        if width == rows.shape[1] == self.positions.size:
            return rows
        if rows.shape[1] % width:
            width, runs = 1, self.positions
        picked: Array = rows.view(opaque(width * rows.itemsize)).take(runs, axis=1, mode="clip")
        picked = picked.view(rows.dtype)
        if self.holes.size:
            picked[:, self.holes] = 0
        return picked


@lru_cache(maxsize=16)
def unchanged(count: int) -> Gather:
    return Gather(np.arange(count))


class Held:
    """`gather(rows)`, not yet computed. Nothing writes to `rows` while it is held."""

    def __init__(self, rows: Array, gather: Gather) -> None:
        self.rows, self.gather = rows, gather

    def then(self, later: Gather) -> Held:
        held = copy(self)
        held.gather = self.gather.then(later)
        return held

    def compute(self) -> Array:
        return self.gather(self.rows)
