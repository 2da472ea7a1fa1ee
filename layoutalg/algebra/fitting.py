"""Recognising a strided or swizzled layout from a table of its offsets.

>>> import layoutalg as la
>>> d = la.make_naive_tensor_descriptor_packed((4,))
>>> d = la.transform_tensor_descriptor(d, [la.make_indexing_transform(4, (0, 2, 1, 3))], [(0,)], [(0,)])
>>> fit_table(d).mode
((Leaf(size=2, stride=2), Leaf(size=2, stride=1)),)
"""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from typing import Any

import numpy as np

from layoutalg.algebra import modes
from layoutalg.algebra.modes import Leaf, Mode, Strided, Swizzle
from layoutalg.expr.sizes import as_integers
from layoutalg.layout.descriptor import TensorDescriptor

_MAX_FITTED_ELEMENTS = 2**16


def fit_table(d: TensorDescriptor) -> Strided | None:
    """For a small concrete descriptor this finds a layout whenever there is one."""
    if d.size_symbols or not d.top or math.prod(as_integers(d.lengths, "lengths")) > _MAX_FITTED_ELEMENTS:
        return None
    offsets = d.offsets()
    if not d.valid_mask().all() or offsets.flat[0] != 0 or offsets.dtype == object:
        return None
    axes = [
        offsets[(0,) * dim + (slice(None),) + (0,) * (offsets.ndim - dim - 1)] for dim in range(offsets.ndim)
    ]
    for swizzle in (
        Swizzle(0, 0, 0),
        *_swizzles(int(offsets.max()).bit_length() if offsets.min() >= 0 else 0),
    ):
        plain = [swizzle(axis) for axis in axes]  # a swizzle is its own inverse
        tops = tuple(takewhile(bool, map(_fit_axis, plain)))
        if len(tops) == len(axes) and np.array_equal(reduce(np.add.outer, plain), swizzle(offsets)):
            return Strided(modes.from_parts(tops), swizzle if swizzle.bits else None)
    return None


def _swizzles(offset_bits: int) -> Iterator[Swizzle]:
    for bits in range(1, offset_bits // 2 + 1):
        for shift in range(bits, offset_bits - bits + 1):
            for base in range(offset_bits - bits - shift + 1):
                yield from (Swizzle(bits, base, shift), Swizzle(bits, base, -shift))


def _fit_axis(offsets: Any) -> Mode:
    """The first leaf ends where the steps first change. The empty mode if no mode gives these offsets."""
    found = []
    while len(offsets) > 1:
        steps = offsets[1:] - offsets[:-1]
        size = int((steps != steps[0]).argmax()) + 1 if (steps != steps[0]).any() else len(offsets)
        if len(offsets) % size or (np.diff(offsets.reshape(-1, size)) != steps[0]).any():
            return ()
        found.append(Leaf(size, int(steps[0])))
        offsets = offsets[::size]
    return modes.from_leaves(found)
