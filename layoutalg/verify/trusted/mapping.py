"""A descriptor, adaptor or distribution as a map from a box of indices into a box of results."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, Condition, as_condition, within
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Substitution
from layoutalg.layout.adaptor import TensorAdaptor, Walk
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.verify.trusted.claims import Point

Layout = TensorAdaptor | TileDistribution


class Mapping(NamedTuple):
    graph: TensorAdaptor
    starts: tuple[Size, ...]  # of each bottom dimension
    extents: tuple[Size | None, ...]  # None where an adaptor does not say

    def range_of(self, dim: int) -> tuple[Size, Size | None]:
        if dim in self.graph.bottom:
            place = self.graph.bottom.index(dim)
            return self.starts[place], self.extents[place]
        return 0, self.graph.dimension_lengths[dim]

    def is_inside(self, dim: int, value: Any) -> Condition:
        start, extent = self.range_of(dim)
        return TRUE if extent is None else within(value - start, extent)

    def lower_dims(self) -> list[int]:
        """Every dimension below the top, in the order a walk meets them."""
        return [dim for step in reversed(self.graph.steps) for dim in step.lower]

    def ranges(self, walk: Walk) -> tuple[Condition, ...]:
        return tuple(self.is_inside(dim, walk.values[dim]) for dim in self.lower_dims())


def as_layout(value: object) -> Layout:
    if isinstance(value, TileDistributionEncoding):
        return make_static_tile_distribution(value)
    if not isinstance(value, TensorAdaptor | TileDistribution):
        raise LayoutError(
            f"expected a descriptor, an adaptor or a distribution, not a {type(value).__name__}"
        )
    return value


def graph_of(layout: Layout) -> TensorAdaptor:
    return layout.adaptor if isinstance(layout, TileDistribution) else layout


def mapping_of(layout: Layout, with_replicas: bool = True) -> Mapping:
    """A distribution maps (P, Y) to (X, R), or without replicas to X alone."""
    if isinstance(layout, TensorDescriptor):
        return Mapping(layout, (layout.base_offset,), (layout.element_space_size,))
    graph = graph_of(layout)
    declared: dict[int, Size] = {}
    for step in graph.steps:
        declared.update(zip(step.lower, step.transform.lower_lengths or ()))
    if isinstance(layout, TileDistribution) and with_replicas:
        replicas, *steps = graph.steps
        declared.update(zip(replicas.upper, layout.encoding.rs))
        graph = dataclasses.replace(graph, steps=tuple(steps), bottom=graph.bottom + replicas.upper)
    return Mapping(graph, (0,) * len(graph.bottom), tuple(declared.get(dim) for dim in graph.bottom))


def unmasked(walk: Walk) -> Condition:
    return as_condition(walk.unmasked)


def at_sizes(layout: Any, point: Point) -> Any:
    """The layout with the sizes of a point filled in, for replaying in Python integers."""
    sizes = {symbol: value for symbol, value in point.items() if not symbol.has_index}
    return layout._rebuilt(Substitution(sizes), ()) if sizes else layout


def is_valid(graph: TensorAdaptor, index: Sequence[int]) -> bool:
    return all(0 <= i < n for i, n in zip(index, graph.lengths)) and bool(graph.walk(index).unmasked)
