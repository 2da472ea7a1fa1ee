"""What a block of statements writes, with the stores to one cell merged into one."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition, all_of, equal, within
from layoutalg.expr.polynomials import divide, weight
from layoutalg.expr.terms import ZERO, Expr, Symbol
from layoutalg.program import ir
from layoutalg.program.reference_reader.formulas import Formulas, inputs_of
from layoutalg.program.reference_reader.signs import is_certain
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
    must_be_apart: bool = False  # the value holds only if no two indices write the same cell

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

    def _writes(self, offset: Expr) -> Condition:
        """A condition under which some index writes there. The index is guessed by long division."""
        rest, guess = offset - self.write.substitute(dict.fromkeys(self.box, 0)), {}
        for index in self._by_stride():
            stride = self._stride(index)
            is_known = stride.constant is not None and rest.constant is not None
            guess[index] = rest // stride if is_known or not stride.terms else divide(rest, stride)[0]
            rest -= guess[index] * stride
        inside = all_of(within(guess[index], length) for index, length in self.box.items())
        return inside & equal(self.write.substitute(guess), offset)

    def overwrites(self, other: Store, assumed: Condition) -> bool:
        """Whether the other's first or last cell is sure to be one of these."""
        corners = dict.fromkeys(other.box, ZERO), {index: length - 1 for index, length in other.box.items()}
        both_run = all_of(length > 0 for length in (*self.box.values(), *other.box.values()))
        return not is_certain(~both_run, assumed) and any(
            is_certain(self._writes(other.write.substitute(corner)), assumed & both_run) for corner in corners
        )


def append(stores: list[Store], new: Store, formulas: Formulas) -> None:
    for place, earlier in enumerate(stores):
        if before := new.aligned(earlier, formulas):
            value = formulas.substituted(new.value, {}, lambda x: before if x.buffer is new.buffer else None)
            reads_old = new.buffer in inputs_of(new.value)
            apart = new.must_be_apart or (reads_old and (earlier.must_be_apart or bool(new.box)))
            stores[place] = replace(
                new, value=value, is_partial=new.is_partial and earlier.is_partial, must_be_apart=apart
            )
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
                must_be_apart=store.must_be_apart or bool(twin and twin.must_be_apart),
            )
        )
    return merged + [replace(s, value=ir.Selected(holds, (s.old, s.value)), is_partial=True) for s in left]


def require_separate(stores: Sequence[Store], assumed: Condition) -> None:
    """Refuses the overlaps that are plain to see. The prover finds any other."""
    for first, second in itertools.combinations(stores, 2):
        if first.buffer is second.buffer and (
            first.overwrites(second, assumed) or second.overwrites(first, assumed)
        ):
            with at(second.line):
                raise LayoutError(
                    f"this writes cells of {first.buffer.name} that line {first.line} writes too; give both "
                    "the same loops and index, or write each cell once"
                )
