"""LLVM's types, with their sizes under one module's data layout.

>>> types = Types("p3:32:32")
>>> pair = types.struct((types.integer(8), types.vector(3, types.pointer(3))))
>>> str(pair), pair.offsets, pair.size
('{ i8, <3 x ptr addrspace(3)> }', (0, 16), 32)
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

Kind = Literal["integer", "float", "pointer", "vector", "array", "struct", "other"]
_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80, "fp128": 128}
_SIZELESS = ("void", "label", "metadata", "token", "opaque")
WORDS = frozenset((*_FLOAT_BITS, *_SIZELESS))


@dataclass(frozen=True, eq=False, slots=True)
class Type:
    """Made by `Types`, once for each type, so equal types are one object."""

    kind: Kind
    name: str
    bits: int = 0  # of a scalar, or of one element of a vector
    stored: int = 0  # the bytes that a load or a store moves
    size: int = 0  # the bytes from one element of an array to the next
    alignment: int = 1
    count: int = 1  # the elements of a vector or an array
    members: tuple[Type, ...] = ()  # a struct's fields, or the one type of the elements
    offsets: tuple[int, ...] = ()
    space: int = 0  # a pointer's address space

    @property
    def scalar(self) -> Type:
        return self.members[0] if self.kind == "vector" else self

    @property
    def is_aggregate(self) -> bool:
        return self.kind in ("array", "struct")

    def field(self, index: int) -> tuple[Type, int]:
        """The type and the byte offset of a field or an element."""
        if self.kind == "struct":
            return self.members[index], self.offsets[index]
        return self.members[0], index * self.members[0].size

    def fields(self) -> list[tuple[Type, int]]:
        return [self.field(index) for index in range(self.count)]

    def __repr__(self) -> str:
        return self.name


class Types:
    def __init__(self, data_layout: str = "") -> None:
        self._made: dict[object, Type] = {}
        pointers = re.findall(r"\bp(\d{0,9}):(\d{1,3}):", data_layout)
        self._pointer_bits = {int(space or 0): int(bits) for space, bits in pointers}
        self._widest_alignment = 16 if "i128:128" in data_layout else 8

    def word(self, name: str) -> Type:
        bits = _FLOAT_BITS.get(name, 0)
        return self._made.get(name) or self._scalar(name, "float" if bits else "other", name, bits, 16)

    def integer(self, bits: int) -> Type:
        return self._made.get(bits) or self._scalar(bits, "integer", f"i{bits}", bits, self._widest_alignment)

    def pointer(self, space: int = 0) -> Type:
        name = f"ptr addrspace({space})" if space else "ptr"
        bits = self._pointer_bits.get(space, 64)
        return self._made.get(name) or self._scalar(name, "pointer", name, bits, 32, space)

    def vector(self, count: int, element: Type) -> Type:
        if (key := ("vector", count, element)) not in self._made:
            stored = (count * element.bits + 7) // 8
            name, size = f"<{count} x {element}>", _power_of_two(stored)
            self._made[key] = Type(
                "vector", name, element.bits, stored, size, size, count, (element,), space=element.space
            )
        return self._made[key]

    def array(self, count: int, element: Type) -> Type:
        if (key := ("array", count, element)) not in self._made:
            name, size = f"[{count} x {element}]"[:200], count * element.size
            self._made[key] = Type("array", name, 0, size, size, element.alignment, count, (element,))
        return self._made[key]

    def struct(self, fields: tuple[Type, ...], is_packed: bool = False) -> Type:
        if (key := (is_packed, fields)) not in self._made:
            offsets, end = [], 0
            for field in fields:
                offsets.append(end if is_packed else _rounded_up(end, field.alignment))
                end = offsets[-1] + field.size
            alignment = 1 if is_packed else max((field.alignment for field in fields), default=1)
            name, size = f"{{ {', '.join(map(str, fields))[:200]} }}", _rounded_up(end, alignment)
            self._made[key] = Type(
                "struct", name, 0, size, size, alignment, len(fields), fields, tuple(offsets)
            )
        return self._made[key]

    def _scalar(self, key: object, kind: Kind, name: str, bits: int, widest: int, space: int = 0) -> Type:
        stored = (bits + 7) // 8
        alignment = min(_power_of_two(stored), widest)
        made = Type(kind, name, bits, stored, _rounded_up(stored, alignment), alignment, space=space)
        return self._made.setdefault(key, made)


def _power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


def _rounded_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
