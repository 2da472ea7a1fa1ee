"""A layout in normal form: linear forms over wires, joined by the few transforms that are not linear.

A wire is an index symbol: a top index, or an output of a node. Reading a chain from the top, a linear
transform only changes the forms. A merge takes a form apart term by term where the spans prove that no
carry occurs, and a pad goes where they prove that it masks nothing. So every rewrite is exact. As in the
chain, each wire is used once, which is why the result can be wired up as a chain again.

Below, a merge into (6, 8) reads 16*i + j with j below 16, and strides of 10 and 1 read its digits. The term
16*i is a multiple of 8, so only j is split, and the offset is linear in i and the two digits of j.

>>> import layoutalg as la
>>> d = la.make_naive_tensor_descriptor((6, 8), (10, 1)).named("m", "k").merge(flat="m k")
>>> d = d.unmerge(flat={"i": 3, "j": 16})
>>> form = NormalForm(d, Facts(d))
>>> form.top, form.nodes
([w0, w1], [Node(transform=merge(low_lengths=(2, 8)), inputs=[w1], outputs=[w3, w4])])
>>> form.bottom
[20*w0 + 10*w3 + w4]
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from layoutalg.algebra.facts import Facts, tidy
from layoutalg.algebra.spans import Span, is_inside, lower_spans, sum_span
from layoutalg.expr.polynomials import by_index, divide
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ZERO, Atom, Expr, Symbol, as_expr
from layoutalg.layout import transforms as t
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.transform import Transform


@dataclass(eq=False)
class Node:
    """A `Pad` here has no left pad: it tests that its input is at least 0 and below its low length."""

    transform: Transform
    inputs: list[Expr]
    outputs: list[Atom]


class NormalForm:
    def __init__(self, layout: TensorAdaptor, facts: Facts) -> None:
        self.facts = facts
        self.nodes: list[Node] = []  # each after those whose outputs it uses
        self.spans: dict[Atom, Span | None] = {}
        self._producers: dict[Atom | None, Node] = {}
        self._numbers = count()
        self._is_static = layout.is_static()
        self.top = [self._wire(Span(0, length)) for length in layout.lengths]
        forms = {dim: self._form_of(wire) for dim, wire in zip(layout.top, self.top)}
        for transform, lower, upper in reversed(layout.steps):
            forms.update(zip(lower, self._apply(transform, [forms[dim] for dim in upper])))
        self.bottom = [self._fused(forms[dim]) for dim in layout.bottom]
        self._drop_unused_nodes()

    def terms(self, form: Expr) -> tuple[dict[Atom, Size], Size]:
        """Each wire's coefficient, and the constant."""
        parts = by_index(form)
        constant = self.size(parts.pop((), ZERO))
        return {wire: self.size(coefficient) for (wire,), coefficient in parts.items()}, constant

    def size(self, value: Size) -> Size:
        """What is derived from compile-time values alone is one too."""
        size = tidy(value)
        return int(size) if self._is_static and isinstance(size, int) else size

    def span(self, form: Expr) -> Span | None:
        terms, constant = self.terms(form)
        return sum_span([self.spans[wire] for wire in terms], list(terms.values()), self.facts, constant)

    def _wire(self, span: Span | None) -> Atom:
        wire = Symbol.index(f"w{next(self._numbers)}")
        self.spans[wire] = span
        return wire

    def _form_of(self, wire: Atom) -> Expr:
        """w == c, if c is the only value in w's span."""
        span = self.spans[wire]
        return as_expr(span.low) if span and self.facts.same(span.length, 1) else wire.expr

    def _add(self, transform: Transform, inputs: Sequence[Expr]) -> list[Expr]:
        spans = lower_spans(transform, [self.span(form) for form in inputs], self.facts)
        node = Node(transform, list(inputs), [self._wire(span) for span in spans])
        self.nodes.append(node)
        self._producers.update(dict.fromkeys(node.outputs, node))
        return [self._form_of(wire) for wire in node.outputs]

    def _apply(self, transform: Transform, upper: list[Expr]) -> Sequence[Expr]:
        is_mask = any(transform.masked_sides)
        is_linear = not isinstance(transform, t.Merge | t.Modulo | t.Xor | t.Indexing)
        if not is_mask and (is_linear or not any(form.has_index for form in upper)):
            return [as_expr(value) for value in transform.lower(tuple(upper))]
        upper = [self._fused(form) for form in upper]
        match transform:
            case t.Merge():
                return self._merge(transform, upper[0])
            case t.Modulo():
                parts = self._divmod(upper[0], transform.modulus)
                return parts[1:] if parts else self._add(transform, upper)
            case t.Xor():
                return self._xor(transform, upper)
            case t.Indexing():
                return self._gather(transform, upper[0])
        assert isinstance(transform, t.Padding)
        return self._mask(transform, upper[0])

    def _merge(self, merge: t.Merge, form: Expr) -> Sequence[Expr]:
        """merge(..., n)(n*q + r) == (*merge(...)(q), r), if 0 <= r < n. Repeated from the last digit up."""
        lengths, digits = list(merge.low_lengths), list[Expr]()
        while lengths[1:] and (parts := self._divmod(form, lengths[-1])):
            form = parts[0]
            digits.insert(0, parts[1])
            lengths.pop()
        return [*(self._add(type(merge)(tuple(lengths)), [form]) if lengths[1:] else [form]), *digits]

    def _divmod(self, form: Expr, divisor: Size) -> tuple[Expr, Expr] | None:
        """divmod(d*q + r, d) == (q + c, r - c*d), if r // d is a constant c. Here d is the divisor.

        Failing that, a term a*w of r with d == a*n is written d*high + a*low, where w == n*high + low.
        """
        facts = self.facts
        if not facts.at_most(1, divisor):
            return None
        terms, constant = self.terms(form)
        whole, rest = ZERO, as_expr(constant)
        for wire, coefficient in terms.items():
            if (times := facts.quotient(coefficient, divisor)) is None:
                rest += wire.expr * coefficient
            else:
                whole += wire.expr * times
        if (carry := self._constant_quotient(rest, divisor)) is not None:
            return whole + carry, rest - carry * divisor
        for wire, coefficient in self.terms(rest)[0].items():
            low_length, span = facts.quotient(divisor, coefficient), self.spans[wire]
            if low_length is None or span is None or not facts.at_most(1, low_length):
                continue
            high_length = facts.quotient(tidy(span.high + 1), low_length)
            trial = rest.substitute({wire: self._wire(Span(0, low_length)).expr})
            carry = self._constant_quotient(trial, divisor)
            if high_length is not None and carry is not None and facts.at_most(1, high_length):
                high, low = self._split(wire, self.size(high_length), self.size(low_length))
                return whole + high + carry, rest.substitute({wire: low}) - carry * divisor
        return None

    def _constant_quotient(self, form: Expr, divisor: Size) -> Size | None:
        """form // d == c, if the form's span lies within [c*d, c*d + d)."""
        if (span := self.span(form)) is None:
            return None
        if isinstance(span.low, int) and isinstance(divisor, int):
            carry: Size = span.low // divisor
        else:
            carry = divide(as_expr(span.low), as_expr(divisor))[0]
        moved = span._replace(low=tidy(span.low - carry * divisor))
        return carry if is_inside(moved, divisor, self.facts) else None

    def _split(self, wire: Atom, high_length: Size, low_length: Size) -> Sequence[Expr]:
        """w == low_length*high + low. A digit of a merge is split within that merge."""
        node = self._producers.get(wire)
        if node and isinstance(node.transform, t.Merge):
            place, lengths = node.outputs.index(wire), node.transform.low_lengths
            if self.facts.same(lengths[place], high_length * low_length):
                return self._replace_digits(node, place, place + 1, [high_length, low_length])
        return self._add(t.Merge((high_length, low_length)), [wire.expr])

    def _replace_digits(self, node: Node, start: int, stop: int, lengths: list[Size]) -> list[Expr]:
        """Replace some digits of a merge by others with the same product."""
        assert isinstance(node.transform, t.Merge)
        old = node.transform.low_lengths
        node.transform = type(node.transform)((*old[:start], *lengths, *old[stop:]))
        spans = lower_spans(node.transform, [self.span(node.inputs[0])], self.facts)
        wires = [self._wire(span) for span in spans[start : start + len(lengths)]]
        node.outputs[start:stop] = wires
        self._producers.update(dict.fromkeys(wires, node))
        return node.inputs[:1] if len(node.outputs) == 1 else [self._form_of(wire) for wire in wires]

    def _fused(self, form: Expr) -> Expr:
        """a*n*(x // n) + a*(x % n) == a*x, for neighbouring digits of one merge."""
        while found := self._fusable_digits(form):
            node, place, (high_length, low_length) = found
            high, low = node.outputs[place : place + 2]
            (both,) = self._replace_digits(node, place, place + 2, [self.size(high_length * low_length)])
            form = form.substitute({high: 0, low: both})
        return form

    def _fusable_digits(self, form: Expr) -> tuple[Node, int, tuple[Size, ...]] | None:
        """A merge with two digits that can be fused, the place of the first, and their lengths."""
        terms = self.terms(form)[0]
        for node in dict.fromkeys(self._producers[wire] for wire in terms if wire in self._producers):
            if not isinstance(node.transform, t.Merge):
                continue
            lengths = node.transform.low_lengths
            if not all(self.facts.at_most(1, length) for length in lengths[1:]):
                continue
            for place, (high, low) in enumerate(pairwise(node.outputs)):
                if (
                    high in terms
                    and low in terms
                    and self.facts.same(terms[high], terms[low] * lengths[place + 1])
                ):
                    return node, place, lengths[place : place + 2]
        return None

    def _xor(self, xor: t.Xor, upper: list[Expr]) -> Sequence[Expr]:
        """c ^ (r % w) == c, if w divides r; and (c ^ k) ^ k == c."""
        row, width = upper[0], xor.low_lengths[1]
        terms, constant = self.terms(row)
        multiples = [self.facts.quotient(size, width) is not None for size in (*terms.values(), constant)]
        if not row.terms or (xor.apply_modulo and all(multiples) and self.facts.at_most(1, width)):
            return upper
        above = self._producers.get(upper[1].atom)
        if above and isinstance(above.transform, t.Xor) and upper == list(map(self._form_of, above.outputs)):
            other = above.transform
            if other.apply_modulo == xor.apply_modulo and self.facts.same(other.low_lengths[1], width):
                return above.inputs
        return self._add(xor, upper)

    def _gather(self, gather: t.Indexing, form: Expr) -> Sequence[Expr]:
        """table[x] == table[0] + step*x, if the table rises evenly and x stays within it."""
        table = gather.indices
        steps = {later - earlier for earlier, later in pairwise(table)}
        # A falling table stays: a negative stride would take an inner dimension out of its length.
        if len(steps) <= 1 and table[0] <= table[-1] and is_inside(self.span(form), len(table), self.facts):
            return [form * math.prod(steps) + table[0]]
        return self._add(gather, [form])

    def _mask(self, pad: t.Padding, upper: Expr) -> Sequence[Expr]:
        """A test that the span implies can be dropped, or added to make the pad two-sided."""
        (form,), length = pad.lower((upper,)), pad.low_length
        tests_low, tests_high = pad.masked_sides
        span = self.span(form)
        stays_above = span is not None and self.facts.at_most(0, span.low)
        stays_below = span is not None and self.facts.at_most(span.high, length - 1)
        if (stays_above or not tests_low) and (stays_below or not tests_high):
            return [form]
        if (stays_above or tests_low) and (stays_below or tests_high):
            return self._joint_mask(form, length) or self._add(t.Pad(length, 0, 0), [form])
        return self._add(pad, [upper])

    def _joint_mask(self, form: Expr, length: Size) -> Sequence[Expr]:
        """0 <= x < a and 0 <= x + s < b, just if max(0, s) <= x + s < min(a + s, b). [] if x has no pad."""
        shift = self.terms(form)[1]
        above = self._producers.get((form - shift).atom)
        if not above or not isinstance(above.transform, t.Pad):
            return []
        ends = tidy(above.transform.low_length + shift), length
        start, stop = self._ordered(0, shift)[1:], self._ordered(*ends)[:1]
        if not start or not stop or not self.facts.at_most(start[0] + 1, stop[0]):
            return []
        self.nodes.remove(above)
        (inner,) = self._add(t.Pad(self.size(stop[0] - start[0]), 0, 0), [above.inputs[0] + shift - start[0]])
        return [inner + start[0]]

    def _ordered(self, a: Size, b: Size) -> tuple[Size, ...]:
        """Empty if the order depends on the sizes."""
        if self.facts.at_most(a, b):
            return a, b
        return (b, a) if self.facts.at_most(b, a) else ()

    def _drop_unused_nodes(self) -> None:
        """A pad stays even if nothing reads its output, since it masks."""
        used = {atom for form in self.bottom for atom in form.atoms}
        kept = []
        for node in reversed(self.nodes):
            if isinstance(node.transform, t.Padding) or not used.isdisjoint(node.outputs):
                kept.append(node)
                used.update(atom for form in node.inputs for atom in form.atoms)
        self.nodes = kept[::-1]
