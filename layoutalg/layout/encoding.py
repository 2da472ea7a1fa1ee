"""CK's six-list encoding of a tile distribution, and the encodings derived from others.

Each X (tile) dimension is split into H components, and R components replicate. A component is named by
(major, minor): major 0 is R, and major k is X dimension k - 1. P dimensions (warp, lane) and Y dimensions
(a thread's own elements) say which components they run over.

>>> e = TileDistributionEncoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,))  # 4 lanes hold 2 each
>>> e.p_lengths, e.y_lengths, e.x_lengths
((4,), (2,), (8,))
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.sizes import Size
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.explain import Labelled, explain
from layoutalg.layout.factors import Component as Component
from layoutalg.layout.factors import Factors
from layoutalg.notebook import Pictured


@dataclass(frozen=True, init=False, eq=False, repr=False)
class TileDistributionEncoding(Factors, Pictured):
    def __init__(
        self,
        rs_lengths: Sequence[Any],
        hs_lengthss: Sequence[Sequence[Any]],
        ps_to_rhss_major: Sequence[Sequence[int]],
        ps_to_rhss_minor: Sequence[Sequence[int]],
        ys_to_rhs_major: Sequence[int],
        ys_to_rhs_minor: Sequence[int],
    ) -> None:
        majors = _lists(ps_to_rhss_major, "ps_to_rhss_major", size.as_integers)
        minors = size.as_sequence(ps_to_rhss_minor, "ps_to_rhss_minor (as many as majors)", len(majors))
        parts = {
            "rs": size.as_sizes(rs_lengths, "rs_lengths"),
            "hs": _lists(hs_lengthss, "hs_lengthss", size.as_sizes),
            "ps": tuple(
                _components(major, minor, f"ps_to_rhss_minor[{p}]")
                for p, (major, minor) in enumerate(zip(majors, minors))
            ),
            "ys": _components(
                size.as_integers(ys_to_rhs_major, "ys_to_rhs_major"), ys_to_rhs_minor, "ys_to_rhs_minor"
            ),
        }
        for name, value in parts.items():
            object.__setattr__(self, name, value)
        self._refuse_the_meaningless()

    @classmethod
    def of_components(
        cls,
        rs: Sequence[Size],
        hs: Sequence[Sequence[Size]],
        ps: Sequence[Sequence[Component]],
        ys: Sequence[Component],
    ) -> TileDistributionEncoding:
        p_majors, p_minors = ([[component[part] for component in p] for p in ps] for part in (0, 1))
        return cls(rs, hs, p_majors, p_minors, [y.major for y in ys], [y.minor for y in ys])

    def _refuse_the_meaningless(self) -> None:
        users = [(f"P{p}", c) for p, components in enumerate(self.ps) for c in components]
        for user, (major, minor) in users + [(f"Y{y}", c) for y, c in enumerate(self.ys)]:
            if not 0 <= major <= len(self.hs):
                raise LayoutError(f"{user} names major {major}, but majors run from 0 (R) to {len(self.hs)}")
            lengths = (self.rs, *self.hs)[major]
            if not 0 <= minor < len(lengths):
                raise LayoutError(f"{user} names minor {minor} of major {major}, whose lengths are {lengths}")
            if user.startswith("Y") and major == 0:
                raise LayoutError(f"{user} names R (major 0); only a P dimension can run over replicas")
        for component in self.components:
            if isinstance(length := self.length_of(component), int) and length < 0:
                raise LayoutError(f"{component} has length {length}; a length cannot be negative")

    @property
    def rs_lengths(self) -> tuple[Any, ...]:
        return size.public_sizes(self.rs)

    @property
    def hs_lengthss(self) -> tuple[tuple[Any, ...], ...]:
        return tuple(map(size.public_sizes, self.hs))

    @property
    def ps_to_rhss_major(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(component.major for component in p) for p in self.ps)

    @property
    def ps_to_rhss_minor(self) -> tuple[tuple[int, ...], ...]:
        return tuple(tuple(component.minor for component in p) for p in self.ps)

    @property
    def ys_to_rhs_major(self) -> tuple[int, ...]:
        return tuple(component.major for component in self.ys)

    @property
    def ys_to_rhs_minor(self) -> tuple[int, ...]:
        return tuple(component.minor for component in self.ys)

    def explain(self) -> str:
        """The encoding in plain words, with a table of who holds each factor."""
        return explain(Labelled(self, self.x_names))

    def _key(self) -> object:
        return size.size_key((self.rs, self.hs)), self.ps, self.ys

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TileDistributionEncoding) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return (
            f"TileDistributionEncoding({self.rs}, {self.hs}, {self.ps_to_rhss_major}, "
            f"{self.ps_to_rhss_minor}, {self.ys_to_rhs_major}, {self.ys_to_rhs_minor})"
        )


def _lists(groups: Any, what: str, convert: Callable[[Any, str], tuple[Any, ...]]) -> tuple[Any, ...]:
    groups = size.as_sequence(groups, what)
    limits.require_at_most(len(groups), limits.MAX_RANK, f"entries in {what}")
    lists = tuple(convert(group, f"{what}[{place}]") for place, group in enumerate(groups))
    if () in lists:
        raise LayoutError(f"{what}[{lists.index(())}] is empty; it needs at least one entry")
    return lists


def _components(majors: tuple[int, ...], minors: Any, what: str) -> tuple[Component, ...]:
    return tuple(map(Component, majors, size.as_integers(minors, f"{what} (as many as majors)", len(majors))))


def make_embed_tile_distribution_encoding(
    outer: TileDistributionEncoding, inner: TileDistributionEncoding
) -> TileDistributionEncoding:
    """Replace each element of the outer tile by a whole inner tile."""
    require_type(outer, TileDistributionEncoding, "outer")
    require_type(inner, TileDistributionEncoding, "inner")
    if len(outer.hs) != len(inner.hs):
        raise LayoutError(
            f"outer has {len(outer.hs)} X dimensions and inner {len(inner.hs)}; they must agree"
        )

    def after_outer(components: Sequence[Component]) -> list[Component]:
        return [Component(major, minor + len((outer.rs, *outer.hs)[major])) for major, minor in components]

    return TileDistributionEncoding.of_components(
        outer.rs + inner.rs,
        [first + second for first, second in zip(outer.hs, inner.hs)],
        [*outer.ps, *map(after_outer, inner.ps)],
        [*outer.ys, *after_outer(inner.ys)],
    )


def make_reduce_tile_distribution_encoding(
    e: TileDistributionEncoding, reduce_dims: Sequence[int]
) -> TileDistributionEncoding:
    """The encoding after reducing some X dimensions: their Y parts vanish and their P parts replicate."""
    require_type(e, TileDistributionEncoding, "the encoding")
    dims = size.as_integers(reduce_dims, "reduce_dims")
    if len(set(dims)) < len(dims) or not set(dims) <= set(range(len(e.hs))):
        raise LayoutError(f"reduce_dims must be distinct X dimensions below {len(e.hs)}, not {dims}")
    kept = [0, *(x + 1 for x in range(len(e.hs)) if x not in dims)]
    rs = list(e.rs)
    renamed = {}
    in_ps = {component for p in e.ps for component in p}
    for component in e.components:
        if component.major in kept:
            renamed[component] = Component(kept.index(component.major), component.minor)
        elif component in in_ps or component not in e.ys:
            renamed[component] = Component(0, len(rs))
            rs.append(e.length_of(component))
    return TileDistributionEncoding.of_components(
        rs,
        [e.hs[major - 1] for major in kept[1:]],
        [[renamed[component] for component in p] for p in e.ps],
        [renamed[component] for component in e.ys if component.major in kept],
    )
