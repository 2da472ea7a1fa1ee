"""Holding each access to shared memory against the history, and wording the races."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from layoutalg.emulator import history, regions
from layoutalg.emulator.batch import Batch, Mask, Site
from layoutalg.emulator.faults import Fault
from layoutalg.emulator.history import BLOCK_SHIFT, EPOCH_SHIFT, THREAD_SHIFT, History, Operation
from layoutalg.emulator.ordering import Ordering
from layoutalg.emulator.regions import Region
from layoutalg.llvm.values import Array, any_along

if TYPE_CHECKING:
    from layoutalg.emulator.machine import Machine

_DOES = {
    "load": "reads it",
    "store": "writes it",
    "atomic load": "reads it atomically",
    "atomic": "updates it atomically",
    "asynchronous load": "starts an asynchronous load into it",
}


class ReadsWereMissed(Exception):
    """A kernel writes a buffer whose reads were not being recorded. It must be run again, with them."""

    def __init__(self, region: Region) -> None:
        self.region = region


class _Accesses(NamedTuple):
    """One row for each thread that takes part."""

    chosen: Array | slice  # those threads, among all of `shape`
    shape: tuple[int, ...]
    rows: Array
    offsets: Array
    granules: Array
    tags: Array


class RaceFinder:
    """For one launch of a kernel. Reads of a buffer are recorded only once it is known to be written."""

    def __init__(self, machine: Machine, wave_size: int, written: set[Region]) -> None:
        self._machine, self._wave_size, self._written = machine, wave_size, written
        self._read: set[Region] = set()
        self.ordering = Ordering(wave_size)
        self.originals: dict[Region, tuple[Array, Array | None]] = {}

    def before_writing(self, region: Region) -> None:
        if region.space == "global" and region not in self.originals:
            if region in self._read:
                raise ReadsWereMissed(region)
            self.originals[region] = (
                region.data.copy(),
                None if region.shadow is None else region.shadow.copy(),
            )
            self._written.add(region)

    def watches(self, region: Region) -> bool:
        if region.space == "lds" or region in self._written:
            return True
        self._read.add(region)
        return False

    def tags(self, batch: Batch, site: Site, with_block: bool) -> Array:
        number = site.number if site.number < history.MAX_SITES else 0
        tags = batch.epochs << EPOCH_SHIFT | number
        if with_block:
            tags = tags | batch.blocks.astype(np.uint64) << BLOCK_SHIFT
        return tags | batch.threads.astype(np.uint64) << THREAD_SHIFT

    def _accesses(
        self, batch: Batch, site: Site, region: Region, offsets: Array, length: int, mask: Mask
    ) -> tuple[History, _Accesses]:
        past = region.history = region.history or History(region.size, self._wave_size)
        tags = self.tags(batch, site, region.space == "global")
        blocks = max(len(tags), len(offsets), past.rows, 1 if mask is None else len(mask))
        if region.space == "lds" and blocks > past.rows:
            past.split_rows(blocks)
        shape = (blocks, *batch.shape[1:])
        chosen = slice(None) if mask is None else np.flatnonzero(np.broadcast_to(mask, shape))
        rows = np.arange(blocks).reshape(-1, 1, 1, 1) * (region.space == "lds")
        rows, offsets, tags = (
            np.broadcast_to(each, shape).reshape(-1)[chosen] for each in (rows, offsets, tags)
        )
        return past, _Accesses(
            chosen, shape, rows, offsets, past.granules(rows, offsets, length), tags[:, None]
        )

    def access(
        self,
        batch: Batch,
        site: Site,
        kind: Operation,
        region: Region,
        offsets: Array,
        length: int,
        mask: Mask,
        data: Array | None = None,
        write: Callable[[], None] | None = None,
    ) -> None:
        """A store gives its `data`, and the function that writes it, since equal stores do not race."""
        past, these = self._accesses(batch, site, region, offsets, length, mask)

        def differs() -> Array:
            assert data is not None
            unequal = regions.gather(region.data, offsets, length) != data
            unequal = unequal.reshape(*unequal.shape[:3], -1, past.granule).any(axis=4)
            if len(unequal) > these.shape[0]:
                unequal = any_along(unequal, 0)
            return np.broadcast_to(unequal, (*these.shape[:3], unequal.shape[3])).reshape(
                -1, unequal.shape[3]
            )[these.chosen]

        # Nothing orders the stores of a wave's lanes to global memory.
        stores_together = self._wave_size if region.space == "lds" else 1
        own = past.is_own(these.granules, these.tags) if kind == "load" else np.zeros(1, bool)
        for other, earlier, clash in past.clashes(kind, these.granules, these.tags, stores_together):
            if data is not None and kind == other:
                past.record_joint_store(these.granules, these.tags, earlier)
                clash = clash & differs()
            elif other == "store":
                clash = clash & ~own[:, None]
            self._report(batch, site, kind, other, region, these, earlier, clash)
        if write:
            write()
        recorded = ~own if own.any() else slice(None)
        latest = past.record(kind, these.granules[recorded], these.tags[recorded])
        if data is not None and (clash := latest != these.tags).any():
            past.record_joint_store(these.granules, these.tags, latest)
            self._report(batch, site, kind, kind, region, these, latest, clash & differs())

    def record(
        self,
        batch: Batch,
        site: Site,
        kind: Operation,
        region: Region,
        offsets: Array,
        length: int,
        mask: Mask,
    ) -> None:
        """An access that was checked when it began is still going on."""
        past, these = self._accesses(batch, site, region, offsets, length, mask)
        past.record(kind, these.granules, these.tags)

    def land(self, batch: Batch, site: Site, region: Region, offsets: Array, length: int, mask: Mask) -> None:
        """An asynchronous load has been waited for, and is from now on a store like any other."""
        past, these = self._accesses(batch, site, region, offsets, length, mask)
        past.land(these.granules, these.tags)
        past.record("store", these.granules, these.tags)

    def _report(
        self,
        batch: Batch,
        site: Site,
        kind: Operation,
        other: Operation,
        region: Region,
        these: _Accesses,
        earlier: Array,
        clash: Array,
    ) -> None:
        if not clash.any() or not region.history:
            return
        blocks = (
            (batch.first + these.rows[:, None]).astype(np.uint64) << BLOCK_SHIFT
            if region.space == "lds"
            else 0
        )
        earlier, tags = earlier | blocks, these.tags | blocks
        if other != "asynchronous load":
            clash = self.ordering.unordered(earlier, tags, clash)
        for number in np.unique(earlier[clash] % history.MAX_SITES):
            met = clash & (earlier % history.MAX_SITES == number)
            thread, granule = np.unravel_index(met.argmax(), met.shape)
            place = region.place(int(these.offsets[thread] + granule * region.history.granule))
            pair = int(earlier[thread, granule]), int(tags[thread, 0])
            other_site = self._machine.sites[number]
            count = int(met.any(axis=1).sum()) * (batch.shape[0] // these.shape[0])
            fault = _race(batch, place, (other, kind), pair, (other_site, site))
            self._machine.log.add(
                ("race", region.name, frozenset((other_site.places, site.places))), count, fault
            )


def _race(
    batch: Batch,
    place: str,
    kinds: tuple[Operation, Operation],
    tags: tuple[int, int],
    sites: tuple[Site, Site],
) -> Fault:
    threads = [history.fields(tag)[:2] for tag in tags]
    if kinds[0] == "asynchronous load" != kinds[1]:
        why = "the load has not been waited for"
    elif threads[0][0] != threads[1][0]:
        why = "nothing orders one block before another"
    else:
        why = "no barrier that waits for the first lies between them"
    values = ", and the values differ" * (kinds[0] == kinds[1])
    steps = tuple(
        (f"{batch.grid.name(*thread)} {_DOES[kind]}", site.places)
        for thread, kind, site in zip(threads, kinds, sites)
    )
    return Fault("race", f"two accesses to {place}; {why}{values}", steps)
