"""Distributions to CuTe's thread-value layouts and back.

Such a layout takes (thread, value) to a position in the tile, counted with the first dimension fastest.

>>> four_lanes_hold_two_each = TileDistributionEncoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,))
>>> to_thread_value(TileDistribution(four_lanes_hold_two_each)).mode
(Leaf(size=4, stride=2), Leaf(size=2, stride=1))
"""

from __future__ import annotations

from collections.abc import Sequence

from layoutalg.algebra import modes
from layoutalg.algebra.facts import Facts, Unproved, divides, tidy
from layoutalg.algebra.modes import Leaf, Mode, Strided
from layoutalg.algebra.strided import to_strided
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import Size
from layoutalg.layout.descriptor import make_naive_tensor_descriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transforms import packed_strides


def to_thread_value(distribution: TileDistribution) -> Strided:
    lengths = distribution.encoding.x_lengths
    positions = make_naive_tensor_descriptor(lengths, packed_strides(lengths[::-1])[::-1])
    d = positions.stacked(distribution.adaptor)
    facts = Facts(d)
    tops, p_count = modes.parts(to_strided(d, facts).mode), len(distribution.encoding.ps)
    return Strided(tuple(_flat(side[::-1], facts) for side in (tops[:p_count], tops[p_count:])))


def _flat(mode: Mode, facts: Facts) -> Mode:
    return modes.from_leaves(_long_leaves(mode, facts))


def _long_leaves(mode: Mode, facts: Facts) -> list[Leaf]:
    return [leaf for leaf in modes.leaves(mode) if not facts.same(leaf.size, 1)]


def to_distribution(layout: Strided, tile: Sequence[Size], wave_size: int, facts: Facts) -> TileDistribution:
    """More threads than a wave has become (warp, lane)."""
    if layout.swizzle or len(modes.parts(layout.mode)) != 2:
        raise LayoutError("a thread-value layout has two modes, (thread, value), and no swizzle")
    threads, values = modes.parts(layout.mode)
    owners = [_long_leaves(mode, facts) for mode in (*_waves(threads, wave_size, facts), values)]
    factors = _Factors(
        {(o, at): leaf for o, owned in enumerate(owners) for at, leaf in enumerate(owned)}, facts
    )
    for length in tile:
        factors.fill_dimension(length)
    rs = factors.take_replicas(value_owner=len(owners) - 1)
    hs = [[length for _, length in reversed(dimension)] or [1] for dimension in factors.dimensions]
    named: list[list[Component]] = []
    for owner in range(len(owners)):
        named.append(factors.components_of(owner))
        if not named[-1]:  # CK wants each P and some Y to name a component; any H may gain one of length 1
            hs[0].append(1)
            named[-1].append(Component(1, len(hs[0]) - 1))
    return TileDistribution(
        TileDistributionEncoding.of_components(rs, hs, named[:-1], named[-1]), facts.assumptions
    )


def _waves(threads: Mode, wave_size: int, facts: Facts) -> list[Mode]:
    count = modes.size_of(threads)
    if facts.at_most(count, wave_size):
        return [threads]
    warps = facts.exact_quotient(count, wave_size, "the threads must fill whole waves")
    return list(modes.parts(modes.composed(threads, (Leaf(warps, wave_size), Leaf(wave_size, 1)), facts)))


Key = tuple[int, int]  # a leaf: its owner (warp, lane or value), and its place in that owner


class _Factors:
    """Deals the leaves out to the dimensions of the tile, in the order of their strides."""

    def __init__(self, pending: dict[Key, Leaf], facts: Facts) -> None:
        self.pending, self.facts = pending, facts
        self.dimensions: list[list[tuple[Key, Size]]] = []  # fastest factor first
        self.replicas: list[Key] = []
        self._position: Size = 1

    def fill_dimension(self, length: Size) -> None:
        facts = self.facts
        self.dimensions.append([])
        while not facts.same(length, 1):
            key = next(
                (k for k, leaf in self.pending.items() if facts.same(leaf.stride, self._position)), None
            )
            if key is None:
                raise LayoutError(
                    f"no mode has the stride {self._position}, so the layout misses part of the tile"
                )
            size = self.pending.pop(key).size
            if (beyond := facts.quotient(size, length)) is not None and not facts.same(beyond, 1):
                self.pending[key], size = Leaf(beyond, tidy(self._position * length)), length
            if (left := facts.quotient(length, size)) is None:
                raise Unproved(
                    f"a mode of size {size} must divide the {length} left of its dimension",
                    divides(size, length),
                )
            self.dimensions[-1].append((key, size))
            self._position, length = tidy(self._position * size), left

    def take_replicas(self, value_owner: int) -> list[Size]:
        for (owner, _), leaf in self.pending.items():
            if not self.facts.same(leaf.stride, 0):
                raise LayoutError(
                    f"the mode {leaf} overlaps another or leaves the tile; no encoding does that"
                )
            if owner == value_owner:
                raise LayoutError(
                    f"the value mode {leaf} holds an element twice; in CK only threads replicate"
                )
        self.replicas = list(self.pending)
        return [leaf.size for leaf in self.pending.values()]

    def components_of(self, owner: int) -> list[Component]:
        """Slowest first."""
        found = [(key, Component(0, minor)) for minor, key in enumerate(self.replicas)]
        for x, dimension in enumerate(self.dimensions):
            found += [(key, Component(x + 1, minor)) for minor, (key, _) in enumerate(reversed(dimension))]
        return [component for key, component in sorted(found, reverse=True) if key[0] == owner]
