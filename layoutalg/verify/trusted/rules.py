"""The rules of proof. Each maps terms to (premises, conclusions) and rests on the lemma of its name."""

from collections.abc import Callable

from layoutalg.expr.conditions import POWERS_OF_TWO, Condition, equal, power_of_two
from layoutalg.expr.terms import Expr, is_positive

Inference = tuple[list[Condition], list[Condition]]
RULES: dict[str, Callable[..., Inference]] = {}


def rule(function: Callable[..., Inference]) -> Callable[..., Inference]:
    RULES[function.__name__] = function
    return function


@rule
def bound(p: Expr) -> Inference:
    """Records an inequality. As for any premise, the step carries the sum of facts that shows it."""
    return [p >= 0], [p >= 0]


@rule
def squeeze(p: Expr) -> Inference:
    return [p >= 0, p <= 0], [equal(p, 0)]


@rule
def nonzero(p: Expr) -> Inference:
    return [p >= 1], [~equal(p, 0)]


@rule
def either_side(p: Expr) -> Inference:
    return [~equal(p, 0)], [(p >= 1) | (p <= -1)]


@rule
def positive(p: Expr) -> Inference:
    return [p >= 1], [equal(is_positive(p), 1)]


@rule
def not_positive(p: Expr) -> Inference:
    return [p <= 0], [equal(is_positive(p), 0)]


@rule
def division(x: Expr, d: Expr) -> Inference:
    return [d >= 1], [equal(x, d * (x // d) + x % d), x % d >= 0, x % d < d]


@rule
def quotient(x: Expr, d: Expr, q: Expr) -> Inference:
    """Mixed-radix cancellation: a merge undoes an unmerge."""
    return [x - d * q >= 0, x - d * q < d], [equal(x // d, q), equal(x % d, x - d * q)]


@rule
def shift(x: Expr, d: Expr, k: Expr) -> Inference:
    return [d >= 1], [equal(x // d, k + (x - d * k) // d), equal(x % d, (x - d * k) % d)]


@rule
def lanes(a: Expr, r: Expr, g: Expr, e: Expr) -> Inference:
    """A vector's lane r passes through a division by a multiple of the vector's length g."""
    x, d = g * a + r, g * e
    return [r >= 0, r < g, e >= 1], [equal(x // d, a // e), equal(x % d, g * (a % e) + r)]


@rule
def nested(x: Expr, c: Expr, b: Expr) -> Inference:
    return [b >= 1], [equal(x // (c * b), x // c // b), equal(x % (c * b), c * (x // c % b) + x % c)]


@rule
def dominant_stride(d: Expr, a: Expr, b: Expr) -> Inference:
    """Nothing smaller than a stride can make up for a step along it."""
    return [equal(d * a + b, 0), b < d, -b < d], [equal(a, 0), equal(b, 0)]


@rule
def bezout(d: Expr, a: Expr, c: Expr, b: Expr, u: Expr, v: Expr) -> Inference:
    """Coprime strides d and c first meet after d steps of c."""
    return [equal(d * a + c * b, 0), equal(u * c + v * d, 1), b < d, -b < d], [equal(b, 0)]


@rule
def ordered_products(d: Expr, a: Expr, e: Expr, b: Expr) -> Inference:
    """How two products of one stride compare. It is linear in them."""
    gap, differ = d * a - e * b, ~equal(d, e)
    above = differ | (d <= 0) | (a <= b) | (gap >= d + a - b - 1)
    below = differ | (d <= 0) | (a >= b) | (gap <= a - b - d + 1)
    return [], [above, below, differ | (~equal(a, b) & ~equal(d, 0)) | equal(gap, 0)]


@rule
def power_range(w: Expr) -> Inference:
    return [power_of_two(w)], [w >= 1, w <= POWERS_OF_TWO[-1]]


def _below_power(w: Expr, *values: Expr) -> list[Condition]:
    return [power_of_two(w), *(test for value in values for test in (value >= 0, value < w))]


@rule
def xor_range(a: Expr, b: Expr, w: Expr) -> Inference:
    return _below_power(w, a, b), [(a ^ b) >= 0, (a ^ b) < w]


@rule
def xor_twice(a: Expr, b: Expr, w: Expr) -> Inference:
    return _below_power(w, a, b), [equal(a ^ b ^ b, a)]


@rule
def xor_injective(a: Expr, c: Expr, b: Expr, w: Expr) -> Inference:
    return [equal(a ^ b, c ^ b), *_below_power(w, a, c, b)], [equal(a, c)]
