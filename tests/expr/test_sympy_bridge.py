"""Expressions keep their meaning on the way to SymPy and back."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings

import layoutalg as la
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sympy_bridge import condition_from_sympy, condition_to_sympy, from_sympy, to_sympy
from layoutalg.expr.terms import Symbol
from layoutalg.strategies import descriptors
from tests.support.oracle import Table
from tests.support.trees import (
    SYMBOLS,
    X,
    Y,
    built,
    generators,
    grid,
    random_points,
    random_test,
    random_tree,
    value_of,
)

IN_SYMPY = {symbol: to_sympy(symbol.expr) for symbol in SYMBOLS}
x, y, _ = IN_SYMPY.values()


def at(value, point):
    return value.subs({IN_SYMPY[symbol]: number for symbol, number in point.items()})


@given(generators)
def test_an_expression_comes_back_unchanged_and_evaluates_the_same(rng):
    tree = random_tree(rng)
    converted = to_sympy(built(tree))
    assert from_sympy(converted, "it") == built(tree)
    function = sympy.lambdify(list(IN_SYMPY.values()), converted, "math")
    for point in random_points(rng, 3):
        assert at(converted, point) == function(*point.values()) == value_of(tree, point)


@given(generators)
def test_a_condition_keeps_its_truth_both_ways(rng):
    test = random_test(rng)
    converted = condition_to_sympy(built(test))
    back = condition_from_sympy(converted)
    for point in random_points(rng, 3, 4):
        assert bool(at(converted, point)) == Evaluator(point).holds(back) == value_of(test, point)


@pytest.mark.parametrize("minimum", [None, -3, 0, 1, 5])
def test_a_symbol_keeps_its_minimum(minimum):
    assert from_sympy(la.symbols("N", minimum), "it").atom is Symbol.size("N", minimum)


def test_a_users_own_symbol_comes_back_as_itself():
    own = sympy.Symbol("n", positive=True)
    assert to_sympy(from_sympy(2 * own, "it")) == 2 * own


@pytest.mark.parametrize(
    "value",
    [
        x // y,
        x % y,
        (x + 7) // 8,
        sympy.ceiling(x / 3),
        sympy.ceiling(x / y),
        sympy.floor(x / -3 + y / 2),
        x**3,
    ],
    ids=str,
)
def test_sympys_own_operations_are_read_exactly(value):
    expr = from_sympy(value, "it")
    for point in ({X: a, Y: b} for a in (-7, -3, 0, 4) for b in (-3, 2)):
        assert Evaluator(point)(expr) == at(value, point)


@pytest.mark.parametrize(
    "value", [x / 2, x**-1, 2**x, 1.5 * x, sympy.sqrt(x), sympy.Max(x, y), x**1000], ids=str
)
def test_what_is_not_integer_arithmetic_is_refused(value):
    with pytest.raises(la.LayoutError, match=r"integer expression|is_power_of_two"):
        from_sympy(value, "a length")


def test_nested_remainders_escape_sympys_wrong_simplification():
    converted = to_sympy(2 * (X.expr % 12) % 3)
    for point in grid(range(3)):
        assert at(sympy.simplify(converted), point) == 2 * (point[X] % 12) % 3


@settings(max_examples=settings().max_examples // 2)
@given(descriptors(), generators)
def test_an_offset_of_symbols_evaluates_by_subs_and_by_lambdify(d, rng):
    table = Table(d)
    symbols = sympy.symbols(f"i:{len(table.lengths)}", integer=True)
    offset = sympy.S(d.calculate_offset(symbols))
    indices = [[rng.randint(-1, length) for length in table.lengths] for _ in range(4)]
    expected = [table.follow(index)[0][0] for index in indices]
    assert [offset.subs(dict(zip(symbols, index))) for index in indices] == expected
    columns = np.array(indices, dtype=int).T
    assert np.broadcast_to(sympy.lambdify(symbols, offset)(*columns), 4).tolist() == expected
