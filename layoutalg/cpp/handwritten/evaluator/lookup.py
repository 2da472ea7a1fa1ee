"""Name lookup: from a name and a scope to what the name means there."""

from collections.abc import Sequence

from layoutalg.cpp.errors import Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, declarations, objects, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import (
    Cell,
    ClassScope,
    Functions,
    Instance,
    NamespaceScope,
    Run,
    Scope,
    Template,
)
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE
from layoutalg.cpp.handwritten.evaluator.values import (
    Applied,
    Builtin,
    IntType,
    Pack,
    Type,
    TypeOf,
    Unbound,
    Value,
    number,
    plain,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import LAST
from layoutalg.cpp.handwritten.source import predefined
from layoutalg.cpp.handwritten.source.preprocessor import PRELUDE, is_core
from layoutalg.cpp.handwritten.unit import LIBRARIES, Space

# Stand-ins for what CK's headers declare, used only when those headers cannot be found.
FALLBACK = "layoutalg_fallback"
_INDEX_NAMES = {f"I{index}": index for index in range(10)}


def find(name: str, scope: Scope, order: int = LAST) -> Cell:
    """The meaning of an unqualified name at the declaration `order`. One that has none is left to -D."""
    run = scope.run
    late: list[ClassScope] = []
    namespaces: list[NamespaceScope] = []
    nominated: list[NamespaceScope] = []
    for level in scope.outwards():
        if isinstance(level, ClassScope):
            cell = _in_class(name, level)
            late.append(level)
        elif isinstance(level, NamespaceScope):
            # What `using namespace` nominates counts as declared in the namespace that encloses both.
            nominated += [each for each in _reachable([level], order)[1:] if each not in nominated]
            path = level.space.path
            here = [
                each for each in nominated if each.space.path[: len(path)] == path and not _is_shared(each)
            ]
            cell = _among(name, [level, *here], order)
            namespaces.append(level)
        else:
            cell = level.cells.get(name)
            if level.usings:
                nominated += _reachable([used for used, _ in level.usings], order)
        # In `using A = A<1>`, the second A is that of an outer scope.
        if cell is not None and not (cell.is_busy and isinstance(level, ClassScope)):
            return cell
    namespaces += nominated
    for level in late:
        if (cell := classes.inherited(name, level, dependent=True)) is not None:
            return cell
    libraries = _implied_libraries(name, run, namespaces)
    # A header that is read without what includes it may use a name before its declaration.
    if cell := _in_namespaces(name, libraries, order) or _in_namespaces(name, [*namespaces, *libraries]):
        return cell
    if name in run.bindings.texts:
        return Cell(unbound.bound(run, name))
    if (cell := _search(name, [*namespaces, *libraries])) is not None:
        return cell
    if name in _INDEX_NAMES:  # every CK struct declares these, and pasted code leaves them behind
        return Cell(number(_INDEX_NAMES[name]))
    is_in_namespace = any(
        isinstance(level, NamespaceScope) and level.space.path for level in scope.outwards()
    )
    if is_in_namespace or name.startswith("CK_") or predefined.is_the_compilers(name):
        return Cell(Unbound(name))
    return Cell(compute=lambda: unbound.declared(run, Unbound(name, at_run_time=True), None))


def _implied_libraries(name: str, run: Run, namespaces: Sequence[NamespaceScope]) -> list[NamespaceScope]:
    """Pasted code has lost its namespace. Its spellings tell which of CK's two it came from."""
    if any(level.space.path[:1] == (library,) for level in namespaces for library in LIBRARIES):
        return []
    if name == "make_xor_transform" and len(run.unit.libraries) > 1:
        raise Unsupported(
            "this text mixes the spellings of old CK and ck_tile, whose make_xor_transform differ; "
            "write ck_tile::make_xor_transform or ck::make_xor_transform"
        )
    return [run.namespace(run.unit.root.child(library)) for library in run.unit.libraries]


def _in_class(name: str, scope: ClassScope) -> Cell | None:
    if name == scope.instance.template.primary.name:
        return Cell(scope.instance)
    if cell := declared_in(name, scope):
        return cell
    cell = classes.inherited(name, scope, dependent=False)
    outer = list(scope.outwards())[1:] if cell else []
    if any(isinstance(each, ClassScope) and each.instance.arguments for each in outer) and any(
        isinstance(each, NamespaceScope) and name in each.space.declarations for each in outer
    ):
        raise Unsupported(f"whether {name} comes from a base class that depends on a template cannot be told")
    return cell


def declared_in(name: str, scope: ClassScope) -> Cell | None:
    if name not in scope.cells and name in scope.declarations:
        scope.cells[name] = declarations.cell_for(name, scope.declarations[name], scope)
    return scope.cells.get(name)


def _is_shared(namespace: NamespaceScope) -> bool:
    return namespace.space.path == (SHARED,)


def _reachable(namespaces: Sequence[NamespaceScope], order: int = LAST) -> list[NamespaceScope]:
    """`namespaces`, and those that they make visible by `using namespace`."""
    found = list(namespaces)
    for namespace in found:
        while namespace.usings_read < len(namespace.space.usings):
            namespace.usings_read += 1
            use_namespace(namespace.space.usings[namespace.usings_read - 1], namespace)
        found += [used for used, since in namespace.usings if used not in found and since <= order]
    return found


def use_namespace(directive: syntax.UsingNamespace, scope: Scope) -> None:
    """Follow `using namespace`. One that was never declared holds nothing that could be evaluated."""
    try:
        used = scope.evaluate(directive.namespace)
    except Unsupported:
        return
    if isinstance(used, NamespaceScope):
        scope.usings.append((used, directive.order))


def _in_namespaces(name: str, namespaces: Sequence[NamespaceScope], order: int = LAST) -> Cell | None:
    """Qualified lookup: what a namespace nominates is searched only if it lacks the name itself."""
    for namespace in namespaces:
        cell = _among(name, [namespace], order) or _among(name, _reachable([namespace], order)[1:], order)
        if cell is not None:
            return cell
    return None


def _among(name: str, namespaces: Sequence[NamespaceScope], order: int) -> Cell | None:
    """What `name` means in namespaces of equal standing. Their overloads are merged."""
    shared = [used for each in namespaces for used, _ in each.usings if _is_shared(used)]
    homes = [each for each in dict.fromkeys([*namespaces, *shared]) if _declared(name, each, order)]
    if not homes:
        return None
    declared = [each for home in homes for each in home.space.declarations.get(name, ())]
    if not any(isinstance(each, syntax.Function) for each in declared):
        return homes[0].cells[name]
    run = homes[0].run
    return Cell(compute=lambda: merged([home.cells[name].read(run) for home in homes], order, run))


def merged(meanings: Sequence[Value], order: int, run: Run) -> Value:
    """One set of overloads from several. Stand-ins lack CK's signatures, so they cannot be ranked."""
    sets = [each for each in meanings if isinstance(each, Functions)]
    overloads = [pair for each in sets for pair in each.overloads if pair[0].order <= order]
    own = {(id(pair[0].at), pair[0].body): pair for pair in overloads if pair[0].at.file != PRELUDE}
    if not own:
        return Functions(list(dict(overloads).items())) if overloads else meanings[0]
    has_stand_in = len(sets) < len(meanings) or any(function.at.file == PRELUDE for function, _ in overloads)
    hides_library = has_stand_in and bool(run.unit.preprocessor.libraries)
    return Functions(list(own.values()), has_rivals=hides_library or any(each.has_rivals for each in sets))


def _declared(name: str, namespace: NamespaceScope, order: int) -> bool:
    """Whether `name` is in sight in this very namespace. If so, it has a cell there."""
    run, space = namespace.run, namespace.space
    declared = space.declarations.get(name, [])
    if name not in namespace.cells:
        if (built_in := TABLE.names.get(("::".join(space.path), name))) is not None:
            namespace.cells[name] = Cell(built_in)
        elif name in space.children:
            namespace.cells[name] = Cell(run.namespace(space.children[name]))
        elif declared and not _is_replaced(name, space, run):
            if all(_is_only_declared(each) or is_core(each.at.file) for each in declared):
                run.unit.search(space, name)  # for its definition, or for the rest of its specialisations
            namespace.cells[name] = declarations.cell_for(name, declared, namespace)
        else:
            return False
    return not declared or any(each.order <= order for each in declared)


def by_arguments(name: str, arguments: Sequence[Value], scope: Scope) -> list[Value]:
    """Argument-dependent lookup: what `name` means in the namespaces of the arguments' types."""
    run = scope.run
    kinds = [objects.type_of(each) for each in arguments if not isinstance(each, Type | Template | Pack)]
    homes: list[Scope] = []
    for index, each in enumerate(kinds):
        kind = plain(each)
        if isinstance(kind, Instance):
            if name in run.unit.known.friends:
                raise Unsupported(f"calling {name}, a friend function, is not supported")
            homes.append(kind.template.scope)
            bases = classes.ancestors(kind) if index < len(arguments) else []
            kinds += [inner for inner in (*kind.arguments, *bases) if inner not in kinds]
        elif isinstance(kind, IntType) and kind.enumeration:
            assert isinstance(kind.enumeration.home, Scope)
            homes.append(kind.enumeration.home)
        elif isinstance(kind, Applied | TypeOf):
            libraries = ["std"] if getattr(kind, "origin", "") == "std" else run.unit.libraries
            homes += [run.namespace(run.unit.root.child(library)) for library in libraries]
            parts = getattr(kind, "arguments", ())
            kinds += [inner for inner in parts if isinstance(inner, Type) and inner not in kinds]
    spaces = [next(level for level in home.outwards() if isinstance(level, NamespaceScope)) for home in homes]
    cells = [_among(name, [space], LAST) for space in dict.fromkeys(spaces)]
    meanings = [cell.read(run) for cell in cells if cell is not None]
    return [each for each in meanings if isinstance(each, Functions | Builtin)]


def _is_replaced(name: str, space: Space, run: Run) -> bool:
    """Whether a built-in stands for what CK, or a user's stub of it, declares under this name."""
    if space.path[:1] not in (("ck_tile",), ("ck",)) or space.path[1:] not in ((), ("math",)):
        return False
    built_in = TABLE.names.get((SHARED, name))
    if built_in and (getattr(built_in, "is_type", True) or name.startswith(("make_", "transform_"))):
        return True
    has_stand_in = built_in is not None or name in run.unit.root.child(SHARED).declarations
    return has_stand_in and all(is_core(each.at.file) for each in space.declarations[name])


def _is_only_declared(declaration: syntax.Declaration) -> bool:
    return isinstance(declaration, syntax.Class) and declaration.members is None


def _search(name: str, namespaces: Sequence[NamespaceScope]) -> Cell | None:
    """Look in CK's headers that nobody included, then among the stand-ins for them."""
    run = namespaces[0].run
    reachable = _reachable(namespaces)
    for namespace in reachable:
        run.unit.search(namespace.space, name)
    if any(namespace.space.path in (("ck_tile",), ("ck",)) for namespace in reachable):
        reachable.append(run.namespace(run.unit.root.child(FALLBACK)))
    return _in_namespaces(name, reachable)


def in_namespace(name: str, namespace: NamespaceScope, order: int) -> Value:
    cell = _in_namespaces(name, [namespace], order) or _search(name, [namespace])
    if cell is None:
        raise Unsupported(f"{namespace} has no {name}, or it is not supported{include_advice(namespace.run)}")
    return cell.read(namespace.run)


def include_advice(run: Run) -> str:
    absent = run.unit.preprocessor.not_found
    if not absent:
        return ""
    more = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
    return f'\nCould not find #include "{next(iter(absent))}"{more}; give its folder with -I.'
