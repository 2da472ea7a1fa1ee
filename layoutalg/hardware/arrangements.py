"""The ways of laying a tile out in LDS that the search tries.

The tile is first laid out packed, with one dimension contiguous. Xors then permute those positions, and a
pad spreads them out. Neither ever parts the `vector` elements that a lane moves together.

>>> tile = Arrangement((2, 4), 1, 2, (ChunkXor(row=4, width=2, chunk=2),), RowPad(row=4, amount=2))
>>> tile.descriptor().offsets().tolist()
[[0, 1, 2, 3], [8, 9, 6, 7]]
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from layoutalg.algebra.facts import Facts
from layoutalg.algebra.graph_builder import GraphBuilder
from layoutalg.expr.polynomials import exact_quotient
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import as_expr
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.transforms import MergeDivisionMod, Xor, packed_strides

_SMALL_PADS = 8  # every pad of up to this many vectors is tried, and above that the powers of two


class ChunkXor(NamedTuple):
    """Within each row of positions, xors a chunk's number with the row's number modulo `width`."""

    row: int
    width: int
    chunk: int

    def apply(self, position: Any) -> Any:
        return position ^ (position // self.row & (self.width - 1)) * self.chunk


class RowPad(NamedTuple):
    row: int
    amount: int


@dataclass(frozen=True)
class Arrangement:
    tile: tuple[int, ...]
    contiguous: int
    vector: int
    xors: tuple[ChunkXor, ...] = ()
    pad: RowPad | None = None

    @property
    def size(self) -> int:
        return math.prod(self.tile)

    @property
    def extra_elements(self) -> int:
        return (self.size // self.pad.row - 1) * self.pad.amount if self.pad else 0

    def offsets(self, positions: Any) -> Any:
        """The offsets of positions in the packed layout."""
        for xor in self.xors:
            positions = xor.apply(positions)
        return positions + positions // self.pad.row * self.pad.amount if self.pad else positions

    def with_one_more_xor(self, bank_row: int) -> Iterator[Arrangement]:
        """Only positions within `bank_row`, the elements that span all banks once, are worth permuting."""
        rows = sorted(self._row_lengths(), key=lambda row: row != self.tile[self.contiguous])
        for row in rows:
            for chunk in _doublings(self.vector, bank_row):
                for width in _doublings(2, bank_row // chunk):
                    if row % (width * chunk) == 0 and width < 2 * (self.size // row):
                        yield replace(self, xors=(*self.xors, ChunkXor(row, width, chunk)))

    def with_a_pad(self, bank_row: int) -> Iterator[Arrangement]:
        small = range(self.vector, min(bank_row, _SMALL_PADS * self.vector + 1), self.vector)
        for amount in sorted({*small, *_doublings(self.vector, bank_row // 2)}):
            for row in self._row_lengths():
                yield replace(self, pad=RowPad(row, amount))

    def _row_lengths(self) -> list[int]:
        vectors = self.size // self.vector
        small = [divisor for divisor in range(1, math.isqrt(vectors) + 1) if vectors % divisor == 0]
        return [self.vector * count for count in sorted({*small, *(vectors // d for d in small)} - {vectors})]

    def describe(self) -> str:
        changes = [
            f"in rows of {row} elements, xor the number of each chunk of {chunk} with row % {width}"
            for row, width, chunk in self.xors
        ]
        changes += [f"pad by {self.pad.amount} after every {self.pad.row} elements"] if self.pad else []
        return f"dimension {self.contiguous} contiguous; " + ("; then ".join(changes) or "no pad or swizzle")

    def descriptor(self) -> TensorDescriptor:
        return _laid_out(self.tile, self.contiguous, self.xors, self.pad, self.vector)

    def scaled(self, tile: Sequence[Size], vector: Size) -> TensorDescriptor:
        """The same pattern for a multiple of the tile and of the vector, which may be symbolic.

        What is whole rows of the tile stays so, and anything else stays as many vectors.
        """

        def in_vectors(length: int) -> Size:
            return length // self.vector * vector

        def in_rows(length: int) -> Size:
            rows, rest = divmod(length, self.tile[self.contiguous])
            return in_vectors(length) if rest else rows * tile[self.contiguous]

        xors = []
        for row, width, chunk in self.xors:
            whole, part = in_rows(row), in_vectors(chunk)
            xors.append((whole, _over(whole, part) if row == width * chunk else width, part))
        pad = self.pad and (in_rows(self.pad.row), in_vectors(self.pad.amount))
        return _laid_out(tile, self.contiguous, xors, pad, self.vector)


def _laid_out(
    tile: Sequence[Size],
    contiguous: int,
    xors: Sequence[tuple[Size, Size, Size]],
    pad: tuple[Size, Size] | None,
    vector: int,
) -> TensorDescriptor:
    builder, size = GraphBuilder(Facts(), tile), math.prod(tile)
    dims = [dim for dim in builder.top if dim != contiguous] + [contiguous]
    for row, width, chunk in xors:
        dims = _regrouped(builder, dims, [_over(size, row), _over(row, width * chunk), width, chunk])
        column = -1 if chunk == 1 else -2
        dims[0], dims[column] = builder.add(Xor((_over(size, row), width)), [dims[0], dims[column]])
    strides = packed_strides([builder.lengths[dim] for dim in dims])
    if pad:
        row, amount = pad
        dims = _regrouped(builder, dims, [_over(size, row), row])
        strides = (row + amount, 1)[: len(dims)]
    return builder.descriptor(builder.combined(dims, strides), promise=Promise(vector, 1))


def _over(whole: Size, part: Size) -> Size:
    quotient = exact_quotient(as_expr(whole), as_expr(part))
    assert quotient is not None
    return quotient if quotient.constant is None else quotient.constant


def _doublings(first: int, last: int) -> list[int]:
    return [first << times for times in range((last // first).bit_length())]


def _regrouped(builder: GraphBuilder, dims: Sequence[int], lengths: Sequence[Size]) -> list[int]:
    """The same positions as digits of other lengths, leaving out those of length 1."""
    pending = [length for length in lengths if length != 1]
    result: list[int] = []
    group: list[int] = []
    for dim in dims:
        if builder.lengths[dim] == 1:
            continue
        group.append(dim)
        held = math.prod(builder.lengths[member] for member in group)
        for count in range(1, len(pending) + 1):
            if math.prod(pending[:count]) == held:
                whole = builder.joined(group) if group[1:] else dim
                result += (
                    builder.add(MergeDivisionMod(tuple(pending[:count])), [whole]) if count > 1 else [whole]
                )
                pending, group = pending[count:], []
                break
    return result
