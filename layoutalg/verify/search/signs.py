"""Showing `p >= 0` by subtracting multiples of known facts until what is left is plainly not negative.

A polynomial is *plainly* not negative if, with each atom measured from its minimum, no coefficient is
negative. Over the integers `p >= 0` is `p + 1 > 0`, so the search starts from `rest = p + 1`. Each move is

    rest' = scale * rest - multiplier * fact

with a plain scale, and either `fact >= 0` with a plain multiplier or `fact == 0`. Then `rest' > 0` gives
`rest > 0`, and the search ends when `rest - 1` is plain. A move is chosen to cancel one term, the *pivot*.

To show `N*i + j <= M*N - 1` from `i <= M - 1` and `j <= N - 1`:

    rest = M*N - N*i - j        pivot -j:    subtract 1 * (N - 1 - j)
    rest = M*N - N*i - N + 1    pivot -N*i:  subtract N * (M - 1 - i)
    rest = 1                    and 1 - 1 is plain

>>> from layoutalg.expr.budget import Budget
>>> from layoutalg.expr.terms import Symbol
>>> m, n, i, j = (s.expr for s in (*map(Symbol.size, "MN"), *map(Symbol.index, "ij")))
>>> sequent = Sequent([m >= 1, n >= 1, i >= 0, j >= 0, i < m, j < n], Budget())
>>> shown = Signs(sequent, {}, Samples(), lambda: None).show(m * n - 1 - n * i - j)
>>> shown.scale, [multiplier for multiplier, _ in reversed(shown.parts)]
(1, [1, N])
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from layoutalg.expr.conditions import Literal, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.polynomials import (
    by_index,
    common_factor,
    divide,
    exact_quotient,
    index_part,
    is_definition,
    recombinable,
)
from layoutalg.expr.terms import ONE, Atom, Expr, Monomial, as_expr
from layoutalg.verify.search.intervals import by_intervals
from layoutalg.verify.search.samples import Samples
from layoutalg.verify.trusted.sequent import Sequent, Sum

_SPARE_EXPANSIONS = 14  # beyond two for each term
_EXPANSIONS_BEFORE_SAMPLING = 3  # most proofs are shorter than the drawing of samples
_MAX_SYMBOLIC_SCALINGS = 2
_MAX_GROWTH = 10  # in terms

Move = tuple[Expr, Expr, Literal]  # (scale, multiplier, fact)
Strides = dict[Monomial, Expr]


class _Node(NamedTuple):
    """`rest` is `scale * start - (multiples of facts)`, reached by these moves."""

    rest: Expr
    moves: tuple[Move, ...] = ()

    def as_sum(self) -> Sum:
        """`s2*(s1*p - m1*f1) - m2*f2 == s1*s2*p - (s2*m1*f1 + m2*f2)`, for any number of moves."""
        product, parts = ONE, []
        for scale, multiplier, fact in reversed(self.moves):
            parts.append((multiplier * product, fact))
            product *= scale
        return Sum(product, tuple(parts))


class Signs:
    """Answers for one state of a sequent; make a new one when its facts change."""

    def __init__(
        self,
        sequent: Sequent,
        strides: dict[Literal, Strides | None],
        samples: Samples,
        spend: Callable[[], None],
    ) -> None:
        self._spend = spend
        self._sequent, self._strides, self._samples = sequent, strides, samples
        self._answers: dict[Expr, Sum | None] = {}
        self._bounds: dict[Expr, list[Expr]] = {}
        self._usable: list[Literal] = []
        for literal in sequent.literals:
            if literal not in strides:
                strides[literal] = by_index(literal.expr) if _is_usable(literal) else None
            if strides[literal] is not None:
                self._usable.append(literal)

    @cached_property
    def _facts(self) -> dict[Atom, list[tuple[Literal, Strides]]]:
        """For each atom, the facts about it that no other plainly implies."""
        rivals: dict[object, list[Literal]] = {}
        for literal in self._usable:
            if not self._is_redundant(literal):
                p = literal.expr
                shape = (index_part(p) if p.has_index else p - p.terms.get((), 0), literal.relation)
                group = rivals.setdefault(shape, [])
                if literal.relation == "==" or not any(self._is_plain(p - other.expr) for other in group):
                    group[:] = [o for o in group if o.relation == "==" or not self._is_plain(o.expr - p)]
                    group.append(literal)
        facts: dict[Atom, list[tuple[Literal, Strides]]] = {}
        for literal in itertools.chain(*rivals.values()):
            for atom in dict.fromkeys(atom for monomial in literal.expr.terms for atom in monomial):
                facts.setdefault(atom, []).append((literal, self._strides[literal] or {}))
        return facts

    def _is_redundant(self, literal: Literal) -> bool:
        """Whether it says no more than the atoms' minimums, which `is_plain` uses anyway."""
        minimum, terms = self._sequent.minimum, literal.expr.terms
        if literal.relation != ">=" or any(c < 0 for monomial, c in terms.items() if monomial):
            return False
        return all(minimum.get(a, -1) >= 0 for m in terms for a in m) and self._is_plain(literal.expr)

    def _is_plain(self, p: Expr) -> bool:
        return self._sequent.is_plain(p)

    @cached_property
    def _points(self) -> list[Evaluator]:
        return self._samples.meeting(self._usable)

    def _can_be_positive(self, p: Expr) -> bool:
        try:
            return all(point(p) > 0 for point in self._points)
        except KeyError:  # a symbol that no fact speaks of
            return False

    def show(self, p: Expr) -> Sum | None:
        """Evidence that `p >= 0`, if some is found."""
        if p not in self._answers and (plain := by_intervals(self._sequent, p)) is not None:
            self._answers[p] = plain
        if p not in self._answers:
            nodes = self._explore(p + 1, _SPARE_EXPANSIONS + 2 * len(p.terms), bounds_only=False)
            found = next((node for node in nodes if self._is_plain(node.rest - 1)), None)
            self._answers[p] = None if found is None else found.as_sum()
        return self._answers[p]

    def upper_bounds(self, x: Expr) -> list[Expr]:
        """Likely bounds on x in sizes alone, none plainly above another. They are guesses until shown.

        Moves from `-x` keep `-scale*x >= rest`, so `x <= -rest / scale` with rest's indices at their least.
        """
        if x not in self._bounds:
            self._bounds[x] = self._upper_bounds(x)
        return self._bounds[x]

    def _upper_bounds(self, x: Expr) -> list[Expr]:
        bounds: dict[Expr, None] = {}
        for node in self._explore(-x, 2 + 2 * len(x.terms), bounds_only=True):
            indices = index_part(node.rest)
            if self._is_plain(indices):
                least = {a: self._sequent.minimum[a] for m in indices.terms for a in m if a.has_index}
                scaled, scale = indices - node.rest - indices.substitute(least), node.as_sum().scale
                if scaled.constant is not None and scale.constant:
                    bounds[as_expr(scaled.constant // scale.constant)] = None
                elif (bound := exact_quotient(scaled, scale)) is not None:
                    bounds[bound] = None
        best = [a for a in bounds if not any(a != b and self._is_plain(a - b) for b in bounds)]
        return sorted(best, key=lambda bound: (bound.constant is None, len(bound.terms)))

    def largest(self, x: Expr) -> int | None:
        """A likely constant bound on x."""
        return next((bound.constant for bound in self.upper_bounds(x)), None)

    def _explore(self, start: Expr, expansions: int, bounds_only: bool) -> Iterator[_Node]:
        """First with moves that only remove indices, which is short and nearly always enough; then freely."""
        roots = [_Node(start), *(node for node in [self._recombined(start)] if node.moves)]
        yield from roots
        for root in roots:
            yield from self._best_first(root, 3 + len(start.terms), bounds_only, narrow=True)
        for root in roots:
            yield from self._best_first(root, expansions, bounds_only, narrow=False)

    def _best_first(self, root: _Node, expansions: int, bounds_only: bool, narrow: bool) -> Iterator[_Node]:
        """The node with the fewest negative terms is taken further."""
        order = itertools.count()
        queue = [(0, 0, next(order), root, self._negative_terms(root.rest))]
        seen, done = {root.rest}, 0
        while queue and done < expansions:
            self._spend()
            *_, node, negatives = heapq.heappop(queue)
            if not (bounds_only or narrow) and (
                done >= _EXPANSIONS_BEFORE_SAMPLING or "_points" in vars(self)
            ):
                if not self._can_be_positive(root.rest):
                    return
                if not self._can_be_positive(node.rest):
                    continue
            done += 1
            for move in self._moves(node, negatives, bounds_only, narrow):
                rest = node.rest * move[0] - move[1] * move[2].expr
                self._sequent.budget.spend(sum(map(len, rest.terms)) // 4)
                if rest not in seen and len(rest.terms) <= len(root.rest.terms) + _MAX_GROWTH:
                    seen.add(rest)
                    child = _Node(rest, (*node.moves, move))
                    yield child
                    left = self._negative_terms(rest)
                    loses_constant = not bounds_only and rest.terms.get((), 0) < min(
                        0, node.rest.terms.get((), 0)
                    )
                    heapq.heappush(
                        queue, (len(left) + 2 * loses_constant, len(rest.terms), next(order), child, left)
                    )

    def _recombined(self, p: Expr) -> _Node:
        """`k*d*(x // d) + k*(x % d) == k*x`: subtracts k times the division's definition."""
        moves = []
        while (remainder := recombinable(p)) is not None:
            x, d = remainder.left, remainder.right
            definition = equal(x, d * (x // d) + remainder.expr)
            if not isinstance(definition, Literal) or definition not in self._sequent.literals:
                break
            multiplier = divide(p, remainder.expr)[0] * definition.expr.terms[(remainder,)]
            moves.append((ONE, multiplier, definition))
            p -= multiplier * definition.expr
        return _Node(p, tuple(moves))

    def _negative_terms(self, p: Expr) -> list[Monomial]:
        """Terms that may be negative, and that only a fact can remove. The next pivot comes last."""
        minimum = self._sequent.minimum
        larger = [set(m) for m, c in p.terms.items() if c > 0 and len(m) > 1]
        found = [
            monomial
            for monomial, coefficient in p.terms.items()
            if any(minimum.get(atom, -1) < 0 for atom in monomial)
            or (coefficient < 0 and monomial and not any(self._outweighs(m, monomial) for m in larger))
        ]
        return sorted(found, key=lambda m: (max((atom.has_index, atom.key) for atom in m), len(m)))

    def _outweighs(self, larger: set[Atom], monomial: Monomial) -> bool:
        """`N*t - t >= 0` for a size `N >= 1` and `t >= 0`, so such a `-t` needs no fact."""
        minimum, extra = self._sequent.minimum, larger.difference(monomial)
        return larger.issuperset(monomial) and all(minimum.get(a, 0) > 0 and not a.has_index for a in extra)

    def _moves(
        self, node: _Node, negatives: list[Monomial], bounds_only: bool, narrow: bool
    ) -> Iterator[Move]:
        """Indices are cancelled first, the outermost first, since their bounds bring in sizes."""
        p, used = node.rest, {fact for _, _, fact in node.moves}
        if negatives and any(atom.has_index for atom in negatives[-1]):
            pivots = negatives[-1:]
        elif bounds_only:
            return
        else:  # what is missing may come from a lower bound on an index as well as from the sizes
            pivots = negatives[-1:] + [
                m for m in p.terms if m and (not negatives or any(a.has_index for a in m))
            ]
        may_scale = sum(scale.constant is None for scale, _, _ in node.moves) < _MAX_SYMBOLIC_SCALINGS
        strides = by_index(p)
        for pivot in pivots:
            for wanted, offered, fact in self._matches(p, strides, pivot):
                if narrow and not self._only_removes(fact, strides):
                    continue
                is_fresh = fact not in used or len(fact.expr.terms) <= 2 or not fact.expr.has_index
                is_worth_scaling = may_scale and not narrow and (fact.expr.has_index or fact.relation == "==")
                if is_fresh and (move := self._move(wanted, offered, fact, is_worth_scaling)):
                    yield move

    def _only_removes(self, fact: Literal, strides: Strides) -> bool:
        """Whether `k*(a*i + b*j) + r`, less k times the fact `a*i + b*j + c`, has neither i nor j."""
        own = self._strides[fact] or {}
        indices = [index for index in own if index]
        if fact.relation == "==" or not all(index in strides for index in indices):
            return False
        ratios = {exact_quotient(strides[index], own[index]) for index in indices}
        return len(indices) < 2 or (len(ratios) == 1 and None not in ratios)

    def _matches(self, p: Expr, p_strides: Strides, pivot: Monomial) -> Iterator[tuple[Expr, Expr, Literal]]:
        """Each (part of p, part of a fact, that fact) whose parts could cancel and so remove the pivot.

        An index cancels by its whole stride, as in `-(N + 1)*i + (N + 1)*i`, and a size by a single term.
        """
        index = tuple(atom for atom in pivot if atom.has_index)
        sign = 1 if p.terms[pivot] > 0 else -1
        if index:
            stride = p_strides[index] * sign
            if len(stride.terms) > 1 and not self._is_plain(stride):
                stride = Expr({m: c for m, c in stride.terms.items() if c > 0})
            for literal, strides in self._facts.get(index[-1], ()):
                if index in strides:
                    yield stride * sign, strides[index], literal
            if len(p_strides[index].terms) == 1 and all(a in self._sequent.minimum for a in pivot):
                return
        for atom in dict.fromkeys(atom for atom in pivot if not atom.has_index):
            for literal, strides in self._facts.get(atom, ()):
                if () in strides and (not index or len(strides) == 1):
                    for monomial, coefficient in strides[()].terms.items():
                        if atom in monomial and (coefficient * sign > 0 or literal.relation == "=="):
                            yield Expr({pivot: p.terms[pivot]}), Expr({monomial: coefficient}), literal

    def _move(self, wanted: Expr, offered: Expr, fact: Literal, may_scale: bool) -> Move | None:
        """`(offered/g)*wanted - (wanted/g)*offered == 0`, where g is their common factor."""
        a, b = wanted.constant, offered.constant
        if a is not None and b is not None:
            shared = math.gcd(a, b) * (1 if b > 0 else -1)
            return (
                (as_expr(b // shared), as_expr(a // shared), fact)
                if a * b > 0 or fact.relation == "=="
                else None
            )
        scale, multiplier = ONE, exact_quotient(wanted, offered)
        if multiplier is None:
            factor = common_factor([wanted, offered]) * (1 if offered.sorted_terms()[0][1] > 0 else -1)
            scale, multiplier = divide(offered, factor)[0], divide(wanted, factor)[0]
            if not (may_scale or scale.constant):  # a bound on C*H also bounds C
                is_looser = (
                    multiplier.constant is not None and len(scale.terms) == 1 and not fact.expr.has_index
                )
                scale = as_expr(*scale.terms.values()) if is_looser else -ONE
            if not self._is_plain(scale):
                return None
        return (scale, multiplier, fact) if fact.relation == "==" or self._is_plain(multiplier) else None


def _is_usable(literal: Literal) -> bool:
    """Other equations between indices are left to substitution; samples could rarely meet them."""
    if literal.relation == "==":
        return not literal.expr.has_index or is_definition(literal.expr)
    return literal.relation == ">="
