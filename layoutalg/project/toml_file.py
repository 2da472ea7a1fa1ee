"""Reading `layoutalg.toml`. Anything that it does not understand is an error at its line."""

from __future__ import annotations

import glob
import math
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any

from layoutalg import limits
from layoutalg.checks.check import required_properties
from layoutalg.cpp.handwritten.source.lexer import locate
from layoutalg.errors import LayoutError
from layoutalg.layout.dialect import require_dialect
from layoutalg.place import Place
from layoutalg.project import folders
from layoutalg.project.checks import ALL, MAX_CONFIGURATIONS, Check
from layoutalg.targets.gpus import get_target
from layoutalg.text import printable

NAME = "layoutalg.toml"
MAX_BYTES = 2**20
_SHARED = "include target define exclude compiler ck timeout assume require allow-overlap".split()
_OF_LAYOUTS = "function tile block-size vector".split()
_OF_LAUNCHES = "launch supported reference size audit compile-commands".split()
_OF_CHECKS = ("file", "name", "rows", "expect", *_SHARED, *_OF_LAYOUTS, *_OF_LAUNCHES)


@dataclass(frozen=True)
class Project:
    file: str
    checks: list[Check]
    defaults: Check  # for a file that no check names


def find(start: str) -> str | None:
    """In this folder or one above it, within the repository."""
    whole = Path(os.path.abspath(start))
    for folder in (whole, *whole.parents):
        if (folder / NAME).is_file():
            return os.path.relpath(folder / NAME)
        if (folder / ".git").exists():
            break
    return None


def read(file: str, more_includes: list[str]) -> Project:
    try:
        with open(file, encoding="utf-8-sig") as opened:
            text = opened.read(MAX_BYTES + 1)
        limits.require_at_most(len(text), MAX_BYTES, f"characters in {file}", "split it up")
        document = tomllib.loads(text)
    except OSError as error:
        raise LayoutError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise LayoutError(f"{file} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise LayoutError(f"{file} nests its lists or tables too deeply") from None
    except LayoutError:
        raise
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        if line is None:
            raise LayoutError(f"{file}: {error}") from None
        # Spelled out, since a no-break space looks like a space.
        shown = printable(text.split("\n")[int(line[1]) - 1].expandtabs().strip(" "), 200)
        raise LayoutError(f"{Place(file, int(line[1]))}: {error}", f"    {shown}") from None
    lines = text.split("\n")
    starts = [n for n, line in enumerate(lines) if re.match(r"""\s*\[\[\s*["']?check["']?\s*\]\]""", line)]
    top = _Table(file, lines, 0, document, (*_SHARED, "check"))
    defaults = _settings(top, Check("", include_dirs=more_includes))
    if defaults.require.keys() - {ALL}:
        raise top.error("require", "require: a table of names belongs in a [[check]]")
    defaults = replace(defaults, assume=(), shared_assume=defaults.assume)
    tables = top.get("check", _tables, [])
    starts = starts if len(starts) == len(tables) else [top.place("check").line - 1] * len(tables)
    each = (_Table(file, lines, start, table, _OF_CHECKS) for start, table in zip(starts, tables))
    checks = [check for n, table in enumerate(each) for check in _checks(table, replace(defaults, number=n))]
    return Project(file, checks, defaults)


class _Table:
    def __init__(
        self, file: str, lines: list[str], start: int, values: Mapping[str, Any], keys: tuple[str, ...]
    ) -> None:
        self._file, self._lines, self._start = file, lines, start
        self.values: dict[str, Any] = {}
        for written, value in values.items():
            if (key := written.replace("_", "-")) in self.values:
                raise self.error(key, f"{key} is given twice")
            if key not in keys:
                near = get_close_matches(key, keys, n=1)
                advice = f"did you mean {near[0]}?" if near else f"the keys here are {', '.join(keys)}"
                advice = "it belongs in a [[check]]" if key in _OF_CHECKS else advice
                raise self.error(key, f"there is no key {written!r}; {advice}")
            self.values[key] = value

    def place(self, key: str = "") -> Place:
        """tomllib keeps no places, so this is the first line from the table's start that sets the key."""
        sets = re.compile(
            rf"""\s*(\[+\s*(check\.)?)?["']?{re.escape(key).replace(chr(92) + "-", "[-_]")}["']?\s*[=.\]]"""
        )
        found = (n for n in range(self._start, len(self._lines)) if key and sets.match(self._lines[n]))
        return Place(self._file, next(found, self._start) + 1)

    def error(self, key: str, message: str) -> LayoutError:
        first, *rest = message.split("\n")
        return LayoutError(f"{self.place(key)}: {first}", *rest)

    def get(self, key: str, convert: Callable[[Any], Any], default: Any = None) -> Any:
        try:
            return convert(self.values[key]) if key in self.values else default
        except LayoutError as error:
            raise self.error(key, f"{key}: {error}") from None

    def path(self, written: Any) -> str:
        return os.path.normpath(os.path.join(os.path.dirname(self._file), _text(written)))

    def pattern(self, written: str) -> str:
        return os.path.join(glob.escape(os.path.dirname(os.path.abspath(self._file))), written)

    def folders(self, written: Any) -> list[str]:
        found = [self.path(each) for each in _texts(written)]
        if absent := [each for each in found if not os.path.isdir(each)]:
            raise LayoutError(f"there is no folder {absent[0]}")
        return found


def _expect(value: Any, is_right: bool, wanted: str) -> Any:
    if not is_right:
        raise LayoutError(f"expected {wanted}, not {str(value)[:60]!r}")
    return value


def _text(value: Any) -> str:
    return str(
        _expect(value, isinstance(value, str) and bool(value.strip()) and "\0" not in value, "a string")
    )


def _texts(value: Any) -> list[str]:
    return [_text(each) for each in (value if isinstance(value, list) else [value])]


def _some(value: Any) -> list[str]:
    return _texts(_expect(value, value != [], "at least one"))


def _flag(value: Any) -> bool:
    return bool(_expect(value, isinstance(value, bool), "true or false"))


def _tables(value: Any) -> list[dict[str, Any]]:
    is_right = isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)
    return list(_expect(value, is_right, "a list of tables, as [[check]] or [{ kM = 128 }] gives"))


def _value(value: Any) -> str:
    is_right = isinstance(value, int | float) or (isinstance(value, str) and bool(value.strip()))
    text = str(_expect(value, is_right, "a number, true, false or C++ text"))
    return text.lower() if isinstance(value, bool) else " ".join(text.split())


def _combinations(table: Any) -> list[dict[str, str]]:
    """A list of values is a sweep."""
    _expect(table, isinstance(table, dict) and [] not in table.values(), "a table of names and their values")
    choices = [[*map(_value, each if isinstance(each, list) else [each])] for each in table.values()]
    _limit(math.prod(map(len, choices)))
    return [dict(zip(table, values)) for values in product(*choices)]


def _limit(count: int) -> None:
    limits.require_at_most(count, MAX_CONFIGURATIONS, "configurations in one check", "split it up")


def _crossed(*factors: Any) -> list[dict[str, str]]:
    _limit(math.prod(map(len, factors)))
    rows = ({name: text for part in parts for name, text in part.items()} for parts in product(*factors))
    return list({tuple(row.items()): row for row in rows}.values())


def _by_name(convert: Callable[[Any], Any]) -> Callable[[Any], dict[str, Any]]:
    def converted(value: Any) -> dict[str, Any]:
        return {
            name: convert(each) for name, each in (value if isinstance(value, dict) else {ALL: value}).items()
        }

    return converted


def _properties(value: Any) -> list[str]:
    return sorted(required_properties(_texts(value)))


def _tile(value: Any) -> str:
    return ",".join(map(_value, value)) if isinstance(value, list) else _value(value)


def _dialect(value: Any) -> str:
    require_dialect(dialect := _value(value))
    return dialect


def _seconds(value: Any) -> float:
    return float(
        _expect(value, type(value) in (int, float) and 0 < value < 1e9, "a positive number of seconds")
    )


def _expectation(value: Any) -> str:
    return str(_expect(value, value in ("proved", "refuted", "unknown"), '"proved", "refuted" or "unknown"'))


def _settings(table: _Table, base: Check) -> Check:
    """Lists add to those of the file's top, and single values replace them."""
    get = table.get
    added = get("require", _by_name(_properties), {})
    excluded = get("exclude", _texts, [])
    return replace(
        base,
        include_dirs=[*get("include", table.folders, []), *base.include_dirs],
        targets=get(
            "target",
            lambda value: [*dict.fromkeys(get_target(each).name for each in _some(value))],
            base.targets,
        ),
        rows=get("define", lambda value: _crossed(base.rows, _combinations(value)), base.rows),
        excluded=[*base.excluded, *excluded],
        excluded_paths=[*base.excluded_paths, *map(table.pattern, excluded)],
        compiler=get(
            "compiler", lambda value: table.path(value) if "/" in _text(value) else value, base.compiler
        ),
        dialect=get("ck", _dialect, base.dialect),
        timeout=get("timeout", _seconds, base.timeout),
        assume=[*base.assume, *get("assume", _texts, [])],
        require={
            name: [*base.require.get(name, ()), *added.get(name, ())] for name in {**base.require, **added}
        },
        allows_overlap=get("allow-overlap", _flag, base.allows_overlap),
    )


def _checks(table: _Table, defaults: Check) -> Iterator[Check]:
    get, base = table.get, _settings(table, defaults)
    if "file" not in table.values:
        raise table.error("", "this check has no file")
    is_launch = any(key in table.values for key in _OF_LAUNCHES)
    if clash := next((key for key in _OF_LAYOUTS if is_launch and key in table.values), None):
        raise table.error(clash, f"{clash} is about layouts, so it does not go with a launch")
    rows = get(
        "rows",
        lambda rows: _crossed(base.rows, [row for each in _tables(rows) for row in _combinations(each)]),
        base.rows,
    )
    base = replace(
        base,
        functions=get("function", _some, ()),
        rows=rows,
        tile=get("tile", _by_name(_tile), {}),
        block_size=get("block-size", _by_name(_value), {}),
        vector=get("vector", _by_name(_value), {}),
        launch=get("launch", _text, "launch" if is_launch else None),
        supported=get("supported", _text),
        reference=get("reference", lambda value: _reference(table, value)),
        sizes=get("size", _sizes, ()),
        audit=get("audit", _flag, False),
        compile_commands=get("compile-commands", table.path),
        expect=get("expect", _expectation, "proved"),
        name=get("name", _text, ""),
        place=table.place(),
    )
    if is_launch:  # a requirement of all layouts is none of a kernel
        base = replace(base, require=get("require", lambda value: {ALL: _properties(value)}, {}))
    checks = get(
        "file", lambda value: [check for each in _some(value) for check in _of_files(table, base, each)]
    )
    yield from (replace(check, file_count=len({each.file for each in checks})) for check in checks)


def _reference(table: _Table, value: Any) -> str:
    file, _, name = _text(value).rpartition("::")
    return f"{table.path(_expect(value, bool(file and name), 'FILE.py::NAME') and file)}::{name}"


def _sizes(value: Any) -> list[str]:
    if not isinstance(value, dict):
        return _texts(value)
    return [f"{name}={_value(each)}" for name, each in value.items()]


def _of_files(table: _Table, base: Check, written: str) -> list[Check]:
    """A file, a header of an include folder, a folder, or a pattern."""
    path = table.path(written)
    if os.path.isfile(path):
        return [replace(base, file=path)]
    home = os.path.dirname(table.place().file)
    paths = (
        [path]
        if os.path.isdir(path)
        else [*map(table.path, sorted(glob.glob(written, root_dir=home or ".", recursive=True)))]
    )
    if paths:
        files = dict.fromkeys(file for each in paths for file in folders.sources(each, base.excluded_paths))
        if not files:
            raise LayoutError(f"{written} has no C++ or Python file that is not excluded")
        return [replace(base, file=file, is_found=True) for file in files]
    if not os.path.exists(written) and os.path.isfile(header := locate(written, base.include_dirs)):
        return [replace(base, file=header)]
    raise LayoutError(f"there is no {path}, here or in an include folder")
