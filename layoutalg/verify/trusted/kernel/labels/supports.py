"""The indices that a partial sum has taken in, each as often as it was added.

A support lists ends. An end counts for its own index and for every `period` after it: +1 where a run starts,
and -1 just past its last index. So adjacent runs cancel, and no solver is needed (lemmas `runs_join` and
`runs_interleave`). Here two threads that each took every other index make up one range:

>>> from layoutalg.expr.terms import Symbol
>>> rounds = Symbol.index("t").expr
>>> even = Support.of([ZERO]).repeated(2, rounds)
>>> (even + even.shifted(1)).interval
(0, 2*t, 1)
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from layoutalg.expr.terms import ZERO, Expr, maximum, total
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed

End = tuple[Expr, int, int]  # a symbolic origin, an offset from it, and a weight
_MOST_ENDS, _MOST_STRETCH = 2**15, 8
_IRREGULAR = "the terms of a sum are added in no regular order"


def _end(index: Expr, weight: int) -> End:
    return index - (offset := index.terms.get((), 0)), offset, weight


def _added(ends: Iterable[End]) -> list[End]:
    weights: Counter[tuple[Expr, int]] = Counter()
    for origin, offset, weight in ends:
        weights[origin, offset] += weight
    return [(origin, offset, weight) for (origin, offset), weight in weights.items() if weight]


def _spelt_out(ends: Iterable[End], period: int) -> list[End] | None:
    """Each index with its count, if every run ends at the origin where it starts."""
    runs: dict[tuple[Expr, int], list[tuple[int, int]]] = defaultdict(list)
    for origin, offset, weight in ends:
        runs[origin, offset % period].append((offset, weight))
    if any(sum(weight for _, weight in run) for run in runs.values()):
        return None
    indices: list[End] = []
    for (origin, _), run in runs.items():
        count = 0
        for (start, weight), (end, _) in pairwise(sorted(run)):
            if (count := count + weight) and len(indices) + (end - start) // period > _MOST_ENDS:
                return None
            indices += [(origin, offset, count) for offset in range(start, end, period)] if count else []
    return indices


@dataclass(frozen=True)
class Support:
    """With the shortest period that it can have, so that equal supports look alike."""

    ends: frozenset[End] = frozenset()
    period: int = 1

    @staticmethod
    def with_ends(ends: Iterable[End], period: int) -> Support:
        ends = _added(ends)
        for shorter in (n for n in range(1, period) if not period % n):
            stopped = [*ends, *((origin, offset + shorter, -weight) for origin, offset, weight in ends)]
            if (found := _spelt_out(stopped, period)) is not None:
                return Support(frozenset(_added(found)), shorter)
        return Support(frozenset(ends), period)

    @staticmethod
    def with_indices(ends: Iterable[tuple[Expr, int]], period: int) -> Support:
        return Support.with_ends((_end(*each) for each in ends), period)

    @staticmethod
    def of(indices: Iterable[Expr]) -> Support:
        return Support.with_indices((end for k in indices for end in ((k, 1), (k + 1, -1))), 1)

    @staticmethod
    def between(start: Expr, end: Expr) -> Support:
        return Support.with_ends([_end(start, 1), _end(end, -1)], 1)

    def __bool__(self) -> bool:
        return bool(self.ends)

    def with_period(self, period: int, sign: int) -> list[End]:
        if len(self.ends) * period // self.period > _MOST_ENDS:
            raise NotFollowed(_IRREGULAR)
        return [(o, at + n, sign * w) for o, at, w in self.ends for n in range(0, period, self.period)]

    def __add__(self, other: Support) -> Support:
        return _sum(self, other, 1)

    def __sub__(self, other: Support) -> Support:
        return _sum(self, other, -1)

    def shifted(self, by: int) -> Support:
        return Support(frozenset((origin, at + by, weight) for origin, at, weight in self.ends), self.period)

    def substituted(self, replace: Callable[[Expr], Expr]) -> Support:
        return Support.with_ends((_end(replace(o) + at, weight) for o, at, weight in self.ends), self.period)

    def repeated(self, step: int, count: Expr) -> Support:
        """These indices, and the same a step further, `count` times in all. They must be finitely many."""
        first, last = (ZERO, count * step) if step > 0 else ((count - 1) * step, ZERO - step)
        ends = [_end(k + each, sign) for k in self.indices or () for each, sign in ((first, 1), (last, -1))]
        return Support.with_ends(ends, abs(step))

    @cached_property
    def in_order(self) -> list[tuple[Expr, int]]:
        """The ends with their weights, starts first."""
        ends = sorted(self.ends, key=lambda end: (-end[2], len(end[0].terms), end[0].key, end[1]))
        return [(origin + offset, weight) for origin, offset, weight in ends]

    @cached_property
    def key(self) -> list[tuple[str, int, int]]:
        return sorted((origin.key, offset, weight) for origin, offset, weight in self.ends)

    @cached_property
    def offsets(self) -> list[int]:
        return sorted(offset for _, offset, _ in self.ends)

    @cached_property
    def indices(self) -> list[Expr] | None:
        """If their number is known, and each is there once."""
        found = _spelt_out(self.ends, self.period)
        if found is None or any(count != 1 for *_, count in found):
            return None
        return [origin + offset for origin, offset, _ in sorted(found, key=lambda k: (k[0].key, k[1]))]

    @property
    def interval(self) -> tuple[Expr, Expr, int] | None:
        """Its start, its end, and how often each index between them is there."""
        if self.period != 1 or len(self.ends) != 2:
            return None
        (start, count), (end, other) = self.in_order
        return (start, end, count) if count == -other else None

    def joined(self, other: Support) -> Support:
        """For a maximum, to which a repeat adds nothing."""
        both = self if self == other else self + other
        found = _spelt_out(both.ends, both.period)
        return both if found is None else Support.of(origin + offset for origin, offset, _ in found)

    def count_below(self, limit: Expr, base: Expr) -> Expr:
        """How many of the indices are below the limit, once `base` is added to each. Lemma `run_count`."""
        rooms = ((limit - base - end + self.period - 1) // self.period for end, _ in self.in_order)
        return total(weight * maximum(room, ZERO) for room, (_, weight) in zip(rooms, self.in_order))

    @property
    def size(self) -> Expr:
        return total(-weight * end for end, weight in self.in_order) // self.period


@lru_cache(maxsize=1024)
def _sum(a: Support, b: Support, sign: int) -> Support:
    period = math.lcm(a.period, b.period)
    if period > _MOST_STRETCH * max(a.period, b.period):  # as for strides of 63 and 64: slow, and no use
        raise NotFollowed(_IRREGULAR)
    return Support.with_ends(a.with_period(period, 1) + b.with_period(period, sign), period)
