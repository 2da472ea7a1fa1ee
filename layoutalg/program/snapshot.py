"""The Python state that a kernel's body can see, flattened so that two moments can be compared.

A loop's body runs only a few times while it is traced. A variable that changed from round to round
unnoticed would make the trace describe another kernel, so loops compare these snapshots.
"""

from __future__ import annotations

import dataclasses
import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from types import BuiltinFunctionType, CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition, as_condition
from layoutalg.expr.sizes import Traced, is_sympy
from layoutalg.expr.terms import Expr, as_expr
from layoutalg.program.recorder import Recorder, Scopes, user_place
from layoutalg.program.tile import Tile
from layoutalg.program.view import is_array
from layoutalg.program.window import TileWindow

Path = tuple[Any, ...]  # a variable's name, then the way to a part of it
Snapshot = dict[Path, Any]
MADE_IN_LOOP = object()
_MAX_VALUES = 200_000
_OPAQUE = (type, ModuleType, BuiltinFunctionType, Recorder)
_LIBRARIES = sys.stdlib_module_names | {"layoutalg", "numpy", "sympy", "ml_dtypes"}
_WINDOW_BOOKKEEPING = ("recorder", "born_in")
_WINDOW_POSITION = ("origin", "view")
_RESUMABLE: tuple[type, ...] = (type(iter(range(0))), type(iter([])), type(iter(())), enumerate, zip)


def take_snapshot(frame: FrameType, outside: Scopes) -> Snapshot:
    """The variables of `frame` and of its callers within the kernel. `outside` are the loop's own scopes."""
    return _flatten(_variables(frame), outside)


def function_snapshot(function: Callable[..., Any]) -> Snapshot:
    """What a function would see if it were called now."""
    return _flatten([(("function",), function)], ())


def _flatten(roots: Iterable[tuple[Path, Any]], outside: Scopes) -> Snapshot:
    snapshot: Snapshot = {}
    pending = deque(roots)
    opened: dict[int, Any] = {}  # holds the objects too, so that no id is used again
    shared = _SharedAttributes()
    for _ in range(_MAX_VALUES):
        if not pending:
            pending.extend(shared.take_named())
        if not pending:
            return snapshot
        path, value = pending.popleft()
        snapshot[path], parts = _open(value, outside)
        shared.notice(path, value, snapshot[path])
        if parts and id(value) not in opened:
            pending.extend(((*path, key), part) for key, part in parts)
            if not isinstance(value, tuple) and not _is_frozen(value):  # these are shared by chance
                opened[id(value)] = value
    raise LayoutError(
        f"{user_place()}: the kernel can see over {_MAX_VALUES} Python values, too many to tell whether one "
        "changes while it is traced; keep large data in NumPy arrays"
    )


class _SharedAttributes:
    """The attributes of users' classes and modules. Only those that some code names are followed."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._owners: dict[int, tuple[Path, Any]] = {}
        self._taken: set[tuple[int, str]] = set()

    def notice(self, path: Path, value: Any, label: Any) -> None:
        if isinstance(label, CodeType):
            self._names.update(_names_in(label))
        kind = value if isinstance(value, type) else type(value)
        for owner in (value,) if isinstance(value, ModuleType) else kind.__mro__:
            module = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
            if module.partition(".")[0] not in _LIBRARIES:
                self._owners.setdefault(id(owner), ((*path, owner.__name__), owner))

    def take_named(self) -> Iterator[tuple[Path, Any]]:
        for identity, (path, owner) in self._owners.items():
            for name, value in vars(owner).items():
                is_used = name in self._names or (name.startswith("__") and isinstance(value, FunctionType))
                if is_used and (identity, name) not in self._taken:
                    self._taken.add((identity, name))
                    yield (*path, name), value


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that `code` names, its inner functions included."""
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each)]
    return [*code.co_names, *inner]


def _is_frozen(value: Any) -> bool:
    return bool(getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False))


def _variables(innermost: FrameType) -> Iterator[tuple[Path, Any]]:
    frame: FrameType | None = innermost
    for depth in itertools.count():
        if frame is None or frame.f_globals.get("__name__") == "layoutalg.program.launch":
            return
        yield ("<code>", depth), frame.f_code
        for name, value in {**_globals_used(frame.f_code, frame.f_globals), **frame.f_locals}.items():
            yield (name, depth), value
        frame = frame.f_back


def _globals_used(code: CodeType, namespace: Mapping[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in _names_in(code) if name in namespace}


def _open(value: Any, outside: Scopes) -> tuple[Any, list[tuple[Any, Any]]]:
    """What to compare of a value itself, and the values inside it."""
    if isinstance(value, bool | Condition):
        return as_condition(value), []
    if isinstance(value, int | Expr | Traced):
        return as_expr(value.expr if isinstance(value, Traced) else value), []
    if isinstance(value, Tile | TileWindow):
        return _open_traced_object(value, outside)
    if isinstance(value, str | bytes | range | frozenset | CodeType | None) or is_sympy(value):
        return value, []
    if isinstance(value, _OPAQUE) or type(value).__module__ == "logging":
        return id(value), []
    if is_array(value):
        return (value.shape, hash(value.tobytes())), []
    if isinstance(value, Mapping):
        return len(value), list(value.items())
    if isinstance(value, list | tuple | deque):
        return len(value), list(enumerate(value))
    if isinstance(value, _RESUMABLE):
        return type(value), [("state", value.__reduce__()[1:])]
    if isinstance(value, FunctionType):
        return value.__code__, _function_state(value)
    if isinstance(value, MethodType):
        return type(value), [("self", value.__self__), ("function", value.__func__)]
    if isinstance(value, classmethod | staticmethod):
        return type(value), [("function", value.__func__)]
    if isinstance(value, property):
        return type(value), [("get", value.fget), ("set", value.fset)]
    if isinstance(value, partial):
        return type(value), [("function", value.func), ("args", value.args), ("keywords", value.keywords)]
    if dataclasses.is_dataclass(value):
        return type(value), [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if generator_frame := getattr(value, "gi_frame", None):
        is_ours = generator_frame.f_globals.get("__name__", "").startswith("layoutalg.program.")
        return generator_frame.f_code, [] if is_ours else list(generator_frame.f_locals.items())
    if type(value).__module__.startswith("layoutalg."):
        return type(value), [("body", getattr(value, "__wrapped__", None))]
    attributes = dict(getattr(value, "__dict__", {}))
    for name in getattr(type(value), "__slots__", ()):
        attributes[name] = getattr(value, name, None)
    if attributes or repr(value) == object.__repr__(value):
        return type(value), list(attributes.items())
    return repr(value), []  # floats, sets, NumPy scalars, itertools.count


def _open_traced_object(value: Tile | TileWindow, outside: Scopes) -> tuple[Any, list[tuple[Any, Any]]]:
    is_outer = all(scope in outside for scope in value.born_in if scope.counter)
    label = id(value) if is_outer else MADE_IN_LOOP
    if isinstance(value, Tile) or not is_outer:  # using a loop's own tile or window later is refused anyway
        return label, []
    ignored = _WINDOW_BOOKKEEPING + _WINDOW_POSITION  # the loop follows a window's position itself
    return label, [(name, part) for name, part in vars(value).items() if name not in ignored]


def _function_state(function: FunctionType) -> list[tuple[Any, Any]]:
    if (function.__module__ or "").startswith(("layoutalg.", "numpy", "sympy")):
        return []
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    state = _globals_used(function.__code__, function.__globals__)
    state |= {name: cell.cell_contents for name, cell in cells if cell != CellType()}
    defaults = function.__defaults__, function.__kwdefaults__
    return [*state.items(), ("defaults", defaults), ("attributes", vars(function))]
