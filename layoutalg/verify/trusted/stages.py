"""A graph of bijections is a bijection, so a layout can be judged one transform at a time.

>>> from layoutalg.layout.descriptor import make_naive_tensor_descriptor_packed
>>> from layoutalg.expr.terms import Symbol
>>> tile = make_naive_tensor_descriptor_packed((8, Symbol.size("W").expr)).named("m", "k")
>>> each_stage_bijective(tile.xor("m", "k"))
W >= 0 and is_power_of_two(W)

Let each dimension be made by one transform and used by one. If every transform pairs its unmasked upper
indices with all the real lower ones, the valid indices are paired with all the offsets, and stay in range.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from layoutalg.expr.conditions import FALSE, Condition, all_of, at_least, equal, power_of_two
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ONE, as_expr
from layoutalg.layout import transforms as t
from layoutalg.verify.trusted.mapping import Layout, mapping_of

# The first index and the length of each lower dimension of a transform, and when it fills just that box.
Box = tuple[tuple[Size, ...], tuple[Size, ...], list[Condition]]


def each_stage_bijective(layout: Layout) -> Condition:
    """A condition on the sizes alone. It is sufficient, and FALSE for a gap or a table."""
    mapping = mapping_of(layout)

    def conditions() -> Iterator[Condition]:
        for transform, lower, _ in mapping.graph.steps:
            box = _BOXES[type(transform)](transform) if type(transform) in _BOXES else _NO_BOX
            starts, lengths, needs = box
            yield from (*transform.existence(), *needs)
            for (start, extent), first, length in zip(map(mapping.range_of, lower), starts, lengths):
                yield FALSE if extent is None else equal(first, start) & equal(length, extent)

    return all_of(conditions()) if mapping.graph.is_wired else FALSE


_NO_BOX: Box = (), (), [FALSE]


def _shift(shift: t.Shift) -> Box:
    return shift.lower((0,)), shift.upper_lengths, []


def _padding(padding: t.Padding) -> Box:
    pads = [at_least(getattr(padding, side, 0), 0) for side in ("left_pad", "right_pad")]
    return _NO_BOX if padding.skip_is_valid_check else ((0,), (padding.low_length,), pads)


def _merge(merge: t.Merge) -> Box:
    """Lemmas `two_digits` and `unique_division`, once for each digit after the first."""
    return (0,) * len(merge.low_lengths), merge.low_lengths, []


def _strided(strided: t.Embed | t.Unmerge) -> Box:
    """A merge backwards, if the strides are the packed ones in some order."""
    left = [(as_expr(n), as_expr(stride)) for n, stride in zip(strided.up_lengths, strided.strides)]
    left, span = [(n, stride) for n, stride in left if n != ONE], ONE
    while left:
        places = [place for place, (_, stride) in enumerate(left) if stride == span]
        if not places:
            return _NO_BOX
        span *= left.pop(places[0])[0]
    return (0,), (math.prod(strided.up_lengths),), []


def _xor(xor: t.Xor) -> Box:
    """The rules `xor_range` and `xor_twice`, in each row."""
    rows, width = xor.low_lengths
    fits = [] if xor.apply_modulo else [at_least(width, rows)]
    return (0, 0), xor.low_lengths, [power_of_two(width), *fits]


def _unit(added: t.Insert | t.Replicate) -> Box:
    return (), (), [equal(length, 1) for length in added.upper_lengths]


_BOXES: dict[type, Callable[[Any], Box]] = {
    **dict.fromkeys((t.PassThrough, t.Offset, t.Slice), _shift),
    **dict.fromkeys((t.Pad, t.LeftPad, t.RightPad), _padding),
    **dict.fromkeys((t.Merge, t.MergeDivisionMod), _merge),
    **dict.fromkeys((t.Embed, t.Unmerge), _strided),
    **dict.fromkeys((t.Insert, t.Replicate), _unit),
    t.Xor: _xor,
}
