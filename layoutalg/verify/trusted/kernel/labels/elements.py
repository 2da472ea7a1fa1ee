"""Expressions over the elements of one tile, as arrays with a concrete value for each thread."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from layoutalg.expr.conditions import TRUE, Condition, all_of, conjuncts
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.fitting import fitted
from layoutalg.expr.terms import ZERO, Expr, as_expr, entries_in
from layoutalg.program import ir
from layoutalg.verify.trusted.claims import Variable
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed, Origins
from layoutalg.verify.trusted.kernel.reals import Array


class Elements:
    """Each element of a tile in each thread, as arrays shaped [thread, register]."""

    def __init__(self, threads: int, lengths: tuple[int, ...]) -> None:
        self.lengths, self.shape = lengths, (threads, math.prod(lengths))
        self.ys = ir.y_symbols(len(lengths))
        self.variables = tuple(Variable(y, as_expr(n)) for y, n in zip(self.ys, lengths))
        ys = np.indices(lengths).reshape(len(lengths), -1).astype(object)
        self._at = Evaluator(
            {ir.THREAD: np.arange(threads).astype(object)[:, None], **dict(zip(self.ys, ys))}
        )

    def knows(self, each: Any) -> bool:
        return each.symbols <= {ir.THREAD, *self.ys} and not entries_in(each.atoms)

    def __call__(self, expr: Expr) -> Array:
        values = np.asarray(self._at(expr))
        if np.abs(values).max() >= 2**40:
            raise NotFollowed("an index is too large")
        return np.broadcast_to(values.astype(np.int64), self.shape)

    def split(self, expr: Expr) -> tuple[Expr, Array]:
        """The part that all elements share, and the rest."""
        own = Expr({m: c for m, c in expr.terms.items() if self.knows(Expr({m: 1}))})
        if not (expr - own).symbols.isdisjoint({ir.THREAD, *self.ys}) or entries_in(expr.atoms):
            raise NotFollowed("an index is not a tile's origin plus an offset for each thread")
        return expr - own, self(own)

    def own_part(self, condition: Condition) -> Condition:
        return all_of(part for part in conjuncts(condition) if self.knows(part))

    def holds(self, condition: Condition) -> tuple[Array, Condition]:
        """Where the part that depends on the element alone holds, and the other part."""
        rest = all_of(part for part in conjuncts(condition) if not self.knows(part))
        return np.broadcast_to(np.asarray(self._at.holds(self.own_part(condition)), bool), self.shape), rest

    def fitted(self, values: Array) -> Expr:
        register = sum((y.expr * math.prod(self.lengths[n + 1 :]) for n, y in enumerate(self.ys)), ZERO)
        expr = fitted(values[:, 0].tolist(), ir.THREAD.expr) + fitted(
            (values[0] - values[0, 0]).tolist(), register
        )
        if not np.array_equal(self(expr), values):
            raise NotFollowed("a condition falls on a tile whose elements are in no regular order")
        return expr

    def coordinates(self, origins: Origins, at: Array) -> Origins:
        return tuple(None if x is None else x + self.fitted(at[..., n]) for n, x in enumerate(origins))

    def marking(self, where: Array) -> Condition:
        return TRUE if where.all() else self.fitted(where.astype(np.int64)) >= 1


def is_uniform(condition: Condition) -> bool:
    """Whether it is the same for all elements of a block."""
    return all(not s.has_index or s in ir.BLOCK or s.name.startswith("loop") for s in condition.symbols)
