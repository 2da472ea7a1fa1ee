"""Points that meet some facts. An inequality that fails at one is not worth trying to prove.

From `0 <= i < N`, the point N = 2, i = 1 shows at once that no proof of `i <= N - 2` will be found.
"""

from __future__ import annotations

import random
from collections.abc import Collection

from layoutalg.expr.conditions import Literal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.polynomials import divide
from layoutalg.expr.terms import Expr, Symbol

_WANTED = 12
_DRAWS = 30
_RETRIES = 4
# The odds of a range's low end, its high end, and a value between. Bounds are tight where all indices are
# low or all are high, so the symbols of one point share their odds.
_WEIGHTS = ((12, 1, 1), (1, 30, 1), (1, 8, 1), (1, 1, 1))
_SPANS = (1, 2, 5, 300, 300)  # how far above its lower bound a symbol with no upper bound may lie


class Samples:
    def __init__(self) -> None:
        self._points: list[Evaluator] = []
        self._checked: set[Literal] = set()
        self._is_worth_drawing = True

    def copy(self) -> Samples:
        """The same points, and drawing more is tried again even if it failed here."""
        other = Samples()
        other._points, other._checked = list(self._points), set(self._checked)
        return other

    def meeting(self, facts: Collection[Literal]) -> list[Evaluator]:
        before = len(self._points)
        for fact in facts:
            if fact not in self._checked:
                self._checked.add(fact)
                symbols = fact.symbols
                self._points = [p for p in self._points if symbols <= p.values.keys() and p.holds(fact)]
        if self._is_worth_drawing and (not before or len(self._points) < min(before, _WANTED // 2)):
            self._points += _draw(facts, _WANTED - len(self._points))
            self._is_worth_drawing = bool(self._points)
        return self._points


def _draw(facts: Collection[Literal], count: int) -> list[Evaluator]:
    """Picks one symbol at a time, mostly at an end of the range that the facts so far leave it."""
    symbols = {symbol for fact in facts for symbol in fact.symbols}
    order = sorted(symbols, key=lambda symbol: (symbol.has_index, symbol.name.startswith("#"), symbol.key))
    place = {symbol: number for number, symbol in enumerate(order)}
    linear: dict[Symbol, list[tuple[Expr, Expr]]] = {symbol: [] for symbol in order}
    others: dict[Symbol, list[Literal]] = {symbol: [] for symbol in order}
    for fact in facts:
        last = max(fact.symbols, key=place.__getitem__)
        slope, rest = divide(fact.expr, last.expr)
        if last in slope.atoms or last in rest.atoms:
            others[last].append(fact)
        else:
            linear[last] += [(slope, rest), (-slope, -rest)][: 1 + (fact.relation == "==")]
    choose, points = random.Random(len(facts)), []
    for _ in range(_DRAWS):
        point: Evaluator | None = Evaluator({})
        span, weights = choose.choice(_SPANS), choose.choice(_WEIGHTS)
        for symbol in order:
            point = point and _extend(point, symbol, linear[symbol], others[symbol], choose, span, weights)
        points += [point] if point else []
        if len(points) == count:
            break
    return points


def _extend(
    point: Evaluator,
    symbol: Symbol,
    linear: list[tuple[Expr, Expr]],
    others: list[Literal],
    choose: random.Random,
    span: int,
    weights: tuple[int, int, int],
) -> Evaluator | None:
    lines = [(point(slope), point(rest)) for slope, rest in linear]
    highs = [rest // -slope for slope, rest in lines if slope < 0]
    low = max((-(rest // slope) for slope, rest in lines if slope > 0), default=min(highs, default=2) - 4)
    high = min(highs, default=low + span)
    if not symbol.has_index:  # a size at a distant upper bound would leave the others no room
        high = min(high, low + span)
    if low > high or any(slope == 0 and rest < 0 for slope, rest in lines):
        return None
    for _ in range(_RETRIES):
        choices = (low, high, choose.randint(low, high))
        (value,) = choose.choices(choices, weights if highs else (1, 1, 2))
        extended = Evaluator(point.values | {symbol: value})
        if all(map(extended.holds, others)):
            return extended
    return None
