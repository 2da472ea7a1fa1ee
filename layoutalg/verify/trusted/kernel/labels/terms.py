"""What a label says: a term in the goal's operands, at the label's place along each axis.

An index along a reduced axis is *kept* if it is below the axis's length and passes its mask. Past the
length, an operand stands for 0. Besides those of `Reals`, a term has these atoms:

    kept                  1 if the label's own index is kept, and else 0
    add(f, A)             the sum of f over the kept indices of the support A
    max(f, A), min(f, A)  their greatest or least f, and 0 if there is none
    any(A)                1 if there is one, and else 0
    infinity              only as a multiple of the two that are 0 or 1
    1/ or 0               a reciprocal that gives 0 for 0

A label holds only if each `1/` and `sqrt` in its term is defined, so an operation that loses one gives none.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from layoutalg.expr.budget import Budget
from layoutalg.expr.terms import Expr, Symbol
from layoutalg.expr.terms import total as total_of
from layoutalg.program.dtypes import integer_range
from layoutalg.verify.trusted.kernel.labels.goal import Goal
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.reals import (
    NOT_REAL,
    Polynomial,
    Reals,
    Term,
    add_to,
    constant_of,
    difference,
    infinity_of,
)

UNIT: Polynomial = {(): 1}
REDUCTIONS = {"add": "sum", "maximum": "max", "minimum": "min"}  # the atom of each operator
FLOATS = ("float16", "bfloat16", "float32", "float64")  # those that have infinities
_MOST_TERMS = 1000


class Shape(NamedTuple):
    """What a term depends on, at any depth."""

    axes: frozenset[int] = frozenset()
    supports: frozenset[tuple[int, Support]] = frozenset()
    flags: frozenset[int] = frozenset()  # `kept` and `any`


class Premise(NamedTuple):
    """What an operation relied on: that the label's own index is kept, or some index of the support."""

    axis: int
    support: Support | None = None
    is_kept: bool | None = True  # or that the support's one index is not; None if it is past the end
    side: bool | None = None  # of a choice, if it matters only there


class Terms(Reals):
    def __init__(self, goal: Goal | None, budget: Budget) -> None:
        super().__init__(budget)
        self.goal = goal
        self.has_doubles = False  # which may lie below the lowest float32
        self.known: dict[Symbol, int] = {}  # sizes that an assumption pins
        self.premises: list[Premise] = []  # the caller takes them
        self.counted: list[
            Expr
        ] = []  # and the room that counts have in their types, which must not be negative
        self._shapes: dict[int, Shape] = {}
        ((self._infinity,),) = self.named("infinity")

    def size(self, expr: Expr) -> Polynomial:
        total: Polynomial = {}
        for monomial, coefficient in expr.substitute(self.known).terms.items():
            add_to(
                total, {tuple(min(self.named("size", atom))[0] for atom in monomial): 1}, {(): coefficient}
            )
        return total

    def kept(self, axis: int) -> Polynomial:
        return self.named("kept", axis)

    def any_of(self, axis: int, support: Support) -> Polynomial:
        return self.named("any", axis, support) if support else {}

    def reduction(self, name: str, operand: Polynomial, axis: int, support: Support) -> Polynomial:
        return self._atom(name, (frozenset(operand.items()),), axis, support) if support else {}

    def total_reciprocal(self, divisor: Polynomial) -> Polynomial:
        if (value := constant_of(divisor)) is not None:
            return self._reciprocal(divisor) if value else {}
        return self._function("1/ or 0", divisor)

    def is_count(self, number: int) -> bool:
        return self.atoms[number][0] == "sum" and self.operand(number) == UNIT

    def shape(self, total: Polynomial | None) -> Shape:
        return _joined(self._shape(number) for number in {n for monomial in total or () for n in monomial})

    def _shape(self, number: int) -> Shape:
        if number not in self._shapes:
            self._shapes[number] = self._new_shape(number)
        return self._shapes[number]

    def _new_shape(self, number: int) -> Shape:
        name, operands, *details = self.atoms[number]
        goal, own = self.goal, frozenset([number])
        assert goal
        if name == "input":
            return Shape(
                goal.axes_of(goal.operands[operands].read) | goal.axes_of(goal.operands[operands].where)
            )
        inner = _joined(self.shape(dict(operand)) for operand in operands)
        if name in ("kept", "any", *REDUCTIONS.values()):
            axis = details[0]
            axes = inner.axes | (goal.axes_of(goal.masks[axis]) if axis in goal.masks else frozenset())
            if name == "kept":
                return Shape(axes | {axis}, flags=own)
            flags = own if name == "any" else frozenset()
            return Shape(axes - {axis}, inner.supports | {(axis, details[1])}, flags)
        return inner

    def _is_defined(self, number: int) -> bool:
        """A count is not negative."""
        operand = self.operand(number)
        rest = {m: c for m, c in operand.items() if not (c > 0 and len(m) == 1 and self.is_count(m[0]))}
        return self.is_positive(rest)

    def _is_positive(self, number: int) -> bool:
        name, _, *details = self.atoms[number]
        return (
            (getattr(details[0], "minimum", 0) or 0) > 0 if name == "size" else super()._is_positive(number)
        )

    def times(self, a: Polynomial, b: Polynomial) -> Polynomial:
        self.budget.spend(len(a) * len(b))
        return super().times(a, b)

    def _may_cancel(self, name: Any) -> bool:
        return name in ("kept", "any", "sum") or super()._may_cancel(name)

    def _cancelled(self, factors: list[int]) -> Polynomial:
        """Lemmas `flag_square`, `flag_absorbed` and `single_sums`."""
        atoms, singles = self.atoms, dict[Any, Polynomial]()
        held = {atoms[n][2:] for n in factors if atoms[n][0] in REDUCTIONS.values()}
        flags = {
            n for n in factors if atoms[n][0] == "kept" or (atoms[n][0] == "any" and atoms[n][2:] not in held)
        }
        others = []
        for number in (n for n in factors if atoms[n][0] not in ("kept", "any")):
            if atoms[number][0] == "sum" and len(atoms[number][3].indices or ()) == 1:
                place = atoms[number][2:]
                singles[place] = self.times(singles.get(place, UNIT), self.operand(number))
            else:
                others.append(number)
        others += [min(self.reduction("sum", operand, *place))[0] for place, operand in singles.items()]
        return super()._cancelled([*flags, *others])

    def rebuilt(self, term: Term, is_touched: Callable[[int], object], change: Callable[..., Any]) -> Term:
        """`change` gets each touched atom, with its operands rebuilt, and gives its image or None."""
        images: dict[int, Polynomial | None] = {}

        def atom(number: int) -> Polynomial | None:
            if not is_touched(number):
                return {(number,): 1}
            name, operands, *details = self.atoms[number]
            inner = [whole(dict(operand)) for operand in operands]
            known = [each for each in inner if each is not None]
            if len(known) < len(inner):
                return None
            image: Polynomial | None = change(name, known, *details)
            return self._remade(name, known, details) if image is None else image

        def whole(total: Polynomial) -> Polynomial | None:
            result: Polynomial = {}
            for monomial, coefficient in total.items():
                product: Polynomial = {(): coefficient}
                for number in monomial:
                    if (image := images[number] if number in images else atom(number)) is None:
                        return None
                    if len(product) * len(image) > _MOST_TERMS:
                        return None
                    images[number], product = image, self.times(product, image)
                add_to(result, product, UNIT)
            return result if len(result) <= _MOST_TERMS else None

        if term.sum is None or not any(is_touched(number) for monomial in term.sum for number in monomial):
            return term
        return self._as_term(whole(term.sum))

    def _remade(self, name: Any, operands: list[Polynomial], details: list[Any]) -> Polynomial | None:
        if name in REDUCTIONS.values():
            return self.reduction(name, operands[0], *details)
        if name == "1/ or 0":
            return self.total_reciprocal(*operands)
        if name in ("1/", "exp", "sqrt", "maximum", "minimum", "if_equal", "if_less"):
            operands = [UNIT, *operands] if name == "1/" else operands
            return super().of(name.replace("1/", "divide"), list(map(Term, operands))).sum
        if name == "any":
            return self.any_of(*details)
        return self._atom(name, tuple(frozenset(operand.items()) for operand in operands), *details)

    def with_supports(self, term: Term, change: Callable[[int, Support], Support]) -> Term:
        def moved(name: Any, operands: list[Polynomial], *details: Any) -> Polynomial | None:
            is_placed = name in ("any", *REDUCTIONS.values())
            return self._remade(name, operands, [details[0], change(*details)]) if is_placed else None

        return self.rebuilt(term, self.has_supports, moved)

    def replaced(self, term: Term, images: Mapping[tuple[int, Support], Support]) -> Term:
        return self.with_supports(term, lambda axis, support: images.get((axis, support), support))

    def has_supports(self, number: int) -> bool:
        return bool(self._shape(number).supports)

    def given(self, term: Term, flag: int, is_set: bool) -> Term:
        """Where no index of a support is kept, it is as good as empty."""
        name, _, *place = self.atoms[flag]
        if name == "any" and not is_set:
            return self.replaced(term, {(place[0], place[1]): Support()})

        def change(own: Any, _: Any, *details: Any) -> Polynomial | None:
            return dict(UNIT if is_set else {}) if (own, *details) == (name, *place) else None

        return self.rebuilt(term, lambda number: flag in self._shape(number).flags, change)

    def either(self, flag: Polynomial, then: Term, otherwise: Term) -> Term:
        """Lemma `flag_chooses`."""
        a, b = self.as_polynomial(then), self.as_polynomial(otherwise)
        if a is None or b is None:
            return NOT_REAL
        add_to(total := dict(b), self.times(flag, difference(a, b)), UNIT)
        return self._as_term(total)

    def as_polynomial(self, term: Term) -> Polynomial | None:
        value = infinity_of(term)
        return {(self._infinity,): 1 if value > 0 else -1} if value else term.sum

    def _as_term(self, total: Polynomial | None) -> Term:
        if total and (sign := total.get((self._infinity,))) and len(self._infinite(total)) == 1:
            return Term(None, math.copysign(math.inf, sign))
        return Term(total)

    def _infinite(self, total: Polynomial | None) -> list[tuple[int, ...]]:
        return [monomial for monomial in total or () if self._infinity in monomial]

    def is_finite(self, term: Term) -> bool:
        return term.sum is not None and not self._infinite(term.sum)

    def of(self, operator: str, terms: Sequence[Term]) -> Term:
        if flags := [n for term in terms for m in self._infinite(term.sum) for n in m if n != self._infinity]:
            return self._by_cases(operator, terms, flags)
        if operator == "multiply" and math.prod(len(term.sum or ()) for term in terms) > 4 * _MOST_TERMS:
            return Term(None)
        if operator == "bits" or any(
            map(self._has_bits, terms)
        ):  # a count may cross LDS in a vector of floats
            (monomial, coefficient), *others = (terms[0].sum or {(): 0}).items()
            is_bits = (
                operator == "bits"
                and self._has_bits(terms[0])
                and (len(monomial), coefficient, others) == (1, 1, [])
            )
            return Term(self.operand(monomial[0]) if is_bits else None)
        result = self._guarded(*terms) if operator == "if_equal" else None
        result = result or super().of(operator, terms)
        result = self.keeping_hazards(operator, terms, result)
        return result if len(result.sum or ()) <= _MOST_TERMS else Term(None)

    def _has_bits(self, term: Term) -> bool:
        return any(self.atoms[number][0] == "bits" for monomial in term.sum or () for number in monomial)

    def as_float(self, term: Term) -> Term:
        """An integer's bits, of which nothing can be made but that integer."""
        return Term(
            self._function("bits", term.sum) if term.sum is not None and self.is_finite(term) else None
        )

    def _by_cases(self, operator: str, terms: Sequence[Term], flags: list[int]) -> Term:
        """Where an empty support would leave no number, it must not be empty."""
        flag = max(flags, key=lambda n: (self.atoms[n][0] == "any", flags.index(n)))
        sides = [self.of(operator, [self.given(term, flag, bit) for term in terms]) for bit in (True, False)]
        if self.as_polynomial(sides[1]) is None and self.as_polynomial(sides[0]) is not None:
            self.premises.append(Premise(*self.atoms[flag][2:]))
            return sides[0]
        return self.either({(flag,): 1}, *sides)

    def _guarded(self, a: Term, b: Term, then: Term, otherwise: Term) -> Term | None:
        """`n == 0 ? 0 : x / n`. Lemma `guarded_division`."""
        if not a.sum or b.sum != {} or then.sum != {} or not otherwise.sum:
            return None
        factors = min(self._reciprocal(a.sum))
        hazards = [number for number in factors if number in self.hazards({(number,): 1})]
        if len(hazards) != 1 or not all(hazards[0] in monomial for monomial in otherwise.sum):
            return None
        total = min(self.total_reciprocal(self.operand(hazards[0])))[0]
        return Term(
            {tuple(sorted(total if n == hazards[0] else n for n in m)): c for m, c in otherwise.sum.items()}
        )

    def converted(self, term: Term, dtype: str) -> Term:
        monomials = term.sum or {}
        if (self._infinite(monomials) and dtype not in FLOATS) or (
            self._has_bits(term) and dtype != "float32"
        ):
            return Term(None)
        is_count = all(
            c == int(c) > 0 and len(m) < 2 and all(map(self.is_count, m)) for m, c in monomials.items()
        )
        if "int" in dtype and is_count and any(monomials):
            most = total_of(int(c) * (self.atoms[m[0]][3].size if m else 1) for m, c in monomials.items())
            self.counted.append(integer_range(dtype)[1] - most)
            return Term(term.sum)
        return super().converted(term, dtype)


def _joined(shapes: Iterable[Shape]) -> Shape:
    return Shape(*(frozenset().union(*parts) for parts in zip(*shapes)))
