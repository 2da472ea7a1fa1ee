"""The data of `layoutalg run`: .npy files, seeded values, strided buffers, and the plain operations."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from layoutalg import limits
from layoutalg.checks.compiled.trial import MAX_BUFFER_BYTES, bits
from layoutalg.cli.kernel_options import Strided
from layoutalg.errors import LayoutError
from layoutalg.files import atomic_writer
from layoutalg.kernels.image_to_column import Kargs
from layoutalg.program.dtypes import convert, dtype_name, numpy_dtype

Array = NDArray[Any]
_BATCH = 2**20


def read_array(path: str, dtype: str | None) -> Array:
    """A .npy file as `dtype`. NumPy saves bf16 and fp8 as raw bytes, whose type only `dtype` can tell."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise LayoutError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, OverflowError) as error:
        raise LayoutError(
            f"{path} is not a whole .npy file of numbers, as numpy.save writes: {error}"
        ) from None
    if array.dtype.kind == "V" and not array.dtype.names:
        if dtype is None or numpy_dtype(dtype).itemsize != array.itemsize:
            raise LayoutError(
                f"{path} holds raw {array.itemsize}-byte values; name their type, as in --dtype "
                + ("bf16" if array.itemsize == 2 else "fp8")
            )
        return array.view(numpy_dtype(dtype))
    if array.dtype.kind not in "biufc":
        raise LayoutError(f"{path} holds {array.dtype}, not numbers")
    return convert(array, dtype or dtype_name(array.dtype))


def write_array(path: str, array: Array) -> None:
    is_native = array.dtype.type.__module__ == "numpy"
    with atomic_writer(path) as file:
        np.save(file, array if is_native else array.view(f"V{array.itemsize}"))


class StridedBuffer:
    """A flat buffer, and in it an array with given strides. `start` is where its first element is."""

    def __init__(self, layout: Strided, dtype: str, what: str) -> None:
        lengths, strides = ([int(value) for value in values] for values in layout)
        reaches = [max(length - 1, 0) * stride for length, stride in zip(lengths, strides)]
        size, element = 1 + sum(map(abs, reaches)), numpy_dtype(dtype)
        advice = "`layoutalg check` takes any size"
        needed = max(size, math.prod(lengths)) * element.itemsize
        limits.require_at_most(needed, MAX_BUFFER_BYTES, f"bytes in the {what}", advice)
        self.start = -sum(reach for reach in reaches if reach < 0)
        self.flat = np.empty(size, element)
        steps = [stride * element.itemsize * (length > 1) for length, stride in zip(lengths, strides)]
        self.array: Array = as_strided(bits(self.flat)[self.start :], lengths, steps).view(element)


def fill_with_seeded_values(flat: Array, seed: int) -> None:
    """Never zero, so that a masked element cannot pass for a real one, and within fp8's range."""
    rng = np.random.default_rng(seed)
    values = np.arange(1, 128) if flat.dtype.kind in "biu" else np.linspace(1, 100, 2**16)
    table = convert(values, flat.dtype)
    for start in range(0, flat.size, _BATCH):
        part = flat[start : start + _BATCH]
        part[:] = table[rng.integers(0, len(table), len(part), np.uint16)]


def plain_image_to_column(image: Array, args: Kargs) -> Array:
    """From (N, *spatial, G, C) to (G, M, K), by NumPy's indexing."""
    rank = image.ndim - 3
    windows = np.zeros((len(image), *(n + 1 for n in image.shape[1:-2]), *image.shape[-2:]), image.dtype)
    windows[tuple(map(slice, image.shape))] = image  # with one more pixel in each dimension, for the zeros
    for dim in reversed(range(rank)):
        outputs = np.arange(args.output_spatial_lengths[dim]) * args.conv_filter_strides[dim]
        taps = np.arange(args.filter_spatial_lengths[dim]) * args.conv_filter_dilations[dim]
        pixels = outputs[:, None] + taps - args.input_left_pads[dim]
        length = image.shape[1 + dim]
        windows = windows.take(np.where((pixels >= 0) & (pixels < length), pixels, length), axis=1 + dim)
    order = (-2, 0, *range(1, 2 * rank, 2), *range(2, 2 * rank + 1, 2), -1)
    return windows.transpose(order).reshape(args.G, -1, args.C * math.prod(args.filter_spatial_lengths))
