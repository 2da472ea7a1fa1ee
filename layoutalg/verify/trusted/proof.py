"""The proof of one claim, and the checker that re-runs it without searching."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import Condition
from layoutalg.verify.trusted.claims import Claim, Witness
from layoutalg.verify.trusted.sequent import Enumerate, InvalidStep, Lattice, Sequent, Solve, Split, Step

TIERS = ("rules", "exact", "z3")


class Proof(NamedTuple):
    """Steps that close the claim's negation under these witnesses. With `steps` None: look at every point."""

    witnesses: tuple[Witness | None, ...]
    steps: tuple[Step, ...] | None
    is_local: bool = False  # it uses only the facts about the claim's own sizes
    is_stagewise: bool = False  # it shows the claim's `stagewise` condition instead

    @property
    def tier(self) -> str:
        kinds = {Enumerate} if self.steps is None else {type(step) for step in all_steps(self.steps)}
        return "z3" if Solve in kinds else "exact" if kinds & {Enumerate, Lattice} else "rules"


def all_steps(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Split):
            yield from all_steps(step.steps)


def local_facts(claim: Claim, facts: Sequence[Condition]) -> tuple[Condition, ...]:
    return tuple(fact for fact in facts if fact.symbols <= claim.size_symbols)


def start_sequent(
    claim: Claim, facts: Sequence[Condition], witnesses: Sequence[Witness | None], budget: Budget
) -> Sequent:
    return Sequent([*facts, *claim.negation(witnesses)], budget)


def check_proof(claim: Claim, facts: Sequence[Condition], proof: Proof, budget: Budget) -> None:
    """Raises InvalidStep unless the proof shows the claim for all sizes that meet the facts."""
    from layoutalg.verify.trusted.enumeration import TooManyPoints, failing_points

    facts = local_facts(claim, facts) if proof.is_local else facts
    claim = claim.by_stages if proof.is_stagewise else claim
    try:
        if proof.steps is None:
            if claim.size_symbols or next(failing_points(claim, {}, budget), None) is not None:
                raise InvalidStep(f"enumeration does not show that {claim.label}")
            return
        sequent = start_sequent(claim, facts, proof.witnesses, budget)
        for step in proof.steps:
            sequent.take(step)
    except TooManyPoints:
        raise InvalidStep("there are too many points to enumerate") from None
    if not sequent.is_closed:
        raise InvalidStep(f"the steps end before showing that {claim.label}")
