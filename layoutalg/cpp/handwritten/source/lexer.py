"""Split C++ text into logical lines of tokens."""

import os
import re
from collections.abc import Iterable
from glob import escape
from pathlib import Path
from typing import NamedTuple

from layoutalg.cpp.errors import MAX_FILE_BYTES, LimitExceeded, Unsupported
from layoutalg.errors import LayoutError
from layoutalg.place import Place
from layoutalg.text import printable


class Token(NamedTuple):
    text: str
    file: str
    line: int
    spaced: bool  # whether white space comes before it

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)


# `>>` is left as two tokens, since it may close two template argument lists.
_TOKEN = re.compile(
    r"""
    ( (?: [^\S\n]++ | \\[ \t]*\n | //(?:\\[ \t]*\n|[^\n])*+ | /\*.*?\*/ )*+ )
    ( \n | \Z
    | R"\(.*?(?:\)"|\Z)
    | [^\W\d]\w*
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])*+
    | "(?:\\.|[^"\\\n])*+"?
    | '(?:\\.[0-9a-fA-F]{0,3}|[^'\\\n])'
    | /\*.*
    | \.\.\. | <<= | :: | -> | \+\+ | -- | << | && | \|\| | \#\# | [-+*/%&|^<>=!]=
    | . )
    """,
    re.VERBOSE | re.DOTALL,
)


def logical_lines(text: str, file: str) -> list[list[Token]]:
    """The tokens of each line that has any. Comments vanish and continued lines are joined.

    >>> [[token.text for token in line] for line in logical_lines("a<b<1>> /* c */ x;", "f")]
    [['a', '<', 'b', '<', '1', '>', '>', 'x', ';']]
    """
    lines: list[list[Token]] = []
    current: list[Token] = []
    number = 1
    for space, word in _TOKEN.findall(text):
        if space:
            number += space.count("\n")
        if word == "\n" or not word:
            number += 1
            if current:
                lines.append(current)
                current = []
        elif word.startswith("/*"):
            raise Unsupported("this comment is never closed; add */", Place(file, number))
        else:
            current.append(Token(word, file, number, bool(space) or not current))
            if word[-1] == '"':
                number += word.count("\n")
    return lines


def tokenize(text: str, file: str) -> list[Token]:
    return [token for line in logical_lines(text, file) for token in line]


def spell(tokens: Iterable[Token]) -> str:
    """The tokens as they were written, on one line."""
    return "".join(" " * token.spaced + token.text for token in tokens).strip()


def check_size(size: int, file: str) -> None:
    if size > MAX_FILE_BYTES:
        most = MAX_FILE_BYTES // 2**20
        raise LimitExceeded(f"{printable(file)} is larger than the limit of {most} MiB for C++ text")


def locate(header: str | os.PathLike[str], include_dirs: Iterable[str | os.PathLike[str]]) -> str:
    """The path of a header that is named as it is, from an include folder, or by its file name alone."""
    if isinstance(include_dirs, str | os.PathLike):
        raise LayoutError(f"include_dirs must be a list of folders, such as [{str(include_dirs)!r}]")
    if header == "-" or os.path.exists(header):
        return str(header)
    found = [Path(folder, header) for folder in include_dirs if os.path.exists(Path(folder, header))][:1]
    if not found and Path(header).name == str(header):
        found = [path for folder in include_dirs for path in sorted(Path(folder).rglob(escape(str(header))))]
    if len(found) > 1:
        raise LayoutError(f"{header} is ambiguous; name one of {', '.join(map(str, found))}")
    return str(found[0] if found else header)


def read_source(path: str | Path) -> str:
    """A file's text, or standard input's for `-`. Bytes that are not UTF-8 do no harm in a comment."""
    piped = path == "-"
    try:
        with open(0 if piped else path, encoding="utf-8-sig", errors="replace", closefd=not piped) as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise LayoutError(f"cannot read {path}: {error.strerror}") from None
    check_size(len(text), str(path))
    if "\0" in text:
        raise LayoutError(f"{path} is not UTF-8 text; if it is C++ in UTF-16, save it as UTF-8")
    return text
