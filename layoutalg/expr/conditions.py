"""Conditions on integer expressions, kept with negations pushed down to the comparisons.

Their classes are in `terms.py`, since comparing two expressions makes one.

>>> from layoutalg.expr.terms import Symbol
>>> n = Symbol.size("N").expr
>>> ~((2 * n >= 5) & equal(n % 8, 0))
N <= 2 or N % 8 != 0
"""

from collections.abc import Callable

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
    literal,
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


COMPARISONS: dict[str, Callable[[Expr, Expr], Condition]] = {
    "==": equal,
    "!=": lambda a, b: ~equal(a, b),
    "<": Expr.__lt__,
    "<=": Expr.__le__,
    ">": Expr.__gt__,
    ">=": Expr.__ge__,
}
