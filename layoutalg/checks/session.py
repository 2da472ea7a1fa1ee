"""Asking a series of questions under one budget, and collecting the findings."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from layoutalg.checks.report import Finding, Role, minimums
from layoutalg.expr.assumptions import pinned_by
from layoutalg.expr.budget import BRIEF, TINY, Budget, Exhausted
from layoutalg.expr.conditions import Condition
from layoutalg.expr.terms import Symbol
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.place import Place
from layoutalg.targets.gpus import Target
from layoutalg.verify.search.chains import thinned
from layoutalg.verify.search.decide import Repair, decide
from layoutalg.verify.search.reasoning import follows_plainly
from layoutalg.verify.search.tiers import LocalProofs
from layoutalg.verify.trusted.claims import Point, Question
from layoutalg.verify.trusted.proof import TIERS
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict, worst

_MOST_NAMES = 6


class Session:
    def __init__(self, target: Target, dialect: str, required: Collection[str], budget: Budget) -> None:
        self.target, self.dialect, self.required, self.budget = target, dialect, required, budget
        self.findings: list[Finding] = []
        self.assumptions: tuple[Condition, ...] = ()
        self.symbols: set[Symbol] = set()
        self.promises: list[str] = []  # about what buffers hold
        self.suspects: Sequence[Point] = ()  # sizes at which a requirement is likely to fail
        # What a sufficient condition may speak of.
        self.graphs: Sequence[TensorAdaptor] = ()
        self.widths: Sequence[int] = ()
        self.seeks_conditions = True
        self.shared_proofs: LocalProofs | None = None
        self._conditions: list[Condition] = []
        self._proved: dict[int, Verdict] = {}  # by the question's id; the certificate keeps that alive

    @property
    def status(self) -> Status:
        return worst(f.status or Status.UNKNOWN for f in self.findings if f.role == "requirement")

    @property
    def counterexample(self) -> Counterexample | None:
        return next(filter(None, (f.counterexample for f in self.findings if f.role == "requirement")), None)

    def briefly(self, claims: int = 0) -> Budget:
        """The allowance for what the status does not depend on."""
        return self.budget.allow((2 * BRIEF + TINY * claims) * self.budget.scale, share_of_time=0.5)

    @contextmanager
    def until_exhausted(self) -> Iterator[None]:
        """If the budget ends the work inside, whatever was not asked counts as unknown."""
        try:
            yield
        except Exhausted as reason:
            self.state("time_limit", "requirement", Status.UNKNOWN, "the remaining requirements", str(reason))

    def proof_of(self, question: Question) -> Verdict | None:
        return self._proved.get(id(question))

    def _decide(self, question: Question, budget: Budget, **how: Any) -> Verdict:
        self.assumptions = self.assumptions or question.assumptions
        self.symbols.update(question.symbols)
        if verdict := self.proof_of(question) or decide(question, budget, known=self.shared_proofs, **how):
            self._proved[id(question)] = verdict
        return verdict

    def decide(self, question: Question, repair: bool = True) -> Verdict:
        """Decide a requirement. With `repair`, a failing verdict looks for a condition when asked for it."""
        scope = Repair(self.graphs, self.widths, self._conditions)
        wanted = scope if repair and self.seeks_conditions else None
        return self._decide(question, self.budget, repair=wanted, suspects=self.suspects)

    def try_briefly(self, question: Question, quick: bool = False) -> Verdict:
        """Decide, with little work, what the status does not depend on. With `quick`, by rules alone."""
        return self._decide(
            question, self.briefly(len(question.claims)), tiers=("rules",) if quick else TIERS
        )

    def try_within(self, question: Question, units: float) -> Verdict:
        return self._decide(question, self.budget.allow(units * self.budget.scale, share_of_time=0.6))

    def state(
        self, name: str, role: Role, status: Status | None, summary: str, *details: str, **more: Any
    ) -> None:
        self.findings.append(Finding(name, role, status, summary, details, **more))

    def record(
        self,
        name: str,
        verdict: Verdict,
        summary: str = "",
        *details: str,
        role: Role = "requirement",
        **more: Any,
    ) -> None:
        lines = (*verdict.details(), *details)
        self.state(name, role, verdict.status, summary or verdict.claim, *lines, verdict=verdict, **more)

    def forget(self, names: Collection[str]) -> None:
        """Drops requirements that another method has settled."""
        self.findings = [
            each for each in self.findings if each.name not in names or each.role != "requirement"
        ]

    def require(self, question: Question, name: str = "", place: Place | None = None) -> Verdict:
        verdict = self.decide(question)
        self.record(name or question.name, verdict, worded(question, verdict), place=place)
        return verdict

    def observe(self, question: Question, if_not: str) -> Verdict:
        """A fact, unless the user requires it."""
        if question.name in self.required:
            return self.require(question)
        verdict = self.try_briefly(question)
        summary = {
            Status.PROVED: worded(question, verdict),
            Status.REFUTED: f"not {'always ' * bool(question.symbols)}{question.text}: {if_not}",
            Status.UNKNOWN: f"not known to be {question.text}",
        }[verdict.status]
        self.state(question.name, "fact", verdict.status, summary, verdict=verdict)
        return verdict

    def stated_assumptions(self, own: Sequence[Condition]) -> tuple[str, ...]:
        """The user's assumptions, those of the lengths that do not go without saying, and the minimums."""
        others = sorted(
            thinned(tuple(fact for fact in self.assumptions if fact not in own)),
            key=lambda fact: len(str(fact)),
        )
        extra = [
            fact
            for n, fact in enumerate(others)
            if not follows_plainly(fact, [*own, *others[:n]], self.budget)
        ]
        facts = [f"({fact})" if " or " in str(fact) else str(fact) for fact in (*own, *extra)]
        return tuple(dict.fromkeys([*facts, *minimums(self.symbols), *self.promises]))


def worded(question: Question, verdict: Verdict, text: str = "") -> str:
    symbols = [symbol for symbol in question.symbols if symbol not in pinned_by(question.assumptions)]
    names = ", ".join(symbol.name for symbol in symbols) if len(symbols) <= _MOST_NAMES else "sizes"
    return (text or question.text) + (f" for all {names}" if names and verdict else "")


def example_lines(verdict: Verdict) -> list[str]:
    """The counterexample of a fact or note, worded so that it does not read as a failure."""
    if (example := verdict.counterexample) is None:
        return []
    sizes = " ".join(f"{name}={value}" for name, value in example.sizes.items())
    return [f"for example at {sizes}"] * bool(sizes) + example.explanation.splitlines()
