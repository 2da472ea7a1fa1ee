"""Buffer instructions, with their range check, and loads straight to LDS."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from layoutalg.emulator import atomics, conversions, lanes, memory
from layoutalg.emulator.batch import Mask, both
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import LONG, WORD, Handler, bytes_of, immediate, pointer, value_of
from layoutalg.emulator.unset import Value, bits_of, merged, moved
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import values
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, as_array
from layoutalg.targets import gaps

_PARTIAL = (
    "a vector crosses the end of its buffer resource inside a dword; each byte is range-checked by itself"
)
_ADDS_THREAD_ID = 1 << 23
_ATOMIC_NAMES = {"smax": "max", "smin": "min", "swap": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}


@dataclass
class BufferAccess:
    """One instruction. Past the resource's range, loads give zero and stores are dropped."""

    waves: Waves
    at: Instruction
    address: Array
    room: Array  # the bytes from there to the end of the range, if positive
    mask: Mask

    @classmethod
    def of(
        cls, waves: Waves, at: Instruction, resource: Value, offset: Value, scalar_offset: Value, mask: Mask
    ) -> BufferAccess:
        resource, offset, scalar_offset = (
            waves.needed(v, at, mask=mask) for v in (resource, offset, scalar_offset)
        )
        words = values.viewed(resource, np.uint32).astype(np.uint64)
        if both(mask, words[..., 3:] & _ADDS_THREAD_ID != 0).any():
            raise Unsupported("a buffer resource that adds the thread's id")
        target, flags = waves.machine.target, words[..., 3:]
        for each in np.unique(flags).tolist() if target.generation > 9 else ():
            if (gap := gaps.unmodelled_resource(target, each)) and both(mask, flags == each).any():
                raise Unsupported(gap)
        offset, scalar_offset = (np.asarray(each).astype(np.uint64) for each in (offset, scalar_offset))
        checked = offset + scalar_offset if target.checks_scalar_offset else offset
        # A stride, which raw accesses have none of, shows as an address where nothing is allocated.
        base = words[..., :1] | words[..., 1:2] << 32
        return cls(waves, at, base + scalar_offset + offset, (words[..., 2:3] - checked).view(np.int64), mask)

    def _pieces(self, length: int) -> Iterator[tuple[int, int, Mask]]:
        """The first byte, the bytes and the threads: those wholly in range, then the parts of the others."""
        is_whole = self.room >= length
        if is_whole.all():
            yield 0, length, self.mask
            return
        yield 0, length, both(self.mask, is_whole)
        if (crosses := both(self.mask, ~is_whole & (self.room > 0))).any():
            unit = math.gcd(length, *np.unique(np.where(crosses, self.room, 0)).tolist())
            if unit % 4:
                self.waves.machine.log.assume(_PARTIAL, "relied on")
            for start in range(0, length - unit, unit):
                yield start, unit, crosses & (self.room > start)

    def _count(self, length: int) -> None:
        self.waves.waits.count("memory", self.waves.mask, -(-length // memory.WIDEST_INSTRUCTION))

    def load(self, length: int) -> Value:
        self._count(length)
        data: Value = np.zeros((1, 1, 1, length), np.uint8)
        for start, count, mask in self._pieces(length):
            piece = memory.read(
                self.waves, self.at, self.address + start, count, mask, is_piece=count < length
            )
            data = piece if mask is self.mask else memory.inserted(data, start, piece, mask)
        return data

    def store(self, data: Value) -> None:
        length = bits_of(data).shape[3]
        if memory.counts_stores(self.waves):
            self._count(length)
        for start, count, mask in self._pieces(length):
            piece = memory.sliced(data, start, count)
            memory.write(self.waves, self.at, self.address + start, piece, mask, is_piece=count < length)

    def update(self, name: str, type: Type, operands: list[Value], is_read: bool) -> Value:
        """An atomic passes or fails the check as a whole."""
        if is_read or memory.counts_stores(self.waves):
            self._count(type.stored)
        is_inside = self.room >= type.stored
        if both(self.mask, ~is_inside & (self.room > 0)).any():
            self.waves.machine.log.assume(
                "an atomic that crosses the end of its buffer resource is dropped whole", "accesses"
            )
        old = atomics.update(
            self.waves, self.at, self.address, name, type, operands, is_read, both(self.mask, is_inside)
        )
        return merged(is_inside, old, values.filled(type, 0), type)


def to_lds(waves: Waves, at: Instruction, data: Value, base: Bits, mask: Mask) -> None:
    """The lanes land side by side from the wave's one address, in whole dwords, and 12 bytes take up 16."""
    length = bits_of(data).shape[3]
    data = moved(lambda bits: values.joined([bits, np.zeros((1, 1, 1, -length % 4), np.uint8)]), data)
    step = max(4, 1 << (length - 1).bit_length())
    address = lanes.first_lane(as_array(base, LONG), waves.mask) + waves.batch.lanes.astype(np.uint64) * step
    memory.write(waves, at, address, data, mask, "asynchronous load")


def handler(linker: Linker, name: str, at: Instruction, is_used: bool) -> Handler | None:
    if name == "make.buffer.rsrc":
        return lambda waves, *fields: moved(_resource, *fields)
    if name in ("global.load.lds", "load.to.lds"):
        source, to, length = pointer(at, 0), pointer(at, 1), immediate(at, 2)
        shift = values.signed(immediate(at, 3), 32) % 2**64

        def global_to_lds(waves: Waves, place: Value, lds: Value, *_: Value) -> None:
            place, lds = (values.wrapped(waves.needed(v, at) + shift, 64) for v in (source(place), to(lds)))
            waves.waits.count("memory", waves.mask)
            to_lds(waves, at, memory.read(waves, at, place, length, waves.mask), lds, waves.mask)

        return global_to_lds
    found = re.fullmatch(r"raw\.(?:ptr\.)?buffer\.(load|store|load\.lds|atomic\.(\w+))", name)
    if not found:
        return None
    if found[1] == "load":
        return lambda waves, *place: value_of(_at(waves, at, place).load(at.type.stored), at.type)
    if found[1] == "store":
        return lambda waves, value, *place: _at(waves, at, place).store(bytes_of(value, at.operands[0].type))
    if found[1] == "load.lds":
        to, length, shift = pointer(at, 1), immediate(at, 2), immediate(at, 5)

        def buffer_to_lds(
            waves: Waves, resource: Value, lds: Value, _: int, offset: Value, scalar: Value, *rest: int
        ) -> None:
            offset, lds = (waves.needed(value, at) + shift for value in (offset, to(lds)))
            to_lds(waves, at, _at(waves, at, (resource, offset, scalar)).load(length), lds, waves.mask)

        return buffer_to_lds
    if found[2] == "cmpswap":
        return lambda waves, new, old, *place: _at(waves, at, place).update(
            "cmpxchg", at.type, [old, new], is_used
        )
    type = conversions.as_floats(linker, at.type) if found[2][0] == "f" else at.type
    operation = _ATOMIC_NAMES.get(found[2], found[2])
    return lambda waves, value, *place: _at(waves, at, place).update(operation, type, [value], is_used)


def _at(waves: Waves, at: Instruction, place: tuple[Value, ...]) -> BufferAccess:
    return BufferAccess.of(waves, at, place[0], place[1], place[2], waves.mask)


def _resource(base: Bits, stride: Bits, records: Bits, flags: Bits) -> Array:
    first = as_array(base, LONG) | as_array(values.wrapped(stride, 64), LONG) << 48
    words = [
        values.viewed(first, np.uint32),
        *(as_array(values.wrapped(v, 32), WORD) for v in (records, flags)),
    ]
    return values.joined(words).view(np.uint8)
