"""A shorter chain for the same layout: its normal form, wired up again."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from layoutalg.algebra.composition import Layout, as_graph
from layoutalg.algebra.facts import Facts, tidy
from layoutalg.algebra.graph_builder import GraphBuilder
from layoutalg.algebra.normal_form import Node, NormalForm
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Atom, Expr, Symbol, as_expr
from layoutalg.layout import transforms as t
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.dialect import DIALECTS


def simplify(layout: Layout) -> Any:
    """An equivalent descriptor or adaptor, with no more transforms and as a rule fewer.

    The element space may shrink to what is addressed. CK's vector claim is kept where the shorter chain can
    carry it, and never grows.

    >>> import layoutalg as la
    >>> d = la.make_naive_tensor_descriptor_packed((4, 6))
    >>> d = la.transform_tensor_descriptor(d, [la.make_merge_transform((4, 6))], [(0, 1)], [(0,)])
    >>> d = la.transform_tensor_descriptor(d, [la.make_unmerge_transform((3, 8))], [(0,)], [(0, 1)])
    >>> simplify(d).get_transforms()
    (unmerge(up_lengths=(3, 8)),)
    """
    graph = as_graph(layout, "the layout")
    if 0 in graph.lengths or not graph.top:
        return graph
    facts = Facts(graph)
    return min(_ChainBuilder(graph, facts).result(), _without_pass_throughs(graph, facts), key=_cost)


def _cost(graph: TensorAdaptor) -> tuple[int, int]:
    walk = graph.walk([Symbol.index(f"i{dim}").expr for dim in graph.top])
    return len(graph.steps), sum(len(as_expr(value).atoms) for value in walk.bottom)


def _finish(builder: GraphBuilder, bottom: Sequence[int], like: TensorAdaptor) -> TensorAdaptor:
    if isinstance(like, TensorDescriptor):
        return builder.descriptor(bottom[0], like.top_names, like.promise)
    return builder.adaptor(bottom, like.top_names, [like.names[dim] for dim in like.bottom])


def _without_pass_throughs(graph: TensorAdaptor, facts: Facts) -> TensorAdaptor:
    builder = GraphBuilder(facts, graph.lengths)
    dims = dict(zip(graph.top, builder.top))
    for transform, lower, upper in reversed(graph.steps):
        above = [dims[dim] for dim in upper]
        dims.update(
            zip(lower, above if isinstance(transform, t.PassThrough) else builder.add(transform, above))
        )
    return _finish(builder, [dims[dim] for dim in graph.bottom], graph)


class _ChainBuilder:
    def __init__(self, graph: TensorAdaptor, facts: Facts) -> None:
        self.graph, self.facts = graph, facts
        self.form = NormalForm(graph, facts)
        self.builder = GraphBuilder(facts, graph.lengths)
        self.unused: dict[Atom, int] = dict(zip(self.form.top, self.builder.top))  # wire to dimension

    def result(self) -> TensorAdaptor:
        for node in self.form.nodes:
            self.unused.update(zip(node.outputs, self._add_node(node)))
        if not isinstance(self.graph, TensorDescriptor):
            return _finish(self.builder, [self._add_form(form) for form in self.form.bottom], self.graph)
        offset = self._add_base(self.graph)
        return _with_safe_promise(self.builder.descriptor(offset, self.graph.top_names), self.graph)

    def _add_form(self, form: Expr) -> int:
        terms, constant = self.form.terms(form)
        if not terms:
            return self.builder.constant(constant)
        dims = [self.unused.pop(wire) for wire in terms]
        strides = list(terms.values())
        total = self.builder.combined(dims, strides) if dims[1:] else self.builder.scaled(dims[0], strides[0])
        return self.builder.shifted(total, constant)

    def _add_node(self, node: Node) -> Sequence[int]:
        transform, builder = node.transform, self.builder
        if isinstance(transform, t.Pad):
            return self._add_mask(node.inputs[0], transform.low_length)
        inputs = [self._add_form(form) for form in node.inputs]
        if transform.lower_lengths is not None:
            return builder.add(transform, inputs)
        span = self.form.spans[node.outputs[0]]
        return builder.add(transform, inputs, span.high + 1 if span else 1)

    def _add_mask(self, form: Expr, length: Size) -> Sequence[int]:
        """The pad takes in the form's constant."""
        left = self.form.size(-self.form.terms(form)[1])
        span = self.form.span(form)
        dim = self._add_form(form + left)
        right = self.form.size(self.builder.lengths[dim] - length - left)
        if self.facts.same(left, 0) and span and self.facts.at_most(0, span.low):
            return self.builder.add(t.RightPad(length, right), [dim])
        return self.builder.add(t.Pad(length, left, right), [dim])

    def _add_base(self, original: TensorDescriptor) -> int:
        """Wires that go nowhere join the base with stride 0, which costs no transform."""
        (form,), builder, facts = self.form.bottom, self.builder, self.facts
        terms, constant = self.form.terms(form)
        space = original.element_space_size
        if not self.unused or (
            not all(facts.at_most(0, stride) for stride in terms.values()) and facts.at_most(1, space)
        ):  # a negative stride would spoil CK's formula for the element space
            (flat,) = builder.add(
                t.Embed((space,), (1,)), [self._add_form(form - original.base_offset)], space
            )
            return builder.shifted(flat, original.base_offset)
        wires = list(self.unused)
        if any(width > 1 for width in _vector_widths(original)) or wires != self.form.top:
            wires.sort(key=lambda wire: facts.same(terms.get(wire, 0), 1))  # a promise is about the last one
        dims, strides = [self.unused[wire] for wire in wires], [terms.get(wire, 0) for wire in wires]
        packed = t.packed_strides([builder.lengths[dim] for dim in dims])
        is_packed = isinstance(original.base, t.Unmerge) and all(map(facts.same, strides, map(tidy, packed)))
        offset = builder.joined(dims) if is_packed else builder.combined(dims, strides)
        return builder.shifted(offset, constant)


def _vector_widths(d: TensorDescriptor) -> list[int]:
    """The vector that CK would use along each dimension, in each dialect."""
    claims = [d.get_top_dimension_safe_vector_length_strides(dialect) for dialect in DIALECTS]
    return [max(length, 1) if stride == 1 else 1 for claim in claims for length, stride in zip(*claim)]


def _with_safe_promise(d: TensorDescriptor, original: TensorDescriptor) -> TensorDescriptor:
    allowed = _vector_widths(original)
    promises = [Promise(width, 1) for width in sorted(set(allowed) - {1})]
    best = d
    for promise in (*promises, original.promise):
        candidate = dataclasses.replace(d, promise=promise)
        widths = _vector_widths(candidate)
        is_safe = all(limit % width == 0 for width, limit in zip(widths, allowed))
        if is_safe and sum(widths) >= sum(_vector_widths(best)):
            best = candidate
    return best
