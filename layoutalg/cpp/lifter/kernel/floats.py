"""Functions and comparisons of data. A comparison is a `Datum` too: a tree of choices between 1 and 0."""

from __future__ import annotations

import re
from collections.abc import Callable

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


_FUNCTIONS: dict[str, Callable[..., Datum]] = {
    **dict.fromkeys(("maxnum", "maximumnum", "maximum", "fmax"), lambda a, b: applied("maximum", a, b)),
    **dict.fromkeys(("minnum", "minimumnum", "minimum", "fmin"), lambda a, b: applied("minimum", a, b)),
    **dict.fromkeys(("fma", "fmuladd"), lambda a, b, c: applied("add", applied("multiply", a, b), c)),
    **dict.fromkeys(("rcp", "recip"), _reciprocal),
    **dict.fromkeys(("rsq", "rsqrt"), lambda x: _reciprocal(applied("sqrt", x))),
    "exp": lambda x: applied("exp", x),
    "exp2": lambda x: applied("exp2", x),
    "sqrt": lambda x: applied("sqrt", x),
    "fabs": lambda x: applied("maximum", x, applied("negative", x)),
}


def function_named(stem: str) -> Callable[..., Datum] | None:
    """Of an intrinsic, or of AMD's device library. The approximate ones are taken to be exact."""
    found = re.fullmatch(r"llvm\.(?:amdgcn\.)?(\w+)|__ocml_(?:native_)?(\w+)_f(?:16|32|64)", stem)
    return _FUNCTIONS.get(found[1] or found[2]) if found else None


def cut_to_half(x: Datum) -> Datum:
    """It rounds towards zero, so it is written as arithmetic: the real number is kept, but it is no copy."""
    return Datum("converted", "float16", None, (applied("multiply", x, Datum("constant", x.dtype, 1.0)),))


def compared(predicate: str, a: Datum, b: Datum) -> Datum:
    """By an `fcmp` predicate. One that starts with u holds of a NaN, so it denies the other outcomes."""
    outcomes = set(_OUTCOMES[predicate if predicate in _OUTCOMES else predicate[1:]])
    then, result = _YES, _NO
    if predicate[0] == "u" or predicate == "true":
        outcomes, then, result = set("<=>") - outcomes, _NO, _YES
    for outcome in sorted(outcomes):
        sides = (b, a) if outcome == ">" else (a, b)
        result = applied("if_equal" if outcome == "=" else "if_less", *sides, then, result)
    return result


def is_comparison(item: object) -> bool:
    is_choice = isinstance(item, Datum) and item.detail in ("if_equal", "if_less")
    return item in (_YES, _NO) or (is_choice and all(map(is_comparison, item.operands[2:])))  # type: ignore[attr-defined]


def chosen_by(test: Datum, then: Datum, otherwise: Datum) -> Datum:
    if test in (_YES, _NO):
        return then if test is _YES else otherwise
    sides = (chosen_by(side, then, otherwise) for side in test.operands[2:])
    return applied(test.detail, *test.operands[:2], *sides)
