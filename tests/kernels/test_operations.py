import itertools

import numpy as np
import pytest
from hypothesis import given, settings

import layoutalg as la
from layoutalg.kernels import im2col, operations, permute
from tests.kernels.test_against_numpy import convolutions, plain_im2col, values

pytestmark = pytest.mark.filterwarnings("error:the launch runs without a proof")


@settings(max_examples=5)
@given(convolutions())
def test_im2col(convolution):
    image, filters, strides, dilations, lefts, rights, groups = convolution
    result = im2col(
        image, filters, stride=strides, dilation=dilations, padding=lefts, right_padding=rights, groups=groups
    )
    expected = plain_im2col(*convolution).astype(image.dtype)
    assert (result.shape, result.tobytes()) == (expected.shape[groups == 1 :], expected.tobytes())


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_permute_in_any_order(axes):
    array = values((3, 35, 12), "float16")[:, :, ::2]
    assert np.array_equal(permute(array, axes), array.transpose(axes))


def test_permute_applies_its_operation_once_and_converts():
    array = np.arange(35, dtype=">i4").reshape(5, 7)
    result = permute(array, elementwise_op=lambda x: x + 1, out_dtype="bf16")
    assert (result.dtype.name, result.tolist()) == ("bfloat16", (array.T + 1).tolist())


def test_empty_arrays():
    assert permute(np.zeros((2, 0, 3))).shape == (2, 3, 0)
    assert im2col(np.zeros((0, 4, 2)), 2).shape == (0, 4)
    assert im2col(np.ones((1, 0, 1)), 1, padding=1).tolist() == [[0], [0]]


def test_a_refuted_launch_does_not_run(monkeypatch):
    monkeypatch.setattr(operations, "_widest_vector", lambda *_: 8)
    with pytest.raises(la.LayoutError, match=r"(?s)would go wrong.*REFUTED.*vector safe"):
        im2col(values((1, 4, 4, 4), "float16"), 2, padding=2)


@pytest.mark.parametrize(("name", "value"), [("padding", "same"), ("stride", 0), ("dilation", (1, 1, 1))])
def test_a_bad_argument_is_called_as_im2col_calls_it(name, value):
    with pytest.raises(la.LayoutError, match=rf"\b{name}\b"):
        im2col(values((1, 4, 4, 4), "float16"), 2, **{name: value})
