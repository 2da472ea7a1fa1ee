"""From a compiled probe to its layouts, one for each case of the run-time values."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from layoutalg.cpp.errors import CppError, LimitExceeded, Unsupported
from layoutalg.cpp.lifter import probes
from layoutalg.cpp.lifter.cases import Path, either, explore
from layoutalg.cpp.lifter.cpp_types import CppType, template_types
from layoutalg.cpp.lifter.layouts import KINDS, Builder, Empty, Stored, parts
from layoutalg.cpp.reading import Layout, Note
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, Condition, all_of
from layoutalg.expr.terms import Expr, Symbol, by_key
from layoutalg.llvm.module import Module

_FOUND = re.compile(r"@_ZN15layoutalg_probe5foundILi(\d+)E")


@dataclass(frozen=True)
class Case:
    """A layout, or why there is none, for the run-time values that meet `condition`."""

    subscript: str = ""  # of a layout in a tuple
    layout: Layout | None = None
    error: CppError | None = None
    condition: Condition = TRUE
    symbols: tuple[Symbol, ...] = ()  # those that a branch tested, with their minimums
    is_below_defaults: bool = False
    relied_on: tuple[Note, ...] = ()
    fitting: tuple[tuple[Expr, int], ...] = ()
    uses_globals: bool = False


@dataclass
class Lifted:
    cases: list[Case] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # the cases that give no layout, and why


class _NeedsValues(Exception):
    """The type is not all of this layout."""


def _no_values(type: CppType, offset: int) -> Expr:
    raise _NeedsValues


class Lifter:
    def __init__(self, text: str, target: str, is_library: Callable[[str], bool]) -> None:
        self._module, self._target, self._is_library = Module(text), target, is_library
        found = filter(None, map(_FOUND.match, self._module.function_names))
        self._results = {int(match[1]): match.string for match in found}
        self.dialect = self._dialect()

    def _dialect(self) -> str | None:
        """Newer headers take the last length of a packed descriptor for its vector."""
        type = self._result_type(probes.DIALECT)
        if type is None:
            return None
        return "develop" if Stored(type, 0, _no_values).argument(5).sizes[-1] > 0 else "2024"

    def _result_type(self, number: int) -> CppType | None:
        return template_types(self._module, self._results[number])[0] if number in self._results else None

    def lift(self, number: int, parameters: Sequence[str], bound: Callable[[str], int | None]) -> Lifted:
        """No cases, if the probe gives no layout."""
        type = self._result_type(number)
        if type is None:
            return Lifted()
        try:
            return Lifted([self._built(*each)[0] for each in parts(Stored(type, 0, _no_values))])
        except _NeedsValues:
            pass
        run = partial(self._run, number, type, parameters, bound)
        try:
            outcomes = explore(run)
            builders = [builder for _, outcome in outcomes for _, builder in outcome]
            if from_zero := Builder.may_be_zero(builders):
                outcomes = explore(run, from_zero)
        except LimitExceeded as error:
            return Lifted([Case(error=error)])
        return _gathered(outcomes)

    def _built(self, subscript: str, stored: Stored) -> tuple[Case, Builder]:
        builder = Builder(self._target, self.dialect)
        try:
            return Case(subscript, KINDS[stored.type.name](builder, stored)), builder
        except CppError as error:
            return Case(subscript, error=error), builder
        except LayoutError as error:
            return Case(subscript, error=CppError(str(error))), builder

    def _run(
        self,
        number: int,
        type: CppType,
        parameters: Sequence[str],
        bound: Callable[[str], int | None],
        path: Path,
    ) -> list[tuple[Case, Builder]]:
        from layoutalg.cpp.lifter.execution import (
            Execution,
        )  # brings in NumPy, which most policies do not need

        execution = Execution(self._module, path, self._is_library, parameters, bound)
        try:
            if not execution.run(number):
                return []
            found = [self._built(*each) for each in parts(Stored(type, 0, execution.integer))]
        except LimitExceeded:
            raise
        except CppError as error:
            found = [(Case(error=error), Builder(self._target, self.dialect))]
        return [(replace(case, uses_globals=execution.uses_globals), builder) for case, builder in found]


def _gathered(outcomes: Sequence[tuple[Path, list[tuple[Case, Builder]]]]) -> Lifted:
    lifted = Lifted()
    for path, found in outcomes:
        where = f"where {path.condition}, " * (path.condition is not TRUE)
        if not found:
            lifted.left_out.append(f"{where}an assertion fails or the code throws, traps or divides by zero")
        for case, builder in found:
            if path.minimums and (isinstance(case.error, Empty) or not path.admits(builder.existence)):
                lifted.left_out.append(f"{where}a length is below 1")
            else:
                lifted.cases.append(_on(path, case))
    if not lifted.cases:
        return Lifted([Case(error=Unsupported(f"this gives no result: {lifted.left_out[0]}"))])
    lifted.cases = _merged(lifted.cases, is_whole=not lifted.left_out)
    return lifted


def _on(path: Path, case: Case) -> Case:
    bounded = path.with_minimums()
    layout = case.layout
    if layout is not None and (ranges := path.ranges_of(layout.size_symbols)):
        layout = layout.assuming(*ranges)
    narrowest = dict(sorted(path.fitting, key=lambda each: -each[1]))
    return replace(
        case,
        layout=layout,
        condition=path.condition,
        symbols=tuple(sorted(all_of(path.facts).substitute(bounded).symbols, key=by_key)),
        is_below_defaults=bool(path.minimums),
        relied_on=tuple(
            note._replace(condition=note.condition.substitute(bounded))
            for note in path.relied_on
            if note.condition is not None
        ),
        fitting=tuple((bounded(expr), bits) for expr, bits in narrowest.items()),
    )


def _merged(cases: Sequence[Case], is_whole: bool) -> list[Case]:
    """A branch that makes no difference to a layout makes no cases of it."""
    groups: dict[object, list[Case]] = {}
    for case in cases:
        result = case.layout if case.error is None else str(case.error)
        groups.setdefault((case.subscript, result, case.relied_on, case.is_below_defaults), []).append(case)
    merged = []
    for first, *others in groups.values():
        alike = [first, *others]
        if first.is_below_defaults and others:  # their symbols may have different minimums
            merged += alike
            continue
        usual: Collection[Case] = [
            c for c in cases if c.subscript == first.subscript and not c.is_below_defaults
        ]
        is_all = is_whole and not first.is_below_defaults and len(alike) == len(usual)
        merged.append(
            replace(
                first,
                condition=TRUE if is_all else either([case.condition for case in alike]),
                symbols=tuple(dict.fromkeys(symbol for case in alike for symbol in case.symbols)),
                fitting=tuple(dict.fromkeys(each for case in alike for each in case.fitting)),
                uses_globals=any(case.uses_globals for case in alike),
            )
        )
    return merged
