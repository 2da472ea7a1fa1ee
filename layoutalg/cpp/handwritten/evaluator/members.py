"""`owner::name`, `owner.name` and `owner[index]`."""

from dataclasses import replace

from layoutalg.cpp.errors import NoMatch, Rejected
from layoutalg.cpp.handwritten.evaluator import calls, classes, integers, lookup, objects, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import NamespaceScope, Scope
from layoutalg.cpp.handwritten.evaluator.table import TABLE
from layoutalg.cpp.handwritten.evaluator.values import (
    Applied,
    Functions,
    Instance,
    Int,
    IntType,
    Model,
    Object,
    Sequence,
    Tuple,
    Type,
    TypeOf,
    Unbound,
    Value,
    number,
    plain,
)
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.reading import Note


def member(owner: Value, name: str, scope: Scope, at: Token, separator: str = "::") -> Value:
    run = scope.run
    owner = plain(owner)
    if isinstance(owner, NamespaceScope):
        return lookup.in_namespace(name, owner)
    if isinstance(owner, Unbound):
        return _of_unbound(owner, name, scope, separator if owner.at_run_time else "::")
    if isinstance(owner, IntType) and name in (owner.enumerators or ()):
        return (owner.enumerators or {})[name]
    if isinstance(owner, Object) and name in (fields := dict(owner.fields)):
        return fields[name]
    kind = owner.type if isinstance(owner, Object) else owner
    if isinstance(kind, Instance):
        cell = classes.member(name, kind)
        value = None if cell is None else cell.read(run)
        if isinstance(value, Functions) and isinstance(owner, Object):
            value = replace(value, receiver=owner)
    else:
        value = built_in(owner, name, scope, at)
    if value is None:
        raise NoMatch(f"{owner} has no member {name}, or it is not supported")
    return value


def _of_unbound(owner: Unbound, name: str, scope: Scope, separator: str) -> Value:
    run = scope.run
    if owner.lacks is not None:
        raise owner.lacks
    if owner.is_result and not owner.at_run_time:  # an object, which only a real type can supply
        raise unbound.missing(Unbound(owner.path.partition("::")[0]), "TYPE")
    path = unbound.extended(owner, separator + name)
    value = unbound.resolve(run, path)
    if (
        isinstance(value, Unbound)
        and run.is_probing
        and not run.bindings.mentions([path.path, *path.aliases])
    ):
        run.notes[Note(f"the code tests whether {path} exists; with no -D for it, it does not")] = None
        raise NoMatch(f"{path} is not bound")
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
    if isinstance(owner, Applied) and owner.name == "tuple" and name in ("size", "Size"):
        owner = Tuple(owner.arguments)  # its types need not be constructible
    elif isinstance(owner, TypeOf):
        owner = owner.value
    elif isinstance(owner, Applied):
        owner = objects.construct(owner, [], scope, at)
    elif isinstance(owner, Type):
        return None
    found = TABLE.members.get((kind_of(owner), name))
    if found is None:
        return None
    found = replace(found, receiver=owner)
    return calls.run_built_in(found, [], scope, at) if found.is_type else found


def items_of(value: Value) -> tuple[Value, ...]:
    """The elements of a tuple, an array or a sequence."""
    if isinstance(value, Tuple):
        return value.items
    if isinstance(value, Sequence):
        return tuple(map(number, value.values))
    unbound.require(value, "'sequence<...>'")
    raise NoMatch(f"expected a tuple, an array or a sequence, found {value}")


def position(index: Value, length: int, scope: Scope) -> int:
    place = integers.concrete(index, scope.run)
    if not 0 <= place < length:
        raise Rejected(f"index {place} is outside a container of {length} items")
    return place


def element(owner: Value, index: Value, scope: Scope, at: Token) -> Value:
    if isinstance(owner, Unbound) and owner.at_run_time:
        suffix = f"[{integers.concrete(index, scope.run)}]"
        return unbound.resolve(scope.run, unbound.extended(owner, suffix))
    if isinstance(owner, Object):
        return calls.call(member(owner, "operator[]", scope, at), [index], scope, at)
    items = items_of(owner)
    return items[position(index, len(items), scope)]
