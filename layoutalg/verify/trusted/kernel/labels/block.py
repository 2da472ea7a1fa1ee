"""Following one block, of any id and for all sizes. Loops are taken by induction on their counter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from layoutalg.expr.conditions import TRUE, Condition, Literal, all_of, at_least, conjuncts
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Expr, Substitution, as_expr
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer, defined
from layoutalg.program.rewrite import values_of
from layoutalg.verify.trusted.claims import Variable
from layoutalg.verify.trusted.kernel.labels import invariants
from layoutalg.verify.trusted.kernel.labels.elements import Elements, is_uniform
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.shared import Shared
from layoutalg.verify.trusted.kernel.labels.values import Values
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.order import is_never_negative
from layoutalg.verify.trusted.kernel.reals import Array

_MOST_TRIES = 8
State = dict[Any, Array]  # the labels of each carried tile, and of each LDS as each of its types
Pairs = Sequence[tuple[ir.Carried, ir.Value]]


class Block:
    """Afterwards LDS has no race and is written first, and `stored` holds the labels of each store.

    That is so if the ledger's needs are met, no count of a loop is negative, and every thread reaches every
    barrier. With `may_skip`, a whole block may skip one.
    """

    def __init__(
        self, model: Model, goal: Goal | None, coordinates: dict[ir.Access, Origins], may_skip: bool = False
    ) -> None:
        self._model, self._program, self._has_goal, self._may_skip = (
            model,
            model.program,
            bool(goal),
            may_skip,
        )
        self.values = Values(model, goal, coordinates)
        self.labels, self.ledger = self.values.labels, self.values.ledger
        self.stored: dict[ir.Access, Array] = {}
        self.unwritten: ir.Access | None = None  # a load of LDS that may come before any store
        self._live = _live_tiles(model) if goal else set()
        self._entered: frozenset[Condition] = frozenset()  # the block's branches around the statement at hand
        self._lds: dict[str, Shared] = {}
        for buffer in (buffer for buffer in self._program.buffers if buffer.is_lds):
            if dtypes := {a.buffer.dtype for a in model.accesses if a.buffer.name == buffer.name}:
                self._lds[buffer.name] = Shared.empty(buffer, dtypes, self.labels)

    def run(self, body: Sequence[ir.Statement]) -> None:
        place = 0
        while place < len(body):
            if not (tests := self._branches(body[place])):
                self._step(body[place])
                place += 1
                continue
            ends = (n for n in range(place, len(body)) if tests[0] not in (self._branches(body[n]) or ()))
            end = next((n for n in ends if self._branches(body[n]) is not None), len(body))
            self._branch(tests[0], body[place:end])
            place = end

    def _branches(self, step: ir.Statement) -> list[Condition] | None:
        """The tests by which a whole block skips the statement. None if it has no bearing on LDS."""
        if not self._may_skip:
            return None
        if isinstance(step, ir.Loop):
            inner = [tests for each in step.body if (tests := self._branches(each)) is not None]
            shared = [test for tests in inner[:1] for test in tests if all(test in each for each in inner)]
            return [test for test in shared if step.counter not in test.symbols] if inner else None
        if isinstance(step, ir.Barrier | ir.Wait) or (isinstance(step, ir.Access) and step.buffer.is_lds):
            return [test for test in conjuncts(step.guard) if is_uniform(test) and test not in self._entered]
        return None

    def _branch(self, test: Condition, body: Sequence[ir.Statement]) -> None:
        """Each access claims that its guard lets its labels through, so those stand either way."""
        before, entered, self._entered = self._lds, self._entered, self._entered | {test}
        self.run(body)
        self._entered = entered
        self._lds = {
            name: replace(each.or_used_as(before[name]), is_written=before[name].is_written)
            for name, each in self._lds.items()
        }

    def _is_sure(self, condition: Condition) -> bool:
        return self._entered.issuperset(conjuncts(condition))

    def _step(self, step: ir.Statement) -> None:
        values = self.values
        if isinstance(step, ir.Loop):
            self._loop(step)
        elif isinstance(step, ir.Barrier) and (not self._may_skip or self._is_sure(step.guard)):
            self._lds = {name: shared.after_barrier(step.is_bare) for name, shared in self._lds.items()}
        elif isinstance(step, ir.Wait) and self._is_sure(step.guard):
            self._lds = {name: shared.after_wait(step.count) for name, shared in self._lds.items()}
        elif isinstance(step, ir.Access) and step.buffer.is_lds:
            self._use_lds(step)
        elif isinstance(step, ir.Access) and step.value is not None:
            self.stored[step] = values.whole(step.value, step.lengths, step.guard)[0]
        elif isinstance(step, ir.Access):
            values.pass_load(step)
        elif isinstance(step, ir.Assign | ir.Shuffle | ir.MatrixMultiply) and step in self._live:
            if isinstance(step, ir.Shuffle) and not values.elements(step.lengths).knows(step.lane):
                values.tiles[step] = self.labels.unknown((1, *values.elements(step.lengths).shape))
                return
            threads = Evaluator({ir.THREAD: np.arange(self._program.block).astype(object)})
            values.tiles |= defined(step, values.whole, threads, self._program, self.labels)
            values.settle()

    def _passes(self, tile: Array, mask: Condition, each: Elements, only_there: bool = False) -> bool:
        mask = mask if only_there else all_of(_without(mask, self.ledger.given))
        if mask is TRUE and not only_there:
            return True
        if need := self.values.choices.passing(tile, mask, each, only_there):
            self.ledger.state(need._replace(variables=(*each.variables, *need.variables)))
        return need is not None

    def _use_lds(self, access: ir.Access) -> None:
        each, name = self.values.elements(access.lengths), access.buffer.name
        if (access, "lds") not in self._model.cache:
            element = Transfer.at(access, [y.expr for y in each.ys])
            if access.op == "update" or not each.knows(element.address):
                raise NotFollowed(
                    f"the {access.op} at {access.place} is not plain, or not at a fixed place in LDS"
                )
            self._model.cache[access, "lds"] = each(element.address), *each.holds(element.takes_effect)
        addresses, moved, mask = self._model.cache[access, "lds"]
        threads = np.nonzero(moved)[0]
        if access.value is not None:
            tile = self.values.whole(access.value, access.lengths)[0]
            tile = tile if self._passes(tile, mask, each) else self.labels.unknown(each.shape)
            if access.is_async and self._is_sure(access.guard):
                self._lds = {n: lds.aged(access.curve.get_num_of_access()) for n, lds in self._lds.items()}
            self._lds[name] = self._lds[name].stored(
                access, addresses[moved], threads, tile[moved], self._is_sure(mask)
            )
            return
        tile = self.labels.unknown(each.shape)
        self._lds[name], tile[moved], is_written = self._lds[name].loaded(access, addresses[moved], threads)
        # A cell whose label says something was written, since its store's mask lets that through.
        if not is_written and not self._passes(tile, mask, each, only_there=True):
            self.unwritten = access
        self.values.tiles[access] = (
            tile if self._passes(tile, mask, each) else self.labels.unknown(each.shape)
        )[None]

    def _state(self, pairs: Pairs) -> State:
        typed = {(name, dtype): each for name, lds in self._lds.items() for dtype, each in lds.labels.items()}
        return {
            tile: self.values.whole(value, tile.lengths) for tile, value in pairs if tile in self._live
        } | typed

    def _enter(self, state: State, lds: dict[str, Shared]) -> None:
        self.values.forget()
        self.values.tiles |= {tile: labels for tile, labels in state.items() if isinstance(tile, ir.Carried)}
        self._lds = {
            n: replace(each, labels={t: state[n, t] for t in each.labels}) for n, each in lds.items()
        }

    def _loop(self, loop: ir.Loop) -> None:
        """The invariant is guessed from two rounds, and weakened until it holds at 0 and goes on holding."""
        ledger, values, labels, counter = self.ledger, self.values, self.labels, loop.counter.expr
        entry, lds = self._state([(t, t.initial) for t, _ in loop.carried]), self._lds
        count, is_running, carried = _own_rounds(loop) if self._has_goal else (as_expr(loop.count), TRUE, ())
        if is_running is not TRUE:
            ledger.require(
                "a block's rounds are among the loop's", at_least(count, 0) & (count <= loop.count)
            )

        def at(state: State, value: Expr) -> State:
            replace = Substitution({loop.counter: value})
            return {key: invariants.substituted(labels, each, replace) for key, each in state.items()}

        def where_shown(state: State, wanted: State, found: State) -> State:
            shown = {key: invariants.follows(labels, found[key], wanted[key]) for key in state}
            values.settle()
            return {key: np.where(shown[key], each, labels.unknown(())) for key, each in state.items()}

        def after_round(value: Expr, state: State, check: State | None = None) -> tuple[State, State]:
            outer = ledger.ranges, ledger.given, values.counters
            ledger.ranges += (Variable(loop.counter, as_expr(loop.count)),)
            ledger.given, values.counters = ledger.given & is_running, values.counters | {loop.counter: value}
            self._enter(state, lds)
            self.run(loop.body)
            after = self._state(carried)
            kept = where_shown(state, check, after) if check else state
            ledger.ranges, ledger.given, values.counters = outer
            return after, kept

        noted = ledger.mark(), self.unwritten
        first, _ = after_round(ZERO, entry)
        lds = {name: each.or_used_as(self._lds[name]) for name, each in lds.items()}
        second, _ = after_round(ZERO + 1, first)
        guess = {key: invariants.extrapolated(labels, first[key], second[key], counter - 1) for key in entry}
        labels.taken.clear()
        ledger.forget_since(noted[0])
        invariant = where_shown(guess, at(guess, ZERO), entry)
        noted = ledger.mark(), noted[1]
        for _ in range(_MOST_TRIES):
            ledger.forget_since(noted[0])
            self.unwritten = noted[1]
            after, weaker = after_round(counter, invariant, at(invariant, counter + 1))
            wider = {name: each.or_used_as(self._lds[name]) for name, each in lds.items()}
            is_kept = all(np.array_equal(weaker[key], invariant[key]) for key in entry)
            if is_kept and all(wider[name].is_used_as(lds[name]) for name in lds):
                break
            invariant, lds = weaker, wider
        else:
            raise NotFollowed(f"no invariant was found for the loop at {loop.place}")
        if is_running is TRUE and is_never_negative(count - 1):  # then it ends with a round
            self._enter(at(after, count - 1), self._lds)
        else:
            self._enter(at(invariant, count), lds)


def _without(condition: Condition, known: Condition) -> list[Condition]:
    return [test for test in conjuncts(condition) if test not in conjuncts(known)]


def _own_rounds(loop: ir.Loop) -> tuple[Expr, Condition, Pairs]:
    """The count, the test and the carried values of a block that may end the loop early, as if causal."""
    tests = {value.condition if _keeps(value, tile) else TRUE for tile, value in loop.carried}  # type: ignore[union-attr]
    if (
        len(tests) == 1
        and isinstance(test := tests.pop(), Literal)
        and test.relation == ">="
        and is_uniform(test)
    ):
        count = test.expr + loop.counter.expr + 1
        stores = [
            each for each, _ in ir.nested(loop.body) if isinstance(each, ir.Access) and each.op != "load"
        ]
        is_own = loop.counter not in count.atoms and not count.symbols.isdisjoint(ir.BLOCK)
        if is_own and all(test in conjuncts(store.guard) for store in stores):
            return count, test, [(tile, ir.operands_of(value)[0]) for tile, value in loop.carried]
    return as_expr(loop.count), TRUE, loop.carried


def _keeps(value: ir.Value, tile: ir.Carried) -> bool:
    other = value.operands[1] if isinstance(value, ir.Selected) else None
    return isinstance(other, ir.Register) and other.source is tile and other.ys == ir.Register.of(tile).ys


def _live_tiles(model: Model) -> set[ir.Source]:
    """Those that some store is made of."""
    live: set[ir.Source] = set()
    pending: list[ir.Source] = [access for access in model.accesses if access.op != "load"]
    while pending:
        if (tile := pending.pop()) not in live:
            live.add(tile)
            values = [*values_of(tile), *([model.carriers[tile][1]] if isinstance(tile, ir.Carried) else [])]
            pending += [
                part.source
                for value in values
                for part in ir.parts_of(value)
                if isinstance(part, ir.Register)
            ]
            pending += [tile.a, tile.b, tile.c] if isinstance(tile, ir.MatrixMultiply) else []
    return live
