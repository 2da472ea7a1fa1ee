"""Slicing a distribution: the part of each thread's registers that holds a region of the tile."""

import dataclasses
import math
from collections.abc import Sequence

from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integers
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component
from layoutalg.layout.transforms import Merge


def slice_distribution_from_x(
    t: TileDistribution, begins: Sequence[int], ends: Sequence[int]
) -> tuple[TileDistribution, tuple[int, ...], tuple[int, ...]]:
    """The distribution of the region `begins` to `ends` (-1: the whole length), its Y origins and lengths.

    The region must be a box of components in which only Y components are cut, so that every thread
    keeps its place and holds the same registers of it.
    """
    require_type(t, TileDistribution, "the distribution")
    e = t.encoding
    begins, ends = as_integers(begins, "begins", len(e.hs)), as_integers(ends, "ends", len(e.hs))
    origins: dict[Component, int] = {}
    hs = []
    for x, (begin, end) in enumerate(zip(begins, ends)):
        lengths = as_integers(e.hs[x], f"the lengths of X{x}")
        first, sliced = _box(lengths, begin, math.prod(lengths) if end == -1 else end, x)
        origins.update((Component(x + 1, minor), origin) for minor, origin in enumerate(first))
        hs.append(sliced)
    result = e.of_components(e.rs, hs, e.ps, e.ys)
    for component in origins:
        is_in_registers = component in e.ys and not any(component in p for p in e.ps)
        if result.length_of(component) != e.length_of(component) and not is_in_registers:
            raise LayoutError(
                f"the region {begins} to {ends} cuts {component}, which is spread over threads: some "
                "threads would hold none of it. Slice where only Y components are cut"
            )
    y_lengths = as_integers(result.y_lengths, "the Y lengths")
    return dataclasses.replace(t, encoding=result), tuple(origins[y] for y in e.ys), y_lengths


def _box(lengths: tuple[int, ...], begin: int, end: int, x: int) -> tuple[tuple[int, ...], list[int]]:
    """The first digits and the extents of the components that cover exactly [begin, end)."""
    if not 0 <= begin < end <= math.prod(lengths):
        raise LayoutError(f"[{begin}, {end}) is not a region of X{x}, whose length is {math.prod(lengths)}")
    first, last = (Merge(lengths).lower((index,)) for index in (begin, end - 1))
    extents = [high - low + 1 for low, high in zip(first, last)]
    if min(extents) < 1 or math.prod(extents) != end - begin:
        raise LayoutError(
            f"[{begin}, {end}) of X{x} is not a box of its components {lengths}: it must stay within one "
            "component and take all of those after it"
        )
    return first, extents
