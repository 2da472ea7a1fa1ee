"""Compilers write a remainder as `x - d * (x // d)`. The prover knows far more of `x % d`.

>>> from layoutalg.expr.terms import Symbol
>>> i, n, ld = Symbol.index("i").expr, Symbol.size("N").expr, Symbol.size("ld").expr
>>> InDigits(i.symbols)(ld * (4 * i // n) + 4 * i - n * (4 * i // n))
ld*((4*i) // N) + ((4*i) % N)
"""

from __future__ import annotations

from collections.abc import Iterable

from layoutalg.expr.polynomials import divide, without
from layoutalg.expr.terms import Expr, Operation, Substitution, Symbol, by_key


class InDigits(Substitution):
    """Gives an equal expression, with remainders of the indices wherever that is no longer."""

    def __init__(self, indices: Iterable[Symbol], by_constants: bool = False) -> None:
        super().__init__({})
        self.replaced, self._by_constants = frozenset(indices), by_constants

    def _is_chosen(self, q: Operation) -> bool:
        is_wanted = q.operator == "//" and (self._by_constants or q.right.constant is None)
        return is_wanted and not self.replaced.isdisjoint(q.left.atoms)

    def __call__(self, expr: Expr) -> Expr:
        for atom in sorted(expr.atoms - self._images.keys(), key=by_key):
            if isinstance(atom, Operation):
                self._images[atom] = atom.apply(self._shortest(atom.left), self._shortest(atom.right))
        return self._shortest(expr)

    def _shortest(self, expr: Expr) -> Expr:
        forms = [p := self._rebuild(expr)]
        for q in sorted(p.atoms, key=by_key):
            if isinstance(q, Operation) and self._is_chosen(q):
                times = _multiple(forms[-1], q.left)
                forms.append(forms[-1] + times * (q.right * q.expr + q.left % q.right - q.left))
        return min(reversed(forms), key=lambda form: len(form.terms))


def _multiple(p: Expr, x: Expr) -> Expr:
    """A guess at how many times p holds x, from a term of x that divides no other."""
    own = [m for m in x.terms if any(a.has_index for a in m)]
    marks = [m for m in own if sum(without(term, m) is not None for term in x.terms) == 1] or own
    guesses = (divide(p, Expr({m: x.terms[m]}))[0] for m in sorted(marks, key=lambda m: Expr({m: 1}).key))
    return min(guesses, key=lambda times: len((p - times * x).terms), default=p * 0)
