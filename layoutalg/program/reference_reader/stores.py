"""What a block of statements writes, with the stores to one cell merged into one."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import Condition, all_of, any_of, equal, within
from layoutalg.expr.polynomials import divide, weight
from layoutalg.expr.terms import Expr, Symbol, entries_in, total
from layoutalg.program import ir
from layoutalg.program.reference_reader.formulas import Formulas
from layoutalg.program.reference_reader.signs import as_when, is_certain, outer_atoms, solved
from layoutalg.program.reference_reader.source import at

MAX_STORES = 64


@dataclass(frozen=True, eq=False)
class Store:
    """For each index of the box, the cell becomes `value`, in which an input from `buffer` is the cell."""

    buffer: ir.Buffer
    box: Mapping[Symbol, Expr]  # the loops that have ended, and their lengths
    write: Expr
    value: ir.Value
    line: int
    is_partial: bool = False  # only one branch of an `if` makes it

    @property
    def old(self) -> ir.Value:
        return ir.Input(self.buffer, self.write)

    def aligned(self, other: Store, formulas: Formulas) -> ir.Value | None:
        """The other's value in this one's indices, if they write the same cells."""
        if self.buffer is not other.buffer or len(self.box) != len(other.box):
            return None
        renaming = {theirs: ours.expr for ours, theirs in zip(self._by_stride(), other._by_stride())}
        lengths = [[store.box[index] for index in store._by_stride()] for store in (self, other)]
        is_same = lengths[0] == lengths[1] and other.write.substitute(renaming) == self.write
        return formulas.substituted(other.value, renaming) if is_same else None

    def _stride(self, index: Symbol) -> Expr:
        return divide(self.write, index.expr)[0]

    def _by_stride(self) -> list[Symbol]:
        return sorted(self.box, key=lambda i: (weight(self._stride(i)), self.box[i].key), reverse=True)

    def is_injective(self, assumed: Condition) -> bool:
        """Shown if each stride in turn steps over all that the remaining indices span."""
        given, spans = assumed & all_of(length > 0 for length in self.box.values()), {}
        for index, length in self.box.items():
            stride = self._stride(index)
            spans[index] = stride if is_certain(stride >= 0, given) else -stride, length - 1
        rest = self.write - total(index.expr * self._stride(index) for index in self.box)
        if rest.has_index or any(s.has_index or not is_certain(s >= 0, given) for s, _ in spans.values()):
            return False
        while spans:
            whole = total(stride * last for stride, last in spans.values())
            outer = (i for i, (s, last) in spans.items() if is_certain(s > whole - s * last, given))
            if not spans.pop(next(outer, ir.THREAD), None):
                return False
        return True

    def meets(self, other: Store) -> Condition:
        """That two different writes go to one cell, whatever the free strides and the tables hold."""
        twins = {index: Symbol.index(f"{index.name}'").expr for index in other.box}
        lengths = {index.expr: length for index, length in self.box.items()}
        lengths |= {twins[index]: length for index, length in other.box.items()}
        bound = frozenset().union(*(index.atoms | length.atoms for index, length in lengths.items()))
        gaps = [self.write - other.write.substitute(twins)]
        for atom in outer_atoms(gaps[0]):
            if atom not in bound and (isinstance(atom, Symbol) or entries_in([atom])):
                gaps = [part for gap in gaps for part in divide(gap, atom.expr) if part.terms]
        differ = other is not self or any_of(~equal(index.expr, twin) for index, twin in twins.items())
        return all_of([differ, *(equal(gap, 0) for gap in gaps), *map(within, lengths, lengths.values())])


def append(stores: list[Store], new: Store, formulas: Formulas) -> None:
    for place, earlier in enumerate(stores):
        if before := new.aligned(earlier, formulas):
            value = formulas.substituted(new.value, {}, lambda x: before if x.buffer is new.buffer else None)
            is_partial = new.is_partial and earlier.is_partial
            stores[place] = replace(new, value=value, is_partial=is_partial)
            return
    stores.append(new)
    limits.require_at_most(len(stores), MAX_STORES, "stores to different cells")


def either(holds: Condition, then: list[Store], otherwise: list[Store], formulas: Formulas) -> list[Store]:
    """The stores of an `if`, from those of its branches."""
    merged, left = [], list(otherwise)
    for store in then:
        twin, value = next(((o, v) for o in left if (v := store.aligned(o, formulas))), (None, store.old))
        left = [other for other in left if other is not twin]
        merged.append(
            replace(
                store,
                value=ir.Selected(holds, (store.value, value)),
                is_partial=store.is_partial or not twin or twin.is_partial,
            )
        )
    return merged + [replace(s, value=ir.Selected(holds, (s.old, s.value)), is_partial=True) for s in left]


def require_separate(stores: Sequence[Store], assumed: Condition, budget: Budget) -> None:
    """A later assumption may keep the rows of `out[m * ld + n]` apart, so that is left to the prover."""
    for first, second in itertools.combinations_with_replacement(stores, 2):
        if first.buffer is not second.buffer or (first is second and first.is_injective(assumed)):
            continue
        if not isinstance(answer := solved(assumed & first.meets(second), budget), str):
            also = f"that line {first.line} writes too" if first is not second else "twice"
            with at(second.line):
                raise LayoutError(
                    f"this writes a cell of {first.buffer.name} {also}{as_when(answer)}; write each cell "
                    "under one set of loops and one index, or rule that out by an assertion"
                )
