"""Enumeration with joins, against nested loops."""

import itertools
import math

import pytest
from hypothesis import given, settings

from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import FALSE, TRUE, all_of, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Symbol, as_expr
from layoutalg.verify.trusted import enumeration
from layoutalg.verify.trusted.claims import Claim, Exists, Variable, values_of, variables
from layoutalg.verify.trusted.enumeration import TooManyPoints, box_has_solution, failing_points
from tests.support.trees import SYMBOLS, built, generators, random_test, random_tree, value_of

N = Symbol.size("N")


def points_of(group, sizes):
    ranges = [range(Evaluator(sizes)(length)) for _, length in group]
    return [dict(zip((symbol for symbol, _ in group), values)) for values in itertools.product(*ranges)]


def by_nested_loops(claim, sizes):
    for values in points_of(claim.variables, sizes):
        point = sizes | values
        excuses = ((e.condition, point | own) for e in claim.unless for own in points_of(e.variables, sizes))
        is_excused = (Evaluator(at).holds(condition) for condition, at in excuses)
        if Evaluator(point).holds(claim.given & ~claim.goal) and not any(is_excused):
            yield point


def first(claim, sizes=(), restrict=None):
    return next(failing_points(claim, dict(sizes), Budget(), restrict), None)


def random_claim(rng):
    def group(prefix):
        return variables(prefix, [rng.choice((1, 2, 3, 3, 4, N.expr)) for _ in range(rng.randint(1, 2))])

    def over(groups, tree):
        values = [*values_of(v for g in groups for v in g), N.expr]
        return built(tree).substitute({symbol: rng.choice(values) for symbol in SYMBOLS})

    def link(known, new):
        """Mostly equations that separate, some with values that need or defeat 64 bits."""
        left, right = over(known, random_tree(rng, 2)), over([new], random_tree(rng, 2))
        scale, shift = rng.choice([(1, 0), (1, 0), (2**62, 0), (2**70 + 1, 2**65)])
        tests = [equal(left * scale + shift, right * scale + over([new], SYMBOLS[0]) % 2 + shift)]
        tests += [over([*known, new], random_test(rng, 1)), over([new], random_test(rng, 0))]
        return all_of(test for test in tests if rng.random() < 0.6)

    groups = [group(prefix) for prefix in "ijk"[: rng.choice((1, 2, 2, 3))]]
    given = all_of(link(groups[:place], groups[place]) for place in range(1, len(groups)))
    excuses = [group(prefix) for prefix in "uv"[: rng.randint(0, 2)]] if len(groups) < 3 else []
    unless = tuple(Exists(own, link(groups, own)) for own in excuses)
    return Claim("", tuple(groups), given, rng.choice((FALSE, over(groups, random_test(rng, 1)))), unless)


@settings(max_examples=4 * settings().max_examples)
@given(generators)
def test_the_first_failing_point_is_that_of_nested_loops(rng):
    claim, sizes = random_claim(rng), {N: rng.choice((0, 2, 3, 5))}
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_CHUNK", "_SLOW_CHUNK"):
            patch.setattr(enumeration, name, rng.choice((3, 7, 64)))
        assert first(claim, sizes) == next(by_nested_loops(claim, sizes), None)


@pytest.mark.parametrize("stride", [7, 2**61, 2**80])
@pytest.mark.parametrize("chunk", [2, 5, 1000])
def test_a_lone_collision_is_found_wherever_it_lies(monkeypatch, stride, chunk):
    monkeypatch.setattr(enumeration, "_CHUNK", chunk)
    monkeypatch.setattr(enumeration, "_SLOW_CHUNK", chunk)
    groups = variables("i", [6]), variables("j", [6])
    (i,), (j,) = map(values_of, groups)
    for a, b in itertools.product(range(6), repeat=2):
        claim = Claim("", groups, equal(i // 3 * stride, j % 2 * stride), ~(equal(i, a) & equal(j, b)))
        assert first(claim) == ({i.atom: a, j.atom: b} if a // 3 == b % 2 else None)


def test_keys_that_share_a_fingerprint_do_not_match():
    group, other = variables("i", [3]), variables("j", [3])
    (i,), (j,) = values_of(group), values_of(other)
    never = equal(i + 2**62, j)
    assert first(Claim("", (group, other), never)) is None
    assert first(Claim("", (group,), TRUE, FALSE, (Exists(other, never),))) == {i.atom: 0}


def test_an_equation_that_does_not_separate_is_still_met():
    groups = variables("i", [6]), variables("j", [6])
    (i,), (j,) = map(values_of, groups)
    assert first(Claim("", groups, equal(i * j + i + j, 29))) == {i.atom: 4, j.atom: 5}


def test_a_claim_without_variables_is_one_point():
    claim = Claim("", (), TRUE, N.expr >= 3)
    assert (first(claim, {N: 2}), first(claim, {N: 3})) == ({N: 2}, None)


def test_a_variable_may_have_any_name():
    row, (j,) = Symbol.index("row number"), variables("j", [4])
    claim = Claim("", ((Variable(row, as_expr(4)),), (j,)), (row.expr >= 3) & equal(row.expr, j.symbol.expr))
    assert first(claim) == {row: 3, j.symbol: 3}


def test_a_sample_looks_only_at_its_values_and_does_not_wrap():
    (i,) = variables("i", [2**50])
    claim = Claim("", ((i,),), TRUE, i.symbol.expr * i.symbol.expr < 2**61)
    assert first(claim, restrict={i.symbol: [0, 5]}) is None
    assert first(claim, restrict={i.symbol: [0, 2**32, 1]}) == {i.symbol: 2**32}


@settings(max_examples=2 * settings().max_examples)
@given(generators)
def test_a_box_has_a_solution_exactly_if_one_of_its_points_is_one(rng):
    tests = [random_test(rng, 1) for _ in range(3)]
    lows = [rng.choice((-3, 0, 2, 2**40, -(2**70))) for _ in SYMBOLS]
    box = {symbol: (low, low + rng.choice((-1, 0, 1, 2, 2, 3, 3))) for symbol, low in zip(SYMBOLS, lows)}
    points = itertools.product(*(range(low, high + 1) for low, high in box.values()))
    expected = any(all(value_of(test, dict(zip(SYMBOLS, point))) for test in tests) for point in points)
    assert box_has_solution(box, list(map(built, tests)), Budget()) == expected


@pytest.mark.parametrize("lengths", [[2**24 + 1], [2, 2**22 + 1], [2**200]])
def test_too_many_points_are_refused_at_once(lengths):
    groups = tuple(variables(prefix, [length]) for prefix, length in zip("ij", lengths))
    with pytest.raises(TooManyPoints):
        first(Claim("", groups, TRUE, FALSE))


def test_a_join_of_every_pair_stops_at_the_budget():
    groups = variables("i", [2**15]), variables("j", [2**20])
    (i,), (j,) = map(values_of, groups)
    with pytest.raises(Exhausted):
        next(failing_points(Claim("", groups, TRUE, i * j >= 0), {}, Budget(units=10_000)))


def test_a_value_that_is_wide_only_at_the_last_point_does_not_wrap():
    power = math.prod([N.expr] * 64)
    assert box_has_solution({N: (0, 2)}, [power >= 2], Budget())
    assert box_has_solution({N: (-2, 0)}, [power >= 2], Budget())


def test_a_box_is_bounded_in_size_and_in_time():
    with pytest.raises(TooManyPoints):
        box_has_solution({N: (0, 2**24)}, [], Budget())
    with pytest.raises(Exhausted):
        box_has_solution({N: (0, 9)}, [], Budget(units=0))
