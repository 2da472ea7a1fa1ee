"""CK's index transforms. Each maps an upper index (the user's side) to a lower one (memory's side).

>>> merge = make_merge_transform((3, 4))
>>> merge.get_upper_lengths(), merge.calculate_lower_index((7,))
((12,), (1, 3))

A transform states `lower` and `unmasked` once, in plain arithmetic. Integers, arrays, symbols and,
through the symbols, the solver all read that one definition.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import Condition, at_least
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import floor_div, lookup, modulo
from layoutalg.layout.transform import UNKNOWN, Index, Transform, VectorClaim


def packed_strides(lengths: Sequence[Size]) -> tuple[Size, ...]:
    return tuple(math.prod(lengths[place + 1 :]) for place in range(len(lengths)))


def split_index(index: Any, lengths: Sequence[Size]) -> Index:
    """The digits of a row-major position, slowest first. The leading digit is not reduced."""
    digits = []
    for length in lengths[:0:-1]:
        digits.append(modulo(index, length))
        index = floor_div(index, length)
    return (index, *reversed(digits)) if lengths else ()


class _Affine(Transform):
    """A transform that CK moves by adding the image of the step."""

    def lower_step(self, upper_step: Index, old_lower: Index, upper: Index) -> Index:
        origin = self.lower((0,) * len(upper_step))
        return tuple(moved - fixed for moved, fixed in zip(self.lower(upper_step), origin))


@dataclass(frozen=True, eq=False, repr=False)
class Shift(_Affine):
    """A transform of one dimension that adds a constant."""

    low_length: Size

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return (self.low_length,)

    @property
    def lower_lengths(self) -> tuple[Size, ...]:
        return (self.low_length,)

    def inverse(self) -> Offset:
        return Offset(self.low_length, -self.lower((0,))[0])


@dataclass(frozen=True, eq=False, repr=False)
class PassThrough(Shift):
    kind = "pass_through"
    keeps_vector_claim = True

    def lower(self, upper: Index) -> Index:
        return upper


class Padding(Shift):
    left_pad: Size
    right_pad: Size
    skip_is_valid_check: bool

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return (self.low_length + getattr(self, "left_pad", 0) + getattr(self, "right_pad", 0),)

    def lower(self, upper: Index) -> Index:
        return (upper[0] - getattr(self, "left_pad", 0),)

    @property
    def masked_sides(self) -> tuple[bool, bool]:
        is_checked = not self.skip_is_valid_check
        return is_checked and hasattr(self, "left_pad"), is_checked and hasattr(self, "right_pad")

    def unmasked(self, upper: Index) -> Any:
        (below, above), start = self.masked_sides, getattr(self, "left_pad", 0)
        return (not below or upper[0] >= start) & (not above or upper[0] < start + self.low_length)


@dataclass(frozen=True, eq=False, repr=False)
class Pad(Padding):
    kind = "pad"
    left_pad: Size
    right_pad: Size
    skip_is_valid_check: bool = False

    def derived_sizes(self) -> tuple[Size, ...]:
        return (self.low_length + self.left_pad,)


@dataclass(frozen=True, eq=False, repr=False)
class LeftPad(Padding):
    kind = "left_pad"
    keeps_vector_claim = True
    left_pad: Size
    skip_is_valid_check: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class RightPad(Padding):
    kind = "right_pad"
    keeps_vector_claim = True
    right_pad: Size
    skip_is_valid_check: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Slice(Shift):
    kind = "slice"
    begin: Size
    end: Size

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return (self.end - self.begin,)

    def lower(self, upper: Index) -> Index:
        return (upper[0] + self.begin,)


@dataclass(frozen=True, eq=False, repr=False)
class Offset(Shift):
    kind = "offset"
    offset: Size

    def lower(self, upper: Index) -> Index:
        return (upper[0] + self.offset,)


@dataclass(frozen=True, eq=False, repr=False)
class _Strided(_Affine):
    up_lengths: tuple[Size, ...]

    @property
    def strides(self) -> tuple[Size, ...]:
        raise NotImplementedError

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return self.up_lengths

    def _check_arguments(self) -> None:
        if not self.up_lengths or len(self.strides) != len(self.up_lengths):
            raise LayoutError(f"{self!r} needs at least one length, and one stride for each")

    def lower(self, upper: Index) -> Index:
        return (sum(index * stride for index, stride in zip(upper, self.strides)),)

    def intermediates(self, upper: Index) -> Index:
        products = [index * stride for index, stride in zip(upper, self.strides)]
        summed = products[-1:] + products[:-1] if isinstance(self, Unmerge) else products  # CK's order
        return (*products, *(sum(summed[:count]) for count in range(2, len(summed))))


@dataclass(frozen=True, eq=False, repr=False)
class Embed(_Strided):
    kind = "embed"
    coefficients: tuple[Size, ...]

    @property
    def strides(self) -> tuple[Size, ...]:
        return self.coefficients


@dataclass(frozen=True, eq=False, repr=False)
class Unmerge(_Strided):
    kind = "unmerge"

    @property
    def strides(self) -> tuple[Size, ...]:
        return packed_strides(self.up_lengths)

    @property
    def lower_lengths(self) -> tuple[Size, ...]:
        return (math.prod(self.up_lengths),)

    def inverse(self) -> Merge:
        return Merge(self.up_lengths)

    def derived_sizes(self) -> tuple[Size, ...]:
        return self.strides

    def upper_claim(self, lengths: tuple[int, ...], strides: tuple[int, ...]) -> VectorClaim:
        (length,), last = lengths, self.up_lengths[-1]
        if length != UNKNOWN and type(last) is int:  # CK leaves the claim whole under a run-time length
            length = math.gcd(length, last)
        leading = (UNKNOWN,) * (len(self.up_lengths) - 1)
        return (*leading, length), (*leading, *strides)


@dataclass(frozen=True, eq=False, repr=False)
class Merge(Transform):
    """CK's default merge, by magic division."""

    kind = "merge"
    low_lengths: tuple[Size, ...]

    def _check_arguments(self) -> None:
        if not self.low_lengths:
            raise LayoutError("merge needs at least one length")

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return (math.prod(self.low_lengths),)

    @property
    def lower_lengths(self) -> tuple[Size, ...]:
        return self.low_lengths

    def get_num_of_lower_dimension(self) -> int:
        return len(self.low_lengths)

    def lower(self, upper: Index) -> Index:
        return split_index(upper[0], self.low_lengths)

    def inverse(self) -> Unmerge:
        return Unmerge(self.low_lengths)

    def nonnegative_operands(self, upper: Index) -> Index:
        return upper if len(self.low_lengths) > 1 else ()

    def upper_claim(self, lengths: tuple[int, ...], strides: tuple[int, ...]) -> VectorClaim:
        return lengths[-1:], strides[-1:]


@dataclass(frozen=True, eq=False, repr=False)
class MergeDivisionMod(Merge):
    kind = "merge_v3_division_mod"

    def derived_sizes(self) -> tuple[Size, ...]:
        return packed_strides(self.low_lengths)


@dataclass(frozen=True, eq=False, repr=False)
class Freeze(_Affine):
    kind = "freeze"
    low_index: Size

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return ()

    def lower(self, upper: Index) -> Index:
        return (self.low_index,)


@dataclass(frozen=True, eq=False, repr=False)
class Insert(_Affine):
    kind = "insert"
    lower_count = 0
    up_length: Size

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return (self.up_length,)

    def lower(self, upper: Index) -> Index:
        return ()


@dataclass(frozen=True, eq=False, repr=False)
class Replicate(_Affine):
    kind = "replicate"
    lower_count = 0
    up_lengths: tuple[Size, ...]

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return self.up_lengths

    def lower(self, upper: Index) -> Index:
        return ()


@dataclass(frozen=True, eq=False, repr=False)
class Modulo(Transform):
    kind = "modulo"
    modulus: Size
    up_length: Size

    def _check_arguments(self) -> None:
        if isinstance(self.modulus, int) and self.modulus < 1:
            raise LayoutError(f"modulo's modulus must be at least 1, not {self.modulus}")

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return (self.up_length,)

    def lower(self, upper: Index) -> Index:
        return (modulo(upper[0], self.modulus),)

    def nonnegative_operands(self, upper: Index) -> Index:
        return upper

    def existence(self) -> list[Condition]:
        return [*super().existence(), at_least(self.modulus, 1)]


@dataclass(frozen=True, eq=False, repr=False)
class Xor(Transform):
    """(row, column) to (row, column ^ row % width): a bijection only if the width is a power of two."""

    kind = "xor"
    lower_count = 2
    keeps_vector_claim = True
    low_lengths: tuple[Size, ...]
    apply_modulo: bool = True

    def _check_arguments(self) -> None:
        size.as_sequence(self.low_lengths, "xor's low_lengths", 2)

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return self.low_lengths

    @property
    def lower_lengths(self) -> tuple[Size, ...]:
        return self.low_lengths

    def lower(self, upper: Index) -> Index:
        row, column = upper
        return row, column ^ (modulo(row, self.low_lengths[1]) if self.apply_modulo else row)

    def inverse(self) -> Xor:
        return self

    def nonnegative_operands(self, upper: Index) -> Index:
        return upper


@dataclass(frozen=True, eq=False, repr=False)
class Indexing(Transform):
    """A gather through a table."""

    kind = "indexing"
    up_length: Size
    indices: tuple[int, ...]

    def _check_arguments(self) -> None:
        if not self.indices or (isinstance(self.up_length, int) and self.up_length > len(self.indices)):
            raise LayoutError(f"indexing of length {self.up_length} has only {len(self.indices)} indices")

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        return (self.up_length,)

    def lower(self, upper: Index) -> Index:
        return (lookup(self.indices, upper[0]),)

    def existence(self) -> list[Condition]:
        return [*super().existence(), at_least(len(self.indices), self.up_length)]


make_pass_through_transform = PassThrough
make_pad_transform = Pad
make_left_pad_transform = LeftPad
make_right_pad_transform = RightPad
make_embed_transform = Embed
make_merge_transform = Merge
make_merge_transform_v3_division_mod = MergeDivisionMod
make_unmerge_transform = Unmerge
make_freeze_transform = Freeze
make_insert_transform = Insert
make_replicate_transform = Replicate
make_slice_transform = Slice
make_modulo_transform = Modulo
make_xor_transform = Xor
make_offset_transform = Offset
make_indexing_transform = Indexing
