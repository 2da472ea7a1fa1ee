"""The 32-bit condition: a requirement for bounded sizes, and else a limit, since some size overflows."""

import contextlib

from layoutalg.checks.session import Session
from layoutalg.expr.budget import LONG, Exhausted
from layoutalg.expr.conditions import all_of, any_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import find_sizes
from layoutalg.verify.search.decide import at_smallest_sizes, size_limit
from layoutalg.verify.trusted.claims import Question

_NAME = "fits_index_type"
_HUGE = 2**63


def require_fit(session: Session, fit: Question, signs: Question, seek_limit: bool = True) -> None:
    """`signs` is the part of `fit` that no limit on the sizes can repair."""
    if _NAME in session.required or not _is_unbounded(session, fit):
        session.require(fit, _NAME)
        return
    if not all(claim.is_trivial for claim in signs.claims) and not session.require(signs, _NAME):
        return
    limit = (
        size_limit(fit, session.budget.allow(2 * LONG * session.budget.scale, 0.5)) if seek_limit else None
    )
    if limit is not None:
        session.state(_NAME, "limit", None, f"{fit.text} if {limit}")
        return
    if not (verdict := session.decide(at_smallest_sizes(fit, session.budget), repair=False)):
        session.record(_NAME, verdict, f"{fit.text}, at least at the smallest sizes")
    else:
        advice = "Check the largest sizes that you use: fill them in, or assume a bound on each."
        session.state(_NAME, "limit", None, f"{fit.text} only up to some size", advice)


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
