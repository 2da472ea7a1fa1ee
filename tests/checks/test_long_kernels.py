"""Kernels with too many accesses for a claim about each pair."""

from collections import Counter

import pytest

import layoutalg as la
from layoutalg.checks import launches
from layoutalg.expr.budget import Budget
from tests.support.certificates import replayed
from tests.support.long import rounds
from tests.tools import campaign


def test_the_work_on_unrolled_rounds_grows_linearly(monkeypatch):
    spent = []
    for count in (13, 39):
        budget = Budget()
        monkeypatch.setattr(Budget, "from_timeout", lambda _, budget=budget: budget)
        assert la.check(rounds(count))
        spent.append(budget.spent)
    assert spent[1] < 3.5 * spent[0]


@pytest.mark.campaign
@pytest.mark.parametrize("how", [{"blocks": la.symbols("B")}, {"is_specified": False}])
def test_a_long_kernel_is_proved_and_replays(how):
    assert (report := la.check(rounds(17, **how))) and replayed(report)


@pytest.mark.campaign
@pytest.mark.parametrize("fault", ["source", "destination", "no store", "first barrier", "second barrier"])
def test_a_fault_in_one_round_of_many_is_refuted(fault):
    assert la.check(rounds(17, fault=fault)).status == "refuted"


@pytest.mark.campaign
def test_random_kernels_that_are_taken_for_long_ones(monkeypatch):
    totals = Counter()
    monkeypatch.setattr(launches, "_ACCESSES_FOR_LABELS", 0)
    monkeypatch.setattr(launches, "_ACCESSES_FOR_EXECUTION", 0)
    for seed in range(12):
        counts, disagreements = campaign.run_kernel(seed, None)
        assert not disagreements
        totals += counts
    assert any(status == "proved" for _, status in totals)
