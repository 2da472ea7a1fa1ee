"""Holding each access to shared memory against the history, and wording the races."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from layoutalg.emulator import history, regions
from layoutalg.emulator.batch import Batch, Site, both
from layoutalg.emulator.faults import Fault, FaultLog
from layoutalg.emulator.history import (
    BLOCK_SHIFT,
    EPOCH_SHIFT,
    THREAD_SHIFT,
    Earlier,
    History,
    Recorded,
)
from layoutalg.emulator.observer import Access
from layoutalg.emulator.ordering import Ordering
from layoutalg.emulator.regions import Region
from layoutalg.llvm.values import Array, any_along

Writers = Mapping[Region, Callable[[Array], Array]]
_DOES = {
    "load": "reads it",
    "store": "writes it",
    "replaced store": "writes it",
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

    def __init__(
        self,
        sites: list[Site],
        log: FaultLog,
        wave_size: int,
        written: set[Region],
        keeps_order: bool,
        writers: Writers,
    ) -> None:
        """`writers` are from an earlier run of this launch, for the buffers that were contested in it."""
        self._writers = writers
        self.contested: set[Region] = set()  # one block has read there what another stores
        self._sites, self._log, self._wave_size, self._written = sites, log, wave_size, written
        self._read: set[Region] = set()
        self.ordering = Ordering(wave_size, keeps_order)
        self._originals: dict[Region, tuple[Array, Array | None]] = {}

    def before_writing(self, region: Region) -> None:
        if region.space == "global" and region not in self._originals:
            if region in self._read:
                raise ReadsWereMissed(region)
            self._originals[region] = (
                region.data.copy(),
                None if region.shadow is None else region.shadow.copy(),
            )
            self._written.add(region)

    def undo_writes(self) -> None:
        for region, (data, shadow) in self._originals.items():
            region.data[...], region.shadow = data, shadow

    def watches(self, region: Region) -> bool:
        if region.space == "lds" or region in self._written:
            return True
        self._read.add(region)
        return False

    def foreign(self, access: Access) -> Array | None:
        """The threads of a load that take bytes which another block stores, before or after."""
        if access.operation != "load" or (writers := self._writers.get(access.region)) is None:
            return None
        tags = writers(access.offsets + np.arange(access.length))
        is_foreign = (tags != 0) & (tags >> BLOCK_SHIFT != access.batch.blocks.astype(np.uint64))
        threads = both(access.mask, any_along(is_foreign, 3))
        return threads if threads.any() else None

    def tags(self, batch: Batch, site: Site, with_block: bool) -> Array:
        number = site.number if site.number < history.MAX_SITES else 0
        tags = batch.epochs << EPOCH_SHIFT | number
        if with_block:
            tags = tags | batch.blocks.astype(np.uint64) << BLOCK_SHIFT
        return tags | batch.threads.astype(np.uint64) << THREAD_SHIFT

    def fence(self, batch: Batch, threads: Array, scope: frozenset[str]) -> None:
        """A fence or an atomic that releases, with its instruction's flags."""
        self.ordering.has_fenced = True
        if self.ordering.is_kept:
            is_for_grid = not any(flag.startswith("workgroup") for flag in scope)
            self.ordering.fence(batch, self.tags(batch, Site(0, ()), True), threads, is_for_grid)

    def synchronise(
        self, batch: Batch, region: Region, offsets: Array, threads: Array, writes: bool, reads: bool
    ) -> None:
        """An atomic. It `reads` only if the program looks at its result."""
        self.ordering.has_acquired |= reads and self.ordering.has_fenced
        if self.ordering.is_kept and self.ordering.has_fenced:
            addresses = (
                offsets + region.base + (batch.blocks.astype(np.int64) << 32) * (region.space == "lds")
            )
            self.ordering.atomic(
                batch, self.tags(batch, Site(0, ()), True), threads, addresses, writes, reads
            )

    def _accesses(self, access: Access) -> tuple[History, _Accesses]:
        site, region, _, length, offsets, mask, batch, *_ = access
        is_lds, is_timed = region.space == "lds", self.ordering.is_kept
        past = region.history = region.history or History(region.size, self._wave_size, is_lds, is_timed)
        past.advance(batch.first, batch.epochs)
        tags = self.tags(batch, site, with_block=not is_lds)
        blocks = max(len(tags), len(offsets), past.rows, 1 if mask is None else len(mask))
        blocks = batch.shape[0] if is_timed else blocks  # each block has an order of its own
        if is_lds and blocks > past.rows:
            past.split_rows(blocks)
        shape = (blocks, *batch.shape[1:])
        chosen = slice(None) if mask is None else np.flatnonzero(np.broadcast_to(mask, shape))
        rows = np.arange(blocks).reshape(-1, 1, 1, 1) * is_lds
        rows, offsets, tags = (
            np.broadcast_to(each, shape).reshape(-1)[chosen] for each in (rows, offsets, tags)
        )
        return past, _Accesses(
            chosen, shape, rows, offsets, past.granules(rows, offsets, length), tags[:, None]
        )

    def access(
        self, access: Access, data: Array | None = None, write: Callable[[], None] | None = None
    ) -> None:
        """A store gives its `data`, and the function that writes it, since equal stores do not race."""
        past, these = self._accesses(access)
        kind = access.operation

        def differs() -> Array:
            assert data is not None
            unequal = regions.gather(access.region.data, access.offsets, access.length) != data
            unequal = unequal.reshape(*unequal.shape[:3], -1, past.granule).any(axis=4)
            if len(unequal) > these.shape[0]:
                unequal = any_along(unequal, 0)
            return np.broadcast_to(unequal, (*these.shape[:3], unequal.shape[3])).reshape(
                -1, unequal.shape[3]
            )[these.chosen]

        self.ordering.clock += kind == "asynchronous load"
        changes, now = functools.cache(differs), self.ordering.clock
        report = functools.partial(self._report, access, these)
        own = past.is_own(these.granules, these.tags) if kind == "load" else np.zeros((1, 1), bool)
        for other, earlier, clash in past.clashes(kind, these.granules, these.tags):
            if data is not None and kind == other:
                clash = clash & changes()
            elif other == "replaced store":  # or else the store that replaced it is named
                clash = clash & ~changes()
            elif other == "store":
                clash = clash & ~own
            report(other, earlier, clash)
        if kind == "store":
            past.replace_stores(these.granules, these.tags, changes)
        if write:
            write()
        if own.any() and not self.ordering.is_kept:
            past.record(kind, these.granules[~own], np.broadcast_to(these.tags, own.shape)[~own], now)
            return
        latest = past.record(kind, these.granules, these.tags, now)
        if data is not None and (clash := latest.tags != these.tags).any():
            report(kind, latest, clash & differs())

    def record(self, access: Access, threads: Array) -> None:
        """An access that was checked when it began is still going on, for these threads."""
        past, these = self._accesses(access._replace(mask=threads))
        past.record(access.operation, these.granules, these.tags, self.ordering.clock)

    def land(self, access: Access, time: int, threads: Array) -> None:
        """An asynchronous load has been waited for, and is from now on a store like any other."""
        past, these = self._accesses(access._replace(mask=threads))
        past.land(these.granules, time)
        past.record("store", these.granules, these.tags, self.ordering.clock)

    def _report(
        self, access: Access, these: _Accesses, other: Recorded, before: Earlier, clash: Array
    ) -> None:
        site, region, batch = access.site, access.region, access.batch
        if not clash.any() or not region.history:
            return
        blocks = (
            (batch.first + these.rows[:, None]).astype(np.uint64) << BLOCK_SHIFT
            if region.space == "lds"
            else 0
        )
        earlier, tags = before.tags | blocks, these.tags | blocks
        if other != "asynchronous load":
            clash = self.ordering.unordered(Earlier(earlier, before.times), tags, clash)
        for number in np.unique(earlier[clash] % history.MAX_SITES):
            met = clash & (earlier % history.MAX_SITES == number)
            thread, granule = np.unravel_index(met.argmax(), met.shape)
            place = region.place(int(these.offsets[thread] + granule * region.history.granule))
            pair = int(earlier[thread, granule]), int(tags[thread, 0])
            other_site = self._sites[number]
            kinds = {other.removeprefix("replaced "), access.operation}
            if kinds == {"load", "store"} and (pair[0] ^ pair[1]) >> BLOCK_SHIFT:
                self.contested.add(region)
            count = int(met.any(axis=1).sum()) * (batch.shape[0] // these.shape[0])
            fault = _race(access, place, other, other_site, pair)
            self._log.add(("race", region.name, frozenset((other_site.places, site.places))), count, fault)


def _race(access: Access, place: str, other: Recorded, other_site: Site, tags: tuple[int, int]) -> Fault:
    batch, kinds, sites = access.batch, (other, access.operation), (other_site, access.site)
    threads = [history.fields(tag)[:2] for tag in tags]
    if kinds[0] == "asynchronous load" != kinds[1]:
        why = "the load has not been waited for"
    elif threads[0][0] != threads[1][0]:
        why = "nothing orders one block before another"
    elif (tags[0] ^ tags[1]) < batch.shape[2] << THREAD_SHIFT:
        why = "nothing orders the stores of a wave's lanes"
    else:
        why = "no barrier that waits for the first lies between them"
    values = ", and the values differ" * (kinds[0].endswith(kinds[1]) and kinds[1] != "load")
    steps = tuple(
        (f"{batch.grid.name(*thread)} {_DOES[kind]}", site.places)
        for thread, kind, site in zip(threads, kinds, sites)
    )
    return Fault("race", f"two accesses to {place}; {why}{values}", steps, 0, access.region.space == "lds")
