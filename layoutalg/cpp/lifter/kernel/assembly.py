"""Inline assembly: waits, barriers, and the buffer instructions that CK writes by hand.

The compiler does not wait for a load in assembly, so its result may not be used until the kernel has.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.integers import reduced
from layoutalg.cpp.lifter.kernel.accesses import Accesses
from layoutalg.cpp.lifter.kernel.claims import Writer
from layoutalg.cpp.lifter.kernel.guards import Guard, both, negated
from layoutalg.cpp.lifter.kernel.scalars import Scalars, moved
from layoutalg.cpp.lifter.kernel.values import Byte, Datum, NotLifted, Value, filled
from layoutalg.cpp.lifter.memory import Opaque, Pointer
from layoutalg.emulator.assembly import SIZES, Line, lines_of
from layoutalg.emulator.waits import Counter
from layoutalg.expr.conditions import TRUE, Condition
from layoutalg.expr.terms import as_expr
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.targets import gaps
from layoutalg.targets.gpus import get_target

_HINTS = ("s_nop", "s_setprio", "s_sleep")
_PASSIVE = (*_HINTS, "s_waitcnt")
_COUNTERS: dict[str, Counter] = {"vm": "memory", "lgkm": "lds"}
_MODIFIERS = {"offen", "offset", "lds", "glc", "slc", "nt", "sc0", "sc1"}
_MOVES = ("extractelement", "insertelement", "shufflevector", "bitcast")


class Kernel(Protocol):
    writer: Writer
    scalars: Scalars
    accesses: Accesses

    def wait(self, counts: dict[Counter, int]) -> None: ...

    def barrier(self) -> None: ...

    def only_lds(self) -> Pointer: ...

    def of_first_lane(self, data: list[Byte]) -> list[Byte]: ...

    def encoded(self, value: Value, type: Type) -> list[Byte]: ...

    def known(self, value: Value, what: str) -> int: ...

    def integer(self, value: Value, what: str) -> Any: ...


class _Set(NamedTuple):
    """A scalar register holds this for the threads that set it, until a loop starts or ends."""

    value: Value
    guard: Guard
    body: object


@dataclass
class _Unfinished:
    items: set[Datum]
    guard: Guard
    later: list[Guard] = field(default_factory=list)  # of the loads that have followed it


class Assembly:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._writer = kernel, kernel.writer
        self._m0: _Set | None = None
        self._active: list[tuple[Opaque, Guard]] = []
        self._unfinished: list[_Unfinished] = []
        self._unused: list[set[Datum]] = []

    def active_lanes(self) -> Opaque:
        """What `exec` is now. It serves only to put that back."""
        self._active.append((self._kernel.scalars.opaque("a vote of the lanes"), self._writer.guard))
        return self._active[-1][0]

    def forget_m0(self) -> None:
        self._m0 = None

    def wait(self, count: int) -> None:
        here = self._writer.guard
        for load in self._unfinished:
            if sum(both(here, negated(guard)) is False for guard in load.later) >= count:
                load.guard = both(load.guard, negated(here))
        self._unfinished = [load for load in self._unfinished if load.guard is not False]

    def require_finished(self, at: Instruction | None, given: list[Value]) -> None:
        """Of the operands. With no instruction, of every load, as at either end of a loop's round."""
        if not (self._unfinished or self._unused) or (at and _only_moves(at)):
            return
        used = set(_data_in(given))
        self._unused = [items for items in self._unused if items.isdisjoint(used)]
        for load in self._unfinished:
            if (at is None or load.items & used) and both(load.guard, self._writer.guard) is not False:
                raise NotLifted("cannot follow a load in assembly that may not be waited for")

    def require_used(self) -> None:
        if self._unused:
            raise NotLifted(
                "cannot follow a load in assembly that nothing uses, so its register may be reused"
            )

    def run(self, at: Instruction, given: list[Value]) -> Value:
        constraints = [each for each in at.constraints.split(",") if each and each[0] != "~"]
        outputs = len(constraints) - len(given)
        registers: dict[str, list[Byte]] = {}
        for number, (constraint, value, operand) in enumerate(
            zip(constraints[outputs:], given, at.operands), outputs
        ):
            data = self._kernel.encoded(value, operand.type)
            is_scalar = constraint == "s" and not isinstance(value, Opaque)
            registers[f"${constraint if constraint.isdigit() else number}"] = (
                self._kernel.of_first_lane(data) if is_scalar else data
            )
        is_on: Condition | None = None
        is_loading = False
        for line in lines_of(at.detail):
            if (
                any(each.startswith("$") and each not in registers for each in line.operands[1:])
                or outputs > 1
            ):
                raise NotLifted(f"cannot follow the assembly {line.text[:60]!r}")
            if is_loading and line.name not in (
                *_PASSIVE,
                "s_mov_b64",
            ):  # the result may share an operand's register
                raise NotLifted(f"cannot follow {line.text[:60]!r} after a load in the same statement")
            is_on = self._line(line, registers, at.type, is_on)
            is_loading |= line.name.startswith("buffer_load") and "lds" not in line.modifiers
        if is_on is not None:
            raise NotLifted("cannot follow assembly that leaves exec changed")
        if outputs == 1 and len(registers.get("$0", ())) == at.type.stored:
            return memory.decoded(registers["$0"], at.type)
        return filled(at.type, lambda: self._kernel.scalars.opaque("a result of assembly"))

    def _line(
        self, line: Line, registers: dict[str, list[Byte]], result: Type, is_on: Condition | None
    ) -> Condition | None:
        """`is_on` says which lanes a comparison has left on."""
        kernel = self._kernel

        def read(operand: str) -> Value:
            if operand not in registers and not operand.isdecimal():
                raise NotLifted(f"cannot follow the assembly {line.text[:60]!r}")
            return memory.from_bytes(registers[operand]) if operand in registers else int(operand)

        if gap := gaps.unmodelled(get_target(self._writer.builder.target), line.name):
            raise NotLifted(f"cannot follow {gap}")
        waits = [re.fullmatch(r"(vm|lgkm)cnt\((\$?\d+)\)", each) for each in line.operands]
        match line.name, line.operands:
            case name, _ if name in _HINTS:
                pass
            case "s_waitcnt", _ if all(waits):
                kernel.wait(
                    {_COUNTERS[each[1]]: kernel.known(read(each[2]), "a count") for each in waits if each}
                )
            case "s_barrier", []:
                kernel.barrier()
            case "s_mov_b32", ["m0", value] if is_on is None:
                self._set_m0(read(value))
            case "s_add_u32", ["m0", step, "m0"] if is_on is None:
                self._set_m0(moved(self._address(), kernel.known(read(step), "a step of m0")))
            case "v_cmpx_le_u32", ["exec", a, b] if is_on is None:
                x, y = (kernel.integer(read(each), "a mask") for each in (a, b))
                return kernel.scalars.arithmetic.compare("ule", x, y, 32)
            case "s_mov_b64", ["exec", saved] if any(
                read(saved) is x and g == self._writer.guard for x, g in self._active
            ):
                return None
            case _:
                self._access(line, registers, read, result, is_on)
        return is_on

    def _set_m0(self, value: Value) -> None:
        if not isinstance(value, Pointer):
            offset = self._kernel.scalars.arithmetic.unsigned(self._kernel.integer(value, "m0"), 32)
            value = moved(self._kernel.only_lds(), offset)
        self._m0 = _Set(value, self._writer.guard, self._writer.builder.body)

    def _address(self) -> Pointer:
        m0, writer = self._m0, self._writer
        if (
            m0 is None
            or m0.body is not writer.builder.body
            or both(writer.guard, negated(m0.guard)) is not False
        ):
            raise NotLifted("cannot tell what m0 holds here")
        return m0.value  # type: ignore[no-any-return]

    def _access(
        self,
        line: Line,
        registers: dict[str, list[Byte]],
        read: Callable[[str], Value],
        result: Type,
        is_on: Condition | None,
    ) -> None:
        kernel, accesses, to_lds = self._kernel, self._kernel.accesses, "lds" in line.modifiers
        found = re.fullmatch(r"buffer_(load|store)_(\w+)", line.name)
        size = SIZES.get(found[2], 0) if found else 0
        is_plain = (
            "offen" in line.modifiers
            and line.modifiers.keys() <= _MODIFIERS
            and len(line.operands) == 4 - to_lds
        )
        if not found or not size or not is_plain or (to_lds and (is_on is not None or found[1] != "load")):
            raise NotLifted(f"cannot follow the assembly {line.text[:60]!r}")
        *_, offset, resource, scalar = line.operands
        more = kernel.known(read(line.modifiers.get("offset", "0")), "an offset")
        start = reduced(as_expr(kernel.integer(read(offset), "an offset")) + more, 32)
        words, data, on = (
            memory.to_bytes(read(resource), 16),
            line.operands[0],
            TRUE if is_on is None else is_on,
        )
        with self._writer.when(on):
            target = accesses.in_resource(words, start, read(scalar), size, "copy" if to_lds else found[1])  # type: ignore[arg-type]
        target = target._replace(is_issued=target.is_issued & on)
        if found[1] == "store":
            if len(registers.get(data, ())) < size:
                raise NotLifted(f"cannot follow the assembly {line.text[:60]!r}")
            return accesses.store("store", target, registers[data][:size])
        for load in self._unfinished if is_on is None else ():
            load.later.append(self._writer.guard)
        if to_lds:
            return accesses.copy(target, moved(self._address(), more), size)
        if data != "$0" or size != result.stored or (is_on is not None and registers.get(data) != [0] * size):
            raise NotLifted(f"cannot follow the assembly {line.text[:60]!r}, or what its result holds before")
        registers[data] = accesses.load(target, size)
        items = set(_data_in([memory.from_bytes(registers[data])]))
        self._writer.trusted[
            "the compiler leaves the register of a load in assembly alone until its wait"
        ] = None
        self._unused += [items] * (not self._writer.is_trial)
        return self._unfinished.append(_Unfinished(items, self._writer.guard))


def _only_moves(at: Instruction) -> bool:
    return at.opcode in _MOVES or (
        at.opcode == "asm" and all(line.name in _PASSIVE for line in lines_of(at.detail))
    )


def _data_in(values: list[Value]) -> Iterator[Datum]:
    """Also those that a phi has chosen between."""
    pending = list(values)
    while pending:
        if isinstance(value := pending.pop(), Datum):
            yield value
            pending += (
                value.operands if value.kind in ("selected", "converted") or value.detail == "bits" else ()
            )
        else:
            pending += (
                value
                if isinstance(value, tuple)
                else [getattr(b, "whole", 0) for b in getattr(value, "bytes", ())]
            )
