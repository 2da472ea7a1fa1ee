"""Template arguments: binding them, deducing them, and choosing among specialisations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from layoutalg.cpp.errors import NoMatch, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    declarations,
    equality,
    integers,
    objects,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Instance, Scope, Template
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE
from layoutalg.cpp.handwritten.evaluator.values import (
    SIZE_T,
    Applied,
    Builtin,
    Int,
    IntType,
    Modified,
    Pack,
    Type,
    TypeOf,
    Unbound,
    Value,
    listed,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Declaration, Node, Parameter
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.handwritten.stack import recursive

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
            value = scope.evaluate(parameter.default)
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
    kind = objects.declared_type(parameter.type, scope)
    if isinstance(value, Type):
        if not isinstance(kind, IntType | None):
            raise Unsupported(f"the constraint on the template parameter {parameter.name} is not supported")
        raise NoMatch(f"the template parameter {parameter.name} is a value, but the type {value} was given")
    if isinstance(kind, IntType):
        given = value.type.enumeration if isinstance(value, Int) else None
        if given and given.declaration.scoped and given != kind.enumeration:
            raise NoMatch(
                f"the template parameter {parameter.name} is of type {kind}, not {given.declaration.name}"
            )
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
    key = (template, full, run.is_probing, run.is_substituting)
    return run.once(key, lambda: declarations.value_of(*specialisation(template, full)))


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


def most_specific(
    candidates: Sequence[T], ranks: Callable[[T], Sequence[int]], what: str, ties: bool = False
) -> T:
    """The one candidate that ranks at least as high as every other, in every position."""
    best = [
        candidate
        for candidate in candidates
        if all(mine >= theirs for other in candidates for mine, theirs in zip(ranks(candidate), ranks(other)))
    ]
    if not best or (len(best) > 1 and not ties):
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
    if isinstance(pattern, syntax.Auto) or parameter_named(objects.bare(pattern), names):
        return 1
    return 2 if syntax.mentions(pattern, names) else 3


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
        with run.aside(), run.substituting(any("void_t" in syntax.words_in(each) for each in pattern)):
            for written, actual in zip(pattern, arguments):
                if isinstance(written, syntax.Expansion):
                    break
                is_fixed = isinstance(actual, Modified) and not syntax.mentions(written, names)
                if is_fixed and not equality.same(template.scope.evaluate(written), actual):
                    return None  # whatever the qualifiers of the other arguments are
            deduce_list(pattern, arguments, names, deduced, template.scope)
            _require_same_types(parameters, deduced, template.scope)
            scope = bind(parameters, deduced, template.scope, declaration.name)
            expected = full_arguments(template, scope.evaluate_all(pattern))
            return scope if equality.all_same(expected, arguments) and satisfies(declaration, scope) else None
    except NoMatch:
        return None
    except Rejected as error:
        if error.rule == "compiles":  # such as a division by zero, which may only rule this one out
            raise error.doubted(f"in the signature of {declaration.name}") from None
        raise


def _require_same_types(parameters: Sequence[Parameter], deduced: Deduced, scope: Scope) -> None:
    """A value is deduced only for a parameter of its own type: `size_t N` does not match `number<N>`."""
    for parameter in parameters:
        value = deduced.get(parameter.name)
        value = value.items[0] if isinstance(value, Pack) and value.items else value
        if isinstance(value, Int) and objects.is_plainly_written(parameter.type):
            kind = objects.declared_type(parameter.type, scope)
            if kind not in (None, value.type):
                raise Unsupported(
                    f"deducing {kind} {parameter.name} from a value of type {value.type} is not supported"
                )


def satisfies(declaration: Declaration, scope: Scope) -> bool:
    if declaration.constraint is None:
        return True
    try:
        return integers.is_true(scope.evaluate(declaration.constraint), scope.run)
    except NoMatch as error:
        if syntax.words_in(declaration.constraint).isdisjoint(("||", "or")):
            raise
        raise Unsupported(f"a constraint with an ill-formed side is not supported: {error.reason}") from None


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
        equality.require_exact(actual)
        if isinstance(actual, Modified) and actual.modifier == pattern.modifier:
            deduce(pattern.type, actual.base, names, deduced, scope)
    elif isinstance(pattern, syntax.Name) and pattern.arguments is not None:
        is_member = pattern.qualifier is not None and syntax.mentions(pattern.qualifier, names)
        if not is_member and syntax.mentions(pattern, names):
            _deduce_arguments(pattern, pattern.arguments, actual, names, deduced, scope)


@recursive
def _deduce_arguments(
    pattern: syntax.Name, written: list[Node], actual: Value, names: set[str], deduced: Deduced, scope: Scope
) -> None:
    head = None if pattern.text in names else scope.evaluate(replace(pattern, arguments=None))
    head = head.template if isinstance(head, Instance) else head
    if isinstance(head, Template) and isinstance(alias := head.primary, syntax.Alias):
        parameters = [parameter.name for parameter in alias.template or ()]
        inner: Deduced = {}
        with scope.run.deeper():
            deduce(alias.target.syntax, actual, set(parameters), inner, head.scope)
        for index, name in enumerate(parameters):
            if (value := inner.get(name)) is not None:
                deduce_list(written[index:], getattr(value, "items", [value]), names, deduced, scope)
        return
    is_class = isinstance(head, Template) and isinstance(head.primary, syntax.Class)
    if head is not None and not is_class and getattr(head, "name", "") not in _CLASS_TEMPLATES:
        return
    unbound.require(actual, "TYPE")
    equality.require_exact(actual)
    is_cks = isinstance(head, Template) and is_library(head.primary.at.file)
    if isinstance(actual, TypeOf) and (head is None or is_cks or pattern.text == "static_distributed_tensor"):
        raise Unsupported(f"matching {actual} against {pattern.text}<...> is not supported")
    if head is None and isinstance(actual, Instance | Applied):
        head = deduced.setdefault(pattern.text, _template_of(actual))
    if not _is_made_from(actual, head) and isinstance(actual, Instance):
        actual = next((base for base in classes.ancestors(actual) if _is_made_from(base, head)), actual)
    if not isinstance(actual, Instance | Applied) or not _is_made_from(actual, head):
        raise NoMatch(f"{actual} is no {pattern.text}")
    arguments = actual.arguments
    if isinstance(actual, Applied) and pattern.text == "integral_constant" and isinstance(arguments[0], Int):
        arguments = (arguments[0].type, *arguments)
    if isinstance(actual, Applied) and actual.name == "array" and actual.origin:
        arguments = (arguments[0], Int(integers.concrete(arguments[1], scope.run), SIZE_T))
    deduce_list(written, arguments, names, deduced, scope)


def _template_of(kind: Instance | Applied) -> Value:
    if isinstance(kind, Instance):
        return kind.template
    spaces = ("std" if kind.origin == "std" else SHARED, "ck_tile")
    return next(TABLE.names[space, kind.name] for space in spaces if (space, kind.name) in TABLE.names)


def _is_made_from(kind: Value, template: Value | None) -> bool:
    if isinstance(kind, Applied) and isinstance(template, Builtin):
        return _CLASS_TEMPLATES.get(template.name) == kind.name
    return isinstance(kind, Instance) and kind.template is template


# The built-in templates from which arguments can be deduced, with the class that each gives.
_CLASS_TEMPLATES = {name: name for name in ("sequence", "tuple", "array", "tile_distribution_encoding")}
_CONSTANTS = ("constant", "integral_constant", "number", "long_number", "bool_constant")
_CLASS_TEMPLATES |= dict.fromkeys(_CONSTANTS, "constant")
_CLASS_TEMPLATES["static_distributed_tensor"] = ""
