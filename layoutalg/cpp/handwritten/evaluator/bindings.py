"""The -D bindings: which of them a name or a path refers to, and which were read."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from layoutalg.cpp.errors import Unsupported
from layoutalg.errors import LayoutError

_NAME = re.compile(r"[^\W\d]\w*((::|\.)[^\W\d]\w*|\[\d+\])*")


class Evaluated(NamedTuple):
    """An integer variable that a binding could have set."""

    owner: str  # its function or struct, if it has one
    name: str
    value: int
    is_local: bool
    is_near: bool  # it belongs to the function that was asked for, its struct or its file


def _as_cpp(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"sequence<{', '.join(map(_as_cpp, value))}>"
    text = str(value).strip()
    return text.lower() if text in ("True", "False") else text


class Bindings:
    def __init__(self, defines: Mapping[str, object], aliases: Mapping[str, str] | None = None) -> None:
        self.aliases = aliases  # for template parameters that have no binding; None if none may be taken
        self.defaults_used: set[str] = set()  # although there is an alias
        self.aliases_used: dict[str, str] = {}
        self.texts: dict[str, str] = {}
        self.used: set[str] = set()
        # How they were used, which tells what program they stand for.
        self.paths: dict[str, str] = {}
        self.values: set[str] = set()
        self.overrides: set[str] = set()
        self.constants: list[Evaluated] = []
        for written, value in defines.items():
            name = "".join(str(written).removeprefix("typename ").split()).replace("->", ".")
            if not _NAME.fullmatch(name):
                raise LayoutError(
                    f"cannot bind {written!r}: expected a name such as kM, Problem::Shape::kM or kargs.C"
                )
            self.texts[name] = _as_cpp(value)
            if not self.texts[name]:
                raise LayoutError(f"the binding {name} has no value; write -D {name}=VALUE")

    def text(self, name: str) -> str | None:
        if name in self.texts:
            self.used.add(name)
        return self.texts.get(name)

    def first_of(self, *names: str) -> str | None:
        return next((name for name in names if name in self.texts), None)

    def ending(self, path: str, taken: dict[str, str]) -> str | None:
        """The longest binding that `path` ends with. `taken` holds the path that each has stood for."""
        endings = [path[match.end() :] for match in re.finditer(r"::|\.", path)]
        name = self.first_of(*endings)
        if name is not None and taken.setdefault(name, path) != path:
            raise Unsupported(f"-D {name} could mean {taken[name]} or {path}; give each its full path")
        return name

    def mentions(self, paths: Sequence[str]) -> bool:
        """Whether some binding is a member of one of `paths`."""
        return any(name.startswith(f"{path}::") for name in self.texts for path in paths)
