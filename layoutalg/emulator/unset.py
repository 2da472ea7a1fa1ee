"""Values with bits that nothing has set. They flow on, and are a fault only where they matter.

An `Unset` has a shadow of the value's own form, with a 1 for each such bit. Masking or shifting them out
gives a plain value again:

>>> made(0x1234, 0xFF00 & 0x00FF, UNDEFINED)
4660
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from layoutalg.emulator.faults import Kind
from layoutalg.llvm import values
from layoutalg.llvm.operations import SHIFTS, Operation
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, any_along

if TYPE_CHECKING:
    from layoutalg.emulator.batch import Site
    from layoutalg.emulator.waits import Transfer

Value = Any  # Bits, an Unset, or a tuple of values


@dataclass(frozen=True, eq=False)
class Origin:
    kind: Kind
    what: str  # completes "the value comes from"
    site: Site | None = None
    transfer: Transfer | None = None  # a load that sets the value once it has been waited for


UNDEFINED = Origin("uninitialised", "a variable that the compiler found is never set")


@dataclass(slots=True, eq=False)
class Unset:
    bits: Bits
    shadow: Bits
    origin: Origin


def made(bits: Bits, shadow: Bits, origin: Origin) -> Value:
    return Unset(bits, shadow, origin) if (shadow if isinstance(shadow, int) else shadow.any()) else bits


def wholly(type: Type, origin: Origin) -> Value:
    if type.is_aggregate:
        return tuple(wholly(field, origin) for field, _ in type.fields())
    return Unset(values.filled(type, 0), values.filled(type, -1), origin)


def blank(length: int, origin: Origin) -> Unset:
    """Bytes that nothing has set."""
    return Unset(values.byte_array(bytes(length)), values.byte_array(b"\xff" * length), origin)


def with_bits(value: Value, bits: Bits) -> Value:
    """Other bits, unset where those of `value` are."""
    return Unset(bits, value.shadow, value.origin) if type(value) is Unset else bits


def bits_of(value: Value) -> Bits:
    return value.bits if type(value) is Unset else value


def shadow_of(value: Value) -> Bits:
    if type(value) is Unset:
        return value.shadow
    return 0 if isinstance(value, int) else np.zeros((1, 1, 1, value.shape[3]), value.dtype)


def threads_of(value: Value) -> Array:
    """For which threads any bit is unset."""
    shadow = shadow_of(value)
    return any_along(np.array(shadow != 0, ndmin=4), 3)


def settled(value: Value) -> Value:
    """Plain, if all that it lacked was a load that has landed since."""
    is_loaded = type(value) is Unset and value.origin.transfer and value.origin.transfer.has_landed
    return value.bits if is_loaded else value


def origin_of(given: Sequence[Value]) -> Origin | None:
    """The one that says most; and of loads, the last to land."""
    origins = [value.origin for value in given if type(value) is Unset]
    return max(
        origins, key=lambda o: (o.transfer.number if o.transfer else -1, o.site is not None), default=None
    )


def moved(move: Callable[..., Bits], *given: Value) -> Value:
    """Apply a function that only moves bits about, and puts zeros anywhere else."""
    if Unset not in map(type, given):
        return move(*given)
    given = tuple(map(settled, given))
    bits, origin = move(*map(bits_of, given)), origin_of(given)
    return made(bits, move(*map(shadow_of, given)), origin) if origin else bits


def merged(condition: Array, if_true: Value, if_false: Value, type: Type) -> Value:
    if type.is_aggregate:
        fields = [field for field, _ in type.fields()]
        return tuple(merged(condition, *each) for each in zip(if_true, if_false, fields))
    return moved(lambda a, b: values.chosen(condition, a, b, type), if_true, if_false)


def tainted(result: Value, where: Array, type: Type, origin: Origin) -> Value:
    """`result`, with all bits unset for the threads or elements in `where`."""
    if type.is_aggregate:
        return tuple(tainted(item, where, field, origin) for item, (field, _) in zip(result, type.fields()))
    shadow = values.chosen(where, values.filled(type, -1), shadow_of(result), type)
    return made(bits_of(result), values.of_type(values.as_array(shadow, type), type), origin)


def spread(result: Value, given: Sequence[Value], type: Type) -> Value:
    """The result of arithmetic, in which one unset bit of an operand spoils the element."""
    if (origin := origin_of(given)) is None:
        return result
    where: Any = False
    for value in given:
        if isinstance(value, Unset):
            is_alike = type.kind == "vector" and np.shape(value.shadow)[3:] == (type.count,)
            where = where | (value.shadow != 0 if is_alike else threads_of(value))
    return tainted(result, where, type, origin)


def shadow_rule(instruction: Instruction, function: Operation) -> Callable[..., Bits | None] | None:
    """For an instruction that keeps bits apart: its result's shadow, or None, from its operands."""
    opcode = instruction.opcode
    if opcode in ("trunc", "zext", "sext", "bitcast", "ptrtoint", "inttoptr", "shufflevector"):
        return lambda *given: function(*map(shadow_of, given))
    if opcode == "fneg":
        return shadow_of
    if opcode in SHIFTS or opcode in ("extractelement", "insertelement"):
        return lambda *given: (
            None if type(given[-1]) is Unset else function(*map(shadow_of, given[:-1]), given[-1])
        )
    ones = 255 if instruction.type.bits > 64 else (1 << instruction.type.bits) - 1
    if opcode == "xor":
        return lambda a, b: shadow_of(a) | shadow_of(b)
    if opcode in ("and", "or"):  # a set 0 decides an `and`, and a set 1 an `or`
        flip = ones * (opcode == "or")
        return lambda a, b: (
            (shadow_of(a) | shadow_of(b))
            & (bits_of(a) ^ flip | shadow_of(a))
            & (bits_of(b) ^ flip | shadow_of(b))
        )
    if opcode in ("add", "sub", "mul") and instruction.type.bits <= 64:  # carries only go upwards
        return lambda a, b: ((either := shadow_of(a) | shadow_of(b)) | (either ^ ones) + 1) & ones
    return None
