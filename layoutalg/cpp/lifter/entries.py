"""Which declarations to ask the compiler for: those that --function names, or all that may give a layout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from layoutalg.cpp.lifter.outline import Declaration, after, split, words_of
from layoutalg.cpp.lifter.unit import Unit

_PLAIN_RESULTS = frozenset("void bool int long float double index_t long_index_t size_t string dim3".split())


class Part(NamedTuple):
    """One name of a qualified name, and its template arguments if the user wrote them out."""

    declaration: Declaration
    arguments: Sequence[Sequence[str]] | None = None


@dataclass(frozen=True, eq=False)
class Entry:
    name: str  # as reports give it
    parts: tuple[Part, ...]  # from the outermost class to the function, variable or alias
    is_named: bool = False  # by --function, and not just found in the file or the struct

    @property
    def declaration(self) -> Declaration:
        return self.parts[-1].declaration

    @property
    def namespaces(self) -> list[str]:
        outer = self.parts[0].declaration.outer
        return [each.name for each in outer if each.kind == "namespace" and each.name]


def is_candidate(declaration: Declaration) -> bool:
    head = declaration.head
    if declaration.kind == "class" or not head or head[-1] in (*_PLAIN_RESULTS, "~", "*"):
        return False
    if declaration.kind == "variable":
        return declaration.owner is None or "static" in head
    if declaration.owner and declaration.owner.name == declaration.name:
        return False
    return not declaration.is_specialisation and "global" not in head


def _homes(unit: Unit, declaration: Declaration) -> list[list[Part]]:
    """The classes around it. A member of `Base<Derived>` is asked of each such Derived of the file."""
    heirs = [
        each
        for each in unit.own
        if declaration.owner and each.kind == "class" and each.name != declaration.owner.name
        if {declaration.owner.name, each.name} <= set(each.signature)
    ]
    return [_scopes(unit, heir) for heir in heirs] or [_scopes(unit, declaration)[:-1]]


def surveyed(unit: Unit) -> list[Entry]:
    entries = []
    for declaration in _without_prototypes([each for each in unit.own if is_candidate(each)]):
        for scopes in _homes(unit, declaration):
            parts = (*scopes, Part(declaration))
            entries.append(Entry("::".join(part.declaration.name for part in parts), parts))
    return entries


def specialisations(unit: Unit, entry: Entry) -> list[Entry]:
    """Those of a function template, which no stand-in for its parameters selects."""
    found = []
    for each in unit.declarations(entry.declaration.place.file):
        if each.kind == "function" and each.is_specialisation and each.path == entry.declaration.path:
            words, start = each.words, len(each.head)
            name = words[start : after(words, start + 1)]
            parts = (*entry.parts[:-1], Part(each, _arguments(name)))
            found.append(Entry(entry.name + "".join(name[1:]), parts, entry.is_named))
    return found


def named(unit: Unit, written: str) -> list[Entry]:
    """One entry for each overload, or each member of a struct. None if the name is absent or ambiguous."""
    names = [each for each in split(words_of(written.removesuffix("()")), "::") if each]
    if not names or not all(each[0].isidentifier() and each[1:2] in ([], ["<"]) for each in names):
        return []
    for count in range(len(names)):  # the first `count` names are those of namespaces
        qualifiers = tuple(each[0] for each in names[:count])
        for scopes, found in _starts(unit, names[count][0], qualifiers, is_last=count == len(names) - 1):
            for name, following in zip(names[count:], names[count + 1 :]):
                scopes = [*scopes, Part(found[0], _arguments(name))]
                if not (found := members_of(unit, found[0], following[0])):
                    return []
            last = [Part(each, _arguments(names[-1])) for each in _without_prototypes(found)]
            own = [Entry(written, (*scopes, each), True) for each in last if each.declaration.kind != "class"]
            return [*own, *(_of_struct(unit, written, (*scopes, last[0])) if last else ())]
    return []


def _of_struct(unit: Unit, written: str, parts: tuple[Part, ...]) -> list[Entry]:
    if parts[-1].declaration.kind not in ("class", "alias"):
        return []
    members: list[Declaration] = []
    for level in _levels(unit, parts[-1].declaration):
        words = " ".join(word for owner in {each.owner for each in members} if owner for word in owner.words)
        hidden = {each.name for each in members} - set(re.findall(r"using [^;={]* :: (\w+) ;", words))
        members += [
            each for each in level if each.name not in hidden and not unit.is_library(each.place.file)
        ]
    chosen = _without_prototypes([each for each in members if is_candidate(each)])
    return [Entry(f"{written}::{each.name}", (*parts, Part(each))) for each in chosen]


def _arguments(name: Sequence[str]) -> list[Sequence[str]] | None:
    return split(name[2:-1], ",") if name[1:] else None


def _starts(
    unit: Unit, name: str, qualifiers: tuple[str, ...], is_last: bool
) -> Iterator[tuple[list[Part], list[Declaration]]]:
    """The classes around the first name and its declarations, if there is just one choice of them."""

    def choices(found: Sequence[Declaration]) -> list[tuple[list[Part], list[Declaration]]]:
        groups: dict[tuple[str, ...], list[Declaration]] = {}
        for each in found:
            if each.path[-len(qualifiers) - 1 :] == (*qualifiers, name):
                groups.setdefault(each.path, []).append(each)
        outermost = [group for group in groups.values() if not is_last and not group[0].owner]
        return [(home, group) for group in outermost or groups.values() for home in _homes(unit, group[0])]

    found = choices([each for each in unit.own if each.name == name])
    if not found and is_last and not qualifiers:
        heirs = [each for each in unit.own if each.kind in ("class", "alias") and not each.owner]
        found = [([Part(heir)], members) for heir in heirs if (members := members_of(unit, heir, name))]
    found = found or choices(unit.named(name, is_type=not is_last))
    if len(found) == 1:
        yield found[0]


def _scopes(unit: Unit, declaration: Declaration) -> list[Part]:
    """A specialisation is reached through its primary template, whose parameters -D binds."""
    parts = []
    for each in (*declaration.outer, declaration):
        if each.is_specialisation and each.kind == "class":
            each = next(
                other for other in (*unit.named(each.name, is_type=True), each) if other.path == each.path
            )
        parts += [Part(each)] * (each.kind != "namespace")
    return parts


def members_of(unit: Unit, owner: Declaration, name: str) -> list[Declaration]:
    """The declarations of a member, in the nearest of the class and its bases that has any."""
    levels = ([each for each in level if each.name == name] for level in _levels(unit, owner))
    return next(filter(None, levels), [])


def _levels(unit: Unit, owner: Declaration) -> Iterator[list[Declaration]]:
    """The members of a class, and then those of each of its bases."""
    lineage = [owner.path]
    for path in lineage:
        forms = [each for each in unit.named(path[-1], is_type=True) if each.path == path]
        files = dict.fromkeys(each.place.file for each in forms)
        yield [each for file in files for each in unit.declarations(file) if each.path[:-1] == path]
        for base in (base for each in forms for base in split(each.signature, ",")):
            last = [word for word in split(base, "::")[-1] if word not in ("public", "private", "template")]
            parents = unit.named(last[0], is_type=True) if last and last[0].isidentifier() else []
            lineage += dict.fromkeys(each.path for each in parents if each.path not in lineage)


def _without_prototypes(found: Sequence[Declaration]) -> list[Declaration]:
    defined = {(each.path, len(each.parameters)) for each in found if each.tokens[-1].text == "}"}
    primaries = [each for each in found if not each.is_specialisation and each.template != ()] or found
    return [
        each
        for each in primaries
        if each.tokens[-1].text == "}" or (each.path, len(each.parameters)) not in defined
    ]
