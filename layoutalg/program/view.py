"""Tensor views: a descriptor over a pointer, in an address space.

>>> view = pad_tensor_view(make_naive_tensor_view_packed("float16", (3, 10)), (4, 8), (False, True))
>>> view.get_tensor_descriptor().get_lengths()
(3, 16)
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import equal
from layoutalg.expr.terms import ZERO, Expr
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.descriptor import (
    TensorDescriptor,
    make_naive_tensor_descriptor,
    make_naive_tensor_descriptor_packed,
    transform_tensor_descriptor,
)
from layoutalg.layout.dialect import Build, Built
from layoutalg.layout.transform import Transform
from layoutalg.layout.transforms import PassThrough, RightPad
from layoutalg.program.dtypes import bits_of, dtype_name
from layoutalg.program.ir import AddressSpace, Buffer
from layoutalg.program.recorder import require_recorder, user_place

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Pointer:
    """A place in a buffer. Adding an integer moves it by that many elements, as in C++."""

    buffer: Buffer
    offset: Expr = ZERO
    array: NDArray[Any] | None = None  # the data, outside a kernel
    __array_ufunc__ = __iter__ = None
    takes_traced_operands = True

    @property
    def dtype(self) -> str:
        return self.buffer.dtype

    def __add__(self, elements: Any) -> Pointer:
        return dataclasses.replace(self, offset=self.offset + size.as_size(elements, "a pointer's step"))

    def __sub__(self, elements: Any) -> Pointer:
        return self + -size.as_size(elements, "a pointer's step")

    __radd__ = __add__

    def __eq__(self, other: object) -> Any:
        is_comparable = (
            isinstance(other, Pointer) and self.buffer == other.buffer and self.array is other.array
        )
        return size.public_condition(is_comparable and equal(self.offset, other.offset))  # type: ignore[attr-defined]

    def __ne__(self, other: object) -> Any:
        return size.public_condition(~size.as_test(self == other, "a comparison"))

    def __hash__(self) -> int:
        return hash(self.buffer)

    def __getitem__(self, index: Any) -> Any:
        """In a kernel, loads one integer, which can then be used as an id can."""
        offset = self.offset + size.as_size(index, "an index into a buffer")
        return size.Traced(require_recorder("loading an index").load_entry(self.buffer, offset))

    def cast(self, dtype: Any) -> Pointer:
        """The same place in LDS, holding elements of another type."""
        recorder, name = require_recorder("casting a pointer"), dtype_name(dtype)
        old, new = bits_of(self.dtype), bits_of(name)
        if not self.buffer.is_lds or min(old, new) < 8:
            raise LayoutError(
                f"{user_place()}: only a pointer to LDS can be cast, between types of whole bytes"
            )
        if (self.offset * old % new).terms:
            raise LayoutError(
                f"{user_place()}: offset {self.offset} may not be aligned for {name}; cast first"
            )
        home = next(buffer for buffer in recorder.buffers if buffer.name == self.buffer.name)
        return Pointer(home.as_type(name), self.offset * old // new)


def is_array(value: object) -> bool:
    return "numpy" in sys.modules and isinstance(value, sys.modules["numpy"].ndarray)


def require_flat(array: Any, what: str) -> None:
    if not is_array(array):
        raise LayoutError(f"{what} must be a flat NumPy array, not a {type(array).__name__}")
    if array.ndim != 1:
        raise LayoutError(f"{what} must be a flat array, not one of shape {array.shape}; use .reshape(-1)")


def as_pointer(data: Any, space: AddressSpace) -> Pointer:
    if isinstance(data, Pointer):
        if space != "generic" and data.buffer.is_lds != (space == "lds"):
            home = "lds" if data.buffer.is_lds else "global"
            raise LayoutError(f'{data.buffer.name} is in "{home}" memory, so its view cannot be "{space}"')
        return data
    if isinstance(data, list | tuple) or is_array(data):
        require_flat(data, "a view's data")
        array: Any = data
        return Pointer(Buffer("data", dtype_name(array.dtype), space == "lds", array.size), array=array)
    return Pointer(Buffer("data", dtype_name(data), space == "lds", None))


@dataclass(frozen=True, eq=False)
class TensorView(Built):
    pointer: Pointer
    descriptor: TensorDescriptor
    address_space: AddressSpace

    @property
    def dtype(self) -> str:
        return self.pointer.dtype

    @property
    def data(self) -> NDArray[Any] | None:
        return self.pointer.array

    @property
    def build(self) -> Build:
        return self.descriptor.build

    def _with_build(self, build: Build) -> TensorView:
        return dataclasses.replace(self, descriptor=self.descriptor._with_build(build))

    def get_tensor_descriptor(self) -> TensorDescriptor:
        return self.descriptor

    def get_num_of_dimension(self) -> int:
        return len(self.descriptor.top)

    def __repr__(self) -> str:
        return f"{self.address_space} view of {self.dtype} through {self.descriptor!r}"


def make_tensor_view(data: Any, d: TensorDescriptor, address_space: AddressSpace = "generic") -> TensorView:
    """`data` is a flat array, just a dtype, or inside a kernel a buffer plus an offset.

    Only a "global" view has the range check, which drops what lies outside the element space.
    """
    require_type(d, TensorDescriptor, "the view's descriptor")
    if not isinstance(address_space, str) or address_space not in get_args(AddressSpace):
        raise LayoutError(f'the address space must be "generic", "global" or "lds", not {address_space!r}')
    return TensorView(as_pointer(data, address_space), d, address_space)


def make_naive_tensor_view(
    data: Any,
    lengths: Sequence[Any],
    strides: Sequence[Any],
    vector_length: int = -1,
    vector_stride: int = -1,
    address_space: AddressSpace = "generic",
) -> TensorView:
    d = make_naive_tensor_descriptor(lengths, strides, vector_length, vector_stride)
    return make_tensor_view(data, d, address_space)


def make_naive_tensor_view_packed(
    data: Any, lengths: Sequence[Any], vector_length: int = -1, address_space: AddressSpace = "generic"
) -> TensorView:
    return make_tensor_view(data, make_naive_tensor_descriptor_packed(lengths, vector_length), address_space)


def transform_tensor_view(
    view: TensorView,
    transforms: Sequence[Transform],
    lower_dims: Sequence[Sequence[int]],
    upper_dims: Sequence[Sequence[int]],
) -> TensorView:
    require_type(view, TensorView, "the view")
    d = transform_tensor_descriptor(view.descriptor, transforms, lower_dims, upper_dims)
    return dataclasses.replace(view, descriptor=d)


def pad_tensor_view(view: TensorView, tile_lengths: Sequence[Any], do_pads: Sequence[bool]) -> TensorView:
    """Right-pad the chosen dimensions up to a multiple of the tile."""
    require_type(view, TensorView, "the view")
    d = view.descriptor
    tiles = size.as_sizes(tile_lengths, "tile_lengths", len(d.top))
    if any(isinstance(tile, int) and tile < 1 for tile in tiles):
        raise LayoutError(f"tile_lengths must be at least 1, not {tiles}")
    transforms = [
        RightPad(length, size.ceil_div(length, tile) * tile - length) if pad else PassThrough(length)
        for length, tile, pad in zip(d.lengths, tiles, size.as_sequence(do_pads, "do_pads", len(d.top)))
    ]
    dims = [(dim,) for dim in range(len(d.top))]
    padded = transform_tensor_descriptor(d, transforms, dims, dims)
    if all(dim in dict(d.labels) for dim in d.top):
        padded = padded.named(*d.top_names)
    return dataclasses.replace(view, descriptor=padded)
