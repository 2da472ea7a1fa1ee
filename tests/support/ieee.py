"""IEEE floats in exact fractions, as an oracle. Zeros, infinities and NaN are Python floats."""

import math
from fractions import Fraction

FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}


def width(name):
    return 1 + sum(FORMATS[name])


def decode(bits, name):
    """As a Python float, which holds each of these exactly."""
    exponents, places = FORMATS[name]
    exponent, fraction = bits >> places & 2**exponents - 1, bits % 2**places
    if exponent == 2**exponents - 1:
        size = math.nan if fraction else math.inf
    else:
        power = max(exponent, 1) - (2 ** (exponents - 1) - 1) - places
        size = math.ldexp(fraction + 2**places * (exponent > 0), power)
    return -size if bits >> (exponents + places) else size


def encode(number, name):
    """To the nearest, and to the even one of two. None stands for any NaN."""
    exponents, places = FORMATS[name]
    if number != number:
        return None
    is_negative = number < 0 or (number == 0 and math.copysign(1, number) < 0)
    sign, infinity = is_negative << (exponents + places), 2**exponents - 1 << places
    if number == 0 or abs(number) == math.inf:
        return sign | infinity * (number != 0)
    size, least = abs(Fraction(number)), 2 - 2 ** (exponents - 1)
    power = size.numerator.bit_length() - size.denominator.bit_length()
    power = max(power - (Fraction(2) ** power > size), least)
    return sign | min(((power - least) << places) + round(size / Fraction(2) ** (power - places)), infinity)


def samples(name, random, count):
    """Bits, with edges, numbers near 1 and numbers with short fractions, which make ties."""
    exponents, places = FORMATS[name]
    one, infinity = 2 ** (exponents - 1) - 1 << places, 2**exponents - 1 << places
    edges = [0, 1, 2**places - 1, 2**places, one - 1, one, one + 1, infinity - 1, infinity]
    edges += [infinity | 1 << (places - 1), encode(0.5, name), encode(2.5, name)]

    def size():
        near_one = one + random.randrange(-6 << places, 10 << places)
        spare = random.randrange(places)
        return random.choice(
            [random.choice(edges), random.randrange(infinity), near_one, near_one >> spare << spare]
        )

    return [size() | random.getrandbits(1) << (exponents + places) for _ in range(count)]
