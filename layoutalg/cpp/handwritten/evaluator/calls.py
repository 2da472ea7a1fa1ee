"""Calls: choosing an overload, passing arguments and running the body."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from inspect import Signature, signature
from typing import NamedTuple

from layoutalg.cpp.errors import CppError, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    expressions,
    lookup,
    members,
    objects,
    statements,
    templates,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Frame, Scope
from layoutalg.cpp.handwritten.evaluator.table import TABLE, Context
from layoutalg.cpp.handwritten.evaluator.values import (
    Builtin,
    Functions,
    Inert,
    Instance,
    Int,
    IntType,
    Object,
    Pack,
    Template,
    Tuple,
    Type,
    Unbound,
    Value,
    listed,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.unit import is_library
from layoutalg.errors import LayoutError

_signature = cache(signature)


class _Candidate(NamedTuple):
    function: syntax.Function
    scope: Scope  # holds the template arguments
    ranks: list[int]


def call(
    callee: Value, arguments: Sequence[Value], scope: Scope, at: Token, cells: Sequence[Cell | None] = ()
) -> Value:
    """`cells` are the variables that the arguments name, for parameters that take a reference."""
    if isinstance(callee, Builtin) and not callee.is_type:
        return run_built_in(callee, arguments, scope, at)
    if isinstance(callee, Type | Template | Builtin):
        return objects.construct(callee, arguments, scope, at)
    if isinstance(callee, Unbound):
        return _call_unbound(callee, arguments, scope, at)
    if isinstance(callee, Object):
        if not arguments and (constant := classes.integral_value(callee.type)) is not None:
            return constant
        callee = members.member(callee, "operator()", scope, at)
    if isinstance(callee, Functions):
        return _call_functions(callee, arguments, scope, at, cells)
    if isinstance(callee, Int) and not arguments:  # a number<>, or a function whose result -D gives
        return Int(callee.value, callee.type)
    if isinstance(callee, Tuple) and len(arguments) == 1:
        return members.element(callee, arguments[0], scope, at)
    raise NoMatch(f"cannot call {callee}")


def run_built_in(built_in: Builtin, arguments: Sequence[Value], scope: Scope, at: Token) -> Value:
    context = Context(scope, at, built_in.explicit)
    leading = [context] if built_in.receiver is None else [context, built_in.receiver]
    expected: Signature = _signature(built_in.run)
    try:
        expected.bind(*leading, *arguments)
    except TypeError:
        names = listed(list(expected.parameters)[len(leading) :])
        raise NoMatch(f"{built_in} takes ({names}), but {len(arguments)} arguments were given") from None
    scope.run.step(len(arguments))
    try:
        return built_in.run(*leading, *arguments)
    except CppError:
        raise
    except LayoutError as error:
        raise CppError(f"{built_in}: {error}") from None


def _call_functions(
    callee: Functions, arguments: Sequence[Value], scope: Scope, at: Token, cells: Sequence[Cell | None]
) -> Value:
    run = scope.run
    defined = [overload for overload in callee.overloads if overload[0].body is not None]
    if not defined:
        raise Unsupported(f"{callee} is declared, but its body was not found")
    candidates, refusals = [], []
    for function, home in defined:
        try:
            candidates.append(_candidate(function, home, callee, arguments))
        except NoMatch as error:
            refusals.append(error)
    if not candidates:
        raise NoMatch(f"{callee} cannot take ({listed(arguments)}): {refusals[0].reason}")
    function, inner, _ = templates.most_specific(
        candidates, lambda each: each.ranks, f"this call of {callee}"
    )
    if function.name != "lambda" and inner.frame is None and not function.parameters and not callee.receiver:
        key = (function, inner.parent, *(cell.value for cell in inner.cells.values()))
        cell = Cell(compute=lambda: run_body(function, _frame_for(function, inner, None)))
        return run.memo.setdefault(key, cell).read(run)
    body = _frame_for(function, inner, callee.receiver)
    _pass_arguments(function, arguments, cells, body, at)
    return run_body(function, body)


def _frame_for(function: syntax.Function, scope: Scope, receiver: Value | None) -> Scope:
    outer = scope.frame
    frame = Frame(outer.name, outer.is_entry, outer.receiver) if outer else Frame(function.name)
    body = Scope(scope.run, scope, frame)
    if isinstance(receiver, Object):
        frame.receiver = receiver
        body.cells.update((name, Cell(value)) for name, value in receiver.fields)
    return body


def _candidate(
    function: syntax.Function, home: Scope, callee: Functions, arguments: Sequence[Value]
) -> _Candidate:
    if function.pattern and not _is_specialised_for(function.pattern, callee, home):
        raise NoMatch("it is a specialisation for other arguments")
    template = function.template or []
    names = {parameter.name for parameter in template}
    ignores_explicit = function.pattern is not None or (not template and is_library(function.at.file))
    given = templates.positional(template, () if ignores_explicit else callee.explicit, function.name)
    passed = templates.positional(function.parameters, arguments, function.name)
    for parameter in function.parameters:
        if templates.key_of(parameter) not in passed and parameter.default is None and not parameter.is_pack:
            raise NoMatch(f"its parameter {parameter.name} has no argument")
    patterns = [_pattern(parameter) for parameter in function.parameters]
    if names:
        templates.deduce_list(patterns, [objects.type_of(each) for each in arguments], names, given, home)
    scope = templates.bind(template, given, home, function.name)
    if not templates.satisfies(function, scope):
        raise NoMatch("its constraint does not hold")
    ranks = [int(function.pattern is not None)]
    if len(callee.overloads) > 1:
        patterns += patterns[-1:] * len(arguments)
        ranks += [_rank(pattern, value, names, scope) for pattern, value in zip(patterns, arguments)]
        if function.returns is not None and "enable_if" in " ".join(syntax.words_in(function.returns)):
            expressions.evaluate(function.returns, scope)
    return _Candidate(function, scope, ranks)


def _is_specialised_for(pattern: list[syntax.Node], callee: Functions, home: Scope) -> bool:
    """Either list of arguments may leave out some for which the primary template has defaults."""
    lists = [tuple(expressions.evaluate_all(pattern, home)), callee.explicit]
    primary = Template([function for function, _ in callee.overloads], home)
    with suppress(Unsupported):
        lists = [templates.full_arguments(primary, each) for each in lists]
    return templates.all_same(*lists)


def _pattern(parameter: syntax.Parameter) -> syntax.Node:
    written = objects.bare(parameter.type or syntax.Auto(parameter.at))
    return syntax.Expansion(parameter.at, written) if parameter.is_pack else written


def _rank(pattern: syntax.Node, value: Value, names: set[str], scope: Scope) -> int:
    """How well an argument fits its parameter: 0 by conversion, and more the more exactly it is named."""
    if isinstance(pattern, syntax.Auto):
        return 2
    rank = 1 + templates.specificity(pattern, names)
    if isinstance(pattern, syntax.Expansion):
        return rank
    expected, actual = expressions.evaluate(pattern, scope), objects.type_of(value)
    if isinstance(value, Unbound) and value.at_run_time:
        return rank if rank == 2 or isinstance(expected, IntType) else 0
    if templates.same(expected, actual):
        return rank
    if isinstance(expected, IntType) and isinstance(value, Int):
        return 0
    if isinstance(actual, Instance) and expected in classes.ancestors(actual):
        return 0
    if isinstance(value, Tuple) and value.element_type is objects.BRACED:
        return 0
    raise NoMatch(f"{value} is not of type {expected}")


def _pass_arguments(
    function: syntax.Function,
    arguments: Sequence[Value],
    cells: Sequence[Cell | None],
    body: Scope,
    at: Token,
) -> None:
    passed = templates.positional(function.parameters, arguments, function.name)
    for index, parameter in enumerate(function.parameters):
        value = passed.get(templates.key_of(parameter))
        if value is None:
            value = expressions.evaluate(parameter.default, body) if parameter.default else Pack(())
        variable = cells[index] if index < len(cells) else None
        if variable is not None and variable.is_mutable and statements.is_reference(parameter.type):
            body.cells[parameter.name] = variable
            continue
        if isinstance(value, Int | Unbound | Tuple):
            kind = objects.declared_type(parameter.type, body)
            value = objects.converted(value, kind, body, at)
        body.cells[parameter.name] = Cell(value)
        body.cells[parameter.name].is_mutable = not statements.is_reference(parameter.type)


def run_body(function: syntax.Function, body: Scope) -> Value:
    """Run a function whose parameters are in `body`."""
    assert function.body is not None
    with body.run.probing(False):
        result = statements.run_function(function.body.syntax, body)
    if isinstance(result, Inert):
        return result
    return objects.converted(result, objects.declared_type(function.returns, body), body, function.at)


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
    return replace(callee, is_result=True)
