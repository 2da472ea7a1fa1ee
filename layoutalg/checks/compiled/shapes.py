"""Choosing small shapes that show faults: the smallest, ragged ones, tile edges, and each case of the host.

Nothing is assumed of the kernel. Tile lengths are learnt from where the grid grows, and what the support
check wants from where it says no.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.subject import Plan
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import BRIEF, Budget, Exhausted
from layoutalg.expr.conditions import Condition, Literal, all_of, conjuncts, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import Sizes, find_sizes, minimums
from layoutalg.expr.polynomials import divide
from layoutalg.expr.terms import Symbol

_REPAIRS = 40
_WINDOW = 4096  # how many values are tried for a size that breaks a fact
_POWERS = tuple(2**n for n in range(13))
_ROUND_SIZES = (*_POWERS, 96, 192, 384, 768)
# For a length whose tile the host does not show: past each usual tile, and some whole numbers of them.
_LADDER = (17, 65, 96, 129, 256, 513, 1025)
_MOST_TILES = 12  # among which the host's cases are looked for
_SMALL = (3, 2, 5)
_DRAWS = 40


class Shapes:
    def __init__(self, scope: Scope, is_audit: bool, budget: Budget) -> None:
        self._scope, self._symbols, self.is_audit, self._budget = scope, scope.symbols, is_audit, budget
        self._host = scope.launch.host()
        self._facts = [*scope.facts, *minimums(scope.symbols), *conjuncts(scope.passable)]
        self._least: Sizes = {symbol: symbol.minimum or 0 for symbol in self._symbols}
        self._guesses: Sequence[Condition] = ()  # at what the support check wants
        self._asked = functools.cache(self._ask)
        self._planned = functools.cache(self._plan)
        free = [symbol for symbol in self._symbols if symbol not in scope.lengths]
        self.strides = [s for s in free if any(_is_bounded_by_others(s, fact) for fact in self._facts)]
        self._free = free if scope.launch.reference else self.strides
        self.lengths = [symbol for symbol in self._symbols if symbol not in self.strides]

    def narrow(self, condition: Condition) -> None:
        """Only shapes that meet this are wanted."""
        self._facts += conjuncts(condition)

    def _key(self, sizes: Sizes) -> tuple[int, ...]:
        return tuple(sizes[symbol] for symbol in self._symbols)

    def _ask(self, key: tuple[int, ...]) -> bool:
        self._budget.check()
        try:
            return self._host.accepts(self._scope.arguments(dict(zip(self._symbols, key)))) is not False
        except LayoutError:  # a run will say why
            return True

    def _plan(self, key: tuple[int, ...]) -> Plan:
        self._budget.check()
        try:
            return self._host.plan(self._scope.arguments(dict(zip(self._symbols, key))))
        except LayoutError:
            return ()

    @property
    def questions(self) -> int:
        """How often the host's code has been run."""
        return self._asked.cache_info().misses + self._planned.cache_info().misses

    def plan(self, sizes: Sizes) -> Plan:
        return self._planned(self._key(sizes))

    def admits(self, sizes: Sizes) -> bool:
        is_met = Evaluator(sizes).holds(all_of(self._facts))
        return bool(is_met) and (not self.is_audit or self._asked(self._key(sizes)))

    def near(self, wish: Mapping[Symbol, int], also: Sequence[Condition] = ()) -> Sizes | None:
        """A shape in the scope, with each size as wished or a little larger. The others are the least."""
        facts = [*self._facts, *also]
        if (sizes := self._repaired({**self._least, **wish}, facts)) is None or self.admits(sizes):
            return sizes
        lengths = [max(sizes[symbol], 1) for symbol in self._symbols if symbol not in self._free]
        for room in (max(lengths, default=1), math.prod(lengths)):  # the support check may bound the strides
            roomy = self._repaired(sizes | {s: max(sizes[s], -(-room // 16) * 16) for s in self._free}, facts)
            if roomy is not None and self.admits(roomy):
                return roomy
        return None

    def _repaired(self, sizes: Sizes, facts: Sequence[Condition]) -> Sizes | None:
        """Raises one size at a time: a stride if that helps, or else the one that needs least."""
        for _ in range(_REPAIRS):
            point = Evaluator(sizes)
            broken = [fact for fact in facts if not point.holds(fact)]
            if not broken:
                return sizes
            fact = min(broken, key=lambda each: len(each.symbols))
            moves = [
                (symbol not in self.strides, value - sizes[symbol], place, value)
                for place, symbol in enumerate(self._symbols)
                if symbol in fact.symbols and (value := _raised(symbol, sizes, fact, facts)) is not None
            ]
            if not moves:
                return None
            *_, place, value = min(moves)
            sizes = sizes | {self._symbols[place]: value}
        return None

    @functools.cached_property
    def smallest(self) -> Sizes | None:
        if not self._symbols:
            return {} if self.admits({}) else None
        found = self.near({}) or self._round_shape() or self.solved(())
        if found is not None and self.is_audit:
            found = self._learn_support(found)
        return found

    def meeting(self, conditions: Sequence[Condition], wish: Sizes | None = None) -> Sizes | None:
        """A small shape in the scope that meets these too."""
        start = {**self._lengths_of(self.smallest or self._least), **(wish or {})}
        found = self.near(start, conditions)
        found = self.near(start, [*conditions, *self._guesses]) if found is None else found
        return self.solved(conditions) if found is None else found

    def solved(self, also: Sequence[Condition]) -> Sizes | None:
        """For conditions that raising one size at a time does not meet."""
        with contextlib.suppress(Exhausted):
            sizes = find_sizes(self._symbols, [*self._facts, *also], self._budget.allow(BRIEF))
            return sizes if not isinstance(sizes, str) and self.admits(sizes) else None
        return None

    def _round_shape(self) -> Sizes | None:
        """All sizes equal, or all but one or two, which may have to stay small."""
        groups = (group for count in range(3) for group in itertools.combinations(self.lengths, count))
        for kept in itertools.islice(groups, 16):
            for value in _ROUND_SIZES:
                wish = {s: self._at_most(s, value) for s in self._symbols if s not in kept}
                if (sizes := self.near(wish)) is not None:
                    return sizes
        return None

    def _at_most(self, symbol: Symbol, value: int) -> int:
        """The value, or the most that the assumptions allow."""
        bounds = [fact for fact in self._facts if isinstance(fact, Literal) and fact.relation == ">="]
        ends = [(fact.expr + symbol.expr).constant for fact in bounds]
        return min([value, *(end for end in ends if end is not None)])

    def _learn_support(self, sizes: Sizes) -> Sizes:
        """Lowers each size as far as the support check lets it, and finds the step to its next value."""
        for symbol in (*self.lengths, *self.strides):
            lower = (
                self.near(sizes | {symbol: v}) for v in (self._least[symbol], *_POWERS) if v < sizes[symbol]
            )
            sizes = next(filter(None, lower), sizes)
        learnt = []
        for symbol in self._symbols:
            start = sizes[symbol]
            is_least = self._repaired(sizes | {symbol: self._least[symbol]}, self._facts) == sizes
            larger = (self.near(sizes | {symbol: start + step}) for step in sorted({*_POWERS, max(start, 1)}))
            step = next((each[symbol] - start for each in larger if each), 1)
            if not is_least and start % step == 0:
                learnt += [equal(symbol.expr % step, 0), symbol.expr >= start]
        self._guesses = learnt
        return sizes

    def rounded(self, wish: Mapping[Symbol, int]) -> Sizes | None:
        """As `near`. A size past its bound is cut, and what the support check rejects is rounded up."""
        wish = {symbol: self._at_most(symbol, value) for symbol, value in wish.items()}
        return self.near(wish) or (self.near(wish, self._guesses) if self._guesses else None)

    def loosened(self, sizes: Sizes | None) -> Sizes | None:
        """With a gap after each row, and another for each stride, so that no two are equal by chance."""
        if sizes is None:
            return None
        loose, facts = sizes, [*self._facts, *self._guesses]
        for gap, symbol in enumerate(self._free, 1):
            for _ in range(gap):
                loose = self._repaired(loose | {symbol: loose[symbol] + 1}, facts) or loose
        return self.near(loose) or sizes

    def _tile(self, symbol: Symbol, base: Sizes) -> int | None:
        """The greatest value at which the host launches what it does at the least."""

        def is_same(value: int) -> bool:
            sizes = self.rounded(self._lengths_of(base) | {symbol: value})
            return sizes is None or self.plan(sizes) == self.plan(base)

        ends = [base[symbol], *(value for value in _POWERS if value > base[symbol])]
        if is_same(largest := self._at_most(symbol, ends[-1])):
            return None
        ends = [*(end for end in ends if end < largest), largest]
        place = first_where(lambda at: not is_same(ends[at]), 0, len(ends) - 1)
        low, high = ends[place - 1 : place + 1]
        if not is_same(low + 1):  # most tiles are powers of two
            return low
        return first_where(lambda value: not is_same(value), low + 1, high) - 1

    def _lengths_of(self, sizes: Sizes) -> Sizes:
        return {symbol: sizes[symbol] for symbol in self.lengths}

    def first(self) -> Iterator[Sizes]:
        """The smallest shape, and a small one in which no length is 1 and no two strides agree."""
        if self.smallest is not None:
            yield self.smallest
            yield from filter(None, [self.loosened(self.rounded(self._typical))])

    @functools.cached_property
    def _typical(self) -> Sizes:
        assert self.smallest is not None
        wish = self._lengths_of(self.smallest)
        for symbol, small in zip(self.lengths, itertools.cycle(_SMALL)):
            larger = wish | {symbol: max(wish[symbol], small if len(self.lengths) <= 5 else 2)}
            wish = larger if self.rounded(larger) else wish
        return wish

    def more(self, known_tiles: Mapping[Symbol, int]) -> Iterator[Sizes]:
        """The likeliest to fail first. `known_tiles` are lengths that the host may not show."""
        if (base := self.smallest) is not None:
            tiles = {s: tile for s in self.lengths if (tile := self._tile(s, base) or known_tiles.get(s))}
            yield from filter(None, self._wishes(self._lengths_of(base), tiles))

    def _wishes(self, base: Sizes, tiles: Mapping[Symbol, int]) -> Iterator[Sizes | None]:
        typical = self._typical
        yield self.rounded(typical)
        yield self.rounded(base | {s: tile + 1 for s, tile in tiles.items()})
        yield from self._cases(base, tiles)
        values = {
            s: [t + 1, t, 2 * t, 2 * t + 1, 5 * t - 1, 9 * t + 1] if (t := tiles.get(s)) else [*_LADDER]
            for s in self.lengths
        }
        for round_ in range(len(_LADDER)):
            for symbol, choices in values.items():
                for value in choices[round_ : round_ + 1]:
                    sizes = self.rounded((base if round_ % 2 else typical) | {symbol: value})
                    yield sizes if round_ % 2 else self.loosened(sizes)
            if round_ == 1:
                yield self.loosened(self.rounded(typical | {s: 2 * t + 1 for s, t in tiles.items()}))
            if round_ == 3:  # a map from blocks to tiles may go wrong only where the grid is long both ways
                for a, b in itertools.islice(itertools.permutations(tiles, 2), 2):
                    yield self.rounded(base | {a: 8 * tiles[a] + 1, b: 2 * tiles[b] + 1})
        choose = random.Random(0)
        for _ in range(_DRAWS):
            wish = {
                s: choose.choice([base[s], typical[s], choose.randint(1, 2 * v[1])])
                for s, v in values.items()
            }
            yield self.loosened(self.rounded(wish)) if choose.random() < 0.5 else self.rounded(wish)

    def _cases(self, base: Sizes, tiles: Mapping[Symbol, int]) -> Iterator[Sizes]:
        """A shape for each kernel that the host may choose."""
        seen: set[tuple[str, ...]] = set()
        for symbol, tile in tiles.items():
            for count in range(1, _MOST_TILES + 1):
                if sizes := self.rounded(base | {symbol: count * tile}):
                    kernels = tuple(each.kernel for each in self.plan(sizes))
                    if seen and kernels not in seen:
                        yield sizes
                    seen.add(kernels)


def first_where(holds: Callable[[int], bool], low: int, high: int) -> int:
    """By bisection, a value at which it holds and just below which it does not. It holds at `high`.

    >>> first_where(lambda n: n * n > 50, 0, 100)
    8
    """
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def _is_bounded_by_others(symbol: Symbol, fact: Condition) -> bool:
    """As `ld` is by `ld >= N`."""
    if not isinstance(fact, Literal) or fact.relation != ">=" or len(fact.symbols) < 2:
        return False
    return symbol not in (fact.expr - symbol.expr).symbols


def _raised(symbol: Symbol, sizes: Sizes, fact: Condition, facts: Sequence[Condition]) -> int | None:
    """The next value of this size that meets the fact, and those that speak of it alone."""
    start = sizes[symbol] + 1
    if isinstance(fact, Literal) and fact.relation in (">=", "=="):
        slope, rest = divide(fact.expr, symbol.expr)
        if symbol not in slope.symbols | rest.symbols and (rise := Evaluator(sizes)(slope)):
            start = max(start, -Evaluator(sizes)(rest) // rise)
    if start > 2**40:
        return None
    values = np.arange(start, start + _WINDOW)
    wanted = all_of([fact, *(each for each in facts if each.symbols == {symbol})])
    try:
        holds = np.broadcast_to(Evaluator({**sizes, symbol: values}).holds(wanted), values.shape)
    except OverflowError:
        return None
    return int(values[holds.argmax()]) if holds.any() else None
