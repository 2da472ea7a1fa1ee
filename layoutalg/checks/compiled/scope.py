"""Which sizes a check is about, and what the reference says at them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from layoutalg.checks.compiled.subject import Compiled, Lifted, Parameter, declared_buffers
from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import merge_assumptions
from layoutalg.expr.conditions import FALSE, TRUE, Condition, Literal, all_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import Sizes, candidate_values
from layoutalg.expr.terms import Expr, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.dtypes import integer_range
from layoutalg.program.reference_reader import Reading, read_assertions, read_reference

_NARROW = ("int8", "uint8", "int16", "uint16")


class Scope:
    """`launch` has a minimum in each of its symbols, and the reference's assertions among its assumptions."""

    def __init__(self, launch: Compiled, may_be_zero: frozenset[str] = frozenset()) -> None:
        _require_known_types(launch)
        self.may_be_zero = may_be_zero
        function = launch.reference and launch.reference.function
        buffers, stated = declared_buffers(launch), launch.assumptions
        if function:
            stated = merge_assumptions(stated, read_assertions(function, buffers, launch.values))
        flags = [
            symbol
            for each in launch.numbers
            if each.dtype == "bool" and isinstance(symbol := launch.values[each.name].atom, Symbol)
        ]
        bounded = {
            name: Symbol.size(
                name, 0 if symbol in flags or name in may_be_zero else _minimum(symbol, stated)
            ).expr
            for name, symbol in launch.size_symbols.items()
            if symbol.minimum is None
        }
        self._defaults = {
            name
            for name in bounded
            if all(_lower_bound(launch.size_symbols[name], f) is None for f in stated)
        }
        launch = launch.subs(bounded).assuming(*(bounded.get(flag.name, flag.expr) <= 1 for flag in flags))
        ranges = {each: _range_of(each, launch.values[each.name]) for each in launch.numbers}
        self.passable = all_of(ranges.values())  # what the parameters' types can hold
        launch = launch.assuming(*(test for each, test in ranges.items() if each.dtype in _NARROW))
        self.reading = read_reference(function, buffers, launch.values) if function else Reading(buffers)
        self.launch = launch.assuming(*self.reading.assumptions)
        order = [each.name for each in launch.numbers]
        self.symbols = sorted(
            self.launch.size_symbols.values(),
            key=lambda symbol: order.index(symbol.name) if symbol.name in order else len(order),
        )
        self._loops = [*map(_loops, self.reading.expectations), *map(_loops, self.reading.definitions)]

    @property
    def facts(self) -> tuple[Condition, ...]:
        return self.launch.assumptions

    @property
    def lengths(self) -> frozenset[Symbol]:
        """The sizes on which the length of a loop of the reference depends."""
        nests = [nest for loops in self._loops for nest in loops]
        return frozenset(self.symbols) & {s for nest in nests for length in nest for s in length.symbols}

    def switches_among(self, cases: Sequence[Lifted]) -> frozenset[str]:
        """Sizes that are at least 1 only by default, and that the code tests for 0 as it would a flag.

        A length is none, nor is the bound of a table's entries. With no reference to name the lengths,
        `n > 0` is taken for the start of a loop.
        """
        tests = {test for case in cases for test in case.zero_tests}
        tested = {symbol for symbol, is_equality in tests if is_equality or self.launch.reference}
        tested -= {
            symbol for promise in self.reading.entry_ranges for symbol in as_expr(promise.high).symbols
        }
        return frozenset(
            symbol.name
            for symbol in tested - self.lengths
            if symbol.minimum == 1 and symbol.name in self._defaults and self._allows_zero(symbol)
        )

    def opened(self) -> Scope | None:
        """With symbols for the sizes that are known. A stride that is a number hides which index it steps."""
        values = self.launch.values
        known = [
            each.name
            for each in self.launch.numbers
            if each.dtype != "bool" and isinstance(values[each.name], Expr)
        ]
        known = [
            name
            for name in known
            if (values[name].constant or 0) >= 1 and name not in self.launch.size_symbols
        ]
        return Scope(self.launch.opened(known), self.may_be_zero) if known and self.launch.reference else None

    def _allows_zero(self, symbol: Symbol) -> bool:
        return all_of(self.facts).substitute({symbol: 0}) is not FALSE

    def at(self, sizes: Sizes) -> Compiled:
        return self.launch.subs({symbol.name: sizes[symbol] for symbol in self.symbols})

    def arguments(self, sizes: Sizes) -> dict[str, Any]:
        point = Evaluator(sizes)
        return {name: point(v) if isinstance(v, Expr) else v for name, v in self.launch.values.items()}

    def steps(self, sizes: Sizes) -> int:
        """About how much work the reference does, and filling its buffers takes."""
        point = Evaluator(sizes)

        def value(length: Expr) -> int:
            inner = {atom: max(sizes.values(), default=1) for atom in length.symbols if atom.has_index}
            return max(int(point(length.substitute(inner))), 0)

        work = sum(math.prod(map(value, nest)) for loops in self._loops for nest in loops)
        lengths = [as_expr(buffer.size) for buffer in self.reading.buffers if buffer.size is not None]
        return work + sum(map(value, lengths)) // 16

    def named(self, sizes: Sizes) -> Mapping[str, int]:
        return {symbol.name: sizes[symbol] for symbol in self.symbols}


def _range_of(parameter: Parameter, value: Any) -> Condition:
    if "int" not in (parameter.dtype or "") or not isinstance(value, Expr):
        return TRUE
    least, greatest = integer_range(parameter.dtype or "")
    return (value >= least) & (value <= greatest)


def _require_known_types(launch: Compiled) -> None:
    for each in launch.buffers:
        if each.dtype is None:
            raise LayoutError(
                f"{each.name} points to {each.spelling}, which does not say what its elements are; "
                f"to check {launch.name}, give the parameter the type of its elements"
            )
    for each in launch.numbers:
        if each.name not in launch.values:
            raise LayoutError(
                f"{each.name} is a {each.spelling}, and only integers can be left open; give it a value with "
                f'.subs({{"{each.name}": ...}}), or --size {each.name}=...'
            )


def _minimum(symbol: Symbol, facts: Sequence[Condition]) -> int | None:
    """1, unless what is said of this size alone bounds it from below, or leaves no room from 1 on."""
    own = [fact for fact in facts if fact.symbols == {symbol}]
    bounds = [bound for fact in own if (bound := _lower_bound(symbol, fact)) is not None]
    if bounds:
        return min(max(bounds), 1)
    positive = Symbol.size(symbol.name)
    return 1 if candidate_values(positive, [all_of(own).substitute({symbol: positive.expr})], 1) else None


def _lower_bound(symbol: Symbol, fact: Condition) -> int | None:
    if isinstance(fact, Literal):
        return (symbol.expr - fact.expr).constant if fact.relation in (">=", "==") else None
    bounds = [_lower_bound(symbol, part) for part in getattr(fact, "parts", ())]
    known = [bound for bound in bounds if bound is not None]
    if getattr(fact, "needs_all", False):
        return max(known, default=None)
    return min(known) if known and len(known) == len(bounds) else None


def _loops(spec: ir.Expectation | ir.Definition) -> list[tuple[Expr, ...]]:
    """The lengths of each nest of loops. A sum inside another is taken to be computed once, beside it."""
    box = tuple(map(as_expr, spec.lengths))
    parts = ir.parts_of(spec.formula) if isinstance(spec, ir.Definition) else ()
    return [box, *((*box, part.length) for part in parts if isinstance(part, ir.Reduced))]
