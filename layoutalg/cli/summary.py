"""A run over many files, on one screen."""

from collections import Counter
from collections.abc import Iterator, Sequence

from layoutalg.checks.report import Report
from layoutalg.cli.outcomes import UNEVALUATED, Outcome
from layoutalg.cli.output import say
from layoutalg.cli.reporting import deciding, print_report, remarks_of, say_labelled
from layoutalg.text import printable
from layoutalg.verify.trusted.verdict import Status

_SCREEN, _MOST_CHECKS, _MOST_NOTES, _WIDTH = 24, 8, 3, 200
_Line = tuple[str, str]  # a label, and the rest


def print_summary(outcomes: Sequence[Outcome], notes: Sequence[str], reused: int, is_verbose: bool) -> None:
    for outcome in outcomes if is_verbose else ():
        say(f"== {_setting(outcome, True)}")
        for report in outcome.reports:
            print_report(report)
    remarks = [
        *dict.fromkeys(f"{each.title}: {remark}" for each in outcomes for remark in remarks_of([each]))
    ]
    shown_notes = [*remarks, *notes] if is_verbose else _cut(list(notes), _MOST_NOTES, "notes")
    last = [
        *(f"note: {note}" for note in shown_notes),
        *_totals(outcomes, reused, 0 if is_verbose else len(remarks)),
    ]
    table = _table(outcomes, len(outcomes) if is_verbose else _MOST_CHECKS)
    failures = list(_failures(outcomes))
    room = _SCREEN - len(table) - len(last) - 1
    if not is_verbose and sum(map(len, failures)) > room:
        each = max(2, room // len(failures))
        left = len(failures) - (kept := len(failures) if each * len(failures) <= room else (room - 1) // each)
        failures = [lines[:each] for lines in failures[:kept]] + [[("", f"and {left} more")]] * bool(left)
    for label, rest in (
        *table,
        *[("", "")] * bool(table and failures),
        *(line for lines in failures for line in lines),
    ):
        say_labelled("", f"{label:<9}" if rest else "", rest if is_verbose else printable(rest, _WIDTH))
    say(*last)


def _cut(lines: list[str], most: int, what: str) -> list[str]:
    return lines if len(lines) <= most else [*lines[-most + 1 :], f"and {len(lines) - most + 1} more {what}"]


def _word(outcome: Outcome) -> str:
    if outcome.expected is Status.PROVED:
        return outcome.status.value
    return f"{outcome.status.value} {'as expected' if outcome.status is outcome.expected else 'unexpectedly'}"


def _counts(outcomes: Sequence[Outcome]) -> str:
    return ", ".join(f"{count} {word}" for word, count in sorted(Counter(map(_word, outcomes)).items()))


def _table(outcomes: Sequence[Outcome], most: int) -> list[_Line]:
    """A line for each check of layoutalg.toml. If they are too many, those that pass give way."""
    groups: dict[str, list[Outcome]] = {}
    for outcome in (each for each in outcomes if each.is_listed):
        groups.setdefault(outcome.title, []).append(outcome)
    failing = {
        title for title, group in groups.items() if any(each.gate is not Status.PROVED for each in group)
    }
    titles = (
        list(groups) if len(groups) <= most else sorted(groups, key=lambda t: t not in failing)[: most - 1]
    )
    width = min(60, max(map(len, titles), default=0))
    lines = [("FAILED" if t in failing else "passed", f"{t:<{width}}  {_counts(groups[t])}") for t in titles]
    return lines + [("", f"and {len(groups) - len(titles)} more checks")] * (len(groups) > len(titles))


def _setting(outcome: Outcome, with_target: bool) -> str:
    parts = [
        outcome.title,
        *[outcome.reports[0].target] * with_target,
        *map("=".join, outcome.bindings.items()),
    ]
    return " ".join(parts)


def _failures(outcomes: Sequence[Outcome]) -> Iterator[list[_Line]]:
    """Refutations first. One fault at many configurations is told once, at the first."""
    has_targets = len({each.reports[0].target for each in outcomes}) > 1
    alike: dict[object, list[tuple[Outcome, Report]]] = {}
    for outcome in sorted(outcomes, key=lambda each: each.gate is not Status.REFUTED):
        if outcome.gate is Status.PROVED:
            continue
        if outcome.status is Status.PROVED:
            advice = f"{outcome.origins[-1]}: it is no longer {outcome.expected.value}; remove `expect`"
            yield [("MENDED", _setting(outcome, has_targets)), ("", advice)]
        for report in (
            each for each in outcome.reports if each.status is outcome.status is not Status.PROVED
        ):
            subject = outcome.title if report.kind == UNEVALUATED and not outcome.is_listed else report.name
            alike.setdefault((outcome.title, subject, deciding(report).name), []).append((outcome, report))
    for (outcome, report), *others in alike.values():
        finding = deciding(report)
        causes = [
            each
            for name in ("cause", "condition", "remainder")
            for each in report.findings
            if each.name == name
        ]
        place = next((each.place for each in (*causes[:1], finding) if each.place), report.place)
        where = f"in {_setting(outcome, has_targets)}" + f", and {len(others)} more like it" * bool(others)
        more = [
            *(f"{each.summary} {' '.join(each.details)}".strip() for each in causes[-1:]),
            *finding.details,
        ]
        head = f"{place}: " * bool(place) + f"{report.name}: {finding.summary}"
        yield [(finding.label, head), *(("", line) for line in (where, *more))]


def _totals(outcomes: Sequence[Outcome], reused: int, remarks: int) -> Iterator[str]:
    reports = [report for outcome in outcomes for report in outcome.reports]
    proved = [report for report in reports if report]
    caveats = {
        "with assumptions": sum(bool(report.assumptions) for report in proved),
        "read without a compiler": sum(
            any(f.name == "unconfirmed" for f in each.findings) for each in proved
        ),
    }
    listed = [f"{count} {what}" for what, count in caveats.items() if count]
    if not outcomes:
        yield "nothing was checked"
        return
    yield (
        f"{len(proved)} of {len(reports)} layouts and kernels proved"
        + f" ({', '.join(listed)})" * bool(listed)
        + f"; {remarks} remarks" * bool(remarks)
        + "; --verbose shows each"
    )
    count = len(outcomes)
    yield f"{count} configuration{'s' * (count != 1)}: {_counts(outcomes)}" + f"; {reused} unchanged" * bool(
        reused
    )
