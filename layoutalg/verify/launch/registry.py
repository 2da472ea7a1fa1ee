"""Turning a function that states claims about a program into a question that a certificate can name."""

import functools
from collections.abc import Callable

from layoutalg.expr.conditions import at_least
from layoutalg.expr.sized import by_name, merge_assumptions
from layoutalg.program.ir import Program
from layoutalg.program.rewrite import size_symbols
from layoutalg.verify.claims import Claim, Question

Stated = tuple[str, list[Claim]]
PROGRAM_PROPERTIES: dict[str, Callable[..., Question]] = {}


def program_property(state: Callable[..., Stated]) -> Callable[..., Question]:
    """`state` takes a program and whole numbers; an access is given by its place in `accesses()`."""

    @functools.wraps(state)
    def ask(program: Program, *arguments: int) -> Question:
        text, claims = state(program, *arguments)
        lengths = [*program.grid, *(length for spec in program.expectations for length in spec.lengths)]
        assumptions = merge_assumptions(
            program.assumptions,
            *(access.descriptor.existence() for access in program.accesses()),
            [at_least(length, 0) for length in lengths],
        )
        symbols = by_name(size_symbols(program).union(*(fact.symbols for fact in assumptions)))
        needed = tuple(claim for claim in claims if not claim.is_trivial)
        return Question(
            state.__name__, (program,), arguments, text, needed, assumptions, tuple(symbols.values())
        )

    PROGRAM_PROPERTIES[state.__name__] = ask
    return ask
