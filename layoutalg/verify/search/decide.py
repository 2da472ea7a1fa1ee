"""From a question to its verdict."""

import contextlib
import dataclasses
from collections.abc import Collection, Sequence

from layoutalg.expr.assumptions import contradiction
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import Condition, equal
from layoutalg.expr.models import find_sizes
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.verify.search.sufficient import ConditionSearch
from layoutalg.verify.search.tiers import Decision
from layoutalg.verify.trusted.certificate import Certificate
from layoutalg.verify.trusted.claims import Point, Question
from layoutalg.verify.trusted.proof import TIERS, Proof
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

_CONDITION_SECONDS = 3.0
_NO_SIZES = "No sizes that meet the assumptions were found within the time limit."


def decide(
    question: Question,
    budget: Budget,
    repair: tuple[Sequence[TensorAdaptor], Sequence[int]] | None = None,
    tiers: Collection[str] = TIERS,
) -> Verdict:
    """`repair` gives the layouts and vector widths from which to derive a condition, if one is wanted."""
    sizes = _example_sizes(question, budget)
    if sizes is None:  # contradictory assumptions would prove anything
        return Verdict(question.text, Status.UNKNOWN, reason=_NO_SIZES)
    wants_condition = repair is not None and bool(question.symbols)
    own_budget = budget.share(0.8 if wants_condition else 1)
    decision = Decision(question.claims, question.facts, sizes, own_budget, tiers).run()
    if (proofs := decision.proofs) is not None:
        return _proved(question, sizes, proofs)
    refutation, seconds_left = decision.refutation, budget.remaining

    def find_condition() -> Condition | None:
        if repair is None or not wants_condition:
            return None
        limit = Budget(seconds_left).share(0.9, _CONDITION_SECONDS)
        search = ConditionSearch(question, decision.open_claims, limit)
        return search.run(*repair, refutation.sizes if refutation else None)

    if refutation is None:
        labels = "; ".join(dict.fromkeys(claim.label for claim in decision.open_claims))
        reason = f"Neither shown nor refuted within the time limit: {labels}."
        return Verdict(question.text, Status.UNKNOWN, reason=reason, _find_condition=find_condition)
    named = {symbol.name: value for symbol, value in refutation.sizes.items()}
    example = Counterexample(named, *refutation.failure)
    return Verdict(question.text, Status.REFUTED, refutation.tier, example, _find_condition=find_condition)


def _example_sizes(question: Question, budget: Budget) -> Point | None:
    with contextlib.suppress(Exhausted):
        sizes = find_sizes(question.symbols, question.facts, budget.share(0.5))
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
