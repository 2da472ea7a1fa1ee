"""The trusted core: a set of conditions, and the steps that may be taken to show it has no solution.

The search and `replay` both go through `Sequent.take`, which checks a step and never looks for one.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

from layoutalg.expr.budget import BRIEF, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, TRUE, Condition, Junction, Literal, conjuncts, equal
from layoutalg.expr.polynomials import Abbreviation
from layoutalg.expr.terms import Atom, Expr, Monomial, Substitution, Symbol, total
from layoutalg.verify.trusted.rules import RULES

MAX_XOR_BITS = 64
MAX_EXPANDED_TERMS = 4096  # a product of n atoms expands to 2**n


class InvalidStep(Exception):
    """A step does not follow."""


class Sum(NamedTuple):
    """Shows `p >= 0`: `scale * (p + 1) - 1`, less these multiples of facts, is plainly not negative."""

    scale: Expr
    parts: tuple[tuple[Expr, Literal], ...]


class Apply(NamedTuple):
    rule: str
    terms: tuple[Expr, ...]
    evidence: tuple[Sum | None, ...]  # for each premise; None if it is a fact or plain


class Define(NamedTuple):
    symbol: Symbol
    term: Expr


class Replace(NamedTuple):
    pairs: tuple[tuple[Atom, Expr], ...]


class Abbreviate(NamedTuple):
    """Given `long == short`, use the short form in every other fact."""

    long: Expr
    short: Expr


class Split(NamedTuple):
    """`steps` refute the case in which `case` holds, so from here on it does not."""

    case: Literal
    steps: tuple[Step, ...]


class Enumerate(NamedTuple):
    """No values of these symbols, between their known bounds, meet all the facts about them alone."""

    symbols: tuple[Symbol, ...]


class Lattice(NamedTuple):
    """`sum(stride * term) == 0` with each `|term| <= reach` forces every term to 0."""

    entries: tuple[tuple[int, Expr, int], ...]  # (stride, term, reach)
    evidence: tuple[Sum | None, ...]


class Solve(NamedTuple):
    fresh_digits: bool
    xor_bits: int
    smtlib: str
    is_linear: bool = False


Step = Apply | Define | Replace | Abbreviate | Split | Enumerate | Lattice | Solve


class Sequent:
    def __init__(self, conditions: Iterable[Condition], budget: Budget) -> None:
        self.budget = budget
        self.literals: dict[Literal, None] = {}
        self.clauses: dict[Junction, None] = {}
        self.minimum: dict[Atom, int] = {}
        self.maximum: dict[Atom, int] = {}
        self.is_closed = False
        self._seen: set[Atom] = set()
        self._assume(*conditions)
        budget.charge(5 * len(self.literals) + 20 * len(self.clauses))

    @property
    def facts(self) -> list[Condition]:
        return [*self.literals, *self.clauses]

    def branch(self, case: Literal) -> Sequent:
        other = copy.copy(self)
        for name in ("literals", "clauses", "minimum", "maximum", "_seen"):
            setattr(other, name, getattr(self, name).copy())
        other._assume(case)
        return other

    def take(self, step: Step) -> None:
        self.budget.spend(5)
        match step:
            case Apply(name, terms, evidence):
                premises, conclusions = RULES[name](*terms)
                self._require(premises, evidence)
                self._assume(*conclusions)
            case Define(symbol, term):
                if not isinstance(symbol, Symbol) or symbol in self._seen or symbol in term.atoms:
                    raise InvalidStep(f"{symbol} is not a new name")
                self._assume(equal(symbol.expr, term))
            case Replace(pairs):
                self._require([equal(atom.expr, image) for atom, image in pairs], [None] * len(pairs))
                self._replace(Substitution(dict(pairs)))
            case Abbreviate(long, short):
                self._require([equal(long, short)], [None])
                self._replace(Abbreviation(long, short))
                self._assume(equal(long, short))
            case Split(case, steps):
                branch = self.branch(case)
                for inner in steps:
                    branch.take(inner)
                self.close_branch(case, branch)
            case Enumerate(symbols):
                self._enumerate(symbols)
            case Lattice(entries, evidence):
                self._lattice(entries, evidence)
            case Solve():
                self._solve(step)
            case _:
                raise InvalidStep(f"{step!r} is not a step")

    def close_branch(self, case: Literal, branch: Sequent) -> None:
        if not branch.is_closed:
            raise InvalidStep(f"the case {case} is left open")
        self._assume(~case)

    def is_plain(self, p: Expr) -> bool:
        return is_plainly_nonnegative(p, self.minimum)

    def knows(self, condition: Condition) -> bool:
        if not isinstance(condition, Literal):
            return condition is TRUE
        return condition in self.literals or (condition.relation == ">=" and self.is_plain(condition.expr))

    def _require(self, premises: list[Condition], evidence: Iterable[Sum | None]) -> None:
        for premise, shown in zip(premises, evidence, strict=True):
            if not (self.knows(premise) if shown is None else self._adds_up(premise, shown)):
                raise InvalidStep(f"the premise {premise} is not shown")

    def _adds_up(self, premise: Condition, shown: Sum) -> bool:
        """Lemmas `scaled_sum` and `product`."""
        if not isinstance(premise, Literal) or premise.relation != ">=" or not self.is_plain(shown.scale):
            return False
        for multiplier, fact in shown.parts:
            is_usable = fact.relation == "==" or (fact.relation == ">=" and self.is_plain(multiplier))
            if not is_usable or fact not in self.literals:
                return False
        used = total(multiplier * fact.expr for multiplier, fact in shown.parts)
        return self.is_plain(shown.scale * (premise.expr + 1) - used - 1)

    def _assume(self, *conditions: Condition) -> None:
        pending = list(reversed(conditions))
        while pending and not self.is_closed:
            for part in conjuncts(pending.pop().map_literals(self._value)):
                if isinstance(part, Literal):
                    pending += self._add_literal(part)
                elif part is FALSE:
                    self.is_closed = True
                elif isinstance(part, Junction) and part.map_literals(self._value) != part:
                    pending.append(part)  # a literal added just now bears on it
                elif isinstance(part, Junction):
                    self._seen |= part.atoms
                    self.clauses[part] = None

    def _value(self, literal: Literal) -> Condition:
        return TRUE if literal in self.literals else FALSE if ~literal in self.literals else literal

    def _add_literal(self, literal: Literal) -> list[Junction]:
        """Returns the clauses that may now be simpler, having taken them out."""
        if ~literal in self.literals:
            self.is_closed = True
        self.literals[literal] = None
        self._seen |= literal.atoms
        if (bound := constant_bound(literal)) is not None:
            atom, sign, value = bound
            if sign > 0:
                self.minimum[atom] = max(value, self.minimum.get(atom, value))
            else:
                self.maximum[atom] = min(value, self.maximum.get(atom, value))
        either = (literal, ~literal)
        touched = [
            c for c in self.clauses if literal.atoms <= c.atoms and any(x in either for x in c.literals())
        ]
        for clause in touched:
            del self.clauses[clause]
        return touched

    def _replace(self, replace: Substitution) -> None:
        touched = [fact for fact in self.facts if not replace.replaced.isdisjoint(fact.atoms)]
        for fact in touched:
            if isinstance(fact, Literal):
                del self.literals[fact]
            elif isinstance(fact, Junction):
                del self.clauses[fact]
        self._assume(*(fact.substitute(replace) for fact in touched))

    def _enumerate(self, symbols: tuple[Symbol, ...]) -> None:
        from layoutalg.verify.trusted.enumeration import box_has_solution

        if not all(symbol in self.minimum and symbol in self.maximum for symbol in symbols):
            raise InvalidStep("an enumerated symbol has no bounds")
        box = {symbol: (self.minimum[symbol], self.maximum[symbol]) for symbol in symbols}
        if box_has_solution(box, [fact for fact in self.facts if fact.symbols <= box.keys()], self.budget):
            raise InvalidStep("the enumeration finds a solution")
        self.is_closed = True

    def _lattice(self, entries: tuple[tuple[int, Expr, int], ...], evidence: tuple[Sum | None, ...]) -> None:
        from layoutalg.verify.trusted.lattice import short_solution

        if not all(type(stride) is type(reach) is int for stride, _, reach in entries):
            raise InvalidStep("strides and reaches must be integers")
        self._require(lattice_premises(entries), evidence)
        if short_solution([e[0] for e in entries], [e[2] for e in entries], self.budget) is not None:
            raise InvalidStep("the strides meet")
        self._assume(*(equal(term, 0) for _, term, _ in entries))

    def _solve(self, step: Solve) -> None:
        from layoutalg.expr.smtlib import Encoding, Problem
        from layoutalg.expr.solver import COUNTED_TACTIC, solve

        if step.xor_bits not in range(MAX_XOR_BITS + 1):
            raise InvalidStep(f"an xor is encoded in at most {MAX_XOR_BITS} bits")
        problem = Problem(self.facts, Encoding(step.fresh_digits, step.xor_bits, step.is_linear))
        if problem.text != step.smtlib:
            raise InvalidStep("the SMT-LIB text does not state what is left to show")
        # Earlier releases found their proofs with the default tactic, so the two take turns.
        for units, tactic in product((BRIEF, 10 * BRIEF, math.inf), (COUNTED_TACTIC, "default")):
            allowance = self.budget.allow(min(units, self.budget.remaining / 2))
            if (answer := solve(problem, allowance, tactic)) != "unknown":
                break
        else:
            raise Exhausted(" ".join(allowance.stops))
        if answer != "unsat":
            raise InvalidStep("z3 finds a solution")
        self.is_closed = True


def lattice_premises(entries: Iterable[tuple[int, Expr, int]]) -> list[Condition]:
    ranges = [test for _, term, reach in entries for test in (term <= reach, term >= -reach)]
    return [equal(total(term * stride for stride, term, _ in entries), 0), *ranges]


def constant_bound(literal: Literal) -> tuple[Atom, int, int] | None:
    """(atom, 1, minimum) or (atom, -1, maximum), if the literal says just that."""
    terms = literal.expr.terms
    if literal.relation != ">=" or len(terms) != 1 + (() in terms):
        return None
    monomial = next(monomial for monomial in terms if monomial)
    if len(monomial) != 1 or abs(sign := terms[monomial]) != 1:
        return None
    return monomial[0], sign, -sign * terms.get((), 0)


def is_plainly_nonnegative(p: Expr, minimum: Mapping[Atom, int]) -> bool:
    """Measure each atom from its minimum, and read the signs. Lemmas `product` and `least_product`."""
    at_corner = 0
    shifted: set[Atom] = set()
    for monomial, coefficient in p.terms.items():
        try:
            least = [minimum[atom] for atom in monomial]
        except KeyError:
            return False
        at_corner += coefficient * math.prod(least)
        if coefficient < 0 or (least and min(least) < 0):
            shifted.update(monomial)
    if at_corner < 0 or not shifted:
        return at_corner >= 0
    rising = [set(monomial) for monomial, coefficient in p.terms.items() if coefficient > 0]
    if not all(any(r.issuperset(m) for r in rising) for m, c in p.terms.items() if c < 0 and m):
        return False  # saves the expansion
    terms = p.terms
    atoms = {atom for monomial in terms for atom in monomial}
    for atom in sorted(atoms, key=lambda atom: (atom in shifted, atom.key)):  # the same in every process
        # An atom met only in terms that grow with it is least at its minimum, and needs no expansion.
        terms = _measured_from(terms, atom, minimum[atom], stays=atom in shifted)
        if len(terms) > MAX_EXPANDED_TERMS:
            return False
    return all(coefficient >= 0 for coefficient in terms.values())


def _measured_from(terms: dict[Monomial, int], atom: Atom, least: int, stays: bool) -> dict[Monomial, int]:
    """The terms with `atom + least` for the atom, or with just `least` unless it stays."""
    result: dict[Monomial, int] = {}
    for monomial, coefficient in terms.items():
        power = monomial.count(atom)
        first = monomial.index(atom) if power else 0
        for kept in range(power + 1 if stays else 1):
            lower = monomial[: first + kept] + monomial[first + power :]
            result[lower] = result.get(lower, 0) + coefficient * math.comb(power, kept) * least ** (
                power - kept
            )
    return {monomial: coefficient for monomial, coefficient in result.items() if coefficient}
