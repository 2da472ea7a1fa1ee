"""Inverting a layout, transform by transform from the bottom up.

Spans and premises are proved, so the result is right by construction. If some transform cannot be undone,
the simplified chain is tried, and last of all a table.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Sequence

from layoutalg.algebra.composition import Layout, as_distribution, as_graph
from layoutalg.algebra.facts import Facts, Unproved, tidy
from layoutalg.algebra.graph_builder import GraphBuilder
from layoutalg.algebra.invert_transform import Inverter, look_up, require_small
from layoutalg.algebra.simplification import simplify
from layoutalg.algebra.spans import Span, all_spans
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import FALSE, Condition
from layoutalg.expr.sizes import Size, as_integers
from layoutalg.layout import transforms as t
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.descriptor import TensorDescriptor, make_naive_tensor_descriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.verify.trusted.mapping import mapping_of

_MAX_ADVISED_CONDITIONS = 4


def inverse(layout: Layout) -> TensorAdaptor:
    """The adaptor that takes the offset of each valid index back to that index.

    The layout must be injective. At an offset that no valid index has, the result is unspecified. The inverse
    of a distribution takes X, then each R component longer than 1, and gives (P..., Y...).

    >>> import layoutalg as la
    >>> inverse(la.make_naive_tensor_descriptor((4, 8), (1, 5))).calculate_bottom_index((17,))
    (2, 3)
    """
    graph = as_graph(layout, "the layout")
    if not isinstance(layout, TensorAdaptor):
        graph = _with_replicas(as_distribution(layout, "the layout"))
    if 0 in graph.lengths:
        raise LayoutError(f"a layout of lengths {graph.lengths} has no index, so there is nothing to invert")
    facts = Facts(graph)
    spans = all_spans(graph, facts)
    lengths = _bottom_lengths(graph, spans, facts)
    try:
        return _stepwise(graph, lengths, facts, may_tabulate=False)
    except Unproved as first:
        obstacle = first
    simpler = simplify(graph)
    for candidate, may_tabulate in ((simpler, False), (simpler, True), (graph, True)):
        with contextlib.suppress(Unproved):
            return _stepwise(candidate, lengths, facts, may_tabulate)
    flat = _flattened(graph, spans)
    with contextlib.suppress(Unproved):
        return _by_table(graph, flat, lengths, facts)
    raise _refusal(graph, flat, obstacle)


def _with_replicas(distribution: TileDistribution) -> TensorAdaptor:
    """The map from (P, Y) to (X, R)."""
    graph = distribution.adaptor
    replicate, *steps = graph.steps
    kept = [dim for dim in replicate.upper if graph.dimension_lengths[dim] != 1]
    dropped = tuple(dim for dim in replicate.upper if dim not in kept)
    steps.insert(0, replicate._replace(transform=t.Replicate((1,) * len(dropped)), upper=dropped))
    return dataclasses.replace(graph, steps=tuple(steps), bottom=(*graph.bottom, *kept))


def _bottom_lengths(graph: TensorAdaptor, spans: dict[int, Span | None], facts: Facts) -> list[Size]:
    """As declared, or else as far as the values reach."""
    lengths, mapping = [], mapping_of(graph)
    for dim in graph.bottom:
        span, (start, extent) = spans[dim], mapping.range_of(dim)
        choices = [0 if extent is None else start + extent, span.high + 1 if span else 0, 1]
        lengths.append(next(tidy(length) for length in choices if facts.at_most(1, length)))
    return lengths


def _finish(builder: GraphBuilder, graph: TensorAdaptor, indices: Sequence[int]) -> TensorAdaptor:
    return builder.adaptor(indices, [graph.names[dim] for dim in graph.bottom], graph.top_names)


def _stepwise(graph: TensorAdaptor, lengths: list[Size], facts: Facts, may_tabulate: bool) -> TensorAdaptor:
    spans = all_spans(graph, facts)
    inverter = Inverter(GraphBuilder(facts, lengths), may_tabulate)
    found = dict(zip(graph.bottom, inverter.builder.top))
    for transform, lower, upper in graph.steps:
        above = inverter.invert(transform, [found[dim] for dim in lower], [spans[dim] for dim in upper])
        found.update(zip(upper, above))
    for dim in graph.top:
        inverter.require_exact(found[dim])
    return _finish(inverter.builder, graph, [found[dim] for dim in graph.top])


def _flattened(graph: TensorAdaptor, spans: dict[int, Span | None]) -> TensorDescriptor | None:
    """A descriptor whose offsets are equal just where the graph's bottom indices are."""
    if isinstance(graph, TensorDescriptor):
        return graph
    extents = [tidy(span.high - span.low + 1) for dim in graph.bottom if (span := spans[dim])]
    if not extents or len(extents) < len(graph.bottom):
        return None
    return make_naive_tensor_descriptor(extents, t.packed_strides(extents)).stacked(graph)


def _by_table(
    graph: TensorAdaptor, flat: TensorDescriptor | None, lengths: list[Size], facts: Facts
) -> TensorAdaptor:
    if flat is None or flat.size_symbols:
        raise Unproved("a table needs known sizes")
    require_small(math.prod(as_integers(flat.lengths, "the lengths")))
    builder, valid = GraphBuilder(facts, lengths), flat.valid_mask().ravel()
    offset = builder.top[0] if flat is graph else builder.combined(builder.top, flat.base.strides)
    position = look_up(builder, offset, flat.offsets().ravel()[valid].tolist(), valid.nonzero()[0].tolist())
    return _finish(builder, graph, builder.split(position, graph.lengths))


def _refusal(graph: TensorAdaptor, flat: TensorDescriptor | None, obstacle: Unproved) -> LayoutError:
    from layoutalg import verify

    reason = [f"no inverse was found; for the method used here, {obstacle.need}"]
    leads = [obstacle.condition]
    if flat is not None:
        verdict = verify.injective(flat)
        if verdict.counterexample:
            reason = ["the layout is not injective, so it has no inverse:"]
            reason += str(verdict.counterexample).splitlines()
        if verdict.sufficient is not None:
            leads.append(verdict.sufficient)
    for lead in leads:
        if (condition := _sufficient(graph, lead)).atoms:
            return LayoutError(*reason, f'There is one if {condition}: add .assuming("{condition}").')
    return LayoutError(*reason)


def _sufficient(graph: TensorAdaptor, premises: Condition) -> Condition:
    """These premises and a few more, which can be met and under which the inverse is found; else FALSE."""
    for _ in range(_MAX_ADVISED_CONDITIONS):
        if not premises.atoms:
            break
        try:
            assumed = graph.assuming(premises)
            facts = Facts(assumed)
            _stepwise(assumed, [1] * len(graph.bottom), facts, may_tabulate=False)
        except Unproved as further:
            premises &= further.condition
        except LayoutError:  # the premises contradict the assumptions
            break
        else:
            return premises if facts.samples else FALSE
    return FALSE
