"""Instructions by which the lanes of a wave read each other: shuffles, DPP, votes and transposing reads."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from layoutalg.emulator import memory, unset
from layoutalg.emulator.batch import Mask, both
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import WORD, Handler, computed, immediate, pointer, value_of
from layoutalg.emulator.unset import Value, bits_of, merged, moved
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import operations, values
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, any_along, as_array, of_type

_INTEGER_PREDICATES = dict(enumerate("eq ne ugt uge ult ule sgt sge slt sle".split(), 32))
_FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split()
_TRANSPOSING = "gfx950's transposing LDS read is inferred from CK's use of it, not documented"
_TRANSPOSING_GLOBAL = "gfx12's transposing load is inferred from CK's use of it, not documented"


def from_lanes(value: Bits, sources: Array) -> Bits:
    """Each lane gets what the lane in `sources` holds."""
    if isinstance(value, int) or value.shape[2] == 1:
        return value
    if sources.shape[:2] == (1, 1):
        return value.take(sources.ravel(), axis=2)
    return np.take_along_axis(value, sources.astype(np.intp), axis=2)


def first_lane(value: Bits, mask: Mask) -> Bits:
    if isinstance(value, int) or mask is None or mask.shape[2] == 1:
        return value if isinstance(value, int) else value[:, :, :1]
    return from_lanes(value, mask.argmax(axis=2, keepdims=True))


def _uniform_word(waves: Waves, at: Instruction, lanes: Value) -> Array:
    """An operand that names lanes. The hardware reads it from a scalar register."""
    return as_array(first_lane(waves.needed(lanes, at, "a lane's number"), waves.mask), WORD)


def ballot(waves: Waves, votes: Bits, type: Type) -> Bits:
    ayes = both(waves.mask, np.array(votes != 0, ndmin=4))
    weights = np.uint64(1) << waves.batch.lanes.astype(np.uint64)
    return of_type(values.wrapped((ayes * weights).sum(axis=2, keepdims=True), type.bits), type)


def count_in_block(waves: Waves, at: Instruction, vote: Value) -> Bits:
    if waves.members is not waves.batch.mask:
        raise Unsupported("a vote of the block after its waves have gone separate ways")
    ayes = waves.batch.spread(both(waves.mask, np.array(waves.needed(vote, at, "a vote") != 0, ndmin=4)))
    return values.shared(ayes.sum(axis=(1, 2), keepdims=True, dtype=np.uint32))


def permuted(waves: Waves, value: Value, sources: Array, type: Type, otherwise: Value = None) -> Value:
    """From a lane that is idle or does not exist comes `otherwise`, or zero."""
    lanes = waves.batch.shape[2]
    exists = (sources >= 0) & (sources < lanes)
    result = moved(lambda bits: from_lanes(bits, sources % lanes), value)
    if waves.mask is not None:
        exists = exists & from_lanes(waves.mask, sources % lanes)
    if exists.all():
        return result
    return merged(exists, result, values.filled(type, 0) if otherwise is None else otherwise, type)


def handler(linker: Linker, name: str, at: Instruction, is_used: bool) -> Handler | None:
    lane = np.arange(linker.target.wave_size).reshape(1, 1, -1, 1)
    make = _HANDLERS.get(name)
    return make(name, at, lane) if make else None


def _read_first(name: str, at: Instruction, lane: Array) -> Handler:
    def read(bits: Bits, mask: Mask) -> Bits:
        return bits if isinstance(bits, int) else of_type(first_lane(bits, mask), at.type)

    return lambda waves, value: moved(lambda bits: read(bits, waves.mask), value)


def _one_lane(name: str, at: Instruction, lane: Array) -> Handler:
    def which(waves: Waves, number: Value) -> Array:
        return _uniform_word(waves, at, number) % lane.size

    if name == "writelane":
        return lambda waves, value, number, old: merged(
            lane == which(waves, number),
            moved(lambda bits: first_lane(bits, waves.mask), value),
            old,
            at.type,
        )
    return lambda waves, value, number: moved(lambda bits: from_lanes(bits, which(waves, number)), value)


def _backward(name: str, at: Instruction, lane: Array) -> Handler:
    def permute(waves: Waves, address: Value, value: Value) -> Value:
        sources = (as_array(bits_of(address), WORD) >> 2) % lane.size
        return unset.spread(permuted(waves, value, sources, at.type), [address], at.type)

    return permute


def _forward(name: str, at: Instruction, lane: Array) -> Handler:
    def permute(waves: Waves, address: Value, value: Value) -> Value:
        targets = (as_array(waves.needed(address, at, "a lane's number"), WORD) >> 2) % lane.size
        sends = both(waves.mask, targets == lane.reshape(-1))  # [sender, receiver]; the highest sender wins
        return permuted(waves, value, np.where(sends, lane, -1).max(axis=2)[..., None], at.type)

    return permute


def _swizzle(name: str, at: Instruction, lane: Array) -> Handler:
    pattern = immediate(at, 1)
    if pattern >> 15 == 0:
        sources = lane & 32 | (lane & pattern & 31 | pattern >> 5 & 31) ^ pattern >> 10 & 31
    elif pattern >> 8 == 0x80:
        sources = dpp_sources(pattern & 255, lane)
    else:
        raise Unsupported(f"ds_swizzle with the pattern {pattern:#x}")
    return lambda waves, value, _: permuted(waves, value, sources, at.type)


def dpp_sources(control: int, lane: Array) -> Array:
    """The lane that each lane reads, or -1.

    >>> dpp_sources(0x112, np.arange(20))[14:].tolist()  # row_shr:2
    [12, 13, -1, -1, 16, 17]
    """
    row, place, by, lanes = lane & ~15, lane & 15, control & 15, lane.size
    if control < 0x100:
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    within_rows = {
        0x100: np.where(place + by < 16, lane + by, -1),
        0x110: np.where(place >= by, lane - by, -1),
        0x120: row | (place - by) & 15,
        0x150: row | by,
        0x160: lane ^ by,
    }
    others = {
        0x130: np.where(lane + 1 < lanes, lane + 1, -1),
        0x134: (lane + 1) % lanes,
        0x138: lane - 1,
        0x13C: (lane - 1) % lanes,
        0x140: lane ^ 15,
        0x141: lane ^ 7,
        0x142: row - 1,
        0x143: np.where(lane >= 32, 31, -1),
    }
    if (sources := within_rows.get(control & ~15, others.get(control))) is None:
        raise Unsupported(f"the DPP control {control:#x}")
    return sources


def _dpp(name: str, at: Instruction, lane: Array) -> Handler:
    control, rows, banks, gives_zero = (immediate(at, place) for place in range(-5, -1))
    sources, is_written = dpp_sources(control, lane), (rows >> lane // 16) & (banks >> lane // 4 % 4) & 1 == 1

    def move(waves: Waves, *given: Value) -> Value:
        old = given[0] if name == "update.dpp" else unset.wholly(at.type, unset.UNDEFINED)
        result = permuted(waves, given[-5], sources, at.type, None if gives_zero else old)
        return result if is_written.all() else merged(is_written, result, old, at.type)

    return move


def dpp8_sources(selectors: int, lane: Array) -> Array:
    return lane & ~7 | selectors >> 3 * (lane & 7) & 7


def _dpp8(name: str, at: Instruction, lane: Array) -> Handler:
    sources = dpp8_sources(immediate(at, 1), lane)
    return lambda waves, value, _: permuted(waves, value, sources, at.type)


def _permute_rows(name: str, at: Instruction, lane: Array) -> Handler:
    def permute(
        waves: Waves, old: Value, value: Value, low: Value, high: Value, reads_idle: int, gives_zero: int
    ) -> Value:
        low, high = _uniform_word(waves, at, low), _uniform_word(waves, at, high)
        row = lane & ~15 if name == "permlane16" else lane & ~15 ^ 16
        sources = row | (np.where(lane & 8, high, low) >> 4 * (lane & 7) & 15)
        if reads_idle:
            return moved(lambda bits: from_lanes(bits, sources), value)
        return permuted(waves, value, sources, at.type, None if gives_zero else old)

    return permute


def _swap(name: str, at: Instruction, lane: Array) -> Handler:
    """The first's odd rows, or upper half, change places with the second's even rows, or lower half."""
    bit, type = 16 if "16" in name else 32, at.operands[0].type
    return lambda waves, a, b, *_: (
        merged(lane & bit != 0, permuted(waves, b, lane ^ bit, type, a), a, type),
        merged(lane & bit == 0, permuted(waves, a, lane ^ bit, type, b), b, type),
    )


def _vote(name: str, at: Instruction, lane: Array) -> Handler:
    type, compare = at.operands[0].type, operations.integer_comparison("ne", 1)
    if name == "icmp":
        compare = operations.integer_comparison(_INTEGER_PREDICATES[immediate(at, 2)], type.bits)
    elif name == "fcmp":
        compare = operations.float_comparison(_FLOAT_PREDICATES[immediate(at, 2)], type)

    def vote(waves: Waves, a: Value, b: Value = 0, *_: int) -> Value:
        result = ballot(waves, compare(bits_of(a), bits_of(b)), at.type)
        a, b = waves.loaded(a, at), waves.loaded(b, at)
        if not (origin := unset.origin_of([a, b])):
            return result
        return unset.made(result, ballot(waves, unset.threads_of(a) | unset.threads_of(b), at.type), origin)

    return vote


def _own_vote(name: str, at: Instruction, lane: Array) -> Handler:
    def own_bit(votes: Bits) -> Bits:
        return (as_array(votes, at.operands[0].type) >> lane.astype(np.uint8) & 1).astype(np.uint8)

    return lambda waves, votes: moved(own_bit, votes)


def _count_below(name: str, at: Instruction, lane: Array) -> Handler:
    below = ((1 << np.clip(lane - 32 * (name == "mbcnt.hi"), 0, 32)) - 1).astype(np.uint32)
    return lambda waves, *given: computed(
        waves, at, lambda bits, start: np.bitwise_count(below & bits).astype(np.uint32) + start, given
    )


def _transposed_sources(name: str, lane: Array) -> tuple[Array, Array]:
    """For each lane and each element that it gets: which lane read that element, and as which of its own."""
    count = 4 if name == "ds.read.tr16.b64" else 8
    group, place, slot = lane & ~15, lane & 15, np.arange(count)
    if name.startswith("ds."):  # neighbouring lanes read a row of 16 elements, and each lane gets a column
        within = slot * (16 // count) + place // count
    elif name.endswith("b128"):  # eight lanes read a row each
        within = place & 8 | slot
    else:  # likewise, but two sets of eight lanes alternate in fours
        within = slot // 4 * 8 + place // 8 * 4 + slot % 4
    return (group + within)[0, 0], (place % count)[0, 0]


def _transposing_read(name: str, at: Instruction, lane: Array) -> Handler:
    flat, length, is_global = pointer(at, 0), 16 if name.endswith("b128") else 8, name.startswith("global")
    if at.type.stored != length:
        raise Unsupported(f"{name.replace('.', '_')} in a wave of 64")
    readers, elements = _transposed_sources(name, lane)
    dtype = values.UNSIGNED[length // readers.shape[1]]
    order = (readers * readers.shape[1] + elements).ravel()

    def transposed(data: Array) -> Array:
        shape = (*data.shape[:2], lane.size, length)
        of_wave = values.viewed(np.broadcast_to(data, shape).reshape(*shape[:2], 1, -1), dtype)
        return np.asarray(of_wave.take(order, axis=3).view(np.uint8).reshape(shape))

    def read(waves: Waves, address: Value) -> Value:
        waves.machine.log.assume(_TRANSPOSING_GLOBAL if is_global else _TRANSPOSING, "relied on")
        if waves.mask is not None:
            idle = any_along(waves.mask, 2) & ~waves.mask
            waves.fault("undefined", at, idle, "a transposing read needs every lane of its wave", "is idle")
        if is_global:
            waves.waits.count("memory", waves.mask)
        data = memory.read(waves, at, waves.needed(flat(address), at), length, waves.mask)
        return value_of(moved(transposed, data), at.type)

    return read


_HANDLERS: dict[str, Callable[[str, Instruction, Array], Handler]] = {
    "readfirstlane": _read_first,
    "ds.bpermute": _backward,
    "ds.permute": _forward,
    "ds.swizzle": _swizzle,
    "mov.dpp8": _dpp8,
    **dict.fromkeys(("readlane", "writelane"), _one_lane),
    **dict.fromkeys(("update.dpp", "mov.dpp"), _dpp),
    **dict.fromkeys(("permlane16", "permlanex16"), _permute_rows),
    **dict.fromkeys(("permlane16.swap", "permlane32.swap"), _swap),
    **dict.fromkeys(("ballot", "icmp", "fcmp"), _vote),
    "inverse.ballot": _own_vote,
    **dict.fromkeys(("mbcnt.lo", "mbcnt.hi"), _count_below),
    **dict.fromkeys(("ds.read.tr16.b64", "ds.read.tr8.b64"), _transposing_read),
    **dict.fromkeys(("global.load.tr.b128", "global.load.tr.b64"), _transposing_read),
}
