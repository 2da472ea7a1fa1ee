"""Constant bounds on expressions, from the comparisons that are known to hold.

>>> n = Symbol.size("N").expr
>>> ranges = Ranges(Threads(1))
>>> ranges.learn(n <= 100)
>>> ranges.of(n - 8 * (n // 8)), ranges.settled((n + 7 >= 8) & (n <= 50))
((0, 7), N <= 50)
"""

from __future__ import annotations

from layoutalg.cpp.lifter.kernel.threads import Threads
from layoutalg.expr.conditions import FALSE, RELATIONS, TRUE, Condition, Literal, conjuncts, literal
from layoutalg.expr.evaluate import Interval
from layoutalg.expr.polynomials import divide, outer_operations
from layoutalg.expr.terms import ZERO, Atom, Expr, Operation, Symbol, entries_in
from layoutalg.program.ir import THREAD

# Bounds this far out stand for none: nothing is concluded from them but a sign.
FAR = 2**256


class Ranges:
    def __init__(self, threads: Threads) -> None:
        self.threads = threads
        self.tables: dict[str, Interval] = {}  # of the entries of each buffer
        self._least: dict[Expr, int] = {}  # of polynomials with no constant term
        self._found: dict[Expr | Atom, Interval] = {}

    def copy(self) -> Ranges:
        twin = Ranges(self.threads)
        twin.tables, twin._least, twin._found = self.tables, dict(self._least), dict(self._found)
        return twin

    def learn(self, condition: Condition) -> None:
        for part in conjuncts(condition):
            if isinstance(part, Literal) and part.relation in (">=", "=="):
                for expr in (part.expr, -part.expr)[: 1 + (part.relation == "==")]:
                    self._learn_natural(expr)

    def _learn_natural(self, expr: Expr) -> None:
        self._raise(expr - expr.terms.get((), 0), -expr.terms.get((), 0))
        for monomial, coefficient in expr.terms.items():
            if len(monomial) == 1 and isinstance(monomial[0], Symbol) and not expr.has_index:
                most = self.of(expr - Expr({monomial: coefficient}))[1]
                if most < FAR:
                    self._raise(Expr({monomial: 1 if coefficient > 0 else -1}), -(most // abs(coefficient)))

    def _raise(self, expr: Expr, least: int) -> None:
        if least > self._least.get(expr, -FAR):
            self._least[expr] = least
            if expr.atom or (-expr).atom:
                self._found.clear()
            else:
                self._found.pop(expr, None)
                self._found.pop(-expr, None)

    def of(self, expr: Expr) -> Interval:
        constant = expr.terms.get((), 0)
        if (varying := expr - constant) not in self._found:
            low, high = self._learnt(varying, self._sum(varying))
            if (shorter := _with_remainders(varying)) is not varying:
                other = self.of(shorter)
                low, high = max(low, other[0]), min(high, other[1])
            self._found[varying] = low, high
        low, high = self._found[varying]
        return low + constant if low > -FAR else -FAR, high + constant if high < FAR else FAR

    def _learnt(self, expr: Expr, known: Interval) -> Interval:
        return max(known[0], self._least.get(expr, -FAR)), min(known[1], -self._least.get(-expr, -FAR))

    def _sum(self, expr: Expr) -> Interval:
        lows, highs = [], []
        for monomial, coefficient in expr.terms.items():
            low = high = coefficient
            for atom in monomial:
                corners = [end * bound for end in (low, high) for bound in self._atom(atom)]
                low, high = min(corners), max(corners)
            lows.append(low)
            highs.append(high)
        low = -FAR if min(lows, default=0) <= -FAR else sum(min(each, FAR // 2) for each in lows)
        high = FAR if max(highs, default=0) >= FAR else sum(max(each, -FAR // 2) for each in highs)
        return min(low, FAR // 2), max(high, -FAR // 2)

    def _atom(self, atom: Atom) -> Interval:
        if atom not in self._found:
            self._found[atom] = self._learnt(atom.expr, self._by_form(atom))
        return self._found[atom]

    def _by_form(self, atom: Atom) -> Interval:
        if isinstance(atom, Symbol):
            if atom is THREAD:
                return 0, self.threads.count - 1
            return -FAR if atom.minimum is None else atom.minimum, FAR
        assert isinstance(atom, Operation)
        if atom.operator == "@":
            return self.tables[entries_in([atom])[atom]]
        if atom.operator == "[]":
            return min(atom.table), max(atom.table)
        (low, high), (least, most) = self.of(atom.left), self.of(atom.right)
        if atom.operator == "^":
            limit = min(1 << max(-low, high, -least, most).bit_length(), FAR)
            return 0 if min(low, least) >= 0 else -limit, limit
        if least < 0:
            return -FAR, FAR
        if least == 0:  # a quotient is then 0, and a remainder the dividend
            return (0, high) if low >= 0 else (-FAR, FAR)
        if atom.operator == "%":
            return 0, min(high if low >= 0 else FAR, most - 1 if most < FAR else FAR)
        return (
            -FAR if low <= -FAR else min(low // least, low // most),
            FAR if high >= FAR else max(high // least, high // most),
        )

    def within(self, expr: Expr, start: int, end: int) -> bool:
        low, high = self.of(expr)
        return start <= low and high < end

    def settled(self, condition: Condition) -> Condition:
        """Without the comparisons whose answers are plain."""
        return condition.map_literals(self._settled)

    def _settled(self, test: Literal) -> Condition:
        expr = self.threads.tidy(test.expr)
        if self.threads.decides(expr):
            holds = RELATIONS[test.relation](self.threads.array(expr))
            if holds.all() or not holds.any():
                return TRUE if holds.all() else FALSE
        low, high = self.of(expr)
        if test.relation == ">=" and (low >= 0 or high < 0):
            return TRUE if low >= 0 else FALSE
        if test.relation in ("==", "!=") and (low > 0 or high < 0 or low == high):
            return TRUE if (low == high == 0) == (test.relation == "==") else FALSE
        return literal(test.relation, expr)


def _with_remainders(expr: Expr) -> Expr:
    """With `x - x % d` for one `d * (x // d)`, which is the shortest that this makes it."""
    others = []
    for quotient in outer_operations(expr, "//"):
        whole, rest = divide(expr, quotient.right * quotient.expr) if quotient.right.terms else (ZERO, expr)
        if whole.terms and quotient not in whole.atoms:
            others.append(rest + whole * (quotient.left - quotient.left % quotient.right))
    return min(others, key=lambda other: len(other.terms), default=expr)
