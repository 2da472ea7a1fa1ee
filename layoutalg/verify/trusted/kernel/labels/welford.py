"""Recognising a mean, and the sum of squares around it, as Welford's update and Chan's merge keep them.

Over the n kept indices of a support they are `sum(f) / n` and `sum(f * f) - sum(f)**2 / n`, and 0 if n is 0.
A guess that a term is one of them is checked by algebra, once for each way that the parts can be empty
(lemmas `cleared_divisor`, `merged_mean` and `merged_squares`).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

from layoutalg.expr.terms import Expr
from layoutalg.verify.trusted.kernel.labels.sums import Sums
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.labels.terms import UNIT
from layoutalg.verify.trusted.kernel.reals import Polynomial, Term, add_to, difference

MEAN, SQUARES = range(2)
_MOST_INDICES = 64
_MOST_UNCOUNTED = 16


class Moments:
    def __init__(self, terms: Sums, axis: int) -> None:
        self._terms, self._axis = terms, axis

    def _atoms(self, term: Term, name: str) -> list[int]:
        return sorted({n for monomial in term.sum or () for n in monomial if self._terms.atoms[n][0] == name})

    def _supports(self, term: Term) -> list[Support]:
        found = (support for axis, support in self._terms.shape(term.sum).supports if axis == self._axis)
        return sorted(found, key=lambda support: support.key)

    def _divided_by(self, term: Term) -> list[Support]:
        return [s for n in self._atoms(term, "1/ or 0") for s in self._supports(Term(self._terms.operand(n)))]

    def observed(self, term: Term) -> Polynomial:
        """A guess at f: the inputs that are summed as they are."""
        summands = [self._terms.operand(number) for number in self._atoms(term, "sum")]
        return {
            m: 1 for each in summands for m in each if len(m) == 1 and self._terms.atoms[m[0]][0] == "input"
        }

    def moment(self, which: int, f: Polynomial, support: Support, count: int | None = None) -> Term:
        terms = self._terms

        def summed(summand: Polynomial) -> Polynomial:
            total: Polynomial = {}
            for monomial, coefficient in summand.items():
                add_to(total, terms.reduction("sum", {monomial: 1}, self._axis, support), {(): coefficient})
            return total

        mean = terms.times(summed(f), terms.total_reciprocal(summed(UNIT) if count is None else {(): count}))
        return Term(
            mean if which == MEAN else difference(summed(terms.times(f, f)), terms.times(summed(f), mean))
        )

    def merged(self, term: Term) -> Term | None:
        """If the term is a moment of the union of its supports."""
        supports = self._supports(term)
        if len(supports) < 2 or not (f := self.observed(term)):
            return None
        self._terms.budget.spend(sum(len(each.ends) for each in supports) * len(supports))
        for whole in self._divided_by(term):
            for parts in (pair for pair in combinations(supports, 2) if pair[0] + pair[1] == whole):
                for guess in (self.moment(which, f, whole) for which in (MEAN, SQUARES)):
                    if self._are_equal(term, guess, parts, ()):
                        return guess
        if max(map(len, term.sum or [()])) == 2 and all(
            each.indices for each in supports
        ):  # the count is known
            indices = list(dict.fromkeys(k for each in supports for k in each.indices or ()))
            guess = self.moment(SQUARES, f, Support.of(indices), len(indices))
            if len(indices) <= _MOST_UNCOUNTED and self._are_equal(term, guess, (), indices, are_kept=False):
                return guess
        return None

    def updated(self, which: int, f: Polynomial, term: Term) -> tuple[Support, list[Expr]] | None:
        """The support whose moment the term is, provided that these of its indices are kept."""
        old = next(iter(self._divided_by(term)), Support())
        rests = [
            each.indices if (each - old).indices is None else (each - old).indices
            for each in self._supports(term)
        ]
        indices = list(dict.fromkeys(k for rest in rests for k in rest or ()))
        if None in rests or len(indices) > _MOST_INDICES:
            return None
        guess = self.moment(which, f, support := old + Support.of(indices))
        return (support, indices) if self._are_equal(term, guess, [old] * bool(old), indices) else None

    def _are_equal(
        self, a: Term, b: Term, parts: Sequence[Support], indices: Sequence[Expr], are_kept: bool = True
    ) -> bool:
        def cases() -> Iterator[bool]:
            for are_filled in product((False, True), repeat=len(parts)):
                x, y = (
                    self._spelt_out(each, dict(zip(parts, are_filled)), indices, are_kept) for each in (a, b)
                )
                is_plain = are_kept or not self._atoms(a, "1/ or 0")  # else a divisor may be 0
                yield is_plain and x is not None and y is not None and self._is_zero(difference(x, y), x | y)

        return all(cases())

    def _spelt_out(
        self, term: Term, parts: dict[Support, bool], indices: Sequence[Expr], are_kept: bool
    ) -> Polynomial | None:
        """In sums over each part that is not empty, and over single indices."""
        terms, is_foreign = self._terms, False
        singles = {k: Support.of([k]) for k in indices}

        def change(name: Any, operands: list[Polynomial], *place: Any) -> Polynomial | None:
            nonlocal is_foreign
            if name in ("1/", "1/ or 0"):
                return None
            if (
                name != "sum"
                or place[0] != self._axis
                or (cells := _cells(place[1], list(parts), singles)) is None
            ):
                is_foreign = True
                return None
            total: Polynomial = {}
            for cell in (cell for cell in cells if parts.get(cell, True)):
                is_one = operands[0] == UNIT and len(cell.indices or ()) == 1 and (are_kept or cell in parts)
                add_to(total, UNIT if is_one else terms.reduction(name, operands[0], self._axis, cell), UNIT)
            return total

        result = terms.rebuilt(term, terms.has_supports, change)
        return None if is_foreign else result.sum

    def _is_zero(self, total: Polynomial, sides: Polynomial) -> bool:
        """The divisors are cleared. Each must be positive, as a count of what is not empty is."""
        terms = self._terms
        reciprocals = [*self._atoms(Term(sides), "1/"), *self._atoms(Term(sides), "1/ or 0")]
        if not terms.hazards(sides) <= set(reciprocals):
            return False
        for number in reciprocals:
            divisor = terms.operand(number)
            if not all(c > 0 and all(map(terms.is_count, m)) for m, c in divisor.items()):
                return False
            cleared: Polynomial = {}
            degree = max((monomial.count(number) for monomial in total), default=0)
            for monomial, coefficient in total.items():
                part = {tuple(n for n in monomial if n != number): coefficient}
                for _ in range(degree - monomial.count(number)):
                    part = terms.times(part, divisor)
                add_to(cleared, part, UNIT)
            total = cleared
        return not total


def _cells(support: Support, parts: list[Support], singles: dict[Expr, Support]) -> list[Support] | None:
    """Some of the parts and of the single indices, that add up to the support."""
    for chosen in (each for count in range(len(parts), -1, -1) for each in combinations(parts, count)):
        rest = (support - sum(chosen, Support())).indices
        if rest is not None and all(k in singles for k in rest):
            return [*chosen, *(singles[k] for k in rest)]
    return None
