"""`layoutalg replay CERTIFICATE...`"""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from layoutalg.cli.options import new_app
from layoutalg.expr.budget import UNITS_PER_SECOND, Budget, Exhausted
from layoutalg.verify.trusted.certificate import read_records
from layoutalg.verify.trusted.replay import Rejected, replay
from layoutalg.verify.trusted.verdict import Status, worst

_EXIT_STATUS = {Status.PROVED: 0, Status.REFUTED: 1, Status.UNKNOWN: 3}
app = new_app()


@contextmanager
def _enforced(budget: Budget) -> Iterator[Budget]:
    """One step of a stranger's file can hold any amount of uncounted arithmetic, so an alarm stops it."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        yield budget
        return

    def overrun(*_: object) -> None:
        budget.check()
        raise budget.stop("A step overran the budget of work, and was stopped by its processor time.")

    if budget.seconds_left == math.inf:
        timer, alarm, seconds = signal.ITIMER_PROF, signal.SIGPROF, 2 * budget.remaining / UNITS_PER_SECOND
    else:
        timer, alarm, seconds = signal.ITIMER_REAL, signal.SIGALRM, budget.seconds_left + 0.1
    before = signal.signal(alarm, overrun)
    signal.setitimer(timer, seconds, 1)
    try:
        yield budget
    finally:
        signal.setitimer(timer, 0)
        signal.signal(alarm, before)


@app.command()
def replay_certificates(
    files: Annotated[
        list[str],
        typer.Argument(metavar="CERTIFICATE", help="A file that `layoutalg check --certificate` saved."),
    ],
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="A time limit for each proof.")
    ] = None,
) -> None:
    """Re-check saved proofs, step by step and with no search.

    Exit status: 0 all accepted, 1 one rejected, 2 not a certificate file, 3 not finished.
    """
    statuses = []
    for file, records in [(file, read_records(file)) for file in files]:
        for number, record in enumerate(records, 1):
            try:
                with _enforced(Budget.from_timeout(timeout)) as budget:
                    verdict = replay(record, budget)
            except Rejected as error:
                status, line = Status.REFUTED, f"REJECTED {file} #{number}: {error}"
            except Exhausted as reason:  # the alarm rang just outside the replay
                status, line = Status.UNKNOWN, f"UNKNOWN  {file} #{number}: {reason}"
            else:
                label = "accepted" if verdict else "UNKNOWN "
                status, line = verdict.status, f"{label} {file} #{number}: {verdict.claim} {verdict.reason}"
            statuses.append(status)
            print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.rstrip()))
    raise typer.Exit(_EXIT_STATUS[worst(statuses)])
