"""Taking a term into a sum or a maximum, and joining two partial ones."""

from __future__ import annotations

import math
from collections.abc import Container
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from layoutalg.expr.terms import ZERO, Symbol
from layoutalg.program import ir
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed, as_operand
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.labels.terms import REDUCTIONS, UNIT, Premise, Terms
from layoutalg.verify.trusted.kernel.reals import (
    Polynomial,
    Term,
    add_to,
    constant_of,
    difference,
    infinity_of,
)

WHOLE = Support.between(ZERO, Symbol.index("the end").expr)
_MOST_SUPPORTS = 6
_LEAST, _GREATEST = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


class Sums(Terms):
    def summed(self, term: Term, axis: int, support: Support, also: Container[Any] | None = None) -> Term:
        """Over the support. What does not depend on the axis is left outside, unless it is in `also`."""
        if term.sum is None or not self.is_finite(term):
            return Term(None)
        assert self.goal
        total: Polynomial = {}
        for monomial, coefficient in term.sum.items():
            inner, outer = self._factored(monomial, axis)
            if not inner and also is not None and monomial not in also:
                add_to(total, {monomial: coefficient}, UNIT)
                continue
            summand = tuple(number for number in inner if (number,) not in self.kept(axis))
            is_padded = axis not in self.goal.masks and any(self.atoms[n][0] == "input" for n in summand)
            self.premises += [Premise(axis)] * (summand == inner and not is_padded)
            part = self.times({outer: 1}, self.reduction("sum", {summand: 1}, axis, support))
            add_to(total, part, {(): coefficient})
        return Term(total)

    def _factored(self, monomial: tuple[int, ...], axis: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """What depends on the axis, and what does not. `exp(s - m)` is some of each."""
        sides: tuple[list[int], list[int]] = [], []
        for number in monomial:
            if self.atoms[number][0] != "exp":
                sides[axis not in self._shape(number).axes].append(number)
                continue
            exponent = self.operand(number)
            inner = {m: c for m, c in exponent.items() if axis in self.shape({m: c}).axes}
            sides[0].extend(min(self.exp(inner)))
            sides[1].extend(min(self.exp(difference(exponent, inner))))
        return tuple(sorted(sides[0])), tuple(sorted(sides[1]))

    def products_in(self, term: Term, axis: int) -> set[tuple[int, ...]]:
        """Those of a term at one index, where it is kept."""
        return {tuple(n for n in monomial if (n,) not in self.kept(axis)) for monomial in term.sum or ()}

    def counted_in(self, term: Term, axis: int) -> set[tuple[int, ...]]:
        """The products that the term adds once for each index."""
        return {
            (*m[:at], *m[at + 1 :])
            for m in term.sum or ()
            for at, number in enumerate(m)
            if self.is_count(number) and self.atoms[number][2] == axis
        }

    def supports_summed(self, total: Polynomial, axis: int) -> dict[Support, set[object]]:
        """With what is summed over each."""
        found: dict[Support, set[object]] = {}
        for name, operands, *place in (self.atoms[number] for monomial in total for number in monomial):
            if name == "sum" and place[0] == axis:
                found.setdefault(place[1], set()).add(operands)
        return dict(sorted(found.items(), key=lambda pair: pair[0].key))

    def joined(self, total: Polynomial, axis: int) -> Polynomial:
        """With two supports as one, wherever only the sums over both matter."""
        supports = self.supports_summed(total, axis)
        for a, b in permutations(supports, 2) if len(supports) <= _MOST_SUPPORTS else ():
            both = a + b
            overlap = both.indices is None and a.indices and b.indices
            if overlap or (both not in supports and supports[a] != supports[b]):
                continue
            if (shorter := self._without(total, axis, a, b, both)) is not None:
                return self.joined(shorter, axis)
        return total

    def _without(
        self, total: Polynomial, axis: int, a: Support, b: Support, both: Support
    ) -> Polynomial | None:
        """A sum over `a` is that over both, less that over `b`."""
        result: Polynomial = {}
        for monomial, coefficient in total.items():
            product: Polynomial = {(): coefficient}
            for number in monomial:
                factor: Polynomial = {(number,): 1}
                if self.atoms[number][0] == "sum" and self.atoms[number][2:] == (axis, a):
                    factor = difference(
                        *(self.reduction("sum", self.operand(number), axis, s) for s in (both, b))
                    )
                product = self.times(product, factor)
            add_to(result, product, UNIT)
        is_lossless = self.hazards(total) <= self.hazards(result)
        return result if is_lossless and b not in self.supports_summed(result, axis) else None


class Extreme(NamedTuple):
    """The greatest of `floor` and of the operand at each kept index of the support. Or the least."""

    operand: Polynomial
    axis: int
    support: Support
    floor: Term


class Extremes:
    def __init__(self, terms: Sums, operator: str) -> None:
        self._terms, self._operator = terms, operator
        self._sign = 1 if operator == "maximum" else -1

    def _value(self, term: Term) -> Any:
        return infinity_of(term) if term.sum is None else constant_of(term.sum)

    def is_identity(self, term: Term) -> bool:
        """No finite float32 is below `lowest()`."""
        return self._value(term) in (
            -self._sign * math.inf,
            -self._sign * (math.inf if self._terms.has_doubles else _GREATEST),
        )

    def at_point(self, term: Term, axis: int, support: Support) -> Extreme | None:
        """An index that is not kept must give a constant."""
        terms, floor = self._terms, Term(None, -self._sign * math.inf)
        ((flag,),) = terms.kept(axis)
        if (
            flag in terms.shape(term.sum).flags
            and self._value(masked := terms.given(term, flag, False)) is not None
        ):
            term, floor = terms.given(term, flag, True), masked
            if not self.is_identity(floor) and self._clamped(term, floor) != term.sum:
                return None
        else:
            terms.premises.append(Premise(axis))
            atom = (
                terms.atoms[min(term.sum)[0]]
                if term.sum and term.sum == {min(term.sum)[:1] or None: 1}
                else ("",)
            )
            members = [Term(dict(each)) for each in atom[1]] if atom[0] == self._operator else []
            floor = next((each for each in members if self._value(each) is not None), floor)
        return (
            Extreme(term.sum, axis, support, floor)
            if term.sum is not None and terms.is_finite(term)
            else None
        )

    def _clamped(self, term: Term, floor: Term) -> Polynomial | None:
        return term.sum if self.is_identity(floor) else self._terms.of(self._operator, [term, floor]).sum

    def read(self, term: Term) -> Extreme | None:
        for monomial in term.sum or ():
            name, *_ = atom = self._terms.atoms[monomial[0]] if len(monomial) == 1 else ("",)
            if name == REDUCTIONS[self._operator]:
                floor = self._terms.given(term, min(self._terms.any_of(*atom[2:]))[0], False)
                found = Extreme(self._terms.operand(monomial[0]), atom[2], atom[3], floor)
                is_above = (
                    self._value(floor) is not None
                    and self._clamped(Term(found.operand), floor) == found.operand
                )
                return found if is_above and self.written(found).sum == term.sum else None
        return None

    def written(self, each: Extreme) -> Term:
        terms, place = self._terms, (each.axis, each.support)
        best = Term(terms.reduction(REDUCTIONS[self._operator], each.operand, *place))
        return terms.either(terms.any_of(*place), best, each.floor)

    def joined(self, a: Term, b: Term) -> Term | None:
        """Lemma `maxima_join`."""
        found = [each for each in map(self.read, (a, b)) if each]
        floors = [each.floor for each in found] + [each for each in (a, b) if self._value(each) is not None]
        if not found or len(floors) != 2 or found[0].axis != found[-1].axis:
            return None
        floor = max(floors, key=lambda each: self._sign * self._value(each))
        if self._value(floor) == self._sign * math.inf:
            return None
        operand, *others = (self._clamped(Term(each.operand), floor) for each in found)
        if operand is None or any(other != operand for other in others):
            return None
        return self.written(
            Extreme(operand, found[0].axis, found[0].support.joined(found[-1].support), floor)
        )


def operator_of(terms: Sums, partial: Term) -> str:
    """By which a partial result grows."""
    return next((name for name in ("maximum", "minimum") if Extremes(terms, name).read(partial)), "add")


def number_of(terms: Terms, part: ir.Constant | ir.Integer) -> Term:
    value = part.value if isinstance(part, ir.Constant) else part.expr.constant
    if value is not None and part.dtype == "float32" and 0 < value < _LEAST:  # an integer's bits
        return terms.as_float(terms.number(int(np.float32(value).view(np.int32)), "int32"))
    if value is not None:
        return terms.number(value, part.dtype)
    assert isinstance(part, ir.Integer)
    return Term(
        terms.size(part.expr) if part.dtype in ("float32", "float64") and not part.expr.has_index else None
    )


def specified(terms: Sums) -> tuple[Term, set[int]]:
    """The goal's formula, over supports that are `WHOLE`. Also the axes along which an index must be kept.

    A division that the reference makes only at kept indices may be undefined if there is none.
    """
    goal, needed = terms.goal, set[int]()
    assert goal

    def combine(part: ir.Value, operands: list[Term]) -> Term:
        if part in goal.masked_by or isinstance(part, ir.Reduced):
            axis = goal.axes.index(part.index) if isinstance(part, ir.Reduced) else goal.masked_by[part]
            hazards = terms.hazards(operands[0].sum) | terms.hazards(operands[-1].sum)
            needed.update([axis] * any(axis not in terms.shape({(n,): 1}).axes for n in hazards))
        if part in goal.masked_by:
            return terms.either(terms.kept(goal.masked_by[part]), *operands)
        if operand := as_operand(part):
            return terms.input(operand.buffer.name, 0, operand.buffer.dtype)
        if isinstance(part, ir.Constant | ir.Integer):
            return number_of(terms, part)
        if isinstance(part, ir.Computed):
            return terms.converted(terms.of(part.operator, operands), part.dtype)
        assert isinstance(part, ir.Reduced)
        axis = goal.axes.index(part.index)
        if part.operator == "add":
            return terms.summed(operands[0], axis, WHOLE)
        extremes = Extremes(terms, part.operator)
        found = extremes.at_point(operands[0], axis, WHOLE)
        return extremes.written(found) if found else Term(None)

    term, premises, terms.premises = ir.fold(goal.formula, combine), terms.premises, []
    if any(each.support is None and each.axis in goal.masks for each in premises):
        raise NotFollowed("the formula masks some of the sums along an axis, and not others")
    return term, needed


def completed(terms: Sums, term: Term) -> Term:
    """At an output, if each support holds every index that is kept, and there is one."""
    goal = terms.goal
    assert goal

    def change(name: Any, operands: list[Polynomial], *place: Any) -> Polynomial | None:
        if name == "any" or (name == "kept" and place[0] not in goal.masks):
            return UNIT
        if name == "1/ or 0":
            return terms.of("divide", [Term(UNIT), Term(operands[0])]).sum
        if name == "sum" and operands == [UNIT] and place[0] not in goal.masks:
            return terms.size(goal.lengths[place[0]])
        return terms.reduction(name, operands[0], place[0], WHOLE) if name in REDUCTIONS.values() else None

    def image(each: Term) -> Term:
        return terms.rebuilt(each, lambda number: terms.atoms[number][0] != "input", change)

    result = image(term)
    divisions: list[Polynomial] = [
        {(n,): 1} for n in terms.atoms_within(term) if terms.atoms[n][0] in ("1/", "1/ or 0", "sqrt")
    ]
    images = [image(Term(each)).sum for each in divisions]
    is_whole = all(each is not None and terms.hazards(each) <= terms.hazards(result.sum) for each in images)
    return result if is_whole else Term(None)
