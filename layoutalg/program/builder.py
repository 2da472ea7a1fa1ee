"""Building a program, one statement at a time. Every front end drives this; none makes a `Program` itself.

>>> builder = Builder("gfx942", [])
>>> with builder.when(ir.THREAD.expr < 32):
...     builder.add(ir.Barrier(TRUE, Place("kernel.cpp", 7)))
>>> builder.program("half", (1, 1, 1), 64).body
(Barrier(guard=thread <= 31, place=Place(file='kernel.cpp', line=7), is_bare=False),)
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, Condition
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Substitution, Symbol
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.rewrite import Rewriter
from layoutalg.program.wellformed import require_well_formed
from layoutalg.targets.gpus import get_target

Made = TypeVar("Made", bound=ir.Simple)


class Builder:
    def __init__(self, target: str, arguments: Sequence[ir.Buffer]) -> None:
        self.target, self.wave_size = target, get_target(target).wave_size
        self.buffers = list(arguments)
        self.body: list[ir.Statement] = []
        self.guard = TRUE
        self.loop_count = 0

    def allocate(self, size: Size, dtype: str, name: str | None, place: Place) -> ir.Buffer:
        """LDS, of which each block has its own."""
        taken = [buffer.name for buffer in self.buffers]
        if name is None:
            name = next(n for n in ("lds", *(f"lds{k + 2}" for k in range(len(taken)))) if n not in taken)
        elif not isinstance(name, str) or name in taken:
            raise LayoutError(f"{place}: {name!r} must be a string and none of {', '.join(taken)}")
        if isinstance(size, int) and size < 0:
            raise LayoutError(f"{place}: the size of LDS cannot be negative, as {size} is")
        self.buffers.append(ir.Buffer(name, dtype, True, size))
        return self.buffers[-1]

    def add(self, statement: Made) -> Any:
        """Appends the statement, under the guard if it has an effect. Returns the tile that it leaves."""
        if isinstance(statement, ir.Access | ir.Barrier | ir.Wait | ir.Narrowing | ir.Obligation):
            statement = dataclasses.replace(statement, guard=self.guard & statement.guard)
        self.body.append(statement)
        return ir.Register.of(statement) if isinstance(statement, ir.Source) else None

    def named(self, value: ir.Value, lengths: tuple[int, ...], place: Place) -> ir.Register:
        """The value as a register, so that reading several of its elements does not compute it again."""
        return value if isinstance(value, ir.Register) else self.add(ir.Assign(lengths, value, place))

    def chosen(self, new: ir.Value, old: ir.Value) -> ir.Value:
        """What a variable holds once it is assigned here."""
        return ir.Selected(self.guard, (new, old))  # even if always: a loop's rounds must look alike

    @contextmanager
    def when(self, condition: Condition) -> Iterator[None]:
        outer, self.guard = self.guard, self.guard & condition
        try:
            yield
        finally:
            self.guard = outer

    def new_counter(self) -> Symbol:
        self.loop_count += 1
        return Symbol.index(f"loop{self.loop_count - 1}")

    def begin_body(self) -> list[ir.Statement]:
        """Collects what follows apart, until `end_body` is given the result."""
        outer, self.body = self.body, []
        return outer

    def end_body(self, outer: list[ir.Statement]) -> tuple[ir.Statement, ...]:
        inner, self.body = self.body, outer
        return tuple(inner)

    def add_loop(
        self,
        counter: Symbol,
        count: Size,
        body: Sequence[ir.Statement],
        carried: Mapping[ir.Carried, ir.Value],
        place: Place,
    ) -> dict[ir.Carried, ir.Value]:
        """Returns what each tile is after the loop. One that no round changes is not carried."""
        same = {tile: tile.initial for tile, value in carried.items() if _is_just(value, tile)}
        changing = tuple((tile, value) for tile, value in carried.items() if tile not in same)
        loop = Rewriter(Substitution({}), same).statement(
            ir.Loop(counter, count, tuple(body), place, changing)
        )
        self.body.append(loop)
        return same | {old: ir.Register.of(new) for (old, _), (new, _) in zip(changing, loop.carried)}

    def program(self, name: str, grid: tuple[Size, Size, Size], block: int, **more: Any) -> ir.Program:
        """`more` are further fields of the program, such as its specifications."""
        fields: dict[str, Any] = {"expectations": (), "assumptions": (), "host_check": None, **more}
        buffers, body = tuple(self.buffers), tuple(self.body)
        program = ir.Program(name, grid, block, self.wave_size, buffers, body, target=self.target, **fields)
        require_well_formed(program)
        return program


def _is_just(value: ir.Value, tile: ir.Carried) -> bool:
    return isinstance(value, ir.Register) and value.source is tile and value.ys == ir.Register.of(tile).ys
