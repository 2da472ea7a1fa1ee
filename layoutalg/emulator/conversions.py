"""The 8-bit floats, and the instructions that pack and unpack small numbers."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

import numpy as np

from layoutalg.emulator import memory
from layoutalg.emulator.handlers import FLOAT, HALF, WORD, Handler, bytes_of, computed, immediate, value_of
from layoutalg.emulator.unset import Value, moved
from layoutalg.llvm import floats, values
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, as_array, of_type
from layoutalg.program.dtypes import numpy_dtype

if TYPE_CHECKING:
    from layoutalg.emulator.linker import Linker
    from layoutalg.emulator.waves import Waves


def as_floats(linker: Linker, type: Type) -> Type:
    """Older intrinsics pass bf16 as i16."""
    types = linker.module.types
    return types.vector(type.count, types.word("bfloat")) if type.scalar.name == "i16" else type


def _dtype(kind: str, target: str) -> np.dtype[np.generic]:
    """gfx942 has the FNUZ formats, and later targets OCP's."""
    return numpy_dtype(kind if target == "gfx942" else f"{kind}_ocp")


@functools.cache
def small_floats(kind: str, target: str) -> Array:
    """What each byte stands for, as "fp8" or "bf8"."""
    return np.arange(256, dtype=np.uint8).view(_dtype(kind, target)).astype(np.float32)


def to_small_float(numbers: Array, kind: str, target: str, noise: Array | None = None) -> Array:
    """To the nearest, or with `noise` added below the last place and then towards zero. Nothing saturates."""
    dtype = _dtype(kind, target)
    if noise is not None:
        least_normal, places = (
            float(small_floats(kind, target)[8 if kind == "fp8" else 4]),
            3 if kind == "fp8" else 2,
        )
        size = np.abs(numbers.astype(np.float64))
        step = np.ldexp(1.0, np.frexp(np.maximum(size, least_normal))[1] - 1 - places)
        fraction = (noise % 2 ** (23 - places)) / 2 ** (23 - places)
        numbers = np.copysign(np.floor(size / step + fraction) * step, numbers).astype(np.float32)
    return numbers.astype(dtype).view(np.uint8)


def towards_zero(numbers: Array) -> Array:
    """As the bits of halves."""
    nearest = numbers.astype(np.float16)
    return nearest.view(np.uint16) - (np.abs(nearest) > np.abs(numbers))


def four_bit_offset(word: Bits) -> Bits:
    return of_type(floats.from_floats(values.signed(as_array(word, WORD) & 15, 4) / 16, FLOAT), FLOAT)


def handler(linker: Linker, name: str, at: Instruction, is_used: bool) -> Handler | None:
    target = linker.target.name
    if name == "cvt.pkrtz":
        return lambda waves, *pair: _packed(waves, at, pair, towards_zero, HALF)
    if name == "cvt.off":
        return lambda waves, word: computed(waves, at, four_bit_offset, [word])
    if found := re.fullmatch(r"cvt\.(pk\.)?f32\.(fp8|bf8)", name):
        table, count = small_floats(found[2], target).view(np.uint32), at.type.count
        start = count * immediate(at, 1)
        return lambda waves, word, _: computed(
            waves,
            at,
            lambda data: of_type(table[data], at.type),
            [memory.sliced(bytes_of(word, WORD), start, count)],
        )
    if found := re.fullmatch(r"cvt\.(pk|sr)\.(fp8|bf8)", name):
        byte, start = linker.module.types.integer(8), immediate(at, 3) * (2 if found[1] == "pk" else 1)

        def convert(waves: Waves, a: Value, b: Value, old: Value, _: int) -> Value:
            if found[1] == "pk":
                data = _packed(
                    waves, at, (a, b), lambda numbers: to_small_float(numbers, found[2], target), byte
                )
            else:
                waves.machine.log.assume("stochastic rounding adds the low bits of its random operand")
                data = computed(
                    waves,
                    at,
                    lambda x, noise: to_small_float(
                        floats.to_floats(x, FLOAT), found[2], target, as_array(noise, WORD)
                    ),
                    [a, b],
                    result=byte,
                )
                data = bytes_of(data, byte)
            return value_of(memory.inserted(bytes_of(old, WORD), start, data, None), WORD)

        return convert
    return None


def _packed(waves: Waves, at: Instruction, pair: tuple[Value, ...], convert: Handler, type: Type) -> Value:
    """Either of the two floats may be unset without spoiling the other."""
    halves = [
        computed(waves, at, lambda bits: convert(floats.to_floats(bits, FLOAT)), [each], result=type)
        for each in pair
    ]
    return moved(lambda *each: values.joined([as_array(half, type) for half in each]), *halves)
