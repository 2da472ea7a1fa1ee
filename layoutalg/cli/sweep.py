"""Check every combination of the values given to -D, on all cores."""

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from layoutalg import limits
from layoutalg.checks.report import Finding, Report
from layoutalg.cli.inputs import Input, Loaded, Source, assumed, combined
from layoutalg.cli.options import parse_tile
from layoutalg.cli.outcomes import Outcome, Questions, check_inputs
from layoutalg.errors import LayoutError
from layoutalg.progress import progress
from layoutalg.verify.trusted.verdict import Status

MAX_CONFIGURATIONS = 100_000


@dataclass(frozen=True)
class Sweep:
    sources: Sequence[Source]
    defines: Mapping[str, Sequence[str]]
    assumptions: Sequence[str]
    questions: Questions
    tile: str | None  # as written, since it may name swept values
    certify: bool

    def configurations(self) -> list[dict[str, str]]:
        count = math.prod(map(len, self.defines.values()))
        limits.require_at_most(count, MAX_CONFIGURATIONS, "configurations in a sweep", "split it up")
        return [dict(zip(self.defines, values)) for values in product(*self.defines.values())]

    def load(self, bindings: Mapping[str, str]) -> Loaded:
        loaded = combined(self.sources, [source.load(bindings) for source in self.sources])
        return replace(loaded, inputs=assumed(loaded.inputs, self.assumptions))

    def check(self, bindings: Mapping[str, str]) -> tuple[Outcome, set[str], LayoutError | None]:
        """One row, the bindings that it left unused, and the error if it could not be evaluated."""
        failure = None
        try:
            loaded = self.load(bindings)
        except LayoutError as error:
            failure = LayoutError(*str(error).splitlines())
            summary, *details = f"not checked: {error}".splitlines()
            finding = Finding("evaluated", "requirement", Status.UNKNOWN, summary, tuple(details))
            name = ", ".join(self.sources[0].functions) or self.sources[0].file
            loaded = Loaded([Input(name, None, findings=(finding,))], [])
        questions = replace(self.questions, tile=parse_tile(self.tile, bindings))
        outcome = check_inputs(loaded.inputs, questions, self.certify)
        outcome.remarks = loaded.remarks
        outcome.reports = [_portable(report) for report in outcome.reports]
        outcome.bindings = {name: value for name, value in bindings.items() if len(self.defines[name]) > 1}
        return outcome, set(loaded.unused), failure


def _portable(report: Report) -> Report:
    """A report without its layout and proofs, which would be slow to send between processes."""
    findings = tuple(
        each if each.verdict is None else replace(each, verdict=replace(each.verdict, certificate=None))
        for each in report.findings
    )
    return replace(report, findings=findings, subject=None)


_sweep_of_worker: Sweep


def _start_worker(sweep: Sweep) -> None:
    global _sweep_of_worker
    _sweep_of_worker = sweep
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the workers
    os.dup2(2, 1)
    if sys.platform != "win32":
        os.setpgid(0, 0)  # so that its solver ends with it
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed, as by a CI job's time limit, cannot end its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill_group(os.getpid())
        os._exit(1)


def _kill_group(worker: int | None) -> None:
    if worker and sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # it has no group yet, or has ended
            os.killpg(worker, signal.SIGKILL)


def _check_in_worker(bindings: Mapping[str, str]) -> tuple[Outcome, set[str], LayoutError | None]:
    return _sweep_of_worker.check(bindings)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_sweep(sweep: Sweep) -> tuple[list[Outcome], set[str]]:
    """One outcome for each configuration, in order, and the bindings that none of them used."""
    configurations = sweep.configurations()
    for source in sweep.sources:
        source.rows = configurations
    with suppress(LayoutError):  # read and compile the files once, for all workers
        sweep.load(configurations[0])
    workers = min(_cores(), len(configurations))
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(sweep,))
    results = []
    try:
        batch = max(1, min(8, len(configurations) // (8 * workers)))
        checked = pool.map(_check_in_worker, configurations, chunksize=batch)
        with progress("Checking", len(configurations)) as advance:
            for result in checked:
                results.append(result)
                advance(1)
    except BrokenExecutor:
        raise LayoutError("a process of the sweep died, perhaps for want of memory") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            _kill_group(worker.pid)
            worker.kill()
        pool.shutdown(cancel_futures=True)
    outcomes, unused, failures = zip(*results)
    if all(failures):
        raise failures[0]
    return list(outcomes), set.intersection(
        *(names for names, failure in zip(unused, failures) if not failure)
    )
