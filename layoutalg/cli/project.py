"""`layoutalg check` of `layoutalg.toml`, of folders, or of the files of a commit."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from layoutalg.cli import workers
from layoutalg.cli.outcomes import Outcome
from layoutalg.cli.output import refuse
from layoutalg.cli.tasks import Done, Task, at_a_glance, question_of, run_batch
from layoutalg.errors import LayoutError
from layoutalg.place import Place
from layoutalg.progress import progress
from layoutalg.project import folders, toml_file
from layoutalg.project.checks import ALL, Check, matches
from layoutalg.project.results import Results, StoredReport
from layoutalg.verify.trusted.verdict import Status

_MOST_ERRORS = 4
_MOST_ROWS = 64  # in one compile, which holds them all in memory


@dataclass
class Run:
    """What came of it. Files in which nothing was checked have no outcome."""

    outcomes: list[Outcome]
    errors: list[str]
    notes: list[str]
    reused: int


def checks_for(arguments: Sequence[str], given: Check, is_hook: bool) -> list[Check]:
    """`given` holds the command line's options. With no targets, they are the project's."""
    projects: dict[str, toml_file.Project] = {}

    def project_at(file: str) -> toml_file.Project:
        if (key := os.path.realpath(file)) not in projects:
            projects[key] = toml_file.read(file, list(given.include_dirs))
        return projects[key]

    checks: list[Check] = []
    for path in arguments or [toml_file.find(".") or _no_project()]:
        own = os.path.normpath(os.path.join(path, toml_file.NAME)) if os.path.isdir(path) else path
        if own.endswith(".toml") and (own == path or os.path.isfile(own)):
            if not (listed := project_at(own).checks) and not os.path.isdir(path) and not is_hook:
                raise LayoutError(f"{own} has no [[check]]; add one, or name a folder to check")
            checks += listed
            if listed or own == path:
                continue
        if not os.path.exists(path):
            raise LayoutError(f"cannot read {path}: there is no such file or folder")
        nearest = toml_file.find(path if os.path.isdir(path) else os.path.dirname(path))
        project = project_at(nearest) if nearest else None
        checks += _of_path(path, project, given, is_hook)
    return [_with_options(check, given) for check in {repr(check): check for check in checks}.values()]


def _no_project() -> str:
    raise LayoutError(f"there is no {toml_file.NAME} here or above; write one, or name a FILE or a DIRECTORY")


def _of_path(path: str, project: toml_file.Project | None, given: Check, is_hook: bool) -> Iterator[Check]:
    """A hook takes every check, since any of them may include the file."""
    base = project.defaults if project else Check("", include_dirs=given.include_dirs)
    excluded = [*base.excluded_paths, *given.excluded]
    files = {os.path.realpath(each): each for each in folders.sources(path, excluded)}
    if is_hook and os.path.isfile(path) and not folders.is_excluded(path, excluded):
        files.setdefault(os.path.realpath(path), path)
    listed = project.checks if project else []
    for check in listed:
        if is_hook or os.path.realpath(check.file) in files:
            yield replace(check, own_patterns=()) if check.is_found else check
    named = {os.path.realpath(check.file) for check in listed}
    is_strict = not is_hook or bool(given.rows[0] or given.functions)
    for file in (file for real, file in files.items() if real not in named):
        yield replace(
            base, file=file, functions=given.functions, is_found=True, needs_configuration=is_strict
        )


def _with_options(check: Check, given: Check) -> Check:
    rows = {repr(row): row for row in ({**own, **more} for own in check.rows for more in given.rows)}
    check = replace(
        check,
        rows=list(rows.values()),
        targets=given.targets or check.targets,
        dialect=given.dialect or check.dialect,
        compiler=given.compiler or check.compiler,
        timeout=given.timeout or check.timeout,
        assume=[*check.assume, *given.assume],
    )
    if check.launch:
        return check
    return replace(
        check,
        excluded=[*check.excluded, *given.excluded],
        require={**check.require, ALL: [*check.require.get(ALL, ()), *given.require.get(ALL, ())]},
        tile={**given.tile, **check.tile},
        block_size={**given.block_size, **check.block_size},
        vector={**given.vector, **check.vector},
        allows_overlap=check.allows_overlap or given.allows_overlap,
    )


def run_checks(
    checks: Sequence[Check], changed: Sequence[str] | None, jobs: int, reuses: bool, certify: bool
) -> Run:
    """With `changed`, only what reads one of those files is told."""
    tasks: list[Task] = []
    done: dict[int, Done] = {}
    for check in checks:
        if (glance := at_a_glance(check)) is not None:
            done[len(tasks)] = glance
            tasks.append(Task(check, check.targets[0], {}))
        else:
            tasks += [Task(check, target, row) for target in check.targets for row in check.rows]
    results = Results()
    questions = {number: question_of(task) for number, task in enumerate(tasks) if number not in done}
    keys = {number: results.key_of(*question) for number, question in questions.items() if question}
    reused = set()
    for number, key in keys.items() if reuses and not certify else ():
        if (kept := results.kept(key, tasks[number].check.include_dirs)) is not None:
            done[number] = replace(Done(*kept[0]), files=kept[1])
            reused.add(number)
    for number, result in _in_batches(tasks, [n for n in questions if n not in done], jobs, certify):
        done[number], check = result, tasks[number].check
        is_settled = check.timeout is None or all(each["status"] != "unknown" for each in result.reports)
        if number in keys and result.files and is_settled and not result.error:
            results.keep(keys[number], check.include_dirs, result.kept, result.files, result.started)
    told = [n for n, task in enumerate(tasks) if changed is None or _is_touched(task, done[n], changed)]
    return _gathered(
        [(tasks[n], done[n]) for n in told], sum(bool(done[n].reports) for n in reused.intersection(told))
    )


def _in_batches(
    tasks: Sequence[Task], numbers: Sequence[int], jobs: int, certify: bool
) -> Iterator[tuple[int, Done]]:
    """Kernels take longest, so they start first. Rows are split up only to keep every core at work."""
    groups = [list(group) for _, group in groupby(numbers, lambda n: (id(tasks[n].check), tasks[n].target))]
    batches = []
    for group in sorted(groups, key=lambda group: (not tasks[group[0]].check.launch, -len(group))):
        size = math.ceil(len(group) / math.ceil(jobs / len(groups)))
        size = 1 if tasks[group[0]].check.launch else min(size, _MOST_ROWS)
        batches += [group[start : start + size] for start in range(0, len(group), size)]
    if not batches:
        return
    work, items = partial(run_batch, certify=certify), [[tasks[n] for n in batch] for batch in batches]
    with workers.in_parallel(work, items, jobs) as finished, progress("Checking", len(numbers)) as advance:
        for at, results in finished:
            yield from zip(batches[at], results)
            advance(len(results))


def tell_errors(errors: Sequence[str], is_verbose: bool) -> None:
    shown = errors if is_verbose else errors[:_MOST_ERRORS]
    for error in (
        *shown,
        *[f"and {len(errors) - len(shown)} more; --verbose shows each"] * (shown != errors),
    ):
        refuse(LayoutError(*error.split("\n")))


def _is_touched(task: Task, done: Done, changed: Sequence[str]) -> bool:
    check = task.check
    others = [check.place and check.place.file, check.reference and check.reference.rpartition("::")[0]]
    names = {os.path.basename(os.path.realpath(each)) for each in changed} | set(
        map(os.path.basename, changed)
    )
    read = (file for file in (*(done.files or ()), *others) if file and os.path.basename(file) in names)
    return done.files is None or not set(map(os.path.realpath, changed)).isdisjoint(
        map(os.path.realpath, read)
    )


def _gathered(results: Sequence[tuple[Task, Done]], reused: int) -> Run:
    run = Run([], [], [], reused)
    for _, group in groupby(results, lambda each: id(each[0].check)):
        _add_check(run, list(group))
    run.errors += _idle_patterns(results)
    idle = {
        task.check.file for task, done in results if not (done.reports or done.error or done.unconfigured)
    }
    idle -= {task.check.file for task, done in results if done.reports}
    if idle:
        run.notes.append(f"{len(idle)} {'file has' if len(idle) == 1 else 'files have'} no layout")
    if templates := {task.check.file: done.unconfigured for task, done in results if done.unconfigured}:
        where = next(iter(templates)) + f" and {len(templates) - 1} more files" * (len(templates) > 1)
        count = sum(templates.values())
        run.notes.append(
            f"not checked for themselves: {count} template{'s' * (count != 1)} in {where}; "
            f"a template is checked at the configurations of {toml_file.NAME}"
        )
    return run


def _add_check(run: Run, results: Sequence[tuple[Task, Done]]) -> None:
    check = results[0][0].check
    where = f"{check.place}: " if check.place else ""
    varied = [name for row in check.rows for name in row if len({each.get(name) for each in check.rows}) > 1]
    for (_, target, row), done in results:
        bindings = {name: text for name, text in row.items() if name in varied}
        if done.error:
            setting = " ".join([target] * (len(check.targets) > 1) + list(map("=".join, bindings.items())))
            is_common = all(other.error == done.error for _, other in results)
            message = where + f"for {setting}: " * bool(setting and not is_common) + done.error
            run.errors += [message] * (message not in run.errors)
        elif done.reports:
            reports = [StoredReport.of(each) for each in done.reports]
            outcome = Outcome(list(reports), bindings, done.certificates, done.remarks)
            outcome.title, outcome.expected = check.title, Status(check.expect)
            outcome.origins = [Place(check.file, 1), *filter(None, [check.place])]
            outcome.is_listed = check.place is not None and not check.is_found
            run.outcomes.append(outcome)
    read = [(task.row, done) for task, done in results if done.reports and not check.is_found]
    unused = {name for row, done in read for name in done.unused}
    unused -= {name for row, done in read for name in row if name not in done.unused}
    run.notes += [f"{where}{name} was not used" for name in sorted(unused)]


def _idle_patterns(results: Sequence[tuple[Task, Done]]) -> Iterator[str]:
    """A requirement of a function that was renamed must not lapse unseen."""
    for place, group in groupby(results, lambda each: each[0].check.place):
        members = list(group)
        check, names = members[0][0].check, {each["name"] for _, done in members for each in done.reports}
        if place is not None and not any(done.error for _, done in members):
            for pattern in check.own_patterns:
                if not any(matches(name, pattern) for name in names):
                    listed = ", ".join(sorted(names)[:20]) or "none"
                    yield f"{place}: no layout is named {pattern}; there are {listed}"
