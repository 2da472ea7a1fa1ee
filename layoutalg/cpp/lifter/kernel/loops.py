"""A loop of the device. One of a few known rounds is unrolled, and any other is counted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple, Protocol

from layoutalg.cpp.lifter.kernel.accesses import Accesses
from layoutalg.cpp.lifter.kernel.carried import State
from layoutalg.cpp.lifter.kernel.guards import Guard, both, either, negated
from layoutalg.cpp.lifter.kernel.machine import Machine, Registers
from layoutalg.cpp.lifter.kernel.values import NotLifted, Value
from layoutalg.expr.conditions import FALSE, TRUE, Condition, Literal, all_of, conjuncts
from layoutalg.expr.polynomials import divide, index_part, is_choice
from layoutalg.expr.terms import ZERO, Expr, Symbol, as_expr, by_key, maximum
from layoutalg.llvm import flow, syntax
from layoutalg.llvm.syntax import Function, Instruction
from layoutalg.llvm.types import Type
from layoutalg.program import ir

MAX_UNROLLED_INSTRUCTIONS = 2_000
MAX_UNROLLED_ROUNDS = 32
_MAX_TRIALS = 12
_MAX_CHOICES = 6
_MAX_SPREAD = 2**16  # by which one thread's bound may lie above what the sizes alone say
_COUNTED = "a loop makes as many rounds as were counted"


class Edge(NamedTuple):
    guard: Guard
    values: list[Value]  # of the phis where it ends


Edges = dict[str, list[Edge]]  # by the label where they end


class Walker(Protocol):
    machine: Machine
    accesses: Accesses
    function: Function
    registers: Registers
    flow: flow.Flow
    steered: dict[Instruction, Callable[[Condition], Sequence[bool]]]

    def phis(self, label: str) -> list[Instruction]: ...

    def through(self, edges: Edges, place: int, last: int, depth: int) -> Edges: ...

    def merged(self, edges: Sequence[Edge], types: Sequence[Type]) -> Edge: ...


class LoopLifter:
    def __init__(self, walk: Walker, loop: flow.Loop, depth: int) -> None:
        self._walk, self._loop, self._depth, self._writer = walk, loop, depth, walk.machine.writer
        self._labels = walk.flow.order[loop.first : loop.last + 1]
        self._header, self._guard = self._labels[0], self._writer.guard
        self._types = [phi.type for phi in walk.phis(self._header)]
        self._test = TRUE  # on which the last round went on

    def run(self, entry: Edge) -> Edges:
        accesses = self._walk.accesses
        unawaited = accesses.unawaited
        with self._writer.scope(is_trial=True):
            is_short, second = self._try_unrolling(entry)
        accesses.unawaited = unawaited
        if not is_short:
            return self._counted(entry, second)
        for _ in range(MAX_UNROLLED_ROUNDS):
            back, exits = self._round(entry)
            if back is None:
                return exits
            if exits:
                break
            entry = back
        raise NotLifted("cannot count the rounds of this loop")

    def _round(self, entry: Edge) -> tuple[Edge | None, Edges]:
        self._walk.machine.pass_loop_edge()
        edges = self._walk.through(
            {self._header: [entry]}, self._loop.first, self._loop.last, self._depth + 1
        )
        self._writer.enter(entry.guard)
        self._walk.machine.pass_loop_edge()
        back = edges.pop(self._header, None)
        return self._walk.merged(back, self._types) if back else None, edges

    def _try_unrolling(self, entry: Edge) -> tuple[bool, list[Value]]:
        """Whether all threads leave in the same early round, and what the phis are in the second."""
        size, second = sum(len(self._walk.function.blocks[label]) for label in self._labels), None
        for _ in range(min(MAX_UNROLLED_INSTRUCTIONS // size + 1, MAX_UNROLLED_ROUNDS)):
            back, exits = self._round(entry)
            if back is None:
                return True, []
            entry, second = back, second or back
            if exits:
                break
        assert second
        return False, second.values

    def _exit(self) -> Instruction:
        ends = [self._walk.function.blocks[label][-1] for label in self._labels]
        exits = [end for end in ends if not set(end.labels) <= set(self._labels)]
        if len(exits) != 1 or exits[0].opcode != "br":
            raise NotLifted("cannot count the rounds of a loop that has several ways out, or none")
        return exits[0]

    def _steered(
        self, values: list[Value], stays: bool, leaves: bool, when: Condition
    ) -> tuple[list[Value], Edges]:
        """One round, in which the exit's test is required to hold exactly `when`."""
        branch, writer = self._exit(), self._writer
        guard, is_direct = writer.guard, branch.labels[0] in self._labels
        tests: list[Condition] = []

        def steer(condition: Condition) -> Sequence[bool]:
            if writer.guard != guard:
                raise NotLifted("cannot count the rounds of a loop whose test only some threads reach")
            tests.append(test := condition if is_direct else ~condition)
            for side, wanted in ((when, test), (~when, ~test)):
                if (side := writer.case.ranges.settled(side)) is not FALSE and test != when:
                    with writer.when(side):
                        writer.require(wanted, _COUNTED)
            return (stays, leaves) if is_direct else (leaves, stays)

        self._walk.steered[branch] = steer
        try:
            back, exits = self._round(Edge(guard, values))
        finally:
            del self._walk.steered[branch]
        if len(tests) != 1 or (stays and (back is None or back.guard != guard)):
            raise NotLifted("cannot count the rounds of this loop")
        self._test = tests[0]
        writer.enter(guard)
        return back.values if back else [], exits

    def _counted(self, entry: Edge, second: list[Value]) -> Edges:
        writer, accesses, branch = self._writer, self._walk.accesses, self._exit()
        self._walk.machine.calls[-1] = self._walk.machine.module, branch
        counter, place, before = writer.builder.new_counter(), writer.place(), accesses.unawaited
        state = State(self._walk.machine.scalars, counter, self._types, entry.values, second)
        for trial in range(_MAX_TRIALS + 1):
            if trial == _MAX_TRIALS:
                raise NotLifted("cannot tell how this loop's variables step", place)
            with writer.scope(is_trial=True):
                writer.case.ranges.learn(counter.expr >= 0)
                if not state.improve(self._steered(state.values, True, False, TRUE)[0]):
                    break
        # An access that is under way at the end of a round is so at the start of the next.
        accesses.unawaited = unawaited = either(before, both(accesses.unawaited, self._guard) and self._guard)
        self._walk.machine.calls[-1] = self._walk.machine.module, branch
        ends_round = self._header in branch.labels
        repeats, most, is_running = self._repeats(counter, ends_round)
        count: Any = most + ends_round
        guard = conjuncts(writer.guards.condition(self._guard)) if ir.THREAD in repeats.atoms else ()
        entered = all_of(
            test for test in guard if ir.THREAD in test.atoms and test.symbols <= repeats.symbols
        )
        with writer.scope() as body:
            for fact in (counter.expr >= 0, counter.expr < count):
                writer.case.ranges.learn(fact)
            writer.case.ranges.learn(counter.expr < writer.case.ranges.of(count)[1])
            writer.enter(both(self._guard, writer.guards.of(is_running)))
            goes_on = TRUE if not ends_round else counter.expr < repeats
            following, exits = self._steered(state.values, True, ends_round, goes_on)
            state.check(following, is_running & entered, goes_on)
            if repeats != most:
                writer.require(repeats <= most, _COUNTED)
        if both(accesses.unawaited, negated(unawaited)) is not False:
            raise NotLifted("cannot tell whether accesses to LDS are waited for in this loop", place)
        accesses.unawaited = (
            unawaited
            if not ends_round or is_running is not TRUE
            else both(unawaited, self._still(accesses.unawaited))
        )
        if ends_round:
            exits = self._kept(state, exits, repeats, is_running & entered)
        carried = tuple(state.carried.items())
        writer.builder.body.append(
            ir.Loop(counter, count if count.atoms else count.constant, tuple(body), place, carried)
        )
        return exits if ends_round else self._steered(state.in_round(repeats), False, True, FALSE)[1]

    def _still(self, unawaited: Guard) -> Guard:
        """Without the tests inside the loop, which mean nothing after it."""
        return both(unawaited, self._guard) is not False or negated(self._guard)

    def _repeats(self, counter: Symbol, ends_round: bool) -> tuple[Expr, Expr, Condition]:
        """How often a thread's test holds, the most for any thread, and when a thread is in the loop."""
        test, case, arithmetic = self._test, self._writer.case, self._walk.machine.arithmetic
        if not isinstance(
            test, Literal
        ):  # as when it is unsigned. This is a guess, and the count is claimed.
            falling = (x for x in test.literals() if x.expr.terms.get((counter,), 0) < 0)
            test = next(falling, test)
        if not isinstance(test, Literal) or test.relation not in (">=", "!="):
            raise NotLifted(f"cannot count the rounds of a loop that goes on while {test}")
        slope, room = divide(test.expr, counter.expr)
        if test.relation == "!=":
            slope, room = (slope, room - 1) if case.implies(slope < 0) else (-slope, -room - 1)
        if (
            counter in (room.atoms | slope.atoms)
            or slope.has_index
            or not slope.terms
            or case.implies(slope >= 0)
        ):
            raise NotLifted(f"cannot count the rounds of a loop that goes on while {test}")
        step = -slope
        self._writer.require(step >= 1, "a loop's step is positive")

        def times(room: Expr) -> Expr:
            """The test holds while `room - step * counter >= 0`."""
            count = arithmetic.floor(room + step, step)
            is_natural = case.settled(room + step >= 0)
            if is_natural is TRUE or is_natural in conjuncts(self._writer.builder.guard):
                return count
            if room.has_index or self._writer.is_trial:
                return maximum(count, ZERO)
            return count if case.decide(is_natural) else ZERO

        if not (repeats := times(room)).has_index:
            return repeats, repeats, TRUE
        if ends_round and ir.THREAD not in room.atoms and (cap := _cap(room)) is not None:
            return repeats, times(cap), counter.expr <= repeats
        spread = case.ranges.of(index_part(room))[1]
        if not ends_round or (spread > _MAX_SPREAD and not self._writer.is_trial):
            raise NotLifted(f"cannot follow a loop that goes on while {test}, which differs between threads")
        return repeats, times(room - index_part(room) + as_expr(spread)), counter.expr <= repeats

    def _kept(self, state: State, exits: Edges, last: Expr, is_running: Condition) -> Edges:
        walk, inside = self._walk, set(self._labels)
        own = {at.result for label in inside for at in walk.function.blocks[label]}
        used = {
            operand: None
            for label in walk.flow.order[self._loop.last + 1 :] + walk.flow.order[: self._loop.first]
            for at in walk.function.blocks[label]
            for operand in at.operands
            if isinstance(operand, syntax.Register) and operand.name in own and operand.name in walk.registers
        }
        for type, name in used:
            walk.registers[name] = state.kept(walk.registers[name], type, last, is_running)
        ((label, (edge,)),) = exits.items()
        values = [
            state.kept(value, phi.type, last, is_running) for value, phi in zip(edge.values, walk.phis(label))
        ]
        return {label: [Edge(self._guard, values)]}


def _cap(value: Expr) -> Expr | None:
    """A guess at the most for any block. Under a causal mask, `min(row + 128, keys)` gives `keys`."""
    choices = sorted((atom for atom in value.atoms if is_choice(atom) and atom.has_index), key=by_key)
    settings = product((0, 1), repeat=len(choices)) if len(choices) <= _MAX_CHOICES else iter(())
    sides = dict.fromkeys(value.substitute(dict(zip(choices, bits))) for bits in settings)
    caps = [side for side in sides if not side.has_index]
    caps = [cap for cap in caps if cap.atoms] or caps
    return reduce(maximum, caps) if caps else None
