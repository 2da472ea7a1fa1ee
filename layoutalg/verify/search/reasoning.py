"""The prover's arithmetic, for other parts of the package."""

import contextlib
from collections.abc import Iterable, Sequence

from layoutalg.expr.budget import BRIEF, LONG, Budget, Exhausted
from layoutalg.expr.conditions import TRUE, Condition, Literal, all_of
from layoutalg.expr.models import minimums
from layoutalg.expr.polynomials import exact_quotient
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import Expr, Operation
from layoutalg.verify.search import operations, tableau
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
    sequent = Sequent([*minimums(symbols_in((condition, *facts))), *facts], budget or Budget())
    attempt = Attempt(sequent, effort=_PLAIN_EFFORT)
    attempt.terms, attempt.may_name = [test.expr for test in condition.literals()], False
    with contextlib.suppress(Exhausted):
        if not attempt.can_show(condition) and any(atom.depth for atom in condition.atoms):
            tableau.normalise(attempt)
        return attempt.can_show(condition)
    return False


def simplified(exprs: Sequence[Expr], facts: Iterable[Condition]) -> list[Expr]:
    """Expressions that equal these wherever the facts hold, with fewer divisions and xors if possible."""
    known = all_of(facts)
    attempt = Attempt(Sequent([*minimums(symbols_in((known, *exprs))), known], Budget(units=LONG)))
    attempt.terms, attempt.may_name = list(exprs), False
    with contextlib.suppress(Exhausted):
        tableau.normalise(attempt)
        while not attempt.sequent.is_closed and any(operations.recombine(attempt, p) for p in attempt.terms):
            tableau.normalise(attempt)
    return attempt.terms
