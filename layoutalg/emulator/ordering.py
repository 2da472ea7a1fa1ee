"""The order that atomics give: a fence, then an atomic write that another wave's atomic reads.

It is worked out only for accesses that would otherwise race. A chain through several flags is not followed.
"""

import numpy as np

from layoutalg.emulator.history import BLOCK_SHIFT, EPOCH_SHIFT, THREAD_SHIFT
from layoutalg.llvm.values import Array

_EVENT = np.dtype([("address", np.uint64), ("time", np.int64), ("tag", np.uint64)])


class Ordering:
    def __init__(self, wave_size: int) -> None:
        self._wave = wave_size << THREAD_SHIFT
        self._releases: list[Array] = []
        self._acquires: list[Array] = []
        self._clock = 0

    def record(self, addresses: Array, tags: Array, releases: Array, acquires: bool) -> None:
        """One instruction's atomics, in the order in which they happen."""
        events = np.empty(len(tags), _EVENT)
        events["address"], events["tag"] = addresses, tags
        events["time"] = self._clock + np.arange(len(tags))
        self._clock += len(tags)
        if releases.any():
            self._releases.append(events[releases])
        if acquires and self._releases:
            self._acquires.append(events)

    def unordered(self, earlier: Array, tags: Array, clash: Array) -> Array:
        """`clash`, less the pairs of accesses that a release and an acquire lie between."""
        if not self._acquires:
            return clash
        self._releases, self._acquires = [np.concatenate(self._releases)], [np.concatenate(self._acquires)]
        (releases,), (acquires,) = self._releases, self._acquires
        before, after = earlier[clash], np.broadcast_to(tags, clash.shape)[clash]
        remains = np.ones(len(before), bool)
        for wave in np.unique(after // self._wave):
            own = after // self._wave == wave
            seen = acquires[self._precedes(acquires["tag"], after[own][0])]
            published = [
                releases["tag"][
                    (releases["address"] == at)
                    & (releases["time"] < seen["time"][seen["address"] == at].max())
                ]
                for at in np.unique(seen["address"])
            ]
            if published and len(known := np.sort(np.concatenate(published))):
                # The last release of a block is after its earlier epochs; any release is after its own wave.
                last = known[np.searchsorted(known, before[own] | (2**BLOCK_SHIFT - 1), "right") - 1]
                is_known = np.isin(before[own] // self._wave, known // self._wave)
                remains[own] = ~(is_known | self._precedes(before[own], last))
        clash = clash.copy()
        clash[clash] = remains
        return clash

    def _precedes(self, first: Array, second: Array) -> Array:
        is_earlier = ((first ^ second) < 2**BLOCK_SHIFT) & (first >> EPOCH_SHIFT < second >> EPOCH_SHIFT)
        return np.asarray(is_earlier | ((first ^ second) < self._wave))
