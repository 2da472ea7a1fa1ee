"""The instructions that compute one scalar from others, for every kind of value."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.integers import Integer, reduced
from layoutalg.cpp.lifter.kernel import floats
from layoutalg.cpp.lifter.kernel.claims import Writer
from layoutalg.cpp.lifter.kernel.data import Data
from layoutalg.cpp.lifter.kernel.integers import Arithmetic, wrapped
from layoutalg.cpp.lifter.kernel.magic import Magic
from layoutalg.cpp.lifter.kernel.values import FLOATS, Byte, Datum, NotLifted, Region, Value, data_in
from layoutalg.cpp.lifter.memory import Opaque, Packed, Part, Pointer
from layoutalg.expr.conditions import FALSE, TRUE, Condition, as_condition, equal
from layoutalg.expr.terms import Expr, as_expr, entry
from layoutalg.llvm import operations, syntax
from layoutalg.llvm.instructions import INTEGER_OPCODES
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of

_OPERATORS = {"fadd": "add", "fsub": "subtract", "fmul": "multiply", "fdiv": "divide", "fneg": "negative"}
_ON_INTEGER_DATA = {"add": "add", "sub": "subtract", "mul": "multiply"}
_RESIZES = ("trunc", "zext", "ptrtoint", "ptrtoaddr", "inttoptr")


@lru_cache(maxsize=2**14)
def _meaning(instruction: Instruction) -> tuple[operations.Operation, operations.Poison | None]:
    """For one element, if the instruction is on vectors."""
    if instruction.type.kind == "vector":
        operands = tuple(syntax.Undefined(each.type.scalar) for each in instruction.operands)
        instruction = dataclasses.replace(instruction, type=instruction.type.scalar, operands=operands)
    return operations.operation(instruction), operations.poison(instruction)


class Scalars:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.arithmetic = writer, Arithmetic(writer)
        self.data, self.magic = Data(writer, self.arithmetic), Magic(writer, self.arithmetic)
        # Integers that lanes exchange stay data, as counts must, until something needs them as indices.
        self.exchanged: dict[Datum, Callable[[], Value]] = {}

    def opaque(self, cause: str) -> Opaque:
        return Opaque(cause, self.writer.place())

    def integer(self, value: Value) -> Integer | Opaque:
        if isinstance(value, int | Expr | Opaque):
            return value
        if isinstance(value, Condition):
            return self.arithmetic.indicator(value)
        if isinstance(value, Datum):
            return self.integer(self._as_index(value)) if value in self.exchanged else self._loaded(value)
        if isinstance(value, Pointer):
            return self.opaque("arithmetic on an address")
        total, at = as_expr(0), 0
        while at < len(value.bytes):
            byte, count = value.bytes[at], 1
            whole = self.integer(byte.whole if isinstance(byte, Part) else byte)
            if isinstance(whole, Opaque):
                return whole
            if self.magic.is_in(whole):
                return self._padded_magic(value)
            if isinstance(byte, Part):
                while _continues(value.bytes[at + count : at + count + 1], byte, count):
                    count += 1
                whole = self.arithmetic.quotient(as_expr(whole), 256**byte.index)
                if at + count < len(value.bytes):
                    whole = self.arithmetic.remainder(whole, 256**count)
            total, at = total + whole * 256**at, at + count
        return reduced(total, 8 * at)

    def _as_index(self, item: Datum) -> Value:
        """Again under each guard, since what it claims is claimed there."""
        if (key := (item, self.writer.builder.guard)) not in self.writer.made:
            self.writer.made[key] = self.exchanged[item]()
        return self.writer.made[key]

    def _padded_magic(self, value: Packed) -> Integer | Opaque:
        low = memory.from_bytes(value.bytes[:4])
        is_plain = isinstance(low, Expr) and low.atom and all(byte == 0 for byte in value.bytes[4:])
        return low if is_plain and isinstance(low, Expr) else self.opaque("a part of a magic number")

    def _loaded(self, item: Datum) -> Integer | Opaque:
        """An integer of an argument is an entry of a table, which the program may then never write."""
        if floats.is_comparison(item):
            return self.opaque("a comparison of data")
        if "int" in item.dtype and item.kind == "integer":
            return as_expr(item.detail)
        if "int" in item.dtype and item.kind == "constant":
            return int(item.detail) % (1 << bits_of(item.dtype))
        if "int" in item.dtype and item.kind == "selected":
            a, b = map(self.integer, item.operands)
            if not isinstance(a, Opaque) and not isinstance(b, Opaque):
                return self.arithmetic.chosen(item.detail, as_expr(a), as_expr(b))
        load = item.detail
        if "int" in item.dtype and isinstance(load, ir.Access) and load.space == "generic":
            self.writer.tables.add(load.buffer.name)
            return entry(load.buffer.name, load.pointer + item.index)
        return self.opaque("an integer that is computed from data")

    def condition(self, value: Value) -> Condition | Opaque:
        if isinstance(value, Condition):
            return value
        if isinstance(value, Datum) and value in self.exchanged:
            if isinstance(test := self.condition(self._as_index(value)), Condition) and floats.is_comparison(
                value
            ):
                self.writer.made["comparison", test] = value
            return test
        number = self.integer(value)
        if isinstance(number, Expr):
            return self.arithmetic.is_odd(number)
        return number if isinstance(number, Opaque) else as_condition(bool(number & 1))

    def chosen(self, condition: Condition, a: Value, b: Value, type: Type) -> Value:
        if condition is TRUE or condition is FALSE or a is b:
            return b if condition is FALSE else a
        if isinstance(a, tuple):
            return tuple(self.chosen(condition, x, y, t) for x, y, (t, _) in zip(a, b, type.fields()))
        if isinstance(a, Opaque) or isinstance(b, Opaque):
            return a if isinstance(a, Opaque) else b
        if isinstance(a, int | Expr) and isinstance(b, int | Expr) and a == b:
            return a
        if type.bits == 1:
            p, q = self.condition(a), self.condition(b)
            if isinstance(p, Opaque) or isinstance(q, Opaque):
                return p if isinstance(p, Opaque) else q
            return as_flag(
                condition | q
                if p is TRUE
                else ~condition | p
                if q is TRUE
                else condition & p | ~condition & q
            )
        for test, sides in ((condition, (a, b)), (~condition, (b, a))) if type.kind == "float" else ():
            if isinstance(comparison := self.writer.made.get(("comparison", test)), Datum):
                return self.applied(partial(floats.chosen_by, comparison), sides, FLOATS.get(type.name))
        if type.kind == "float" or data_in(a) or data_in(b):
            first, second = (memory.to_bytes(each, type.stored) for each in (a, b))
            return self.data.chosen(condition, first, second, FLOATS.get(type.name))
        if isinstance(a, Pointer) and isinstance(b, Pointer) and a.target is b.target:
            offset: Value = self.arithmetic.chosen(condition, as_expr(a.offset), as_expr(b.offset))
            return Pointer(a.target, offset if offset.atoms else offset.constant)
        x, y = self.integer(a), self.integer(b)
        if isinstance(x, Opaque) or isinstance(y, Opaque):
            return x if isinstance(x, Opaque) else y
        x, y = (self.arithmetic.signed(v, type.bits) if isinstance(v, int) else v for v in (x, y))
        if (
            not (x - y).has_index
            and condition.symbols & set(ir.BLOCK)
            and self.writer.case.implies(equal(x, y))
        ):
            return a
        return reduced(self.arithmetic.chosen(condition, x, y), type.bits)

    def compute(self, at: Instruction, given: Sequence[Value]) -> Value:
        opcode, result, source = at.opcode, at.type.scalar, at.operands[0].type.scalar
        if opcode == "select":
            if floats.is_comparison(given[0]) and result.kind == "float":
                return self.applied(partial(floats.chosen_by, given[0]), given[1:], FLOATS.get(result.name))
            if isinstance(test := self.condition(given[0]), Opaque):
                return test
            is_data = result.kind == "float" or data_in(given[1]) or data_in(given[2])
            return self.chosen(
                test if is_data else self.writer.case.settled(test), given[1], given[2], result
            )
        if opcode in ("freeze", "addrspacecast"):
            return given[0]
        if all(type(each) is int for each in given):
            return self._fold(at, given)
        if "float" in (result.kind, source.kind):
            return self._on_floats(at, given, source, result)
        kinds = set(map(type, given))
        if Pointer in kinds and (value := self._on_pointers(at, given)) is not None:
            return value
        has_bytes = kinds & {Packed, Datum, Pointer} and not result.bits % 8
        if has_bytes and (value := _on_bytes(opcode, given, source.stored, result.stored)) is not None:
            return value
        if source.bits == 1:
            return self._on_flags(at, given)
        is_exchanged = any(isinstance(each, Datum) and each in self.exchanged for each in given)
        if is_exchanged and isinstance(value := self._on_integer_data(at, given), Datum):
            self.exchanged[value] = partial(self._on_numbers, at, given, may_be_data=False)
            return value
        return self._on_numbers(at, given, may_be_data=True)

    def _on_numbers(self, at: Instruction, given: Sequence[Value], may_be_data: bool) -> Value:
        numbers = []
        for number in map(self.integer, given):
            if isinstance(number, Opaque):
                return (may_be_data and self._on_integer_data(at, given)) or number
            numbers.append(number)
        if all(type(each) is int for each in numbers):
            return self._fold(at, numbers)
        return self._on_integers(at, numbers, at.operands[0].type.scalar.bits, at.type.scalar.bits)

    def _fold(self, at: Instruction, numbers: Sequence[Value]) -> Value:
        if max(at.type.bits, at.operands[0].type.bits) > 64:
            if at.opcode in _RESIZES:
                return numbers[0] % (1 << at.type.bits)
            return self.opaque("arithmetic in more than 64 bits")
        if at.opcode in operations.DIVISIONS and numbers[1] == 0:
            self.writer.require(FALSE, "a divisor is not zero")
            return 0
        operation, poison = _meaning(at)
        if poison is not None and poison.test(*numbers):
            return self.opaque(f"{poison.cause}, which C++ leaves undefined")
        return int(operation(*numbers))

    def _on_integers(self, at: Instruction, numbers: list[Integer], source: int, bits: int) -> Value:
        opcode = at.opcode
        if any(map(self.magic.is_in, numbers)):
            return self.magic.compute(opcode, numbers, source, bits)
        if opcode == "icmp":
            return as_flag(self.arithmetic.compare(at.detail, numbers[0], numbers[1], source))
        if opcode in INTEGER_OPCODES:
            return self.arithmetic.binary(opcode, at.flags, numbers[0], numbers[1], bits)
        if opcode == "trunc":
            return (
                as_flag(self.arithmetic.is_odd(as_expr(numbers[0])))
                if bits == 1
                else wrapped(numbers[0], bits)
            )
        if opcode in ("sext", "zext"):
            read = self.arithmetic.signed if opcode == "sext" else self.arithmetic.unsigned
            return reduced(read(numbers[0], source), bits)
        return self.opaque(f"{opcode} of a run-time value")

    def _on_flags(self, at: Instruction, given: Sequence[Value]) -> Value:
        tests = []
        for test in map(self.condition, given):
            if isinstance(test, Opaque):
                return test
            tests.append(test)
        p, q, opcode = tests[0], tests[-1], at.detail or at.opcode
        if opcode in ("zext", "sext"):
            return reduced(self.arithmetic.indicator(p) * (1 if opcode == "zext" else -1), at.type.bits)
        if opcode in ("and", "or"):
            return as_flag(p & q if opcode == "and" else p | q)
        if opcode in ("xor", "ne", "eq"):
            differs = p & ~q | ~p & q
            return as_flag(~differs if opcode == "eq" else differs)
        return self.opaque(f"{opcode} of run-time flags")

    def _on_pointers(self, at: Instruction, given: Sequence[Value]) -> Value | None:
        a, b, opcode, bits = given[0], given[-1], at.opcode, at.operands[0].type.bits
        if opcode in _RESIZES and at.type.bits == bits:
            return a
        if opcode in ("icmp", "sub") and getattr(a, "target", None) is getattr(b, "target", None):
            x, y = reduced(a.offset, bits), reduced(b.offset, bits)
            if opcode == "sub":
                return self.arithmetic.binary("sub", frozenset(), x, y, bits)
            return as_flag(self.arithmetic.compare(at.detail.replace("u", "s"), x, y, bits))
        if opcode == "icmp" and at.detail in ("eq", "ne"):
            regions = [
                each for each in given if isinstance(each, Pointer) and isinstance(each.target, Region)
            ]
            if all(isinstance(each, Pointer) or each == 0 for each in given) and len(regions) < 2:
                if regions:
                    self.writer.trusted["no buffer is a null pointer"] = None
                return int(at.detail == "ne")
        if opcode == "add" or (opcode == "sub" and isinstance(a, Pointer)):
            base, step = (a, self.integer(b)) if isinstance(a, Pointer) else (b, self.integer(a))
            if not isinstance(step, Opaque):
                step = self.arithmetic.signed(step, bits) if isinstance(step, int) else step
                return moved(base, step * (1 if opcode == "add" else -1))
        return None

    def _on_floats(self, at: Instruction, given: Sequence[Value], source: Type, result: Type) -> Value:
        opcode, dtype = at.opcode, FLOATS.get(source.name)
        if opcode in _OPERATORS:
            return self.applied(partial(floats.applied, _OPERATORS[opcode]), given, dtype)
        if opcode == "fcmp":
            return self.applied(partial(floats.compared, at.detail), given, dtype)
        if opcode in ("fpext", "fptrunc", "sitofp", "uitofp") and result.name in FLOATS:
            dtype = dtype or f"{'u' * (opcode[0] == 'u')}int{max(source.bits, 8)}"
            if source.bits == 1:
                if isinstance(test := self.condition(given[0]), Opaque):
                    return test
                given = [self.arithmetic.indicator(test) * (1 if opcode[0] == "u" else -1)]
            if source.bits in (1, 8, 16, 32, 64):
                return self.applied(
                    lambda x: Datum("converted", FLOATS[result.name], None, (x,)), given, dtype
                )
        return self.opaque(f"{opcode} of data")

    def _on_integer_data(self, at: Instruction, given: Sequence[Value]) -> Value | None:
        dtypes = [each.dtype.replace("float32", "int32") for each in given if isinstance(each, Datum)]
        if (
            not dtypes
            or "int" not in (dtype := dtypes[0])
            or bits_of(dtype) != at.operands[0].type.scalar.bits
        ):
            return None
        if at.opcode == "icmp" and at.detail in ("eq", "ne"):
            return self.applied(partial(floats.compared, "oeq" if at.detail == "eq" else "une"), given, dtype)
        operator = _ON_INTEGER_DATA.get(at.opcode)
        return operator and self.applied(partial(floats.applied, operator), given, dtype)

    def applied(self, function: Callable[..., Datum], given: Sequence[Value], dtype: str | None) -> Value:
        """To the operands, read as this type."""
        if dtype is None:
            return self.opaque("arithmetic on such floats")
        try:
            return function(*(self.data.element(each, dtype) for each in given))
        except NotLifted as error:
            return Opaque(error.reason.removeprefix("cannot follow "), error.place or self.writer.place())


def as_flag(condition: Condition) -> Value:
    return condition if condition.atoms else int(bool(condition))


def moved(pointer: Pointer, by: Integer) -> Pointer:
    offset: Value = as_expr(by) + pointer.offset
    return Pointer(pointer.target, offset if offset.atoms else offset.constant)


def _continues(following: Sequence[Byte], first: Part, count: int) -> bool:
    return any(
        isinstance(b, Part) and b.whole is first.whole and b.index == first.index + count for b in following
    )


def _on_bytes(opcode: str, given: Sequence[Value], source: int, size: int) -> Value | None:
    """An instruction that only moves whole bytes."""
    if isinstance(given[0], Condition):
        return None
    data: list[Byte] = memory.to_bytes(given[0], source)
    if opcode in _RESIZES:
        return memory.from_bytes([*data, *[0] * size][:size])
    if opcode in ("shl", "lshr") and isinstance(given[1], int) and given[1] in range(0, 8 * size, 8):
        zeros = [0] * (given[1] // 8)
        return memory.from_bytes([*zeros, *data][:size] if opcode == "shl" else [*data, *zeros][-size:])
    if opcode not in ("and", "or"):
        return None
    keeps = 255 * (opcode == "and")
    result: list[Byte] = []
    for a, b in zip(data, memory.to_bytes(given[1], size)):
        if isinstance(a, int) and isinstance(b, int):
            result.append(a & b if keeps else a | b)
        elif keeps in (a, b) or 255 - keeps in (a, b):
            result.append(b if a == keeps else a if b == keeps else 255 - keeps)
        elif isinstance(a, Opaque) or isinstance(b, Opaque):
            result.append(a if isinstance(a, Opaque) else b)
        else:
            return None
    return memory.from_bytes(result)
