"""Deriving a short condition on the sizes under which failing claims are proved."""

import contextlib
from collections.abc import Iterable, Sequence

from layoutalg.expr.budget import TINY, Budget, Exhausted
from layoutalg.expr.conditions import Condition, Literal, all_of, conjuncts
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import ascending_sizes, find_sizes
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.verify.search import candidates, chains
from layoutalg.verify.search.tiers import Decision
from layoutalg.verify.trusted.claims import Claim, Point, Question

_MAX_PARTS = 16
_LARGEST_SMALL_SIZE = 1000


class ConditionSearch:
    def __init__(self, question: Question, claims: Sequence[Claim], budget: Budget) -> None:
        self._question, self._claims, self._budget = question, claims, budget
        # A condition that leaves no index at all would be true and useless.
        lengths = [variable.length >= 1 for claim in question.claims for variable in claim.variables]
        self._inhabited = [*question.facts, *(test for test in lengths if test.atoms)]
        self._failing: list[Point] = []
        self._tried: set[frozenset[Condition]] = set()
        self._premises: list[Condition] = []
        self._best: list[Condition] | None = None

    def run(
        self, graphs: Sequence[TensorAdaptor], widths: Sequence[int], failing: Point | None
    ) -> Condition | None:
        """A condition that can be met and under which the claims were proved; None if none is found."""
        self._failing += [failing] if failing else []
        with contextlib.suppress(Exhausted):
            natural = self._usable(candidates.natural_conditions(graphs, widths))
            # Where a size is divided, or a vector is at stake, divisibility reads better than a bound.
            divisible = [c for c in natural if any(getattr(atom, "operator", "") == "%" for atom in c.atoms)]
            is_overflow = failing is not None and max(map(abs, failing.values())) > _LARGEST_SMALL_SIZE
            is_found = not is_overflow and any(self._works([condition]) for condition in divisible)
            if is_found:
                self._weaken(graphs)
            elif widths or not self._bounds_work():
                self._combine(natural, graphs)
        return None if self._best is None else all_of(self._best)

    def from_premises(self) -> Condition | None:
        """The bounds that the rules missed, if they are enough."""
        with contextlib.suppress(Exhausted):
            self._bounds_work()
        return None if self._best is None else all_of(self._best)

    def _bounds_work(self) -> bool:
        """Along a chain of pads, what the sizes and the last offset need is mostly enough for all between."""
        claims = self._claims
        is_chain = len(claims) > chains.MANY and chains.is_of_a_chain(claims[-1])
        return (is_chain and self._premises_work([claims[0], claims[-1]])) or self._premises_work(claims)

    def _premises_work(self, claims: Sequence[Claim]) -> bool:
        facts, budget = self._question.facts, self._budget
        missed = [p for claim in claims for p in candidates.failed_premises(claim, facts, budget)]
        self._premises = candidates.without_implied(self._usable(missed), facts, budget)
        if not self._premises or self._is_narrow(all_of(self._premises)) or not self._works(self._premises):
            return False
        self._solve_for_the_size()
        return True

    def _combine(self, natural: Sequence[Condition], graphs: Sequence[TensorAdaptor]) -> None:
        strides = [condition for claim in self._claims for condition in candidates.matching_strides(claim)]
        ranked = sorted(self._usable([*self._premises, *natural, *strides]), key=self._is_narrow)
        if not self._failing:  # the claim may be true, and then a condition that few shapes meet misleads
            ranked, graphs = [condition for condition in ranked if not self._is_narrow(condition)], ()
        _ = (
            any(self._works([candidate]) for candidate in ranked)
            or self._accumulate(ranked)
            or (not self._premises and self._bounds_work())
            or self._accumulate(self._usable([*ranked, *candidates.narrow_conditions(graphs)]))
        )
        self._shorten()

    def _usable(self, conditions: Iterable[Condition]) -> list[Condition]:
        allowed = set(self._question.symbols)
        return [c for c in dict.fromkeys(conditions) if c.atoms and c.symbols <= allowed]

    def _is_narrow(self, condition: Condition) -> bool:
        """Whether it pins sizes to 1, as `A*B <= 1` does."""
        roomy = [*self._question.facts, condition, *(symbol.expr >= 2 for symbol in condition.symbols)]
        return (
            next(ascending_sizes(condition.symbols, _about(condition, roomy), self._budget, 60), None) is None
        )

    def _example(self, parts: Sequence[Condition]) -> Point | None:
        with contextlib.suppress(Exhausted):
            sizes = find_sizes(self._question.symbols, [*self._inhabited, *parts], self._budget.allow(TINY))
            return None if isinstance(sizes, str) else sizes
        return None

    def _works(self, parts: Sequence[Condition]) -> bool:
        self._budget.check()
        if any(Evaluator(sizes).holds(all_of(parts)) for sizes in self._failing):
            return False
        if (key := frozenset(parts)) in self._tried or (sizes := self._example(parts)) is None:
            return False
        self._tried.add(key)
        facts = [*self._question.facts, *conjuncts(all_of(parts))]
        # Sizes known to fail, changed just enough to meet the candidate, most likely still fail.
        changes = {symbol: sizes[symbol] for symbol in all_of(parts).symbols}
        nearby = (failing | changes for failing in self._failing)
        sizes = next((near for near in nearby if Evaluator(near).holds(all_of(facts))), sizes)
        decision = Decision(self._claims, facts, sizes, self._budget).run_briefly()
        if decision.refutation is not None:
            self._failing.append(decision.refutation.sizes)
        elif decision.proofs is not None:
            self._best = list(conjuncts(all_of(parts)))
        return decision.proofs is not None

    def _accumulate(self, ranked: Sequence[Condition]) -> bool:
        """Keep adding the first candidate that rules out sizes known to fail."""
        chosen: list[Condition] = []
        unused = list(ranked)
        while unused and len(chosen) < _MAX_PARTS:
            failing = [sizes for sizes in self._failing if Evaluator(sizes).holds(all_of(chosen))]
            helpful = [c for c in unused if not failing or not all(Evaluator(s).holds(c) for s in failing)]
            if not helpful:
                return False
            unused.remove(helpful[0])
            if self._example([*chosen, helpful[0]]) is not None:
                chosen.append(helpful[0])
                if self._works(chosen):
                    return True
        return False

    def _weaken(self, graphs: Sequence[TensorAdaptor]) -> None:
        """`X*C % 8 == 0` is better than `C % 8 == 0`, where a vector may run on into the next pixel."""
        for weaker in self._usable(candidates.longer_runs(all_of(self._best or ()), graphs)):
            if not self._works([weaker]):
                return

    def _shorten(self) -> None:
        for part in reversed(self._best or []):
            if self._best and (rest := [other for other in self._best if other != part]):
                self._works(rest)

    def _solve_for_the_size(self) -> None:
        """Turn `N*N <= 2147483647` into the largest safe size, `N <= 46340`."""
        condition = all_of(self._best or ())
        if len(condition.symbols) != 1:
            return
        (symbol,) = condition.symbols
        example = self._example([condition])
        is_bound = all(isinstance(part, Literal) and part.relation == ">=" for part in conjuncts(condition))
        if example is None or not is_bound or Evaluator({symbol: 2**128}).holds(condition):
            return
        largest = example[symbol]
        for bit in reversed(range(128)):
            largest += 2**bit * bool(Evaluator({symbol: largest + 2**bit}).holds(condition))
        if (symbol.expr <= largest) != condition:
            self._works([symbol.expr <= largest])


def _about(condition: Condition, facts: Iterable[Condition]) -> list[Condition]:
    return [fact for fact in facts if fact.symbols <= condition.symbols]
