"""Memory instructions, each as one access of one vector."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.integers import reduced
from layoutalg.cpp.lifter.kernel.data import bytes_of, dtype_in, registers, size_of, vector
from layoutalg.cpp.lifter.kernel.guards import Guard, both, either, negated
from layoutalg.cpp.lifter.kernel.scalars import Scalars, moved
from layoutalg.cpp.lifter.kernel.values import FLOATS, Byte, NotLifted, Region, Value, refusal
from layoutalg.cpp.lifter.memory import Opaque, Pointer
from layoutalg.expr.conditions import FALSE, TRUE, Condition, equal
from layoutalg.expr.terms import ZERO, Expr, as_expr
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.descriptor import make_naive_tensor_descriptor_packed
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.llvm.types import Type
from layoutalg.program import ir
from layoutalg.targets import gaps
from layoutalg.targets.gpus import get_target

Op = Literal["load", "store", "update"]
_ADDS_THREAD_ID = 1 << 23
_FORMAT = 0x7F000  # with none, the resource is not valid
_DROPPED = 2**31  # what CK adds to an offset to put it past any range


class Target(NamedTuple):
    """Where a vector is, in elements."""

    buffer: ir.Buffer
    pointer: Expr
    offset: Expr = ZERO
    length: Expr | None = None  # of the range that a buffer instruction checks the offset against
    is_issued: Condition = TRUE  # elsewhere a load gives zeros
    transposed_from: Expr | None = None  # as in `ir.Access`


@lru_cache(maxsize=64)
def _one_vector(width: int) -> tuple[TileDistribution, SpaceFillingCurve]:
    encoding = TileDistributionEncoding((), ((width,),), (), (), (1,), (0,))
    return make_static_tile_distribution(encoding), SpaceFillingCurve((width,), (0,), (width,))


class Accesses:
    def __init__(self, scalars: Scalars) -> None:
        self._scalars, self._writer, self._arithmetic = scalars, scalars.writer, scalars.arithmetic
        self.unawaited: Guard = False  # where an access to LDS may still be under way
        self.stored: list[tuple[str, int, int, str]] = []  # to LDS: its name, a range of bytes, and the type
        self._holes: list[tuple[str, Expr]] = []  # the bytes of LDS that a store has left undefined

    def load(self, target: Target, size: int) -> list[Byte]:
        load, dtype = self._add("load", target, size, None), target.buffer.dtype
        is_whole = target.is_issued is TRUE
        items = registers(load, dtype) if is_whole else self._scalars.data.masked(load, target.is_issued)
        data = bytes_of(items, dtype)
        for name, hole in self._holes:
            for at in range(size) if name == target.buffer.name else ():
                if _may_meet(target.pointer * size_of(dtype) + at, hole):
                    data[at] = memory.UNSET
        return data

    def store(self, op: Op, target: Target, data: Sequence[Byte]) -> None:
        self._add(op, target, len(data), vector(self._scalars.data.elements(data, target.buffer.dtype)))

    def copy(self, source: Target, base: Value, size: int) -> None:
        """Straight to LDS, where the lanes land side by side."""
        if size not in (4, 16) or not isinstance(base, Pointer) or not _region(base).buffer.is_lds:
            raise NotLifted(f"cannot follow this load of {size} bytes straight to LDS")
        wave = self._writer.builder.wave_size
        first = Pointer(base.target, self.of_first_lane(as_expr(base.offset)))
        to = self.at(moved(first, ir.THREAD.expr % wave * size), size, source.buffer.dtype, None, True)
        pending = self.unawaited
        load = self._add("load", source, size, None, is_async=True)
        self._add("store", to, size, ir.Register.of(load), is_async=True)
        self.unawaited = pending

    def of_first_lane(self, value: Expr) -> Any:
        wave, threads = self._writer.builder.wave_size, self._arithmetic.threads
        first = threads.tidy(value.substitute({ir.THREAD: threads.tidy(ir.THREAD.expr // wave * wave)}))
        if not self.has_whole_waves():
            self._writer.require(equal(threads.tidy(value), first), "the lanes of a wave agree on a value")
        return first

    def has_whole_waves(self) -> bool:
        """Whether the lanes of a wave all reach this point, or none does."""
        threads, wave = self._arithmetic.threads, self._writer.builder.wave_size
        tests = [threads.tidy(test.expr) for test in self._writer.builder.guard.literals()]
        first = {ir.THREAD: ir.THREAD.expr // wave * wave}
        if all(threads.tidy(each.substitute(first)) == each for each in tests):
            return True
        flag = self._arithmetic.indicator(self._writer.builder.guard)
        return threads.tidy(flag) == threads.tidy(flag.substitute(first))

    def _add(
        self, op: Op, target: Target, size: int, value: ir.Value | None, is_async: bool = False
    ) -> ir.Access:
        buffer, builder = target.buffer, self._writer.builder
        width, rest = divmod(size, size_of(buffer.dtype))
        if rest:
            raise NotLifted(f"cannot follow an access to a part of an element of {buffer.name}")
        length: Any = width if target.length is None else target.length
        distribution, curve = _one_vector(width)
        space: ir.AddressSpace = "lds" if buffer.is_lds else "generic" if target.length is None else "global"
        descriptor = make_naive_tensor_descriptor_packed([getattr(length, "constant", None) or length])
        builder.add(
            ir.Access(
                op, buffer, space, target.pointer, descriptor, (target.offset,), (width,), distribution, (),
                curve, 0, target.is_issued, value, self._writer.place(), is_async=is_async,
                target=builder.target, transposed_from=target.transposed_from,
            )
        )  # fmt: skip
        if buffer.is_lds:
            self.unawaited = either(self.unawaited, self._writer.guard)
        access = builder.body[-1]
        assert isinstance(access, ir.Access)
        return access

    def await_lds(self) -> None:
        self.unawaited = both(self.unawaited, negated(self._writer.guard))

    def at(self, address: Pointer, size: int, dtype: str | None, type: Type | None, is_store: bool) -> Target:
        """Through a plain pointer. LDS has the type that is stored, or that was last stored there."""
        buffer = _region(address).buffer
        offset = self._offset(address)
        if buffer.is_lds:
            low, high = self._arithmetic.ranges.of(offset)
            earlier = (
                t
                for name, a, b, t in self.stored[::-1]
                if name == buffer.name and a < high + size and low < b
            )
            declared = type and FLOATS.get(type.scalar.name)
            dtype = (
                dtype or (declared if is_store else None) or next(earlier, None) or declared or buffer.dtype
            )
            self.stored += [(buffer.name, low, high + size, dtype)] * is_store
            buffer = buffer.as_type(dtype)
        return Target(buffer, self._in_elements(offset, buffer))

    def store_at(self, op: Op, address: Pointer, data: Sequence[Byte], type: Type | None) -> None:
        target = self.at(address, len(data), dtype_in(data), type, True)
        if target.buffer.is_lds and op == "store" and not self._writer.in_loop and dtype_in(data):
            start = target.pointer * size_of(target.buffer.dtype)  # of a struct with padding, say
            self._holes += [
                (target.buffer.name, start + at) for at, x in enumerate(data) if x is memory.UNSET
            ]
            data = [0 if byte is memory.UNSET else byte for byte in data]
        self.store(op, target, data)

    def _offset(self, address: Pointer) -> Expr:
        bits = 32 if _region(address).buffer.is_lds else 64
        return self._arithmetic.signed(reduced(address.offset, bits), bits)

    def _in_elements(self, count: Expr, buffer: ir.Buffer) -> Expr:
        size = size_of(buffer.dtype)
        is_whole = equal(self._arithmetic.remainder(count, size), 0)
        self._writer.require(is_whole, f"an offset into {buffer.name} is a whole number of elements")
        return self._arithmetic.quotient(count, size)

    def in_resource(
        self, resource: Sequence[Byte], offset: Value, scalar: Value, size: int, op: Op | Literal["copy"]
    ) -> Target:
        """Through a buffer resource: an address of 8 bytes, a size of 4, and flags."""
        base, records, flags = (memory.from_bytes(resource[a:b]) for a, b in ((0, 8), (8, 12), (12, 16)))
        if not isinstance(base, Pointer) or (buffer := _region(base).buffer).is_lds:
            raise NotLifted("cannot follow a buffer resource whose base is not in an argument")
        if not isinstance(flags, int) or flags & _ADDS_THREAD_ID or not flags & _FORMAT:
            raise NotLifted("cannot follow a buffer resource with these flags")
        gpu = get_target(self._writer.builder.target)
        if gap := gaps.unmodelled_resource(gpu, flags):
            raise NotLifted(f"cannot follow {gap}")
        numbers = [self._scalars.integer(each) for each in (records, offset, scalar)]
        given = [as_expr(each) for each in numbers if not isinstance(each, Opaque)]
        if len(given) < 3:
            raise refusal(next(each for each in numbers if isinstance(each, Opaque)), "an offset")
        if gpu.checks_scalar_offset:
            given[1:] = given[1] + self._arithmetic.unsigned(given[2], 32), ZERO
        room = self._arithmetic.unsigned(given[0], 32)
        self._writer.narrow(room, 32)  # so that a negative offset lies past the range
        start, is_issued = (given[1], TRUE) if op == "copy" else self._without_mask(given[1], room)
        with self._writer.when(is_issued):
            pointer = self._offset(base) + self._arithmetic.unsigned(given[2], 32)
            exact = self._arithmetic.signed(start, 32)
            pointer, exact, length = (self._in_elements(each, buffer) for each in (pointer, exact, room))
            width = size // size_of(buffer.dtype)
            is_inside = self._arithmetic.ranges.settled((exact >= 0) & (exact + width <= length))
            if width > 1 and (length.has_index or op == "update"):
                is_whole = (exact < 0) | (exact >= length) | is_inside
                self._writer.require(is_whole, "a vector does not cross the end of its buffer resource")
        if not length.has_index:
            return Target(buffer, pointer, exact, length, is_issued)
        if op == "copy":
            raise NotLifted("cannot follow a load straight to LDS whose range depends on the block")
        return Target(buffer, pointer + exact, ZERO, None, is_issued & is_inside)

    def _without_mask(self, offset: Expr, room: Expr) -> tuple[Expr, Condition]:
        """The offset apart from the top bit that is added to drop the access, and where it is not added."""
        threads = self._arithmetic.threads
        own, others = threads.split(offset)
        low = as_expr(
            self._arithmetic.signed(reduced(others, 31), 31) if not others.atoms else reduced(others, 31)
        )
        low += threads.expr((threads.array(own) + _DROPPED // 2) % _DROPPED - _DROPPED // 2)
        is_dropped = self._arithmetic.is_odd(threads.tidy(offset - low) // _DROPPED)
        if is_dropped is not FALSE:
            with self._writer.when(is_dropped):
                self._writer.narrow(low := threads.tidy(low), 32)
                is_past = (low + _DROPPED >= room) | (low >= 0)  # as the room is claimed to fit
                self._writer.require(is_past, "an access that is masked lies past the range")
        return low, ~is_dropped


def _may_meet(a: Expr, b: Expr) -> bool:
    """Whether two addresses can be equal, each in some thread."""
    step = math.gcd(*(c for each in (a, b) for monomial, c in each.terms.items() if monomial))
    gap = (a - b).terms.get((), 0)
    return not (gap % step if step else gap)


def _region(address: Pointer) -> Region:
    if not isinstance(address.target, Region):
        raise NotLifted("cannot follow this instruction on a local variable")
    if not address.target.buffer.dtype:
        raise NotLifted(f"the type of the elements of {address.target.name} is not known")
    return address.target
