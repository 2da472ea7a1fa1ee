"""One run of a probe: it is given symbolic arguments, and hands over its result."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from layoutalg.cpp.lifter import memory, probes, summaries
from layoutalg.cpp.lifter.arguments import Arguments
from layoutalg.cpp.lifter.cases import Path, Stopped
from layoutalg.cpp.lifter.cpp_types import CppType, template_types
from layoutalg.cpp.lifter.integers import as_integer
from layoutalg.cpp.lifter.machine import Machine, Summary
from layoutalg.cpp.lifter.memory import Object, Opaque, Pointer, Value
from layoutalg.expr.terms import Expr
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Instruction

_HOOK = re.compile(r"@_ZN15layoutalg_probe\d+(found|argument|object|no_object)I(?:Li(\d+)E)?")


class Execution:
    def __init__(
        self,
        module: Module,
        path: Path,
        is_library: Callable[[str], bool],
        parameters: Sequence[str],
        bound: Callable[[str], int | None],
    ) -> None:
        self._machine = Machine(module, path, self._summary_of, is_library)
        self._parameters = parameters
        self._arguments = Arguments(path, bound, parameters)
        self._result: list[memory.Byte] = []

    @property
    def uses_globals(self) -> bool:
        return self._machine.uses_globals

    def run(self, number: int) -> bool:
        """Whether it gives a result on this path."""
        try:
            self._machine.call(f"@{probes.function_name(number)}")
        except Stopped:
            return False
        self._arguments.require_no_aliasing()
        return True

    def integer(self, type: CppType, offset: int) -> Expr:
        """A field of the result, in symbols that carry their minimums."""
        value = as_integer(memory.from_bytes(self._result[offset : offset + type.size]))
        if isinstance(value, Opaque):
            raise value.refusal()
        arithmetic = self._machine.arithmetic
        read = arithmetic.signed if type.encoding == "signed" else arithmetic.unsigned
        return self._machine.path.with_minimums()(read(value, 8 * type.size))

    def _summary_of(self, machine: Machine, function: str) -> Summary | None:
        if hook := _HOOK.match(function):
            return partial(self._hook, hook[1], int(hook[2] or 0), template_types(machine.module, function))
        return summaries.summary_of(machine, function)

    def _hook(
        self,
        kind: str,
        number: int,
        types: list[CppType],
        machine: Machine,
        call: Instruction,
        given: list[Value],
    ) -> Value:
        if kind == "found":
            self._result = machine.read(given[0], types[0].size)
            return memory.UNSET
        if kind == "argument":
            return self._arguments.parameter(self._parameters[number], types[number])
        if kind == "object":
            return self._arguments.referent("", types[0])
        return Pointer(
            Object("a type", types[0].size, Opaque("run-time sizes, as a type does not hold them"))
        )
