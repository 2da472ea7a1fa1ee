"""Whether slices or a transpose of one tile can feed another as they are: same thread, same register order.

A slice whose elements are one box of Y in every thread is itself a distribution, the same one at every
origin. So once each slice is known to be such a box, one comparison settles them all.

>>> whole = TileDistribution(TileDistributionEncoding((), ((3, 4),), ((1,),), ((1,),), (1,), (0,)))
>>> third = TileDistribution(TileDistributionEncoding((), ((1, 4),), ((1,),), ((1,),), (1,), (0,)))
>>> feed(whole, third, slice_lengths=()).lines[0]
'each of the 3 slices of 4 of the first feeds the second as it is'
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from layoutalg import limits
from layoutalg.algebra.comparison import Conversion, compare_distributions
from layoutalg.errors import LayoutError
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.slicing import slice_by_region, slice_by_registers
from layoutalg.text import shape_text

MAX_SLICES = 4096
TRANSPOSE_TILE2D = "that reorder is the one that transpose_tile2d makes"
_COPY = "the encodings differ, so C++ needs second.get_thread_buffer() = first.get_thread_buffer()"
Lengths = tuple[int, ...]


class Feeding(NamedTuple):
    """`kind` is None if the slices cannot be taken. The first of `lines` is the answer."""

    kind: Conversion | None
    lines: tuple[str, ...]

    @property
    def is_as_it_is(self) -> bool:
        return self.kind is Conversion.IDENTICAL


class _Cut(NamedTuple):
    part: TileDistribution | None  # None if the slices cannot be taken, and `remarks` then say why
    remarks: tuple[str, ...] = ()


def transposed(t: TileDistribution) -> TileDistribution:
    """The same registers, read as the transpose: what was element (i, j) is element (j, i)."""
    e = t.encoding
    if len(e.hs) != 2:
        raise LayoutError(f"a transpose needs a tile of two dimensions, not of {shape_text(e.x_lengths)}")

    def swapped(components: Sequence[Component]) -> list[Component]:
        return [Component(3 - major if major else 0, minor) for major, minor in components]

    encoding = e.of_components(e.rs, e.hs[::-1], [swapped(p) for p in e.ps], swapped(e.ys))
    return TileDistribution(encoding, t.assumptions, build=t.build)


def feed(
    source: TileDistribution,
    target: TileDistribution,
    slice_lengths: Lengths | None = None,
    transpose: bool = False,
) -> Feeding:
    """The source is sliced, and then transposed. A target that is larger than a slice is sliced too.

    `slice_lengths` are in the source's order; None is no slicing, and () the largest that fit both tiles.
    """
    what, whither = "the first", "the second"
    remarks: list[str] = []
    if transpose:
        transposed(source), transposed(target)  # each refuses any other rank
    if slice_lengths is not None:
        step = -1 if transpose else 1
        wholes = _known_lengths(source, "first"), _known_lengths(target, "second")[::step]
        lengths = _slice_lengths(slice_lengths, *wholes)
        cuts = _cut(source, lengths, "get_slice_tile"), _cut(target, lengths[::step], "set_slice_tile")
        for name, cut, order in zip(("first", "second"), cuts, (1, step)):
            if cut.part is None:
                answer = f"the {name} cannot be taken in slices of {shape_text(lengths[::order])}"
                return Feeding(None, (answer, *cut.remarks))
            remarks += cut.remarks
        source, target = cuts[0].part or source, cuts[1].part or target
        counts = [math.prod(whole) // math.prod(lengths) for whole in wholes]
        if counts[0] > 1:
            what = f"each of the {counts[0]} slices of {shape_text(lengths)} of the first"
        if counts[1] > 1:
            whither = f"each of the {counts[1]} slices of {shape_text(lengths[::step])} of the second"
    given = transposed(source) if transpose else source
    what += ", transposed," * transpose
    comparison = compare_distributions(given, target)
    if comparison.kind is Conversion.IDENTICAL:
        remarks += [_COPY] * (source.encoding != target.encoding)
        answer = f"{what} feeds {whither} as it is"
    else:
        answer = f"{what} needs more to feed {whither}"
        if transpose and comparison.kind is Conversion.REGISTERS and _suits_transpose_tile2d(source, target):
            remarks.append(TRANSPOSE_TILE2D)
    return Feeding(comparison.kind, (answer, *repr(comparison).split("\n"), *remarks))


def _known_lengths(t: TileDistribution, name: str) -> Lengths:
    if t.size_symbols:
        names = ", ".join(t.size_symbols)
        raise LayoutError(f"slices need known sizes, but the {name} depends on {names}; give values with -D")
    if 0 in t.adaptor.dimension_lengths.values():
        raise LayoutError(f"the {name} has a component of length 0, so it holds nothing to slice")
    return tuple(map(int, t.get_lengths()))


def _slice_lengths(given: Lengths, first: Lengths, second: Lengths) -> Lengths:
    lengths = given or tuple(map(min, first, second))
    if not len(first) == len(second) == len(lengths):
        raise LayoutError(
            f"the tiles and the slice must have as many dimensions, unlike {shape_text(first)}, "
            f"{shape_text(second)} and {shape_text(lengths)}"
        )
    for whole in (first, second):
        if any(n % length for n, length in zip(whole, lengths)):
            raise LayoutError(
                f"slices of {shape_text(lengths)} do not fill a tile of {shape_text(whole)}; each length "
                "must divide that of both tiles"
            )
        limits.require_at_most(math.prod(whole) // math.prod(lengths), MAX_SLICES, "slices of a tile")
    return lengths


def _regions(whole: Lengths, lengths: Lengths) -> Iterator[tuple[Lengths, Lengths]]:
    for begins in itertools.product(*(range(0, n, length) for n, length in zip(whole, lengths))):
        yield begins, tuple(begin + length for begin, length in zip(begins, lengths))


def _cut(t: TileDistribution, lengths: Lengths, function: str) -> _Cut:
    """A slice that CK does not compile can still be had another way. One that it gets wrong is a trap."""
    whole = t.get_lengths()
    remarks: tuple[str, ...] = ()
    if whole == lengths:
        return _Cut(t)
    for begins, ends in _regions(whole, lengths):
        cks, refusal = None, ""
        try:
            cks = slice_by_registers(t, begins, ends)
        except LayoutError as error:
            refusal = str(error)
        trap = f"from {begins} to {ends}, {function} of November 2025 takes other elements than those"
        try:
            part, origins, extents = region = slice_by_region(t, begins, ends)
        except LayoutError as error:
            return _Cut(None, (str(error), *[trap] * (cks is not None)))
        if cks is not None and cks != region:
            right = f"they are at Y origins {origins} with lengths {extents}; it takes {cks[1]} with {cks[2]}"
            return _Cut(None, (trap, right))
        if cks is None and not remarks:
            remarks = (
                f"{function} of November 2025 does not compile here: {refusal}",
                f"  use {function[:3]}_y_sliced_thread_data, with Y lengths {extents}",
            )
    return _Cut(part, remarks)


def _suits_transpose_tile2d(source: TileDistribution, target: TileDistribution) -> bool:
    """It swaps two Y dimensions, which it tells apart by their minors, and takes the threads on trust."""
    a, b = source.encoding, target.encoding
    minors = a.ys_to_rhs_minor
    if not (len(minors) == len(set(minors)) == 2 and minors[::-1] == b.ys_to_rhs_minor):
        return False
    if (a.rs, a.hs[::-1], a.y_lengths[::-1]) != (b.rs, b.hs, b.y_lengths):
        return False
    swapped = TileDistributionEncoding.of_components(a.rs, a.hs, a.ps, a.ys[::-1])
    with suppress(LayoutError):
        given = transposed(dataclasses.replace(source, encoding=swapped))
        return compare_distributions(given, target).kind is Conversion.IDENTICAL
    return False
