"""LLVM's general intrinsics that compute from their arguments alone, and the C library's mathematics."""

import functools
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from layoutalg.llvm import floats
from layoutalg.llvm.floats import in_double
from layoutalg.llvm.operations import Operation, on_integers, saturated
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, as_array, of_type, signed, wrapped

_TYPE_SUFFIX = re.compile(r"(\.(v\d+)?([ifp]\d+|bf16))+$")


def stem(name: str) -> str:
    """
    >>> stem("@llvm.amdgcn.raw.buffer.load.v4f32"), stem("@getenv")
    ('llvm.amdgcn.raw.buffer.load', 'getenv')
    """
    return _TYPE_SUFFIX.sub("", name[1:])


def _extreme(pick: Callable[..., Array], of_zeros: Callable[..., Array]) -> Callable[..., Array]:
    """The hardware orders -0 below +0, where NumPy returns either."""
    return lambda a, b: np.where((a == 0) & (b == 0), of_zeros(a, b), pick(a, b))


def _round(a: Array) -> Array:
    whole = np.trunc(a)
    return np.where(np.abs(a - whole) >= 0.5, whole + np.sign(a), whole)


_NAMED_AS_IN_NUMPY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt hypot".split()
FLOAT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: in_double(getattr(np, name)) for name in _NAMED_AS_IN_NUMPY},
    **{
        f"a{name}": in_double(getattr(np, f"arc{name}")) for name in "sin cos tan tan2 sinh cosh tanh".split()
    },
    **{name: getattr(np, name) for name in "sqrt fabs floor ceil trunc rint copysign fmod".split()},
    **dict.fromkeys(("nearbyint", "roundeven"), np.rint),
    **dict.fromkeys(("maxnum", "maximumnum", "fmax"), _extreme(np.fmax, np.add)),
    **dict.fromkeys(("minnum", "minimumnum", "fmin"), _extreme(np.fmin, lambda a, b: -(-a - b))),
    **dict.fromkeys(("fma", "fmuladd"), floats.fused_multiply_add),
    "maximum": _extreme(np.maximum, np.add),
    "minimum": _extreme(np.minimum, lambda a, b: -(-a - b)),
    "round": _round,
    "pow": in_double(np.power),
    "exp10": in_double(lambda a: 10.0**a),
    "rsqrt": in_double(lambda a: 1 / np.sqrt(a)),
    "native_recip": np.reciprocal,
    "erf": np.vectorize(math.erf, [np.float64]),
    "erfc": np.vectorize(math.erfc, [np.float64]),
    "canonicalize": np.positive,
}


def _bit_length(a: Array) -> Array:
    for step in (1, 2, 4, 8, 16, 32):
        a = a | a >> step
    return np.bitwise_count(a)


def _funnel_left(bits: int, high: Array, low: Array, by: Array) -> Array:
    return np.where(by % bits == 0, high, high << by % bits | low >> (bits - by % bits))


def _funnel_right(bits: int, high: Array, low: Array, by: Array) -> Array:
    return np.where(by % bits == 0, low, low >> by % bits | high << (bits - by % bits))


def _reversed(a: Array, bits: int, unit: int) -> Any:
    return sum((a >> low & (1 << unit) - 1) << (bits - unit - low) for low in range(0, bits, unit))


def _exactly(function: Operation, is_signed: bool, bits: int, a: Array, b: Array) -> tuple[Array, Array]:
    """The true result, and the nearest one that the type holds."""
    wide = np.int64 if bits < 32 else object
    exact = function(*((signed(x, bits) if is_signed else x).astype(wide) for x in (a, b)))
    least = -(1 << (bits - 1)) if is_signed else 0
    return exact, np.minimum(np.maximum(exact, least), least + (1 << bits) - 1)


def _stored(numbers: Array, bits: int) -> Array:
    return (numbers % (1 << bits)).astype(np.uint64)


def _saturating(function: Operation, is_signed: bool) -> Callable[..., Array]:
    return lambda bits, a, b: _stored(_exactly(function, is_signed, bits, a, b)[1], bits)


def _compared(a: Array, b: Array) -> Array:
    return (a > b).astype(np.int64) - (a < b)


_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
# Each takes the width, then its arguments as arrays.
_INTEGER_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "umin": lambda bits, a, b: np.minimum(a, b),
    "umax": lambda bits, a, b: np.maximum(a, b),
    "smin": lambda bits, a, b: np.minimum(signed(a, bits), signed(b, bits)),
    "smax": lambda bits, a, b: np.maximum(signed(a, bits), signed(b, bits)),
    "ucmp": lambda bits, a, b: _compared(a, b),
    "scmp": lambda bits, a, b: _compared(signed(a, bits), signed(b, bits)),
    "abs": lambda bits, a, _: np.abs(signed(a, bits)),
    "ctpop": lambda bits, a: np.bitwise_count(a),
    "ctlz": lambda bits, a, _: bits - _bit_length(a),
    "cttz": lambda bits, a, _: np.bitwise_count(wrapped(~a & (a - 1), bits)),
    "bitreverse": lambda bits, a: _reversed(a, bits, 1),
    "bswap": lambda bits, a: _reversed(a, bits, 8),
    "fshl": _funnel_left,
    "fshr": _funnel_right,
    "ptrmask": lambda bits, a, b: a & b,
    **{f"{s}{op}.sat": _saturating(_ARITHMETIC[op], s == "s") for s in "su" for op in ("add", "sub")},
}
# Each takes the width, then Python ints.
_WIDE_FUNCTIONS: dict[str, Callable[..., int]] = {
    "umin": lambda bits, a, b: min(a, b),
    "umax": lambda bits, a, b: max(a, b),
    "smin": lambda bits, a, b: min(signed(a, bits), signed(b, bits)),
    "smax": lambda bits, a, b: max(signed(a, bits), signed(b, bits)),
    "abs": lambda bits, a, _: abs(signed(a, bits)),
    "ctpop": lambda bits, a: a.bit_count(),
    "ctlz": lambda bits, a, _: bits - a.bit_length(),
    "cttz": lambda bits, a, _: wrapped(~a & (a - 1), bits).bit_count(),
    "bitreverse": lambda bits, a: _reversed(a, bits, 1),
    "bswap": lambda bits, a: _reversed(a, bits, 8),
    "fshl": lambda bits, high, low, by: (high << bits | low) >> (bits - by % bits),
    "fshr": lambda bits, high, low, by: (high << bits | low) >> by % bits,
}
_INTEGER_REDUCTIONS = {
    **{name: getattr(np, f"bitwise_{name}") for name in ("and", "or", "xor")},
    **{"add": np.add, "mul": np.multiply, "umin": np.minimum, "umax": np.maximum},
    **{"smin": np.minimum, "smax": np.maximum},
}
_FLOAT_REDUCTIONS: dict[str, Callable[..., Any]] = {
    **{"fadd": np.add, "fmul": np.multiply, "fmax": FLOAT_FUNCTIONS["fmax"], "fmin": FLOAT_FUNCTIONS["fmin"]},
    **{"fmaximum": FLOAT_FUNCTIONS["maximum"], "fminimum": FLOAT_FUNCTIONS["minimum"]},
}
_RETURN_THEIR_ARGUMENT = (
    "expect",
    "expect.with.probability",
    "launder.invariant.group",
    "threadlocal.address",
)


def intrinsic(name: str, call: Instruction) -> Operation | None:
    """By the name's stem, such as llvm.smax, __ocml_exp_f32 or expf. None if it is not one of these."""
    result, types = call.type, [operand.type for operand in call.operands[:-1]]
    short = re.sub(r"^llvm\.|^__ocml_|_f(16|32|64)$", "", name)
    if not types:
        return None
    if max(type.bits for type in types) > 64:
        wide = _WIDE_FUNCTIONS.get(short) if name.startswith("llvm.") and result.kind == "integer" else None
        return on_integers(functools.partial(wide, result.bits), types, result) if wide else None
    if result.scalar.kind == "float" and all(type is result for type in types):
        if short in ("fabs", "copysign"):  # the optimiser makes these of masks, so a NaN must keep its bits
            sign = 1 << (result.bits - 1)
            return lambda a, b=0: a & (sign - 1) | b & sign
        function = FLOAT_FUNCTIONS.get(short) or FLOAT_FUNCTIONS.get(short.removesuffix("f"))
        if function:
            return floats.on_floats(function, result)
    if not name.startswith("llvm."):
        return None
    if short in _RETURN_THEIR_ARGUMENT:
        return lambda first, *_: first
    if on_arrays := _on_arrays(short, result, types[0]):
        return lambda *given: _typed(on_arrays(*map(as_array, given, types)), result)
    return None


def _typed(result: Any, type: Type) -> Bits:
    if type.kind == "struct":
        return tuple(map(_typed, result, type.members))
    return of_type(
        floats.from_floats(result, type) if result.dtype.kind == "f" else wrapped(result, type.bits), type
    )


def _on_arrays(name: str, result: Type, first: Type) -> Callable[..., Any] | None:
    bits = first.bits
    if name in _INTEGER_FUNCTIONS:
        return functools.partial(_INTEGER_FUNCTIONS[name], bits)
    if found := re.fullmatch(r"([su])(add|sub|mul)\.with\.overflow", name):
        compute = functools.partial(_exactly, _ARITHMETIC[found[2]], found[1] == "s", bits)
        return lambda a, b: (_stored((both := compute(a, b))[0], bits), both[0] != both[1])
    if name.startswith("vector.reduce."):
        return _reduction(name.removeprefix("vector.reduce."), result)
    if name in ("ldexp", "powi"):
        power = np.ldexp if name == "ldexp" else np.power
        return lambda a, n: power(floats.to_floats(a, first).astype(np.float64), signed(n, 8 * n.itemsize))
    if name in ("fptosi.sat", "fptoui.sat"):
        least = -(1 << (result.bits - 1)) if name == "fptosi.sat" else 0
        return lambda a: saturated(floats.to_floats(a, first), least, result.bits)
    if name in ("lround", "llround", "lrint", "llrint"):
        whole, least = _round if "round" in name else np.rint, -(1 << (result.bits - 1))
        return lambda a: saturated(whole(floats.to_floats(a, first)), least, result.bits)
    if name == "frexp":
        return lambda a: np.frexp(floats.to_floats(a, first))
    if name in ("is.fpclass", "amdgcn.class"):
        return lambda a, classes: (classes >> _float_class(a, first) & 1).astype(np.uint8)
    return None


def _reduction(name: str, result: Type) -> Callable[..., Array] | None:
    if name in _INTEGER_REDUCTIONS:
        reduce = _INTEGER_REDUCTIONS[name].reduce
        return lambda a: reduce(signed(a, result.bits) if name[0] == "s" else a, axis=3, keepdims=True)
    if not (function := _FLOAT_REDUCTIONS.get(name)):
        return None
    step = floats.on_floats(function, result)
    return lambda *given: as_array(
        functools.reduce(step, [item for each in given for item in np.split(each, each.shape[3], axis=3)]),
        result,
    )


def _float_class(a: Array, type: Type) -> Array:
    """The place of each value in LLVM's list: two NaNs, then from -inf through the zeros to +inf."""
    fraction = floats.FRACTION_BITS[type.scalar.name]
    sign = 1 << (type.bits - 1)
    magnitude, infinity = a & (sign - 1), sign - (1 << fraction)
    rank = (magnitude > 0).astype(np.uint32) + (magnitude >= 1 << fraction) + (magnitude == infinity)
    is_quiet = (magnitude >> (fraction - 1) & 1).astype(np.uint32)
    return np.where(magnitude > infinity, is_quiet, np.where(a >= sign, 5 - rank, 6 + rank))
