"""The steps that end a segment: branches, returns, calls of functions with a body, and barriers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from layoutalg.emulator import assembly, memory, standard_library
from layoutalg.emulator.batch import both, first_value
from layoutalg.emulator.code import Code, Edge, Linker, Segment, Slots, Step
from layoutalg.emulator.handlers import pointer
from layoutalg.emulator.steps import applied
from layoutalg.emulator.waves import Waves
from layoutalg.llvm.intrinsics import stem
from layoutalg.llvm.syntax import Instruction, Number, Unsupported

_BARRIERS = ("llvm.amdgcn.s.barrier", "llvm.amdgcn.s.barrier.wait")


def terminator(at: Instruction, operands: Sequence[int], edges: Sequence[Edge]) -> Step:
    if at.opcode == "ret":
        return lambda waves, slots: waves.leave(slots[operands[0]] if operands else None)
    if at.opcode == "unreachable":
        return lambda waves, _: waves.abandon(at, "code that the compiler was told cannot be reached")
    if len(edges) == 1:
        return lambda waves, _: waves.jump(edges[0])
    cases = [1] if at.opcode == "br" else [case.bits for case in at.operands[1:] if isinstance(case, Number)]
    default, others = (edges[1], edges[:1]) if at.opcode == "br" else (edges[0], edges[1:])
    by_value = dict(zip(cases, others))

    def branch(waves: Waves, slots: Slots) -> None:
        value = slots[operands[0]]
        if type(value) is not int:
            value = waves.needed(value, at, "a branch")
        if type(value) is int:
            return waves.jump(by_value.get(value, default))
        taken, rest = [], waves.mask
        for case, edge in by_value.items():
            taken.append((edge, both(rest, matches := value == case)))
            rest = both(rest, ~matches)
        waves.diverge([(edge, mask) for edge, mask in (*taken, (default, rest)) if np.any(mask)])

    return branch


def transfer(
    linker: Linker, at: Instruction, operands: Sequence[int], result: int, after: Segment
) -> Step | None:
    """None for an instruction after which the next one simply runs."""
    if at.opcode == "asm" and assembly.ends_in_barrier(at):
        before = applied(assembly.handler(linker, at), operands, result)

        def run_and_wait(waves: Waves, slots: Slots) -> None:
            before(waves, slots)
            waves.blocks.barrier(waves, at, after)

        return run_and_wait
    if at.opcode not in ("call", "invoke"):
        return None
    arguments = operands[:-1]
    if at.callee is None:
        return lambda waves, slots: _call_through_pointer(
            linker, at, waves, [slots[n] for n in operands], result, after
        )
    name = linker.resolved(at.callee)
    if stem(name) in _BARRIERS:
        return lambda waves, _: waves.blocks.barrier(waves, at, after)
    if name in ("@llvm.trap", "@llvm.debugtrap"):
        return lambda waves, _: waves.abandon(at, "a failed assertion, or another trap")
    if linker.module.defines(name) and not (linker.is_host and standard_library.replaces(name[1:])):
        return lambda waves, slots: _enter(
            waves, linker.code(name), [slots[n] for n in arguments], at, result, after
        )
    return None


def _enter(waves: Waves, code: Code, given: Slots, at: Instruction, result: int, after: Segment) -> None:
    waves.call(code, given, at, result, after)
    slots = waves.frames[-1].slots
    for slot, (type, _, copied) in enumerate(code.function.parameters):
        if copied:
            address = waves.allocate("a parameter", copied.size)
            memory.copy(waves, at, address, pointer(at, slot)(slots[slot]), copied.size)
            slots[slot] = address % 2**type.bits


def _call_through_pointer(
    linker: Linker, at: Instruction, waves: Waves, given: Slots, result: int, after: Segment
) -> None:
    addresses = waves.needed(given.pop(), at, "the address of a function")
    address = first_value(addresses, waves.mask)
    if not isinstance(addresses, int) and both(waves.mask, addresses != address).any():
        raise Unsupported("a call through a pointer that differs between threads")
    name = linker.function_at.get(address)
    if name is None:
        return waves.abandon(at, "a call through a pointer that is not a function's")
    if linker.module.defines(name):
        return _enter(waves, linker.code(name), given, at, result, after)
    frame = waves.frames[-1]
    frame.slots[result], frame.segment = linker.external(name, at, True)(waves, *given), after
