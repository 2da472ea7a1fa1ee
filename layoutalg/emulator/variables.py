"""Memory of which each thread has its own: local variables, kernel arguments, and all that the host owns.

A stored value is kept as it is, and each byte points into it. Unoptimised code, which passes everything
through variables, then costs no conversions, and what all threads share stays shared.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from layoutalg.emulator import unset
from layoutalg.emulator.batch import Mask, both, first_value
from layoutalg.emulator.unset import Origin, Unset, Value, moved
from layoutalg.llvm import values
from layoutalg.llvm.syntax import Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array

MAX_SPREAD_BYTES = 2**29  # of one value, over all the threads of a batch
_COUNTING = list(range(2**16))


def _counting(length: int) -> list[int]:
    return _COUNTING[:length] if length <= len(_COUNTING) else list(range(length))


@functools.lru_cache(maxsize=4096)
def padding(type: Type) -> Sequence[int]:
    """The bytes that belong to no field. They count as set, so that a whole struct can be copied out."""
    if type.size > 2**16 or (type.kind == "array" and not padding(type.members[0])):
        return ()
    if not type.is_aggregate:
        return range(type.stored, type.size)
    spare = set(range(type.size))
    for field, offset in type.fields():
        spare.difference_update(range(offset, offset + field.size))
        spare.update(offset + byte for byte in padding(field))
    return sorted(spare)


class _Cell:
    """A value of a type, or bytes. `latest` is the simpler value that the threads in `mask` see."""

    __slots__ = ("_bytes", "latest", "mask", "type", "value")

    def __init__(self, type: Type | None, value: Value) -> None:
        self.type, self.value, self.latest = type, value, value
        self.mask: Mask = None
        self._bytes = None if type else value

    @property
    def bytes(self) -> Value:
        if self._bytes is None and (type := self.type):
            self._bytes = moved(lambda bits: values.to_bytes(bits, type), self.value)
        return self._bytes


_PADDING = _Cell(None, values.byte_array(bytes(1)))


class Variable:
    __slots__ = ("_cells", "_places", "base", "is_constant", "is_hosts", "name", "owners", "padding", "size")

    def __init__(self, name: str, base: int, size: int, owners: Mask, is_hosts: bool) -> None:
        """`owners` are the threads for which it exists."""
        self.name, self.base, self.size, self.owners, self.is_hosts = name, base, size, owners, is_hosts
        self.is_constant = False
        self.padding: Sequence[int] = ()
        self._cells: list[_Cell | None] = [None] * size
        self._places = [0] * size  # of each byte within its cell

    def load(self, offset: int, type: Type, mask: Mask) -> Value:
        length, cell = type.stored, self._cells[offset]
        end = offset + length
        if (
            cell is not None
            and cell.type is type
            and self._places[offset:end] == _counting(length)
            and self._cells[offset:end].count(cell) == length
        ):
            value = cell.latest if cell.mask is mask else cell.value
        else:
            value = moved(lambda data: values.from_bytes(data, type), self.read(offset, length))
        if mask is not None and value.__class__ is Unset and not (unset.threads_of(value) & mask).any():
            return value.bits
        return value

    def store(self, offset: int, value: Value, type: Type, mask: Mask) -> None:
        cell = _Cell(type, value)
        if mask is not self.owners and mask is not None:
            old = self.load(offset, type, None)
            if self._cells[offset : offset + type.stored].count(None) == type.stored:
                cell.value = unset.tainted(value, ~mask | unset.threads_of(value), type, old.origin)
            else:
                cell.value = unset.merged(mask, value, old, type)
            cell.mask = mask
        self._put(offset, type.stored, cell)

    def _put(self, offset: int, length: int, cell: _Cell) -> None:
        self._cells[offset : offset + length] = [cell] * length
        self._places[offset : offset + length] = _counting(length)

    def read(self, offset: int, length: int) -> Value:
        parts = []
        for cell, run in itertools.groupby(self._cells[offset : offset + length]):
            count = len(list(run))
            places = self._places[offset : offset + count]
            parts.append(self._never_set(count) if cell is None else _picked(cell.bytes, places))
            offset += count
        return moved(lambda *each: values.joined(list(each)), *parts)

    def _never_set(self, length: int) -> Unset:
        return unset.blank(length, Origin("uninitialised", f"{self.name}, which nothing has set"))

    def write(self, offset: int, data: Value, mask: Mask) -> None:
        length = unset.bits_of(data).shape[3]
        if mask is not self.owners and mask is not None:
            data = moved(functools.partial(np.where, mask), data, self.read(offset, length))
        self._put(offset, length, _Cell(None, data))

    def copy(self, offset: int, source: Variable, start: int, length: int, mask: Mask) -> None:
        if mask is self.owners or mask is None:
            self._cells[offset : offset + length] = source._cells[start : start + length]
            self._places[offset : offset + length] = source._places[start : start + length]
        elif length:
            self.write(offset, source.read(start, length), mask)

    def forget(self, mask: Mask) -> None:
        """Its life begins again."""
        if mask is self.owners or mask is None:
            self._cells = [None] * self.size
            for byte in self.padding:
                self._cells[byte], self._places[byte] = _PADDING, 0
        elif any(self._cells):
            blank = self._never_set(self.size)
            blank.shadow = blank.shadow.copy()
            blank.shadow[..., list(self.padding)] = 0
            self.write(0, blank, mask)

    def gather(self, offsets: Array, length: int, mask: Mask) -> Value:
        if (offset := _common(offsets, mask)) is not None:
            return self.read(offset, length)
        places = offsets + np.arange(length)
        return moved(lambda data: np.take_along_axis(data, places, 3), self.read(0, self.size))

    def scatter(self, offsets: Array, data: Value, mask: Mask) -> None:
        if (offset := _common(offsets, mask)) is not None:
            return self.write(offset, data, mask)

        def placed(whole: Array, part: Array) -> Array:
            threads = np.broadcast_shapes(whole.shape[:3], part.shape[:3], offsets.shape[:3])
            if math.prod(threads) * self.size > MAX_SPREAD_BYTES:
                raise Unsupported(f"{self.name}, of {self.size:,} bytes for each of so many threads")
            places = np.broadcast_to(offsets + np.arange(part.shape[3]), (*threads, part.shape[3]))
            result = np.broadcast_to(whole, (*threads, self.size)).copy()
            np.put_along_axis(result, places, part, 3)
            return result

        self.write(0, moved(placed, self.read(0, self.size), data), mask)


def _picked(data: Value, places: list[int]) -> Value:
    first, end = places[0], places[0] + len(places)
    index = slice(first, end) if places == list(range(first, end)) else places
    return moved(lambda whole: whole[..., index], data)


def _common(offsets: Array, mask: Mask) -> int | None:
    first = first_value(offsets, mask)
    return None if both(mask, offsets != first).any() else first
