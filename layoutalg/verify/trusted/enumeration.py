"""Deciding a claim at known sizes by looking at every point, a chunk at a time.

Groups of variables are joined on the equations between them, as a database joins tables, so comparing
every index with every other costs a sort and not a square.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import Condition, Literal, all_of, conjuncts
from layoutalg.expr.evaluate import Evaluator, exact_dtype
from layoutalg.expr.models import count_terms
from layoutalg.expr.terms import Expr, Symbol
from layoutalg.layout.tables import digits
from layoutalg.verify.trusted.claims import Claim, Point, Variable

MAX_POINTS = 2**24  # of the first group, which is streamed
MAX_JOINED_POINTS = 2**22  # of each other group, which is held in memory
_CHUNK = 2**15
_SLOW_CHUNK = 2**11  # for Python integers, so that the budget is still looked at often
_UNITS_PER_TERM = 6  # in a whole chunk of either kind

Rows = dict[Symbol, NDArray[Any]]
Choices = Mapping[Symbol, Sequence[int]]
_ROW = Symbol("row number", None, True, object())  # no name that a claim uses can equal this


class TooManyPoints(Exception):
    pass


def ranges_at(group: Iterable[Variable], sizes: Point) -> dict[Symbol, Sequence[int]]:
    evaluate = Evaluator(sizes)
    return {symbol: range(int(evaluate(length))) for symbol, length in group}


def count_of(values: Sequence[int]) -> int:
    return max(0, values.stop - values.start) if isinstance(values, range) else len(values)


def largest_group(claim: Claim, sizes: Point) -> int:
    groups = [*claim.groups, *(exists.variables for exists in claim.unless)]
    return max((math.prod(map(count_of, ranges_at(group, sizes).values())) for group in groups), default=1)


def failing_points(
    claim: Claim, sizes: Point, budget: Budget, restrict: Choices | None = None
) -> Iterator[Point]:
    """The first failing point of each chunk, in lexicographic order. With `restrict` this is a sample."""
    groups = [ranges_at(group, sizes) for group in claim.groups or ((),)]
    groups = [{s: (restrict or {}).get(s, values) for s, values in group.items()} for group in groups]
    excuses = [(ranges_at(exists.variables, sizes), exists.condition) for exists in claim.unless]
    if any(count_of(values) == 0 for group in groups for values in group.values()):
        return
    conditions = [claim.given, claim.goal, *(condition for _, condition in excuses)]
    space = _Space(sizes, [*groups, *(group for group, _ in excuses)], conditions, budget)
    space.require_small(groups[0], MAX_POINTS)
    known = set(sizes) | set(groups[0])
    pending = conjuncts(claim.given & ~claim.goal)
    stream = space.filtered(space.rows(groups[0]), [part for part in pending if part.symbols <= known])
    for group in groups[1:]:
        usable = [
            part for part in pending if part.symbols <= known | set(group) and not part.symbols <= known
        ]
        stream = _Join(space, known, group, usable).extend(stream)
        known = known | set(group)
    joins = [_Join(space, known, group, conjuncts(condition)) for group, condition in excuses]
    for rows in stream:
        for join in joins:
            rows = join.unmatched(rows)
        if len(rows[_ROW]):
            yield sizes | {symbol: int(column[0]) for symbol, column in rows.items() if symbol is not _ROW}


def box_has_solution(box: Mapping[Symbol, tuple[int, int]], facts: list[Condition], budget: Budget) -> bool:
    group = {symbol: range(low, high + 1) for symbol, (low, high) in box.items()}
    space = _Space({}, [group], facts, budget)
    space.require_small(group, MAX_POINTS)
    return any(len(rows[_ROW]) for rows in space.filtered(space.rows(group), facts))


class _Space:
    """The sizes, and a number type wide enough for every expression of the claim."""

    def __init__(
        self, sizes: Point, groups: Sequence[Choices], conditions: Sequence[Condition], budget: Budget
    ) -> None:
        self.sizes, self.budget = sizes, budget
        ranges = {symbol: (value, value) for symbol, value in sizes.items()}
        for group in groups:
            for symbol, values in group.items():
                extremes = (values.start, values.stop - 1) if isinstance(values, range) else values
                ends = [*ranges.get(symbol, ()), *extremes]
                ranges[symbol] = min(ends), max(ends)
        self.dtype = exact_dtype({test.expr for part in conditions for test in part.literals()}, ranges)
        self.chunk = _CHUNK if self.dtype == "int64" else _SLOW_CHUNK
        self._terms = count_terms(conditions) + len(ranges)
        budget.spend(self._terms)

    def chunks(self, count: int) -> Iterator[NDArray[Any]]:
        """The numbers below `count`, each chunk paid for before it is made."""
        for start in range(0, count, self.chunk):
            points = min(self.chunk, count - start)
            self.budget.spend(10 + self._terms * (1 + _UNITS_PER_TERM * points // self.chunk))
            yield np.arange(start, start + points)

    def require_small(self, group: Choices, limit: int) -> None:
        if math.prod(map(count_of, group.values())) > limit * self.chunk // _CHUNK:
            raise TooManyPoints

    def rows(self, group: Choices) -> Iterator[Rows]:
        return (self.rows_at(group, n) for n in self.chunks(math.prod(map(count_of, group.values()))))

    def rows_at(self, group: Choices, numbers: NDArray[Any]) -> Rows:
        rows = {_ROW: numbers}
        for (symbol, values), digit in zip(
            group.items(), digits(numbers, list(map(count_of, group.values())))
        ):
            if isinstance(values, range):
                rows[symbol] = digit.astype(self.dtype, copy=False) + values.start
            else:
                rows[symbol] = np.array(values, dtype=self.dtype)[digit]
        return rows

    def filter(self, rows: Rows, condition: Condition) -> Rows:
        keep = np.broadcast_to(Evaluator(self.sizes | rows).holds(condition), rows[_ROW].shape)
        return rows if keep.all() else _take(rows, np.flatnonzero(keep))

    def filtered(self, stream: Iterable[Rows], conditions: Iterable[Condition]) -> Iterator[Rows]:
        condition = all_of(conditions)
        return (self.filter(rows, condition) for rows in stream)

    def fingerprint(self, rows: Rows, keys: Sequence[Expr]) -> NDArray[np.int64]:
        """Equal keys give equal fingerprints. Chance matches are weeded out by the full condition."""
        evaluate = Evaluator(self.sizes | rows)
        mixed = np.zeros(len(rows[_ROW]), dtype=np.int64)
        for key in keys:
            mixed = mixed * 1_000_000_007 + np.asarray(evaluate(key) & (2**62 - 1)).astype(np.int64)
        return mixed


def _take(rows: Rows, places: NDArray[Any]) -> Rows:
    return {symbol: column[places] for symbol, column in rows.items()}


class _Join:
    """Pairs rows of known variables with the values of a further group that meet some conditions."""

    def __init__(self, space: _Space, known: set[Symbol], group: Choices, parts: Sequence[Condition]) -> None:
        space.require_small(group, MAX_JOINED_POINTS)
        self._space, self._group = space, group
        own = set(space.sizes) | set(group)
        self._own_parts = [part for part in parts if part.symbols <= own]
        self._shared = all_of(part for part in parts if not part.symbols <= own)
        sides = [_two_sides(part, known, own) for part in conjuncts(self._shared)]
        self._left_keys, self._right_keys = ([pair[n] for pair in sides if pair] for n in (0, 1))
        self._table: tuple[NDArray[Any], NDArray[Any]] | None = None

    def _sorted_table(self) -> tuple[NDArray[Any], NDArray[Any]]:
        if self._table is None:
            space, empty = self._space, np.zeros(0, dtype=np.int64)
            keys, numbers = [empty], [empty]
            for rows in space.filtered(space.rows(self._group), self._own_parts):
                keys.append(space.fingerprint(rows, self._right_keys))
                numbers.append(rows[_ROW])
            order = np.argsort(all_keys := np.concatenate(keys), kind="stable")
            self._table = all_keys[order], np.concatenate(numbers)[order]
        return self._table

    def _pairs(self, rows: Rows) -> Iterator[Rows]:
        """Matching pairs in order, each numbered by its place in `rows`."""
        if not len(rows[_ROW]):
            return
        space, (keys, numbers) = self._space, self._sorted_table()
        wanted = space.fingerprint(rows, self._left_keys)
        firsts = np.searchsorted(keys, wanted, "left")
        counts = np.searchsorted(keys, wanted, "right") - firsts
        ends = np.cumsum(counts)
        for pairs in space.chunks(int(ends[-1])):
            left = np.searchsorted(ends, pairs, "right")
            right = space.rows_at(self._group, numbers[firsts[left] + pairs - (ends - counts)[left]])
            yield space.filter(_take(rows, left) | right | {_ROW: left}, self._shared)

    def extend(self, stream: Iterable[Rows]) -> Iterator[Rows]:
        return (pairs for rows in stream for pairs in self._pairs(rows))

    def unmatched(self, rows: Rows) -> Rows:
        is_alone = np.ones(len(rows[_ROW]), dtype=bool)
        for pairs in self._pairs(rows):
            is_alone[pairs[_ROW]] = False
        return _take(rows, np.flatnonzero(is_alone))


def _two_sides(condition: Condition, left: set[Symbol], right: set[Symbol]) -> tuple[Expr, Expr] | None:
    """An equation as (expression of `left`, expression of `right`), if it separates so."""
    if not isinstance(condition, Literal) or condition.relation != "==":
        return None
    terms = condition.expr.terms.items()
    first = Expr({monomial: c for monomial, c in terms if Expr({monomial: 1}).symbols <= left})
    second = first - condition.expr
    return (first, second) if second.symbols <= right else None
