"""Template arguments: binding them, deducing them, and choosing among specialisations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from layoutalg.cpp.errors import Missing, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, declarations, expressions, integers, objects, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Scope
from layoutalg.cpp.handwritten.evaluator.values import (
    Applied,
    Builtin,
    Instance,
    Int,
    IntType,
    Modified,
    Object,
    Pack,
    Template,
    Type,
    Unbound,
    Value,
    listed,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Declaration, Node, Parameter

T = TypeVar("T")
Deduced = dict[str, Value]


def key_of(parameter: Parameter) -> str:
    return parameter.name or f"(parameter {id(parameter)})"


def positional(parameters: Sequence[Parameter], arguments: Sequence[Value], owner: str) -> Deduced:
    given: Deduced = {}
    for index, parameter in enumerate(parameters[: len(arguments)]):
        if parameter.is_pack:
            return given | {key_of(parameter): Pack(tuple(arguments[index:]))}
        given[key_of(parameter)] = arguments[index]
    if len(arguments) > len(parameters):
        raise NoMatch(f"{owner} takes {len(parameters)} arguments, but {len(arguments)} were given")
    return given


def bind(parameters: Sequence[Parameter], given: Deduced, parent: Scope, owner: str) -> Scope:
    """A scope in which each parameter has its argument, or else its default."""
    scope = parent.inner()
    for parameter in parameters:
        value = given.get(key_of(parameter))
        if value is None and parameter.default is not None:
            value = expressions.evaluate(parameter.default, scope)
        if value is None and not parameter.is_pack:
            raise NoMatch(f"{owner} lacks an argument for its parameter {parameter.name}")
        scope.cells[key_of(parameter)] = Cell(argument(parameter, value or Pack(()), scope))
    return scope


def argument(parameter: Parameter, value: Value, scope: Scope) -> Value:
    """`value` converted to the kind of its parameter."""
    if isinstance(value, Pack):
        return Pack(tuple(argument(parameter, item, scope) for item in value.items))
    if isinstance(value, Unbound):
        return replace(value, at_run_time=False)
    if parameter.type is None:
        if not isinstance(value, Type | Template | Builtin):
            raise NoMatch(f"the template parameter {parameter.name} is a type, but {value} was given")
        return value
    if isinstance(value, Type):
        raise NoMatch(f"the template parameter {parameter.name} is a value, but the type {value} was given")
    kind = objects.declared_type(parameter.type, scope)
    if isinstance(kind, IntType):
        return integers.exactly(value, kind, scope.run)
    return integers.known(value, scope.run) if isinstance(value, Int) else value


def parameters_of(template: Template) -> list[Parameter]:
    """The primary's parameters, with the defaults of whichever declaration gives them."""
    heads = [each.template or [] for each in template.declarations if each.pattern is None]
    if not heads:
        raise Unsupported(f"{template} is specialised, but its primary template was not found")
    return max(heads, key=lambda head: sum(parameter.default is not None for parameter in head))


def full_arguments(template: Template, arguments: Sequence[Value]) -> tuple[Value, ...]:
    parameters, name = parameters_of(template), str(template)
    return arguments_in(bind(parameters, positional(parameters, arguments, name), template.scope, name))


def arguments_in(scope: Scope) -> tuple[Value, ...]:
    """The arguments that `bind` put in a scope, in order."""
    values = (cell.read(scope.run) for cell in scope.cells.values())
    return tuple(item for value in values for item in (value.items if isinstance(value, Pack) else [value]))


def instantiate(template: Template, arguments: Sequence[Value]) -> Value:
    full = full_arguments(template, arguments)
    if isinstance(template.primary, syntax.Class):
        return classes.instance(template, full)
    run = template.scope.run
    key = (template, full, run.is_probing)
    cell = Cell(compute=lambda: declarations.value_of(*specialisation(template, full)))
    return run.memo.setdefault(key, cell).read(run)


def specialisation(template: Template, arguments: tuple[Value, ...]) -> tuple[Declaration, Scope]:
    """The definition that serves `arguments`, and a scope that holds its parameters."""
    matches = []
    for each in template.declarations:
        if each.pattern is not None and (scope := _match(each, template, arguments)) is not None:
            matches.append((each, scope))
    if matches:
        return most_specific(
            matches, lambda match: _specificity(match[0]), f"{template}<{listed(arguments)}>"
        )
    primaries = [each for each in template.declarations if each.pattern is None]
    primary = next((each for each in primaries if getattr(each, "members", None) is not None), primaries[0])
    parameters = primary.template or []
    given = positional(parameters, arguments, primary.name)
    return primary, bind(parameters, given, template.scope, primary.name)


def most_specific(candidates: Sequence[T], ranks: Callable[[T], Sequence[int]], what: str) -> T:
    """The one candidate that ranks at least as high as every other, in every position."""
    best = [
        candidate
        for candidate in candidates
        if all(mine >= theirs for other in candidates for mine, theirs in zip(ranks(candidate), ranks(other)))
    ]
    if len(best) != 1:
        raise Unsupported(f"choosing among {len(candidates)} definitions that match {what} is not supported")
    return best[0]


def _specificity(declaration: Declaration) -> list[int]:
    names = {parameter.name for parameter in declaration.template or ()}
    ranks = [specificity(each, names) for each in declaration.pattern or ()]
    return [*ranks, *[3] * (32 - len(ranks))]


def specificity(pattern: Node, names: set[str]) -> int:
    """How much a pattern fixes: from 0 for a pack of parameters to 3 for one without any."""
    if isinstance(pattern, syntax.Expansion):
        return 0
    if parameter_named(objects.bare(pattern), names):
        return 1
    return 3 if names.isdisjoint(syntax.unqualified_names(pattern)) else 2


def parameter_named(node: Node, names: set[str]) -> str | None:
    if isinstance(node, syntax.Name) and node.qualifier is None and node.arguments is None:
        return node.text if node.text in names else None
    return None


def _match(declaration: Declaration, template: Template, arguments: tuple[Value, ...]) -> Scope | None:
    parameters, pattern = declaration.template or [], declaration.pattern or []
    run = template.scope.run
    deduced: Deduced = {}
    names = {parameter.name for parameter in parameters}
    try:
        deduce_list(pattern, arguments, names, deduced, template.scope)
        scope = bind(parameters, deduced, template.scope, declaration.name)
        with run.aside(), run.probing(any("void_t" in syntax.words_in(each) for each in pattern)):
            expected = full_arguments(template, expressions.evaluate_all(pattern, scope))
        return scope if all_same(expected, arguments) and satisfies(declaration, scope) else None
    except NoMatch:
        return None


def satisfies(declaration: Declaration, scope: Scope) -> bool:
    if declaration.constraint is None:
        return True
    return integers.is_true(expressions.evaluate(declaration.constraint, scope), scope.run)


def deduce_list(
    patterns: Sequence[Node], actual: Sequence[Value], names: set[str], deduced: Deduced, scope: Scope
) -> None:
    for index, pattern in enumerate(patterns):
        if isinstance(pattern, syntax.Expansion):
            rows: list[Deduced] = [{} for _ in actual[index:]]
            for row, value in zip(rows, actual[index:]):
                deduce(pattern.pattern, value, names, row, scope)
            for name in names & syntax.unqualified_names(pattern):
                if all(name in row for row in rows):
                    deduced.setdefault(name, Pack(tuple(row[name] for row in rows)))
        elif index < len(actual):
            deduce(pattern, actual[index], names, deduced, scope)


def deduce(pattern: Node, actual: Value, names: set[str], deduced: Deduced, scope: Scope) -> None:
    """Read parameters off `actual`. Whether the whole pattern then matches is tested afterwards."""
    if (name := parameter_named(pattern, names)) is not None:
        deduced.setdefault(name, actual)
    elif isinstance(pattern, syntax.Modified):
        if isinstance(actual, Modified) and actual.modifier == pattern.modifier:
            deduce(pattern.type, actual.base, names, deduced, scope)
    elif isinstance(pattern, syntax.Name) and pattern.arguments is not None:
        if names.isdisjoint(syntax.unqualified_names(pattern)) or pattern.text in _NOT_DEDUCED:
            return
        unbound.require(actual, "TYPE")
        if isinstance(actual, Instance) and pattern.text in names:
            deduced.setdefault(pattern.text, actual.template)
        if isinstance(actual, Instance) and _is_other_class(actual, pattern) and pattern.text not in names:
            bases = classes.ancestors(actual)
            actual = next((base for base in bases if not _is_other_class(base, pattern)), actual)
        if isinstance(actual, Applied | Instance):
            arguments = actual.arguments
            if pattern.text == "integral_constant" and isinstance(arguments[0], Int):
                arguments = (arguments[0].type, *arguments)
            deduce_list(pattern.arguments, arguments, names, deduced, scope)


_NOT_DEDUCED = ("void_t", "enable_if_t", "conditional_t", "remove_cvref_t")


def _is_other_class(actual: Value, pattern: syntax.Name) -> bool:
    return isinstance(actual, Instance) and str(actual.template) != pattern.text


def all_same(left: Sequence[Value], right: Sequence[Value]) -> bool:
    """Compare argument lists. A difference settles it even where other arguments are unbound."""
    if len(left) != len(right):
        return False
    missing = None
    for pair in zip(left, right):
        try:
            if not same(*pair):
                return False
        except Missing as error:
            missing = error if missing is None else missing.joined(error)
    if missing is not None:
        raise missing
    return True


def same(left: Value, right: Value) -> bool:
    if left == right:
        return True
    for one, other in ((left, right), (right, left)):
        if isinstance(one := plain(one), Unbound):
            is_flag = isinstance(other, Int) and other.type.bits == 1
            raise unbound.missing(one, "BOOL" if is_flag else "INT" if isinstance(other, Int) else "TYPE")
    if isinstance(left, Int) and isinstance(right, Int):
        return bool(left.value == right.value)
    if isinstance(left, Object) and isinstance(right, Object):
        return left.fields == right.fields and same(left.type, right.type)
    if isinstance(left, Applied) and isinstance(right, Applied) and left.name == right.name:
        if left.name == "constant":
            return False
        return all_same(left.arguments, right.arguments)
    if isinstance(left, Instance) and isinstance(right, Instance) and left.template is right.template:
        with left.template.scope.run.deeper():
            return all_same(left.arguments, right.arguments)
    return False
