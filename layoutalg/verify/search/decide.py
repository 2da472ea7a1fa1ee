"""From a question to its verdict."""

import contextlib
import dataclasses
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from layoutalg.expr.assumptions import contradiction
from layoutalg.expr.budget import LONG, TIME_PASSED, Budget, Exhausted
from layoutalg.expr.conditions import Condition, conjuncts, equal
from layoutalg.expr.models import find_sizes
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.verify.search.sufficient import ConditionSearch
from layoutalg.verify.search.tiers import Decision, LocalProofs
from layoutalg.verify.trusted.certificate import Certificate
from layoutalg.verify.trusted.claims import Point, Question
from layoutalg.verify.trusted.proof import TIERS, Proof
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

_RAN_DRY = "Every method ran dry."
_TOO_STRICT = "The rule for such a kernel asks for more than is needed, and is not met."
_SHARE_OF_TIME = 0.8  # of a timeout; the rest is for a condition, and for later questions


class Repair(NamedTuple):
    """What a sufficient condition may speak of."""

    graphs: Sequence[TensorAdaptor]
    widths: Sequence[int]
    # One fault tends to break several requirements, so these are tried first. A new one is added.
    known: list[Condition]


def decide(
    question: Question,
    budget: Budget,
    repair: Repair | None = None,
    tiers: Collection[str] = TIERS,
    suspects: Sequence[Point] = (),
    known: LocalProofs | None = None,
) -> Verdict:
    """With `repair`, a verdict that is not "proved" looks for a condition when it is asked for one."""
    repair = repair if question.symbols else None
    own = budget.allow(budget.remaining, _SHARE_OF_TIME if repair else 1)
    sizes = _example_sizes(question, own)
    if sizes is None:  # contradictory assumptions would prove anything
        reason = f"No sizes that meet the assumptions were found. {_why(own)}"
        return Verdict(question.text, Status.UNKNOWN, reason=reason)
    decision = Decision(question.claims, question.facts, sizes, own, tiers)
    (decision if known is None else decision.run_locally(known)).run(suspects)
    if (proofs := decision.proofs) is not None:
        return _proved(question, sizes, proofs)
    find = partial(_condition, question, decision, repair, budget) if repair else None
    if (refutation := decision.refutation) is None:
        labels = "; ".join(dict.fromkeys(claim.label for claim in decision.open_claims))
        reason = f"Neither shown nor refuted: {labels}. {_TOO_STRICT if decision.suspects else _why(own)}"
        worth = (*decision.suspects.values(), *suspects)
        return Verdict(question.text, Status.UNKNOWN, reason=reason, _find_condition=find, _suspects=worth)
    named = {symbol.name: value for symbol, value in refutation.sizes.items()}
    example = Counterexample(named, *refutation.failure)
    return Verdict(question.text, Status.REFUTED, refutation.tier, example, _find_condition=find)


def _why(budget: Budget) -> str:
    return TIME_PASSED if TIME_PASSED in budget.stops else " ".join(budget.stops) or _RAN_DRY


def assuming(question: Question, condition: Condition) -> Question:
    return dataclasses.replace(question, assumptions=(*question.assumptions, *conjuncts(condition)))


def _condition(question: Question, decision: Decision, repair: Repair, budget: Budget) -> Condition | None:
    budget = budget.allow(budget.remaining)  # its clock runs from now, if the budget was paused
    for known in repair.known:
        if decide(assuming(question, known), budget.allow(LONG), tiers=("rules",)):
            return known
    search = ConditionSearch(question, decision.open_claims, budget.allow(LONG))
    found = search.run(
        repair.graphs, repair.widths, decision.refutation.sizes if decision.refutation else None
    )
    repair.known.extend([] if found is None else [found])
    return found


def _example_sizes(question: Question, budget: Budget) -> Point | None:
    with contextlib.suppress(Exhausted):
        sizes = find_sizes(question.symbols, question.facts, budget.allow(LONG * budget.scale))
        if sizes == "unsat":
            raise contradiction(question.assumptions, question.symbols)
        return None if isinstance(sizes, str) else sizes
    return None


def _proved(question: Question, sizes: Point, proofs: tuple[Proof, ...]) -> Verdict:
    tier = max((proof.tier for proof in proofs), key=TIERS.index, default="rules")
    return Verdict(question.text, Status.PROVED, tier, certificate=Certificate(question, sizes, proofs))


def size_limit(question: Question, budget: Budget) -> Condition | None:
    """Bounds on the sizes under which the question is proved, without first refuting it."""
    return ConditionSearch(question, question.claims, budget).from_premises()


def at_smallest_sizes(question: Question, budget: Budget) -> Question:
    pinned = [equal(symbol.expr, value) for symbol, value in (_example_sizes(question, budget) or {}).items()]
    return dataclasses.replace(question, assumptions=(*question.assumptions, *pinned))
