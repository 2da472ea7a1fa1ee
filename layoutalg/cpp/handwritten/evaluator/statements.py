"""Run statements."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from layoutalg.cpp.errors import CppError, Missing, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    assignments,
    calls,
    declarations,
    expressions,
    integers,
    lookup,
    members,
    objects,
    operators,
    scopes,
)
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Functions, Object, Scope, Template
from layoutalg.cpp.handwritten.evaluator.values import BOOL, INT, SIZE_T, VOID, Int, Unbound, Value
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Node
from layoutalg.cpp.handwritten.source.lexer import spell
from layoutalg.cpp.handwritten.stack import recursive

_NO_EFFECT = ("printf", "print", "cout", "cerr", "assert", "__builtin_assume")


class Exit(NamedTuple):
    """How a statement left its block: `return`, `break` or `continue`."""

    keyword: str
    value: Value = VOID


def run_function(body: syntax.Block, scope: Scope) -> Value:
    frame = scope.frame
    assert frame is not None
    try:
        leaving = _run_all(body.statements, scope)
    except CppError as error:
        if frame.missing is None:
            raise
        raise frame.missing.joined(error if isinstance(error, Missing) else None) from None
    if frame.missing is not None:
        raise frame.missing
    return VOID if leaving is None else leaving.value


def _run_all(statements: Sequence[Node], scope: Scope) -> Exit | None:
    for statement in statements:
        if (leaving := execute(statement, scope)) is not None:
            return leaving
    return None


@recursive
def execute(statement: Node, scope: Scope) -> Exit | None:
    run = scope.run
    try:
        run.descend()
        return _STATEMENTS.get(type(statement), _declare)(statement, scope)
    except CppError as error:
        expressions.blame(error, statement.at)
        raise
    finally:
        run.depth -= 1


def _go_on_without(missing: Missing, scope: Scope) -> None:
    """The call has failed, but runs on to find the other bindings that it needs."""
    assert scope.frame is not None
    scope.frame.missing = missing if scope.frame.missing is None else scope.frame.missing.joined(missing)


def _declare(declaration: syntax.Declaration, scope: Scope) -> None:
    """Evaluate a local at once, as the compiler does. What cannot be evaluated matters only if it is read."""
    if isinstance(declaration, syntax.Namespace):
        raise Unsupported("a namespace inside a function is not C++")
    earlier = scope.cells.get(declaration.name)
    if earlier is not None and isinstance(earlier.value, Template):
        earlier.value.declarations.append(declaration)
        return
    home = scope.snapshot() if isinstance(declaration, syntax.Class | syntax.Enum) else scope
    cell = declarations.cell_for(declaration.name, [declaration], home)
    _settle(cell, declaration, scope)
    if isinstance(declaration, syntax.Variable) and objects.binds_reference(declaration.type, scope):
        cell = _reference(declaration, cell, scope)
    if earlier and isinstance(earlier.value, Functions) and isinstance(cell.value, Functions):
        cell = Cell(lookup.merged([earlier.value, cell.value], syntax.LAST, scope.run))  # using-declarations
    scope.cells[declaration.name] = cell
    if isinstance(declaration, syntax.Enum) and not declaration.scoped:
        for name in declaration.enumerators:
            scope.cells[name] = declarations.cell_for(name, [declaration], home)
    scope.record(declaration, cell)


def _reference(declaration: syntax.Variable, copy: Cell, scope: Scope) -> Cell:
    if declaration.value is None or "constexpr" in declaration.specifiers:
        return copy
    if copy.error is not None:
        copy.is_mutable = False
        return copy
    written = declaration.value.syntax
    written = written.items[0] if isinstance(written, syntax.Braces) and len(written.items) == 1 else written
    variable = assignments.variable(written, scope)
    is_certain = getattr(declaration.type, "modifier", "") in ("&", "&&")
    if is_certain and variable is not None and variable.is_mutable and variable.value == copy.value:
        return assignments.alias(variable)
    return assignments.borrow(copy, [written], scope, declaration.type)


def _settle(cell: Cell, statement: Node, scope: Scope) -> None:
    try:
        with scope.run.aside():
            cell.read(scope.run)
    except (Missing, Unsupported) as error:
        expressions.blame(error, statement.at)
        is_constant = "constexpr" in getattr(statement, "specifiers", ())
        if not is_constant and not isinstance(statement, syntax.Alias | syntax.Class):
            assignments.spoil(statement, error, scope)


def _unpack(statement: syntax.Unpacking, scope: Scope) -> None:
    whole = Cell(compute=lambda: scope.evaluate(statement.value.syntax))
    _settle(whole, statement, scope)
    sources = scopes.reachable([statement], scope) if statement.is_reference else []

    def part(index: int) -> Value:
        value = whole.read(scope.run)
        if isinstance(value, Unbound):
            return members.element(value, Int(index), scope, statement.at)
        items = [item for _, item in value.fields] if isinstance(value, Object) else members.items_of(value)
        if len(items) != len(statement.names):
            raise Unsupported(f"{len(statement.names)} names cannot hold {value}", statement.at.place)
        return items[index]

    for index, name in enumerate(statement.names):
        cell = scope.cells[name] = Cell(compute=partial(part, index), is_exact=False)
        for source in sources:
            cell.is_view |= source.is_mutable or source.is_view
            source.borrowers.append(cell)
        scope.record(syntax.Alias(statement.at, name, statement.value), cell)


def test_assertion(assertion: syntax.Assertion, scope: Scope) -> None:
    with scope.run.aside():
        value = expressions.evaluate(assertion.condition.syntax, scope)
        if integers.is_true(value, scope.run):
            return
        tests_size = integers.SIZE_TEST in scope.run.trail or getattr(value, "type", BOOL) in (INT, SIZE_T)
        reason = f"static_assert({spell(assertion.condition.tokens)}) fails"
        if assertion.message:
            reason += f": {assertion.message}"
        if values := _values_in(assertion.condition.syntax, scope):
            reason += f" ({', '.join(values)})"
    with suppress(CppError):  # read again, for the remainders that led here
        expressions.evaluate(assertion.condition.syntax, scope)
    failure = Rejected(reason, assertion.at.place, "static_assert")
    is_outermost = scope.frame is not None and scope.parent is not None and scope.parent.frame is None
    tests_size |= not syntax.words_in(assertion).isdisjoint(("%", "/", "&"))
    failure.is_selector = is_outermost and not tests_size
    raise failure


def _values_in(condition: Node, scope: Scope) -> list[str]:
    values = []
    for name in sorted(syntax.unqualified_names(condition) - {""}):
        with suppress(CppError):
            if isinstance(value := lookup.find(name, scope).read(scope.run), Int):
                values.append(f"{name} = {value}")
    return values


def _assertion(statement: syntax.Assertion, scope: Scope) -> None:
    try:
        test_assertion(statement, scope)
    except Missing as missing:
        expressions.blame(missing, statement.at)
        _go_on_without(missing, scope)


def _effect(statement: syntax.Effect, scope: Scope) -> None:
    first = next((token.text for token in statement.expression.tokens if token.text not in ("std", "::")), "")
    if first in _NO_EFFECT:
        words = [token.text for token in statement.expression.tokens]
        if assignments.runs_users_code(words, scopes.reachable([statement], scope), scope):
            error = Unsupported(f"a side effect inside {first} is not supported", statement.at.place)
            assignments.spoil(statement, error, scope)
        return
    cell = Cell(compute=lambda: expressions.evaluate(statement.expression.syntax, scope))
    try:
        with scope.run.aside():
            value = cell.read(scope.run)
    except Missing as missing:
        _go_on_without(missing, scope)
        return
    if isinstance(value, Unbound) and value.is_result and value.at_run_time and not value.is_const:
        raise Unsupported(f"{value}() may change its object, and its body was not found", statement.at.place)
    scope.run.trail.update(dict.fromkeys(cell.conditions))  # what it assigned to may depend on them
    scope.record(syntax.Alias(statement.at, "", statement.expression), cell)


def _holds(condition: Node, scope: Scope) -> bool:
    return integers.is_true(expressions.evaluate(condition, scope), scope.run)


def _if(statement: syntax.If, scope: Scope) -> Exit | None:
    try:
        branch = statement.then if _holds(statement.condition, scope) else statement.otherwise
    except Missing as missing:
        expressions.blame(missing, statement.at)
        _try_both(statement, missing, scope)
        return None
    return None if branch is None else execute(branch, scope)


def _try_both(statement: syntax.If, missing: Missing, scope: Scope) -> None:
    """Look for missing bindings in both branches of an `if` that cannot be decided yet."""
    frame = scope.frame
    assert frame is not None
    _go_on_without(missing, scope)
    before = frame.missing or missing

    def attempt(branch: Node) -> None:
        frame.missing = None
        run_function(syntax.Block(branch.at, [branch]), scope)

    branches = [partial(attempt, each) for each in (statement.then, statement.otherwise) if each is not None]
    frame.missing = operators.also_needed(before, *branches)


def _repeat(body: Node, rounds: Iterator[Scope]) -> Exit | None:
    for scope in rounds:
        leaving = execute(body, scope)
        if leaving is not None and leaving.keyword != "continue":
            return leaving if leaving.keyword == "return" else None
    return None


def _rounds_while(statement: syntax.Loop, scope: Scope) -> Iterator[Scope]:
    while statement.condition is None or _holds(statement.condition, scope):
        yield scope
        if statement.step is not None:
            scope.evaluate(statement.step)


def _rounds_for_each(statement: syntax.Each, scope: Scope) -> Iterator[Scope]:
    items = assignments.borrow(Cell(scope.evaluate(statement.items)), [statement.items], scope)
    element = [syntax.Index(statement.at, statement.items, statement.items)]
    for index in range(len(members.items_of(items.read(scope.run)))):
        item, inner = members.items_of(items.read(scope.run))[index], scope.inner()
        cell = calls.parameter_cell(statement.variable, item, element, scope, inner, statement.at)
        inner.cells[statement.variable.name] = cell
        yield inner


def _switch(statement: syntax.Switch, scope: Scope) -> Exit | None:
    def value(node: Node) -> int:
        return integers.concrete(expressions.evaluate(node, scope), scope.run)

    starts = {None if label is None else value(label): start for label, start in statement.labels}
    start = starts.get(value(statement.subject), starts.get(None, len(statement.statements)))
    leaving = _run_all(statement.statements[start:], scope.inner())
    return None if leaving is not None and leaving.keyword == "break" else leaving


def _unreadable(statement: syntax.Unreadable, scope: Scope) -> None:
    if not isinstance(statement.parsed, syntax.Variable | syntax.Alias):
        raise statement.error
    _declare(statement, scope)


_STATEMENTS: dict[type, Callable[[Any, Scope], Exit | None]] = {
    syntax.Block: lambda block, scope: _run_all(block.statements, scope.inner()),
    syntax.If: _if,
    syntax.Loop: lambda loop, scope: _repeat(loop.body, _rounds_while(loop, scope)),
    syntax.Each: lambda loop, scope: _repeat(loop.body, _rounds_for_each(loop, scope)),
    syntax.Switch: _switch,
    syntax.Jump: lambda jump, scope: Exit(jump.at.text, scope.evaluate(jump.value) if jump.value else VOID),
    syntax.Effect: _effect,
    syntax.Unpacking: _unpack,
    syntax.Assertion: _assertion,
    syntax.UsingNamespace: lookup.use_namespace,
    syntax.Unreadable: _unreadable,
}
