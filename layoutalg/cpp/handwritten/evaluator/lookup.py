"""Name lookup: from a name and a scope to what the name means there."""

from collections.abc import Iterator, Sequence

from layoutalg.cpp.errors import NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, declarations, expressions, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, ClassScope, NamespaceScope, Run, Scope
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE
from layoutalg.cpp.handwritten.evaluator.values import Unbound, Value, number
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.source.preprocessor import is_core
from layoutalg.cpp.handwritten.unit import LIBRARIES, Space

# Stand-ins for what CK's headers declare, used only when those headers cannot be found.
FALLBACK = "layoutalg_fallback"
_INDEX_NAMES = {f"I{index}": index for index in range(10)}


def find(name: str, scope: Scope) -> Cell:
    """The meaning of an unqualified name. One that nothing declares is left to -D."""
    run = scope.run
    late: list[ClassScope] = []
    namespaces: list[NamespaceScope] = []
    for level in scope.outwards():
        if isinstance(level, ClassScope):
            cell = _in_class(name, level)
            late.append(level)
        elif isinstance(level, NamespaceScope):
            cell = _in_namespaces(name, [level])
            namespaces.append(level)
        else:
            cell = level.cells.get(name) or (_in_namespaces(name, level.usings) if level.usings else None)
            namespaces += level.usings
        # In `using A = A<1>`, the second A is that of an outer scope.
        if cell is not None and not (cell.is_busy and isinstance(level, ClassScope)):
            return cell
    for level in late:
        if (cell := classes.inherited(name, level, dependent=True)) is not None:
            return cell
    libraries = _implied_libraries(name, run, namespaces)
    if (cell := _in_namespaces(name, libraries)) is not None:
        return cell
    if name in run.bindings.texts:
        return Cell(unbound.bound(run, name))
    if (cell := _search(name, [*namespaces, *libraries])) is not None:
        return cell
    if name in _INDEX_NAMES:  # every CK struct declares these, and pasted code leaves them behind
        return Cell(number(_INDEX_NAMES[name]))
    return Cell(Unbound(name, at_run_time=not _in_named_namespace(scope)))


def _in_named_namespace(scope: Scope) -> bool:
    return any(isinstance(level, NamespaceScope) and level.space.path for level in scope.outwards())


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
    return declared_in(name, scope) or classes.inherited(name, scope, dependent=False)


def declared_in(name: str, scope: ClassScope) -> Cell | None:
    if name not in scope.cells and name in scope.declarations:
        scope.cells[name] = declarations.cell_for(name, scope.declarations[name], scope)
    return scope.cells.get(name)


def _reachable(namespaces: Sequence[NamespaceScope]) -> Iterator[NamespaceScope]:
    """`namespaces`, and those that they make visible by `using namespace`."""
    found = list(namespaces)
    for namespace in found:
        yield namespace
        while namespace.usings_read < len(namespace.space.usings):
            namespace.usings_read += 1
            use_namespace(namespace.space.usings[namespace.usings_read - 1], namespace)
        found += [used for used in namespace.usings if used not in found]


def use_namespace(written: syntax.Node, scope: Scope) -> None:
    """Follow `using namespace`. One that was never declared holds nothing that could be evaluated."""
    try:
        used = expressions.evaluate(written, scope)
    except NoMatch:
        return
    if isinstance(used, NamespaceScope) and used not in scope.usings:
        scope.usings.append(used)


def _in_namespaces(name: str, namespaces: Sequence[NamespaceScope]) -> Cell | None:
    for namespace in _reachable(namespaces):
        if name not in namespace.cells:
            run, space = namespace.run, namespace.space
            if (built_in := TABLE.names.get(("::".join(space.path), name))) is not None:
                namespace.cells[name] = Cell(built_in)
            elif name in space.children:
                namespace.cells[name] = Cell(run.namespace(space.children[name]))
            elif name in space.declarations and not _is_replaced(name, space, run):
                if all(_is_only_declared(each) for each in space.declarations[name]):
                    run.unit.search(space, name)
                namespace.cells[name] = declarations.cell_for(name, space.declarations[name], namespace)
            else:
                continue
        return namespace.cells[name]
    return None


def _is_replaced(name: str, space: Space, run: Run) -> bool:
    """Whether a built-in stands for what CK, or a user's stub of it, declares under this name."""
    if space.path[:1] not in (("ck_tile",), ("ck",)) or space.path[1:] not in ((), ("math",)):
        return False
    built_in = TABLE.names.get((SHARED, name))
    if built_in is not None and (
        getattr(built_in, "is_type", True) or name.startswith(("make_", "transform_"))
    ):
        return True
    has_stand_in = built_in is not None or name in run.unit.root.child(SHARED).declarations
    return has_stand_in and all(is_core(each.at.file) for each in space.declarations[name])


def _is_only_declared(declaration: syntax.Declaration) -> bool:
    return isinstance(declaration, syntax.Class) and declaration.members is None


def _search(name: str, namespaces: Sequence[NamespaceScope]) -> Cell | None:
    """Look in CK's headers that nobody included, then among the stand-ins for them."""
    run = namespaces[0].run
    reachable = list(_reachable(namespaces))
    for namespace in reachable:
        run.unit.search(namespace.space, name)
    if any(namespace.space.path in (("ck_tile",), ("ck",)) for namespace in reachable):
        reachable.append(run.namespace(run.unit.root.child(FALLBACK)))
    return _in_namespaces(name, reachable)


def in_namespace(name: str, namespace: NamespaceScope) -> Value:
    cell = _in_namespaces(name, [namespace]) or _search(name, [namespace])
    if cell is None:
        raise NoMatch(f"{namespace} has no {name}, or it is not supported{include_advice(namespace.run)}")
    return cell.read(namespace.run)


def include_advice(run: Run) -> str:
    absent = run.unit.preprocessor.not_found
    if not absent:
        return ""
    more = f" and {len(absent) - 1} more" if len(absent) > 1 else ""
    return f'\nCould not find #include "{next(iter(absent))}"{more}; give its folder with -I.'
