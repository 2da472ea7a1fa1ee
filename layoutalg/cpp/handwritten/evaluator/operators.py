"""Unary, binary and conditional operators, and the remainders that divisions drop."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from layoutalg.cpp.errors import CppError, Missing, Need, NoMatch, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    integers,
    lookup,
    members,
    objects,
    overloads,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import Functions, Object, Scope
from layoutalg.cpp.handwritten.evaluator.values import (
    BOOL,
    INT,
    SIZE_T,
    Int,
    IntType,
    Sequence,
    Tuple,
    Unbound,
    Value,
    boolean,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.source.lexer import Token, spell
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.handwritten.stack import recursive
from layoutalg.cpp.reading import Note


def refuse_overloaded(symbols: list[str], operands: list[Value], scope: Scope) -> None:
    """The user's own operators are not run, so none of them may apply."""
    run = scope.run
    if symbols[0] in integers.COMPARISONS:  # C++20 rewrites comparisons
        symbols = [*symbols, "==" if "=" in symbols[0] and symbols[0][0] in "=!" else "<=>"]
    for name in run.unit.known.functions.intersection(f"operator{symbol}" for symbol in symbols):
        if any(isinstance(each, Object) for each in operands):
            applies = True
        elif all(objects.is_fundamental(each) for each in operands):
            applies = False
        else:
            found = [lookup.find(name, scope).read(run), *lookup.by_arguments(name, operands, scope)]
            lists = [operands, operands[::-1], operands[:1]]
            applies = any(overloads.is_viable(each, arguments) for each in found for arguments in lists)
        if applies:
            raise Unsupported(f"the overloaded {name} is not supported")


def require_well_formed(skipped: syntax.Node, scope: Scope) -> None:
    """In a template's signature, even an operand that is not evaluated can rule the template out."""
    if scope.run.is_substituting:
        try:
            with scope.run.aside(), scope.run.without_effects():
                scope.evaluate(skipped)
        except NoMatch as error:
            raise Unsupported(
                f"an ill-formed operand that is skipped is not supported: {error.reason}"
            ) from None
        except (Missing, Rejected):
            return


def unary(node: syntax.Unary, scope: Scope) -> Value:
    operand = scope.evaluate(node.operand)
    if node.operator in ("*", "&"):
        raise Unsupported(f"a pointer (unary `{node.operator}`) is not supported")
    refuse_overloaded([node.operator], [operand], scope)
    if node.operator == "!" and isinstance(operand, Unbound):
        integers.is_true(operand, scope.run)
    return integers.unary(node.operator, integers.as_int(operand, scope.run), scope.run, node.at)


def _operand(node: syntax.Node, scope: Scope) -> Value:
    value = scope.evaluate(node)
    return integers.as_int(value, scope.run) if isinstance(value, Unbound) else value


def binary(node: syntax.Binary, scope: Scope) -> Value:
    if node.operator in ("&&", "||"):
        return _logical(node, scope)
    if node.operator == ",":
        sides = scope.evaluate_all([node.left, node.right])
        refuse_overloaded([","], sides, scope)
        return sides[-1]
    left, right = unbound.gather(partial(_operand, side, scope) for side in (node.left, node.right))
    try:
        result = combine(node.operator, left, right, scope, node.at)
    except Rejected as error:
        if node.written:
            error.reason += f" in {spell(node.written)}"
        raise
    if node.written and isinstance(left, Int) and isinstance(right, Int):
        _note_remainder(node, left, right, result, scope)
    return result


def _note_remainder(node: syntax.Binary, left: Int, right: Int, result: Value, scope: Scope) -> None:
    if left.symbols or right.symbols or left.value % right.value == 0 or is_library(node.at.file):
        return
    unbracketed = "".join(token.text for token in node.written if token.text not in "()")
    dividend, _, divisor = unbracketed.rpartition("/")
    if dividend.endswith(f"+{divisor}-1"):  # rounds up on purpose
        return
    equation = " = ".join(dict.fromkeys([spell(node.written), f"{left} / {right}", str(result)]))
    text = f"{equation} drops a remainder of {abs(left.value) % abs(right.value)}"
    scope.run.trail[Note(text, node.at.place)] = None


def combine(symbol: str, left: Value, right: Value, scope: Scope, at: Token) -> Value:
    """`left symbol right`, element by element if one of them is a container."""
    run = scope.run
    refuse_overloaded([symbol], [left, right], scope)
    containers = [side for side in (left, right) if isinstance(side, Sequence | Tuple)]
    if not containers:
        if symbol not in integers.OPERATORS:
            raise Unsupported(f"the operator `{symbol}` is not supported here")
        for one, other in ((left, right), (right, left)) if symbol in ("==", "!=") else ():
            unbound.require_integer(one, other.type if isinstance(other, Int) else None)
        return integers.binary(symbol, integers.as_int(left, run), integers.as_int(right, run), run, at)
    length = len(members.items_of(containers[0]))
    lefts, rights = (
        members.items_of(side) if side in containers else [side] * length for side in (left, right)
    )
    run.step(length)
    if symbol in ("==", "!=") and len(containers) == 2:
        pairs = (combine("==", *pair, scope, at) for pair in zip(lefts, rights))
        is_equal = len(lefts) == len(rights) and all(integers.is_true(pair, run) for pair in pairs)
        return boolean(is_equal == (symbol == "=="))
    if len(lefts) != len(rights) or symbol not in "+-*/%":
        raise Unsupported(f"`{symbol}` on {left} and {right} is not supported")
    items = tuple(combine(symbol, *pair, scope, at) for pair in zip(lefts, rights))
    if isinstance(first := containers[0], Tuple):
        if not all(isinstance(each, Tuple) and not each.element_type for each in (left, right)):
            items = tuple(objects.assigned(old, new, scope, at) for old, new in zip(first.items, items))
        return Tuple(items, first.element_type)
    return Sequence(tuple(integers.concrete(item, run) for item in items))


def also_needed(missing: Missing, *branches: Callable[[], object]) -> Missing:
    """Add what branches would miss, when it is not yet known whether they are taken."""
    wants: list[dict[str, Need]] = []
    for branch in branches:
        wants.append({})
        try:
            branch()
        except Missing as more:
            wants[-1] = more.needs
        except CppError:
            continue

    def either_way(name: str) -> bool:
        return len(wants) == 2 and all(name in needs and needs[name].certain for needs in wants)

    more_needs = [replace(need, certain=either_way(name)) for needs in wants for name, need in needs.items()]
    return missing.joined(Missing(more_needs))


def _logical(node: syntax.Binary, scope: Scope) -> Value:
    def side(written: syntax.Node) -> tuple[bool, bool]:
        value = scope.evaluate(written)
        refuse_overloaded([node.operator], [value, value], scope)
        return integers.is_true(value, scope.run), isinstance(value, Int) and value.is_number

    try:
        left, left_is_number = side(node.left)
    except Missing as missing:
        raise also_needed(missing, partial(side, node.right)) from None
    if left == (node.operator == "||"):
        require_well_formed(node.right, scope)
        return boolean(left)
    right, right_is_number = side(node.right)
    return replace(boolean(right), is_number=left_is_number and right_is_number)


def ternary(node: syntax.Ternary, scope: Scope) -> Value:
    run = scope.run
    try:
        holds = integers.is_true(scope.evaluate(node.condition), run)
    except Missing as missing:
        branches = (partial(_operand, branch, scope) for branch in (node.then, node.otherwise))
        raise also_needed(missing, *branches) from None
    taken, other = (node.then, node.otherwise) if holds else (node.otherwise, node.then)
    value = scope.evaluate(taken)
    require_well_formed(other, scope)
    converts = isinstance(value, Unbound) and value.at_run_time and isinstance(value.type or INT, IntType)
    converts |= isinstance(value, Object) and classes.integral_value(value.type) is not None
    if not isinstance(value, Int) and not converts:
        return value
    with run.aside(), run.without_effects():
        unused = _integer_like(other, scope)
    if unused is None or unused == value or (converts and unused.type in (INT, BOOL)):
        return value
    value = integers.as_int(value, run)
    kind = value.type if value.type == unused.type else integers.common_type(value.type, unused.type)
    return integers.convert(value, kind, run, node.at)


@recursive
def _integer_like(node: syntax.Node, scope: Scope) -> Int | None:
    """A value with the type of a branch that is not taken, since both branches decide the result's type.

    As little as possible is evaluated. None where bindings are missing, which are taken to be integers.
    """
    scope.run.step()
    kind: IntType
    if isinstance(node, syntax.Binary | syntax.Ternary):
        sides = (node.left, node.right) if isinstance(node, syntax.Binary) else (node.then, node.otherwise)
        with scope.run.deeper():
            left, right = (_integer_like(side, scope) or Int(0) for side in sides)
        if getattr(node, "operator", "") == ",":
            return right
        if isinstance(node, syntax.Ternary) and left.type == right.type:
            return Int(0, left.type)
        kind = integers.result_type(getattr(node, "operator", "+"), left.type, right.type)
    elif isinstance(node, syntax.Unary):
        operand = _integer_like(node.operand, scope) or Int(0)
        kind = BOOL if node.operator == "!" else integers.promoted(operand.type)
    elif isinstance(node, syntax.Query) and node.keyword != "decltype":
        kind = SIZE_T
    elif isinstance(node, syntax.Assignment):
        return _integer_like(node.target, scope)
    elif isinstance(node, syntax.Index):  # its index may be out of range
        first = syntax.Literal(node.at._replace(text="0"))
        return _peek(node, scope) or _peek(syntax.Index(node.at, node.owner, first), scope)
    else:
        return _peek(node.type if isinstance(node, syntax.Cast) else node, scope)
    return Int(0, kind)


def _peek(node: syntax.Node, scope: Scope) -> Int | None:
    try:
        if isinstance(node, syntax.Call):
            callee = scope.evaluate(node.callee)
            if (declared := _declared_result(callee)) is not None:
                return Int(0, declared)
        value = plain(scope.evaluate(node))
    except (Missing, Rejected) as error:
        if not isinstance(node, syntax.Call) or not node.arguments:
            return None
        # Such as `min(n, 8u)` or `integer_divide_ceil(n, 0)`, whose type is that of their operands.
        kinds = [(_integer_like(each, scope) or Int(0)).type for each in node.arguments]
        name = getattr(getattr(node.callee, "name", node.callee), "text", "")
        is_doubtful = name in scope.run.unit.known.functions and isinstance(error, Rejected)
        if is_doubtful or not all(integers.promoted(each).signed for each in kinds):
            raise Unsupported(
                "the type of the branch of this `?:` that is not taken cannot be told"
            ) from None
        return None
    kind = value.type if isinstance(value, Unbound) else value
    if isinstance(kind, IntType):
        return Int(0, kind)
    return None if isinstance(value, Unbound) else integers.as_int(value, scope.run)


def _declared_result(callee: Value) -> IntType | None:
    """The integer type that every overload is declared to return, if there is one."""
    if not isinstance(callee, Functions):
        return None
    kinds = set()
    for function, home in callee.overloads:
        names = {parameter.name for parameter in (*(function.template or ()), *function.parameters)}
        if function.returns is None or syntax.mentions(function.returns, names):
            return None
        kinds.add(objects.declared_type(function.returns, home))
    kind = kinds.pop()
    return kind if isinstance(kind, IntType) and not kinds else None
