"""What is known of the sizes while an operation runs. Every answer holds for all sizes that are allowed.

>>> import layoutalg as la
>>> d = la.make_naive_tensor_descriptor_packed((la.symbols("N"),)).assuming("N % 8 == 0")
>>> facts, (n,) = Facts(d), d.lengths
>>> facts.at_most(8, n), facts.quotient(n, 4), facts.quotient(n, 16)
(True, N // 4, None)
"""

from __future__ import annotations

import contextlib
from functools import cached_property
from itertools import islice

from layoutalg.errors import LayoutError
from layoutalg.expr import polynomials
from layoutalg.expr.assumptions import by_name, merge_assumptions
from layoutalg.expr.budget import BRIEF, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, Condition, Literal, all_of, at_least, conjuncts, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import Sizes, ascending_sizes, minimums
from layoutalg.expr.sizes import Size, as_size, symbols_in
from layoutalg.expr.terms import as_expr
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.dialect import Build


class Unproved(LayoutError):
    """An operation needs a condition on the sizes that is false, or not known to be true."""

    def __init__(self, need: str, condition: Condition = FALSE, remedy: str = 'add .assuming("{}")') -> None:
        advice = f": {condition} cannot be proved. If it holds, {remedy.format(condition)}"
        super().__init__(need + advice if condition.atoms else need)
        self.need, self.condition = need, condition


class Facts:
    """The assumptions of some layouts, and that they exist and are not empty."""

    def __init__(self, *layouts: TensorAdaptor) -> None:
        self.assumptions = merge_assumptions(*(layout.assumptions for layout in layouts))
        self.build = Build.first_of(layout.build for layout in layouts)
        self.symbols = list(by_name(s for layout in layouts for s in layout.size_symbols.values()).values())
        exists = [fact for layout in layouts for fact in layout.existence()]
        filled = [at_least(length, 1) for layout in layouts for length in layout.lengths]
        self.conditions = conjuncts(all_of([*self.assumptions, *exists, *filled, *minimums(self.symbols)]))
        self._answers: dict[Condition, bool] = {}

    @cached_property
    def samples(self) -> list[Sizes]:
        """Some small sizes that are allowed, and some less small."""
        found: list[Sizes] = []
        with contextlib.suppress(Exhausted):
            for floor in (None, 3):
                larger = [at_least(symbol.expr, floor) for symbol in self.symbols if floor]
                solutions = ascending_sizes(self.symbols, [*self.conditions, *larger], Budget(units=BRIEF))
                found += islice(solutions, 2 * len(self.symbols) + 4)
        return found

    def holds(self, condition: Condition) -> bool:
        """True only if proved."""
        if not condition.atoms:
            return bool(condition)
        if condition not in self._answers:
            self._answers[condition] = _holds_at_minimums(condition) or self._is_proved(condition)
        return self._answers[condition]

    def _is_proved(self, condition: Condition) -> bool:
        from layoutalg.verify.search.reasoning import implies

        samples = self.samples if condition.symbols.issubset(self.symbols) else []
        may_hold = all(Evaluator(sizes).holds(condition) for sizes in samples)  # a failed proof is slow
        return may_hold and implies(self.conditions, condition)

    def require(self, condition: Condition, need: str) -> None:
        if not self.holds(condition):
            raise Unproved(need, condition)

    def same(self, a: Size, b: Size) -> bool:
        return self.holds(equal(a, b))

    def at_most(self, a: Size, b: Size) -> bool:
        return self.holds(at_least(b, a))

    def quotient(self, dividend: Size, divisor: Size) -> Size | None:
        """`dividend / divisor`, if that is proved to leave no remainder."""
        if isinstance(dividend, int) and isinstance(divisor, int):
            return dividend // divisor if divisor and dividend % divisor == 0 else None
        if (whole := polynomials.exact_quotient(as_expr(dividend), as_expr(divisor))) is not None:
            return tidy(whole)
        return tidy(dividend // divisor) if self.holds(divides(divisor, dividend)) else None

    def exact_quotient(self, dividend: Size, divisor: Size, need: str) -> Size:
        quotient = self.quotient(dividend, divisor)
        if quotient is None:
            raise Unproved(f"{need}, so {divisor} must divide {dividend}", divides(divisor, dividend))
        return quotient


def _holds_at_minimums(condition: Condition) -> bool:
    """Most questions are this easy: a polynomial that only rises is least at its symbols' minimums."""
    if not isinstance(condition, Literal) or condition.relation != ">=":
        return False
    least = {
        atom: atom.minimum for atom in condition.symbols if atom.minimum is not None and atom.minimum >= 0
    }
    only_rises = all(coefficient > 0 for monomial, coefficient in condition.expr.terms.items() if monomial)
    return least.keys() == condition.atoms and only_rises and bool(Evaluator(least).holds(condition))


def divides(divisor: Size, dividend: Size) -> Condition:
    return equal(as_expr(dividend) % divisor, 0)


def tidy(size: Size) -> Size:
    """A constant expression as an integer."""
    return as_size(size, "a size")


def is_concrete(*sizes: Size) -> bool:
    return not symbols_in(sizes)
