"""Chains of many pads and slices, and conditions on a run of merged lengths, against brute force."""

import random
from collections import Counter

import pytest

import layoutalg as la
from layoutalg import verify
from layoutalg.expr.budget import Budget
from layoutalg.verify.search import chains
from layoutalg.verify.search.decide import decide
from layoutalg.verify.trusted import properties
from tests.support.certificates import replayed
from tests.support.layouts import im2col, strided, under
from tests.support.long import pads
from tests.tools.campaign import Case

N, H, W, C, Y, X, P = la.symbols("N H W C Y X P")


def random_chain(rng):
    """Most of them have one stage that may be wrong."""
    d = strided((rng.choice((3, 6, N + 2)),), (rng.choice((1, 1, 3)),))
    margins, odd = rng.choice(((1, 2), (0, 1), (1, P))), rng.randrange(24)
    for stage in range(18):
        n, left, right = d.lengths[0], rng.choice(margins), rng.choice(margins)
        usual = [la.make_pad_transform(n, left, right), la.make_left_pad_transform(n, left)]
        usual += [la.make_right_pad_transform(n, right), la.make_slice_transform(n, 0, n)]
        unusual = [la.make_pad_transform(n, 1, 0, True), la.make_pad_transform(n + 1, 1, 1)]
        unusual += [la.make_offset_transform(n, 1), la.make_slice_transform(n, 1, n)]
        d = under(d, rng.choice(unusual if stage == odd else usual))
    return d


@pytest.mark.parametrize("seeds", [range(18), pytest.param(range(18, 150), marks=pytest.mark.campaign)])
def test_short_cuts_prove_only_what_is_true(monkeypatch, seeds):
    used, truths = Counter(), Counter()

    def counting(name, short_cut):
        def counted(*arguments):
            used[name] += bool(steps := short_cut(*arguments))
            return steps

        return counted

    for name in ("by_ranges", "all_at_once"):
        monkeypatch.setattr(chains, name, counting(name, getattr(chains, name)))
    for seed in seeds:
        rng = random.Random(seed)
        name = ("padding_valid", "bijective", "fits_index_type")[seed % 3]
        case = Case(name, (random_chain(rng),), (rng.choice((5, 6, 8)),) * (name == "fits_index_type"))
        verdict = case.decide(("rules",), 0.3)
        is_false = any(case.truth(sizes) is False for sizes in case.many_sizes(seed))
        truths[is_false] += 1
        assert not verdict or (not is_false and replayed(verdict)), seed
    assert min(used["by_ranges"], used["all_at_once"], truths[True], truths[False]) >= 3


@pytest.mark.parametrize(("length", "pad"), [(8, 1), (N, 1), (N, P)])
def test_the_work_on_a_chain_grows_linearly(length, pad):
    spent = []
    for count in (15, 60):
        d, budget = pads(count, length, pad, pad), Budget()
        bounded = d.assuming(*(f"{name} <= 9999" for name in d.size_symbols))
        assert decide(properties.bijective(d), budget) and decide(
            properties.fits_index_type(bounded, 32), budget
        )
        spent.append(budget.spent)
    assert spent[1] < 5 * spent[0]


def test_the_size_limit_of_a_chain_is_exact():
    assert f"fits 32-bit indices if N <= {2**31 - 1 - 60}" in str(la.check(pads(30, N)))


@pytest.mark.parametrize(
    ("shape", "condition"),
    [
        ({"y": Y, "x": X, "pad": 0}, "(C*X) % 8 == 0"),
        ({"y": 2, "x": 2, "pad": 0}, "C % 4 == 0"),
        ({"y": 1, "x": X, "pad": 1}, "C % 8 == 0"),
        ({"y": 1, "x": X, "pad": 0, "dilation": 2}, "C % 8 == 0"),
    ],
)
def test_a_vector_may_run_on_into_the_next_pixel_only_where_that_follows(shape, condition):
    d = im2col(1, H, W, C, **shape)
    assert str(verify.vector_safe(d, 1, 8).sufficient) == condition


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 30), marks=pytest.mark.campaign)])
def test_joined_digits_prove_only_what_is_true(seeds):
    outcomes = set()
    for seed in seeds:
        rng = random.Random(seed)
        width, (dilation, pad) = rng.choice((2, 4)), ((1, 0), (2, 0), (1, 1))[seed % 3]
        d = im2col(1, 3, W, C, 2, X, rng.choice((1, 2)), dilation, pad).assuming(f"X*C % {width} == 0")
        case = Case("vector_safe", (d,), (1, width))
        verdict = case.decide(("rules",), 0.4)
        sizes = [{"W": 7, "C": c, "X": x} for c in range(1, 5) for x in range(1, 5)]
        is_false = any(case.truth(each) is False for each in sizes)
        assert not verdict or (not is_false and replayed(verdict)), seed
        outcomes.add((bool(verdict), is_false))
    assert {(True, False), (False, True)} <= outcomes
