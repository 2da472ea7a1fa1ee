"""The address space. Every allocation has a wide gap around it, so an address says what it strayed from."""

from __future__ import annotations

import itertools

import numpy as np

from layoutalg import limits
from layoutalg.emulator.batch import Mask
from layoutalg.emulator.regions import Region
from layoutalg.emulator.variables import Variable
from layoutalg.errors import LayoutError
from layoutalg.llvm.values import Array, Bits, signed, wrapped

LDS_SPACE, PRIVATE_SPACE = 3, 5
# Where the two 32-bit spaces lie among flat addresses. Buffers lie low, since a buffer resource has 48 bits.
LDS, VARIABLES = 1 << 61, 1 << 62
VARIABLE_SHIFT, LDS_SHIFT, _BUFFER_SHIFT = 17, 24, 38
MAX_VARIABLE_BYTES = 2**24
MAX_BYTES_IN_VARIABLES = 2**26
MAX_ALLOCATED_BYTES = 2**32
_VARIABLE_SLOTS = 2 ** (32 - VARIABLE_SHIFT)
_BUFFER_SLOTS = 2 ** (48 - _BUFFER_SHIFT)


def flat(address: Bits, space: int) -> Bits:
    if space == PRIVATE_SPACE:
        return wrapped(address, 64) | VARIABLES
    return wrapped(wrapped(signed(address, 32), 64) + LDS, 64) if space == LDS_SPACE else address


def slot(address: int) -> int:
    if address >= VARIABLES:
        return address >> VARIABLE_SHIFT
    return address >> (LDS_SHIFT if address >= LDS else _BUFFER_SHIFT)


def slots(addresses: Array) -> Array:
    shifts = np.where(
        addresses >= VARIABLES, VARIABLE_SHIFT, np.where(addresses >= LDS, LDS_SHIFT, _BUFFER_SHIFT)
    )
    return addresses >> shifts.astype(np.uint64)


def lds_address(number: int) -> int:
    """Of a module's LDS variable, in the 32-bit space. The first slot is left for raw offsets."""
    limits.require_at_most(number + 1, 2 ** (31 - LDS_SHIFT) - 1, "__shared__ variables in use")
    return ((number + 1) << LDS_SHIFT) + (1 << (LDS_SHIFT - 1)) + (_scattered(number) << 9)


def _scattered(number: int) -> int:
    """Bases are not evenly spaced, so that no stride leads from one allocation into the next."""
    return number * 40503 % 61 * 256


class AddressSpace:
    def __init__(self) -> None:
        self.held: dict[int, Region | Variable] = {}
        self._variables = itertools.cycle(range(1, _VARIABLE_SLOTS))  # in turn, so that stale pointers show
        self._bytes_in_variables = 0
        self._buffers_made: list[Region] = []
        self._buffers = itertools.cycle(range(1, _BUFFER_SLOTS))

    def variable(self, name: str, size: int, owners: Mask, is_hosts: bool) -> Variable:
        limits.require_at_most(size, MAX_VARIABLE_BYTES, f"bytes in {name}")
        held = self._bytes_in_variables = self._bytes_in_variables + size
        limits.require_at_most(held, MAX_BYTES_IN_VARIABLES, "bytes in variables and the host's allocations")
        span = (size >> VARIABLE_SHIFT) + 1 + (size % 2**VARIABLE_SHIFT > 2**15)
        for number in itertools.islice(self._variables, _VARIABLE_SLOTS):
            first = (VARIABLES >> VARIABLE_SHIFT) + number
            if first not in self.held and (
                span == 1
                or (
                    number + span <= _VARIABLE_SLOTS
                    and self.held.keys().isdisjoint(range(first, first + span))
                )
            ):
                made = Variable(
                    name, (first << VARIABLE_SHIFT) + 2**15 + _scattered(number), size, owners, is_hosts
                )
                for each in range(first, first + span):
                    self.held[each] = made
                return made
        raise LayoutError(f"the variables alive at once are over the limit of {_VARIABLE_SLOTS - 1}")

    def buffer(self, name: str, size: int, data: Array | None) -> Region:
        regions = [each for each in self.regions() if not each.is_output]
        limits.require_at_most(len(self.regions()) + 1, _BUFFER_SLOTS - 1, "buffers alive at once")
        if data is None:
            limits.require_at_most(
                size + sum(each.size for each in regions), MAX_ALLOCATED_BYTES, "bytes allocated"
            )
        number = next(number for number in self._buffers if number not in self.held)
        base = (number << _BUFFER_SHIFT) + (1 << (_BUFFER_SHIFT - 1)) + _scattered(number) * 4097
        self.held[number] = made = Region(name, "global", base, size, data)
        self._buffers_made.append(made)
        return made

    def lds(self, name: str, address: int, size: int, blocks: int) -> Region:
        self.held[slot(LDS + address)] = made = Region(
            f"{name} in LDS", "lds", LDS + address, size, None, blocks
        )
        return made

    def regions(self) -> list[Region]:
        self._buffers_made = [each for each in self._buffers_made if self.held.get(slot(each.base)) is each]
        return self._buffers_made

    def free(self, allocation: Region | Variable) -> None:
        at = slot(allocation.base)
        if type(allocation) is Variable and self.held.get(at) is allocation:
            self._bytes_in_variables -= allocation.size
        while self.held.get(at) is allocation:
            del self.held[at]
            at += 1
