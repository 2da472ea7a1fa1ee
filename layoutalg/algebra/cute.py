"""CuTe's layout algebra on descriptors. Each operation also takes CuTe's notation, and gives a descriptor.

The dimensions of a descriptor are CuTe's top-level modes. Where CuTe treats a layout as a function of one
index, the first dimension is the fastest.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from layoutalg.algebra import modes
from layoutalg.algebra.composition import as_distribution
from layoutalg.algebra.cute_text import format_layout, parse_layout, split_suffix
from layoutalg.algebra.facts import Facts, Unproved
from layoutalg.algebra.modes import Mode, Strided
from layoutalg.algebra.strided import to_descriptor, to_strided
from layoutalg.algebra.thread_value import to_distribution, to_thread_value
from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import by_name, read_assumption
from layoutalg.expr.sizes import as_integer, as_size, as_sizes
from layoutalg.layout.descriptor import TensorDescriptor, make_naive_tensor_descriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding

StridedLayout = TensorDescriptor | str
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _advising(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """For a function that takes `assume`: its errors say to use that."""

    @wraps(function)
    def advised(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        try:
            return function(*arguments, **options)
        except Unproved as error:
            raise Unproved(error.need, error.condition, 'pass assume="{}"') from None

    return advised


@_advising
def from_cute(
    text: str,
    tile: Sequence[Any] | None = None,
    wave_size: int = 64,
    *,
    assume: Any = None,
    vector_length: int | None = None,
) -> Any:
    """The descriptor of "shape:stride" or "Sw<B,M,S> o shape:stride". A name in it is a symbolic size.

    With `tile`, the text is a thread-value layout over a tile of those lengths, and gives a distribution.
    `vector_length` is how many elements CK may move at once along the dimension of stride 1. The text may
    give either itself, by ending in "tile=16x8" or "vector=8".

    >>> from_cute("(2,(2,2)):(2,(1,4))").offsets().tolist()
    [[0, 1, 4, 5], [2, 3, 6, 7]]
    >>> from_cute("(4,2):(2,1)", tile=(8,)).encoding
    TileDistributionEncoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,))
    """
    if not isinstance(text, str):
        raise LayoutError(
            f'from_cute takes text such as "(4,8):(8,1)", not a {type(text).__name__}; try str() of it'
        )
    text, suffix = split_suffix(text)
    layout = parse_layout(text)
    if vector_length is not None and (vector_length := as_integer(vector_length, "vector_length")) < 1:
        raise LayoutError(f"vector_length must be at least 1, not {vector_length}")
    vector = _agreed("vector", suffix.vector, vector_length)
    lengths = _agreed("tile", suffix.tile, None if tile is None else as_sizes(tile, "tile"))
    found = modes.leaves(layout.mode)
    flat = make_naive_tensor_descriptor([leaf.size for leaf in found], [leaf.stride for leaf in found])
    if lengths is None:
        return to_descriptor(layout, _facts(assume, flat), vector or 1)
    if vector is not None:
        raise LayoutError(
            "a tile makes the text a distribution, whose value mode already says what a thread holds in a "
            "row; give the vector length with the descriptor"
        )
    lanes = as_integer(wave_size, "wave_size")
    if lanes < 1 or not lengths:
        raise LayoutError(f"a tile needs a dimension and a wave a lane, unlike {lengths} and {lanes}")
    return to_distribution(layout, lengths, lanes, _facts(assume, flat, *map(_contiguous, lengths)))


def _agreed(name: str, written: _Result | None, passed: _Result | None) -> _Result | None:
    if written is not None and passed is not None and written != passed:
        raise LayoutError(f"the text gives the {name} as {written} and the argument as {passed}; give one")
    return passed if written is None else written


def to_cute(layout: TensorDescriptor | TileDistribution | TileDistributionEncoding) -> str:
    """A descriptor in CuTe's notation, or a distribution as a thread-value layout. Refuses what CuTe lacks.

    >>> to_cute(make_naive_tensor_descriptor((4, 8), (8, 1)))
    '(4,8):(8,1)'
    """
    if isinstance(layout, TileDistribution | TileDistributionEncoding):
        return format_layout(to_thread_value(as_distribution(layout, "the layout")))
    d = _as_descriptor(layout, "the layout")
    return format_layout(to_strided(d, Facts(d)))


def coalesce(layout: StridedLayout, by_mode: bool = False) -> TensorDescriptor:
    """The same function of one index with the fewest modes. `by_mode` keeps the dimensions apart.

    >>> to_cute(coalesce("(2,(1,6)):(1,(6,2))"))
    '12:1'
    """
    d = _as_descriptor(layout, "the layout")
    facts = Facts(d)
    mode, swizzle = to_strided(d, facts)
    each = tuple(modes.coalesced(part, facts) for part in modes.parts(mode))
    return to_descriptor(Strided(each if by_mode else modes.coalesced(mode, facts), swizzle), facts)


@_advising
def complement(layout: StridedLayout, size: Any = None, *, assume: Any = None) -> TensorDescriptor:
    """The layout with rising strides that fills the gaps of this one and repeats it to cover `size` offsets.

    >>> to_cute(complement("4:2", 24))
    '(2,3):(1,8)'
    """
    d = _as_descriptor(layout, "the layout")
    bound = _contiguous(1 if size is None else size)  # the cosize never calls for a repeat either
    facts = _facts(assume, d, bound)
    return to_descriptor(Strided(modes.complemented(_plain(d, facts), bound.lengths[0], facts)), facts)


@_advising
def logical_divide(layout: StridedLayout, tiler: Any, *, assume: Any = None) -> TensorDescriptor:
    """The layout as (index within a tile, which tile).

    A tiler is a layout or a size. A sequence of tilers works dimension by dimension, and None skips one.

    >>> to_cute(logical_divide("(4,2,3):(2,1,8)", "4:2"))
    '((2,2),(2,3)):((4,1),(2,8))'
    """
    return _tiled(modes.divided, layout, tiler, assume)


@_advising
def logical_product(layout: StridedLayout, tiler: Any, *, assume: Any = None) -> TensorDescriptor:
    """(index within the layout, which copy), with the copies arranged as the tiler says.

    >>> to_cute(logical_product("(2,2):(4,1)", 6))
    '((2,2),(2,3)):((4,1),(2,8))'
    """
    return _tiled(modes.multiplied, layout, tiler, assume)


def _tiled(
    operation: Callable[[Mode, Mode, Facts], Mode], layout: StridedLayout, tiler: Any, assume: Any
) -> TensorDescriptor:
    d = _as_descriptor(layout, "the layout")
    is_by_mode = isinstance(tiler, tuple | list)
    tilers = (
        [None if entry is None else _as_tiler(entry) for entry in tiler] if is_by_mode else [_as_tiler(tiler)]
    )
    if len(tilers) > len(d.top):
        raise LayoutError(f"{len(tilers)} tilers were given for a layout of {len(d.top)} dimensions")
    facts = _facts(assume, d, *filter(None, tilers))
    mode, swizzle = to_strided(d, facts)
    results = list(modes.parts(mode)) if is_by_mode else [mode]
    for place, entry in enumerate(tilers):
        if entry is not None:
            results[place] = operation(results[place], _plain(entry, facts), facts)
    return to_descriptor(Strided(tuple(results) if is_by_mode else results[0], swizzle), facts)


def _facts(assume: Any, first: TensorDescriptor, *others: TensorDescriptor) -> Facts:
    """`assume` may relate the sizes of different arguments, which `.assuming` on one of them cannot."""
    if assume is not None:
        known = by_name(symbol for d in (first, *others) for symbol in d.size_symbols.values())
        first = first.assuming(read_assumption(assume, known))
    return Facts(first, *others)


def _as_descriptor(layout: object, what: str) -> TensorDescriptor:
    d = from_cute(layout) if isinstance(layout, str) else layout
    if not isinstance(d, TensorDescriptor):
        raise LayoutError(
            f'{what} must be a descriptor or text such as "(4,8):(8,1)", not a {type(d).__name__}'
        )
    if 0 in d.lengths:
        raise LayoutError(f"{what} has the lengths {d.lengths}, and CuTe has no empty layout")
    return d


def _as_tiler(tiler: object) -> TensorDescriptor:
    return _as_descriptor(tiler if isinstance(tiler, StridedLayout) else _contiguous(tiler), "a tiler")


def _contiguous(size: Any) -> TensorDescriptor:
    length = as_size(size, "a size")
    if isinstance(length, int) and length < 1:
        raise LayoutError(f"a size must be at least 1, not {length}")
    return make_naive_tensor_descriptor((length,), (1,))


def _plain(d: TensorDescriptor, facts: Facts) -> Mode:
    mode, swizzle = to_strided(d, facts)
    if swizzle:
        raise LayoutError(
            f"{format_layout(Strided(mode, swizzle))} is swizzled, so it cannot tile or be complemented"
        )
    return mode
