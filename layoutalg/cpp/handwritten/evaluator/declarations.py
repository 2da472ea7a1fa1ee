"""Give declarations their values, or the values that -D puts in their place."""

from collections.abc import Sequence
from dataclasses import replace

from layoutalg.cpp.errors import Missing, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    integers,
    objects,
    scopes,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.bindings import Evaluated
from layoutalg.cpp.handwritten.evaluator.scopes import (
    Cell,
    ClassScope,
    Functions,
    NamespaceScope,
    Object,
    Scope,
    Template,
)
from layoutalg.cpp.handwritten.evaluator.values import (
    INT,
    Applied,
    Enumeration,
    Inert,
    Int,
    IntType,
    Tuple,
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
        with scope.run.instantiating():
            _refuse_if_qualified_elsewhere(name, scope)
            return _meaning(name, declarations, scope)

    cell = Cell(compute=compute)
    first = declarations[0]
    if isinstance(first, syntax.Variable):
        cell.is_const = not first.specifiers.isdisjoint(_CONSTANT)
        cell.is_mutable = not cell.is_const and scope.frame is not None
        cell.is_exact = objects.is_plainly_written(first.type)
    return cell


def _refuse_if_qualified_elsewhere(name: str, scope: Scope) -> None:
    """A declaration such as `template <> int Row<half_t>::Pitch()` is not read, yet changes the meaning."""
    known = scope.run.unit.known
    if isinstance(scope, ClassScope):
        owners = [str(scope.instance.template)]
    else:
        owners = list(scope.space.path or [""]) if isinstance(scope, NamespaceScope) else []
    for qualifier, error in known.qualified.get(name, ()) if owners else ():
        if qualifier in owners or qualifier in known.aliases or not qualifier.isidentifier():
            raise error


def _meaning(name: str, declarations: Sequence[Declaration], scope: Scope) -> Value:
    for declaration in declarations:
        if isinstance(declaration, syntax.Unreadable):
            raise declaration.error
    if any(isinstance(each, syntax.Function) for each in declarations):
        return _overloads(declarations, scope)
    defined = (
        each for each in declarations if getattr(each, "value", None) or getattr(each, "enumerators", None)
    )
    first = next(defined, declarations[0])
    if first.template is not None:
        return Template(list(declarations), scope)
    if isinstance(first, syntax.Class):
        return classes.instance(Template(list(declarations), scope), ())
    if isinstance(first, syntax.Enum):
        kind = scope.run.once((first, scope), lambda: _enumeration(first, scope))
        assert isinstance(kind, IntType)
        return kind if name == first.name else (kind.enumerators or {})[name]
    return _overridden(first, scope)


def _overloads(declarations: Sequence[Declaration], scope: Scope) -> Value:
    functions: list[syntax.Function] = []
    imported: list[tuple[syntax.Function, Scope]] = []
    has_rivals = False
    for each in declarations:
        if isinstance(each, syntax.Function):
            earlier = next((other for other in functions if _is_redeclared(other, each)), None)
            if earlier is None:
                functions.append(each)
            else:
                functions[functions.index(earlier)] = _merged(earlier, each)
        elif isinstance(each, syntax.Alias):
            used = value_of(each, scope)
            has_rivals |= not isinstance(used, Functions)
            if isinstance(used, Functions):
                imported += [(replace(function, order=each.order), home) for function, home in used.overloads]
    return Functions([*((function, scope) for function in functions), *imported], has_rivals=has_rivals)


def _is_redeclared(first: syntax.Function, second: syntax.Function) -> bool:
    def signature(function: syntax.Function) -> object:
        parts = [*(function.pattern or ()), *(each.type for each in function.parameters if each.type)]
        words = [[node.at.text for node in syntax.walk(part)] for part in parts]
        template = [each.type.at.text if each.type else "" for each in function.template or ()]
        return words, template, function.template is None, "const" in function.specifiers

    return not (first.body and second.body) and signature(first) == signature(second)


def _merged(first: syntax.Function, second: syntax.Function) -> syntax.Function:
    """A function is in sight from its first declaration, and has the defaults of both."""
    defined, other = (first, second) if first.body else (second, first)

    def with_defaults(own: list[syntax.Parameter], others: list[syntax.Parameter]) -> list[syntax.Parameter]:
        return [replace(each, default=each.default or twin.default) for each, twin in zip(own, others)]

    template = defined.template and with_defaults(defined.template, other.template or [])
    parameters = with_defaults(defined.parameters, other.parameters)
    return replace(defined, parameters=parameters, template=template, order=first.order)


def _enumeration(declaration: syntax.Enum, scope: Scope) -> IntType:
    fixed = objects.declared_type(declaration.underlying, scope) or (INT if declaration.scoped else None)
    base = unbound.require(fixed or INT, "TYPE")
    if not isinstance(base, IntType):
        raise Unsupported(f"an enumeration cannot be based on {base}")
    enumerators: dict[str, Value] = {}
    enumeration = Enumeration(declaration, scope, integers.promoted(base))
    kind = replace(base, name=declaration.name, enumerators=enumerators, enumeration=enumeration)
    inner = scope.inner()
    value = Int(-1)
    for name, written in declaration.enumerators.items():
        following = Int(value.value + 1, value.type)
        value = integers.known(inner.evaluate(written), scope.run) if written else following
        if integers.wrapped(value.value, base) != value.value:
            raise Unsupported(f"the enumerator {name}, which does not fit in {base}, is not supported")
        enumerators[name] = Int(value.value, kind)
        inner.cells[name] = Cell(Int(value.value, base if fixed else value.type))
    return kind


def value_of(declaration: Declaration, scope: Scope) -> Value:
    """The value of a variable or the target of an alias."""
    if isinstance(declaration, syntax.Alias):
        target = scope.evaluate(declaration.target.syntax)
        if isinstance(target, Unbound) and target.path != declaration.name:
            return replace(target, aliases=(*target.aliases[-8:], declaration.name))
        return target
    if not isinstance(declaration, syntax.Variable):
        raise Unsupported(f"this specialisation of {declaration.name} is not supported")
    if isinstance(scope, ClassScope) and "static" not in declaration.specifiers:
        return _field(declaration, scope)
    if scope.frame is not None and scope.frame.name and "static" in declaration.specifiers:
        is_fixed = "const" in declaration.specifiers and not scopes.reachable([declaration], scope)
        if not is_fixed and "constexpr" not in declaration.specifiers:
            raise Unsupported(f"the static local {declaration.name}, which outlives a call, is not supported")
    if declaration.value is None and "constexpr" not in declaration.specifiers:
        return _uninitialised(declaration, scope)
    written = declaration.value.syntax if declaration.value else syntax.Braces(declaration.at, None, [])
    is_bracketed = [token.text for token in syntax.tokens_in(declaration)[:1]] == ["("]
    if isinstance(written, syntax.Binary) and written.operator == "," and not is_bracketed:
        raise Unsupported("this list of declarators is not supported; declare one variable at a time")
    try:
        with scope.run.instantiating():
            value = objects.initialised(declaration.type, written, scope)
    except Rejected as error:
        error.in_constant |= "constexpr" in declaration.specifiers
        raise
    has_state = isinstance(value, Int | Tuple | Object) and not objects.is_stateless(objects.type_of(value))
    if scope.frame is None and has_state and declaration.specifiers.isdisjoint(_CONSTANT):
        raise Unsupported(f"reading {declaration.name}, a global that is not const, is not supported")
    if "constexpr" in declaration.specifiers and isinstance(value, Int):
        return integers.known(value, scope.run)
    if "constexpr" in declaration.specifiers and isinstance(value, Unbound):
        return replace(value, at_run_time=False)
    return value


def _uninitialised(declaration: syntax.Variable, scope: Scope) -> Value:
    """`index_t n;` holds some run-time value, but a class may give itself one."""
    kind = objects.declared_type(declaration.type, scope)
    is_in_function = scope.frame is not None and bool(scope.frame.name)
    is_container = isinstance(kind, Applied) and is_in_function
    if kind is not None and (is_container or objects.initialises_itself(kind, scope)):
        return objects.construct(kind, [], scope, declaration.at)
    if is_in_function and scope.frame and not scope.frame.is_entry:  # each call would have its own
        return Inert(f"{declaration.name}, which has no value yet", kind)
    return unbound.declared(scope.run, Unbound(declaration.name, at_run_time=True, type=kind), declaration)


def _field(declaration: syntax.Variable, scope: ClassScope) -> Value:
    """A field when no object is at hand: a run-time value, if its class holds the checked function."""
    run, name = scope.run, declaration.name
    kind = objects.type_if_known(declaration.type, scope)
    if not scope.instance.is_entry:
        return Inert(f"the field {name}, without an object", kind)
    path = name if run.origins.get(name, declaration) is declaration else f"this.{name}"
    return unbound.declared(run, Unbound(path, at_run_time=True, type=kind), declaration)


def _overridden(declaration: Declaration, scope: Scope) -> Value:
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
            value = value_of(declaration, scope)
            if isinstance(declaration, syntax.Variable) and isinstance(value, Int) and not value.symbols:
                is_local = scope.frame is not None
                is_near = is_entry if is_local else is_ours
                run.bindings.constants.append(Evaluated(owner, name, value.value, is_local, is_near))
            return value
        except Missing:
            if not is_ours or name not in run.bindings.texts:
                raise
            binding = name
    run.bindings.overrides.add(binding)
    return _in_place_of(declaration, unbound.bound(run, binding), scope)


def _in_place_of(declaration: Declaration, value: Value, scope: Scope) -> Value:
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
            original = value_of(declaration, scope)
    except (Missing, Unsupported):
        is_number = declaration.value.tokens[0].text in ("number", "Number")
        return replace(value, is_number=value.is_number or is_number)
    if isinstance(original, Int):
        return replace(integers.exactly(value, original.type, scope.run), is_number=original.is_number)
    return value
