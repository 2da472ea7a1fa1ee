"""z3, run as a child process.

z3 can overrun its own time limit on nonlinear problems. A process can always be killed, so the
user's limit holds and Ctrl-C ends a run at once.
"""

import atexit
import contextlib
import os
import re
import subprocess
import threading
from functools import cache
from typing import Literal

from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget
from layoutalg.expr.smtlib import Problem
from layoutalg.expr.terms import Symbol

_MEMORY_MEGABYTES = 2048
_VALUE = re.compile(r"\((v\d+)\s+(\(-\s+)?(\d+)")
_idle: dict[int, list["subprocess.Popen[str]"]] = {}  # by process id: a fork must not share its parent's


@cache
def _executable() -> str:
    from importlib import metadata

    for file in metadata.files("z3-solver") or ():
        if file.name in ("z3", "z3.exe"):
            return str(file.locate())
    raise LayoutError("the z3 program of the z3-solver package is missing; reinstall that package")


def solve(problem: Problem, budget: Budget) -> dict[Symbol, int] | Literal["unsat", "unknown"]:
    """A solution, "unsat" if there is none, or "unknown"."""
    if not budget.remaining:
        return "unknown"
    process = _take_process()
    killer = threading.Timer(min(budget.remaining, threading.TIMEOUT_MAX), process.kill)
    killer.start()
    is_reusable = False
    try:
        answer = _ask(process, _in_fresh_scope(problem, budget))
        values = ""
        if answer == "sat" and problem.symbols:
            values = _ask(process, f"(get-value ({' '.join(problem.names[s] for s in problem.symbols)}))")
        is_reusable = True
    except (OSError, EOFError):
        return "unknown"
    finally:
        killer.cancel()
        if is_reusable and budget.remaining:
            _idle[os.getpid()].append(process)
        else:
            _stop(process)
    if answer != "sat":
        return "unsat" if answer == "unsat" else "unknown"
    try:
        found = {name: int(digits) * (-1 if minus else 1) for name, minus, digits in _VALUE.findall(values)}
        return {symbol: found[problem.names[symbol]] for symbol in problem.symbols}
    except (KeyError, ValueError):  # an error in place of the values, or more digits than Python reads
        return "unknown"


def _in_fresh_scope(problem: Problem, budget: Budget) -> str:
    """`(reset)` would cost more than most problems. The default tactic solves as if there were no scopes."""
    body = problem.text.removeprefix("(set-logic ALL)").removesuffix("(check-sat)")
    milliseconds = min(max(1, int(800 * budget.remaining)), 2**31)  # early, to spare the process if it obeys
    return f"(pop)(push)(set-option :timeout {milliseconds}){body}(check-sat-using default)"


def _take_process() -> "subprocess.Popen[str]":
    idle = _idle.setdefault(os.getpid(), [])
    with contextlib.suppress(IndexError):
        while (process := idle.pop()).poll() is not None:
            _stop(process)
        return process
    process = subprocess.Popen(
        [_executable(), "-in", f"-memory:{_MEMORY_MEGABYTES}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    assert process.stdin
    process.stdin.write("(push)")
    return process


def _ask(process: "subprocess.Popen[str]", commands: str) -> str:
    """All that z3 prints in reply, so that an error before an answer spoils that answer."""
    assert process.stdin and process.stdout
    process.stdin.write(f'{commands}\n(echo "end")\n')
    process.stdin.flush()
    reply = ""
    while (line := process.stdout.readline()).strip() != "end":
        if not line:
            raise EOFError
        reply += line
    return reply.strip()


def _stop(process: "subprocess.Popen[str]") -> None:
    process.kill()
    with contextlib.suppress(OSError), process:  # closes the pipes and waits
        pass


@atexit.register
def _stop_idle() -> None:
    for process in _idle.pop(os.getpid(), []):
        _stop(process)
