"""Conditions on integer expressions, kept with negations pushed down to the comparisons.

>>> from layoutalg.expr.terms import Symbol
>>> n = Symbol.size("N").expr
>>> ~((2 * n >= 5) & equal(n % 8, 0))
N <= 2 or N % 8 != 0
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.terms import Atom, Expr, Substitution, Symbol, as_expr, monomial_key

# The xor lemmas are proved over 64-bit vectors, so "a power of two" means one of these.
POWERS_OF_TWO = tuple(2**exponent for exponent in range(63))


def _is_power_of_two(value: Any) -> Any:
    return (value >= 1) & (value <= POWERS_OF_TWO[-1]) & ((value & (value - 1)) == 0)


RELATIONS: dict[str, Callable[[Any], Any]] = {
    ">=": lambda value: value >= 0,
    "==": lambda value: value == 0,
    "!=": lambda value: value != 0,
    "pow2": _is_power_of_two,
    "!pow2": lambda value: _is_power_of_two(value) ^ True,
}
_OPPOSITE = {"==": "!=", "!=": "==", "pow2": "!pow2", "!pow2": "pow2"}


class Condition:
    """A `Literal` or a `Junction`. Combine with `&`, `|` and `~`."""

    __slots__ = ()
    __array_ufunc__ = None

    @property
    def atoms(self) -> frozenset[Atom]:
        raise NotImplementedError

    def literals(self) -> Iterator[Literal]:
        raise NotImplementedError

    def map_literals(self, change: Callable[[Literal], Condition]) -> Condition:
        raise NotImplementedError

    def __invert__(self) -> Condition:
        raise NotImplementedError

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset(atom for atom in self.atoms if isinstance(atom, Symbol))

    def substitute(self, values: Mapping[Any, Expr | int] | Substitution) -> Condition:
        replace = values if isinstance(values, Substitution) else Substitution(values)
        if replace.replaced.isdisjoint(self.atoms):
            return self
        return self.map_literals(lambda old: literal(old.relation, replace(old.expr)))

    def __and__(self, other: Condition | bool) -> Condition:
        return all_of((self, other))

    def __or__(self, other: Condition | bool) -> Condition:
        return any_of((self, other))

    __rand__ = __and__
    __ror__ = __or__

    def __bool__(self) -> bool:
        if self is TRUE or self is FALSE:
            return self is TRUE
        raise LayoutError(
            f"Python cannot branch on `{self}`, which is not known yet; in a kernel write "
            "`with gpu.when(...)`, and join conditions with &, | and ~"
        )

    def __repr__(self) -> str:
        from layoutalg.expr.printing import format_condition

        return format_condition(self)


class Literal(Condition):
    """`expr >= 0`, `expr == 0`, `expr != 0`, or `expr` is (not) a power of two. Build with `literal`."""

    __slots__ = ("expr", "relation")

    def __init__(self, relation: str, expr: Expr) -> None:
        self.relation, self.expr = relation, expr

    @property
    def atoms(self) -> frozenset[Atom]:
        return self.expr.atoms

    def literals(self) -> Iterator[Literal]:
        yield self

    def map_literals(self, change: Callable[[Literal], Condition]) -> Condition:
        return change(self)

    def __invert__(self) -> Literal:
        if self.relation == ">=":  # Lemma `opposite`.
            return Literal(">=", -1 - self.expr)
        return Literal(_OPPOSITE[self.relation], self.expr)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self.relation == other.relation and self.expr == other.expr

    def __hash__(self) -> int:
        return hash((self.relation, self.expr))


class Junction(Condition):
    """All, or any, of two or more parts. Build with `all_of` and `any_of`."""

    __slots__ = ("_atoms", "_members", "needs_all", "parts")

    def __init__(self, needs_all: bool, parts: tuple[Condition, ...]) -> None:
        self.needs_all, self.parts = needs_all, parts
        self._members = frozenset(parts)
        self._atoms: frozenset[Atom] | None = None

    @property
    def atoms(self) -> frozenset[Atom]:
        if self._atoms is None:
            self._atoms = frozenset().union(*[part.atoms for part in self.parts])
        return self._atoms

    def literals(self) -> Iterator[Literal]:
        for part in self.parts:
            yield from part.literals()

    def map_literals(self, change: Callable[[Literal], Condition]) -> Condition:
        return _join(self.needs_all, (part.map_literals(change) for part in self.parts))

    def __invert__(self) -> Condition:
        return _join(not self.needs_all, (~part for part in self.parts))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Junction)
            and self.needs_all == other.needs_all
            and self._members == other._members
        )

    def __hash__(self) -> int:
        return hash((self.needs_all, self._members))

    def __reduce__(self) -> tuple[object, ...]:
        return _join, (self.needs_all, self.parts)


TRUE: Condition = Junction(True, ())
FALSE: Condition = Junction(False, ())


def as_condition(value: Condition | bool) -> Condition:
    if isinstance(value, Condition):
        return value
    return TRUE if value else FALSE


def literal(relation: str, expr: Expr) -> Condition:
    """The literal in lowest terms, or TRUE or FALSE if that is plain from its form.

    Lemmas `rounding` and `lowest_terms`.
    """
    if (value := expr.constant) is not None:
        return as_condition(RELATIONS[relation](value))
    if relation.endswith("pow2"):
        return Literal(relation, expr)
    divisor = math.gcd(*[c for monomial, c in expr.terms.items() if monomial])
    if relation != ">=":
        if expr.terms.get((), 0) % divisor:
            return as_condition(relation == "!=")
        if expr.terms[max(expr.terms, key=monomial_key)] < 0:
            divisor = -divisor
    if divisor != 1:  # only the constant can leave a remainder, and rounding it down is exact
        expr = Expr({monomial: c // divisor for monomial, c in expr.terms.items() if c // divisor})
    return Literal(relation, expr)


def _join(needs_all: bool, conditions: Iterable[Condition | bool]) -> Condition:
    neutral, decisive = (TRUE, FALSE) if needs_all else (FALSE, TRUE)
    parts: dict[Condition, None] = {}
    for condition in map(as_condition, conditions):
        if condition is decisive:
            return decisive
        if isinstance(condition, Junction) and condition.needs_all == needs_all:
            parts.update(dict.fromkeys(condition.parts))
        else:
            parts[condition] = None
    if len(parts) > 1:
        return Junction(needs_all, tuple(parts))
    return next(iter(parts), neutral)


def all_of(conditions: Iterable[Condition | bool]) -> Condition:
    return _join(True, conditions)


def any_of(conditions: Iterable[Condition | bool]) -> Condition:
    return _join(False, conditions)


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
