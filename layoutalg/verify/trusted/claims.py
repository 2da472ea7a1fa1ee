"""The one form that every property takes.

A claim says: for all sizes that meet the assumptions, and all values of its variables that meet `given`,
either `goal` holds or one of the `unless` can be met. Injectivity has two groups of variables joined by
"same offset"; "every offset is reached" has goal FALSE and one `unless`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from layoutalg.expr.assumptions import by_name
from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, within
from layoutalg.expr.models import minimums
from layoutalg.expr.sizes import Size, symbols_in
from layoutalg.expr.terms import ZERO, Expr, Substitution, Symbol, as_expr
from layoutalg.layout.adaptor import TensorAdaptor

Point = dict[Symbol, int]  # a value for every size and variable
Witness = Mapping[Symbol, Expr]


class Variable(NamedTuple):
    """Runs from 0 up to, but not including, `length`."""

    symbol: Symbol
    length: Expr


def variables(prefix: str, lengths: Iterable[Size]) -> tuple[Variable, ...]:
    return tuple(Variable(Symbol.index(f"{prefix}{n}"), as_expr(length)) for n, length in enumerate(lengths))


def values_of(group: Iterable[Variable]) -> tuple[Expr, ...]:
    return tuple(variable.symbol.expr for variable in group)


def in_range(group: Iterable[Variable]) -> Condition:
    return all_of(within(symbol.expr, length) for symbol, length in group)


@dataclass(frozen=True)
class Recipe:
    """How to guess a witness: solve `pointer + layout(index) == targets`. Soundness never rests on it."""

    targets: tuple[Expr, ...]
    layout: TensorAdaptor | None = None
    index: tuple[Expr, ...] = ()
    pointer: Expr = ZERO
    defaults: tuple[tuple[Symbol, Expr], ...] = ()  # for variables that the equation leaves free


@dataclass(frozen=True)
class Exists:
    variables: tuple[Variable, ...]
    condition: Condition
    recipe: Recipe | None = None

    def met_by(self, witness: Witness) -> Condition:
        values = {symbol: witness[symbol] for symbol, _ in self.variables}
        return (in_range(self.variables) & self.condition).substitute(values)


class Failure(NamedTuple):
    indices: tuple[tuple[int, ...], ...]
    explanation: str


@dataclass(frozen=True)
class Claim:
    label: str  # in words, for saying what is open
    groups: tuple[tuple[Variable, ...], ...]
    given: Condition
    goal: Condition = FALSE
    unless: tuple[Exists, ...] = ()
    hints: tuple[Condition, ...] = ()  # worth trying to prove on the way; never assumed
    # Follows a failing point in Python integers and words it; None if it does not fail after all.
    explain: Callable[[Point], Failure | None] = field(default=lambda _: Failure((), ""), compare=False)
    coordinates: tuple[Expr, ...] = ()  # long sums of variables that are easier to reason about by name
    is_necessary: bool = True  # if not, a point where it fails need not be a fault
    stagewise: Condition = FALSE  # on the sizes; the claim follows from it by `stages.py`

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(variable for group in self.groups for variable in group)

    @property
    def is_trivial(self) -> bool:
        return self.given is FALSE or self.goal is TRUE

    @cached_property
    def size_symbols(self) -> frozenset[Symbol]:
        parts: list[Any] = [self.given, self.goal, self.variables]
        parts += [(exists.variables, exists.condition) for exists in self.unless]
        return frozenset(symbol for symbol in symbols_in(tuple(parts)) if not symbol.has_index)

    @property
    def by_stages(self) -> Claim:
        return Claim(self.label, (), TRUE, self.stagewise)

    def negation(self, witnesses: Sequence[Witness | None]) -> list[Condition]:
        """Conditions that every counterexample meets, whatever the witnesses. No solution means proved."""
        excuses = [e.met_by(w) for e, w in zip(self.unless, witnesses, strict=True) if w is not None]
        return [in_range(self.variables), self.given, ~self.goal, *(~excuse for excuse in excuses)]

    def denial_of(self, exists: Exists, point: Point) -> Claim:
        """The claim that, at `point`, this `unless` cannot be met."""
        fix = Substitution(point)
        group = tuple(Variable(symbol, fix(length)) for symbol, length in exists.variables)
        return Claim(f"no exception to: {self.label}", (group,), exists.condition.substitute(fix))


@dataclass(frozen=True)
class Question:
    """A property of a subject: it holds if all its claims do. `name` and `arguments` can rebuild it."""

    name: str
    subjects: tuple[Any, ...]
    arguments: tuple[Any, ...]
    text: str
    claims: tuple[Claim, ...]
    assumptions: tuple[Condition, ...]  # the user's, and that the subject can be built at all
    symbols: tuple[Symbol, ...]

    @cached_property
    def facts(self) -> list[Condition]:
        return [*minimums(self.symbols), *self.assumptions]


def symbols_of(subjects: Iterable[Any]) -> tuple[Symbol, ...]:
    return tuple(by_name(symbol for subject in subjects for symbol in subject.size_symbols.values()).values())
