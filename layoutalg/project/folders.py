"""The files of a folder, and which of them are worth reading. Compiling one of CK's headers takes seconds."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from layoutalg import limits
from layoutalg.cpp.aliases import aliases_for, code_of, outline_of
from layoutalg.cpp.handwritten.entries import looks_like_layout
from layoutalg.cpp.lifter.entries import is_candidate
from layoutalg.cpp.lifter.outline import Declaration
from layoutalg.errors import LayoutError

MAX_FILES = 100_000
_SUFFIXES = (".hpp", ".h", ".hh", ".hxx", ".cuh", ".cpp", ".cc", ".cxx", ".hip", ".cu", ".py")
_NAMES_LAYOUT = re.compile(r"(?i)encod|dstr|distribution|descriptor|_desc\b|^make[A-Z]")


def is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """A pattern that matches a folder excludes all that is in it."""
    whole = PurePath(os.path.abspath(path))
    wanted = [os.path.abspath(each) for each in patterns]
    return any(
        str(at) == each or fnmatchcase(str(at), each) for at in (whole, *whole.parents) for each in wanted
    )


def sources(path: str, excluded: Sequence[str]) -> Iterator[str]:
    """The file itself, or those under a folder, but for hidden ones and virtual environments."""

    def refuse(error: OSError) -> None:
        raise LayoutError(f"cannot read {error.filename}: {error.strerror}")

    count = 0
    walk = os.walk(path, onerror=refuse) if os.path.isdir(path) else [("", [], [path])]
    for folder, inner, files in walk:
        inner[:] = sorted(each for each in inner if _is_entered(os.path.join(folder, each), excluded))
        for file in (os.path.normpath(os.path.join(folder, each)) for each in sorted(files)):
            is_source = file.lower().endswith(_SUFFIXES) and not os.path.basename(file).startswith(".")
            if is_source and os.path.isfile(file) and not is_excluded(file, excluded):
                limits.require_at_most(count := count + 1, MAX_FILES, f"files in {path}", "exclude some")
                yield file


def _is_entered(folder: str, excluded: Sequence[str]) -> bool:
    is_foreign = os.path.basename(folder).startswith(".") or os.path.exists(
        os.path.join(folder, "pyvenv.cfg")
    )
    return not is_foreign and not is_excluded(folder, excluded)


def uses_layoutalg(python: str) -> bool:
    """Any other script is not run."""
    return bool(re.search(r"^\s*(from|import)\b.*\blayoutalg\b", python, re.MULTILINE))


class Outlook(NamedTuple):
    is_worth_reading: bool
    shows_layouts: bool
    templates: Sequence[Declaration] = ()  # that look like layouts, and depend on a parameter with no value


def outlook(text: str, bindings: Collection[str]) -> Outlook:
    """From a header's own text. It only ever spares a file that no reading would prove anything of."""
    words = re.findall(r"\w+", code_of(text))
    shows_layouts = looks_like_layout(words)
    declared = outline_of(text)
    has_macros = looks_like_layout(
        re.findall(r"\w+", " ".join(re.findall(r"#\s*define(?:\\\r?\n|.)*", text)))
    )
    if declared is None or has_macros:
        return Outlook(True, shows_layouts or has_macros)
    aliases = aliases_for(text, ()) or {}
    open_ones = set() if bindings else _dependent(declared, aliases)
    candidates = [each for each in declared if is_candidate(each) and _may_be_layout(each)]
    templates = [each for each in candidates if each in open_ones and looks_like_layout(each.words)]
    is_worth = any(each not in open_ones for each in candidates) or (shows_layouts and bool(bindings))
    return Outlook(is_worth, shows_layouts, templates)


def _may_be_layout(declaration: Declaration) -> bool:
    """By its words, or because it hands on what some function gives."""
    words = declaration.words
    if declaration.kind == "variable" and not {"(", "{", "<"} & set(words):  # a copy of what it names last
        return bool(_NAMES_LAYOUT.search(f"{declaration.name} {words[-2]}")) or "lds" in words[-2].lower()
    is_call = (
        declaration.kind != "alias"
        and "auto" in declaration.head
        and "(" in words[len(declaration.head) + 2 :]
    )
    return looks_like_layout(words) or any(map(_NAMES_LAYOUT.search, words)) or is_call


def _dependent(declared: Sequence[Declaration], given: Collection[str]) -> set[Declaration]:
    """Those that name a template's parameter that has no value, or a member of their class that does."""
    found: set[Declaration] = set()
    tainted: dict[Declaration | None, set[str]] = {}
    for each in (*declared, *declared):  # a member may use a later one
        scopes = (*each.outer, each)
        names = {
            p.name for scope in scopes for p in scope.template or () if not p.default and p.name not in given
        }
        names = names.union(*(tainted.get(scope, ()) for scope in each.outer))
        if each.kind != "class" and not names.isdisjoint(each.words):
            found.add(each)
            if each.owner:
                tainted.setdefault(each.owner, set()).add(each.name)
    return found
