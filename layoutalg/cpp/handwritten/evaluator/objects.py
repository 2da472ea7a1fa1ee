"""Making values from types and types from values."""

from collections.abc import Sequence as Items
from dataclasses import replace
from inspect import signature

from layoutalg.cpp.errors import Missing, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    equality,
    integers,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import (
    Cell,
    ClassScope,
    Frame,
    Functions,
    Instance,
    Object,
    Scope,
    Template,
)
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE
from layoutalg.cpp.handwritten.evaluator.values import (
    VOID,
    Applied,
    Builtin,
    Inert,
    Int,
    IntType,
    Model,
    Modified,
    Scalar,
    Sequence,
    Tuple,
    Type,
    TypeOf,
    Unbound,
    Value,
    is_reference,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.declarations import CONSTRUCTOR
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.stack import recursive
from layoutalg.layout.encoding import TileDistributionEncoding

BRACED = Inert("a braced list")  # the element type of `{1, 2}` until its use gives it one
ENCODING_PARTS = tuple(signature(TileDistributionEncoding).parameters)


def bare(written: syntax.Node) -> syntax.Node:
    while isinstance(written, syntax.Modified) and written.modifier != "*":
        written = written.type
    return written


def declared_type(written: syntax.Node | None, scope: Scope) -> Value | None:
    """The type of a variable, parameter or result, or None for `auto`."""
    if written is None or isinstance(bare(written), syntax.Auto):
        return None
    return plain(scope.evaluate(written))


def type_if_known(written: syntax.Node | None, scope: Scope) -> Value | None:
    """The type of a run-time value, which may be of use even if its type cannot be read."""
    try:
        with scope.run.aside():
            return declared_type(written, scope)
    except (Missing, Unsupported):
        return None


def is_plainly_written(written: syntax.Node | None) -> bool:
    """Whether a declared type is `auto` or an integer type, with no qualifier but a `const` in sight."""
    if isinstance(written, syntax.Modified) and written.modifier == "const":
        written = written.type
    name = getattr(written, "text", "")
    return isinstance(written, syntax.Auto) or any(
        isinstance(TABLE.names.get((space, name)), IntType) for space in ("", SHARED)
    )


def mentions_const(written: syntax.Node | None) -> bool:
    while isinstance(written, syntax.Modified) and written.modifier != "const":
        written = written.type
    return isinstance(written, syntax.Modified)


def binds_reference(written: syntax.Node | None, scope: Scope) -> bool:
    """Whether a declared type is or may be a reference, be it through an alias."""
    if isinstance(written, syntax.Modified):
        is_const = written.modifier == "const"
        return binds_reference(written.type, scope) if is_const else written.modifier != "*"
    if written is None or is_plainly_written(written):
        return False
    try:
        with scope.run.aside():
            return is_reference(scope.evaluate(written))
    except (Missing, Unsupported):
        return False  # nor can it be initialised


def initialised(written_type: syntax.Node, written: syntax.Node, scope: Scope) -> Value:
    kind = declared_type(written_type, scope)
    value = scope.evaluate(written)
    if kind is None and isinstance(value, Tuple) and value.element_type is BRACED and len(value.items) == 1:
        return value.items[0]
    return converted(value, kind, scope, written.at)


def converted(value: Value, kind: Value | None, scope: Scope, at: Token) -> Value:
    """`value` as it arrives in a variable, parameter or result of type `kind`."""
    if isinstance(value, Tuple) and value.origin == "built-in" and not isinstance(kind, Applied):
        raise Unsupported("a built-in array that decays to a pointer is not supported")
    if kind is None:
        return value
    if isinstance(value, Tuple) and value.element_type is BRACED:
        return construct(kind, value.items, scope, at)
    if isinstance(kind, IntType):
        unbound.require_integer(value, kind)
        return integers.convert(integers.as_int(value, scope.run), kind, scope.run, at)
    if isinstance(kind, Unbound) and isinstance(value, Int):  # such as `const IndexType n = ...`
        raise unbound.missing(kind, "TYPE")
    if isinstance(kind, Scalar) and value is not VOID:
        return Inert(f"a value of type {kind}, which is not an integer", kind)
    if isinstance(kind, Instance | Applied) and isinstance(value, Int | Tuple | Sequence | Object):
        return value if type_of(value) == kind else _as_other_class(value, kind, scope, at)
    return value


def _as_other_class(value: Value, kind: Instance | Applied, scope: Scope, at: Token) -> Value:
    if isinstance(value, Tuple) and isinstance(kind, Applied) and kind.name in ("tuple", "array"):
        return construct(kind, value.items, scope, at)
    if isinstance(value, Object) and kind in classes.ancestors(value.type):
        if isinstance(kind, Applied):
            return construct(kind, [], scope, at)
        virtuals = scope.run.unit.known.virtuals
        if any(not virtuals.isdisjoint(each.declarations) for each in classes.lineage(kind)):
            raise Unsupported(
                f"reaching {value} through {kind}, which has virtual functions, is not supported"
            )
        return Object(kind, tuple((field.name, dict(value.fields)[field.name]) for field, _ in fields(kind)))
    if isinstance(value, Object) and isinstance(kind, Instance) and equality.same(value.type, kind):
        return value
    raise Unsupported(f"converting {value} to {kind} is not supported")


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
        kind = scope.run.evaluator.applied(kind, (), scope, at)
    if isinstance(kind, Builtin) and kind.name in ("tuple", "array"):
        element = type_of(items[0]) if items and kind.name == "array" else None
        return Tuple(tuple(items), element, "std" * (kind is TABLE.names["std", kind.name]))
    is_one_object = len(items) == 1 and isinstance(items[0], Object | Model | Sequence | Tuple)
    if is_one_object and type_of(items[0]) == kind:
        return items[0]
    if isinstance(kind, Instance):
        return _aggregate(kind, items, scope, at)
    if isinstance(kind, TypeOf) and not items:
        if isinstance(kind.value, Model) and not _is_static(kind.value):
            raise Unsupported(f"{kind.value} with run-time sizes cannot be made again from its type")
        return kind.value
    if isinstance(kind, Applied) and kind.name in TABLE.constructors:
        return TABLE.constructors[kind.name](kind, items, scope, at)
    raise Unsupported(f"constructing {kind} is not supported")


def _is_static(model: Model) -> bool:
    return model.kind not in ("descriptor", "adaptor", "transform") or model.value.is_known_at_compile_time()


@recursive
def fields(kind: Instance) -> list[tuple[syntax.Variable, ClassScope]]:
    """The data members, those of base classes first, each with the class that declares it."""
    inside = classes.complete(kind)
    found = []
    with inside.run.deeper():
        for base in inside.bases:
            if isinstance(parent := plain(base.read(inside.run)), Instance):
                found += fields(parent)
    for first, *_ in inside.declarations.values():
        if isinstance(first, syntax.Variable) and "static" not in first.specifiers:
            found.append((first, inside))
    return found


@recursive
def _aggregate(kind: Instance, items: Items[Value], scope: Scope, at: Token) -> Value:
    declared, lineage = fields(kind), classes.lineage(kind)
    if (declared or items) and classes.declares(kind, CONSTRUCTOR):
        raise Unsupported(f"running a constructor of {kind} is not supported")
    if scope.run.is_substituting and classes.declares(kind, CONSTRUCTOR):
        raise Unsupported(f"testing for a constructor of {kind} is not supported")
    if (declared or items) and (unread := classes.unread_member(kind)):
        raise unread.error
    if len(items) > len(declared):
        raise Unsupported(f"{kind} has {len(declared)} fields, but {len(items)} values were given")
    if classes.ancestors(kind) and any(isinstance(item, Object | Tuple) for item in items):
        raise Unsupported(f"initialising a base class of {kind} is not supported")
    values: dict[str, Value] = {}
    with scope.run.deeper():
        for index, (field, home) in enumerate(declared):
            if sum(field.name in each.declarations for each in lineage) > 1 or field.name in values:
                raise Unsupported(f"a field that hides another, as {field.name} in {kind}, is not supported")
            if binds_reference(field.type, home):
                raise Unsupported(f"the field {field.name} of {kind}, a reference, is not supported")
            if index < len(items):
                values[field.name] = converted(items[index], declared_type(field.type, home), scope, at)
            else:
                earlier = Scope(
                    scope.run, home, Frame(str(kind), receiver=Object(kind, tuple(values.items())))
                )
                visible = (name for name in values if classes.member(name, home.instance))
                earlier.cells.update((name, Cell(values[name])) for name in visible)
                written = field.value.syntax if field.value else syntax.Braces(field.at, None, [])
                with scope.run.instantiating():
                    values[field.name] = initialised(field.type, written, earlier)
    return Object(kind, tuple(values.items()))


@recursive
def initialises_itself(kind: Value, scope: Scope) -> bool:
    """Whether `kind x;` leaves some part of x with a value that the type decides."""
    if not isinstance(kind, Instance):
        return is_stateless(kind)
    with scope.run.deeper():
        parts = [(field, type_if_known(field.type, home)) for field, home in fields(kind)]
        if not parts or classes.declares(kind, CONSTRUCTOR):
            return True
        return any(
            field.value or (isinstance(part, Instance) and fields(part) and initialises_itself(part, scope))
            for field, part in parts
        )


def is_fundamental(value: Value) -> bool:
    if isinstance(value, Int):
        return not value.is_number and not value.type.enumeration
    return isinstance(value, Unbound | Inert)


def is_stateless(kind: Value) -> bool:
    """Whether the type alone tells the value."""
    if isinstance(kind, Instance):
        return not fields(kind)
    if isinstance(kind, Applied) and kind.name == "tuple":
        return all(is_stateless(plain(each)) for each in kind.arguments)
    return isinstance(kind, TypeOf) or (isinstance(kind, Applied) and kind.name != "array")


def type_of(value: Value) -> Value:
    if isinstance(value, Int):
        return Applied("constant", (Int(value.value, value.type),)) if value.is_number else value.type
    if isinstance(value, Sequence):
        return Applied("sequence", tuple(map(Int, value.values)))
    if isinstance(value, Tuple):
        if value.element_type is None:
            return Applied("tuple", tuple(map(type_of, value.items)), value.origin)
        return Applied("array", (value.element_type, Int(len(value.items))), value.origin)
    if isinstance(value, Object):
        return value.type
    if isinstance(value, Model) and value.kind == "encoding":
        return Applied("tile_distribution_encoding", tuple(map(type_of, encoding_parts(value))))
    if isinstance(value, Inert | Unbound) and value.type is not None:
        return value.type
    if isinstance(value, Model | Functions | Inert | Builtin):
        return TypeOf(value)
    if isinstance(value, Unbound):
        return value
    raise NoMatch(f"expected a value, found {value}")


def encoding_parts(encoding: Model) -> list[Value]:
    parts = {name: getattr(encoding.value, name) for name in ENCODING_PARTS}
    return [
        Tuple(tuple(map(Sequence, part))) if "ss" in name else Sequence(part) for name, part in parts.items()
    ]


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
    if not isinstance(container, Tuple) or container.origin == "tie":
        raise Unsupported(f"assigning to an element of {container} is not supported")
    items = list(container.items)
    place = integers.position(index, len(items), scope)
    scope.run.step(len(items) // 16)
    items[place] = assigned(items[place], value, scope, at)
    return replace(container, items=tuple(items))


def assigned(old: Value, new: Value, scope: Scope, at: Token) -> Value:
    """What a variable that held `old` holds once it is assigned `new`."""
    if isinstance(old, Tuple) and old.origin == "tie":
        raise Unsupported("assigning to a tuple of references is not supported")
    if isinstance(old, Unbound | Inert):
        return converted(new, old.type, scope, at)
    return converted(new, type_of(old) if isinstance(old, Int | Tuple | Object) else None, scope, at)
