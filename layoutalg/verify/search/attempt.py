"""A proof under construction: a sequent, the steps taken on it, and what was tried already."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Mapping

from layoutalg.expr.budget import Exhausted
from layoutalg.expr.conditions import FALSE, Condition, Literal, equal
from layoutalg.expr.polynomials import Abbreviation
from layoutalg.expr.terms import Atom, Expr, Operation, Substitution, Symbol, by_key
from layoutalg.verify.search.samples import Samples
from layoutalg.verify.search.signs import Signs, Strides
from layoutalg.verify.trusted.rules import RULES
from layoutalg.verify.trusted.sequent import Abbreviate, Apply, Define, Replace, Sequent, Split, Step, Sum

FULL_EFFORT = 8000  # steps and tries, over all branches


class GaveUp(Exhausted):
    """The effort is spent; rewriting is not known to end by itself."""


class Attempt:
    def __init__(self, sequent: Sequent, hints: Iterable[Condition] = (), effort: int = FULL_EFFORT) -> None:
        self.sequent = sequent
        self.steps: list[Step] = []
        self.hints = [literal for hint in hints for literal in hint.literals()]
        self.terms: list[Expr] = []  # kept up to date with every replacement
        self.coordinates: list[Expr] = []  # likewise, until they have been given names
        self.may_name = True  # off when `terms` must come out in the caller's own symbols
        self.tried: set[tuple[str, object]] = set()
        self.missed_premises: list[Condition] = []  # each is worth a case split
        self.multiples: dict[Expr, Expr] = {}  # products of sizes, as `8*k` for `X*C`
        self._counter, self._effort = itertools.count(), effort
        self._strides: dict[Literal, Strides | None] = {}
        self._samples = Samples()
        self._signs: Signs | None = None

    @property
    def signs(self) -> Signs:
        if self._signs is None:
            self._signs = Signs(self.sequent, self._strides, self._samples, self._spend)
        return self._signs

    def first_time(self, tactic: str, subject: object) -> bool:
        before = len(self.tried)
        self.tried.add((tactic, subject))
        return len(self.tried) > before

    def forget(self, *tactics: str) -> None:
        self.tried = {entry for entry in self.tried if entry[0] not in tactics}

    def operations(self) -> list[Operation]:
        """Every operation in play: those on sizes first, and inner ones before outer."""
        atoms: set[Atom] = set().union(*(fact.atoms for fact in self.sequent.facts))
        atoms.update(*(term.atoms for term in self.terms))
        found = [atom for atom in atoms if isinstance(atom, Operation)]
        return sorted(sorted(found, key=by_key), key=lambda atom: atom.has_index)

    @property
    def is_spent(self) -> bool:
        return next(self._counter) > self._effort

    def _spend(self) -> None:
        self.sequent.budget.spend(10 + len(self.sequent.literals) // 6)
        if self.is_spent:
            raise GaveUp

    def take(self, step: Step) -> None:
        self._spend()
        self.sequent.take(step)
        self.steps.append(step)
        self._signs = None

    def evidence(self, premises: Iterable[Condition]) -> tuple[Sum | None, ...] | None:
        premises = list(premises)
        if any(premise is FALSE for premise in premises):
            return None
        found: list[Sum | None] = []
        for premise in premises:
            if self.sequent.knows(premise):
                found.append(None)
            elif isinstance(premise, Literal) and premise.relation == ">=":
                found.append(self.signs.show(premise.expr))
                if found[-1] is None:
                    return None
            else:
                return None
        return tuple(found)

    def can_show(self, *premises: Condition) -> bool:
        return self.evidence(premises) is not None

    def apply(self, rule: str, *terms: Expr) -> bool:
        """Take the rule's step if its premises can be shown."""
        evidence = self.evidence(RULES[rule](*terms)[0])
        if evidence is not None:
            self.take(Apply(rule, terms, evidence))
        return evidence is not None

    def establish(self, literal: Condition) -> bool:
        """Make a literal a fact, if it can be shown."""
        if not isinstance(literal, Literal):
            return literal is not FALSE
        if literal in self.sequent.literals:
            return True
        p = literal.expr
        if literal.relation == "!=":
            return self.apply("nonzero", p) or self.apply("nonzero", -p)
        rule = {">=": "bound", "==": "squeeze"}.get(literal.relation)
        return rule is not None and self.apply(rule, p)

    def replace(self, images: Mapping[Atom, Expr]) -> bool:
        """Replace atoms by what they are known to equal. False if that changes nothing."""
        pairs = tuple(
            (atom, image)
            for atom, image in images.items()
            if atom not in image.atoms and self.sequent.knows(equal(atom.expr, image))
        )
        if pairs and not self.sequent.is_closed:
            self.take(Replace(pairs))
            change = Substitution(dict(pairs))
            self._follow(change)
            # Its facts went with it, so an atom that comes back must be worked on again.
            self.tried = {entry for entry in self.tried if entry[1] not in change.replaced}
        return bool(pairs) or self.sequent.is_closed

    def abbreviate(self, long: Expr, short: Expr) -> None:
        self.take(Abbreviate(long, short))
        self._follow(Abbreviation(long, short))
        self.tried.add(("keep", equal(long, short)))

    def _follow(self, change: Substitution) -> None:
        self.hints = [test for hint in self.hints for test in hint.substitute(change).literals()]
        self.missed_premises = [premise.substitute(change) for premise in self.missed_premises]
        self.terms = list(map(change, self.terms))
        self.coordinates = list(map(change, self.coordinates))
        self._samples = self._samples.copy()
        self.tried |= {
            ("keep", fact.substitute(change))
            for tactic, fact in self.tried
            if tactic == "keep" and isinstance(fact, Condition)
        }

    def name(self, term: Expr) -> Expr:
        name = f"#{next(self._counter)}"
        symbol = Symbol.index(name) if term.has_index else Symbol.size(name, None)
        self.take(Define(symbol, term))
        return symbol.expr

    def overlook(self, facts: Iterable[Literal]) -> None:
        """Keep facts out of the search for signs, where they would only lead astray."""
        self._strides.update(dict.fromkeys(facts))

    def branch(self, case: Literal) -> Attempt:
        other = copy.copy(self)
        other.sequent, other.steps, other._signs = self.sequent.branch(case), [], None
        other.tried, other.missed_premises = set(self.tried), list(self.missed_premises)
        other.hints, other._samples = list(self.hints), self._samples.copy()
        return other

    def close_branch(self, case: Literal, branch: Attempt) -> None:
        self.sequent.close_branch(case, branch.sequent)
        self.steps.append(Split(case, tuple(branch.steps)))
        self._signs = None
