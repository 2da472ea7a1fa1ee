"""The labels of the program's values, in one round of the loops around them."""

from __future__ import annotations

import math

import numpy as np

from layoutalg.expr.assumptions import pinned_by
from layoutalg.expr.conditions import TRUE, Condition, select
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Expr, Substitution, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.meaning import computed
from layoutalg.verify.trusted.kernel.constants import Constants
from layoutalg.verify.trusted.kernel.labels.algebra import NO_NUMBER, Kind, Labels, groups
from layoutalg.verify.trusted.kernel.labels.choices import Choices
from layoutalg.verify.trusted.kernel.labels.columns import Columns
from layoutalg.verify.trusted.kernel.labels.counts import counted
from layoutalg.verify.trusted.kernel.labels.elements import Elements
from layoutalg.verify.trusted.kernel.labels.goal import Goal, Origins
from layoutalg.verify.trusted.kernel.labels.needs import Held, Ledger, Loaded, Stated
from layoutalg.verify.trusted.kernel.labels.sums import number_of
from layoutalg.verify.trusted.kernel.labels.terms import FLOATS
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.reals import Array

_MOST_COUNT, _MOST_HALF = 2**31 - 1, 65504
_WIDE = ("float32", "float64", "int32", "uint32", "int64", "uint64")


class Values:
    def __init__(self, model: Model, goal: Goal | None, coordinates: dict[ir.Access, Origins]) -> None:
        self._model, self._goal, self._coordinates = model, goal, coordinates
        self.labels = Labels(goal, model.budget)
        is_split = any(access.op == "update" for access in model.accesses)
        self.ledger = Ledger(
            model, [ZERO if is_split else length for length in (goal.lengths if goal else ())]
        )
        self.choices, self._columns = Choices(self.labels), Columns()
        if goal:
            self.labels.terms.has_doubles = "float64" in model.types
            self.labels.terms.known = pinned_by(model.assumptions)
            self.labels.terms.meant = Constants(self.labels.terms, model.program)
        self.tiles: dict[ir.Source, Array] = {}
        self.counters: dict[Symbol, Expr] = {}  # a number while an invariant is guessed
        self._elements: dict[tuple[int, ...], Elements] = {}
        self._counted: dict[Expr, dict[ir.Access, Origins]] = {}
        self._held: dict[tuple[ir.Value, tuple[int, ...]], Held] = {}

    def elements(self, lengths: tuple[int, ...]) -> Elements:
        self._model.budget.spend(10 + self._model.program.block * math.prod(lengths) / 200)
        if lengths not in self._elements:
            self._elements[lengths] = Elements(self._model.program.block, lengths)
        return self._elements[lengths]

    def forget(self) -> None:
        """For another round."""
        self._held.clear()

    def pass_load(self, load: ir.Access) -> None:
        if load in self._coordinates:
            self.ledger.passed[load] = self._coordinates[load]

    def settle(self) -> None:
        """What was needed outside any value."""
        labels = self.labels
        for need in labels.taken:
            self.ledger.take(need)
        for room in dict.fromkeys(labels.terms.counted):
            self.ledger.require("a count fits its type", room >= 0)
        labels.taken, labels.terms.counted = [], []

    def whole(self, value: ir.Value, lengths: tuple[int, ...], guard: Condition = TRUE) -> Array:
        """Its labels hold where the guard does."""
        if self._goal is None:
            return self.labels.unknown((1, *self.elements(lengths).shape))
        guard = guard if self._goal.masks else TRUE  # else it only makes claims longer
        is_mixed = any(isinstance(part, ir.Computed) for part in ir.parts_of(value))
        is_mixed |= isinstance(value, ir.Selected) and not self._zeroed(value, lengths)
        if is_mixed and self._model.program.is_compiled and len(lengths) == 1:
            return np.concatenate(
                [self._labels(x, (1,), guard) for x in self._columns.of(value, *lengths)], -1
            )
        return self._labels(value, lengths, guard)

    def _labels(self, value: ir.Value, lengths: tuple[int, ...], guard: Condition) -> Array:
        each, pending, held = self.elements(lengths), [value], self._held
        while pending:  # no recursion: an unrolled sum nests as deep as it has rounds
            top = pending[-1]
            if missing := [operand for operand in ir.operands_of(top) if (operand, lengths) not in held]:
                pending += missing
            elif (pending.pop(), lengths) not in held:
                held[top, lengths] = self._of(top, [held[x, lengths] for x in ir.operands_of(top)], each)
        labels = self.ledger.settle(held[value, lengths], each, guard)
        self.settle()
        return labels

    def _of(self, part: ir.Value, operands: list[Held], each: Elements) -> Held:
        labels, shape = self.labels, (1, *each.shape)
        if isinstance(part, ir.Selected):
            if (load := self._zeroed(part, each.lengths)) and not self._is_mask(part.condition, load):
                return self._loaded(load, part.condition)
            if not each.knows(part.condition) and (numbers := _whole_numbers(part)):
                return self._integer(select(part.condition, *numbers), "int32", each)
            return self.choices.chosen(part.condition, operands[0], operands[1], each)
        if isinstance(part, ir.Integer) and part.expr.has_index:
            return self._integer(part.expr, part.dtype, each)
        if isinstance(part, ir.Constant | ir.Integer):
            return Held(labels.everywhere(number_of(labels.terms, part), shape))
        if isinstance(part, ir.Register):
            source = part.source
            is_load = isinstance(source, ir.Access) and not source.buffer.is_lds
            tile = (
                self._loaded(source, TRUE)
                if isinstance(source, ir.Access) and is_load
                else Held(self.tiles[source])
            )
            return Held(
                tile.labels[:, :, np.ravel_multi_index([each(y)[0] for y in part.ys], source.lengths)],
                tile.needs,
            )
        if isinstance(part, ir.Converted) and (size := self._size_in(part)):
            fits = (size.expr <= _MOST_HALF) & (size.expr >= -_MOST_HALF) if part.dtype == "float16" else TRUE
            number = labels.everywhere(number_of(labels.terms, ir.Integer(size.expr, "float64")), shape)
            return Held(
                number, [Stated("a size fits the float that it is converted to", lambda _: (TRUE, fits))]
            )
        result = computed(part, [operand.labels for operand in operands], Evaluator({}), shape, labels)
        needs, labels.taken = labels.taken, []
        return Held(result, needs, [(operand, None) for operand in operands])

    def _size_in(self, part: ir.Converted) -> ir.Integer | None:
        """Compiled code claims that each size fits its integer type."""
        inner = part.operand
        if isinstance(inner, ir.Integer) and self._model.program.is_compiled and part.dtype in FLOATS:
            return inner if inner.dtype in _WIDE and not inner.expr.has_index else None
        return None

    def _integer(self, number: Expr, dtype: str, each: Elements) -> Held:
        labels = self.labels
        if not each.knows(number):
            is_over = number.symbols.isdisjoint(self.counters)  # then later loads are none of its business
            loads = (
                self._counted.setdefault(number, dict(self.ledger.passed)) if is_over else self.ledger.passed
            )
            held = counted(self._model, labels, loads, self.counters, number, each)
            return Held(labels.convert(held.labels, dtype), held.needs)
        result = labels.unknown((1, *each.shape))
        for (value,), where in groups(each(number)[None]):
            result[where] = labels.everywhere(labels.terms.number(value, dtype), ())
        return Held(result)

    def _zeroed(self, part: ir.Value, lengths: tuple[int, ...]) -> ir.Access | None:
        """The load, if this is all of one from an argument with some elements replaced by 0."""
        match part:
            case ir.Selected(kept, (ir.Register(ir.Access() as load, ys), ir.Constant(0))):
                known = {*self._model.symbols, *load.ys, *(symbol for symbol, _ in self._model.ranges(load))}
                is_whole = load.lengths == lengths and ys == ir.Register.of(load).ys
                return load if is_whole and kept.symbols <= known and not load.buffer.is_lds else None
        return None

    def _is_mask(self, condition: Condition, load: ir.Access) -> bool:
        """Whether it compares the load's places along a masked axis and another, as `j <= i` does."""
        goal, place = self._goal, self._coordinates.get(load)
        if goal is None or place is None:
            return False
        for axis, mask in goal.masks.items():
            others = [(place[n], goal.lengths[n]) for n in goal.axes_of(mask) - {axis}]
            rows = [
                (c.symbols - {ir.THREAD, *load.ys}, length.symbols) for c, length in others if c is not None
            ]
            if any(
                test.symbols & own and not test.symbols & ends
                for test in condition.literals()
                for own, ends in rows
            ):
                return True
        return False

    def _loaded(self, load: ir.Access, kept: Condition) -> Held:
        each, labels, name = self.elements(load.lengths), self.labels, load.buffer.name
        tile = labels.unknown((1, *each.shape))
        if self._goal is None or load not in self._coordinates:
            return Held(tile)
        if (load, "places") not in self._model.cache:
            self._model.cache[load, "places"] = [
                c is not None and each.split(c) for c in self._coordinates[load]
            ]
        places, now = self._model.cache[load, "places"], Substitution(self.counters)
        for axis, place in enumerate(places):
            tile["at"][..., axis] = place[1] if place else 0
        uses = self._goal.operands[name].uses
        padded = {(name if uses(self._goal.axes[a]) else NO_NUMBER, a) for a in labels.bases if places[a]}
        origins = tuple(now(place[0]) if place else None for place in places)
        kind = Kind(labels.terms.input(name, 0, load.buffer.dtype), origins, frozenset(padded))
        return Held(labels.made(kind, tile["at"]), [Loaded(load, kept)])


def _whole_numbers(choice: ir.Selected) -> tuple[Expr, Expr] | None:
    """A compiler writes a count of 2 or 0 as a choice between those floats."""
    numbers = [x.value for x in choice.operands if isinstance(x, ir.Constant) and x.dtype in _WIDE]
    are_counts = len(numbers) == 2 and all(0 <= n <= _MOST_COUNT and n == int(n) for n in numbers)
    return (as_expr(int(numbers[0])), as_expr(int(numbers[1]))) if are_counts else None
