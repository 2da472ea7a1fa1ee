"""Deciding claims: rules, then exact methods, then z3, then unknown.

Each method is first tried briefly. Its allowance bounds the work that leads nowhere, and work that ends in a
proof counts only against the whole budget. So a hopeless claim is soon given up, and many easy ones are not.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from layoutalg.expr.budget import BRIEF, LONG, Budget, Exhausted
from layoutalg.expr.conditions import Condition, all_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import ascending_sizes, scattered_sizes
from layoutalg.expr.terms import Symbol
from layoutalg.verify.search.attempt import FULL_EFFORT
from layoutalg.verify.search.counterexamples import SMALL, Finder
from layoutalg.verify.search.products import suits_linear_solver
from layoutalg.verify.search.prover import Prover, solver_share
from layoutalg.verify.trusted.claims import Claim, Failure, Point, in_range
from layoutalg.verify.trusted.enumeration import TooManyPoints, failing_points, largest_group
from layoutalg.verify.trusted.proof import TIERS, Proof, local_facts

_FIRST_SIZES, _MORE_SIZES = 24, 400
_MOST_LOCAL_MISSES = 3
_EFFORT_BEFORE_ENUMERATING = 250
_USUAL_EFFORT = 2500  # enough for most true claims; what needs more is first tried at some sizes

# Proofs that the cases of a launch share, by claim and facts. None where there is none from those facts.
LocalProofs = dict[tuple[Claim, tuple[Condition, ...]], Proof | None]


class Refutation(NamedTuple):
    sizes: Point
    failure: Failure
    tier: str


def _is_small(claim: Claim) -> bool:
    return not claim.size_symbols and largest_group(claim, {}) <= SMALL


class Decision:
    """The state of work on some claims. Afterwards: `refutation`, or `open_claims`, or `proofs` of all."""

    def __init__(
        self,
        claims: Sequence[Claim],
        facts: Sequence[Condition],
        sizes: Point,
        budget: Budget,
        tiers: Collection[str] = TIERS,
    ) -> None:
        self._provers = [Prover(claim, facts, sizes, budget) for claim in claims]
        self._facts, self._sizes, self._budget, self._tiers = facts, sizes, budget, tiers
        self._symbols: list[Symbol] = list(sizes)
        self._proofs: dict[Prover, Proof] = {}
        self._shrinks, self._wants_one_suspect = True, False
        self.suspects: dict[Prover, Point] = {}  # sizes that fail a claim which asks for more than is needed
        self.refutation: Refutation | None = None

    @property
    def _open(self) -> list[Prover]:
        return [each for each in self._provers if each not in self._proofs and each not in self.suspects]

    def _chosen(self, sizes_only: bool) -> list[Prover]:
        """Claims about sizes alone are quick either way, so they are settled before those about indices."""
        return [prover for prover in self._open if not (sizes_only and prover.claim.groups)]

    @property
    def open_claims(self) -> list[Claim]:
        return [prover.claim for prover in self._provers if prover not in self._proofs]

    @property
    def proofs(self) -> tuple[Proof, ...] | None:
        return None if self.open_claims else tuple(self._proofs[prover] for prover in self._provers)

    def run_locally(self, known: LocalProofs) -> Decision:
        """With fewer facts a proof is quicker, and serves each case that has them.

        The caller can run the code, so all work ends at the first sizes where a claim fails.
        """
        self._wants_one_suspect, misses = True, 0
        with contextlib.suppress(Exhausted):
            for prover in (prover for prover in self._open if not prover.claim.unless):
                key = claim, facts = prover.claim, local_facts(prover.claim, self._facts)
                if key not in known:
                    known[key] = self._local_proof(Prover(claim, facts, self._sizes, self._budget))
                self._record(prover, known[key])
                if known[key] is None and (misses := misses + 1) == 1:
                    self._try_sizes(BRIEF, _FIRST_SIZES, among=[prover])
                if self._is_over or misses > _MOST_LOCAL_MISSES:
                    break
        return self

    def _local_proof(self, prover: Prover) -> Proof | None:
        if suits_linear_solver(prover.claim) and not _is_small(prover.claim):
            proof = prover.by_linear_solver(self._allow(2 * LONG))
        else:
            proof = prover.by_rules(self._allow(BRIEF), effort=_USUAL_EFFORT)
        return proof and proof._replace(is_local=True)

    @property
    def _is_over(self) -> bool:
        return self.refutation is not None or (self._wants_one_suspect and bool(self.suspects))

    def run(self, likely: Sequence[Point] = ()) -> Decision:
        """`likely` are sizes at which a claim may well fail."""
        long = LONG * self._budget.scale
        return self._in_turn(
            ("rules", lambda: self._rules(long, sizes_only=True)),
            ("exact", lambda: self._try_sizes(BRIEF, _FIRST_SIZES, sizes_only=True)),
            ("z3", lambda: self._solver(BRIEF, sizes_only=True)),
            ("exact", lambda: self._try_likely(long, likely)),
            ("z3", lambda: self._linear_solver(long)),
            ("rules", lambda: self._rules(long, _USUAL_EFFORT, least=BRIEF)),
            ("exact", lambda: self._enumerate(long, SMALL)),
            ("exact", lambda: self._try_sizes(long, _FIRST_SIZES)),
            ("rules", lambda: self._rules(2 * long)),
            ("exact", lambda: self._exact_rules(long)),
            ("z3", lambda: self._solver(BRIEF)),
            ("exact", lambda: self._enumerate(3 * long, math.inf)),
            ("exact", lambda: self._try_sizes(long, _MORE_SIZES)),
            ("z3", lambda: self._solver(2 * long)),
        )

    def run_briefly(self) -> Decision:
        """For trying one of many candidate conditions: most fail at once, and any failure will do."""
        self._shrinks = False
        return self._in_turn(
            ("exact", lambda: self._try_sizes(BRIEF, 3)),
            ("rules", lambda: self._rules(LONG, _USUAL_EFFORT, least=BRIEF)),
            ("exact", lambda: self._try_sizes(BRIEF, _FIRST_SIZES)),
            ("z3", lambda: self._solver(BRIEF)),
        )

    def _allow(self, units: float) -> Budget:
        """Where the budget is smaller than the allowances, half of it stays for the later methods."""
        return self._budget.allow(min(units, self._budget.remaining / 2))

    def _in_turn(self, *methods: tuple[str, Callable[[], None]]) -> Decision:
        for tier, method in methods:
            if tier in self._tiers and self._open and not self._is_over:
                with contextlib.suppress(Exhausted):
                    method()
        return self

    def _allowances(
        self, provers: Sequence[Prover], units: float, least: float = 0
    ) -> Iterator[tuple[Prover, Budget]]:
        """Each prover in turn, with the units that failures have left, or else with `least`."""
        for prover in provers:
            self._budget.check()
            own = self._budget.allow(max(least, self._allow(units).remaining))
            yield prover, own
            units -= 0 if prover in self._proofs else own.spent

    def _record(self, prover: Prover, proof: Proof | None) -> None:
        if proof is not None:
            self._proofs[prover] = proof

    def _rules(
        self, units: float, effort: int = FULL_EFFORT, least: float = 0, sizes_only: bool = False
    ) -> None:
        provers = [prover for prover in self._chosen(sizes_only) if not prover.has_run_dry]
        for prover, budget in self._allowances(provers, units, least):
            is_cheap = _is_small(prover.claim)
            own = _EFFORT_BEFORE_ENUMERATING if is_cheap and "exact" in self._tiers else effort
            self._record(prover, prover.by_rules(budget, effort=own))

    def _exact_rules(self, units: float) -> None:
        for prover, budget in self._allowances(self._open, units):
            is_concrete = not prover.claim.size_symbols  # else only parts of it can be enumerated
            if is_concrete or (prover.has_run_dry and "rules" in self._tiers):
                self._record(prover, prover.by_rules(budget, exact=True))

    def _enumerate(self, units: float, limit: float) -> None:
        for prover, budget in self._allowances(self._open, units):
            if prover.claim.size_symbols or largest_group(prover.claim, {}) > limit:
                continue
            with contextlib.suppress(TooManyPoints, Exhausted):
                point = next(failing_points(prover.claim, {}, budget), None)
                if point is None:
                    self._record(prover, Proof((), None))
                elif self._refute(prover, self._sizes | point, "exact"):
                    return

    def _try_sizes(
        self, units: float, count: int, sizes_only: bool = False, among: Sequence[Prover] = ()
    ) -> None:
        budget = self._allow(units)
        finders = [Finder(prover, self._symbols) for prover in among or self._chosen(sizes_only)]
        if not finders:
            return
        smallest = islice(ascending_sizes(self._symbols, self._facts, budget, patience=10 * count), count)
        scattered = scattered_sizes(self._symbols, self._facts, budget, 4 * count)
        self._try_each(finders, chain([self._sizes], islice(smallest, 1, None), scattered), budget)

    def _try_likely(self, units: float, likely: Sequence[Point]) -> None:
        """The smallest sizes go first, so that a fault that they show is told at them."""
        finders = [Finder(prover, self._symbols) for prover in self._open]
        allowed = [sizes for sizes in likely if sizes.keys() == self._sizes.keys()]
        allowed = [sizes for sizes in allowed if Evaluator(sizes).holds(all_of(self._facts))]
        self._try_each(finders, [self._sizes, *allowed] * bool(allowed), self._allow(units))

    def _try_each(self, finders: Sequence[Finder], choices: Iterable[Point], budget: Budget) -> None:
        for sizes in choices:
            for finder in finders:
                point = None if finder.prover in self.suspects else finder.at(sizes, budget)
                if point is not None and self._shrink_and_refute(finder, point):
                    return

    def _linear_solver(self, units: float) -> None:
        """For the arithmetic of maps from blocks to tiles, on which the rules do little."""
        provers = [
            prover
            for prover in self._open
            if suits_linear_solver(prover.claim) and not _is_small(prover.claim)
        ]
        for prover, budget in self._allowances(provers, units):
            self._record(prover, prover.by_linear_solver(budget))

    def _solver(self, units: float, sizes_only: bool = False) -> None:
        provers = self._chosen(sizes_only)
        for done, (prover, budget) in enumerate(self._allowances(provers, units)):
            self._record(prover, prover.by_solver(solver_share(budget, len(provers) - done)))
            finder = Finder(prover, self._symbols)
            point = None if prover in self._proofs else finder.from_solver(self._allow(LONG))
            if point is not None and self._shrink_and_refute(finder, point):
                return

    def _shrink_and_refute(self, finder: Finder, point: Point) -> bool:
        if self._shrinks:
            point = finder.smallest(point, self._allow(BRIEF))
        return self._refute(finder.prover, point, finder.tier)

    def _refute(self, prover: Prover, point: Point, tier: str) -> bool:
        claim, sizes = prover.claim, {symbol: point[symbol] for symbol in self._symbols}
        if not Evaluator(point).holds(in_range(claim.variables) & claim.given & ~claim.goal):
            return False
        if self._shrinks and not claim.is_necessary:
            self.suspects[prover] = sizes
            return self._wants_one_suspect
        failure = claim.explain(point) if self._shrinks else Failure((), "")
        if failure is not None:
            self.refutation = Refutation(sizes, failure, tier)
        return failure is not None
