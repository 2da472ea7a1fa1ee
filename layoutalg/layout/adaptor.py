"""The transform graph. Dimensions are numbered; each step joins some upper ones to some lower ones.

>>> from layoutalg.layout.transforms import Merge
>>> rows = make_single_stage_tensor_adaptor([Merge((3, 4))], [(0, 1)], [(0,)])
>>> rows.calculate_bottom_index((7,))
(1, 3)

Steps are stored from the bottom up, as CK stores them, so reading them backwards is an evaluation order.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.assumptions import Sized, merge_assumptions
from layoutalg.expr.conditions import Condition, all_of, conjuncts
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Substitution, Symbol
from layoutalg.layout.dialect import Build, Built
from layoutalg.layout.transform import UNKNOWN, Index, Transform, VectorClaim, as_index, public_index
from layoutalg.layout.transforms import PassThrough
from layoutalg.notebook import Pictured
from layoutalg.text import tuple_text

if TYPE_CHECKING:
    import networkx as nx


class Step(NamedTuple):
    transform: Transform
    lower: tuple[int, ...]
    upper: tuple[int, ...]


class Walk(NamedTuple):
    """One top index followed down: the value of every dimension, and each step's pad test."""

    values: dict[int, Any]
    tests: list[Any]
    bottom: Index

    @property
    def unmasked(self) -> Any:
        if any(isinstance(test, Condition) for test in self.tests):
            return all_of(self.tests)  # at once, since each `&` copies the parts so far
        result: Any = True
        for test in self.tests:
            result = result & test
        return result


@dataclass(frozen=True, repr=False)
class TensorAdaptor(Sized, Built, Pictured):
    steps: tuple[Step, ...]
    bottom: tuple[int, ...]
    top: tuple[int, ...]
    assumptions: tuple[Condition, ...] = ()
    labels: tuple[tuple[int, str], ...] = field(default=(), compare=False)  # (dimension, given name)
    build: Build = field(default=Build(), compare=False, kw_only=True)

    def __post_init__(self) -> None:
        limits.require_at_most(len(self.steps), limits.MAX_TRANSFORMS, "transforms in one layout")
        limits.require_at_most(len(self.top), limits.MAX_RANK, "dimensions of one layout")

    @cached_property
    def dimension_lengths(self) -> dict[int, Size]:
        """The real length of each dimension above the bottom: that of the transform below it."""
        return {d: n for step in self.steps for d, n in zip(step.upper, step.transform.upper_lengths)}

    @cached_property
    def is_wired(self) -> bool:
        """Each dimension is made once and then used once. The factories see to that, but CK does not."""
        made, unused = [*self.bottom], set(self.bottom)
        for transform, lower, upper in self.steps:
            expected = transform.get_num_of_lower_dimension(), transform.get_num_of_upper_dimension()
            if (len(lower), len(upper)) != expected or len(unused.intersection(lower)) != len(lower):
                return False
            unused = unused.difference(lower).union(upper)
            made += upper
        return len(set(made)) == len(made) and sorted(unused) == sorted(self.top)

    @property
    def lengths(self) -> tuple[Size, ...]:
        return tuple(self.dimension_lengths[dim] for dim in self.top)

    @property
    def dimension_count(self) -> int:
        return len(self.bottom) + len(self.dimension_lengths)

    @cached_property
    def names(self) -> dict[int, str]:
        """A name for every dimension: the given one, carried across pass-throughs, or a numbered one."""
        names = dict(self.labels)
        passes = [
            (*step.lower, *step.upper) for step in self.steps if isinstance(step.transform, PassThrough)
        ]
        for lower, upper in passes:
            if lower in names:
                names.setdefault(upper, names[lower])
        for place, dim in enumerate(self.top):
            names.setdefault(dim, f"i{place}")
        for lower, upper in reversed(passes):
            names.setdefault(lower, names.setdefault(upper, f"d{upper}"))
        return {dim: names.get(dim, f"d{dim}") for dim in (*self.bottom, *self.dimension_lengths)}

    @property
    def top_names(self) -> tuple[str, ...]:
        return tuple(self.names[dim] for dim in self.top)

    def named(self, *names: str) -> Self:
        """The same layout with its top dimensions named, for messages, formulas and pictures."""
        size.as_sequence(names, "the names", len(self.top))
        if not all(isinstance(name, str) and name for name in names) or len(set(names)) < len(names):
            raise LayoutError(f"dimension names must be distinct strings, not {names!r}")
        labels = dict(self.labels) | dict(zip(self.top, names))
        return dataclasses.replace(self, labels=tuple(labels.items()))

    def walk(self, top_index: Sequence[Any]) -> Walk:
        """Follow integers, arrays or expressions from the top of the graph to its bottom."""
        values = dict(zip(self.top, top_index))
        tests = []
        for transform, lower, upper in reversed(self.steps):
            above = tuple(values[dim] for dim in upper)
            tests.append(transform.unmasked(above))
            values.update(zip(lower, transform.lower(above)))
        return Walk(values, tests[::-1], tuple(values[dim] for dim in self.bottom))

    def existence(self) -> tuple[Condition, ...]:
        """What symbolic sizes must satisfy for this layout to be buildable: chiefly, no negative length."""
        return conjuncts(all_of(fact for step in self.steps for fact in step.transform.existence()))

    def propagate_claims(self, guarantees: Mapping[int, tuple[int, int]]) -> VectorClaim:
        """CK's vector claim at the top, from a guaranteed (length, stride) at some dimensions."""
        unknown = (UNKNOWN, UNKNOWN)
        claims = {dim: guarantees.get(dim, unknown) for dim in self.bottom}
        for transform, lower, upper in self.steps:
            derived = transform.upper_claim(*_unzip([claims[dim] for dim in lower]))
            for dim, length, stride in zip(upper, *derived):
                promised_length, promised_stride = guarantees.get(dim, unknown)
                claims[dim] = (
                    length if promised_length == UNKNOWN else promised_length,
                    stride if promised_stride == UNKNOWN else promised_stride,
                )
        return _unzip([claims[dim] for dim in self.top])

    @cached_property
    def graph(self) -> nx.DiGraph[tuple[str, int]]:
        """A frozen graph with nodes ("dim", n) and ("transform", n), its edges running down to the bottom."""
        import networkx as nx

        graph: nx.DiGraph[tuple[str, int]] = nx.DiGraph()
        for dim, name in self.names.items():
            length = self.dimension_lengths.get(dim)
            length = None if length is None else size.public(length)
            graph.add_node(("dim", dim), kind="dimension", name=name, length=length)
        for number, (transform, lower, upper) in enumerate(self.steps):
            node = ("transform", number)
            graph.add_node(node, kind="transform", transform=transform)
            graph.add_edges_from((("dim", dim), node, {"position": at}) for at, dim in enumerate(upper))
            graph.add_edges_from((node, ("dim", dim), {"position": at}) for at, dim in enumerate(lower))
        nx.freeze(graph)
        return graph

    def get_num_of_top_dimension(self) -> int:
        return len(self.top)

    def get_num_of_bottom_dimension(self) -> int:
        return len(self.bottom)

    def get_transforms(self) -> tuple[Transform, ...]:
        return tuple(step.transform for step in self.steps)

    def get_top_dimension_lengths(self) -> tuple[Any, ...]:
        return size.public_sizes(self.lengths)

    get_lengths = get_top_dimension_lengths

    def calculate_bottom_index(self, index: Sequence[Any]) -> Index:
        return public_index(self.walk(as_index(index, "the index", len(self.top))).bottom)

    def is_static(self) -> bool:
        return all(step.transform.is_known_at_compile_time() for step in self.steps)

    def is_known_at_compile_time(self) -> bool:
        return self.is_static()

    def _own_symbols(self) -> frozenset[Symbol]:
        return size.symbols_in(tuple(step.transform.arguments for step in self.steps))

    def _rebuilt(self, replace: Substitution, assumptions: tuple[Condition, ...]) -> Self:
        steps = tuple(step._replace(transform=step.transform.substituted(replace)) for step in self.steps)
        return dataclasses.replace(self, steps=steps, assumptions=assumptions)

    def _with_build(self, build: Build) -> Self:
        return dataclasses.replace(self, build=build)

    def stacked(self, upper: TensorAdaptor) -> Self:
        """This graph with `upper` joined on: its bottom dimensions are this one's top dimensions."""
        if len(upper.bottom) != len(self.top):
            raise LayoutError(
                f"the transforms consume {len(upper.bottom)} dimensions, but the layout below has "
                f"{len(self.top)}; carry the others along with make_pass_through_transform"
            )
        ids = dict(zip(upper.bottom, self.top))
        ids.update({dim: self.dimension_count + n for n, dim in enumerate(upper.dimension_lengths)})

        def renumber(dims: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(ids[dim] for dim in dims)

        steps = [Step(step.transform, renumber(step.lower), renumber(step.upper)) for step in upper.steps]
        labels = {ids[dim]: name for dim, name in upper.labels} | dict(self.labels)
        return dataclasses.replace(
            self,
            steps=(*self.steps, *steps),
            top=renumber(upper.top),
            assumptions=merge_assumptions(self.assumptions, upper.assumptions),
            labels=tuple(labels.items()),
            build=Build.first_of([self.build, upper.build]),
        )

    def __repr__(self) -> str:
        def listed(dims: Sequence[int]) -> str:
            return tuple_text(self.names[dim] for dim in dims)

        lines = [f"{type(self).__name__} {listed(self.top)} of lengths {tuple_text(self.lengths)}"]
        lines += [f"  {listed(s.upper)} -> {listed(s.lower)}  {s.transform!r}" for s in reversed(self.steps)]
        if self.assumptions:
            lines.append(f"  assuming {all_of(self.assumptions)}")
        return "\n".join(lines)


def _unzip(claims: Sequence[tuple[int, int]]) -> VectorClaim:
    return tuple(length for length, _ in claims), tuple(stride for _, stride in claims)


def require_type(value: object, expected: type, what: str) -> None:
    if not isinstance(value, expected):
        raise LayoutError(f"{what} must be a {expected.__name__}, not a {type(value).__name__}")


def make_single_stage_tensor_adaptor(
    transforms: Sequence[Transform], lower_dims: Sequence[Sequence[int]], upper_dims: Sequence[Sequence[int]]
) -> TensorAdaptor:
    """Transforms side by side. Together they name each lower and each upper dimension exactly once."""
    transforms = size.as_sequence(transforms, "transforms")
    for place, transform in enumerate(transforms):
        require_type(transform, Transform, f"transforms[{place}]")
    lower = _dimension_ids(lower_dims, "lower_dims", [t.get_num_of_lower_dimension() for t in transforms])
    upper = _dimension_ids(upper_dims, "upper_dims", [t.get_num_of_upper_dimension() for t in transforms])
    bottom_count, top_count = sum(map(len, lower)), sum(map(len, upper))
    steps = tuple(
        Step(transform, below, tuple(bottom_count + dim for dim in above))
        for transform, below, above in zip(transforms, lower, upper)
    )
    return TensorAdaptor(
        steps, tuple(range(bottom_count)), tuple(range(bottom_count, bottom_count + top_count))
    )


def _dimension_ids(groups: Any, what: str, counts: Sequence[int]) -> list[tuple[int, ...]]:
    groups = size.as_sequence(groups, f"{what} (one sequence for each transform)", len(counts))
    ids = [size.as_integers(group, f"{what}[{at}]", n) for at, (group, n) in enumerate(zip(groups, counts))]
    named = sorted(dim for group in ids for dim in group)
    if named != list(range(len(named))):
        twice = [dim for dim, following in pairwise(named) if dim == following]
        missing = min(set(range(len(named))) - set(named))
        fault = f"names dimension {twice[0]} twice" if twice else f"leaves out dimension {missing}"
        raise LayoutError(f"{what} {fault}: {ids} must name each dimension from 0 up exactly once")
    return ids


def chain_tensor_adaptors(*adaptors: TensorAdaptor) -> TensorAdaptor:
    """Join adaptors, given from the bottom up as in CK."""
    if not adaptors:
        raise LayoutError("chain_tensor_adaptors needs at least one adaptor")
    for place, adaptor in enumerate(adaptors):
        require_type(adaptor, TensorAdaptor, f"argument {place + 1} of chain_tensor_adaptors")
    chain = adaptors[0]
    for adaptor in adaptors[1:]:
        chain = chain.stacked(adaptor)
    return chain
