"""Inverting a layout, transform by transform from the bottom up.

A merge, an xor, a pad or a shift can always be undone. A sum of strided indices, a modulo or a gather can be
undone on the span of values that really reaches it, if the sizes meet a premise. Spans and premises are
proved, so the result is right by construction. Failing that, a small concrete layout gets a table.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from layoutalg import limits
from layoutalg.algebra.composition import Layout, as_distribution, as_graph
from layoutalg.algebra.facts import Facts, Unproved, is_concrete, tidy
from layoutalg.algebra.simplification import simplify
from layoutalg.algebra.spans import SHIFTS, Span, all_spans
from layoutalg.algebra.wiring import Wiring
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import FALSE, at_least, equal
from layoutalg.expr.sizes import Size, as_integers
from layoutalg.expr.terms import lookup
from layoutalg.layout import transforms as t
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.descriptor import TensorDescriptor, make_naive_tensor_descriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.transform import Transform

_MAX_TABLE_INDICES = 2**16
_HASH_TRIES = 200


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
    raise _refusal(flat, obstacle)


def _with_replicas(distribution: TileDistribution) -> TensorAdaptor:
    """The map from (P, Y) to (X, R)."""
    graph = distribution.adaptor
    replicate, *steps = graph.steps
    kept = [dim for dim in replicate.upper if graph.dimension_lengths[dim] != 1]
    dropped = tuple(dim for dim in replicate.upper if dim not in kept)
    steps.insert(0, replicate._replace(transform=t.Replicate((1,) * len(dropped)), upper=dropped))
    return dataclasses.replace(graph, steps=tuple(steps), bottom=(*graph.bottom, *kept))


def _bottom_lengths(graph: TensorAdaptor, spans: dict[int, Span | None], facts: Facts) -> list[Size]:
    declared = {d: n for step in graph.steps for d, n in zip(step.lower, step.transform.lower_lengths or ())}
    if isinstance(graph, TensorDescriptor):
        declared = {graph.bottom[0]: tidy(graph.base_offset + graph.element_space_size)}
    lengths = []
    for dim in graph.bottom:
        span = spans[dim]
        choices = [declared.get(dim, 0), tidy(span.high + 1) if span else 0, 1]
        lengths.append(next(length for length in choices if facts.at_most(1, length)))
    return lengths


def _finish(wiring: Wiring, graph: TensorAdaptor, indices: Sequence[int]) -> TensorAdaptor:
    return wiring.adaptor(indices, [graph.names[dim] for dim in graph.bottom], graph.top_names)


def _stepwise(graph: TensorAdaptor, lengths: list[Size], facts: Facts, may_tabulate: bool) -> TensorAdaptor:
    spans = all_spans(graph, facts)
    undoer = _Undoer(Wiring(facts, lengths), may_tabulate)
    found = dict(zip(graph.bottom, undoer.wiring.top))
    for transform, lower, upper in graph.steps:
        above = undoer.undo(transform, [found[dim] for dim in lower], [spans[dim] for dim in upper])
        found.update(zip(upper, above))
    return _finish(undoer.wiring, graph, [found[dim] for dim in graph.top])


class _Digit(NamedTuple):
    """A term `weight * k` of a sum, where k is below `length` and stands for the index `first + k * step`."""

    place: int
    length: Size
    weight: Size
    first: Size
    step: Size


class _Undoer:
    def __init__(self, wiring: Wiring, may_tabulate: bool) -> None:
        self.wiring, self.facts, self.may_tabulate = wiring, wiring.facts, may_tabulate

    def undo(self, transform: Transform, lower: list[int], spans: list[Span | None]) -> Sequence[int]:
        """The dimensions that hold the upper index, from those that hold the lower one."""
        wiring = self.wiring
        if isinstance(transform, SHIFTS):
            return [wiring.shifted(lower[0], tidy(-transform.lower((0,))[0]))]
        if isinstance(transform, t.Xor):
            return wiring.add(transform, lower)
        if isinstance(transform, t.Merge):
            return wiring.add(t.Unmerge(transform.low_lengths), lower) if lower[1:] else lower
        known = [span for span in spans if span is not None]
        if len(known) < len(spans):
            raise Unproved(f"the indices that reach {transform!r} have no known bounds", FALSE)
        if isinstance(transform, t.Embed | t.Unmerge):
            return self._undo_sum(transform, lower[0], known)
        if isinstance(transform, t.Modulo):
            return [self._undo_modulo(transform, lower[0], known[0])]
        if isinstance(transform, t.Indexing):
            return [self._undo_gather(transform, lower[0], known[0])]
        for span in known:
            self.facts.require(equal(span.length, 1), f"{transform!r} must have one index only")
        return [wiring.constant(span.low) for span in known]

    def _undo_sum(self, transform: t.Embed | t.Unmerge, total: int, spans: list[Span]) -> list[int]:
        indices, digits = {}, []
        least: Size = 0
        for place, (span, stride) in enumerate(zip(spans, transform.strides)):
            sign = -1 if self.facts.at_most(stride, -1) else 1
            first = span.high if sign < 0 else span.low
            least += first * stride
            if self.facts.same(span.length, 1):
                indices[place] = self.wiring.constant(span.low)
            else:
                self.facts.require(at_least(sign * stride, 1), f"a stride of {transform!r} must not be 0")
                digits.append(_Digit(place, span.length, sign * stride * span.step, first, sign * span.step))
        rest = self.wiring.shifted(total, tidy(-least)) if digits else total
        while digits:
            taken, found, rest = self._peel(transform, digits, rest)
            for digit, dim in zip(taken, found):
                indices[digit.place] = self.wiring.shifted(self.wiring.scaled(dim, digit.step), digit.first)
                digits.remove(digit)
        return [indices[place] for place in range(len(spans))]

    def _peel(
        self, transform: Transform, digits: list[_Digit], total: int
    ) -> tuple[list[_Digit], Sequence[int], int]:
        """Take digits out of a sum: which, the dimensions that hold them, and the rest of the sum."""
        reach = sum((digit.length - 1) * digit.weight for digit in digits)
        margins = [at_least(digit.length * digit.weight - 1, reach) for digit in digits]
        if run := self._leading_run(digits):
            lengths, unit = [digit.length for digit in run], run[-1].weight
            if len(run) == len(digits) and self.facts.same(unit, 1):
                return run, self.wiring.split(total, lengths), total
            *found, rest = self.wiring.split(total, [*lengths, unit])
            return run, found, rest
        if is_concrete(*(size for digit in digits for size in (digit.length, digit.weight))):
            if peeled := self._peel_by_residue(digits, total):
                return peeled
            if self.may_tabulate:
                counts = as_integers([digit.length for digit in digits], "lengths")
                _require_small(math.prod(counts))
                terms = [range(0, n * w, w) for n, w in zip(counts, _weights(digits))]
                position = _look_up(self.wiring, total, list(map(sum, product(*terms))))
                return list(digits), self.wiring.split(position, counts), total
        possible = [margin for margin in margins if margin.atoms]
        need = f"each stride of {transform!r} must pass the reach of the smaller ones"
        raise Unproved(need, possible[0] if possible else FALSE)

    def _leading_run(self, digits: list[_Digit]) -> list[_Digit]:
        """A digit that outweighs all the others together, and those that follow it with no gap."""
        run: list[_Digit] = []
        while others := [digit for digit in digits if digit not in run]:
            reach = sum((digit.length - 1) * digit.weight for digit in others)
            for digit in others:
                whole = digit.length * digit.weight
                if (not run or self.facts.same(whole, run[-1].weight)) and self.facts.at_most(
                    reach, whole - 1
                ):
                    run.append(digit)
                    break
            else:
                break
        return run

    def _peel_by_residue(
        self, digits: list[_Digit], total: int
    ) -> tuple[list[_Digit], list[int], int] | None:
        """Modulo the gcd of the other weights, only one digit shows."""
        weights, wiring = _weights(digits), self.wiring
        bound = 1 + sum((digit.length - 1) * digit.weight for digit in digits)
        for place, digit in enumerate(digits):
            modulus = math.gcd(*weights[:place], *weights[place + 1 :])
            if self.facts.at_most(digit.length, modulus // math.gcd(modulus, weights[place])):
                total, copy = self._twice(total, bound)
                found = self._solve_congruence(copy, weights[place], modulus)
                found, copy = self._twice(found, digit.length)
                return [digit], [found], wiring.combined([total, copy], [1, -weights[place]])
        return None

    def _twice(self, dim: int, bound: Size) -> tuple[int, ...]:
        """A dimension is consumed once, but x * (bound + 1) has the digits (x, x)."""
        return self.wiring.split(self.wiring.scaled(dim, bound + 1), [bound, bound])

    def _solve_congruence(self, dim: int, factor: int, modulus: int) -> int:
        """The least k with factor * k equal to the dimension's value, modulo `modulus`."""
        common = math.gcd(factor, modulus)
        multiple = _reduced(
            self.wiring, self.wiring.scaled(dim, pow(factor // common, -1, modulus // common)), modulus
        )
        return multiple if common == 1 else self.wiring.split(multiple, [modulus // common, common])[0]

    def _undo_modulo(self, transform: t.Modulo, remainder: int, span: Span) -> int:
        wiring, modulus, step = self.wiring, transform.modulus, span.step
        need = f"no two indices that reach {transform!r} may be a whole period apart"
        if self.facts.at_most(0, span.low) and self.facts.at_most(span.high, modulus - 1):
            return remainder
        lift = tidy(modulus - span.low % modulus)  # keeps the operand of the modulo from going negative
        if isinstance(modulus, int) and isinstance(step, int):
            self.facts.require(at_least(modulus // math.gcd(modulus, step), span.length), need)
            steps = wiring.scaled(
                self._solve_congruence(wiring.shifted(remainder, lift), step, modulus), step
            )
        else:
            self.facts.require(at_least(modulus - 1, span.high - span.low), need)
            steps = _reduced(wiring, wiring.shifted(remainder, lift), modulus)
        return wiring.shifted(steps, span.low)

    def _undo_gather(self, transform: t.Indexing, value: int, span: Span) -> int:
        if not is_concrete(*span):
            need = "the indices that reach a gather must stay within its table"
            self.facts.require(at_least(span.low, 0) & at_least(len(transform.indices) - 1, span.high), need)
            span = Span(0, len(transform.indices))
        low, length, step = as_integers(span, "a span")
        if length > len(transform.indices):
            raise Unproved("more indices reach a gather than its table has", FALSE)
        keys = [lookup(transform.indices, low + k * step) for k in range(length)]
        return self.wiring.shifted(self.wiring.scaled(_look_up(self.wiring, value, keys), step), low)


def _weights(digits: Sequence[_Digit]) -> tuple[int, ...]:
    return as_integers([digit.weight for digit in digits], "strides")


def _reduced(wiring: Wiring, dim: int, modulus: Size) -> int:
    return wiring.add(t.Modulo(modulus, wiring.lengths[dim]), [dim], modulus)[0]


def _require_small(count: int) -> None:
    if count > _MAX_TABLE_INDICES:
        raise Unproved(f"a table may hold up to {_MAX_TABLE_INDICES} indices", FALSE)


def _look_up(wiring: Wiring, dim: int, keys: Sequence[int], results: Sequence[int] = ()) -> int:
    """A gather that takes each key to its result, or else to its place among the keys."""
    if len(set(keys)) < len(keys):
        raise Unproved("no two indices may have the same value in a table", FALSE)
    least = min(keys, default=0)
    dim, keys = wiring.shifted(dim, -least), [key - least for key in keys]
    if max(keys, default=0) >= limits.MAX_TABLE_LENGTH:
        start = min(len(keys) ** 2, limits.MAX_TABLE_LENGTH - _HASH_TRIES)
        moduli = (m for m in range(start, start + _HASH_TRIES) if len({key % m for key in keys}) == len(keys))
        if (modulus := next(moduli, None)) is None:
            raise Unproved(f"a table may have up to {limits.MAX_TABLE_LENGTH} entries", FALSE)
        dim, keys = _reduced(wiring, dim, modulus), [key % modulus for key in keys]
    table = [0] * (max(keys, default=0) + 1)
    for key, result in zip(keys, results or range(len(keys))):
        table[key] = result
    return wiring.add(t.Indexing(len(table), tuple(table)), [dim], max(table) + 1)[0]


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
        raise Unproved("a table needs known sizes", FALSE)
    _require_small(math.prod(as_integers(flat.lengths, "the lengths")))
    wiring, valid = Wiring(facts, lengths), flat.valid_mask().ravel()
    offset = wiring.top[0] if flat is graph else wiring.combined(wiring.top, flat.base.strides)
    position = _look_up(wiring, offset, flat.offsets().ravel()[valid].tolist(), valid.nonzero()[0].tolist())
    return _finish(wiring, graph, wiring.split(position, graph.lengths))


def _refusal(flat: TensorDescriptor | None, obstacle: Unproved) -> LayoutError:
    from layoutalg import verify

    verdict = None if flat is None else verify.injective(flat)
    if verdict is None or verdict.counterexample is None:
        return Unproved(
            f"no inverse was found; for the method used here, {obstacle.need}", obstacle.condition
        )
    condition = obstacle.condition if obstacle.condition.atoms else verdict.sufficient
    advice = "" if condition is None else f'\nIf {condition} holds, add .assuming("{condition}").'
    return LayoutError(
        f"the layout is not injective, so it has no inverse:\n{verdict.counterexample}{advice}"
    )
