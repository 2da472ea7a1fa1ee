"""From what a user gives to a `Build`, with a clear error for each thing that clang would choke on."""

import numbers
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from layoutalg.cpp.compiler.database import read_compile_commands
from layoutalg.cpp.compiler.driver import Build
from layoutalg.cpp.compiler.toolchain import find_compiler
from layoutalg.errors import LayoutError
from layoutalg.targets.gpus import get_target

_MACRO = re.compile(r"[^\W\d]\w*(\([\w\s,.]*\))?")


def make_build(
    source: Any,
    defines: Mapping[str, object],
    include_dirs: Sequence[Any],
    target: str,
    compiler: Any = None,
    compile_commands: Any = None,
) -> Build:
    """`defines` and `include_dirs` come before those of `compile_commands`."""
    file, target = _path(source, "the source"), get_target(target).name
    if not os.path.isfile(file):
        reason = "it is not a file" if os.path.exists(file) else "there is no such file"
        raise LayoutError(f"cannot read {file}: {reason}")
    folders = [_path(folder, "an include folder") for folder in include_dirs]
    if absent := [folder for folder in folders if not os.path.isdir(folder)]:
        raise LayoutError(f"there is no include folder {absent[0]}")
    if broken := [path for path in (file, *folders) if "\n" in path]:
        raise LayoutError(f"clang cannot report on {broken[0]}, whose path holds a line break; rename it")
    listed: Mapping[str, object] = {}
    if compile_commands is not None:
        database = _path(compile_commands, "compile_commands")
        more, listed, target = read_compile_commands(database, file, target)
        folders += more
    macros = {name: _macro_text(name, value) for name, value in {**listed, **defines}.items()}
    found = find_compiler(None if compiler is None else _path(compiler, "the compiler"), target)
    return Build(file, found, target, folders, macros)


def _path(given: Any, what: str) -> str:
    if not isinstance(given, str | os.PathLike) or "\0" in os.fsdecode(given):
        raise LayoutError(f"{what} must be a path, not {given!r}")
    return os.fsdecode(given)


def _macro_text(name: object, value: object) -> str:
    if not isinstance(name, str) or not _MACRO.fullmatch(name):
        raise LayoutError(f"{name!r} is not the name of a macro")
    text = str(int(value) if isinstance(value, bool) else value)
    if not isinstance(value, str | numbers.Real) or re.search(r"[\0\r\n]", text):
        raise LayoutError(f"the macro {name} must be a number or one line of text, not {value!r}")
    return text
