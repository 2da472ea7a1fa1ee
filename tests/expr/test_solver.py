"""The SMT-LIB encodings against plain integers, and the life of the z3 process."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from hypothesis import given

from layoutalg.expr import solver
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import all_of, equal, power_of_two
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.smtlib import Encoding, Problem
from layoutalg.expr.terms import Symbol, lookup
from tests.support.trees import SYMBOLS, X, Y, built, generators, random_points, random_test, value_of

x, y, z = (symbol.expr for symbol in SYMBOLS)
ENCODINGS = [Encoding(False, 10), Encoding(True, 10)]
# Its smallest known solution has 16 digits.
TOO_HARD = Problem([equal(x * x * x + y * y * y + z * z * z, 33)], Encoding())


def solve(conditions, encoding=ENCODINGS[0]):
    return solver.solve(Problem(conditions, encoding), Budget())


def pinned(point):
    return [equal(symbol.expr, value) for symbol, value in point.items()]


@pytest.fixture
def started(monkeypatch):
    """The z3 processes that the test starts."""
    solver._stop_idle()
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1]
    )
    return processes


@given(generators)
def test_the_problem_is_solvable_at_a_point_exactly_if_the_condition_holds(rng):
    test, (point,) = random_test(rng), random_points(rng, 1, 3)
    true = built(test) if value_of(test, point) else ~built(test)
    encoding = rng.choice(ENCODINGS)
    assert solve([true, *pinned(point)], encoding) == point
    assert solve([~true, *pinned(point)], encoding) == "unsat"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("divisor", [-3, -1, 0, 1, 3])
@pytest.mark.parametrize("is_constant", [False, True])
def test_division_rounds_down_for_every_sign(encoding, divisor, is_constant):
    symbols = {Symbol.size(f"n{value}", None): value for value in range(-4, 5)}
    by = divisor if is_constant else y
    results = []
    for symbol, value in symbols.items():
        quotient, remainder = divmod(value, divisor) if divisor else (0, value)
        results += [equal(symbol.expr // by, quotient), equal(symbol.expr % by, remainder)]
    facts = pinned(symbols | {Y: divisor})
    assert isinstance(solve([*facts, all_of(results)], encoding), dict)
    assert solve([*facts, ~all_of(results)], encoding) == "unsat"


@pytest.mark.parametrize(("a", "b"), [(-4, 3), (3, -1), (-2, -3), (4, 1), (1, -5), (2**70, 5)])
def test_an_xor_is_exact_if_narrow_and_never_wrong(a, b):
    facts, encoding = pinned({X: a, Y: b}), Encoding(xor_bits=2)
    assert solve([*facts, equal(x ^ y, a ^ b)], encoding) == {X: a, Y: b}
    is_narrow = min(a, b) >= -4 and max(a, b) < 4
    assert (solve([*facts, ~equal(x ^ y, a ^ b)], encoding) == "unsat") == is_narrow


@pytest.mark.parametrize(
    ("table", "at", "value"), [((7,), -9, 7), ((7, -8), -1, 7), ((7, -8, 9), 1, -8), ((7, -8), 5, -8)]
)
def test_a_table_reads_its_nearer_end_outside(table, at, value):
    assert solve([equal(x, at), equal(y, lookup(table, x))]) == {X: at, Y: value}
    assert solve([equal(x, at), ~equal(lookup(table, x), value)]) == "unsat"


def test_powers_of_two_end_where_python_says():
    assert solve([power_of_two(x), x > 2**61]) == {X: 2**62}
    assert solve([power_of_two(x), x > 2**62]) == "unsat"


def test_names_that_mean_something_in_smtlib_are_harmless():
    symbols = [Symbol.size(name) for name in ("v1", "v0", "(assert false)", "bitxor", "größe")]
    point = {symbol: -place for place, symbol in enumerate(symbols)}
    assert solve(pinned(point)) == point


def test_one_problem_leaves_nothing_behind_for_the_next(started):
    assert solve([x >= 1, x <= 0]) == "unsat"
    assert Evaluator(solve([x >= 1])).holds(x >= 1)
    assert len(started) == 1


def test_an_error_from_z3_is_not_an_answer():
    problem = Problem([x >= 1, x <= 0], Encoding())
    problem.text = problem.text.replace("(check-sat)", "(assert nonsense)(check-sat)")
    assert solver.solve(problem, Budget()) == "unknown"
    assert solve([x >= 1, x <= 0]) == "unsat"


def test_a_hard_problem_ends_with_the_budget():
    assert solver.solve(TOO_HARD, Budget(units=10_000)) == "unknown"
    assert solver.solve(TOO_HARD, Budget(units=0)) == "unknown"


@pytest.mark.skipif(sys.platform == "win32", reason="uses signals")
def test_a_z3_that_overruns_is_killed(started):
    assert solve([x >= 1, x <= 0]) == "unsat"
    started[0].send_signal(signal.SIGSTOP)
    assert solver.solve(TOO_HARD, Budget.from_timeout(0.2)) == "unknown"
    assert started[0].returncode == -signal.SIGKILL
    assert solve([x >= 1, x <= 0]) == "unsat"


def test_the_work_on_a_problem_does_not_depend_on_earlier_problems():
    problem, results = Problem([x * y >= 8, x <= 2], Encoding()), set()
    for _ in range(3):
        budget = Budget()
        results.add((str(solver.solve(problem, budget)), budget.spent))
        solver.solve(TOO_HARD, Budget(units=2000))
    assert len(results) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads a child's processor time")
def test_the_safety_stop_goes_by_processor_time(started, monkeypatch):
    assert solve([x >= 1, x <= 0]) == "unsat"
    monkeypatch.setattr(solver, "_SAFETY_FACTOR", 0)
    monkeypatch.setattr(solver, "_SAFETY_SECONDS", 0.2)
    started[0].send_signal(signal.SIGSTOP)  # as on a machine with no core to spare
    threading.Timer(0.5, started[0].send_signal, [signal.SIGCONT]).start()
    assert solve([x >= 1, x <= 0]) == "unsat"
    assert solver.solve(TOO_HARD, budget := Budget()) == "unknown"
    assert list(budget.stops) == [solver.OVERRAN]


@pytest.mark.skipif(sys.platform == "win32", reason="uses signals")
def test_an_interrupt_stops_z3(started):
    assert solve([x >= 1, x <= 0]) == "unsat"
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
            solver.solve(TOO_HARD, Budget())
    finally:
        signal.signal(signal.SIGINT, before)
    assert started[0].returncode == -signal.SIGKILL


@pytest.mark.skipif(sys.platform == "win32", reason="uses signals")
def test_no_z3_outlives_its_program():
    script = """
from layoutalg.expr import budget
from layoutalg.expr import smtlib
from layoutalg.expr import solver
solver.solve(smtlib.Problem([], smtlib.Encoding()), budget.Budget())
print(*(process.pid for idle in solver._idle.values() for process in idle))
"""
    pid = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
