"""From a FILE and its options to named layouts. Every command that takes a FILE reads it here."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from layoutalg.checks.report import Finding
from layoutalg.cli.cute_input import CuteInput, read_cute
from layoutalg.cli.options import single_values
from layoutalg.cli.python_file import run_file
from layoutalg.cpp.errors import Missing
from layoutalg.cpp.reading import INHERITED, Reading
from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import contradiction, read_assumption
from layoutalg.expr.budget import LONG, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, TRUE, Condition, conjuncts
from layoutalg.expr.models import find_sizes
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import Substitution, Symbol
from layoutalg.files import shown_path
from layoutalg.layout.distribution import make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.place import Place
from layoutalg.verify.trusted.verdict import Status

if TYPE_CHECKING:
    from layoutalg.cpp.readers import Readers

STANDARD_INPUT = "<stdin>"


@dataclass(frozen=True)
class Input:
    """A descriptor, distribution, window or launch. If `layout` is None, `findings` say why."""

    name: str
    layout: Any
    place: Place | None = None
    findings: tuple[Finding, ...] = ()  # what reading it showed
    is_intermediate: bool = False  # only a step towards another layout of the same C++ text
    relies_on: tuple[tuple[Condition, Finding], ...] = ()  # where C++ division is the model's, and why
    minimums: tuple[Symbol, ...] = ()  # as in a Reading
    case: tuple[tuple[str, int], ...] = ()
    branches: Condition = TRUE
    provisos: tuple[str, ...] = ()
    is_case: bool = False
    sources: tuple[Place | None, ...] = ()
    is_cpp: bool = False
    lacks_bindings: bool = False


@dataclass(frozen=True)
class Loaded:
    inputs: list[Input]
    unused: list[str]  # names given to -D
    remarks: Sequence[str] = ()  # what was passed over


class NoLayout(LayoutError):
    """The file was read, and has none of its own."""

    remarks: Sequence[str] = ()


@dataclass
class Source:
    """One FILE, read once and then loaded under any number of sets of bindings."""

    file: str
    functions: Sequence[str] = ()
    include_dirs: Sequence[str] = ()
    target: str = "gfx942"
    dialect: str | None = None
    text: str | None = None  # of a C++ file, kept because standard input cannot be read twice
    compiler: str | None = None
    rows: Sequence[Mapping[str, str]] = ()  # all the bindings of a sweep, which one compile serves

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def load(self, defines: Mapping[str, str]) -> Loaded:
        """A function that was asked for by name and cannot be evaluated is bad input."""
        self._refuse_slips()
        loaded = self._load_python(defines) if self._is_python or self._cute else self._load_cpp(defines)
        if not loaded.inputs:
            wanted = "public layout, window or launch" if self._is_python else "descriptor or distribution"
            lines = [f"{self.name} holds no {wanted}{'' if self._is_python else self._inheritance_hint()}"]
            error = NoLayout(*(self._offer(loaded.remarks) or (*lines, *loaded.remarks)))
            error.remarks = loaded.remarks
            raise error
        return loaded

    def layouts(self, defines: list[str] | None = None, assume: Sequence[str] | None = None) -> list[Input]:
        """For a command that does not sweep: at least one, and none whose `layout` is None.

        C++ that cannot be evaluated is left out, unless nothing else is there; so are intermediate steps.
        """
        inputs = assumed(self.load(single_values(defines)).inputs, assume or ())
        usable = [each for each in inputs if each.layout is not None]
        if not usable:
            why = inputs[0].findings[0]
            raise LayoutError(f"{why.place}: {inputs[0].name}: {why.summary}", *why.details)
        return [each for each in usable if not each.is_intermediate] or usable

    @property
    def name(self) -> str:
        return STANDARD_INPUT if self.file == "-" else self.file

    def for_target(self, target: str) -> Source:
        """The same file for another GPU. Standard input is read now, as both will need it."""
        if self.file == "-" and self.text is None:
            from layoutalg.cpp.handwritten.source.lexer import read_source

            self.text = read_source("-")
        return replace(self, target=target)

    def _refuse_slips(self) -> None:
        path, has_name, name = self.file.partition("::")
        if has_name and not os.path.exists(self.file):
            raise LayoutError(f"there is no file {self.file}; write {path} --function {name}")
        if self.file.lower().endswith(".ipynb"):
            raise LayoutError(
                f"{self.file} is a notebook; export it as a .py file, or call la.check in one of its cells"
            )

    def _offer(self, remarks: Sequence[str]) -> list[str]:
        """The layouts that its structs inherit."""
        members: dict[str, list[str]] = {}
        for remark in (each for each in remarks if each.startswith(INHERITED)):
            for name in remark.partition(": ")[2].split(", "):
                members.setdefault(name.rpartition("::")[0], []).append(name.rpartition("::")[2])
        if not members:
            return []
        first = next(iter(members))
        return [
            f"{self.name} only inherits its layouts; to check one, or a struct, name it with --function",
            *(f"{struct} has {', '.join(names)}" for struct, names in members.items()),
            f"For all of them, write --function {first} -D Problem=<type>. "
            f"For one, --function {first}::{members[first][0]}.",
        ]

    def files_read(self) -> list[str] | None:
        """So far. None if that is not known, or if a file that is absent might matter."""
        return self._readers.files_read() if "_readers" in vars(self) else None

    def _inheritance_hint(self) -> str:
        declares_types = re.search(r"^\s*(struct|class|using)\b", self.text or "", re.MULTILINE)
        return " of its own; if a type in it inherits one, name it with --function" * bool(declares_types)

    @property
    def _is_python(self) -> bool:
        return self.file.lower().endswith(".py")

    @cached_property
    def _cute(self) -> list[CuteInput]:
        self.text, found = read_cute(self.file, self.name, self.text, self.include_dirs, self.target)
        return found

    @cached_property
    def _python_inputs(self) -> tuple[list[Input], list[str]]:
        layouts, passed_over = run_file(self.file) if self._is_python else ([], [])
        found = [Input(name, _as_layout(value), place) for name, place, value in layouts]
        found += [] if self._is_python else [Input(*each) for each in self._cute]
        if not self.functions or not found:
            why = "passed over, as views and adaptors are checked only by la.check"
            return found, [f"{why}: {', '.join(passed_over)}"] * bool(passed_over)
        chosen: dict[str, Input] = {}
        for name in self.functions:
            named = {
                each.name: each for each in found if each.name == name or each.name.startswith(f"{name}[")
            }
            if not named:
                names = ", ".join(each.name for each in found)
                raise LayoutError(f"{self.file} has no layout named {name}; it has {names}")
            chosen |= named
        return list(chosen.values()), []

    def _load_python(self, defines: Mapping[str, str]) -> Loaded:
        inputs = []
        used: set[str] = set()
        found, remarks = self._python_inputs
        for each in found:
            sizes = {name: _size(name, text) for name, text in defines.items() if name in symbols_of(each)}
            inputs.append(replace(each, layout=each.layout.subs(sizes)) if sizes else each)
            used |= sizes.keys()
        return Loaded(inputs, [name for name in defines if name not in used], remarks)

    @cached_property
    def _readers(self) -> Readers:
        from layoutalg.cpp.handwritten.source.lexer import locate, read_source
        from layoutalg.cpp.readers import Readers

        path = locate(self.file, self.include_dirs)
        self.text = read_source(path) if self.text is None else self.text
        file = STANDARD_INPUT if path == "-" else path
        readers = Readers(self.text, file, self.include_dirs, self.target, self.dialect, self.compiler)
        readers.prepare(product(self.rows, self._names))
        return readers

    @property
    def _names(self) -> list[str | None]:
        return [*dict.fromkeys(self.functions)] or [None]

    def _load_cpp(self, defines: Mapping[str, str]) -> Loaded:
        from layoutalg.cpp.handwritten.needs import joined_needs

        self._readers.prepare(product([defines], self._names))
        results = []
        for name in self._names:
            results.append(result := self._readers.read(defines, name))
            if name is not None and all(each.is_unreadable for each in result.readings):
                if (missing := joined_needs(result.readings)) is not None:
                    raise self._readers.all_needs(missing, defines, name)
                result.readings[0].require()
        return Loaded(
            [
                _relative(_from_reading(reading), self.file)
                for result in results
                for reading in result.readings
            ],
            [name for name in results[0].unused if all(name in result.unused for result in results)],
            [remark for result in results for remark in result.remarks],
        )


def _as_layout(value: Any) -> Any:
    return make_static_tile_distribution(value) if isinstance(value, TileDistributionEncoding) else value


def _size(name: str, text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,40}", text):
        raise LayoutError(f"-D {name}={text}: a symbolic size takes an integer")
    return int(text)


def symbols_of(each: Input) -> dict[str, Symbol]:
    symbols = {symbol.name: symbol for condition, _ in each.relies_on for symbol in condition.symbols}
    symbols |= {symbol.name: symbol for symbol in each.minimums}
    return symbols if each.layout is None else symbols | each.layout.size_symbols


def _relative(found: Input, typed: str) -> Input:
    """The file that the user named stays as it was typed."""

    def shown(place: Place | None) -> Place | None:
        is_derived = place is not None and place.file != typed and os.path.isabs(place.file)
        return place._replace(file=shown_path(place.file)) if place and is_derived else place

    findings = tuple(replace(each, place=shown(each.place)) for each in found.findings)
    return replace(
        found, place=shown(found.place), findings=findings, sources=tuple(map(shown, found.sources))
    )


def _from_reading(reading: Reading) -> Input:
    findings, relies_on = [], []
    if (error := reading.error) is not None:
        summary, *details = error.reason.splitlines()
        if reading.is_unreadable:
            name, status, summary = "evaluated", Status.UNKNOWN, f"not checked: {summary}"
        else:
            name, status = getattr(error, "rule", "compiles"), Status.REFUTED
            details.append("CK does not compile with these sizes.")
        findings.append(Finding(name, "requirement", status, summary, tuple(details), place=error.place))
    for text, where, condition in dict.fromkeys(reading.trail):
        if condition is None:
            findings.append(Finding("remainder", "note", None, text, place=where))
        else:
            advice = (f'The rest holds only if {condition}. If that is so, say --assume "{condition}".',)
            doubt = Finding("division_sign", "requirement", Status.UNKNOWN, text, advice, place=where)
            relies_on.append((condition, doubt))
    findings += [Finding("reading", "note", None, note.text, place=note.place) for note in reading.notes]
    if reading.layout is not None and reading.layout.size_symbols and not reading.compiler:
        summary = "each run-time value is any integer from its minimum up, and is taken not to overflow"
        findings.append(Finding("symbols", "note", None, summary))
    if reading.compiler:
        findings.append(Finding("compiled", "note", None, f"as compiled by {reading.compiler}"))
    elif not reading.is_unreadable:
        summary = f"no compiler confirmed this reading: {reading.unconfirmed}"
        findings.append(Finding("unconfirmed", "note", None, summary))
    return Input(
        reading.name,
        reading.layout,
        reading.place,
        tuple(findings),
        reading.is_intermediate,
        tuple(relies_on),
        reading.minimums,
        reading.case,
        reading.branches,
        reading.provisos,
        reading.is_case,
        reading.sources,
        is_cpp=True,
        lacks_bindings=isinstance(error, Missing),
    )


def combined(sources: Sequence[Source], loaded: Sequence[Loaded]) -> Loaded:
    """The layouts of several files, and the bindings that none of them used."""
    unused = [name for name in loaded[0].unused if all(name in each.unused for each in loaded)]
    remarks = [
        f"{source.name}: " * (len(loaded) > 1) + remark
        for source, each in zip(sources, loaded)
        for remark in each.remarks
    ]
    return Loaded([one for each in loaded for one in each.inputs], unused, remarks)


def assumed(inputs: Sequence[Input], assumptions: Sequence[str]) -> list[Input]:
    """Give each layout the assumptions that bear on its symbols, and settle what its divisions rely on.

    A case of run-time values that the assumptions rule out is dropped.
    """
    everywhere = {name: symbol for each in inputs for name, symbol in symbols_of(each).items()}
    results = []
    for each in inputs:
        if each.layout is not None or each.case or each.minimums:
            values = {Symbol.size(name, None): value for name, value in each.case}
            known = everywhere | symbols_of(each) | {symbol.name: symbol for symbol in values}
            read = [read_assumption(text, known).substitute(Substitution(values)) for text in assumptions]
            if values and FALSE in read:
                continue
            facts = [fact for condition in read for fact in conjuncts(condition)]
            has_rivals = any(other.place == each.place and other is not each for other in inputs)
            if facts and each.minimums and (has_rivals or each.case) and _is_ruled_out(each, facts):
                continue
            if each.layout is not None:
                each = _assuming(each, _connected(facts, set(symbols_of(each).values())))
        results.append(each)
    if inputs and not results:
        raise contradiction(assumptions, everywhere.values())
    return results


def _is_ruled_out(case: Input, facts: Sequence[Condition]) -> bool:
    """Whether `facts` contradict the branches that it took, or the minimums that decided them."""
    known = (*facts, case.branches)
    with suppress(Exhausted):
        return find_sizes(symbols_in(known), known, Budget(units=LONG)) == "unsat"
    return False


def _connected(facts: Sequence[Condition], symbols: set[Symbol]) -> list[Condition]:
    chosen: list[Condition] = []
    while more := [
        fact for fact in facts if fact not in chosen and (fact.symbols & symbols or not fact.symbols)
    ]:
        chosen += more
        symbols = symbols.union(*(fact.symbols for fact in more))
    return chosen


def _assuming(each: Input, facts: list[Condition]) -> Input:
    layout = each.layout.assuming(*facts) if facts else each.layout
    findings = each.findings
    for condition, doubt in each.relies_on:
        from layoutalg.verify.search.reasoning import implies

        if not implies(layout.assumptions, condition):
            layout, findings = layout.assuming(condition), (*findings, doubt)
    return replace(each, layout=layout, findings=findings, relies_on=())
