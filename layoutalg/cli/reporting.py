"""Check named layouts, print the reports and give the exit status."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import typer

from layoutalg import api as la
from layoutalg.checks.report import Report, listed_assumptions, minimums
from layoutalg.cli.inputs import Input
from layoutalg.cli.options import Format, check_timeout
from layoutalg.cli.python_file import running
from layoutalg.expr.conditions import TRUE
from layoutalg.layout.dialect import choose_dialect
from layoutalg.program.launch import Launch
from layoutalg.program.window import TileWindow
from layoutalg.targets.gpus import get_target
from layoutalg.verify.trusted.verdict import Status, worst

FORMAT_VERSION = 1
UNEVALUATED = "unevaluated"
EXIT_STATUS = {Status.PROVED: 0, Status.REFUTED: 1, Status.UNKNOWN: 3}
_COLOURS = {"proved": "green", "refuted": "red", "unknown": "yellow"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Questions:
    """The arguments of `la.check`."""

    target: str = "gfx942"
    dialect: str | None = None  # each layout's own
    require: Sequence[str] = ()
    tile: tuple[int, ...] | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        get_target(self.target)
        choose_dialect(self.dialect)
        check_timeout(self.timeout)


@dataclass
class Outcome:
    """The reports of one configuration. `bindings` holds the values that a sweep gave it."""

    reports: list[Report]
    bindings: dict[str, str] = field(default_factory=dict)
    certificates: list[Any] = field(default_factory=list)
    remarks: Sequence[str] = ()  # what was passed over

    @property
    def status(self) -> Status:
        return worst(report.status for report in self.reports)


def _check_input(each: Input, questions: Questions) -> Report:
    """--tile and --require describe the finished layouts, so they pass over the steps towards one."""
    if each.layout is None:
        report = Report(UNEVALUATED, "", questions.target, choose_dialect(questions.dialect), (), ())
    else:
        asked = replace(questions, require=(), tile=None) if each.is_intermediate else questions
        with running(each.place.file) if each.place and isinstance(each.layout, Launch) else nullcontext():
            report = la.check(each.layout, **vars(asked))
    decisive = [finding for finding in each.findings if finding.role == "requirement"]
    notes = [finding for finding in each.findings if finding.role != "requirement"]
    stated = [
        *(f"{name} == {value}" for name, value in each.case),
        *([str(each.branches)] if each.layout is None and each.branches is not TRUE else []),
        *report.assumptions,
        *minimums(each.minimums),
        *each.provisos,
    ]
    findings = (*decisive, *report.findings, *notes)
    return replace(
        report, name=each.name, place=each.place, assumptions=tuple(dict.fromkeys(stated)), findings=findings
    )


def _makes_accesses(each: Input) -> bool:
    return isinstance(each.layout, TileWindow | Launch)


def check_inputs(inputs: Sequence[Input], questions: Questions, certify: bool) -> Outcome:
    """Only accesses have bank conflicts. With none at all, that requirement stays, so that it cannot pass."""
    dialect = choose_dialect(questions.dialect, *(each.layout for each in inputs if each.layout is not None))
    of_layouts = questions
    if any(map(_makes_accesses, inputs)):
        others = [name for name in questions.require if name.replace("_", "-") != "conflict-free"]
        of_layouts = replace(questions, require=others)
    outcome = Outcome(
        [_check_input(each, questions if _makes_accesses(each) else of_layouts) for each in inputs]
    )
    outcome.reports = [
        replace(each, dialect=dialect) if each.kind == UNEVALUATED else each for each in outcome.reports
    ]
    if certify:
        verdicts = [finding.verdict for report in outcome.reports for finding in report.findings]
        outcome.certificates = [
            verdict.certificate for verdict in verdicts if verdict and verdict.certificate
        ]
    return outcome


def report_on(
    inputs: Sequence[Input],
    questions: Questions,
    output_format: Format = Format.TEXT,
    certificate: str | None = None,
) -> int:
    """Check `inputs`, print their reports and return the exit status."""
    return publish([check_inputs(inputs, questions, certificate is not None)], [], output_format, certificate)


def publish(
    outcomes: Sequence[Outcome], notes: Sequence[str], output_format: Format, certificate: str | None
) -> int:
    status = worst(outcome.status for outcome in outcomes)
    notes = [*_remarks(outcomes), *notes]
    try:
        _print(outcomes, status, notes, output_format)
    except OSError:  # a reader that left early, such as `head`, must not cost the certificate
        _save_proofs(outcomes, certificate)
        raise
    _save_proofs(outcomes, certificate)
    return EXIT_STATUS[status]


def _remarks(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Each remark once, with the configurations that it is about unless it is about all."""
    settings: dict[str, list[str]] = {}
    for outcome in outcomes:
        for remark in dict.fromkeys(outcome.remarks):
            setting = " ".join([outcome.reports[0].target, *map("=".join, outcome.bindings.items())])
            settings.setdefault(remark, []).append(setting)
    for remark, where in settings.items():
        shown = "; ".join(where[:3]) + f"; and {len(where) - 3} more" * (len(where) > 3)
        yield remark if len(where) == len(outcomes) else f"for {shown}: {remark}"


def _print(outcomes: Sequence[Outcome], status: Status, notes: Sequence[str], output_format: Format) -> None:
    if output_format is Format.JSON:
        reports = [
            report.to_json() | {"bindings": outcome.bindings}
            for outcome in outcomes
            for report in outcome.reports
        ]
        document = {
            "format_version": FORMAT_VERSION,
            "status": status.value,
            "reports": reports,
            "notes": notes,
        }
        typer.echo(json.dumps(document, indent=2))
    elif output_format is Format.SARIF:
        from layoutalg.cli.sarif import sarif_log

        typer.echo(json.dumps(sarif_log(outcomes, notes), indent=2))
    elif outcomes[0].bindings:
        _print_rows(outcomes, notes)
    else:
        _print_reports([report for outcome in outcomes for report in outcome.reports], notes)


def _save_proofs(outcomes: Sequence[Outcome], certificate: str | None) -> None:
    if certificate is not None:
        from layoutalg.verify.trusted.certificate import save_all

        save_all(certificate, [each for outcome in outcomes for each in outcome.certificates])


def printable(text: str) -> str:
    """`text` without the control characters by which a file could restyle the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def _coloured(label: str) -> str:
    colour = _COLOURS.get(label.strip().lower())
    return typer.style(label, fg=colour, bold=colour != "green") if colour else label


def _print_reports(reports: Sequence[Report], notes: Sequence[str]) -> None:
    for report in sorted(reports, key=lambda report: report.kind == UNEVALUATED):
        for label, rest in report.lines():
            typer.echo(_coloured(label) + printable(rest))
        typer.echo()
    outcomes = [
        "not checked"
        if report.kind == UNEVALUATED and report.status is Status.UNKNOWN
        else report.status.value
        for report in reports
    ]
    _print_summary("layout", outcomes, notes)


def _print_summary(noun: str, outcomes: Sequence[str], notes: Sequence[str]) -> None:
    for note in notes:
        typer.echo(f"note: {printable(note)}")
    counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(Counter(outcomes).items()))
    typer.echo(f"{len(outcomes)} {noun}{'s' * (len(outcomes) != 1)}: {counts}")


def _reason(outcome: Outcome) -> str:
    """The first finding that decides a configuration, and the last remainder dropped on the way."""
    report = next(report for report in outcome.reports if report.status is outcome.status)
    findings = [finding for finding in report.findings if finding.name == "remainder"][-1:]
    is_alone = len(outcome.reports) == 1
    if outcome.status is Status.PROVED:
        reasons = [f"lengths {report.shape}" if is_alone else f"all {len(outcome.reports)} layouts"]
    else:
        requirements = (finding for finding in report.findings if finding.role == "requirement")
        reasons, findings = (
            [],
            [next(each for each in requirements if each.status is outcome.status), *findings],
        )
    for finding in findings:
        detail = (
            f": {finding.details[0].rstrip('.')}"
            if len(finding.details) == 1 and finding.verdict is not None
            else ""
        )
        line = f" (line {finding.place.line})" if finding.place else ""
        reasons.append(finding.summary + detail + line)
    return f"{report.name}: " * (not is_alone and outcome.status is not Status.PROVED) + "; ".join(reasons)


def _print_rows(outcomes: Sequence[Outcome], notes: Sequence[str]) -> None:
    targets = list(dict.fromkeys(outcome.reports[0].target for outcome in outcomes))
    table = [({"target": each.reports[0].target} if targets[1:] else {}) | each.bindings for each in outcomes]
    names = list(table[0])
    widths = [max(len(name), *(len(cells[name]) for cells in table)) for name in names]

    def row(cells: Iterable[str], label: str, reason: str) -> None:
        values = "".join(f"{cell:<{width}}  " for cell, width in zip(cells, widths))
        typer.echo(printable(values) + _coloured(f"{label:<9}") + printable(reason))

    reports = [report for outcome in outcomes for report in outcome.reports]
    dialects = dict.fromkeys(
        report.dialect for report in [each for each in reports if each.kind != UNEVALUATED] or reports
    )
    subjects = ", ".join(dict.fromkeys(report.name for report in outcomes[0].reports))
    facts: dict[str, None] = {}
    cases: dict[str, dict[str, None]] = {}  # kept apart, as one case assumes what another denies
    for report in reports:
        listed = cases.setdefault(report.name, {}) if " [" in report.name else facts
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
    typer.echo(printable(f"{subjects}    for {'; '.join([setting, *caveats])}"))
    for name, listed in cases.items():
        typer.echo(printable(f"  {name}    assuming {listed_assumptions(listed)}"))
    row(names, "status", "reason")
    for outcome, cells in zip(outcomes, table):
        label = outcome.status.value if outcome.status is Status.PROVED else outcome.status.upper()
        row(cells.values(), label, _reason(outcome))
    _print_summary("configuration", [outcome.status.value for outcome in outcomes], notes)
