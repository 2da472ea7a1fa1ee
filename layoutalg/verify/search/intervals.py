"""Constant bounds on products, as sums of facts. They settle most claims that an offset fits 32 bits."""

import math
from collections.abc import Iterator

from layoutalg.expr.conditions import Literal
from layoutalg.expr.terms import ONE, Atom, Expr
from layoutalg.verify.trusted.sequent import Sequent, Sum

LARGE = 2**24  # a claim with a smaller constant is about a shape, and intervals say little of it

Parts = list[tuple[Expr, Literal]]


def _at_most(sequent: Sequent, p: Expr) -> tuple[int, Parts] | None:
    """The most that p can be, and why: `A*B - a*b == b*(A - a) + A*(B - b)`."""
    most, parts = 0, []
    for monomial, coefficient in p.terms.items():
        if any(sequent.minimum.get(atom, -1) < 0 for atom in monomial):
            return None
        for place, atom in enumerate(monomial if coefficient > 0 else ()):
            fact = atom.expr <= sequent.maximum.get(atom, -1)
            if not isinstance(fact, Literal) or fact not in sequent.literals:
                return None
            parts.append((Expr({monomial[place + 1 :]: coefficient}), fact))
            if not (coefficient := coefficient * sequent.maximum[atom]):
                break
        most += coefficient if coefficient > 0 or not monomial else 0
    return most, parts


def by_intervals(sequent: Sequent, p: Expr) -> Sum | None:
    """Evidence that `p >= 0`."""
    found = _at_most(sequent, -p) if p.terms.get((), 0) >= LARGE else None
    return Sum(ONE, tuple(found[1])) if found is not None and found[0] <= 0 else None


def tighter_bounds(sequent: Sequent) -> Iterator[tuple[Atom, int, Sum]]:
    """From `k*a <= p` with k at least 1, a maximum of a that is new."""
    for fact in list(sequent.literals):
        for sign in {">=": (1,), "==": (1, -1)}.get(fact.relation, ()):
            if (found := _at_most(sequent, p := fact.expr * sign)) is None:
                continue
            evidence = ((ONE * sign, fact), *found[1])
            for monomial, coefficient in p.terms.items():
                for place, atom in enumerate(monomial if coefficient < 0 else ()):
                    others = monomial[:place] + monomial[place + 1 :]
                    least = -coefficient * math.prod(sequent.minimum[other] for other in others)
                    if least and 0 <= found[0] // least < sequent.maximum.get(atom, math.inf):
                        yield atom, found[0] // least, Sum(Expr({others: -coefficient}), evidence)
