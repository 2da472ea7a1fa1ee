"""Run a Python file as pytest would, and collect its layouts."""

import ast
import difflib
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import FunctionType
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.place import Place
from layoutalg.program.launch import Launch
from layoutalg.program.view import TensorView
from layoutalg.program.window import TileWindow
from layoutalg.text import printable

_CHECKABLE = (TensorDescriptor, TileDistribution, TileDistributionEncoding, TileWindow, Launch)
_NOT_CHECKED = (TensorAdaptor, TensorView)
_DEEPEST = 32


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep what users' code and its child processes print out of the report."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@contextmanager
def _importable(path: Path) -> Iterator[str]:
    """Let the file import its neighbours, and yield its module name. The next file starts afresh."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").exists() and root != root.parent:
        root, parts = root.parent, [root.name, *parts]
    search_path, arguments, folder = sys.path[:], sys.argv, os.getcwd()
    loaded = {name.partition(".")[0] for name in sys.modules}
    sys.path.insert(0, str(root))
    sys.argv = [str(path)]
    try:
        yield ".".join(parts) if parts[0] not in loaded or len(parts) > 1 else f"_{path.stem}_layouts"
    finally:
        sys.path[:], sys.argv = search_path, arguments
        os.chdir(folder)
        for name in list(sys.modules):
            top = name.partition(".")[0]
            if top not in loaded and ((root / top).is_dir() or (root / f"{top}.py").exists()):
                del sys.modules[name]


def _failure(error: BaseException, file: str, path: Path) -> LayoutError:
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return LayoutError(f"{file}:{error.lineno or 1}: {type(error).__name__}: {error.msg}")
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    place = f"{file}:{lines[-1]}" if lines else file
    if isinstance(error, SystemExit):
        return LayoutError(f'{place}: the file exits; put that under `if __name__ == "__main__":`')
    if not isinstance(error, LayoutError):
        return LayoutError(f"{place}: {type(error).__name__}: {error}")
    first, *rest = str(error).split("\n")
    return LayoutError(first if printable(f"{path.name}:") in str(error) else f"{place}: {first}", *rest)


@contextmanager
def running(file: str) -> Iterator[None]:
    """Run code of `file`: its top level, or the body of a kernel that is being traced."""
    path = Path(os.path.abspath(file))
    try:
        with _output_to_stderr():
            yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise _failure(error, file, path) from None


def _lines_of_names(tree: ast.Module) -> dict[str, int]:
    lines = {}
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            lines[node.id] = node.lineno
        elif isinstance(node, ast.alias):
            lines[node.asname or node.name] = node.lineno
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef):
            pending += reversed(list(ast.iter_child_nodes(node)))
    return lines


def _inside(name: str, value: Any, outer: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """`value`, or what it holds if it is a list, tuple or dict. `outer` keeps a cycle from being followed."""
    if isinstance(value, _CHECKABLE + _NOT_CHECKED):
        yield name, value
    elif isinstance(value, dict | list | tuple) and id(value) not in outer and len(outer) < _DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if not isinstance(item, int | float | str):
                yield from _inside(f"{name}[{key!r}]", item, (*outer, id(value)))


def _run(file: str) -> tuple[dict[str, Any], dict[str, int]]:
    """What each name at the top level holds, and the line that sets it."""
    path = Path(os.path.abspath(file))
    try:
        source = path.read_bytes()
    except OSError as error:
        raise LayoutError(f"cannot read {file}: {error.strerror}") from None
    with running(file), _importable(path) as name:
        lines = _lines_of_names(ast.parse(source, str(path)))
        return runpy.run_path(str(path), run_name=name), lines


def load_function(given: str) -> tuple[str, Callable[..., Any]]:
    """The file and the function of FILE.py::NAME."""
    file, _, name = given.rpartition("::")
    if not file or not name:
        raise LayoutError(f"expected a function as FILE.py::NAME, not {given!r}")
    names = _run(file)[0]
    if not callable(names.get(name)):
        defined = [key for key, value in names.items() if isinstance(value, FunctionType)]
        near = ", ".join(difflib.get_close_matches(name, defined, n=5, cutoff=0))
        advice = f"the nearest are: {near}" if near else "it defines none"
        raise LayoutError(f"{file} has no function {name!r}; {advice}")
    return file, names[name]


def run_file(file: str) -> tuple[list[tuple[str, Place, Any]], list[str]]:
    """The public layouts, windows and launches at the top level of a file, and the views and adaptors."""
    names, lines = _run(file)
    found, passed_over = [], []
    for variable, held in names.items():
        for name, value in () if variable.startswith("_") else _inside(variable, held):
            if isinstance(value, _CHECKABLE):
                found.append((name, Place(file, lines.get(variable, 1)), value))
            else:
                passed_over.append(name)
    return found, passed_over
