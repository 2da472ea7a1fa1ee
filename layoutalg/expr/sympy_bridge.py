"""To and from SymPy, which is imported only when this module is.

SymPy 1.14 simplifies nested `Mod` wrongly, so results use function classes of our own.
"""

import math
from typing import Any

import sympy

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import conditions
from layoutalg.expr.conditions import Condition, Junction, Literal
from layoutalg.expr.terms import (
    ONE,
    Atom,
    Expr,
    Operation,
    Symbol,
    as_expr,
    by_key,
    floor_div,
    lookup,
    modulo,
    total,
)

_MINIMUM_MARK = "at_least_"  # SymPy keeps any assumption it is given, so this carries an unusual minimum


class _Infix(sympy.Function):  # type: ignore[misc]
    is_integer = True
    operator = ""
    precedence = 45  # between sum and product: parenthesised as a factor

    @classmethod
    def eval(cls, left: Any, right: Any) -> Any:
        if left.is_Integer and right.is_Integer:
            return sympy.Integer(cls._imp_(int(left), int(right)))
        return None

    def _operands(self, show: Any) -> list[str]:
        bare = [arg.is_Symbol or (arg.is_Integer and arg >= 0) for arg in self.args]
        return [show(arg) if is_bare else f"({show(arg)})" for arg, is_bare in zip(self.args, bare)]

    def _sympystr(self, printer: Any) -> str:
        return f"({f' {self.operator} '.join(self._operands(printer._print))})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        sign = {"//": r"\mathbin{/\!/}", "%": r"\bmod", "^": r"\oplus"}[self.operator]
        text = rf"\left({f' {sign} '.join(self._operands(printer._print))}\right)"
        return text if exp is None else f"{text}^{{{exp}}}"


class FloorDiv(_Infix):
    operator = "//"
    _imp_ = staticmethod(floor_div)


class Remainder(_Infix):
    operator = "%"
    _imp_ = staticmethod(modulo)


class BitXor(_Infix):
    operator = "^"
    _imp_ = staticmethod(lambda left, right: left ^ right)


class Lookup(sympy.Function):  # type: ignore[misc]
    """`Lookup(index, *table)`."""

    is_integer = True
    _imp_ = staticmethod(lambda index, *table: lookup(table, index))

    @classmethod
    def eval(cls, index: Any, *table: Any) -> Any:
        return lookup(table, int(index)) if index.is_Integer else None


class is_power_of_two(sympy.logic.boolalg.BooleanFunction):  # type: ignore[misc]
    _imp_ = staticmethod(conditions.RELATIONS["pow2"])

    def __new__(cls, value: Any, **options: Any) -> Any:
        value = sympy.Integer(value) if isinstance(value, int) else value
        if value.is_Integer:
            return sympy.true if cls._imp_(int(value)) else sympy.false
        return sympy.Basic.__new__(cls, value)


_FUNCTIONS = {function.operator: function for function in (FloorDiv, Remainder, BitXor)}


def _symbol_to_sympy(symbol: Symbol) -> Any:
    if symbol.original is not None:
        return symbol.original
    facts = {"integer": True}
    if symbol.minimum is not None and symbol.minimum >= 0:
        facts["positive" if symbol.minimum else "nonnegative"] = True
    if symbol.minimum not in (None, 0, 1):
        facts[f"{_MINIMUM_MARK}{symbol.minimum}"] = True
    return sympy.Symbol(symbol.name, **facts)


def to_sympy(expr: Expr) -> Any:
    images: dict[Atom, Any] = {}

    def convert(polynomial: Expr) -> Any:
        terms = polynomial.terms.items()
        return sympy.Add(*(sympy.Mul(c, *(images[atom] for atom in monomial)) for monomial, c in terms))

    for atom in sorted(expr.atoms, key=by_key):
        if isinstance(atom, Symbol):
            images[atom] = _symbol_to_sympy(atom)
        elif isinstance(atom, Operation) and atom.operator == "[]":
            images[atom] = Lookup(convert(atom.left), *atom.table)
        elif isinstance(atom, Operation):
            images[atom] = _FUNCTIONS[atom.operator](convert(atom.left), convert(atom.right))
    return convert(expr)


def _symbol_from_sympy(symbol: Any) -> Symbol:
    minimum = 1 if symbol.is_positive else 0 if symbol.is_nonnegative else None
    for fact in symbol.assumptions0:
        if fact.startswith(_MINIMUM_MARK):
            minimum = int(fact.removeprefix(_MINIMUM_MARK))
    ours = Symbol.size(symbol.name, minimum)
    return ours if _symbol_to_sympy(ours) == symbol else Symbol(symbol.name, minimum, False, symbol)


def from_sympy(value: Any, what: str) -> Expr:
    def convert(node: Any) -> Expr:
        if node.is_Integer:
            return as_expr(int(node))
        if node.is_Symbol and node.is_integer is not False:
            return _symbol_from_sympy(node).expr
        if isinstance(node, sympy.floor | sympy.ceiling):
            return divide(node.args[0], rounds_up=isinstance(node, sympy.ceiling))
        if node.is_Add:
            return total(map(convert, node.args))
        if node.is_Mul:
            return math.prod(map(convert, node.args), start=ONE)
        if node.is_Pow and node.exp.is_Integer and 0 < node.exp <= limits.MAX_RANK:
            return math.prod([convert(node.base)] * int(node.exp), start=ONE)
        if isinstance(node, sympy.Mod):
            return convert(node.args[0]) % convert(node.args[1])
        if isinstance(node, _Infix):
            return as_expr(node._imp_(*map(convert, node.args)))
        if isinstance(node, Lookup):
            return as_expr(lookup(tuple(map(int, node.args[1:])), convert(node.args[0])))
        if node.is_Pow and node.base == 2:
            raise LayoutError(f'{what} cannot be {node}; use a symbol W and .assuming("is_power_of_two(W)")')
        raise LayoutError(
            f"{what} must be an integer expression in + - * // and %, but {value} contains {node}; "
            "to divide, write //"
        )

    def divide(fraction: Any, rounds_up: bool) -> Expr:
        numerator, denominator = map(convert, fraction.as_numer_denom())
        if not rounds_up:
            return numerator // denominator
        if (denominator.constant or 0) > 0:
            return (numerator + denominator - 1) // denominator
        return -(-numerator // denominator)

    return convert(value)


def condition_from_sympy(node: Any) -> Condition:
    if isinstance(node, sympy.And | sympy.Or):
        join = conditions.all_of if isinstance(node, sympy.And) else conditions.any_of
        return join(map(condition_from_sympy, node.args))
    if isinstance(node, sympy.Not):
        return ~condition_from_sympy(node.args[0])
    if isinstance(node, sympy.Implies):
        return ~condition_from_sympy(node.args[0]) | condition_from_sympy(node.args[1])
    if isinstance(node, is_power_of_two):
        return conditions.power_of_two(from_sympy(node.args[0], "a power of two"))
    if node is sympy.true or node is sympy.false:
        return conditions.as_condition(bool(node))
    if isinstance(node, sympy.Rel):
        left, right = (from_sympy(side, "each side of an assumption") for side in node.args)
        return conditions.COMPARISONS[node.rel_op](left, right)
    raise LayoutError(f"an assumption must be a comparison, such as H >= 3, not {node}")


def condition_to_sympy(condition: Condition) -> Any:
    if isinstance(condition, Junction):
        return (sympy.And if condition.needs_all else sympy.Or)(*map(condition_to_sympy, condition.parts))
    assert isinstance(condition, Literal)
    if condition.relation.endswith("pow2"):
        holds = is_power_of_two(to_sympy(condition.expr))
        return holds if condition.relation == "pow2" else sympy.Not(holds)
    left, relation, right = condition.sides()
    return sympy.Rel(to_sympy(left), to_sympy(right), relation)
