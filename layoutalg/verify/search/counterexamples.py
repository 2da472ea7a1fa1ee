"""Finding points at which a claim fails, and making them small."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from layoutalg.expr.budget import BRIEF, TINY, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, Condition, all_of, any_of, conjuncts, equal
from layoutalg.expr.conditions import Literal as Comparison
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import candidate_values
from layoutalg.expr.smtlib import Encoding, Problem
from layoutalg.expr.solver import solve
from layoutalg.expr.terms import Symbol
from layoutalg.verify.search.prover import Prover, xor_bits
from layoutalg.verify.trusted.claims import Claim, Point, in_range
from layoutalg.verify.trusted.enumeration import (
    TooManyPoints,
    count_of,
    failing_points,
    largest_group,
    ranges_at,
)
from layoutalg.verify.trusted.lattice import short_solution
from layoutalg.verify.trusted.sequent import Sequent

SMALL = 2**18  # points that are quicker to look at than to reason about
_PROBE_POINTS = 2**16
_CANDIDATES = 8


class Finder:
    """Looks for failing points of one claim. `tier` says what found the last one."""

    def __init__(self, prover: Prover, symbols: Sequence[Symbol]) -> None:
        self.prover, self.claim, self._symbols = prover, prover.claim, symbols
        self.tier = "exact"

    def sizes_of(self, point: Point) -> Point:
        return {symbol: point.get(symbol, symbol.minimum or 0) for symbol in self._symbols}

    def at(self, sizes: Point, budget: Budget) -> Point | None:
        """A failing point at these sizes: the first if they are small, else one near a corner."""
        self.tier = "exact"
        try:
            if largest_group(self.claim, sizes) <= SMALL:
                return next(failing_points(self.claim, sizes, budget), None)
            return self.first_real(self._probe(sizes, budget), budget)
        except TooManyPoints:
            return None

    def _probe(self, sizes: Point, budget: Budget) -> Iterator[Point]:
        claim = self.claim
        guessed = dataclasses.replace(claim, given=self._negation(), goal=FALSE, unless=())
        restrict: dict[Symbol, Sequence[int]] = {}
        for group in claim.groups:
            ranges = ranges_at(group, sizes)
            counts = {symbol: count_of(values) for symbol, values in ranges.items()}
            while math.prod(counts.values()) > _PROBE_POINTS:
                longest = max(counts, key=lambda symbol: counts[symbol])
                counts[longest] = (counts[longest] + 1) // 2
            for symbol, values in ranges.items():
                if (count := counts[symbol]) < count_of(values):
                    restrict[symbol] = [*values[: count - count // 2], *values[::-1][: count // 2][::-1]]
        yield from failing_points(guessed, sizes, budget, restrict)
        yield from self._meeting_strides(sizes, budget)

    def _negation(self) -> Condition:
        return all_of(self.claim.negation(self.prover.witnesses)[1:])

    def _meeting_strides(self, sizes: Point, budget: Budget) -> Iterator[Point]:
        """For two copies of an index joined by a plain strided sum: two indices with the same sum."""
        groups = self.claim.groups
        joins = [
            part for part in conjuncts(self.claim.given.substitute(sizes)) if isinstance(part, Comparison)
        ]
        sums = [part.expr for part in joins if part.relation == "=="]
        if len(groups) == 2 and len(groups[0]) == len(groups[1]) and len(sums) == 1:
            strides = [sums[0].terms.get((symbol,), 0) for symbol, _ in groups[0]]
            reaches = [count_of(values) - 1 for values in ranges_at(groups[0], sizes).values()]
            if (step := short_solution(strides, reaches, budget)) is not None:
                first, second = sorted([max(0, sign * x) for x in step] for sign in (1, -1))
                yield sizes | {
                    symbol: value for (symbol, _), value in zip(self.claim.variables, first + second)
                }

    def first_real(self, candidates: Iterable[Point], budget: Budget) -> Point | None:
        return next((point for point in islice(candidates, _CANDIDATES) if self.fails(point, budget)), None)

    def fails(self, point: Point, budget: Budget) -> bool:
        """Replays in Python integers, and proves that no `unless` can be met at this point."""
        claim = self.claim
        facts = [*self.prover.facts, in_range(claim.variables), claim.given, ~claim.goal]
        if not Evaluator(point).holds(all_of(facts)):
            return False
        return all(_is_true(claim.denial_of(exists, point), budget) for exists in claim.unless)

    def from_solver(self, budget: Budget) -> Point | None:
        found = self.first_real(self._solutions(budget), budget)
        self.tier = "z3"
        return found

    def _complete(self, solution: Point) -> Point:
        return self.sizes_of(solution) | {
            symbol: solution.get(symbol, 0) for symbol, _ in self.claim.variables
        }

    def _solutions(self, budget: Budget) -> Iterator[Point]:
        point = self._complete(self.prover.solutions[-1]) if self.prover.solutions else None
        seen: list[Condition] = []
        while point is not None:
            yield point
            seen.append(any_of(~equal(symbol.expr, value) for symbol, value in point.items()))
            point = self._solve(seen, budget.allow(TINY))

    def _solve(self, extra: list[Condition], budget: Budget) -> Point | None:
        sequent = Sequent([*self.prover.facts, *self.claim.negation(self.prover.witnesses), *extra], budget)
        if sequent.is_closed:
            return None
        answer = solve(Problem(sequent.facts, Encoding(True, xor_bits(sequent))), budget)
        return None if isinstance(answer, str) else self._complete(answer)

    def smallest(self, point: Point, budget: Budget) -> Point:
        """The point with its sizes, then its indices, made as small as the budget allows."""
        tier, found = self.tier, [point]
        with contextlib.suppress(Exhausted):  # what was found until then stays in the list
            found.extend(self._smaller_sizes(point, budget))
            sizes = self.sizes_of(found[-1])
            if largest_group(self.claim, sizes) <= SMALL:
                found.extend(filter(None, [self.at(sizes, budget)]))
            else:
                found.extend(self._smaller_indices(found[-1], budget))
        self.tier = tier
        return found[-1]

    def _smaller_sizes(self, point: Point, budget: Budget) -> Iterator[Point]:
        facts = all_of(self.prover.facts)

        def retry(changes: Point) -> Point | None:
            sizes = self.sizes_of(point | changes)
            return self.at(sizes, budget) if Evaluator(sizes).holds(facts) else None

        before = None
        while before != (before := self.sizes_of(point)):
            for symbol in sorted(self._symbols, key=lambda s: s not in self.claim.size_symbols, reverse=True):
                small = [
                    v for v in candidate_values(symbol, self.prover.facts, 8) if abs(v) < abs(point[symbol])
                ]
                found = next(filter(None, (retry({symbol: value}) for value in small)), None)
                yield (point := found or point)
                step = 0 if found or len(small) < 8 else 1 << abs(point[symbol]).bit_length()
                while (step := step // 2) > 0:
                    if step < point[symbol] - small[-1] and (found := retry({symbol: point[symbol] - step})):
                        yield (point := found)

    def _smaller_indices(self, point: Point, budget: Budget) -> Iterator[Point]:
        fixed = [equal(symbol.expr, value) for symbol, value in self.sizes_of(point).items()]
        for symbol, _ in self.claim.variables:
            low, tries = 0, iter((0, point[symbol] - 1))  # most often it is 0, or as small as it can be
            while low < point[symbol]:
                limit = min(max(next(tries, (low + point[symbol]) // 2), low), point[symbol] - 1)
                found = self._solve([*fixed, symbol.expr <= limit], budget)
                if found is not None and self.fails(found, budget):
                    yield (point := found)
                else:
                    low = limit + 1
            fixed.append(equal(symbol.expr, point[symbol]))


def _is_true(claim: Claim, budget: Budget) -> bool:
    """Whether a claim with no symbolic sizes and no `unless` is proved."""
    if largest_group(claim, {}) <= SMALL:
        return next(failing_points(claim, {}, budget), None) is None
    prover = Prover(claim, [], {}, budget)
    return (prover.by_rules(budget.allow(TINY)) or prover.by_solver(budget.allow(BRIEF))) is not None
