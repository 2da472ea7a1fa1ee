"""From a parsed function to `Code`."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence

from layoutalg.emulator import control, shuffles, steps
from layoutalg.emulator.code import Code, Edge, Linker, Segment, Slots, Step
from layoutalg.llvm.flow import Flow, successors
from layoutalg.llvm.instructions import OPCODES, TERMINATORS
from layoutalg.llvm.syntax import Function, Instruction, Operand, Register, Unsupported


class Translation:
    """Arrays for a whole batch are large, so a slot is used again as soon as its value is dead."""

    def __init__(self, linker: Linker, function: Function) -> None:
        self.linker, self._function, self._flow = linker, function, Flow(function)
        order = self._flow.order
        self._blocks = dict(zip(order, shuffles.fold([_located(function, label) for label in order])))
        self._entries = {label: Segment() for label in order}
        self._slots: Slots = [None] * (len(function.parameters) + 1)
        self._discard = len(function.parameters)
        self._slot_of = {parameter.name: slot for slot, parameter in enumerate(function.parameters)}
        self._constants: dict[Operand, int] = {}
        self._home = {each.result: label for label in order for each in self._blocks[label] if each.result}
        # Threads leave a loop in different rounds, so what they take with them is kept apart.
        self._kept: dict[str, tuple[int, Register]] = {}
        self._allocate_slots()
        if not linker.is_host:
            _mark_first_guesses([each for block in self._blocks.values() for each in block])
            self._mark_polls()

    def _mark_polls(self) -> None:
        """A loop that only reads volatile integers may wait for an atomic, and does not race with it."""
        accesses = [
            (loops[-1], each)
            for label, block in self._blocks.items()
            if (loops := self._flow.loops[label])
            for each in block
            if "volatile" in each.flags
        ]
        writing = {loop for loop, each in accesses if each.opcode != "load"}
        for loop, each in accesses:
            if loop not in writing and each.type.kind == "integer" and each.type.bits in (32, 64):
                each.flags |= {"atomic"}

    def _uses(self) -> Iterator[tuple[Register, str, Instruction]]:
        """A phi's operand is used by the branch that leads to it."""
        for label, block in self._blocks.items():
            for each in block:
                for place, operand in enumerate(each.operands):
                    where = each.labels[place] if each.opcode == "phi" else label
                    if type(operand) is Register and operand.name in self._home and where in self._blocks:
                        yield operand, where, self._blocks[where][-1] if each.opcode == "phi" else each

    def _is_outside(self, name: str, label: str) -> bool:
        return any(loop not in self._flow.loops[label] for loop in self._flow.loops[self._home[name]])

    def _allocate_slots(self) -> None:
        ordered = [each for block in self._blocks.values() for each in block]
        time = {each: moment for moment, each in enumerate(ordered)}
        last_use: dict[str, int] = {}
        for register, label, user in self._uses():
            name, moment = register.name, time[user]
            for loop in self._flow.loops[label]:
                if loop not in self._flow.loops[self._home[name]]:
                    moment = max(moment, time[self._blocks[self._flow.order[loop.last]][-1]] + 1)
            last_use[name] = max(last_use.get(name, 0), moment)
            if name not in self._kept and self._is_outside(name, label):
                self._kept[name] = self._new_slot(), register
        self.used = set(last_use)
        free: list[int] = []
        dying: dict[int, list[int]] = defaultdict(list)
        for moment, each in enumerate(ordered):
            for slot in dying.pop(moment - 1, ()):
                heapq.heappush(free, -slot)
            if each.result in self._kept:
                self._slot_of[each.result] = self._new_slot()
            elif each.result in last_use:
                slot = self._slot_of[each.result] = -heapq.heappop(free) if free else self._new_slot()
                dying[max(last_use[each.result], moment)].append(slot)

    def _new_slot(self, value: object = None) -> int:
        self._slots.append(value)
        return len(self._slots) - 1

    def slot(self, operand: Operand, label: str) -> int:
        if type(operand) is not Register:
            if operand not in self._constants:
                self._constants[operand] = self._new_slot(self.linker.constant(operand))
            return self._constants[operand]
        if operand.name in self._kept and self._is_outside(operand.name, label):
            return self._kept[operand.name][0]
        return self._slot_of.get(operand.name, self._discard)

    def result(self, instruction: Instruction) -> int:
        return self._slot_of.get(instruction.result or "", self._discard)

    def edge(self, label: str, to: str) -> Edge:
        loops, place = self._flow.loops, self._flow.place[to]
        phis = [each for each in self._blocks[to] if each.opcode == "phi"]
        loop = next((loop for loop in loops[to] if loop.first == place), None)
        is_back = loop in loops[label]
        left = [each for each in loops[label] if each not in loops[to]]
        return Edge(
            self._entries[to],
            (loop.last, len(self._blocks) - place) if loop and is_back else (place, 0),
            [self.slot(phi.operands[phi.labels.index(label)], label) for phi in phis],
            [(self.result(phi), phi.type) for phi in phis],
            [
                (self._slot_of[name], slot, register.type)
                for name, (slot, register) in (self._kept.items() if left else ())
                if loops[self._home[name]][-1] in left
            ],
            loop,
            is_back,
            self._blocks[label][-1],
        )

    def code(self) -> Code:
        for label, block in self._blocks.items():
            segment = self._entries[label]
            for each in block:
                if each.opcode != "phi":
                    segment = self._add(segment, each, label, each is block[-1])
        block_of = {each: label for label, block in self._blocks.items() for each in block}
        return Code(self._function, self._entries[self._flow.order[0]], self._slots, block_of)

    def _add(self, segment: Segment, instruction: Instruction, label: str, is_last: bool) -> Segment:
        """Returns the segment that the next instruction goes in."""

        def append(step: Step) -> None:
            segment.steps.append(step)
            segment.instructions.append(instruction)
            segment.results.append(self.result(instruction))

        try:
            if instruction.opcode not in OPCODES and instruction.opcode != shuffles.MOVE:
                raise Unsupported(f"the instruction {instruction.opcode}")
            operands = [self.slot(operand, label) for operand in instruction.operands]
            result, after = self.result(instruction), Segment()
            if instruction.opcode in TERMINATORS - {"invoke"}:
                edges = [self.edge(label, to) for to in successors([instruction])]
                append(control.terminator(instruction, operands, edges))
                return segment
            if transfer := control.transfer(self.linker, instruction, operands, result, after):
                append(transfer)
                segment = after
            else:
                append(
                    steps.step(self.linker, instruction, operands, result, instruction.result in self.used)
                )
            if is_last:
                append(control.terminator(instruction, [], [self.edge(label, instruction.labels[0])]))
        except Unsupported as error:
            append(steps.refusal(error))
        return segment


def _mark_first_guesses(instructions: Sequence[Instruction]) -> None:
    """The plain load that starts a compare-and-swap loop is no race: the loop mends a stale guess."""
    swaps = [each for each in instructions if each.opcode == "cmpxchg"]
    makers = {each.result: each for each in instructions} if swaps else {}
    for swap in swaps:
        pending, seen = [swap.operands[1]], set()
        while pending:
            operand = pending.pop()
            if isinstance(operand, Register) and (maker := makers.get(operand.name)) and maker not in seen:
                seen.add(maker)
                if maker.opcode in ("phi", "bitcast", "freeze"):
                    pending += maker.operands
                elif maker.opcode == "load" and maker.operands[0] == swap.operands[0]:
                    maker.flags |= {"atomic"}


def _located(function: Function, label: str) -> Sequence[Instruction]:
    """An instruction that the optimiser moved has no line, and is placed with its neighbour."""
    block = function.blocks[label]
    location = next((each.location for each in block if each.location), function.location)
    for each in block:
        location = each.location = each.location or location
    return block
