"""What is certain about integer expressions, found by putting each unknown's bound in its place.

>>> i, n = Symbol.index("i").expr, Symbol.size("N").expr
>>> is_certain(i // 2 < n, (i >= 0) & (i < 2 * n)), is_certain(i // 2 < n, (i >= 0) & (i <= 2 * n))
(True, False)
"""

from __future__ import annotations

from collections.abc import Iterator

from layoutalg.expr.budget import BRIEF, Budget
from layoutalg.expr.conditions import FALSE, Condition, Junction, Literal, conjuncts
from layoutalg.expr.models import minimums
from layoutalg.expr.polynomials import divide, exact_quotient
from layoutalg.expr.terms import Atom, Expr, Operation, Symbol

_STEPS = 300
_SIDES = {">=": (1,), "==": (1, -1)}
Facts = tuple[Expr, ...]  # each is at least 0


def is_certain(claim: Condition, given: Condition) -> bool:
    """False means only that it was not shown. The symbols' minimums count as given."""
    if given is FALSE or claim in conjuncts(given):
        return True
    if isinstance(claim, Junction):
        return (all if claim.needs_all else any)(is_certain(part, given) for part in claim.parts)
    assert isinstance(claim, Literal)
    if claim.relation == "!=":
        return is_certain((claim.expr > 0) | (claim.expr < 0), given)
    known = [fact for fact in conjuncts(given) if isinstance(fact, Literal)]
    facts = tuple(fact.expr * side for fact in known for side in _SIDES.get(fact.relation, ()))
    return all(_Search().shows(claim.expr * side, facts) for side in _SIDES[claim.relation])


def solved(condition: Condition, budget: Budget) -> dict[Symbol, int] | str:
    """z3's solution, "unsat" or "unknown". To z3 an element of a buffer is any integer."""
    from layoutalg.expr.smtlib import Encoding, Problem
    from layoutalg.expr.solver import solve

    if condition is FALSE:
        return "unsat"
    return solve(Problem([condition, *minimums(condition.symbols)], Encoding()), budget.allow(BRIEF))


def as_when(solution: dict[Symbol, int] | str) -> str:
    values = {} if isinstance(solution, str) else solution
    sizes = " ".join(f"{symbol}={value}" for symbol, value in values.items() if not symbol.has_index)
    return f", as when {sizes}" * bool(sizes)


def outer_atoms(p: Expr) -> list[Atom]:
    """Indices before sizes, and among those the deepest and the latest first."""
    return sorted({atom for term in p.terms for atom in term}, key=lambda a: (a.has_index, a.key))[::-1]


def _is_plain(p: Expr) -> bool:
    """Whether no coefficient is negative once each size is counted from its minimum."""
    atoms = outer_atoms(p)
    shifted = {a: a.expr + a.minimum for a in atoms if isinstance(a, Symbol) and a.minimum is not None}
    return len(shifted) == len(atoms) and min(p.substitute(shifted).terms.values(), default=0) >= 0


class _Search:
    def __init__(self) -> None:
        self._answers: dict[tuple[Expr, Facts], bool] = {}

    def shows(self, p: Expr, facts: Facts) -> bool:
        """Whether `p >= 0`."""
        if p.constant is not None:
            return p.constant >= 0
        if (p, facts) not in self._answers and len(self._answers) < _STEPS:
            self._answers[p, facts] = False
            self._answers[p, facts] = any(self._attempts(p, facts))
        return self._answers.get((p, facts), False)

    def _attempts(self, p: Expr, facts: Facts) -> Iterator[bool]:
        yield _is_plain(p)
        yield from (_is_plain(p - fact) for fact in facts if any(m in p.terms for m in fact.terms if m))
        for length in (fact + more for fact in facts if len(fact.terms) > 2 for more in (1, 0)):
            if length.atoms <= p.atoms and (other := exact_quotient(p, length)) is not None:
                yield self.shows(other, facts)  # a product of lengths that is multiplied out
        atoms = outer_atoms(p)
        for atom in atoms[:1] if atoms[0].has_index else atoms:
            factor, rest = divide(p, atom.expr)
            for fact in (*self._own_facts(atom, facts), *facts):
                # p == (factor * side) * fact + what is left, in which the bound stands for the atom
                if (side := fact.terms.get((atom,))) in (1, -1):
                    others = tuple(other for other in facts if other is not fact)
                    yield self.shows(factor * side, facts) and self.shows(p - factor * side * fact, others)
            if not isinstance(atom, Operation):
                continue
            a, b = atom.left, atom.right
            if atom.operator == "//" and self.shows(b - 1, facts):
                # p >= 0 if b * p > -b, and b * (a // b) == a - a % b
                yield self.shows(factor * (a - a % b) + b * rest + b - 1, facts)
            elif atom.operator == "[]" and atom.table == (0, 1):  # 1 where a > 0, and 0 elsewhere
                cases = ((1, a - 1), (0, -a))
                yield all(self.shows(p.substitute({atom: bit}), (fact, *facts)) for bit, fact in cases)

    def _own_facts(self, atom: Atom, facts: Facts) -> Facts:
        if isinstance(atom, Symbol):
            return () if atom.minimum is None else (atom.expr - atom.minimum,)
        assert isinstance(atom, Operation)
        if atom.operator == "%" and self.shows(atom.right - 1, facts):
            return atom.expr, atom.right - 1 - atom.expr
        if atom.operator == "//" and self.shows(atom.left, facts) and self.shows(atom.right, facts):
            return (atom.expr,)
        return ()
