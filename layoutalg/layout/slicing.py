"""Slicing a distribution: the part of each thread's registers that a range of the tile stands for.

CK of November 2025 counts the range in registers: it divides both ends by the threads along the dimension.
Where a component on the threads comes before a Y component that is cut, that is not the range of X itself.

>>> import layoutalg as la
>>> e = la.TileDistributionEncoding((), ((2, 4, 8),), ((1,),), ((0,),), (1, 1), (1, 2))
>>> part, origins, lengths = slice_distribution_from_x(la.make_static_tile_distribution(e), [8], [16])
>>> part.encoding.hs, origins, lengths  # registers 4 to 7 of both threads: X is 4 to 7 and 36 to 39
(((2, 1, 4),), (0, 4), (1, 4))
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integers
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transforms import split_index


class _Range(NamedTuple):
    major: int
    h: tuple[int, ...]
    begin: int
    end: int

    def __str__(self) -> str:
        return f"[{self.begin}, {self.end}) of X{self.major - 1}"


class _Slice(NamedTuple):
    hs: list[list[int]]
    y_origins: dict[Component, int]
    y_lengths: dict[Component, int]


Sliced = tuple[TileDistribution, tuple[int, ...], tuple[int, ...]]  # with its Y origins and lengths
_Rule = Callable[[TileDistributionEncoding, Sequence[_Range]], _Slice]


def slice_distribution_from_x(
    t: TileDistribution, begins: Sequence[int], ends: Sequence[int]
) -> tuple[TileDistribution, tuple[int, ...], tuple[int, ...]]:
    """The distribution of the slice `begins` to `ends` (-1: the whole length), its Y origins and lengths.

    The slice is the region of the tile itself if only Y components must be cut for that, and otherwise what
    CK of November 2025 returns. In the dialect `develop`, CK's result comes first.
    """
    require_type(t, TileDistribution, "the distribution")
    e = t.encoding
    begins, ends = as_integers(begins, "begins", len(e.hs)), as_integers(ends, "ends", len(e.hs))
    ranges = _ranges(e, begins, ends)
    rules = (_by_registers, _by_region) if t.dialect == "develop" else (_by_region, _by_registers)
    reasons = []
    for rule in rules:
        try:
            return _sliced(t, rule, ranges)
        except LayoutError as refusal:
            reasons.append(str(refusal))
    raise LayoutError(f"cannot slice from {begins} to {ends}: {'; and '.join(reasons)}")


def slice_by_region(t: TileDistribution, begins: Sequence[int], ends: Sequence[int]) -> Sliced:
    """The registers that hold exactly that region, if they are the same box of Y in every thread."""
    return _sliced(t, _by_region, _ranges(t.encoding, begins, ends))


def slice_by_registers(t: TileDistribution, begins: Sequence[int], ends: Sequence[int]) -> Sliced:
    """The registers that `get_slice_tile` of November 2025 takes. Refused where it does not compile."""
    part, origins, lengths = _sliced(t, _by_registers, _ranges(t.encoding, begins, ends))
    if (taken := math.prod(lengths)) != (room := math.prod(part.encoding.y_lengths)):
        raise LayoutError(f"CK takes {taken} registers for a slice that has {room}")
    return part, origins, lengths


def _sliced(t: TileDistribution, rule: _Rule, ranges: Sequence[_Range]) -> Sliced:
    e = t.encoding
    hs, origins, lengths = rule(e, ranges)
    sliced = dataclasses.replace(t, encoding=e.of_components(e.rs, hs, e.ps, e.ys))
    return sliced, tuple(origins[y] for y in e.ys), tuple(lengths[y] for y in e.ys)


def _ranges(e: TileDistributionEncoding, begins: Sequence[int], ends: Sequence[int]) -> list[_Range]:
    return [_range(e, x, begin, end) for x, (begin, end) in enumerate(zip(begins, ends))]


def _range(e: TileDistributionEncoding, x: int, begin: int, end: int) -> _Range:
    h = as_integers(e.hs[x], f"the lengths of X{x}")
    end = math.prod(h) if end == -1 else end
    if not 0 <= begin < end <= math.prod(h):
        raise LayoutError(f"[{begin}, {end}) is not a region of X{x}, whose length is {math.prod(h)}")
    return _Range(x + 1, h, begin, end)


def _by_region(e: TileDistributionEncoding, ranges: Sequence[_Range]) -> _Slice:
    """The box of components that covers exactly each range, so that every thread keeps its place."""
    result = _Slice([], {}, {})
    for r in ranges:
        first, last = (split_index(index, r.h) for index in (r.begin, r.end - 1))
        extents = [high - low + 1 for low, high in zip(first, last)]
        if min(extents) < 1 or math.prod(extents) != r.end - r.begin:
            raise LayoutError(
                f"{r} is not a box of its components {r.h}, which would stay within one component and take "
                "all of those after it"
            )
        for minor, extent in enumerate(extents):
            component = Component(r.major, minor)
            is_in_registers = component in e.ys and not any(component in p for p in e.ps)
            if extent != r.h[minor] and not is_in_registers:
                raise LayoutError(f"{r} cuts {component}, which is spread over threads")
            result.y_origins[component], result.y_lengths[component] = first[minor], extent
        result.hs.append(extents)
    return result


def _by_registers(e: TileDistributionEncoding, ranges: Sequence[_Range]) -> _Slice:
    """What CK of November 2025 returns, right or wrong."""
    result = _Slice([], {}, {})
    for r in ranges:
        ys = sorted({y for y in e.ys if y.major == r.major})
        threads = math.prod(r.h[c.minor] for p in e.ps for c in p if c.major == r.major)
        h = _cut_registers(r, ys, threads)
        result.hs.append(h)
        result.y_origins.update(zip(ys, split_index(r.begin // threads, [r.h[y.minor] for y in ys])))
        result.y_lengths.update((y, h[y.minor]) for y in ys)
    *others, last = sorted(set(e.ys))
    if others and others[-1].major != last.major:
        # CK's count of the Y in each X misses this one, so its length goes to the Y before it.
        result.y_lengths[others[-1]] = result.y_lengths[last]
        result.y_origins[last], result.y_lengths[last] = 0, ranges[-1].h[last.minor]
    return result


def _cut_registers(r: _Range, ys: Sequence[Component], threads: int) -> list[int]:
    """From the last Y back, each keeps what it has in common with the registers still to be placed."""
    registers = math.prod(r.h[y.minor] for y in ys)
    count, spare = divmod(r.end - r.begin, threads)
    if spare or registers % count:
        raise LayoutError(
            f"CK needs the length of {r} to be its {threads} threads times a divisor of their {registers} "
            "elements each"
        )
    h, has_split = list(r.h), False
    for y in reversed(ys):
        h[y.minor] = math.gcd(r.h[y.minor], count)
        count //= h[y.minor]
        has_split |= count == 1 and h[y.minor] != r.h[y.minor]
    if not has_split and (first := Component(r.major, 0)) not in ys:
        raise LayoutError(f"CK takes {r} to be split at {first}, which is not a Y component")
    return h
