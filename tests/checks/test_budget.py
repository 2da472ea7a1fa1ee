"""Verdicts depend on counted work alone, and a budget or a clock that runs out gives a true "unknown"."""

import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import layoutalg as la
from layoutalg import limits, verify
from layoutalg.expr import budget as budgets
from layoutalg.expr.budget import TIME_PASSED, WORK_SPENT, Budget, Exhausted
from layoutalg.verify.search.decide import decide
from layoutalg.verify.trusted import properties
from proofs import theorems

A, B, C = la.symbols("A B C")
strided = la.make_naive_tensor_descriptor
ROWS = strided((A, B), (C, 1))
FERMAT = strided((2, 2), (A**3 + B**3, C**3))  # injective, by a theorem that no method here knows


def sliced(count):
    sizes = la.symbols(" ".join(f"s{n}" for n in range(count)))
    d = la.make_naive_tensor_descriptor_packed(sizes[:1])
    for cut in sizes[1:]:
        (length,) = d.get_lengths()
        d = la.transform_tensor_descriptor(d, [la.make_slice_transform(length, cut, length)], [(0,)], [(0,)])
    return d


def window(d, space="global"):
    encoding = la.TileDistributionEncoding((1,), ((8,), (8, 4)), ((1, 2),), ((0, 0),), (2,), (1,))
    t = la.make_static_tile_distribution(encoding)
    return la.make_tile_window(la.make_tensor_view("float16", d, space), (8, 32), (0, 0), t)


def copy(gpu, src, dst, rows):
    source, target = (window_of(pointer, rows, gpu.block_id) for pointer in (src, dst))
    la.store_tile(target, la.load_tile(source))


def window_of(pointer, rows, block):
    view = la.make_tensor_view(pointer, la.make_naive_tensor_descriptor_packed((rows, 32)), "global")
    return la.make_tile_window(view, (8, 32), (8 * block, 0), window(ROWS).distribution)


SUBJECTS = {
    "slices": lambda: (sliced(4), ()),
    "rows": lambda: (ROWS, ("injective",)),
    "window": lambda: (window(ROWS), ("aligned",)),
    "lds window": lambda: (window(strided((8, 32), (256, 1)), "lds"), ("conflict_free",)),
    "launch": lambda: (la.kernel(copy).launch("float16", "float16", A, grid=(A + 7) // 8, block=64), ()),
}


def set_clock(monkeypatch, read):
    monkeypatch.setattr(budgets, "time", SimpleNamespace(monotonic=read))


def check_within(monkeypatch, budget, subject, required):
    monkeypatch.setattr(Budget, "from_timeout", lambda _: budget)
    return la.check(subject, require=required)


def test_an_allowance_is_bounded_by_its_budget_and_spends_it():
    budget = Budget(units=100)
    first, second = budget.allow(70), budget.allow(70)
    first.spend(60)
    assert (budget.remaining, first.remaining, second.remaining) == (40, 10, 40)
    with pytest.raises(Exhausted, match=WORK_SPENT):
        second.spend(50)


@pytest.mark.parametrize(
    ("launch", "assumption"), [(theorems.image_to_column, "C % 8 == 0"), (theorems.permute, "W % 2 == 0")]
)
def test_the_kernels_are_proved_without_a_clock(monkeypatch, launch, assumption):
    set_clock(monkeypatch, lambda: pytest.fail("the clock was read"))
    assert la.check(launch().assuming(assumption))


def test_the_work_is_the_same_in_every_process():
    script = """
from tests.checks.test_budget import *
for question in map(properties.injective, (ROWS, ROWS.assuming("C >= B"), FERMAT)):
    budget = Budget(units=60_000)
    print(decide(question, budget), budget.spent)
"""
    outputs = [
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in ("1", "2")
    ]
    assert outputs[0] == outputs[1]
    assert all(status in outputs[0] for status in (b"refuted:", b"proved:", b"unknown:"))


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_budget_that_ends_anywhere_gives_the_right_status_or_unknown(monkeypatch, name):
    subject, required = SUBJECTS[name]()
    full = check_within(monkeypatch, whole := Budget(), subject, required)
    reports = [
        check_within(monkeypatch, Budget(units=whole.spent * 0.5**halvings), subject, required)
        for halvings in range(1, 16)
    ]
    assert {report.status for report in reports} <= {full.status, "unknown"}
    assert WORK_SPENT in str(reports[-1]) and not any(TIME_PASSED in str(report) for report in reports)


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_time_limit_that_passes_anywhere_gives_the_right_status_or_unknown(monkeypatch, name):
    subject, required = SUBJECTS[name]()
    status = la.check(subject, require=required).status
    for readings in (3**power for power in range(9)):
        clock = itertools.count()
        set_clock(monkeypatch, lambda clock=clock, readings=readings: 100 * (next(clock) >= readings))
        report = la.check(subject, require=required, timeout=10)
        assert report.status == status or (report.status == "unknown" and TIME_PASSED in str(report))


def test_work_stops_at_the_time_limit(monkeypatch):
    budget, now = Budget.from_timeout(10), [budgets.time.monotonic()]
    set_clock(monkeypatch, lambda: now[0] + budget.spent / 50)  # the limit passes at 500 units
    check_within(monkeypatch, budget, ROWS, ["injective"])
    assert 500 <= budget.spent < 1000


def test_a_condition_that_is_read_late_has_the_time_that_the_question_left(monkeypatch):
    now = [0]
    set_clock(monkeypatch, lambda: now[0])
    verdict = verify.injective(ROWS, timeout=10)
    now[0] = 1000
    assert verdict.condition == (C >= B)


def test_a_long_timeout_buys_more_work(monkeypatch):
    set_clock(monkeypatch, lambda: 0)
    monkeypatch.setattr("layoutalg.verify.search.tiers.LONG", 10_000)
    monkeypatch.setattr("layoutalg.verify.search.tiers.BRIEF", 5_000)
    spent = []
    for budget in map(Budget.from_timeout, (None, 5, 40)):
        assert decide(properties.injective(FERMAT), budget).reason.endswith(WORK_SPENT)
        spent.append(budget.spent)
    assert spent[0] == spent[1] < spent[2] / 2


def test_methods_that_run_dry_do_not_blame_the_budget():
    verdict = decide(properties.injective(FERMAT), Budget(), tiers=("rules",))
    assert verdict.reason.endswith("equal indices. Every method ran dry.")


def test_a_polynomial_limit_is_named(monkeypatch):
    question = properties.injective(ROWS.assuming("C >= B + A"))
    monkeypatch.setattr(limits, "MAX_POLYNOMIAL_TERMS", 0)
    assert "A polynomial grew past its limit" in decide(question, Budget(), tiers=("rules",)).reason


def test_threads_get_the_verdicts_of_one_thread():
    def ask(width):
        budget = Budget(units=30_000)
        question = properties.injective(strided((A, width), (B, 1)).assuming(f"B >= {width // 2 * 2}"))
        return str(decide(question, budget, tiers=("z3",))), budget.spent

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(2, 14))) == list(map(ask, range(2, 14)))
