"""What each instruction computes from its operands alone, and when that is poison.

>>> from layoutalg.llvm.module import Module
>>> text = "define i8 @f(i8 %a) {\\n  %b = mul nsw i8 %a, 3\\n  ret i8 %b\\n}"
>>> product = Module(text).function("@f").blocks["%0"][0]
>>> operation(product)(50, 3), poison(product).test(50, 3)
(150, True)
"""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from layoutalg.llvm import floats, syntax, values
from layoutalg.llvm.instructions import FLOAT_OPCODES, INTEGER_OPCODES
from layoutalg.llvm.operands import CASTS
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, Bits, as_array, of_type, signed, wrapped

Operation = Callable[..., Bits]
DIVISIONS = frozenset(("udiv", "sdiv", "urem", "srem"))
SHIFTS = frozenset(("shl", "lshr", "ashr"))


def _truncated_quotient(a: Bits, b: Bits) -> Bits:
    floor = a // b
    return floor + ((floor * b != a) & ((a < 0) != (b < 0)))


# Of unsigned operands, or of signed ones for the names in _OF_SIGNED. A divisor of 0 is the caller's fault.
_INTEGER: dict[str, Operation] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "sdiv": _truncated_quotient,
    "srem": lambda a, b: a - _truncated_quotient(a, b) * b,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "ashr": operator.rshift,
}
_OF_SIGNED = ("sdiv", "srem", "ashr")
_FLOAT = {"fadd": np.add, "fsub": np.subtract, "fmul": np.multiply, "fdiv": np.divide, "frem": np.fmod}
COMPARISONS: dict[str, Operation] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def operation(instruction: Instruction) -> Operation:
    opcode, result = instruction.opcode, instruction.type
    types = [operand.type for operand in instruction.operands]
    source = types[0] if types else result
    if opcode in INTEGER_OPCODES:
        return on_integers(_integer(opcode, result.bits), types, result)
    if opcode == "icmp":
        return on_integers(integer_comparison(instruction.detail, source.bits), types, result)
    if opcode in FLOAT_OPCODES:
        return floats.on_floats(_FLOAT[opcode], result)
    if opcode == "fneg" and result.bits <= 64:
        return lambda a: a ^ (1 << (result.bits - 1))
    if opcode == "fcmp":
        return float_comparison(instruction.detail, source)
    if opcode in CASTS and opcode != "addrspacecast":
        return _cast(instruction, source, result)
    if opcode == "getelementptr":
        return _element_address(instruction)
    if opcode == "extractelement":
        return lambda vector, index: _extracted(vector, index, result)
    if opcode == "insertelement":
        places = np.arange(result.count).reshape(1, 1, 1, -1)
        return lambda vector, item, index: np.where(places == index, as_array(item, result), vector)
    if opcode == "shufflevector":
        return lambda a, b: values.joined([a, b]).take(instruction.indices, axis=3)
    raise Unsupported(f"the instruction {opcode}")


def on_integers(function: Operation, types: list[Type], result: Type) -> Operation:
    """A function of ints and arrays alike, made to take types wider than NumPy's too."""
    if max(type.bits for type in (result, *types)) <= 64:
        return function
    each = np.frompyfunc(function, len(types), 1)
    return lambda *given: values.from_objects(each(*map(values.to_objects, given, types)), result)


def _integer(opcode: str, bits: int) -> Operation:
    function, mask = _INTEGER[opcode], (1 << bits) - 1
    if opcode in SHIFTS:  # too long a shift is poison, with the value that the hardware gives
        if opcode == "ashr":
            return lambda a, b: wrapped(signed(a, bits) >> signed(b % bits, max(bits, 2)), bits)
        return lambda a, b: wrapped(function(a, b % bits), bits)
    if opcode in _OF_SIGNED:
        return lambda a, b: wrapped(function(signed(a, bits), signed(b, bits)), bits)
    if bits not in (8, 16, 32, 64):
        return lambda a, b: function(a, b) & mask
    return lambda a, b: result & mask if isinstance(result := function(a, b), int) else result


def _truth(holds: Bits) -> Bits:
    return int(holds) if isinstance(holds, bool) else holds.view(np.uint8)


def integer_comparison(predicate: str, bits: int) -> Operation:
    compare = COMPARISONS[predicate[-2:]]
    if predicate[0] == "s":
        return lambda a, b: _truth(compare(signed(a, bits), signed(b, bits)))
    return lambda a, b: _truth(compare(a, b))


def float_comparison(predicate: str, type: Type) -> Operation:
    def compare(a: Bits, b: Bits) -> Bits:
        x, y = floats.to_floats(a, type), floats.to_floats(b, type)
        unordered = np.isnan(x) | np.isnan(y)
        holds = (
            COMPARISONS[predicate[1:]](x, y) if predicate[1:] in COMPARISONS else predicate in ("ord", "true")
        )
        holds = holds | unordered if predicate[0] in "ut" else holds & ~unordered
        return of_type(holds.view(np.uint8), type)

    return compare


def _cast(instruction: Instruction, source: Type, result: Type) -> Operation:
    opcode = instruction.opcode
    if opcode == "bitcast":
        if source.bits == result.bits and source.kind != "vector" != result.kind:
            return lambda a: a
        return lambda a: values.from_bytes(values.to_bytes(a, source), result)
    if "fp" not in opcode:
        if opcode == "sext":
            return on_integers(lambda a: wrapped(signed(a, source.bits), result.bits), [source], result)
        return on_integers(lambda a: wrapped(a, result.bits), [source], result)
    if max(source.bits, result.bits) > 64:
        raise Unsupported(f"{opcode} from {source} to {result}")
    if opcode in ("fptosi", "fptoui"):
        return lambda a: of_type(saturated(floats.to_floats(a, source), *_range(instruction)), result)

    if opcode in ("fptrunc", "fpext"):
        return lambda a: of_type(floats.from_floats(floats.to_floats(a, source), result), result)

    def from_integer(a: Bits) -> Bits:
        numbers = as_array(a, source) if opcode == "uitofp" else signed(as_array(a, source), source.bits)
        return of_type(floats.from_integers(numbers, result), result)

    return from_integer


def _range(instruction: Instruction) -> tuple[int, int]:
    bits = instruction.type.bits
    return -(1 << (bits - 1)) if instruction.opcode == "fptosi" else 0, bits


def saturated(numbers: Array, least: int, bits: int) -> Array:
    """Floats as integers of a range, as the hardware converts them: towards zero, clamped, and NaN as 0."""
    whole, end = np.nan_to_num(np.trunc(numbers.astype(np.float64))), least + (1 << bits)
    exact = np.clip(whole, float(least), np.nextafter(float(end), 0)).astype(np.int64 if least else np.uint64)
    clamped: Array = wrapped(np.where(whole >= float(end), end - 1, exact), bits)
    return clamped


def _extracted(vector: Array, index: Bits, result: Type) -> Bits:
    places = np.array(index % vector.shape[3], np.intp, ndmin=4)
    return of_type(np.take_along_axis(vector, places, 3), result)


def element_steps(instruction: Instruction) -> tuple[int, list[tuple[int, int]]]:
    """Of a getelementptr: its constant bytes, and the place and the stride of each operand that varies."""
    assert instruction.element
    constant, steps, within = 0, [], instruction.element
    for place, index in enumerate(instruction.operands[1:], 1):
        if place > 1 and within.kind == "struct":
            assert isinstance(index, syntax.Number)
            within, offset = within.field(index.bits)
            constant += offset
            continue
        within = within.members[0] if place > 1 else within
        if isinstance(index, syntax.Number):
            constant += signed(index.bits, index.type.bits) * within.size
        else:
            steps.append((place, within.size))
    return constant, steps


def _element_address(instruction: Instruction) -> Operation:
    constant, steps = element_steps(instruction)
    bits, widths = instruction.type.bits, [operand.type.bits for operand in instruction.operands]
    if max(widths) > 64:
        raise Unsupported(f"arithmetic on {instruction.type}")
    mask = (1 << bits) - 1
    constant &= mask

    def address(*given: Bits) -> Bits:
        offset: Bits = constant
        for place, stride in steps:
            index = wrapped(signed(given[place], widths[place]), bits)
            offset = wrapped(offset + wrapped(index * (stride & mask), bits), bits)
        total = given[0] + offset
        return total & mask if isinstance(total, int) else total

    return address


class Poison(NamedTuple):
    cause: str
    test: Operation  # of the operands: for which threads the result is poison


def poison(instruction: Instruction) -> Poison | None:
    """Only what C++ itself leaves undefined. Flags that the optimiser derives follow from these."""
    opcode, bits = instruction.opcode, instruction.type.bits
    if bits > 64:
        return None
    if opcode in SHIFTS and not _is_below(instruction.operands[1], bits):
        return Poison(f"a shift of a {bits}-bit integer by {bits} or more", lambda a, b: b >= bits)
    if opcode in ("add", "sub", "mul", "shl") and "nsw" in instruction.flags:
        return Poison(f"an overflow of a signed {bits}-bit integer", _overflow(_INTEGER[opcode], bits))
    if opcode in ("fptosi", "fptoui"):
        least, source = _range(instruction)[0], instruction.operands[0].type

        def is_outside(a: Bits) -> Bits:
            whole = np.trunc(floats.to_floats(a, source).astype(np.float64))
            return ~((whole >= float(least)) & (whole < float(least + (1 << bits))))

        return Poison(f"a conversion of a float that no {bits}-bit integer can hold", is_outside)
    return None


def _is_below(operand: syntax.Operand, limit: int) -> bool:
    return isinstance(operand, syntax.Number) and operand.bits < limit


def _overflow(function: Operation, bits: int) -> Operation:
    half = 1 << (bits - 1)

    def overflows(a: Bits, b: Bits) -> Bits:
        a, b = signed(a, bits), signed(b, bits)
        if isinstance(a, int) and isinstance(b, int):
            return not -half <= function(a, b) < half
        corners = [function(x, y) for x in _ends(a) for y in _ends(b)]
        if -half <= min(corners) and max(corners) < half:
            return False
        exact = function(*(np.asarray(x).astype(np.int64 if bits <= 32 else object) for x in (a, b)))
        return (exact < -half) | (exact >= half)

    return overflows


def _ends(value: Bits) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else (int(value.min()), int(value.max()))
