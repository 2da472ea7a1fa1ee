"""A whole launch, from the host's function to the kernel's last store, for one case at a time."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from layoutalg.checks.compiled.subject import Lifted
from layoutalg.cpp.errors import CppError
from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.integers import reduced
from layoutalg.cpp.lifter.kernel.cases import Case
from layoutalg.cpp.lifter.kernel.claims import Writer
from layoutalg.cpp.lifter.kernel.device import Device
from layoutalg.cpp.lifter.kernel.host import Host
from layoutalg.cpp.lifter.kernel.scalars import Scalars
from layoutalg.cpp.lifter.kernel.source import Source
from layoutalg.cpp.lifter.kernel.threads import Threads
from layoutalg.cpp.lifter.kernel.values import NotLifted, Refused, Region, Value
from layoutalg.cpp.lifter.memory import Opaque, Pointer
from layoutalg.cpp.signature import Parameter
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition, all_of, any_of
from layoutalg.expr.sizes import as_size
from layoutalg.expr.terms import ONE, Expr, as_expr
from layoutalg.files import shown_path
from layoutalg.llvm import syntax
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Instruction
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.builder import Builder
from layoutalg.program.dtypes import bits_of
from layoutalg.targets.gpus import get_target


class Lifting:
    def __init__(self, source: Source, case: Case) -> None:
        self._source, self._case = source, case
        self._calls: list[tuple[Module, Instruction]] = []
        self._places: dict[tuple[Module, str | None], list[Place]] = {}
        buffers = [
            ir.Buffer(p.name, p.dtype or "", False, None) for p in source.parameters if p.kind == "buffer"
        ]
        self._regions = {buffer.name: Region(buffer) for buffer in buffers}
        self._builder = Builder(source.build.target, buffers)
        self._writer = Writer(self._builder, case, self._place)
        self._scalars = Scalars(self._writer)
        self._host = Host(source.host, self._scalars, self._calls, self._launch)
        self._grid: Sequence[Expr] = (ONE, ONE, ONE)
        self._block, self._has_launched = 1, False
        for buffer in buffers:
            if "int" in buffer.dtype:
                span = 1 << bits_of(buffer.dtype)
                least = 0 if buffer.dtype[0] == "u" else -span // 2
                case.ranges.tables[buffer.name] = least, least + span - 1

    def _place(self) -> Place:
        """The innermost line that is worth showing, or else the innermost."""
        innermost = None
        for module, at in reversed(self._calls):
            if (key := (module, at.location)) not in self._places:
                self._places[key] = module.debug.lines(at.location)[::-1]
            for line in self._places[key]:
                if line.line and self._source.is_shown(line.file):
                    return Place(shown_path(line.file), line.line)
                innermost = innermost or line
        return innermost or Place(self._source.name, 0)

    @contextmanager
    def _placing(self) -> Iterator[None]:
        try:
            yield
        except CppError as error:
            raise NotLifted(error.reason, error.place or self._place()) from None
        except syntax.Unsupported as error:
            raise NotLifted(f"cannot follow {error}", self._place()) from None
        except LayoutError as error:
            raise NotLifted(str(error), self._place()) from None
        except RecursionError:
            raise NotLifted("calls or expressions nest too deeply", self._place()) from None

    def _argument(self, parameter: Parameter) -> Value:
        value = self._source.values.get(parameter.name)
        if parameter.kind == "buffer":
            return Pointer(self._regions[parameter.name])
        if parameter.kind == "integer":
            return reduced(self._source.values[parameter.name], max(parameter.type.bits, 8))
        if parameter.kind == "float" and value is None:
            return Opaque(f"{parameter.name}, which is a float with no value; give it one")
        return 0 if value is None else parameter.bits(value)

    def _call(self, function: str) -> Value:
        return self._host.start(function, [self._argument(each) for each in self._source.parameters])

    def accepted(self, function: str) -> Condition:
        """In this case. Where the check's own arithmetic overflows, it may say anything."""
        is_accepted, overflows = self.answer(function)
        return all_of(self._case.taken) & (is_accepted or overflows)

    def answer(self, function: str) -> tuple[bool, Condition]:
        """What the support check says in this case, and when its arithmetic overflows on the way."""
        for each in self._source.parameters:  # no other value can be passed to it
            if each.kind == "integer":
                value, span = as_expr(self._source.values[each.name]), 1 << each.type.bits
                least = -span // 2 if (each.dtype or "").startswith("int") else 0
                self._case.ranges.learn((value >= least) & (value < least + span))
        with self._placing():
            try:
                is_accepted = self._host.holds(self._call(function))
            except Refused:
                is_accepted = False
        doubts = [
            ~each.guard | _claimed(each)
            for each in self._builder.body
            if isinstance(each, ir.Narrowing | ir.Obligation)
        ]
        return is_accepted, any_of(~each for each in doubts)

    def lifted(self, facts: Sequence[Condition]) -> Lifted:
        with self._placing():
            is_refused = False
            try:
                self._call(self._source.function)
            except Refused:
                if self._has_launched:
                    raise NotLifted("cannot follow a host that throws or stops after its launch") from None
                is_refused = True
            if untyped := [buffer.name for buffer in self._builder.buffers if not buffer.dtype]:
                raise NotLifted(f"the type of the elements of {untyped[0]} is not known")
            x, y, z = (as_size(each if each.atoms else each.constant, "a grid") for each in self._grid)
            program = self._builder.program(
                self._source.name,
                (x, y, z),
                self._block,
                assumptions=(*facts, *self._case.taken),
                assumes_every_view=False,
                origin=(*self._source.origin, *self._writer.trusted),
            )
            for name in sorted(program.written & self._writer.tables):
                raise NotLifted(f"cannot follow integers that are read from {name}, which is also written")
            zero_tests = frozenset(self._scalars.arithmetic.zero_tests)
            return Lifted(all_of(self._case.taken), program, is_refused, zero_tests)

    def _lengths(self, address: Value) -> list[Expr]:
        words = (memory.from_bytes(self._host.read(address.moved(4 * axis), 4)) for axis in range(3))
        return [self._scalars.arithmetic.unsigned(self._host.integer(each, "a launch"), 32) for each in words]

    def _launch(self, host: Host, name: str, request: list[Value]) -> None:
        if self._has_launched:
            raise NotLifted("cannot follow a second launch of a kernel")
        self._has_launched, module, case = True, self._source.device, self._case
        if not module.defines(name):
            raise NotLifted(f"this kernel is not compiled for {self._source.build.target}")
        function, target = module.function(name), get_target(self._source.build.target)
        grid, lengths = self._lengths(request[0]), self._lengths(request[1])
        if any(each.atoms for each in lengths):
            raise NotLifted(f"cannot follow a block of {tuple(lengths)} threads, which depends on the sizes")
        block = [each.constant or 0 for each in lengths]
        bounds = re.search(r'"amdgpu-flat-work-group-size"="\d+,(\d+)"', function.attributes)
        if (
            not 1
            <= math.prod(block)
            <= min(int(bounds[1]) if bounds else target.max_threads, target.max_threads)
        ):
            raise NotLifted(f"HIP refuses a block of {tuple(block)} threads for this kernel")
        # With no block to run them, the host's claims would say nothing.
        if not case.decide_unaided(all_of(length >= 1 for length in grid)):
            return
        self._grid, self._block = grid, math.prod(block)
        for blocks, threads in zip(grid, block):
            self._writer.narrow(blocks * threads, 33)  # HIP counts the threads along an axis in 32 bits
        case.ranges.threads = Threads(self._block)
        for axis, length in zip(ir.BLOCK, grid):
            case.assume((axis.expr >= 0) & (axis.expr < length))
            case.ranges.learn(axis.expr < case.ranges.of(length)[1])
        arguments = []
        for place, parameter in enumerate(function.parameters):
            source = memory.from_bytes(host.read(request[2].moved(8 * place), 8))
            type = parameter.type
            arguments.append(
                source if parameter.copied else memory.decoded(host.read(source, type.stored), type)
            )
        dynamic = self._scalars.arithmetic.unsigned(host.integer(request[3], "a launch"), 64)
        Device(module, self._scalars, self._calls).launch(name, arguments, grid, block, dynamic)
        sizes = [
            as_expr(b.size) * (bits_of(b.dtype) // 8) for b in self._builder.buffers if b.size is not None
        ]
        for total in (sum(sizes, as_expr(0)), dynamic):
            self._writer.require(
                total <= target.lds_bytes, f"the LDS fits the {target.lds_bytes:,} bytes there are"
            )


def _claimed(claim: ir.Narrowing | ir.Obligation) -> Condition:
    if isinstance(claim, ir.Obligation):
        return claim.condition
    return (claim.value >= -(1 << claim.bits - 1)) & (claim.value < 1 << claim.bits - 1)
