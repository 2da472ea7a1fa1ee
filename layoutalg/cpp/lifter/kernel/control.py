"""A function of the device, for all threads at once: a block runs under the guard of those that reach it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from itertools import takewhile

from layoutalg.cpp.lifter.kernel.accesses import Accesses
from layoutalg.cpp.lifter.kernel.cases import is_on_sizes
from layoutalg.cpp.lifter.kernel.guards import Guard, both, either, given, negated
from layoutalg.cpp.lifter.kernel.loops import Edge, Edges, LoopLifter
from layoutalg.cpp.lifter.kernel.machine import Machine, Registers
from layoutalg.cpp.lifter.kernel.values import NotLifted, Value, refusal
from layoutalg.cpp.lifter.memory import UNSET, Opaque
from layoutalg.expr.conditions import FALSE, Condition
from layoutalg.llvm import flow, operations
from layoutalg.llvm.syntax import Function, Instruction
from layoutalg.llvm.types import Type

_RETURN = ""  # as a label
_UNITS_FOR_EACH_INSTRUCTION = 20
_ARITHMETIC = re.compile(
    r"br|phi|select|icmp|freeze|add|sub|mul|[su](div|rem)|and|x?or|shl|[la]shr|[sz]ext|trunc|getelementptr|load"
    r"|@llvm\.([su]m(in|ax)|amdgcn\.readfirstlane)\..*"
)
_flow = lru_cache(maxsize=64)(flow.Flow)


class Walk:
    def __init__(
        self, machine: Machine, accesses: Accesses, function: Function, registers: Registers
    ) -> None:
        self.machine, self.accesses, self.function, self.registers = machine, accesses, function, registers
        self.writer, self.flow = machine.writer, _flow(function)
        # For a loop's exit: told the branch's condition, it says which of the two sides all threads take.
        self.steered: dict[Instruction, Callable[[Condition], Sequence[bool]]] = {}

    def run(self) -> Value:
        guard = self.writer.guard
        edges = self.through({self.flow.order[0]: [Edge(guard, [])]}, 0, len(self.flow.order) - 1, 0)
        returns = edges.get(_RETURN)
        result = self.merged(returns, [self.function.result]).values[0] if returns else UNSET
        self.writer.enter(guard)
        return result

    def phis(self, label: str) -> list[Instruction]:
        return list(takewhile(lambda each: each.opcode == "phi", self.function.blocks[label]))

    def through(self, edges: Edges, place: int, last: int, depth: int) -> Edges:
        """Runs these blocks, which `depth` loops enclose. What is left are the edges that go back or out."""
        while place <= last:
            label = self.flow.order[place]
            loop = next(iter(self.flow.loops[label][depth:]), None)
            place = loop.last + 1 if loop else place + 1
            if loop and any(each in edges for each in self.flow.order[loop.first + 1 : place]):
                raise NotLifted("cannot follow a jump into a loop")
            if label in edges:
                entry = self.merged(edges.pop(label), [phi.type for phi in self.phis(label)])
                self.writer.enter(entry.guard)
                leaving = LoopLifter(self, loop, depth).run(entry) if loop else self._block(label, entry)
                for target, more in leaving.items():
                    edges.setdefault(target, []).extend(more)
        return edges

    def merged(self, edges: Sequence[Edge], types: Sequence[Type]) -> Edge:
        self.writer.enter(reduce(either, (edge.guard for edge in edges)))
        guard, values = edges[-1]
        for edge in edges[-2::-1]:
            guard = either(guard, edge.guard)
            test = self.writer.guards.condition(given(edge.guard, guard))
            values = [self.machine.scalars.chosen(test, *each) for each in zip(edge.values, values, types)]
        return Edge(guard, values)

    def _block(self, label: str, entry: Edge) -> Edges:
        machine, block = self.machine, self.function.blocks[label]
        self.writer.case.solver.budget.spend(_UNITS_FOR_EACH_INSTRUCTION * len(block))
        self.registers.update(zip((phi.result or "" for phi in block), entry.values))
        for at in block[len(entry.values) : -1]:
            machine.step(at, self.registers)
        last = block[-1]
        machine.calls[-1] = machine.module, last
        operands = machine.values(last.operands, self.registers)
        if last.opcode == "ret":
            return {_RETURN: [Edge(entry.guard, operands or [0])]}
        if last.opcode == "unreachable":
            self.writer.require(FALSE, "no thread reaches a trap, or a point that C++ leaves undefined")
            return {}
        edges: Edges = {}
        for target, side in self._sides(label, last, operands):
            if (guard := both(entry.guard, side)) is not False:
                sources = [phi.operands[phi.labels.index(label)] for phi in self.phis(target)]
                edges.setdefault(target, []).append(Edge(guard, machine.values(sources, self.registers)))
        return edges

    def _sides(self, label: str, last: Instruction, operands: list[Value]) -> list[tuple[str, Guard]]:
        if last.opcode == "switch":
            tested, bits = self.machine.integer(operands[0], "a branch"), last.operands[0].type.bits
            tests = (self.machine.arithmetic.compare("eq", tested, case, bits) for case in operands[1:])
            sides: list[Guard] = []
            rest: Guard = True
            for test in tests:
                sides.append(both(rest, self._guard(test, label)))
                rest = both(rest, negated(sides[-1]))
            return list(zip(last.labels, (rest, *sides)))
        if last.opcode != "br":
            raise NotLifted(f"cannot follow the instruction {last.opcode}")
        if not operands:
            return [(last.labels[0], True)]
        if isinstance(condition := self.machine.scalars.condition(operands[0]), Opaque):
            raise refusal(condition, "a branch")
        if last in self.steered:
            return list(zip(last.labels, self.steered[last](condition)))
        return list(zip(last.labels, (side := self._guard(condition, label), negated(side))))

    def _guard(self, test: Condition, label: str) -> Guard:
        case = self.writer.case
        if (
            is_on_sizes(test := case.settled(test))
            and not self.writer.is_trial
            and not self._only_divides(label)
        ):
            return case.decide(test)
        return self.writer.guards.of(test)

    def _only_divides(self, label: str) -> bool:
        """Whether the branch just skips divisions, as in a map to tiles. That is worth no case."""
        pending, opcodes = set(self.function.blocks[label][-1].labels), set()
        for each in self.flow.order[self.flow.order.index(label) + 1 :]:
            if len(pending) > 1 and each in pending:
                opcodes |= {
                    str(at.callee) if at.opcode == "call" else at.opcode for at in self.function.blocks[each]
                }
                pending = pending - {each} | set(self.function.blocks[each][-1].labels)
        effects = [each for each in opcodes if not _ARITHMETIC.fullmatch(each)]
        return len(pending) == 1 and not effects and not opcodes.isdisjoint(operations.DIVISIONS)
