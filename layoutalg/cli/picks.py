"""Layouts that a command names as FILE or FILE::NAME. One read and one compile serve all of a file's."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from layoutalg.cli.inputs import Input, Source, assumed
from layoutalg.errors import LayoutError


class Pick(NamedTuple):
    """`wanted` layouts that are one of `kinds`. Any others are passed over."""

    file: str
    name: str
    kinds: tuple[type, ...]
    wanted: int = 1

    @classmethod
    def of(cls, argument: str, kinds: tuple[type, ...], wanted: int = 1, beside: Pick | None = None) -> Pick:
        """`beside` lends its file to a bare NAME."""
        file, _, name = argument.partition("::")
        if beside is not None and file.isidentifier() and not os.path.exists(file):
            file, name = beside.file, argument
        return cls(file, name, kinds, wanted)

    def __str__(self) -> str:
        return "::".join(filter(None, (self.file, self.name)))


@dataclass(frozen=True)
class Picked:
    inputs: list[Input]  # in the order of the picks
    unused: set[str]  # names given to -D
    remarks: Sequence[str] = ()


class Picks:
    """Each file is read as `like` would be."""

    def __init__(self, like: Source, picks: Sequence[Pick]) -> None:
        self.picks = picks
        names: dict[tuple[str, bool], list[str]] = {}
        for pick in picks:
            names.setdefault((pick.file, bool(pick.name)), []).extend(filter(None, [pick.name]))
        text = None
        if any(pick.file == "-" for pick in picks):
            like.text = text = replace(like, file="-").for_target(like.target).text
        self._sources = {
            key: replace(like, file=key[0], functions=functions, text=text if key[0] == "-" else None)
            for key, functions in names.items()
        }

    def source_of(self, pick: Pick) -> Source:
        return self._sources[pick.file, bool(pick.name)]

    def load(self, bindings: Mapping[str, str], assume: Sequence[str] = ()) -> Picked:
        loaded = {key: source.load(bindings) for key, source in self._sources.items()}
        inputs: list[Input] = []
        for pick in self.picks:
            found = _named(loaded[pick.file, bool(pick.name)].inputs, pick.name)
            if not found:  # it is reported under some other name
                found = replace(self.source_of(pick), functions=[pick.name]).load(bindings).inputs
            inputs += _chosen(pick, assumed(found, assume))
        unused = set(bindings).intersection(*(each.unused for each in loaded.values()))
        return Picked(
            inputs, unused, [remark for key, each in loaded.items() if key[1] for remark in each.remarks]
        )


def _named(inputs: Sequence[Input], name: str) -> Sequence[Input]:
    """With its cases, overloads and subscripts; failing those, its locals or members."""
    for ending in (r"($| ?\[|#|\.|<)", "::") if name else ():
        if found := [each for each in inputs if re.match(re.escape(name) + ending, each.name)]:
            return found
    return [] if name else inputs


def _chosen(pick: Pick, inputs: Sequence[Input]) -> list[Input]:
    usable = [each for each in inputs if each.layout is not None]
    if not usable:
        why = inputs[0].findings[0]
        raise LayoutError(f"{why.place}: {inputs[0].name}: {why.summary}", *why.details)
    final = [each for each in usable if not each.is_intermediate] or usable
    found = [each for each in final if isinstance(each.layout, pick.kinds)]
    if len(found) != pick.wanted:
        kinds = " or ".join(kind.__name__ for kind in pick.kinds)
        names = f" ({', '.join(each.name for each in found)})" if found else ""
        advice = "name each layout as FILE::NAME"
        if pick.name and not found:
            advice = f"{final[0].name} is a {type(final[0].layout).__name__}"
        raise LayoutError(
            f"expected {pick.wanted} of type {kinds} in {pick}, but found {len(found)}{names}; {advice}"
        )
    return found
