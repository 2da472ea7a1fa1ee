"""The arithmetic in which a program is executed exactly: polynomials in its inputs, over the real numbers.

Floats neither round nor overflow, and are taken to be finite. Integers wrap. What is no polynomial, such as
a square root, is an atom: equal only to the same function of equal operands. A product has one exponential
at most, since exp(a) exp(b) is exp(a + b).

>>> reals = Reals(Budget())
>>> a, b = reals.input("a", 0, "float32"), reals.input("b", 3, "float32")
>>> reals.show(reals.of("multiply", [reals.of("add", [a, b]), reals.of("subtract", [a, b])]).sum)
'a[0]*a[0] - b[3]*b[3]'
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cmp_to_key
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg.expr.budget import Budget
from layoutalg.program.dtypes import DTYPES, bits_of, holds, integer_range

Array = NDArray[Any]
Polynomial = dict[tuple[int, ...], Any]  # from the sorted numbers of some atoms, to a fraction that is not 0
LOG2_E, LN_2 = "log2(e)", "ln(2)"
_SHOWN_TERMS, _HIGHEST_DEGREE, _MOST_BITS = 4, 64, 4096


@dataclass(slots=True, eq=False)
class Term:
    sum: Polynomial | None  # None if it is no real number, or not known
    origin: Any = None  # while it is only copied: the number, or the (buffer, offset)
    changes: tuple[Any, ...] = ()  # and the dtypes and functions applied since
    doubt: str = ""  # why it is not known


UNSET = Term(None)  # any bits at all, so that even 0 times it is unset
NOT_REAL = Term(None, doubt="it is computed from what is no finite real number")
_UNDEFINED = Term(None, doubt="a division or a root that may be undefined cancels out of it")
_TOO_LARGE = Term(None, doubt="its degree or its coefficients are too large")


def _is_real(dtype: str) -> bool:
    return dtype.startswith(("float", "bfloat", "int", "uint"))


def add_to(total: Polynomial, a: Polynomial, b: Polynomial) -> None:
    """Adds the product."""
    for left, x in a.items():
        for right, y in b.items():
            monomial = tuple(sorted(left + right))
            if coefficient := total.get(monomial, 0) + x * y:
                total[monomial] = coefficient
            else:
                del total[monomial]


def constant_of(polynomial: Polynomial) -> Any:
    return polynomial.get((), 0) if polynomial.keys() <= {()} else None


def difference(a: Polynomial, b: Polynomial) -> Polynomial:
    add_to(total := dict(a), b, {(): -1})
    return total


def _lead(polynomial: Polynomial) -> Any:
    return polynomial[min(polynomial)] if polynomial else 0


def _order(a: Polynomial, b: Polynomial) -> Any:
    """One that adding the same to both keeps."""
    return _lead(difference(a, b))


def _elementwise(function: Callable[..., Term], *operands: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), dtype=object)


class Reals:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.atoms: list[tuple[Any, ...]] = []  # ("input", buffer, offset, dtype), or a function and operands
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._inputs: dict[tuple[str, int], Term] = {}
        self._reaches: dict[int, tuple[Any, Any] | None] = {}
        self.meant: Callable[[float, str], Polynomial | None] = lambda *_: None  # by a rounded constant
        self._cancelling: set[int] = set()  # the atoms that may combine with another in a product
        self._hazards: dict[int, frozenset[int]] = {}  # of each atom that has any

    def _atom(self, *atom: Any) -> Polynomial:
        if (number := self._numbers.setdefault(atom, len(self.atoms))) == len(self.atoms):
            self.atoms.append(atom)
            if self._may_cancel(atom[0]):
                self._cancelling.add(number)
            if atom[0] != "input":
                self._note_hazards(number)
        return {(number,): 1}

    def _note_hazards(self, number: int) -> None:
        name, operands, *_ = self.atoms[number]
        own = [number] * (name in ("1/", "sqrt") and not self._is_defined(number))
        if found := frozenset(own).union(*(self.hazards(dict(operand)) for operand in operands)):
            self._hazards[number] = found

    def _is_defined(self, number: int) -> bool:
        return self.is_positive(self.operand(number))

    def hazards(self, total: Polynomial | None) -> frozenset[int]:
        """The atoms in it, at any depth, that may be undefined."""
        held = self._hazards.keys() & {n for m in total for n in m} if total and self._hazards else ()
        return frozenset().union(*(self._hazards[number] for number in held))

    def keeping_hazards(self, operator: str, terms: Sequence[Term], result: Term) -> Term:
        """The result, unless it has lost one: `0 * (1/x)` is not 0 where x is."""
        tested = [term.sum for term in (terms[:2] if operator.startswith("if_") else terms)]
        if operator == "divide" and (divisor := tested[1]):
            tested.append(self._reciprocal(divisor))
        needed = frozenset().union(*map(self.hazards, tested))
        is_void = result.sum is None and not infinity_of(result)
        return result if not needed or is_void or needed <= self.hazards(result.sum) else _UNDEFINED

    def checked(self, operator: str, terms: Sequence[Term]) -> Term:
        return self.keeping_hazards(operator, terms, self.of(operator, terms))

    def _may_cancel(self, name: Any) -> bool:
        return name in ("exp", "1/", LN_2)

    def named(self, name: str, *details: Any) -> Polynomial:
        """An atom with no operand."""
        return self._atom(name, (), *details)

    def operand(self, number: int) -> Polynomial:
        return dict(self.atoms[number][1][0])

    def atoms_within(self, term: Term) -> set[int]:
        seen, pending = set(), [number for monomial in term.sum or () for number in monomial]
        while pending:
            if (number := pending.pop()) not in seen:
                seen.add(number)
                name, operands, *_ = self.atoms[number]
                pending += (
                    [n for operand in operands for m, _ in operand for n in m] if name != "input" else []
                )
        return seen

    def is_positive(self, total: Polynomial) -> bool:
        return bool(total) and all(c > 0 and all(map(self._is_positive, m)) for m, c in total.items())

    def _is_positive(self, number: int) -> bool:
        name = self.atoms[number][0]
        return name in ("exp", LOG2_E, LN_2) or (
            name in ("1/", "sqrt") and self.is_positive(self.operand(number))
        )

    def times(self, a: Polynomial, b: Polynomial) -> Polynomial:
        plain: Polynomial = {}
        add_to(plain, a, b)
        if not self._cancelling:
            return plain
        total: Polynomial = {}
        for monomial, coefficient in plain.items():
            is_plain = len(monomial) < 2 or self._cancelling.isdisjoint(monomial)
            add_to(total, {monomial: 1} if is_plain else self._cancelled(list(monomial)), {(): coefficient})
        return total

    def _cancelled(self, factors: list[int]) -> Polynomial:
        self.budget.spend(len(factors) / 4)
        for number in list(factors):
            name = self.atoms[number][0]
            partner = self.named(LOG2_E) if name == LN_2 else self.operand(number) if name == "1/" else {}
            is_paired = len(partner) == 1 and self.is_positive(partner) and number in factors
            if is_paired and (other := min(partner)[0]) in factors:
                factors.remove(number)
                factors.remove(other)
        if len(powers := [number for number in factors if self.atoms[number][0] == "exp"]) > 1:
            exponent: Polynomial = {}
            for number in powers:
                add_to(exponent, self.operand(number), {(): 1})
            factors = [*(n for n in factors if n not in powers), *min(self.exp(exponent))]
        return {tuple(sorted(factors)): 1}

    def exp(self, exponent: Polynomial) -> Polynomial:
        return self._function("exp", exponent) if exponent else {(): 1}

    def exponent_in(self, monomial: tuple[int, ...]) -> Polynomial:
        return next((self.operand(number) for number in monomial if self.atoms[number][0] == "exp"), {})

    def _reciprocal(self, divisor: Polynomial) -> Polynomial:
        """A constant and an exponential are taken out, so a softmax's shift cancels. Lemma `exponent`."""
        total = self.exp(difference({}, min(map(self.exponent_in, divisor), key=cmp_to_key(_order))))
        if not (divisor := self.times(divisor, total)):
            return self._function("1/", divisor)
        total = self.times(total, {(): (scale := 1 / Fraction(_lead(divisor)))})
        if len(divisor) > 1:
            return self.times(total, self._function("1/", self.times(divisor, {(): scale})))
        for number in min(divisor):
            is_undone = self.atoms[number][0] == "1/" and self._is_positive(number)
            total = self.times(
                total, self.operand(number) if is_undone else self._function("1/", {(number,): 1})
            )
        return total

    def _function(self, name: Any, *operands: Polynomial) -> Polynomial:
        return self._atom(name, tuple(frozenset(operand.items()) for operand in operands))

    def input(self, buffer: str, offset: int, dtype: str) -> Term:
        if (place := (buffer, offset)) not in self._inputs:
            atom = self._atom("input", buffer, offset, dtype) if _is_real(dtype) else None
            self._inputs[place] = Term(atom, place)
        return self._inputs[place]

    def number(self, value: Any, dtype: str) -> Term:
        """A float stands for the simple fraction that it rounds, if there is one."""
        if not _is_real(dtype):
            return Term({} if value == 0 else None, value, (dtype,))
        if "int" in dtype and abs(value) < math.inf:
            low, high = integer_range(dtype)
            value = (int(value) - low) % (high - low + 1) + low
        elif not holds(dtype, value):
            return Term(None, doubt=f"a constant is outside the range of {dtype}")
        if abs(value) == math.inf:
            return Term(None, value, (dtype,))
        exact: Any = int(value)
        if exact != value and (meant := self.meant(value, dtype)):
            return Term(meant, value, (dtype,))
        if exact != value:
            simple = Fraction(value).limit_denominator(10**7)
            exact = simple if float(simple) == value else Fraction(value)
        return Term({(): exact} if exact else {}, value, (dtype,))

    def converted(self, term: Term, dtype: str) -> Term:
        constant = (
            infinity_of(term) if term.sum is None else constant_of(term.sum) if len(term.sum) == 1 else None
        )
        if constant and _is_real(dtype) and ("int" in dtype or not holds(dtype, constant)):
            return self.number(constant, dtype)
        if term is UNSET or (term.origin is None and "float" in dtype):
            return term
        total = term.sum if _is_real(dtype) else None
        if total and "int" in dtype:
            total = self._wrapped(total if self._reach(total) else self._function("truncate", total), dtype)
        origin = None if constant and total is None and "float" not in dtype else term.origin
        return Term(total, origin, (*term.changes, dtype), term.doubt)

    def _reach(self, total: Polynomial) -> tuple[Any, Any] | None:
        """Bounds on a whole number; None if it may be a fraction."""
        self.budget.spend(len(total) / 4)
        low = high = 0
        for monomial, coefficient in total.items():
            ends = [coefficient]
            for number in monomial:
                if (reach := self._atom_reach(number)) is None:
                    return None
                ends = [end * other for end in (min(ends), max(ends)) for other in reach]
            if coefficient.denominator != 1:
                return None
            low, high = low + min(ends), high + max(ends)
        return low, high

    def _atom_reach(self, number: int) -> tuple[Any, Any] | None:
        if number not in self._reaches:
            name, operands, *rest = self.atoms[number]
            dtype, reach = rest[1] if name == "input" else name, None
            if name in ("maximum", "minimum"):
                parts = [self._reach(dict(operand)) for operand in operands]
                ends = [end for part in parts for end in part or ()]
                reach = (min(ends), max(ends)) if all(parts) else None
            elif name == "truncate":
                reach = -(2**128), 2**128  # past every integer type
            elif isinstance(dtype, str) and "int" in dtype:
                reach = integer_range(dtype)
            self._reaches[number] = reach
        return self._reaches[number]

    def _wrapped(self, total: Polynomial, dtype: str) -> Polynomial:
        """An atom named by the type, unless it fits. To wrap a part first, as widely, changes nothing."""

        def unwrapped(number: int) -> Polynomial:
            name, operands, *_ = self.atoms[number]
            is_wrap = isinstance(name, str) and name in DTYPES and bits_of(name) >= bits_of(dtype)
            return dict(operands[0]) if is_wrap else {(number,): 1}

        plain: Polynomial = {}
        for monomial, coefficient in total.items():
            product: Polynomial = {(): coefficient}
            for factor in map(unwrapped, monomial):
                self.budget.spend(len(product) * len(factor) / 8)
                shorter, product = product, {}
                add_to(product, shorter, factor)
            add_to(plain, product, {(): 1})
        (low, high), reach = integer_range(dtype), self._reach(plain)
        return plain if reach and low <= reach[0] and reach[1] <= high else self._function(dtype, plain)

    def of(self, operator: str, terms: Sequence[Term]) -> Term:
        """A sum, maximum or minimum takes any number of terms."""
        if operator == "exp2":
            return self.of("exp", [self.of("multiply", [terms[0], Term(self.named(LN_2))])])
        if operator.startswith("if_"):
            return self._chosen(operator, *terms)
        if operator == "bits":
            return terms[0] if terms[0] is UNSET else Term(None, doubt="its bits are read as another type")
        identity = {"maximum": -math.inf, "minimum": math.inf}.get(operator)
        if identity is not None:
            terms = [term for term in terms if infinity_of(term) != identity]
            if not terms:
                return Term(None, identity)
        sums = [term.sum for term in terms if term.sum is not None]
        if len(sums) < len(terms):
            return self._beyond_reals(operator, terms)
        self.budget.spend((math.prod if operator == "multiply" else sum)(map(len, sums)) / 8 + 0.4)
        total: Polynomial = {}
        if operator in ("add", "subtract", "negative"):
            total = dict(sums[0]) if sums and operator != "negative" else {}
            for part in sums[operator != "negative" :]:
                add_to(total, part, {(): 1 if operator == "add" else -1})
        elif operator == "multiply":
            total = self.times(*sums)
        elif operator == "divide":
            if not sums[1]:
                return NOT_REAL
            total = self.times(sums[0], self._reciprocal(sums[1]))
        elif identity is not None:
            total = self._extreme(operator, sums)
        elif operator == "sqrt" and (constant_of(sums[0]) or 0) < 0:
            return NOT_REAL
        else:
            total = self.exp(*sums) if operator == "exp" else self._root(*sums)
        is_large = operator in ("multiply", "divide") and any(
            len(m) > _HIGHEST_DEGREE or (c.numerator * c.denominator).bit_length() > _MOST_BITS
            for m, c in total.items()
        )
        return _TOO_LARGE if is_large else Term(total)

    def _root(self, square: Polynomial) -> Polynomial:
        if (value := constant_of(square)) is not None:
            root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
            if root * root == value:
                return {(): root} if root else {}
        return self._function("sqrt", square)

    def _chosen(self, operator: str, a: Term, b: Term, then: Term, otherwise: Term) -> Term:
        """Lemmas `same_if_equal` and `chosen_extreme`."""
        if any(side.sum is None and not infinity_of(side) for side in (a, b)):
            return self._beyond_reals(operator, [a, b])
        if a.sum is None or b.sum is None:
            x, y = (infinity_of(side) or 0 for side in (a, b))
            return then if (x == y if operator == "if_equal" else x < y) else otherwise
        gap = difference(b.sum, a.sum)
        if not gap or self.is_positive(gap) or self.is_positive(difference({}, gap)):
            return then if (not gap if operator == "if_equal" else self.is_positive(gap)) else otherwise
        if then.sum is None or otherwise.sum is None:
            return self._beyond_reals(operator, [then, otherwise])
        if operator == "if_equal" and difference(otherwise.sum, then.sum) in ({}, gap, difference({}, gap)):
            return Term(otherwise.sum)
        if operator == "if_less" and (then.sum, otherwise.sum) in ((a.sum, b.sum), (b.sum, a.sum)):
            return Term(self._extreme("minimum" if then.sum == a.sum else "maximum", [a.sum, b.sum]))
        return Term(self._function(operator, {}, gap, then.sum, otherwise.sum))

    def _beyond_reals(self, operator: str, terms: Sequence[Term]) -> Term:
        """Infinity is followed as far as a masked softmax needs: shifted, scaled, and into exp."""
        if any(term is UNSET for term in terms):
            return UNSET
        first, *others = sorted(terms, key=lambda t: t.sum is not None) if operator != "subtract" else terms
        if (value := infinity_of(first)) and all(term.sum is not None for term in others):
            is_scaled = operator == "multiply" and len(others) == 1 and self.is_positive(others[0].sum or {})
            if operator in ("add", "subtract") or is_scaled:
                return Term(None, value)
            if operator == "negative" or (operator == "exp" and value < 0):
                return Term({}) if operator == "exp" else Term(None, -value)
        return next((Term(None, doubt=term.doubt) for term in terms if term.doubt), NOT_REAL)

    def _extreme(self, operator: str, sums: Sequence[Polynomial]) -> Polynomial:
        """The operands are a set, however they were grouped. Lemma `absolute`."""
        members: set[frozenset[Any]] = set()
        for total in sums:
            (monomial, coefficient), *rest = total.items() or [((), 0)]
            is_atom = len(monomial) == 1 and coefficient == 1 and not rest
            is_nested = is_atom and self.atoms[monomial[0]][0] == operator
            members |= self.atoms[monomial[0]][1] if is_nested else {frozenset(total.items())}
        self.budget.spend(len(members) / 16)
        if numbers := {
            m: value for m in members if len(m) < 2 and (value := constant_of(dict(m))) is not None
        }:
            best = (max if operator == "maximum" else min)(numbers, key=numbers.__getitem__)
            members -= numbers.keys()
            has_both_signs = any(frozenset(difference({}, dict(m)).items()) in members for m in members)
            is_idle = has_both_signs and (numbers[best] <= 0 if operator == "maximum" else numbers[best] >= 0)
            members |= set() if is_idle else {best}
        return dict(*members) if len(members) == 1 else self._atom(operator, frozenset(members))

    def _applied(self, function: Callable[..., Any], *terms: Term) -> Term:
        if any(term is UNSET for term in terms):
            return UNSET
        sums = [term.sum for term in terms if term.sum is not None]
        total = self._function(id(function), *sums) if len(sums) == len(terms) else None
        origin = terms[0].origin if len(terms) == 1 and not infinity_of(terms[0]) else None
        return Term(total, origin, (*terms[0].changes, function), max(term.doubt for term in terms))

    def _dot(self, row: list[Term], column: list[Term], start: Term) -> Term:
        total = None if start.sum is None else dict(start.sum)
        for a, b in zip(row, column):
            if total is None or a.sum is None or b.sum is None:
                return self._beyond_reals("multiply", [*row, *column, start])
            add_to(total, a.sum, b.sum)
        return self.keeping_hazards("add", [*row, *column, start], Term(total))

    # The methods of `meaning.Arithmetic`.

    def numbers(self, values: Array, dtype: str) -> Array:
        return _elementwise(lambda value: self.number(value, dtype), values)

    def convert(self, values: Array, dtype: str) -> Array:
        return _elementwise(lambda term: self.converted(term, dtype), values)

    def apply(self, function: Callable[..., Any], operands: Sequence[Array]) -> Array:
        return _elementwise(lambda *terms: self._applied(function, *terms), *operands)

    def compute(self, operator: str, operands: Sequence[Array], dtype: str) -> Array:
        return _elementwise(lambda *terms: self.converted(self.checked(operator, terms), dtype), *operands)

    def one_of(self, copies: Array) -> Array:
        differ = Term(None, doubt="lanes that must hold one value for a matrix instruction do not")
        return _elementwise(
            lambda *terms: terms[0] if all(t is terms[0] or is_same(t, terms[0]) for t in terms) else differ,
            *np.moveaxis(copies, -1, 0),
        )

    def multiply_add(self, a: Array, b: Array, c: Array, dtype: str) -> Array:
        a, b = (np.broadcast_to(each, (*c.shape[:-2], *each.shape[-2:])) for each in (a, b))
        total = c.copy()
        for place in np.ndindex(c.shape[:-2]):
            rows, columns = _lines(a[place]), _lines(b[place].T)
            for i, (row, left, is_odd) in enumerate(rows):
                self.budget.spend(
                    sum(left * right for _, right, _ in columns) / len(row) / 8 + len(columns) / 20
                )
                for j, (column, right, is_odd_too) in enumerate(columns):
                    if (
                        (left and right) or is_odd or is_odd_too or self._hazards
                    ):  # most of a ragged tile is zeros
                        total[(*place, i, j)] = self._dot(row, column, c[(*place, i, j)])
        return self.convert(total, dtype) if "int" in dtype else total

    def show(self, total: Polynomial | None, depth: int = 2) -> str:
        if total is None or not depth:
            return "..."
        parts = []
        for monomial, coefficient in sorted(total.items())[:_SHOWN_TERMS]:
            factors = [self._show_atom(self.atoms[number], depth) for number in monomial]
            scale = [f"{float(min(abs(coefficient), 1e308)):g}"] * (abs(coefficient) != 1 or not factors)
            parts.append(("- " if coefficient < 0 else "+ ") + "*".join(scale + factors))
        more = f" ... ({len(total)} terms)" * (len(total) > _SHOWN_TERMS)
        return " ".join(parts).removeprefix("+ ") + more or "0"

    def _show_atom(self, atom: tuple[Any, ...], depth: int) -> str:
        if atom[0] == "input":
            return f"{atom[1]}[{atom[2]}]"
        if not atom[1]:
            return str(atom[-1] if atom[0] == "size" else atom[0])
        operands = sorted(self.show(dict(operand), depth - 1) for operand in atom[1])
        more = [f"... {len(operands)} in all"] * (len(operands) > _SHOWN_TERMS)
        return f"{atom[0] if isinstance(atom[0], str) else 'op'}({', '.join(operands[:_SHOWN_TERMS] + more)})"


def _lines(matrix: Array) -> list[tuple[list[Term], int, bool]]:
    """Each row, with the number of its monomials, and whether it holds something that is not real."""
    rows = matrix.tolist()
    return [(row, sum(len(t.sum or ()) for t in row), any(t.sum is None for t in row)) for row in rows]


def infinity_of(term: Term) -> float | None:
    return term.origin if term.sum is None and term.origin in (math.inf, -math.inf) else None


def is_same(a: Term, b: Term) -> bool:
    """Copies must have gone through the same types. What is computed is compared as real numbers."""
    if a.origin is not None and b.origin is not None and not a.sum == b.sum == {}:
        return (a.origin, a.changes) == (b.origin, b.changes)
    return a.sum is not None and a.sum == b.sum and ((a.origin is None) == (b.origin is None) or not a.sum)
