"""The two kernels as functions of shaped arrays. Each picks safe vectors and checks its launch first."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from layoutalg import api as la
from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.kernels.arguments import channels_per_group, per_dimension
from layoutalg.kernels.gridwise_permute import GridwisePermute, swapped
from layoutalg.kernels.image_to_column import ImageToColumn
from layoutalg.layout.transforms import packed_strides
from layoutalg.program.dtypes import dtype_name, implements, numpy_dtype

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def im2col(
    image: ArrayLike,
    filter_shape: int | Sequence[int],
    *,
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    right_padding: int | Sequence[int] | None = None,
    groups: int = 1,
    out_dtype: Any = None,
) -> NDArray[Any]:
    """The filter windows of a channels-last image, (N, *spatial, C), as the rows of an (M, K) matrix.

    With several groups, which share out the channels, the result is (G, M, K).

    >>> import numpy as np
    >>> im2col(np.arange(1, 4).reshape(1, 3, 1), 2, padding=1).tolist()
    [[0, 1], [1, 2], [2, 3], [3, 0]]
    """
    array = _packed(image)
    if not 3 <= array.ndim <= 5:
        raise la.LayoutError(
            f"the image must be shaped (N, *spatial, C) with 1 to 3 spatial dimensions, not {array.shape}"
        )
    batch, *spatial, channels = array.shape
    groups = as_integer(groups, "groups")
    c = as_integer(channels_per_group(channels, groups), "C")
    dtype = dtype_name(array.dtype)
    out_dtype = dtype if out_dtype is None else dtype_name(out_dtype)
    k = ImageToColumn(
        alignment_in=_widest_vector(c, dtype, "load"),
        alignment_out=_widest_vector(c, out_dtype, "store"),
        dtype=dtype,
        out_dtype=out_dtype,
        ndim_spatial=len(spatial),
    )

    def each(values: Any, what: str, least: int) -> tuple[Any, ...]:
        return per_dimension(values, what, len(spatial), least)

    args = k.make_packed_kargs(
        G=groups,
        N=batch,
        C=c,
        input_spatial_lengths=spatial,
        filter_spatial_lengths=each(filter_shape, "filter_shape", 1),
        conv_filter_strides=each(stride, "stride", 1),
        conv_filter_dilations=each(dilation, "dilation", 1),
        input_left_pads=each(padding, "padding", 0),
        input_right_pads=None if right_padding is None else each(right_padding, "right_padding", 0),
    )
    shape = as_integers((groups, *k.calculate_mk_dims(args)), "the matrix's lengths")
    return _check_and_run(k.launch(args), array, shape[groups == 1 :], out_dtype)


def permute(
    array: ArrayLike,
    axes: Sequence[int] | None = None,
    *,
    elementwise_op: Callable[..., Any] | None = None,
    out_dtype: Any = None,
) -> NDArray[Any]:
    """A row-major copy with its dimensions in the order of `axes`; by default, the last two swapped.

    >>> permute([[1, 2, 3], [4, 5, 6]]).tolist()
    [[1, 4], [2, 5], [3, 6]]
    """
    source = _packed(array)
    rank = source.ndim
    if axes is None and rank < 2:
        raise la.LayoutError(f"an array of shape {source.shape} has no two dimensions to swap")
    given = swapped(range(rank)) if axes is None else as_integers(axes, "axes")
    order = [axis + rank if axis < 0 else axis for axis in given]
    if sorted(order) != list(range(rank)):
        raise la.LayoutError(f"axes must name each of the {rank} dimensions once, not be {tuple(given)}")
    shape, ones = [source.shape[axis] for axis in order], [1] * max(3 - rank, 0)
    # The kernel swaps the last two; strides put the other dimensions in order.
    out_lengths = ones + shape
    in_lengths = swapped(out_lengths)
    in_strides = swapped(ones + [packed_strides(source.shape)[axis] for axis in order])
    k = GridwisePermute(
        src_scalar_per_vector=math.gcd(in_lengths[-1], 2) if in_strides[-1] == 1 else 1,
        dtype=source.dtype,
        out_dtype=out_dtype,
        elementwise_op=elementwise_op,
    )
    args = k.make_argument(in_lengths, in_strides, out_lengths, packed_strides(out_lengths))
    return _check_and_run(k.launch(args), source, shape, k.out_dtype)


def _packed(values: ArrayLike) -> NDArray[Any]:
    import numpy as np

    try:
        array = np.asarray(values)
    except ValueError as error:
        raise la.LayoutError(f"the input is not an array: {error}") from None
    return array.astype(numpy_dtype(array.dtype), order="C", copy=False)


def _widest_vector(channels: int, dtype: str, op: str) -> int:
    return next(width for width in (8, 4, 2, 1) if channels % width == 0 and implements(dtype, op, width))


def _check_and_run(launch: la.Launch, source: NDArray[Any], shape: Sequence[int], dtype: str) -> NDArray[Any]:
    import numpy as np

    result_type = numpy_dtype(dtype)
    if not source.size or 0 in shape:  # nothing to read, so anything in the result is padding
        return np.zeros(shape, result_type)
    report = la.check(launch)
    if report.status == "refuted":
        raise la.LayoutError("CK's kernel would go wrong on this input:", *str(report).splitlines())
    if report.status == "unknown":
        warnings.warn(f"the launch runs without a proof:\n{report}", stacklevel=3)
    result = np.zeros(shape, result_type)
    launch.run(source.reshape(-1), result.reshape(-1))
    return result
