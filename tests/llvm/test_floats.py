"""Float instructions and intrinsics against exact fractions."""

import functools
import math
import operator
from fractions import Fraction
from random import Random

import pytest

from tests.support.ieee import FORMATS, decode, encode, samples, width
from tests.support.llvm_evaluation import COUNT, evaluate, integers, parsed, results, signed

each_type = pytest.mark.parametrize("type", FORMATS)


def columns(type, count, length=COUNT):
    random = Random(type)
    return [samples(type, random, length) for _ in range(count)]


def call(name, count):
    return f"call {{0}} @{name}({', '.join(f'{{0}} %{each}' for each in 'abc'[:count])})"


def known(bits, type):
    return None if math.isnan(decode(bits, type)) else bits


def check(template, type, function, given):
    for operands, result in results(template, [type] * len(given), given):
        numbers = [decode(each, type) for each in operands]
        assert known(result, type) == encode(function(*numbers), type), (template, numbers)


def exactly(function):
    """Python's floats know the infinities and the signs of zeros."""

    def compute(*numbers):
        exact = all(map(math.isfinite, numbers)) and function(*map(Fraction, numbers))
        return exact or function(*numbers)

    return compute


def divide(a, b):
    return exactly(operator.truediv)(a, b) if b else a * math.copysign(math.inf, b)


def remainder(a, b):
    return math.nan if math.isinf(a) or b == 0 else math.fmod(a, b)


def fused(a, b, c):
    if math.isfinite(a) and math.isfinite(b) and math.isinf(c):
        return c
    return exactly(lambda a, b, c: a * b + c)(a, b, c)


def to_whole(function):
    return lambda a: math.copysign(function(Fraction(a)), a) if math.isfinite(a) else a


def extreme(pick, prefers_numbers):
    def compute(*pair):
        numbers = [each for each in pair if not math.isnan(each)]
        if len(numbers) < (1 if prefers_numbers else 2):
            return math.nan
        return pick(numbers, key=lambda each: (each, math.copysign(1, each)))

    return compute


ARITHMETIC = {f"f{name}": exactly(getattr(operator, name)) for name in ("add", "sub", "mul")}
ROUNDINGS = {"floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "rint": round, "roundeven": round}
ROUNDINGS["round"] = lambda a: math.floor(abs(a) + Fraction(1, 2))
EXTREMES = {"maxnum": extreme(max, True), "minnum": extreme(min, True)}
EXTREMES |= {"maximum": extreme(max, False), "minimum": extreme(min, False)}


@each_type
def test_arithmetic_rounds_once(type):
    for opcode, function in (ARITHMETIC | {"fdiv": divide, "frem": remainder}).items():
        check(opcode + " {0} %a, %b", type, function, columns(type, 2))


@each_type
def test_fused_multiply_add(type):
    check(call("llvm.fma", 3), type, fused, columns(type, 3))
    # Adding minus the rounded product leaves only what a separate multiplication would lose.
    left, right, other = columns(type, 3, 1500)
    products = evaluate(parsed(f"fmul {type} %a, %b", [type] * 2), left, right)
    for addends in (other, [each ^ 1 << (width(type) - 1) for each in products]):
        found = evaluate(parsed(call("llvm.fma", 3).format(type), [type] * 3), left, right, addends)
        for *given, result in zip(left, right, addends, found):
            numbers = [decode(each, type) for each in given]
            assert known(result, type) == encode(fused(*numbers), type), numbers


@each_type
def test_roundings_and_extremes(type):
    for name, function in ROUNDINGS.items():
        check(call(f"llvm.{name}", 1), type, to_whole(function), columns(type, 1))
    for name, function in EXTREMES.items():
        check(call(f"llvm.{name}", 2), type, function, columns(type, 2))
    check(call("llvm.sqrt", 1), type, lambda a: math.nan if a < 0 else math.sqrt(a), columns(type, 1))


@each_type
def test_changes_of_sign_keep_every_other_bit(type):
    sign, (left, right) = 1 << (width(type) - 1), columns(type, 2)
    left[0] = encode(math.inf, type) | 1  # a signalling NaN
    assert all(result == a ^ sign for (a,), result in results("fneg {0} %a", [type], [left]))
    assert all(result == a % sign for (a,), result in results(call("llvm.fabs", 1), [type], [left]))
    for (a, b), result in results(call("llvm.copysign", 2), [type] * 2, [left, right]):
        assert result == a % sign + (b & sign)


@each_type
def test_comparisons(type):
    holds_if = {"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
    predicates = {"false": "", "true": "<=>?", "ord": "<=>", "uno": "?"}
    predicates |= {
        kind + name: cases + "?" * (kind == "u") for name, cases in holds_if.items() for kind in "ou"
    }
    left, right = columns(type, 2)
    right[::5] = left[::5]
    for predicate, cases in predicates.items():
        for given, result in results(f"fcmp {predicate} {{0}} %a, %b", [type] * 2, [left, right]):
            a, b = (decode(each, type) for each in given)
            assert result == (("<" if a < b else ">" if a > b else "=" if a == b else "?") in cases)


@each_type
def test_conversions_between_floats(type):
    for source in (each for each in FORMATS if width(each) != width(type)):
        (given,), opcode = columns(source, 1), "fpext" if width(source) < width(type) else "fptrunc"
        tie = encode(1 + Fraction(1, 2 << FORMATS[type][1]), source)
        given[:3] = tie - 1, tie, tie + 1
        for (a,), result in results(opcode + " {0} %a to {1}", [source, type], [given]):
            assert known(result, type) == encode(decode(a, source), type), (source, a)


@each_type
@pytest.mark.parametrize("bits", [1, 8, 13, 32, 40, 64])
def test_conversions_from_and_to_integers(type, bits):
    given = integers(bits, Random(bits))
    given[0] = (2**62 + (2**61 >> FORMATS[type][1]) + 1) >> (64 - bits) | 1  # just above a tie
    for sign, read, least in (("u", int, 0), ("s", lambda a: signed(a, bits), -(2 ** (bits - 1)))):
        for (a,), result in results(sign + "itofp {0} %a to {1}", [f"i{bits}", type], [given]):
            assert result == encode(read(a), type), a
        for template in (f"fpto{sign}i {{0}} %a to {{1}}", f"call {{1}} @llvm.fpto{sign}i.sat({{0}} %a)"):
            for (a,), result in results(template, [type, f"i{bits}"], columns(type, 1)):
                number = 0 if math.isnan(decode(a, type)) else decode(a, type)
                assert read(result) == math.trunc(min(max(number, least), least + 2**bits - 1)), number


@each_type
def test_classes(type):
    least_normal, given = decode(1 << FORMATS[type][1], type), columns(type, 1)[0]
    given[0] = encode(math.inf, type) | 1
    template, masks = "call {2} @llvm.is.fpclass({0} %a, {1} %b)", integers(10, Random(0))
    for (a, mask), result in results(template, [type, "i32", "i1"], [given, masks]):
        size = abs(number := decode(a, type))
        rank = (size > 0) + (size >= least_normal) + (size == math.inf)
        place = 5 - rank if math.copysign(1, number) < 0 else 6 + rank
        assert result == mask >> (a >> (FORMATS[type][1] - 1) & 1 if math.isnan(number) else place) & 1


@each_type
def test_exponents(type):
    powers = [power % 2**32 for power in Random(0).choices(range(-40, 40), k=COUNT)]
    (given,) = columns(type, 1)
    for (a, power), result in results("call {0} @llvm.ldexp({0} %a, {1} %b)", [type, "i32"], [given, powers]):
        exact = exactly(operator.mul)(decode(a, type), 2.0 ** signed(power, 32))
        assert known(result, type) == encode(exact, type)
    for (a,), (fraction, power) in results("call {{ {0}, {1} }} @llvm.frexp({0} %a)", [type, "i32"], [given]):
        if math.isfinite(decode(a, type)):
            assert (decode(fraction, type), signed(power, 32)) == math.frexp(decode(a, type))


def test_rounding_to_long():
    given = [encode(number, "float") for number in (0.5, 1.5, 2.5, -2.5, -0.4)]
    for name, expected in (("lround", [1, 2, 3, -3, 0]), ("lrint", [0, 2, 2, -2, 0])):
        found = evaluate(parsed(f"call i64 @llvm.{name}.i64.f32(float %a)", ["float"]), given)
        assert [signed(each, 64) for each in found] == expected


@each_type
def test_reductions_go_from_left_to_right(type):
    items, starts = columns(type, 2)
    reduction = parsed(
        f"call {type} @llvm.vector.reduce.fadd({type} %a, <4 x {type}> %b)", [type, f"<4 x {type}>"]
    )

    def add(a, b):
        total = encode(ARITHMETIC["fadd"](a, b), type)
        return math.nan if total is None else decode(total, type)

    for row, result in enumerate(evaluate(reduction, starts[: COUNT // 4], items)):
        numbers = [decode(each, type) for each in (starts[row], *items[4 * row : 4 * row + 4])]
        assert known(result, type) == encode(functools.reduce(add, numbers), type)


@pytest.mark.parametrize(
    "name",
    "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh erf erfc cbrt".split(),
)
def test_mathematics_is_correctly_rounded(name):
    random = Random(name)
    for type, suffix in (("half", "f16"), ("float", "f32")):
        given = [encode(random.uniform(0.01, 1), type) for _ in range(COUNT)]
        check(call(f"__ocml_{name}_{suffix}", 1), type, getattr(math, name), [given])
