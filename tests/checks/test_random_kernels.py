"""Random kernels against a simulator that shares no code with layoutalg.

`python -m tests.tools.campaign --kernels 1 --family F --first SEED --verbose` prints one as a file to run.
"""

import dataclasses
from collections import Counter

import pytest

import layoutalg as la
from layoutalg.checks.report import Finding
from layoutalg.verify.trusted.verdict import Status
from tests.support.random_kernels import FAMILIES, random_sketch
from tests.support.simulator import Simulation
from tests.support.sketches import (
    AsyncLoad,
    Barrier,
    Fence,
    Goal,
    Load,
    Sketch,
    Store,
    When,
    Window,
)
from tests.support.trials import CONFIRMED_BY, trial

SIZES = {"m": 1, "n": 2, "k": 0}
FETCH, PUT, COPY = Load("x", "source"), Store("mine", "x"), AsyncLoad("mine", "source")
TAKE, WRITE = Load("y", "other"), Store("result", "y")


def swap(*body, blocks="1", **windows):
    """Two threads are to swap two elements."""
    usual = [
        Window("source", "src", "0", "2", "0", "generic"),
        Window("result", "dst", "0", "2", "0", "generic"),
        Window("mine", "lds", "0", "2", "0", "lds"),
        Window("spare", "lds", "2", "2", "0", "lds"),
        Window("other", "lds", "0", "2", "0", "lds", partition="1 - t"),
    ]
    opened = [dataclasses.replace(window, **windows.get(window.name, {})) for window in usual]
    goal = Goal("dst", "2", "c", "src[1 - c]", "read=lambda r, c: 1 - c")
    return Sketch(2, 1, [blocks, "1"], [*opened, *body], goal, {"src": "2", "dst": "3"}, 4, SIZES, [])


RIGHT = [FETCH, PUT, Barrier(), TAKE, WRITE]
BY_HAND = {
    "right": (swap(*RIGHT), set()),
    "one value twice": (swap(*RIGHT, blocks="2"), set()),
    "no barrier": (swap(FETCH, PUT, TAKE, WRITE), {"lds race", "unwritten read", "wrong output"}),
    "overwritten too soon": (swap(*RIGHT, Store("mine", "y")), {"lds race", "wrong output"}),
    "two values": (swap(*RIGHT, Barrier(), PUT, Store("other", "x")), {"lds race"}),
    "divergent": (swap(*RIGHT, When("t == 0", [Barrier()])), {"divergent barrier"}),
    "skipped by all": (swap(*RIGHT, When("bx == 1", [Barrier()])), set()),
    "unwritten": (swap(*RIGHT, other={"origin": "2"}), {"unwritten read", "wrong output"}),
    "waited for": (swap(COPY, Fence(0), Barrier(), TAKE, WRITE), set()),
    "in order": (swap(COPY, AsyncLoad("spare", "source"), Fence(1), Barrier(), TAKE, WRITE), set()),
    "not waited for": (swap(COPY, Barrier(), TAKE, WRITE), {"lds race", "unwritten read"}),
    "one too few": (swap(COPY, Fence(1), Barrier(), TAKE, WRITE), {"lds race", "unwritten read"}),
    "waited for too late": (swap(COPY, Barrier(), Fence(0), TAKE, WRITE), {"lds race", "unwritten read"}),
    "its own, too soon": (swap(COPY, Load("z", "mine"), Fence(0), *RIGHT), {"lds race", "unwritten read"}),
    "stray": (swap(*RIGHT, result={"origin": "1"}), {"stray write", "missing output", "wrong output"}),
    "outside": (swap(*RIGHT, source={"origin": "1"}), {"out of bounds", "wrong output"}),
    "blocks": (swap(*RIGHT, Load("z", "result"), blocks="2"), {"race"}),
    "hidden": (swap(*RIGHT[:-1], Store("result", "y + bx"), WRITE, blocks="2"), {"overwritten race"}),
    "atomic": (swap(*RIGHT[:-1], Store("result", "y", True), blocks="2"), {"wrong output"}),
    "another type": (swap(*RIGHT, mine={"dtype": "float64"}), {"other type", "wrong output"}),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_the_simulator_finds_just_the_faults_that_are_there(name):
    sketch, faults = BY_HAND[name]
    assert Simulation(sketch, SIZES).faults.keys() - {"overhang"} == faults


@pytest.mark.parametrize("name", BY_HAND)
def test_kernels_with_known_faults(name):
    assert trial(BY_HAND[name][0])[1] == []


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "traffic"])
def test_a_kernel_without_damage_is_right(family):
    for seed in range(4 * FAMILIES[family]):
        sketch = random_sketch(seed, 0, family)
        assert not Simulation(sketch, {"m": 2, "n": 4 * (sketch.step // 2 + 1), "k": 3}, [2, 0]).harm


def saying(name, status):
    def check(launch, **setting):
        report = la.check(launch, **setting)
        return dataclasses.replace(report, findings=(Finding(name, "requirement", status, ""),))

    return check


def test_a_false_proof_is_noticed():
    assert "FALSE PROOF" in trial(BY_HAND["no barrier"][0], saying("result", Status.PROVED))[1][0]


@pytest.mark.parametrize("name", CONFIRMED_BY)
def test_a_false_refutation_is_noticed(name):
    assert "FALSE REFUTATION" in trial(BY_HAND["right"][0], saying(name, Status.REFUTED))[1][0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rounds", [1, pytest.param(5, marks=pytest.mark.campaign)])
def test_random_kernels_get_no_false_verdict(family, rounds):
    statuses, count = Counter(), rounds * (FAMILIES[family] + 2)
    for seed in range(5 * count):
        status, disagreements = trial(random_sketch(seed, family=family))
        assert not disagreements, seed
        statuses[status] += 1
        if statuses.total() >= count and min(statuses["proved"], statuses["refuted"]) >= rounds:
            return
    pytest.fail(f"too few kernels are decided: {statuses}")
