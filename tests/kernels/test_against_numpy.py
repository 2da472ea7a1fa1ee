"""Each kernel against the plain operation, written here with loops and NumPy alone."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutalg as la
from layoutalg.expr.evaluate import Evaluator
from layoutalg.kernels import GridwisePermute, ImageToColumn, im2col, permute
from tests.reference import load
from tests.support import kernel_cases as cases
from tests.support.windows import run_slowly

DTYPES = st.sampled_from(
    ["float16", "float32", "int8", "float64", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fnuz]
)


def values(shape, dtype):
    return np.random.default_rng(0).uniform(1, 100, shape).astype(dtype)


def plain_im2col(image, filters, strides, dilations, lefts, rights, groups):
    padded = np.pad(image.astype(float), [(0, 0), *zip(lefts, rights), (0, 0)])
    reaches = [(f - 1) * d + 1 for f, d in zip(filters, dilations)]
    outputs = [(n - reach) // s + 1 for n, reach, s in zip(padded.shape[1:-1], reaches, strides)]
    rows = []
    for n, *at in np.ndindex(len(image), *outputs):
        window = tuple(slice(o * s, o * s + r, d) for o, s, r, d in zip(at, strides, reaches, dilations))
        rows.append([group.ravel() for group in np.split(padded[n][window], groups, axis=-1)])
    return np.array(rows).transpose(1, 0, 2)


@st.composite
def convolutions(draw):
    rank, groups = draw(st.integers(1, 3)), draw(st.integers(1, 3))

    def each(low, high):
        return [draw(st.integers(low, high)) for _ in range(rank)]

    filters, strides, dilations, lefts, rights = each(1, 3), each(1, 3), each(1, 2), each(0, 2), each(0, 2)
    spatial = [(f - 1) * d + extra for f, d, extra in zip(filters, dilations, each(1, 12 // rank))]
    shape = (draw(st.integers(1, 3)), *spatial, groups * draw(st.sampled_from([1, 3, 4, 8, 24])))
    return values(shape, draw(DTYPES)), filters, strides, dilations, lefts, rights, groups


@given(
    convolutions(), st.sampled_from([((8, 8), (64, 64), (128, 128)), ((1, 4), (16, 16), (16, 32))]), DTYPES
)
def test_image_to_column(convolution, tiles, out_dtype):
    image, filters, strides, dilations, lefts, rights, groups = convolution
    c, expected = image.shape[-1] // groups, plain_im2col(*convolution).astype(out_dtype)
    k = ImageToColumn(*tiles, np.gcd(c, 8), np.gcd(c, 4), image.dtype, len(filters), out_dtype)
    args = k.make_packed_kargs(
        G=groups,
        N=len(image),
        C=c,
        input_spatial_lengths=image.shape[1:-1],
        filter_spatial_lengths=filters,
        conv_filter_strides=strides,
        conv_filter_dilations=dilations,
        input_left_pads=lefts,
        input_right_pads=rights,
    )
    result = np.ones(expected.size, out_dtype)
    k.launch(args).run(image.ravel(), result)
    assert result.tobytes() == expected.tobytes()
    assert k.is_supported_argument(args) is True


@settings(max_examples=25)
@given(st.data())
def test_image_to_column_goes_wrong_as_it_would_one_element_at_a_time(data):
    def some(count, *choices):
        return [data.draw(st.sampled_from(choices)) for _ in range(count)]

    k = ImageToColumn((1, 8), (8, 64), (8, 64), *some(2, 2, 4, 8), dtype="int64", ndim_spatial=1)
    (c,), (gap, back) = some(1, 3, 8, 16, 32), some(2, 0, 4, 20)
    (x,), (width, outputs), (stride, dilation, left, right) = some(1, 1, 3), some(2, 2, 5), some(4, 0, 1, 2)
    image_strides = (3, width * (c + gap) - 2 * back, 1, c + gap)
    matrix_strides = (2000, x * c + gap - back, 1)
    args = k.make_kargs(
        2, 2, c, [width], [x], [outputs], image_strides, matrix_strides, [stride], [dilation], [left], [right]
    )
    launch, src, fast, slow = k.launch(args), np.arange(1, 999), np.full(4000, -1), np.full(4000, -1)
    launch.run(src, fast)
    written = run_slowly(launch.program(), {"src": src, "dst": slow})
    assert all(fast[cell] in written[cell].values() for cell in np.flatnonzero(fast != slow))


@st.composite
def permute_kernels(draw):
    cluster = [draw(st.sampled_from([1, 2, 4])) for _ in range(3)]
    tile = [
        threads * draw(st.sampled_from(slices)) for threads, slices in zip(cluster, ([1, 2], [1, 3], [2, 4]))
    ]
    return GridwisePermute(
        64,
        *tile,
        in_block_lds_extra_w=draw(st.integers(0, 3)),
        thread_cluster_lengths=cluster,
        thread_cluster_arrange_order=draw(st.permutations(range(3))),
        src_scalar_per_vector=draw(st.integers(1, 2)),
        dtype=draw(DTYPES),
        out_dtype="float32",
        elementwise_op=draw(st.sampled_from([None, lambda x: x.astype("float32") + 1])),
    )


@given(permute_kernels(), st.lists(st.integers(1, 3), min_size=1, max_size=3), st.integers(1, 3))
def test_permute(k, leading, tiles):
    array = values((*leading, tiles * k.h_per_block + 1, 2 * tiles + k.w_per_block), k.dtype)
    expected = np.ascontiguousarray(array.mT).astype("float32") + (k.elementwise_op is not None)
    layouts = [sizes for a in (array, expected) for sizes in (a.shape, [s // a.itemsize for s in a.strides])]
    result = np.zeros(expected.size, "float32")
    k.launch(k.make_argument(*layouts)).run(array.ravel(), result)
    assert result.tolist() == expected.ravel().tolist()


def test_another_block_map_is_used():
    class FirstColumnOnly:
        def calculate_grid_size(self):
            return 2

        def calculate_bottom_index(self, index):
            return 0, 1 - index[0], 0

    k, array, result = GridwisePermute(), values((64, 64), "float16"), np.zeros((64, 64), "float16")
    args = k.make_argument(*[(1, 64, 64), (4096, 64, 1)] * 2)
    k.launch(args, block_2_tile_map=FirstColumnOnly()).run(array.ravel(), result.ravel())
    assert np.array_equal(result[:32], array.T[:32])
    assert not result[32:].any()


@pytest.mark.parametrize("name", ["image_to_column", "permute"])
def test_the_specification_is_the_references_plain_operation(name):
    for case in load(name):
        k, args = getattr(cases, name)(case)
        (spec,) = k.launch(args).program().expectations
        evaluate = Evaluator(dict(zip(spec.indices, np.indices(spec.lengths))))
        expected = np.full(case["out_size"], -1)
        is_possible = all(test for test, _ in spec.requires)
        if is_possible:
            element = evaluate(spec.read) + case.get("in_base", 0) + 1
            cells, wanted = np.broadcast_arrays(evaluate(spec.write), element * evaluate.holds(spec.where))
            expected[cells] = wanted
            is_possible = np.array_equal(expected[cells], wanted)
        bits = f"i{case.get('dtype_size') or case['config']['dtype_size']}"
        is_equal = np.array_equal(expected.astype(bits), np.array(case["output"]).astype(bits))
        assert (is_possible and is_equal) == case["correct"], case["id"]


def test_a_symbolic_launch_filled_in_is_the_concrete_one():
    (case,) = (case for case in load("image_to_column") if case["id"].endswith("014"))
    k, concrete = cases.image_to_column(case)
    sizes = {}

    def symbolic(name, value):
        if isinstance(value, list):
            return [symbolic(f"{name}{place}", item) for place, item in enumerate(value)]
        sizes[name] = value
        return la.symbols(name, minimum=0)

    launch = k.launch(k.make_kargs(**{name: symbolic(name, value) for name, value in case["kargs"].items()}))
    assert launch.size_symbols.keys() == sizes.keys()
    assert launch.subs(sizes).trace().tolist() == k.launch(concrete).trace().tolist()


def test_a_symbolic_permute_and_its_host_check():
    n, h, w = la.symbols("N H W")
    k = GridwisePermute()
    args = k.make_argument((n, h, w), (h * w, w, 1), (n, w, h), (h * w, h, 1))
    assert [bool(k.is_supported_argument(args).subs(w, width)) for width in (6, 7)] == [True, False]
    array, result = values((2, 40, 6), "float16"), np.zeros(480, "float16")
    k.launch(args).subs({"N": 2, "H": 40, "W": 6}).run(array.ravel(), result)
    assert np.array_equal(result, array.mT.ravel())


@pytest.mark.parametrize(
    ("changes", "accepted"),
    [
        ({"input_left_pads": 2}, True),  # and yet the vector crosses the padding
        ({"filter_spatial_lengths": 3}, False),
        ({"input_left_pads": 1}, False),
        ({"input_right_pads": 1}, False),
        ({"conv_filter_strides": 2}, True),
        ({"conv_filter_strides": 2, "input_left_pads": 2}, False),
        ({"conv_filter_dilations": 2}, False),
        ({"G": 2}, False),
        ({"G": 2, "C": 8, "conv_filter_dilations": 2}, True),
    ],
)
def test_the_newer_host_check(changes, accepted):
    k = ImageToColumn()
    given = {"N": 1, "C": 4, "input_spatial_lengths": (4, 4), "filter_spatial_lengths": 2} | changes
    assert k.is_supported_argument(k.make_packed_kargs(**given)) is accepted


def test_the_block_follows_the_wave_size():
    k = ImageToColumn()
    launch = k.launch(k.make_packed_kargs(N=1, C=8, input_spatial_lengths=(4, 4), filter_spatial_lengths=1))
    assert [launch.program(target).block for target in ("gfx942", "gfx1100")] == [256, 128]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ImageToColumn(warp_tile=(256, 64)), "must fit in"),
        (lambda: ImageToColumn(ndim_spatial=4), "1, 2 or 3"),
        (lambda: ImageToColumn(alignment_in=0), "alignment_in must be at least 1"),
        (lambda: ImageToColumn().launch({}), "from make_kargs"),
        (lambda: GridwisePermute(thread_cluster_lengths=(1, 32, 5)), "must divide"),
        (lambda: GridwisePermute(block_size=64), "need 256 threads"),
        (lambda: GridwisePermute(src_vector_dim=2).make_argument(*[(1, 1, 1, 1)] * 4), "must be 3 and 2"),
        (lambda: GridwisePermute().make_argument(*[(1, 1)] * 4), "at least 3"),
        (lambda: im2col(np.zeros((4, 4)), 2), "N, .spatial, C"),
        (lambda: im2col(np.zeros((1, 4, 3)), 5), "the filter spans 5"),
        (lambda: im2col(np.zeros((1, 4, 3)), 2, groups=2), "shared evenly"),
        (lambda: im2col(np.zeros((1, 4, 3)), 2, stride=0), "at least 1"),
        (lambda: permute(np.zeros(3)), "no two dimensions"),
        (lambda: permute(np.zeros((2, 3)), (0, 0)), "each of the 2 dimensions once"),
        (lambda: permute([["a"]]), "not an element type"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(la.LayoutError, match=message):
        call()
