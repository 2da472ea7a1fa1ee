"""Which indices a block takes in along each reduced axis. That is known only once its stores are."""

from __future__ import annotations

from typing import NamedTuple

from layoutalg.expr.conditions import TRUE, Condition, all_of, at_least
from layoutalg.expr.terms import Expr
from layoutalg.verify.trusted.claims import Variable
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, Origins


class Span(NamedTuple):
    """A block's part of a sum. It adds from `start` to below `end`: real terms, and then only padding."""

    start: Expr
    end: Expr
    length: Expr  # of the whole sum
    split: Variable | None = None  # the block id that counts the parts
    padding_end: int = 0  # of known indices that went into a sum and left no trace

    @property
    def following(self) -> Expr:
        """Where the next part starts."""
        return self.start.substitute({self.split.symbol: self.split.symbol.expr + 1} if self.split else {})

    @property
    def is_last(self) -> Condition:
        return at_least(self.split.symbol.expr, self.split.length - 1) if self.split else TRUE

    def is_real(self, k: Expr) -> Condition:
        if self.split is None:
            return at_least(k, 0) & (k < self.length)
        return at_least(k, self.start) & (k < self.length) & (self.is_last | (k < self.following))

    def is_added(self, k: Expr) -> Condition:
        return at_least(k, self.start) & (k < self.end)

    def is_reached(self, k: Expr) -> Condition:
        return at_least(k, self.start) & ((k < self.end) | (bool(self.padding_end) and k < self.padding_end))


class Reach(NamedTuple):
    goal: Goal
    spans: dict[int, Span]

    def matters(self, coordinates: Origins, but: int | None = None) -> Condition:
        """Whether a label there says something, if one axis is left aside."""
        places = ((span, coordinates[axis]) for axis, span in self.spans.items() if axis != but)
        is_reached = all_of(span.is_reached(k) for span, k in places if k is not None)
        return self.goal.is_inside(coordinates, skipping=list(self.spans)) & is_reached

    def is_kept(self, axis: int, coordinates: Origins) -> Condition:
        mask, k = self.goal.masks.get(axis, TRUE), coordinates[axis]
        if k is None or any(coordinates[each] is None for each in self.goal.axes_of(mask)):
            raise NotFollowed("a term is added where its place under the formula's mask is not known")
        return self.spans[axis].is_real(k) & mask.substitute(self.goal.at(coordinates))
