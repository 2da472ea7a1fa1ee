"""Showing that two values of an exact execution differ, by inputs at which they do.

Different terms can be one function, as `sqrt(a * a)` and `max(a, -a)` are, so only numbers refute.
"""

import contextlib
import math
import random
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from layoutalg.program.dtypes import DTYPES, integer_range
from layoutalg.verify.trusted.kernel.reals import LN_2, LOG2_E, Reals, Term


def _wrap(low: int, high: int, value: float) -> float:
    if abs(value) > 2**53:
        raise ValueError("it is not exact as a float")
    return (round(value) - low) % (high - low + 1) + low


_TOLERANCE = 1e-3  # a constant may have been rounded to half precision
_FUNCTIONS: dict[Any, Callable[..., float]] = {
    "exp": math.exp,
    "sqrt": math.sqrt,
    "1/": lambda x: 1 / x,
    LOG2_E: lambda: math.log2(math.e),
    LN_2: lambda: math.log(2),
    "if_equal": lambda a, b, then, otherwise: then if a == b else otherwise,
    "if_less": lambda a, b, then, otherwise: then if a < b else otherwise,
    "maximum": max,
    "minimum": min,
    "truncate": lambda x: math.trunc(x * (1 + 1e-12)),
    **{name: partial(_wrap, *integer_range(name)) for name in DTYPES if name.startswith(("int", "uint"))},
}


def differ(reals: Reals, a: Term, b: Term) -> bool:
    if a.sum is None or b.sum is None:
        return False
    pairs = {m: (a.sum.get(m, 0), b.sum.get(m, 0)) for m in a.sum | b.sum if a.sum.get(m) != b.sum.get(m)}
    lone = _inputs(reals, a) ^ _inputs(reals, b)  # made large, they show through a maximum
    for low, high, stress in (
        (0.5, 2.5, 1),
        (-2.5, 2.5, 1),
        (-2.5, -0.5, 1),
        (0.5, 2.5, 7),
        (0.5, 2.5, -7),
        (22, 42, 1),
    ):
        product = _products(reals, low, high, dict.fromkeys(lone, stress))
        with contextlib.suppress(ArithmeticError, ValueError, KeyError, RecursionError):  # or a user's op
            gap = math.fsum((x - y) * product(monomial) for monomial, (x, y) in pairs.items())
            scale = math.fsum((abs(x) + abs(y)) * abs(product(m)) for m, (x, y) in pairs.items())
            if abs(gap) > _TOLERANCE * scale + 1e-9:
                return True
    return False


def _inputs(reals: Reals, term: Term) -> set[int]:
    return {number for number in reals.atoms_within(term) if reals.atoms[number][0] == "input"}


def _products(
    reals: Reals, low: float, high: float, scales: dict[int, int]
) -> Callable[[tuple[int, ...]], float]:
    @cache
    def atom(number: int) -> float:
        name, operands, *rest = reals.atoms[number]
        reals.budget.spend(2 + len(operands) / 4)
        if name != "input":
            return _FUNCTIONS[name](*(math.fsum(c * product(m) for m, c in each) for each in operands))
        value = random.Random(number).uniform(low, high) * scales.get(number, 1)
        value = abs(value) if rest[1].startswith("u") else value
        return round(3 * value) if "int" in rest[1] else value

    def product(monomial: tuple[int, ...]) -> float:
        return math.prod(map(atom, monomial))

    return product
