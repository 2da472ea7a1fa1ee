"""The values that lifted code computes with, and the objects that hold them byte by byte.

A known integer or float is an int of its bits. A run-time integer is an `Expr` that is congruent to it modulo
2 ** bits. A struct, an array or a vector is a tuple.

>>> from layoutalg.expr.terms import Symbol
>>> pair = to_bytes(Symbol.size("n").expr, 4) + to_bytes(7, 4)
>>> from_bytes(pair[:4]), from_bytes(pair[4:]), type(from_bytes(pair)).__name__
(n, 7, 'Packed')
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from layoutalg.cpp.errors import LimitExceeded, Unsupported
from layoutalg.expr.terms import Expr
from layoutalg.llvm.types import Type
from layoutalg.place import Place

MAX_OBJECT_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class Opaque:
    """A value that is not followed. It is refused only if it reaches a branch or a layout."""

    cause: str
    place: Place | None = None

    def refusal(self) -> Unsupported:
        return Unsupported(f"cannot follow {self.cause}", self.place)


@dataclass(frozen=True, slots=True)
class Pointer:
    target: Object
    offset: int = 0

    def moved(self, by: int) -> Pointer:
        return Pointer(self.target, self.offset + by)


@dataclass(frozen=True, slots=True)
class Part:
    """One byte of a value that is not known."""

    whole: Expr | Pointer
    index: int
    size: int


Byte = int | Part | Opaque


@dataclass(frozen=True, slots=True)
class Packed:
    """An integer whose bytes come from several values, as when a small struct is passed in a register."""

    bytes: tuple[Byte, ...]


Value = int | Expr | Pointer | Opaque | Packed | tuple["Value", ...]
UNSET = Opaque("a value that is read before it is set")


class Object:
    def __init__(self, name: str, size: int, content: Byte = UNSET) -> None:
        if size > MAX_OBJECT_BYTES:
            raise LimitExceeded(f"{name} is larger than the limit of {MAX_OBJECT_BYTES:,} bytes")
        self.name = name
        self.bytes = [content] * size

    def read(self, offset: int, size: int) -> list[Byte]:
        self._require_inside(offset, size)
        return self.bytes[offset : offset + size]

    def write(self, offset: int, data: Sequence[Byte]) -> None:
        self._require_inside(offset, len(data))
        self.bytes[offset : offset + len(data)] = data

    def _require_inside(self, offset: int, size: int) -> None:
        if size and not 0 <= offset <= len(self.bytes) - size:
            raise Unsupported(f"this access lies outside {self.name}, which C++ leaves undefined")


class Lazy(Object):
    """An array of unknown extent that the caller owns. Each element is made when it is first used."""

    def __init__(self, name: str, stride: int, make: Callable[[int], list[Byte]]) -> None:
        super().__init__(name, 0)
        self._stride, self._make = max(stride, 1), make
        self._elements: dict[int, list[Byte]] = {}
        self.is_written = False

    @property
    def is_used(self) -> bool:
        return bool(self._elements)

    def _element(self, offset: int) -> list[Byte]:
        if (index := offset // self._stride) not in self._elements:
            self._elements[index] = self._make(index)
        return self._elements[index]

    def read(self, offset: int, size: int) -> list[Byte]:
        return [self._element(at)[at % self._stride] for at in range(offset, offset + size)]

    def write(self, offset: int, data: Sequence[Byte]) -> None:
        self.is_written = True
        for at, byte in enumerate(data, offset):
            self._element(at)[at % self._stride] = byte


def to_bytes(value: Value, size: int) -> list[Byte]:
    if isinstance(value, int):
        return list(value.to_bytes(size, "little"))
    if isinstance(value, Packed):
        return list(value.bytes)
    if isinstance(value, Opaque):
        return [value] * size
    assert not isinstance(value, tuple)
    return [Part(value, index, size) for index in range(size)]


def from_bytes(data: Sequence[Byte]) -> Value:
    first = data[0]
    if isinstance(first, Part):
        if first.size == len(data) and all(
            isinstance(byte, Part) and byte.whole is first.whole and byte.index == index
            for index, byte in enumerate(data)
        ):
            return first.whole
    elif isinstance(first, Opaque):
        if all(byte is first for byte in data):
            return first
    elif len(known := [byte for byte in data if isinstance(byte, int)]) == len(data):
        return int.from_bytes(known, "little")
    return Packed(tuple(data))


def encoded(value: Value, type: Type) -> list[Byte]:
    if not isinstance(value, tuple):
        return to_bytes(value, type.stored)
    if type.kind == "vector" and type.bits % 8:
        return [Opaque(f"a value of the type {type}")] * type.stored
    data: list[Byte] = [UNSET] * type.stored
    for item, (member, offset) in zip(value, type.fields()):
        data[offset : offset + member.stored] = encoded(item, member)
    return data


def decoded(data: Sequence[Byte], type: Type) -> Value:
    if type.kind == "vector" and type.bits % 8:
        return Opaque(f"a value of the type {type}")
    if type.members or type.is_aggregate:
        return tuple(decoded(data[at : at + member.stored], member) for member, at in type.fields())
    value = from_bytes(data)
    return value % (1 << type.bits) if isinstance(value, int) else value
