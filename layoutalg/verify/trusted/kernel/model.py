"""A program as the claims about it see it: its assumptions, and where each statement stands."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from layoutalg.expr.assumptions import by_name, merge_assumptions
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import Condition, at_least
from layoutalg.expr.terms import Symbol, as_expr, entries_in
from layoutalg.program import ir
from layoutalg.program.rewrite import all_atoms, sizes_among, values_of
from layoutalg.verify.trusted.claims import Variable


class Model:
    """Stating claims spends the budget, since n accesses to LDS can give n**3 terms."""

    def __init__(self, program: ir.Program, budget: Budget) -> None:
        self.program, self.budget, self.accesses = program, budget, program.accesses()
        self.loops_around = dict(program.statements())
        self.position = {statement: number for number, statement in enumerate(self.loops_around)}
        self._mapped: dict[Any, Any] = {check: m.grid for m in program.block_maps for check in m.checks}
        self.cache: dict[Any, Any] = {}  # most claims speak of the same few elements, whose walks are costly
        atoms = all_atoms(program)
        self.has_entries = bool(entries_in(atoms))
        self.assumptions = _assumptions(program)
        sizes = sizes_among(atoms).union(*(fact.symbols for fact in self.assumptions))
        self.symbols: tuple[Symbol, ...] = tuple(by_name(sizes).values())

    @cached_property
    def is_async(self) -> bool:
        return any(access.is_async for access in self.accesses)

    @cached_property
    def computes(self) -> bool:
        """Whether it does arithmetic of its own, by which different steps can give one value."""
        parts = [part for each in self.loops_around for v in values_of(each) for part in ir.parts_of(v)]
        is_arithmetic = any(isinstance(part, ir.Computed | ir.Integer) for part in parts)
        return is_arithmetic or bool(self.all_of_kind(ir.MatrixMultiply))

    @cached_property
    def types(self) -> list[str]:
        """Those that values pass through."""
        values = [part for each in self.loops_around for v in values_of(each) for part in ir.parts_of(v)]
        typed = [*values, *(access.buffer for access in self.accesses)]
        return sorted({each.dtype for each in typed if hasattr(each, "dtype")})

    def all_of_kind(self, kind: Any) -> list[Any]:
        return [statement for statement in (*self._mapped, *self.loops_around) if isinstance(statement, kind)]

    @cached_property
    def carriers(self) -> dict[ir.Carried, tuple[ir.Loop, ir.Value]]:
        """For each carried tile: its loop, and what it becomes at the end of a round."""
        return {tile: (loop, value) for loop in self.all_of_kind(ir.Loop) for tile, value in loop.carried}

    def ranges(self, statement: ir.Statement) -> tuple[Variable, ...]:
        """The program's own symbols for every block, thread and round that reaches the statement."""
        ranges = self.ranges_in(self.loops_around.get(statement, ()))
        grid = self._mapped.get(statement, self.program.grid)
        return (*(Variable(axis, as_expr(length)) for axis, length in zip(ir.BLOCK, grid)), *ranges[3:])

    def ranges_in(self, loops: tuple[ir.Loop, ...]) -> tuple[Variable, ...]:
        ranges = [*zip(ir.BLOCK, self.program.grid), (ir.THREAD, self.program.block)]
        ranges += [(loop.counter, loop.count) for loop in loops]
        return tuple(Variable(symbol, as_expr(length)) for symbol, length in ranges)

    def stores_to(self, buffer: ir.Buffer) -> list[ir.Access]:
        return [access for access in self.accesses if access.op != "load" and access.buffer == buffer]

    def retyped_stores(self, buffer: ir.Buffer) -> list[ir.Access]:
        """The stores to the same LDS, as another type."""
        stores = [access for access in self.accesses if access.op != "load" and access.buffer != buffer]
        return [access for access in stores if access.buffer.name == buffer.name]

    def unassumed(self, access: ir.Access) -> list[Condition]:
        """What the access's view needs of the sizes, beyond the assumptions."""
        needs = (*access.descriptor.existence(), *access.descriptor.assumptions)
        return [] if self.program.assumes_every_view else [n for n in needs if n not in self.assumptions]


def _assumptions(program: ir.Program) -> tuple[Condition, ...]:
    if not program.assumes_every_view:
        return program.assumptions
    lengths = [*program.grid, *(length for spec in program.expectations for length in spec.lengths)]
    return merge_assumptions(
        program.assumptions,
        *(access.descriptor.existence() for access in program.accesses()),
        [at_least(length, 0) for length in lengths],
    )
