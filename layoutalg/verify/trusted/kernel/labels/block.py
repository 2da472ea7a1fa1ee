"""Following one block, of any id and for all sizes. Loops are taken by induction on their counter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from layoutalg.expr.conditions import TRUE, Condition
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Expr, Substitution, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer, computed, defined
from layoutalg.verify.trusted.claims import Variable
from layoutalg.verify.trusted.kernel.labels.algebra import UNKNOWN, Kind, Labels, Origins
from layoutalg.verify.trusted.kernel.labels.elements import Elements
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed
from layoutalg.verify.trusted.kernel.labels.shared import Shared
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.order import is_never_negative
from layoutalg.verify.trusted.kernel.reals import Array

_MOST_TRIES = 8
State = dict[Any, Array]  # the labels of each carried tile, and of each LDS as each of its types


class Mask(NamedTuple):
    """Labels passed through a condition. It must hold wherever they say something, or else only there."""

    ranges: tuple[Variable, ...]
    coordinates: Origins
    condition: Condition
    only_there: bool


class Block:
    """Afterwards LDS has no race and is written first, and `stored` holds the labels of each store.

    That is so if every barrier is reached, the `loads` are what their labels say, the `masks` are as they
    must be, and no count of a loop is negative.
    """

    def __init__(self, model: Model, goal: Goal | None, coordinates: dict[ir.Access, Origins]) -> None:
        self._model, self._program, self._goal, self._coordinates = model, model.program, goal, coordinates
        self.labels = Labels(goal, model.budget)
        self.loads: dict[tuple[ir.Access, Condition], None] = {}  # each with where it is not replaced by 0
        self.masks: list[Mask] = []
        self.stored: dict[ir.Access, Array] = {}
        self.unwritten: ir.Access | None = None  # a load of LDS that may come before any store
        self._tiles: dict[ir.Source, Array] = {}
        self._elements: dict[tuple[int, ...], Elements] = {}
        self._ranges = model.ranges_in(())
        self._counters: dict[Symbol, Expr] = {}  # a number while an invariant is guessed
        self._lds: dict[str, Shared] = {}
        for buffer in (buffer for buffer in self._program.buffers if buffer.is_lds):
            if dtypes := {a.buffer.dtype for a in model.accesses if a.buffer.name == buffer.name}:
                self._lds[buffer.name] = Shared.empty(buffer, dtypes, self.labels)

    def elements(self, lengths: tuple[int, ...]) -> Elements:
        self._model.budget.spend(10 + self._program.block * math.prod(lengths) / 200)
        if lengths not in self._elements:
            self._elements[lengths] = Elements(self._program.block, lengths)
        return self._elements[lengths]

    def run(self, body: Sequence[ir.Statement]) -> None:
        for step in body:
            if isinstance(step, ir.Loop):
                self._loop(step)
            elif isinstance(step, ir.Barrier):
                self._lds = {name: shared.after_barrier() for name, shared in self._lds.items()}
            elif isinstance(step, ir.Access) and step.buffer.is_lds:
                self._use_lds(step)
            elif isinstance(step, ir.Access) and step.value is not None:
                self.stored[step] = self._whole(step.value, step.lengths)[0]
            elif isinstance(step, ir.Shuffle) and not self.elements(step.lengths).knows(step.lane):
                self._tiles[step] = self.labels.unknown((1, *self.elements(step.lengths).shape))
            elif isinstance(step, ir.Assign | ir.Shuffle | ir.MatrixMultiply):
                threads = Evaluator({ir.THREAD: np.arange(self._program.block).astype(object)})
                self._tiles |= defined(step, self._whole, threads, self._program, self.labels)

    def _whole(self, value: ir.Value, lengths: tuple[int, ...]) -> Array:
        each, shape = self.elements(lengths), (1, self._program.block, math.prod(lengths))
        zeroed = {load for part in ir.parts_of(value) if (load := self._zeroed(part, lengths))}

        def combine(part: ir.Value, operands: list[Array]) -> Array:
            if isinstance(part, ir.Selected) and (load := self._zeroed(part, lengths)):
                return self._loaded(load, part.condition)
            if isinstance(part, ir.Selected):
                return self._selected(part.condition, operands[0], operands[1], each)
            if isinstance(part, ir.Constant | ir.Integer):
                return self.labels.everywhere(self.labels.number_of(part), shape)
            if not isinstance(part, ir.Register):
                return computed(part, operands, Evaluator({}), shape, self.labels)
            if part.source in zeroed:  # the claims are about what is left of it
                return self.labels.unknown(shape)
            is_load = isinstance(part.source, ir.Access) and not part.source.buffer.is_lds
            tile = self._loaded(part.source, TRUE) if is_load else self._tiles[part.source]
            return tile[:, :, np.ravel_multi_index([each(y)[0] for y in part.ys], part.source.lengths)]

        return ir.fold(value, combine)

    def _zeroed(self, part: ir.Value, lengths: tuple[int, ...]) -> ir.Access | None:
        """The load, if this is all of one from an argument with some elements replaced by 0."""
        match part:
            case ir.Selected(kept, (ir.Register(ir.Access() as load, ys), ir.Constant(0))):
                known = {*self._model.symbols, *load.ys, *(symbol for symbol, _ in self._model.ranges(load))}
                is_whole = load.lengths == lengths and ys == ir.Register.of(load).ys
                return load if is_whole and kept.symbols <= known and not load.buffer.is_lds else None
        return None

    def _loaded(self, load: Any, kept: Condition) -> Array:
        each = self.elements(load.lengths)
        if load not in self._coordinates:
            return self.labels.unknown((1, *each.shape))
        self.loads[load, kept] = None
        parts = [(None, each(ZERO)) if c is None else each.split(c) for c in self._coordinates[load]]
        now = Substitution(self._counters)
        origins = tuple(None if origin is None else now(origin) for origin, _ in parts)
        term = self.labels.reals.input(load.buffer.name, 0, load.buffer.dtype)
        return self.labels.made(Kind(term, origins), np.stack([at for _, at in parts], -1)[None])

    def _selected(self, condition: Condition, first: Array, second: Array, each: Elements) -> Array:
        if each.knows(condition):
            return np.where(each.holds(condition)[0], first, second)
        for labels, test in ((first, condition), (second, ~condition)):
            has_place = any(origin is not None for origin in self.labels.kinds[labels["kind"].max()].origins)
            if has_place and self._passes(labels[0], test, each):
                return labels
        return np.where(first == second, first, self.labels.unknown(()))

    def _passes(self, labels: Array, condition: Condition, each: Elements, only_there: bool = False) -> bool:
        """Notes a mask, if the labels are of one kind."""
        number = labels["kind"].max()
        if number == UNKNOWN or (labels["kind"] != number).any():
            return False
        origins = enumerate(self.labels.kinds[number].origins)
        coordinates = tuple(None if x is None else x + each.fitted(labels["at"][..., n]) for n, x in origins)
        ys = (Variable(y, as_expr(length)) for y, length in zip(each.ys, each.lengths))
        self.masks.append(Mask((*self._ranges, *ys), coordinates, condition, only_there))
        return True

    def _use_lds(self, access: ir.Access) -> None:
        each, name = self.elements(access.lengths), access.buffer.name
        if (access, "lds") not in self._model.cache:
            element = Transfer.at(access, [y.expr for y in each.ys])
            if access.is_async or access.op == "update" or not each.knows(element.address):
                raise NotFollowed(
                    f"the {access.op} at {access.place} is not plain, or not at a fixed place in LDS"
                )
            self._model.cache[access, "lds"] = each(element.address), *each.holds(element.takes_effect)
        addresses, moved, mask = self._model.cache[access, "lds"]
        threads = np.nonzero(moved)[0]
        if access.value is not None:
            tile = self._whole(access.value, access.lengths)[0]
            if mask is not TRUE and not self._passes(tile, mask, each):
                tile = self.labels.unknown(each.shape)
            self._lds[name] = self._lds[name].stored(
                access, addresses[moved], threads, tile[moved], mask is TRUE
            )
            return
        tile = self.labels.unknown(each.shape)
        self._lds[name], tile[moved], is_written = self._lds[name].loaded(access, addresses[moved], threads)
        # A cell whose label says something was written, since its store's mask lets that through.
        if not is_written and not self._passes(tile, mask, each, only_there=True):
            self.unwritten = access
        if mask is not TRUE and not self._passes(tile, mask, each):
            tile = self.labels.unknown(each.shape)
        self._tiles[access] = tile[None]

    def _state(self, pairs: Sequence[tuple[ir.Carried, ir.Value]]) -> State:
        typed = {(name, dtype): each for name, lds in self._lds.items() for dtype, each in lds.labels.items()}
        return {tile: self._whole(value, tile.lengths) for tile, value in pairs} | typed

    def _enter(self, state: State, lds: dict[str, Shared]) -> None:
        self._tiles |= {tile: labels for tile, labels in state.items() if isinstance(tile, ir.Carried)}
        self._lds = {
            n: replace(each, labels={t: state[n, t] for t in each.labels}) for n, each in lds.items()
        }

    def _round(self, loop: ir.Loop, counter: Expr, state: State, lds: dict[str, Shared]) -> State:
        outer = self._ranges, self._counters
        self._ranges = (*self._ranges, Variable(loop.counter, as_expr(loop.count)))
        self._counters = self._counters | {loop.counter: counter}
        self._enter(state, lds)
        self.run(loop.body)
        state = self._state(loop.carried)
        self._ranges, self._counters = outer
        return state

    def _loop(self, loop: ir.Loop) -> None:
        """The invariant is guessed from two rounds, and weakened until it holds at 0 and goes on holding."""
        counter, entry, lds = (
            loop.counter.expr,
            self._state([(t, t.initial) for t, _ in loop.carried]),
            self._lds,
        )
        noted = len(self.masks), self.unwritten

        def at(state: State, value: Expr) -> State:
            return {
                key: self.labels.substituted(each, Substitution({loop.counter: value}))
                for key, each in state.items()
            }

        def where_same(state: State, wanted: State, found: State) -> State:
            return {
                key: np.where(wanted[key] == found[key], each, self.labels.unknown(()))
                for key, each in state.items()
            }

        first = self._round(loop, ZERO, entry, lds)
        lds = {name: each.or_used_as(self._lds[name]) for name, each in lds.items()}
        second = self._round(loop, ZERO + 1, first, lds)
        guess = {key: self.labels.extrapolated(first[key], second[key], counter - 1) for key in entry}
        invariant = where_same(guess, at(guess, ZERO), entry)
        for _ in range(_MOST_TRIES):
            del self.masks[noted[0] :]
            self.unwritten = noted[1]
            after = self._round(loop, counter, invariant, lds)
            weaker = where_same(invariant, at(invariant, counter + 1), after)
            wider = {name: each.or_used_as(self._lds[name]) for name, each in lds.items()}
            is_kept = all(np.array_equal(weaker[key], invariant[key]) for key in entry)
            if is_kept and all(wider[name].is_used_as(lds[name]) for name in lds):
                break
            invariant, lds = weaker, wider
        else:
            raise NotFollowed(f"no invariant was found for the loop at {loop.place}")
        if is_never_negative(as_expr(loop.count) - 1):  # then it ends with a round
            self._enter(at(after, as_expr(loop.count) - 1), self._lds)
        else:
            self._enter(at(invariant, as_expr(loop.count)), lds)
