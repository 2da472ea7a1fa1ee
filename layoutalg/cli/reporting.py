"""Reports as text: each in full, or a row for each configuration of a sweep."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import typer

from layoutalg.checks.report import Finding, Report, listed_assumptions
from layoutalg.cli.outcomes import UNEVALUATED, Outcome
from layoutalg.cli.output import say
from layoutalg.text import printable
from layoutalg.verify.trusted.verdict import Status

EXIT_STATUS = {Status.PROVED: 0, Status.REFUTED: 1, Status.UNKNOWN: 3}
_COLOURS = {"proved": "green", "refuted": "red", "unknown": "yellow"}
_COLOURS |= {"passed": "green", "failed": "red", "mended": "red"}


def remarks_of(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Each remark once, with the configurations that it is about unless it is about all."""
    settings: dict[str, list[str]] = {}
    for outcome in outcomes:
        for remark in dict.fromkeys(outcome.remarks):
            setting = " ".join([outcome.reports[0].target, *map("=".join, outcome.bindings.items())])
            settings.setdefault(remark, []).append(setting)
    for remark, where in settings.items():
        shown = "; ".join(where[:3]) + f"; and {len(where) - 3} more" * (len(where) > 3)
        yield remark if len(where) == len(outcomes) else f"for {shown}: {remark}"


def say_labelled(before: str, label: str, rest: str) -> None:
    colour = _COLOURS.get(label.strip().lower())
    label = typer.style(label, fg=colour, bold=colour != "green") if colour else label
    typer.echo(printable(before) + label + printable(rest))


def print_report(report: Report) -> None:
    for label, rest in report.lines():
        say_labelled("", label, rest)
    say()


def print_reports(reports: Sequence[Report], notes: Sequence[str]) -> None:
    inferred = [each for report in reports for each in report.findings if each.name == "inferred_hardware"]
    for report in sorted(reports, key=lambda report: report.kind == UNEVALUATED):
        print_report(
            replace(
                report, findings=tuple(f for f in report.findings if f not in inferred or not inferred[1:])
            )
        )
    if inferred[1:]:
        notes = [*dict.fromkeys(f"unconfirmed: {fact}" for each in inferred for fact in each.details), *notes]
    outcomes = [
        "not checked"
        if report.kind == UNEVALUATED and report.status is Status.UNKNOWN
        else report.status.value
        for report in reports
    ]
    _print_summary("layout", outcomes, notes)


def _print_summary(noun: str, outcomes: Sequence[str], notes: Sequence[str]) -> None:
    for note in notes:
        say(f"note: {note}")
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(Counter(outcomes).items()))
    say(f"{len(outcomes)} {noun}{'s' * (len(outcomes) != 1)}: {counts}")


def deciding(report: Report) -> Finding:
    """The first requirement that gives a report its status."""
    return next(
        each for each in report.findings if each.role == "requirement" and each.status is report.status
    )


def _reason(outcome: Outcome) -> str:
    """The first finding that decides a configuration, and its likely cause."""
    report = next(report for report in outcome.reports if report.status is outcome.status)
    findings = [finding for finding in report.findings if finding.name in ("remainder", "cause")]
    findings = (
        [each for each in findings if each.name == "remainder"][-1:]
        if report.kind != "descriptor"
        else sorted(findings, key=lambda each: each.name == "cause")[-1:]
    )
    is_alone = len(outcome.reports) == 1
    if outcome.status is Status.PROVED:
        reasons = [f"lengths {report.shape}" if is_alone else f"all {len(outcome.reports)} layouts"]
        reasons += [each.summary for each in report.findings if each.name == "threads" and is_alone]
        reasons += [
            f"{each.name}: " * (not is_alone) + "indices overlap"
            for each in outcome.reports
            if any((f.name, f.status) == ("injective", Status.REFUTED) for f in each.findings)
        ]
    else:
        reasons, findings = [], [deciding(report), *findings]
    for finding in findings:
        detail = (
            f": {finding.details[0].rstrip('.')}"
            if len(finding.details) == 1 and finding.verdict is not None
            else ""
        )
        line = f" (line {finding.place.line})" if finding.place else ""
        reasons.append(finding.summary + detail + line)
    return f"{report.name}: " * (not is_alone and outcome.status is not Status.PROVED) + "; ".join(reasons)


def print_rows(outcomes: Sequence[Outcome], notes: Sequence[str]) -> None:
    targets = list(dict.fromkeys(outcome.reports[0].target for outcome in outcomes))
    table = [({"target": each.reports[0].target} if targets[1:] else {}) | each.bindings for each in outcomes]
    names = list(table[0])
    widths = [max(len(name), *(len(cells[name]) for cells in table)) for name in names]

    def row(cells: Iterable[str], label: str, reason: str) -> None:
        values = "".join(f"{cell:<{width}}  " for cell, width in zip(cells, widths))
        say_labelled(values, f"{label:<9}", reason)

    reports = [report for outcome in outcomes for report in outcome.reports]
    dialects = dict.fromkeys(
        report.dialect for report in [each for each in reports if each.kind != UNEVALUATED] or reports
    )
    subjects = ", ".join(dict.fromkeys(report.name for report in outcomes[0].reports))
    facts: dict[str, None] = {}
    cases: dict[str, dict[str, None]] = {}  # kept apart, as one case assumes what another denies
    case_names = {name for outcome in outcomes for name in outcome.cases}
    for report in reports:
        listed = cases.setdefault(report.name, {}) if report.name in case_names else facts
        listed.update(dict.fromkeys(report.assumptions))
    setting = f"{', '.join(targets)}, CK {' and '.join(dialects)}"
    if facts or not cases:
        setting += f", assuming {listed_assumptions(facts)}"
    caveats = dict.fromkeys(
        each.summary
        for report in reports
        for each in report.findings
        if each.name in ("compiled", "unconfirmed")
    )
    say(f"{subjects}    for {'; '.join([setting, *caveats])}")
    for name, listed in cases.items():
        say(f"  {name}    assuming {listed_assumptions(listed)}")
    row(names, "status", "reason")
    for outcome, cells in zip(outcomes, table):
        label = outcome.status.value if outcome.status is Status.PROVED else outcome.status.upper()
        row(cells.values(), label, _reason(outcome))
    _print_summary("configuration", [outcome.status.value for outcome in outcomes], notes)
