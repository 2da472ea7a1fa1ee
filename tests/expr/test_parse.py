"""Assumptions as text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import layoutalg as la
from layoutalg.expr.conditions import Condition, equal, power_of_two
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.parse import parse_condition, parse_size
from layoutalg.expr.terms import Symbol
from tests.support.trees import SYMBOLS, built, generators, random_points, random_test, value_of

x, y, z = (symbol.expr for symbol in SYMBOLS)


def named(name):
    return Symbol.size(name, None)


@given(generators)
def test_a_printed_condition_reads_back_with_the_same_truth(rng):
    test = random_test(rng, operators=("+", "-", "*", "//", "%"))
    if not built(test).atoms:
        return
    parsed = parse_condition(str(built(test)), named)
    for point in random_points(rng, 10, 4):
        assert Evaluator(point).holds(parsed) == value_of(test, point)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("1 < x <= y", (x > 1) & (x <= y)),
        ("not x == 1 or y > 2 and z > 3", ~equal(x, 1) | ((y > 2) & (z > 3))),
        ("\tx % 8\r\n== 0 ", equal(x % 8, 0)),
        ("-x // 2 >= +y", -x // 2 >= y),
        ("x * y < 2**31", x * y < 2**31),
        ("(x + 1)**2 >= 0x10", x * x + 2 * x >= 15),
        ("is_power_of_two(x + 1)", power_of_two(x + 1)),
        ("x & (x - 1) == 0", power_of_two(x) | equal(x, 0)),
        ("kargs.pads[0] > 0", named("kargs.pads[0]").expr > 0),
    ],
)
def test_text_means_what_it_does_in_python(text, meaning):
    assert parse_condition(text, named) == meaning


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("", "cannot read"),
        ("x = 1", "column"),
        ("x > 1 &&& y > 1", "and, or, not"),
        ("x", "expected a comparison"),
        ("True", "expected a comparison"),
        ("x is y", "expected a comparison"),
        ("x & (y - 1) == 0", "integer arithmetic"),
        ("x / 2 > 1", "write //"),
        ("x < 2^31", r"write \*\*"),
        ("x > 1.5", "integer arithmetic"),
        ("x > 'a'", "integer arithmetic"),
        ("x > len(y)", "integer arithmetic"),
        ("x % (y - y) == 0", "divides by zero"),
        ("x == 2**y", "is_power_of_two"),
        ("x == 2**-1", "exponent"),
        ("x > 9**9**9", "too large"),
        ("x**1000 > 0", "too large"),
        (f"x > {2**300}", "integer arithmetic"),
        ("x > " + "9" * 5000, "cannot read"),
        ("x > 1\0", "cannot read"),
        ("-" * 3000 + "x > 0", "nested"),
        ("x" + "+x" * 4000 + " > 0", "nested"),
        ("(" * 300 + "x" + ")" * 300 + " > 0", "nested"),
        ("x > 0 and " * 2000 + "x > 0", "over the limit"),
        ("*".join(f"(a{n} + b{n})" for n in range(30)) + " > 0", "over the limit"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_text_is_refused_with_a_hint(text, hint):
    with pytest.raises(la.LayoutError, match=hint):
        parse_condition(text, named)


TOKENS = "x y 0 2 99 ( ) + - * ** // % & == < >= != and or not , . [ ] is_power_of_two"


@given(st.lists(st.sampled_from(TOKENS.split()), max_size=9).map(" ".join) | st.text(max_size=12))
def test_any_text_gives_a_condition_or_a_message(text):
    try:
        assert isinstance(parse_condition(text, named), Condition)
    except la.LayoutError as error:
        assert "cannot read" in str(error)


def test_a_size_is_not_a_comparison():
    assert parse_size("(x + 7) // 8", named) == (x + 7) // 8
    with pytest.raises(la.LayoutError, match="integer arithmetic"):
        parse_size("x > 1", named)


@pytest.mark.parametrize(
    ("assumption", "hint"),
    [("M > 1", "no size named M"), ("N % 4 == 1 and N % 2 == 0", "contradictory"), (True, "in quotes")],
)
def test_a_layout_refuses_an_assumption_that_cannot_be_meant(assumption, hint):
    with pytest.raises(la.LayoutError, match=hint):
        la.make_naive_tensor_descriptor_packed((la.symbols("N"),)).assuming(assumption)
