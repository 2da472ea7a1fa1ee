"""Expressions, conditions, intervals and polynomial division, against plain integers."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings

from layoutalg import LayoutError
from layoutalg.expr import polynomials
from layoutalg.expr.conditions import FALSE, TRUE, equal, power_of_two, within
from layoutalg.expr.evaluate import Evaluator, Intervals, exact_dtype
from layoutalg.expr.terms import ZERO, Operation, Symbol, lookup, total
from tests.support.trees import (
    SYMBOLS,
    X,
    Y,
    Z,
    built,
    generators,
    random_points,
    random_test,
    random_tree,
    value_of,
)

x, y, z = (symbol.expr for symbol in SYMBOLS)
many = settings(max_examples=6 * settings().max_examples)
RING = ("+", "-", "*")


@many
@given(generators)
def test_an_expression_has_the_value_of_its_tree(rng):
    tree = random_tree(rng, 4)
    expr = built(tree)
    assert 0 not in expr.terms.values()
    for point in random_points(rng, 8) + random_points(rng, 2, 2**70):
        assert Evaluator(point)(expr) == value_of(tree, point)


@pytest.mark.parametrize("divisor", range(-6, 7))
def test_division_by_a_constant_is_simplified_exactly(divisor):
    for a, b, c in [(2, 4, 1), (4, 6, 2), (-6, 3, -5), (6, 12, -7), (0, 0, -5), (0, 0, 0), (-4, 2, 0)]:
        dividend = a * x + b * y + c
        for at in ({X: i, Y: j} for i in range(-3, 4) for j in (-1, 0, 2)):
            value = a * at[X] + b * at[Y] + c
            expected = divmod(value, divisor) if divisor else (0, value)
            assert (Evaluator(at)(dividend // divisor), Evaluator(at)(dividend % divisor)) == expected


@many
@given(generators)
def test_substitution_is_simultaneous_and_reaches_every_depth(rng):
    tree, test = random_tree(rng), random_test(rng, 1)
    images = {symbol: random_tree(rng, 1) for symbol in rng.sample(SYMBOLS, 2)}
    values = {symbol: built(image) for symbol, image in images.items()}
    expr, condition = built(tree).substitute(values), built(test).substitute(values)
    for point in random_points(rng, 6):
        moved = point | {symbol: value_of(image, point) for symbol, image in images.items()}
        assert Evaluator(point)(expr) == value_of(tree, moved)
        assert Evaluator(point).holds(condition) == value_of(test, moved)


def test_an_operation_can_be_replaced_as_a_whole():
    assert ((x // y + 1) % z + x).substitute({(x // y).atom: 4}) == 5 % z + x


def test_depth_needs_no_recursion():
    expr, value = x, 12345
    for _ in range(1100):
        expr, value = (3 * expr + 1) % 1009, (3 * value + 1) % 1009
    assert Evaluator({X: 12345})(expr) == expr.substitute({X: 12345}).constant == value


def test_a_huge_product_is_refused():
    wide = total(Symbol.size(f"n{place}").expr for place in range(200))
    with pytest.raises(LayoutError, match="over the limit"):
        wide * wide


@many
@given(generators)
def test_a_condition_and_its_opposite_have_the_truth_of_their_tree(rng):
    test = random_test(rng)
    condition = built(test)
    assert ~~condition == condition == pickle.loads(pickle.dumps(condition))
    for point in random_points(rng, 10, 4):
        at = Evaluator(point)
        assert at.holds(condition) == value_of(test, point) != at.holds(~condition)


def test_literals_are_in_lowest_terms():
    assert (4 * x >= 5) == (x >= 2)
    assert (-4 * x >= 5) == (x <= -2)
    assert equal(4 * x, 6) is FALSE
    assert equal(-4 * x, 8 * y) == equal(x + 2 * y, 0)
    assert power_of_two(2 * x) != power_of_two(x)
    assert [power_of_two(n) for n in (0, 1, 6, 2**62, 2**63, -2)] == [FALSE, TRUE, FALSE, TRUE, FALSE, FALSE]
    assert [within(n, 3) for n in (-1, 0, 2, 3)] == [FALSE, TRUE, TRUE, FALSE]


def test_python_cannot_branch_on_an_open_condition():
    with pytest.raises(LayoutError, match="cannot branch"):
        bool(x >= 1)


@many
@given(generators)
def test_intervals_enclose_every_value(rng):
    tree = random_tree(rng)
    ranges = {symbol: (low := rng.randint(-9, 6), low + rng.randint(0, 9)) for symbol in SYMBOLS}
    low, high = Intervals(ranges)(built(tree))
    for _ in range(20):
        point = {symbol: rng.choice((*ends, rng.randint(*ends))) for symbol, ends in ranges.items()}
        assert low <= value_of(tree, point) <= high


@pytest.mark.parametrize("name", ["//", "%", "^"])
def test_each_operation_is_enclosed_on_all_small_intervals(name):
    intervals = [(low, high) for low in range(-4, 6) for high in range(low, 6) if high - low in (0, 1, 3, 6)]
    expr = built((name, X, Y))
    for left in intervals:
        for right in intervals:
            low, high = Intervals({X: left, Y: right})(expr)
            pairs = [{X: a, Y: b} for a in range(left[0], left[1] + 1) for b in range(right[0], right[1] + 1)]
            assert all(low <= value_of((name, X, Y), pair) <= high for pair in pairs)


@many
@given(generators)
def test_arrays_of_the_chosen_type_never_wrap(rng):
    tree, reach = random_tree(rng), 2 ** rng.choice((2, 20, 31, 32, 60, 61, 62, 63, 80))
    points = random_points(rng, 6, reach) + random_points(rng, 3, 1) + [dict.fromkeys(SYMBOLS, -reach)]
    dtype = exact_dtype([built(tree)], dict.fromkeys(SYMBOLS, (-reach, reach)))
    columns = {symbol: np.array([point[symbol] for point in points], dtype=dtype) for symbol in SYMBOLS}
    values = np.broadcast_to(Evaluator(columns)(built(tree)), len(points))
    assert values.tolist() == [value_of(tree, point) for point in points]


def test_a_wide_value_on_the_way_needs_python_integers():
    ranges = {X: (0, 2**40), Y: (0, 2**40), Z: (0, 1)}
    assert exact_dtype([x + y], ranges) == "int64"
    for expr in (x * y % 7, (x * y - 2**80) // 2**70, lookup((0, 2**70), z) % 3):
        assert exact_dtype([expr], ranges) == "object"


@many
@given(generators)
def test_polynomial_division_loses_nothing(rng):
    dividend, divisor = built(random_tree(rng, 3, RING)), built(random_tree(rng, 2, RING))
    if divisor == ZERO:
        assert polynomials.exact_quotient(dividend, divisor) is None
        return
    for split in (polynomials.divide, polynomials.split_multiples):
        quotient, rest = split(dividend, divisor)
        assert divisor * quotient + rest == dividend
    assert polynomials.exact_quotient(dividend * divisor, divisor) == dividend
    factor = polynomials.common_factor([dividend, divisor])
    assert all(polynomials.exact_quotient(each, factor) is not None for each in (dividend, divisor))


@many
@given(generators)
def test_an_abbreviation_keeps_the_value_where_its_equation_holds(rng):
    long = x * y + rng.randint(-2, 2) * x + rng.randint(-2, 2)
    index = Symbol.index("i")
    inner = long * built(random_tree(rng, 1, RING)) * index.expr + built(random_tree(rng, 2))
    expr = inner + inner % (long + 1)
    shorter = polynomials.Abbreviation(long, z)(expr)
    for point in random_points(rng, 4):
        point |= {Z: Evaluator(point)(long), index: rng.randint(-5, 5)}
        assert Evaluator(point)(shorter) == Evaluator(point)(expr)


@given(generators)
def test_expanding_a_remainder_keeps_the_value(rng):
    remainder = Operation("%", built(random_tree(rng, 2)), y)
    expr = remainder.expr * built(random_tree(rng, 1)) + built(random_tree(rng, 2))
    for point in random_points(rng, 5):
        assert Evaluator(point)(polynomials.expanded(expr, remainder)) == Evaluator(point)(expr)


def test_only_the_definition_of_division_is_an_identity():
    definition = y * (x // y) + x % y - x
    assert polynomials.is_definition(definition)
    assert polynomials.is_identity(z * definition)
    assert not polynomials.is_identity(definition + 1)
    assert not polynomials.is_definition(z * (x // y) + x % y - x)
