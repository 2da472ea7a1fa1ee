"""Whether two types, or two template arguments, are the same."""

from collections.abc import Sequence

from layoutalg.cpp.errors import Missing, Unsupported
from layoutalg.cpp.handwritten.evaluator import unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Instance, Object
from layoutalg.cpp.handwritten.evaluator.values import (
    Applied,
    Int,
    Model,
    Modified,
    TypeOf,
    Unbound,
    Value,
    plain,
)
from layoutalg.cpp.handwritten.parser.syntax import INEXACT
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.handwritten.stack import recursive


def same(left: Value, right: Value) -> bool:
    if INEXACT in (getattr(left, "modifier", ""), getattr(right, "modifier", "")):
        if not same(plain(left), plain(right)):
            return False
        require_exact(left)
        require_exact(right)
    if isinstance(left, Modified) and isinstance(right, Modified) and left.modifier == right.modifier:
        return same(left.base, right.base)
    if left == right:
        return True
    for one, other in ((left, right), (right, left)):
        if isinstance(one := plain(one), Unbound):
            unbound.require_integer(one, other.type if isinstance(other, Int) else None)
            raise unbound.missing(one, "INT" if isinstance(other, Int) else "TYPE")
    if isinstance(left, Int) and isinstance(right, Int):
        return bool(left.value == right.value) and left.type == right.type
    for one, other in ((plain(left), plain(right)), (plain(right), plain(left))):
        if isinstance(one, TypeOf) and one != other and _may_be_same(one, other):
            raise Unsupported(f"comparing {one} with {other} is not supported")
    if isinstance(left, Object) and isinstance(right, Object):
        return left.fields == right.fields and same(left.type, right.type)
    if isinstance(left, Applied) and isinstance(right, Applied) and left.name == right.name:
        if "tie" in (left.origin, right.origin):
            raise Unsupported("comparing the type of a tuple of references is not supported")
        if left.name == "constant" or left.origin != right.origin:
            return False
        return all_same(left.arguments, right.arguments)
    if isinstance(left, Instance) and isinstance(right, Instance) and left.template is right.template:
        with left.template.scope.run.deeper():
            return all_same(left.arguments, right.arguments)
    return False


@recursive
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


def require_exact(kind: Value) -> None:
    while isinstance(kind, Modified):
        if kind.modifier == INEXACT:
            raise Unsupported(
                f"whether this {plain(kind)} is const or a reference is not tracked; use remove_cvref_t"
            )
        kind = kind.base


def _may_be_same(one: TypeOf, other: Value) -> bool:
    """Such a type is known only by one of its values, and many values may share it."""
    if not isinstance(one.value, Model):
        return True
    if isinstance(other, TypeOf):
        return one.value.kind != "distribution" and getattr(other.value, "kind", None) == one.value.kind
    return isinstance(other, Instance) and is_library(other.template.primary.at.file)
