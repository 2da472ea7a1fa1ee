"""The cases of a launch. A branch on sizes is followed both ways, by running the launch once for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import TypeVar

from layoutalg.cpp.lifter.kernel.ranges import Ranges
from layoutalg.cpp.lifter.kernel.threads import Threads
from layoutalg.cpp.lifter.kernel.values import NotLifted
from layoutalg.expr.budget import BRIEF, TINY, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, conjuncts
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import ascending_sizes, find_sizes, minimums
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import Symbol, by_key, entries_in
from layoutalg.verify.search.reasoning import follows_plainly

_PATIENCE = 20  # small values to try before the solver
_MOST_IN_A_CORNER, _FAR = 4, 2**12
_Result = TypeVar("_Result")
Choices = tuple[tuple[Condition, bool], ...]


def is_on_sizes(condition: Condition) -> bool:
    return not any(atom.has_index for atom in condition.atoms)


class Solver:
    """Remembers its answers, so that a second run takes the same path as far as it is told to."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._answers: dict[tuple[Condition, ...], bool] = {}
        self._samples: list[Evaluator] = []
        self.tested: set[object] = set()  # the summaries that have been held against their functions

    def is_possible(self, condition: Condition, facts: Sequence[Condition]) -> bool:
        """False only if that is proved."""
        if (key := (condition, *facts)) not in self._answers:
            try:
                self._answers[key] = self._has_sample(key) or self._search(key)
            except Exhausted:
                self.budget.check()
                self._answers[key] = True
        return self._answers[key]

    def _has_sample(self, conditions: Sequence[Condition]) -> bool:
        symbols = symbols_in(tuple(conditions))
        return any(
            symbols <= at.values.keys() and all(map(at.holds, conditions)) for at in reversed(self._samples)
        )

    def _search(self, conditions: Sequence[Condition]) -> bool:
        symbols, budget = symbols_in(tuple(conditions)), self.budget.allow(BRIEF)
        if not is_on_sizes(conditions[0]):
            return not follows_plainly(~conditions[0], conditions[1:], budget.allow(TINY))
        found: dict[Symbol, int] | str | None = next(
            ascending_sizes(symbols, conditions, budget, _PATIENCE), None
        )
        if found is None:
            found = find_sizes(symbols, [*conditions, *minimums(symbols)], budget)
        if not isinstance(found, str):
            self._samples.append(Evaluator(found))
        return found != "unsat"


class Case:
    def __init__(self, facts: Sequence[Condition], choices: Choices, solver: Solver) -> None:
        self.solver, self._planned = solver, choices
        self.ranges = Ranges(Threads(1))
        self.facts: list[Condition] = []  # those given, the branches taken, and the ranges of the ids
        self.choices: Choices = ()
        self.alternatives: list[Choices] = []
        for fact in facts:
            self.assume(fact)
        for fact in facts:  # again, since one size may be bounded by a later one
            self.ranges.learn(fact)

    @property
    def taken(self) -> list[Condition]:
        return [test if holds else ~test for test, holds in self.choices]

    def assume(self, fact: Condition) -> None:
        self.facts += conjuncts(fact)
        self.ranges.learn(fact)

    def implies(self, condition: Condition) -> bool:
        condition = self.ranges.settled(condition)
        if condition is TRUE or condition is FALSE:
            return condition is TRUE
        is_uniform = is_on_sizes(condition)
        facts = [fact for fact in self.facts if not is_uniform or is_on_sizes(fact)]
        return not self.solver.is_possible(~condition, _connected(condition, facts))

    def settled(self, condition: Condition) -> Condition:
        """TRUE or FALSE if it is proved so. What differs between threads is not worth a search."""
        condition = self.ranges.settled(condition)
        if all(not s.has_index or s.name.startswith("block.") for s in condition.symbols):
            return TRUE if self.implies(condition) else FALSE if self.implies(~condition) else condition
        return condition

    def has_example(self, condition: Condition) -> bool:
        """Whether it holds at some corner of its symbols' ranges. That only guides a choice of form."""
        symbols = sorted(condition.symbols, key=by_key)
        if len(symbols) > _MOST_IN_A_CORNER or entries_in(condition.atoms):
            return False
        wanted = all_of([condition, *(fact for fact in self.facts if fact.symbols <= condition.symbols)])
        ranges = [self.ranges.of(symbol.expr) for symbol in symbols]
        ends = [(max(low, 0), min(high, _FAR) // 2, min(high, _FAR)) for low, high in ranges]
        return any(Evaluator(dict(zip(symbols, corner))).holds(wanted) for corner in product(*ends))

    def decide(self, condition: Condition) -> bool:
        """Takes one side of a branch on sizes, and leaves the other for a later run."""
        if (condition := self.settled(condition)) is TRUE or condition is FALSE:
            return condition is TRUE
        if not is_on_sizes(condition):
            raise NotLifted(f"cannot follow a branch on {condition} here")
        return self._fork(condition)

    def decide_unaided(self, condition: Condition) -> bool:
        """From the facts alone, with no help from what has been claimed."""
        unaided = Case(self.facts, (), self.solver)
        if (condition := unaided.settled(condition)) is TRUE or condition is FALSE:
            return condition is TRUE
        return self._fork(condition)

    def _fork(self, condition: Condition) -> bool:
        if len(self.choices) < len(self._planned):
            test, holds = self._planned[len(self.choices)]
            assert test == condition
        else:
            holds = True
            self.alternatives.append((*self.choices, (condition, False)))
        self.choices += ((condition, holds),)
        self.assume(condition if holds else ~condition)
        return holds


def _connected(condition: Condition, facts: Sequence[Condition]) -> list[Condition]:
    """The facts that share a symbol with the condition, or with such a fact."""
    symbols, count = condition.symbols, 0
    while count < len(symbols):
        count = len(symbols)
        symbols = symbols.union(*(fact.symbols for fact in facts if fact.symbols & symbols))
    return [fact for fact in facts if fact.symbols & symbols]


def explore(
    run: Callable[[Case], _Result], facts: Sequence[Condition], budget: Budget, limit: int
) -> Iterator[tuple[Case, _Result]]:
    """The cases are disjoint, and together they are all that the facts allow."""
    solver = Solver(budget)
    pending: list[Choices] = [()]
    for choices in pending:
        case = Case(facts, choices, solver)
        yield case, run(case)
        pending += case.alternatives
        if len(pending) > limit:
            sizes = ", ".join(sorted(map(str, all_of(case.taken).symbols)))
            raise NotLifted(f"branches on {sizes} make more than the limit of {limit} cases")
