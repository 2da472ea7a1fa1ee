"""Inline assembly, instruction by instruction. It may name its operands, exec, vcc and m0."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from layoutalg.emulator import addresses, atomics, buffers, lanes, matrix, memory, unset, vector_alu
from layoutalg.emulator.batch import Mask, both
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import LONG, WORD, Handler, bytes_of, computed, value_of
from layoutalg.emulator.unset import Origin, Unset, Value, bits_of, moved
from layoutalg.emulator.waits import Counter, Transfer, wait_counts
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import values
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.types import Type, Types
from layoutalg.llvm.values import Bits, any_along
from layoutalg.targets import gaps

_ACCESS_FLAGS = ("offen", "off", "lds", "glc", "slc", "dlc", "nt", "sc0", "sc1")
_MODIFIER = re.compile(rf"\b(\w+):(\[[^\]]*\]|[^\s,]+)|\b({'|'.join(_ACCESS_FLAGS)})\b")
_BARRIERS = ("s_barrier", "s_barrier_wait")
_HINTS = (
    "s_nop",
    "s_setprio",
    "s_sleep",
    "s_icache_inv",
    "s_barrier_signal",
    "s_wait_storecnt",
    "s_waitcnt_vscnt",
    *_BARRIERS,
)
SIZES = {
    **dict.fromkeys(("ubyte", "byte", "u8", "b8"), 1),
    **dict.fromkeys(("ushort", "short", "u16", "b16"), 2),
    **{"dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16, "b32": 4, "b64": 8, "b96": 12, "b128": 16},
}


@dataclass
class Line:
    name: str
    operands: list[str]
    modifiers: dict[str, str]
    text: str


@dataclass
class _State:
    """The registers are held as bytes, in whole dwords."""

    waves: Waves
    at: Instruction
    mask: Mask
    registers: dict[str, Value] = field(default_factory=dict)

    def read(self, operand: str) -> Value:
        if operand in self.registers:
            return self.registers[operand]
        if operand == "m0" and self.waves.blocks.m0 is not None:
            return self.waves.blocks.m0
        if operand == "exec":
            return bytes_of(lanes.ballot(self.waves, 1 if self.mask is None else self.mask, LONG), LONG)
        if re.fullmatch(r"-?\d+\.\d*", operand):
            return values.byte_array(struct.pack("<f", float(operand)))
        if re.fullmatch(r"-?(0|[1-9]\d*|0x[0-9a-fA-F]+)", operand):
            return bytes_of(int(operand, 0) % 2**32, WORD)
        raise Unsupported(f"assembly that reads {operand!r}")

    def word(self, operand: str) -> Value:
        return value_of(memory.sliced(self.read(operand), 0, 4), WORD)

    def address(self, operand: str) -> Bits:
        data = self.read(operand)
        return self.waves.needed(
            value_of(data, LONG if bits_of(data).shape[3] == 8 else WORD), self.at, mask=self.mask
        )

    def write(self, operand: str, data: Value) -> None:
        if operand == "exec":
            bits = values.as_array(
                self.waves.needed(value_of(_resized(data, 8), LONG), self.at, "a branch"), LONG
            )
            self.mask = both(self.waves.mask, bits >> self.waves.batch.lanes & 1 == 1)
        elif operand == "m0":  # it outlasts the statement, and waves that are elsewhere keep theirs
            old, here = self.waves.blocks.m0, self.waves.mask
            self.waves.blocks.m0 = (
                data if old is None or here is None else memory.inserted(old, 0, data, any_along(here, 2))
            )
        elif operand in ("vcc", "vcc_lo"):
            self.registers[operand] = data
        elif operand in self.registers:
            old = self.registers[operand]
            data = _resized(data, bits_of(old).shape[3])
            self.registers[operand] = (
                data if self.mask is self.waves.mask else memory.inserted(old, 0, data, self.mask)
            )
        else:
            raise Unsupported(f"assembly that writes {operand!r}")

    def write_scalar(self, operand: str, data: Value) -> None:
        """A scalar register is the whole wave's, whichever lanes are on."""
        mask, self.mask = self.mask, self.waves.mask
        self.write(operand, data)
        if operand != "exec":
            self.mask = mask

    def load_into(self, operand: str, data: Value, counter: Counter) -> None:
        """The compiler does not wait for a load in assembly."""
        if self.waves.finds_faults and not isinstance(data, Unset):
            transfer = Transfer(self.waves.batch.among(self.mask))
            self.waves.waits.start(counter, transfer)
            origin = Origin(
                "race", "a load in assembly that has not been waited for", self.waves.site(self.at), transfer
            )
            data = Unset(data, np.full((1, 1, 1, data.shape[3]), 255, np.uint8), origin)
        self.write(operand, data)

    def lds(self, address: Bits) -> Bits:
        """A small number is an offset from the start of LDS."""
        if np.any(both(self.mask, np.array(is_raw := address < 2**addresses.LDS_SHIFT, ndmin=4))):
            if self.waves.blocks.only_lds is None:
                raise Unsupported("a raw LDS offset in a kernel that has not exactly one LDS allocation")
            address = values.wrapped(address + is_raw * self.waves.blocks.only_lds, 32)
        return addresses.flat(address, addresses.LDS_SPACE)


def _resized(data: Value, length: int) -> Value:
    return (
        moved(lambda bits: values.joined([bits, np.zeros((1, 1, 1, length), np.uint8)])[..., :length], data)
        if bits_of(data).shape[3] != length
        else data
    )


@functools.lru_cache(maxsize=1024)
def lines_of(text: str) -> list[Line]:
    text = re.sub(r"(;|//).*", "", text).replace("$|", "|")  # clang escapes each bar
    lines = []
    for line in re.sub(r"\$\{(\d+)(:\w+)?\}", r"$\1", text).splitlines():
        if words := line.split(maxsplit=1):
            rest = words[1] if words[1:] else ""
            modifiers = {
                found[1] or found[3]: (found[2] or "").replace(" ", "") for found in _MODIFIER.finditer(rest)
            }
            operands = _MODIFIER.sub("", rest).replace(",", " ").replace("&", " ").split()
            lines.append(
                Line(re.sub(r"_e(32|64)$", "", words[0]), operands, modifiers, " ".join(line.split()))
            )
    return lines


def ends_in_barrier(at: Instruction) -> bool:
    return any(line.name in _BARRIERS for line in lines_of(at.detail))


def handler(linker: Linker, at: Instruction) -> Handler:
    lines = lines_of(at.detail)
    constraints = [each for each in at.constraints.split(",") if each and each[0] != "~"]
    outputs = list(at.type.members) if at.type.kind == "struct" else [at.type] * bool(at.type.size)
    inputs = constraints[len(outputs) :]
    if linker.is_host and lines:
        raise Unsupported(f"the host's assembly {lines[0].text!r}")
    if any("*" in each or "{" in each for each in constraints) or len(inputs) != len(at.operands):
        raise Unsupported(f"assembly with the constraints {at.constraints!r}")
    for line in lines:
        gap = gaps.unmodelled(linker.target, line.name)
        if line.name in ("s_barrier_signal", "s_barrier_wait"):
            gap = gaps.unmodelled_barrier(linker.target, -1 if list(line.operands) == ["-1"] else 0)
        if gap:
            raise Unsupported(gap)
    first_barrier = next((n for n, line in enumerate(lines) if line.name in _BARRIERS), len(lines))
    if later := [
        line for line in lines[first_barrier + 1 :] if line.name in _BARRIERS or line.name not in _HINTS
    ]:
        raise Unsupported(f"the assembly {later[0].text!r} after a barrier in the same statement")
    actions = [_action(linker, line) for line in lines if line.name not in _HINTS]
    if not actions and not outputs:
        return lambda waves, *given: None
    never_set = unset.Origin("uninitialised", "an output that the assembly does not write")

    def run(waves: Waves, *given: Value) -> Value:
        state = _State(waves, at, waves.mask)
        for number, type in enumerate(outputs):
            state.registers[f"${number}"] = unset.blank(-(-type.stored // 4) * 4, never_set)
        for number, (constraint, value, operand) in enumerate(zip(inputs, given, at.operands), len(outputs)):
            data = _resized(bytes_of(value, operand.type), -(-operand.type.stored // 4) * 4)
            if constraint == "s":
                data = moved(lambda bits: lanes.first_lane(bits, waves.mask), data)
            state.registers[f"${constraint if constraint.isdigit() else number}"] = data
        for action in actions:
            action(state)
        if state.mask is not waves.mask and (waves.batch.among(waves.mask) != state.mask).any():
            raise Unsupported("assembly that leaves exec changed")
        results = [
            value_of(memory.sliced(state.registers[f"${n}"], 0, type.stored), type)
            for n, type in enumerate(outputs)
        ]
        return tuple(results) if at.type.kind == "struct" else results[0] if results else None

    return run


def _action(linker: Linker, line: Line) -> Callable[[_State], None]:
    for make in (_wait, _access, _matrix, _arithmetic):
        if action := make(linker, line):
            return action
    raise Unsupported(f"the assembly {line.text!r}")


def _wait(linker: Linker, line: Line) -> Callable[[_State], None] | None:
    named = [re.fullmatch(r"(vm|lgkm|exp)cnt\((.*)\)", operand) for operand in line.operands]
    if not named or wait_counts(linker.target.name, line.name, 0) is None:
        return None

    def wait(state: _State) -> None:
        counters: dict[str, Counter] = {"vm": "memory", "lgkm": "lds"}
        if all(named):
            counts = {
                counters[each[1]]: state.address(each[2]) for each in named if each and each[1] in counters
            }
        else:
            counts = wait_counts(linker.target.name, line.name, state.address(line.operands[0])) or {}
        state.waves.waits.wait_for(counts, state.waves.mask)

    return wait


@dataclass
class _Access:
    """A load, a store or an atomic addition."""

    line: Line
    data: str  # the register, if there is one
    place: list[str]  # the operands that make the address
    length: int
    is_load: bool
    added: Type | None

    def _offset(self, state: _State) -> Bits:
        return state.address(self.line.modifiers.get("offset", "0"))

    def _stored(self, state: _State) -> Value:
        return memory.sliced(state.read(self.data), 0, self.length)

    def in_buffer(self, state: _State) -> None:
        waves, at, (offset, resource, scalar_offset) = state.waves, state.at, self.place
        start = values.wrapped(state.address(offset) + self._offset(state), 32)
        buffer = buffers.BufferAccess.of(
            waves, at, state.read(resource), start, state.word(scalar_offset), state.mask
        )
        if "lds" in self.line.modifiers:
            to = state.lds(state.address("m0") + self._offset(state))
            buffers.to_lds(waves, at, buffer.load(self.length), to, state.mask)
        elif self.is_load:
            state.load_into(self.data, buffer.load(self.length), "memory")
        elif self.added:
            buffer.update("fadd", self.added, [value_of(self._stored(state), self.added)], False)
        else:
            buffer.store(self._stored(state))

    def in_lds(self, state: _State) -> None:
        address = values.wrapped(state.address(self.place[0]) + self._offset(state), 32)
        self._at(state, state.lds(address), "lds")

    def in_global(self, state: _State) -> None:
        waves, base = state.waves, sum(values.wrapped(state.address(each), 64) for each in self.place)
        waves.waits.count("memory", waves.mask, int(self.is_load or memory.counts_stores(waves)))
        self._at(state, values.wrapped(base + values.signed(self._offset(state), 32) % 2**64, 64), "memory")

    def _at(self, state: _State, address: Bits, counter: Counter) -> None:
        waves, at = state.waves, state.at
        if self.is_load:
            state.load_into(self.data, memory.read(waves, at, address, self.length, state.mask), counter)
        elif self.added:
            addend = value_of(self._stored(state), self.added)
            atomics.update(waves, at, address, "fadd", self.added, [addend], False, state.mask)
        else:
            memory.write(waves, at, address, self._stored(state), state.mask)


def _access(linker: Linker, line: Line) -> Callable[[_State], None] | None:
    found = re.fullmatch(r"(buffer|global|ds)_(load|read|store|write|atomic)_(\w+)", line.name)
    if not found or line.modifiers.keys() - {"offset", *_ACCESS_FLAGS}:
        return None
    family, is_load, to_lds = found[1], found[2] in ("load", "read"), "lds" in line.modifiers
    added, length = None, SIZES.get(found[3])
    if found[2] == "atomic":
        added, length = _added_type(linker.module.types, found[3]), 4
        if not added or line.modifiers.keys() & {"glc", "sc0"}:  # these ask for the old value
            return None
    count = {"buffer": 4 - to_lds, "global": 3 - ("off" in line.modifiers), "ds": 2}[family]
    if not length or len(line.operands) != count:
        return None
    if ("offen" in line.modifiers) != (family == "buffer") or (to_lds and family != "buffer"):
        return None
    # The data comes first, except in the stores and atomics that are not buffer instructions.
    place = list(line.operands)
    data = "" if to_lds else place.pop(0 if is_load or family == "buffer" else 1)
    access = _Access(line, data, place, length, is_load, added)
    return {"buffer": access.in_buffer, "global": access.in_global, "ds": access.in_lds}[family]


def _added_type(types: Types, operation: str) -> Type | None:
    if operation == "add_f32":
        return types.word("float")
    element = {"pk_add_f16": "half", "pk_add_bf16": "bfloat"}.get(operation)
    return types.vector(2, types.word(element)) if element else None


def _matrix(linker: Linker, line: Line) -> Callable[[_State], None] | None:
    found = re.fullmatch(r"v_mfma_([fi])32_(32|16|4)x\d+x\d+\w+", line.name)
    if not found or len(line.operands) != 4 or line.modifiers:
        return None
    types = linker.module.types
    name = re.sub(r"_\d+b_", "_", line.name[2:]).replace("_", ".")  # the result's size gives the blocks
    element = types.word("float") if found[1] == "f" else types.integer(32)

    def multiply(state: _State) -> None:
        to, a, b, c = line.operands
        result = types.vector(bits_of(state.read(to)).shape[3] // 4, element)
        if not (product := matrix.mfma(name, linker.target.name, result)):
            raise Unsupported(f"the assembly {line.text!r}")
        start = values.filled(result, 0) if c == "0" else value_of(state.read(c), result)
        state.write(to, bytes_of(product(state.waves, state.at, state.read(a), state.read(b), start), result))

    return multiply


def _arithmetic(linker: Linker, line: Line) -> Callable[[_State], None] | None:
    if not line.operands:
        return None
    to, *sources = line.operands
    if line.name in ("s_mov_b32", "s_mov_b64", "v_mov_b32") and len(sources) == 1 and not line.modifiers:
        write = _State.write if line.name == "v_mov_b32" else _State.write_scalar
        return lambda state: write(state, to, _moved(state, sources[0], line.name))
    if re.match(r"v_(pk|dot2)", line.name) and any("$" not in each and each != "0" for each in sources):
        return None  # what a constant means in each half depends on the target
    if not (compute := vector_alu.instruction(line.name, line.modifiers, linker.target, len(sources))):
        return None

    def run(state: _State) -> None:
        given = [_source(state, each) for each in sources + [to] * compute.reads_result]
        result = compute.apply(state.waves, state.at, given)
        if line.name.startswith("v_cmp"):
            holds = state.waves.needed(result, state.at, "a comparison", state.mask) != 0
            votes = bytes_of(lanes.ballot(state.waves, both(state.mask, holds), LONG), LONG)
            for register in (to, "exec") if line.name.startswith("v_cmpx") else (to,):
                state.write_scalar(register, votes)
        elif line.name.startswith("s_"):
            state.write_scalar(to, result)
        else:
            state.write(to, result)

    return run


def _moved(state: _State, operand: str, instruction: str) -> Value:
    if instruction == "s_mov_b64" and re.fullmatch(r"-\d+", operand):
        return bytes_of(int(operand) % 2**64, LONG)
    return state.read(operand)


def _source(state: _State, operand: str) -> Value:
    """With its float's sign cleared by |x| or abs(x), or turned by a minus."""
    found = re.fullmatch(r"(-?)(?:\|(.*)\||abs\((.*)\)|(\$\d+))", operand)
    if not found or found[0] == found[4]:
        return state.read(operand)
    keep, flip = 2**32 - 1 if found[4] else 2**31 - 1, 2**31 * bool(found[1])
    word = state.word(found[2] or found[3] or found[4])
    return bytes_of(
        computed(state.waves, state.at, lambda bits: bits & keep ^ flip, [word], result=WORD), WORD
    )
