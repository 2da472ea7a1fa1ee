"""Proving each case of a compiled launch, and telling the cases as one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from layoutalg.checks.compiled.subject import Lifted
from layoutalg.checks.launches import LaunchCheck
from layoutalg.checks.report import Finding
from layoutalg.checks.session import Session
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import TRUE, equal
from layoutalg.expr.models import Sizes
from layoutalg.expr.terms import Symbol
from layoutalg.layout.dialect import DEFAULT_DIALECT
from layoutalg.targets.gpus import get_target
from layoutalg.verify.search.tiers import LocalProofs
from layoutalg.verify.trusted.certificate import by_cases
from layoutalg.verify.trusted.kernel import accesses
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.verdict import Status


class Proof:
    """It stops at the first case that is not proved, which is then `open`."""

    def __init__(self, cases: Sequence[Lifted], required: Collection[str], budget: Budget) -> None:
        self.models: list[Model] = []
        self.open: Lifted | None = None
        self._sessions: list[Session] = []
        self._limits: list[Finding] = []
        self._is_one_case = len(cases) == 1
        shared: LocalProofs = {}
        for case in cases:
            session = Session(get_target(case.program.target), DEFAULT_DIALECT, required, budget)
            session.seeks_conditions = False  # one must do for all cases
            session.shared_proofs = shared
            (check := LaunchCheck(session, case.program, assumes_views=False)).run()
            if session.status is not Status.PROVED:
                self.open, self._sessions = case, [session]
                break
            if case.is_refused:  # that it is, rests on the host's arithmetic
                self._limits += [finding for finding in session.findings if finding.role == "limit"]
            else:
                self._sessions.append(session)
                self.models.append(check.model)

    def __bool__(self) -> bool:
        return self.open is None and bool(self.models)

    def is_faithful_at(self, sizes: Sizes, finding: Finding) -> bool:
        """Whether the open case's program is what the code does there, so that its fault is the code's."""
        assert self.open
        pinned = tuple(equal(symbol.expr, value) for symbol, value in sizes.items())
        program, session = self.open.program, self._sessions[0]
        model = Model(replace(program, assumptions=(*program.assumptions, *pinned)), session.budget)
        basis = accesses.obligations_met(model), accesses.offsets_fit(model)
        return finding.name != "views_exist" and all(map(session.try_briefly, basis))

    def findings(self) -> list[Finding]:
        """Of a proof, those of all cases. Else what is not proved of the open one."""
        if self.open is not None:
            case = [f"This is the case that {self.open.condition}."] * (self.open.condition is not TRUE)
            return [*self._safety(), *(replace(f, details=(*f.details, *case)) for f in self._failing())]
        alike: dict[object, list[Finding]] = {}
        every = [*(finding for session in self._sessions for finding in session.findings), *self._limits]
        limited = {finding.name for finding in every if finding.role == "limit"}
        for finding in (f for f in every if f.role == "limit" or f.name not in limited):
            is_general = finding.role == "requirement" and finding.place is None
            key = (
                finding.name if is_general or finding.name == "theorem" else (finding.summary, finding.place)
            )
            alike.setdefault(key, []).append(finding)
        found = [self._theorem(each) if key == "theorem" else _one_of(each) for key, each in alike.items()]
        if sum(finding.role == "limit" for finding in found) > 1:
            together = "This is the limit of one case of the host's code; keep within all of them."
            found = [replace(f, details=(*f.details, together)) if f.role == "limit" else f for f in found]
        return sorted(found, key=lambda finding: finding.role != "requirement")

    def _safety(self) -> list[Finding]:
        """What holds of a launch of one case whose values alone are open."""
        findings = self._sessions[0].findings
        is_complete = self._is_one_case and any(finding.name == "fits_index_type" for finding in findings)
        if not is_complete or [finding.name for finding in self._failing()] != ["result"]:
            return []
        return [
            f
            for f in findings
            if f.role == "limit" or (f.role == "requirement" and f.status is Status.PROVED)
        ]

    def _failing(self) -> list[Finding]:
        findings = self._sessions[0].findings if self.open else ()
        return [f for f in findings if f.role == "requirement" and f.status is not Status.PROVED]

    def _theorem(self, findings: Sequence[Finding]) -> Finding:
        """The longest sentence has the most provisos."""
        shown = max(findings, key=lambda finding: len(finding.summary))
        certificates = [f.verdict.certificate for f in findings if f.verdict and f.verdict.certificate]
        assert shown.verdict and len(certificates) == len(self.models)
        summary = shown.summary + ". The host's own arithmetic must fit 32 bits too" * bool(self._limits)
        return replace(
            shown, summary=summary, verdict=replace(shown.verdict, certificate=by_cases(certificates))
        )

    def suspects(self, symbols: Sequence[Symbol]) -> Iterator[tuple[Sizes, Finding]]:
        """Values of some sizes at which a claim fails."""
        for finding in self._failing():
            if (example := finding.counterexample) is not None:
                yield {s: example.sizes[s.name] for s in symbols if s.name in example.sizes}, finding
            for point in finding.verdict._suspects if finding.verdict is not None else ():
                yield {symbol: point[symbol] for symbol in symbols if symbol in point}, finding


def _one_of(findings: Sequence[Finding]) -> Finding:
    if findings[0].name == "block_map":  # each case has its own grid of tiles
        return replace(findings[0], summary="the blocks take one tile each")
    return findings[0]
