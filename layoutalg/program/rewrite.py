"""Walks over a program that rebuild it, or list what it mentions."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import merge_assumptions
from layoutalg.expr.conditions import FALSE, TRUE, Condition
from layoutalg.expr.sizes import as_size
from layoutalg.expr.terms import Atom, Expr, Substitution, Symbol
from layoutalg.layout.descriptor import TensorDescriptor, make_naive_tensor_descriptor_packed
from layoutalg.program import ir

_VALUE_FIELDS = ("operand", "operands")


def fields_of(node: Any) -> dict[str, Any]:
    return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}


def _rebuilt(value: ir.Value, operands: list[ir.Value], change: Callable[[Any], Any]) -> ir.Value:
    own = {name: change(field) for name, field in fields_of(value).items() if name not in _VALUE_FIELDS}
    if operands:
        own |= {"operand": operands[0]} if hasattr(value, "operand") else {"operands": tuple(operands)}
    return type(value)(**own)


def at_ys(value: ir.Value, ys: Sequence[Expr]) -> ir.Value:
    """The value's element at another Y index."""
    return Rewriter(Substitution(dict(zip(ir.y_symbols(len(ys)), ys))))(value)  # type: ignore[no-any-return]


class Rewriter:
    """Substitutes in statements, given in source order, and in values.

    A tile in `inlined` gives way to that value wherever it is read. `buffers` replace their namesakes.
    """

    def __init__(
        self,
        replace: Substitution,
        inlined: Mapping[Any, ir.Value] | None = None,
        buffers: Sequence[ir.Buffer] = (),
    ) -> None:
        self._replace, self._inlined = replace, inlined or {}
        self._buffers = {buffer.name: buffer for buffer in buffers}
        self._images: dict[Any, Any] = {}

    def __call__(self, node: Any) -> Any:
        if isinstance(node, Expr):
            return self._replace(node)
        if isinstance(node, Condition):
            return node.substitute(self._replace)
        if type(node) is tuple:
            return tuple(map(self, node))
        if isinstance(node, ir.Value):
            return ir.fold(node, self._value)
        if isinstance(node, ir.Buffer):
            return self._buffers.get(node.name) or dataclasses.replace(node, size=self._size(node.size))
        if isinstance(node, ir.Source):  # where it is read; `statement` rewrites it where it stands
            return self._images.get(node, node)
        return node

    def _size(self, size: Any) -> Any:
        """What was symbolic stays a run-time value to CK, so that vector widths stay too."""
        if isinstance(size, tuple):
            return tuple(map(self._size, size))
        return as_size(self._replace(size), "a size") if isinstance(size, Expr) else size

    def _value(self, value: ir.Value, operands: list[ir.Value]) -> ir.Value:
        if value not in self._images:
            if isinstance(value, ir.Register) and value.source in self._inlined:
                self._images[value] = at_ys(self._inlined[value.source], self(value.ys))
            else:
                self._images[value] = _rebuilt(value, operands, self)
        return self._images[value]  # type: ignore[no-any-return]

    def statement(self, old: Any, is_conditional: bool = False) -> Any:
        fields = fields_of(old)
        if isinstance(old, ir.Loop):
            for tile, _ in old.carried:
                self.statement(tile)
            count = self._size(old.count)
            is_conditional |= isinstance(count, Expr) or count < 1
            body = tuple(self.statement(each, is_conditional) for each in old.body)
            return ir.Loop(old.counter, count, body, old.place, self(old.carried))
        sized = {"lengths", "count", "low", "high"}
        fields = {name: (self._size if name in sized else self)(field) for name, field in fields.items()}
        if isinstance(old, ir.Access) and self._replace.replaced.difference(ir.BLOCK):
            fields |= self._view(old, is_conditional or old.guard is not TRUE)
        self._images[old] = type(old)(**fields)
        return self._images[old]

    def _view(self, access: ir.Access, may_be_unused: bool) -> dict[str, Any]:
        d = access.descriptor
        try:
            for fact in (fact for fact in d.assumptions if self(fact) is FALSE):
                raise LayoutError(f"{access.place}: these sizes break the view's assumption {fact}")
            return {"descriptor": d._rebuilt(self._replace, merge_assumptions(self(d.assumptions)))}
        except LayoutError:
            if not may_be_unused:
                raise
            # It cannot be built at these sizes, which is no fault unless it is used: the assumption says so.
            stand_in = make_naive_tensor_descriptor_packed([0] * len(d.top))
            return {"descriptor": dataclasses.replace(stand_in, assumptions=(FALSE,))}


def substituted(program: ir.Program, replace: Substitution) -> ir.Program:
    rewrite = Rewriter(replace)
    lists = ("body", "expectations", "definitions", "entry_ranges")
    grid = rewrite._size(program.grid)
    statement = partial(rewrite.statement, is_conditional=0 in grid)
    return dataclasses.replace(
        program,
        grid=grid,
        tiling=None,
        buffers=rewrite(program.buffers),
        assumptions=merge_assumptions(rewrite(program.assumptions)),
        host_check=rewrite(program.host_check),
        block_maps=tuple(
            ir.BlockMap(
                rewrite._size(each.grid), rewrite(each.ids), tuple(map(rewrite.statement, each.checks))
            )
            for each in program.block_maps
        ),
        **{name: tuple(map(statement, getattr(program, name))) for name in lists},  # type: ignore[arg-type]
    )


def values_of(statement: Any) -> list[ir.Value]:
    """Those that a statement or a specification computes."""
    if isinstance(statement, ir.Loop):
        return [value for tile, following in statement.carried for value in (tile.initial, following)]
    return [field for field in fields_of(statement).values() if isinstance(field, ir.Value)]


def _expressions(node: Any) -> Iterator[Expr | Condition]:
    if isinstance(node, Expr | Condition):
        yield node
    elif isinstance(node, ir.Buffer):
        yield from _expressions(node.size)
    elif isinstance(node, TensorDescriptor):
        yield from _expressions((node.assumptions, *(step.transform.arguments for step in node.steps)))
    elif type(node) is tuple:
        for item in node:
            yield from _expressions(item)


def expressions_of(node: Any) -> Iterator[Expr | Condition]:
    """Those of one statement or value, without the statements or values inside it."""
    stored = (field for field in dataclasses.fields(node) if not field.kw_only)  # as in a certificate
    return _expressions(tuple(getattr(node, field.name) for field in stored))


def atoms_of(node: Any) -> frozenset[Atom]:
    return frozenset().union(*(each.atoms for each in expressions_of(node)))


def _atoms_under(nodes: Sequence[Any]) -> frozenset[Atom]:
    parts = {part: None for node in nodes for value in values_of(node) for part in ir.parts_of(value)}
    return frozenset().union(*map(atoms_of, [*nodes, *parts]))


def body_atoms(program: ir.Program) -> frozenset[Atom]:
    outer = _expressions((program.grid, program.buffers))
    return _atoms_under([statement for statement, _ in program.statements()]).union(*(e.atoms for e in outer))


def all_atoms(program: ir.Program) -> frozenset[Atom]:
    """Those of the body, the specifications, the assumptions, the host check and the block maps."""
    maps = [part for each in program.block_maps for part in (each, *each.checks)]
    others = _atoms_under([*program.specifications, *program.entry_ranges, *maps])
    return body_atoms(program) | others | atoms_of(program)


def sizes_among(atoms: frozenset[Atom]) -> frozenset[Symbol]:
    return frozenset(atom for atom in atoms if isinstance(atom, Symbol) and not atom.has_index)
