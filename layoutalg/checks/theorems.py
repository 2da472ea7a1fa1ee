"""Stating a launch's theorem: what it assumes, and its proof out of those of the parts."""

import contextlib
from dataclasses import replace

from layoutalg.checks.session import Session
from layoutalg.expr.assumptions import merge_assumptions
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, any_of, at_least
from layoutalg.program import ir
from layoutalg.verify.search.reasoning import implies
from layoutalg.verify.trusted.certificate import Certificate, joined
from layoutalg.verify.trusted.claims import Question
from layoutalg.verify.trusted.kernel import accesses, races
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.theorem import Route, parts, theorem, unspecified
from layoutalg.verify.trusted.proof import TIERS
from layoutalg.verify.trusted.verdict import Status, Verdict


def with_explicit_assumptions(program: ir.Program, assumes_views: bool, budget: Budget) -> ir.Program:
    """Only a view that is surely used is assumed to exist. Another would hide the sizes that skip it."""
    program = replace(program, assumes_every_view=False)
    if not assumes_views:
        return program
    grid = [test for length in program.grid if (test := at_least(length, 0)) is not FALSE]
    needs: list[Condition] = []
    for statement, loops in program.statements():
        is_reached = all(at_least(loop.count, 1) is TRUE for loop in loops)
        if isinstance(statement, ir.Access) and statement.guard is TRUE and is_reached:
            needs += [*statement.descriptor.existence(), *statement.descriptor.assumptions]
    facts, needs = merge_assumptions(program.assumptions, grid), [n for n in needs if n is not FALSE]
    is_idle = any_of(~at_least(length, 1) for length in program.grid)
    asks_nothing = all_of(any_of(~at_least(n, 1) for n in spec.lengths) for spec in program.specifications)
    with contextlib.suppress(Exhausted):
        if implies(facts, ~is_idle | asks_nothing | all_of(needs), budget):
            return replace(program, assumptions=merge_assumptions(facts, needs))
    return replace(program, assumptions=merge_assumptions(facts, [is_idle | need for need in needs]))


def state_theorem(
    session: Session, model: Model, is_executed: bool, is_labelled: bool, may_skip: bool
) -> None:
    """No launch is proved without this, so a part that the findings left out cannot go unnoticed."""

    def is_proved(question: Question) -> int:
        return int(session.proof_of(question) is not None)

    route = Route(int(is_executed), is_proved(accesses.offsets_fit(model)), is_labelled=int(is_labelled))
    route = route._replace(may_skip=int(is_labelled and may_skip))
    if not is_executed and not is_labelled:
        route = route._replace(lds_apart=is_proved(races.threads_apart(model, 1)))
    if not is_executed and unspecified(model.program):
        route = route._replace(arguments_apart=is_proved(races.threads_apart(model, 0)))
    question, tiers = theorem(model, *route), ["exact"] * is_executed
    certificates: list[Certificate] = []
    for part in parts(model, route):
        if not (verdict := session.decide(part)):
            session.record(part.name, verdict)
            return
        certificates += filter(None, [verdict.certificate])
        tiers += filter(None, [verdict.tier])
    proof = joined(question, certificates)
    verdict = Verdict(question.text, Status.PROVED, max(tiers, key=TIERS.index), certificate=proof)
    session.record("theorem", verdict, role="fact")
