"""Asking the compiler about one file, under any number of sets of bindings at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from layoutalg.cpp.compiler import cache
from layoutalg.cpp.compiler.diagnostics import CompileError
from layoutalg.cpp.compiler.toolchain import Compiler
from layoutalg.cpp.lifter import entries, hints, probes
from layoutalg.cpp.lifter.batches import Failure, Outcome, compile_probes, failures
from layoutalg.cpp.lifter.entries import Entry
from layoutalg.cpp.lifter.hints import Hints
from layoutalg.cpp.lifter.lifting import Lifted
from layoutalg.cpp.lifter.outline import words_of
from layoutalg.cpp.lifter.unit import Header, NotCompiled, Unit, preprocess, tested_words


class Query(NamedTuple):
    bindings: tuple[tuple[str, str], ...]
    function: str | None  # None for all that the file declares
    aliases: tuple[tuple[str, str], ...] | None = None  # for template parameters with no binding

    @property
    def by_parameter(self) -> dict[str, str] | None:
        return None if self.aliases is None else dict(self.aliases)


@dataclass
class Answer:
    """For one entry: its layouts, the compiler's error, or why it was not asked."""

    entry: Entry
    result: Lifted | Failure | NotCompiled
    dialect: str | None = None
    used: set[str] = field(default_factory=set)  # the bindings
    has_stand_ins: bool = False
    notes: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # those that it took


class _Plan(NamedTuple):
    writer: probes.Writer
    probe: probes.Probe | NotCompiled


class Session:
    def __init__(
        self, header: Header, compiler: Compiler, target: str, hints_of: Callable[[Query], Hints]
    ) -> None:
        self._header, self._compiler, self._target, self._hints_of = header, compiler, target, hints_of
        self._units: dict[object, Unit | NotCompiled] = {}
        self._entries: dict[tuple[Unit, str | None], list[Entry]] = {}
        self._plans: dict[Query, tuple[Unit, list[_Plan]] | NotCompiled] = {}
        self._outcomes: dict[Unit, dict[probes.Probe, Outcome]] = {}
        self._hints: dict[str, Hints] = {}

    def hints(self, query: Query) -> Hints:
        if (key := ascii(query)) not in self._hints:
            self._hints[key] = self._hints_of(query)
        return self._hints[key]

    def files_read(self) -> set[str] | None:
        """None if some text could not be preprocessed, or may depend on a file that is absent."""
        units = [each for each in self._units.values() if isinstance(each, Unit)]
        if len(units) < len(self._units) or any(each.may_depend_on_unread_files for each in units):
            return None
        return {file for unit in units for file in unit.files_read}

    def prepare(self, queries: Sequence[Query]) -> None:
        """Queries that agree on their macros share one compile."""
        queries = [query for query in queries if query not in self._plans]
        texts = {text for query in queries for text in (query.function or "", *dict(query.bindings).values())}
        names = tuple(sorted({word for text in texts for word in words_of(text) if word.isidentifier()}))
        groups: dict[Unit, list[Query]] = {}
        for query in queries:
            try:
                groups.setdefault(self._unit_for(query, names), []).append(query)
            except NotCompiled as why:
                self._plans[query] = why
        for unit, group in groups.items():
            self._compile(unit, group)

    def _unit_for(self, query: Query, names: tuple[str, ...]) -> Unit:
        bindings = dict(query.bindings)
        macros = tested_words(self._header.text) & bindings.keys()
        unit = self._unit({name: bindings[name] for name in macros}, names)
        parts = [part.declaration for entry in self._entries_of(unit, query) for part in entry.parts]
        declared = {each.name for part in parts for each in part.template or ()}
        others = {name for name in bindings.keys() - declared - macros if name.isidentifier()}
        if more := others and others & unit.tested_words:
            return self._unit({name: bindings[name] for name in macros | more}, names)
        return unit

    def _unit(self, macros: Mapping[str, str], names: tuple[str, ...]) -> Unit:
        macros = {name: probes.as_cpp(f"-D {name}", macros[name]) for name in sorted(macros)}
        if (key := (*macros.items(), names)) not in self._units:
            try:
                self._units[key] = preprocess(self._header, self._compiler, self._target, macros, names)
            except CompileError as error:
                why = next(failures(None, error.output), error)
                self._units[key] = NotCompiled(f"the file does not compile by itself ({why})")
        if isinstance(unit := self._units[key], NotCompiled):
            raise unit
        return unit

    def _entries_of(self, unit: Unit, query: Query) -> list[Entry]:
        if (key := (unit, query.function)) not in self._entries:
            self._entries[key] = (
                entries.surveyed(unit) if query.function is None else entries.named(unit, query.function)
            )
        return self._entries[key]

    def _compile(self, unit: Unit, queries: Sequence[Query]) -> None:
        key = cache.key_of("hints", hints.VERSION, unit.digest, self._header.file, self._header.text, queries)
        stored = hints.decode(cache.read(key))
        self._hints |= stored
        outcomes = self._outcomes.setdefault(unit, {})
        wanted = {}
        for query in queries:
            plans = _distinct(list(self._planned(unit, query)))
            self._plans[query] = unit, plans
            for _, probe in plans:
                if isinstance(probe, probes.Probe) and probe not in outcomes:
                    wanted[probe] = probe.sides
        outcomes |= compile_probes(unit, wanted, meanwhile=lambda: list(map(self.hints, queries)))
        if not stored:
            cache.write(key, hints.encode({ascii(query): self.hints(query) for query in queries}))

    def _planned(self, unit: Unit, query: Query) -> Iterator[_Plan]:
        for entry in self._entries_of(unit, query):
            yield (plan := self._plan(unit, entry, query))
            if any(each.name in plan.writer.stand_ins for each in entry.declaration.template or ()):
                yield from (self._plan(unit, each, query) for each in entries.specialisations(unit, entry))

    def _plan(self, unit: Unit, entry: Entry, query: Query) -> _Plan:
        writer = probes.Writer(
            unit, entry, dict(query.bindings), query.by_parameter, partial(self.hints, query)
        )
        try:
            return _Plan(writer, writer.probe())
        except NotCompiled as why:
            return _Plan(writer, why)

    def answers(self, query: Query) -> tuple[Unit, list[Answer]]:
        self.prepare([query])
        if isinstance(planned := self._plans[query], NotCompiled):
            raise planned
        unit, plans = planned
        return unit, [self._answer(unit, plan) for plan in plans]

    def _answer(self, unit: Unit, plan: _Plan) -> Answer:
        writer, entry = plan.writer, plan.writer.entry
        outcome = plan.probe if isinstance(plan.probe, NotCompiled) else self._outcomes[unit][plan.probe]
        used = {*writer.used, *unit.build.macros}
        if not isinstance(outcome, tuple):
            return Answer(entry, outcome, used=used)
        lifter, number = outcome
        taken: dict[str, str] = {}
        try:
            lifted = lifter.lift(
                number, entry.declaration.parameters, partial(_bound, writer.bindings, taken)
            )
        except NotCompiled as why:
            return Answer(entry, why)
        if entry.declaration.kind == "alias" and any(case.error for case in lifted.cases):
            return Answer(entry, NotCompiled("a type alone does not give this layout"))
        notes = [
            f"-D {name} was also taken for {path}" for name, path in taken.items() if name in writer.used
        ]
        return Answer(
            entry,
            lifted,
            lifter.dialect,
            used | taken.keys(),
            bool(writer.stand_ins),
            notes,
            writer.aliases_used,
        )


def _distinct(plans: Sequence[_Plan]) -> list[_Plan]:
    """Overloads and specialisations that are called alike are one question, which the compiler resolves."""
    kept: dict[object, _Plan] = {}
    for plan in plans:
        first = kept.setdefault(plan.probe, plan)
        if first.writer.entry.declaration.parameters != plan.writer.entry.declaration.parameters:
            kept[plan.probe] = first._replace(probe=NotCompiled("its overloads cannot be told apart by name"))
    return list(kept.values())


def _bound(bindings: Mapping[str, str], taken: dict[str, str], path: str) -> int | None:
    """The value that -D gives a run-time integer, by its path or the end of it."""
    endings = (path[match.end() :] for match in re.finditer(r"^|\.", path))
    name = next((ending for ending in endings if ending in bindings), None)
    if name is None:
        return None
    if taken.setdefault(name, path) != path:
        raise NotCompiled(f"-D {name} could mean {taken[name]} or {path}")
    text = {"true": "1", "false": "0"}.get(bindings[name], bindings[name])
    if not re.fullmatch(r"-?(0|[1-9][0-9]{0,30}|0x[0-9a-fA-F]{1,30})", text):
        raise NotCompiled(f"-D {name} gives a run-time value as an expression")
    return int(text, 0)
