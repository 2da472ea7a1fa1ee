"""Tile distributions: which thread (P) holds which tile element (X) in which register (Y).

>>> from layoutalg.layout.encoding import TileDistributionEncoding
>>> t = make_static_tile_distribution(TileDistributionEncoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,)))
>>> t.calculate_index((3,)), t.owners((5,))
((6,), [((2,), (1,))])
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.assumptions import Sized
from layoutalg.expr.conditions import Condition
from layoutalg.expr.terms import Substitution, Symbol
from layoutalg.layout.adaptor import Step, TensorAdaptor, require_type
from layoutalg.layout.descriptor import TensorDescriptor, make_naive_tensor_descriptor_packed
from layoutalg.layout.dialect import Build, Built
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.explain import Labelled, explain
from layoutalg.layout.transform import Index, as_index, public_index
from layoutalg.layout.transforms import Freeze, Insert, Merge, Replicate, Unmerge
from layoutalg.notebook import Pictured

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class TileDistribution(Sized, Built, Pictured):
    encoding: TileDistributionEncoding
    assumptions: tuple[Condition, ...] = ()
    # For messages and pictures: names of the X dimensions, and of components.
    x_labels: tuple[str, ...] = field(default=(), compare=False, repr=False)
    component_labels: tuple[tuple[Component, str], ...] = field(default=(), compare=False, repr=False)
    build: Build = field(default=Build(), compare=False, repr=False, kw_only=True)

    @cached_property
    def component_dims(self) -> dict[Component, int]:
        """Each component's dimension in the adaptor's graph."""
        return {c: len(self.encoding.hs) + n for n, c in enumerate(self.encoding.components)}

    @cached_property
    def adaptor(self) -> TensorAdaptor:
        """The graph from (P..., Y...) to X, with CK's reading of a component named twice or never."""
        e, dims = self.encoding, self.component_dims
        steps = [Step(Replicate(e.rs), (), self._dims_of_major(0))]
        steps += [Step(Unmerge(h), (x,), self._dims_of_major(x + 1)) for x, h in enumerate(e.hs)]
        fresh = itertools.count(len(e.hs) + len(dims))
        unclaimed = dict(dims)

        def claim(components: Sequence[Component]) -> tuple[int, ...]:
            """In one list the last name wins; a name that lost runs over a dimension that goes nowhere."""
            claimed = []
            for component in reversed(components):
                claimed.append(unclaimed.pop(component) if component in unclaimed else next(fresh))
                if claimed[-1] != dims[component]:
                    steps.append(Step(Insert(e.length_of(component)), (), (claimed[-1],)))
            return tuple(reversed(claimed))

        p_lowers = [claim(p) for p in e.ps]  # an earlier P beats a later one, and any P beats a Y
        y_dims = claim(e.ys)
        p_dims = tuple(next(fresh) for _ in e.ps)
        for p, lower, dim in zip(e.ps, p_lowers, p_dims):
            steps.append(Step(Merge(tuple(map(e.length_of, p))), lower, (dim,)))
        steps += [Step(Freeze(0), (dim,), ()) for dim in unclaimed.values()]
        labels = {dim: str(component) for component, dim in dims.items()}
        labels |= {dim: f"y{y}" for y, dim in enumerate(y_dims)} | dict(zip(p_dims, self.p_names))
        labels |= {dims[c]: name for c, name in self.component_labels} | dict(enumerate(self.x_names))
        bottom = tuple(range(len(e.hs)))
        return TensorAdaptor(
            tuple(steps), bottom, p_dims + y_dims, self.assumptions, tuple(labels.items()), build=self.build
        )

    def _dims_of_major(self, major: int) -> tuple[int, ...]:
        return tuple(dim for component, dim in self.component_dims.items() if component.major == major)

    @property
    def x_names(self) -> tuple[str, ...]:
        return self.x_labels or self.encoding.x_names

    @property
    def p_names(self) -> tuple[str, ...]:
        return self.encoding.p_names

    @property
    def graph(self) -> nx.DiGraph[tuple[str, int]]:
        return self.adaptor.graph

    def get_lengths(self) -> tuple[Any, ...]:
        return size.public_sizes(self.encoding.x_lengths)

    def get_num_of_dimension_x(self) -> int:
        return len(self.encoding.hs)

    def get_num_of_dimension_y(self) -> int:
        return len(self.encoding.ys)

    def get_num_of_dimension_p(self) -> int:
        return len(self.encoding.ps)

    def get_num_of_dimension_r(self) -> int:
        return len(self.encoding.rs)

    def get_ps_ys_to_xs_adaptor(self) -> TensorAdaptor:
        return self.adaptor

    def get_ys_to_d_descriptor(self) -> TensorDescriptor:
        return make_naive_tensor_descriptor_packed(self.encoding.y_lengths)._with_build(self.build)

    def get_static_tile_distribution_encoding(self) -> TileDistributionEncoding:
        return self.encoding

    def is_static(self) -> bool:
        return self.adaptor.is_static()

    def _values_at(self, p: Sequence[Any]) -> dict[int, Any]:
        index = as_index(p, "the partition index", len(self.encoding.ps)) + (0,) * len(self.encoding.ys)
        return self.adaptor.walk(index).values

    def calculate_index(self, p: Sequence[Any]) -> Index:
        """The X index of a thread's first element."""
        values = self._values_at(p)
        return public_index([values[dim] for dim in self.adaptor.bottom])

    def calculate_rs_index_from_ps_index(self, p: Sequence[Any]) -> Index:
        values = self._values_at(p)
        return public_index([values[dim] for dim in self._dims_of_major(0)])

    def get_partition_index(self, thread_id: Any, wave_size: int = 64) -> Index:
        """One P dimension is the lane; two are the warp and the lane."""
        (thread,), lanes = as_index([thread_id], "thread_id", 1), size.as_integer(wave_size, "wave_size")
        if len(self.encoding.ps) not in (1, 2) or lanes < 1:
            raise LayoutError(
                "threads map to one P dimension (lane) or two (warp, lane) of a wave of at least 1 lane, "
                f"not to {len(self.encoding.ps)} with a wave of {lanes}"
            )
        return public_index((thread // lanes, thread % lanes)[-len(self.encoding.ps) :])

    def _span_components(self) -> list[list[Component]]:
        ys = sorted(set(self.encoding.ys))
        return [[c for c in ys if c.major == x + 1] for x in range(len(self.encoding.hs))]

    def get_distributed_spans(self) -> tuple[tuple[Any, ...], ...]:
        """For each X dimension, the lengths of its components that one thread holds."""
        return tuple(
            size.public_sizes(map(self.encoding.length_of, span)) for span in self._span_components()
        )

    def get_y_indices_from_distributed_indices(self, indices: Sequence[Sequence[Any]]) -> Index:
        spans = self._span_components()
        values: dict[Component, Any] = {}
        for x, (span, index) in enumerate(zip(spans, size.as_sequence(indices, "indices", len(spans)))):
            values.update(zip(span, as_index(index, f"indices[{x}]", len(span))))
        return public_index([values[component] for component in self.encoding.ys])

    def owners(self, x: Sequence[int]) -> list[tuple[Index, Index]]:
        """Every (p, y) that holds element `x`, in ascending order."""
        e, adaptor = self.encoding, self.adaptor
        lengths = size.as_integers(e.x_lengths, "the tile's lengths")
        index = size.as_integers(x, "x", len(lengths))
        if not all(0 <= value < length for value, length in zip(index, lengths)):
            raise LayoutError(f"x = {index} is outside the tile of lengths {lengths}")
        choices: dict[int, Sequence[int]] = {dim: [value] for dim, value in zip(adaptor.bottom, index)}
        for transform, lower, upper in adaptor.steps:  # upwards, each step inverted
            if (inverse := transform.inverse()) is not None:
                above = map(inverse.lower, _combinations([choices[dim] for dim in lower]))
                choices.update(zip(upper, zip(*above)))
            elif isinstance(transform, Freeze):
                if 0 not in choices[lower[0]]:
                    return []
            elif 0 in (counts := size.as_integers(transform.upper_lengths, "R")):
                return []
            else:
                choices.update(zip(upper, map(range, counts)))
        tops = map(public_index, _combinations([choices[dim] for dim in adaptor.top]))
        return [(top[: len(e.ps)], top[len(e.ps) :]) for top in tops]

    def explain(self) -> str:
        """The distribution in plain words, with a table of who holds each factor."""
        return explain(self.labelled)

    @property
    def labelled(self) -> Labelled:
        return Labelled(self.encoding, self.x_names, self.component_labels, self.assumptions)

    def _own_symbols(self) -> frozenset[Symbol]:
        return size.symbols_in((self.encoding.rs, self.encoding.hs))

    def _rebuilt(self, replace: Substitution, assumptions: tuple[Condition, ...]) -> TileDistribution:
        e = self.encoding
        rs, hs = size.substitute_sizes((e.rs, e.hs), replace)
        return dataclasses.replace(
            self, encoding=e.of_components(rs, hs, e.ps, e.ys), assumptions=assumptions
        )

    def _with_build(self, build: Build) -> TileDistribution:
        return dataclasses.replace(self, build=build)


def _combinations(choices: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    limits.require_at_most(math.prod(map(len, choices)), limits.MAX_TABLE_LENGTH, "owners of one element")
    return list(itertools.product(*choices))


def make_static_tile_distribution(e: TileDistributionEncoding) -> TileDistribution:
    require_type(e, TileDistributionEncoding, "the encoding")
    if not e.ys:
        raise LayoutError("a distribution needs at least one Y dimension; add a component of length 1 for it")
    for p, components in enumerate(e.ps):
        for component in components:
            if e.length_of(component) == 0:
                raise LayoutError(f"P{p} runs over {component}, whose length is 0: CK would divide by zero")
    return TileDistribution(e)
