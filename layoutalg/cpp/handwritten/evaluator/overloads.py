"""Overload resolution. Where the rules that it knows do not settle a call, it refuses."""

from collections.abc import Sequence
from typing import NamedTuple

from layoutalg.cpp.errors import NoMatch, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, equality, integers, objects, templates
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Functions, Instance, Scope
from layoutalg.cpp.handwritten.evaluator.values import (
    INT,
    Applied,
    Int,
    IntType,
    Modified,
    Pack,
    Scalar,
    Tuple,
    Unbound,
    Value,
    listed,
    plain,
    qualified,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.declarations import CONSTRUCTOR, CONVERSION
from layoutalg.cpp.handwritten.source.preprocessor import PRELUDE

# How an argument reaches its parameter, from worst to best.
_ELLIPSIS, _BY_CLASS, _CONVERTED, _PROMOTED, _EXACT = range(5)


class Candidate(NamedTuple):
    function: syntax.Function
    scope: Scope  # holds the template arguments
    conversions: list[int]
    specificity: list[int]


def resolve(callee: Functions, arguments: Sequence[Value], scope: Scope) -> Candidate:
    run = scope.run
    primaries = [(function, home) for function, home in callee.overloads if function.template != []]
    if not primaries:
        raise Unsupported(f"{callee} is specialised, but its primary template was not found")
    # One function alone is the one that is called, if the code compiles at all.
    is_choice = len(primaries) > 1 or callee.has_rivals or run.is_substituting
    is_choice &= primaries[0][0].at.file != PRELUDE
    viable, refusals = [], []
    for function, home in primaries:
        try:
            viable.append(_candidate(function, home, callee.explicit, arguments, is_choice))
        except NoMatch as error:
            refusals.append(error)
        except Rejected as error:
            if is_choice and error.rule == "compiles":  # it may only rule this overload out
                raise error.doubted(f"in the signature of {callee}") from None
            raise
    if not viable:
        is_certain = not callee.has_rivals and primaries[0][0].at.file != PRELUDE
        reason = f"{callee} cannot take ({listed(arguments)}): {refusals[0].reason}"
        raise NoMatch(reason) if is_certain else Unsupported(reason)
    if len(viable) > 1 or run.is_substituting:
        _require_no_qualifiers(viable, callee)
    best = _best(viable, f"this call of {callee}")
    if callee.has_rivals and (_is_template(best.function) or min(best.conversions, default=_EXACT) < _EXACT):
        raise Unsupported(f"choosing between {callee} and CK's or std's of that name is not supported")
    if best.function.order > callee.horizon:
        raise Unsupported(f"calling {callee} before this overload of it is declared is not supported")
    return _specialised(best, callee, len(primaries))


def is_viable(callee: Value, arguments: Sequence[Value]) -> bool:
    for function, home in callee.overloads if isinstance(callee, Functions) else ():
        try:
            _candidate(function, home, (), arguments, True)
        except NoMatch:
            continue
        return True
    return False


def _is_template(function: syntax.Function) -> bool:
    patterns = (
        objects.bare(each.type) for each in function.parameters if each.type and each.at.text != "..."
    )
    return function.template is not None or any(isinstance(each, syntax.Auto) for each in patterns)


def _best(viable: list[Candidate], what: str) -> Candidate:
    """Conversions decide first, then that a function is no template, then which template is narrower."""
    conversions = templates.most_specific(viable, lambda each: each.conversions, what, ties=True).conversions
    tied = [each for each in viable if each.conversions == conversions]
    tied = [each for each in tied if not _is_template(each.function)] or tied
    if len(tied) > 1 and min(conversions, default=_EXACT) in (_BY_CLASS, _CONVERTED):
        raise Unsupported(f"choosing among {len(tied)} definitions that match {what} is not supported")
    return templates.most_specific(tied, lambda each: each.specificity, what)


def _require_no_qualifiers(viable: list[Candidate], callee: Functions) -> None:
    """Whether an argument is const or a temporary is not tracked, so that may not decide."""
    kinds = [each.type for candidate in viable for each in candidate.function.parameters]
    references = [
        each for each in kinds if isinstance(each, syntax.Modified) and each.modifier in ("&", "&&")
    ]
    methods = {each.function.specifiers & {"const", "&", "&&"} for each in viable}
    sides = {each.function.specifiers & {"__host__", "__device__"} for each in viable}
    if {"__host__"} in sides and len(sides) > 1:
        raise Unsupported(f"choosing between host and device overloads of {callee} is not supported")
    if len(methods) > 1 or any(getattr(each.type, "modifier", "") != "const" for each in references):
        raise Unsupported(f"choosing an overload of {callee} by const or by reference is not supported")


def _pattern(parameter: syntax.Parameter) -> syntax.Node:
    written = objects.bare(parameter.type or syntax.Auto(parameter.at))
    return syntax.Expansion(parameter.at, written) if parameter.is_pack else written


def _candidate(
    function: syntax.Function,
    home: Scope,
    explicit: Sequence[Value],
    arguments: Sequence[Value],
    is_choice: bool,
) -> Candidate:
    template = function.template or []
    names = {parameter.name for parameter in template}
    if function.at.file == PRELUDE and "_view" in function.name:  # the address space plays no part
        explicit = ()
    given = templates.positional(template, explicit, function.name)
    open_names = {name for name in names if name not in given or isinstance(given[name], Pack)}
    passed = templates.positional(function.parameters, arguments, function.name)
    for parameter in function.parameters:
        if templates.key_of(parameter) not in passed and parameter.default is None and not parameter.is_pack:
            raise NoMatch(f"its parameter {parameter.name} has no argument")
    patterns = [_pattern(parameter) for parameter in function.parameters]
    with home.run.substituting():
        if names:
            _deduce(function, patterns, arguments, open_names, given, home)
        scope = templates.bind(template, given, home, function.name)
        if not templates.satisfies(function, scope):
            raise NoMatch("its constraint does not hold")
        if not is_choice:
            return Candidate(function, scope, [], [])
        conversions = _conversions(function, arguments, open_names, scope)
        if function.returns is not None and _is_template(function):
            signature = scope.inner({name: Cell(value) for name, value in passed.items()})
            objects.declared_type(function.returns, signature)
    patterns += patterns[-1:] * len(arguments)
    specificity = [templates.specificity(each, names) for each in patterns[: len(arguments)]]
    return Candidate(function, scope, conversions, specificity)


def _deduce(
    function: syntax.Function,
    patterns: list[syntax.Node],
    arguments: Sequence[Value],
    names: set[str],
    given: templates.Deduced,
    home: Scope,
) -> None:
    kinds = [objects.type_of(each) for each in arguments]
    for index, parameter in enumerate(function.parameters[: len(kinds)]):
        written = parameter.type
        if isinstance(written, syntax.Modified) and written.modifier in ("&", "&&"):
            is_bare = templates.parameter_named(written.type, names)
            for place in range(index, len(kinds) if parameter.is_pack else index + 1) if is_bare else ():
                if not isinstance(kinds[place], Unbound):  # `T&&` and `T&` take on the argument's qualifiers
                    kinds[place] = qualified(kinds[place], syntax.INEXACT)
    deduced: templates.Deduced = {}
    templates.deduce_list(patterns, kinds, names, deduced, home)
    for name, value in deduced.items():
        if isinstance(first := given.setdefault(name, value), Pack) and isinstance(value, Pack):
            given[name] = Pack(first.items + value.items[len(first.items) :])


def _conversions(
    function: syntax.Function, arguments: Sequence[Value], names: set[str], scope: Scope
) -> list[int]:
    ranks = []
    for index, parameter in enumerate(function.parameters[: len(arguments)]):
        values = arguments[index:] if parameter.is_pack else arguments[index : index + 1]
        pattern = _pattern(parameter)
        written = getattr(pattern, "pattern", pattern)
        if isinstance(written, syntax.Auto):
            ranks += [_ELLIPSIS if parameter.at.text == "..." else _EXACT] * len(values)
            continue
        expected = scope.evaluate_all([pattern])
        if len(expected) != len(values):
            raise NoMatch(f"its parameter {parameter.name} cannot take {listed(values)}")
        for kind, value in zip(expected, values):
            deduced: templates.Deduced = {}
            templates.deduce(written, objects.type_of(value), names, deduced, scope)
            ranks.append(_conversion(plain(kind), value, bool(deduced)))
    return ranks


def _conversion(expected: Value, value: Value, is_deduced: bool) -> int:
    actual = objects.type_of(value)
    if isinstance(actual, Unbound) and actual.at_run_time and actual != expected:
        actual = INT  # as an undeclared name is everywhere
    if isinstance(value, Tuple) and value.element_type is objects.BRACED:
        raise Unsupported("choosing an overload for a braced list is not supported")
    if equality.same(expected, actual):
        return _EXACT
    bases = classes.ancestors(actual) if isinstance(actual, Instance) else []
    if expected in bases:
        return _CONVERTED
    if not is_deduced and _may_convert(actual, expected):
        raise Unsupported(f"telling whether {value} converts to {expected} is not supported")
    if (
        not is_deduced
        and isinstance(expected, IntType | Scalar)
        and not getattr(expected, "enumeration", None)
    ):
        enum = actual.enumeration.declaration if isinstance(actual, IntType) and actual.enumeration else None
        if isinstance(actual, Scalar) or (enum and enum.underlying and not enum.scoped):
            raise Unsupported(f"ranking the conversions of {actual} is not supported")
        if isinstance(actual, IntType) and not (enum and enum.scoped):
            return _PROMOTED if expected == integers.promoted(actual) else _CONVERTED
        if any(isinstance(each, Applied) and each.name == "constant" for each in (actual, *bases)):
            return _BY_CLASS
    raise NoMatch(f"{value} is not of type {expected}")


def _may_convert(actual: Value, expected: Value) -> bool:
    """Whether C++ may have a conversion that the reader does not know."""
    return (
        isinstance(expected, Modified)
        or isinstance(actual, Modified)
        or classes.declares(expected, CONSTRUCTOR)
        or classes.declares(actual, CONVERSION)
        or (isinstance(expected, Applied) and expected.name == "tuple" and len(expected.arguments) == 1)
        or (isinstance(expected, Applied) and expected.origin == "std" == getattr(actual, "origin", ""))
    )


def _specialised(best: Candidate, callee: Functions, primaries: int) -> Candidate:
    """The explicit specialisation for the chosen template's arguments, if there is one."""
    template, patterns = best.function.template or [], list(map(_pattern, best.function.parameters))
    names = {parameter.name for parameter in template}
    for function, home in callee.overloads:
        if not template or function.template != [] or len(function.parameters) != len(patterns):
            continue
        try:
            given = templates.positional(template, home.evaluate_all(function.pattern or []), function.name)
            kinds = [objects.declared_type(each.type, home) or Int(0) for each in function.parameters]
            templates.deduce_list(patterns, kinds, names, given, home)
            theirs = templates.arguments_in(templates.bind(template, given, home, function.name))
        except NoMatch:
            continue
        if equality.all_same(theirs, templates.arguments_in(best.scope)):
            if primaries > 1:
                raise Unsupported(f"a specialisation of {callee}, which is also overloaded, is not supported")
            return best._replace(function=function, scope=home.inner())
    return best
