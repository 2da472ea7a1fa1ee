"""The host's code, along the one path of a case, with a little of the C++ runtime."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import takewhile

from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.kernel.machine import Machine, Registers
from layoutalg.cpp.lifter.kernel.scalars import Scalars
from layoutalg.cpp.lifter.kernel.values import NotLifted, Refused, Value, refusal
from layoutalg.cpp.lifter.memory import Object, Opaque, Pointer
from layoutalg.emulator import standard_library
from layoutalg.expr.conditions import FALSE
from layoutalg.llvm import flow, syntax
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Function, Instruction

_STOPS = re.compile(
    r"llvm\.trap|abort|exit|__assert_fail|__cxa_throw|_ZSt\d+__(throw_|glibcxx_assert_fail).*"
)
_WITHOUT_EFFECT = re.compile(
    r"f?printf|f?puts|putchar|fflush|getenv|(__cxa_)?atexit|__hipRegisterVar|free|_Zd[la]Pv.*"
    r"|_ZNSt8ios_base4Init[CD]1Ev|_ZNSaIcE[CD][12].*"
)
_UNITS_FOR_EACH_INSTRUCTION = 0.5
_MAX_INSTRUCTIONS = 2_000_000


class Host(Machine):
    def __init__(
        self,
        module: Module,
        scalars: Scalars,
        calls: list[tuple[Module, Instruction]],
        launch: Callable[[Host, str, list[Value]], None],
    ) -> None:
        super().__init__(module, scalars, calls)
        self._launch, self._steps = launch, 0
        self._kernels: dict[Object, str] = {}  # the device's name for each handle
        self._frames: list[tuple[Function, str]] = []

    def start(self, name: str, arguments: list[Value]) -> Value:
        for constructor in self._constructors():
            self.enter(constructor, [])
        try:
            return self.enter(name, arguments)
        except NotLifted:
            if all(self._can_return(function, label) for function, label in self._frames):
                raise
            raise self._stopped() from None  # it was only putting its message together

    def _constructors(self) -> list[str]:
        listed = getattr(self.module.variable("@llvm.global_ctors"), "initial", None)
        entries = self.constant(listed) if isinstance(listed, syntax.Aggregate) else ()
        return [entry[1].target.name for entry in sorted(entries, key=lambda entry: entry[0])]

    def _can_return(self, function: Function, label: str) -> bool:
        return any(function.blocks[each][-1].opcode == "ret" for each in flow.reachable(function, label))

    def _stopped(self) -> Exception:
        for function, label in self._frames:
            last = function.blocks[label][-1]
            if last.opcode == "invoke" and self._can_return(function, last.labels[1]):
                return NotLifted("cannot follow an exception that may be caught")
        return Refused()

    def run(self, function: Function, registers: Registers) -> Value:
        label, block = next(iter(function.blocks.items()))
        self._frames.append((function, label))
        while True:
            self._steps += len(block)
            self.writer.case.solver.budget.spend(_UNITS_FOR_EACH_INSTRUCTION * len(block))
            if self._steps > _MAX_INSTRUCTIONS:
                raise NotLifted(f"the host runs past the limit of {_MAX_INSTRUCTIONS:,} instructions")
            for at in block[:-1]:
                self.step(at, registers)
            last = block[-1]
            self.calls[-1] = self.module, last
            if last.opcode == "ret":
                self._frames.pop()
                return next(iter(self.values(last.operands, registers)), 0)
            source, label = label, self._target(last, registers)
            self._frames[-1] = function, label
            phis = list(takewhile(lambda each: each.opcode == "phi", function.blocks[label]))
            taken = self.values([phi.operands[phi.labels.index(source)] for phi in phis], registers)
            registers.update(zip((phi.result or "" for phi in phis), taken))
            block = function.blocks[label][len(phis) :]

    def _target(self, last: Instruction, registers: Registers) -> str:
        if last.opcode == "invoke":
            self.step(last, registers)
            return last.labels[0]
        if last.opcode not in ("br", "switch"):
            self.writer.require(FALSE, "the host reaches no point that C++ leaves undefined")
            raise Refused
        given = self.values(last.operands, registers)
        if last.opcode == "br":
            return last.labels[0 if not given or self.holds(given[0]) else 1]
        tested, bits = self.integer(given[0], "a branch"), last.operands[0].type.bits
        cases = zip(given[1:], last.labels[1:])
        matches = (to for case, to in cases if self.holds(self.arithmetic.compare("eq", tested, case, bits)))
        return next(matches, last.labels[0])

    def holds(self, flag: Value) -> bool:
        if isinstance(flag, int):
            return bool(flag & 1)
        if isinstance(test := self.scalars.condition(flag), Opaque):
            raise refusal(test, "a branch")
        return self.writer.case.decide(test)

    def allocate(self, declared: syntax.Variable) -> None:
        super().allocate(declared)
        if declared.name.startswith(("@__hip_gpubin_handle", "@__libc_single_threaded")):
            size = declared.type.size
            self.globals[declared.name].write(0, memory.to_bytes(int(size == 1), size))

    def is_replaced(self, name: str) -> bool:
        return standard_library.replaces(name)

    def _text(self, address: Value) -> bytes:
        letters: list[int] = []
        while letter := self.known(self.read(self.private(address).moved(len(letters)), 1)[0], "a string"):
            letters.append(letter)
        return bytes(letters)

    def _bytes(self, address: Value, count: Value) -> bytes:
        size = self.known(count, "a number of bytes")
        return bytes(self.known(byte, "a string") for byte in self.read(address, size)) if size else b""

    def external(self, name: str, at: Instruction, given: list[Value]) -> Value:
        if standard_library.replaces(name) and "3str" not in name:  # a stream, whose text nothing reads
            return given[0]
        if _WITHOUT_EFFECT.fullmatch(name):
            return 0
        if _STOPS.fullmatch(name):
            raise self._stopped()
        if re.match(r"_Zn[wa]m|malloc$|__cxa_allocate_exception$", name):
            return Pointer(Object("an allocation", self.known(given[0], "a number of bytes")))
        if name in ("strcmp", "memcmp"):
            a, b = (self._text(x) if name == "strcmp" else self._bytes(x, given[2]) for x in given[:2])
            return ((a > b) - (a < b)) % 2**32
        match name:
            case "strlen":
                return len(self._text(given[0]))
            case "memchr":
                place = self._bytes(given[0], given[2]).find(self.known(given[1], "a letter") % 256)
                return 0 if place < 0 else given[0].moved(place)
            case "__cxa_guard_acquire" | "__hipRegisterFatBinary":
                return 1
            case "__cxa_guard_release":
                return self.write(given[0], [1])
            case "__hipRegisterFunction":
                symbol = self._text(given[2]).decode(errors="replace")
                self._kernels[self.private(given[1]).target] = (
                    f"@{symbol}" if re.fullmatch(r"[-\w.]+", symbol) else f'@"{symbol}"'
                )
                return 0
            case "__layoutalg_launch":
                return self._launch(self, self._kernels.get(self.private(given[0]).target, ""), given[1:])
        return super().external(name, at, given)
