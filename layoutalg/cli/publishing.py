"""Print the outcomes in the format that was asked for, save their proofs, and give the exit status."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import typer

from layoutalg.cli.options import Format
from layoutalg.cli.outcomes import Outcome
from layoutalg.cli.reporting import EXIT_STATUS, print_reports, print_rows, remarks_of
from layoutalg.cli.summary import print_summary
from layoutalg.errors import LayoutError
from layoutalg.verify.trusted.verdict import Status, worst

FORMAT_VERSION = 1


def publish(
    outcomes: Sequence[Outcome],
    notes: Sequence[str],
    output_format: Format,
    certificate: str | None,
    errors: Sequence[str] = (),
    summarised: tuple[int, bool] | None = None,
) -> int:
    """For a project, `summarised` is how many results were used again, and whether to print every report."""
    try:
        if summarised is not None and output_format is Format.TEXT:
            print_summary(outcomes, notes, *summarised)
        elif outcomes or summarised or output_format is Format.SARIF:
            _print(outcomes, [*remarks_of(outcomes), *notes], errors, output_format)
    except OSError:  # a reader that left early, such as `head`, must not cost the certificate
        _save_proofs(outcomes, certificate)
        raise
    _save_proofs(outcomes, certificate)
    return EXIT_STATUS[worst(outcome.gate for outcome in outcomes)]


@contextmanager
def publishing_errors(output_format: Format) -> Iterator[None]:
    """A scanning tool is sent a log even so, which says that the run failed."""
    try:
        yield
    except LayoutError as error:
        if output_format is Format.SARIF:
            _print([], [], [str(error)], output_format)
        raise


def _print(
    outcomes: Sequence[Outcome], notes: Sequence[str], errors: Sequence[str], output_format: Format
) -> None:
    if output_format is Format.JSON:
        reports = [
            report.to_json()
            | {"bindings": outcome.bindings}
            | ({"check": outcome.title, "expected": outcome.expected.value} if outcome.title else {})
            for outcome in outcomes
            for report in outcome.reports
        ]
        document = {
            "format_version": FORMAT_VERSION,
            "status": worst(outcome.status for outcome in outcomes).value,
            "passed": not errors and all(outcome.gate is Status.PROVED for outcome in outcomes),
            "reports": reports,
            "notes": notes,
            "errors": errors,
        }
        typer.echo(json.dumps(document, indent=2))
    elif output_format is Format.SARIF:
        from layoutalg.cli.sarif import sarif_log

        typer.echo(json.dumps(sarif_log(outcomes, notes, errors), indent=2))
    elif outcomes[0].bindings:
        print_rows(outcomes, notes)
    else:
        print_reports([report for outcome in outcomes for report in outcome.reports], notes)


def _save_proofs(outcomes: Sequence[Outcome], certificate: str | None) -> None:
    if certificate is not None and outcomes:
        from layoutalg.verify.trusted.certificate import save_all

        save_all(certificate, [each for outcome in outcomes for each in outcome.certificates])
