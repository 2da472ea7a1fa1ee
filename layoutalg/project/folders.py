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
from layoutalg.cpp.lifter.outline import Declaration, tokens_of
from layoutalg.errors import LayoutError

MAX_FILES = 100_000
_SUFFIXES = (".hpp", ".h", ".hh", ".hxx", ".cuh", ".cpp", ".cc", ".cxx", ".hip", ".cu", ".py")
_MAY_DECLARE = re.compile(r"\b(?:struct|class) \w+ (?:final )?: |\b[A-Z][A-Z0-9_]+ \(")  # a base, or a macro
_NAMES_LAYOUT = re.compile(r"(?i)encod|dstr|distribution|descriptor|_desc\b|^make[A-Z]")


def is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """The patterns start at the root. One that matches a folder excludes all that is in it."""
    whole = PurePath(os.path.abspath(path))
    wanted = [os.path.normpath(each) for each in patterns]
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
    open_lines: Collection[int] = ()  # of all that depend on one


def outlook(text: str, bindings: Collection[str], is_of_ck: bool = False) -> Outlook:
    """From a header's own text. In one of CK's, an alias, a base or a macro is no sign of a layout."""
    code, declared = code_of(text), outline_of(text)
    defined = re.findall(r"\w+", " ".join(re.findall(r"#\s*define(?:\\\r?\n|.)*", text)))
    tokens = tokens_of(code, 0, len(code), 1)
    shows_layouts = looks_like_layout([*(token.text for token in tokens), *defined])
    if declared is None or looks_like_layout(defined):
        return Outlook(True, shows_layouts)
    dependent = set() if bindings else _dependent(declared, aliases_for(text, ()) or {})
    closed = [each for each in declared if each not in dependent and each.kind != "class"]
    # What the outline does not list, such as an operator, goes with its class.
    hidden = {token.offset for each in dependent for token in each.tokens}
    hidden -= {token.offset for each in closed for token in each.tokens}
    rest = [token.text for token in tokens if token.offset not in hidden]
    is_worth = looks_like_layout(rest) or any(is_candidate(each) and _may_be_layout(each) for each in closed)
    if not is_of_ck:
        is_worth |= any(each.kind == "alias" for each in closed) or bool(_MAY_DECLARE.search(" ".join(rest)))
    likely = [each for each in declared if each in dependent and looks_like_layout(each.words)]
    owners = {owner for each in likely for owner in each.outer}
    lines = {line for each in dependent if each.kind != "class" for line in each.lines}
    return Outlook(is_worth, shows_layouts, [each for each in likely if each not in owners], lines)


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
        if not names.isdisjoint(each.words):
            found.add(each)
            if each.owner:
                tainted.setdefault(each.owner, set()).add(each.name)
    return found
