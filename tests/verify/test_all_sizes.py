"""The typical obligations, at 2^40 elements and for all sizes."""

import pytest
import sympy

import layoutalg as la
from layoutalg import verify
from tests.support.layouts import (
    im2col,
    packed,
    padded_row,
    strided,
    swizzled,
    transposed_and_reshaped,
    under,
)
from tests.support.oracle import Table

A, B, C, D, N, H, W, Y, X, S, DILATION = la.symbols("A B C D N H W Y X S dilation")
P, Q = la.symbols("P Q", minimum=0)
PATIENT = {"timeout": 120}
HUGE_IMAGE = im2col(2**13, 256, 256, 2048, stride=2)
ANY_IMAGE = im2col(N, H, W, C, Y, X, S, DILATION, P)

BY_RULES = {
    "reshape, huge": (verify.bijective, transposed_and_reshaped(1021, 1024, 1000, 1100)),
    "reshape": (verify.bijective, transposed_and_reshaped(A, B, C, D)),
    "padded tile, huge": (verify.injective, strided((2**20, 2**20), (2**20 + 1, 1))),
    "padded tile": (verify.injective, strided((A, B), (B + P, 1))),
    "swizzle, huge": (verify.bijective, swizzled(2**27, 1024)),
    "swizzle": (verify.bijective, swizzled(A, W).assuming("is_power_of_two(W)")),
    "swizzle, by the bit trick": (verify.bijective, swizzled(A, W).assuming("W & (W - 1) == 0")),
    "swizzle, widths listed": (verify.bijective, swizzled(A, W).assuming("W == 2 or W == 8")),
    "swizzle of folded rows": (
        verify.bijective,
        swizzled(A, 8).unmerge(k={"half": 2, "k": 32}).merge(m="m half"),
    ),
    "swizzle's vector, huge": (verify.vector_safe, swizzled(2**27, 1024), 1, 8),
    "swizzle's vector": (verify.vector_safe, swizzled(A, W), "k", 8),
    "coprime strides, huge": (verify.injective, strided((2**20, 2**20 + 7), (2**20 + 7, 2**20))),
    "neighbouring strides": (verify.injective, strided((A, A + 1), (A + 1, A))),
    "odd strides": (verify.injective, strided((2 * A + 1, 2 * A + 3), (2 * A + 3, 2 * A + 1))),
    "strides 2 and 3": (verify.injective, strided((3, A), (2, 3))),
    "im2col padding, huge": (verify.padding_valid, HUGE_IMAGE),
    "im2col padding": (verify.padding_valid, ANY_IMAGE),
    "im2col vector, huge": (verify.vector_safe, HUGE_IMAGE, 1, 8),
    "im2col vector": (verify.vector_safe, ANY_IMAGE.assuming("C % 8 == 0"), 1, 8),
    "im2col vector, indirectly": (verify.vector_safe, im2col(N, H, W, C).assuming("3*C % 8 == 0"), 1, 8),
    "assumed stride": (verify.injective, strided((A, B), (S, 1)).assuming(S >= B)),
    "assumed by SymPy": (verify.aligned, packed((A, B)).assuming(sympy.Eq(B % 4, 0)), 1, 4),
    "two spellings": (verify.equivalent, packed((A, B, C)), strided((A, B, C), (B * C, C, 1))),
}


@pytest.mark.parametrize("name", BY_RULES)
def test_proved_by_rules(name):
    question, *arguments = BY_RULES[name]
    verdict = question(*arguments, **PATIENT)
    assert (verdict.status, verdict.tier) == ("proved", "rules")
    assert verdict and verdict.certificate is not None and verdict.condition is None


@pytest.mark.parametrize("kind", ["left", "right", "both"])
def test_pads_under_a_vector(kind):
    assert verify.vector_safe(padded_row(kind, 2**40, 16, 3), 0, 8)
    ragged = verify.vector_safe(padded_row(kind, 2**40 + 4, 16, 12), 0, 8, **PATIENT)
    start = 2**40 + 16 * (kind != "right")
    assert ragged.counterexample.indices == ((start,), (start + 4,))
    d = padded_row(kind, A, P, Q)
    verdict = verify.vector_safe(d, 0, 8, **PATIENT)
    needed = [sympy.Eq(A % 8, 0)] + [sympy.Eq(P % 8, 0)] * (kind != "right")
    assert d.assuming(verdict.condition) == d.assuming(*needed) or d.assuming(
        verdict.condition
    ) == d.assuming(*reversed(needed))


def test_im2col_is_refuted_at_the_smallest_sizes_and_repaired_by_its_condition():
    d = im2col(N, H, W, C)
    verdict = verify.vector_safe(d, 1, 8, **PATIENT)
    assert verdict.counterexample.sizes == {"N": 1, "H": 1, "W": 1, "C": 1}
    assert not Table(d.subs(verdict.counterexample.sizes)).vector_safe(1, 8)
    assert "It is sufficient that C % 8 == 0" in repr(verdict)
    assert [bool(verdict.condition.subs(C, c)) for c in (4, 8, 24)] == [False, True, True]
    assert verify.vector_safe(d.assuming(verdict.condition), 1, 8, **PATIENT)


@pytest.mark.parametrize(
    ("question", "d", "condition"),
    [
        (verify.injective, strided((A, B), (S, 1)), "S >= B"),
        (verify.bijective, strided((A, B), (S, 1)), "S == B"),
        (verify.bijective, swizzled(A, W), "is_power_of_two(W)"),
        (verify.padding_valid, under(packed((A,)), la.make_slice_transform(A, 0, B)), "A >= B"),
        (verify.bijective, under(packed((A,)), la.make_unmerge_transform((A // B, B))), "A % B == 0"),
        (
            verify.padding_valid,
            under(packed((A,)), la.make_unmerge_transform(((A + 7) // 8, 8))),
            "A % 8 == 0",
        ),
        (verify.fits_index_type, packed((A, A)), "A <= 46340"),
        (verify.fits_index_type, packed((A, B, C)), "A*B*C <= 2147483647"),
    ],
)
def test_conditions(question, d, condition):
    verdict = question(d, **PATIENT)
    assert verdict.status == "refuted"
    assert d.assuming(verdict.condition) == d.assuming(condition)


def test_the_first_size_to_overflow_follows_the_largest_safe_one():
    assert verify.fits_index_type(packed((A, A)), **PATIENT).counterexample.sizes == {"A": 46341}
    assert verify.fits_index_type(packed((A, A)).assuming("A <= 46340"), **PATIENT)
    assert verify.fits_index_type(packed((A, A)).assuming("A < 2**31"), bits=64, **PATIENT)


def test_widest_safe_vector_on_symbols():
    assert verify.widest_safe_vector(packed((A, B)), 1) == 1
    assert verify.widest_safe_vector(packed((A, 12 * B)), 1) == 4
    assert verify.widest_safe_vector(im2col(N, H, W, C).assuming("C % 8 == 0"), 1, **PATIENT) == 8


def test_a_width_that_divides_a_power_of_two():
    assert verify.bijective(swizzled(A, W).assuming("64 % W == 0"), **PATIENT)
    assert verify.bijective(swizzled(A, W).assuming("48 % W == 0"), **PATIENT).counterexample.sizes["W"] == 3


def test_a_huge_gap_is_the_first_one():
    verdict = verify.bijective(strided((2**20, 2**20), (2**20 + 1, 1)), **PATIENT)
    assert f"offset {2**20}." in verdict.counterexample.explanation


def test_one_layout_under_different_assumptions():
    d = strided((A, B), (S, 1))
    statuses = [verify.injective(d.assuming(fact)).status for fact in ("S >= B", "S < B", "S >= B", "S >= 1")]
    assert statuses == ["proved", "refuted", "proved", "refuted"]


@pytest.mark.parametrize("facts", [["A < 1"], ["A % 2 == 0", "A % 4 == 1"], ["A > B", "B > A"], ["A*A == 2"]])
def test_contradictory_assumptions_are_refused(facts):
    with pytest.raises(la.LayoutError, match="contradictory"):
        packed((A, B)).assuming(*facts)


def test_assumptions_that_contradict_the_layout_or_each_other_prove_nothing():
    with pytest.raises(la.LayoutError, match="contradictory"):
        verify.injective(under(packed((A,)), la.make_slice_transform(A, 5, A)).assuming("A < 3"))
    with pytest.raises(la.LayoutError, match="contradictory"):
        verify.equivalent(packed((A,)).assuming("A > 3"), packed((A,)).assuming("A < 3"))


def test_assumptions_with_no_known_solution_give_unknown():
    d = packed((A, B, C)).assuming("A**3 + B**3 == C**3")
    verdict = verify.injective(d, timeout=0.5)
    assert verdict.status == "unknown" and not verdict and verdict.certificate is None


def test_no_time_gives_unknown():
    verdict = verify.bijective(transposed_and_reshaped(A, B, C, D), timeout=0)
    assert (verdict.status, verdict.tier, verdict.counterexample) == ("unknown", None, None)


@pytest.mark.parametrize(
    "ask",
    [
        lambda d: verify.vector_safe(d, 2, 4),
        lambda d: verify.vector_safe(d, "k", 4),
        lambda d: verify.aligned(d, 0, 0),
        lambda d: verify.vector_safe(d, 0, 2.0),
        lambda d: verify.fits_index_type(d, bits=1),
        lambda d: verify.injective(d, timeout=-1),
        lambda d: verify.injective((4, 4)),
        lambda d: verify.equivalent(d, None),
    ],
)
def test_bad_questions_are_refused(ask):
    with pytest.raises(la.LayoutError):
        ask(packed((4, 4)))


def test_assumptions_may_be_spelt_as_in_cpp():
    d = packed((A, B))
    assert d.assuming("A > 1 && !(B != 2 || A < 9)") == d.assuming("A > 1 and not (B != 2 or A < 9)")
