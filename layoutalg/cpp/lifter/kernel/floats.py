"""Functions and comparisons of data. A comparison is a `Datum` too: a tree of choices between 1 and 0."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

from layoutalg.cpp.lifter.kernel.values import Datum

_YES, _NO = (Datum("constant", "uint8", bit) for bit in (1, 0))
_OUTCOMES = {  # those of less, equal and greater at which a predicate holds
    **{"lt": "<", "le": "<=", "eq": "=", "ge": "=>", "gt": ">", "ne": "<>"},
    **{"ord": "<=>", "uno": "", "true": "<=>", "false": ""},
}


def applied(operator: str, *operands: Datum) -> Datum:
    return Datum("computed", operands[-1].dtype, operator, operands)


def _reciprocal(x: Datum) -> Datum:
    return applied("divide", Datum("constant", x.dtype, 1.0), x)


def _fused(a: Datum, b: Datum, c: Datum) -> Datum:
    return applied("add", applied("multiply", a, b), c)


_FUNCTIONS: dict[str, Callable[..., Datum]] = {
    **{name: partial(applied, "maximum") for name in ("maxnum", "maximumnum", "maximum", "fmax")},
    **{name: partial(applied, "minimum") for name in ("minnum", "minimumnum", "minimum", "fmin")},
    **{name: partial(applied, name) for name in ("exp", "exp2", "sqrt")},
    "fma": _fused,
    "fmuladd": _fused,
    "rcp": _reciprocal,
    "recip": _reciprocal,
    "rsq": lambda x: _reciprocal(applied("sqrt", x)),
    "rsqrt": lambda x: _reciprocal(applied("sqrt", x)),
    "fabs": lambda x: applied("maximum", x, applied("negative", x)),
}


def function_named(stem: str) -> Callable[..., Datum] | None:
    """Of an intrinsic, or of AMD's device library. The approximate ones are taken to be exact."""
    found = re.fullmatch(r"llvm\.(?:amdgcn\.)?(\w+)|__ocml_(?:native_)?(\w+)_f(?:16|32|64)", stem)
    return _FUNCTIONS.get(found[1] or found[2]) if found else None


def cut_to(dtype: str, x: Datum) -> Datum:
    """It rounds towards zero, so it is written as arithmetic: the real number is kept, but it is no copy."""
    return Datum("converted", dtype, None, (applied("multiply", x, Datum("constant", x.dtype, 1.0)),))


def compared(predicate: str, a: Datum, b: Datum) -> Datum:
    """By an `fcmp` predicate. One that starts with u holds of a NaN, so it denies the other outcomes."""
    outcomes = set(_OUTCOMES[predicate if predicate in _OUTCOMES else predicate[1:]])
    then, result = _YES, _NO
    if predicate[0] == "u" or predicate == "true":
        outcomes, then, result = set("<=>") - outcomes, _NO, _YES
    for outcome in sorted(outcomes, key="=<>".index):
        sides = (b, a) if outcome == ">" else (a, b)
        result = applied("if_equal" if outcome == "=" else "if_less", *sides, then, result)
    return result


def is_comparison(item: object) -> bool:
    if isinstance(item, Datum) and item.kind == "computed" and item.detail.startswith("if_"):
        return all(map(is_comparison, item.operands[2:]))
    return item is _YES or item is _NO


def chosen_by(test: Datum, then: Datum, otherwise: Datum) -> Datum:
    if test in (_YES, _NO):
        return then if test is _YES else otherwise
    sides = (chosen_by(side, then, otherwise) for side in test.operands[2:])
    return applied(test.detail, *test.operands[:2], *sides)
