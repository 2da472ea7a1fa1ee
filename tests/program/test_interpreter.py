import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import layoutalg as la
from layoutalg.kernels import GridwisePermute
from layoutalg.program.interpreter import schedule, strided
from tests.support.windows import distribution, line_window, run_slowly

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/transpose.py"))
SIZE = 400


@st.composite
def descriptors(draw):
    """Two-dimensional, with every kind of arithmetic that the interpreter splits."""
    rows, columns = draw(st.integers(1, 9)), draw(st.sampled_from([4, 6, 8, 16]))
    strides = draw(
        st.sampled_from([(columns, 1), (columns + 3, 1), (1, rows), (2, 1), (-columns, 1), (0, 2)])
    )
    d = la.make_naive_tensor_descriptor((rows, columns), strides)
    each, keep = [(0,), (1,)], la.make_pass_through_transform(rows)
    for kind in draw(st.lists(st.sampled_from(["pad", "xor", "merge", "table"]), max_size=2)):
        m, n = d.get_lengths()
        if kind == "pad":
            pads = [la.make_pad_transform(n, draw(st.integers(0, 4)), 9) for n in (m, n)]
            d = la.transform_tensor_descriptor(d, pads, each, each)
        elif kind == "xor":
            d = la.transform_tensor_descriptor(d, [la.make_xor_transform((m, n))], [(0, 1)], [(0, 1)])
        elif kind == "merge":
            d = la.transform_tensor_descriptor(d, [la.make_merge_transform((m, n))], [(0, 1)], [(0,)])
            d = la.transform_tensor_descriptor(d, [la.make_embed_transform((m, n), (5, 1))], [(0,)], [(0, 1)])
        else:
            table = la.make_indexing_transform(m, draw(st.permutations(range(m))))
            keep = la.make_pass_through_transform(n)
            d = la.transform_tensor_descriptor(d, [table, keep], each, each)
    return d


@st.composite
def random_launches(draw):
    """Global to LDS to global in a loop, with any vectors, guards and barriers, right or wrong."""
    factors = ((2, 2), (2, 4))
    patches = [distribution((), factors, (p,), ((0, 0),), (1, 2), (1, 1)) for p in ((1, 2), (2, 1))]
    reordered = distribution((), factors, ((1, 2),), ((0, 0),), (2, 1), (1, 1))
    vectors = st.sampled_from([(1, 1), (1, 2), (1, 3), (1, 4), (0, 2)])
    source, result, widths = draw(descriptors()), draw(descriptors()), [draw(vectors) for _ in range(4)]
    shift, rounds, step = draw(st.integers(-3, 3)), draw(st.integers(0, 3)), draw(st.sampled_from([0, 1, 4]))
    exchanges, first_barrier, second_barrier, doubles, adds, ping_pongs, skews = (
        draw(st.integers(0, 1)) for _ in range(7)
    )
    guard, use = draw(st.integers(0, 4)), draw(st.sampled_from(["lds", "lds", "direct", "shuffle"]))

    def body(gpu, src, dst):
        def window(view, origin, patch, vector):
            return la.make_tile_window(
                view, (4, 8), origin, patch, vector_dim_y=vector[0], scalar_per_vector=vector[1]
            )

        x, y = gpu.block_id
        shared, tid = gpu.lds(90, "int64"), gpu.thread_id
        origin = (4 * x + shift, 8 * y + (x * tid if skews else 0))
        last = {"lds": patches[exchanges], "direct": patches[0], "shuffle": reordered}[use]
        here = window(la.make_tensor_view(src + 5 * y, source, "global"), origin, patches[0], widths[0])
        there = window(la.make_tensor_view(dst + 150 * y, result, "global"), (4 * x, shift), last, widths[1])
        for i in gpu.loop(rounds):
            at = shared + (i + x * skews) % 2 * 40 * ping_pongs
            relay = la.make_naive_tensor_view(at, (4, 8), (9, 1), address_space="lds")
            with gpu.when([True, tid < 3, (tid + i) % 2 == 0, x != 1, (tid < x) | (i > 0)][guard]):
                tile = la.load_tile(here)
            if use == "lds":
                la.store_tile(window(relay, (0, 0), patches[0], widths[2]), tile)
                if first_barrier:
                    gpu.block_sync_lds()
                tile = la.load_tile(window(relay, (0, 0), last, widths[3]))
            elif use == "shuffle":
                tile = la.shuffle_tile(reordered, tile)
            tile = la.tile_elementwise(lambda v: 2 * v + 1, tile) if doubles else tile
            (la.update_tile if adds else la.store_tile)(there, tile)
            if second_barrier:
                gpu.block_sync_lds()
            here.move((step, 0))
            there.move((0, step))

    return la.kernel(body).launch("int64", "int64", grid=(3, 2), block=4), adds


@given(random_launches(), st.sampled_from([256, 2**23]))
def test_agrees_with_one_element_at_a_time(drawn, chunk_bytes):
    launch, adds = drawn
    src, fast, slow = np.arange(1, SIZE + 1), np.full(SIZE, -1), np.full(SIZE, -1)
    written = run_slowly(launch.program(), {"src": src, "dst": slow})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "_CHUNK_BYTES", chunk_bytes)
        patch.setattr(strided, "_LEAST_ELEMENTS", 0)
        launch.run(src, fast)
    for cell in np.flatnonzero(fast != slow):  # only where threads race, and then to some thread's value
        assert not adds
        assert fast[cell] in written[cell].values()


@pytest.mark.parametrize("barrier", [True, False])
def test_the_transpose_is_right_only_with_its_barrier(barrier):
    src, dst = np.arange(1, 7001, dtype="float32"), np.zeros(7000, "float32")
    EXAMPLE["make_launch"](100, 70, barrier).run(dst=dst, src=src)
    assert np.array_equal(dst.reshape(70, 100), src.reshape(100, 70).T) == barrier


def test_a_launch_runs_again_on_other_arrays():
    launch = EXAMPLE["make_launch"](40, 50)
    for start in (0, 5000):
        src, dst = np.arange(start, start + 2000, dtype="float32"), np.zeros(2000, "float32")
        launch.run(src, dst)
        assert np.array_equal(dst.reshape(50, 40), src.reshape(40, 50).T)


def test_a_trace_runs_phase_by_phase():
    trace = EXAMPLE["make_launch"](32, 32).trace()
    assert trace["thread"].tolist() == np.tile(np.arange(256).repeat(8), 2).tolist()
    assert trace[["buffer", "space", "op"]][[0, 4, 2048, 2052]].tolist() == [
        (0, 0, 0),
        (2, 1, 1),
        (2, 1, 0),
        (1, 0, 1),
    ]


def copying(space="global", each=1, **options):
    @la.kernel
    def copy(gpu, src, dst):
        origin = 4 * each * gpu.block_id
        tile = la.load_tile(line_window(src, 64, origin, each=each, space=space))
        la.store_tile(line_window(dst, 64, origin, each=each, space=space, **options), tile)

    return copy


def test_an_access_outside_the_array_is_named():
    launch = copying("generic").launch("int8", "int8", grid=3, block=4)
    message = r"test_interpreter.py:\d+: block 2, thread 1 stores offset 9 of dst, which has 9 elements"
    with pytest.raises(la.LayoutError, match=message):
        launch.run(np.zeros(12, "int8"), np.zeros(9, "int8"))


@pytest.mark.parametrize(("dtype", "writes"), [("float32", False), ("float16", False), ("int32", True)])
def test_a_store_of_16_writes_nothing_where_ck_has_no_branch(dtype, writes):
    @la.kernel
    def fill(gpu, dst):
        view = la.make_naive_tensor_view_packed(dst, (16,), 16, "global")
        patch = distribution((), ((1, 16),), ((1,),), ((0,),), (1,), (1,))
        la.store_tile(
            la.make_tile_window(view, (16,), (0,)), la.make_static_distributed_tensor(dtype, patch, 7)
        )

    result = np.zeros(16, dtype)
    fill.launch(dtype, grid=1, block=1).run(result)
    assert result.tolist() == [7 * writes] * 16


def test_old_ck_stores_16_floats():
    src, dst = np.arange(64, dtype="float32"), np.zeros(64, "float32")
    copying(each=16, vector_dim_y=0, scalar_per_vector=16).launch(src, dst, grid=1, block=4).run(src, dst)
    assert dst.tolist() == src.tolist()


def test_arrays_may_be_strided_or_read_only():
    src, dst = np.arange(16, dtype="int8")[::-2], np.zeros(16, "int8")
    src.flags.writeable = False
    copying().launch("int8", "int8", grid=2, block=4).run(src, dst[::2])
    assert dst.tolist() == [value for kept in src for value in (kept, 0)]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([np.zeros(8, "f2")], "one array for each of: src, dst"),
        ([np.zeros((2, 4), "f2"), np.zeros(8, "f2")], r"src must be a flat array.*\(2, 4\)"),
        ([[0.0] * 8, np.zeros(8, "f2")], "not a list"),
        ([np.zeros(8, "f4"), np.zeros(8, "f4")], "src must be an array of float16, not of float32"),
        ([np.zeros(8, "f2"), np.zeros(8, "i2")], "dst must be an array of float16, not of int16"),
        ([np.zeros(8, "f2"), np.frombuffer(bytes(16), "f2")], "read-only"),
        ([np.zeros(8, "f2"), np.zeros(7, "f2")], "declared with 8 elements, but has 7"),
    ],
)
def test_bad_arrays_are_refused(arrays, message):
    with pytest.raises(la.LayoutError, match=message):
        copying().launch("fp16", la.buffer("fp16", 8), grid=2, block=4).run(*arrays)


def test_a_barrier_that_some_threads_miss_is_an_error():
    @la.kernel
    def diverge(gpu):
        with gpu.when((gpu.thread_id < 2) | (gpu.block_id == 0)):
            gpu.block_sync_lds()

    diverge.launch(grid=1, block=4).run()
    with pytest.raises(la.LayoutError, match="block 1, thread 0 reaches this barrier and thread 2 does not"):
        diverge.launch(grid=2, block=4).run()


def test_a_long_unrolled_sum_needs_no_recursion():
    @la.kernel
    def count(gpu, dst):
        window = line_window(dst, 4, 0)
        tile = la.load_tile(window)
        for _ in range(1200):
            tile = la.tile_elementwise(np.maximum, tile, la.tile_elementwise(lambda x: x + 1, tile))
        la.store_tile(window, tile)

    result = np.arange(4)
    count.launch(result, grid=1, block=4).run(result)
    assert result.tolist() == [1200, 1201, 1202, 1203]


def test_offsets_past_32_bits_are_exact_and_past_64_refused():
    @la.kernel
    def far(gpu, src, stride):
        la.load_tile(line_window(src, 8, gpu.block_id * stride))

    assert far.launch("int8", 2**40, grid=2, block=1).trace()["offset"].tolist() == [0, 2**40]
    with pytest.raises(la.LayoutError, match="over 64 bits"):
        far.launch("int8", 2**63, grid=2, block=1).trace()
    with pytest.raises(la.LayoutError, match="accesses in a trace"):
        far.launch("int8", 1, grid=2**30, block=4).trace()


def test_memory_does_not_grow_with_the_launch(monkeypatch):
    monkeypatch.setattr(schedule, "_SORTED_BLOCKS", 4096)  # so that both launches fill a batch

    def peak(batch):
        k, lengths, strides = GridwisePermute(dtype="int8"), (batch, 1024, 1024), (0, 1024, 1)
        launch = k.launch(k.make_argument(lengths, strides, lengths, strides))
        src, dst = np.zeros(2**20, "int8"), np.zeros(2**20, "int8")
        tracemalloc.start()
        launch.run(src, dst)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(32) < 1.5 * peak(4)
