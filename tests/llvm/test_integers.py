"""Integer instructions and intrinsics against Python's integers."""

import functools
import math
import operator
from fractions import Fraction
from random import Random

import numpy as np
import pytest

from layoutalg.llvm import operations
from tests.support.llvm_evaluation import COUNT, evaluate, held, integers, parsed, results, signed

WIDTHS = (1, 3, 8, 13, 16, 24, 32, 33, 48, 64, 65, 96, 128)
NARROW = tuple(bits for bits in WIDTHS if bits <= 64)


def quotient(a, b):
    return math.trunc(Fraction(a, b))


def digits(a, bits):
    return f"{a:0{bits}b}"


# Each takes the width first.
BINARY = {
    "add": lambda n, a, b: a + b,
    "sub": lambda n, a, b: a - b,
    "mul": lambda n, a, b: a * b,
    "and": lambda n, a, b: a & b,
    "or": lambda n, a, b: a | b,
    "xor": lambda n, a, b: a ^ b,
    "udiv": lambda n, a, b: a // b,
    "urem": lambda n, a, b: a % b,
    "sdiv": lambda n, a, b: quotient(signed(a, n), signed(b, n)),
    "srem": lambda n, a, b: signed(a, n) - quotient(signed(a, n), signed(b, n)) * signed(b, n),
    "shl": lambda n, a, b: a * 2**b,
    "lshr": lambda n, a, b: a // 2**b,
    "ashr": lambda n, a, b: signed(a, n) // 2**b,
}
INTRINSICS = {
    "umin": lambda n, a, b: min(a, b),
    "umax": lambda n, a, b: max(a, b),
    "smin": lambda n, a, b: min(signed(a, n), signed(b, n)),
    "smax": lambda n, a, b: max(signed(a, n), signed(b, n)),
    "abs": lambda n, a: abs(signed(a, n)),
    "ctlz": lambda n, a: n - len(digits(a, n).lstrip("0")),
    "cttz": lambda n, a: n - len(digits(a, n).rstrip("0")),
    "ctpop": lambda n, a: digits(a, n).count("1"),
    "bitreverse": lambda n, a: int(digits(a, n)[::-1], 2),
    "bswap": lambda n, a: int.from_bytes(a.to_bytes(n // 8, "big"), "little"),
    "fshl": lambda n, a, b, c: int((digits(a, n) + digits(b, n))[c % n :][:n], 2),
    "fshr": lambda n, a, b, c: int((digits(a, n) + digits(b, n))[n - c % n :][:n], 2),
}


def columns(bits, count):
    random = Random(bits)
    return [integers(bits, random) for _ in range(count)]


def reading(sign, bits):
    """How to read bits as a number, and the least and the greatest of those numbers."""
    if sign == "s":
        return functools.partial(signed, bits=bits), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return int, 0, 2**bits - 1


@pytest.mark.parametrize("opcode", BINARY)
def test_binary_instructions(opcode):
    for bits in WIDTHS:
        left, right = columns(bits, 2)
        if opcode in operations.DIVISIONS:
            right = [b or 1 for b in right]
        if opcode in operations.SHIFTS:
            right = [b % bits for b in right]
        for given, result in results(opcode + " {0} %a, %b", [f"i{bits}"] * 2, [left, right]):
            assert result == BINARY[opcode](bits, *given) % 2**bits, (bits, given)


@pytest.mark.parametrize("predicate", "eq ne ult ule ugt uge slt sle sgt sge".split())
def test_comparisons(predicate):
    for bits in WIDTHS:
        read, compare = reading(predicate[0], bits)[0], getattr(operator, predicate[-2:])
        for (a, b), result in results(f"icmp {predicate} {{0}} %a, %b", [f"i{bits}"] * 2, columns(bits, 2)):
            assert result == compare(read(a), read(b)), (bits, a, b)


@pytest.mark.parametrize("source", WIDTHS)
def test_changes_of_width(source):
    for bits in WIDTHS:
        for opcode in ["trunc"] * (bits < source) + ["zext", "sext"] * (bits > source):
            types = [f"i{source}", f"i{bits}"]
            for (a,), result in results(opcode + " {0} %a to {1}", types, columns(source, 1)):
                assert result == (signed(a, source) if opcode == "sext" else a) % 2**bits, (opcode, bits, a)


@pytest.mark.parametrize("name", INTRINSICS)
def test_intrinsics(name):
    count = INTRINSICS[name].__code__.co_argcount - 1
    arguments = ", ".join(f"{{0}} %{each}" for each in "abc"[:count])
    arguments += ", i1 false" * (name in ("abs", "ctlz", "cttz"))
    for bits in (16, 32, 48, 64, 96, 128) if name == "bswap" else WIDTHS:
        template = f"call {{0}} @llvm.{name}.i{bits}({arguments})"
        for given, result in results(template, [f"i{bits}"] * count, columns(bits, count)):
            assert result == INTRINSICS[name](bits, *given) % 2**bits, (bits, given)


@pytest.mark.parametrize("sign", "su")
@pytest.mark.parametrize("name", ["add", "sub", "mul"])
def test_overflow_is_reported_or_saturated(sign, name):
    for bits in NARROW:
        (read, least, greatest), types = reading(sign, bits), [f"i{bits}", f"i{bits}", "i1"]
        reporting = (
            f"call {{{{ {{0}}, {{2}} }}}} @llvm.{sign}{name}.with.overflow.i{bits}({{0}} %a, {{0}} %b)"
        )
        for given, result in results(reporting, types, columns(bits, 2)):
            exact = getattr(operator, name)(*map(read, given))
            assert result == (exact % 2**bits, not least <= exact <= greatest), (bits, given)
        saturating = f"call {{0}} @llvm.{sign}{name}.sat.i{bits}({{0}} %a, {{0}} %b)"
        for given, result in results(saturating, types, columns(bits, 2)) if name != "mul" else ():
            exact = getattr(operator, name)(*map(read, given))
            assert read(result) == min(max(exact, least), greatest), (bits, given)


@pytest.mark.parametrize("sign", "su")
def test_three_way_comparison(sign):
    for bits in NARROW:
        read, template = reading(sign, bits)[0], f"call {{2}} @llvm.{sign}cmp.i8.i{bits}({{0}} %a, {{0}} %b)"
        for (a, b), result in results(template, [f"i{bits}", f"i{bits}", "i8"], columns(bits, 2)):
            assert signed(result, 8) == (read(a) > read(b)) - (read(a) < read(b))


@pytest.mark.parametrize("name", "add mul and or xor umin umax smin smax".split())
def test_reductions(name):
    for bits in NARROW:
        (items,), vector = columns(bits, 1), f"<4 x i{bits}>"
        call = parsed(f"call i{bits} @llvm.vector.reduce.{name}.v4i{bits}({vector} %a)", [vector])
        expected = items[::4]
        for place in (1, 2, 3):
            expected = [
                (BINARY | INTRINSICS)[name](bits, *pair) % 2**bits for pair in zip(expected, items[place::4])
            ]
        assert evaluate(call, items) == expected


@pytest.mark.parametrize("opcode", ["add", "sub", "mul"])
def test_signed_overflow_is_poison(opcode):
    for bits in NARROW:
        instruction, (left, right) = (
            parsed(f"{opcode} nsw i{bits} %a, %b", [f"i{bits}"] * 2),
            columns(bits, 2),
        )
        (read, least, greatest), test = reading("s", bits), operations.poison(instruction).test
        exact = [getattr(operator, opcode)(read(a), read(b)) for a, b in zip(left, right)]
        expected = [not least <= each <= greatest for each in exact]
        assert list(map(test, left, right)) == expected
        together = test(held(left, instruction.type), held(right, instruction.type))
        assert np.broadcast_to(together, (1, 1, COUNT, 1)).ravel().tolist() == expected


@pytest.mark.parametrize("total", [4, 24, 48, 64, 96, 128])
def test_bitcasts_keep_the_lowest_element_first(total):
    shapes = [(total // bits, bits) for bits in (1, 2, 4, 8, 12, 16, 24, 32, 64) if total % bits == 0]
    wholes = columns(total, 1)[0][:5]

    def split(count, bits):
        return [whole >> bits * place & 2**bits - 1 for whole in wholes for place in range(count)]

    forms = {f"i{total}": wholes} | {f"<{count} x i{bits}>": split(count, bits) for count, bits in shapes}
    for source, given in forms.items():
        for result, expected in forms.items():
            assert evaluate(parsed(f"bitcast {source} %a to {result}", [source]), given) == expected


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_element_addresses_take_indices_as_signed(bits):
    template = "getelementptr {{ i8, [5 x i32] }}, {0} %a, {1} %b, i32 1, i64 -2"
    instruction = parsed(template.format("ptr", f"i{bits}"), ["ptr", f"i{bits}"])
    bases, indices = columns(64, 2)[1], columns(bits, 1)[0]
    expected = [(base + 24 * signed(index, bits) + 4 - 8) % 2**64 for base, index in zip(bases, indices)]
    assert evaluate(instruction, bases, indices) == expected
    assert [evaluate(instruction, [base], [index])[0] for base, index in zip(bases, indices)] == expected
