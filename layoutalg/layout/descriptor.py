"""Descriptors: transform graphs whose one bottom dimension is an offset into memory.

>>> from layoutalg.layout.transforms import LeftPad
>>> row = make_naive_tensor_descriptor((3,), (10,))
>>> padded = transform_tensor_descriptor(row, [LeftPad(3, 1)], [(0,)], [(0,)])
>>> padded.offsets().tolist(), padded.valid_mask().tolist()
([-10, 0, 10, 20], [False, True, True, True])
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.sizes import Size
from layoutalg.layout.adaptor import Step, make_single_stage_tensor_adaptor, require_type
from layoutalg.layout.dialect import choose_dialect
from layoutalg.layout.named import NamedStages
from layoutalg.layout.transform import UNKNOWN, Transform, VectorClaim
from layoutalg.layout.transforms import Embed, Offset, Unmerge, packed_strides

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Promise(NamedTuple):
    """What the caller told CK about the last dimension of the first transform. CK never checks it."""

    vector_length: int = UNKNOWN
    vector_stride: int = UNKNOWN


@dataclass(frozen=True, repr=False)
class TensorDescriptor(NamedStages):
    """Its first step is an embed (strided), an unmerge (packed) or an offset with one of those above it."""

    promise: Promise = Promise()  # noqa: RUF009 (immutable)

    @property
    def base_offset(self) -> Size:
        """Where the element space starts. CK leaves this out of the size."""
        first = self.steps[0].transform
        return first.offset if isinstance(first, Offset) else 0

    @property
    def base(self) -> Embed | Unmerge:
        """The lengths and strides that the descriptor was first made from."""
        transform = self.steps[isinstance(self.steps[0].transform, Offset)].transform
        assert isinstance(transform, Embed | Unmerge)
        return transform

    @cached_property
    def element_space_size(self) -> Size:
        return _space_size(self.base)

    def get_num_of_dimension(self) -> int:
        return len(self.top)

    def get_length(self, dim: int) -> Any:
        return size.public(self.lengths[self.dimension_number(dim)])

    def dimension_number(self, dim: int | str) -> int:
        """The place of a top dimension given by number (negative from the end) or by name."""
        if isinstance(dim, str) and dim in self.top_names:
            return self.top_names.index(dim)
        if isinstance(dim, str) or not -len(self.top) <= size.as_integer(dim, "dim") < len(self.top):
            raise LayoutError(f"there is no dimension {dim!r} among the {len(self.top)} of {self.top_names}")
        return int(dim) % len(self.top)

    def get_element_space_size(self) -> Any:
        return size.public(self.element_space_size)

    def calculate_offset(self, index: Sequence[Any]) -> Any:
        """The offset of an index of integers, arrays or SymPy expressions, whether or not it is valid."""
        return self.calculate_bottom_index(index)[0]

    def get_top_dimension_safe_vector_length_strides(self, dialect: str | None = None) -> VectorClaim:
        """CK's claim for each dimension, as (lengths, strides) with -1 for unknown. It may be unsafe."""
        dialect = choose_dialect(dialect, self)
        first = self.steps[0]
        length, stride = self.promise
        if dialect == "develop" and isinstance(first.transform, Unmerge):
            last = first.transform.up_lengths[-1]
            length = max(length, last) if type(last) is int else UNKNOWN
        return self.propagate_claims({first.upper[-1]: (length, stride)})

    def offsets(self) -> NDArray[Any]:
        """The offset of every index, masked ones included."""
        from layoutalg.layout.tables import tabulate

        return tabulate(self, lambda walk: walk.bottom[0])

    def valid_mask(self) -> NDArray[Any]:
        from layoutalg.layout.tables import tabulate

        return tabulate(self, lambda walk: walk.unmasked)


def _space_size(base: Embed | Unmerge) -> Size:
    if isinstance(base, Unmerge):
        return size.as_size(math.prod(base.up_lengths), "the element space size")
    reach = sum((length - 1) * stride for length, stride in zip(base.up_lengths, base.coefficients))
    return size.as_size(1 + reach, "the element space size")


def _start(first: Transform, vector_length: Any, vector_stride: Any) -> TensorDescriptor:
    length = size.as_integer(vector_length, "vector_length")
    if length < 1 and length != UNKNOWN:
        raise LayoutError(f"vector_length must be at least 1, or -1 for none, not {length}")
    top = tuple(range(1, len(first.upper_lengths) + 1))
    promise = Promise(length, size.as_integer(vector_stride, "vector_stride"))
    return TensorDescriptor((Step(first, (0,), top),), (0,), top, labels=((0, "offset"),), promise=promise)


def _strided(lengths: Any, strides: Any) -> Embed:
    checked = size.as_sizes(lengths, "lengths")
    return Embed(checked, size.as_sizes(strides, "strides (one for each length)", len(checked)))


def make_naive_tensor_descriptor(
    lengths: Sequence[Any], strides: Sequence[Any], vector_length: int = -1, vector_stride: int = -1
) -> TensorDescriptor:
    """A strided tensor. The vector arguments are the caller's promise about the last dimension."""
    return _start(_strided(lengths, strides), vector_length, vector_stride)


def make_naive_tensor_descriptor_with_offset(
    lengths: Sequence[Any],
    strides: Sequence[Any],
    offset: Any,
    vector_length: int = -1,
    vector_stride: int = -1,
) -> TensorDescriptor:
    """A strided tensor that starts at `offset`. As in CK, the vector promise does not reach the top."""
    embed = _strided(lengths, strides)
    if isinstance(space := _space_size(embed), int) and space < 0:
        raise LayoutError(f"the strides {embed.coefficients} give a negative element space size, {space}")
    flat = _start(Offset(space, offset), vector_length, vector_stride)
    return transform_tensor_descriptor(flat, [embed], [(0,)], [range(len(embed.up_lengths))])


def make_naive_tensor_descriptor_packed(lengths: Sequence[Any], vector_length: int = -1) -> TensorDescriptor:
    """A row-major tensor with no gaps."""
    return _start(Unmerge(size.as_sizes(lengths, "lengths")), vector_length, 1)


def make_naive_tensor_descriptor_aligned(lengths: Sequence[Any], align: Any) -> TensorDescriptor:
    """A row-major tensor whose rows are rounded up to a multiple of `align`."""
    checked, multiple = Unmerge(size.as_sizes(lengths, "lengths")).up_lengths, size.as_size(align, "align")
    if isinstance(multiple, int) and multiple < 1:
        raise LayoutError(f"align must be at least 1, not {multiple}")
    row = size.ceil_div(checked[-1], multiple) * multiple
    return make_naive_tensor_descriptor(checked, packed_strides((*checked[:-1], row)))


def transform_tensor_descriptor(
    d: TensorDescriptor,
    transforms: Sequence[Transform],
    lower_dims: Sequence[Sequence[int]],
    upper_dims: Sequence[Sequence[int]],
) -> TensorDescriptor:
    """Add a stage: `transforms[i]` consumes `lower_dims[i]` of `d` and makes the new `upper_dims[i]`."""
    require_type(d, TensorDescriptor, "the descriptor")
    return d.stacked(make_single_stage_tensor_adaptor(transforms, lower_dims, upper_dims))
