"""Proofs by labels, for all sizes. Each is held against plain NumPy, and against exact execution."""

import json
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import layoutalg as la
from layoutalg.checks.theorems import with_explicit_assumptions
from layoutalg.expr.budget import LONG, Budget
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.fitting import fitted
from layoutalg.kernels import PipelinedGemm
from layoutalg.program import ir
from layoutalg.verify.search.decide import decide
from layoutalg.verify.search.tilings import tiled
from layoutalg.verify.search.trials import executed
from layoutalg.verify.trusted.kernel.labels.claims import tiles_right
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.replay import Rejected, replay
from tests.checks.test_computing import N, column_sums, rows, summing
from tests.checks.test_kernel_rules import checked, constant, row
from tests.checks.test_theorem import forged
from tests.support.gemms import Knobs, launch_of, runs_right
from tests.support.judge import finding

SHAPES = [(1, 1, 1), (33, 35, 17), (5, 64, 70), (32, 2, 48)]
RIGHT = [
    {},
    {"extra_rounds": 1},
    {"a_pads": (False, True), "b_pads": (False, True)},
    {"a_registers": "k_slot k_iter", "b_registers": "k_slot k_iter"},
    {"updates": True},
    {"updates": True, "splits": 3},
    {"guards_prefetch": 1},
]
WRONG = [
    {"extra_rounds": -1},
    {"a_step": 0},
    {"b_step": 32},
    {"a_step": 8, "b_step": 8},
    {"first_k": 1},
    {"start": 1},
    {"barrier_after_store": False},
    {"barrier_after_load": False},
    {"refills_a": False},
    {"has_tail": False},
    {"a_pads": (True, False)},
    {"c_pads": (True, False)},
    {"a_lanes": "row k_lane"},
    {"a_registers": "k_slot k_iter"},
    {"c_runs": (1, 16)},
    {"swaps_tiles": True},
    {"missing_blocks": 1},
    {"scale": 2},
    {"splits": 2},
    {"updates": True, "splits": 2, "split_overlap": 1},
    {"updates": True, "splits": 2, "extra_rounds": 1},
    {"guards_prefetch": 2},
]


def by_labels(launch):
    budget = Budget(units=LONG)
    program = tiled(with_explicit_assumptions(launch.program(), True, budget), budget)
    try:
        return bool(decide(tiles_right(Model(program, budget)), budget))
    except NotFollowed:
        return False


def is_right(launch, accumulates):
    program = launch.subs({"M": 2, "N": 3, "K": 40, "lda": 41, "ldb": 40, "ldc": 4}).program()
    return all(runs_right(launch, *shape, accumulates) for shape in SHAPES) and not executed(
        program, Budget(), {}
    )


@pytest.mark.parametrize("knobs", RIGHT + WRONG, ids=str)
def test_a_gemm_is_proved_just_if_it_is_right(knobs):
    launch = launch_of(Knobs(**knobs))
    assert (by_labels(launch), is_right(launch, "updates" in knobs)) == (knobs in RIGHT,) * 2


@pytest.mark.parametrize("updates", [False, True])
def test_a_store_is_no_update(updates):
    assert not by_labels(launch_of(Knobs(updates=updates), accumulates=not updates))


@pytest.mark.parametrize("count", [6, pytest.param(300, marks=pytest.mark.campaign)])
def test_no_mix_of_knobs_is_proved_wrongly(count):
    choose = random.Random(count)
    for _ in range(count):
        parts = choose.sample(RIGHT, 2) + choose.sample(WRONG, choose.choice((0, 1, 2)))
        knobs = Knobs(**{name: value for part in parts for name, value in part.items()})
        launch = launch_of(knobs)
        assert not by_labels(launch) or is_right(launch, knobs.updates), knobs


def test_the_built_in_gemm_is_proved_for_all_shapes_and_replays():
    report = la.check(PipelinedGemm().launch(*la.symbols("M N K lda ldb ldc")))
    assert "in real arithmetic" in finding(report, "theorem").summary
    (record,) = json.loads(report.certificate.to_json())["certificates"]
    assert replay(record, Budget())

    def shifted(program):
        first, *others = program.tiling.coordinates
        return replace(
            program, tiling=replace(program.tiling, coordinates=((first[0] + 1, *first[1:]), *others))
        )

    for edit in shifted, lambda program: replace(program, tiling=None):
        with pytest.raises(Rejected):
            replay(forged(record, edit), Budget())


def test_a_sum_in_registers_is_proved_for_all_sizes():
    assert checked(summing(), N, specification=column_sums)


@pytest.mark.parametrize(
    "step", [lambda total, tile: total - total + tile, lambda total, tile: total + total + tile]
)
def test_a_partial_sum_that_is_cancelled_or_doubled_is_not_taken_for_itself(step):
    assert checked(summing(step=step), N, specification=column_sums).status == "refuted"


def mean(src, dst, n):
    for j in range(64):
        dst[j] = sum(src[64 * i + j] for i in range(n)) / n


@pytest.mark.parametrize("more", [0, 1])
def test_a_mean_divides_by_its_count(more):
    def body(gpu, src, dst, n):
        total = constant(0)
        for i in gpu.loop(n):
            total += la.load_tile(rows(src, i, n))
        la.store_tile(row(dst), total / (n + more))

    assert checked(body, N, specification=mean).status == ("refuted" if more else "proved")


def doubled(src, dst, n):
    for i in range(n):
        dst[i] = 2 * src[i]


@pytest.mark.parametrize(
    ("stored", "loaded", "status"),
    [(0, 0, "proved"), (-1, 0, "refuted"), (0, 1, "refuted"), (0, -1, "refuted")],
)
def test_lds_that_is_masked_by_the_sizes(stored, loaded, status):
    def body(gpu, src, dst, n):
        first, shared = 64 * gpu.block_id, row(gpu.lds(64, "float32"), space="lds")
        tile = la.load_tile(row(src, first, length=n))
        with gpu.when(first + gpu.thread_id < n + stored):
            la.store_tile(shared, 2 * tile)
        gpu.block_sync_lds()
        back = {"partition_index": (63 - gpu.thread_id,)}
        held, out = (
            la.make_tile_window(w.view, (64,), w.origin, w.distribution, **back)
            for w in (shared, row(dst, first, length=n))
        )
        with gpu.when(first + 63 - gpu.thread_id < n + loaded):
            la.store_tile(out, la.load_tile(held))

    assert checked(body, N, grid=(N + 63) // 64, specification=doubled).status == status


@given(
    st.lists(st.tuples(st.integers(2, 4), st.integers(-9, 9)), max_size=3),
    st.lists(st.integers(0, 3), max_size=5),
)
def test_a_fitted_table_gives_its_values_back(digits, noise):
    values = [3]
    for length, step in digits:
        values = [value + step * digit for digit in range(length) for value in values]
    for table in values, values + noise:
        expr = fitted(table, ir.THREAD.expr)
        assert [Evaluator({ir.THREAD: t})(expr) for t in range(len(table))] == table
    assert "[" not in str(fitted(values, ir.THREAD.expr))
