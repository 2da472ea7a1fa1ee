"""Descriptors to CuTe's strided layouts and back. A top-level mode is a dimension; a nested one, a merge.

>>> d = to_descriptor(Strided(((Leaf(2, 1), Leaf(3, 10)),)), Facts())
>>> d.get_transforms()
(embed(up_lengths=(2, 3), coefficients=(1, 10)), merge(low_lengths=(3, 2)))
>>> to_strided(d, Facts(d)).mode
((Leaf(size=2, stride=1), Leaf(size=3, stride=10)),)
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence

from layoutalg.algebra import modes
from layoutalg.algebra.facts import Facts, Unproved, tidy
from layoutalg.algebra.graph_builder import GraphBuilder
from layoutalg.algebra.modes import Leaf, Mode, Strided, Swizzle
from layoutalg.algebra.simplification import simplify
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import at_least, equal
from layoutalg.expr.sizes import Size, as_integers, ceil_div
from layoutalg.layout import transforms as t
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.transform import Transform


def to_descriptor(layout: Strided, facts: Facts, vector: int = 1) -> TensorDescriptor:
    """CK claims `vector` elements along the dimension of stride 1, whether or not that is safe.

    CK takes a promise only about the last dimension of the first transform, and forgets it at an embed. So
    unless the vector's own leaf can go there, a dimension of length 1 carries the promise to the top.
    """
    tops = modes.parts(layout.mode)
    builder = GraphBuilder(facts, [modes.size_of(mode) for mode in tops])
    top_dims: list[int] = list(builder.top)
    carriers: list[int] = []
    along = _vector_dimension(tops, facts, vector) if vector > 1 else None
    if along is not None and (layout.swizzle or facts.same(modes.leaves(tops[along])[0].size, 1)):
        top_dims[along], *carriers = builder.split(top_dims[along], [modes.size_of(tops[along]), 1])

    def leaf_dims(mode: Mode, dim: int) -> list[int]:
        if isinstance(mode, Leaf):
            return [dim]
        digits = builder.split(dim, [modes.size_of(part) for part in reversed(mode)])
        return [found for part, digit in zip(mode, reversed(digits)) for found in leaf_dims(part, digit)]

    dims = [found for mode, dim in zip(tops, top_dims) for found in leaf_dims(mode, dim)]
    strides = [leaf.stride for leaf in modes.leaves(layout.mode)]
    if along is not None and not carriers:
        fastest = len(modes.leaves(tops[:along]))
        dims.append(dims.pop(fastest))
        strides.append(strides.pop(fastest))
    if layout.swizzle:
        for stride in strides:
            facts.require(at_least(stride, 0), "a swizzled layout cannot have a negative stride")
        digits = _swizzled(builder, builder.combined(dims, strides), layout.swizzle)
        offset = builder.joined([*digits, *carriers])
    else:
        offset = builder.combined([*dims, *carriers], strides + [1] * len(carriers))
    return builder.descriptor(offset, promise=None if along is None else Promise(vector, 1))


def _vector_dimension(tops: Sequence[Mode], facts: Facts, vector: int) -> int:
    """The last dimension whose first step is 1."""
    for place in reversed(range(len(tops))):
        moving = [leaf for leaf in modes.leaves(tops[place]) if not facts.same(leaf.size, 1)]
        if moving and facts.same(moving[0].stride, 1):
            return place
    raise LayoutError(
        f"a vector of {vector} needs a dimension whose first stride is 1, and this layout has none; "
        "leave the vector length out"
    )


def _swizzled(builder: GraphBuilder, offset: int, swizzle: Swizzle) -> list[int]:
    """The digits of the swizzled offset. The element space is rounded up to whole periods of the swizzle."""
    field = 1 << swizzle.bits
    period = [field, 1 << (abs(swizzle.shift) - swizzle.bits), field, 1 << swizzle.base]
    periods = tidy(ceil_div(builder.lengths[offset], math.prod(period)))
    digits = list(builder.split(offset, [periods, *period]))
    source, changed = (1, 3) if swizzle.shift > 0 else (3, 1)
    digits[source], digits[changed] = builder.add(t.Xor((field, field)), [digits[source], digits[changed]])
    return digits


def to_strided(d: TensorDescriptor, facts: Facts) -> Strided:
    """Nested as the descriptor's merges are, where that can be read off."""
    with contextlib.suppress(Unproved):
        return _read(d, facts)
    try:
        return _read(simplify(d), facts)
    except Unproved as obstacle:
        from layoutalg.algebra.fitting import fit_table  # which needs NumPy

        if fitted := fit_table(d):
            return fitted
        raise Unproved(f"CuTe cannot express this descriptor: {obstacle.need}", obstacle.condition) from None


def _read(d: TensorDescriptor, facts: Facts) -> Strided:
    """Going up, the offset is the sum of one mode for each dimension at hand. Xors are set aside."""
    found: dict[int, Mode] = {d.bottom[0]: Leaf(d.element_space_size, 1)}
    swizzles = []
    for place, (transform, lower, upper) in enumerate(d.steps):
        below = [found.pop(dim) for dim in lower]
        if isinstance(transform, t.Xor):
            swizzles.append(_guess_swizzle(transform, below, facts))
        found.update(zip(upper, _modes_above(transform, below, facts, is_endless=place == 0)))
        if _merges_a_carrier(d, transform, lower):
            found[upper[0]] = modes.parts(found[upper[0]])[-1]
    tops = tuple(found[dim] for dim in d.top)
    if not tops or swizzles[1:]:
        raise Unproved(
            "it has several xors, and a layout takes one swizzle" if tops else "it has no dimension"
        )
    layout = Strided(modes.from_parts(tops), next(iter(swizzles), None))
    if swizzles and not _is_equivalent(to_descriptor(layout, facts), d):
        raise Unproved("its xor was not shown to be a swizzle of the offset's bits")
    return layout


def _merges_a_carrier(d: TensorDescriptor, transform: Transform, lower: Sequence[int]) -> bool:
    """The dimension of length 1 that `to_descriptor` adds for a promise is no mode of the layout."""
    is_promised = d.promise.vector_length > 1 and tuple(lower[1:]) == d.steps[0].upper[-1:]
    return is_promised and isinstance(transform, t.Merge) and transform.low_lengths[1] == 1


def _modes_above(transform: Transform, below: list[Mode], facts: Facts, is_endless: bool) -> Sequence[Mode]:
    def start_of(mode: Mode, length: Size) -> Mode:
        if facts.same(modes.size_of(mode), length):
            return mode
        return modes.composed(mode, Leaf(length, 1), facts, is_endless)

    lengths = transform.upper_lengths
    if any(transform.masked_sides):
        raise Unproved(f"{transform!r} masks indices, and a CuTe layout has no mask")
    if isinstance(transform, t.Shift | t.Freeze):
        (shift,) = transform.lower((0,))
        facts.require(
            equal(shift, 0), f"{transform!r} shifts the start, and a CuTe layout starts at offset 0"
        )
        return [start_of(below[0], length) for length in lengths]
    if isinstance(transform, t.Embed | t.Unmerge):
        inner = tuple(map(Leaf, lengths, transform.strides))
        if is_endless:
            return inner
        for stride in transform.strides:
            facts.require(at_least(stride, 0), f"{transform!r} steps backwards out of its dimension")
        return modes.parts(modes.composed(below[0], inner, facts, may_overhang=False))
    if isinstance(transform, t.Merge):
        return [tuple(map(start_of, below, transform.low_lengths))[::-1]]
    if isinstance(transform, t.Xor):
        return list(map(start_of, below, lengths))
    if isinstance(transform, t.Insert | t.Replicate):
        return [Leaf(length, 0) for length in lengths]
    raise Unproved(f"its {transform.kind} transform has no strides")


def _guess_swizzle(xor: t.Xor, below: list[Mode], facts: Facts) -> Swizzle:
    """The row's stride gives the bits that are read, and the column's those that change. It is a guess."""
    row, column = (modes.leaves(modes.coalesced(mode, facts))[0] for mode in below)
    rows = xor.low_lengths[0] if isinstance(xor.low_lengths[0], int) else xor.low_lengths[1]
    sizes = (xor.low_lengths[1], rows, row.stride, column.stride)
    if all(isinstance(size, int) and size > 0 for size in sizes):
        width_bits, row_bits, source, changed = ((n - 1).bit_length() for n in as_integers(sizes, "sizes"))
        bits = min(width_bits, row_bits)
        if 0 < bits <= abs(source - changed):
            return Swizzle(bits, min(source, changed), source - changed)
    raise Unproved("a swizzle needs the width and the strides of its xor to be known powers of two")


def _is_equivalent(a: TensorDescriptor, b: TensorDescriptor) -> bool:
    from layoutalg import verify

    return (a.steps, a.top) == (b.steps, b.top) or bool(verify.equivalent(a, b))
