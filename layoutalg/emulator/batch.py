"""The blocks that run together, and which thread is where in their arrays."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from layoutalg.emulator.faults import Places
from layoutalg.llvm.values import ONE, Array, Bits, shared
from layoutalg.targets.gpus import Target

Mask = Array | None  # the threads that take part; None for all
Lengths = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Site:
    """An instruction together with the calls that led to it."""

    number: int
    places: Places


@dataclass(frozen=True)
class Grid:
    blocks: Lengths
    threads: Lengths
    target: Target | None  # None for the host, which is one thread

    def name(self, block: int, thread: int) -> str:
        if self.target is None:
            return "the host"
        wave = f" (wave {thread // self.target.wave_size})" * (
            math.prod(self.threads) > self.target.wave_size
        )
        return (
            f"thread {_coordinates(thread, self.threads)}{wave} of block {_coordinates(block, self.blocks)}"
        )


HOST = Grid((1, 1, 1), (1, 1, 1), None)


def _coordinates(index: int, lengths: Lengths) -> str:
    rank = 3 if lengths[2] > 1 else 2 if lengths[1] > 1 else 1
    parts = [str(index // math.prod(lengths[:axis]) % lengths[axis]) for axis in range(rank)]
    return f"({', '.join(parts)})" if rank > 1 else parts[0]


class Batch:
    def __init__(self, grid: Grid, first: int = 0, count: int = 1) -> None:
        self.grid, self.first = grid, first
        threads, lanes = math.prod(grid.threads), grid.target.wave_size if grid.target else 1
        self.shape = count, -(-threads // lanes), lanes, 1
        self.blocks = np.arange(first, first + count, dtype=np.uint32).reshape(-1, 1, 1, 1)
        self.threads = np.arange(self.shape[1] * lanes, dtype=np.uint32).reshape(1, -1, lanes, 1)
        self.lanes = self.threads[:, :1]
        self.mask: Mask = self.threads < threads if threads % lanes else None
        self.epochs = np.ones(ONE, np.uint64)  # of each block: one more than the barriers that it has passed
        self.size = math.prod(self.shape)

    def thread_id(self, axis: int) -> Bits:
        return _along(self.threads, self.grid.threads, axis)

    def block_id(self, axis: int) -> Bits:
        return _along(self.blocks, self.grid.blocks, axis)

    @cached_property
    def everyone(self) -> Array:
        return np.ones(ONE, bool) if self.mask is None else self.mask

    def among(self, mask: Mask) -> Array:
        """The threads of a mask that exist."""
        return both(mask, self.everyone)

    def spread(self, value: Array) -> Array:
        """With an entry for every thread."""
        return np.broadcast_to(value, (*self.shape[:3], value.shape[3]))

    def first_of(self, threads: Array) -> tuple[int, int, int]:
        block, wave, lane = map(int, np.unravel_index(threads.argmax(), threads.shape)[:3])
        return block, wave, lane

    def name(self, threads: Array) -> str:
        """Of the first of them."""
        block, wave, lane = self.first_of(threads)
        return self.grid.name(self.first + block, wave * self.shape[2] + lane)

    def count(self, threads: Array) -> int:
        return int(np.count_nonzero(threads)) * (self.size // threads.size)


def _along(index: Array, lengths: Lengths, axis: int) -> Bits:
    return shared(index // math.prod(lengths[:axis]) % lengths[axis]) if lengths[axis] > 1 else 0


def both(mask: Mask, other: Array) -> Array:
    return other if mask is None else mask & other


def first_value(value: Bits, threads: Mask) -> int:
    """What the first of these threads holds."""
    if isinstance(value, int):
        return value
    if threads is None:
        return int(value.item(0))
    index = np.unravel_index(threads.argmax(), threads.shape)
    return int(value[tuple(at if length > 1 else 0 for at, length in zip(index, value.shape))])
