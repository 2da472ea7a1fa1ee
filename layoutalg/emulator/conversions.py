"""The 8-bit floats, and the instructions that pack and unpack small numbers."""

from __future__ import annotations

import functools
import re

import numpy as np

from layoutalg.emulator import memory
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import (
    BYTE,
    FLOAT,
    HALF,
    WORD,
    Handler,
    bytes_of,
    computed,
    immediate,
    value_of,
)
from layoutalg.emulator.unset import Value, moved
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import floats, values
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, as_array, of_type
from layoutalg.program.dtypes import numpy_dtype
from layoutalg.targets.gpus import get_target

_WIDENING = re.compile(r"cvt\.(scalef32\.)?(?:f32|pk\.(?:f32|f16|bf16))\.(fp8|bf8)")
_NARROWING = re.compile(r"cvt\.(scalef32\.)?(pk|sr)\.(fp8|bf8)\.(?:f32|f16|bf16)")
_FRACTION_BITS = {"fp8": 3, "bf8": 2}
_FLOAT_ONE = 0x3F800000
_STOCHASTIC = "stochastic rounding adds the high bits of its random operand, and then rounds towards zero"


def as_floats(linker: Linker, type: Type) -> Type:
    """Older intrinsics pass bf16 as i16."""
    types = linker.module.types
    return types.vector(type.count, types.word("bfloat")) if type.scalar.name == "i16" else type


def _dtype(kind: str, target: str) -> np.dtype[np.generic]:
    return numpy_dtype(f"{kind}_ocp" if get_target(target).fp8_is_ocp else kind)


@functools.cache
def small_floats(kind: str, target: str) -> Array:
    """What each byte stands for, as "fp8" or "bf8"."""
    return np.arange(256, dtype=np.uint8).view(_dtype(kind, target)).astype(np.float32)


def to_small_float(numbers: Array, kind: str, target: str) -> Array:
    """To the nearest. Nothing saturates."""
    return numbers.astype(np.float32, copy=False).astype(_dtype(kind, target)).view(np.uint8)


def _rounded_at_random(numbers: Array, noise: Array, kind: str, target: str) -> Array:
    """The noise fills the places that a float has below the last one of the small type."""
    kept = _FRACTION_BITS[kind]
    size, least_normal = np.abs(numbers), float(small_floats(kind, target)[1 << kept])
    step = np.ldexp(1.0, np.frexp(np.maximum(size, least_normal))[1] - 1 - kept)
    fraction = (noise >> (9 + kept)) / 2 ** (23 - kept)
    return np.asarray(np.copysign(np.floor(size / step + fraction) * step, numbers))


def _power_of_two(scale: Bits) -> Array:
    """Only the exponent of a scale counts."""
    exponent = (as_array(scale, FLOAT) >> 23 & 255).astype(np.int32)
    return np.where(exponent == 255, np.nan, np.ldexp(1.0, exponent - 127))


def _half_towards_zero(number: Bits) -> Bits:
    exact = floats.to_floats(number, FLOAT)
    nearest = exact.astype(np.float16)
    return nearest.view(np.uint16) - (np.abs(nearest) > np.abs(exact))


def four_bit_offset(word: Bits) -> Bits:
    return of_type(floats.from_floats(values.signed(as_array(word, WORD) & 15, 4) / 16, FLOAT), FLOAT)


def handler(linker: Linker, name: str, at: Instruction, is_used: bool) -> Handler | None:
    if name == "cvt.pkrtz":
        return lambda waves, *pair: _side_by_side(
            [computed(waves, at, _half_towards_zero, [each], result=HALF) for each in pair], HALF
        )
    if name == "cvt.off":
        return lambda waves, word: computed(waves, at, four_bit_offset, [word])
    whole = str(at.callee).removeprefix("@llvm.amdgcn.")  # its stem has lost the wide type
    if found := _WIDENING.fullmatch(whole):
        return _widening(at, small_floats(found[2], linker.target.name))
    if found := _NARROWING.fullmatch(whole):
        return _narrowing(at, found[3], linker.target.name, bool(found[1]), found[2] == "sr")
    return None


def _widening(at: Instruction, table: Array) -> Handler:
    """The operands are a word, perhaps a scale, and which byte or pair of bytes to take."""
    count = at.type.count
    start = count * immediate(at, -2)

    def convert(data: Array, scale: Bits | None = None) -> Bits:
        numbers = table[data] if scale is None else table[data] * _power_of_two(scale)
        return of_type(floats.from_floats(numbers, at.type), at.type)

    return lambda waves, word, *rest: computed(
        waves, at, convert, [memory.sliced(bytes_of(word, WORD), start, count), *rest[:-1]]
    )


def _narrowing(at: Instruction, kind: str, target: str, is_scaled: bool, is_stochastic: bool) -> Handler:
    """The last operand says which byte or pair of bytes of the old word is replaced.

    Before it come the numbers, the noise if any, and the old word. A scaled conversion has the old word
    first, and the scale in its place.
    """
    start = immediate(at, -2) * (1 if is_stochastic else 2)
    source = at.operands[is_scaled].type
    element = source.scalar

    def convert(number: Bits, scale: Bits, noise: Bits | None = None) -> Bits:
        exact = floats.to_floats(number, element) / _power_of_two(scale)
        if noise is not None:
            exact = _rounded_at_random(exact, as_array(noise, WORD), kind, target)
        return to_small_float(exact, kind, target)

    def narrow(waves: Waves, *given: Value) -> Value:
        old, *numbers, scale = given[:-1] if is_scaled else (given[2], *given[:2], _FLOAT_ONE)
        noise = [numbers.pop()] if is_stochastic else []
        if is_stochastic:
            waves.machine.log.assume(_STOCHASTIC)
        if source.kind == "vector":
            numbers = [memory.sliced(numbers[0], place, 1) for place in range(source.count)]
        # One by one, since either number may be unset without spoiling the other.
        results = [computed(waves, at, convert, [each, scale, *noise], result=BYTE) for each in numbers]
        data = memory.inserted(bytes_of(old, at.type), start, _side_by_side(results, BYTE), None)
        return value_of(data, at.type)

    return narrow


def _side_by_side(scalars: list[Value], type: Type) -> Value:
    return moved(lambda *each: values.joined([as_array(scalar, type) for scalar in each]), *scalars)
