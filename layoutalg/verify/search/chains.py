"""Short cuts for long chains of pads and slices, whose claims hold hundreds of bounds that are much alike.

The tactics look at every fact again after each step, and so would take quadratic time on each such claim.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import Condition, Literal, conjuncts, equal
from layoutalg.expr.terms import ZERO, Atom, Expr, Symbol, by_key
from layoutalg.verify.search.samples import Samples
from layoutalg.verify.search.signs import Signs
from layoutalg.verify.trusted.claims import Claim, in_range
from layoutalg.verify.trusted.sequent import (
    Apply,
    Define,
    Replace,
    Sequent,
    Step,
    Sum,
    is_plainly_nonnegative,
)

MANY = 12  # bounds of one kind
_FEW_HINTS = 4


def is_of_a_chain(claim: Claim) -> bool:
    """Hints tell it best, since each claim about a layout has one for each dimension."""
    tests = claim.hints[: 2 * MANY] if len(claim.hints) > _FEW_HINTS else conjuncts(claim.goal)[: 4 * MANY]
    kinds = [
        _kind(test) for part in tests for test in part.literals() if not any(a.depth for a in test.atoms)
    ]
    return any(kinds.count(kind) >= MANY for kind in set(kinds))


def _kind(test: Literal) -> object:
    return test.relation, frozenset((monomial, c > 0) for monomial, c in test.expr.terms.items() if monomial)


def _implies(a: Literal, b: Literal) -> bool:
    gap = b.expr - a.expr
    least: dict[Atom, int] = {symbol: symbol.minimum for symbol in gap.symbols if symbol.minimum is not None}
    return is_plainly_nonnegative(gap, least)


@lru_cache(maxsize=4)  # each claim of a chain comes with the same facts
def thinned(conditions: tuple[Condition, ...]) -> Sequence[Condition]:
    """If they are many, without the bounds that another of their kind implies, as `N >= 2` does `N >= 1`."""
    if len(conditions) <= 2 * MANY:
        return conditions
    strongest: dict[object, Literal] = {}
    kept = dict.fromkeys(conditions)
    for test in [test for test in kept if isinstance(test, Literal) and test.relation == ">="]:
        rival = strongest.setdefault(kind := _kind(test), test)
        if rival is not test and _implies(rival, test):
            del kept[test]
        elif rival is not test and _implies(test, rival):
            del kept[rival]
            strongest[kind] = test
    return tuple(kept)


def _evidence(sequent: Sequent, tests: Iterable[Condition]) -> dict[Expr, Sum] | None:
    """For all the tests, from the facts as they are now."""
    signs, found = Signs(sequent, {}, Samples(), lambda: sequent.budget.spend(10)), {}
    for test in tests:
        if not isinstance(test, Literal) or test.relation != ">=" or (shown := signs.show(test.expr)) is None:
            return None
        found[test.expr] = shown
    return found


def by_ranges(claim: Claim, facts: Sequence[Condition], budget: Budget) -> list[Step] | None:
    """Shows a short goal without what is given. No step rests on another, so replay may have more facts."""
    goals = conjuncts(claim.goal)
    if len(goals) >= MANY:
        return None
    sequent = Sequent([*thinned(tuple(facts)), in_range(claim.variables)], budget)
    if (found := _evidence(sequent, goals)) is None:
        return None
    steps: list[Step] = [Apply("bound", (p,), (shown,)) for p, shown in found.items()]
    for step in steps:
        sequent.take(step)
    return steps if all(goal in sequent.literals for goal in goals) else None


def all_at_once(sequent: Sequent) -> list[Step] | None:
    """Closes the sequent by denying each bound in its longest clause.

    The clause would be rebuilt for each. So they are shown with a name for 0 added, which hides them from it,
    until one replacement drops that name and, by renaming a symbol of the clause, has it read once more.
    """
    if sequent.is_closed or not sequent.clauses:
        return [] if sequent.is_closed else None
    clause = max(sequent.clauses, key=lambda clause: len(clause.parts))
    if (found := _evidence(sequent, (~part for part in clause.parts))) is None:
        return None
    old = min(clause.symbols, key=by_key)
    zero, new = Symbol.size("#zero", None), Symbol("#same", None, old.has_index)
    is_zero = equal(zero.expr, 0)
    assert isinstance(is_zero, Literal)
    steps: list[Step] = [Define(zero, ZERO), Define(new, old.expr)]
    for p, (scale, parts) in found.items():
        steps.append(Apply("bound", (p + zero.expr,), (Sum(scale, (*parts, (scale, is_zero))),)))
    steps.append(Replace(((zero, ZERO), (old, new.expr))))
    for step in steps:
        sequent.take(step)
    return steps if sequent.is_closed else None
