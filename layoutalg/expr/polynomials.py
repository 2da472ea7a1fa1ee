"""Dividing and regrouping polynomials.

>>> from layoutalg.expr.terms import Symbol
>>> m, n = Symbol.size("M").expr, Symbol.size("N").expr
>>> divide(2 * m * (n + 1) + 3, n + 1)
(2*M, 3)
"""

import math
from collections.abc import Iterable
from functools import lru_cache

from layoutalg.expr.terms import ZERO, Atom, Expr, Monomial, Operation, Substitution, by_key, monomial_key


@lru_cache(maxsize=2**14)
def without(monomial: Monomial, factor: Monomial) -> Monomial | None:
    """`monomial / factor`, if it divides."""
    rest = list(monomial)
    for atom in factor:
        if atom not in rest:
            return None
        rest.remove(atom)
    return tuple(rest)


def common_factor(polynomials: Iterable[Expr]) -> Expr:
    """The greatest positive single term that divides them all."""
    shared: Monomial | None = None
    divisor = 0
    for polynomial in polynomials:
        for monomial, coefficient in polynomial.terms.items():
            divisor = math.gcd(divisor, coefficient)
            if shared is None:
                shared = monomial
            elif shared and without(monomial, shared) is None:
                shared = tuple(
                    a for n, a in enumerate(shared) if shared[: n + 1].count(a) <= monomial.count(a)
                )
    return Expr({shared or (): divisor or 1})


def divide(x: Expr, d: Expr) -> tuple[Expr, Expr]:
    """(q, r) with `x == d*q + r`, where d's leading term divides no term of r."""
    if len(d.terms) == 1:
        return _divide_by_term(x, *next(iter(d.terms.items())))
    lead = max(d.terms, key=monomial_key)
    quotient, rest = ZERO, x
    while True:
        found = {
            reduced: c // d.terms[lead]
            for monomial, c in rest.terms.items()
            if c % d.terms[lead] == 0 and (reduced := without(monomial, lead)) is not None
        }
        if not found:
            return quotient, rest
        top = max(found, key=monomial_key)
        term = Expr({top: found[top]})
        quotient, rest = quotient + term, rest - d * term


def _divide_by_term(x: Expr, lead: Monomial, factor: int) -> tuple[Expr, Expr]:
    quotient, rest = {}, {}
    for monomial, c in x.terms.items():
        if c % factor == 0 and (reduced := without(monomial, lead)) is not None:
            quotient[reduced] = c // factor
        else:
            rest[monomial] = c
    return (Expr(quotient), Expr(rest)) if quotient else (ZERO, x)


def exact_quotient(x: Expr, d: Expr) -> Expr | None:
    if not d.terms:
        return None
    quotient, rest = divide(x, d)
    return None if rest.terms else quotient


@lru_cache(maxsize=2**14)
def _indices_and_sizes(monomial: Monomial) -> tuple[Monomial, Monomial]:
    return tuple([a for a in monomial if a.has_index]), tuple([a for a in monomial if not a.has_index])


def by_index(p: Expr) -> dict[Monomial, Expr]:
    """The polynomial as (product of index atoms) -> (its stride, in sizes alone)."""
    groups: dict[Monomial, dict[Monomial, int]] = {}
    for monomial, coefficient in p.terms.items():
        index, sizes = _indices_and_sizes(monomial)
        groups.setdefault(index, {})[sizes] = coefficient
    return {index: Expr(terms) for index, terms in groups.items()}


def split_multiples(x: Expr, d: Expr) -> tuple[Expr, Expr]:
    """(q, r) with `x == d*q + r`, where q takes each index whose whole stride is a multiple of d."""
    if len(d.terms) == 1:
        return divide(x, d)
    quotient = ZERO
    for index, stride in by_index(x).items():
        part = exact_quotient(stride, d) if index else divide(stride, d)[0]
        quotient += ZERO if part is None else part * Expr({index: 1})
    return quotient, x - d * quotient


def index_part(p: Expr) -> Expr:
    return Expr({m: c for m, c in p.terms.items() if _indices_and_sizes(m)[0]})


def outer_operations(p: Expr, operator: str) -> list[Operation]:
    atoms = dict.fromkeys(atom for monomial in p.terms for atom in monomial)
    return [atom for atom in atoms if isinstance(atom, Operation) and atom.operator == operator]


def is_choice(atom: Atom) -> bool:
    """Whether it is an `is_positive`, of which `select`, `minimum` and `maximum` are made."""
    return isinstance(atom, Operation) and atom.operator == "[]" and atom.table == (0, 1)


def weight(p: Expr) -> tuple[int, int, str]:
    """Orders strides from the small to the large, by degree and then coefficient."""
    return max(map(len, p.terms), default=0), max(map(abs, p.terms.values()), default=0), p.key


def expanded(p: Expr, remainder: Operation) -> Expr:
    """p with the remainder, where it stands outermost, written as `x - d * (x // d)`."""
    whole, rest = divide(p, remainder.expr)
    return whole * (remainder.left - remainder.right * (remainder.left // remainder.right)) + rest


def recombinable(p: Expr) -> Operation | None:
    """A remainder that stands in p as part of `d * (x // d) + x % d`."""
    quotients = outer_operations(p, "//")
    for remainder in outer_operations(p, "%") if quotients else ():
        quotient = Operation("//", remainder.left, remainder.right)
        if quotient in quotients and quotient not in outer_operations(expanded(p, remainder), "//"):
            return remainder
    return None


@lru_cache(maxsize=4096)
def is_definition(p: Expr) -> bool:
    """Whether `p == 0` only says `x == d * (x // d) + x % d`."""
    return any(not expanded(p, remainder).terms for remainder in outer_operations(p, "%"))


@lru_cache(maxsize=4096)
def is_identity(p: Expr) -> bool:
    """Whether `p == 0` follows from such definitions alone."""
    while remainders := outer_operations(p, "%"):
        p = expanded(p, max(remainders, key=by_key))
    return not p.terms


class Abbreviation(Substitution):
    """Writes `short` for multiples of `long`, at any depth, wherever that makes a stride simpler."""

    def __init__(self, long: Expr, short: Expr) -> None:
        super().__init__({})
        self.replaced = frozenset(long.sorted_terms()[0][0])
        self._long, self._short = long, short

    def _rebuild(self, expr: Expr) -> Expr:
        expr = super()._rebuild(expr)
        for index, stride in by_index(expr).items():
            change = (self._short - self._long) * divide(stride, self._long)[0]
            if _length(stride + change) < _length(stride):
                expr += change * Expr({index: 1})
        return expr


def _length(p: Expr) -> int:
    return sum(1 + len(monomial) for monomial in p.terms)
