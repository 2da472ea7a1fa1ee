"""Instructions that only rearrange bytes, folded into one move for each value that is used.

Compiled tiles are built by long chains of bitcast, extractelement, insertelement and shufflevector. Run one
by one, they would take longer than the arithmetic.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from layoutalg.llvm import values
from layoutalg.llvm.syntax import Instruction, Number, Operand, Register, Undefined
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Bits

_Byte = tuple[Operand, int]
MOVE = "move"  # its `indices` are pairs for each byte: which operand, and which byte of that


def fold(blocks: Sequence[Sequence[Instruction]]) -> list[list[Instruction]]:
    """The blocks are in an order in which definitions come first."""
    sources: dict[str, list[_Byte]] = {}
    folded = [[_folded(instruction, sources) for instruction in block] for block in blocks]
    used = {o.name for block in folded for each in block for o in each.operands if type(o) is Register}
    return [[each for each in block if each.opcode != MOVE or each.result in used] for block in folded]


def _folded(instruction: Instruction, sources: dict[str, list[_Byte]]) -> Instruction:
    picked = _bytes_of_result(instruction, sources)
    if picked is None or instruction.result is None:
        return instruction
    sources[instruction.result] = picked
    numbers: dict[Operand, int] = {}
    indices = tuple(n for operand, byte in picked for n in (numbers.setdefault(operand, len(numbers)), byte))
    return Instruction(
        MOVE,
        instruction.type,
        tuple(numbers),
        instruction.result,
        indices=indices,
        location=instruction.location,
    )


def _bytes_of_result(instruction: Instruction, sources: dict[str, list[_Byte]]) -> list[_Byte] | None:
    opcode, operands = instruction.opcode, instruction.operands
    if opcode not in ("bitcast", "extractelement", "insertelement", "shufflevector"):
        return None
    types = instruction.type, operands[0].type
    if not all(map(values.fills_container, types)) or all(each.kind != "vector" for each in types):
        return None

    def bytes_of(operand: Operand) -> list[_Byte]:
        known = sources.get(operand.name) if type(operand) is Register else None
        return known or [(operand, byte) for byte in range(operand.type.stored)]

    vector, width = bytes_of(operands[0]), operands[0].type.bits // 8
    if opcode == "bitcast":
        return vector
    if opcode == "shufflevector":
        pool, gap = vector + bytes_of(operands[1]), bytes_of(Undefined(operands[0].type.scalar))
        return [
            byte
            for at in instruction.indices
            for byte in (gap if at < 0 else pool[at * width : (at + 1) * width])
        ]
    if type(index := operands[-1]) is not Number or index.bits >= operands[0].type.count:
        return None
    start, end = index.bits * width, (index.bits + 1) * width
    return (
        vector[start:end]
        if opcode == "extractelement"
        else vector[:start] + bytes_of(operands[1]) + vector[end:]
    )


def mover(instruction: Instruction) -> Callable[..., Bits]:
    result, types = instruction.type, [operand.type for operand in instruction.operands]
    pairs = enumerate(zip(instruction.indices[::2], instruction.indices[1::2]))
    runs = []  # of bytes that stay neighbours: the operand, the first byte, and how many
    for (operand, _), run in itertools.groupby(pairs, lambda each: (each[1][0], each[1][1] - each[0])):
        run_bytes = [byte for _, (_, byte) in run]
        runs.append((operand, run_bytes[0], len(run_bytes)))
    # Few wide elements copy faster than many narrow ones.
    widest = 8 if len(runs) > 1 else values.container(result).itemsize
    unit = math.gcd(widest, *(n for run in runs for n in run[1:]), *(each.stored for each in types))
    dtype, slices = (
        values.UNSIGNED[unit],
        [(n, np.s_[..., start // unit : (start + count) // unit]) for n, start, count in runs],
    )

    def move(*given: Bits) -> Bits:
        units = [values.viewed(values.as_array(value, type), dtype) for value, type in zip(given, types)]
        return _as(values.joined([units[operand][part] for operand, part in slices]), result)

    return move


def _as(data: values.Array, type: Type) -> Bits:
    return values.of_type(values.viewed(data, values.container(type)), type)
