"""Joining two layouts end to end."""

import math
from typing import Any

from layoutalg.algebra.facts import Facts
from layoutalg.algebra.graph_builder import GraphBuilder
from layoutalg.errors import LayoutError
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding

Layout = TensorAdaptor | TileDistribution | TileDistributionEncoding


def as_distribution(value: object, what: str) -> TileDistribution:
    if isinstance(value, TileDistributionEncoding):
        return make_static_tile_distribution(value)
    if not isinstance(value, TileDistribution):
        raise LayoutError(f"{what} must be a distribution or an encoding, not a {type(value).__name__}")
    return value


def as_graph(layout: object, what: str) -> TensorAdaptor:
    """A distribution is read as its map from (P..., Y...) to X."""
    if isinstance(layout, TensorAdaptor):
        return layout
    if isinstance(layout, TileDistribution | TileDistributionEncoding):
        return as_distribution(layout, what).adaptor
    hint = "; read CuTe's notation with from_cute" if isinstance(layout, str) else ""
    raise LayoutError(
        f"{what} must be a descriptor, an adaptor or a distribution, not a {type(layout).__name__}{hint}"
    )


def compose(outer: Layout, inner: Layout) -> Any:
    """`inner`, then `outer`: the result has the lengths of `inner`, and is a descriptor if `outer` is one.

    An index is valid where both leave it unmasked. If `inner` gives one number and `outer` takes several,
    the number is split as CuTe splits it, first dimension fastest.

    >>> import layoutalg as la
    >>> every_other = la.make_naive_tensor_descriptor((3,), (2,))
    >>> compose(la.make_naive_tensor_descriptor((6,), (10,)), every_other).offsets().tolist()
    [0, 20, 40]
    """
    below, above = as_graph(outer, "outer"), as_graph(inner, "inner")
    if len(above.bottom) == 1 and len(below.top) > 1:
        digits = GraphBuilder(Facts(below), [math.prod(below.lengths)])
        below = below.stacked(digits.adaptor(digits.split(0, below.lengths[::-1])[::-1]))
    if len(above.bottom) != len(below.top):
        raise LayoutError(
            f"inner gives {len(above.bottom)} indices, but outer takes {len(below.top)}; "
            "compose(outer, inner) applies inner first"
        )
    return below.stacked(above)
