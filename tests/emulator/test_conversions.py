"""The 8-bit floats, against the definitions of their formats."""

import bisect
import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.instructions import THREADS, assert_same_floats, field, output, words

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the oracles overflow
each_kind = pytest.mark.parametrize("kind", ["fp8", "bf8"])
each_target = pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1201"])


class Format:
    """gfx942's have a bias that is greater by one, and their one NaN in the place of -0."""

    def __init__(self, kind, target):
        self.places, self.is_fnuz = 3 if kind == "fp8" else 2, target == "gfx942"
        bias, unit = 2 ** (6 - self.places) - 1 + self.is_fnuz, 2**self.places
        finite = 128 if self.is_fnuz else 127 if kind == "fp8" else 124
        self.overflow = math.inf if finite == 124 else math.nan
        # The last is the size that would come after the greatest.
        self.sizes = [
            (code % unit / unit + (code >= unit)) * 2.0 ** (max(code // unit, 1) - bias)
            for code in range(finite + 1)
        ]
        positive = [*self.sizes[:-1], self.overflow, *[math.nan] * 3][:128]
        self.values = np.array(
            [*positive, math.nan if self.is_fnuz else -0.0, *(-each for each in positive[1:])]
        )

    def rounded(self, number, noise=None):
        if not abs(number) < self.sizes[-1]:
            return number * self.overflow
        code = bisect.bisect_right(self.sizes, abs(number)) - 1
        past = (abs(number) - self.sizes[code]) / (self.sizes[code + 1] - self.sizes[code])
        if noise is None:
            code += past > 0.5 or (past == 0.5 and code % 2)
        else:
            code += past + (noise >> (9 + self.places)) / 2 ** (23 - self.places) >= 1
        size = self.overflow if code == len(self.sizes) - 1 else self.sizes[code]
        return 0.0 if self.is_fnuz and not size else math.copysign(size, number)

    def check(self, codes, numbers, *noise):
        expected = list(map(self.rounded, numbers.astype(np.float64).tolist(), *noise))
        assert_same_floats(self.values[codes], expected)

    def numbers(self, seed):
        """Every tie, other numbers between the same neighbours, and what does not fit."""
        random, sizes = np.random.default_rng(seed), np.array(self.sizes)
        between = [sizes[:-1] + np.diff(sizes) * each for each in (0.5, random.random(len(sizes) - 1))]
        numbers = np.resize([0, np.inf, np.nan, 1e9, *between[0], *between[1][::-1]], THREADS)
        return (numbers * random.choice([-1, 1], THREADS)).astype(np.float32)


def every_byte():
    return np.column_stack([np.random.default_rng(n).permutation(256) for n in range(4)]).astype(np.uint8)


def scales():
    """With fractions, which do not count."""
    powers = 2.0 ** np.random.default_rng(0).integers(-3, 4, THREADS)
    return powers, (1.5 * powers).astype(np.float32)


@each_kind
@each_target
def test_every_byte_is_read(kind, target):
    found = field(output(f"from_{kind}", target, every_byte()), 0, np.float32, 4)
    assert_same_floats(found, Format(kind, target).values[every_byte()[:, [2, 2, 3, 1]]])


@each_kind
@each_target
def test_rounding_to_nearest(kind, target):
    format = Format(kind, target)
    a, b = format.numbers(0), format.numbers(1)
    found = field(output(f"to_{kind}", target, a, b, every_byte()), 0, np.uint8, 8)
    np.testing.assert_array_equal(found[:, :2], every_byte()[:, :2])
    for codes, numbers in zip(found.T[2:], (a, b, a, b, b, a)):
        format.check(codes, numbers)


@each_kind
@each_target
def test_stochastic_rounding_takes_the_high_bits_of_its_noise(kind, target):
    format, noise = Format(kind, target), words(0)[0]
    found = output(f"at_random_to_{kind}", target, format.numbers(0), noise, every_byte())
    for place in range(2 if target == "gfx950" else 1):
        codes = field(found, place, np.uint8, 4)
        np.testing.assert_array_equal(codes[:, [0, 2, 3]], every_byte()[:, [0, 2, 3]])
        format.check(codes[:, 1], format.numbers(0), noise.tolist())


@each_kind
def test_widening_multiplies_by_the_scale(kind):
    powers, given = scales()
    found = output(f"scaled_from_{kind}", "gfx950", every_byte(), given)
    exact = Format(kind, "gfx950").values[every_byte()] * powers[:, None]
    assert_same_floats(field(found, 0, np.float32, 3), exact[:, 1:])
    assert_same_floats(field(found, 3, np.float16, 2), exact[:, :2].astype(np.float16))
    assert_same_floats(field(found, 4, bfloat16, 2), exact[:, 2:])


@each_kind
def test_narrowing_divides_by_the_scale(kind):
    format, (powers, given) = Format(kind, "gfx950"), scales()
    singles, pairs = format.numbers(0), np.column_stack([format.numbers(1), format.numbers(2)[::-1]])
    halves, bfloats = pairs.astype(np.float16), pairs.astype(bfloat16)
    a = np.hstack([each.view(np.uint32) for each in (singles[:, None], halves, bfloats)])
    found = field(output(f"scaled_to_{kind}", "gfx950", a, given, every_byte()), 0, np.uint8, 10)
    np.testing.assert_array_equal(found[:, [0, 1, 6, 7]], every_byte())
    for place, numbers in zip((2, 3, 4, 5, 8, 9), (singles, -singles, *halves.T, *bfloats.T)):
        format.check(found[:, place], numbers.astype(np.float64) / powers)
