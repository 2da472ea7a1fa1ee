"""One `[[check]]` of `layoutalg.toml`, or what the command line asks of one file."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TypeVar

from layoutalg.cpp.merging import entry_name
from layoutalg.place import Place

T = TypeVar("T")
ByName = Mapping[str, T]  # for the layouts whose names match each pattern
ALL = "*"
MAX_CONFIGURATIONS = 100_000


@dataclass(frozen=True)
class Check:
    """Paths are from the working folder. A tile, a block size and a vector may name a row's bindings."""

    file: str
    functions: Sequence[str] = ()
    excluded: Sequence[str] = ()
    excluded_paths: Sequence[str] = ()  # the same patterns, from the root
    include_dirs: Sequence[str] = ()
    rows: Sequence[Mapping[str, str]] = ({},)
    targets: Sequence[str] = ("gfx942",)
    dialect: str | None = None
    compiler: str | None = None
    timeout: float | None = None
    assume: Sequence[str] = ()
    shared_assume: Sequence[str] = ()  # each is for the subjects that have its sizes
    require: ByName[Sequence[str]] = field(default_factory=dict)
    tile: ByName[str] = field(default_factory=dict)
    block_size: ByName[str] = field(default_factory=dict)
    vector: ByName[str] = field(default_factory=dict)
    allows_overlap: bool = False
    launch: str | None = None
    supported: str | None = None
    reference: str | None = None
    sizes: Sequence[str] = ()
    audit: bool = False
    compile_commands: str | None = None
    expect: str = "proved"
    name: str = ""
    place: Place | None = None  # in layoutalg.toml
    number: int = 0  # of its table there, since several may share a line
    file_count: int = 0  # of all the files that its table in layoutalg.toml names
    is_found: bool = False  # in a folder, by a pattern or by a hook, so it need not hold a layout
    needs_configuration: bool = True  # else a template that has no bindings is passed over

    def assumptions_on(self, sizes: Collection[str]) -> list[str]:
        def applies(text: str) -> bool:
            names = set(re.findall(r"(?<![\w.])[^\W\d][\w.\[\]]*(?![\w(])", text)) - {"and", "or", "not"}
            return all(any(f".{size}".endswith(f".{name}") for size in sizes) for name in names)

        return [*self.assume, *filter(applies, self.shared_assume)]

    @property
    def title(self) -> str:
        return self.name or " ".join([self.file, *([self.launch] if self.launch else self.functions)])


def is_project(arguments: Sequence[str]) -> bool:
    """Whether they name more than single files."""
    return not arguments or any(os.path.isdir(each) or each.lower().endswith(".toml") for each in arguments)


def matches(name: str, pattern: str) -> bool:
    """A pattern may leave out the structs around a name, and the subscript or case that follows it.

    >>> matches("Policy::MakeALds[0]", "Make?Lds"), matches("Policy::MakeALds", "ALds")
    (True, False)
    """
    forms = (name, entry_name(name))
    return pattern in forms or any(fnmatchcase(f"::{form}", f"*::{pattern}") for form in forms)
