"""Verdicts on kernels that compute, copy asynchronously, retype LDS or load their indices."""

import functools
import math

import ml_dtypes
import numpy as np
import pytest

import layoutalg as la
from layoutalg.expr.budget import Budget
from layoutalg.kernels import PipelinedGemm
from layoutalg.program.dtypes import _FLOAT_RANGES, holds, numpy_dtype
from layoutalg.verify.trusted.kernel.reals import Reals
from tests.checks.test_kernel_rules import TWICE, checked, constant, copying, row
from tests.support.judge import finding, requirements

N = la.symbols("N")


def rows(data, number, count, space="global"):
    return row(data, 64 * number, length=64 * count, space=space)


def column_sums(src, dst, n):
    for j in range(64):
        dst[j] = sum(src[64 * i + j] for i in range(n))


def summing(start=0, stop=0, step=lambda total, tile: total + tile):
    def body(gpu, src, dst, n):
        total = constant(start)
        for i in gpu.loop(gpu.min(n, stop) if stop else n):
            total.assign(step(total, la.load_tile(rows(src, i, n))))
        la.store_tile(row(dst), total)

    return body


def last_apart(src, dst, n):
    """The same sums, but of two elements of src, which labels do not follow."""
    for j in range(64):
        dst[j] = sum(src[64 * i + j] for i in range(n - 1)) + src[64 * (n - 1) + j]


def test_what_labels_cannot_follow_is_proved_at_known_sizes_and_only_there():
    report = checked(summing(), 5, specification=last_apart)
    assert finding(report, "result").verdict.tier == "exact"
    assert "in real arithmetic" in finding(report, "theorem").summary
    report = checked(summing(), N, specification=last_apart)
    assert (requirements(report, "unknown"), report.certificate) == (["result"], None)
    assert "which is no proof" in finding(report, "result").details[-1]


@pytest.mark.parametrize(
    ("body", "smallest"),
    [
        (summing(start=1), 1),
        (summing(step=lambda total, tile: tile), 2),
        (summing(step=lambda total, tile: 2 * total + tile), 2),
        (summing(stop=40), 41),
    ],
)
def test_a_wrong_sum_is_refuted_at_its_smallest_size(body, smallest):
    assert checked(body, N, specification=column_sums).counterexample.sizes == {"N": smallest}
    assert requirements(checked(body, smallest, specification=column_sums), "refuted") == ["result"]


def test_sizes_too_large_to_execute_are_unknown_and_say_so():
    result = finding(checked(summing(), 10**7, specification=last_apart), "result")
    assert result.status == "unknown"
    assert "too large to execute" in result.details[0]


def test_terms_that_differ_are_no_alarm_unless_their_values_do():
    def reference(src, dst):
        for j in range(64):
            dst[j] = abs(src[j])

    def root(gpu, src, dst, power):
        la.store_tile(row(dst), math.prod([la.load_tile(row(src))] * power).sqrt())

    assert checked(root, 2, specification=reference).status == "unknown"
    assert checked(root, 4, specification=reference).status == "refuted"


def test_exponentials_multiply():
    def reference(src, dst):
        for j in range(64):
            dst[j] = math.exp(2 * src[j])

    def squared(gpu, src, dst, power):
        e = la.load_tile(row(src)).exp()
        la.store_tile(row(dst), math.prod([e] * power))

    assert checked(squared, 2, specification=reference).status == "proved"
    assert checked(squared, 3, specification=reference).status == "refuted"


def test_a_copy_may_not_be_computed():
    def there_and_back(gpu, src, dst):
        la.store_tile(row(dst), la.load_tile(row(src)) + 1e30 - 1e30)

    assert checked(there_and_back, specification=copying()).status == "unknown"


def test_zero_times_what_was_never_set_is_not_zero():
    def body(gpu, src, dst, n):
        unset = la.load_tile(row(gpu.lds(64, "float32"), space="lds"))
        la.store_tile(row(dst), la.load_tile(row(src)) + 0 * unset)

    assert "lds_written_first" in requirements(checked(body, 1, specification=column_sums), "refuted")


@pytest.mark.parametrize("clears", [False, True])
def test_atomic_updates_of_all_blocks_add_to_what_was_there(clears):
    def body(gpu, src, dst, n):
        la.update_tile(row(dst), la.load_tile(rows(src, gpu.block_id, n)))

    def accumulate(src, dst, n):
        for j in range(64):
            for i in range(n):
                dst[j] += src[64 * i + j]

    report = checked(body, 3, grid=3, specification=column_sums if clears else accumulate)
    assert report.status == ("refuted" if clears else "proved")


def prefetching(count, barriers=True):
    """Each thread reads what another one fetched, one round behind."""

    def body(gpu, src, dst, n):
        shared = gpu.lds(128, "float32")
        la.async_load_tile(rows(shared, 0, 2, "lds"), rows(src, 0, n))
        for i in gpu.loop(n):
            la.async_load_tile(rows(shared, (i + 1) % 2, 2, "lds"), rows(src, i + 1, n))
            gpu.async_load_fence(count)
            if barriers:
                gpu.block_sync_lds()
            back = {"partition_index": (63 - gpu.thread_id,)}
            held, out = rows(shared, i % 2, 2, "lds"), rows(dst, i, n)
            held, out = (
                la.make_tile_window(w.view, (64,), w.origin, w.distribution, **back) for w in (held, out)
            )
            la.store_tile(out, la.load_tile(held))
            gpu.block_sync_lds()
        gpu.async_load_fence()

    return body


@pytest.mark.parametrize("n", [3, N])
def test_an_asynchronous_copy_needs_a_wait_and_then_a_barrier(n):
    assert checked(prefetching(1), n, specification=copying(64 * n))
    for body in prefetching(2), prefetching(1, barriers=False):
        report = checked(body, n, specification=copying(64 * n))
        assert (
            "asynchronous copy may be unfinished"
            in finding(report, "lds_race_free").counterexample.explanation
        )


@pytest.mark.parametrize("n", [2, N])
@pytest.mark.parametrize("barrier", [False, True])
def test_lds_that_is_reused_as_another_type_races_by_its_bytes(n, barrier):
    def body(gpu, src, dst, n):
        shared = gpu.lds(64, "float32")
        la.store_tile(row(shared, space="lds"), constant(0))
        if barrier:
            gpu.block_sync_lds()
        halves = row(shared.cast("float16"), space="lds")
        la.store_tile(halves, la.load_tile(rows(src, gpu.block_id, n)))
        la.store_tile(rows(dst, gpu.block_id, n), la.load_tile(halves))

    report = checked(body, n, types=("float16", "float16"), grid=n, specification=copying(64 * n))
    assert report if barrier else requirements(report, "refuted") == ["lds_race_free"]


def gather(src, dst, ids, n):
    assert all(0 <= ids[i] < 9 for i in range(n))
    assert len(src) >= 64 * 9
    for i in range(n):
        for j in range(64):
            dst[64 * i + j] = src[64 * ids[i] + j]


def gathering(gpu, src, dst, ids, n, shift=0):
    tile = la.load_tile(row(src + 64 * ids[(gpu.block_id + shift) % n], space="generic"))
    la.store_tile(rows(dst, gpu.block_id, n), tile)


@pytest.mark.parametrize(("values", "status"), [(None, "refuted"), ((0, 10), "refuted"), ((0, 9), "proved")])
def test_an_index_from_a_table_is_in_bounds_only_by_a_promise(values, status):
    types = la.buffer("float32", 64 * 9), "float32", la.buffer("int32", N, values=values)
    report = checked(gathering, N, types=types, grid=N)
    assert report.status == status
    assert "0 <= ids[:N] < 9" in report.assumptions if report else "ids[0] = " in str(report.counterexample)


def test_a_gather_is_proved_for_every_table():
    types = "float32", "float32", "int32"
    assert checked(gathering, N, types=types, grid=N, specification=gather)
    assert checked(gathering, N, 1, types=types, grid=N, specification=gather).counterexample.sizes == {
        "N": 2
    }


def test_an_offset_must_fit_the_width_in_which_it_is_computed():
    def body(gpu, src, dst, stride):
        la.store_tile(rows(dst, gpu.block_id, 3), la.load_tile(row(src + gpu.index_t(gpu.block_id * stride))))

    assert checked(body, 2**30 - 1, grid=3)
    assert requirements(checked(body, 2**30, grid=3), "refuted") == ["fits_index_type"]


def test_a_carried_copy_is_proved_for_all_sizes():
    def body(gpu, src, dst, n):
        held = la.load_tile(rows(src, 0, n))
        for i in gpu.loop(n):
            la.store_tile(rows(dst, i, n), held)
            held.assign(la.load_tile(rows(src, i + 1, n)))

    assert checked(body, N, specification=copying(64 * N))


SMALL = PipelinedGemm((32, 32, 16), (1, 1))


def test_the_gemm_is_proved_at_ragged_sizes():
    assert la.check(SMALL.launch(33, 5, 37))


def test_a_gemm_whose_windows_stand_still_is_refuted_just_past_one_tile(monkeypatch):
    monkeypatch.setattr("layoutalg.api.move_tile_window", lambda window, step: None)
    report = la.check(SMALL.launch(*la.symbols("M N K")))
    assert finding(report, "result").counterexample.sizes == {"M": 1, "N": 1, "K": 17}


def pair_sums(src, dst):
    for j in range(64):
        dst[j] = src[j] + src[64 + j]


def wide(tile):
    return la.cast_tile("int32", tile)


@pytest.mark.parametrize(
    ("types", "formula", "status"),
    [
        (("int8", "int32"), lambda a, b: wide(a) + wide(b), "proved"),
        (("int8", "float32"), lambda a, b: wide(a) + wide(b), "proved"),
        (("int8", "int32"), lambda a, b: a + b, "refuted"),
        (("int8", "int8"), lambda a, b: (3 * a + b) - 2 * a, "proved"),
        (("int32", "int32"), lambda a, b: la.cast_tile("uint8", a + b), "refuted"),
        (("uint8", "float32"), lambda a, b: wide(a - b) + 2 * wide(b), "refuted"),
        (("int32", "int32"), lambda a, b: a + b + wide(la.cast_tile("int8", 0 * a + 300)) - 44, "proved"),
        (("float16", "float32"), lambda a, b: (a + b) * 1e-8 * 1e4 * 1e4, "unknown"),
        (("float16", "float32"), lambda a, b: (a + b) / 100000 * 1000 * 100, "unknown"),
        (("float32", "float32"), lambda a, b: (a + b) / 100000 * 1000 * 100, "proved"),
        (("float64", "float64"), lambda a, b: a * 1e300 * 1e300, "unknown"),
        (("float32", "float32"), lambda a, b: functools.reduce(lambda t, _: t * t, range(40), a), "unknown"),
    ],
)
def test_integers_wrap_and_constants_must_fit_their_types(types, formula, status):
    def body(gpu, src, dst):
        la.store_tile(row(dst), formula(*(la.load_tile(rows(src, i, 2)) for i in range(2))))

    assert checked(body, types=types, specification=pair_sums).status == status


@pytest.mark.parametrize("dtype", _FLOAT_RANGES)
def test_the_range_of_each_float_type(dtype):
    info = ml_dtypes.finfo(numpy_dtype(dtype))
    tiny, large = float(info.smallest_normal), float(info.max)
    assert [holds(dtype, x) for x in (tiny * 0.9, tiny, large)] == [False, True, True]
    assert dtype == "float64" or not holds(dtype, large * 1.01)
    assert holds(dtype, math.inf) == np.isinf(np.array(math.inf).astype(numpy_dtype(dtype)).astype(float))


def test_waves_that_store_one_input_are_no_alarm_though_it_is_overwritten_later():
    def body(gpu, x, n):
        shared = row(gpu.lds(64, "float32"), t=TWICE, space="lds")
        here = row(x, 64 * gpu.block_id, TWICE, 64 * n)
        la.store_tile(shared, la.load_tile(here))
        gpu.block_sync_lds()
        la.store_tile(here, constant(0, TWICE))

    assert checked(body, 2, types=["float32"], grid=2, block=128)
    assert checked(body, N, types=["float32"], grid=N, block=128).status == "unknown"


S = la.symbols("S", minimum=0)


def guarded_division(gpu, s):
    with gpu.when(s > 0):
        return gpu.thread_id // s


def division_in_a_loop(gpu, s):
    for i in gpu.loop(3):
        gpu.index_t(8 // (2 - i))


@pytest.mark.parametrize(
    ("divide", "is_safe"),
    [
        (lambda gpu, s: 0 // s, False),  # no term is left of it
        (lambda gpu, s: gpu.block_id % s, False),
        (lambda gpu, s: divmod(s, gpu.thread_id), False),
        (lambda gpu, s: gpu.block_id // 0, False),
        (division_in_a_loop, False),
        (lambda gpu, s: gpu.thread_id // gpu.max(s, 1) + gpu.thread_id % (-1 - s), True),
        (guarded_division, True),
    ],
)
def test_a_kernel_must_not_divide_by_zero(divide, is_safe):
    def body(gpu, src, dst, s):
        divide(gpu, s)
        la.store_tile(row(dst), la.load_tile(row(src)))

    report = checked(body, S, specification=copying())
    assert (bool(report), requirements(report, "refuted")) == (
        is_safe,
        [] if is_safe else ["obligations_met"],
    )
    assert is_safe or "test_computing.py:" in str(report)


def test_the_grid_must_not_divide_by_zero():
    report = checked(lambda gpu, src, dst: la.load_tile(row(src)) and None, grid=64 // S)
    assert (requirements(report, "refuted"), report.counterexample.sizes) == (["views_exist"], {"S": 0})


@pytest.mark.parametrize(
    "remake",
    [
        lambda tile: la.cast_tile("float32", tile),
        lambda tile: la.tile_elementwise(np.positive, tile),
        lambda tile: la.get_slice_tile(tile, (0,), (64,)),
    ],
)
def test_a_tile_that_leaves_its_guard_is_never_proved(remake):
    def body(gpu, src, dst):
        loaded, tile = la.load_tile(row(src)), constant(0)
        with gpu.when(gpu.thread_id < 9):
            tile = remake(loaded)
        la.store_tile(row(dst), tile)

    assert "traced" in requirements(checked(body, specification=copying()), "unknown")


def test_a_guarded_prefetch_is_traced_at_a_known_count_beside_a_dead_tile():
    def body(gpu, src, dst, n):
        total, ahead = constant(0), la.load_tile(rows(src, 0, n))
        with gpu.when(gpu.thread_id < 9):
            dead = total + 1
        for i in gpu.loop(n):
            total += ahead
            with gpu.when(i + 1 < n):
                ahead.assign(la.load_tile(rows(src, i + 1, n)))
        la.store_tile(row(dst), total)
        del dead

    assert checked(body, 3, specification=column_sums)


@pytest.mark.parametrize(
    ("extra", "status"),
    [
        (lambda t: t - t, "proved"),
        (lambda t: (t - t) / t, "unknown"),
        (lambda t: 0 * (1 / t), "unknown"),
        (lambda t: 1 / t - 1 / t, "unknown"),
    ],
)
def test_a_division_that_cancels_out_may_still_be_by_zero(extra, status):
    def doubled(src, dst):
        for j in range(64):
            dst[j] = 2 * src[j]

    @la.kernel
    def body(gpu, src, dst):
        tile = la.load_tile(rows(src, 0, 1))
        la.store_tile(rows(dst, 0, 1), tile + tile + extra(tile))

    assert (
        la.check(body.launch("float32", "float32", grid=1, block=64, specification=doubled)).status == status
    )


def test_a_matrix_product_with_zero_does_not_drop_a_division():
    reals = Reals(Budget())
    x, zero = reals.input("x", 0, "float32"), reals.number(0, "float32")

    def times_zero(term):
        return reals.multiply_add(*(np.array([[each]]) for each in (term, zero, zero)), "float32").item().sum

    assert times_zero(x) == {}
    assert times_zero(reals.of("divide", [reals.number(1, "float32"), x])) is None
