"""Check named layouts, and gather their reports."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from layoutalg import api as la
from layoutalg.checks.report import Report, minimums
from layoutalg.cli.inputs import Input
from layoutalg.cli.options import check_timeout
from layoutalg.cli.python_file import running
from layoutalg.expr.conditions import TRUE
from layoutalg.layout.dialect import choose_dialect
from layoutalg.program.launch import Launch
from layoutalg.program.window import TileWindow
from layoutalg.targets.gpus import get_target
from layoutalg.verify.trusted.verdict import Status, worst

UNEVALUATED = "unevaluated"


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
    cases: Sequence[str] = ()  # the names of the reports that are about one side of a branch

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


def _certificates(report: Report, questions: Questions) -> list[Any]:
    """The theorem of a launch stands for all its findings but those that the user added."""
    kept = ["theorem", *(name.replace("-", "_") for name in questions.require)]
    verdicts = [each.verdict for each in report.findings if report.certificate is None or each.name in kept]
    return [verdict.certificate for verdict in verdicts if verdict and verdict.certificate]


def check_inputs(inputs: Sequence[Input], questions: Questions, certify: bool) -> Outcome:
    """Only accesses have bank conflicts. With none at all, that requirement stays, so that it cannot pass."""
    dialect = choose_dialect(questions.dialect, *(each.layout for each in inputs if each.layout is not None))
    of_layouts = questions
    if any(map(_makes_accesses, inputs)):
        others = [name for name in questions.require if name.replace("_", "-") != "conflict-free"]
        of_layouts = replace(questions, require=others)
    reports = [_check_input(each, questions if _makes_accesses(each) else of_layouts) for each in inputs]
    return Outcome(
        [replace(each, dialect=dialect) if each.kind == UNEVALUATED else each for each in reports],
        certificates=[each for report in reports if certify for each in _certificates(report, questions)],
        cases=[each.name for each in inputs if each.is_case],
    )
