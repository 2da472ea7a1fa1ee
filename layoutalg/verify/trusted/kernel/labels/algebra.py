"""Labels, and how arithmetic combines them.

A label is a kind and a concrete offset along each axis. The kind holds a term in the specification's
operands, and a symbolic origin along the axes that the term depends on. The label says: if origin plus offset
is inside the output, and inside the block's part of the sum, then the value is the term there. Elsewhere it
says nothing, so whatever a tile holds past the edge of a tensor needs no account.

A partial sum lists the ends of its ranges, -1 for a start and +1 for an end. Adjacent ranges cancel.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from layoutalg.expr.budget import Budget
from layoutalg.expr.terms import Expr, Substitution
from layoutalg.program import ir
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, as_operand
from layoutalg.verify.trusted.kernel.reals import Array, Reals, Term

UNKNOWN = 0  # the kind that says nothing
Origins = tuple[Expr | None, ...]
Ends = frozenset[tuple[Expr, int]]
_FARTHEST = 2**40


class Kind(NamedTuple):
    term: Term
    origins: Origins  # with no constant part, so that one element has one label
    ends: Ends | None = None  # of the sum in the term, if it has one


def _joined(ends: Iterable[tuple[Expr, int]]) -> Ends:
    counts: Counter[Expr] = Counter()
    for end, count in ends:
        counts[end] += count
    return frozenset((end, count) for end, count in counts.items() if count)


def groups(*columns: Array) -> Iterator[tuple[list[int], Array]]:
    """Each combination of values that the arrays take, with where they take it."""
    rest = np.ones(np.shape(columns[0]), bool)
    while rest.any():
        values = [int(column.flat[rest.argmax()]) for column in columns]
        where = np.logical_and.reduce([column == value for column, value in zip(columns, values)])
        yield values, where
        rest &= ~where


class Labels:
    """An `Arithmetic`. With no goal, every label is unknown."""

    def __init__(self, goal: Goal | None, budget: Budget) -> None:
        self.budget, self.reals, self.rank = budget, Reals(budget), len(goal.axes) if goal else 1
        self.dtype = np.dtype([("kind", np.int64), ("at", np.int64, (self.rank,))])
        self._nowhere: Origins = (None,) * self.rank
        self.kinds, self._numbers = [Kind(Term(None), self._nowhere)], dict[Any, int]()
        self.sum = Term(self.reals.input("", -1, "float64").sum)
        self.summand = self.term_of(goal.sum.operand).sum if goal and goal.sum else None

    def term_of(self, formula: ir.Value) -> Term:
        def combine(part: ir.Value, operands: list[Term]) -> Term:
            if operand := as_operand(part):
                return self.reals.input(operand.buffer.name, 0, operand.buffer.dtype)
            if isinstance(part, ir.Constant | ir.Integer):
                return self.number_of(part)
            if isinstance(part, ir.Computed):
                return self.reals.converted(self.reals.of(part.operator, operands), part.dtype)
            return self.sum

        return ir.fold(formula, combine)

    def number_of(self, part: ir.Constant | ir.Integer) -> Term:
        value = part.value if isinstance(part, ir.Constant) else part.expr.constant
        if value is not None:
            return self.reals.number(value, part.dtype)
        assert isinstance(part, ir.Integer)
        is_size = not part.expr.has_index and part.dtype in ("float32", "float64")
        return Term(self.reals.input(str(part.expr), -1, part.dtype).sum if is_size else None)

    def number(self, kind: Kind) -> int:
        term = kind.term
        if term.sum is None and term.origin is None:
            return UNKNOWN
        if (term.sum == self.sum.sum and not kind.ends) or (term.sum == {} and term.origin == 0):  # one 0
            return self.number(Kind(Term({}), self._nowhere))
        copy = term.origin is not None and (
            term.origin,
            *(c if isinstance(c, str) else id(c) for c in term.changes),
        )
        key = term.sum is not None and frozenset(term.sum.items()), copy, kind.origins, kind.ends
        if key not in self._numbers:
            self._numbers[key] = len(self.kinds)
            self.kinds.append(kind)
        return self._numbers[key]

    def unknown(self, shape: Sequence[int]) -> Array:
        return np.zeros(shape, self.dtype)

    def made(self, kind: Kind, at: Array) -> Array:
        """Labels at these offsets, shaped [..., axis], from origins that may have constant parts."""
        shifts = [0 if origin is None else origin.terms.get((), 0) for origin in kind.origins]
        origins = tuple(None if origin is None else origin - n for origin, n in zip(kind.origins, shifts))
        if max(*map(abs, shifts), np.abs(at).max(initial=0)) > _FARTHEST:
            raise NotFollowed("an index is too large")
        labels = self.unknown(at.shape[:-1])
        labels["kind"] = number = self.number(kind._replace(origins=origins))
        labels["at"] = (at + shifts) * [origin is not None for origin in self.kinds[number].origins]
        return labels

    def everywhere(self, term: Term, shape: Sequence[int]) -> Array:
        return self.made(Kind(term, self._nowhere), np.zeros((*shape, self.rank), np.int64))

    def mapped(self, labels: Array, change: Callable[[Kind], Kind]) -> Array:
        result = self.unknown(labels.shape)
        for (number,), where in groups(labels["kind"]):
            self.budget.spend(10 + labels.size / 500)
            if number != UNKNOWN:
                result[where] = self.made(change(self.kinds[number]), labels["at"][where])
        return result

    def substituted(self, labels: Array, replace: Substitution) -> Array:
        def change(kind: Kind) -> Kind:
            origins = tuple(None if origin is None else replace(origin) for origin in kind.origins)
            return Kind(kind.term, origins, kind.ends and _joined((replace(end), n) for end, n in kind.ends))

        return self.mapped(labels, change)

    def _as_sum(self, kind: Kind, k: int) -> Kind | None:
        """A summand is a sum of one term, and 0 a sum of none."""
        total, start = kind.term.sum, kind.origins[-1]
        if total == self.sum.sum or (total == {} and kind.origins == self._nowhere and kind.ends is None):
            return kind
        if total is None or total != self.summand or start is None:
            return None
        return Kind(self.sum, (*kind.origins[:-1], None), _joined([(start + k, -1), (start + k + 1, 1)]))

    def _combined(self, kinds: Sequence[Kind], ats: Sequence[Array], term: Term, ends: Ends | None) -> Array:
        """The term, where the operands agree about each axis that they share."""
        origins, at, agree = list(self._nowhere), np.zeros_like(ats[0]), np.ones(ats[0].shape[:-1], bool)
        for kind, own in zip(kinds, ats):
            for axis, origin in enumerate(kind.origins):
                if origin is not None and origins[axis] is None:
                    origins[axis], at[..., axis] = origin, own[..., axis]
                elif origin is not None:
                    agree &= (at[..., axis] == own[..., axis]) & (origin == origins[axis])
        labels = self.made(Kind(term, tuple(origins), ends), at)
        labels[~agree] = self.unknown(())
        return labels

    def compute(self, operator: str, operands: Sequence[Array], dtype: str) -> Array:
        result = self.unknown(operands[0].shape)
        may_sum = operator == "add" and self.summand is not None and "float" in dtype
        ks = [each["at"][..., -1] * may_sum for each in operands]
        for values, where in groups(*(each["kind"] for each in operands), *ks):
            self.budget.spend(20 + result.size / 200)
            kinds = [self.kinds[number] for number in values[: len(operands)]]
            sums = list(filter(None, map(self._as_sum, kinds, values[len(operands) :]))) if may_sum else []
            ends: Ends | None = _joined(end for kind in sums for end in kind.ends or ())
            if len(sums) == 2:
                kinds, term = sums, self.sum
            else:
                term = self.reals.converted(self.reals.of(operator, [kind.term for kind in kinds]), dtype)
                ends, *others = {kind.ends for kind in kinds if kind.ends is not None} or [None]
                is_open = any(kind.origins[-1] is not None for kind in kinds)
                term = Term(None if others or (ends is not None and is_open) else term.sum)
            result[where] = self._combined(kinds, [each["at"][where] for each in operands], term, ends)
        return result

    def numbers(self, values: Array, dtype: str) -> Array:
        raise AssertionError("a block makes its constants itself")

    def convert(self, values: Array, dtype: str) -> Array:
        return self.mapped(values, lambda kind: kind._replace(term=self.reals.converted(kind.term, dtype)))

    def apply(self, function: Callable[..., Any], operands: Sequence[Array]) -> Array:
        def change(kind: Kind) -> Kind:
            return kind._replace(term=self.reals.apply(function, [np.array(kind.term)]).item())

        return self.mapped(operands[0], change) if len(operands) == 1 else self.unknown(operands[0].shape)

    def one_of(self, copies: Array) -> Array:
        return np.where((copies == copies[..., :1]).all(-1), copies[..., 0], self.unknown(()))

    def multiply_add(self, a: Array, b: Array, c: Array, dtype: str) -> Array:
        """Each row of `a` and each column of `b` must run through the same summands, in any order."""
        a, b = a[..., :, None, :], np.swapaxes(b, -1, -2)[..., None, :, :]  # as [..., i, j, k]
        ks = np.broadcast_to(a["at"][..., :1, :1, :, -1], (*c.shape[:-2], 1, 1, a.shape[-1]))
        are_lines = np.ones(c.shape, bool)
        for each in (a, b):
            is_line = (each["at"][..., :-1] == each["at"][..., :1, :-1]).all(-1)
            is_line = is_line & (each["kind"] == each["kind"][..., :1]) & (each["at"][..., -1] == ks)
            are_lines &= is_line.all(-1)
        left, right = (np.broadcast_to(each[..., 0], c.shape) for each in (a, b))
        firsts = self.compute("multiply", [left, right], dtype)
        are_lines &= np.array([kind.origins[-1] is not None for kind in self.kinds])[left["kind"]]
        are_lines &= np.array([kind.origins[-1] is not None for kind in self.kinds])[right["kind"]]
        products = self.unknown(c.shape)
        orders, order = np.unique(ks.reshape(-1, ks.shape[-1]), axis=0, return_inverse=True)
        order = np.broadcast_to(order.reshape(ks.shape[:-1]), c.shape)
        for (number, row), where in groups(firsts["kind"] * are_lines, order):
            kind = self.kinds[number]
            sums = [self._as_sum(kind, k) for k in orders[row].tolist()]
            if kind.origins[-1] is not None and sums[0] is not None:
                ends = _joined(end for each in filter(None, sums) for end in each.ends or ())
                products[where] = self.made(sums[0]._replace(ends=ends), firsts["at"][where])
        return self.compute("add", [c, products], dtype)

    def extrapolated(self, first: Array, second: Array, steps: Expr) -> Array:
        """A guess: the labels that many steps after `first`, if `second` is one step after it."""
        result = self.unknown(first.shape)
        moves = np.moveaxis(second["at"] - first["at"], -1, 0)
        for (one, two, *move), where in groups(first["kind"], second["kind"], *moves):
            self.budget.spend(20 + first.size / 200)
            a, b = self.kinds[one], self.kinds[two]
            origins = tuple(
                None if x is None or y is None else x + (y - x + by) * steps
                for x, y, by in zip(a.origins, b.origins, move)
            )
            pairs = zip(*(sorted(kind.ends or (), key=lambda end: (end[1], end[0].key)) for kind in (a, b)))
            ends = _joined((x + (y - x) * steps, count) for (x, count), (y, _) in pairs)
            result[where] = self.made(Kind(a.term, origins, a.ends and ends), first["at"][where])
        return result
