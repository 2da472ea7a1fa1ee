"""Check every combination of the values given to -D, on all cores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from layoutalg.checks.report import Finding, Report
from layoutalg.cli.inputs import Input, Loaded, Source, assumed, combined
from layoutalg.cli.outcomes import Outcome, check_configuration
from layoutalg.cli.workers import in_parallel
from layoutalg.errors import LayoutError
from layoutalg.progress import progress
from layoutalg.project.checks import Check
from layoutalg.verify.trusted.verdict import Status

_Row = tuple[Outcome, set[str], LayoutError | None]


@dataclass(frozen=True)
class Sweep:
    sources: Sequence[Source]
    asked: Check
    target: str
    certify: bool

    def load(self, bindings: Mapping[str, str]) -> Loaded:
        loaded = combined(self.sources, [source.load(bindings) for source in self.sources])
        return replace(loaded, inputs=assumed(loaded.inputs, self.asked.assume))

    def check_all(self, numbers: range) -> list[_Row]:
        return [self.check(self.asked.rows[number]) for number in numbers]

    def check(self, bindings: Mapping[str, str]) -> _Row:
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
        outcome = check_configuration(
            loaded.inputs, replace(self.asked, assume=()), self.target, bindings, self.certify
        )
        outcome.remarks = [*loaded.remarks, *outcome.remarks]
        outcome.reports = [_portable(report) for report in outcome.reports]
        first, last = self.asked.rows[0], self.asked.rows[-1]  # they differ in all that is swept
        outcome.bindings = {name: value for name, value in bindings.items() if first[name] != last[name]}
        return outcome, set(loaded.unused), failure


def _portable(report: Report) -> Report:
    """A report without its layout and proofs, which would be slow to send between processes."""
    findings = tuple(
        each if each.verdict is None else replace(each, verdict=replace(each.verdict, certificate=None))
        for each in report.findings
    )
    return replace(report, findings=findings, subject=None)


def run_sweep(sweep: Sweep, jobs: int) -> tuple[list[Outcome], set[str]]:
    """One outcome for each configuration, in order, and the bindings that none of them used."""
    count = len(rows := sweep.asked.rows)
    for source in sweep.sources:
        source.rows = rows
    with suppress(LayoutError):  # read and compile the files once, for all workers
        sweep.load(rows[0])
    size = max(1, min(8, count // (8 * jobs)))
    batches = [range(start, min(start + size, count)) for start in range(0, count, size)]
    done: dict[int, list[_Row]] = {}
    with in_parallel(sweep.check_all, batches, jobs) as finished, progress("Checking", count) as advance:
        for number, checked in finished:
            done[number] = checked
            advance(len(checked))
    results = [row for number in sorted(done) for row in done[number]]
    outcomes, unused, failures = zip(*results)
    if all(failures):
        raise failures[0]
    return list(outcomes), set.intersection(
        *(names for names, failure in zip(unused, failures) if not failure)
    )
