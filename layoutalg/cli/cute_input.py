"""CuTe's notation where a command takes a FILE: as the argument itself, or as what the file holds.

A file has one layout on each line, which may start with `NAME =`. A `#` starts a comment.
"""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from layoutalg import limits
from layoutalg.algebra.cute import from_cute
from layoutalg.algebra.cute_text import looks_like_layout, split_suffix
from layoutalg.checks.report import Finding
from layoutalg.errors import LayoutError
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.place import Place
from layoutalg.targets.gpus import get_target
from layoutalg.text import printable

_MAX_LAYOUTS = 1024
_LONGEST_NAME = 100
_NAMED = re.compile(r"(?:(\w+)\s*=\s*)?(.*)", re.DOTALL)
_NO_VECTOR = 'no vector length is given, so one element moves at a time; to give one, add " vector=8"'


class CuteInput(NamedTuple):
    """The first fields of an `Input`."""

    name: str
    layout: TensorDescriptor | TileDistribution
    place: Place | None
    findings: tuple[Finding, ...]


def is_cute_argument(argument: str) -> bool:
    """Whether it is a layout in place of a file's name. A file of that name comes first."""
    _, text = _name_and_text(argument)
    is_bare_shape = bool(re.fullmatch(r"\([\w\s(),]*", text))  # to be told that its strides are missing
    return (is_bare_shape or looks_like_layout(text)) and not os.path.exists(argument)


def read_cute(
    file: str, shown: str, text: str | None, include_dirs: Sequence[str], target: str
) -> tuple[str | None, list[CuteInput]]:
    """The file's text, as a pipe can be read only once, and its layouts: none if it is not CuTe's."""
    if is_cute_argument(file):
        return text, [_read(file, None, target)]
    if text is None:
        from layoutalg.cpp.handwritten.source.lexer import locate, read_source

        text = read_source(locate(file, include_dirs))
    _, first = next(_lines(text), (0, ""))
    if not looks_like_layout(_name_and_text(first)[1]):
        return text, []
    lines = list(_lines(text))
    limits.require_at_most(len(lines), _MAX_LAYOUTS, f"CuTe layouts in {shown}")
    found: dict[str, CuteInput] = {}
    for number, line in lines:
        place = Place(shown, number)
        try:
            each = _read(line, place, target)
        except LayoutError as error:
            raise LayoutError(f"{place}: {error}") from None
        if (earlier := found.setdefault(each.name, each)).layout != each.layout:
            raise LayoutError(f"{place}: {each.name} is already the name of the layout at {earlier.place}")
    return text, list(found.values())


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if content := line.partition("#")[0].strip():
            yield number, content


def _name_and_text(line: str) -> tuple[str | None, str]:
    match = _NAMED.match(line.strip())
    assert match is not None
    return match[1], match[2]


def _read(line: str, place: Place | None, target: str) -> CuteInput:
    name, text = _name_and_text(line)
    layout = from_cute(text, wave_size=get_target(target).wave_size)
    lacks_vector = isinstance(layout, TensorDescriptor) and split_suffix(text)[1].vector is None
    notes = (Finding("vector_length", "note", None, _NO_VECTOR),) * lacks_vector
    if name is None:
        name = " ".join(text.split())
        if len(name) > _LONGEST_NAME:
            name = printable(name, _LONGEST_NAME) + (f" (line {place.line})" if place else "")
    return CuteInput(name, layout, place, notes)
