"""Turning a function that states claims about a program into a question that a certificate can name."""

import dataclasses
import functools
from collections.abc import Callable

from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import by_name, merge_assumptions
from layoutalg.expr.conditions import Condition, Literal, all_of, at_least, conjuncts
from layoutalg.expr.evaluate import Intervals
from layoutalg.expr.terms import Symbol, entries_in
from layoutalg.program import ir
from layoutalg.program.ir import Program
from layoutalg.program.rewrite import all_atoms, sizes_among, values_of
from layoutalg.verify.trusted.claims import Claim, Question

Stated = tuple[str, list[Claim]]
PROGRAM_PROPERTIES: dict[str, Callable[..., Question]] = {}


def program_property(state: Callable[..., Stated]) -> Callable[..., Question]:
    """`state` takes a program and whole numbers; an access is given by its place in `accesses()`."""

    @functools.wraps(state)
    def ask(program: Program, *arguments: int) -> Question:
        if computes(program):
            raise LayoutError("a kernel that computes can be run, but not proved")
        text, claims = state(program, *arguments)
        needed = tuple(claim for claim in map(_without_plain_bounds, claims) if not claim.is_trivial)
        return Question(state.__name__, (program,), arguments, text, needed, *setting(program))

    PROGRAM_PROPERTIES[state.__name__] = ask
    return ask


def computes(program: Program) -> bool:
    statements = [statement for statement, _ in program.statements()]
    parts = [part for each in statements for value in values_of(each) for part in ir.parts_of(value)]
    return bool(
        program.definitions
        or program.entry_ranges
        or entries_in(all_atoms(program))
        or not all(isinstance(each, ir.Access | ir.Barrier | ir.Loop) for each in statements)
        or not all(isinstance(p, ir.Register | ir.Constant | ir.Converted | ir.Applied) for p in parts)
        or any(getattr(each, "carried", ()) or getattr(each, "is_async", False) for each in statements)
        or any(access.buffer not in program.buffers for access in program.accesses())
    )


@functools.lru_cache(maxsize=4)
def setting(program: Program) -> tuple[tuple[Condition, ...], tuple[Symbol, ...]]:
    """The assumptions, with those under which the launch exists at all, and the sizes."""
    lengths = [*program.grid, *(length for spec in program.expectations for length in spec.lengths)]
    assumptions = merge_assumptions(
        program.assumptions,
        *(access.descriptor.existence() for access in program.accesses()),
        [at_least(length, 0) for length in lengths],
    )
    symbols = by_name(sizes_among(all_atoms(program)).union(*(fact.symbols for fact in assumptions)))
    return assumptions, tuple(symbols.values())


def _without_plain_bounds(claim: Claim) -> Claim:
    """Drops the parts of the goal that interval arithmetic shows from the variables' ranges alone."""
    ranges = {symbol: (0, max(n.constant - 1, 0)) for symbol, n in claim.variables if n.constant is not None}
    enclose = Intervals(ranges)

    def is_plain(part: Condition) -> bool:
        if not isinstance(part, Literal) or part.relation != ">=" or not part.symbols <= ranges.keys():
            return False
        return enclose(part.expr)[0] >= 0

    return dataclasses.replace(claim, goal=all_of(p for p in conjuncts(claim.goal) if not is_plain(p)))
