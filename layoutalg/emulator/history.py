"""Who has accessed each part of a buffer or of LDS, kept so that races show in any one schedule.

Two accesses are concurrent if different blocks make them, or different waves of a block between the same two
barriers. An access is recorded as a tag: its block, epoch (barriers passed), thread and site. For each kind
of access a granule keeps two tags, the latest and the one furthest from it, which is enough: whatever is
concurrent with any access so far is concurrent with one of those two.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from layoutalg.llvm.values import Array

THREAD_SHIFT, EPOCH_SHIFT, BLOCK_SHIFT = 14, 24, 42
MAX_SITES = 2**THREAD_SHIFT
MAX_EPOCHS = 2 ** (BLOCK_SHIFT - EPOCH_SHIFT)
MAX_BLOCKS = 2 ** (64 - BLOCK_SHIFT)
_WIDEST_GRANULE = 16
_WHOLE_BLOCK = 2 ** (EPOCH_SHIFT - THREAD_SHIFT)

# An "asynchronous load" writes LDS, at some time before it is waited for.
Operation = Literal["load", "store", "atomic load", "atomic", "asynchronous load"]
# A later store has changed what a "replaced store" left, so no other store can be equal to both.
Recorded = Operation | Literal["replaced store"]
_CONFLICTS: dict[Operation, tuple[Recorded, ...]] = {
    "load": ("store", "atomic"),
    "store": ("store", "replaced store", "load", "atomic", "atomic load"),
    "atomic load": ("store",),
    "atomic": ("store", "load"),
    "asynchronous load": ("store", "load", "atomic", "atomic load"),
}


def fields(tag: int) -> tuple[int, int, int]:
    """The block, the thread and the site's number."""
    return tag >> BLOCK_SHIFT, (tag % 2**EPOCH_SHIFT) >> THREAD_SHIFT, tag % MAX_SITES


def concurrent(earlier: Array, tags: Array, together: int) -> Array:
    """`together` threads, a wave or just one, keep their accesses in order."""
    differ = earlier ^ tags
    is_beside = (differ < 2**EPOCH_SHIFT) & (differ >= together << THREAD_SHIFT)
    return np.asarray(is_beside | ((differ >= 2**BLOCK_SHIFT) & (earlier != 0)))


class Earlier(NamedTuple):
    """An access for each granule, or 0. Its time is known only where an `Ordering` is kept."""

    tags: Array
    times: Array


class _Slot:
    def __init__(self, granules: int, is_timed: bool) -> None:
        self.tags, self._times = np.zeros(granules, np.uint64), np.zeros(granules * is_timed, np.int64)

    def take(self, granules: Array) -> Earlier:
        times = self._times.take(granules) if len(self._times) else np.broadcast_to(0, granules.shape)
        return Earlier(self.tags.take(granules), times)

    def put(self, granules: Array, tags: Array, times: Array) -> None:
        self.tags[granules] = tags
        if len(self._times):
            self._times[granules] = times

    def widen(self, function: Callable[[Array], Array]) -> None:
        self.tags, self._times = function(self.tags), function(self._times)


class History:
    """Of `rows` equal runs of bytes: one for a buffer, and for LDS one until the blocks' addresses differ."""

    def __init__(self, size: int, wave_size: int, is_lds: bool, is_timed: bool) -> None:
        self.rows, self.granule = 1, _WIDEST_GRANULE
        self._wave_size, self._is_lds, self._is_timed = wave_size, is_lds, is_timed
        self._row_bytes = -(-size // _WIDEST_GRANULE) * _WIDEST_GRANULE
        self._slots: dict[Recorded, list[_Slot]] = {}
        # Keys of the stores that another wave's store has followed, by the granule's size at the time.
        # The first array of a list is sorted.
        self._joint_stores: dict[int, list[Array]] = {}
        self._last_joint_epoch = self._first_block = 0

    def _widen(self, function: Callable[[Array], Array]) -> None:
        for slot in itertools.chain(*self._slots.values()):
            slot.widen(function)

    def split_rows(self, rows: int) -> None:
        self.rows = rows
        self._widen(lambda each: np.tile(each, rows))
        for size, chunks in self._joint_stores.items():
            starts = np.arange(rows, dtype=np.uint64)[:, None] * (self._row_bytes // size)
            chunks[:] = [np.unique(starts + np.concatenate(chunks))]

    def granules(self, rows: Array | int, offsets: Array, length: int) -> Array:
        """Those that each access covers, a row of them for each."""
        bits = int(np.bitwise_or.reduce(offsets)) | length | self.granule
        if (granule := bits & -bits) < self.granule:
            times, self.granule = self.granule // granule, granule
            self._widen(lambda each: each.repeat(times))
        return np.asarray(
            ((rows * self._row_bytes + offsets) // granule)[:, None] + np.arange(length // granule)
        )

    def _slot(self, kind: Recorded, place: int) -> _Slot:
        slots = self._slots.setdefault(kind, [])
        if len(slots) == place:
            is_timed = self._is_timed or kind == "asynchronous load"
            slots.append(_Slot(self.rows * self._row_bytes // self.granule, is_timed))
        return slots[place]

    def _together(self, kind: Recorded, other: Recorded) -> int:
        """Nothing orders the stores of a wave's lanes to global memory."""
        return 1 if not self._is_lds and "store" in kind and "store" in other else self._wave_size

    def clashes(
        self, kind: Operation, granules: Array, tags: Array
    ) -> Iterator[tuple[Recorded, Earlier, Array]]:
        """Each kind of earlier access that some of these conflict with, its tags, and which of these do."""
        for other in _CONFLICTS[kind]:
            for slot in self._slots.get(other, ()):
                if (clash := concurrent(slot.tags.take(granules), tags, self._together(kind, other))).any():
                    yield other, slot.take(granules), clash
        for slot in self._slots.get("asynchronous load", ()):
            # Even its own wave must wait for it, except with more loads, which land in order.
            clash = (earlier := slot.tags.take(granules)) != 0
            if kind == "asynchronous load":
                clash &= (earlier ^ tags) % 2**EPOCH_SHIFT >= self._wave_size << THREAD_SHIFT
            if clash.any():
                yield "asynchronous load", slot.take(granules), clash

    def record(self, kind: Recorded, granules: Array, tags: Array, times: Array | int) -> Earlier:
        """Returns the accesses that are now the latest, which differ where several threads met."""
        slot = self._slot(kind, 0)
        earlier = slot.take(granules)
        these = Earlier(np.broadcast_to(tags, granules.shape), np.broadcast_to(times, granules.shape))
        slot.put(granules, *these)
        latest = slot.take(granules)
        for rivals in (earlier, these) if kind != "asynchronous load" else ():
            if (chosen := concurrent(rivals.tags, latest.tags, self._together(kind, kind))).any():
                kept = Earlier(rivals.tags[chosen], rivals.times[chosen])
                self._keep_furthest(kind, granules[chosen], kept, latest.tags[chosen])
        return latest

    def _keep_furthest(self, kind: Recorded, granules: Array, rivals: Earlier, latest: Array) -> None:
        """Another block is further off than another wave, and that than another lane."""
        slot = self._slot(kind, 1)
        distances, to_beat = (
            self._distances(each, latest) for each in (rivals.tags, slot.tags.take(granules))
        )
        for distance in range(distances.min(), distances.max() + 1):
            chosen = (distances == distance) & (to_beat <= distance)
            slot.put(granules[chosen], rivals.tags[chosen], rivals.times[chosen])
        if kind == "store" and (chosen := distances > 0).any():
            self._keep_joint_stores(granules[chosen], rivals.tags[chosen])

    def _distances(self, earlier: Array, tags: Array) -> Array:
        beyond_wave, beyond_block = (
            concurrent(earlier, tags, each) for each in (self._wave_size, _WHOLE_BLOCK)
        )
        return np.asarray(beyond_wave.view(np.uint8) + beyond_block)

    def replace_stores(self, granules: Array, tags: Array, differs: Callable[[], Array]) -> None:
        """Before a store, which `differs` from what is there for some granules."""
        if "store" in self._slots:
            earlier = self._slot("store", 0).take(granules)
            chosen = (earlier.tags ^ tags) < 2**EPOCH_SHIFT if self._is_lds else earlier.tags != 0
            if chosen.any() and (chosen := chosen & differs()).any():
                self.record("replaced store", granules[chosen], earlier.tags[chosen], earlier.times[chosen])

    def _keys(self, granules: Array, tags: Array) -> Array:
        """A hash of the granule, the block, the epoch and the wave."""
        waves = tags // (self._wave_size << THREAD_SHIFT)
        return np.asarray(waves * np.uint64(0x9E3779B97F4A7C15) + granules.astype(np.uint64))

    def _keep_joint_stores(self, granules: Array, tags: Array) -> None:
        chunks = self._joint_stores.setdefault(self.granule, [np.zeros(0, np.uint64)])
        chunks.append(self._keys(granules, tags))
        if len(chunks) > 64:
            chunks[:] = [np.unique(np.concatenate(chunks))]
        self._last_joint_epoch = max(self._last_joint_epoch, int((tags >> EPOCH_SHIFT).max()) % MAX_EPOCHS)

    def advance(self, first_block: int, epochs: Array) -> None:
        """Forgets the joint stores once all who made them have ended or passed a barrier."""
        if first_block != self._first_block or (self._joint_stores and epochs.min() > self._last_joint_epoch):
            self._joint_stores, self._last_joint_epoch, self._first_block = {}, 0, first_block

    def last_writers(self) -> Callable[[Array], Array]:
        """From offsets to the tags of the latest stores there so far, which are 0 where there is none."""
        tags, granule = self._slot("store", 0).tags, self.granule
        return lambda offsets: tags[offsets // granule]

    def is_own(self, granules: Array, tags: Array) -> Array:
        """Which granules of these loads their own wave has stored since the last barrier.

        They need no check. A store that could change what they hold races with that own store.
        """
        if "store" not in self._slots:
            return np.zeros(granules.shape, bool)
        own = (self._slot("store", 0).tags.take(granules) ^ tags) < self._wave_size << THREAD_SHIFT
        for size, chunks in self._joint_stores.items():
            if len(chunks) > 1:
                chunks[:] = [np.unique(np.concatenate(chunks))]
            keys = self._keys(granules // (size // self.granule), tags)
            own |= chunks[0].take(chunks[0].searchsorted(keys), mode="clip") == keys
        return np.asarray(own)

    def land(self, granules: Array, time: int) -> None:
        """The asynchronous loads of that time are over. A later one may be on its way to the same place."""
        slot = self._slot("asynchronous load", 0)
        slot.tags[granules[slot.take(granules).times == time]] = 0
