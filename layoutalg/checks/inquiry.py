"""Asking a series of questions under one time limit, and collecting the findings."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from layoutalg.checks.report import Finding, Role
from layoutalg.expr.conditions import Condition, all_of
from layoutalg.expr.deadline import Deadline
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.program.ir import Place
from layoutalg.program.targets import Target
from layoutalg.verify.claims import Question
from layoutalg.verify.reasoning import follows_plainly, implies
from layoutalg.verify.search.decide import at_smallest_sizes, decide, size_limit
from layoutalg.verify.verdict import Status, Verdict

_FACT_SECONDS = 1.0
_LONGEST_LIST = 30
_HUGE = 2**63


class Inquiry:
    def __init__(self, target: Target, dialect: str, required: Collection[str], deadline: Deadline) -> None:
        self.target, self.dialect, self.required, self.deadline = target, dialect, required, deadline
        self.findings: list[Finding] = []
        self.assumptions: tuple[Condition, ...] = ()
        # What a sufficient condition may speak of.
        self.graphs: Sequence[TensorAdaptor] = ()
        self.widths: Sequence[int] = ()

    def decide(self, question: Question, is_needed: bool = True) -> Verdict:
        """What is not needed for the status gets little time and no condition."""
        self.assumptions = self.assumptions or question.assumptions
        if is_needed:
            return decide(question, self.deadline.share(0.6), (self.graphs, self.widths))
        return decide(question, self.deadline.share(0.2, _FACT_SECONDS))

    def state(
        self, name: str, role: Role, status: Status | None, summary: str, *details: str, **more: Any
    ) -> None:
        self.findings.append(Finding(name, role, status, summary, details, **more))

    def record(
        self,
        name: str,
        verdict: Verdict,
        summary: str,
        *details: str,
        role: Role = "requirement",
        place: Place | None = None,
    ) -> None:
        self.state(
            name, role, verdict.status, summary, *verdict.details(), *details, verdict=verdict, place=place
        )

    def require(self, question: Question, name: str = "", place: Place | None = None) -> Verdict:
        verdict = self.decide(question)
        self.record(name or question.name, verdict, worded(question, verdict), place=place)
        return verdict

    def observe(self, question: Question, if_not: str) -> Verdict:
        """A fact, unless the user requires it."""
        if question.name in self.required:
            return self.require(question)
        verdict = self.decide(question, is_needed=False)
        summary = {
            Status.PROVED: worded(question, verdict),
            Status.REFUTED: f"not {'always ' * bool(question.symbols)}{question.text}: {if_not}",
            Status.UNKNOWN: f"not known to be {question.text}",
        }[verdict.status]
        self.state(question.name, "fact", verdict.status, summary, verdict=verdict)
        return verdict

    def require_fit(self, fit: Question, signs: Question) -> None:
        """With unbounded sizes some size always overflows, so there the 32-bit condition is a limit."""
        bounded = all_of((s.expr < _HUGE) & (s.expr > -_HUGE) for s in fit.symbols)
        seconds = self.deadline.share(0.1, 0.5).remaining
        if "fits_index_type" in self.required or implies(fit.assumptions, bounded, seconds):
            self.require(fit, "fits_index_type")
            return
        if not all(claim.is_trivial for claim in signs.claims):
            self.require(signs, "fits_index_type")
        limit = size_limit(fit, self.deadline.share(0.5, _FACT_SECONDS))
        if limit is not None:
            self.state("fits_index_type", "limit", None, f"{fit.text} if {limit}")
            return
        verdict = decide(
            at_smallest_sizes(fit, self.deadline.share(0.2)), self.deadline.share(0.2, _FACT_SECONDS)
        )
        if verdict.status is Status.REFUTED:
            self.record("fits_index_type", verdict, f"{fit.text}, even at the smallest sizes")
        else:
            self.state(
                "fits_index_type", "limit", None, f"{fit.text} only up to some size; check the largest"
            )

    def stated_assumptions(self, own: Sequence[Condition]) -> tuple[str, ...]:
        """The user's assumptions, and those of the lengths that do not go without saying."""
        extra: list[Condition] = []
        for fact in sorted(self.assumptions, key=lambda fact: len(str(fact))):
            if fact not in own and not follows_plainly(fact, [*own, *extra]):
                extra.append(fact)
        return tuple(f"({fact})" if " or " in str(fact) else str(fact) for fact in (*own, *extra))


def worded(question: Question, verdict: Verdict, text: str = "") -> str:
    names = ", ".join(symbol.name for symbol in question.symbols)
    names = names if len(names) <= _LONGEST_LIST else "sizes"
    return (text or question.text) + (f" for all {names}" if names and verdict else "")
