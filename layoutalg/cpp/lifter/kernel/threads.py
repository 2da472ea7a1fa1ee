"""Functions of the thread's id alone. They are computed as arrays, and written back in one canonical form.

>>> threads = Threads(64)
>>> lane = threads.array(THREAD.expr)
>>> threads.expr((lane & 3) << 4 | lane >> 4), threads.tidy(THREAD.expr % 8 + THREAD.expr // 8 * 8)
(16*(thread % 4) + (thread // 16), thread)
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Atom, Expr, Monomial, Operation, Symbol, as_expr, lookup, total
from layoutalg.llvm.values import Array
from layoutalg.program.ir import THREAD


@lru_cache(maxsize=4096)
def fitted(values: Sequence[int], index: Symbol) -> Expr:
    """`values[index]`, as a linear form in digits of the index if there is one, or else as a table."""
    first, count, unit = values[0], len(values), 1
    digits: list[tuple[int, int, int]] = []
    while unit < count:
        step, base = values[unit] - first, 2
        while unit * base < count and values[unit * base] == first + step * base:
            base += 1
        digits.append((unit, base, step))
        unit *= base
    if all(value == first + sum(n // u % b * s for u, b, s in digits) for n, value in enumerate(values)):
        x = index.expr
        return first + total((x // u % b if u * b < count else x // u) * s for u, b, s in digits)
    common = math.gcd(*(value - first for value in values))
    return first + common * as_expr(lookup(tuple((value - first) // common for value in values), index.expr))


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._at = Evaluator({THREAD: np.arange(count).astype(object)})
        self._owns: dict[Atom, bool] = {}
        self._tidied: dict[Expr, Expr] = {}

    def owns(self, atom: Atom) -> bool:
        if atom not in self._owns:
            self._owns[atom] = all(
                each.operator != "@" if isinstance(each, Operation) else each is THREAD
                for each in (atom, *atom.inner)
            )
        return self._owns[atom]

    def decides(self, expr: Expr) -> bool:
        """Whether it depends on nothing but the thread."""
        return all(self.owns(atom) for monomial in expr.terms for atom in monomial)

    def array(self, expr: Expr) -> Array:
        return np.broadcast_to(np.asarray(self._at(expr), object), (self.count,))

    def expr(self, array: Array) -> Expr:
        return fitted(tuple(map(int, array)), THREAD)

    def split(self, expr: Expr) -> tuple[Expr, Expr]:
        """The terms that depend on nothing but the thread, and the others."""
        own = Expr({m: c for m, c in expr.terms.items() if all(map(self.owns, m))})
        return own, expr - own

    def tidy(self, expr: Expr) -> Expr:
        """The same number, with the factor of each product of other atoms in canonical form."""
        if THREAD not in expr.atoms:
            return expr
        if expr not in self._tidied:
            factors: dict[Monomial, dict[Monomial, int]] = {}
            for monomial, coefficient in expr.terms.items():
                others = tuple([atom for atom in monomial if not self.owns(atom)])
                factors.setdefault(others, {})[tuple(filter(self.owns, monomial))] = coefficient
            self._tidied[expr] = total(
                self._canonical(Expr(factor)) * Expr({others: 1}) for others, factor in factors.items()
            )
        return self._tidied[expr]

    def _canonical(self, expr: Expr) -> Expr:
        if expr not in self._tidied:
            self._tidied[expr] = self.expr(self.array(expr)) if expr.atoms else expr
        return self._tidied[expr]
