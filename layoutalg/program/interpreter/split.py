"""Index expressions over (block, slot), evaluated without visiting every pair.

Block ids and loop counters are *outer* symbols; the thread and its Y index are *inner* ones. An expression
is an inner part, computed once, plus small tables. A term such as `(128*block + row) // Wo` sees the slots
only through `row`, so it is computed for each distinct row and not for each slot.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Atom, Expr, Monomial, Operation, Symbol, by_key

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Grouping:
    """Slots sorted into groups that some terms cannot tell apart."""

    group_of: Array  # for each slot
    samples: Array  # one slot of each group


@dataclass(frozen=True)
class _Parts:
    """An expression by what its terms depend on."""

    inner: Array  # the sum of the inner terms and the constant, at each slot
    inner_range: tuple[int, int]
    outer: Expr
    mixed: dict[Grouping, list[tuple[Monomial, int]]]


@dataclass(frozen=True)
class Sum:
    """An expression's value in some blocks: `outer[block] + inner[slot] + each table[block, group]`."""

    outer: Array  # shaped (blocks, 1), or (1, 1) if the same in all
    inner: Array
    inner_range: tuple[int, int]
    tables: dict[Grouping, Array]

    def bounds(self) -> tuple[Array, Array]:
        """For each block, bounds on the values in it. They are exact if there is no table."""
        low, high = (self.outer[:, 0] + end for end in self.inner_range)
        for table in self.tables.values():
            low, high = low + table.min(axis=1), high + table.max(axis=1)
        return low, high

    def at(self, slots: Array | slice = slice(None)) -> Array:
        """The values, shaped (blocks or 1, slots)."""
        if not self.tables:
            return self.outer + self.inner[slots]  # type: ignore[no-any-return]
        (first, table), *others = self.tables.items()
        result: Array = (table + self.outer).take(first.group_of[slots], axis=1)
        for grouping, table in others:
            result = result + table.take(grouping.group_of[slots], axis=1)
        if self.inner_range != (0, 0):
            result += self.inner[slots]
        return result


class Slots:
    """The inner symbols' values at each slot, and what follows from those alone."""

    def __init__(self, values: Mapping[Symbol, Array], dtype: Any) -> None:
        self.count, self.dtype = len(next(iter(values.values()))), dtype
        self._symbols = frozenset(values)
        self._evaluate = Evaluator({symbol: array.astype(dtype) for symbol, array in values.items()})
        self._parts: dict[Expr, _Parts] = {}
        self._groupings: dict[bytes, Grouping] = {}
        self._atom_groupings: dict[Atom, Grouping] = {}

    def is_inner(self, atom: Atom) -> bool:
        return all(part in self._symbols for part in (atom, *atom.inner) if isinstance(part, Symbol))

    def is_outer(self, atom: Atom) -> bool:
        return atom not in self._symbols and self._symbols.isdisjoint(atom.inner)

    def values(self, expr: Expr) -> Array:
        return np.broadcast_to(np.asarray(self._evaluate(expr), self.dtype), self.count)

    def parts(self, expr: Expr) -> _Parts:
        if expr not in self._parts:
            inner: dict[Monomial, int] = {}
            outer: dict[Monomial, int] = {}
            mixed: dict[Grouping, list[tuple[Monomial, int]]] = {}
            for monomial, coefficient in expr.terms.items():
                if all(map(self.is_inner, monomial)):
                    inner[monomial] = coefficient
                elif all(map(self.is_outer, monomial)):
                    outer[monomial] = coefficient
                else:
                    codes = [self.grouping(atom).group_of for atom in monomial if not self.is_outer(atom)]
                    mixed.setdefault(self._group_by(codes), []).append((monomial, coefficient))
            values = self.values(Expr(inner))
            ends = (int(values.min()), int(values.max())) if self.count else (0, 0)
            self._parts[expr] = _Parts(values, ends, Expr(outer), mixed)
        return self._parts[expr]

    def grouping(self, atom: Atom) -> Grouping:
        if atom not in self._atom_groupings:
            if self.is_inner(atom):
                keys = [self.values(atom.expr)]
            else:
                assert isinstance(atom, Operation)
                sides = self.parts(atom.left), self.parts(atom.right)
                keys = [side.inner for side in sides] + [g.group_of for side in sides for g in side.mixed]
            self._atom_groupings[atom] = self._group_by(keys)
        return self._atom_groupings[atom]

    def _group_by(self, keys: Iterable[Array]) -> Grouping:
        codes = np.zeros(self.count, np.intp)
        samples = codes[:1]
        for key in keys:
            if self.count and key.min() != key.max():
                ranks = np.unique(key, return_inverse=True)[1]
                _, samples, codes = np.unique(
                    codes * self.count + ranks, return_index=True, return_inverse=True
                )
        return self._groupings.setdefault(codes.tobytes(), Grouping(codes, samples))

    def mixed_atoms(self, expr: Expr) -> list[Operation]:
        """Those that depend on both block and slot, inner ones first."""
        operations = [atom for atom in expr.atoms if isinstance(atom, Operation)]
        return sorted((a for a in operations if not self.is_inner(a) and not self.is_outer(a)), key=by_key)

    def separates(self, expr: Expr) -> bool:
        """Whether the expression is a part for the block plus a part for the slot."""
        return all(len(grouping.samples) <= 1 for grouping in self.parts(expr).mixed)


class SplitEvaluator:
    """Evaluates at given slots in given blocks. `outer` holds each outer symbol as a column or a number."""

    def __init__(self, slots: Slots, outer: Evaluator) -> None:
        self._slots, self._outer = slots, outer
        self._tables: dict[Atom, Array] = {}

    def __call__(self, expr: Expr) -> Sum:
        parts = self._slots.parts(expr)
        outer = np.asarray(self._outer(parts.outer), self._slots.dtype).reshape(-1, 1)
        tables = {}
        for grouping, terms in parts.mixed.items():
            table: Any = sum(self._term(monomial, factor, grouping) for monomial, factor in terms)
            if len(grouping.samples) == 1:
                outer = outer + table
            else:
                tables[grouping] = table
        return Sum(outer, parts.inner, parts.inner_range, tables)

    def _term(self, monomial: Monomial, factor: int, grouping: Grouping) -> Array:
        product: Any = factor
        for atom in monomial:
            product = product * self._atom_at(atom, grouping)
        return np.atleast_2d(product)

    def _atom_at(self, atom: Atom, grouping: Grouping) -> Any:
        if self._slots.is_outer(atom):
            return self._outer(atom.expr)
        if self._slots.is_inner(atom):
            return self._slots.values(atom.expr)[grouping.samples]
        if atom not in self._tables:
            for part in self._slots.mixed_atoms(atom.expr):
                if part not in self._tables:
                    self._tables[part] = self._operate(part)
        own = self._slots.grouping(atom)
        table = self._tables[atom]
        return table if own is grouping else table.take(own.group_of[grouping.samples], axis=1)

    def _operate(self, atom: Operation) -> Array:
        samples = self._slots.grouping(atom).samples
        divisor = atom.right.constant
        right = self(atom.right).at(samples) if divisor is None else divisor
        return atom.apply(self(atom.left).at(samples), right)  # type: ignore[no-any-return]
