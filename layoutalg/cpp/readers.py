"""Which reader answers. Where there is a compiler it decides, and the hand-written reader takes the rest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property, partial

from layoutalg.cpp.aliases import PROBLEM, aliases_for, problems_in
from layoutalg.cpp.compiler.toolchain import Compiler, NoCompiler, find_compiler
from layoutalg.cpp.errors import CppError, Missing
from layoutalg.cpp.handwritten import pasted
from layoutalg.cpp.handwritten.evaluator.bindings import Bindings
from layoutalg.cpp.handwritten.needs import all_needs
from layoutalg.cpp.handwritten.reader import Reader
from layoutalg.cpp.lifter.hints import Hints, Seen
from layoutalg.cpp.lifter.session import Query, Session
from layoutalg.cpp.lifter.unit import Header, NotCompiled
from layoutalg.cpp.merging import Merge, Result, entry_name
from layoutalg.errors import LayoutError

_Path = str | os.PathLike[str]
_IS_PROGRAM = re.compile(r"^[ \t]*#[ \t]*include\b|\bnamespace\s+ck(_tile)?\b", re.MULTILINE)


class Readers:
    """One C++ text. `compiler` is a path, "none", or None for whichever the machine has."""

    def __init__(
        self,
        text: str,
        file: str,
        include_dirs: Sequence[_Path],
        target: str,
        dialect: str | None = None,
        compiler: _Path | None = None,
    ) -> None:
        if not isinstance(compiler, str | os.PathLike | None):
            raise LayoutError(f'the compiler must be a path or "none", not {compiler!r}')
        self._handwritten = Reader(text, file, include_dirs, target, dialect)
        self._header = Header(text, file, [os.fspath(folder) for folder in include_dirs])
        self._target, self._dialect, self._is_forbidden = target, dialect, compiler == "none"
        self._named: Compiler | None = None if compiler in (None, "none") else find_compiler(compiler, target)
        self._by_hand: dict[Query, Result | CppError] = {}
        self._rests_on_hand = False
        self._aliases: dict[tuple[str, ...], dict[str, str] | None] = {}

    @cached_property
    def _session(self) -> Session | NotCompiled:
        if pasted.is_output(self._header.text):
            return NotCompiled("this is a program's output, and no source")
        if self._is_forbidden:
            return NotCompiled("the compiler is set to none")
        if not self._is_program:
            return NotCompiled("this is pasted text, with no #include")
        if not self._header.libraries:
            return NotCompiled("CK's headers were not found; give their folder with -I")
        try:
            compiler = self._named or find_compiler(None, self._target)
        except NoCompiler as error:
            return NotCompiled(str(error))
        return Session(self._header, compiler, self._target, self._hints)

    def prepare(self, calls: Iterable[tuple[Mapping[str, object], str | None]]) -> None:
        """Compile at once what `read` will be asked for."""
        if isinstance(self._session, Session):
            self._session.prepare([self._query(*call) for call in calls])

    def read(self, defines: Mapping[str, object], function: str | None = None) -> Result:
        """The layouts of one function or struct or, with none named, of the whole text."""
        result = self._read(self._query(defines, function))
        self._rests_on_hand |= any(not each.compiler and not each.is_unreadable for each in result.readings)
        return result

    def files_read(self) -> list[str] | None:
        """All that the results so far rest on. None if a file that is absent might matter."""
        is_compiled = isinstance(session := self._session, Session)
        compiled = session.files_read() if isinstance(session, Session) else set()
        by_hand = self._handwritten.files_read() if self._rests_on_hand or not is_compiled else set()
        if compiled is None or by_hand is None or not self._header.is_on_disk:
            return None
        return sorted({self._header.path, *compiled, *by_hand})

    def _read(self, query: Query) -> Result:
        try:
            if isinstance(self._session, NotCompiled):
                raise NotCompiled(*self._session.args)
            unit, answers = self._session.answers(query)
        except NotCompiled as why:
            result = self._read_by_hand(query)
            self._by_hand.clear()
            if isinstance(result, CppError):
                raise result from None
            return replace(result, readings=[replace(each, unconfirmed=str(why)) for each in result.readings])
        by_hand = partial(self._read_by_hand, query)
        return Merge(query, unit, answers, self._session.hints(query), by_hand).result(self._dialect)

    def _read_by_hand(self, query: Query) -> Result | CppError:
        if query not in self._by_hand:
            reader = self._handwritten
            try:
                readings = reader.read(dict(query.bindings), query.function, query.by_parameter)
                self._by_hand[query] = Result(readings, reader.unused, reader.remarks)
            except CppError as error:
                self._by_hand[query] = error
        return self._by_hand[query]

    def _hints(self, query: Query) -> Hints:
        self._by_hand.pop(query, None)  # the reader keeps the bindings of its last read only
        result, bindings = self._read_by_hand(query), self._handwritten.bindings
        hints = Hints(
            used=sorted(bindings.used),
            paths=bindings.paths,
            values=sorted(bindings.values),
            overrides=sorted(bindings.overrides),
        )
        if isinstance(result, CppError):
            return replace(
                hints, has_stopped=True, incomplete=[query.function or ""] * isinstance(result, Missing)
            )
        return replace(
            hints,
            names=[each.name for each in result.readings],
            remarks=result.remarks,
            incomplete=[entry_name(each.name) for each in result.readings if isinstance(each.error, Missing)],
            layouts={
                each.name: Seen.of(each, each.layout) for each in result.readings if each.layout is not None
            },
        )

    def _query(self, defines: Mapping[str, object], function: str | None) -> Query:
        bindings = Bindings(defines).texts
        if (names := tuple(bindings)) not in self._aliases:
            self._aliases[names] = aliases_for(self._header.text, names) if self._is_program else None
        aliases = self._aliases[names]
        return Query(tuple(bindings.items()), function, None if aliases is None else tuple(aliases.items()))

    @property
    def _is_program(self) -> bool:
        return bool(_IS_PROGRAM.search(self._header.text))

    def all_needs(self, missing: Missing, defines: Mapping[str, object], function: str | None) -> Missing:
        """With the bindings that it would ask for next, and with what else the user might do."""
        aliases = self._query(defines, function).by_parameter
        missing = all_needs(
            missing, defines, partial(self._handwritten.read, function=function, aliases=aliases)
        )
        names = {
            each.lower(): each
            for name in (*missing.needs, PROBLEM)
            for each in (name, re.split(r"::|\.", name)[-1])
        }
        advice = [
            f"-D {name} was not read; is it {names[near[0]]}?"
            for name in defines
            if name not in self._handwritten.bindings.used
            and (near := get_close_matches(name.lower(), names, n=1, cutoff=0.7))
        ]
        for root in dict.fromkeys(name.partition("::")[0] for name in missing.needs if "::" in name):
            own = problems_in(self._header.text) if root == PROBLEM else []
            how = (
                f"the file has {', '.join(own)}"
                if own
                else f"or write `using {root} = ...;` in your own file"
            )
            advice.append(f"Or give the whole type with -D {root}=<type>; {how}.")
        return Missing(missing.needs.values(), missing.place, "\n".join([missing.advice, *advice]))
