"""Small kernels, each at one edge of what `check` decides."""

import numpy as np
import pytest

import layoutalg as la
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.verify.trusted.kernel import races, results
from layoutalg.verify.trusted.kernel.model import Model
from tests.support import relay
from tests.support.copies import copying
from tests.support.judge import finding, requirements
from tests.support.windows import distribution, line

LANES = line(64)
TWICE = distribution((2,), ((64, 1),), ((0,), (1,)), ((0,), (0,)), (1,), (1,))  # both waves hold all 64


def row(data, origin=0, t=LANES, length=64, space="global"):
    view = la.make_naive_tensor_view_packed(data, (length,), address_space=space)
    return la.make_tile_window(view, t.get_lengths(), (origin,), t)


def constant(value, t=LANES, dtype="float32"):
    return la.make_static_distributed_tensor(dtype, t, value)


def checked(body, *arguments, types=("float32", "float32"), block=64, grid=1, specification=(), **options):
    launch = la.kernel(body).launch(*types, *arguments, grid=grid, block=block, specification=specification)
    return la.check(launch, **{"timeout": 120} | options)


def copy(gpu, src, dst):
    la.store_tile(row(dst), la.load_tile(row(src)))


def test_without_a_specification_the_values_are_said_to_be_unchecked():
    report = checked(copy)
    assert report
    assert finding(report, "result").role == "note"


@pytest.mark.parametrize("through_lds", [False, True])
def test_replicas_that_compute_one_value_do_not_race(through_lds):
    def add(gpu, src, dst):
        shared = gpu.lds(64, "float32")
        tile = la.load_tile(row(src, t=TWICE))
        if through_lds:
            la.store_tile(row(shared, t=TWICE, space="lds"), la.tile_elementwise(np.add, tile, tile))
            gpu.block_sync_lds()
            tile = la.load_tile(row(shared, t=TWICE, space="lds"))
        other = la.load_tile(row(src + 64, t=TWICE))
        la.store_tile(row(dst, t=TWICE), la.tile_elementwise(np.add, tile, other))

    report = checked(add, block=128)
    assert report, report
    assert finding(report, "repeated_writes").role == "note"


def test_replicas_that_compute_from_different_elements_race():
    def add(gpu, src, dst):
        tiles = [la.load_tile(row(src + shift, t=TWICE)) for shift in (0, gpu.thread_id // 64)]
        la.store_tile(row(dst, t=TWICE), la.tile_elementwise(np.add, *tiles))

    assert requirements(checked(add, block=128), "refuted") == ["race_free"]


def test_one_number_rounded_to_two_types_is_two_values():
    def fill(gpu, src, dst):
        for block, dtype in enumerate(("int8", "float16")):
            with gpu.when(gpu.block_id == block):
                la.store_tile(row(dst), constant(1.5, dtype=dtype))

    assert requirements(checked(fill, grid=2), "refuted") == ["race_free"]


@pytest.mark.parametrize("is_read", [False, True])
def test_a_race_that_is_overwritten_matters_only_if_it_was_read(is_read):
    def scratch(gpu, src, dst, out):
        la.store_tile(row(dst, t=TWICE), la.load_tile(row(src + gpu.thread_id // 64, t=TWICE)))
        gpu.block_sync_lds()
        with gpu.when(gpu.thread_id < 64):
            if is_read:
                la.store_tile(row(out), la.load_tile(row(dst)))
            la.store_tile(row(dst), constant(0))

    report = checked(scratch, types=["float32"] * 3, block=128)
    assert requirements(report, "refuted") == ["race_free"] * is_read


def test_a_barrier_that_some_threads_skip_is_refuted():
    def diverge(gpu, src, dst):
        with gpu.when(gpu.thread_id >= 3):
            gpu.block_sync_lds()

    barriers = finding(checked(diverge), "barriers")
    assert barriers.status == "refuted"
    assert "thread 0 skips" in barriers.details[0]
    assert "thread 3 waits" in barriers.details[0]


def test_a_barrier_that_whole_blocks_skip_is_no_alarm():
    def tail(gpu, src, dst):
        with gpu.when(gpu.block_id * 64 + gpu.thread_id < 64):
            gpu.block_sync_lds()
            copy(gpu, src, dst)

    assert checked(tail, grid=2)
    assert checked(tail, grid=la.symbols("N")).status == "unknown"


def test_a_register_that_a_guard_left_unloaded_is_wrong():
    def half(gpu, src, dst):
        with gpu.when(gpu.thread_id < 32):
            tile = la.load_tile(row(src))
        la.store_tile(row(dst), tile)

    report = checked(half, specification=copying())
    assert "never loaded" in str(finding(report, "result").counterexample)


def test_lds_that_nobody_wrote_is_refuted_although_it_runs_as_zeros():
    def unwritten(gpu, src, dst):
        la.store_tile(row(dst), la.load_tile(row(gpu.lds(64, "float32"), space="lds")))

    assert requirements(checked(unwritten), "refuted") == ["lds_written_first"]


@pytest.mark.parametrize(
    ("types", "via", "status"),
    [
        (("float16", "float16"), "float32", "proved"),
        (("float32", "float16"), "float16", "proved"),
        (("float32", "float32"), "float16", "unknown"),
        (("float64", "float16"), "float32", "unknown"),
    ],
)
def test_a_conversion_that_may_round_is_not_a_copy(types, via, status):
    def convert(gpu, src, dst):
        la.store_tile(row(dst), la.cast_tile(via, la.load_tile(row(src))))

    assert checked(convert, types=types, specification=copying()).status == status


@pytest.mark.parametrize("times", [0, 1, 2])
def test_the_op_must_be_applied_once(times):
    def apply(gpu, src, dst):
        tile = la.load_tile(row(src))
        for _ in range(times):
            tile = la.tile_elementwise(np.negative, tile)
        la.store_tile(row(dst), tile)

    assert bool(checked(apply, specification=copying(op=np.negative))) == (times == 1)


@pytest.mark.parametrize("overwritten", [False, True])
def test_a_value_that_is_not_followed_is_harmless_once_overwritten(overwritten):
    def fill(gpu, src, dst):
        copy(gpu, src, dst)
        la.store_tile(row(dst), constant(5))
        if overwritten:
            copy(gpu, src, dst)

    assert checked(fill, specification=copying()).status == ("proved" if overwritten else "refuted")


def test_a_shift_in_place_is_never_proved_without_a_barrier():
    def shift(gpu, src, dst, barrier):
        tile = la.load_tile(row(src + 1))
        if barrier:
            gpu.block_sync_lds()
        la.store_tile(row(src), tile)

    specification = copying(destination="src", read=lambda i: i + 1)
    assert checked(shift, True, specification=specification)
    assert requirements(checked(shift, False, specification=specification), "refuted") == ["race_free"]


def test_atomic_updates_do_not_race_with_each_other_but_do_with_a_store():
    def accumulate(gpu, src, dst, clears):
        if clears:
            la.store_tile(row(dst), constant(0))
        la.update_tile(row(dst), la.load_tile(row(src + 64 * gpu.block_id)))

    assert checked(accumulate, False, grid=2)
    assert requirements(checked(accumulate, True, grid=2), "refuted") == ["race_free"]


@pytest.mark.parametrize("declared", [False, True])
def test_a_negative_stride_on_a_raw_pointer_is_no_alarm(declared):
    design = relay.Design(source="reversed", space="generic", declared=declared)
    assert relay.check(design, relay.make_launch(design, 5, 6))
    assert finding(relay.check(design, relay.make_launch(design, 3, la.symbols("n"))), "in_bounds").verdict


@pytest.mark.parametrize("shift", [0, 1])
def test_a_swizzled_view_is_followed_by_address_where_indices_would_mislead(shift):
    t = distribution((), ((8,), (8, 1)), ((1, 2),), ((0, 0),), (2,), (1,))

    def through(gpu, src, dst):
        def square(data, space="global"):
            return la.make_naive_tensor_view_packed(data, (8, 8), address_space=space)

        def swizzled(data):
            view = la.transform_tensor_view(
                square(data, "lds"), [la.make_xor_transform((8, 8))], [(0, 1)], [(0, 1)]
            )
            return la.make_tile_window(view, (8, 8), (0, 0), t)

        shared = gpu.lds(65, "float32")
        tile = la.load_tile(la.make_tile_window(square(src), (8, 8), (0, 0), t))
        la.store_tile(swizzled(shared + 1), tile)
        gpu.block_sync_lds()
        la.store_tile(swizzled(shared), tile)
        gpu.block_sync_lds()
        la.store_tile(
            la.make_tile_window(square(dst), (8, 8), (0, 0)), la.load_tile(swizzled(shared + shift))
        )

    assert requirements(checked(through, specification=copying()), "refuted") == ["result"] * shift


def test_a_faulty_distribution_that_does_not_reach_the_result_is_a_note():
    def narrow(gpu, src, dst):
        with gpu.when(gpu.thread_id < 32):
            la.store_tile(row(dst, t=line(32, 2)), la.load_tile(row(src, t=line(32, 2))))

    report = checked(narrow, specification=copying())
    assert report
    assert finding(report, "wave_size").role == "note"
    assert requirements(checked(narrow), "refuted") == ["wave_size"]


def test_the_block_and_lds_must_fit_the_target():
    def greedy(gpu, src, dst):
        gpu.lds(16385, "float32")

    assert requirements(checked(greedy, block=1088), "refuted") == ["block_size", "lds_fits"]


def test_a_view_over_2_gib_is_refuted():
    def far(gpu, src, dst, length):
        la.load_tile(row(src, length=length))

    assert checked(far, 2**29)
    assert "2 GiB" in str(finding(checked(far, 2**29 + 1), "fits_index_type").counterexample)


def unrolled(gpu, src, dst, rounds):
    shared = row(gpu.lds(64, "float32"), space="lds")
    for number in range(rounds):
        la.store_tile(shared, la.load_tile(row(src + 64 * number)))
        la.store_tile(row(dst + 64 * number), la.load_tile(shared))


def test_stating_claims_stops_at_the_budget():
    launch = la.kernel(unrolled).launch("float32", "float32", 2, grid=1, block=64, specification=copying(128))
    with pytest.raises(Exhausted):
        results.values_right(Model(launch.program(), Budget(units=0)))
    assert la.check(launch, timeout=120)


def test_a_long_kernel_keeps_to_the_time_limit():
    launch = la.kernel(unrolled).launch("int8", "int8", 150, grid=1, block=64, specification=copying(9600))
    assert la.check(launch, timeout=0.5).status == "unknown"
    with pytest.raises(Exhausted):  # its elements take 60,000 units, and their pairs far more
        races.threads_apart(Model(launch.program(), Budget(units=100_000)), 1)


def test_no_time_is_never_a_pass():
    assert checked(copy, specification=copying(), timeout=0).status == "unknown"
    assert checked(copy, timeout=0).status == "unknown"


def test_the_table_of_an_unsafe_vector_keeps_its_lines():
    def body(gpu, src, dst):
        view = la.make_naive_tensor_view_packed(src, (127,), 2, "generic")
        pairs = la.make_named_tile_distribution({"x": {"lane": 64, "own": 2}}, lane="lane")
        padded = la.pad_tensor_view(view, (128,), (True,))
        la.load_tile(la.make_tile_window(padded, (128,), (0,), pairs, vector_dim_y=0, scalar_per_vector=2))

    details = finding(checked(body), "vector_safe").details
    assert len(details) > 3
    assert "\\n" not in "".join(details)
