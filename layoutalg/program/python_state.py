"""All the Python state that a kernel's body can reach, flattened so that two moments can be compared.

An object is opened by the protocol that pickle uses, so no kind of container is known here by name. One that
will not open is `OPAQUE`: it might hold anything, and whoever asked must not rely on the snapshot.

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
    """The attributes of classes and modules. Only those that some code names are followed."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._owners: dict[int, tuple[Path, Any]] = {}
        self._taken: set[tuple[int, str]] = set()

    def notice(self, path: Path, value: Any, label: Any) -> None:
        if isinstance(label, CodeType):
            self._names.update(*_names_in(label))
        if isinstance(value, ModuleType) and not value.__name__.startswith("layoutalg"):
            self._owners.setdefault(id(value), (path, value))
        for owner in (value if isinstance(value, type) else type(value)).__mro__:
            if not _is_from_library(owner):
                self._owners.setdefault(id(owner), ((*path, owner.__name__), owner))

    def take_named(self) -> Iterator[tuple[Path, Any]]:
        for identity, (path, owner) in self._owners.items():
            for name, value in list(vars(owner).items()):
                is_used = name in self._names or (name.startswith("__") and isinstance(value, FunctionType))
                if is_used and (identity, name) not in self._taken and name != "__builtins__":
                    self._taken.add((identity, name))
                    yield (*path, name), value


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that the code may name. A string could be either."""
    inner = [_names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    loaded = {op.argval for op in dis.get_instructions(code) if op.opname.endswith(("_GLOBAL", "_NAME"))}
    strings = frozenset(each for each in code.co_consts if isinstance(each, str))
    by_string = strings if {"globals", "vars"} & loaded else frozenset()
    return (
        by_string.union(loaded, *(names for names, _ in inner)),
        strings.union(code.co_names, *(names for _, names in inner)),
    )


def globals_used(code: CodeType, namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A library's function can hold the user's values in its cells, but its globals are its own."""
    names = () if is_library(namespace) else sorted(_names_in(code)[0])
    return {name: namespace[name] for name in names if name in namespace and name.isidentifier()}


def _is_from_library(thing: Any) -> bool:
    return is_library({"__name__": thing.__module__})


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
        return (value.shape, hash(value.tobytes())), []
    label, parts = _contents(value, outside)
    return label, [] if was_opened else parts


def _contents(value: Any, outside: Scopes) -> tuple[Any, Parts]:
    if isinstance(value, FunctionType):
        return id(value.__code__) if is_library(value.__globals__) else value.__code__, _closure(value)
    if isinstance(value, Scoped):
        if not all(scope in outside for scope in value.born_in if scope.counter):
            return MADE_IN_LOOP, []  # using it after its round is refused anyway
        hidden = ("recorder", "born_in", *value.followed_by_loops)
        return id(value), [pair for pair in vars(value).items() if pair[0] not in hidden]
    if _is_ours(value):
        own = getattr(value, "__dict__", {}).items()
        return type(value), [
            (k, v) for k, v in own if not isinstance(getattr(type(value), k, 0), cached_property)
        ]
    if type(value) is tuple:
        return len(value), list(enumerate(value))
    try:
        return type(value), _pickled(value)
    except Exception:  # the user's own __reduce__ may raise anything
        if type(value).__module__ != "builtins":
            return OPAQUE, []
    position = None  # the interpreter's own objects are their references, and a generator its position too
    if isinstance(value, GeneratorType) and value.gi_frame is not None:
        if value.gi_running or is_library(value.gi_frame.f_globals):
            return value.gi_code, []
        position = value.gi_frame.f_lasti
    return position, list(enumerate(x for x in gc.get_referents(value) if not isinstance(x, FrameType)))


def _pickled(value: Any) -> Parts:
    reducer = copyreg.dispatch_table.get(type(value))
    recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # a global, such as a cached function
        return [("name", recipe), ("function", getattr(value, "__wrapped__", None))]
    parts = [list(part) if number in (3, 4) and part else part for number, part in enumerate(recipe)]
    items = [*enumerate(parts[3] or ()), *enumerate(parts[4] or (), 2**40)] if len(parts) > 4 else []
    own = [] if _is_from_library(type(value)) else [("attributes", object.__getstate__(value))]
    bound = [(name, getattr(value, name)) for name in ("__func__",) if hasattr(type(value), name)]
    return [*zip(("maker", "arguments", "state"), parts), *items, *own, *bound]


def _closure(function: FunctionType) -> Parts:
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    state = globals_used(function.__code__, function.__globals__)
    state |= {name: cell.cell_contents for name, cell in cells if not is_empty(cell)}
    defaults = function.__defaults__, function.__kwdefaults__
    return [*state.items(), ("defaults", defaults), ("attributes", vars(function))]


def is_empty(cell: CellType) -> bool:
    return not gc.get_referents(cell)
