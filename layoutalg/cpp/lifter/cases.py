"""Following each branch on a run-time value both ways, by running the code once for each case.

>>> from layoutalg.expr.conditions import equal
>>> def stride(path):
...     return 0 if path.decide(equal(path.symbol("pad", -99, 99), 0)) else 8
>>> [(path.minimums, result) for path, result in explore(stride)]
[({}, 8), ({'pad': 0}, 0)]
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from layoutalg.cpp.errors import CppError, LimitExceeded
from layoutalg.cpp.reading import Note
from layoutalg.expr.budget import LONG, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, Condition, Literal, all_of, any_of, conjuncts
from layoutalg.expr.evaluate import Interval, Intervals
from layoutalg.expr.models import ascending_sizes, find_sizes
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import Expr, Substitution, Symbol, by_key
from layoutalg.verify.search.reasoning import follows_plainly

MAX_CASES = 64
_SMALL_VALUES = 40  # to try first
_Result = TypeVar("_Result")
Minimums = Mapping[str, int | None]


class Stopped(CppError):
    """The code traps, throws or divides by zero, so it gives no result for these values."""


class Path:
    """One run. Its symbols have no minimum of their own, so that nothing relies on a default unnoticed."""

    def __init__(
        self,
        from_zero: Collection[str] = (),
        minimums: Minimums | None = None,
        facts: Sequence[Condition] = (),
        room: int = MAX_CASES,
    ) -> None:
        self.from_zero = set(from_zero)  # the default minimum of these is 0, and of the others 1
        self.minimums = dict(minimums or {})  # those that a branch took below their defaults
        self.facts = list(facts)  # the branches taken
        self.relied_on: list[Note] = []  # where C++'s division is the model's
        self.fitting: dict[tuple[Expr, int], None] = {}  # each is taken to fit a signed integer of its width
        self.ranges: dict[Symbol, Interval] = {}  # of the symbols' types
        self.alternatives: list[tuple[Minimums, list[Condition]]] = []
        self._room = room

    def symbol(self, name: str, least: int, most: int) -> Expr:
        symbol = Symbol.size(name, None)
        self.ranges[symbol] = least, most
        return symbol.expr

    def bounds(self, expr: Expr) -> Interval:
        """What the types of its symbols alone allow."""
        return Intervals(self.ranges)(expr)

    def implies(self, condition: Condition) -> bool:
        """Whether it follows from the case, the default minimums included."""
        return not self._is_possible(~condition, self.minimums)

    def decide(self, condition: Condition) -> bool:
        """Take one side of a branch, and leave the other for a later run."""
        if not condition.atoms:
            return bool(condition)
        if condition in self.facts or ~condition in self.facts:
            return condition in self.facts
        holds = self._is_possible(condition, self.minimums)
        taken = condition if holds else ~condition
        for minimums in self._ever_lower(condition):
            if self._is_possible(~taken, minimums):
                if len(self.alternatives) >= self._room:
                    raise LimitExceeded(
                        f"branches on run-time values make more than the limit of {MAX_CASES} cases; "
                        f"give a value to {' or '.join(sorted(map(str, condition.symbols)))} with -D"
                    )
                self.alternatives.append((minimums, [*self.facts, ~taken]))
                self.facts.append(taken)
                break
        return holds

    def _ever_lower(self, condition: Condition) -> Iterator[Minimums]:
        """The minimums as they are, then with those of the condition's symbols at 0, then with none."""
        yield self.minimums
        symbols = sorted(condition.symbols, key=by_key)
        yield self.minimums | {each.name: 0 for each in symbols if self._least(each, self.minimums)}
        yield self.minimums | dict.fromkeys(each.name for each in symbols)

    def _least(self, symbol: Symbol, minimums: Minimums) -> int | None:
        least = minimums.get(symbol.name, int(symbol.name not in self.from_zero))
        return 0 if least is None and self.ranges.get(symbol, (-1,))[0] == 0 else least

    def _is_possible(self, condition: Condition, minimums: Minimums) -> bool:
        """False only if that is proved."""
        known = [
            condition,
            *self.facts,
            *(note.condition for note in self.relied_on if note.condition is not None),
        ]
        symbols = symbols_in(tuple(known))
        if isinstance(condition, Literal) and condition.relation in (">=", "=="):
            ranges = {
                symbol: (self.ranges[symbol][0] if least is None else least, self.ranges[symbol][1])
                for symbol in condition.symbols
                for least in [self._least(symbol, minimums)]
            }
            low, high = Intervals(ranges)(condition.expr)
            if high < 0 or (low > 0 and condition.relation == "=="):
                return False
        bounded = self._bounding(symbols, minimums)
        return _is_satisfiable(tuple(fact.substitute(bounded) for fact in (*known, *self._narrow(symbols))))

    def _narrow(self, symbols: frozenset[Symbol]) -> list[Condition]:
        """The ranges of those whose type is so small that a counterexample might leave it."""
        ranges = [(symbol.expr, *self.ranges[symbol]) for symbol in self.ranges if symbol in symbols]
        return [bound for x, low, high in ranges if high < 2**16 for bound in (x >= low, x <= high)]

    def _bounding(self, symbols: frozenset[Symbol], minimums: Minimums) -> Substitution:
        return Substitution(
            {each: Symbol.size(each.name, self._least(each, minimums)).expr for each in symbols}
        )

    def with_minimums(self) -> Substitution:
        """From this run's symbols to those that a layout carries."""
        return self._bounding(frozenset(self.ranges), self.minimums)

    @property
    def condition(self) -> Condition:
        """The branches taken, in a layout's symbols, without those that the rest imply."""
        kept = [fact.substitute(self.with_minimums()) for fact in self.facts]
        for fact in list(kept):
            others = [other for other in kept if other is not fact]
            if not _is_satisfiable((~fact, *others)):
                kept = others
        return all_of(kept)

    def admits(self, condition: Condition) -> bool:
        """Whether some values of this case meet a condition on a layout's symbols."""
        return _is_satisfiable((self.condition, condition))

    def ranges_of(self, names: Collection[str]) -> list[Condition]:
        """What a layout in these symbols must assume, so that none leaves a narrow type."""
        bounds = self._narrow(frozenset(each for each in self.ranges if each.name in names))
        return [
            each
            for each in (bound.substitute(self.with_minimums()) for bound in bounds)
            if _is_satisfiable((~each,))
        ]


@lru_cache(maxsize=4096)
def _is_satisfiable(conditions: tuple[Condition, ...]) -> bool:
    """False only if that is proved. Most are settled without the solver."""
    symbols, budget = symbols_in(conditions), Budget(units=LONG)
    try:
        if not symbols or next(ascending_sizes(symbols, conditions, budget, _SMALL_VALUES), None):
            return all_of(conditions) is not FALSE
        if FALSE in conditions or follows_plainly(~conditions[0], conditions[1:]):
            return False
        return find_sizes(symbols, conditions, budget) != "unsat"
    except Exhausted:
        return True


def either(conditions: Sequence[Condition]) -> Condition:
    """That one of them holds; just what they share, if that says the same."""
    first, *others = map(conjuncts, conditions)
    shared = all_of(fact for fact in first if all(fact in other for other in others))
    whole = any_of(conditions)
    return whole if others and _is_satisfiable((~whole, shared)) else shared


def explore(run: Callable[[Path], _Result], from_zero: Collection[str] = ()) -> list[tuple[Path, _Result]]:
    """Together, the cases cover all values from their minimums up, and every side of every branch."""
    results: list[tuple[Path, _Result]] = []
    pending: list[tuple[Minimums, list[Condition]]] = [({}, [])]
    while pending:
        path = Path(from_zero, *pending.pop(0), room=MAX_CASES - len(results) - len(pending) - 1)
        results.append((path, run(path)))
        pending += path.alternatives
    return results
