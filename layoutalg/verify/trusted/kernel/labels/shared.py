"""One allocation of LDS: the label of each cell, and who has used it since the last barrier."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of
from layoutalg.verify.trusted.kernel.labels.algebra import Labels
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed
from layoutalg.verify.trusted.kernel.reals import Array

_NOBODY, _SEVERAL = -1, -2
_MOST_BITS = 2**21
_MOST_UNDER_WAY, _STORED, _LANDED = 2**10, 2**19, 2**20  # as ages


def _together(a: Array, b: Array) -> Array:
    return np.where((a == b) | (b == _NOBODY), a, np.where(a == _NOBODY, b, _SEVERAL))


@dataclass(frozen=True)
class Shared:
    """Never changed in place. The other arrays have a cell for each element of the narrowest type."""

    labels: dict[str, Array]  # for each type that it is used as
    is_written: Array  # surely; a masked store leaves only a label
    writer: Array
    reader: Array
    age: Array  # how many asynchronous vectors have followed the one that is still under way there

    @staticmethod
    def empty(buffer: ir.Buffer, dtypes: set[str], labels: Labels) -> Shared:
        if (
            not isinstance(buffer.size, int)
            or not 0 <= (bits := buffer.size * bits_of(buffer.dtype)) <= _MOST_BITS
        ):
            raise NotFollowed(f"the size of {buffer.name} is symbolic, or too large")
        nobody = np.full(bits // min(map(bits_of, dtypes)), _NOBODY)
        typed = {dtype: labels.unknown([bits // bits_of(dtype)]) for dtype in sorted(dtypes)}
        return Shared(typed, np.zeros(len(nobody), bool), nobody, nobody, np.full(len(nobody), _LANDED))

    def _cells(self, access: ir.Access, addresses: Array) -> Array:
        """As [element, part]."""
        if ((addresses < 0) | (addresses >= len(self.labels[access.buffer.dtype]))).any():
            raise NotFollowed(f"the {access.op} at {access.place} may leave {access.buffer.name}")
        span = bits_of(access.buffer.dtype) // min(map(bits_of, self.labels))
        return np.asarray(addresses[:, None] * span + np.arange(span))

    def _used(self, access: ir.Access, cells: Array, threads: Array) -> Array:
        """Who uses each cell in this access."""
        if (self.age[cells] < _STORED).any():
            raise NotFollowed(f"the {access.op} at {access.place} may meet a copy that is not waited for")
        users = np.full(len(self.writer), _NOBODY)
        users[cells] = threads[:, None]
        users[cells[users[cells] != threads[:, None]]] = _SEVERAL
        others = self.writer if access.op == "load" else _together(self.writer, self.reader)
        is_shared = (users != _NOBODY) & (_together(users, others) == _SEVERAL)
        if (is_shared & ((others != _NOBODY) | (access.op != "load"))).any():
            raise NotFollowed(
                f"threads may meet at the {access.op} of {access.buffer.name} at {access.place}"
            )
        return users

    def loaded(self, access: ir.Access, addresses: Array, threads: Array) -> tuple[Shared, Array, bool]:
        """Also the labels, and whether every cell is surely written."""
        cells = self._cells(access, addresses)
        after = replace(self, reader=_together(self.reader, self._used(access, cells, threads)))
        return after, self.labels[access.buffer.dtype][addresses], bool(self.is_written[cells].all())

    def stored(
        self, access: ir.Access, addresses: Array, threads: Array, values: Array, is_sure: bool
    ) -> Shared:
        cells, nothing = self._cells(access, addresses), np.zeros((), values.dtype)
        writer = _together(self.writer, self._used(access, cells, threads))
        labels, is_written = (
            {dtype: each.copy() for dtype, each in self.labels.items()},
            self.is_written.copy(),
        )
        for dtype, each in labels.items():
            places = cells * min(map(bits_of, labels)) // bits_of(dtype)
            each[places[places < len(each)]] = nothing
        own = labels[access.buffer.dtype]
        own[addresses] = values
        own[addresses[own[addresses] != values]] = nothing  # one thread stores two values there
        is_written[cells] |= is_sure
        age = self.age.copy()
        age[cells] = 0 if access.is_async else _STORED
        return Shared(labels, is_written, writer, self.reader, age)

    def aged(self, vectors: int) -> Shared:
        return replace(self, age=np.minimum(self.age + vectors, np.maximum(self.age, _MOST_UNDER_WAY)))

    def after_wait(self, count: int) -> Shared:
        return replace(self, age=np.where((self.age >= count) & (self.age < _STORED), _LANDED, self.age))

    def after_barrier(self, is_bare: bool) -> Shared:
        nobody, is_over = np.full(len(self.writer), _NOBODY), self.age >= (_LANDED if is_bare else _STORED)
        writer, age = np.where(is_over, nobody, self.writer), np.where(is_over, _LANDED, self.age)
        return replace(self, writer=writer, reader=nobody, age=age)

    def or_used_as(self, other: Shared) -> Shared:
        writer, reader = _together(self.writer, other.writer), _together(self.reader, other.reader)
        return replace(self, writer=writer, reader=reader, age=np.minimum(self.age, other.age))

    def is_used_as(self, other: Shared) -> bool:
        return all(np.array_equal(getattr(self, n), getattr(other, n)) for n in ("writer", "reader", "age"))
