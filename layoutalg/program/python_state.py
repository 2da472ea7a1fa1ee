"""All the Python state that a kernel's body can reach, flattened so that two moments can be compared.

An object is opened as pickle and the garbage collector open it, so no kind of container is known by name. One
that pickle cannot open may hold more. `watch.py` sees calls of its methods; if syntax alone can use it, it is
`OPAQUE`, and whoever asked must not rely on the snapshot.

>>> skews = reversed([1, 0])
>>> before = flatten([(("skews",), skews)])
>>> next(skews), flatten([(("skews",), skews)]).labels == before.labels
(0, False)
"""

from __future__ import annotations

import copyreg
import dis
import gc
import itertools
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from types import CellType, CodeType, FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

from layoutalg.expr.conditions import Condition, as_condition
from layoutalg.expr.sizes import Traced, TracedCondition, is_sympy
from layoutalg.expr.terms import Expr, as_expr, is_library
from layoutalg.program.recorder import Recorder, Scoped, Scopes
from layoutalg.program.view import is_array

Path = tuple[Any, ...]  # a variable's name, then the way to a part of it
Parts = list[tuple[Any, Any]]
MADE_IN_LOOP, OPAQUE = object(), object()
MAX_VALUES = 200_000
_ANY_GLOBAL = frozenset({"globals", "eval", "exec"})  # with these, code need not spell the names that it uses
_ANY_ATTRIBUTE = _ANY_GLOBAL | {"getattr", "vars", "attrgetter", "__dict__", "__getattribute__"}


@dataclass
class Snapshot:
    labels: dict[Path, Any] = field(default_factory=dict)  # what to compare of each value itself
    values: dict[Path, Any] = field(default_factory=dict)  # held, so that no id is used twice

    @property
    def opaque(self) -> list[Path]:
        return [path for path, label in self.labels.items() if label is OPAQUE]


def variables_of(innermost: FrameType) -> Iterator[tuple[Path, Any]]:
    """Those of a frame, and of its callers within the kernel."""
    frame: FrameType | None = innermost
    for depth in itertools.count():
        if frame is None or frame.f_globals.get("__name__") == "layoutalg.program.launch":
            return
        yield ("<code>", depth), frame.f_code
        for name, value in {**globals_used(frame.f_code, frame.f_globals), **frame.f_locals}.items():
            yield (name, depth), value
        frame = frame.f_back


def flatten(roots: Iterable[tuple[Path, Any]], outside: Scopes = (), opens_ours: bool = True) -> Snapshot:
    """`outside` are a loop's own scopes. Without `opens_ours`, layoutalg's objects are left closed."""
    snapshot, pending, opened, shared = Snapshot(), deque(roots), set[int](), _SharedAttributes()
    while pending or (pending := deque(shared.take_named())):
        path, value = pending.popleft()
        if len(snapshot.labels) >= MAX_VALUES:
            snapshot.labels[path], snapshot.values[path] = OPAQUE, value
            break
        is_closed = not opens_ours and _is_ours(value) and not hasattr(value, "__wrapped__")
        label, parts = (id(value), []) if is_closed else _open(value, outside, id(value) in opened)
        snapshot.labels[path], snapshot.values[path] = label, value
        shared.notice(path, value, label)
        pending.extend(((*path, key), part) for key, part in parts)
        if parts and not _is_immutable(value):  # those are shared by chance
            opened.add(id(value))
    return snapshot


class _SharedAttributes:
    """The attributes of classes, modules and libraries' objects. Those that code may name are followed."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._owners: dict[int, tuple[Path, Any]] = {}
        self._taken: set[tuple[int, str]] = set()

    def notice(self, path: Path, value: Any, label: Any) -> None:
        if isinstance(label, CodeType):
            self._names.update(*_names_in(label))
        if type(value).__dictoffset__ and not isinstance(value, type | FunctionType) and not _is_ours(value):
            self._owners.setdefault(id(value), (path, value))
        classes = [each for each in type(value).__mro__ if not _is_from_library(each)]
        for owner in (*classes, *(value.__mro__ if isinstance(value, type) else ())):
            self._owners.setdefault(id(owner), ((*path, owner.__name__), owner))

    def take_named(self) -> Iterator[tuple[Path, Any]]:
        computes_names = not self._names.isdisjoint(_ANY_ATTRIBUTE)
        for identity, (path, owner) in self._owners.items():
            is_module = isinstance(owner, ModuleType)
            is_theirs = is_library(vars(owner)) if is_module else _is_from_library(owner)
            for name, value in list(vars(owner).items()):
                if str(name).startswith("__"):
                    is_method = callable(value) and not is_module
                    is_used = not is_theirs and name != "__builtins__" and (is_method or name in self._names)
                else:
                    is_data = type(value) is int if is_theirs else _is_data(value)
                    is_used = name in self._names or (computes_names and is_data)
                if is_used and (identity, name) not in self._taken:
                    self._taken.add((identity, name))
                    yield (*path, name), value


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that the code may name. A string could be either."""
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    loaded = {op.argval for op in dis.get_instructions(code) if op.opname.endswith(("_GLOBAL", "_NAME"))}
    strings = frozenset(each for each in code.co_consts if isinstance(each, str))
    return (
        frozenset(loaded).union(*(names for names, _ in inner)),
        strings.union(code.co_names, *(names for _, names in inner)),
    )


def globals_used(code: CodeType, namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A library's function can hold the user's values in its cells, but its globals are its own."""
    if is_library(namespace):
        return {}
    names = sorted(_names_in(code)[0])
    imported = {f"import {name}": sys.modules[name] for name in _imports_in(code) if name in sys.modules}
    if _ANY_GLOBAL.intersection(names):
        names += [name for name, value in namespace.items() if _is_data(value) and name[:2] != "__"]
    return {name: namespace[name] for name in names if name in namespace and name.isidentifier()} | imported


@lru_cache(maxsize=1024)
def _imports_in(code: CodeType) -> list[str]:
    return [op.argval for op in dis.get_instructions(code) if op.opname == "IMPORT_NAME"]


def _is_from_library(thing: Any) -> bool:
    """Of a class, or of an object's."""
    return is_library({"__name__": (thing if isinstance(thing, type) else type(thing)).__module__})


def _is_data(value: Any) -> bool:
    return not callable(value) and not isinstance(value, ModuleType)


def _is_ours(value: Any) -> bool:
    return str(type(value).__module__).startswith("layoutalg.") and not isinstance(value, tuple)


def _is_immutable(value: Any) -> bool:
    is_frozen = getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False)
    return is_frozen or isinstance(value, tuple)


def _open(value: Any, outside: Scopes, was_opened: bool) -> tuple[Any, Parts]:
    """What to compare of a value itself, and the values inside it."""
    if isinstance(value, bool | Condition | TracedCondition):
        return as_condition(value.condition if isinstance(value, TracedCondition) else value), []
    if isinstance(value, Expr | Traced) or (isinstance(value, int) and _is_from_library(type(value))):
        return as_expr(value.expr if isinstance(value, Traced) else value), []
    if type(value) in (str, bytes, CodeType, type(None)) or is_sympy(value):
        return value, []
    if type(value) in (float, complex):
        return repr(value), []
    if isinstance(value, type | ModuleType | Recorder):
        return id(value), []
    if is_array(value) and not value.dtype.hasobject:
        return (value.shape, hash(value.tobytes())), [("base", value.base)] * is_array(value.base)
    label, parts = _contents(value, outside)
    return label, [] if was_opened else parts


def _contents(value: Any, outside: Scopes) -> tuple[Any, Parts]:
    if isinstance(value, FunctionType):
        return id(value.__code__) if is_library(value.__globals__) else value.__code__, _closure(value)
    if isinstance(value, Scoped):
        is_older = all(scope in outside for scope in value.born_in if scope.counter)
        hidden = (
            "recorder",
            "born_in",
            *(value.followed_by_loops if is_older else ("_content", "made_under")),
        )
        parts = [((key, is_older), part) for key, part in vars(value).items() if key not in hidden]
        return id(value) if is_older else MADE_IN_LOOP, parts
    if _is_ours(value):
        own = getattr(value, "__dict__", {}).items()
        return type(value), [
            (k, v) for k, v in own if not isinstance(getattr(type(value), k, 0), cached_property)
        ]
    if type(value) is tuple:
        return len(value), list(enumerate(value))
    if value is sys.stdout or value is sys.stderr:
        return id(value), []
    if value is sys.modules:  # all that there is, and too much to look through
        return OPAQUE, []
    if isinstance(value, GeneratorType):
        frame = value.gi_frame
        if (
            frame is None
            or value.gi_running
            or frame.f_globals.get("__name__", "").startswith("layoutalg.program")
        ):
            return value.gi_code, []
        return frame.f_lasti, list(enumerate(_referents(value)))
    try:
        return type(value), _pickled(value)
    except Exception:  # the user's own __reduce__ may raise anything
        return OPAQUE if _works_by_syntax(type(value)) else None, list(enumerate(_referents(value)))


def _referents(value: Any) -> list[Any]:
    return [each for each in gc.get_referents(value) if not isinstance(each, FrameType)]


def _works_by_syntax(kind: type) -> bool:
    """Whether its state can change with no call of a method. A view of the interpreter's has none."""
    ways = (
        ("__next__",)
        if kind.__module__ == "builtins"
        else ("__next__", "__getitem__", "__call__", "__setattr__")
    )
    return any(way in vars(base) for way in ways for base in kind.__mro__[:-1])


def _pickled(value: Any) -> Parts:
    if type(value).__dictoffset__:
        vars(value)  # made at the first asking, which would show as a change
    reducer = copyreg.dispatch_table.get(type(value))
    recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # a global, such as a cached function
        function = getattr(value, "__wrapped__", None)
        is_users = isinstance(function, FunctionType) and not is_library(function.__globals__)
        held = [(id(each), each) for each in _referents(value)] if is_users else []
        return [("name", recipe), ("function", function), *held]
    parts = (*recipe, None, None, None)
    items = list(enumerate((*(parts[3] or ()), *(parts[4] or ()))))
    own: Parts = []
    if not _is_from_library(value):  # its class may tell pickle less than it holds
        own = [("attributes", object.__getstate__(value)), ("references", tuple(_referents(value)))]
    bound = [(name, getattr(value, name)) for name in ("__func__",) if hasattr(type(value), name)]
    return [*zip(("maker", "arguments", "state"), parts), *items, *own, *bound]


def _closure(function: FunctionType) -> Parts:
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    state = globals_used(function.__code__, function.__globals__)
    state |= {name: cell.cell_contents for name, cell in cells if not is_empty(cell)}
    defaults = function.__defaults__, function.__kwdefaults__
    return [
        *state.items(),
        ("defaults", defaults),
        ("attributes", vars(function)),
        ("text", function.__doc__),
    ]


def is_empty(cell: CellType) -> bool:
    return not gc.get_referents(cell)
