"""Find the CK header that declares a name. Policy headers use names that they do not include."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from layoutalg.cpp.source.lexer import read_source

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


class HeaderIndex:
    """The headers of one of CK's two libraries, `ck_tile` or `ck`."""

    def __init__(self, library: str, include_dirs: Sequence[Path]) -> None:
        self._library = library
        self._include_dirs = include_dirs

    def declaring(self, name: str) -> list[Path]:
        return self._headers_by_name.get(name, [])

    @cached_property
    def _headers_by_name(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = {}
        root = next((root for root in self._include_dirs if os.path.isdir(root / self._library)), None)
        for folder in _FOLDERS[self._library] if root else ():
            for path in sorted(Path(root or "", folder).rglob("*.hpp")):
                for name in {kind or other for kind, other in _DECLARATION.findall(read_source(path))}:
                    index.setdefault(name, []).append(path)
        return index
