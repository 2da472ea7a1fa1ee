"""From a compiled launch to its programs, and to the condition of its support check."""

from __future__ import annotations

from collections.abc import Sequence

from layoutalg.checks.compiled.subject import Lifted
from layoutalg.cpp.lifter.kernel.cases import explore
from layoutalg.cpp.lifter.kernel.launches import Lifting
from layoutalg.cpp.lifter.kernel.source import Source
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, any_of, conjuncts
from layoutalg.expr.terms import Symbol

MAX_CASES = 64
MAX_CHECK_CASES = 512


def lift(source: Source, facts: Sequence[Condition], budget: Budget) -> list[Lifted]:
    """One program for each case of the branches on sizes. Together the cases are all that the facts allow."""
    cases = explore(lambda case: Lifting(source, case).lifted(facts), facts, budget, MAX_CASES)
    return [lifted for _, lifted in cases]


def accepted(source: Source, facts: Sequence[Condition], budget: Budget) -> Condition:
    """Given the facts: when the support check returns true, or may because its own arithmetic overflows."""
    if (check := source.check) is None:
        return TRUE
    cases = explore(lambda case: Lifting(source, case).accepted(check), facts, budget, MAX_CHECK_CASES)
    return _factored([conjuncts(condition) for _, condition in cases if condition is not FALSE])


def overflowing(source: Source, facts: Sequence[Condition], budget: Budget) -> frozenset[Symbol]:
    """The sizes with which the support check may overflow where it would say no."""
    if (check := source.check) is None:
        return frozenset()
    cases = explore(lambda case: Lifting(source, case).answer(check), facts, budget, MAX_CHECK_CASES)
    return frozenset().union(*(overflows.symbols for _, (is_accepted, overflows) in cases if not is_accepted))


def _factored(paths: Sequence[Sequence[Condition]]) -> Condition:
    """That one of the paths is taken, with the branches that they share said once."""
    if not paths or not all(paths):
        return TRUE if paths else FALSE
    rests: dict[Condition, list[Sequence[Condition]]] = {}
    for first, *rest in paths:
        rests.setdefault(first, []).append(rest)
    sides = [(first, conjuncts(_factored(each))) for first, each in rests.items()]
    shared = [part for part in sides[0][1] if all(part in parts for _, parts in sides)]
    own = [first & all_of(part for part in parts if part not in shared) for first, parts in sides]
    return all_of([(len(own) == 2 and own[0] == ~own[1]) or any_of(own), *shared])
