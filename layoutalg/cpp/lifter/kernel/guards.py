"""Which threads reach a block, as a decision diagram over the branches, so that paths that meet cancel.

>>> from layoutalg.expr.terms import Symbol
>>> guards, n = Guards(), Symbol.index("n").expr
>>> small, odd = guards.of(n < 9), guards.of(n % 2 >= 1)
>>> guards.condition(either(both(small, odd), both(small, negated(odd))))
n <= 8
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from layoutalg.expr.conditions import FALSE, TRUE, Condition, as_condition


class Decision(NamedTuple):
    number: int
    then: Guard
    otherwise: Guard


Guard = bool | Decision


def _decision(number: int, then: Guard, otherwise: Guard) -> Guard:
    return then if then == otherwise else Decision(number, then, otherwise)


def _sides(guard: Decision, number: int) -> tuple[Guard, Guard]:
    return (guard.then, guard.otherwise) if guard.number == number else (guard, guard)


@lru_cache(maxsize=4096)
def negated(guard: Guard) -> Guard:
    if isinstance(guard, bool):
        return not guard
    return Decision(guard.number, negated(guard.then), negated(guard.otherwise))


@lru_cache(maxsize=4096)
def both(a: Guard, b: Guard) -> Guard:
    if isinstance(a, bool):
        return a and b
    if isinstance(b, bool):
        return b and a
    number = min(a.number, b.number)
    return _decision(number, *map(both, _sides(a, number), _sides(b, number)))


def either(a: Guard, b: Guard) -> Guard:
    return negated(both(negated(a), negated(b)))


def given(guard: Guard, known: Guard) -> Guard:
    """A simpler guard that agrees with this one wherever `known` holds."""
    if isinstance(guard, bool) or isinstance(known, bool):
        return guard
    if known.number < guard.number:
        return given(guard, either(known.then, known.otherwise))
    then, otherwise = _sides(known, guard.number)
    if then is False or otherwise is False:
        return given(guard.otherwise, otherwise) if then is False else given(guard.then, then)
    return _decision(guard.number, given(guard.then, then), given(guard.otherwise, otherwise))


class Guards:
    def __init__(self) -> None:
        self._tests: list[Condition] = []
        self._known: dict[Condition, Guard] = {TRUE: True, FALSE: False}

    def of(self, test: Condition) -> Guard:
        if test not in self._known:
            self._known[test] = made = Decision(len(self._tests), True, False)
            self._known[~test] = negated(made)
            self._tests.append(test)
        return self._known[test]

    def condition(self, guard: Guard) -> Condition:
        if isinstance(guard, bool):
            return as_condition(guard)
        test = self._tests[guard.number]
        then, otherwise = self.condition(guard.then), self.condition(guard.otherwise)
        if then is TRUE or otherwise is TRUE:
            return test | otherwise if then is TRUE else ~test | then
        return test & then | ~test & otherwise
