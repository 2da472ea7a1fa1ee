"""Running one line of LLVM text on numbers, in each of the forms that a value can take."""

import itertools

import numpy as np

from layoutalg.llvm import intrinsics, operations, values
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Number

THREADS, LENGTH = 24, 3
COUNT = THREADS * LENGTH


def parsed(line, types):
    """The operands are %a, %b and %c."""
    parameters = ", ".join(f"{type} %{name}" for type, name in zip(types, "abc"))
    text = f"define void @f({parameters}) {{\nentry:\n  %r = {line}\n  ret void\n}}"
    return Module(text).function("@f").blocks["%entry"][0]


def held(numbers, type):
    """For as many threads as the numbers fill; one thread's scalar is an int."""
    if type.bits > 64:
        data = b"".join(number.to_bytes(type.stored, "little") for number in numbers)
        return np.frombuffer(data, np.uint8).reshape(1, 1, -1, type.stored)
    return values.of_type(np.array(numbers, values.container(type)).reshape(1, 1, -1, type.count), type)


def numbers_of(value, type):
    if type.kind == "struct":
        return list(zip(*map(numbers_of, value, type.members)))
    if isinstance(value, int):
        assert type.kind != "vector"
        return [value]
    assert value.ndim == 4 and value.dtype == values.container(type)
    if type.bits > 64:
        return [int.from_bytes(row.tobytes(), "little") for row in value.reshape(-1, type.stored)]
    return value.ravel().tolist()


def evaluate(instruction, *columns):
    if instruction.opcode == "call":
        function = intrinsics.intrinsic(intrinsics.stem(instruction.callee), instruction)
    else:
        function = operations.operation(instruction)
    given = [held(column, each.type) for column, each in zip(columns, instruction.operands)]
    constants = [each.bits for each in instruction.operands if isinstance(each, Number)]
    with np.errstate(all="ignore"):
        result = function(*given, *constants)
    return numbers_of(result, instruction.type)


def results(template, types, columns):
    """Pairs of operands and result. In the template, {0} is the first type, and so on.

    Every mixture of shared and per-thread scalars is tried, and then vectors.
    """
    scalar = parsed(template.format(*types), types[: len(columns)])
    for is_shared in itertools.product((False, True), repeat=len(columns)):
        for row in range(12 if all(is_shared) else 2 if any(is_shared) else 1):
            given = [column[row : row + 1] if one else column for column, one in zip(columns, is_shared)]
            count = max(map(len, given))
            operands = zip(*(column * (count // len(column)) for column in given))
            yield from zip(operands, evaluate(scalar, *given), strict=True)
    if max(each.type.bits for each in (scalar, *scalar.operands)) <= 64:
        vectors = [f"<{LENGTH} x {type}>" for type in types]
        vector = parsed(template.format(*vectors), vectors[: len(columns)])
        yield from zip(zip(*columns), evaluate(vector, *columns), strict=True)


def integers(bits, random):
    edges = [0, 1, 2, bits - 1, -1, -2, 2 ** (bits - 1), 2 ** (bits - 1) - 1]
    kinds = [lambda: random.choice(edges), lambda: random.getrandbits(random.randint(1, bits))]
    return [random.choice([*kinds, lambda: random.getrandbits(bits)])() % 2**bits for _ in range(COUNT)]


def signed(number, bits):
    return number - 2**bits if number >= 2 ** (bits - 1) else number
