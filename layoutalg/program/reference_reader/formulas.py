"""What a reference's names stand for, and the formulas that are built from them."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from layoutalg import limits
from layoutalg.expr.conditions import Condition, select
from layoutalg.expr.terms import Atom, Expr, Substitution, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.rewrite import atoms_of, fields_of

REAL = "float64"
NOUGHT = ir.Constant(0, REAL)
MAX_PARTS = 30_000
MAX_DEGREE = 16
MAX_TERMS = 500


@dataclass(frozen=True, eq=False)
class Number:
    value: ir.Value
    expr: Expr | None = None  # if it is an integer, and so can be an index or be compared


@dataclass(frozen=True, eq=False)
class Series:
    """A range or a list: `element`, for each `index` from 0 to below `length`."""

    index: Symbol
    length: Expr
    element: Any


def limited(expr: Expr) -> Expr:
    limits.require_at_most(len(expr.terms), MAX_TERMS, "terms in an integer")
    limits.require_at_most(max(map(len, expr.terms), default=0), MAX_DEGREE, "factors in a term")
    limits.require_at_most(max((a.depth for a in expr.atoms), default=0), MAX_DEGREE, "nested divisions")
    bits = max((c.bit_length() for c in expr.terms.values()), default=0)
    limits.require_at_most(bits, limits.MAX_INTEGER_BITS, "bits in an integer")
    return expr


def whole(expr: Expr) -> Number:
    limited(expr)
    return Number(ir.Integer(expr, REAL) if expr.constant is None else ir.Constant(expr.constant, REAL), expr)


def constant(number: int | float) -> Number:
    return whole(as_expr(number)) if isinstance(number, int) else Number(ir.Constant(number, REAL))


def is_constant(value: ir.Value, number: float | None) -> bool:
    return isinstance(value, ir.Constant) and value.value == number


def computed(operator: Any, *operands: ir.Value) -> ir.Value:
    """An accumulator's neutral start is left out."""
    neutral = {"add": 0, "maximum": float("-inf"), "minimum": float("inf")}.get(operator)
    return operands[1] if is_constant(operands[0], neutral) else ir.Computed(operator, operands, REAL)


def chosen(condition: Condition, then: Number, otherwise: Number) -> Number:
    value = ir.Selected(condition, (then.value, otherwise.value))
    if then.expr is None or otherwise.expr is None:
        return Number(value)
    return Number(value, limited(select(condition, then.expr, otherwise.expr)))


def inputs_of(value: ir.Value) -> list[ir.Buffer]:
    return [part.buffer for part in ir.parts_of(value) if isinstance(part, ir.Input)]


def increment(value: ir.Value, of: ir.Buffer) -> tuple[Any, ir.Value] | None:
    """(operator, term) if the value is `operator(old, term)`, where old is read from `of` and term is not."""

    def split(part: ir.Value, operands: list[Any]) -> Any:
        """False for a part that does not read old, and None for one that reads it in another way."""
        if isinstance(part, ir.Input) and part.buffer is of:
            return None, NOUGHT
        if None in operands or not any(operands):
            return None if None in operands else False
        if isinstance(part, ir.Selected) and all(each and each[0] in (None, "add") for each in operands):
            return "add", ir.Selected(part.condition, (operands[0][1], operands[1][1]))
        if not isinstance(part, ir.Computed) or all(operands):
            return None
        (before, term), other = operands[0] or operands[1], part.operands[bool(operands[0])]
        operator = part.operator
        if operator == "subtract" and operands[0]:
            operator, other = "add", computed("negative", other)
        if operator not in ("add", "maximum", "minimum") or before not in (None, operator):
            return None
        return operator, computed(operator, term, other) if before else other

    found = ir.fold(value, split)
    return (found[0] or "add", found[1]) if found else None


class Formulas:
    """Makes indices, and keeps each that is summed over to one `Reduced`."""

    def __init__(self) -> None:
        self._indices, self._parts = itertools.count(), 0

    def new_index(self) -> Symbol:
        return Symbol.index(f"index{next(self._indices):06}")

    def reduced(self, operator: Any, index: Symbol, length: Expr, operand: ir.Value) -> ir.Value:
        own = self.new_index()
        return ir.Reduced(operator, own, length, self.substituted(operand, {index: own.expr}))

    def element(self, series: Series, position: Expr) -> Any:
        def moved(thing: Any) -> Any:
            values = {series.index: position}
            if isinstance(thing, Series):
                return Series(thing.index, moved(thing.length), moved(thing.element))
            if not isinstance(thing, Number):
                return thing.substitute(values) if isinstance(thing, Expr | Condition) else thing
            exact = None if thing.expr is None else whole(moved(thing.expr))
            if exact and isinstance(thing.value, ir.Integer):
                return exact
            return Number(self.substituted(thing.value, values), exact.expr if exact else None)

        return moved(series.element)

    def substituted(
        self,
        value: ir.Value,
        values: Mapping[Symbol, Expr],
        read: Callable[[ir.Input], ir.Value | None] = lambda _: None,
    ) -> ir.Value:
        """`read` may give a replacement for an input. What does not change stays shared."""
        parts, values = ir.parts_of(value), dict(values)
        self._parts += len(parts)
        limits.require_at_most(self._parts, MAX_PARTS, "operations in its formulas, with lists written out")
        under: dict[ir.Value, frozenset[Atom | None]] = {}  # None marks an input that is replaced
        for part in parts:
            own: frozenset[Atom | None] = atoms_of(part)
            own |= {part.index} if isinstance(part, ir.Reduced) else set()
            own |= {None} if isinstance(part, ir.Input) and read(part) else set()
            under[part] = own.union(*(under[operand] for operand in ir.operands_of(part)))
        changing = {None, *values}
        for part in reversed(parts):
            if isinstance(part, ir.Reduced) and part.index not in values and changing & under[part]:
                values[part.index] = self.new_index().expr
                changing.add(part.index)
        replace = Substitution(values)

        def rebuilt(part: Any, operands: list[ir.Value]) -> Any:
            if not changing & under[part]:
                return part
            fields: dict[str, Any] = {"operands": tuple(operands)} if operands else {}
            if isinstance(part, ir.Reduced):
                fields = {"operand": operands[0], "index": values[part.index].atom}
            for name, field in fields_of(part).items():
                if isinstance(field, Expr | Condition):
                    fields[name] = replace(field) if isinstance(field, Expr) else field.substitute(replace)
            part = dataclasses.replace(part, **fields)
            return (isinstance(part, ir.Input) and read(part)) or part

        return ir.fold(value, rebuilt)
