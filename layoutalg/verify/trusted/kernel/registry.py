"""Turning a function that states claims about a program into a question that a certificate can name."""

import dataclasses
import functools
from collections.abc import Callable

from layoutalg.expr.conditions import Condition, Literal, all_of, conjuncts
from layoutalg.expr.evaluate import Intervals
from layoutalg.verify.trusted.claims import Claim, Question
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.tables import without_entries

Stated = tuple[str, list[Claim]]
PROGRAM_PROPERTIES: dict[str, Callable[..., Question]] = {}


def program_property(state: Callable[..., Stated]) -> Callable[..., Question]:
    """`state` takes a model and whole numbers; an access is given by its place in `accesses`."""

    @functools.wraps(state)
    def ask(model: Model, *arguments: int) -> Question:
        if (key := (state, arguments)) not in model.cache:
            text, claims = state(model, *arguments)
            if model.has_entries:
                claims = [without_entries(claim, model.program) for claim in claims]
            needed = tuple(claim for claim in map(_without_plain_bounds, claims) if not claim.is_trivial)
            setting = model.assumptions, model.symbols
            model.cache[key] = Question(state.__name__, (model.program,), arguments, text, needed, *setting)
        question: Question = model.cache[key]
        return question

    PROGRAM_PROPERTIES[state.__name__] = ask
    return ask


def _without_plain_bounds(claim: Claim) -> Claim:
    """Drops the parts of the goal that interval arithmetic shows from the variables' ranges alone."""
    ranges = {symbol: (0, max(n.constant - 1, 0)) for symbol, n in claim.variables if n.constant is not None}
    enclose = Intervals(ranges)

    def is_plain(part: Condition) -> bool:
        if not isinstance(part, Literal) or part.relation != ">=" or not part.symbols <= ranges.keys():
            return False
        return enclose(part.expr)[0] >= 0

    return dataclasses.replace(claim, goal=all_of(p for p in conjuncts(claim.goal) if not is_plain(p)))
