"""The 32-bit condition: a requirement for bounded sizes, and else a limit, since some size overflows."""

import contextlib
import itertools

from layoutalg.checks.session import Session
from layoutalg.checks.worst_case import sufficient_sizes
from layoutalg.expr.budget import LONG, Exhausted
from layoutalg.expr.conditions import Condition, all_of, any_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import find_sizes
from layoutalg.expr.terms import Operation, Symbol, by_key
from layoutalg.verify.search.decide import at_smallest_sizes, size_limit
from layoutalg.verify.trusted.claims import Question

_NAME = "fits_index_type"
_HUGE = 2**63
_MOST_SIZES_FOR_THE_PROVER = 3


def require_fit(session: Session, fit: Question, signs: Question, is_launch: bool = False) -> None:
    """`signs` is the part of `fit` that no limit on the sizes can repair."""
    if _NAME in session.required or not _is_unbounded(session, fit):
        session.require(fit, _NAME)
        return
    if not all(claim.is_trivial for claim in signs.claims) and not session.require(signs, _NAME):
        return
    if (limit := _limit(session, fit, signs, is_launch)) is not None:
        session.state(_NAME, "limit", None, f"{fit.text} if {_worded(limit, fit)}")
        return
    if not (verdict := session.decide(at_smallest_sizes(fit, session.budget), repair=False)):
        session.record(_NAME, verdict, f"{fit.text}, at least at the smallest sizes")
    else:
        advice = "Check the largest sizes that you use: fill them in, or assume a bound on each."
        session.state(_NAME, "limit", None, f"{fit.text} only up to some size", advice)


def _limit(session: Session, fit: Question, signs: Question, is_launch: bool) -> Condition | None:
    """The prover's limit is the tighter, but for a launch it takes longer than the rest of the check."""

    def by_intervals() -> Condition | None:
        budget = session.briefly()
        limit = sufficient_sizes(fit.claims, fit.facts, budget, proved=signs.claims)
        if limit is None or not limit.atoms:
            return None
        with contextlib.suppress(Exhausted):  # one that the smallest sizes miss could hide a fault
            sizes = find_sizes(fit.symbols, fit.facts, budget)
            return limit if not isinstance(sizes, str) and Evaluator(sizes).holds(limit) else None
        return None

    def by_prover() -> Condition | None:
        if is_launch and len(fit.symbols) > _MOST_SIZES_FOR_THE_PROVER:
            return None
        return size_limit(fit, session.budget.allow(2 * LONG * session.budget.scale, 0.5))

    first, second = (by_intervals, by_prover) if is_launch else (by_prover, by_intervals)
    return limit if (limit := first()) is not None else second()


def _worded(limit: Condition, fit: Question) -> str:
    """A length such as `(H - Y) // S + 1` is named, since its products are long once multiplied out."""
    taken = {symbol.name for symbol in fit.symbols}
    names = (name for name in map("n{}".format, itertools.count(1)) if name not in taken)
    name, meanings = next(names), []
    quotients = [a for a in limit.atoms if isinstance(a, Operation) and (a.operator, a.depth) == ("//", 1)]
    for atom in sorted(quotients, key=by_key):
        short = limit.substitute({atom: Symbol.size(name).expr - 1})
        meaning = f"{name} = {atom} + 1"
        if len(f"{short} and {meaning}") < len(str(limit)):
            limit, name = short, next(names)
            meanings.append(meaning)
    return f"{limit}, where {' and '.join(meanings)}" if meanings else str(limit)


def _is_unbounded(session: Session, fit: Question) -> bool:
    """Only on evidence, since a wrong yes would turn a requirement into a limit."""
    symbols = [symbol for symbol in fit.symbols if any(symbol in claim.size_symbols for claim in fit.claims)]
    if not symbols:
        return False
    budget = session.budget.allow(LONG)
    with contextlib.suppress(Exhausted):
        sizes = find_sizes(fit.symbols, fit.facts, budget)
        if isinstance(sizes, str):
            return False
        for symbol in symbols:  # most often one size can simply grow
            grown = sizes | {symbol: max(sizes[symbol], 1) * _HUGE}
            if Evaluator(grown).holds(all_of(fit.facts)):
                return True
        huge = any_of((symbol.expr >= _HUGE) | (symbol.expr <= -_HUGE) for symbol in symbols)
        return not isinstance(find_sizes(fit.symbols, [*fit.facts, huge], budget), str)
    return False
