"""Find the CK header that declares a name. Policy headers use names that they do not include."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from layoutalg.cpp.handwritten.source.lexer import read_source

_FOLDERS = {
    "ck_tile": ("ck_tile/core", "ck_tile/ops"),
    "ck": ("ck/utility", "ck/tensor_description", "ck/tensor_operation"),
}

# CK does not indent inside a namespace, so what starts in the first column is declared at namespace level.
_DECLARATION = re.compile(
    r"""\n(?: (?:template[ ]?<>[ ]struct|struct|class|namespace|using|enum(?:[ ]class|[ ]struct)?) [ ]+ (\w+)
            | (?!template|static_assert) (?:\w[^\n(={]*?[ ])? (\w+) (?:\(|[ ]*=) )""",
    re.VERBOSE,
)


def ck_root(header: Path) -> list[Path]:
    """The include folder of the CK checkout that holds `header`, if one does."""
    for folder in Path(os.path.abspath(header)).parents:
        if folder.name in _FOLDERS and os.path.isdir(folder.parent / _FOLDERS[folder.name][0]):
            return [folder.parent]
    return []


def original(header: Path) -> Path:
    """The header that Hipify's `name_hip.hpp` is a copy of, if it lies beside it. Otherwise `header`."""
    source = header.parent / re.sub(r"_hip(\.\w+)$", r"\1", header.name)
    return source if source != header and source.is_file() else header


class HeaderIndex:
    """The headers of one of CK's two libraries, `ck_tile` or `ck`."""

    def __init__(self, library: str, include_dirs: Sequence[Path]) -> None:
        self._library = library
        self._include_dirs = include_dirs
        self._found: dict[str, list[Path]] = {}
        self._names: dict[Path, set[str]] = {}

    def declaring(self, name: str) -> list[Path]:
        if name not in self._found:
            mentions = [path for path, text in self._texts.items() if name in text]
            self._found[name] = [path for path in mentions if name in self._names_in(path)]
        return self._found[name]

    def defining(self, macro: str) -> list[Path]:
        directive = re.compile(rf"#\s*(cmake)?define\s+{macro}\b")
        return [path for path, text in self._texts.items() if macro in text and directive.search(text)]

    @property
    def files_read(self) -> list[Path]:
        return list(vars(self).get("_texts", ()))

    def _names_in(self, path: Path) -> set[str]:
        if path not in self._names:
            self._names[path] = {kind or other for kind, other in _DECLARATION.findall(self._texts[path])}
        return self._names[path]

    @cached_property
    def _texts(self) -> dict[Path, str]:
        roots = [root for root in self._include_dirs if os.path.isdir(root / self._library)]
        folders = [root / folder for root in roots[:1] for folder in _FOLDERS[self._library]]
        paths = [path for folder in folders for path in sorted(folder.rglob("*.hpp"))]
        paths += [path for root in roots[:1] for path in (root / self._library).glob("c[ko]*.h*")]
        return {path: read_source(path) for path in paths if original(path) == path}
