"""One side of a compiled file: its globals, its private memory, and the instructions that do not branch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

from layoutalg.cpp.errors import NO_BODY, NO_VALUE
from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.integers import Integer, reduced
from layoutalg.cpp.lifter.kernel import floats, magic
from layoutalg.cpp.lifter.kernel.scalars import Scalars, moved
from layoutalg.cpp.lifter.kernel.values import (
    FLOATS,
    Byte,
    Datum,
    NotLifted,
    Region,
    Value,
    data_in,
    filled,
    refusal,
)
from layoutalg.cpp.lifter.memory import UNSET, Object, Opaque, Pointer
from layoutalg.expr.conditions import Condition
from layoutalg.expr.terms import as_expr, total
from layoutalg.llvm import operations, syntax
from layoutalg.llvm.intrinsics import intrinsic, stem
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Instruction, Operand
from layoutalg.llvm.types import Type

Registers = dict[str, Value]
_WITHOUT_EFFECT = (
    "llvm.lifetime.",
    "llvm.dbg.",
    "llvm.invariant.",
    "llvm.experimental.noalias",
    "llvm.assume",
)
_EXTREMES = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt"}
_element_steps = lru_cache(maxsize=2**14)(operations.element_steps)


class Machine:
    """A subclass follows the branches, and stands for the functions that have no body."""

    def __init__(self, module: Module, scalars: Scalars, calls: list[tuple[Module, Instruction]]) -> None:
        self.module, self.scalars, self.writer = module, scalars, scalars.writer
        self.arithmetic = scalars.arithmetic
        self.calls = calls  # the instruction under way in each frame, of both sides
        self.globals: dict[str, Object] = {}

    def run(self, function: syntax.Function, registers: Registers) -> Value:
        raise NotImplementedError

    def external(self, name: str, at: Instruction, given: list[Value]) -> Value:
        raise NotLifted(f"cannot follow a call of {name}, {NO_BODY}")

    def is_replaced(self, name: str) -> bool:
        return False

    def pass_loop_edge(self) -> None:
        """A round starts or ends."""

    def step(self, at: Instruction, registers: Registers) -> None:
        self.calls[-1] = self.module, at
        given = self.values(at.operands, registers)
        registers[at.result or ""] = self.compute(at, given)

    def values(self, operands: Sequence[Operand], registers: Registers) -> list[Value]:
        return [
            registers[each.name] if type(each) is syntax.Register else self.constant(each)
            for each in operands
        ]

    def constant(self, operand: Operand) -> Value:
        match operand:
            case syntax.Number(type, bits):
                return filled(type, lambda: bits)
            case syntax.Address(_, name):
                return Pointer(self.variable(name))
            case syntax.Aggregate(_, items):
                return tuple(map(self.constant, items))
            case syntax.Text(_, data):
                return tuple(data)
            case syntax.Expression(_, inner):
                return self.compute(inner, self.values(inner.operands, {}))
        return filled(operand.type, lambda: UNSET)

    def variable(self, name: str) -> Object:
        if name not in self.globals:
            declared = self.module.variable(name)
            if not isinstance(declared, syntax.Variable):
                aliased = declared and self.constant(declared)
                self.globals[name] = aliased.target if isinstance(aliased, Pointer) else Object(name, 0)
            else:
                self.allocate(declared)
        return self.globals[name]

    def allocate(self, declared: syntax.Variable) -> None:
        name, type = declared.name, declared.type
        self.globals[name] = made = Object(name, type.size, Opaque(f"the value of {name[1:]}, {NO_VALUE}"))
        if declared.initial is not None:
            made.write(0, self.encoded(self.constant(declared.initial), type))

    def encoded(self, value: Value, type: Type) -> list[Byte]:
        return memory.encoded(
            self.arithmetic.indicator(value) if isinstance(value, Condition) else value, type
        )

    def integer(self, value: Value, what: str) -> Integer:
        if isinstance(number := self.scalars.integer(value), Opaque):
            raise refusal(number, what)
        return number

    def known(self, value: Value, what: str) -> int:
        if not isinstance(number := self.integer(value, what), int):
            raise NotLifted(f"cannot follow {what} that is not a constant")
        return number

    def private(self, address: Value) -> Pointer:
        if not isinstance(address, Pointer):
            raise (
                refusal(address, "an address")
                if not isinstance(address, int)
                else NotLifted("cannot follow an access to no object")
            )
        if isinstance(address.target, Region):
            raise NotLifted(f"cannot follow the host's access to {address.target.name}")
        if not isinstance(address.offset, int):
            raise NotLifted("cannot follow a run-time index into a local or constant array")
        return address

    def read(self, address: Value, size: int, type: Type | None = None) -> list[Byte]:
        return self.private(address).target.read(address.offset, size)

    def write(self, address: Value, data: Sequence[Byte], type: Type | None = None) -> None:
        self.private(address).target.write(address.offset, data)

    def compute(self, at: Instruction, given: list[Value]) -> Value:
        opcode, type = at.opcode, at.type
        if opcode == "load":
            return memory.decoded(self.read(given[0], type.stored, type), type)
        if opcode == "store":
            return self.write(given[1], self.encoded(given[0], at.operands[0].type), at.operands[0].type)
        if opcode in ("call", "invoke"):
            if not isinstance(callee := given.pop(), Pointer):
                raise NotLifted("cannot follow a call through a pointer whose target is not known")
            return self.call(callee.target.name, at, given)
        if opcode == "alloca":
            assert at.element
            count = self.known(given[0], "an array's length") if given else 1
            return Pointer(Object("a local variable", at.element.size * count))
        if opcode == "getelementptr" and type.kind != "vector":
            return self._element_address(at, given)
        if opcode == "bitcast":
            return memory.decoded(self.encoded(given[0], at.operands[0].type), type)
        if opcode == "shufflevector":
            both = (*given[0], *given[1], UNSET)
            return tuple(both[index] for index in at.indices)
        if opcode.startswith(("extract", "insert")):
            indices = at.indices or (self.known(given[-1], "an index into a vector"),)
            return (
                _extracted(given[0], indices) if opcode[0] == "e" else _inserted(given[0], indices, given[1])
            )
        if opcode in ("asm", "fence", "atomicrmw", "cmpxchg", "getelementptr") or not given:
            raise NotLifted(f"cannot follow the instruction {opcode}")
        if opcode == "select" and isinstance(given[1], tuple) and not isinstance(given[0], tuple):
            if floats.is_comparison(given[0]) and type.kind == "vector":
                return _each(lambda *items: self.scalars.compute(at, items), given, type)
            test = self.scalars.condition(given[0])
            if isinstance(test, Opaque):
                return filled(type, lambda: test)
            return self.scalars.chosen(test, given[1], given[2], type)
        return _each(lambda *items: self.scalars.compute(at, items), given, type)

    def _element_address(self, at: Instruction, given: list[Value]) -> Value:
        offset: Integer
        offset, steps = _element_steps(at)
        for place, stride in steps:
            if isinstance(index := self.scalars.integer(given[place]), Opaque):
                return index
            bits = at.operands[place].type.bits
            is_exact = isinstance(index, int) or bits < at.type.bits
            offset += (self.arithmetic.signed(index, bits) if is_exact else index) * stride
        if isinstance(given[0], Pointer):
            return given[0].moved(offset) if isinstance(offset, int) else moved(given[0], offset)
        return (
            given[0]
            if isinstance(given[0], Opaque) or offset == 0
            else self.scalars.opaque("an address in no object")
        )

    def call(self, name: str, at: Instruction, given: list[Value]) -> Value:
        if not self.module.defines(name) or self.is_replaced(name[1:]):
            return self._intrinsic(name, at, given)
        if name[1:] in magic.FUNCTIONS:
            return self._magic_numbers(name, given)
        return self.enter(name, given)

    def enter(self, name: str, given: Sequence[Value]) -> Value:
        function, registers = self.module.function(name), {}
        for parameter, argument in zip(function.parameters, given):
            if parameter.copied is not None:
                copy = Object("an argument", parameter.copied.size)
                copy.write(0, self.read(argument, parameter.copied.size))
                argument = Pointer(copy)
            registers[parameter.name] = argument
        depth = len(self.calls)
        self.calls.append((self.module, next(iter(function.blocks.values()))[0]))
        result = self.run(function, registers)
        del self.calls[depth:]
        return result

    def _magic_numbers(self, name: str, given: list[Value]) -> Value:
        result = self.module.function(name).result
        if len(given) != 1 or result.stored != 8:
            raise NotLifted(f"{magic.FUNCTIONS[name[1:]]} does not take a divisor and give two numbers")

        def packed(numbers: Sequence[Value]) -> Value:
            return memory.decoded([byte for each in numbers for byte in memory.to_bytes(each, 4)], result)

        if (key := (self.module, name)) not in (tested := self.writer.case.solver.tested):
            if any(self.enter(name, [each]) != packed(magic.numbers(each)) for each in magic.SAMPLES):
                raise NotLifted(f"{magic.FUNCTIONS[name[1:]]} does not compute the usual magic numbers")
            tested.add(key)
        self.writer.trusted[
            f"{magic.FUNCTIONS[name[1:]]} gives the usual multiplier and shift, as it does on "
            f"{len(magic.SAMPLES)} divisors, and they divide 31-bit numbers exactly"
        ] = None
        divisor = self.integer(given[0], "a divisor")
        return packed(self.scalars.magic.numbers(divisor))

    def _intrinsic(self, name: str, at: Instruction, given: list[Value]) -> Value:
        short = stem(name).removeprefix("llvm.").removesuffix(".inline")
        if function := floats.function_named(stem(name)):
            return _each(lambda *items: self._of_floats(function, name, at, items), given, at.type)
        if not name.startswith("@llvm.") or short.startswith("amdgcn."):
            return self.external(stem(name), at, given)
        if name[1:].startswith(_WITHOUT_EFFECT) or short == "is.constant":
            if short == "assume" and not isinstance(test := self.scalars.condition(given[0]), Opaque):
                self.writer.require(test, "an assumption given to the compiler is true")
            return 0
        if short in ("memcpy", "memmove", "memset"):
            if size := min(self.known(given[2], "a number of bytes"), memory.MAX_OBJECT_BYTES + 1):
                is_fill = short == "memset"
                self.write(
                    given[0],
                    [self.known(given[1], "a filler")] * size if is_fill else self.read(given[1], size),
                )
            return 0
        if short in ("expect", "threadlocal.address"):
            return given[0]
        operation = intrinsic(stem(name), at)
        if operation and at.type.kind != "vector" and all(type(each) is int for each in given):
            return operation(*given)
        if short in (*_EXTREMES, "abs"):
            return _each(lambda *items: self._pure(short, items, at.type.scalar), given, at.type)
        if short == "vector.reduce.add" and not any(map(data_in, given[0])):
            terms = [self.integer(each, "a sum") for each in given[0]]
            return reduced(self.arithmetic.threads.tidy(total(terms)), at.type.bits)
        if operation:
            return filled(at.type, lambda: self.scalars.opaque(f"{stem(name)} of a run-time value"))
        return self.external(stem(name), at, given)

    def _of_floats(
        self, function: Callable[..., Datum], name: str, at: Instruction, given: Sequence[Value]
    ) -> Value:
        is_known = at.type.kind != "vector" and all(type(each) is int for each in given)
        if is_known and (operation := intrinsic(stem(name), at)):
            return operation(*given)
        return self.scalars.applied(function, given, FLOATS.get(at.type.scalar.name))

    def _pure(self, name: str, given: Sequence[Value], type: Type) -> Value:
        a, b = map(self.scalars.integer, given)
        if isinstance(a, Opaque) or isinstance(b, Opaque):
            return a if isinstance(a, Opaque) else b
        if name == "abs":
            b = reduced(-as_expr(a), type.bits)
        return self.arithmetic.extreme(_EXTREMES.get(name, "sgt"), a, b, type.bits)


def _each(function: Callable[..., Value], given: Sequence[Value], type: Type) -> Value:
    if type.kind != "vector":
        return function(*given)
    return tuple(map(function, *(each if isinstance(each, tuple) else [each] * type.count for each in given)))


def _extracted(whole: Value, indices: Sequence[int]) -> Value:
    for index in indices:
        whole = whole if not isinstance(whole, tuple) else whole[index] if index < len(whole) else UNSET
    return whole


def _inserted(whole: Value, indices: Sequence[int], item: Value) -> Value:
    if not indices or not isinstance(whole, tuple):
        return whole if indices else item
    if (at := indices[0]) >= len(whole):
        return (UNSET,) * len(whole)
    return (*whole[:at], _inserted(whole[at], indices[1:], item), *whole[at + 1 :])
