"""Give declarations their values, or the values that -D puts in their place."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from layoutalg.cpp.errors import Missing, Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, expressions, integers, objects, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, ClassScope, NamespaceScope, Scope
from layoutalg.cpp.handwritten.evaluator.values import (
    INT,
    Functions,
    Int,
    IntType,
    Template,
    Unbound,
    Value,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Declaration

_CONSTANT = ("const", "constexpr")


def cell_for(name: str, declarations: Sequence[Declaration], scope: Scope) -> Cell:
    """The cell of a name, given all its declarations in one scope. Nothing is evaluated yet."""

    def compute() -> Value:
        with scope.run.probing(False):
            return _meaning(name, declarations, scope)

    cell = Cell(compute=compute)
    first = declarations[0]
    if isinstance(first, syntax.Variable):
        cell.is_const = not first.specifiers.isdisjoint(_CONSTANT)
        cell.is_mutable = not cell.is_const and scope.frame is not None
    return cell


def _meaning(name: str, declarations: Sequence[Declaration], scope: Scope) -> Value:
    for declaration in declarations:
        if isinstance(declaration, syntax.Unreadable):
            raise declaration.error
    if any(isinstance(each, syntax.Function) for each in declarations):
        return _overloads(declarations, scope)
    first = declarations[0]
    if first.template is not None:
        return Template(list(declarations), scope)
    if isinstance(first, syntax.Class):
        return classes.instance(Template(list(declarations), scope), ())
    if isinstance(first, syntax.Enum):
        kind = _enumeration(first, scope)
        return kind if name == first.name else (kind.enumerators or {})[name]
    return _overridden(first, scope, lambda: value_of(first, scope))


def _overloads(declarations: Sequence[Declaration], scope: Scope) -> Value:
    overloads = []
    for declaration in declarations:
        if isinstance(declaration, syntax.Function):
            overloads.append((declaration, scope))
        elif isinstance(declaration, syntax.Alias):
            overloads += getattr(value_of(declaration, scope), "overloads", [])
    return Functions(overloads)


def _enumeration(declaration: syntax.Enum, scope: Scope) -> IntType:
    enumerators: dict[str, Value] = {}
    kind = replace(INT, name=declaration.name, enumerators=enumerators)
    inner = scope.inner()
    value = -1
    for name, written in declaration.enumerators.items():
        value = integers.concrete(expressions.evaluate(written, inner), scope.run) if written else value + 1
        enumerators[name] = Int(value, kind)
        inner.cells[name] = Cell(enumerators[name])
    return kind


def value_of(declaration: Declaration, scope: Scope) -> Value:
    """The value of a variable or the target of an alias."""
    if isinstance(declaration, syntax.Alias):
        target = expressions.evaluate(declaration.target.syntax, scope)
        if isinstance(target, Unbound) and target.path != declaration.name:
            return replace(target, aliases=(*target.aliases[-8:], declaration.name))
        return target
    assert isinstance(declaration, syntax.Variable)
    is_field = isinstance(scope, ClassScope) and "static" not in declaration.specifiers
    if is_field or (declaration.value is None and "constexpr" not in declaration.specifiers):
        return _uninitialised(declaration, scope, is_field)
    written = declaration.value.syntax if declaration.value else syntax.Braces(declaration.at, None, [])
    value = objects.initialised(declaration.type, written, scope)
    if scope.frame is None and isinstance(value, Int) and declaration.specifiers.isdisjoint(_CONSTANT):
        raise Unsupported(f"reading {declaration.name}, a global that is not const, is not supported")
    if "constexpr" in declaration.specifiers and isinstance(value, Int):
        return integers.known(value, scope.run)
    if "constexpr" in declaration.specifiers and isinstance(value, Unbound):
        return replace(value, at_run_time=False)
    return value


def _uninitialised(declaration: syntax.Variable, scope: Scope, is_field: bool) -> Value:
    """`index_t n;` holds some run-time value. So does a field, when no object is at hand."""
    if not is_field:
        kind = objects.declared_type(declaration.type, scope)
        if kind is not None and not isinstance(kind, IntType) and objects.is_stateless(kind, scope):
            return objects.construct(kind, [], scope, declaration.at)
    return unbound.resolve(scope.run, Unbound(declaration.name, at_run_time=True))


def _overridden(declaration: Declaration, scope: Scope, compute: Callable[[], Value]) -> Value:
    """Apply -D to a local or a constant of the checked file.

    A bare name sets that of the checked function or its struct. It reaches into another function
    only if the checked one has no such name, or if the value there cannot be computed.
    """
    run, name = scope.run, declaration.name
    is_ours = declaration.at.file == run.file
    if scope.frame is not None:
        owner, is_entry = scope.frame.name, scope.frame.is_entry
        is_ours |= is_entry
        is_direct = is_entry or name not in run.entry_names
    elif isinstance(scope, ClassScope):
        owner, is_direct = str(scope.instance.template), scope.instance.is_entry
        is_ours = is_direct
    else:
        owner, is_direct = "", isinstance(scope, NamespaceScope)
    binding = run.bindings.first_of(f"{owner}::{name}", *[name] * (is_ours and is_direct))
    if binding is None:
        try:
            return compute()
        except Missing:
            if not is_ours or name not in run.bindings.texts:
                raise
            binding = name
    return _in_place_of(declaration, unbound.bound(run, binding), scope, compute)


def _in_place_of(declaration: Declaration, value: Value, scope: Scope, compute: Callable[[], Value]) -> Value:
    """A binding keeps the type of what it replaces, so that a `number<>` stays one."""
    if not isinstance(declaration, syntax.Variable):
        return value
    kind = objects.declared_type(declaration.type, scope)
    if kind is not None:
        return objects.converted(value, plain(kind), scope, declaration.at)
    if not isinstance(value, Int) or declaration.value is None:
        return value
    try:
        with scope.run.aside():
            original = compute()
    except (Missing, Unsupported):
        is_number = declaration.value.tokens[0].text in ("number", "Number")
        return replace(value, is_number=value.is_number or is_number)
    if isinstance(original, Int):
        return replace(integers.exactly(value, original.type, scope.run), is_number=original.is_number)
    return value
