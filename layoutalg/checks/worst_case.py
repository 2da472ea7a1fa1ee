"""Conditions on the sizes under which inequalities hold at every index, by interval arithmetic.

The ends of an interval are polynomials in the sizes. Nothing is searched, so a dozen sizes cost no more
than one; the price is that a condition may ask for more than is needed.

>>> from layoutalg.expr.terms import TRUE
>>> from layoutalg.verify.trusted.claims import values_of, variables
>>> m, n = Symbol.size("M").expr, Symbol.size("N").expr
>>> i, j = values_of(group := variables("i", [m, (n + 7) // 8]))
>>> claim = Claim("", (group,), TRUE, (n * i + 8 * j <= 2**20) & (i <= 2**20))
>>> sufficient_sizes([claim], [m >= 1, n >= 1], Budget())
M*N <= 1048577
"""

import math
from collections.abc import Iterable, Sequence

from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import Condition, Literal, all_of, conjuncts
from layoutalg.expr.polynomials import divide, exact_quotient
from layoutalg.expr.terms import ONE, ZERO, Atom, Expr, Monomial, Operation, Symbol, as_expr, by_key, total
from layoutalg.verify.trusted.claims import Claim
from layoutalg.verify.trusted.sequent import Sequent, is_plainly_nonnegative

_MAX_DEPTH = 64  # of nested operations, which are followed by recursion

Ends = tuple[Expr, Expr]


class _Unbounded(Exception):
    pass


def sufficient_sizes(
    claims: Iterable[Claim], facts: Sequence[Condition], budget: Budget, proved: Iterable[Claim] = ()
) -> Condition | None:
    """With the facts it implies every claim. The goals of the `proved` claims need no condition."""
    settled = {(c.variables, c.given, goal) for c in proved if not c.unless for goal in conjuncts(c.goal)}
    try:
        sizes, needs = _Sizes(facts, budget), []
        for claim in (claim for claim in claims if not claim.is_trivial):
            ranges = _Ranges(claim, sizes)
            for goal in conjuncts(claim.goal):
                if (claim.variables, claim.given, goal) in settled:
                    continue
                if not _is_inequality(goal):
                    return None
                needs += [
                    sizes.without_fractions(ranges.highest(-test.expr)) <= 0 for test in goal.literals()
                ]
        return all_of(sizes.strongest(needs))
    except (_Unbounded, Exhausted, LayoutError):  # the last if a polynomial grows past its limit
        return None


def _is_inequality(condition: Condition) -> bool:
    return isinstance(condition, Literal) and condition.relation == ">="


def _inequalities(conditions: Iterable[Condition]) -> list[Expr]:
    """Each is at least 0 if the conditions hold."""
    parts = filter(_is_inequality, conjuncts(all_of(conditions)))
    return [test.expr for part in parts for test in part.literals()]


def _is_kept(atom: Atom) -> bool:
    """Whether a condition may speak of it: a size, or a quotient of sizes."""
    operations = [each for each in (atom, *atom.inner) if isinstance(each, Operation)]
    return not atom.has_index and all(each.operator == "//" for each in operations)


def _strides(p: Expr) -> dict[Monomial, Expr]:
    """The polynomial as (product of atoms to be bounded) -> (its factor, in kept atoms)."""
    groups: dict[Monomial, dict[Monomial, int]] = {}
    for monomial, coefficient in p.terms.items():
        loose = tuple(atom for atom in monomial if not _is_kept(atom))
        groups.setdefault(loose, {})[tuple(atom for atom in monomial if atom not in loose)] = coefficient
    return {loose: Expr(terms) for loose, terms in groups.items()}


class _Sizes:
    """Polynomials in kept atoms, under the facts."""

    def __init__(self, facts: Sequence[Condition], budget: Budget) -> None:
        self.budget, self._facts = budget, _inequalities(facts)
        self._minimum = dict(Sequent(facts, budget).minimum)
        self._met: set[Atom] = set()
        for fact in self._facts:  # a stride that is at least a length
            for atom in sorted(fact.symbols.difference(self._minimum), key=by_key):
                if is_plainly_nonnegative(least := atom.expr - fact, self._minimum):
                    self._minimum[atom] = int(is_plainly_nonnegative(least - 1, self._minimum))

    def is_plain(self, p: Expr) -> bool:
        """True only if `p >= 0`."""
        self.budget.spend(1 + len(p.terms))
        for atom in sorted(p.atoms - self._met, key=by_key):
            self._met.add(atom)
            if self._minimum.get(atom, -1) < 0 and self._divides_naturals(atom):
                self._minimum[atom] = 0
        return is_plainly_nonnegative(p, self._minimum)

    def _divides_naturals(self, atom: Atom) -> bool:
        if not isinstance(atom, Operation) or atom.operator != "//":
            return False
        return all(
            any(is_plainly_nonnegative(operand - fact, self._minimum) for fact in (ZERO, *self._facts))
            for operand in (atom.left, atom.right)
        )

    def signed_parts(self, p: Expr) -> Ends:
        """(a, b) with `p == a - b`, and neither negative."""
        if self.is_plain(p) or self.is_plain(-p):
            return (p, ZERO) if self.is_plain(p) else (ZERO, -p)
        rising = Expr({m: c for m, c in p.terms.items() if c > 0})
        if not (self.is_plain(rising) and self.is_plain(rising - p)):
            raise _Unbounded
        return rising, rising - p

    def unrounded(self, p: Expr) -> Expr:
        """At least p, by `d * (x // d) <= x`."""
        for atom in sorted(p.atoms, key=by_key, reverse=True):
            if isinstance(atom, Operation) and self.is_plain(atom.right - 1):
                times = divide(divide(p, atom.expr)[0], atom.right)[0]
                if times.terms and self.is_plain(times):
                    p += times * (atom.left - atom.right * atom.expr)
        return p

    def without_fractions(self, p: Expr) -> Expr:
        """If it is at most 0, so is p. `(N + 31) // 32 - 100` becomes `N - 3169`."""
        rounded = {a for m, c in p.terms.items() if c > 0 for a in m if isinstance(a, Operation)}
        return self.unrounded(p * math.lcm(*(atom.right.constant or 1 for atom in rounded)))

    def strongest(self, needs: Iterable[Condition]) -> list[Condition]:
        """Those that neither a fact nor another of them plainly implies."""
        kept: list[Expr] = []
        if not (joined := all_of(needs)).atoms:
            return [joined]
        for need in _inequalities([joined]):
            if not self.is_plain(need) and not any(self._implies(p, need) for p in (*kept, *self._facts)):
                kept = [*(p for p in kept if not self._implies(need, p)), need]
        return [need >= 0 for need in kept]

    def _implies(self, p: Expr, q: Expr) -> bool:
        a, b = p.terms.get((), 0), q.terms.get((), 0)
        return a > 0 and b > 0 and (self.is_plain(q - p) or self.is_plain(q * a - p * b))


class _Ranges:
    """What expressions can be where a claim's variables are in range and its `given` holds."""

    def __init__(self, claim: Claim, sizes: _Sizes) -> None:
        self._sizes, self._lengths = sizes, dict(claim.variables)
        self._given = [(p, _strides(p)) for p in _inequalities([claim.given])]
        self._ends: dict[Atom, Ends] = {}

    def highest(self, p: Expr) -> Expr:
        parts = []
        for loose, stride in _strides(self._masked(p)).items():
            if not loose:
                parts.append(stride)
                continue
            (low, high), (rising, falling) = self._product(loose), self._sizes.signed_parts(stride)
            parts.append(rising * high - falling * low)
        return self._sizes.unrounded(total(parts))

    def _masked(self, p: Expr) -> Expr:
        """At least p: a pad's test `i < N` turns `S*i` into `S*(N - 1)`, whatever i is made of."""
        strides = _strides(p)
        for given, own in self._given:
            ratios = {exact_quotient(-strides.get(loose, ZERO), own[loose]) for loose in own if loose}
            times = ratios.pop() if len(ratios) == 1 else None
            if times is not None and times.terms and self._sizes.is_plain(times):
                strides = _strides(p := p + times * given)
        return p

    def _product(self, atoms: Monomial) -> Ends:
        ends = [self._of(atom) for atom in atoms]
        if len(ends) == 1:
            return ends[0]
        if all(self._sizes.is_plain(low) for low, _ in ends):
            return ZERO, math.prod((high for _, high in ends), start=ONE)
        reach = math.prod(map(self._reach, ends), start=ONE)
        return -reach, reach

    def _reach(self, ends: Ends) -> Expr:
        """At least the magnitude of anything between the ends."""
        return self._sizes.signed_parts(ends[0])[1] + self._sizes.signed_parts(ends[1])[0]

    def _of(self, atom: Atom) -> Ends:
        if atom not in self._ends:
            self._ends[atom] = self._enclose(atom)
        return self._ends[atom]

    def _enclose(self, atom: Atom) -> Ends:
        if isinstance(atom, Symbol) and atom in self._lengths:
            return ZERO, self.highest(self._lengths[atom]) - 1
        if not isinstance(atom, Operation) or atom.operator == "@" or atom.depth > _MAX_DEPTH:
            raise _Unbounded
        if atom.operator == "[]":
            return as_expr(min(atom.table)), as_expr(max(atom.table))
        is_plain, d = self._sizes.is_plain, atom.right
        if atom.operator != "^" and all(map(_is_kept, d.atoms)) and is_plain(d - 1):
            return self._divided(atom)
        left, right = ((-self.highest(-p), self.highest(p)) for p in (atom.left, d))
        if not (is_plain(left[0]) and is_plain(right[0])):
            raise _Unbounded
        return ZERO, left[1] + (right[1] if atom.operator == "^" else 0)

    def _divided(self, atom: Operation) -> Ends:
        """By a positive size."""
        sizes, x, d = self._sizes, atom.left, atom.right
        if atom.operator == "%":
            return ZERO, d - 1
        whole, rest = divide(self.highest(x), d)
        if d.constant is None and (extra := rest.terms.get((), 0)) > 0:
            rest += (1 << extra.bit_length()) - 1 - extra  # so that the elements of a vector share one bound
        high = whole + (-1 if sizes.is_plain(-1 - rest) else rest // d)
        return -sizes.signed_parts(self.highest(-x))[0], high
