"""Classes: choosing a definition, base classes and members."""

from functools import partial

from layoutalg.cpp.errors import Missing, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, ClassScope, Instance, Scope, Template
from layoutalg.cpp.handwritten.evaluator.values import Applied, Unbound, Value, plain
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.declarations import CONVERSION
from layoutalg.cpp.handwritten.source.lexer import spell
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.handwritten.stack import recursive
from layoutalg.cpp.reading import Note


def instance(template: Template, arguments: tuple[Value, ...]) -> Instance:
    found: Instance = template.instances.setdefault(arguments, Instance(template, arguments))
    return found


@recursive
def complete(kind: Instance) -> ClassScope:
    """Instantiate a class: pick its specialisation and test its assertions. Members stay unevaluated."""
    if kind.scope is not None:
        return kind.scope
    run = kind.template.scope.run
    definition, parameters = run.evaluator.specialisation(kind.template, kind.arguments)
    if not isinstance(definition, syntax.Class) or definition.members is None:
        # CK's own templates may have their definitions in headers that were not read.
        raise (Unsupported if is_library(definition.at.file) else NoMatch)(
            f"{kind} is declared, but has no definition{' for these arguments' * bool(kind.arguments)}"
        )
    run.step(len(definition.members) // 8)
    scope = kind.scope = ClassScope(parameters, kind, definition)
    scope.bases = [Cell(compute=partial(_base, base, parameters)) for base in definition.bases]
    try:
        with scope.run.instantiating():
            for member in definition.members:
                if isinstance(member, syntax.Assertion):
                    _test_assertion(member, scope)
            for base in scope.bases:
                _complete_base(base, scope)
    except Exception:
        kind.scope = None  # or the next use would not meet the same failure
        raise
    return scope


def _base(written: syntax.Node, scope: Scope) -> Value:
    with scope.run.instantiating():
        return scope.evaluate(written)


def _test_assertion(assertion: syntax.Assertion, scope: ClassScope) -> None:
    """A class asserts much that no layout depends on, so what cannot be evaluated is only noted."""
    try:
        scope.run.evaluator.test_assertion(assertion, scope)
    except (Missing, Unsupported) as error:
        why = f"needs {', '.join(error.needs)}" if isinstance(error, Missing) else error.reason.split("\n")[0]
        text = f"static_assert({spell(assertion.condition.tokens)}) was not evaluated: {why}"
        scope.run.notes[Note(text, assertion.at.place)] = None


def _complete_base(cell: Cell, scope: ClassScope) -> None:
    try:
        with scope.run.aside(), scope.run.deeper():
            base = plain(cell.read(scope.run))
            if isinstance(base, Instance):
                base.is_entry |= scope.instance.is_entry
                complete(base)
    except (Missing, Unsupported):
        return  # raised again if a member is looked for there


def ancestors(kind: Instance) -> list[Value]:
    """The direct and indirect bases of a class."""
    found: list[Value] = [kind]
    for each in found:
        if isinstance(each, Instance):
            scope = complete(each)
            bases = [plain(base.read(scope.run)) for base in scope.bases]
            found += [base for base in bases if base not in found]
    return found[1:]


def lineage(kind: Instance) -> list[ClassScope]:
    """A class and those of its bases that are not built-in."""
    return [complete(each) for each in (kind, *ancestors(kind)) if isinstance(each, Instance)]


def declares(kind: Value, name: str) -> bool:
    return isinstance(kind, Instance) and any(name in each.declarations for each in lineage(kind))


def unread_member(kind: Instance) -> syntax.Unreadable | None:
    """A member that could not be parsed and may be anything."""
    for member in (member for each in lineage(kind) for member in each.definition.members or ()):
        if isinstance(member, syntax.Unreadable) and "~" not in [token.text for token in member.tokens[:5]]:
            return member
    return None


@recursive
def member(name: str, kind: Instance) -> Cell | None:
    scope = complete(kind)
    return scope.run.evaluator.declared_in(name, scope) or inherited(name, scope, dependent=None)


def inherited(name: str, scope: ClassScope, dependent: bool | None) -> Cell | None:
    """A member of a base class. `dependent` keeps to the bases that depend on template parameters, or not."""
    run = scope.run
    for written, cell in zip(scope.definition.bases, scope.bases):
        is_dependent = syntax.mentions(written, scope.template_parameters)
        if cell.is_busy or dependent not in (None, is_dependent):
            continue
        base = plain(cell.read(run))
        found: Cell | None = None
        if isinstance(base, Instance):
            with run.deeper():
                found = member(name, base)
            if found is None and name == base.template.primary.name:
                found = Cell(base)
        elif isinstance(base, Unbound):
            if dependent is None:
                found = Cell(unbound.resolve(run, unbound.extended(base, f"::{name}")))
        else:
            value = run.evaluator.built_in_member(base, name, scope, written.at)
            found = None if value is None else Cell(value)
        if found is not None:
            return found
    return None


def integral_value(kind: Instance) -> Value | None:
    """The value of a trait such as `std::is_same<A, B>`, which derives from an integral constant."""
    if declares(kind, CONVERSION):
        raise Unsupported(f"the conversion operator of {kind} is not supported")
    constants = (base for base in ancestors(kind) if isinstance(base, Applied) and base.name == "constant")
    return next((constant.arguments[0] for constant in constants), None)
