"""A line of a source file."""

from pathlib import PurePath
from typing import NamedTuple

from layoutalg.files import shown_path
from layoutalg.text import printable

_PACKAGE = PurePath(__file__).parent


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        """A built-in kernel's file is named from the package down, wherever that is installed."""
        path = PurePath(self.file)
        name = shown_path(self.file) if path.is_absolute() and "/include/ck" in self.file else self.file
        name = path.relative_to(_PACKAGE.parent).as_posix() if path.is_relative_to(_PACKAGE) else name
        return f"{printable(name)}:{self.line}"
