"""`layoutalg replay CERTIFICATE...`"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from layoutalg.cli.options import new_app
from layoutalg.expr.budget import Budget
from layoutalg.verify.trusted.certificate import Rejected, read_records, replay
from layoutalg.verify.trusted.verdict import Status, worst

_EXIT_STATUS = {Status.PROVED: 0, Status.REFUTED: 1, Status.UNKNOWN: 3}
_LONGEST_ALARM_SECONDS = 10**8
app = new_app()


@contextmanager
def _enforced(budget: Budget) -> Iterator[Budget]:
    """One step of a stranger's file can hold any amount of arithmetic, so an alarm looks at the budget."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield budget
        return
    before = signal.signal(signal.SIGALRM, lambda *_: budget.check())
    signal.setitimer(signal.ITIMER_REAL, min(budget.remaining + 0.1, _LONGEST_ALARM_SECONDS), 1)
    try:
        yield budget
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@app.command()
def replay_certificates(
    files: Annotated[
        list[str],
        typer.Argument(metavar="CERTIFICATE", help="A file that `layoutalg check --certificate` saved."),
    ],
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Time limit for each proof.")] = 60,
) -> None:
    """Re-check saved proofs, step by step and with no search.

    Exit status: 0 all accepted, 1 one rejected, 2 not a certificate file, 3 out of time.
    """
    statuses = []
    for file, records in [(file, read_records(file)) for file in files]:
        for number, record in enumerate(records, 1):
            try:
                with _enforced(Budget.from_timeout(timeout)) as budget:
                    verdict = replay(record, budget)
            except Rejected as error:
                status, line = Status.REFUTED, f"REJECTED {file} #{number}: {error}"
            else:
                label = "accepted" if verdict else "UNKNOWN "
                status, line = verdict.status, f"{label} {file} #{number}: {verdict.claim} {verdict.reason}"
            statuses.append(status)
            print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.rstrip()))
    raise typer.Exit(_EXIT_STATUS[worst(statuses)])
