"""Reading expressions over Python integers, NumPy arrays and intervals."""

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from operator import and_, or_
from typing import Any

from layoutalg import limits
from layoutalg.expr.conditions import RELATIONS, Condition, Junction, Literal
from layoutalg.expr.terms import Atom, Expr, Operation, as_expr, by_key


class Evaluator:
    """Evaluates at one point, or at many if the symbols' values are arrays that broadcast together."""

    def __init__(self, values: Mapping[Any, Any]) -> None:
        self.values: dict[Atom, Any] = dict(values)

    def __call__(self, expr: Expr) -> Any:
        missing = expr.atoms.difference(self.values)
        for atom in sorted(missing, key=by_key) if missing else ():
            if not isinstance(atom, Operation):
                raise KeyError(atom)
            self.values[atom] = atom.apply(self._sum(atom.left), self._sum(atom.right))
        return self._sum(expr)

    def holds(self, condition: Condition) -> Any:
        if isinstance(condition, Literal):
            return RELATIONS[condition.relation](self(condition.expr))
        assert isinstance(condition, Junction)
        join = and_ if condition.needs_all else or_
        return reduce(join, map(self.holds, condition.parts), condition.needs_all)

    def _sum(self, expr: Expr) -> Any:
        result: Any = expr.terms.get((), 0)
        for monomial, coefficient in expr.terms.items():
            if monomial:
                term = self.values[monomial[0]]
                for atom in monomial[1:]:
                    term = term * self.values[atom]
                result = result + (term if coefficient == 1 else term * coefficient)
        return result


Interval = tuple[int, int]


class Intervals:
    """Encloses the values that expressions take when each symbol stays in its closed interval.

    >>> from layoutalg.expr.terms import Symbol
    >>> i = Symbol.index("i")
    >>> Intervals({i: (0, 9)})(10 * (i.expr // 4) + i.expr % 4)
    (0, 23)
    """

    def __init__(self, ranges: Mapping[Any, Interval]) -> None:
        self.ranges: dict[Atom, Interval] = dict(ranges)
        self.magnitude = 0  # of anything met on the way, partial sums and products included

    def __call__(self, expr: Expr) -> Interval:
        for atom in sorted(expr.atoms.difference(self.ranges), key=by_key):
            if not isinstance(atom, Operation):
                raise KeyError(atom)
            self.ranges[atom] = _enclose(atom, self._sum(atom.left), self._sum(atom.right))
        return self._sum(expr)

    def _sum(self, expr: Expr) -> Interval:
        low = high = magnitude = 0
        for monomial, coefficient in expr.terms.items():
            ends = [coefficient]
            for atom in monomial:
                corners = [end * bound for end in ends for bound in self.ranges[atom]]
                ends = [min(corners), max(corners)]
            low, high = low + ends[0], high + ends[-1]
            magnitude += abs(coefficient) * math.prod(max(1, *map(abs, self.ranges[a])) for a in monomial)
        self.magnitude = max(self.magnitude, magnitude)
        return low, high


def _enclose(atom: Operation, left: Interval, right: Interval) -> Interval:
    if atom.operator == "@":
        raise KeyError(atom)
    if atom.operator == "[]":
        return min(atom.table), max(atom.table)
    if atom.operator == "^":
        limit = 1 << max(abs(bound) for bound in left + right).bit_length()
        return (0 if min(left + right) >= 0 else -limit), limit - 1
    if right[0] < 1:
        reach = max(abs(bound) for bound in left + right)
        return -reach, reach
    if atom.operator == "%":
        return 0, min(left[1], right[1] - 1) if left[0] >= 0 else right[1] - 1
    corners = [a // b for a in left for b in right]
    return min(corners), max(corners)


def exact_dtype(exprs: Iterable[Expr], ranges: Mapping[Any, Interval]) -> str:
    """The NumPy dtype in which `Evaluator` cannot wrap: int64 if that is enough, else Python integers."""
    intervals = Intervals(ranges)
    for expr in exprs:
        intervals(expr)
    widest = max((abs(bound) for pair in intervals.ranges.values() for bound in pair), default=0)
    return "int64" if max(widest, intervals.magnitude) < 2**62 else "object"


def bounds(size: Expr | int, largest: int = 2**64) -> Interval:
    """What the symbols' minimums give, if no symbol is beyond `largest`. No C++ integer holds more."""
    expr = as_expr(size)
    ranges = {each: (-largest if each.minimum is None else each.minimum, largest) for each in expr.symbols}
    return Intervals(ranges)(expr)


def lower_bound(size: Expr) -> int:
    """Hugely negative if the symbols' minimums give no bound."""
    return bounds(size, 2 ** (4 * limits.MAX_INTEGER_BITS))[0]
