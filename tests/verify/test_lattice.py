"""Whether strides meet, against brute force and against isl."""

import itertools
import math
import random

import pytest
from hypothesis import given, settings

from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.verify.trusted.lattice import short_solution
from tests.support.trees import generators


def meets(strides, reaches):
    """Whether a solution is found, having checked that it is one."""
    found = short_solution(strides, reaches, Budget())
    if found is not None:
        assert any(found)
        assert sum(stride * x for stride, x in zip(strides, found, strict=True)) == 0
        assert all(abs(x) <= reach for x, reach in zip(found, reaches))
    return found is not None


@settings(max_examples=10 * settings().max_examples)
@given(generators)
def test_small_boxes_agree_with_brute_force(rng):
    reaches = [rng.choice((0, 1, 1, 2, 3, 4)) for _ in range(rng.randint(0, 5))]
    volume = math.prod(reach + 1 for reach in reaches)
    strides = [rng.randint(-2 * volume, 2 * volume) for _ in reaches]
    indices = itertools.product(*(range(reach + 1) for reach in reaches))
    offsets = {sum(stride * x for stride, x in zip(strides, index)) for index in indices}
    assert meets(strides, reaches) == (len(offsets) < volume)


@pytest.mark.parametrize("rank", [2, 3, 4, 5, 6])
def test_a_solution_planted_in_a_far_corner_is_found(rank):
    """A corner lies on the ball that is searched, and the strides are too wide to meet by chance."""
    rng = random.Random(rank)
    for _ in range(10):
        reaches = [*(rng.choice((1, 2, 5, 1000)) for _ in range(rank - 1)), 1]
        strides = [rng.randint(-(2**70), 2**70) for _ in range(rank - 1)]
        strides.append(sum(stride * reach * rng.choice((1, -1)) for stride, reach in zip(strides, reaches)))
        assert meets(strides, reaches)
        assert not meets(strides, [reaches[0] - 1, *reaches[1:]])


@pytest.mark.parametrize(
    ("strides", "reaches", "expected"),
    [([], [], False), ([0], [1], True), ([0], [0], False), ([0, 0], [0, 1], True), ([6, -4], [2, 3], True)],
)
def test_zeros_and_signs(strides, reaches, expected):
    assert meets(strides, reaches) == expected


def test_huge_boxes_agree_with_isl():
    isl, rng, answers = pytest.importorskip("islpy"), random.Random(0), set()
    for _ in range(30):
        reaches = [2 ** rng.randint(8, 15) - 1 for _ in range(rng.randint(2, 4))]
        scale = math.prod(reaches) // max(reaches) * rng.choice((1, 16, 256))
        strides = [rng.randint(scale // 2, scale) for _ in reaches]
        names = [f"x{place}" for place in range(len(reaches))]
        tests = [f"-{reach} <= {name} <= {reach}" for name, reach in zip(names, reaches)]
        tests.append(" + ".join(f"{stride}*{name}" for stride, name in zip(strides, names)) + " = 0")
        tests.append("(" + " or ".join(f"{name} > 0" for name in names) + ")")
        expected = not isl.Set(f"{{ [{', '.join(names)}] : {' and '.join(tests)} }}").is_empty()
        assert meets(strides, reaches) == expected
        answers.add(expected)
    assert answers == {False, True}


def test_a_hard_lattice_stops_at_the_budget():
    rng = random.Random(0)
    with pytest.raises(Exhausted):
        short_solution([rng.getrandbits(60) for _ in range(40)], [1] * 40, Budget(units=10_000))
