"""The pipelined GEMM on small integers, where every sum is exact."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutalg as la
from layoutalg.kernels import PipelinedGemm
from layoutalg.program.dtypes import numpy_dtype

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250:xnack-")
SIZES = ("M", "N", "K", "lda", "ldb", "ldc")
ANY_SHAPE = PipelinedGemm().launch(*la.symbols(" ".join(SIZES)))


def is_exact(launch, sizes, target="gfx942", dtype="float16", out_dtype="float32"):
    """The arrays end with the last element, and what lies between the rows of C must stay."""
    m, n, k, lda, ldb, ldc = sizes
    rng = np.random.default_rng(sizes)
    a, b, c = (rng.integers(-3, 4, shape) for shape in ((m, lda), (n, ldb), (m, ldc)))
    flat = [
        matrix.ravel()[: matrix.size - matrix.shape[1] + length].astype(numpy_dtype(name))
        for matrix, length, name in ((a, k, dtype), (b, k, dtype), (c, n, out_dtype))
    ]
    launch.run(*flat, target=target)
    c[:, :n] = a[:, :k] @ b[:, :k].T
    return np.array_equal(flat[2], c.ravel()[: flat[2].size])


@pytest.mark.parametrize("target", TARGETS)
@settings(max_examples=8)
@given(st.tuples(*[st.integers(1, 150)] * 3), st.tuples(*[st.integers(0, 5)] * 3))
def test_ragged_shapes_and_leading_dimensions(target, shape, gaps):
    m, n, k = shape
    sizes = m, n, k, k + gaps[0], k + gaps[1], n + gaps[2]
    assert is_exact(ANY_SHAPE.subs(dict(zip(SIZES, sizes))), sizes, target)


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("gfx942", {"block_tile": (128, 128, 16)}),
        ("gfx942", {"block_tile": (64, 96, 64), "block_warps": (4, 1), "alignment": 8}),
        ("gfx90a", {"dtype": "bfloat16", "out_dtype": "float16"}),
        ("gfx950", {"dtype": "float32", "block_warps": (1, 1)}),
        ("gfx942", {"dtype": "fp8"}),
        ("gfx1201", {"dtype": "int8", "out_dtype": "int32"}),
    ],
)
@pytest.mark.parametrize("k", [8, 32, 136])
def test_other_tiles_and_types(target, options, k):
    kernel, sizes = PipelinedGemm(**options), (131, 67, k, k + 8, k, 70)
    assert is_exact(kernel.launch(*sizes), sizes, target, kernel.dtype, kernel.out_dtype)


def test_a_vector_that_crosses_the_end_of_k_reads_the_next_row():
    sizes = 9, 9, 12, 12, 12, 9
    assert not is_exact(PipelinedGemm(alignment=8).launch(*sizes), sizes)


def test_it_is_one_loop_that_carries_three_tiles_and_raises_no_doubt():
    program = ANY_SHAPE.program()
    (loop,) = {loop for _, loops in program.statements() for loop in loops}
    assert (len(loop.carried), program.doubts) == (3, ())


def test_bad_parameters():
    with pytest.raises(la.LayoutError, match="no matrix instruction for float16"):
        PipelinedGemm(block_tile=(24, 64, 32)).launch(4, 4, 4)
    with pytest.raises(la.LayoutError, match="K must be at least 1"):
        PipelinedGemm().launch(4, 4, 0)
