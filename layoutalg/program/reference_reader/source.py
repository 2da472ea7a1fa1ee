"""The syntax tree of a function, if its source is still what Python compiled, and errors that name a line."""

from __future__ import annotations
import __future__

import ast
import copy
import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType

from layoutalg import limits
from layoutalg.errors import LayoutError

MAX_NODES = 10_000
MAX_NESTING = 100


@contextmanager
def at(line: int) -> Iterator[None]:
    """Marks an error with the innermost line that it passes."""
    try:
        yield
    except LayoutError as error:
        vars(error).setdefault("line", line)
        raise


def quoted(node: ast.AST) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return f"`{text[:60]}{'...' * (len(text) > 60)}`"


def definition_of(function: FunctionType) -> ast.FunctionDef:
    code = function.__code__
    if hasattr(function, "__wrapped__") or code.co_name == "<lambda>":
        raise LayoutError("a reference must be a plain `def`, with no decorator")
    linecache.checkcache(code.co_filename)
    if not (text := "".join(linecache.getlines(code.co_filename, function.__globals__))):
        raise LayoutError("its source cannot be found; define it in a file or a notebook")
    try:
        module = ast.parse(text)
        for statement in module.body:
            for node in ast.walk(statement):
                if isinstance(node, ast.FunctionDef) and _starts(node, code):
                    _require_plain(node)
                    # A notebook compiles each statement alone, which can give other instructions.
                    if any(code in _compiled(body, text, function) for body in ([statement], module.body)):
                        return node
    except (SyntaxError, ValueError):
        pass
    raise LayoutError("its source is not that of the plain `def` that Python loaded; load the file again")


def _starts(node: ast.FunctionDef, code: CodeType) -> bool:
    first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
    return (node.name, first) == (code.co_name, code.co_firstlineno)


def _require_plain(node: ast.FunctionDef) -> None:
    if node.decorator_list:
        raise LayoutError("a reference must be a plain `def`, with no decorator")
    limits.require_at_most(sum(1 for _ in ast.walk(node)), MAX_NODES, "nodes in its syntax tree")
    level: list[ast.AST] = [node]
    for _ in range(MAX_NESTING):
        level = [child for parent in level for child in ast.iter_child_nodes(parent)]
    if level:
        raise LayoutError(f"its nesting is over the limit of {MAX_NESTING}")


def _compiled(body: list[ast.stmt], text: str, function: FunctionType) -> list[CodeType]:
    """Every code object in these statements. Nothing is run."""
    module, code = ast.Module(body, []), function.__code__
    if pytest := function.__globals__.get("@pytest_ar"):  # it rewrote the assertions of a test module
        pytest.rewrite_asserts(module := copy.deepcopy(module), text.encode(), code.co_filename)
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    found = [compile(module, code.co_filename, "exec", flags, dont_inherit=True)]
    for each in found:
        found += [constant for constant in each.co_consts if isinstance(constant, CodeType)]
    return found
