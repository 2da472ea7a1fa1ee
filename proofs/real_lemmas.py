"""The identities of real numbers that labels rest on. `python -m proofs.lemmas` checks them too.

`inverse(x)` is 1 / x, and 0 for 0. A flag is 0 or 1. Of exp, only this is used: it is positive, and
exp(a + b) = exp(a) exp(b). So an exponential appears here as a positive variable.
"""

from proofs.checker import RealLemma


def _flag(name: str) -> str:
    return f"{name} == 0 or {name} == 1"


def _moments(n: str, s: str, q: str, mean: str, squares: str) -> list[str]:
    """Of n terms, with the sum s and the sum of squares q."""
    return [
        f"{n} >= 0",
        f"{n} > 0 or {s} == 0 and {q} == 0",
        f"{mean} == {s} * inverse({n})",
        f"{squares} == {q} - {s} * {mean}",
    ]


REAL_LEMMAS = (
    # reals.py: a factor comes out of a divisor, so that a softmax's shift cancels.
    RealLemma("exponent", "shift sum", ["shift > 0"], ["shift * inverse(shift * sum) == inverse(sum)"]),
    RealLemma("positive_cancels", "x", ["x > 0"], ["x * inverse(x) == 1", "inverse(inverse(x)) == x"]),
    RealLemma(
        "chosen_extreme", "a b", [], ["choice(a < b, a, b) == min(a, b)", "choice(a < b, b, a) == max(a, b)"]
    ),
    RealLemma("absolute", "a c", ["c <= 0"], ["max(c, max(a, -a)) == max(a, -a)"]),
    RealLemma("same_if_equal", "a b x", [], ["choice(a == b, x, x + a - b) == x + a - b"]),
    # labels/terms.py: flags, a sum over one index, and a guarded division.
    RealLemma("flag_square", "kept", [_flag("kept")], ["kept * kept == kept"]),
    RealLemma("flag_absorbed", "any sum", [_flag("any"), "any == 1 or sum == 0"], ["any * sum == sum"]),
    RealLemma("flag_chooses", "flag a b", [_flag("flag")], ["b + flag * (a - b) == choice(flag == 1, a, b)"]),
    RealLemma("single_sums", "kept f g", [_flag("kept")], ["kept * f * (kept * g) == kept * (f * g)"]),
    RealLemma(
        "guarded_division", "n x y", ["n == 0 or y * n == x"], ["choice(n == 0, 0, y) == x * inverse(n)"]
    ),
    # labels/sums.py: two partial maxima, each with the constant that it has while it is empty.
    RealLemma(
        "maxima_join",
        "p q a b c d",
        [_flag("p"), _flag("q"), "a >= c", "b >= d"],
        [
            "max(choice(p == 1, a, c), choice(q == 1, b, d))"
            " == choice(p + q == 0, max(c, d),"
            " max(max(c, d), choice(q == 0, a, choice(p == 0, b, max(a, b)))))"
        ],
    ),
    # One round of an online softmax. `old` and `new` are the exponentials of the two maxima.
    RealLemma(
        "rescaled_sum",
        "old new s t",
        ["old > 0", "new > 0"],
        ["s * inverse(old) * (old * inverse(new)) + t * inverse(new) == (s + t) * inverse(new)"],
        steps=["inverse(old) * old == 1"],
    ),
    # labels/welford.py: how an identity with divisors is checked, and the two that it then finds.
    RealLemma("cleared_divisor", "n a b", ["n > 0"], ["iff(a + b * inverse(n) == 0, a * n + b == 0)"]),
    RealLemma(
        "merged_mean",
        "m s p a v n t q b w",
        [*_moments("m", "s", "p", "a", "v"), *_moments("n", "t", "q", "b", "w")],
        ["a + (b - a) * n * inverse(m + n) == (s + t) * inverse(m + n)"],
        steps=[
            "s == m * a",
            "t == n * b",
            "m + n == 0 or (m + n) * inverse(m + n) == 1",
            "m + n > 0 or a == 0",
        ],
    ),
    RealLemma(
        "merged_squares",
        "m a n b r",
        ["m + n > 0", "r * (m + n) == n"],
        ["m * a * a + n * b * b - (m * a + n * b) * (a + (b - a) * r) == (b - a) * (b - a) * m * r"],
        steps=["(b - a) * b * (r * (m + n) - n) == 0"],
    ),
)
