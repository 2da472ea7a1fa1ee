"""Conditions on integer expressions, kept with negations pushed down to the comparisons.

Their classes are in `terms.py`, since comparing two expressions makes one.

>>> from layoutalg.expr.terms import Symbol
>>> n = Symbol.size("N").expr
>>> ~((2 * n >= 5) & equal(n % 8, 0))
N <= 2 or N % 8 != 0
"""

from collections.abc import Callable

from layoutalg.errors import LayoutError
from layoutalg.expr.terms import (
    FALSE,
    POWERS_OF_TWO,
    RELATIONS,
    TRUE,
    Condition,
    Expr,
    Junction,
    Literal,
    all_of,
    any_of,
    as_condition,
    as_expr,
    is_positive,
    literal,
    total,
)

__all__ = [
    "COMPARISONS",
    "FALSE",
    "POWERS_OF_TWO",
    "RELATIONS",
    "TRUE",
    "Condition",
    "Junction",
    "Literal",
    "all_of",
    "any_of",
    "as_condition",
    "at_least",
    "conjuncts",
    "equal",
    "literal",
    "power_of_two",
    "select",
    "within",
]


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, Junction) and condition.needs_all else (condition,)


def equal(a: Expr | int, b: Expr | int) -> Condition:
    return literal("==", as_expr(a) - b)


def at_least(a: Expr | int, b: Expr | int) -> Condition:
    return literal(">=", as_expr(a) - b)


def within(value: Expr | int, length: Expr | int) -> Condition:
    """`0 <= value < length`."""
    return at_least(value, 0) & at_least(length - 1, value)


def power_of_two(value: Expr | int) -> Condition:
    return literal("pow2", as_expr(value))


def select(condition: Condition, then: Expr, otherwise: Expr) -> Expr:
    """`then if condition else otherwise`.

    >>> select(equal(3, 3), as_expr(5), as_expr(7))
    5
    """
    return otherwise + (then - otherwise) * _indicator(condition)


def _indicator(condition: Condition) -> Expr:
    if isinstance(condition, Junction):
        count = total(map(_indicator, condition.parts))
        return is_positive(count - len(condition.parts) + 1 if condition.needs_all else count)
    assert isinstance(condition, Literal)
    if condition.relation == ">=":
        return is_positive(condition.expr + 1)
    if condition.relation.endswith("pow2"):
        raise LayoutError(f"a value cannot be chosen by `{condition}`; compare with <, == and their kin")
    differs = is_positive(condition.expr) + is_positive(-condition.expr)
    return differs if condition.relation == "!=" else 1 - differs


COMPARISONS: dict[str, Callable[[Expr, Expr], Condition]] = {
    "==": equal,
    "!=": lambda a, b: ~equal(a, b),
    "<": Expr.__lt__,
    "<=": Expr.__le__,
    ">": Expr.__gt__,
    ">=": Expr.__ge__,
}
