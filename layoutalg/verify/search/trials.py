"""Choosing sizes and tables at which to execute a kernel. What fails there refutes; nothing here proves."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import all_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import ascending_sizes, minimums, preferred_sizes, scattered_sizes
from layoutalg.expr.sizes import as_integers
from layoutalg.expr.terms import Substitution, entries_in
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of
from layoutalg.program.rewrite import all_atoms, atoms_of, substituted
from layoutalg.verify.search.differences import differ
from layoutalg.verify.trusted.claims import Point
from layoutalg.verify.trusted.kernel.block_maps import as_launched
from layoutalg.verify.trusted.kernel.comparison import execute
from layoutalg.verify.trusted.kernel.execution import Tables
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.objections import Objection, Objections

_SHOWN_ENTRIES = 6


class Trial(NamedTuple):
    sizes: Point
    objections: dict[str, Objection]

    @property
    def faults(self) -> set[str]:
        return {name for name, objection in self.objections.items() if objection.is_fault}


def _least_work(program: ir.Program) -> float:
    """For the elements that are accessed, and the terms that the formulas sum."""
    work = 0.0
    for statement, loops in program.statements():
        if isinstance(statement, ir.Access):
            counts = as_integers([*program.grid, *(loop.count for loop in loops)], "the grid and the loops")
            work += math.prod(max(n, 0) for n in counts) * program.block * math.prod(statement.lengths) / 4
    for spec in program.definitions:
        for part in (part for part in ir.parts_of(spec.formula) if isinstance(part, ir.Reduced)):
            used = frozenset().union(*map(atoms_of, ir.parts_of(part)))
            lengths = [length for index, length in zip(spec.indices, spec.lengths) if index in used]
            work += math.prod(as_integers(lengths, "lengths")) * (part.length.constant or 0) * 0.75
    return work


def executed(program: ir.Program, budget: Budget, tables: Tables) -> dict[str, Objection]:
    if _least_work(program) > budget.remaining:
        raise Exhausted("It is too large to execute exactly.")
    objections = Objections(differ)
    execute(as_launched(program), budget, objections, tables)  # so that objections name real blocks
    return objections.found


class Trials:
    def __init__(self, model: Model, budget: Budget) -> None:
        self._model, self._budget, self._each = model, budget, budget.remaining / 4
        self._facts = [*minimums(model.symbols), *model.assumptions]
        self.passed: list[Point] = []
        self.doubtful: Trial | None = None

    def first_failure(self, suspects: Sequence[Point]) -> Trial | None:
        found = []
        with contextlib.suppress(Exhausted):
            for sizes in self._sizes(suspects):
                if sizes not in self.passed and (trial := self._failure_at(sizes)):
                    found.append(trial)
                    found.extend(self._smaller(trial))
                    break
        return found[-1] if found else None

    def _sizes(self, suspects: Sequence[Point]) -> Iterator[Point]:
        symbols, facts, budget = self._model.symbols, self._facts, self._budget
        smallest = list(islice(ascending_sizes(symbols, facts, budget), 2))
        yield from chain(smallest[:1], suspects, smallest[1:])
        tiles = sorted({n for access in self._model.accesses for n in access.window_lengths if n > 1})
        for sizes in smallest[:1] if symbols else ():
            distinct = [symbol.expr >= 2 + number % 3 for number, symbol in enumerate(symbols)]
            yield (sizes := preferred_sizes(sizes, facts, distinct, budget))
            for length in [
                count * tile for count in (1, 2, 4) for tile in tiles[-1:]
            ]:  # just past some tiles
                for symbol in symbols:
                    yield preferred_sizes(sizes, [*facts, *distinct], [symbol.expr > length], budget)
                if length == tiles[-1]:
                    yield preferred_sizes(sizes, facts, [all_of(s.expr > length for s in symbols)], budget)
            yield from scattered_sizes(symbols, facts, budget, 6)

    def _failure_at(self, sizes: Point) -> Trial | None:
        self._budget.check()
        program = substituted(self._model.program, Substitution(sizes))
        with contextlib.suppress(Exhausted):
            for tables in _tables(program):
                trial = Trial(sizes, executed(program, self._budget.allow(self._each), tables))
                if trial.faults:
                    return Trial(sizes, {n: _with(tables, o) for n, o in trial.objections.items()})
                if trial.objections:
                    self.doubtful = self.doubtful or trial
                    return None
            self.passed.append(sizes)
        return None

    def _smaller(self, trial: Trial) -> Iterator[Trial]:
        """Each size in turn: its least value, or else by bisection."""
        for symbol in self._model.symbols:
            low = probe = symbol.minimum or 0
            while low < trial.sizes[symbol]:
                options = (
                    trial.sizes | {symbol: n} for n in range(probe, min(trial.sizes[symbol], probe + 256))
                )
                sizes = next((each for each in options if Evaluator(each).holds(all_of(self._facts))), None)
                if sizes and sizes not in self.passed and (smaller := self._failure_at(sizes)):
                    yield (trial := smaller)
                else:
                    low = (sizes[symbol] if sizes else probe + 256) + 1
                probe = (low + trial.sizes[symbol]) // 2


def _tables(program: ir.Program) -> Iterator[Tables]:
    """Tables of indices that keep the caller's promises: counting up, jumping about, and constant."""
    names = set(entries_in(all_atoms(program)).values())
    for step in (1, -3, 0) if names else (1,):
        yield {b.name: _table(b, program, step) for b in program.buffers if b.name in names}


def _table(buffer: ir.Buffer, program: ir.Program, step: int) -> Callable[[int], int]:
    promises = [each for each in program.entry_ranges if each.buffer == buffer.name]
    ranges = [as_integers((each.low, each.high), "a table's range") for each in promises]
    largest = 2 ** (bits_of(buffer.dtype) - 1)
    low = max([0 if buffer.dtype.startswith("u") or not ranges else -largest, *(low for low, _ in ranges)])
    high = min([largest if ranges else 7, *(high for _, high in ranges)])
    if low >= high:
        raise Exhausted("No table keeps the promises.")
    return lambda offset: low + offset * step % (high - low)


def _with(tables: Tables, objection: Objection) -> Objection:
    held = [
        f"{name} = {[*map(table, range(_SHOWN_ENTRIES))]}"[:-1] + ", ...]"
        for name, table in sorted(tables.items())
    ]
    return objection._replace(lines=(*[f"Where {' and '.join(held)}:"] * bool(held), *objection.lines))
