"""A compiled value, one register at a time. The compiler packs unrelated sums into one vector."""

from __future__ import annotations

from typing import Any

from layoutalg.expr.conditions import FALSE, TRUE, Condition
from layoutalg.expr.terms import Substitution
from layoutalg.program import ir
from layoutalg.program.rewrite import fields_of


class Columns:
    """Values that are written alike are one object, so that each gets its labels once."""

    def __init__(self) -> None:
        self._values: dict[Any, ir.Value] = {}
        self._columns: dict[ir.Value, list[ir.Value]] = {}

    def of(self, value: ir.Value, width: int) -> list[ir.Value]:
        if value not in self._columns:
            (y,), parts = ir.y_symbols(1), ir.parts_of(value)
            self._columns[value] = [self._at(parts, Substitution({y: n})) for n in range(width)]
        return self._columns[value]

    def _at(self, parts: list[ir.Value], at: Substitution) -> ir.Value:
        images: dict[ir.Value, ir.Value] = {}
        for part in parts:
            operands = tuple(images[operand] for operand in ir.operands_of(part))
            match part:
                case ir.Selected(condition):
                    image = self._selected(condition.substitute(at), *operands)
                case ir.Register(source, ys):
                    image = self._one(ir.Register(source, tuple(map(at, ys))))
                case ir.Integer(expr, dtype):
                    image = self._one(ir.Integer(at(expr), dtype))
                case ir.Converted(_, dtype):
                    image = self._one(ir.Converted(operands[0], dtype))
                case ir.Computed(operator, _, dtype):
                    image = self._computed(operator, operands, dtype)
                case _:
                    image = (
                        self._one(part)
                        if isinstance(part, ir.Constant)
                        else ir.Constant(float("nan"), "float32")
                    )
            images[part] = image
        return images[parts[-1]]

    def _one(self, value: ir.Value) -> ir.Value:
        return self._values.setdefault((type(value), *fields_of(value).values()), value)

    def _computed(self, operator: ir.Operator, operands: tuple[ir.Value, ...], dtype: str) -> ir.Value:
        """`a < b ? b : a` is a maximum. Lemma `chosen_extreme`."""
        if operator.startswith("if_") and set(operands[:2]) == set(operands[2:]):
            if operator == "if_equal":
                return operands[3]
            operator, operands = "minimum" if operands[0] is operands[2] else "maximum", operands[:2]
        return self._one(ir.Computed(operator, operands, dtype))

    def _selected(self, condition: Condition, then: ir.Value, otherwise: ir.Value) -> ir.Value:
        """Nested choices between the same two values are one choice."""
        if condition is TRUE or condition is FALSE or then is otherwise:
            return otherwise if condition is FALSE else then
        for test, inner, other in ((condition, then, otherwise), (~condition, otherwise, then)):
            if isinstance(inner, ir.Selected) and other in inner.operands:
                is_first = inner.operands[0] is other
                chooses = ~inner.condition if is_first else inner.condition
                return self._selected(test & chooses, inner.operands[is_first], other)
        return self._one(ir.Selected(condition, (then, otherwise)))
