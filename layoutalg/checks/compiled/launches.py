"""What `check` and `audit` do with a launch that was read from C++."""

from __future__ import annotations

from collections.abc import Collection

from layoutalg.checks.compiled.hunt import Hunt
from layoutalg.checks.compiled.outcome import CLAIMS
from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.shapes import Shapes
from layoutalg.checks.compiled.subject import Compiled
from layoutalg.checks.report import Report, minimums
from layoutalg.checks.session import Session
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget
from layoutalg.expr.models import Sizes
from layoutalg.layout.dialect import DEFAULT_DIALECT
from layoutalg.targets.gpus import get_target
from layoutalg.text import counted
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

DIALECT = "as compiled"
_RIGHT = "the launch is right"


class CompiledCheck:
    def __init__(self, launch: Compiled, is_audit: bool, required: Collection[str], budget: Budget) -> None:
        self._subject, self._is_audit, self._scope = launch, is_audit, Scope(launch)
        self._session = Session(get_target(launch.target), DEFAULT_DIALECT, required, budget)
        self._shapes = Shapes(self._scope, is_audit, budget)
        self._hunt = Hunt(self._scope, self._shapes, budget)

    def report(self) -> Report:
        scope, session, launch = self._scope, self._session, self._subject
        with session.until_exhausted():
            self._decide()
        if launch.reference is None:
            session.state("result", "note", None, "there is no reference, so values are not checked")
        facts = [f"({fact})" if " or " in str(fact) else str(fact) for fact in scope.facts]
        facts += [*minimums(scope.symbols), *map(str, scope.reading.entry_ranges)]
        facts += ["the support check accepts"] * self._is_audit
        values = scope.launch.values.items()
        shape = f"({', '.join(name if str(value) == name else f'{name}={value}' for name, value in values)})"
        stated, findings = tuple(dict.fromkeys(facts)), tuple(session.findings)
        return Report(
            "launch", shape, launch.target, DIALECT, stated, findings, launch.name, launch.place, launch
        )

    def _decide(self) -> None:
        shapes, hunt = self._shapes, self._hunt
        if not self._scope.symbols and shapes.smallest is None:
            raise LayoutError("the support check rejects these arguments, so there is nothing to audit")
        failing = hunt.find(shapes.first())
        if failing is None:
            failing = hunt.find(shapes.more({}))
        if failing is None:
            self._session.state("lifted", "requirement", Status.UNKNOWN, _RIGHT, *self._what_was_run())
        else:
            self._refute(hunt.shrink(failing))

    def _refute(self, sizes: Sizes) -> None:
        """One finding for each kind of failure at these sizes. The first tells the sizes."""
        session, outcome = self._session, self._hunt.run(sizes)
        named = self._scope.named(sizes)
        for number, (name, lines, place, indices) in enumerate(outcome.failures()):
            example = Counterexample(named, indices, "\n".join(lines))
            verdict = Verdict(CLAIMS[name], Status.REFUTED, "exact", example)
            details = ["at the same sizes:", *lines] if number and named else str(example).split("\n")
            session.state(
                name, "requirement", Status.REFUTED, CLAIMS[name], *details, verdict=verdict, place=place
            )
        if outcome.supported is not None:
            answer = "accepts" if outcome.supported else "rejects"
            session.state("host_check", "fact", None, f"the support check {answer} these arguments")
        session.state("command", "note", None, "to see it, run", outcome.launch.command())

    def _what_was_run(self) -> list[str]:
        outcomes = self._hunt.outcomes
        if self._shapes.smallest is None:
            return ["No shape was found that meets the assumptions, so none was run."]
        names = [symbol.name for symbol in self._scope.symbols]
        remarks: dict[str, tuple[int, ...]] = {}
        for key, outcome in outcomes.items():
            for text in (
                *outcome.doubts,
                *[f"It could not be run: {outcome.obstacle}"] * bool(outcome.obstacle),
            ):
                remarks.setdefault(text, key)
        lines = []
        for text, key in list(remarks.items())[:2]:
            where = " ".join(f"{name}={value}" for name, value in zip(names, key))
            lines += [f"At {where}:"] * bool(where) + text.split("\n")
        if clean := sum(outcome.is_clean for outcome in outcomes.values()):
            what = counted(clean, "small shape") if names else "these sizes"
            return [*lines, f"Running it at {what}, with one input, showed no fault. That is no proof."]
        return lines or ["It is too large to run."]
