"""The lemmas that the prover rests on. `python -m proofs.lemmas` checks each with z3 and with cvc5.

Variables are integers of any size. `//` rounds down, `x // 0` is 0, and `x % d` is `x - d * (x // d)`.
`is_power_of_two` means one of 2**0 to 2**62, and `is_positive` is 1 or 0. A lemma with `^` is proved over
64-bit vectors, after a proof that its premises keep every variable within them.
"""

import sys

from proofs.checker import SOLVERS, Lemma, unproved
from proofs.real_lemmas import REAL_LEMMAS

# What layoutalg's arithmetic and its checker use without taking a step.
CORE_LEMMAS = (
    # sequent.py: measured from their minimums, atoms are not negative, nor then is their product.
    Lemma("product", "a b", ["a >= 0", "b >= 0"], ["a * b >= 0"]),
    # ... and a product of atoms that are not negative is least where each of them is.
    Lemma(
        "least_product",
        "a b m n",
        ["a >= m", "b >= n", "m >= 0", "n >= 0"],
        ["a * b >= m * n"],
        steps=["product(a - m, b)", "product(m, b - n)"],
    ),
    # A `Sum` shows p >= 0, where `used` adds up multiples of facts.
    Lemma(
        "scaled_sum",
        "scale p used",
        ["scale >= 0", "used >= 0", "scale * (p + 1) - used - 1 >= 0"],
        ["p >= 0"],
        steps=["product(scale, -p - 1)"],
    ),
    # Two multiples of d that are less than |d| apart are the same.
    Lemma(
        "small_multiple",
        "d k",
        ["-d < d * k < d or d < d * k < -d"],
        ["k == 0"],
        steps=["product(d, k - 1)", "product(d, -k - 1)", "product(-d, k - 1)", "product(-d, -k - 1)"],
    ),
    Lemma(
        "unique_division",
        "x d q r",
        ["x == d * q + r", "0 <= r < d or d < r <= 0"],
        ["x // d == q", "x % d == r"],
        steps=["small_multiple(d, x // d - q)"],
    ),
    # stages.py: two digits are in their ranges exactly if the number that they spell is in its own.
    Lemma(
        "two_digits",
        "q r m d",
        ["0 <= r < d"],
        ["iff(0 <= q < m, 0 <= d * q + r < d * m)"],
        steps=["product(d, q)", "product(d, -q - 1)", "product(d, m - q - 1)", "product(d, q - m)"],
    ),
    # expr/terms.py, `literal`: a comparison in lowest terms, and the opposite of one.
    Lemma(
        "rounding",
        "g p c",
        ["g >= 1"],
        ["iff(g * p + c >= 0, p + c // g >= 0)"],
        steps=["product(g, p + c // g)", "product(g, -p - c // g - 1)"],
    ),
    Lemma(
        "lowest_terms",
        "g p c",
        ["g != 0"],
        ["iff(g * p + c == 0, c % g == 0 and p + c // g == 0)"],
        steps=["unique_division(c, g, -p, 0)", "p + c // g != 0 or g * (p + c // g) == 0"],
    ),
    Lemma("opposite", "p", [], ["iff(not p >= 0, -1 - p >= 0)"]),
    # expr/terms.py, `_divide`.
    Lemma("zero_divisor", "x", [], ["x // 0 == 0", "x % 0 == x"]),
    Lemma("zero_dividend", "d", [], ["0 // d == 0", "0 % d == 0"], steps=["unique_division(0, d, 0, 0)"]),
    Lemma(
        "whole_multiples",
        "d k r",
        ["d != 0"],
        ["(d * k + r) // d == k + r // d", "(d * k + r) % d == r % d"],
        steps=["unique_division(d * k + r, d, k + r // d, r % d)"],
    ),
    Lemma(
        "common_factor",
        "g x d",
        ["g >= 1", "d != 0"],
        ["(g * x) // (g * d) == x // d", "(g * x) % (g * d) == g * (x % d)"],
        steps=[
            "product(g, x % d)",
            "product(g, d - x % d - 1)",
            "product(g, -(x % d))",
            "product(g, x % d - d - 1)",
            "g * x == g * d * (x // d) + g * (x % d)",
            "unique_division(g * x, g * d, x // d, g * (x % d))",
        ],
    ),
    # labels/supports.py: an end at 0 counts for k if k >= 0 and the period divides k. One of period p is the
    # index itself and an end at p, so a run can be cut anywhere, and spelt out over a longer period.
    Lemma(
        "runs_join",
        "k p",
        ["p >= 1"],
        ["iff(k >= 0 and k % p == 0, k == 0 or k >= p and (k - p) % p == 0)"],
        steps=["whole_multiples(p, -1, k)", "k < 0 or k >= p or k % p == k", "k < p or k != 0"],
    ),
    Lemma(
        "runs_interleave",
        "j p n",
        ["p >= 1", "n >= 1"],
        ["(p * j) % (p * n) == p * (j % n)"],
        steps=["product(p - 1, n - 1)", "common_factor(p, j, n)"],
    ),
    # ... and so many of its indices, j p for j from 0, lie below a limit.
    Lemma(
        "run_count",
        "j p limit",
        ["p >= 1"],
        ["iff(j * p < limit, j < (limit + p - 1) // p)"],
        steps=["product(p, j - (limit + p - 1) // p)", "product(p, (limit + p - 1) // p - j - 1)"],
    ),
)

# One for each rule of verify/trusted/rules.py, with the same name, variables, premises and conclusions.
RULE_LEMMAS = (
    Lemma("bound", "p", ["p >= 0"], ["p >= 0"]),
    Lemma("squeeze", "p", ["p >= 0", "p <= 0"], ["p == 0"]),
    Lemma("nonzero", "p", ["p >= 1"], ["p != 0"]),
    Lemma("either_side", "p", ["p != 0"], ["p >= 1 or p <= -1"]),
    Lemma("positive", "p", ["p >= 1"], ["is_positive(p) == 1"]),
    Lemma("not_positive", "p", ["p <= 0"], ["is_positive(p) == 0"]),
    Lemma("division", "x d", ["d >= 1"], ["x == d * (x // d) + x % d", "x % d >= 0", "x % d < d"]),
    Lemma(
        "quotient",
        "x d q",
        ["x - d * q >= 0", "x - d * q < d"],
        ["x // d == q", "x % d == x - d * q"],
        steps=["unique_division(x, d, q, x - d * q)"],
    ),
    Lemma(
        "shift",
        "x d k",
        ["d >= 1"],
        ["x // d == k + (x - d * k) // d", "x % d == (x - d * k) % d"],
        steps=["unique_division(x - d * k, d, x // d - k, x % d)"],
    ),
    Lemma(
        "lanes",
        "a r g e",
        ["r >= 0", "r < g", "e >= 1"],
        ["(g * a + r) // (g * e) == a // e", "(g * a + r) % (g * e) == g * (a % e) + r"],
        steps=[
            "product(g, a % e)",
            "product(g, e - a % e - 1)",
            "g * a == g * e * (a // e) + g * (a % e)",
            "unique_division(g * a + r, g * e, a // e, g * (a % e) + r)",
        ],
    ),
    Lemma(
        "nested",
        "x c b",
        ["b >= 1"],
        ["x // (c * b) == x // c // b", "x % (c * b) == c * (x // c % b) + x % c"],
        steps=[
            "product(c, x // c % b)",
            "product(c, b - x // c % b - 1)",
            "product(-c, x // c % b)",
            "product(-c, b - x // c % b - 1)",
            "zero_dividend(b)",
            "c * (x // c) == c * b * (x // c // b) + c * (x // c % b)",
            "unique_division(x, c * b, x // c // b, c * (x // c % b) + x % c)",
        ],
    ),
    Lemma(
        "dominant_stride",
        "d a b",
        ["d * a + b == 0", "b < d", "-b < d"],
        ["a == 0", "b == 0"],
        steps=["small_multiple(d, a)"],
    ),
    Lemma(
        "bezout",
        "d a c b u v",
        ["d * a + c * b == 0", "u * c + v * d == 1", "b < d", "-b < d"],
        ["b == 0"],
        steps=[
            "u * (d * a + c * b) == 0",
            "b * (u * c + v * d) == b",
            "dominant_stride(d, u * a - v * b, b)",
        ],
    ),
    Lemma(
        "ordered_products",
        "d a e b",
        [],
        [
            "d != e or d <= 0 or a <= b or d * a - e * b >= d + a - b - 1",
            "d != e or d <= 0 or a >= b or d * a - e * b <= a - b - d + 1",
            "d != e or (a != b and d != 0) or d * a - e * b == 0",
        ],
        steps=["product(d - 1, a - b - 1)", "product(d - 1, b - a - 1)"],
    ),
    Lemma("power_range", "w", ["is_power_of_two(w)"], ["w >= 1", "w <= 2**62"]),
    Lemma(
        "xor_range",
        "a b w",
        ["is_power_of_two(w)", "a >= 0", "a < w", "b >= 0", "b < w"],
        ["a ^ b >= 0", "a ^ b < w"],
    ),
    # In these two, w only keeps the operands within 64 bits.
    Lemma(
        "xor_twice", "a b w", ["is_power_of_two(w)", "a >= 0", "a < w", "b >= 0", "b < w"], ["a ^ b ^ b == a"]
    ),
    Lemma(
        "xor_injective",
        "a c b w",
        ["a ^ b == c ^ b", "is_power_of_two(w)", "a >= 0", "a < w", "c >= 0", "c < w", "b >= 0", "b < w"],
        ["a == c"],
    ),
)
LEMMAS = CORE_LEMMAS + RULE_LEMMAS


def main() -> int:
    failures = 0
    lemmas = LEMMAS + REAL_LEMMAS
    for place, lemma in enumerate(lemmas):
        faults = [
            f"{solver}: {text}" for solver in SOLVERS for text in unproved(lemma, lemmas[:place], solver)
        ]
        print(f"{'UNPROVED' if faults else 'proved':<9}{lemma.name}", *faults, sep="\n    ")
        failures += bool(faults)
    print(f"{len(lemmas) - failures} of {len(lemmas)} lemmas proved by {' and '.join(SOLVERS)}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
