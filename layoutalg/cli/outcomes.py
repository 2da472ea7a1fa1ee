"""Check named layouts, and gather their reports."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from layoutalg import api as la
from layoutalg.checks.causes import causes
from layoutalg.checks.report import Finding, Report, minimums
from layoutalg.cli.inputs import Input, assumed, symbols_of
from layoutalg.cli.options import check_timeout, parse_count, parse_tile
from layoutalg.cli.python_file import running
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.dialect import choose_dialect
from layoutalg.place import Place
from layoutalg.program.launch import Launch
from layoutalg.program.window import TileWindow
from layoutalg.project.checks import ALL, ByName, Check, matches
from layoutalg.targets.gpus import get_target
from layoutalg.verify.trusted.verdict import Status, worst

UNEVALUATED = "unevaluated"
_LDS = re.compile(r"(Lds|(?<!IE|UI|HO|FO)LDS|Smem|SMem|SMEM|(?<![A-Za-z])(lds|smem))(?![a-z])")
_ONLY_READ = re.compile(r"(Load|Read|(?<![A-Za-z])(load|read))(?![a-z])")


@dataclass(frozen=True)
class Questions:
    """The arguments of `la.check`."""

    target: str = "gfx942"
    dialect: str | None = None  # each layout's own
    require: Sequence[str] = ()
    tile: tuple[int, ...] | None = None
    timeout: float | None = None
    block_size: int | None = None
    vector: int | None = None

    def __post_init__(self) -> None:
        get_target(self.target)
        choose_dialect(self.dialect)
        check_timeout(self.timeout)


def questions_of(
    check: Check, target: str, row: Mapping[str, str], chosen: Callable[[str], bool] = ALL.__eq__
) -> Questions:
    """What the chosen patterns ask. The last tile, block size and vector count."""

    def given(values: ByName[Any]) -> list[Any]:
        return [value for pattern, value in values.items() if chosen(pattern)]

    tile, block, vector = ([None, *given(each)][-1] for each in (check.tile, check.block_size, check.vector))
    return Questions(
        target,
        check.dialect,
        tuple(each for names in given(check.require) for each in names),
        parse_tile(tile, row),
        check.timeout,
        parse_count("--block-size", block, row),
        parse_count("--vector", vector, row),
    )


def _is_named(each: Input, inputs: Sequence[Input], pattern: str) -> bool:
    """A wildcard passes over the steps towards a layout, unless it matches nothing else."""
    if pattern == ALL or not matches(each.name, pattern):
        return False
    finished = (other for other in inputs if not other.is_intermediate and matches(other.name, pattern))
    return not (each.is_intermediate and re.search(r"[*?]", pattern) and any(finished))


def _asked(each: Input, general: Questions, named: Questions | None, has_accesses: bool) -> Questions:
    """What is asked of all layouts is for the finished ones. What is asked by name is never dropped.

    Only accesses have bank conflicts. With none at all, that requirement stays, so that it cannot pass.
    """
    if each.is_intermediate:
        general = replace(general, require=(), tile=None, block_size=None, vector=None)
    if has_accesses and not _makes_accesses(each):
        others = [name for name in general.require if name.replace("_", "-") != "conflict-free"]
        general = replace(general, require=others)
    if named is None:
        return general
    own = {key: value for key, value in vars(named).items() if value is not None}
    return replace(replace(general, **own), require=(*general.require, *named.require))


@dataclass
class Outcome:
    """The reports of one configuration. `bindings` holds the values that a sweep gave it."""

    reports: list[Report]
    bindings: dict[str, str] = field(default_factory=dict)
    certificates: list[Any] = field(default_factory=list)
    remarks: Sequence[str] = ()  # what was passed over
    cases: Sequence[str] = ()  # the names of the reports that are about one side of a branch
    title: str = ""  # of its check
    expected: Status = Status.PROVED
    origins: Sequence[Place] = ()  # the files that were checked, and the line of layoutalg.toml
    is_listed: bool = False  # layoutalg.toml names its file

    @property
    def status(self) -> Status:
        return worst(report.status for report in self.reports)

    @property
    def is_mended(self) -> bool:
        return self.status is Status.PROVED and self.expected is not Status.PROVED

    @property
    def gate(self) -> Status:
        """What it counts as towards the exit status."""
        return (
            Status.PROVED
            if self.status is self.expected
            else Status.REFUTED
            if self.is_mended
            else self.status
        )


def _is_stored_lds(each: Input) -> bool:
    """CK names its LDS descriptors so, and says Load or Read in those that are only read."""
    plain, count = each.name, 1
    while count:
        plain, count = re.subn(r"<[^<>]*>| ?\[[^\[\]]*\]", "", plain)
    last = re.split(r"::|\.", plain)[-1]
    is_named = bool(_LDS.search(last)) and not _ONLY_READ.search(last)
    return is_named and each.is_cpp and isinstance(each.layout, TensorDescriptor)


def _placed(report: Report, each: Input) -> Report:
    """With the lines on which the source builds what is at fault."""
    if not each.sources or report:
        return report
    if isinstance(each.layout, TensorDescriptor):
        places = {cause.text: each.sources[cause.step] for cause in causes(each.layout, report.findings)}
        findings = [
            replace(f, place=places.get(f.summary)) if f.name == "cause" else f for f in report.findings
        ]
    else:
        findings = [
            *report.findings,
            Finding("cause", "note", None, "its encoding is here", place=each.sources[0]),
        ]
    return replace(report, findings=tuple(findings))


def _as_lds(finding: Finding) -> Finding:
    if finding.name != "injective" or finding.status is Status.PROVED:
        return finding
    advice = "Its name says that it is LDS that is stored to. If it is only read, use --allow-overlap."
    return replace(finding, summary="injective, as LDS must be", details=(*finding.details, advice))


def _check_input(each: Input, asked: Questions, allows_overlap: bool) -> Report:
    if each.layout is None:
        report = Report(UNEVALUATED, "", asked.target, choose_dialect(asked.dialect), (), ())
    else:
        with running(each.place.file) if each.place and isinstance(each.layout, Launch) else nullcontext():
            report = la.check(each.layout, **vars(asked))
        is_settled = any(
            f.role != "fact" or f.status is Status.PROVED for f in report.findings if f.name == "injective"
        )
        if not (is_settled or allows_overlap or each.is_intermediate) and _is_stored_lds(each):
            report = la.check(each.layout, **vars(replace(asked, require=(*asked.require, "injective"))))
            report = replace(report, findings=tuple(map(_as_lds, report.findings)))
        report = _placed(report, each)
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


def check_configuration(
    inputs: Sequence[Input], check: Check, target: str, row: Mapping[str, str], certify: bool
) -> Outcome:
    excluded = [each.name for each in inputs if any(matches(each.name, name) for name in check.excluded)]
    kept = [each for each in inputs if each.name not in excluded]
    remarks = [f"excluded: {', '.join(excluded)}"] * bool(excluded)
    if not kept and not check.is_found:
        raise LayoutError(f"nothing is left to check, since all is {remarks[0]}")
    questions = questions_of(check, target, row)
    outcome = check_inputs(
        assumed(kept, check.assumptions_on({name for each in kept for name in symbols_of(each)})),
        questions,
        certify,
        lambda each: questions_of(check, target, row, partial(_is_named, each, kept)),
        check.allows_overlap,
    )
    members = [
        each.name for each in outcome.reports if not each and each.name.rpartition("::")[0] in check.functions
    ]
    if members:
        remarks.append(f"if your pipeline does not use {members[0]}, leave it out with --exclude")
    return replace(outcome, remarks=remarks)


def check_inputs(
    inputs: Sequence[Input],
    questions: Questions,
    certify: bool,
    by_name: Callable[[Input], Questions | None] = lambda _: None,
    allows_overlap: bool = False,
) -> Outcome:
    dialect = choose_dialect(questions.dialect, *(each.layout for each in inputs if each.layout is not None))
    has_accesses = any(map(_makes_accesses, inputs))
    asked = [_asked(each, questions, by_name(each), has_accesses) for each in inputs]
    reports = [_check_input(each, own, allows_overlap) for each, own in zip(inputs, asked)]
    return Outcome(
        [replace(each, dialect=dialect) if each.kind == UNEVALUATED else each for each in reports],
        certificates=[each for pair in zip(reports, asked) if certify for each in _certificates(*pair)],
        cases=[each.name for each in inputs if each.is_case],
    )
