"""z3, run as a child process.

z3 counts its own work (`rlimit`), and starts afresh for each problem, so the same problem and allowance
always get the same answer. It does not count everything on nonlinear problems, but a process can always be
killed. That also keeps the user's time limit, and lets Ctrl-C end a run at once.
"""

import atexit
import contextlib
import math
import os
import re
import subprocess
import threading
import time
from functools import cache
from pathlib import Path
from typing import Literal

from layoutalg.errors import LayoutError
from layoutalg.expr.budget import TIME_PASSED, UNITS_PER_SECOND, WORK_SPENT, Budget
from layoutalg.expr.smtlib import Problem
from layoutalg.expr.terms import Symbol

# z3's default tactic changes method by the wall clock, and this one does not.
COUNTED_TACTIC = "(then simplify propagate-values solve-eqs (using-params simplify :som true) smt)"
GAVE_UP = "z3 gave up."
OVERRAN = "z3 overran its allowance of work, and was stopped by its processor time."

_RLIMIT_PER_UNIT = 50
_UNITS_TO_START = 600
_SAFETY_FACTOR, _SAFETY_SECONDS = 10, 2
_MEMORY_MEGABYTES = 2048
# With these, glibc keeps z3's tables between problems, and `(reset)` takes 5 ms in place of 23.
_KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
_VALUE = re.compile(r"\((v\d+)\s+(\(-\s+)?(\d+)")
_COEFFICIENT = re.compile(r"\(\* (?:\(- )?(\d+)")
_idle: dict[int, list["subprocess.Popen[str]"]] = {}  # by process id: a fork must not share its parent's


@cache
def _executable() -> str:
    from importlib import metadata

    for file in metadata.files("z3-solver") or ():
        if file.name in ("z3", "z3.exe"):
            return str(file.locate())
    raise LayoutError("the z3 program of the z3-solver package is missing; reinstall that package")


def solve(
    problem: Problem, budget: Budget, tactic: str = COUNTED_TACTIC
) -> dict[Symbol, int] | Literal["unsat", "unknown"]:
    """A solution, "unsat" if there is none, or "unknown", with the reason in `budget.stops`."""
    budget.charge(_UNITS_TO_START + len(problem.text) // 10)
    rate = _rlimit_per_unit(problem)
    rlimit = int(min(budget.remaining * rate, 2**32 - 1))
    if not (rlimit and budget.seconds_left):  # to z3, a limit of 0 is no limit
        budget.stop(WORK_SPENT if budget.seconds_left else TIME_PASSED)
        return "unknown"
    body = problem.text.removesuffix("(check-sat)")
    process, is_done = _take_process(), threading.Event()
    safety = _SAFETY_SECONDS + _SAFETY_FACTOR * rlimit / rate / UNITS_PER_SECOND
    watchdog = threading.Thread(target=_watch, args=(process, budget, safety, is_done), daemon=True)
    answer, values, used, is_reusable = "", "", rlimit, False
    try:
        watchdog.start()
        answer = _ask(process, f"(reset)(set-option :rlimit {rlimit}){body}(check-sat-using {tactic})")
        counted = re.fullmatch(r"\(:rlimit (\d+)\)", _ask(process, "(get-info :rlimit)"))
        used = min(int(counted[1]), rlimit) if counted else rlimit
        if answer == "sat" and problem.symbols:
            values = _ask(process, f"(get-value ({' '.join(problem.names[s] for s in problem.symbols)}))")
        is_done.set()
        watchdog.join()  # or it might kill the process under its next user
        is_reusable = True
    except (OSError, EOFError):
        answer = ""
    finally:
        is_done.set()
        if is_reusable:
            _idle[os.getpid()].append(process)
        else:
            _stop(process)
    budget.charge(math.ceil(used / rate))
    if answer == "unsat":
        return "unsat"
    if answer != "sat":
        if not {TIME_PASSED, OVERRAN} & budget.stops.keys():
            budget.stop(WORK_SPENT if answer and used == rlimit else GAVE_UP)
        return "unknown"
    try:
        found = {name: int(digits) * (-1 if minus else 1) for name, minus, digits in _VALUE.findall(values)}
        return {symbol: found[problem.names[symbol]] for symbol in problem.symbols}
    except (KeyError, ValueError):  # an error in place of the values, or more digits than Python reads
        budget.stop(GAVE_UP)
        return "unknown"


def _rlimit_per_unit(problem: Problem) -> float:
    """z3 counts a pivot as one step, but its cost grows with the square of the coefficients' length."""
    digits = max(map(len, _COEFFICIENT.findall(problem.text)), default=0)
    return _RLIMIT_PER_UNIT / max(1, digits / 5) ** 2


def _watch(process: "subprocess.Popen[str]", budget: Budget, safety: float, is_done: threading.Event) -> None:
    """Kills z3 at the user's time limit, or when it has had `safety` seconds of processor time."""
    end = _processor_seconds(process.pid) + safety
    while budget.seconds_left and (left := end - _processor_seconds(process.pid)) > 0:
        if is_done.wait(min(left, budget.seconds_left)):
            return
    if not is_done.is_set():
        budget.stop(OVERRAN if budget.seconds_left else TIME_PASSED)
        process.kill()


def _processor_seconds(pid: int) -> float:
    """Where the system does not tell, the wall clock stands in."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    except (OSError, IndexError):
        return time.monotonic()


def _take_process() -> "subprocess.Popen[str]":
    idle = _idle.setdefault(os.getpid(), [])
    with contextlib.suppress(IndexError):
        while (process := idle.pop()).poll() is not None:
            _stop(process)
        return process
    return subprocess.Popen(
        [_executable(), "-in", f"-memory:{_MEMORY_MEGABYTES}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=_KEEP_MEMORY | dict(os.environ),
    )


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
