"""Evaluate expressions and types."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

from layoutalg.cpp.errors import CppError, Missing, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    assignments,
    calls,
    integers,
    lookup,
    members,
    objects,
    operators,
    templates,
)
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, ClassScope, Scope
from layoutalg.cpp.handwritten.evaluator.values import (
    SIZE_T,
    VOID,
    Builtin,
    Functions,
    Inert,
    Instance,
    Int,
    Modified,
    Pack,
    Scalar,
    Template,
    Tuple,
    Unbound,
    Value,
    boolean,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Node
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.unit import is_library
from layoutalg.errors import LayoutError

T = TypeVar("T")


def evaluate(node: Node, scope: Scope) -> Value:
    run = scope.run
    try:
        run.descend()
        return _EVALUATORS[type(node)](node, scope)
    except CppError as error:
        blame(error, node.at)
        raise
    except LayoutError as error:  # the model refuses what the code built
        raise CppError(str(error), node.at.place) from None
    finally:
        run.depth -= 1


def blame(error: CppError, at: Token) -> None:
    """Give an error its place: the innermost one outside CK's core, which is where a user can act."""
    if error.place is None or (is_library(error.place.file) and not is_library(at.file)):
        error.place = at.place


def gather(actions: Iterable[Callable[[], T]]) -> list[T]:
    """Run every action, so that all the bindings they miss are reported at once."""
    results = []
    missing = None
    for action in actions:
        try:
            results.append(action())
        except Missing as error:
            missing = error if missing is None else missing.joined(error)
        except Unsupported:
            if missing is None:
                raise
    if missing is not None:
        raise missing
    return results


def evaluate_all(nodes: Sequence[Node], scope: Scope) -> list[Value]:
    """The items of a list, with packs expanded."""
    values = gather(partial(evaluate, node, scope) for node in nodes)
    spread: list[Value] = []
    for node, value in zip(nodes, values):
        spread += value.items if isinstance(node, syntax.Expansion) and isinstance(value, Pack) else [value]
    return spread


def applied(value: Value, arguments: Sequence[Value], scope: Scope, at: Token) -> Value:
    """`value<arguments...>`"""
    if isinstance(value, Instance) and value.template.primary.template is not None:
        value = value.template  # a class template's own name, inside it
    if isinstance(value, Template):
        return templates.instantiate(value, arguments)
    if isinstance(value, Builtin) and value.is_type:
        return calls.run_built_in(value, arguments, scope, at)
    if isinstance(value, Builtin | Functions):
        return replace(value, explicit=tuple(arguments))
    raise NoMatch(f"{value} is not a template")


def _with_arguments(value: Value, name: syntax.Name, scope: Scope, is_open: bool) -> Value:
    """`is_open`: it is a member of an unbound name, so one -D stands for it whatever the arguments."""
    if name.arguments is None or is_open:
        return value
    if isinstance(value, Unbound):
        advice = lookup.include_advice(scope.run)
        raise Unsupported(f"the template {value} is not declared, or is not supported{advice}")
    arguments = []
    for argument in name.arguments:
        try:
            arguments += evaluate_all([argument], scope)
        except Missing as missing:
            if isinstance(argument, syntax.Expansion):
                raise
            # Go on, to find what else the template needs. No two such arguments may compare equal.
            arguments.append(Unbound(f"?{scope.run.steps}", lacks=missing))
    return applied(value, arguments, scope, name.at)


def _name(node: syntax.Name, scope: Scope) -> Value:
    run = scope.run
    if node.qualifier is not None:
        owner = evaluate(node.qualifier, scope)
        value = members.member(owner, node.text, scope, node.at)
        return _with_arguments(value, node, scope, isinstance(plain(owner), Unbound))
    if not node.text:
        return run.namespace(run.unit.root)
    if node.text == "this":
        return (scope.frame and scope.frame.receiver) or Unbound("this", at_run_time=True)
    value = lookup.find(node.text, scope).read(run)
    if isinstance(value, Functions) and scope.frame and isinstance(value.overloads[0][1], ClassScope):
        value = replace(value, receiver=scope.frame.receiver)  # one method calls another on its own object
    return _with_arguments(value, node, scope, False)


def _member(node: syntax.Member, scope: Scope) -> Value:
    owner = evaluate(node.owner, scope)
    if isinstance(owner, Unbound) and owner.path == "this":
        return _name(node.name, scope)
    value = members.member(owner, node.name.text, scope, node.at, ".")
    return _with_arguments(value, node.name, scope, isinstance(owner, Unbound))


def _call(node: syntax.Call, scope: Scope) -> Value:
    found: list[Any] = gather(
        [partial(evaluate, node.callee, scope), partial(evaluate_all, node.arguments, scope)]
    )
    callee, arguments = found
    cells = []
    if isinstance(callee, Functions) and len(arguments) == len(node.arguments):
        cells = [assignments.variable(argument, scope) for argument in node.arguments]
    return calls.call(callee, arguments, scope, node.at, cells)


def _braces(node: syntax.Braces, scope: Scope) -> Value:
    if node.type is None:
        return Tuple(tuple(evaluate_all(node.items, scope)), objects.BRACED)
    kind, *items = evaluate_all([node.type, *node.items], scope)
    return objects.construct(kind, items, scope, node.at)


def _index(node: syntax.Index, scope: Scope) -> Value:
    owner, index = evaluate_all([node.owner, node.index], scope)
    return members.element(owner, index, scope, node.at)


def _cast(node: syntax.Cast, scope: Scope) -> Value:
    kind, value = evaluate_all([node.type, node.operand], scope)
    return objects.converted(value, plain(kind), scope, node.at)


def _query(node: syntax.Query, scope: Scope) -> Value:
    value = evaluate(node.operand, scope)
    if node.keyword == "sizeof":
        return Int(objects.size_of(value, scope), SIZE_T)
    if node.keyword == "sizeof...":
        if not isinstance(value, Pack):
            raise NoMatch(f"sizeof... needs a parameter pack, found {value}")
        return Int(len(value.items), SIZE_T)
    cell = assignments.variable(node.operand, scope)
    kind = Scalar("void", 0) if value is VOID else objects.type_of(value)
    return _qualified(kind, "const") if cell is not None and cell.is_const else kind


def _qualified(kind: Value, modifier: str) -> Value:
    if isinstance(kind, Modified) and kind.modifier == modifier != "*":
        return kind
    return Modified(kind, modifier)


def _expansion(node: syntax.Expansion, scope: Scope) -> Value:
    counted = [each for each in syntax.walk(node) if isinstance(each, syntax.Query | syntax.Expansion)]
    inner = [each for each in counted[1:] if getattr(each, "keyword", "sizeof...") == "sizeof..."]
    expanded_inside = {id(name) for each in inner for name in syntax.walk(each)}
    packs = {}
    for name in syntax.walk(node):
        if isinstance(name, syntax.Name) and name.qualifier is None and id(name) not in expanded_inside:
            cell = next(
                (level.cells[name.text] for level in scope.outwards() if name.text in level.cells), None
            )
            if cell is not None and isinstance(cell.value, Pack):
                packs[name.text] = cell.value.items
    if not packs:  # the initial value of a fold
        return Pack((evaluate(node.pattern, scope),))
    if len(set(map(len, packs.values()))) > 1:
        raise NoMatch(f"the packs {', '.join(packs)} differ in length")
    items = []
    for row in zip(*packs.values()):
        each = scope.inner()
        each.cells.update(zip(packs, map(Cell, row)))
        items.append(evaluate(node.pattern, each))
    return Pack(tuple(items))


def _fold(node: syntax.Fold, scope: Scope) -> Value:
    items = evaluate_all(node.operands, scope)
    if node.operator == ",":
        return items[-1] if items else VOID
    if node.operator in ("&&", "||"):
        truths = [integers.is_true(item, scope.run) for item in items]
        return boolean(all(truths) if node.operator == "&&" else any(truths))
    if not items:
        raise NoMatch(f"an empty pack cannot be folded with {node.operator}")
    from_left = node.from_left or (
        len(node.operands) == 2 and len(evaluate_all(node.operands[:1], scope)) == 1
    )
    combine = partial(operators.combine, node.operator, scope=scope, at=node.at)
    if from_left:
        return reduce(combine, items)
    return reduce(lambda right, left: combine(left, right), reversed(items))


def _lambda(node: syntax.Lambda, scope: Scope) -> Value:
    """A variable captured by value is copied now, so that later assignments do not reach the lambda."""
    captured = scope.inner()
    for name in syntax.words_in(node.function):
        is_copied = name in node.captures or ("=" in node.captures and f"&{name}" not in node.captures)
        cell = assignments.local(name, scope) if is_copied else None
        if cell is not None and cell.is_mutable:
            copy = captured.cells[name] = Cell(cell.value)
            copy.error, copy.trail, copy.is_mutable = cell.error, dict(cell.trail), True
    return Functions([(node.function, captured)])


def _unreadable(node: syntax.Unreadable, scope: Scope) -> Value:
    raise node.error


_EVALUATORS: dict[type, Callable[[Any, Scope], Value]] = {
    syntax.Literal: lambda node, scope: integers.literal(node.at.text),
    syntax.Name: _name,
    syntax.Member: _member,
    syntax.Call: _call,
    syntax.Braces: _braces,
    syntax.Index: _index,
    syntax.Unary: lambda node, scope: operators.unary(node, scope),
    syntax.Binary: lambda node, scope: operators.binary(node, scope),
    syntax.Ternary: lambda node, scope: operators.ternary(node, scope),
    syntax.Assignment: lambda node, scope: assignments.assign(node, scope),
    syntax.Cast: _cast,
    syntax.Query: _query,
    syntax.Modified: lambda node, scope: _qualified(evaluate(node.type, scope), node.modifier),
    syntax.Auto: lambda node, scope: Inert("`auto`"),
    syntax.Expansion: _expansion,
    syntax.Fold: _fold,
    syntax.Lambda: _lambda,
    syntax.Unreadable: _unreadable,
}
