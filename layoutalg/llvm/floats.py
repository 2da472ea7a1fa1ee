"""Floats from and to their bits, rounded once to the nearest even.

>>> from layoutalg.llvm.types import Types
>>> hex(from_floats(np.array([1 + 2**-8 + 2**-40]), Types().word("bfloat")).item())
'0x3f81'
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from layoutalg.llvm.syntax import Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, as_array, of_type

FRACTION_BITS = {"half": 10, "bfloat": 7, "float": 23, "double": 52}
_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def half_to_float(bits: Array) -> Array:
    return _HALVES.take(bits, mode="wrap")  # several times faster than NumPy's conversion


def bfloat_to_float(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_floats(value: Bits, type: Type) -> Array:
    """As float32, which rounds + - * / and sqrt of the 16-bit types rightly, or as float64."""
    name, bits = type.scalar.name, as_array(value, type)
    if name in ("float", "double"):
        return bits.view(np.float32 if name == "float" else np.float64)
    if name in ("half", "bfloat"):
        return half_to_float(bits) if name == "half" else bfloat_to_float(bits)
    raise Unsupported(f"arithmetic on {type}")


def from_floats(values: Array, type: Type) -> Array:
    name = type.scalar.name
    if name == "bfloat":
        return float_to_bfloat(values)
    if type.bits > 64:
        raise Unsupported(f"arithmetic on {type}")
    size = type.bits // 8
    return values.astype(f"f{size}", copy=False).view(f"u{size}")


def float_to_bfloat(values: Array) -> Array:
    single = values.astype(np.float32, copy=False)
    bits = (single if single is values else _to_odd(single, values - single)).view(np.uint32)
    nearest = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return np.where(np.isnan(single), bits >> 16 | 0x40, nearest).astype(np.uint16)


def _to_odd(rounded: Array, error: Array) -> Array:
    """An inexact result with its last bit set, which a second rounding cannot take for a tie."""
    is_even = rounded.view(f"u{rounded.itemsize}") & 1 == 0
    neighbour = np.nextafter(rounded, np.copysign(np.inf, error).astype(rounded.dtype))
    return np.where(is_even & (error != 0) & np.isfinite(error), neighbour, rounded)


def _exact_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """As float64 that rounds to what the operands' type would get from the exact result."""
    if a.dtype == np.float32:
        return _to_odd(*_exact_sum(a.astype(np.float64) * b, c.astype(np.float64)))
    a, b, c = np.broadcast_arrays(a, b, c)
    result = _fused_in_mid_range(a, b, c)
    is_finite = np.isfinite(a) & np.isfinite(b)
    # An infinite addend is the result, even where the rounded product would overflow the other way.
    result = np.where(is_finite & np.isinf(c), c, result)
    is_extreme = np.max([np.abs(np.frexp(x)[1]) for x in (a, b, c)], axis=0) > 400
    if (slow := is_extreme & is_finite & np.isfinite(c) & (a != 0) & (b != 0)).any():
        result[slow] = list(map(_fused_exactly, a[slow], b[slow], c[slow]))
    return result


def _fused_exactly(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _fused_in_mid_range(a: Array, b: Array, c: Array) -> Array:
    """Boldo and Melquiond's algorithm, on Dekker's exact product. Nothing may overflow or underflow."""
    high_a, high_b = (x * (2**27 + 1) - (x * (2**27 + 1) - x) for x in (a, b))
    low_a, low_b, product = a - high_a, b - high_b, a * b
    product_error = high_a * high_b - product + high_a * low_b + low_a * high_b + low_a * low_b
    total, total_error = _exact_sum(product, c)
    rest = _to_odd(*_exact_sum(total_error, product_error))
    return np.where(np.isfinite(rest) & (rest != 0), total + rest, total)


def from_integers(numbers: Array, type: Type) -> Array:
    if type.scalar.name != "bfloat":
        return from_floats(numbers, type)
    if numbers.itemsize < 8:
        return float_to_bfloat(numbers.astype(np.float64))
    low = numbers & 0xFFFFFFFF  # each half is exact as a double
    return float_to_bfloat(_to_odd(*_exact_sum((numbers - low).astype(np.float64), low.astype(np.float64))))


def on_floats(function: Callable[..., Any], type: Type) -> Callable[..., Bits]:
    """A function of floats, as one of the bits of `type`."""
    return lambda *values: of_type(from_floats(function(*(to_floats(v, type) for v in values)), type), type)


def in_double(function: Callable[..., Any]) -> Callable[..., Any]:
    """So that the result is the correctly rounded one, whatever NumPy's float32 routines do."""
    return functools.wraps(function)(lambda *values: function(*(v.astype(np.float64) for v in values)))
