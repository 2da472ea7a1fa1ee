"""From the results of a project's tasks to outcomes, errors and notes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from layoutalg.checks.report import Finding, Report
from layoutalg.cli.outcomes import UNEVALUATED, Outcome
from layoutalg.cli.tasks import Done, Task
from layoutalg.cpp.reading import INHERITED
from layoutalg.layout.dialect import choose_dialect
from layoutalg.place import Place
from layoutalg.project.checks import ALL, Check, matches
from layoutalg.project.results import StoredReport
from layoutalg.project.toml_file import NAME
from layoutalg.text import counted
from layoutalg.verify.trusted.verdict import Status

_Results = Sequence[tuple[Task, Done]]


@dataclass
class Run:
    """Files in which nothing was checked have no outcome."""

    reused: int
    outcomes: list[Outcome] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def gathered(results: _Results, reused: int) -> Run:
    run = Run(reused)
    for _, group in groupby(results, lambda each: id(each[0].check)):
        _add_check(run, list(group))
    for (place, _), group in groupby(results, lambda each: (each[0].check.place, each[0].check.number)):
        members, where = list(group), f"{place}: " * bool(place)
        read = [(task.row, done.unused) for task, done in members if done.reports]
        names = {name for _, unused in read for name in unused}
        names -= {name for row, unused in read for name in row if name not in unused}
        run.notes += [f"{where}{name} was not used" for name in sorted(names)]
        if len({task.check.file for task, _ in members}) == members[0][0].check.file_count:
            run.errors += [where + each for each in _idle_demands(members)]
    run.notes += _passed_over(results)
    return run


def _add_check(run: Run, results: _Results) -> None:
    check = results[0][0].check
    varied = [name for row in check.rows for name in row if len({each.get(name) for each in check.rows}) > 1]
    for (_, target, row), done in results:
        bindings = {name: text for name, text in row.items() if name in varied}
        reports: list[Report] = [StoredReport.of(each) for each in done.reports]
        if done.error:
            setting = " ".join([target] * (len(check.targets) > 1) + list(map("=".join, bindings.items())))
            is_common = all(other.error == done.error for _, other in results)
            message = f"{check.place}: " * bool(check.place) + f"for {setting}: " * bool(
                setting and not is_common
            )
            run.errors += [message + done.error] * (message + done.error not in run.errors)
            reports = [_unchecked(check, target)]
        if reports:
            outcome = Outcome(reports, bindings, done.certificates, done.remarks)
            outcome.title, outcome.expected = check.title, Status("proved" if done.error else check.expect)
            outcome.origins = [Place(check.file, 1), *filter(None, [check.place])]
            outcome.is_listed = check.place is not None and not check.is_found
            run.outcomes.append(outcome)


def _unchecked(check: Check, target: str) -> Report:
    finding = Finding("evaluated", "requirement", Status.UNKNOWN, "not checked, because of an error")
    return Report(
        UNEVALUATED, "", target, choose_dialect(check.dialect), (), (finding,), check.title, check.place
    )


def _idle_demands(results: _Results) -> Iterator[str]:
    """What a check of layoutalg.toml asks must not lapse unseen, as when a function is renamed."""
    check, reports = results[0][0].check, [each for _, done in results for each in done.reports]
    if any(done.error for _, done in results):
        return
    if not reports:
        yield "none of its files has a layout"
        return
    for pattern in {**check.require, **check.tile, **check.block_size, **check.vector}:
        named = [each for each in reports if pattern == ALL or matches(each["name"], pattern)]
        if not named:
            names = sorted({each["name"] for each in reports})
            yield f"no layout is named {pattern}; there are {', '.join(names[:20])}"
        elif (
            pattern != ALL
            and pattern in check.block_size
            and all(each["kind"] == "descriptor" for each in named)
        ):
            yield f"block-size asks nothing of {pattern}, which is no distribution"


def _passed_over(results: _Results) -> Iterator[str]:
    def listed(files: Sequence[str]) -> str:
        return files[0] + f" and {len(files) - 1} more" * (len(files) > 1)

    with_layouts = {task.check.file for task, done in results if done.reports or done.error}
    heirs = {
        task.check.file: None for task, done in results if any(INHERITED in each for each in done.remarks)
    }
    templates = {task.check.file: done.unconfigured for task, done in results if done.unconfigured}
    if idle := {task.check.file for task, _ in results} - with_layouts - heirs.keys() - templates.keys():
        yield f"{counted(len(idle), 'file')} {'has' if len(idle) == 1 else 'have'} no layout"
    if heirs:
        yield f"not checked: the layouts that are inherited in {listed([*heirs])}; name their structs"
    if templates:
        yield (
            f"not checked for themselves: {counted(sum(templates.values()), 'template')} "
            f"in {listed([*templates])}; "
            f"a template is checked at the configurations of {NAME}"
        )
