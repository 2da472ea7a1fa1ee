"""One configuration of one check: running it, and knowing what its result depends on."""

from __future__ import annotations

import inspect
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from layoutalg.checks.report import Finding
from layoutalg.cli import python_file
from layoutalg.cli.inputs import Input, Loaded, NoLayout, Source
from layoutalg.cli.launch_file import check_launch, read_launch
from layoutalg.cli.outcomes import Outcome, check_configuration, questions_of
from layoutalg.cpp.compiler import driver
from layoutalg.cpp.compiler.toolchain import NoCompiler, find_compiler
from layoutalg.cpp.handwritten.source.headers import ck_root
from layoutalg.cpp.handwritten.source.lexer import read_source
from layoutalg.cpp.lifter.unit import Header
from layoutalg.errors import LayoutError
from layoutalg.place import Place
from layoutalg.project import folders
from layoutalg.project.checks import Check
from layoutalg.verify.trusted.verdict import Status


class Task(NamedTuple):
    check: Check
    target: str
    row: Mapping[str, str]


@dataclass
class Done:
    """The first four fields are kept for later runs."""

    reports: list[dict[str, Any]] = field(default_factory=list)
    remarks: Sequence[str] = ()
    unused: Sequence[str] = ()  # the bindings
    unconfigured: int = 0  # templates that were passed over
    error: str = ""
    files: Sequence[str] | None = None  # all that it read; None if that is not known
    certificates: list[Any] = field(default_factory=list)
    started: int = 0
    folders: Sequence[str] = ()  # that were searched, beside the check's own

    @property
    def kept(self) -> list[Any]:
        return [self.reports, self.remarks, self.unused, self.unconfigured]


def question_of(task: Task) -> tuple[object, ...] | None:
    """What decides its result, but for the files it reads. None for Python, which may read anything."""
    check = task.check
    if check.file.lower().endswith(".py"):
        return None
    try:
        compiler = None if check.compiler == "none" else find_compiler(check.compiler, task.target).identity
        reference = check.reference and _made_of(python_file.load_function(check.reference)[1], (), {})
    except NoCompiler:
        compiler = reference = None
    except (LayoutError, OSError, TypeError, AttributeError, RecursionError):
        return None
    asked = replace(check, rows=(), targets=(), expect="", name="", place=None, number=0, file_count=0)
    return (
        asked,
        task.target,
        task.row,
        compiler,
        reference,
        Header("", check.file, check.include_dirs).libraries,
    )


def _made_of(value: Any, words: Sequence[str], seen: dict[int, int]) -> object:
    """A reference is read from its source, with what the names and attributes in that text stand for."""
    if isinstance(value, int | float | str | bytes | None):
        return value
    if isinstance(value, list | tuple | dict):
        return [_made_of(each, words, seen) for each in (value.items() if isinstance(value, dict) else value)]
    if hasattr(type(value), "tolist"):
        return str(value.dtype), value.tolist()
    name = getattr(value, "__name__", type(value).__name__)
    if (key := hash((id(value), *tuple(words) * (not isinstance(value, FunctionType))))) in seen:
        return name, seen[key]
    seen[key] = len(seen)
    if isinstance(value, FunctionType):
        text, names = (
            inspect.getsource(value),
            {**value.__globals__, **inspect.getclosurevars(value).nonlocals},
        )
        words, name = (
            sorted(set(re.findall(r"\w+", text))),
            (text, value.__code__.co_firstlineno, value.__defaults__),
        )
    else:
        names = {word: getattr(value, word) for word in {*words} & {*dir(value)}}
    used = [word for word in words if word in names and not re.fullmatch(r"__\w+__", word)]
    return name, {word: _made_of(names[word], words, seen) for word in used}


def at_a_glance(check: Check) -> Done | None:
    """Of a file that was only found, if its text shows that reading it would prove nothing."""
    if not check.is_found or check.launch:
        return None
    try:
        text = read_source(check.file)
    except LayoutError as error:
        return Done(error=str(error))
    files = [os.path.abspath(check.file)]
    if check.file.lower().endswith(".py"):
        return None if folders.uses_layoutalg(text) else Done(files=files)
    outlook = folders.outlook(text, check.rows[0], bool(ck_root(Path(check.file))))
    if outlook.is_worth_reading or check.functions:
        return None
    if not check.needs_configuration:
        return Done(unconfigured=len(outlook.templates), files=files)
    summary = "not checked: it is a template, and needs bindings"
    finding = Finding("evaluated", "requirement", Status.UNKNOWN, summary)
    inputs = [
        Input(each.title, None, Place(check.file, each.place.line), (finding,)) for each in outlook.templates
    ]
    return replace(_checked(Task(check, check.targets[0], {}), Loaded(inputs, []), False), files=files)


def run_batch(tasks: Sequence[Task], certify: bool) -> list[Done]:
    """They differ only in their rows, so one compile serves all."""
    check, target, _ = tasks[0]
    started = time.time_ns()
    source = Source(
        check.file, check.functions, check.include_dirs, target, check.dialect, None, check.compiler
    )
    source.rows = [task.row for task in tasks]
    results = []
    for task in tasks:
        try:
            results.append(_run_launch(task, certify) if check.launch else _run(task, source, certify))
        except LayoutError as error:
            results.append(Done(error=str(error)))
    files = None if check.launch else source.files_read()
    return [replace(each, started=started, files=each.files or files) for each in results]


def _run(task: Task, source: Source, certify: bool) -> Done:
    check = task.check
    try:
        loaded = source.load(task.row)
    except NoLayout as error:
        if not check.is_found:
            raise
        return Done(remarks=error.remarks, unused=list(task.row))
    except LayoutError as error:
        is_cpp = check.is_found and not check.functions and source.text is not None
        if is_cpp and not folders.outlook(source.text or "", ()).shows_layouts:
            return Done(remarks=[f"passed over, as it cannot be read and shows no sign of a layout: {error}"])
        raise
    lines = () if check.needs_configuration else folders.outlook(source.text or "", ()).open_lines
    inputs = [
        each
        for each in loaded.inputs
        if not (each.lacks_bindings and each.place and each.place.line in lines)
    ]
    done = _checked(task, replace(loaded, inputs=inputs), certify)
    return replace(done, unconfigured=len(loaded.inputs) - len(inputs))


def _checked(task: Task, loaded: Loaded, certify: bool) -> Done:
    check, target, row = task
    outcome = (
        check_configuration(loaded.inputs, check, target, row, certify) if loaded.inputs else Outcome([])
    )
    reports = [report.to_json() for report in outcome.reports]
    return Done(
        reports, [*loaded.remarks, *outcome.remarks], loaded.unused, certificates=outcome.certificates
    )


def _run_launch(task: Task, certify: bool) -> Done:
    check, target, row = task
    launch = read_launch(check, target, row)
    outcome = check_launch(launch, check.audit, questions_of(check, target, row))
    files = driver.files_read(launch._build)
    if files is not None and check.compile_commands:
        listed = Path(os.path.abspath(check.compile_commands))
        files.append(str(listed / "compile_commands.json" if listed.is_dir() else listed))
    reports = [report.to_json() for report in outcome.reports]
    return Done(
        reports, files=files, certificates=outcome.certificates * certify, folders=launch._build.include_dirs
    )
