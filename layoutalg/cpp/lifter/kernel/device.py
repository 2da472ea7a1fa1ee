"""A kernel's instructions that have effects, or that ask which thread this is."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.integers import reduced
from layoutalg.cpp.lifter.kernel import floats
from layoutalg.cpp.lifter.kernel.accesses import Accesses, Op
from layoutalg.cpp.lifter.kernel.assembly import Assembly
from layoutalg.cpp.lifter.kernel.control import Walk
from layoutalg.cpp.lifter.kernel.data import bytes_of, registers, size_of, vector
from layoutalg.cpp.lifter.kernel.guards import both
from layoutalg.cpp.lifter.kernel.machine import Machine, Registers
from layoutalg.cpp.lifter.kernel.scalars import moved
from layoutalg.cpp.lifter.kernel.values import FLOATS, Byte, Datum, NotLifted, Region, Value, data_in, filled
from layoutalg.cpp.lifter.memory import Object, Opaque, Packed, Pointer
from layoutalg.emulator.addresses import LDS_SPACE
from layoutalg.emulator.linker import source_name
from layoutalg.emulator.waits import Counter, wait_counts
from layoutalg.expr.conditions import TRUE
from layoutalg.expr.terms import Expr, as_expr
from layoutalg.llvm import syntax
from layoutalg.llvm.syntax import Function, Instruction
from layoutalg.llvm.types import Type
from layoutalg.program import ir
from layoutalg.targets import gaps, matrix
from layoutalg.targets.gpus import get_target

_BUFFER = re.compile(r"raw\.(?:ptr\.)?buffer\.(load|store|load\.lds|atomic\.f?add)")
_SCALED_MFMA = re.compile(r"mfma\.scale\.f32\.(\d+x\d+x\d+)\.f8f6f4\.v8i32\.v8i32")
_HINTS = re.compile(
    r"sched\..*|iglp\.opt|wave\.barrier|s\.(nop|sleep|setprio)|llvm\.trap"
)  # `unreachable` follows a trap
_WITHIN_A_WAVE = ("wavefront", "singlethread")


def _is_scoped(at: Instruction, scopes: tuple[str, ...]) -> bool:
    return any(flag.startswith(scopes) for flag in at.flags)


class Device(Machine):
    def launch(
        self, name: str, arguments: Sequence[Value], grid: Sequence[Expr], block: Sequence[int], lds: Expr
    ) -> None:
        self._grid, self._block, self._dynamic_size = grid, block, lds
        self._dynamic_lds: Region | None = None
        self.accesses = Accesses(self.scalars)
        self.assembly, reached = Assembly(self), self.module.reached_from(name)
        self._copies_in_assembly = any(
            re.search(r'asm [^\n]*"[^"\n]*\blds\b', self.module.body(each))
            for each in reached
            if self.module.defines(each)
        )
        self._has_copies = self._copies_in_assembly or any("load.lds" in each for each in reached)
        variables = (self.module.variable(each) for each in sorted(reached))
        self._lds = [
            each.name for each in variables if isinstance(each, syntax.Variable) and each.space == LDS_SPACE
        ]
        self.enter(name, arguments)
        self.assembly.require_used()

    def pass_loop_edge(self) -> None:
        self.assembly.require_finished(None, [])

    def run(self, function: Function, registers: Registers) -> Value:
        return Walk(self, self.accesses, function, registers).run()

    def allocate(self, declared: syntax.Variable) -> None:
        name, type = declared.name, declared.type
        if declared.space != LDS_SPACE:
            unknown = Opaque(f"the device's variable {source_name(name)}")
            return (
                super().allocate(declared)
                if declared.is_constant
                else self.globals.update({name: _Uniform(name, type.size, unknown)})
            )
        if declared.initial is None and self._dynamic_lds:  # all arrays of unstated length are one
            self.globals[name] = self._dynamic_lds
            return None
        while type.members:
            type = type.members[0]
        dtype = FLOATS.get(type.name) or (f"int{type.bits}" if type.bits in (16, 32, 64) else "uint8")
        size = self._dynamic_size if declared.initial is None else as_expr(declared.type.size)
        dtype = "uint8" if (size % size_of(dtype)).terms else dtype
        count, builder = size // size_of(dtype), self.writer.builder
        shown = source_name(name)
        while any(buffer.name == shown for buffer in builder.buffers):
            shown += "'"
        length = count if count.constant is None else count.constant
        self.globals[name] = region = Region(builder.allocate(length, dtype, shown, self.writer.place()))
        if declared.initial is None:
            self._dynamic_lds = region
        return None

    def read(self, address: Value, size: int, type: Type | None = None) -> list[Byte]:
        if isinstance(address, Pointer) and isinstance(address.target, Region):
            return self.accesses.load(self.accesses.at(address, size, None, type, False), size)
        return super().read(address, size)

    def write(self, address: Value, data: Sequence[Byte], type: Type | None = None) -> None:
        if isinstance(address, Pointer) and isinstance(address.target, Region):
            return self.accesses.store_at("store", address, data, type)
        if self.writer.guard is not True or self.writer.is_trial or self.writer.in_loop:
            raise NotLifted(
                "cannot follow a store to a local array in a loop, or that only some threads make"
            )
        return super().write(address, data)

    def compute(self, at: Instruction, given: list[Value]) -> Value:
        self.assembly.require_finished(at, given)
        if at.opcode == "fence":
            if "mmra" in at.flags:
                raise NotLifted("cannot follow a fence that names its address spaces")
            if at.flags & {"release", "acq_rel", "seq_cst"} and not _is_scoped(at, _WITHIN_A_WAVE):
                self.accesses.await_lds()
                if (
                    self._has_copies and not self._copies_in_assembly
                ):  # the compiler waits for what it knows of
                    self.writer.builder.add(ir.Wait(0, TRUE, self.writer.place()))
            return 0
        if at.opcode == "asm":
            return self.assembly.run(at, given)
        if at.opcode == "atomicrmw" and at.detail in ("add", "fadd") and isinstance(given[0], Pointer):
            self._require_own_sum(given[0], at.detail, at.type)
            is_in_lds = isinstance(given[0].target, Region) and given[0].target.buffer.is_lds
            if _is_scoped(at, _WITHIN_A_WAVE + ("workgroup", "cluster") * (not is_in_lds)):
                raise NotLifted("cannot follow an addition that is atomic for only some of the threads")
            self.accesses.store_at("update", given[0], self.encoded(given[1], at.type), at.type)
            return filled(at.type, lambda: self.scalars.opaque("what an atomic addition returns"))
        return super().compute(at, given)

    def _require_own_sum(self, address: Value, operation: str, type: Type) -> None:
        """The addition must be that of the buffer's own type."""
        if isinstance(address, Pointer) and isinstance(region := address.target, Region):
            dtype, scalar = region.buffer.dtype, type.scalar
            wanted = FLOATS.get(scalar.name, "bfloat16") if "f" in operation else f"int{scalar.bits}"
            if wanted == dtype.removeprefix("u"):
                return
        raise NotLifted("cannot follow an atomic addition in another type than its buffer's")

    def wait(self, counts: dict[Counter, int]) -> None:
        if counts.get("lds") == 0:
            self.accesses.await_lds()
        if counts.get("memory", 63) < 63:
            self.assembly.wait(counts["memory"])
        if self._has_copies and counts.get("memory", 63) < 63:  # other loads count too, which only helps
            self.writer.builder.add(ir.Wait(counts["memory"], TRUE, self.writer.place()))

    def barrier(self) -> None:
        if is_bare := both(self.accesses.unawaited, self.writer.guard) is not False:
            self.writer.trusted["a wave's reads of LDS are served before it passes a bare s_barrier"] = None
        self.writer.builder.add(ir.Barrier(TRUE, self.writer.place(), is_bare))

    def only_lds(self) -> Pointer:
        """Where a raw offset into LDS counts from."""
        if len(self._lds) != 1:
            raise NotLifted("cannot follow a raw LDS offset in a kernel that has not exactly one allocation")
        return Pointer(self.variable(self._lds[0]))

    def external(self, name: str, at: Instruction, given: list[Value]) -> Value:
        short, threads = name.removeprefix("llvm.amdgcn."), self.arithmetic.threads
        target, wave = self.writer.builder.target, self.writer.builder.wave_size
        if _HINTS.fullmatch(short):
            return 0
        if name != short and (gap := gaps.unmodelled(get_target(target), short)):
            raise NotLifted(f"cannot follow {gap}")
        if found := re.fullmatch(r"work(item|group)\.id\.([xyz])", short):
            axis = "xyz".index(found[2])
            if found[1] == "group":
                return 0 if self._grid[axis].constant == 1 else ir.BLOCK[axis].expr
            own = ir.THREAD.expr // math.prod(self._block[:axis]) % self._block[axis]
            return reduced(threads.tidy(own), 32)
        if name in ("__layoutalg_block_length", "__layoutalg_grid_length"):
            return reduced(
                (self._block if "block" in name else self._grid)[self.known(given[0], "an axis")], 32
            )
        if short in ("mbcnt.lo", "mbcnt.hi"):
            mask = self.known(given[0], "a mask of lanes") << 32 * (short == "mbcnt.hi")
            below = [(mask % (1 << thread % wave)).bit_count() for thread in range(threads.count)]
            return reduced(
                threads.tidy(threads.expr(np.array(below)) + self.integer(given[1], "a count")), 32
            )
        if short.startswith("s.wait") and (
            counts := wait_counts(target, short.replace(".", "_"), self.known(given[0], "a count"))
        ):
            return self.wait(counts)
        if found := _BUFFER.fullmatch(short):
            return self._buffer(found[1], at, given)
        if short.startswith("mfma."):
            return self._multiply(at, given)
        match short:
            case "s.barrier":
                return self.barrier()
            case "wavefrontsize":
                return wave
            case "readfirstlane":
                return memory.decoded(self.of_first_lane(self.encoded(given[0], at.type)), at.type)
            case "ballot" if given[0] == 1 and at.type.bits == wave:
                return self.assembly.active_lanes()
            case "cvt.pkrtz":
                return tuple(
                    self.scalars.applied(partial(floats.cut_to, "float16"), [each], "float32")
                    for each in given
                )
            case "perm":
                return self._permuted(given)
            case "ds.read.tr16.b64":
                return memory.decoded(self._transposed(given[0], at.type), at.type)
            case "ds.bpermute":
                return self._shuffled(given[0], given[1])
            case "make.buffer.rsrc" if given[1] == 0:
                fields = zip((given[0], reduced(self.integer(given[2], "a size"), 32), given[3]), (8, 4, 4))
                return Packed(tuple(byte for value, size in fields for byte in memory.to_bytes(value, size)))
        if name.startswith("llvm."):
            raise NotLifted(f"cannot follow the intrinsic {name}")
        return super().external(name, at, given)

    def of_first_lane(self, data: list[Byte]) -> list[Byte]:
        images: dict[int, Value] = {}

        def image(whole: Value, size: int) -> Value:
            if isinstance(whole, Pointer):
                offset = (
                    whole.offset
                    if isinstance(whole.offset, int)
                    else self.accesses.of_first_lane(whole.offset)
                )
                return whole if offset == whole.offset else Pointer(whole.target, offset)
            number = self.scalars.integer(whole)
            return (
                reduced(self.accesses.of_first_lane(number), 8 * size) if isinstance(number, Expr) else number
            )

        for part in data:
            if isinstance(part, memory.Part) and id(part.whole) not in images:
                images[id(part.whole)] = memory.to_bytes(image(part.whole, part.size), part.size)
        return [
            images[id(part.whole)][part.index] if isinstance(part, memory.Part) else part for part in data
        ]

    def _permuted(self, given: list[Value]) -> Value:
        choices = [*memory.to_bytes(given[1], 4), *memory.to_bytes(given[0], 4)]
        choices += [self.scalars.opaque("a sign that v_perm spreads")] * 4 + [0] + [255] * 243
        return memory.from_bytes(
            [choices[each] for each in self.known(given[2], "a selector").to_bytes(4, "little")]
        )

    def _require_whole_waves(self, what: str) -> None:
        is_short = self.arithmetic.threads.count % self.writer.builder.wave_size
        if is_short or (not self.accesses.has_whole_waves() and not self.writer.is_trial):
            raise NotLifted(f"cannot follow {what} that only some lanes of a wave reach")

    def _shuffled(self, address: Value, value: Value) -> Value:
        self._require_whole_waves("a shuffle")
        wave = self.writer.builder.wave_size
        lane = self.arithmetic.remainder(
            self.arithmetic.quotient(as_expr(self.integer(address, "a lane")), 4), wave
        )
        source = {ir.THREAD: self.arithmetic.threads.tidy(ir.THREAD.expr // wave * wave + lane)}

        def as_index() -> Value:
            number = self.scalars.integer(value)
            return number if isinstance(number, Opaque) else reduced(as_expr(number).substitute(source), 32)

        if not (found := data_in(value)):
            number = as_expr(self.integer(value, "a shuffled value"))
            if ir.THREAD not in number.atoms or self.arithmetic.threads.decides(number):
                return as_index()
            value = found = Datum("integer", "int32", reduced(number, 32))
        data = memory.to_bytes(value, 4)
        used = max(n for n, byte in enumerate(data) if isinstance(byte, memory.Part)) + 1
        items = self.scalars.data.elements(data[:used], found.dtype)
        self.writer.builder.add(step := ir.Shuffle((len(items),), vector(items), lane, self.writer.place()))
        result: Value = memory.from_bytes(
            [*bytes_of(registers(step, found.dtype), found.dtype), *data[used:]]
        )
        if isinstance(result, Datum) and "int" in result.dtype:
            self.scalars.exchanged[result] = as_index
        return result

    def _transposed(self, address: Value, type: Type) -> list[Byte]:
        """Of 16 lanes, lane i gets element i % 4 of what the lanes 4 j + i // 4 point to."""
        self._require_whole_waves("a transposing read")
        self.writer.trusted["gfx950's transposing read of LDS works as CK's use of it implies"] = None
        if not isinstance(address, Pointer) or self.writer.guard is not True:
            raise NotLifted("cannot follow a transposing read that only some threads reach")
        if not isinstance(address.target, Region):
            raise NotLifted("cannot follow a transposing read that is not of LDS")
        own = self.scalars.arithmetic.signed(reduced(address.offset, 32), 32)
        t, tidy, data = ir.THREAD.expr, self.arithmetic.threads.tidy, []
        for j in range(4):
            offset = as_expr(address.offset).substitute({ir.THREAD: t // 16 * 16 + 4 * j + t % 16 // 4})
            part = moved(Pointer(address.target), tidy(offset + t % 4 * 2))
            target = self.accesses.at(part, 2, None, type, False)
            data += self.accesses.load(target._replace(transposed_from=own), 2)
        return data

    def _buffer(self, kind: str, at: Instruction, given: list[Value]) -> Value:
        has_value = not kind.startswith("load")
        resource, *rest = given[has_value:]
        words = self.encoded(resource, at.operands[has_value].type)
        if kind == "load.lds":
            size = self.known(rest[1], "a size")
            self.assembly.forget_m0()
            if self.known(rest[4], "an offset"):
                raise NotLifted("cannot follow a load straight to LDS with an offset in the instruction")
            return self.accesses.copy(
                self.accesses.in_resource(words, rest[2], rest[3], size, "copy"), rest[0], size
            )
        if kind == "load":
            target = self.accesses.in_resource(words, rest[0], rest[1], at.type.stored, "load")
            return memory.decoded(self.accesses.load(target, at.type.stored), at.type)
        op: Op = "store" if kind == "store" else "update"
        data = self.encoded(given[0], at.operands[0].type)
        if op == "update":
            self._require_own_sum(memory.from_bytes(words[:8]), kind, at.type)
        self.accesses.store(op, self.accesses.in_resource(words, rest[0], rest[1], len(data), op), data)
        return filled(at.type, lambda: self.scalars.opaque("what an atomic addition returns"))

    def _matrix_instruction(self, at: Instruction, modifiers: list[Value]) -> matrix.Instruction:
        target, name = self.writer.builder.target, str(at.callee).removeprefix("@llvm.amdgcn.")
        found = None
        if scaled := _SCALED_MFMA.fullmatch(name):
            # With scales of constant 0, the compiler picks the unscaled instruction.
            is_unscaled = all(at.operands[place][1:] == (0,) for place in range(5, 9))
            if is_unscaled and all(each in (0, 1) for each in modifiers[:2]):
                formats = (matrix.FORMATS[self.known(each, "a format")] for each in modifiers[:2])
                plain = matrix.of_intrinsic(target, f"mfma.f32.{scaled[1]}.f8f6f4")
                found = plain and matrix.instruction(target, "_".join([plain.name, *formats]))
        elif all(each == 0 for each in modifiers):
            found = matrix.of_intrinsic(target, name)
        if not found:
            raise NotLifted(f"cannot follow the matrix instruction {name} on {target}, or its modifiers")
        if found.is_inferred:
            self.writer.trusted[f"{found.name} has on {target} the layout that is inferred for it"] = None
        return found

    def _multiply(self, at: Instruction, given: list[Value]) -> Value:
        mfma, data = self._matrix_instruction(at, given[3:]), self.scalars.data
        self._require_whole_waves("a matrix instruction")
        a, b, c = (
            data.tile(data.elements(self.encoded(value, operand.type), dtype))
            for value, operand, dtype in zip(given, at.operands, (mfma.a_dtype, mfma.b_dtype, mfma.d_dtype))
        )
        self.writer.builder.add(step := ir.MatrixMultiply(mfma.name, (1, 1, 1), a, b, c, self.writer.place()))
        return memory.decoded(bytes_of(registers(step, mfma.d_dtype), mfma.d_dtype), at.type)


class _Uniform(Object):
    """A variable of the device. If all threads store one number, each reads it back in any order."""

    def write(self, offset: int, data: Sequence[Byte]) -> None:
        wholes = [getattr(byte, "whole", byte) for byte in data]
        is_uniform = all(isinstance(each, int | Expr) and not as_expr(each).has_index for each in wholes)
        if not is_uniform or not all(
            isinstance(old, Opaque) or old == new for old, new in zip(self.read(offset, len(data)), data)
        ):
            raise NotLifted(f"cannot follow stores of different values to {source_name(self.name)}")
        super().write(offset, data)
