"""Moving data: by whole footprints where nothing is masked, else by vectors, else element by element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer, ceil_div
from layoutalg.program.dtypes import bits_of, numpy_dtype
from layoutalg.program.interpreter import strided
from layoutalg.program.interpreter.gather import NOTHING, Gather, Held, opaque, unchanged
from layoutalg.program.interpreter.plan import Addresses, Footprint, Plan, Vectors
from layoutalg.program.interpreter.schedule import Chunk
from layoutalg.program.interpreter.split import Array
from layoutalg.program.interpreter.values import Elements
from layoutalg.program.ir import Buffer

ValueAt = Callable[[Elements], Held]


class Memory:
    """One buffer as a chunk of blocks sees it. Each block's part starts at its entry of `homes`."""

    def __init__(self, array: Array, size: int, chunk: Chunk, homes: Array | None = None) -> None:
        self._array, self.size, self.chunk, self.homes = array, size, chunk, homes

    @property
    def array(self) -> Array:
        return self._array

    def load(self, addresses: Addresses) -> Held:
        """What the load leaves in registers."""
        if footprint := self._plain_footprint(addresses):
            return self._load_footprint(footprint, addresses.bases).then(footprint.into_registers)
        vectors = addresses.widest_vectors()
        plan, starts = vectors.plan, self._whole_vectors(vectors)
        if starts is None:
            return Held(self.load_elements(plan, *vectors.cells(), plan.elements), plan.into_registers)
        loaded = self._read(starts, plan.width)
        if vectors.effective is not None:
            runs = loaded.reshape(-1).view(opaque(plan.width * loaded.itemsize))
            runs[np.flatnonzero(~vectors.effective)] = np.zeros((), runs.dtype)
        return Held(loaded, plan.into_registers)

    def store(self, addresses: Addresses, value_at: ValueAt) -> None:
        if footprint := self._plain_footprint(addresses):
            self._store_footprint(footprint, addresses.bases, value_at(footprint.writers))
            return
        vectors = addresses.widest_vectors()
        plan, values = vectors.plan, value_at(vectors.plan.elements).compute()
        starts = None if plan.access.op == "update" else self._whole_vectors(vectors)
        if starts is None:
            self.store_elements(plan, *vectors.cells(), plan.elements, values)
        else:
            self._write(starts, plan.width, values, vectors.effective)

    def _plain_footprint(self, addresses: Addresses) -> Footprint | None:
        footprint = addresses.plan.footprint
        if footprint is None or not addresses.plain_blocks().all():
            return None
        bases = addresses.bases
        fits = bases.min() + footprint.cells[0] >= 0 and bases.max() + footprint.cells[-1] < self.size
        return footprint if fits else None

    def _each_base(self, bases: Array) -> Array:
        return self._placed(np.broadcast_to(bases, (self.chunk.count, 1)))

    def _run_starts(self, footprint: Footprint, bases: Array) -> Array:
        return self._each_base(bases) + footprint.cells[:: footprint.run]

    def _load_footprint(self, footprint: Footprint, bases: Array) -> Held:
        rows = self._read(self._run_starts(footprint, bases), footprint.run)
        return Held(rows, unchanged(rows.shape[1]))

    def _store_footprint(self, footprint: Footprint, bases: Array, values: Held) -> None:
        if not strided.copy(values, self.array, footprint, self._each_base(bases)):
            self._write(self._run_starts(footprint, bases), footprint.run, values.compute(), None)

    def _placed(self, cells: Array) -> Array:
        return cells if self.homes is None else cells + self.homes

    def _whole_vectors(self, vectors: Vectors) -> Array | None:
        """Where each vector starts (0 if it does not move), unless one is cut short or leaves the array."""
        starts = vectors.starts.astype(np.intp, order="C")
        if vectors.effective is not None:
            starts *= vectors.effective
        if vectors.cut is not None or starts.min() < 0 or int(starts.max()) + vectors.plan.width > self.size:
            return None
        return self._placed(starts)

    def _runs(self, width: int) -> Array:
        """The array as overlapping runs of `width` elements, one starting at each element."""
        array = self.array
        shape, run = (array.size - width + 1,), opaque(width * array.itemsize)
        return np.ndarray(shape, run, array.view(np.uint8), strides=(array.itemsize,))

    def _read(self, starts: Array, width: int) -> Array:
        runs: Array = self._runs(width)[starts.reshape(-1)]
        return runs.view(self.array.dtype).reshape(len(starts), -1)

    def _write(self, starts: Array, width: int, values: Array, chosen: Array | None) -> None:
        starts, runs = starts.reshape(-1), values.reshape(-1).view(opaque(width * values.itemsize))
        if chosen is not None:
            kept = np.flatnonzero(chosen)
            starts, runs = starts.take(kept), runs.take(kept)
        self._runs(width)[starts] = runs  # in order, so a thread's later vector replaces its earlier one

    def load_elements(self, plan: Plan, cells: Array, moves: Array, elements: Elements) -> Array:
        loaded = np.zeros(cells.shape, self.array.dtype)
        loaded[moves] = self.array[self._checked(plan, cells, moves, elements)]
        return loaded

    def store_elements(
        self, plan: Plan, cells: Array, moves: Array, elements: Elements, values: Array
    ) -> None:
        places = self._checked(plan, cells, moves, elements)
        if plan.access.op == "store":
            self.array[places] = values[moves]
        else:
            with np.errstate(all="ignore"):
                np.add.at(self.array, places, values[moves])

    def _checked(self, plan: Plan, cells: Array, moves: Array, elements: Elements) -> Array:
        outside = moves & ((cells < 0) | (cells >= self.size))
        if outside.any():
            row, column = np.argwhere(outside)[0]
            access = plan.access
            raise LayoutError(
                f"{access.place}: {self.chunk.describe(row)}, thread {elements.threads[column]} {access.op}s "
                f"offset {cells[row, column]} of {access.buffer.name}, which has {self.size} elements. "
                + (
                    "The array is smaller than its view"
                    if access.space == "global"
                    else "Nothing masks this access: pad the view, or keep the window inside it"
                )
            )
        return self._placed(cells)[moves]


class ConstantMemory(Memory):
    """An array that nothing writes to, so that a load can wait for the store that wants it."""

    def _load_footprint(self, footprint: Footprint, bases: Array) -> Held:
        def read() -> Array:
            return self._read(self._run_starts(footprint, bases), footprint.run)

        return strided.Unread(self.array, footprint, self._each_base(bases), read)


class SharedMemory(Memory):
    """LDS, zero at the start. The last store is put off, since a load can often be served from its value."""

    def __init__(self, size: int, dtype: Any, chunk: Chunk) -> None:
        super().__init__(np.zeros(0, dtype), size, chunk, np.arange(chunk.count)[:, None] * size)
        self._pending: tuple[Footprint, Array, Held] | None = None

    @property
    def array(self) -> Array:
        self._settle()
        return self._array

    def _settle(self) -> None:
        if not self._array.size:
            self._array = np.zeros(self.chunk.count * self.size, self._array.dtype)
        if self._pending:
            pending, self._pending = self._pending, None
            super()._store_footprint(*pending)

    def _store_footprint(self, footprint: Footprint, bases: Array, values: Held) -> None:
        if self._pending and not (self._pending[0] is footprint and np.array_equal(self._pending[1], bases)):
            self._settle()
        self._pending = footprint, bases, values

    def _load_footprint(self, footprint: Footprint, bases: Array) -> Held:
        if self._pending and self._pending[1].size == bases.size == 1:
            stored, stored_bases, values = self._pending
            forward = _forwarding(stored, footprint, (bases - stored_bases).item())
            if not forward.holes.size:
                return values.then(forward)
        return super()._load_footprint(footprint, bases)


def shared_memories(home: Buffer, typed: Sequence[Buffer], chunk: Chunk) -> dict[Buffer, Memory]:
    """One allocation of LDS, as each type in which it is used."""
    sizes = {buffer: max(as_integer(buffer.size, "LDS"), 0) for buffer in (home, *typed)}
    limits.require_at_most(sizes[home], limits.MAX_ELEMENTS, f"elements in {home.name}")
    if len(typed) <= 1:
        return {each: SharedMemory(sizes[each], numpy_dtype(each.dtype), chunk) for each in typed}
    arena = np.zeros((chunk.count, ceil_div(sizes[home] * bits_of(home.dtype), 128) * 16), np.uint8)
    views = {each: arena.view(numpy_dtype(each.dtype)) for each in typed}
    homes = np.arange(chunk.count)[:, None]
    return {
        each: Memory(view.ravel(), sizes[each], chunk, homes * view.shape[1]) for each, view in views.items()
    }


@lru_cache(maxsize=64)
def _forwarding(stored: Footprint, loaded: Footprint, shift: int) -> Gather:
    wanted = loaded.cells + shift
    positions = np.searchsorted(stored.cells, wanted).clip(max=len(stored.cells) - 1)
    return Gather(np.where(stored.cells[positions] == wanted, positions, NOTHING))
