"""Kernels that compute, each against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutalg as la

N = la.symbols("N", minimum=0)
ROW = la.make_named_tile_distribution({"x": {"lane": 64, "own": 2}}, lane="lane")
DATA = np.random.default_rng(0).integers(-9, 10, 4096).astype("float32")
ROWS = DATA.reshape(-1, 128)
THREAD = np.arange(128) // 2  # which holds each element of a row


def row(data, number=0, length=4096, space="global"):
    view = la.make_naive_tensor_view_packed(data, (length,), address_space=space)
    return la.make_tile_window(view, (128,), (128 * number,), ROW)


def whole(data, t, space="global"):
    view = la.make_naive_tensor_view_packed(data, t.get_lengths(), address_space=space)
    return la.make_tile_window(view, t.get_lengths(), [0] * len(t.get_lengths()), t)


def launch_of(body, *more, grid=1, block=64):
    launch = la.kernel(body).launch("float32", "float32", *more, grid=grid, block=block)
    assert not launch.program().doubts
    return launch


def result_of(launch, count=128, *more, src=DATA):
    dst = np.zeros(4096, "float32")
    launch.run(src, dst, *more)
    assert not dst[count:].any()
    return dst[:count]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, np.ravel(expected))


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b, f: a + b * a - 3,
        lambda a, b, f: 2 - a / (b * b + 1),
        lambda a, b, f: 0.5 * -a + 8 / (1 + b * b),
        lambda a, b, f: np.float32(3) * a,
        lambda a, b, f: f.max(a, b) - f.min(a, 2) + f.max(0, b),
    ],
)
def test_arithmetic(formula):
    def body(gpu, src, dst):
        la.store_tile(row(dst), formula(la.load_tile(row(src, 0)), la.load_tile(row(src, 1)), gpu))

    plain = type("Plain", (), {"max": np.maximum, "min": np.minimum})
    assert_same(result_of(launch_of(body)), formula(ROWS[0], ROWS[1], plain))


def test_each_result_is_rounded_to_the_wider_type():
    def body(gpu, src, dst):
        x = la.load_tile(row(src))
        half, whole_numbers = la.cast_tile("float16", x), la.cast_tile("int8", x)
        la.store_tile(row(dst, 0), (half / 3).exp() + (x * x + 1).sqrt())
        la.store_tile(row(dst, 1), whole_numbers * 100)

    x = ROWS[0]
    expected = np.exp(x.astype("float16") / 3) + np.sqrt(x * x + 1), x.astype("int8") * 100
    assert_same(result_of(launch_of(body), 256), expected)


def test_ids_and_sizes_are_numbers_too():
    def body(gpu, src, dst, n):
        tile = gpu.thread_id + la.load_tile(row(src)) * n - gpu.block_id
        la.store_tile(row(dst, gpu.block_id), gpu.select(gpu.thread_id < n, tile, -1))

    expected = [np.where(THREAD < 7, THREAD + ROWS[0] * 7 - block, -1) for block in range(3)]
    assert_same(result_of(launch_of(body, N, grid=3).subs({"N": 7}), 384), expected)


def summing(gpu, src, dst, n):
    total, previous = la.make_static_distributed_tensor("float32", ROW, 1), la.load_tile(row(src, 9))
    for i in gpu.loop(n):
        tile = la.load_tile(row(src, i))
        total += tile * previous + i
        previous.assign(tile)
    la.store_tile(row(dst), total - previous)


def plain_summing(n):
    rows = ROWS[[9, *range(n)]]
    return 1 + (rows[1:] * rows[:-1]).sum(0) + sum(range(n)) - rows[-1]


def swapping(gpu, src, dst, n):
    a, b = la.load_tile(row(src, 0)), la.load_tile(row(src, 1))
    for _ in gpu.loop(n):
        old = a + 0
        a.assign(b)
        b += old
    la.store_tile(row(dst), a)


def plain_swapping(n):
    a, b = ROWS[:2]
    for _ in range(n):
        a, b = b, a + b
    return a


def nested(gpu, src, dst, n):
    total = la.make_static_distributed_tensor("float32", ROW)
    for i in gpu.loop(n):
        part = la.load_tile(row(src, i))
        for j in gpu.loop(n - 1):
            part += la.load_tile(row(src, j))
            total -= 1
        total.assign(2 * total + part)
    la.store_tile(row(dst), total)


def plain_nested(n):
    return sum((2 ** (n - 1 - i) * (ROWS[i] + (ROWS[: n - 1] - 2).sum(0)) for i in range(n)), 0 * THREAD)


def guarded(gpu, src, dst, n):
    total = la.make_static_distributed_tensor("float32", ROW)
    with gpu.when(gpu.thread_id >= 8):
        for i in gpu.loop(n):
            with gpu.when((gpu.thread_id + i) % 3 == 0):
                total += la.load_tile(row(src, i))
            total *= 2
    with gpu.when(gpu.thread_id == 1):
        total.assign(5)
    la.store_tile(row(dst), total)


def plain_guarded(n):
    total = sum(2 ** (n - i) * ROWS[i] * ((THREAD + i) % 3 == 0) for i in range(n))
    return np.where(THREAD == 1, 5, total * (THREAD >= 8))


def storing_as_it_goes(gpu, src, dst, n):
    total, shared = la.load_tile(row(src)), gpu.lds(128, "float32")
    for _ in gpu.loop(n):
        la.store_tile(row(shared, 0, 128, "lds"), total)
        gpu.block_sync_lds()
        view = la.make_naive_tensor_view_packed(shared, (128,), address_space="lds")
        total += la.load_tile(
            la.make_tile_window(view, (128,), (0,), ROW, partition_index=(63 - gpu.thread_id,))
        )
        total -= 1
        gpu.block_sync_lds()
    la.store_tile(row(dst), total)


def plain_storing(n):
    total = ROWS[0].reshape(64, 2)
    for _ in range(n):
        total = total + total[::-1] - 1
    return total


@pytest.mark.parametrize(
    ("body", "plain"),
    [
        (summing, plain_summing),
        (swapping, plain_swapping),
        (nested, plain_nested),
        (guarded, plain_guarded),
        (storing_as_it_goes, plain_storing),
    ],
)
def test_a_loop_carries_tiles(body, plain):
    symbolic = launch_of(body, N)
    for n in (0, 1, 2, 5):
        assert_same(result_of(symbolic.subs({"N": n})), plain(n))
        assert_same(result_of(launch_of(body, n)), plain(n))


def operand(k_lanes, copies=1, rows=32, lane="copy k_lane row"):
    tile = {"rows": {"row": rows}, "k": {"k_iter": 2, "k_lane": k_lanes, "k_slot": 4 * copies**2}}
    return la.make_named_tile_distribution(tile, replicas={"copy": copies}, lane=lane)


def product(rows, slots, groups, run):
    tile = {"m": {"m_slot": slots, "m_lane": groups, "m_run": run}, "n": {"n_lane": rows}}
    return la.make_named_tile_distribution(tile, lane="m_lane n_lane")


def multiplying(gpu, src, dst, for_a, for_b, for_c, instruction):
    a, b = (la.cast_tile("fp16", la.load_tile(whole(*pair))) for pair in ((src, for_a), (src + 512, for_b)))
    c = la.make_static_distributed_tensor("float32", for_c, 1)
    la.block_gemm(c, a, b, instruction)
    la.store_tile(whole(dst, for_c), c)


MFMA = "v_mfma_f32_32x32x8_f16"


@pytest.mark.parametrize(
    ("for_b", "for_c", "is_right"),
    [
        (operand(2), product(32, 4, 2, 4), True),
        (operand(2, lane="copy row k_lane"), product(32, 4, 2, 4), False),
        (operand(2), product(32, 1, 2, 16), False),
    ],
)
def test_a_matrix_instruction_has_its_own_layout(for_b, for_c, is_right):
    a, b = DATA[:1024].reshape(2, 32, 16)
    found = result_of(launch_of(multiplying, operand(2), for_b, for_c, MFMA), 1024)
    assert np.array_equal(found, np.ravel(a @ b.T + 1)) == is_right


def test_a_kernel_is_built_for_a_target_that_has_its_instruction():
    a, b = DATA[:1024].reshape(2, 16, 32)
    both = operand(1, copies=2, rows=16)
    launch = launch_of(multiplying, both, both, product(16, 8, 2, 1), "v_wmma_f32_16x16x16_f16", block=32)
    assert launch.target == "gfx1100"
    assert_same(result_of(launch, 256), a @ b.T + 1)
    with pytest.raises(la.LayoutError, match="gfx1100 and gfx1201 can run it"):
        launch.program("gfx942")


@st.composite
def distributions(draw):
    """Of a matrix over four waves, with the factors in any order and some of them replicas."""
    factors = {"w0": 2, "w1": 2, "l0": 4, "l1": 2, "l2": 8, "y0": 2, "y1": 3}
    homes = {name: draw(st.sampled_from("mn" if name[0] == "y" else "mnr")) for name in factors}
    order = draw(st.permutations(list(factors)))
    m, n, r = ({name: factors[name] for name in order if homes[name] == home} for home in "mnr")
    tile = {"m": m or {"m1": 1}, "n": n or {"n1": 1}}
    return la.make_named_tile_distribution(tile, replicas=r, warp="w0 w1", lane="l0 l1 l2")


@settings(max_examples=30)
@given(distributions(), st.sampled_from([(0,), (1,), (0, 1)]), st.sampled_from(["sum", "max", "min"]))
def test_reductions_in_threads_across_lanes_and_across_waves(t, dims, op):
    def body(gpu, src, dst):
        tile = la.load_tile(whole(src, t))
        reduced = la.block_tile_reduce(tile, dims, op, gpu.lds(2048, "float32"))
        la.store_tile(whole(dst, t), tile - la.broadcast_tile(reduced, tile, dims))
        la.store_tile(whole(dst + x.size, reduced.get_tile_distribution()), reduced)

    x = DATA[: np.prod(t.get_lengths())].reshape(t.get_lengths())
    reduced = getattr(x, op)(dims, keepdims=True)
    found = result_of(launch_of(body, block=256), x.size + reduced.size)
    assert_same(found, np.append(x - reduced, reduced))


def test_a_softmax_of_ragged_rows():
    def softmax(gpu, src, dst, n):
        def window(data):
            view = la.make_naive_tensor_view_packed(data + gpu.block_id * n, (n,), address_space="global")
            return la.make_tile_window(la.pad_tensor_view(view, (128,), (True,)), (128,), (0,), ROW)

        x = la.load_tile(window(src), fill=-np.inf)
        e = (x - la.broadcast_tile(la.block_tile_reduce(x, (0,), "max"), x, (0,))).exp()
        la.store_tile(window(dst), e / la.broadcast_tile(la.block_tile_reduce(e, (0,)), e, (0,)))

    e = np.exp(DATA[:225].reshape(3, 75) - 20.0)
    found = result_of(launch_of(softmax, N, grid=3).subs({"N": 75}), 225, src=DATA - 20)
    np.testing.assert_allclose(found, np.ravel(e / e.sum(1, keepdims=True)), rtol=1e-5)


def test_a_fill_value_stands_for_what_the_range_check_drops():
    def body(gpu, src, dst):
        la.store_tile(row(dst), la.load_tile(row(src, 0, 101), fill=7))

    assert_same(result_of(launch_of(body)), np.where(np.arange(128) < 101, ROWS[0], 7))


MATRIX = la.make_named_tile_distribution(
    {"m": {"m0": 4, "m1": 8}, "n": {"n0": 2, "n1": 8, "n2": 2}}, lane="m1 n1"
)


def test_slices_and_masks():
    def body(gpu, src, dst, n):
        tile = la.load_tile(whole(src, MATRIX))
        part = la.get_slice_tile(tile, (16, 0), (32, 32))
        la.set_slice_tile(tile, part * 2, (0, 0), (16, 32))
        la.set_tile_if(tile, -50, lambda i, j: (j > i + n) & (i != 3))
        la.store_tile(whole(dst, MATRIX), tile)
        last = la.get_slice_tile(tile, (24, 16), (32, 32))
        la.store_tile(whole(dst + 1024, last.get_tile_distribution()), last)

    x, (i, j) = DATA[:1024].reshape(32, 32).copy(), np.indices((32, 32))
    x[:16] = 2 * x[16:]
    x[(j > i + 2) & (i != 3)] = -50
    assert_same(result_of(launch_of(body, N).subs({"N": 2}), 1152), np.append(x, x[24:, 16:]))


def test_lds_is_bytes_whatever_its_type():
    def body(gpu, src, dst):
        shared = gpu.lds(1024, "int8")
        la.store_tile(
            row((shared + 512).cast("float32"), 0, 128, "lds"), la.load_tile(row(src, gpu.block_id))
        )
        gpu.block_sync_lds()
        for half in range(2):
            halves = row(shared.cast("int16") + 256, half, 256, "lds")
            la.store_tile(row(dst, 2 * gpu.block_id + half), la.load_tile(halves))

    assert_same(result_of(launch_of(body, grid=3), 768), ROWS[:3].view("int16"))


def test_min_max_and_select_on_ids():
    def body(gpu, src, dst, n):
        b = gpu.block_id
        number = gpu.select(b % 2 == 0, gpu.min(b, n), gpu.max(n - b, 1))
        la.store_tile(row(dst, gpu.index_t(b)), la.load_tile(row(src + gpu.index_t(128 * number))))
        assert (gpu.min(3, 4), gpu.max(3, 4), gpu.select(False, 1, 2)) == (3, 4, 2)

    launch = launch_of(body, N, grid=8).subs({"N": 5})
    assert_same(result_of(launch, 1024), ROWS[[0, 4, 2, 2, 4, 1, 5, 1]])
    assert len(launch.trace()) == 8 * 128 * 2


def gathering(gpu, src, dst, ids, n):
    total = la.make_static_distributed_tensor("float32", ROW)
    for i in gpu.loop(n):
        number = ids[gpu.block_id * n + i]
        with gpu.when(number >= 0):
            total += la.load_tile(row(src, ids[number])) * number
    la.store_tile(row(dst, gpu.block_id), total)


def test_indices_from_a_buffer():
    ids = np.array([5, -1, 2, 4, 3, 0], "int32")
    launch = launch_of(gathering, la.buffer("int32", 2 * N, values=(-1, 2 * N)), N, grid=2).subs({"N": 3})
    expected = (ROWS[ids[ids]] * ids.clip(0)[:, None]).reshape(2, 3, 128).sum(1)
    assert_same(result_of(launch, 256, ids), expected)
    (promise,) = launch.program().entry_ranges
    assert (promise.buffer, promise.count, promise.low, promise.high) == ("ids", 6, -1, 6)
    with pytest.raises(la.LayoutError, match=r"ids\[4\] is 6, but .* from -1 to below 6"):
        result_of(launch, 256, np.array([0, 0, 0, 0, 6, 0], "int32"))
    with pytest.raises(la.LayoutError, match="depend on what ids holds"):
        launch.trace()


def test_an_index_for_each_thread_and_one_past_the_table():
    def body(gpu, src, dst, ids):
        la.store_tile(row(dst), la.load_tile(row(src, ids[gpu.thread_id])))

    ids, launch = np.arange(64, dtype="uint8")[::-1] % 7, launch_of(body, "uint8")
    assert_same(result_of(launch, 128, ids), ROWS[ids[THREAD], np.arange(128)])
    with pytest.raises(la.LayoutError, match="thread 63 loads offset 63 of ids"):
        result_of(launch, 128, ids[:63])


def double_buffering(gpu, src, dst, n):
    shared, total = gpu.lds(256, "float32"), la.make_static_distributed_tensor("float32", ROW)
    la.async_load_tile(row(shared, 0, 256, "lds"), row(src, 0))
    for i in gpu.loop(n):
        la.async_load_tile(row(shared, (i + 1) % 2, 256, "lds"), row(src, i + 1))
        gpu.async_load_fence(2)
        total += gpu.warp_shuffle(la.load_tile(row(shared, i % 2, 256, "lds")), gpu.thread_id + i)
    gpu.async_load_fence()
    la.store_tile(row(dst), total)


def test_asynchronous_loads_and_shuffles():
    launch = launch_of(double_buffering, N).subs({"N": 5})
    assert_same(result_of(launch), sum(np.roll(ROWS[i], -2 * i) for i in range(5)))
    assert np.bincount(launch.trace()["op"]).tolist() == [128 * 11, 128 * 7]


def test_a_shuffle_stays_within_its_wave():
    def body(gpu, src, dst):
        t = la.make_named_tile_distribution(
            {"x": {"warp": 2, "lane": 64, "own": 1}}, warp="warp", lane="lane"
        )
        la.store_tile(whole(dst, t), gpu.warp_shuffle(la.load_tile(whole(src, t)), 67))

    assert_same(result_of(launch_of(body, block=128)), DATA[[3, 67]].repeat(64))


@pytest.mark.parametrize(
    ("body", "more", "words"),
    [
        (
            double_buffering,
            [N],
            ["asynchronous load", "async_load_fence(2)", "carrying 1 tile", "warp_shuffle"],
        ),
        (gathering, [la.buffer("int32", N, values=(0, N)), N], ["depends on what ids holds"]),
        (multiplying, [operand(2), operand(2), product(32, 4, 2, 4), MFMA], [f"{MFMA}, 1 x 1 x 2 times"]),
    ],
)
def test_the_picture_lists_each_step(body, more, words):
    page = launch_of(body, *more)._repr_html_()
    assert [word for word in ["<svg", *words] if word not in page] == []


def under(gpu, condition, make):
    with gpu.when(condition):
        return make()


def typed(dtype, t=ROW):
    return la.make_static_distributed_tensor(dtype, t)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda gpu, x, p: x + typed("float32", MATRIX), "is distributed by"),
        (lambda gpu, x, p: typed("fp16") + typed("bf16"), "convert with cast_tile"),
        (lambda gpu, x, p: typed("int32") / 2, "convert with cast_tile"),
        (lambda gpu, x, p: typed("int32") * 0.5, "is no int32"),
        (lambda gpu, x, p: typed("int8") + 300, "is no int8"),
        (lambda gpu, x, p: x + "1", "must be an integer"),
        (lambda gpu, x, p: x + np.ones(2), "must be an integer"),
        (lambda gpu, x, p: x + la.tile_elementwise(abs, x), "has no type yet"),
        (lambda gpu, x, p: x**2, "tiles have"),
        (lambda gpu, x, p: abs(x), "tiles have"),
        (lambda gpu, x, p: max(x, x + 1), "cannot be compared"),
        (lambda gpu, x, p: gpu.when(x != 0), "cannot be compared"),
        (lambda gpu, x, p: gpu.when(x == gpu.thread_id), "cannot be compared"),
        (lambda gpu, x, p: under(gpu, gpu.thread_id < 9, lambda: x + 1) * 2, "computed in a gpu.when"),
        (lambda gpu, x, p: under(gpu, gpu.thread_id < 9, lambda: gpu.warp_shuffle(x, 0)), "leave some"),
        (lambda gpu, x, p: la.block_gemm(x, x, x, MFMA), "takes a, b and c of float16"),
        (lambda gpu, x, p: la.block_gemm(x, typed("fp16"), typed("fp16"), MFMA), "a thread holds"),
        (lambda gpu, x, p: la.block_gemm(x, x, x, "v_mfma"), "no matrix instruction"),
        (lambda gpu, x, p: la.block_gemm(x, x, 3, MFMA), "must be a Tile"),
        (lambda gpu, x, p: la.block_tile_reduce(x, (0,), "mean"), "one of sum, max, min"),
        (lambda gpu, x, p: la.block_tile_reduce(x, (1,)), "dim"),
        (lambda gpu, x, p: la.block_tile_reduce(x, 0), "must be a sequence"),
        (lambda gpu, x, p: la.broadcast_tile(x, x, (0,)), "that reduction"),
        (lambda gpu, x, p: la.get_slice_tile(x, (1,), (4,)), "slice"),
        (lambda gpu, x, p: la.set_tile_if(x, 0, lambda i: i), "must be a comparison"),
        (lambda gpu, x, p: la.set_tile_if(x, 0, lambda i, j: i < j), "must take 1 ind"),
        (lambda gpu, x, p: la.load_tile(row(p), fill="x"), "must be"),
        (lambda gpu, x, p: p.cast("int32"), "only a pointer to LDS"),
        (lambda gpu, x, p: (gpu.lds(8, "int8") + 1).cast("int32"), "may not be aligned"),
        (lambda gpu, x, p: p[0], "integer type"),
        (lambda gpu, x, p: la.async_load_tile(row(p), row(p)), "must go to LDS"),
        (lambda gpu, x, p: la.async_load_tile(row(gpu.lds(128, "fp16"), space="lds"), row(p)), "same type"),
        (lambda gpu, x, p: gpu.async_load_fence(-1), "cannot be negative"),
        (lambda gpu, x, p: gpu.select(1, x, x), "must be a comparison"),
    ],
)
def test_misuse_is_refused(misuse, message):
    with pytest.raises(la.LayoutError, match=message):
        launch_of(lambda gpu, src, dst: misuse(gpu, la.load_tile(row(src)), src))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("float32", 4, (0, 4)), "integer type"),
        (("int32", None, (0, 4)), "its size"),
        (("int32", 4, (4,)), "2 entries"),
        (("int32", 4, (4, 4)), "no value"),
    ],
)
def test_a_bad_range_of_values_is_refused(arguments, message):
    with pytest.raises(la.LayoutError, match=message):
        la.buffer(*arguments[:2], values=arguments[2])
