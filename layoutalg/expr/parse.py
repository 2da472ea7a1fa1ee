"""Sizes and assumptions from text. The text is parsed, never evaluated.

>>> from layoutalg.expr.terms import Symbol
>>> parse_condition("C % 8 == 0 and 1 < C", Symbol.size)
C % 8 == 0 and C >= 2
"""

import ast
import math
from collections.abc import Callable
from typing import NoReturn

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import COMPARISONS, Condition, all_of, any_of, equal, power_of_two
from layoutalg.expr.terms import ONE, Expr, Symbol, as_expr

MAX_TEXT_LENGTH = 10_000
_MAX_NESTING = 100
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_ARITHMETIC: dict[type, Callable[[Expr, Expr], Expr]] = {
    ast.Add: Expr.__add__,
    ast.Sub: Expr.__sub__,
    ast.Mult: Expr.__mul__,
    ast.FloorDiv: Expr.__floordiv__,
    ast.Mod: Expr.__mod__,
}
_HINTS = {ast.Div: "to divide, write //", ast.BitXor: "for a power, write **"}


def parse_condition(text: str, symbol_named: Callable[[str], Symbol]) -> Condition:
    reader = _Reader(text, symbol_named)
    return reader.condition(reader.tree)


def parse_size(text: str, symbol_named: Callable[[str], Symbol]) -> Expr:
    reader = _Reader(text, symbol_named)
    return reader.size(reader.tree)


class _Reader:
    def __init__(self, text: str, symbol_named: Callable[[str], Symbol]) -> None:
        limits.require_at_most(len(text), MAX_TEXT_LENGTH, "characters in an expression")
        self.text, self.symbol_named = text, symbol_named
        try:
            spelt_out = text.replace("&&", " and ").replace("||", " or ").replace("!(", " not (")  # as in C++
            self.tree = ast.parse(" ".join(spelt_out.split()), mode="eval").body
        except SyntaxError as error:
            self.refuse(f"{error.msg} at column {error.offset}; write comparisons joined by and, or, not")
        except (ValueError, RecursionError, MemoryError):
            self.refuse("it is nested too deeply or is not text")
        level: list[ast.AST] = [self.tree]
        for _ in range(_MAX_NESTING):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            self.refuse(f"it is nested more than {_MAX_NESTING} deep")

    def refuse(self, reason: str) -> NoReturn:
        raise LayoutError(f"cannot read {self.text[:200]!r}: {reason}") from None

    def condition(self, node: ast.expr) -> Condition:
        match node:
            case ast.BoolOp(op, values):
                return (all_of if isinstance(op, ast.And) else any_of)([self.condition(v) for v in values])
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.condition(operand)
            case ast.Call(ast.Name("is_power_of_two"), [value], []):
                return power_of_two(self.size(value))
            case ast.Compare(ast.BinOp(a, ast.BitAnd(), b), [ast.Eq()], [ast.Constant(0)]) if (
                value_tested := self.size(a)
            ) - 1 == self.size(b):
                return power_of_two(value_tested) | equal(value_tested, 0)
            case ast.Compare(first, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self.size(side) for side in (first, *rest)]
                relations = [COMPARISONS[_COMPARISONS[type(op)]] for op in ops]
                return all_of(relation(a, b) for relation, a, b in zip(relations, sides, sides[1:]))
        self.refuse(f"expected a comparison, such as C % 8 == 0, but found {ast.unparse(node)}")

    def size(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(value) if type(value) is int and value.bit_length() <= limits.MAX_INTEGER_BITS:
                return as_expr(value)
            case ast.Name() | ast.Attribute() | ast.Subscript():  # C++ names symbols like kargs.pads[0]
                return self.symbol_named(ast.unparse(node)).expr
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, operand):
                return self.size(operand) * (-1 if isinstance(op, ast.USub) else 1)
            case ast.BinOp(left, ast.Pow(), right):
                return self._power(self.size(left), self.size(right).constant)
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                operand_right = self.size(right)
                if isinstance(op, ast.FloorDiv | ast.Mod) and operand_right.constant == 0:
                    self.refuse("it divides by zero")
                return _ARITHMETIC[type(op)](self.size(left), operand_right)
            case ast.BinOp(_, op, _) if type(op) in _HINTS:
                self.refuse(_HINTS[type(op)])
        self.refuse(f"expected integer arithmetic in + - * // % and **, but found {ast.unparse(node)[:80]}")

    def _power(self, base: Expr, exponent: int | None) -> Expr:
        if exponent is None or exponent < 0:
            self.refuse("an exponent must be a number; for a power of two, write is_power_of_two(W)")
        growth = max(((abs(c) - 1).bit_length() + 8 * len(m) for m, c in base.terms.items()), default=0)
        if max(growth, 1) * exponent > limits.MAX_INTEGER_BITS:
            self.refuse("the power is too large")
        return math.prod([base] * exponent, start=ONE)
