"""What each thread's address points into, and the report of those that point into nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from layoutalg.emulator import addresses
from layoutalg.emulator.batch import Mask, both, first_value
from layoutalg.emulator.history import Operation
from layoutalg.emulator.regions import Region
from layoutalg.emulator.variables import Variable
from layoutalg.emulator.waves import Waves
from layoutalg.emulator.work import ADDRESS_WORK, BYTES_FOR_A_UNIT
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.values import Array, Bits, any_along
from layoutalg.text import counted

LONG_COPY = 2**16
_LONGEST_IN_BYTES = 256  # a longer access that strays is dropped whole
_VERBS = {"load": "reads", "atomic load": "reads", "atomic": "updates"}


class Part(NamedTuple):
    """The threads whose access is inside one allocation; or one byte of those that are partly inside."""

    target: Region | Variable
    offsets: Array  # in range for idle threads too
    mask: Mask
    start: int
    length: int


def parts(
    waves: Waves, at: Instruction, address: Bits, length: int, mask: Mask, kind: Operation
) -> Iterator[Part]:
    """Reports the threads that are outside every allocation."""
    if mask is not None and not mask.any():
        return
    address = np.array(address, np.uint64, ndmin=4, copy=None)
    waves.machine.work += ADDRESS_WORK + address.size * length // BYTES_FOR_A_UNIT
    target = _reachable(waves, addresses.slot(first_value(address, mask)))
    if target and target.size >= length:
        offsets = _idle_to_zero(address - target.base, mask)
        if offsets.max() <= target.size - length:
            yield Part(target, offsets.view(np.int64), mask, 0, length)
            return
    slots, active = addresses.slots(address), both(mask, np.ones(address.shape, bool))
    strays = active
    for target in {
        _reachable(waves, int(slot)): None for slot in np.unique(np.broadcast_to(slots, active.shape)[active])
    }:
        if target:
            offsets = (address - target.base).view(np.int64)
            inside = active & (offsets >= 0) & (offsets <= target.size - length)
            strays = strays & ~inside
            if inside.any():
                yield Part(target, np.where(inside, offsets, 0), inside, 0, length)
            yield from _straddling(target, offsets, active & ~inside, length)
    if strays.any():
        _report_strays(waves, at, address, length, strays, kind)


def _idle_to_zero(offsets: Array, mask: Mask) -> Array:
    """Keeps the shape, so that what threads share is not spread out."""
    if mask is None:
        return offsets
    shared_axes = tuple(axis for axis in range(3) if offsets.shape[axis] == 1 < mask.shape[axis])
    return np.where(any_along(mask, shared_axes) if shared_axes else mask, offsets, np.uint64(0))


def _straddling(target: Region | Variable, offsets: Array, outside: Array, length: int) -> Iterator[Part]:
    if (outside & (offsets > -length) & (offsets < target.size)).any():
        if offsets.size == 1:
            start, end = max(-offsets.item(), 0), min(target.size - offsets.item(), length)
            yield from [Part(target, offsets + start, outside, start, end - start)] * (start < end)
            return
        for byte in range(length if length <= _LONGEST_IN_BYTES else 0):
            if (inside := outside & (offsets + byte >= 0) & (offsets + byte < target.size)).any():
                yield Part(target, np.where(inside, offsets + byte, 0), inside, byte, 1)


def _reachable(waves: Waves, slot: int) -> Region | Variable | None:
    target = waves.held.get(slot)
    return None if isinstance(target, Variable) and target.is_hosts and not waves.is_host else target


def _report_strays(
    waves: Waves, at: Instruction, address: Array, length: int, strays: Array, kind: Operation
) -> None:
    first = first_value(address, strays)
    target, verb = waves.held.get(addresses.slot(first)), _VERBS.get(kind, "writes")
    if target and target in waves.machine.externals:
        raise Unsupported(f"the variable {target.name}, which is defined in another file")
    if target is None:
        where = "a null pointer" if first < 2**20 else f"address {first:#x}, where nothing is allocated"
    elif not _reachable(waves, addresses.slot(first)):
        where = f"{target.name}, which is in the host's memory"
    elif isinstance(target, Region) and target.element_bytes:
        size = counted(target.size // target.element_bytes, "element")
        where = f"{target.place(first - target.base)}, which has {size}"
    else:
        where = f"byte {first - target.base} of {target.name}, which has {counted(target.size, 'byte')}"
    does = f"{verb} {'at least ' * (length > LONG_COPY)}{counted(length, 'byte')} there"
    overrun = target.name if isinstance(target, Region) and first >= target.base else None
    waves.fault("out_of_bounds", at, strays, f"an access to {where}", does, target and target.name, overrun)
