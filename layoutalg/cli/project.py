"""Running many checks: those that are not kept from an earlier run, on all cores."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby

from layoutalg.cli import workers
from layoutalg.cli.gathering import Run, gathered
from layoutalg.cli.output import refuse
from layoutalg.cli.tasks import Done, Task, at_a_glance, question_of, run_batch
from layoutalg.errors import LayoutError
from layoutalg.progress import progress
from layoutalg.project import folders
from layoutalg.project.checks import Check
from layoutalg.project.results import Results

_MOST_ERRORS = 4
_MOST_ROWS = 64  # in one compile, which holds them all in memory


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
        if (kept := results.kept(key)) is not None:
            done[number] = replace(Done(*kept[0]), files=kept[1])
            reused.add(number)
    for number, result in _in_batches(tasks, [n for n in questions if n not in done], jobs, certify):
        done[number], check = result, tasks[number].check
        is_settled = check.timeout is None or all(each["status"] != "unknown" for each in result.reports)
        if number in keys and result.files and is_settled and not result.error:
            results.keep(
                keys[number],
                [*check.include_dirs, *result.folders],
                result.kept,
                result.files,
                result.started,
            )
    real = cache(os.path.realpath)
    files = {real(file) for each in changed or () for file in (each, *folders.sources(each, ()))}
    told = [n for n, task in enumerate(tasks) if changed is None or _is_touched(task, done[n], files, real)]
    return gathered(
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


def _is_touched(task: Task, done: Done, changed: Collection[str], real: Callable[[str], str]) -> bool:
    """A reference may import any Python file."""
    check = task.check
    if done.files is None or (check.reference and any(each.endswith(".py") for each in changed)):
        return True
    return any(real(file) in changed for file in (*done.files, *([check.place.file] if check.place else [])))
