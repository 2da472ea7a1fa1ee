"""Expressions and conditions as text, in the syntax that assumption strings use."""

from layoutalg.expr.conditions import FALSE, TRUE, Condition, Junction, Literal
from layoutalg.expr.terms import Atom, Expr, Monomial, Operation, Symbol

_LARGE = 2**15 - 1  # a number this large is a limit, and stands alone
_MAX_DEPTH = 8  # shared atoms make the full text exponential in the depth


def format_expr(expr: Expr, depth: int = 0) -> str:
    if depth > _MAX_DEPTH:
        return "..."
    terms = sorted(expr.terms.items(), key=_reading_order)
    text = ""
    for monomial, coefficient in terms:
        sign = "-" if coefficient < 0 else "+"
        text += f" {sign} " if text else sign.strip("+")
        stands_alone = len(terms) == 1 and coefficient == 1 and len(monomial) == 1
        factors = [_format_atom(atom, depth, stands_alone) for atom in monomial]
        text += "*".join(factors if abs(coefficient) == 1 and factors else [str(abs(coefficient)), *factors])
    return text or "0"


def _reading_order(term: tuple[Monomial, int]) -> tuple[object, ...]:
    monomial, coefficient = term
    return not monomial, coefficient < 0, -len(monomial), -abs(coefficient), [atom.key for atom in monomial]


def _format_atom(atom: Atom, depth: int, stands_alone: bool) -> str:
    if isinstance(atom, Symbol):
        return atom.name
    assert isinstance(atom, Operation)
    if atom.operator == "[]":
        return f"table[{format_expr(atom.left, depth + 1)}]"
    text = f"{_format_operand(atom.left, depth)} {atom.operator} {_format_operand(atom.right, depth)}"
    return text if stands_alone else f"({text})"


def _format_operand(expr: Expr, depth: int) -> str:
    text = format_expr(expr, depth + 1)
    return text if isinstance(expr.atom, Symbol) or text.isdigit() else f"({text})"


def comparison_sides(condition: Literal) -> tuple[Expr, str, Expr]:
    """A comparison as people write it: few minus signs, and a lone number on the right."""
    expr, relation = condition.expr, condition.relation
    left = Expr({monomial: c for monomial, c in expr.terms.items() if c > 0 and monomial})
    if not left.terms or (relation == ">=" and expr.terms.get((), 0) >= _LARGE):
        left = Expr({monomial: -c for monomial, c in expr.terms.items() if monomial})
        return left, relation.replace(">", "<"), left + expr
    right = left - expr
    if relation == ">=" and right.constant is None and right.terms.get(()) == 1:
        return left, ">", right - 1
    return left, relation, right


def format_condition(condition: Condition) -> str:
    if condition is TRUE or condition is FALSE:
        return str(condition is TRUE)
    if isinstance(condition, Junction):
        parts = [f"({part})" if isinstance(part, Junction) else str(part) for part in condition.parts]
        return (" and " if condition.needs_all else " or ").join(parts)
    assert isinstance(condition, Literal)
    if condition.relation.endswith("pow2"):
        return f"{'not ' * (condition.relation == '!pow2')}is_power_of_two({condition.expr})"
    return "{} {} {}".format(*comparison_sides(condition))
