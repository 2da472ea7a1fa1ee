"""The values that a dimension really takes at valid indices, which its declared length need not tell.

These are arithmetic progressions with symbolic ends, which `expr.evaluate.Intervals` cannot hold. This module
only forms the ends: each comparison between them is a question to `Facts`.

>>> import layoutalg as la
>>> d = la.make_naive_tensor_descriptor((la.symbols("N"), 3), (12, 4))
>>> all_spans(d, Facts(d))[d.bottom[0]]
Span(low=0, length=3*N, step=4)
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from layoutalg.algebra.facts import Facts, tidy
from layoutalg.expr.conditions import power_of_two
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import as_expr
from layoutalg.layout import transforms as t
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.transform import Transform


class Span(NamedTuple):
    """Every value is among low, low + step, ... (`length` of them). The step is at least 1."""

    low: Size
    length: Size
    step: Size = 1

    @property
    def high(self) -> Size:
        return tidy(self.low + (self.length - 1) * self.step)


def between(low: Size, high: Size) -> Span:
    """If nothing is between them there is no valid index, and any span will do."""
    length = tidy(high - low + 1)
    return Span(tidy(low), max(length, 1) if isinstance(length, int) else length)


def all_spans(layout: TensorAdaptor, facts: Facts) -> dict[int, Span | None]:
    """None for a dimension of which nothing is known."""
    spans: dict[int, Span | None] = {dim: Span(0, n) for dim, n in zip(layout.top, layout.lengths)}
    for transform, lower, upper in reversed(layout.steps):
        spans.update(zip(lower, lower_spans(transform, [spans[dim] for dim in upper], facts)))
    return spans


def lower_spans(transform: Transform, upper: Sequence[Span | None], facts: Facts) -> list[Span | None]:
    match transform:
        case t.Embed() | t.Unmerge():
            return [sum_span(upper, transform.strides, facts)]
        case t.Merge():
            return _digit_spans(transform.low_lengths, upper[0], facts)
        case t.Freeze():
            return [Span(transform.low_index, 1)]
        case t.Modulo():
            return [upper[0] if is_inside(upper[0], transform.modulus, facts) else Span(0, transform.modulus)]
        case t.Indexing():
            return [between(min(transform.indices), max(transform.indices))]
        case t.Xor():
            return [upper[0], _xor_span(transform, upper[0], upper[1], facts)]
        case t.Shift():
            return [_shifted_span(transform, upper[0], facts)]
    return []


def is_inside(span: Span | None, length: Size, facts: Facts) -> bool:
    return span is not None and facts.at_most(0, span.low) and facts.at_most(span.high, length - 1)


def sum_span(
    spans: Sequence[Span | None], strides: Sequence[Size], facts: Facts, constant: Size = 0
) -> Span | None:
    """A sum is least where each term is, and moves by multiples of the gcd of its terms' steps."""
    low, parts = constant, []
    for span, stride in zip(spans, strides):
        if facts.same(stride, 0):
            continue
        if span is None:
            return None
        is_rising = facts.at_most(0, stride) or facts.same(span.length, 1)
        if not is_rising and not facts.at_most(stride, 0):
            return None
        low += stride * (span.low if is_rising else span.high)
        if not facts.same(span.length, 1):
            parts.append((span.length, tidy(span.step * (stride if is_rising else -stride))))
    if len(parts) == 1 and facts.at_most(1, parts[0][1]):
        return Span(tidy(low), *parts[0])
    unit = math.gcd(*(c for _, step in parts for c in as_expr(step).terms.values())) or 1
    return Span(tidy(low), tidy(1 + sum((length - 1) * (step // unit) for length, step in parts)), unit)


def _shifted_span(transform: t.Shift, upper: Span | None, facts: Facts) -> Span | None:
    """The span moves with the index, and ends where a pad's test does."""
    tests_low, tests_high = transform.masked_sides
    length = transform.low_length
    if upper is None:
        return Span(0, length) if tests_low and tests_high else None
    moved = upper._replace(low=tidy(transform.lower((upper.low,))[0]))
    cuts_low = tests_low and not facts.at_most(0, moved.low)
    cuts_high = tests_high and not facts.at_most(moved.high, length - 1)
    if not cuts_low and not cuts_high:
        return moved
    return between(0 if cuts_low else moved.low, length - 1 if cuts_high else moved.high)


def _digit_spans(lengths: Sequence[Size], upper: Span | None, facts: Facts) -> list[Span | None]:
    """divmod(x, n) == (0, x), if 0 <= x < n. Otherwise the remainder may be anything below n."""
    if not all(facts.at_most(1, length) for length in lengths[1:]):
        return [None] * len(lengths)
    spans: list[Span | None] = []
    for length in reversed(lengths[1:]):
        if upper is not None and is_inside(upper, length, facts):
            spans.append(upper)
            upper = Span(0, 1)
        else:
            spans.append(Span(0, length))
            upper = upper and _quotient_span(upper, length, facts)
    return [upper, *reversed(spans)]


def _quotient_span(span: Span, divisor: Size, facts: Facts) -> Span:
    """x // d rises with x, and (k*d - 1) // d == k - 1."""
    low, past = facts.quotient(span.low, divisor), facts.quotient(tidy(span.high + 1), divisor)
    return between(
        tidy(span.low // divisor) if low is None else low, span.high // divisor if past is None else past - 1
    )


def _xor_span(xor: t.Xor, row: Span | None, column: Span | None, facts: Facts) -> Span | None:
    """Xor with a number below a power of two keeps a value in its aligned block of that size."""
    width = xor.low_lengths[1]
    if xor.apply_modulo and not is_inside(row, width, facts):
        row = Span(0, width) if facts.at_most(1, width) else None
    if row is None or column is None or not facts.at_most(0, row.low):
        return None
    blocks = [width, tidy(row.high + 1)]
    blocks += [1 << bound.bit_length() for bound in (row.high, tidy(width - 1)) if isinstance(bound, int)]
    usable = [block for block in blocks if facts.holds(power_of_two(block)) and is_inside(row, block, facts)]
    whole = [block for block in usable if facts.quotient(tidy(column.high + 1), block) is not None]
    for block in whole or usable:
        span = _quotient_span(column, block, facts)
        return between(span.low * block, (span.high + 1) * block - 1)
    return None
