"""The prover's arithmetic, for other parts of the package."""

import contextlib
from collections.abc import Iterable, Sequence

from layoutalg.expr.budget import BRIEF, Budget, Exhausted
from layoutalg.expr.conditions import TRUE, Condition, Literal, all_of
from layoutalg.expr.models import minimums
from layoutalg.expr.polynomials import exact_quotient
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import Operation
from layoutalg.verify.search import tableau
from layoutalg.verify.search.attempt import Attempt
from layoutalg.verify.search.prover import Prover
from layoutalg.verify.trusted.claims import Claim
from layoutalg.verify.trusted.sequent import Sequent

_PLAIN_EFFORT = 150


def implies(assumptions: Iterable[Condition], condition: Condition, budget: Budget | None = None) -> bool:
    """True only if the condition is proved from the assumptions and the symbols' minimums."""
    if not condition.atoms:
        return bool(condition)
    facts = all_of(assumptions)
    budget = budget or Budget()
    prover = Prover(
        Claim("", (), TRUE, condition), [*minimums(symbols_in((facts, condition))), facts], {}, budget
    )
    return bool(prover.by_rules(budget.allow(BRIEF)) or prover.by_solver(budget.allow(BRIEF)))


def follows_plainly(condition: Condition, facts: Sequence[Condition], budget: Budget | None = None) -> bool:
    """A short try by the rules, with no case splits."""
    budget = budget or Budget()
    if not budget.seconds_left:
        return False
    atom = condition.expr.atom if isinstance(condition, Literal) and condition.relation == ">=" else None
    if isinstance(atom, Operation) and atom.operator == "//" and (atom.right.constant or 0) > 0:
        return follows_plainly(atom.left - atom.left.terms.get((), 0) % atom.right >= 0, facts, budget)
    for fact in facts:  # a product of lengths needs only its other factors
        if (
            isinstance(fact, Literal)
            and isinstance(condition, Literal)
            and fact.relation == condition.relation == ">="
        ):
            rest = exact_quotient(condition.expr, fact.expr)
            condition = condition if rest is None else rest >= 0
    with contextlib.suppress(Exhausted):
        sequent = Sequent([*minimums(symbols_in((condition, *facts))), *facts], budget)
        attempt = Attempt(sequent, effort=_PLAIN_EFFORT)
        attempt.terms, attempt.may_name = [test.expr for test in condition.literals()], False
        if not attempt.can_show(condition) and any(atom.depth for atom in condition.atoms):
            tableau.normalise(attempt)
        return attempt.can_show(condition)
    return False
