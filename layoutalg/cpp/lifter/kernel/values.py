"""What a register of compiled code holds, besides the values of `lifter.memory`.

An `i1` that is not known is a `Condition`. A pointer's offset may be an expression. An element that came from
a buffer is a `Datum`, whose bytes keep their identity through casts, shuffles and shifts.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from layoutalg.cpp.errors import CppError
from layoutalg.cpp.lifter.memory import Object, Opaque, Packed, Part
from layoutalg.llvm.types import Type
from layoutalg.program import ir

Value = Any  # a `memory.Value`, a `Condition` or a `Datum`
Byte = Any  # a `memory.Byte`, which may be part of a `Datum`
FLOATS = {"half": "float16", "bfloat": "bfloat16", "float": "float32", "double": "float64"}


class NotLifted(CppError):
    """The launch does something that a kernel program cannot say. Nothing is known of it, good or bad."""


class Refused(Exception):
    """The host throws or stops, which is how it refuses its arguments."""


@dataclass(frozen=True, eq=False, slots=True)
class Datum:
    """One element of data. It becomes a value of the program only as part of a vector that has an effect."""

    kind: Literal["register", "constant", "integer", "converted", "computed", "selected"]
    dtype: str
    detail: Any = None  # in the order of the kinds: a tile, a number, an expression, -, operator, condition
    operands: tuple[Datum, ...] = ()
    index: int = 0  # in the tile


class Region(Object):
    """An argument buffer, or LDS."""

    def __init__(self, buffer: ir.Buffer) -> None:
        super().__init__(buffer.name, 0)
        self.buffer = buffer


def refusal(value: Value, what: str) -> NotLifted:
    """For a value that cannot serve as `what`."""
    parts = value.bytes if isinstance(value, Packed) else (value,)
    for part in parts:
        if isinstance(part, Opaque):
            return NotLifted(f"cannot follow {part.cause}", part.place)
    return NotLifted(f"cannot follow {what} that depends on {'data' if data_in(value) else 'an address'}")


def data_in(value: Value) -> Datum | None:
    if isinstance(value, Packed):
        wholes: list[Any] = [byte.whole for byte in value.bytes if isinstance(byte, Part)]
        return next((whole for whole in wholes if isinstance(whole, Datum)), None)
    return value if isinstance(value, Datum) else None


def scalars(value: Value, type: Type) -> list[tuple[Value, Type]]:
    if not isinstance(value, tuple):
        return [(value, type)]
    return [each for item, (member, _) in zip(value, type.fields()) for each in scalars(item, member)]


def filled(type: Type, make: Callable[[], Value]) -> Value:
    """A value of this type, made scalar by scalar."""
    if type.members or type.is_aggregate:
        return tuple(filled(member, make) for member, _ in type.fields())
    return make()
