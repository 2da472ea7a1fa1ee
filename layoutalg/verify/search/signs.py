"""Showing `p >= 0` by subtracting multiples of known facts until what is left is plainly not negative."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from layoutalg.expr.conditions import Literal
from layoutalg.expr.terms import ONE, Atom, Expr, Monomial, as_expr
from layoutalg.verify.search.polynomials import by_index, common_factor, divide, exact_quotient, index_part
from layoutalg.verify.sequent import Sequent, Sum, constant_bound

_SPARE_EXPANSIONS = 14  # beyond two for each term
_MAX_SCALE_DEGREE = 6


class _Fact(NamedTuple):
    literal: Literal
    strides: dict[Monomial, Expr]


class _Node(NamedTuple):
    """`rest` is `scale * start - (multiples of facts)`, reached from `parent` by one more."""

    rest: Expr
    parent: _Node | None = None
    scale: Expr = ONE
    multiplier: Expr = ONE
    fact: Literal | None = None

    def as_sum(self) -> Sum:
        scale, parts, node = ONE, [], self
        while node.parent is not None and node.fact is not None:
            parts.append((node.multiplier * scale, node.fact))
            scale, node = scale * node.scale, node.parent
        return Sum(scale, tuple(parts))


class Signs:
    """Answers for one state of a sequent; make a new one when its facts change."""

    def __init__(self, sequent: Sequent, strides: dict[Literal, dict[Monomial, Expr]]) -> None:
        self._sequent = sequent
        self._answers: dict[Expr, Sum | None] = {}
        self._facts: dict[Atom, list[_Fact]] = {}
        for literal in sequent.literals:
            if literal.relation in (">=", "==") and not self._is_redundant(literal):
                if literal not in strides:
                    strides[literal] = by_index(literal.expr)
                for atom in dict.fromkeys(atom for monomial in literal.expr.terms for atom in monomial):
                    self._facts.setdefault(atom, []).append(_Fact(literal, strides[literal]))

    def _is_redundant(self, literal: Literal) -> bool:
        if (bound := constant_bound(literal)) is None:
            return False
        atom, sign, value = bound
        return self._sequent.minimum[atom] >= 0 if sign > 0 else value > self._sequent.maximum[atom]

    def show(self, p: Expr) -> Sum | None:
        """Evidence that `p >= 0`, if some is found."""
        if p not in self._answers:
            nodes = self._explore(p + 1, _SPARE_EXPANSIONS + 2 * len(p.terms), bounds_only=False)
            found = next((node for node in nodes if self._sequent.is_plain(node.rest - 1)), None)
            self._answers[p] = None if found is None else found.as_sum()
        return self._answers[p]

    def upper_bounds(self, x: Expr) -> list[Expr]:
        """Likely bounds on x in sizes alone. They are guesses until shown."""
        bounds: dict[Expr, None] = {}
        for node in self._explore(-x, 4 + 2 * len(x.terms), bounds_only=True):
            indices = index_part(node.rest)
            if self._sequent.is_plain(indices):
                least = {
                    atom: self._sequent.minimum[atom] for m in indices.terms for atom in m if atom.has_index
                }
                scaled, scale = -(node.rest - indices + indices.substitute(least)), node.as_sum().scale
                if scaled.constant is not None and scale.constant:
                    bounds[as_expr(scaled.constant // scale.constant)] = None
                elif (bound := exact_quotient(scaled, scale)) is not None:
                    bounds[bound] = None
        numbers = [bound.constant for bound in bounds if bound.constant is not None]
        symbolic = [bound for bound in bounds if bound.constant is None]
        return [as_expr(min(numbers)), *symbolic] if numbers else symbolic

    def largest(self, x: Expr) -> int | None:
        """A likely constant bound on x."""
        return next((bound.constant for bound in self.upper_bounds(x)), None)

    def _explore(self, start: Expr, expansions: int, bounds_only: bool) -> Iterator[_Node]:
        """Best first: the node with the fewest troublesome terms is taken further."""
        order = itertools.count()
        root = _Node(start)
        yield root
        queue = [(0, 0, next(order), root, self._troubles(start))]
        seen = {start}
        while queue and (expansions := expansions - 1) >= 0:
            self._sequent.deadline.check()
            *_, node, troubles = heapq.heappop(queue)
            if bounds_only:
                pivots = [term for term in troubles if any(atom.has_index for atom in term)][-1:]
            else:
                pivots = troubles[-1:] or [monomial for monomial in node.rest.terms if monomial]
            for scale, multiplier, fact in (move for m in pivots for move in self._moves(node.rest, m)):
                rest = node.rest * scale - multiplier * fact.expr
                if rest not in seen:
                    seen.add(rest)
                    child = _Node(rest, node, scale, multiplier, fact)
                    yield child
                    left = self._troubles(rest)
                    heapq.heappush(queue, (len(left), len(rest.terms), next(order), child, left))

    def _troubles(self, p: Expr) -> list[Monomial]:
        """Terms that only a fact can remove; the one to start with comes last."""
        minimum = self._sequent.minimum
        larger = [set(m) for m, c in p.terms.items() if c > 0 and len(m) > 1]
        found = []
        for monomial, coefficient in p.terms.items():
            if any(minimum.get(atom, -1) < 0 for atom in monomial) or (
                coefficient < 0 and monomial and not any(self._outweighs(m, monomial) for m in larger)
            ):
                found.append(monomial)
        return sorted(found, key=lambda m: (any(atom.has_index for atom in m), m[-1].key, len(m)))

    def _outweighs(self, larger: set[Atom], monomial: Monomial) -> bool:
        minimum = self._sequent.minimum
        return larger.issuperset(monomial) and all(minimum.get(a, 0) > 0 for a in larger.difference(monomial))

    def _moves(self, p: Expr, pivot: Monomial) -> Iterator[tuple[Expr, Expr, Literal]]:
        """Each (scale, multiplier, fact) for which `scale*p - multiplier*fact` loses the pivot term."""
        index = tuple(atom for atom in pivot if atom.has_index)
        sign = 1 if p.terms[pivot] > 0 else -1
        if index:
            stride = by_index(p)[index] * sign
            if len(stride.terms) > 1 and not self._sequent.is_plain(stride):
                stride = Expr({m: c for m, c in stride.terms.items() if c > 0})
            for literal, strides in self._facts.get(index[-1], ()):
                if index in strides:
                    yield from self._matched(stride * sign, strides[index], literal)
        term = Expr({pivot: p.terms[pivot]})
        for atom in dict.fromkeys(atom for atom in pivot if not atom.has_index):
            for literal, strides in self._facts.get(atom, ()):
                if () in strides and (not index or len(strides) == 1):
                    for monomial, coefficient in strides[()].terms.items():
                        if atom in monomial:
                            yield from self._matched(term, Expr({monomial: coefficient}), literal)

    def _matched(self, wanted: Expr, offered: Expr, fact: Literal) -> Iterator[tuple[Expr, Expr, Literal]]:
        a, b = wanted.constant, offered.constant
        if a is not None and b is not None:
            if a * b > 0 or fact.relation == "==":
                shared = math.gcd(a, b) * (1 if b > 0 else -1)
                yield as_expr(b // shared), as_expr(a // shared), fact
            return
        is_plain = self._sequent.is_plain
        scale, multiplier = ONE, exact_quotient(wanted, offered)
        if multiplier is None:
            factor = common_factor([wanted, offered])
            scale, multiplier = divide(offered, factor)[0], divide(wanted, factor)[0]
            if not is_plain(scale):
                scale, multiplier = -scale, -multiplier
                if not is_plain(scale):
                    return
        if max(map(len, scale.terms)) <= _MAX_SCALE_DEGREE and (
            fact.relation == "==" or is_plain(multiplier)
        ):
            yield scale, multiplier, fact
