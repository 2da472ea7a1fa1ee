"""The ways to prove one claim: rules, exact methods and z3."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import FALSE, Condition
from layoutalg.expr.evaluate import Intervals
from layoutalg.expr.models import preferred_sizes
from layoutalg.expr.terms import Operation, Substitution
from layoutalg.verify.search import chains, tableau
from layoutalg.verify.search.attempt import FULL_EFFORT, Attempt
from layoutalg.verify.search.products import refute_linearly
from layoutalg.verify.search.witness import guess_witness
from layoutalg.verify.trusted.claims import Claim, Point, Witness, in_range
from layoutalg.verify.trusted.proof import Proof, start_sequent
from layoutalg.verify.trusted.sequent import MAX_XOR_BITS, Sequent, Solve, Step

_LEAST_FOR_SOLVER = 6000  # units of work; with less, z3 hardly gets started
_USUAL_XOR_BITS = 6
_EFFORT_FOR_STAGES = 250


class Prover:
    """Works on one claim under some facts about the sizes. `sizes` is one choice that meets them."""

    def __init__(self, claim: Claim, facts: Sequence[Condition], sizes: Point, budget: Budget) -> None:
        self.claim, self.facts, self._sizes, self._budget = claim, list(facts), sizes, budget
        self.solutions: list[Point] = []  # of the negation, from z3: likely counterexamples
        self.has_run_dry = False  # the rules found nothing more to do, so more effort would not help
        self._rewritten: Attempt | None = None
        self._may_go_by_stages = claim.stagewise is not FALSE

    @cached_property
    def witnesses(self) -> tuple[Witness | None, ...]:
        if not self.claim.unless:
            return ()
        typical = self._typical_sizes()
        return tuple(guess_witness(exists, typical) for exists in self.claim.unless)

    def _typical_sizes(self) -> Point:
        """Sizes with as few lengths of 1 as possible, since those make strides tie."""
        sizes = self._sizes
        if not self.claim.size_symbols:
            return sizes
        lengths = [v.length for exists in self.claim.unless for v in exists.variables]
        for exists in self.claim.unless:
            if exists.recipe and exists.recipe.layout:
                lengths += [
                    n for n in exists.recipe.layout.dimension_lengths.values() if not isinstance(n, int)
                ]
        wanted = [symbol.expr >= 2 for symbol in sizes] + [length >= 2 for length in lengths]
        return preferred_sizes(sizes, self.facts, wanted, self._budget)

    def _attempt(self, budget: Budget, effort: int = FULL_EFFORT) -> Attempt:
        budget.check()
        chosen = {s: value for witness in self.witnesses if witness for s, value in witness.items()}
        ranges = [in_range(e.variables) for e, witness in zip(self.claim.unless, self.witnesses) if witness]
        choose = Substitution(chosen)
        hints = [hint.substitute(choose) for hint in (*ranges, *self.claim.hints)]
        attempt = Attempt(start_sequent(self.claim, self.facts, self.witnesses, budget), hints, effort)
        attempt.coordinates = list(self.claim.coordinates)
        return attempt

    def by_rules(self, budget: Budget, exact: bool = False, effort: int = FULL_EFFORT) -> Proof | None:
        if (proof := self._by_stages(budget)) is not None:
            return proof
        with _until_stopped(budget):
            if (steps := self._along_a_chain(budget)) is not None:
                return Proof(self.witnesses, tuple(steps))
            attempt = self._attempt(budget, effort)
            if tableau.refute(attempt, exact):
                return Proof(self.witnesses, tuple(attempt.steps))
            self._rewritten, self.has_run_dry = attempt, not attempt.is_spent
        return None

    def _by_stages(self, budget: Budget) -> Proof | None:
        if not self._may_go_by_stages:
            return None
        self._may_go_by_stages = False  # one short try is enough
        prover = Prover(self.claim.by_stages, self.facts, self._sizes, budget)
        proof = prover.by_rules(budget, effort=_EFFORT_FOR_STAGES)
        return proof and proof._replace(is_stagewise=True)

    def _along_a_chain(self, budget: Budget) -> list[Step] | None:
        if not chains.is_of_a_chain(self.claim):
            return None
        budget.check()
        return chains.by_ranges(self.claim, self.facts, budget) or chains.all_at_once(
            start_sequent(self.claim, self.facts, self.witnesses, budget)
        )

    def by_linear_solver(self, budget: Budget) -> Proof | None:
        with _until_stopped(budget):
            if refute_linearly(attempt := self._attempt(budget)):
                return Proof(self.witnesses, tuple(attempt.steps))
        return None

    def by_solver(self, budget: Budget) -> Proof | None:
        """Asks z3 about what the rules left, then about the whole claim, each in both encodings."""
        from layoutalg.expr.smtlib import Encoding, Problem
        from layoutalg.expr.solver import solve

        whole = None
        with _until_stopped(budget):
            whole = self._attempt(budget)
        if whole is None:
            return None
        attempts = [self._rewritten, whole] if self._rewritten else [whole]
        queries = [(attempt, fresh) for fresh in (True, False) for attempt in attempts]
        for number, (attempt, fresh) in enumerate(queries):
            if attempt.sequent.is_closed:
                return Proof(self.witnesses, ())
            encoding = Encoding(fresh, xor_bits(attempt.sequent))
            problem = Problem(attempt.sequent.facts, encoding)
            answer = solve(problem, solver_share(budget, len(queries) - number))
            if answer == "unsat":
                return Proof(self.witnesses, (*attempt.steps, Solve(fresh, encoding.xor_bits, problem.text)))
            if isinstance(answer, dict) and attempt is whole:
                self.solutions.append(answer)
                break
        return None


@contextmanager
def _until_stopped(budget: Budget) -> Iterator[None]:
    try:
        with suppress(Exhausted):
            yield
    except LayoutError as error:
        budget.stop(f"A polynomial grew past its limit: {error}.")


def solver_share(budget: Budget, queries: int) -> Budget:
    """An equal share for each of the queries that are left."""
    return budget.allow(max(budget.remaining / queries, _LEAST_FOR_SOLVER))


def xor_bits(sequent: Sequent) -> int:
    """Enough bits to make every xor exact, where its operands have known bounds."""
    ranges = {a: (low, sequent.maximum[a]) for a, low in sequent.minimum.items() if a in sequent.maximum}
    atoms = {atom for fact in sequent.facts for atom in fact.atoms}
    bits = 1
    for atom in atoms:
        if isinstance(atom, Operation) and atom.operator == "^":
            try:
                bits = max(bits, Intervals(ranges)(atom.expr)[1].bit_length())
            except KeyError:
                bits = max(bits, _USUAL_XOR_BITS)
    return min(bits, MAX_XOR_BITS)
