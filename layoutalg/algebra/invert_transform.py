"""Inverting one transform, on the span of values that really reaches it.

A merge, an xor, a pad or a shift has its own `inverse`. A sum of strided indices, a modulo or a gather needs
a premise on the sizes, and raises `Unproved` without it.

In 4*i + 3*j, with i below 3 and j below 4, neither stride passes the other's reach. But modulo 3 the sum is
i, and what is left after that is 3*j.

>>> from layoutalg.algebra.facts import Facts
>>> builder = GraphBuilder(Facts(), [18])
>>> indices = Inverter(builder, False).invert(t.Embed((3, 4), (4, 3)), [0], [Span(0, 3), Span(0, 4)])
>>> builder.adaptor(indices).calculate_bottom_index((4 * 2 + 3 * 1,))
(2, 1)
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from layoutalg import limits
from layoutalg.algebra.facts import Unproved, is_concrete, tidy
from layoutalg.algebra.graph_builder import GraphBuilder
from layoutalg.algebra.spans import Span
from layoutalg.expr.conditions import FALSE, at_least, equal
from layoutalg.expr.sizes import Size, as_integers
from layoutalg.expr.terms import lookup
from layoutalg.layout import transforms as t
from layoutalg.layout.transform import Transform

_HASH_TRIES = 200
_MAX_HASHED_KEYS = 4096  # more would hardly ever fall on distinct entries


class _Digit(NamedTuple):
    """A term `weight * k` of a sum, where k is below `length` and stands for the index `first + k * step`."""

    place: int
    length: Size
    weight: Size
    first: Size
    step: Size


class Inverter:
    def __init__(self, builder: GraphBuilder, may_tabulate: bool) -> None:
        self.builder, self.facts, self.may_tabulate = builder, builder.facts, may_tabulate
        self._residues: dict[int, tuple[int, Unproved]] = {}  # dimensions known only modulo a period, and why

    def require_exact(self, dim: int) -> None:
        if dim in self._residues:
            raise self._residues[dim][1]

    def invert(self, transform: Transform, lower: list[int], spans: list[Span | None]) -> Sequence[int]:
        """The dimensions that hold the upper index, from those that hold the lower one."""
        builder = self.builder
        if isinstance(transform, t.Shift):
            upper = builder.shifted(lower[0], transform.inverse().offset)
            if lower[0] in self._residues:
                self._residues[upper] = self._residues[lower[0]]
            return [upper]
        if not isinstance(transform, t.Embed | t.Unmerge):
            for dim in lower:
                self.require_exact(dim)
            if (inverse := transform.inverse()) is not None:
                return builder.add(inverse, lower) if lower[1:] else lower  # a merge of one is the identity
        known = [span for span in spans if span is not None]
        if len(known) < len(spans):
            raise Unproved(f"the indices that reach {transform!r} have no known bounds")
        if isinstance(transform, t.Embed | t.Unmerge):
            return self._invert_sum(transform, lower[0], known)
        if isinstance(transform, t.Modulo):
            try:
                return [self._invert_modulo(transform, lower[0], known[0])]
            except Unproved as obstacle:  # a sum above may still be told from its remainder
                if not isinstance(transform.modulus, int):
                    raise
                self._residues[lower[0]] = transform.modulus, obstacle
                return lower
        if isinstance(transform, t.Indexing):
            return [self._invert_gather(transform, lower[0], known[0])]
        for span in known:
            self.facts.require(equal(span.length, 1), f"{transform!r} must have one index only")
        return [builder.constant(span.low) for span in known]

    def _invert_sum(self, transform: t.Embed | t.Unmerge, total: int, spans: list[Span]) -> list[int]:
        """sum(stride*index) == least + sum(weight*k), with every weight above 0 and every k from 0 up."""
        indices, digits = {}, []
        least: Size = 0
        for place, (span, stride) in enumerate(zip(spans, transform.strides)):
            sign = -1 if self.facts.at_most(stride, -1) else 1
            first = span.high if sign < 0 else span.low
            least += first * stride
            if self.facts.same(span.length, 1):
                indices[place] = self.builder.constant(span.low)
            else:
                self.facts.require(at_least(sign * stride, 1), f"a stride of {transform!r} must not be 0")
                digits.append(_Digit(place, span.length, sign * stride * span.step, first, sign * span.step))
        rest = self.builder.shifted(total, tidy(-least)) if digits else total
        period, obstacle = self._residues.get(total, (0, None))
        while digits:
            if obstacle is not None:
                rest = _reduced(self.builder, rest, period)
            if obstacle is None or self.facts.at_most(_reach(digits), period - 1):
                taken, found, rest = self._peel(transform, digits, rest)
                obstacle = None
            elif peeled := self._peel_by_residue(digits, rest, period):
                taken, found, rest = peeled
            else:
                raise obstacle
            for digit, dim in zip(taken, found):
                indices[digit.place] = self.builder.shifted(self.builder.scaled(dim, digit.step), digit.first)
                digits.remove(digit)
        return [indices[place] for place in range(len(spans))]

    def _peel(
        self, transform: Transform, digits: list[_Digit], total: int
    ) -> tuple[list[_Digit], Sequence[int], int]:
        """Take digits out of a sum: which, the dimensions that hold them, and the rest of the sum."""
        margins = [at_least(digit.length * digit.weight - 1, _reach(digits)) for digit in digits]
        if run := self._leading_run(digits):
            lengths, unit = [digit.length for digit in run], run[-1].weight
            if len(run) == len(digits) and self.facts.same(unit, 1):
                return run, self.builder.split(total, lengths), total
            *found, rest = self.builder.split(total, [*lengths, unit])
            return run, found, rest
        if peeled := self._peel_by_residue(digits, total):
            return peeled
        if self.may_tabulate and _are_known(digits):
            counts = as_integers([digit.length for digit in digits], "lengths")
            require_small(math.prod(counts))
            terms = [range(0, n * w, w) for n, w in zip(counts, _weights(digits))]
            position = look_up(self.builder, total, list(map(sum, product(*terms))))
            return list(digits), self.builder.split(position, counts), total
        possible = [margin for margin in margins if margin.atoms]
        need = f"each stride of {transform!r} must pass the reach of the smaller ones"
        raise Unproved(need, possible[0] if possible else FALSE)

    def _leading_run(self, digits: list[_Digit]) -> list[_Digit]:
        """(w*k + rest) // w == k, if rest < w. Such a digit, and those that follow it with no gap."""
        run: list[_Digit] = []
        while others := [digit for digit in digits if digit not in run]:
            reach = _reach(others)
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
        self, digits: list[_Digit], total: int, period: int = 0
    ) -> tuple[list[_Digit], Sequence[int], int] | None:
        """w*k + rest == w*k modulo m, if m divides the other weights and any period of the sum."""
        if not _are_known(digits):
            return None
        weights, builder = _weights(digits), self.builder
        bound = period or 1 + _reach(digits)
        for place, digit in enumerate(digits):
            modulus = math.gcd(period, *weights[:place], *weights[place + 1 :])
            if self.facts.at_most(digit.length, modulus // math.gcd(modulus, weights[place])):
                total, copy = self._duplicated(total, bound)
                found = self._solve_congruence(copy, weights[place], modulus)
                found, copy = self._duplicated(found, digit.length)
                return [digit], [found], builder.combined([total, copy], [1, -weights[place]])
        return None

    def _duplicated(self, dim: int, bound: Size) -> tuple[int, ...]:
        """A dimension is consumed once, but x * (bound + 1) has the digits (x, x)."""
        return self.builder.split(self.builder.scaled(dim, bound + 1), [bound, bound])

    def _solve_congruence(self, dim: int, factor: int, modulus: int) -> int:
        """The least k with factor * k equal to the dimension's value, modulo `modulus`."""
        common = math.gcd(factor, modulus)
        multiple = _reduced(
            self.builder, self.builder.scaled(dim, pow(factor // common, -1, modulus // common)), modulus
        )
        return multiple if common == 1 else self.builder.split(multiple, [modulus // common, common])[0]

    def _invert_modulo(self, transform: t.Modulo, remainder: int, span: Span) -> int:
        """x == low + (x % m - low) % m, if low <= x < low + m. With a step, solve for the number of steps."""
        builder, modulus, step = self.builder, transform.modulus, span.step
        need = f"no two indices that reach {transform!r} may be a whole period apart"
        if self.facts.at_most(0, span.low) and self.facts.at_most(span.high, modulus - 1):
            return remainder
        lift = tidy(modulus - span.low % modulus)  # keeps the operand of the modulo from going negative
        if isinstance(modulus, int) and isinstance(step, int):
            self.facts.require(at_least(modulus // math.gcd(modulus, step), span.length), need)
            steps = builder.scaled(
                self._solve_congruence(builder.shifted(remainder, lift), step, modulus), step
            )
        else:
            self.facts.require(at_least(modulus - 1, span.high - span.low), need)
            steps = _reduced(builder, builder.shifted(remainder, lift), modulus)
        return builder.shifted(steps, span.low)

    def _invert_gather(self, transform: t.Indexing, value: int, span: Span) -> int:
        if not is_concrete(*span):
            need = "the indices that reach a gather must stay within its table"
            self.facts.require(at_least(span.low, 0) & at_least(len(transform.indices) - 1, span.high), need)
            span = Span(0, len(transform.indices))
        low, length, step = as_integers(span, "a span")
        if length > len(transform.indices):
            raise Unproved("more indices reach a gather than its table has")
        keys = [lookup(transform.indices, low + k * step) for k in range(length)]
        return self.builder.shifted(self.builder.scaled(look_up(self.builder, value, keys), step), low)


def _reach(digits: Sequence[_Digit]) -> Size:
    return sum((digit.length - 1) * digit.weight for digit in digits)


def _are_known(digits: Sequence[_Digit]) -> bool:
    return is_concrete(*(size for digit in digits for size in (digit.length, digit.weight)))


def _weights(digits: Sequence[_Digit]) -> tuple[int, ...]:
    return as_integers([digit.weight for digit in digits], "strides")


def _reduced(builder: GraphBuilder, dim: int, modulus: Size) -> int:
    return builder.add(t.Modulo(modulus, builder.lengths[dim]), [dim], modulus)[0]


def require_small(count: int) -> None:
    if count > limits.MAX_TABLE_LENGTH:
        raise Unproved(f"a table may hold up to {limits.MAX_TABLE_LENGTH} indices")


def look_up(builder: GraphBuilder, dim: int, keys: Sequence[int], results: Sequence[int] = ()) -> int:
    """A gather that takes each key to its result, or else to its place among the keys."""
    if len(set(keys)) < len(keys):
        raise Unproved("no two indices may have the same value in a table")
    least = min(keys, default=0)
    dim, keys = builder.shifted(dim, -least), [key - least for key in keys]
    if max(keys, default=0) >= limits.MAX_TABLE_LENGTH:
        start = min(len(keys) ** 2, limits.MAX_TABLE_LENGTH - _HASH_TRIES)
        moduli = (m for m in range(start, start + _HASH_TRIES) if len({key % m for key in keys}) == len(keys))
        if len(keys) > _MAX_HASHED_KEYS or (modulus := next(moduli, None)) is None:
            raise Unproved(f"a table may have up to {limits.MAX_TABLE_LENGTH} entries")
        dim, keys = _reduced(builder, dim, modulus), [key % modulus for key in keys]
    table = [0] * (max(keys, default=0) + 1)
    for key, result in zip(keys, results or range(len(keys))):
        table[key] = result
    return builder.add(t.Indexing(len(table), tuple(table)), [dim], max(table) + 1)[0]
