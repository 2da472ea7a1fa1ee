"""Deciding a question: rules, then exact methods, then z3, then unknown, all under one budget."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Sequence
from itertools import chain, islice
from typing import NamedTuple

from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import Condition
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import ascending_sizes, scattered_sizes
from layoutalg.expr.terms import Symbol
from layoutalg.verify.search.attempt import FULL_EFFORT
from layoutalg.verify.search.counterexamples import SMALL, Finder
from layoutalg.verify.search.prover import SOLVER_SLICE, Prover
from layoutalg.verify.trusted.claims import Claim, Failure, Point, in_range
from layoutalg.verify.trusted.enumeration import TooManyPoints, failing_points, largest_group
from layoutalg.verify.trusted.proof import TIERS, Proof

_FIRST_SIZES, _MORE_SIZES = 24, 400
_EFFORT_BEFORE_ENUMERATING = 250
_USUAL_EFFORT = 2500  # enough for most true claims; what needs more is first tried at some sizes
_QUICK_SOLVER_SECONDS = 1.0
_SHRINKING_SECONDS = 1.5


class Refutation(NamedTuple):
    sizes: Point
    failure: Failure
    tier: str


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
        self._shrinks = True
        self.refutation: Refutation | None = None

    @property
    def _open(self) -> list[Prover]:
        return [prover for prover in self._provers if prover not in self._proofs]

    def _chosen(self, sizes_only: bool) -> list[Prover]:
        """Claims about sizes alone are quick either way, so they are settled before those about indices."""
        return [prover for prover in self._open if not (sizes_only and prover.claim.groups)]

    @property
    def open_claims(self) -> list[Claim]:
        return [prover.claim for prover in self._open]

    @property
    def proofs(self) -> tuple[Proof, ...] | None:
        return None if self._open else tuple(self._proofs[prover] for prover in self._provers)

    def run(self) -> Decision:
        return self._in_turn(
            ("rules", lambda: self._rules(sizes_only=True)),
            ("exact", lambda: self._try_sizes(_FIRST_SIZES, 0.1, sizes_only=True)),
            ("z3", lambda: self._solver(self._quickly(0.1), sizes_only=True)),
            ("rules", lambda: self._rules(effort=_USUAL_EFFORT)),
            ("exact", lambda: self._enumerate(SMALL)),
            ("exact", lambda: self._try_sizes(_FIRST_SIZES, 0.4)),
            ("rules", self._rules),
            ("exact", self._exact_rules),
            ("z3", lambda: self._solver(self._quickly(0.3))),
            ("exact", lambda: self._enumerate(None)),
            ("exact", lambda: self._try_sizes(_MORE_SIZES, 0.3)),
            ("z3", lambda: self._solver(self._budget.share(0.9))),
        )

    def run_briefly(self) -> Decision:
        """For trying one of many candidate conditions: most fail at once, and any failure will do."""
        self._shrinks = False
        return self._in_turn(
            ("exact", lambda: self._try_sizes(3, 0.2)),
            ("rules", lambda: self._rules(effort=_USUAL_EFFORT)),
            ("exact", lambda: self._try_sizes(_FIRST_SIZES, 0.3)),
            ("z3", lambda: self._solver(self._quickly(0.4))),
        )

    def _quickly(self, share: float) -> Budget:
        return self._budget.share(share, _QUICK_SOLVER_SECONDS, SOLVER_SLICE)

    def _in_turn(self, *methods: tuple[str, Callable[[], None]]) -> Decision:
        for tier, method in methods:
            if tier in self._tiers and self._open and self.refutation is None:
                with contextlib.suppress(Exhausted):
                    method()
        return self

    def _record(self, prover: Prover, proof: Proof | None) -> None:
        if proof is not None:
            self._proofs[prover] = proof

    def _rules(self, sizes_only: bool = False, effort: int = FULL_EFFORT) -> None:
        # A short run is held in check by its effort, so that a slow machine still finishes it.
        budget = self._budget.share(0.5 if effort == FULL_EFFORT and len(self._tiers) > 1 else 0.9)
        for prover in self._chosen(sizes_only):
            is_cheap = not prover.claim.size_symbols and largest_group(prover.claim, {}) <= SMALL
            own = _EFFORT_BEFORE_ENUMERATING if is_cheap and "exact" in self._tiers else effort
            if not prover.has_run_dry:
                self._record(prover, prover.by_rules(budget.share(0.9), effort=own))

    def _exact_rules(self) -> None:
        budget = self._budget.share(0.25)
        for prover in self._open:
            is_concrete = not prover.claim.size_symbols  # else only parts of it can be enumerated
            if is_concrete or (prover.has_run_dry and "rules" in self._tiers):
                self._record(prover, prover.by_rules(budget, exact=True))

    def _enumerate(self, limit: int | None) -> None:
        budget = self._budget.share(0.8)
        for prover in self._open:
            if prover.claim.size_symbols or (limit is not None and largest_group(prover.claim, {}) > limit):
                continue
            with contextlib.suppress(TooManyPoints):
                point = next(failing_points(prover.claim, {}, budget), None)
                if point is None:
                    self._record(prover, Proof((), None))
                elif self._refute(prover.claim, self._sizes | point, "exact"):
                    return

    def _try_sizes(self, count: int, share: float, sizes_only: bool = False) -> None:
        budget = self._budget.share(share)
        finders = [Finder(prover, self._symbols) for prover in self._chosen(sizes_only)]
        if not finders:
            return
        smallest = islice(ascending_sizes(self._symbols, self._facts, budget, patience=10 * count), count)
        scattered = scattered_sizes(self._symbols, self._facts, budget, 4 * count)
        for sizes in chain([self._sizes], islice(smallest, 1, None), scattered):
            for finder in finders:
                point = finder.at(sizes, budget)
                if point is not None and self._shrink_and_refute(finder, point):
                    return

    def _solver(self, budget: Budget, sizes_only: bool = False) -> None:
        provers = self._chosen(sizes_only)
        for done, prover in enumerate(provers):
            with contextlib.suppress(Exhausted):
                own = budget.share(1 / (len(provers) - done), at_least=SOLVER_SLICE)
                self._record(prover, prover.by_solver(own))
            finder = Finder(prover, self._symbols)
            point = None if prover in self._proofs else finder.from_solver(self._budget.share(0.3))
            if point is not None and self._shrink_and_refute(finder, point):
                return

    def _shrink_and_refute(self, finder: Finder, point: Point) -> bool:
        if self._shrinks:
            point = finder.smallest(point, self._budget.share(0.5, _SHRINKING_SECONDS))
        return self._refute(finder.claim, point, finder.tier)

    def _refute(self, claim: Claim, point: Point, tier: str) -> bool:
        if not Evaluator(point).holds(in_range(claim.variables) & claim.given & ~claim.goal):
            return False
        failure = claim.explain(point) if self._shrinks else Failure((), "")
        if failure is not None:
            self.refutation = Refutation({symbol: point[symbol] for symbol in self._symbols}, failure, tier)
        return failure is not None
