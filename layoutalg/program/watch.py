"""Watching the calls that a kernel's own Python makes, for two things that no snapshot of its state shows.

One is a decision about a symbol that is still SymPy. The other is a call, in a `gpu.loop`, to native code
whose answer may differ from round to round: a file, a clock, a source of chance.
"""

from __future__ import annotations

import dis
import gc
import itertools
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, ModuleType
from typing import Any

from layoutalg.expr.sizes import is_sympy
from layoutalg.expr.terms import is_library
from layoutalg.place import Place
from layoutalg.program.recorder import active_recorder

# Native code that reads only its arguments, which the snapshot holds. All other native code is doubted.
_SELF_CONTAINED = {
    *("builtins", "sys", "math", "cmath", "operator", "itertools", "functools", "collections", "abc", "re"),
    *("sre", "struct", "array", "heapq", "bisect", "weakref", "thread", "decimal", "numpy", "ml_dtypes"),
}
# These serve the arithmetic of paths, and `numpy.errstate`.
_HARMLESS = ("fspath", "_path_normpath", "_path_splitroot_ex", "set", "reset")
_ONLY_REPORTS = ("logging", "warnings", "importlib", "_frozen_importlib", "weakref")
_GIVE_A_BOOL = ("COMPARE_OP", "IS_OP", "CONTAINS_OP", "TO_BOOL", "WITH_EXCEPT_START", "CHECK_EXC_MATCH")
_TRUTH_FUNCTIONS = {"bool", "bool_", "any", "all", "filter", "truth", "not_", "where", "logical_not"}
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


@contextmanager
def watched(in_reach: Iterable[Any], escapes: list[str]) -> Iterator[None]:
    """`escapes` is told if Python may have decided something of a symbol, be it `in_reach` or a new one."""
    held, decided, codes, printing = _symbolic(in_reach), list[Any](), set[CodeType](), False

    def hook(frame: FrameType, event: str, arg: Any) -> None:
        nonlocal printing
        if event == "return":
            if (package := _package(frame)) == "layoutalg":
                return
            if not is_library(frame.f_globals):
                codes.update([frame.f_code] if _asker(frame) else ())
            elif package == "sympy" and _asker(frame.f_back) and not _defers(frame, arg):
                held.extend(_symbolic([arg]))
                decided.extend(() if is_sympy(arg) else _symbolic(frame.f_locals.values()))
        elif arg is print or arg is warnings.warn:
            printing = event == "c_call"
        elif event == "c_call" and not printing and _package(frame) not in _OURS:
            _on_native_call(frame, arg)

    with _profiling(hook):
        yield
    truthy = [value for value in held if not value.is_Relational]
    for value in decided or (truthy if truthy and any(map(_tests_truth, codes)) else ()):
        escapes.append(
            f"Python holds `{value}` as SymPy, on which ==, != and `if` are decided at once. Pass it to the "
            "kernel as an argument, and use Python's operators on it."
        )


def _defers(frame: FrameType, result: Any) -> bool:
    """To a traced operand. If neither side of `==` answers, Python says False."""
    others = frame.f_locals.values()
    return result is NotImplemented and any(type(x).__module__.startswith("layoutalg.") for x in others)


def _symbolic(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if is_sympy(value) and value.free_symbols]


def _tests_truth(code: CodeType) -> bool:
    """Of anything but a comparison. A SymPy expression is true without a call that could be watched."""
    steps = [op for op in dis.get_instructions(code) if op.opname not in ("EXTENDED_ARG", "COPY")]
    return not _TRUTH_FUNCTIONS.isdisjoint(code.co_names) or any(
        op.is_jump_target or before.opname not in _GIVE_A_BOOL
        for before, op in itertools.pairwise(steps)
        if re.search("IF_TRUE|IF_FALSE|UNARY_NOT|TO_BOOL", op.opname)
    )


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
