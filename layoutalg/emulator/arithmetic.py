"""AMD's own arithmetic instructions. The approximate ones, such as rcp, are correctly rounded here."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from layoutalg.emulator import conversions, unset
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import FLOAT, WORD, Handler, computed
from layoutalg.emulator.unset import Value, bits_of, moved
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import floats, values
from layoutalg.llvm.intrinsics import FLOAT_FUNCTIONS
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, as_array, shared, signed, wrapped

_fmin, _fmax = FLOAT_FUNCTIONS["fmin"], FLOAT_FUNCTIONS["fmax"]


def _median(a: Array, b: Array, c: Array) -> Array:
    """With a NaN among them, it is the least of the others."""
    has_nan = np.isnan(a) | np.isnan(b) | np.isnan(c)
    return np.asarray(np.where(has_nan, _fmin(_fmin(a, b), c), _fmax(_fmin(a, b), _fmin(_fmax(a, b), c))))


OF_FLOATS: dict[str, Callable[..., Any]] = {
    "rcp": np.reciprocal,
    "rsq": FLOAT_FUNCTIONS["rsqrt"],
    "sqrt": np.sqrt,
    "exp2": FLOAT_FUNCTIONS["exp2"],
    "log": FLOAT_FUNCTIONS["log2"],
    "sin": floats.in_double(lambda turns: np.sin(2 * np.pi * turns)),
    "cos": floats.in_double(lambda turns: np.cos(2 * np.pi * turns)),
    "fmed3": _median,
}


def _field(word: Array, start: Array, width: Array, is_signed: bool) -> Array:
    start, width = start.astype(np.int64) & 31, width.astype(np.int64) & 31
    field = (signed(word, 32) if is_signed else word) >> start & (1 << width) - 1
    return np.asarray(field - (field << 1 & 1 << width) * is_signed)


def _difference(bits: int, a: Array, b: Array, start: Array) -> Array:
    parts = (
        (a.astype(np.int64) >> low) % 2**bits - (b >> low).astype(np.int64) % 2**bits
        for low in range(0, 32, bits)
    )
    return sum(map(np.abs, parts), start.astype(np.int64))


OF_WORDS: dict[str, Callable[..., Array]] = {
    "ubfe": functools.partial(_field, is_signed=False),
    "sbfe": functools.partial(_field, is_signed=True),
    "alignbyte": lambda high, low, by: (high.astype(np.uint64) << 32 | low) >> 8 * (by & 3),
    "mul.u24": lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF),
    "prng.b32": lambda a: a << 1 ^ (a >> 31) * 197,
    "sad.u8": functools.partial(_difference, 8),
    "sad.u16": functools.partial(_difference, 16),
    "sad.u32": functools.partial(_difference, 32),
}


def on_words(function: Callable[..., Array]) -> Callable[..., Bits]:
    return lambda *given: shared(wrapped(function(*(as_array(each, WORD) for each in given)), 32))


def permute_bytes(waves: Waves, high: Value, low: Value, selector: Value) -> Value:
    """Each byte of the selector picks one of the eight, or a sign (8 to 11), zero (12) or all ones."""
    picks = values.viewed(as_array(bits_of(selector), WORD), np.uint8).astype(np.intp)

    def permute(first: Bits, second: Bits, ones: int = 0) -> Bits:
        pool = values.joined([values.viewed(as_array(word, WORD), np.uint8) for word in (second, first)])
        if picks.max() > 7:
            pool = values.joined([pool, (pool[..., 1::2] >> 7) * 255, values.byte_array(bytes([0, ones]))])
        picked = (
            pool.take(np.minimum(picks.ravel(), 13), 3)
            if picks.size == 4
            else np.take_along_axis(pool, np.minimum(picks, 13), 3)
        )
        return shared(values.viewed(picked, np.uint32))

    result = moved(permute, high, low)
    if (picks > 12).any():
        result = unset.with_bits(result, bits_of(result) | permute(0, 0, 255))
    return unset.spread(result, [selector], WORD)


def unpacked(words: Array, bits: int, is_signed: bool) -> Array:
    """The small integers in each thread's words, the lowest first."""
    data = values.viewed(words, np.uint16 if bits == 16 else np.uint8)
    if bits == 4:
        data = np.stack([data & 15, data >> 4], axis=4).reshape(*data.shape[:3], -1)
    return (signed(data, bits) if is_signed else data).astype(np.int64)


def integer_dot(
    bits: int, signs: tuple[bool, bool], a: Array, b: Array, start: Array, clamps: bool = False
) -> Array:
    """The sum is signed if `start` is."""
    total = (unpacked(a, bits, signs[0]) * unpacked(b, bits, signs[1])).sum(axis=3, keepdims=True) + start
    limits = np.iinfo(start.dtype)
    return np.asarray(np.clip(total, limits.min, limits.max) if clamps else total)


def float_dot(a: Array, b: Array, start: Array) -> Array:
    return np.asarray((a.astype(np.float64) * b).sum(axis=3, keepdims=True) + start)


def handler(linker: Linker, name: str, at: Instruction, is_used: bool) -> Handler | None:
    if name == "perm":
        return permute_bytes
    function = _function(linker, name, at)
    return (lambda waves, *given: computed(waves, at, function, given)) if function else None


def _function(linker: Linker, name: str, at: Instruction) -> Callable[..., Bits] | None:
    if name in OF_FLOATS:
        return floats.on_floats(OF_FLOATS[name], at.type)
    if name == "fract":  # always below 1
        greatest = 1 - 2.0 ** -(floats.FRACTION_BITS[at.type.scalar.name] + 1)
        return floats.on_floats(lambda a: np.minimum(a - np.floor(a), greatest), at.type)
    if name in OF_WORDS and at.type.bits == 32:
        return on_words(OF_WORDS[name])
    if name in ("sdot2", "sdot4", "sdot8", "udot2", "udot4", "udot8", "sudot4", "sudot8"):
        return _integer_dot_product(name[:-4], 32 // int(name[-1]))
    if name in ("fdot2", "fdot2c") and at.type.name == "float":
        return _float_dot_product(conversions.as_floats(linker, at.operands[0].type))
    return None


def _integer_dot_product(signs: str, bits: int) -> Callable[..., Bits]:
    """With "su", each factor comes after a flag that says whether it is signed."""

    def dot(a_is_signed: Bits, a: Array, b_is_signed: Bits, b: Array, start: Array, clamps: Bits) -> Array:
        both_signs = bool(a_is_signed), bool(b_is_signed)
        return integer_dot(bits, both_signs, a, b, signed(start, 32) if "s" in signs else start, bool(clamps))

    if signs == "su":
        return on_words(dot)
    return on_words(lambda a, b, *rest: dot(signs == "s", a, signs == "s", b, *rest))


def _float_dot_product(pair: Type) -> Callable[..., Bits]:
    def dot(a: Array, b: Array, start: Bits, clamps: int) -> Bits:
        left, right = floats.to_floats(a, pair), floats.to_floats(b, pair)
        total = float_dot(left, right, floats.to_floats(start, FLOAT))
        return shared(floats.from_floats(np.clip(total, 0, 1) if clamps else total, FLOAT))

    return dot
