"""From C++ text and bindings to layouts."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial, reduce
from pathlib import Path

from layoutalg.cpp.errors import CppError, Missing, Rejected, Unsupported
from layoutalg.cpp.handwritten import entries, pasted
from layoutalg.cpp.handwritten.builtins import containers, layouts, types  # noqa: F401 (they fill the table)
from layoutalg.cpp.handwritten.dialect import dialect_of_headers, has_descriptors
from layoutalg.cpp.handwritten.evaluator import (
    calls,
    expressions,
    integers,
    lookup,
    members,
    spelling,
    statements,
    templates,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.bindings import Bindings
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Evaluator, Frame, Functions, Instance, Run, Scope
from layoutalg.cpp.handwritten.evaluator.symbols import Case, Symbols
from layoutalg.cpp.handwritten.evaluator.table import TABLE
from layoutalg.cpp.handwritten.evaluator.values import Applied, Model, Tuple, TypeOf, Unbound, plain
from layoutalg.cpp.handwritten.instantiation import may_be_instantiated
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.statements import parse_expression
from layoutalg.cpp.handwritten.parser.syntax import Name, Node
from layoutalg.cpp.handwritten.source.headers import ck_root
from layoutalg.cpp.handwritten.source.lexer import Token, check_size
from layoutalg.cpp.handwritten.source.preprocessor import Preprocessor
from layoutalg.cpp.handwritten.stack import on_new_stack
from layoutalg.cpp.handwritten.unit import Space, Unit
from layoutalg.cpp.reading import INHERITED, Note, Reading, alias_taken, distribution_of, numbered
from layoutalg.errors import LayoutError
from layoutalg.layout.dialect import require_dialect
from layoutalg.place import Place
from layoutalg.targets.gpus import get_target
from layoutalg.text import printable

_MOST_CASES = 32
_UNTOLD = "untold"
_DEFINITIONS = (syntax.Namespace, syntax.Class, syntax.Enum, syntax.Function, syntax.UsingNamespace)
_EVALUATOR = Evaluator(
    expressions.evaluate,
    expressions.evaluate_all,
    expressions.applied,
    calls.call,
    statements.run_function,
    statements.test_assertion,
    templates.specialisation,
    lookup.declared_in,
    members.built_in,
)
_Attempt = Callable[[Run], list[Reading]]


class Reader:
    """One C++ text. It is parsed once and can then be read with many sets of bindings."""

    def __init__(
        self,
        text: str,
        file: str,
        include_dirs: Sequence[str | os.PathLike[str]],
        target: str,
        dialect: str | None = None,
    ) -> None:
        """`dialect` overrules that of the headers."""
        if dialect is not None:
            require_dialect(dialect)
        check_size(len(text), file)
        for folder in include_dirs:
            if not os.path.isdir(folder):
                raise LayoutError(f"the include folder {folder} does not exist")
        self._text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self._file = file
        self._include_dirs = [*map(Path, include_dirs), *ck_root(Path(file))]
        self._target = get_target(target)
        self.bindings = Bindings({})
        self._macros_asked: dict[str, str | None] = {}
        self._parsed: tuple[Unit, list[Node]] | None = None
        self._entries: list[entries.Entry] = []
        self._preprocessors: list[Preprocessor] = []
        self._dialect = dialect
        self.remarks: list[str] = []  # what the last `read` passed over

    @property
    def unused(self) -> list[str]:
        """The bindings that the last `read` had no use for."""
        return [name for name in self.bindings.texts if name not in self.bindings.used]

    def files_read(self) -> set[str] | None:
        """But for the text itself. None if an include was not found, or the text asks whether one exists."""
        if any(each.not_found for each in self._preprocessors) or "__has_include" in self._text:
            return None
        return {file for each in self._preprocessors for file in each.files_read()}

    def declared(self) -> list[entries.Entry]:
        """Everything that the text declares."""
        on_new_stack(self._parse)
        return [entry for entry in self._entries if entry.declaration.at.file == self._file]

    def read(
        self,
        defines: Mapping[str, object],
        function: str | None = None,
        aliases: Mapping[str, str] | None = None,
    ) -> list[Reading]:
        """The layouts of one function or struct or, with none named, of the whole text."""
        self.bindings, self.remarks = Bindings(defines, aliases), []
        readings = on_new_stack(partial(self._read, function))
        self.remarks += [alias_taken(*each) for each in self.bindings.aliases_used.items()]
        self.remarks += [
            f"the template parameter {name} keeps its default; for this file's type, give -D {name}=<type>"
            for name in sorted(self.bindings.defaults_used)
        ]
        return readings

    def _read(self, function: str | None) -> list[Reading]:
        if pasted.is_output(self._text):
            readings, rules = self._named(pasted.read_output(self._text, self._file), function), self._dialect
        else:
            readings = self._read_source(function)
            rules = self._dialect or self._dialect_of_headers
        if rules == _UNTOLD:  # headers that have changed again are nearer to the newer CK
            rules, note = "develop", Note("cannot tell which CK these headers are; --ck develop is taken")
            readings = [replace(each, notes=(*each.notes, note)) for each in readings]
        build = {"dialect": rules, "target": self._target.name}
        return [replace(each, layout=each.layout and each.layout.built_for(**build)) for each in readings]

    @cached_property
    def _dialect_of_headers(self) -> str | None:
        unit = self._parse()[0]
        run = Run(_EVALUATOR, unit, Bindings({}), Symbols(), self._target.wave_size, self._file)
        libraries = unit.preprocessor.libraries or unit.libraries
        if "ck_tile" not in libraries or not has_descriptors(run):
            return None
        return dialect_of_headers(run) or _UNTOLD

    def _read_source(self, function: str | None) -> list[Reading]:
        unit, nodes = self._parse()
        own = [node for node in nodes if node.at.file == self._file]
        loose = [node for node in own if _is_statement(node)]
        if function is None:
            found = [*self._assertions(unit, own, ()), *self._survey(unit, self.declared())]
            if inherited := entries.inherited_layouts(self.declared(), self._entries):
                self.remarks.append(f"{INHERITED}: {', '.join(inherited)}")
            readings = numbered([*found, *self._snippet(unit, loose)])
            if readings and not found and readings[0].is_unreadable:
                readings[0].require()
            return readings
        statement = next((node for node in loose if getattr(node, "name", None) == function), None)
        if statement is None:
            path = entries.qualified(entries.parse_path(function, unit), self._entries, self._file)
        else:
            path = [Name(statement.at, function)]
        if isinstance(statement, syntax.Alias | None) and (members := self._members(unit, function, path)):
            inner = [
                each.name
                for each in members
                if isinstance(each.declaration, syntax.Class) and entries.mentions_layouts(each.declaration)
            ]
            self.remarks += [f"passed over, as they are structs of their own: {', '.join(inner)}"] * bool(
                inner
            )
            if readings := self._survey(unit, members):
                return numbered(readings)
            raise CppError("\n".join([f"{function} has no descriptor or distribution", *self.remarks]))
        if statement is not None:
            return self._named(self._snippet(unit, loose), function)
        attempt = partial(self._entry, function, path, None)
        return numbered(self._evaluate(unit, attempt, function, path[-1].at.place))

    def _members(self, unit: Unit, name: str, path: list[Name]) -> list[entries.Entry]:
        """Empty unless it names a struct. What fails here fails again, and is told, when it is evaluated."""
        with suppress(CppError):
            if isinstance(struct := entries.follow(path, self._new_run(unit, Symbols())), Instance):
                return entries.members_asked(name, path, struct)
        return []

    def _named(self, readings: list[Reading], name: str | None) -> list[Reading]:
        chosen = [
            each for each in numbered(readings) if name in (None, each.name.partition(" [")[0]) or each.error
        ]
        if not chosen and name is not None:
            raise CppError(printable(f"{name} in {self._file} is not a descriptor or a distribution"))
        return chosen if name is None else [replace(each, is_intermediate=False) for each in chosen]

    def _macro(self, name: str) -> str | None:
        self._macros_asked[name] = self.bindings.text(name)
        return self._macros_asked[name]

    def _parse(self) -> tuple[Unit, list[Node]]:
        if self._parsed is None or any(self.bindings.text(k) != v for k, v in self._macros_asked.items()):
            self._parsed, self._macros_asked = None, {}
            unit = Unit(
                self._include_dirs, self._target.name, self._macro, self._holds, TABLE.template_names()
            )
            self._preprocessors.append(unit.preprocessor)
            nodes = unit.read(self._text, self._file)
            self._entries = entries.entries_of(nodes, self._file)
            self._parsed = unit, nodes
        return self._parsed

    def _new_run(self, unit: Unit, symbols: Symbols) -> Run:
        return Run(_EVALUATOR, unit, self.bindings, symbols, self._target.wave_size, self._file)

    def _holds(self, unit: Unit, tokens: list[Token]) -> bool:
        """Evaluate the condition of an #if, in which every integer is 64 bits wide."""
        if not tokens:
            raise Unsupported(
                f"an #if in {printable(self._file)} has no condition once its macros are expanded"
            )
        wide = [
            token._replace(text=re.sub(r"^(\d.*?)[lL]*([uU]?)[lL]*$", r"\1\2L", token.text))
            for token in tokens
        ]
        run = self._new_run(unit, Symbols())
        try:
            condition = parse_expression(wide, tokens[-1], unit.known)
            return integers.is_true(run.namespace(unit.root).evaluate(condition), run)
        except CppError as error:
            raise Unsupported(f"cannot evaluate this #if: {error.reason}", tokens[0].place) from None

    def _evaluate(self, unit: Unit, attempt: _Attempt, name: str, place: Place) -> list[Reading]:
        """Run `attempt` for the usual run-time values, then for those that send a branch the other way."""
        readings, symbols = self._evaluate_case(unit, attempt, name, place, ())
        usual, cases = list(readings), list(symbols.other_cases)
        for case in cases if not all(each.error for each in usual) else ():
            label = ", ".join(f"{symbol} = {value}" for symbol, value in case)
            if len(cases) > _MOST_CASES:
                error = Unsupported(
                    f"more than {_MOST_CASES} branches test run-time values; give some with -D", place
                )
                return [*readings, Reading(name, place, error=error)]
            found, symbols = self._evaluate_case(unit, attempt, name, place, case)
            cases += [other for other in symbols.other_cases if other not in cases]
            for each in found:
                if isinstance(each.error, Rejected) and each.error.rule != "static_assert":
                    self.remarks.append(f"{name} was not checked at {label}: {each.error.reason}")
                else:
                    readings.append(replace(each, name=f"{each.name} [{label}]", case=case, is_case=True))
        return readings

    def _evaluate_case(
        self, unit: Unit, attempt: _Attempt, name: str, place: Place, case: Case
    ) -> tuple[list[Reading], Symbols]:
        """Run `attempt` with fresh state, and again if some run-time values turn out to be pads."""
        run = self._new_run(unit, Symbols(case=case))
        try:
            readings = attempt(run)
            if from_zero := run.symbols.may_be_zero():
                run = self._new_run(unit, Symbols(from_zero, case))
                readings = attempt(run)
        except CppError as error:
            readings = [_failure(name, place, error, run)]
        advice = lookup.include_advice(run).replace("\n", ". ")
        guesses = unit.preprocessor.guesses.items()
        notes = (*run.notes, *(Note(f"the macro {m} is taken as undefined{advice}", at) for m, at in guesses))
        minimums = tuple(sorted(run.symbols.relied_on, key=str))
        return [replace(each, notes=notes, minimums=minimums) for each in readings], run.symbols

    def _assertions(self, unit: Unit, nodes: list[Node], namespaces: tuple[str, ...]) -> Iterator[Reading]:
        """The assertions of a namespace that fail. No layout leads to them, yet they stop the compiler."""

        def attempt(assertion: syntax.Assertion, run: Run) -> list[Reading]:
            statements.test_assertion(assertion, run.namespace(reduce(Space.child, namespaces, unit.root)))
            return []

        for node in nodes:
            if isinstance(node, syntax.Namespace):
                yield from self._assertions(unit, node.members, (*namespaces, node.name))
            elif isinstance(node, syntax.Assertion) and namespaces:
                yield from self._evaluate(unit, partial(attempt, node), "static_assert", node.at.place)

    def _survey(self, unit: Unit, own: list[entries.Entry]) -> list[Reading]:
        readings = []
        steps: set[object] = set()  # what the variables of namespaces and classes are built from

        def attempt(entry: entries.Entry, run: Run) -> list[Reading]:
            if isinstance(entry.declaration, syntax.Unreadable):
                raise entry.declaration.error
            found = self._entry(entry.name, entry.path, entry.declaration, run)
            if entry.asked_of:  # the locals of its other functions are no layouts of a struct
                found = [each for each in found if not each.name.startswith(f"{entry.name}::")]
            steps.update(run.consumed if isinstance(entry.declaration, syntax.Variable) else ())
            return found

        @cache
        def evaluated(entry: entries.Entry) -> list[Reading]:
            return self._evaluate(unit, partial(attempt, entry), entry.name, entry.declaration.at.place)

        likely = entries.likely_layouts(self._entries, own)
        passed_over = []
        for entry in own:
            declaration = entry.declaration
            if not entry.outer and _is_statement(declaration):
                continue
            if declaration not in likely and not entries.may_return_layout(declaration):
                if isinstance(declaration, syntax.Unreadable) and declaration.name:
                    passed_over.append(entry.name)
                continue
            found = evaluated(entry)
            error = found[0].error if len(found) == 1 else None
            if declaration not in likely and all(each.error for each in found):
                passed_over += [entry.name] * bool(found)
            elif isinstance(error, Rejected) and not may_be_instantiated(entry, own, evaluated):
                self.remarks.append(
                    f"{entry.name} is not applicable: this configuration does not instantiate it ({error})"
                )
            else:
                readings += [(each, isinstance(declaration, syntax.Function)) for each in found]
        if passed_over:
            names = ", ".join(dict.fromkeys(passed_over))
            self.remarks.append(
                f"passed over, as they cannot be evaluated and show no sign of a layout: {names}"
            )
        return [
            replace(each, is_intermediate=True) if each.layout in steps and not is_result else each
            for each, is_result in readings
        ]

    def _entry(self, name: str, path: list[Name], only: Node | None, run: Run) -> list[Reading]:
        """`only` is the declaration that a survey is at, which may turn out not to be a layout."""
        value = entries.follow(path, run)
        if isinstance(value, Functions):
            readings = []
            for function, home in value.overloads:
                is_wanted = function.body is not None and (only is None or only.at is function.at)
                if is_wanted and (body := entries.enter(function, home, value.explicit)):
                    readings += _call(name, function, body)
        else:
            readings = _readings(
                name, path[-1].at, Cell(value, trail=run.trail), run.namespace(run.unit.root)
            )
        _read_bound(Cell(value), run)
        if not readings and only is None:
            raise CppError(f"{name} gives no descriptor or distribution with these bindings")
        return readings

    def _snippet(self, unit: Unit, loose: list[Node]) -> list[Reading]:
        """Pasted statements are run in order, as the body of a function."""
        if not loose:
            return []

        def attempt(run: Run) -> list[Reading]:
            run.entry_names = {node.name for node in loose if isinstance(node, syntax.Declaration)}
            body = Scope(run, run.namespace(unit.root), Frame("", is_entry=True))
            result = Cell(compute=partial(statements.run_function, syntax.Block(loose[0].at, loose), body))
            return _locals(body, result, loose[-1].at)

        return self._evaluate(unit, attempt, Path(self._file).name, loose[0].at.place)


def _is_statement(node: Node) -> bool:
    if isinstance(node, syntax.Unreadable) and node.parsed is not None:
        return _is_statement(node.parsed)
    if isinstance(node, syntax.Unreadable):
        return node.at.text not in ("template", "struct", "class", "union")
    return not isinstance(node, _DEFINITIONS) and getattr(node, "template", None) is None


def _failure(name: str, place: Place, error: CppError, run: Run) -> Reading:
    if isinstance(error, Missing) and (advice := lookup.include_advice(run)) not in error.reason:
        error.reason, error.advice = error.reason + advice, error.advice + advice
    error.place = error.place or place
    trail = tuple(note for note in run.trail if note is not integers.SIZE_TEST)
    return Reading(name, place, error=error, trail=trail)


def _call(name: str, function: syntax.Function, body: Scope) -> list[Reading]:
    """The layout that a function returns or, if it returns none, those among its locals."""
    result = Cell(compute=partial(calls.run_body, function, body))
    try:
        _read_bound(result, body.run)
        return _readings(name, function.at, result, body) or [
            replace(each, name=f"{name}::{each.name}") for each in _locals(body, result, function.at)
        ]
    except CppError as error:
        return [_failure(name, function.at.place, error, body.run)]


def _read_bound(cell: Cell, run: Run) -> None:
    value = cell.read(run)
    if isinstance(value, Unbound):
        owner, has_member, _ = value.path.partition("::")
        raise unbound.missing(replace(value, path=owner), "TYPE" if has_member else "VALUE")


def _locals(body: Scope, result: Cell, end: Token) -> list[Reading]:
    run = body.run
    assert body.frame is not None
    declared = body.frame.declared

    def read_likely_layouts() -> None:
        unbound.gather(partial(read_one, *each) for each in declared if entries.makes_layout(each[0]))

    def read_one(declaration: syntax.Declaration, cell: Cell) -> None:
        _read_bound(cell, run)
        _readings(declaration.name, declaration.at, cell, body)

    steps: list[Callable[[], object]] = [partial(result.read, run), read_likely_layouts]
    unbound.gather(steps)
    readings = []
    for declaration, cell in declared:
        try:
            readings += _readings(declaration.name, declaration.at, cell, body, result.conditions)
        except (Missing, Unsupported) as error:
            why = error.reason.splitlines()[0]
            run.notes[Note(f"{declaration.name} was not evaluated: {why}", declaration.at.place)] = None
    returned = _readings("", end, result, body)
    readings += [each for each in returned if each.layout not in [other.layout for other in readings]]
    return [replace(each, is_intermediate=True) if each.layout in run.consumed else each for each in readings]


def _readings(name: str, at: Token, cell: Cell, scope: Scope, trail: Sequence[Note] = ()) -> list[Reading]:
    value = plain(cell.read(scope.run))
    if isinstance(value, TypeOf):
        value = value.value
    elif isinstance(value, Applied) and value.name == "tile_distribution_encoding":
        holder = scope.inner({"encoding": Cell(value)})
        value = holder.evaluate(syntax.Braces(at, Name(at, "encoding"), []))
    notes = tuple(note for note in (*trail, *cell.trail) if note is not integers.SIZE_TEST)
    if isinstance(value, Tuple):
        items = enumerate(value.items)
        return [each for i, item in items for each in _readings(f"{name}[{i}]", at, Cell(item), scope, notes)]
    if not isinstance(value, Model) or value.kind in ("transform", "adaptor"):
        return []
    is_encoding = value.kind == "encoding"
    layout, sources = spelling.as_spelt(
        scope.run, distribution_of(value.value) if is_encoding else value.value
    )
    is_intermediate = is_encoding and value.value in scope.run.consumed
    reading = Reading(name or value.kind, at.place, layout, trail=notes, is_intermediate=is_intermediate)
    return [replace(reading, sources=sources)]
