"""Loads and stores, with all that must know of them: races, unset values, wait counters and the observer."""

from __future__ import annotations

import functools

import numpy as np

from layoutalg.emulator import addresses, regions, unset
from layoutalg.emulator.batch import Mask, both, first_value
from layoutalg.emulator.bounds import LONG_COPY, Part, parts
from layoutalg.emulator.handlers import bytes_of, value_of
from layoutalg.emulator.history import Operation
from layoutalg.emulator.observer import Access
from layoutalg.emulator.regions import NOT_A_NUMBER, Region
from layoutalg.emulator.unset import Origin, Unset, Value, moved
from layoutalg.emulator.variables import MAX_SPREAD_BYTES, Variable
from layoutalg.emulator.waits import Transfer
from layoutalg.emulator.waves import Waves
from layoutalg.emulator.work import ACCESS_WORK
from layoutalg.llvm import values
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, any_along

WIDEST_INSTRUCTION = 16


def load(waves: Waves, at: Instruction, address: Value, type: Type, kind: Operation = "load") -> Value:
    """From a flat address."""
    if type.is_aggregate:
        return tuple(load(waves, at, _past(address, offset), field) for field, offset in type.fields())
    if found := variable_at(waves, address, type.stored):
        return found.load(address - found.base, type, waves.mask)
    data = read(waves, at, waves.needed(address, at), type.stored, waves.mask, kind)
    return value_of(data, type)


def store(waves: Waves, at: Instruction, address: Value, value: Value, type: Type) -> None:
    if type.is_aggregate:
        for item, (field, offset) in zip(value, type.fields()):
            store(waves, at, _past(address, offset), item, field)
    elif (found := variable_at(waves, address, type.stored)) and not found.is_constant:
        found.store(address - found.base, value, type, waves.mask)
    else:
        data = bytes_of(value, type)
        write(waves, at, waves.needed(address, at), data, waves.mask)


def copy(waves: Waves, at: Instruction, to: Value, source: Value, length: int) -> None:
    into, out_of = variable_at(waves, to, length), variable_at(waves, source, length)
    if into and out_of and not into.is_constant:
        into.copy(to - into.base, out_of, source - out_of.base, length, waves.mask)
    elif length := _reachable_length(waves, length):
        data = read(waves, at, waves.needed(source, at), length, waves.mask)
        write(waves, at, waves.needed(to, at), data, waves.mask)


def fill(waves: Waves, at: Instruction, to: Value, pattern: Value, length: int) -> None:
    if length := _reachable_length(waves, length):
        data = moved(lambda bits: np.tile(bits, -(-length // bits.shape[3]))[..., :length], pattern)
        write(waves, at, waves.needed(to, at), data, waves.mask)


def _reachable_length(waves: Waves, length: int) -> int:
    """No more than takes a copy past the end of the largest allocation."""
    if length <= LONG_COPY:
        return length
    length = min(length, max(LONG_COPY, *(each.size for each in waves.held.values())) + 16)
    if not waves.is_host and length * waves.batch.count(waves.batch.among(waves.mask)) > MAX_SPREAD_BYTES:
        raise Unsupported(f"a copy of {length:,} bytes or more by each of so many threads")
    return length


def _past(address: Value, offset: int) -> Value:
    return unset.with_bits(address, values.wrapped(unset.bits_of(address) + offset, 64))


def variable_at(waves: Waves, address: Value, length: int) -> Variable | None:
    """The one that holds these bytes for every thread, if there is one."""
    if type(address) is int:
        found = waves.held.get(address >> addresses.VARIABLE_SHIFT)
        if type(found) is Variable and 0 <= address - found.base <= found.size - length:
            return found if waves.is_host or not found.is_hosts else None
    return None


def read(
    waves: Waves,
    at: Instruction,
    address: Bits,
    length: int,
    mask: Mask,
    kind: Operation = "load",
    is_piece: bool = False,
) -> Value:
    """Bytes outside every allocation read as NaN. The instruction of a piece is counted elsewhere."""
    data: Value = np.full((1, 1, 1, length), NOT_A_NUMBER, np.uint8)
    for part in parts(waves, at, address, length, mask, kind):
        if isinstance(part.target, Variable):
            found = part.target.gather(part.offsets, part.length, part.mask)
        else:
            found = _read_region(waves, at, part.target, part, kind)
            issue(waves, at, part, kind, is_piece or part.length < length)
        data = (
            found
            if part.mask is mask and part.length == length
            else inserted(data, part.start, found, part.mask)
        )
    return data


def inserted(data: Value, start: int, piece: Value, mask: Mask) -> Value:
    def insert(whole: Array, part: Array) -> Array:
        end = start + part.shape[3]
        middle = part if mask is None else np.where(mask, part, whole[..., start:end])
        return (
            middle
            if middle.shape[3] == whole.shape[3]
            else values.joined([whole[..., :start], middle, whole[..., end:]])
        )

    return moved(insert, data, piece)


def sliced(data: Value, start: int, length: int) -> Value:
    return moved(lambda whole: whole[..., start : start + length], data)


def _read_region(waves: Waves, at: Instruction, region: Region, part: Part, kind: Operation) -> Value:
    data = regions.gather(region.data, part.offsets, part.length)
    if (finder := waves.races) and finder.watches(region):
        access = _access(waves, at, part, kind)
        if at.opcode != "asm" and region.shadow is None and (foreign := finder.foreign(access)) is not None:
            return _contested(waves, access, data, foreign)
        finder.access(access)
    if region.shadow is None or not waves.finds_faults:
        return data
    shadow = regions.gather(region.shadow, part.offsets, part.length)
    if not shadow.any() or not (threads := both(part.mask, any_along(shadow, 3))).any():
        return data
    place = region.place(first_value(part.offsets + shadow.argmax(axis=3, keepdims=True), threads))
    what = f"{place}, which nothing had set when {waves.batch.name(threads)} read it"
    origin = region.origin(part.offsets, shadow, part.mask)
    return Unset(data, shadow, origin or Origin("uninitialised", what, waves.site(at)))


def _contested(waves: Waves, access: Access, data: Array, foreign: Array) -> Unset:
    """These threads may read anything, which is a fault where it matters. The others must not race."""
    assert waves.races
    if (others := both(access.mask, ~foreign)).any():
        waves.races.access(access._replace(mask=others))
    shadow = np.where(foreign, np.full((1, 1, 1, access.length), 0xFF, np.uint8), np.uint8(0))
    what = f"a part of {access.region.name} that another block writes"
    return Unset(data, shadow, Origin("race", what, access.site))


def write(
    waves: Waves,
    at: Instruction,
    address: Bits,
    data: Value,
    mask: Mask,
    kind: Operation = "store",
    is_piece: bool = False,
) -> None:
    length = unset.bits_of(data).shape[3]
    for part in parts(waves, at, address, length, mask, kind):
        piece = sliced(data, part.start, part.length)
        if isinstance(part.target, Region):
            issue(waves, at, part, kind, is_piece or part.length < length)
            write_region(waves, at, part.target, part, piece, kind)
        elif part.target.is_constant:
            waves.fault(
                "undefined", at, part.mask, f"a store to {part.target.name}, which is constant", "writes it"
            )
        else:
            part.target.scatter(part.offsets, piece, part.mask)


def write_region(
    waves: Waves, at: Instruction, region: Region, part: Part, data: Value, kind: Operation
) -> None:
    if region.refusal:
        raise waves.refusal(at, region.refusal)
    offsets, mask, finder = part.offsets, part.mask, waves.races
    data = waves.loaded(data, at)
    if region.is_output and isinstance(data, Unset):
        place = region.place(first_value(offsets, both(mask, unset.threads_of(data))))
        data = waves.needed(data, at, place, waves.batch.among(mask))
    if waves.finds_faults and (region.shadow is not None or isinstance(data, Unset)):
        if finder:
            finder.before_writing(region)
        region.set_shadow(offsets, unset.shadow_of(data), mask)
        if isinstance(data, Unset) and (spoilt := both(mask, unset.threads_of(data))).any():
            region.set_origin(offsets, part.length, spoilt, data.origin)
    bits = unset.bits_of(data)
    commit = functools.partial(regions.scatter, region.data, offsets, bits, mask, region.space == "global")
    if not finder:
        return commit()
    finder.before_writing(region)
    access, threads = _access(waves, at, part, kind), waves.batch.among(mask)
    finder.access(access, None if kind == "atomic" else bits, commit)
    if kind == "asynchronous load":
        now = finder.ordering.clock
        waves.waits.start("memory", Transfer(threads, land=lambda ended: finder.land(access, now, ended)))
    elif region.space == "lds" and kind == "store":
        waves.waits.start("lds", Transfer(threads, outlast=functools.partial(finder.record, access)))


def _access(waves: Waves, at: Instruction, part: Part, kind: Operation, is_piece: bool = False) -> Access:
    assert isinstance(part.target, Region)
    site, is_transposing = waves.site(at), ".ds.read.tr" in str(at.callee)
    return Access(
        site, part.target, kind, part.length, part.offsets, part.mask, waves.batch, is_piece, is_transposing
    )


def counts_stores(waves: Waves) -> bool:
    """From gfx10 on, stores have a counter of their own."""
    return waves.machine.target.generation == 9


def issue(waves: Waves, at: Instruction, part: Part, kind: Operation, is_piece: bool = False) -> None:
    """Tells the observer and the wait counters of an instruction."""
    assert isinstance(part.target, Region)
    waves.machine.work += ACCESS_WORK * (4 if kind == "atomic" else 1)
    if observer := waves.machine.observer:
        observer.see(_access(waves, at, part, kind, is_piece))
    if is_piece:
        return
    if waves.has_signalled:
        raise Unsupported("an access between the signal and the wait of a barrier")
    space, instructions = part.target.space, -(-part.length // WIDEST_INSTRUCTION)
    if space == "lds" and kind == "load" and at.opcode != "asm":
        waves.waits.wait("lds", 0, waves.mask)  # the compiler waits for it, and so for all before it
    elif space == "lds" and kind != "asynchronous load":
        waves.waits.count("lds", waves.mask, instructions)
    elif space == "global" and at.opcode in ("load", "store", "atomicrmw", "cmpxchg") and not waves.is_host:
        # A load that the whole wave shares is a scalar one, which this counter does not count.
        is_counted = part.offsets.shape[2] > 1 if kind == "load" else counts_stores(waves)
        waves.waits.count("memory", waves.mask, instructions * is_counted)
