"""AMD's arithmetic, as builtins and as assembly, and the stand-ins for HIP's functions."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
from ml_dtypes import bfloat16

import layoutalg as la
from tests.support.ieee import decode, encode
from tests.support.instructions import (
    SOURCE,
    THREADS,
    assert_same_floats,
    assert_starts_with,
    attempt,
    each_thread,
    field,
    output,
    words,
)
from tests.support.llvm_evaluation import signed

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the oracles meet NaN and overflow


def floats(seed, dtype=np.float32, width=1):
    """Three arrays of numbers of moderate size."""
    random = np.random.default_rng(seed)
    numbers = random.normal(size=(3, THREADS, width)) * 2.0 ** random.integers(-4, 4, (3, THREADS, width))
    return (numbers[..., 0] if width == 1 else numbers).astype(dtype)


def fused(a, b, c, type):
    exact = np.vectorize(lambda x, y, z: decode(encode(Fraction(x) * Fraction(y) + Fraction(z), type), type))
    return exact(*(each.astype(np.float64) for each in (a, b, c)))


def pieces(word, bits, is_signed=False):
    found = [word >> low & 2**bits - 1 for low in range(0, 32, bits)]
    return [signed(each, bits) for each in found] if is_signed else found


def dot(a, b, bits, is_signed):
    return sum(x * y for x, y in zip(pieces(a, bits, is_signed), pieces(b, bits, is_signed)))


def permuted_bytes(high, low, selectors):
    pool = pieces(low, 8) + pieces(high, 8)
    pool += [255 * (pool[at] > 127) for at in (1, 3, 5, 7)] + [0, 255, 255, 255]
    return int.from_bytes(bytes(pool[each] for each in selectors), "little")


def test_words():
    def model(a, b, c):
        start, width, pair = b % 32, c % 32, a << 32 | b
        yield permuted_bytes(a, b, pieces(c & 0x0F0F0F0F, 8))
        yield permuted_bytes(a, b, [0, 5, 12, 13])
        yield (a >> start) % 2**width
        yield signed((signed(a, 32) >> start) % 2**width, width) if width else 0
        yield from (pair >> c % 32, pair >> c % 4 * 8)
        yield from (c + sum(abs(x - y) for x, y in zip(pieces(a, n), pieces(b, n))) for n in (8, 16))

    assert_starts_with(output("words", "gfx942", *words(0)), each_thread(model, *words(0)))


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_integer_dot_products(target):
    def model(a, b, c):
        yield dot(a, b, 8, True) + c
        yield min(max(dot(a, b, 4, True) + signed(c, 32), -(2**31)), 2**31 - 1)
        yield min(dot(a, b, 8, False) + c, 2**32 - 1)
        if target == "gfx1201":  # the sum of the mixed instruction is signed, whatever its factors are
            yield min(dot(a, b, 8, False) + signed(c, 32), 2**31 - 1)

    assert_starts_with(output("integer_dots", target, *words(1)), each_thread(model, *words(1)))


def test_floats():
    a, b, c = floats(0)
    a[:6] = 0, -1e-9, 1e6, -np.inf, np.nan, -1e-5
    found, wide = output("floats", "gfx942", a, b, c), a.astype(np.float64)
    fraction = np.minimum(wide - np.floor(wide), 1 - 2**-24)
    median = np.where(np.isnan(a), np.minimum(b, c), np.sort([a, b, c], axis=0)[1])
    for place, expected in enumerate([1 / wide, np.sqrt(wide), 2**wide, np.log2(wide), fraction, median]):
        assert_same_floats(field(found, place, np.float32), expected.astype(np.float32))
    halves, pairs = np.arange(0x7C01, dtype=np.uint16).view(np.float16), np.column_stack([a, b])
    below = halves[np.searchsorted(halves, np.abs(pairs), "right") - 1]
    assert_same_floats(
        field(found, 6, np.float16, 2), np.where(np.isnan(pairs), pairs, np.copysign(below, pairs))
    )
    assert field(found, 7, np.float16)[5] == 1 - 2**-11
    assert_same_floats(field(found, 8, np.float16), (a.view(np.uint32) % 8).clip(2, 5))


def test_dot_products_of_halves():
    a, b, c = np.random.default_rng(0).integers(-300, 300, (3, THREADS, 2))
    given = a.astype(np.float16), b.astype(np.float16), c[:, 0].astype(np.float32)
    expected = [(left * b).sum(axis=1) + c[:, 0] for left in (a, a[3::8].repeat(8, axis=0))]
    assert_same_floats(field(output("float_dot", "gfx942", *given), 0, np.float32), expected[0])
    assert_same_floats(field(output("asm_dots", "gfx1100", *given), 0, np.float32, 2).T, expected)


def test_random_bits_are_repeatable():
    a = words(0)[0]
    run, found, _ = attempt("random_bits", "gfx950", a)
    assert_starts_with(found, each_thread(lambda a: [2 * a ^ 197 * (a >= 2**31)], a))
    assert len(set(found[:, 1])) == THREADS and "clock" in str(run)
    np.testing.assert_array_equal(output("random_bits", "gfx950", a), found)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_words_in_assembly(target):
    def model(a, b, c):
        yield from (a & b, a & b | c, c + a + 1, a >> 4, a >> 16 & 7, abs(a - b) + c, dot(a, b, 8, True) + c)
        yield from (encode(signed(a >> 16 & 15, 4) / 16, "float"), max(a, b), a << 8 | b)

    assert_starts_with(output("asm_words", target, *words(2)), each_thread(model, *words(2)))


def test_floats_in_assembly():
    pairs = floats(1, width=2)
    (a, b, c), found = pairs[..., 0], output("asm_floats", "gfx950", *pairs)
    greatest, power = np.max([c, abs(a), abs(b)], axis=0), (2 ** a.astype(np.float64)).astype(np.float32)
    expected = [fused(a, b, c, "float"), a * b + c, abs(a) + 1, -a * b, greatest, 1 / a, power]
    assert_same_floats(field(found, 0, np.float32, 7).T, expected)
    for place, dtype in ((7, np.float16), (8, bfloat16)):
        assert_same_floats(field(found, place, dtype, 2).T, [a.astype(dtype), b.astype(dtype)])
    assert_same_floats(field(found, 9, np.float32, 2), pairs[0] * pairs[1])


def test_halves_in_assembly():
    a, b, c = floats(2, np.float16, 2)
    expected = [a * b, (a - b) * np.float16([1, -1]), fused(a, b, c, "half")]
    assert_same_floats(field(output("asm_halves", "gfx942", a, b, c), 0, np.float16, 6), np.hstack(expected))


def test_a_mask_in_assembly():
    a, b, _ = floats(3)
    a[::7] = np.nan
    assert_same_floats(
        field(output("asm_nan_test", "gfx942", a, b), 0, np.float32), np.where(np.isnan(a), b, a)
    )


def test_hip_integers():
    def model(first, second, third):
        (a, b), product = (first[0], second[0]), math.prod(low | high << 32 for low, high in (first, second))
        x, y, digits = signed(a, 32), signed(b, 32), f"{a:032b}"
        yield from (min(x, y), max(a, b), 32 - a.bit_length(), digits[::-1].find("1") + 1, digits.count("1"))
        yield from (int(digits[::-1], 2), x * y >> 32, a * b >> 32)
        yield from (signed(a % 2**24, 24) * signed(b % 2**24, 24), a % 2**24 * (b % 2**24), (x + y) // 2)
        yield from (permuted_bytes(b, a, pieces(third[0] & 0x7777, 4)[:4]), product >> 64, product >> 96)

    given = words(3, width=2)
    assert_starts_with(output("hip_integers", "gfx942", *given), each_thread(model, *given))


@pytest.mark.parametrize(
    ("name", "dtype", "type"), [("half", np.float16, "half"), ("bf16", bfloat16, "bfloat")]
)
def test_hip_narrow_floats(name, dtype, type):
    pairs = floats(4, dtype, 2)
    (a, b, c), found = pairs[..., 0], output(f"hip_{name}", "gfx942", *pairs)
    narrowed = pairs[0].view(np.float32)[:, 0].astype(dtype)
    for place, expected in enumerate([a + b, a * b, a / b, fused(a, b, c, type), np.maximum(a, b), narrowed]):
        assert_same_floats(field(found, place, dtype), expected)
    np.testing.assert_array_equal(found[:, 6], a < b)


def test_hip_vectors():
    a, b, _ = floats(5, width=4)
    assert_same_floats(
        field(output("hip_vectors", "gfx942", a, b), 0, np.float32, 8), np.hstack([a * b, a + 2])
    )


def test_hip_mathematics():
    def model(x, y):
        library = [math.exp(x), math.log(y), math.tanh(x), y**-0.5, y**x, math.fmod(x, y)]
        return [*library, min(max(x, 0), 1), round(x), math.erf(x)]

    a, b = floats(6)[0], abs(floats(6)[1])
    expected = np.float32(list(map(model, a.tolist(), b.tolist())))
    assert_same_floats(field(output("hip_mathematics", "gfx942", a, b), 0, np.float32, 9), expected)


@pytest.mark.parametrize(
    ("kernel", "named"),
    [
        ("unknown_assembly", "v_mystery_b32"),
        ("constant_in_packed_assembly", "v_pk_add_f16"),
        ("returning_atomic_in_assembly", "buffer_atomic_add_f32"),
        ("sparse_mfma", "smfmac.f32.16x16x32.f16"),
        ("scaled_mfma", "f8f6f4"),
        ("four_bit_floats", "cvt.scalef32.pk.f32.fp4"),
    ],
)
def test_what_is_unknown_is_refused_by_name_and_line(kernel, named):
    line = SOURCE.read_text().partition(f"CASE({kernel},")[0].count("\n") + 1
    with pytest.raises(la.LayoutError, match=re.escape(named)) as refusal:
        attempt(kernel, "gfx950")
    assert f"{SOURCE.name}:{line}" in str(refusal.value)
