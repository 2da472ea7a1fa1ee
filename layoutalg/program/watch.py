"""Watching the calls that a kernel's own Python makes, for two things that no snapshot of its state shows.

One is a SymPy symbol, wherever it came from. The other is a call, in a `gpu.loop`, to native code whose
answer may differ from round to round: a file, a clock, a source of chance.
"""

from __future__ import annotations

import gc
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType, ModuleType
from typing import Any

from layoutalg.expr.sizes import is_sympy, note_escape
from layoutalg.expr.terms import is_library
from layoutalg.place import Place
from layoutalg.program.recorder import active_recorder

# Native code that reads only its arguments, which the snapshot holds. All other native code is doubted.
_SELF_CONTAINED = {
    *("builtins", "sys", "math", "cmath", "operator", "itertools", "functools", "collections", "abc", "re"),
    *("sre", "struct", "array", "heapq", "bisect", "weakref", "thread", "decimal", "numpy", "ml_dtypes"),
}
_HARMLESS = ("fspath", "set", "reset")  # in every path's arithmetic, and in `numpy.errstate`
_ONLY_REPORTS = ("logging", "warnings", "importlib", "_frozen_importlib", "weakref")
_OURS = ("layoutalg", "sympy")


@contextmanager
def _profiling(hook: Callable[[FrameType, str, Any], None] | None) -> Iterator[None]:
    former: Any = sys.getprofile()
    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(former if callable(former) else None)
        if hasattr(former, "enable"):  # cProfile's
            former.enable()


@contextmanager
def unwatched() -> Iterator[None]:
    """For speed, around work that is all ours."""
    with _profiling(None):
        yield


def watched() -> AbstractContextManager[None]:
    printing = False

    def hook(frame: FrameType, event: str, arg: Any) -> None:
        nonlocal printing
        if event == "return":
            if frame.f_globals.get("__name__", "")[:6] == "sympy.":
                _on_return_from_sympy(frame, arg)
        elif arg is print or arg is warnings.warn:
            printing = event == "c_call"
        elif event == "c_call" and not printing and _package(frame) not in _OURS:
            _on_native_call(frame, arg)

    return _profiling(hook)


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _asker(frame: FrameType | None) -> FrameType | None:
    """The user's frame for which this one works, unless it works for us, a log or the garbage collector."""
    asker = None
    while frame and _package(frame) != "layoutalg":
        if _package(frame) in (*_OURS, *_ONLY_REPORTS) or frame.f_code.co_name == "__del__":
            return None
        if any(frame.f_code is getattr(callback, "__code__", None) for callback in gc.callbacks):
            return None
        asker = asker or (None if is_library(frame.f_globals) else frame)
        frame = frame.f_back
    return asker


def _on_return_from_sympy(frame: FrameType, result: Any) -> None:
    if result is NotImplemented or not _asker(frame.f_back):
        return
    if is_sympy(result) and result.is_Relational:  # it has no truth value
        return
    for value in filter(is_sympy, (result,) if is_sympy(result) else frame.f_locals.values()):
        note_escape(value)


def _on_native_call(frame: FrameType, function: Any) -> None:
    recorder, owner, name = active_recorder(), getattr(function, "__self__", None), function.__name__
    if not (recorder and recorder.open_loops) or owner is sys.stdout or owner is sys.stderr:
        return
    kinds = (owner.__mro__ if isinstance(owner, type) else ()) + type(owner).__mro__
    home = (
        function if isinstance(owner, ModuleType) else next((k for k in kinds if name in vars(k)), function)
    )
    package = str(home.__module__ or "builtins").partition(".")[0].lstrip("_")
    is_contained = package in _SELF_CONTAINED and name not in ("input", "cache_info")
    if not is_contained and name not in _HARMLESS and (asker := _asker(frame)):
        recorder.doubts.append(
            f"{Place(asker.f_code.co_filename, asker.f_lineno)}: a gpu.loop calls {package}'s `{name}`, "
            "whose answer may differ from round to round; call it before the loop."
        )
