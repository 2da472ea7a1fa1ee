"""What an access costs on the target, as findings of `check`."""

import dataclasses
from collections.abc import Callable, Iterable

from layoutalg.checks.report import Finding, Role
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.hardware.coalescing import survey_traffic
from layoutalg.hardware.conflicts import BankConflicts, survey_conflicts
from layoutalg.hardware.packing import pairs_stay_together
from layoutalg.hardware.survey import QUICK_LANES, THOROUGH_LANES, Survey
from layoutalg.hardware.tables import UNCONFIRMED
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import Access, Program
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict


def hardware_findings(
    access: Access,
    program: Program | None,
    target: str,
    require_conflict_free: bool,
    budget: Budget | None = None,
) -> list[Finding]:
    """A lone generic window may be meant for either memory: requiring it to be conflict-free says which."""
    place = access.place if program else None

    def ask(name: str, role: Role, topic: str, question: Callable[[Survey, Role], list[Finding]]) -> None:
        try:
            answers = question(Survey(access, program, target, QUICK_LANES, budget), role)
            if role == "requirement" and answers[0].status is Status.UNKNOWN:
                answers = question(Survey(access, program, target, THOROUGH_LANES, budget), role)
            findings.extend(answers)
        except (LayoutError, Exhausted) as error:
            findings.append(Finding(name, role, Status.UNKNOWN, f"{topic} not worked out: {error}"))

    findings: list[Finding] = []
    is_meant_for_lds = require_conflict_free and program is None and access.space == "generic"
    if access.space == "lds" or access.buffer.is_lds or is_meant_for_lds:
        ask("conflict_free", "requirement" if require_conflict_free else "fact", "bank conflicts", _conflicts)
    else:
        ask("cache_lines", "fact", "cache lines", _traffic)
        if require_conflict_free and program is None:
            findings.append(
                Finding("conflict_free", "note", None, "a global window has no banks to conflict")
            )
    if bits_of(access.buffer.dtype) < 8:
        ask("packed_pairs", "requirement", "the pairs of packed values", _packing)
    return [dataclasses.replace(finding, place=place) for finding in findings]


def with_inferences_once(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """A report's findings, with what the hardware model infers moved from each access to one last note."""
    kept: list[Finding] = []
    facts: dict[str, None] = {}
    for finding in findings:
        lines = [line for line in finding.details if line.startswith(UNCONFIRMED)]
        facts.update(dict.fromkeys(line.removeprefix(UNCONFIRMED) for line in lines))
        details = tuple(line for line in finding.details if line not in lines)
        kept.append(dataclasses.replace(finding, details=details) if lines else finding)
    if facts:
        summary = "the hardware figures rest on what no source confirms"
        kept.append(Finding("inferred_hardware", "note", None, summary, tuple(facts)))
    return tuple(kept)


def _conflicts(survey: Survey, role: Role) -> list[Finding]:
    conflicts = survey_conflicts(survey)
    verdict = _conflict_verdict(conflicts)
    details = conflicts.details()
    if conflicts.degree > 1 and conflicts.sizes and not conflicts.sample:
        details.insert(0, "at " + " ".join(f"{name}={value}" for name, value in conflicts.sizes.items()))
    if role == "requirement" and verdict.status is Status.UNKNOWN:
        details.append(f"Not proved: {verdict.reason}.")
    if role == "requirement" and verdict.status is Status.REFUTED:
        details.append("`layoutalg suggest` searches for a pad or swizzle that removes them.")
    return [Finding("conflict_free", role, verdict.status, conflicts.summary(), tuple(details), verdict)]


def _conflict_verdict(conflicts: BankConflicts) -> Verdict:
    claim = "free of bank conflicts"
    if conflicts.degree > 1:
        return Verdict(
            claim, Status.REFUTED, "exact", Counterexample(conflicts.sizes, (), conflicts.details()[0])
        )
    if conflicts.sample:
        return Verdict(
            claim, Status.UNKNOWN, reason="other blocks, rounds or sizes may differ from the sample"
        )
    if not conflicts.is_aligned:
        return Verdict(claim, Status.UNKNOWN, reason="the instructions of a misaligned access are not known")
    return Verdict(claim, Status.PROVED, "exact")


def _traffic(survey: Survey, role: Role) -> list[Finding]:
    traffic = survey_traffic(survey)
    if not traffic.lines:
        return [Finding("cache_lines", role, None, traffic.summary())]
    aligned = Status.UNKNOWN if traffic.sample else Status.PROVED
    return [
        Finding("cache_lines", role, None, traffic.summary(), tuple(traffic.details())),
        Finding(
            "alignment", role, aligned if traffic.is_aligned else Status.REFUTED, traffic.alignment_summary()
        ),
    ]


def _packing(survey: Survey, role: Role) -> list[Finding]:
    verdict = pairs_stay_together(survey)
    return [Finding("packed_pairs", role, verdict.status, verdict.claim, tuple(verdict.details()), verdict)]
