"""Calls: passing arguments and running the body."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

from layoutalg.cpp.errors import Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    assignments,
    classes,
    lookup,
    members,
    objects,
    overloads,
    scopes,
    table,
    templates,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import (
    Cell,
    ClassScope,
    Frame,
    Functions,
    Object,
    Scope,
    Template,
)
from layoutalg.cpp.handwritten.evaluator.table import TABLE
from layoutalg.cpp.handwritten.evaluator.values import (
    VOID,
    Builtin,
    Int,
    Pack,
    Tuple,
    Type,
    Unbound,
    Value,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.source.lexer import Token

_GIVE_REFERENCES = ("get", "min", "max", "get_lengths")


def call(
    callee: Value, arguments: Sequence[Value], scope: Scope, at: Token, written: Sequence[syntax.Node] = ()
) -> Value:
    """`written` are the arguments as they stand in `scope`, for parameters that take a reference."""
    if isinstance(callee, Builtin) and not callee.is_type:
        return table.run_built_in(callee, arguments, scope, at)
    if isinstance(callee, Type | Template | Builtin):
        return objects.construct(callee, arguments, scope, at)
    if isinstance(callee, Unbound):
        return _call_unbound(callee, arguments, scope, at)
    if isinstance(callee, Object):
        is_plain = not arguments and not classes.declares(callee.type, "operator()")
        if is_plain and (constant := classes.integral_value(callee.type)) is not None:
            return constant
        callee = members.member(callee, "operator()", scope, at)
    if isinstance(callee, Functions):
        return _call_functions(callee, arguments, scope, at, written)
    if isinstance(callee, Int) and not arguments:  # a number<>, or a function whose result -D gives
        return Int(callee.value, callee.type)
    if isinstance(callee, Tuple) and len(arguments) == 1:
        return members.element(callee, arguments[0], scope, at)
    raise Unsupported(f"cannot call {callee}")


def _call_functions(
    callee: Functions, arguments: Sequence[Value], scope: Scope, at: Token, written: Sequence[syntax.Node]
) -> Value:
    run, receiver = scope.run, callee.receiver
    function, inner, *_ = overloads.resolve(callee, arguments, scope)
    home = inner.parent
    if function.body is None:
        raise Unsupported(f"{callee} is declared, but its body was not found")
    if isinstance(home, ClassScope) and "static" not in function.specifiers:
        is_own = isinstance(receiver, Object) and receiver.type is home.instance
        if function.name in run.unit.known.virtuals and not is_own:
            raise Unsupported(f"a virtual call of {function.name} is not supported")
        if run.is_substituting and (receiver is None or "const" not in function.specifiers):
            raise Unsupported(f"testing whether the method {function.name} can be called is not supported")
    if function.name != "lambda" and inner.frame is None and not function.parameters and not receiver:
        key = (function, home, *(cell.value for cell in inner.cells.values()))
        return run.once(key, lambda: run_body(function, _frame_for(function, inner, None)))
    body = _frame_for(function, inner, receiver)
    for cell in scopes.reachable(written, scope) if isinstance(receiver, Object) else ():
        if _holds(cell.value, receiver):
            cell.borrowers += body.cells.values()  # the fields are copies
    _pass_arguments(function, arguments, written, scope, body, at)
    return run_body(function, body)


def _holds(whole: Value | None, part: Value | None) -> bool:
    inside = dict(whole.fields).values() if isinstance(whole, Object) else getattr(whole, "items", ())
    return whole is part or any(_holds(each, part) for each in inside)


def _frame_for(function: syntax.Function, scope: Scope, receiver: Value | None) -> Scope:
    outer, home = scope.frame, scope.parent
    frame = Frame(outer.name, outer.is_entry, outer.receiver) if outer else Frame(function.name)
    body = Scope(scope.run, scope, frame)
    if receiver is not None and isinstance(home, ClassScope):
        frame.receiver = receiver
        may_write = function.specifiers.isdisjoint(("const", "static"))
        frame.may_write_receiver = may_write and bool(getattr(receiver, "fields", ()))
        for field, owner in objects.fields(home.instance):
            if owner is not home and not classes.inherited(field.name, home, dependent=False):
                continue  # a dependent base is searched only through `this`
            read = partial(members.member, receiver, field.name, body, field.at, ".")
            body.cells[field.name] = Cell(compute=read, is_exact=False)
    return body


def _pass_arguments(
    function: syntax.Function,
    arguments: Sequence[Value],
    written: Sequence[syntax.Node],
    caller: Scope,
    body: Scope,
    at: Token,
) -> None:
    passed = templates.positional(function.parameters, arguments, function.name)
    is_spread = any(isinstance(node, syntax.Expansion) for node in written)
    for index, parameter in enumerate(function.parameters):
        value = passed.get(templates.key_of(parameter))
        if value is None:
            value = (body.parent or body).evaluate(parameter.default) if parameter.default else Pack(())
        sources = written if is_spread or parameter.is_pack else written[index : index + 1]
        body.cells[parameter.name] = parameter_cell(parameter, value, sources, caller, body, at)


def parameter_cell(
    parameter: syntax.Parameter,
    value: Value,
    written: Sequence[syntax.Node],
    caller: Scope,
    body: Scope,
    at: Token,
) -> Cell:
    """The variable that `parameter` declares in `body`, given the value of `written` in `caller`."""
    given = value
    if isinstance(value, Pack):
        value = _converted_pack(parameter, value, body, at)
    elif isinstance(value, Int | Unbound | Tuple | Object):
        value = objects.converted(value, objects.declared_type(parameter.type, body), body, at)
    cell = Cell(value)
    if not objects.binds_reference(parameter.type, body):
        cell.is_const = getattr(parameter.type, "modifier", "") == "const"
        cell.is_mutable, cell.is_exact = not cell.is_const, objects.is_plainly_written(parameter.type)
        return cell
    variable = assignments.variable(written[0], caller) if len(written) == 1 and value == given else None
    if variable is not None and variable.is_mutable and not parameter.is_pack:
        return assignments.alias(variable)
    return assignments.borrow(cell, written, caller, parameter.type)


def _converted_pack(parameter: syntax.Parameter, pack: Pack, body: Scope, at: Token) -> Pack:
    written = objects.bare(parameter.type or syntax.Auto(at))
    if isinstance(written, syntax.Auto) or not pack.items:
        return pack
    kinds = body.evaluate_all([syntax.Expansion(at, written)])
    items = (objects.converted(item, plain(kind), body, at) for item, kind in zip(pack.items, cycle(kinds)))
    return Pack(tuple(items))


def run_body(function: syntax.Function, body: Scope) -> Value:
    """Run a function whose parameters are in `body`."""
    assert function.body is not None
    with body.run.instantiating():
        result = body.run.evaluator.run_function(function.body.syntax, body)
    kind = None if result is VOID else objects.declared_type(function.returns, body)
    return objects.converted(result, kind, body, function.at)


def returns_plain_value(callee: Value) -> bool:
    """Whether a call certainly gives neither a reference nor something const."""
    if isinstance(callee, Functions):
        return all(
            (function.returns is None or objects.is_plainly_written(function.returns))
            and not isinstance(function.returns, syntax.Modified)
            and function.name not in ("declval", "move", "forward", "clamp")
            for function, _ in callee.overloads
        )
    if isinstance(callee, Builtin):
        return not isinstance(callee.receiver, Tuple) and callee.name not in _GIVE_REFERENCES
    return isinstance(callee, Type)


def _call_unbound(callee: Unbound, arguments: Sequence[Value], scope: Scope, at: Token) -> Value:
    """A call of something that is not declared. If it is a getter, its result is one more open name."""
    if callee.lacks is not None:
        raise callee.lacks
    parts = re.fullmatch(r"(.+)(?:::|\.)(\w+)", callee.path)
    if parts is None:
        advice = lookup.include_advice(scope.run)
        raise Unsupported(f"the function {callee} is not declared, or is not supported{advice}")
    receiver, method = Unbound(parts[1], callee.at_run_time), parts[2]
    if callee.at_run_time and len(arguments) == 1 and method in ("at", "At", "get"):
        return members.element(receiver, arguments[0], scope, at)
    if ("sequence", method) in TABLE.members:
        raise unbound.missing(receiver, "'sequence<...>'")
    if arguments or ("descriptor", method) in TABLE.members:
        raise unbound.missing(receiver, "VALUE" if callee.at_run_time else "TYPE")
    if callee.at_run_time and not callee.is_const and not scope.run.frozen:
        if callee.path in scope.run.getters:
            raise Unsupported(
                f"{callee}() is called twice and may not give the same value; keep it in a variable, "
                f"or give -D {callee}=VALUE"
            )
        scope.run.getters[callee.path] = None
    return replace(callee, is_result=True)
