"""Run a Python file as pytest would, and collect its layouts."""

import ast
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.program.ir import Place
from layoutalg.program.launch import Launch
from layoutalg.program.window import TileWindow

_CHECKABLE = (TensorDescriptor, TileDistribution, TileDistributionEncoding, TileWindow, Launch)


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
    kind = "" if isinstance(error, LayoutError) else f"{type(error).__name__}: "
    return LayoutError(
        str(error) if f"{path.name}:" in str(error) and not kind else f"{place}: {kind}{error}"
    )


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


def run_file(file: str) -> list[tuple[str, Place, Any]]:
    """The public layouts, windows and launches at the top level of a file."""
    path = Path(os.path.abspath(file))
    try:
        source = path.read_bytes()
    except OSError as error:
        raise LayoutError(f"cannot read {file}: {error.strerror}") from None
    with running(file), _importable(path) as name:
        lines = _lines_of_names(ast.parse(source, str(path)))
        names = runpy.run_path(str(path), run_name=name)
    return [
        (name, Place(file, lines.get(name, 1)), value)
        for name, value in names.items()
        if not name.startswith("_") and isinstance(value, _CHECKABLE)
    ]
