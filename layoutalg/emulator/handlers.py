"""What the handlers of instructions, intrinsics and assembly have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from layoutalg.emulator import addresses, unset
from layoutalg.emulator.unset import Unset, Value, bits_of
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import operations, values
from layoutalg.llvm.syntax import Instruction, Number, Unsupported
from layoutalg.llvm.types import Type, Types
from layoutalg.llvm.values import Bits

Handler = Callable[..., Value]  # of the waves, and then the operands
_TYPES = Types()
BYTE, WORD, LONG = map(_TYPES.integer, (8, 32, 64))
HALF, BFLOAT, FLOAT, DOUBLE = map(_TYPES.word, ("half", "bfloat", "float", "double"))


def nothing(waves: Waves, *given: Value) -> None:
    """For hints, which change no result."""


def immediate(at: Instruction, place: int) -> int:
    if not isinstance(operand := at.operands[place], Number):
        raise Unsupported(f"a call of {at.callee} whose argument {place + 1} is not a constant")
    return operand.bits


def bytes_of(value: Value, type: Type) -> Value:
    return unset.moved(lambda bits: values.to_bytes(bits, type), value)


def value_of(data: Value, type: Type) -> Value:
    return unset.moved(lambda bits: values.from_bytes(bits, type), data)


def computed(
    waves: Waves,
    at: Instruction,
    function: operations.Operation,
    given: Sequence[Value],
    shadow_rule: Callable[..., Bits | None] | None = None,
    result: Type | None = None,
) -> Value:
    """A function's result, unset where its operands are."""
    if Unset not in map(type, given):
        return function(*given)
    given = [unset.settled(value) if shadow_rule else waves.loaded(value, at) for value in given]
    bits, origin = function(*map(bits_of, given)), unset.origin_of(given)
    if origin and shadow_rule and (shadow := shadow_rule(*given)) is not None:
        return unset.made(bits, shadow, origin)
    return unset.spread(bits, given, result or at.type)


def pointer(at: Instruction, place: int) -> Callable[[Value], Value]:
    """From the value of an operand to a flat address."""
    space = at.operands[place].type.space
    if space in (addresses.LDS_SPACE, addresses.PRIVATE_SPACE):
        return lambda value: (
            Unset(addresses.flat(value.bits, space), values.wrapped(value.shadow, 64), value.origin)
            if type(value) is Unset
            else addresses.flat(value, space)
        )
    if at.operands[place].type.bits != 64:
        raise Unsupported(f"an access through {at.operands[place].type}")
    return lambda value: value
