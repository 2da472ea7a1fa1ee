"""Running unoptimised IR along one path, with run-time integers as expressions. It knows nothing of CK."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from layoutalg.cpp.errors import NO_VALUE, CppError, LimitExceeded, Unsupported
from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.cases import Path, Stopped
from layoutalg.cpp.lifter.integers import Arithmetic, as_integer, reduced
from layoutalg.cpp.lifter.memory import UNSET, Object, Opaque, Packed, Pointer, Value
from layoutalg.expr.terms import Expr
from layoutalg.llvm import operations, syntax
from layoutalg.llvm.instructions import INTEGER_OPCODES
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Function, Instruction, Operand
from layoutalg.llvm.values import signed
from layoutalg.place import Place

MAX_INSTRUCTIONS = 2_000_000
MAX_CALL_DEPTH = 2_000
_SAME_BITS = ("addrspacecast", "freeze", "ptrtoint", "inttoptr")
_LDS = 3  # the address space
_INITIALISER = "@__cxx_global_var_init"

# Stands for a function, and must for each that has no body. It takes the call and its arguments.
Summary = Callable[["Machine", Instruction, list[Value]], Value]


@dataclass(eq=False)
class Frame:
    function: Function
    registers: dict[str, Value]
    label: str
    instructions: Iterator[Instruction]
    current: Instruction | None = None


class Machine:
    def __init__(
        self,
        module: Module,
        path: Path,
        summary_of: Callable[[Machine, str], Summary | None],
        is_library: Callable[[str], bool],
    ) -> None:
        self.module, self.path = module, path
        self.arithmetic = Arithmetic(path, self.place)
        self.frames: list[Frame] = []
        self.uses_globals = False  # that can change; they are taken as they are when the program starts
        self._summary_of, self._is_library = summary_of, is_library
        self._globals: dict[str, Object] = {}
        self._steps = 0

    def place(self) -> Place | None:
        """The innermost line that is the user's, or else the innermost."""
        located = (frame.current.location for frame in reversed(self.frames) if frame.current)
        lines = [line for location in located for line in reversed(self.module.debug.lines(location))]
        chosen = next(
            (line for line in lines if not self._is_library(line.file)), lines[0] if lines else None
        )
        return chosen and Place(os.path.normpath(chosen.file), chosen.line)

    def opaque(self, cause: str) -> Opaque:
        return Opaque(cause, self.place())

    def call(self, name: str) -> None:
        """Run a function that takes no arguments."""
        depth = len(self.frames)
        try:
            self._enter(name, [])
            while len(self.frames) > depth:
                frame = self.frames[-1]
                instruction = frame.current = next(frame.instructions)
                self._steps += 1
                if self._steps > MAX_INSTRUCTIONS:
                    raise LimitExceeded(f"this runs past the limit of {MAX_INSTRUCTIONS:,} instructions")
                if control := _CONTROL.get(instruction.opcode):
                    control(self, frame, instruction)
                elif (value := self._compute(instruction, self._values(instruction.operands))) is not None:
                    frame.registers[instruction.result or ""] = value
        except CppError as error:
            error.place = error.place or self.place()
            raise
        except syntax.Unsupported as error:
            raise Unsupported(f"cannot follow {error}", self.place()) from None
        finally:
            del self.frames[depth:]

    def read(self, address: Value, size: int) -> list[memory.Byte]:
        if isinstance(address, Pointer):
            return address.target.read(address.offset, size)
        return [address if isinstance(address, Opaque) else self.opaque("a read from no object")] * size

    def write(self, address: Value, data: Sequence[memory.Byte]) -> None:
        if not isinstance(address, Pointer):
            raise (address if isinstance(address, Opaque) else self.opaque("a write to no object")).refusal()
        address.target.write(address.offset, data)

    def known(self, value: Value, what: str) -> int:
        number = as_integer(value)
        if not isinstance(number, int):
            raise (number if isinstance(number, Opaque) else self.opaque(f"a run-time {what}")).refusal()
        return number

    def _values(self, operands: Sequence[Operand]) -> list[Value]:
        registers = self.frames[-1].registers
        return [
            registers[each.name] if type(each) is syntax.Register else self._constant(each)
            for each in operands
        ]

    def _constant(self, operand: Operand) -> Value:
        type = operand.type
        if isinstance(operand, syntax.Number):
            is_compound = type.is_aggregate or type.kind == "vector"
            return memory.decoded([0] * type.stored, type) if is_compound else operand.bits
        if isinstance(operand, syntax.Address):
            return Pointer(self._global(operand.name))
        if isinstance(operand, syntax.Aggregate):
            return tuple(map(self._constant, operand.items))
        if isinstance(operand, syntax.Text):
            return tuple(operand.data)
        if isinstance(operand, syntax.Expression):
            inner = operand.instruction
            value = self._compute(inner, [self._constant(each) for each in inner.operands])
            return UNSET if value is None else value
        return memory.decoded([UNSET] * type.stored, type) if type.members else UNSET

    def _global(self, name: str) -> Object:
        if name not in self._globals:
            variable = self.module.variable(name)
            if not isinstance(variable, syntax.Variable):
                aliased = variable and self._constant(variable)
                self._globals[name] = aliased.target if isinstance(aliased, Pointer) else Object(name, 0)
            elif variable.initial is None:
                unknown = Opaque(f"the value of {name[1:]}, {NO_VALUE}")
                self._globals[name] = Object(name[1:], variable.type.size, unknown)
            else:
                made = self._globals[name] = Object(name[1:], variable.type.size)
                made.write(0, memory.encoded(self._constant(variable.initial), variable.type))
                if not variable.is_constant and variable.space != _LDS and not self.uses_globals:
                    self.uses_globals = True
                    self._initialise_globals()
        return self._globals[name]

    def _initialise_globals(self) -> None:
        """An initialiser that cannot be followed, such as a stream's, spoils only the variables it names."""
        for name in self.module.function_names:
            if name.startswith(_INITIALISER):
                try:
                    self.call(name)
                except Unsupported as error:
                    spoilt = Opaque(f"a global whose initialiser stops: {error.reason}", error.place)
                    for each in _variables_named_in(self.module, name):
                        variable = self._global(each)
                        variable.write(0, [spoilt] * len(variable.bytes))

    def _enter(self, name: str, arguments: Sequence[Value]) -> None:
        if len(self.frames) >= MAX_CALL_DEPTH:
            raise LimitExceeded(f"calls nest deeper than the limit of {MAX_CALL_DEPTH:,}")
        function = self.module.function(name)
        registers = {}
        for parameter, argument in zip(function.parameters, arguments):
            if parameter.copied is not None:
                copy = Object("an argument", parameter.copied.size)
                copy.write(0, self.read(argument, parameter.copied.size))
                argument = Pointer(copy)
            registers[parameter.name] = argument
        label, block = next(iter(function.blocks.items()))
        self.frames.append(Frame(function, registers, label, iter(block)))

    def _go(self, frame: Frame, label: str) -> None:
        block = frame.function.blocks[label]
        phis = list(takewhile(lambda each: each.opcode == "phi", block))
        sources = [phi.operands[phi.labels.index(frame.label)] for phi in phis]
        frame.registers.update(zip((phi.result or "" for phi in phis), self._values(sources)))
        frame.label, frame.instructions = label, iter(block[len(phis) :])

    def _holds(self, flag: Value) -> int:
        return int(self.arithmetic.is_odd(flag)) if isinstance(flag, Expr) else self.known(flag, "condition")

    def _branch(self, frame: Frame, instruction: Instruction) -> None:
        holds = not instruction.operands or self._holds(self._values(instruction.operands)[0])
        self._go(frame, instruction.labels[0 if holds else 1])

    def _switch(self, frame: Frame, instruction: Instruction) -> None:
        tested, *cases = self._values(instruction.operands)
        bits = instruction.operands[0].type.bits
        matches = (
            label
            for case, label in zip(cases, instruction.labels[1:])
            if self._holds(self._compare("eq", tested, case, bits))
        )
        self._go(frame, next(matches, instruction.labels[0]))

    def _call(self, frame: Frame, instruction: Instruction) -> None:
        *arguments, callee = self._values(instruction.operands)
        if not isinstance(callee, Pointer):
            raise self.opaque("a call through a pointer whose target is not known").refusal()
        name = callee.target.name
        if summary := self._summary_of(self, name):
            self._finish_call(frame, summary(self, instruction, arguments))
        else:
            self._enter(name, arguments)

    def _finish_call(self, frame: Frame, result: Value) -> None:
        call = frame.current
        if call is not None and call.opcode in ("call", "invoke"):
            frame.registers[call.result or ""] = result
            if call.labels:
                self._go(frame, call.labels[0])

    def _return(self, frame: Frame, instruction: Instruction) -> None:
        result = self._values(instruction.operands)[0] if instruction.operands else UNSET
        self.frames.pop()
        if self.frames and not frame.function.name.startswith(_INITIALISER):
            self._finish_call(self.frames[-1], result)

    def _unreachable(self, frame: Frame, instruction: Instruction) -> None:
        raise Unsupported("this point is reached, and C++ leaves what follows undefined")

    def _compute(self, instruction: Instruction, given: list[Value]) -> Value | None:
        opcode, type = instruction.opcode, instruction.type
        if opcode == "load":
            return memory.decoded(self.read(given[0], type.stored), type)
        if opcode == "store":
            self.write(given[1], memory.encoded(given[0], instruction.operands[0].type))
            return None
        if opcode == "alloca":
            assert instruction.element
            count = self.known(given[0], "length of an array") if given else 1
            return Pointer(Object("a local variable", instruction.element.size * count))
        if opcode == "getelementptr":
            return self._element_address(instruction, given)
        if opcode in _SAME_BITS and not isinstance(given[0], int | Expr):
            return given[0]
        if opcode == "bitcast":
            return memory.decoded(memory.encoded(given[0], instruction.operands[0].type), type)
        if opcode == "select":
            return given[0] if isinstance(given[0], Opaque) else given[1 if self._holds(given[0]) else 2]
        if opcode in ("extractvalue", "insertvalue", "extractelement", "insertelement"):
            is_element = opcode.endswith("element")
            indices = (self.known(given[-1], "index of a vector"),) if is_element else instruction.indices
            return (
                _extracted(given[0], indices) if opcode[0] == "e" else _inserted(given[0], indices, given[1])
            )
        if opcode == "icmp":
            return self._compare(instruction.detail, given[0], given[1], instruction.operands[0].type.bits)
        if opcode in ("asm", "fence", "atomicrmw", "cmpxchg") or not given:
            raise syntax.Unsupported("inline assembly" if opcode == "asm" else f"the instruction {opcode}")
        return self._arithmetic(instruction, given)

    def _arithmetic(self, instruction: Instruction, given: list[Value]) -> Value:
        opcode, bits, first = instruction.opcode, instruction.type.bits, given[0]
        source = instruction.operands[0].type.bits
        if isinstance(first, Packed) and opcode in ("trunc", "zext") and bits % 8 == 0:
            return memory.from_bytes([*first.bytes, *[0] * (bits // 8)][: bits // 8])
        if opcode == "sub" and isinstance(first, Pointer) and isinstance(other := given[1], Pointer):
            if first.target is other.target:
                return (first.offset - other.offset) % (1 << bits)
            return self.opaque("the distance between two objects")
        numbers = []
        for number in map(as_integer, given):
            if isinstance(number, Opaque):
                return number if number.place else self.opaque(number.cause)
            is_flag = isinstance(number, Expr) and source == 1 and opcode != "zext"
            numbers.append(self._holds(number) if is_flag else number)
        if opcode in operations.DIVISIONS and numbers[1] == 0:
            raise Stopped("this divides by zero")
        if len(known := [number for number in numbers if isinstance(number, int)]) == len(numbers):
            return self._fold(instruction, known)
        if opcode in INTEGER_OPCODES:
            return self.arithmetic.binary(opcode, numbers[0], numbers[1], bits)
        if opcode == "trunc" and bits == 1 and isinstance(numbers[0], Expr):
            return self.arithmetic.lowest_bit(numbers[0])
        if opcode in ("trunc", "freeze"):
            return reduced(numbers[0], bits)
        if opcode in ("sext", "zext"):
            read = self.arithmetic.signed if opcode == "sext" else self.arithmetic.unsigned
            return reduced(read(numbers[0], source), bits)
        return self.opaque(f"{'floating point' if 'f' in opcode else opcode} on a run-time value")

    def _fold(self, instruction: Instruction, numbers: list[int]) -> Value:
        if instruction.opcode in ("addrspacecast", "freeze"):
            return numbers[0]
        if max(instruction.type.bits, instruction.operands[0].type.bits) > 64:
            return self.opaque("arithmetic in more than 64 bits")
        operation, poison = _meaning(instruction)
        if poison is not None and poison.test(*numbers):
            return self.opaque(f"{poison.cause}, which C++ leaves undefined")
        return int(operation(*numbers))

    def _compare(self, predicate: str, a: Value, b: Value, bits: int) -> Value:
        if isinstance(a, Pointer) or isinstance(b, Pointer):
            targets = [each.target for each in (a, b) if isinstance(each, Pointer)]
            if isinstance(a, Pointer) and isinstance(b, Pointer) and a.target is b.target:
                return int(operations.COMPARISONS[predicate[-2:]](a.offset, b.offset))
            is_plain = all(isinstance(each, Pointer) or each == 0 for each in (a, b))
            if is_plain and predicate in ("eq", "ne") and all(type(each) is Object for each in targets):
                return int(predicate == "ne")
            return self.opaque("a comparison of addresses")
        x, y = as_integer(a), as_integer(b)
        if isinstance(x, Opaque) or isinstance(y, Opaque):
            return x if isinstance(x, Opaque) else y
        if isinstance(x, int) and isinstance(y, int):
            return int(operations.integer_comparison(predicate, bits)(x, y))
        return int(self.arithmetic.compare(predicate, x, y, bits))

    def _element_address(self, instruction: Instruction, given: list[Value]) -> Value:
        offset, steps = _element_steps(instruction)
        for place, stride in steps:
            index = as_integer(given[place])
            if not isinstance(index, int):
                return (
                    index if isinstance(index, Opaque) else self.opaque("an index that is a run-time value")
                )
            offset += signed(index, instruction.operands[place].type.bits) * stride
        base = given[0]
        if isinstance(base, Pointer):
            return base.moved(offset)
        return base if isinstance(base, Opaque) or not offset else self.opaque("an address in no object")


_element_steps = lru_cache(maxsize=2**14)(operations.element_steps)


@lru_cache(maxsize=2**14)
def _meaning(instruction: Instruction) -> tuple[operations.Operation, operations.Poison | None]:
    return operations.operation(instruction), operations.poison(instruction)


def _extracted(whole: Value, indices: Sequence[int]) -> Value:
    for index in indices:
        if isinstance(whole, tuple):
            whole = whole[index] if index < len(whole) else UNSET
    return whole


def _inserted(whole: Value, indices: Sequence[int], item: Value) -> Value:
    if not indices or not isinstance(whole, tuple):
        return whole if indices else item
    return tuple(
        _inserted(old, indices[1:], item) if at == indices[0] else old for at, old in enumerate(whole)
    )


def _variables_named_in(module: Module, function: str) -> Iterator[str]:
    pending = [each for block in module.function(function).blocks.values() for each in block]
    for instruction in pending:
        for operand in instruction.operands:
            if isinstance(operand, syntax.Expression):
                pending.append(operand.instruction)
            elif isinstance(operand, syntax.Address):
                variable = module.variable(operand.name)
                if isinstance(variable, syntax.Variable) and not variable.is_constant:
                    yield operand.name


_CONTROL: dict[str, Callable[[Machine, Frame, Instruction], None]] = {
    "br": Machine._branch,
    "switch": Machine._switch,
    "call": Machine._call,
    "invoke": Machine._call,
    "ret": Machine._return,
    "unreachable": Machine._unreachable,
}
