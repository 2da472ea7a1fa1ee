"""The specification as labels see it: one formula over a few axes, and at most one sum."""

from __future__ import annotations

import math
from typing import NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, Condition, all_of, within
from layoutalg.expr.remainders import InDigits
from layoutalg.expr.terms import ONE, Expr, Substitution, Symbol, as_expr, entries_in
from layoutalg.program import ir
from layoutalg.program.rewrite import atoms_of


class NotFollowed(LayoutError):
    """Labels cannot follow this program, for the reason that `str` gives."""


class Operand(NamedTuple):
    """The one element of a buffer that the formula reads: that at `read`, or 0 unless `where` holds."""

    buffer: ir.Buffer
    read: Expr
    where: Condition

    def uses(self, axis: Symbol) -> bool:
        return axis in self.read.symbols | self.where.symbols


class Goal:
    """The axes are the output's indices, with each one in `merged` joined to the next, and last the sum's.

    A merged axis counts through its indices in row-major order, which is one to one if no length is below 1.
    """

    def __init__(self, spec: ir.Expectation | ir.Definition, merged: tuple[int, ...]) -> None:
        self.spec, self.formula = spec, ir.formula_of(spec)
        groups: list[list[int]] = []
        for place in range(len(spec.indices)):
            groups += [] if groups and place - 1 in merged else [[]]
            groups[-1].append(place)
        self.axes = tuple(Symbol.index(f"axis{number}") for number in range(len(groups) + 1))
        self.lengths = [math.prod((as_expr(spec.lengths[p]) for p in group), start=ONE) for group in groups]
        self.merged_lengths = [as_expr(spec.lengths[p]) for group in groups if len(group) > 1 for p in group]
        digits = {}
        for axis, (first, *others) in zip(self.axes, groups):
            rest = axis.expr
            for place in reversed(others):
                digits[spec.indices[place]] = rest - rest // spec.lengths[place] * spec.lengths[place]
                rest = rest // spec.lengths[place]
            digits[spec.indices[first]] = rest
        parts = ir.parts_of(self.formula)
        self.sum = _the_sum(spec, parts)
        bind = Substitution(digits | ({self.sum.index: self.axes[-1].expr} if self.sum else {}))
        self._shortened = InDigits(self.axes)
        self.write = self._shortened(bind(spec.write))
        self.operands: dict[str, Operand] = {}
        self._read_operands(self.formula, bind, is_summed=False)
        if any(entries_in(atoms_of(part)) for part in (spec, *parts)):
            raise NotFollowed("the specification takes an index from a table")

    def _read_operands(self, formula: ir.Value, bind: Substitution, is_summed: bool) -> None:
        pending, seen = [formula], set()
        while pending:
            seen.add(part := pending.pop())
            if found := as_operand(part):
                where = found.where.substitute(bind).substitute(self._shortened)
                operand = Operand(found.buffer, self._shortened(bind(found.read)), where)
                if self.operands.setdefault(operand.buffer.name, operand) != operand:
                    raise NotFollowed(f"one output is made of several elements of {operand.buffer.name}")
                if operand.uses(self.axes[-1]) and not is_summed:
                    raise NotFollowed("the index of the sum is used outside it")
            elif isinstance(part, ir.Selected) or (isinstance(part, ir.Integer) and part.expr.has_index):
                raise NotFollowed("the formula has cases, or computes with its indices")
            elif isinstance(part, ir.Reduced):
                self._read_operands(part.operand, bind, is_summed=True)
            else:
                pending += [operand for operand in ir.operands_of(part) if operand not in seen]

    def at(self, coordinates: tuple[Expr | None, ...]) -> Substitution:
        return Substitution({axis: c for axis, c in zip(self.axes, coordinates) if c is not None})

    def is_inside(self, coordinates: tuple[Expr | None, ...]) -> Condition:
        """Along the output's axes."""
        return all_of(within(c, length) for c, length in zip(coordinates, self.lengths) if c is not None)


def as_operand(part: ir.Value) -> Operand | None:
    match part:
        case ir.Input(buffer, offset):
            return Operand(buffer, offset, TRUE)
        case ir.Selected(condition, (ir.Input(buffer, offset), ir.Constant(0))):
            return Operand(buffer, offset, condition)
    return None


def _the_sum(spec: ir.Expectation | ir.Definition, parts: list[ir.Value]) -> ir.Reduced | None:
    sums = [part for part in parts if isinstance(part, ir.Reduced)]
    if len(sums) > 1 or any(each.operator != "add" or each.length.has_index for each in sums):
        raise NotFollowed("the formula has a maximum, several sums, or a sum whose length varies")
    if sums and sums[0].index in spec.indices:
        raise NotFollowed("the index of the sum is one of the output's")
    return sums[0] if sums else None
