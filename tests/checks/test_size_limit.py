"""Limits from interval arithmetic, against brute force and against the prover at known sizes."""

import itertools
import operator
import random
import re

import pytest

import layoutalg as la
from layoutalg.checks.worst_case import sufficient_sizes
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import TRUE, all_of, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.parse import parse_condition
from layoutalg.expr.terms import Symbol, as_expr, entry, lookup
from layoutalg.kernels import GridwisePermute, ImageToColumn
from layoutalg.verify.trusted.claims import Claim, Variable
from tests.support.judge import finding

M, N = Symbol.size("M"), Symbol.size("N", None)
I, J = Symbol.index("i"), Symbol.index("j")
# Each works on integers and on expressions.
OPERATIONS = [
    *(operator.add, operator.sub, operator.mul) * 3,
    *(lambda a, b: 0 if b == 0 else a // b, lambda a, b: a if b == 0 else a % b) * 2,
    operator.xor,
    lambda a, b: lookup((2, -1, 5), a) * b,
]


def formula(rng, depth, names="mnij"):
    if depth == 0 or rng.random() < 0.15:
        leaf = rng.choice([*names, *names, -2, 1, 2, 3, 4])
        return lambda at: at.get(leaf, at["one"] * leaf if isinstance(leaf, int) else None)
    operation, a, b = (
        rng.choice(OPERATIONS),
        formula(rng, depth - 1, names),
        formula(rng, depth - 2 * (depth > 1) - (depth == 1), names),
    )
    return lambda at: operation(a(at), b(at))


def stays_sufficient(seed):
    """How many sizes meet the derived condition, after checking every index at each of them."""
    rng = random.Random(seed)
    lengths = [
        rng.choice([lambda at: at["m"], lambda at: (at["m"] + 2) // 3, formula(rng, 2, "mn")]),
        rng.choice([lambda at: at["n"], lambda at: at["i"] + 2, formula(rng, 1, "mn")]),
    ]
    inner, stride, rest, end = formula(rng, 2), formula(rng, 1, "mn"), formula(rng, 3), formula(rng, 1, "mn")
    sign, side, is_masked, most = (
        rng.choice((1, -1)),
        rng.choice((1, -1)),
        rng.random() < 0.6,
        rng.randrange(40),
    )
    least_n = rng.choice(
        [lambda at: 0, lambda at: 1, lambda at: -2, lambda at: at["m"], lambda at: at["m"] - 2]
    )

    def given(at):
        return side * inner(at) < end(at) if is_masked else True

    def goal(at):
        return sign * (inner(at) * stride(at) + rest(at)) <= most

    names = {"m": M.expr, "n": N.expr, "i": I.expr, "j": J.expr, "one": as_expr(1)}
    group = tuple(Variable(index, length(names)) for index, length in zip((I, J), lengths))
    claim = Claim("", (group,), all_of([given(names)]), goal(names))
    limit = sufficient_sizes([claim], [M.expr >= 1, N.expr >= least_n(names)], Budget())
    met = 0
    for m, n in itertools.product(range(1, 7), range(-2, 7)) if limit is not None else ():
        at = {"m": m, "n": n, "one": 1}
        if n >= least_n(at) and Evaluator({M: m, N: n}).holds(limit):
            met += 1
            for i in range(lengths[0](at)):
                for point in (at | {"i": i, "j": j} for j in range(lengths[1](at | {"i": i}))):
                    assert not given(point) or goal(point), (seed, claim, limit, point)
    return met


@pytest.mark.parametrize("count", [800, pytest.param(10_000, marks=pytest.mark.campaign)])
def test_a_derived_condition_is_sufficient(count):
    assert sum(stays_sufficient(seed) > 0 for seed in range(count)) > count // 3


@pytest.mark.parametrize(
    "goal", [entry("table", I.expr) <= 99, equal(I.expr, 0), (I.expr < 5) | (I.expr > 7)]
)
def test_what_intervals_cannot_bound_gives_no_condition(goal):
    claim = Claim("", ((Variable(I, M.expr),),), TRUE, goal)
    assert sufficient_sizes([claim], [M.expr >= 1], Budget()) is None


def test_a_proved_goal_is_passed_over_only_under_the_same_conditions():
    group, facts = (Variable(I, M.expr),), [M.expr >= 1]
    claim, other = (Claim("", (group,), given, I.expr <= 99) for given in (TRUE, I.expr % 200 <= 3))
    assert sufficient_sizes([claim], facts, Budget(), proved=[claim]) is TRUE
    assert sufficient_sizes([claim], facts, Budget(), proved=[other]) == (M.expr <= 100)


def test_the_elements_of_a_vector_share_one_condition():
    m, n, i = Symbol.size("M").expr, Symbol.size("N").expr, Symbol.index("i")
    goal = all_of(m * ((8 * i.expr + element) // n) <= 2**20 for element in range(8))
    claim = Claim("", ((Variable(i, as_expr(16)),),), TRUE, goal)
    assert str(sufficient_sizes([claim], [m >= 1, n >= 1], Budget())) == "M*(127 // N) <= 1048576"


def permute(N, H, W):
    k = GridwisePermute(src_scalar_per_vector=1)
    return k.launch(k.make_argument((N, H, W), (H * W, W, 1), (N, W, H), (H * W, H, 1)))


def image_to_column(N, H, W, C, Y, X, S):
    k = ImageToColumn(alignment_in=1, alignment_out=1)
    sizes = {"input_spatial_lengths": (H, W), "filter_spatial_lengths": (Y, X), "conv_filter_strides": S}
    launch = k.launch(k.make_packed_kargs(N=N, C=C, **sizes))
    return launch if isinstance(N, int) else launch.assuming(H >= Y, W >= X)


def meets(summary, sizes):
    """Reads the limit as a user does."""
    limit, _, names = summary.partition(" if ")[2].partition(", where ")
    meanings = dict(re.findall(r"(n\d+) = (.*?)(?: and |$)", names))
    limit = re.sub(r"n\d+", lambda name: f"({meanings[name[0]]})", limit)
    return Evaluator({Symbol.size(name): n for name, n in sizes.items()}).holds(
        parse_condition(limit, Symbol.size)
    )


@pytest.mark.parametrize(
    ("kernel", "sizes"),
    [
        (permute, {"N": 1, "H": 1000, "W": 1001}),
        pytest.param(
            image_to_column,
            {"N": 1, "H": 56, "W": 57, "C": 64, "Y": 3, "X": 2, "S": 2},
            marks=pytest.mark.campaign,
        ),
    ],
)
def test_the_largest_batch_in_the_limit_fits_and_a_few_more_do_not(kernel, sizes):
    (limit,) = (f for f in la.check(kernel(*la.symbols(" ".join(sizes)))).findings if f.role == "limit")
    assert len(limit.summary) < 400
    batch = 0
    for bit in reversed(range(32)):
        batch += 2**bit * meets(limit.summary, sizes | {"N": batch + 2**bit})
    for more, status in ((0, "proved"), (3, "refuted")):
        assert finding(la.check(kernel(**sizes | {"N": batch + more})), "fits_index_type").status == status
