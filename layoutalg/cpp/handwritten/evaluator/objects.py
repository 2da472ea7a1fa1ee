"""Making values from types and types from values."""

from collections.abc import Sequence as Items
from dataclasses import replace

from layoutalg.cpp.errors import NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, expressions, integers, members, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import ClassScope, Scope
from layoutalg.cpp.handwritten.evaluator.table import TABLE
from layoutalg.cpp.handwritten.evaluator.values import (
    VOID,
    Applied,
    Builtin,
    Functions,
    Inert,
    Instance,
    Int,
    IntType,
    Model,
    Modified,
    Object,
    Scalar,
    Sequence,
    Template,
    Tuple,
    Type,
    TypeOf,
    Unbound,
    Value,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.declarations import CONSTRUCTOR
from layoutalg.cpp.handwritten.source.lexer import Token

BRACED = Inert("a braced list")  # the element type of `{1, 2}` until its use gives it one
ENCODING_PARTS = (
    "rs_lengths",
    "hs_lengthss",
    "ps_to_rhss_major",
    "ps_to_rhss_minor",
    "ys_to_rhs_major",
    "ys_to_rhs_minor",
)


def bare(written: syntax.Node) -> syntax.Node:
    while isinstance(written, syntax.Modified) and written.modifier != "*":
        written = written.type
    return written


def declared_type(written: syntax.Node | None, scope: Scope) -> Value | None:
    """The type of a variable, parameter or result, or None for `auto`."""
    if written is None or isinstance(bare(written), syntax.Auto):
        return None
    return plain(expressions.evaluate(written, scope))


def initialised(written_type: syntax.Node, written: syntax.Node, scope: Scope) -> Value:
    kind = declared_type(written_type, scope)
    value = expressions.evaluate(written, scope)
    if kind is None and isinstance(value, Tuple) and value.element_type is BRACED and len(value.items) == 1:
        return value.items[0]
    return converted(value, kind, scope, written.at)


def converted(value: Value, kind: Value | None, scope: Scope, at: Token) -> Value:
    """`value` as it arrives in a variable, parameter or result of type `kind`."""
    if kind is None:
        return value
    if isinstance(value, Tuple) and value.element_type is BRACED:
        return construct(kind, value.items, scope, at)
    if isinstance(kind, IntType):
        return integers.convert(integers.as_int(value, scope.run), kind, scope.run, at)
    if isinstance(kind, Unbound) and isinstance(value, Int):  # such as `const IndexType n = ...`
        raise unbound.missing(kind, "TYPE")
    if isinstance(kind, Scalar) and value is not VOID:
        return Inert(f"a value of type {kind}, which is not an integer")
    return value


def construct(kind: Value, items: Items[Value], scope: Scope, at: Token) -> Value:
    """`kind{items...}`"""
    kind = plain(kind)
    if isinstance(kind, Unbound):
        if items or kind.lacks is not None:
            raise unbound.missing(kind, "TYPE")
        return replace(kind, at_run_time=False)
    if isinstance(kind, IntType | Scalar) and len(items) <= 1:
        return converted(items[0] if items else Int(0), kind, scope, at)
    if isinstance(kind, Template):
        kind = expressions.applied(kind, (), scope, at)
    if isinstance(kind, Builtin) and kind.name in ("tuple", "array"):
        return Tuple(tuple(items), type_of(items[0]) if items and kind.name == "array" else None)
    if len(items) == 1 and isinstance(items[0], Object | Model | Sequence) and type_of(items[0]) == kind:
        return items[0]
    if isinstance(kind, Instance):
        return _aggregate(kind, items, scope, at)
    if isinstance(kind, TypeOf) and not items:
        if isinstance(kind.value, Model) and not _is_static(kind.value):
            raise Unsupported(f"{kind.value} with run-time sizes cannot be made again from its type")
        return kind.value
    if isinstance(kind, Applied) and kind.name in TABLE.constructors:
        return TABLE.constructors[kind.name](kind, items, scope, at)
    raise NoMatch(f"constructing {kind} is not supported")


def _is_static(model: Model) -> bool:
    return model.kind not in ("descriptor", "adaptor", "transform") or model.value.is_known_at_compile_time()


def _fields(kind: Instance) -> list[tuple[syntax.Variable, ClassScope]]:
    """The data members, those of base classes first, each with the class that declares it."""
    inside = classes.complete(kind)
    fields = []
    with inside.run.deeper():
        for base in inside.bases:
            if isinstance(parent := plain(base.read(inside.run)), Instance):
                fields += _fields(parent)
    for first, *_ in inside.declarations.values():
        if isinstance(first, syntax.Variable) and "static" not in first.specifiers:
            fields.append((first, inside))
    return fields


def _aggregate(kind: Instance, items: Items[Value], scope: Scope, at: Token) -> Value:
    fields = _fields(kind)
    homes = [classes.complete(kind), *(home for _, home in fields)]
    if (fields or items) and any(CONSTRUCTOR in home.declarations for home in homes):
        raise Unsupported(f"running a constructor of {kind} is not supported")
    if len(items) > len(fields):
        raise NoMatch(f"{kind} has {len(fields)} fields, but {len(items)} values were given")
    values = []
    with scope.run.deeper():
        for index, (field, home) in enumerate(fields):
            if index < len(items):
                value = converted(items[index], declared_type(field.type, home), scope, at)
            else:
                written = field.value.syntax if field.value else syntax.Braces(field.at, None, [])
                value = initialised(field.type, written, home)
            values.append((field.name, value))
    return Object(kind, tuple(values))


def is_stateless(kind: Value, scope: Scope) -> bool:
    """Whether the type alone tells the value."""
    if isinstance(kind, Instance):
        return not _fields(kind)
    if isinstance(kind, Applied) and kind.name == "tuple":
        return all(is_stateless(plain(each), scope) for each in kind.arguments)
    return isinstance(kind, TypeOf) or (isinstance(kind, Applied) and kind.name != "array")


def type_of(value: Value) -> Value:
    if isinstance(value, Int):
        return Applied("constant", (Int(value.value, value.type),)) if value.is_number else value.type
    if isinstance(value, Sequence):
        return Applied("sequence", tuple(map(Int, value.values)))
    if isinstance(value, Tuple):
        if value.element_type is None:
            return Applied("tuple", tuple(map(type_of, value.items)))
        return Applied("array", (value.element_type, Int(len(value.items))))
    if isinstance(value, Object):
        return value.type
    if isinstance(value, Model) and value.kind == "encoding":
        return Applied("tile_distribution_encoding", tuple(map(type_of, encoding_parts(value))))
    if isinstance(value, Model | Functions | Inert | Builtin):
        return TypeOf(value)
    if isinstance(value, Unbound):
        return value
    raise NoMatch(f"expected a value, found {value}")


def encoding_parts(encoding: Model) -> list[Value]:
    parts: list[Value] = []
    for name in ENCODING_PARTS:
        part = getattr(encoding.value, name)
        is_nested = "ss" in name
        parts.append(
            Tuple(tuple(Sequence(tuple(row)) for row in part)) if is_nested else Sequence(tuple(part))
        )
    return parts


def size_of(kind: Value, scope: Scope) -> int:
    kind = unbound.require(plain(kind), "TYPE")
    if not isinstance(kind, Type):
        kind = type_of(kind)
    if isinstance(kind, IntType):
        return max(1, kind.bits // 8)
    if isinstance(kind, Scalar) and kind.size:
        return kind.size
    if isinstance(kind, Modified):
        return 8
    if isinstance(kind, Applied) and kind.name == "array":
        return size_of(kind.arguments[0], scope) * integers.concrete(kind.arguments[1], scope.run)
    raise Unsupported(f"sizeof({kind}) is not supported")


def with_element(container: Value, index: Value, value: Value, scope: Scope, at: Token) -> Value:
    """A copy of `container` after `container[index] = value`."""
    if not isinstance(container, Tuple):
        raise Unsupported(f"assigning to an element of {container} is not supported")
    items = list(container.items)
    place = members.position(index, len(items), scope)
    scope.run.step(len(items) // 16)
    items[place] = assigned(items[place], value, scope, at)
    return Tuple(tuple(items), container.element_type)


def assigned(old: Value, new: Value, scope: Scope, at: Token) -> Value:
    """What a variable that held `old` holds once it is assigned `new`."""
    return converted(new, old.type if isinstance(old, Int) and not old.is_number else None, scope, at)
