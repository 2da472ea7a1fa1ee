"""Who has accessed each part of a buffer or of LDS, kept so that races show in any one schedule.

Two accesses are concurrent if different blocks make them, or different waves of a block between the same two
barriers. An access is recorded as a tag: its block, epoch (barriers passed), thread and site. For each kind
of access a granule keeps two tags, the latest and one that is concurrent with it, which is enough: whatever
is concurrent with any access so far is concurrent with one of those two.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Literal

import numpy as np

from layoutalg.llvm.values import Array

THREAD_SHIFT, EPOCH_SHIFT, BLOCK_SHIFT = 14, 24, 42
MAX_SITES = 2**THREAD_SHIFT
MAX_EPOCHS = 2 ** (BLOCK_SHIFT - EPOCH_SHIFT)
MAX_BLOCKS = 2 ** (64 - BLOCK_SHIFT)
_WIDEST_GRANULE = 16

# An "asynchronous load" writes LDS, at some time before it is waited for.
Operation = Literal["load", "store", "atomic load", "atomic", "asynchronous load"]
_CONFLICTS: dict[Operation, tuple[Operation, ...]] = {
    "load": ("store", "atomic"),
    "store": ("store", "load", "atomic", "atomic load"),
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


class History:
    """Of `rows` equal runs of bytes: one for a buffer, and for LDS one until the blocks' addresses differ."""

    def __init__(self, size: int, wave_size: int) -> None:
        self.rows, self.granule, self._wave_size = 1, _WIDEST_GRANULE, wave_size
        self._row_bytes = -(-size // _WIDEST_GRANULE) * _WIDEST_GRANULE
        self._tags: dict[Operation, list[Array]] = {}
        # The last few times that waves stored one value together: the granule's size then, and their keys.
        self._joint_stores: deque[tuple[int, Array]] = deque(maxlen=16)

    def split_rows(self, rows: int) -> None:
        self._tags = {kind: [np.tile(each, rows) for each in slots] for kind, slots in self._tags.items()}
        self.rows = rows
        self._joint_stores.clear()

    def granules(self, rows: Array | int, offsets: Array, length: int) -> Array:
        """Those that each access covers, a row of them for each."""
        bits = int(np.bitwise_or.reduce(offsets)) | length | self.granule
        if (granule := bits & -bits) < self.granule:
            times, self.granule = self.granule // granule, granule
            self._tags = {kind: [each.repeat(times) for each in slots] for kind, slots in self._tags.items()}
        return np.asarray(
            ((rows * self._row_bytes + offsets) // granule)[:, None] + np.arange(length // granule)
        )

    def _slots(self, kind: Operation) -> list[Array]:
        if kind not in self._tags:
            self._tags[kind] = [np.zeros(self.rows * self._row_bytes // self.granule, np.uint64)]
        return self._tags[kind]

    def clashes(
        self, kind: Operation, granules: Array, tags: Array, stores_together: int
    ) -> Iterator[tuple[Operation, Array, Array]]:
        """Each kind of earlier access that some of these conflict with, its tags, and which of these do."""
        for other in _CONFLICTS[kind]:
            for slot in self._tags.get(other, ()):
                together = stores_together if kind == other else self._wave_size
                if (clash := concurrent(earlier := slot.take(granules), tags, together)).any():
                    yield other, earlier, clash
        for slot in self._tags.get("asynchronous load", ()):
            # Even its own wave must wait for it, except with more loads, which land in order.
            clash = (earlier := slot.take(granules)) != 0
            if kind == "asynchronous load":
                clash &= (earlier ^ tags) % 2**EPOCH_SHIFT >= self._wave_size << THREAD_SHIFT
            if clash.any():
                yield "asynchronous load", earlier, clash

    def record(self, kind: Operation, granules: Array, tags: Array) -> Array:
        """Returns the tags that are now the latest, which differ where several threads met."""
        slots = self._slots(kind)
        earlier = slots[0].take(granules)
        slots[0][granules] = tags
        latest = slots[0].take(granules)
        for rivals in (earlier, np.broadcast_to(tags, granules.shape)) if kind != "asynchronous load" else ():
            if (keep := concurrent(rivals, latest, self._wave_size)).any():
                if len(slots) == 1:
                    slots.append(np.zeros_like(slots[0]))
                # A rival from another block stays one for good, so one from this block must not replace it.
                kept = slots[1].take(granules)
                keep &= (
                    ((rivals ^ latest) >= 2**BLOCK_SHIFT) | ((kept ^ latest) < 2**BLOCK_SHIFT) | (kept == 0)
                )
                for chosen in (keep, keep & ((rivals ^ latest) >= 2**BLOCK_SHIFT)):
                    slots[1][granules[chosen]] = rivals[chosen]
        return latest

    def _keys(self, granules: Array, tags: Array) -> Array:
        """A hash of the granule, the block, the epoch and the wave."""
        waves = tags // (self._wave_size << THREAD_SHIFT)
        return np.asarray(waves * np.uint64(0x9E3779B97F4A7C15) + granules.astype(np.uint64))

    def record_joint_store(self, granules: Array, tags: Array, earlier: Array) -> None:
        keys = np.concatenate([self._keys(granules, each) for each in (tags, earlier)], axis=None)
        self._joint_stores.append((self.granule, keys))

    def is_own(self, granules: Array, tags: Array) -> Array:
        """Which loads read what their own wave has stored since the last barrier.

        Such a load needs no check. A store that could change what it reads races with that own store.
        """
        if "store" not in self._tags:
            return np.zeros(len(tags), bool)
        own = (self._tags["store"][0].take(granules) ^ tags) < self._wave_size << THREAD_SHIFT
        for size, keys in self._joint_stores:
            own |= np.isin(self._keys(granules // (size // self.granule), tags), keys)
        return np.asarray(own.all(axis=1))

    def land(self, granules: Array, tags: Array) -> None:
        """These asynchronous loads are over, unless a later one is on its way to the same place."""
        (slot,) = self._slots("asynchronous load")
        slot[granules[(slot.take(granules) ^ tags) % 2**EPOCH_SHIFT == 0]] = 0
