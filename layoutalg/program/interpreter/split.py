"""Index expressions over (block, slot), evaluated without visiting every pair.

Block ids and loop counters are *outer* symbols; the thread and its Y index are *inner* ones. An expression
is an inner part, computed once, plus small tables. A term such as `(128*block + row) // Wo` sees the slots
only through `row`, so it is computed for each distinct row and not for each slot.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from operator import add, mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg.expr.conditions import RELATIONS, Literal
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
    """An expression's value in some blocks: `outer[block] + inner[slot] + each table[group, block]`.

    Blocks run along a table's rows, so that spreading it over the slots copies whole rows.
    """

    outer: Array  # of length 1 if it is the same in all blocks
    inner: Array
    inner_range: tuple[int, int]
    tables: dict[Grouping, Array]

    def bounds(self) -> tuple[Array, Array]:
        """For each block, bounds on the values in it. They are exact if there is no table."""
        low, high = (self.outer + end for end in self.inner_range)
        for table in self.tables.values():
            low, high = low + table.min(axis=0), high + table.max(axis=0)
        return low, high

    def table(self, grouping: Grouping | None) -> Array:
        """The values as [group, block], or with no grouping as [slot, block]."""
        inner = self.inner[grouping.samples if grouping else slice(None), None]
        if not self.tables:
            return inner + self.outer
        (own, first), *others = self.tables.items()
        total = _spread(first + self.outer, own, grouping)  # a new array, so the rest is added in place
        for own, table in others:
            part = _spread(table, own, grouping)
            total = np.add(total, part, out=total if total.shape[1] >= part.shape[1] else None)
        if self.inner_range != (0, 0):
            total += inner
        return total

    def satisfies(self, relation: str) -> Any:
        """True if the bounds show that it holds everywhere, else an array like `at_slots`."""
        if relation != ">=":
            return RELATIONS[relation](self.at_slots())
        low, high = self.bounds()
        if low.min() >= 0:
            return True
        # A part may wrap in the narrow type, but the total fits, and so comes out right.
        narrow = np.min_scalar_type(min(int(low.min()), -1 - int(high.max())))
        tables = {grouping: table.astype(narrow) for grouping, table in self.tables.items()}
        return (
            Sum(self.outer.astype(narrow), self.inner.astype(narrow), self.inner_range, tables).at_slots()
            >= 0
        )

    def at_slots(self) -> Array:
        """The values, shaped (blocks or 1, slots)."""
        return self.table(None).T


def _spread(table: Array, own: Grouping, finer: Grouping | None) -> Array:
    if own is finer:
        return table
    return table.take(own.group_of[finer.samples] if finer else own.group_of, axis=0)


class Slots:
    """The inner symbols' values at each slot, and what follows from those alone."""

    def __init__(self, values: Mapping[Symbol, Array], dtype: Any) -> None:
        self.count, self.dtype = len(next(iter(values.values()))), dtype
        self._symbols = frozenset(values)
        self._evaluate = Evaluator({symbol: array.astype(dtype) for symbol, array in values.items()})
        self._parts: dict[Expr, _Parts] = {}
        self._groupings: dict[bytes, Grouping] = {}
        self._by_keys: dict[frozenset[bytes], Grouping] = {}
        self._atom_groupings: dict[Atom, Grouping] = {}
        self.is_inner, self.is_outer = cache(self._is_inner), cache(self._is_outer)
        self.mixed_atoms = cache(self._mixed_atoms)

    def _is_inner(self, atom: Atom) -> bool:
        return atom.expr.symbols <= self._symbols

    def _is_outer(self, atom: Atom) -> bool:
        return atom.expr.symbols.isdisjoint(self._symbols)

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
                    each = [self.grouping(atom) for atom in monomial if not self.is_outer(atom)]
                    joint = each[0] if len(each) == 1 else self.group_by(own.group_of for own in each)
                    mixed.setdefault(joint, []).append((monomial, coefficient))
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
                keys = self.value_keys(atom.left) + self.value_keys(atom.right)
            self._atom_groupings[atom] = self.group_by(keys)
        return self._atom_groupings[atom]

    def mixed_keys(self, expr: Expr) -> list[Array]:
        """Between slots that agree in these, the expression differs by the same amount in every block."""
        return [grouping.group_of for grouping in self.parts(expr).mixed]

    def value_keys(self, expr: Expr) -> list[Array]:
        """At slots that agree in these, the expression has the same value."""
        return [self.parts(expr).inner, *self.mixed_keys(expr)]

    def test_keys(self, test: Literal) -> list[Array]:
        """At slots that agree in these, the test has the same outcome."""
        parts = self.parts(test.expr)
        factors = [*parts.outer.terms.values(), *(c for terms in parts.mixed.values() for _, c in terms)]
        if test.relation == ">=" and factors:  # g*a + b >= 0 exactly if a + b // g >= 0
            return [parts.inner // math.gcd(*factors), *self.mixed_keys(test.expr)]
        return self.value_keys(test.expr)

    def group_by(self, keys: Iterable[Array]) -> Grouping:
        """The coarsest grouping that keeps apart slots that differ in a key."""
        varying = {key.tobytes(): key for key in keys if self.count and key.min() != key.max()}
        name = frozenset(varying)
        if name not in self._by_keys:
            codes, samples = np.zeros(self.count, np.intp), np.zeros(min(self.count, 1), np.intp)
            if varying:
                stacked = np.stack(list(varying.values()))
                order = np.lexsort(stacked)
                is_first = np.append(True, np.diff(stacked[:, order]).any(axis=0))
                codes[order], samples = np.cumsum(is_first) - 1, order[is_first]
            self._by_keys[name] = self._groupings.setdefault(codes.tobytes(), Grouping(codes, samples))
        return self._by_keys[name]

    def _mixed_atoms(self, atom: Atom) -> list[Operation]:
        """This atom and those in it that depend on both block and slot, the innermost first."""
        operations = [part for part in (atom, *atom.inner) if isinstance(part, Operation)]
        return sorted((a for a in operations if not self.is_inner(a) and not self.is_outer(a)), key=by_key)

    def separates(self, expr: Expr) -> bool:
        """Whether the expression is a part for the block plus a part for the slot."""
        return all(len(grouping.samples) <= 1 for grouping in self.parts(expr).mixed)


class SplitEvaluator:
    """Evaluates at given slots in given blocks. `outer` holds each outer symbol as an array or a number."""

    def __init__(self, slots: Slots, outer: Evaluator) -> None:
        self._slots, self._outer = slots, outer
        self._tables: dict[Atom, Array] = {}
        self._sums: dict[Expr, Sum] = {}

    def __call__(self, expr: Expr) -> Sum:
        if expr not in self._sums:
            parts = self._slots.parts(expr)
            outer = np.asarray(self._outer(parts.outer), self._slots.dtype).reshape(-1)
            tables = {}
            for grouping, terms in parts.mixed.items():
                table = reduce(add, (self._term(monomial, factor, grouping) for monomial, factor in terms))
                if len(grouping.samples) == 1:
                    outer = outer + table[0]
                else:
                    tables[grouping] = table
            self._sums[expr] = Sum(outer, parts.inner, parts.inner_range, tables)
        return self._sums[expr]

    def _term(self, monomial: Monomial, factor: int, grouping: Grouping) -> Array:
        product: Array = reduce(mul, (self._atom_at(atom, grouping) for atom in monomial))
        return product if factor == 1 else product * factor

    def _atom_at(self, atom: Atom, grouping: Grouping) -> Any:
        if self._slots.is_outer(atom):
            return self._outer(atom.expr)
        if self._slots.is_inner(atom):
            return self._slots.values(atom.expr)[grouping.samples, None]
        for part in self._slots.mixed_atoms(atom):
            if part not in self._tables:
                self._tables[part] = self._operate(part)
        return _spread(self._tables[atom], self._slots.grouping(atom), grouping)

    def _operate(self, atom: Operation) -> Array:
        grouping, divisor = self._slots.grouping(atom), atom.right.constant
        right = self(atom.right).table(grouping) if divisor is None else divisor
        result: Array = atom.apply(self(atom.left).table(grouping), right)
        return result
