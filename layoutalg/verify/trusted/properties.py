"""What each property of a layout means, as claims. docs/properties.md says the same in words."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import merge_assumptions
from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, at_least, conjuncts, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import ceil_div
from layoutalg.expr.terms import ZERO, as_expr
from layoutalg.layout.adaptor import TensorAdaptor, Walk
from layoutalg.layout.distribution import TileDistribution
from layoutalg.verify.trusted import explain, index_type
from layoutalg.verify.trusted.claims import (
    Claim,
    Exists,
    Failure,
    Point,
    Question,
    Recipe,
    Variable,
    symbols_of,
    values_of,
    variables,
)
from layoutalg.verify.trusted.mapping import Layout, at_sizes, graph_of, mapping_of, unmasked
from layoutalg.verify.trusted.stages import each_stage_bijective

Stated = tuple[str, list[Claim]]
PROPERTIES: dict[str, Callable[..., Question]] = {}


def layout_property(state: Callable[..., Stated]) -> Callable[..., Question]:
    """Register a function from (layouts..., arguments...) to the property's wording and claims."""

    @functools.wraps(state)
    def ask(*given: Any) -> Question:
        layouts = tuple(value for value in given if isinstance(value, TensorAdaptor | TileDistribution))
        facts = [(*layout.assumptions, *graph_of(layout).existence()) for layout in layouts]
        text, claims = state(*given)
        arguments = given[len(layouts) :]
        return Question(
            state.__name__,
            layouts,
            arguments,
            text,
            tuple(claims),
            merge_assumptions(*facts),
            symbols_of(layouts),
        )

    PROPERTIES[state.__name__] = ask
    return ask


def index_at(point: Point, group: Sequence[Variable]) -> tuple[int, ...]:
    return tuple(point[symbol] for symbol, _ in group)


def all_equal(first: Sequence[Any], second: Sequence[Any]) -> Condition:
    return all_of(equal(a, b) for a, b in zip(first, second, strict=True))


def agreeing(first: Condition, second: Condition, then: Condition) -> tuple[Condition, Condition]:
    """(given, goal) for: both hold or neither does, and if both do, `then`. What they share is given."""
    shared = set(conjuncts(first)).intersection(conjuncts(second))
    a, b = (all_of(part for part in conjuncts(side) if part not in shared) for side in (first, second))
    return all_of(part for part in conjuncts(first) if part in shared), (a & b & then) | (~a & ~b)


def _inside(layout: Layout, bottom_only: bool) -> Claim:
    mapping = mapping_of(layout, with_replicas=False)
    group = variables("i", mapping.graph.lengths)
    walk = mapping.graph.walk(values_of(group))
    ranges = mapping.ranges(walk)
    bottom = [mapping.is_inside(dim, walk.values[dim]) for dim in mapping.graph.bottom]
    return Claim(
        "valid indices stay in range",
        (group,),
        unmasked(walk),
        all_of(bottom if bottom_only else ranges),
        hints=ranges,
        explain=lambda point: explain.out_of_range(
            at_sizes(layout, point), index_at(point, group), bottom_only
        ),
        stagewise=each_stage_bijective(layout),
    )


def _inner_ranges(layout: Layout, *walks: Walk) -> tuple[Condition, ...]:
    mapping = mapping_of(layout)
    inner = [dim for dim in mapping.lower_dims() if dim not in mapping.graph.bottom]
    return tuple(mapping.is_inside(dim, walk.values[dim]) for walk in walks for dim in inner)


def _distinct(layout: Layout) -> Claim:
    graph = mapping_of(layout).graph
    first, second = variables("i", graph.lengths), variables("j", graph.lengths)
    a, b = graph.walk(values_of(first)), graph.walk(values_of(second))
    return Claim(
        "equal offsets mean equal indices",
        (first, second),
        unmasked(a) & unmasked(b) & all_equal(a.bottom, b.bottom),
        all_equal(values_of(first), values_of(second)),
        hints=_inner_ranges(layout, a, b),
        explain=lambda point: explain.collision(
            at_sizes(layout, point), index_at(point, first), index_at(point, second)
        ),
        stagewise=each_stage_bijective(layout),
    )


def _onto(layout: Layout) -> Claim:
    graph, starts, extents = mapping_of(layout)
    if any(extent is None for extent in extents):
        raise LayoutError(
            "this adaptor does not say how long its bottom dimensions are; ask about a descriptor"
        )
    results, group = variables("o", [n for n in extents if n is not None]), variables("i", graph.lengths)
    targets = tuple(value + start for value, start in zip(values_of(results), starts))
    walk = graph.walk(values_of(group))
    reaches = Exists(
        group, unmasked(walk) & all_equal(walk.bottom, targets), Recipe(targets, graph, values_of(group))
    )

    def explain_gap(point: Point) -> Failure:
        return explain.missed(at_sizes(layout, point), tuple(map(Evaluator(point), targets)))

    hints, stagewise = _inner_ranges(layout, walk), each_stage_bijective(layout)
    return Claim(
        "every offset is reached",
        (results,),
        TRUE,
        FALSE,
        (reaches,),
        hints,
        explain_gap,
        stagewise=stagewise,
    )


def _filled(layout: Layout) -> Claim:
    goal = all_of(at_least(length, 1) for length in graph_of(layout).dimension_lengths.values())
    return Claim(
        "no length is 0", (), TRUE, goal, explain=lambda point: explain.empty(at_sizes(layout, point))
    )


@layout_property
def not_empty(layout: Layout) -> Stated:
    return "not empty", [_filled(layout)]


@layout_property
def padding_valid(layout: Layout) -> Stated:
    return "padding valid", [_inside(layout, bottom_only=False)]


@layout_property
def injective(layout: Layout) -> Stated:
    return "injective", [_distinct(layout)]


@layout_property
def bijective(layout: Layout) -> Stated:
    claims = [_distinct(layout), _inside(layout, bottom_only=True), _onto(layout)]
    return "bijective", [_filled(layout), *claims] if isinstance(layout, TileDistribution) else claims


class _Run(Sequence[tuple[int, ...]]):
    """The indices of one vector, made on demand, since a vector may be asked about at any length."""

    def __init__(self, start: Sequence[Any], dim: int, length: int) -> None:
        self._start, self._dim, self._length = tuple(start), dim, length

    def __len__(self) -> int:
        return min(self._length, 2**62)

    def __getitem__(self, lane: Any) -> Any:
        return tuple(value + lane * (place == self._dim) for place, value in enumerate(self._start))


def _runs(graph: TensorAdaptor, dim: int, length: int) -> tuple[tuple[Variable, ...], Callable[[Any], _Run]]:
    """Variables that pick a run along `dim`, and the run that their values pick."""
    if length < 1:
        raise LayoutError(f"the vector length must be at least 1, not {length}")
    counts = [ceil_div(n, length) if place == dim else n for place, n in enumerate(graph.lengths)]

    def run(values: Sequence[Any]) -> _Run:
        return _Run(
            [value * length if place == dim else value for place, value in enumerate(values)], dim, length
        )

    return variables("i", counts), run


@layout_property
def vector_safe(graph: TensorAdaptor, dim: int, length: int) -> Stated:
    group, run = _runs(graph, dim, length)
    (lane,) = variables("lane", [length])
    indices = run(values_of(group))
    start, other = graph.walk(indices[ZERO]), graph.walk(indices[lane.symbol.expr])
    is_inside = indices[lane.symbol.expr][dim] < graph.lengths[dim]
    follows = equal(other.bottom[0], start.bottom[0] + lane.symbol.expr)
    given, goal = agreeing(unmasked(start), unmasked(other) & is_inside, follows)

    def explain_lane(point: Point) -> Failure | None:
        return explain.unsafe_vector(
            at_sizes(graph, point), run(index_at(point, group)), point[lane.symbol], True
        )

    text = f"vector safe: {length} at a time along {graph.top_names[dim]}"
    hints = (is_inside, *_inner_ranges(graph, start))
    return text, [
        Claim("a vector's elements follow its first", ((*group, lane),), given, goal, (), hints, explain_lane)
    ]


@layout_property
def aligned(graph: TensorAdaptor, dim: int, length: int) -> Stated:
    group, run = _runs(graph, dim, length)
    start = graph.walk(run(values_of(group))[ZERO])
    claim = Claim(
        "vectors start at multiples of their length",
        (group,),
        unmasked(start),
        equal(as_expr(start.bottom[0]) % length, 0),
        explain=lambda point: explain.misaligned(
            at_sizes(graph, point), run(index_at(point, group))[0], length
        ),
    )
    return f"aligned: vectors of {length} along {graph.top_names[dim]}", [claim]


@layout_property
def equivalent(first: Layout, second: Layout) -> Stated:
    a, b = graph_of(first), graph_of(second)
    is_comparable = (len(a.top), len(a.bottom)) == (len(b.top), len(b.bottom))
    same_lengths = all_equal(a.lengths, b.lengths) if is_comparable else FALSE

    def explain_lengths(point: Point) -> Failure | None:
        return explain.other_lengths(at_sizes(a, point), at_sizes(b, point))

    claims = [Claim("the lengths agree", (), TRUE, same_lengths, explain=explain_lengths)]
    if is_comparable:
        group = variables("i", a.lengths)
        walks = a.walk(values_of(group)), b.walk(values_of(group))
        given, goal = agreeing(
            unmasked(walks[0]), unmasked(walks[1]), all_equal(walks[0].bottom, walks[1].bottom)
        )

        def explain_index(point: Point) -> Failure | None:
            return explain.difference(at_sizes(a, point), at_sizes(b, point), index_at(point, group))

        hints = _inner_ranges(a, walks[0]) + _inner_ranges(b, walks[1])
        claims.append(
            Claim("the offsets agree", (group,), same_lengths & given, goal, (), hints, explain_index)
        )
    return "equivalent", claims


@layout_property
def fits_index_type(layout: Layout, bits: int) -> Stated:
    if not 2 <= bits <= 128:
        raise LayoutError(f"bits must be from 2 to 128, not {bits}")
    graph = graph_of(layout)
    group = variables("i", graph.lengths)
    indices = index_type.index_claims(graph, group, TRUE, values_of(group), bits)
    return f"fits {bits}-bit indices", [index_type.size_claim(graph, bits), *indices]


@layout_property
def operands_nonnegative(layout: Layout) -> Stated:
    """The part of `fits_index_type` that no limit on the sizes can repair."""
    graph = graph_of(layout)
    group = variables("i", graph.lengths)
    claims = index_type.index_claims(graph, group, TRUE, values_of(group), 32, lambda value: value.is_operand)
    return "no negative index enters a division or xor", claims


@layout_property
def covers(layout: Layout, *tile: int) -> Stated:
    """A distribution holds each element of the tile and no other; a descriptor has the tile's lengths."""
    graph = graph_of(layout)
    lengths = layout.encoding.x_lengths if isinstance(layout, TileDistribution) else graph.lengths
    text = f"covers the {'x'.join(map(str, tile))} tile"

    def tell(point: Point, *lines: str) -> Failure:
        own = "x".join(str(Evaluator(point)(as_expr(length))) for length in lengths)
        return explain.failure([index_at(point, xs)] if lines else [], *lines, f"The layout is {own}.")

    xs = variables("x", tile)
    if len(lengths) != len(tile):
        return text, [Claim("the ranks agree", (), TRUE, FALSE, explain=tell)]
    goal, unless = all_of(x < length for x, length in zip(values_of(xs), lengths)), []
    if isinstance(layout, TileDistribution):
        group = variables("i", graph.lengths)
        holds = all_equal(graph.walk(values_of(group)).bottom, values_of(xs))
        goal, unless = FALSE, [Exists(group, holds, Recipe(values_of(xs), graph, values_of(group)))]

    def tell_miss(point: Point) -> Failure:
        return tell(point, f"The first element that it misses is {index_at(point, xs)}.")

    return text, [
        Claim("each element is held", (xs,), TRUE, goal, tuple(unless), explain=tell_miss),
        Claim("nothing lies outside", ((),), TRUE, all_of(map(at_least, tile, lengths)), explain=tell),
    ]
