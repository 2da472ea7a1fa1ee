"""The `layoutalg` process: its streams, its signals and how it ends.

Status 1 means "refuted", and Python and Typer both give it for other failures, so every way out passes here.
Nothing slow is imported before Ctrl-C is in hand.
"""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

INTERNAL_ERROR = 70
INTERRUPTED = 130
PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Given `arguments`, it leaves the process as it is."""
    presses: list[int] = []
    try:
        if arguments is not None:
            return _run(arguments, presses)
        _watch_for_ctrl_c(presses)
        _open_streams()
        status = _run(sys.argv[1:], presses)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # nothing is left to tidy
    except BaseException as error:
        if not presses and not isinstance(error, KeyboardInterrupt):
            raise
        status = INTERRUPTED
    if arguments is None:
        _drop_unwritten_output()
    return INTERRUPTED if presses else status


def _run(arguments: Sequence[str], presses: list[int]) -> int:
    from layoutalg.cli.commands import dispatch
    from layoutalg.cli.output import BAD_INPUT, refuse
    from layoutalg.errors import LayoutError

    status = BAD_INPUT
    try:
        done = dispatch(*arguments)
        sys.stdout.flush()
        return done
    except BrokenPipeError:
        return PIPE_CLOSED
    except LayoutError as error:
        refusal = error
    except MemoryError:
        refusal = LayoutError("there is not enough memory for this input")
    except OSError as error:
        refusal = LayoutError(f"the command could not finish: {error}")
    except Exception:
        from traceback import format_exc

        status, refusal = (
            INTERNAL_ERROR,
            LayoutError("this is a bug in layoutalg", *format_exc().splitlines()),
        )
    if not presses:
        with suppress(OSError):
            refuse(refusal)
    return status


def _watch_for_ctrl_c(presses: list[int]) -> None:
    """An import can turn KeyboardInterrupt into another error, and a finaliser can swallow it."""
    owner, usual_hook = os.getpid(), sys.unraisablehook

    def interrupt(number: int, _: object) -> None:
        if os.getpid() != owner:  # a worker that has only just been forked
            os._exit(INTERRUPTED)
        presses.append(number)
        raise KeyboardInterrupt

    sys.unraisablehook = lambda lost: os._exit(INTERRUPTED) if presses else usual_hook(lost)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, interrupt)


def _open_streams() -> None:
    """A stream that the shell closed must not leave its number to the next file that is opened."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            if name == "stdout":  # as if its reader had left
                reading, opened = os.pipe()
                os.close(reading)
            else:
                opened = os.open(os.devnull, os.O_RDWR)
            os.dup2(opened, number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))
        if number and hasattr(stream := getattr(sys, name), "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def _drop_unwritten_output() -> None:
    """Python flushes both streams as it exits, which must not fail once more."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
