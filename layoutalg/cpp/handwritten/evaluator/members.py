"""`owner::name`, `owner.name` and `owner[index]`."""

from dataclasses import replace

from layoutalg.cpp.errors import Missing, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, integers, lookup, objects, table, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Functions, Instance, NamespaceScope, Object, Scope
from layoutalg.cpp.handwritten.evaluator.table import TABLE
from layoutalg.cpp.handwritten.evaluator.values import (
    Applied,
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
    number,
    plain,
)
from layoutalg.cpp.handwritten.parser.syntax import LAST
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.source.preprocessor import PRELUDE
from layoutalg.cpp.reading import Note


def member(
    owner: Value, name: str, scope: Scope, at: Token, separator: str = "::", order: int = LAST
) -> Value:
    run = scope.run
    owner = plain(owner)
    if isinstance(owner, NamespaceScope):
        return lookup.in_namespace(name, owner, order)
    if isinstance(owner, Unbound):
        return _of_unbound(owner, name, scope, separator if owner.at_run_time else "::")
    if isinstance(owner, Inert) and owner.type is not None:
        owner = plain(owner.type)
    if isinstance(owner, IntType) and name in (owner.enumerators or ()):
        return (owner.enumerators or {})[name]
    kind = owner.type if isinstance(owner, Object) else owner
    if run.is_substituting and isinstance(kind, Instance):
        _require_plain_access(kind, name)
    if isinstance(owner, Object) and name in (fields := dict(owner.fields)):
        return fields[name]
    if isinstance(kind, Instance):
        cell = classes.member(name, kind)
        value = None if cell is None else cell.read(run)
        if isinstance(value, Functions) and isinstance(owner, Object):
            value = replace(value, receiver=owner)
    else:
        value = built_in(owner, name, scope, at)
    if value is None:
        if certainly_lacks(kind, name):
            raise NoMatch(f"{owner} has no member {name}")
        raise Unsupported(f"{owner} has no member {name}, or it is not supported")
    return value


def _require_plain_access(kind: Instance, name: str) -> None:
    """A member that is private or ambiguous fails a test for it, and the reader tracks neither."""
    lineage = classes.lineage(kind)
    homes = [each for each in lineage if name in each.declarations]
    is_ambiguous = (
        len(homes) > 1 and homes[0] is not lineage[0] and any(len(each.bases) > 1 for each in lineage)
    )
    if homes and (is_ambiguous or any(each.definition.has_private for each in lineage)):
        raise Unsupported(f"testing whether the member {name} of {kind} can be reached is not supported")


def certainly_lacks(kind: Value, name: str) -> bool:
    """Built-ins have only some of the members of what they stand for, so a lack there shows nothing."""
    if isinstance(kind, Instance):
        is_stand_in = kind.template.primary.at.file == PRELUDE and str(kind.template) != "enable_if"
        bases = classes.ancestors(kind)
        is_whole = all(isinstance(base, Instance) for base in bases) and not classes.unread_member(kind)
        return name == "IsTuple" or (is_whole and not is_stand_in)
    is_fundamental = isinstance(kind, IntType | Modified) or (isinstance(kind, Scalar) and not kind.is_class)
    return is_fundamental or (isinstance(kind, Int) and not kind.is_number) or name == "IsTuple"


def _of_unbound(owner: Unbound, name: str, scope: Scope, separator: str) -> Value:
    run = scope.run
    if owner.lacks is not None:
        raise owner.lacks
    if owner.is_result and not owner.at_run_time:  # an object, which only a real type can supply
        raise unbound.missing(Unbound(owner.path.partition("::")[0]), "TYPE")
    path = unbound.extended(owner, separator + name)
    value = unbound.resolve(run, path)
    if not isinstance(value, Unbound):
        return value
    if isinstance(owner.type, Instance):
        return _of_open_object(owner, owner.type, name, value, scope)
    if run.is_probing and not run.bindings.mentions([path.path, *path.aliases]):
        run.notes[Note(f"the code tests whether {path} exists; with no -D for it, it does not")] = None
        raise NoMatch(f"{path} is not bound")
    return value


def _of_open_object(owner: Unbound, kind: Instance, name: str, path: Unbound, scope: Scope) -> Value:
    """A member of a run-time object whose class is known. Only its fields are run-time values."""
    try:
        declared = {field.name: (field, home) for field, home in objects.fields(kind)}
        cell = classes.member(name, kind)
    except (Missing, NoMatch):
        return path
    if name in declared:
        field, home = declared[name]
        return replace(path, type=objects.type_if_known(field.type, home))
    value = path if cell is None else cell.read(scope.run)
    if isinstance(value, Functions):
        return replace(value, receiver=owner) if any(each.body for each, _ in value.overloads) else path
    return value


def kind_of(value: Value) -> str:
    """The key under which the table lists the members of `value`."""
    if isinstance(value, Model):
        return value.kind
    if isinstance(value, Int):
        return "number" if value.is_number else "int"
    return type(value).__name__.lower()


def built_in(owner: Value, name: str, scope: Scope, at: Token) -> Value | None:
    """A member of a built-in value, or of its type: they hold no state, so one stands for the other."""
    if isinstance(owner, Applied) and name == "type" and owner.name in ("constant", "sequence"):
        return owner
    if isinstance(owner, Applied) and owner.name == "tuple" and name in ("size", "Size", "IsTuple"):
        owner = Tuple(owner.arguments, origin=owner.origin)  # its types need not be constructible
    elif name == "IsTuple" and not isinstance(owner, Tuple):
        return None
    elif isinstance(owner, TypeOf):
        owner = owner.value
    elif isinstance(owner, Applied):
        owner = objects.construct(owner, [], scope, at)
    elif isinstance(owner, Type):
        return None
    found = TABLE.members.get((kind_of(owner), name))
    is_other_tuple = isinstance(owner, Tuple) and (owner.element_type or owner.origin == "std")
    if found is None or (name == "IsTuple" and is_other_tuple):
        return None
    found = replace(found, receiver=owner)
    return table.run_built_in(found, [], scope, at) if found.is_type else found


def items_of(value: Value) -> tuple[Value, ...]:
    """The elements of a tuple, an array or a sequence."""
    if isinstance(value, Tuple):
        return value.items
    if isinstance(value, Sequence):
        return tuple(map(number, value.values))
    unbound.require(value, "'sequence<...>'")
    raise Unsupported(f"expected a tuple, an array or a sequence, found {value}")


def element(owner: Value, index: Value, scope: Scope, at: Token) -> Value:
    if isinstance(owner, Unbound) and owner.at_run_time:
        suffix = f"[{integers.concrete(index, scope.run)}]"
        item, kind = unbound.extended(owner, suffix), owner.type
        if isinstance(kind, Applied) and kind.name in ("array", "tuple"):
            place = integers.position(index, len(kind.arguments), scope) if kind.name == "tuple" else 0
            item = replace(item, type=plain(kind.arguments[place]))
        return unbound.resolve(scope.run, item)
    if isinstance(owner, Object):
        return scope.run.evaluator.call(member(owner, "operator[]", scope, at), [index], scope, at)
    items = items_of(owner)
    place = integers.position(index, len(items), scope)
    if isinstance(owner, Sequence) and isinstance(index, Int) and not index.is_number:
        return Int(owner.values[place])
    return items[place]
