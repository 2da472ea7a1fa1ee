"""The order that atomics give: a fence, then an atomic write, which another thread's atomic reads.

Most kernels order nothing this way, and for them nothing is kept. At the first conflict that atomics might
have ordered, the launch runs again with a clock, and with a record of its fences and atomics.
"""

from __future__ import annotations

import numpy as np

from layoutalg.emulator.batch import Batch
from layoutalg.emulator.history import BLOCK_SHIFT, EPOCH_SHIFT, THREAD_SHIFT, Earlier
from layoutalg.llvm.values import Array, any_along

_LONGEST_CHAIN = 64  # of flags, each handed on to the next
# `since` is the time of the wave's last fence. Between two fences, one of many like events stands for all.
_EVENT = np.dtype([("tag", np.uint64), ("address", np.int64), ("since", np.int64), ("time", np.int64)])


class OrderWasMissed(Exception):
    """The launch must be run again, with an `Ordering` that is kept."""


class _Events:
    def __init__(self, keeps_last: bool) -> None:
        self._keeps_last, self._chunks = keeps_last, [np.zeros(0, _EVENT)]

    def add(self, events: Array) -> None:
        self._chunks.append(events)
        if len(self._chunks) > 64:
            self.all()

    def all(self) -> Array:
        if len(self._chunks) > 1:
            events = np.concatenate(self._chunks, dtype=_EVENT)
            time = -events["time"] if self._keeps_last else events["time"]
            keys = [events[name] for name in ("tag", "address", "since")]
            order = np.lexsort([time, *keys])
            is_new = np.ones(len(events), bool)
            is_new[1:] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
            self._chunks = [events[order[is_new]]]
        return self._chunks[0]


def _is_below(keys: Array, numbers: Array, bound_keys: Array, bounds: Array) -> Array:
    """Which numbers are below some bound that has their key."""
    if not len(bounds):
        return np.zeros(len(keys), bool)
    order = np.lexsort([bounds, bound_keys])
    highest = order[np.searchsorted(bound_keys[order], keys, "right") - 1]
    return np.asarray((bound_keys[highest] == keys) & (numbers < bounds[highest]))


class Ordering:
    def __init__(self, wave_size: int, is_kept: bool) -> None:
        self.is_kept, self._wave = is_kept, wave_size << THREAD_SHIFT
        self.clock = 1  # the time of the accesses being made now
        self.has_fenced = self.has_acquired = False
        self._block_fences, self._grid_fences = _Events(True), _Events(True)
        self._writes, self._reads = _Events(False), _Events(True)
        self._batch: Batch | None = None
        self._last_fence = np.zeros(0, np.int64)  # of each wave of that batch

    def _events(self, batch: Batch, tags: Array, threads: Array, addresses: Array | int) -> Array:
        """One for each thread, in the order in which they take their turns."""
        if batch is not self._batch:
            self._batch, self._last_fence = batch, np.zeros((*batch.shape[:2], 1, 1), np.int64)
        chosen = batch.spread(threads)
        events = np.empty(np.count_nonzero(chosen), _EVENT)
        wave_tags = tags // self._wave * self._wave
        for name, values in ("tag", wave_tags), ("address", addresses), ("since", self._last_fence):
            events[name] = np.broadcast_to(values, chosen.shape)[chosen]
        events["time"] = self.clock + 1 + np.arange(len(events))
        self.clock += len(events) + 1
        return events

    def fence(self, batch: Batch, tags: Array, threads: Array, is_for_grid: bool) -> None:
        waves = any_along(threads, 2)
        events = self._events(batch, tags, waves & (batch.lanes == 0), 0)
        self._last_fence = np.where(waves, self.clock, self._last_fence)
        self._block_fences.add(events)
        if is_for_grid:
            self._grid_fences.add(events)

    def atomic(
        self, batch: Batch, tags: Array, threads: Array, addresses: Array, writes: bool, reads: bool
    ) -> None:
        events = self._events(batch, tags, threads, addresses)
        if writes:
            self._writes.add(events)
        if reads:
            self._reads.add(events)

    def unordered(self, earlier: Earlier, tags: Array, clash: Array) -> Array:
        """`clash`, less the pairs of accesses that a fence and a pair of atomics lie between."""
        if not (self.has_fenced and self.has_acquired):
            return clash
        if not self.is_kept:
            raise OrderWasMissed
        before = np.zeros(np.count_nonzero(clash), _EVENT)
        before["tag"], before["time"] = earlier.tags[clash], earlier.times[clash]
        waves = np.broadcast_to(tags, clash.shape)[clash] // self._wave
        remains = np.ones(len(before), bool)
        for wave in np.unique(waves):
            now = np.array([(wave * self._wave, 0, 0, self.clock + 1)], _EVENT)
            remains[waves == wave] = ~self._is_handed_on(before[waves == wave], now)
        clash = clash.copy()
        clash[clash] = remains
        return clash

    def _is_handed_on(self, accesses: Array, now: Array) -> Array:
        """Walks back from `now`: to its atomic reads, to the writes that they saw, and to those's fences."""
        reads, writes = self._reads.all(), self._writes.all()
        block = now["tag"] >> BLOCK_SHIFT
        known, is_ordered = now, np.zeros(len(accesses), bool)
        for _ in range(_LONGEST_CHAIN):
            made = reads[self._precedes(reads, known)]
            seen = writes[_is_below(writes["address"], writes["time"], made["address"], made["time"])]
            near, far = self._block_fences.all(), self._grid_fences.all()
            fences = np.concatenate([near[near["tag"] >> BLOCK_SHIFT == block], far], dtype=_EVENT)
            fences = fences[self._precedes(fences, seen)]
            is_ordered = self._precedes(accesses, fences)
            if is_ordered.all() or len(fences) + 1 == len(known):
                break
            known = np.concatenate([now, fences], dtype=_EVENT)
        return is_ordered

    def _precedes(self, events: Array, others: Array) -> Array:
        """Which come before one of the others in their own wave, or before a barrier that it is after."""
        first, second = events["tag"], others["tag"]
        return np.asarray(
            _is_below(first // self._wave, events["time"], second // self._wave, others["time"])
            | _is_below(
                first >> BLOCK_SHIFT, first >> EPOCH_SHIFT, second >> BLOCK_SHIFT, second >> EPOCH_SHIFT
            )
        )
