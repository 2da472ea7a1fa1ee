"""Every verdict against brute force, and huge ones against isl."""

import random
from collections import Counter

import islpy as isl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import layoutalg as la
from layoutalg import strategies, verify
from layoutalg.verify.trusted.proof import TIERS
from tests.support.layouts import strided, under
from tests.support.oracle import Table, distribution_is_bijective
from tests.tools import campaign

PATIENT = {"timeout": 120}


def status_for(truth):
    return "proved" if truth else "refuted"


@given(strategies.descriptors(max_elements=200), st.data())
def test_each_property_of_a_descriptor(d, data):
    table = Table(d)
    vector = data.draw(st.integers(0, len(table.lengths) - 1)), data.draw(st.sampled_from((2, 3, 4)))
    questions = {
        "padding_valid": (),
        "injective": (),
        "bijective": (),
        "vector_safe": vector,
        "aligned": vector,
    }
    for name, arguments in (questions | {"fits_index_type": (data.draw(st.integers(4, 9)),)}).items():
        verdict = getattr(verify, name)(d, *arguments, **PATIENT)
        assert verdict.status == status_for(getattr(table, name)(*arguments)), name


@given(strategies.descriptors(max_elements=200))
def test_a_collision_is_the_first_one(d):
    offsets = Table(d).offsets
    pairs = [(a, b) for a in offsets for b in offsets if a < b and offsets[a] == offsets[b]]
    example = verify.injective(d, **PATIENT).counterexample
    assert (example and example.indices) == min(pairs, default=None)


@given(strategies.encodings(malformed=True))
def test_distributions(e):
    assert verify.bijective(e, **PATIENT).status == status_for(distribution_is_bijective(e))


@pytest.mark.parametrize("tier", TIERS)
def test_each_tier_alone(tier):
    totals = Counter()
    for seed in range(150):
        counts, disagreements = campaign.run_chain(seed, [(tier,)], patience=3)
        assert not disagreements
        totals += counts
    assert totals[tier, "concrete", "proved"] >= 20


def test_nearly_all_symbolic_questions_are_decided_and_their_conditions_hold():
    totals = Counter()
    for seed in range(1001, 1121, 2):
        counts, disagreements = campaign.run_chain(seed, [TIERS], patience=1)
        assert not disagreements
        totals += counts
    assert totals["all", "symbolic", "unknown"] <= 3
    assert totals["all", "symbolic", "conditions"] >= 5


def test_the_campaign_notices_a_false_proof(monkeypatch):
    monkeypatch.setattr("layoutalg.verify.trusted.sequent.is_plainly_nonnegative", lambda p, minimum: True)
    assert any(campaign.run_chain(seed, [("rules",)], patience=10)[1] for seed in range(40))


@pytest.mark.parametrize("seed", range(12))
def test_huge_strides_that_do_not_nest_against_isl(seed):
    rng = random.Random(seed)
    lengths = [rng.randint(5_000, 20_000) for _ in range(3)]
    strides = [rng.randint(10**7, 10 ** rng.choice((8, 9))) for _ in range(3)]
    box = " and ".join(f"0 <= {name} < {length}" for name, length in zip("ijk", lengths))
    offset = " + ".join(f"{stride}*{name}" for name, stride in zip("ijk", strides))
    expected = isl.Map(f"{{ [i, j, k] -> [{offset}] : {box} }}").is_injective()
    assert verify.injective(strided(lengths, strides), **PATIENT).status == status_for(expected)


@pytest.mark.parametrize("seed", range(12))
def test_huge_padded_and_merged_rows_against_isl(seed):
    rng = random.Random(seed)
    rows, columns = 2**20 + rng.randint(0, 3), 2**20 + rng.choice((0, 0, 4, 6))
    stride, left = columns + rng.choice((0, 0, 4, -4)), rng.choice((0, 4, 4, 2))
    d = under(strided((rows, columns), (stride, 1)), la.make_merge_transform((rows, columns)))
    d = under(d, la.make_left_pad_transform(rows * columns, left))
    offsets = isl.Map(
        f"{{ [i] -> [o] : exists r, c : i - {left} = {columns}*r + c and 0 <= r < {rows} "
        f"and 0 <= c < {columns} and o = {stride}*r + c }}"
    )
    space = isl.Set(f"{{ [o] : 0 <= o < {(rows - 1) * stride + columns} }}")
    own = isl.Map("{ [v, l] -> [4v + l] : 0 <= l < 4 }").apply_range(offsets)
    starts = isl.Map("{ [v, l] -> [4v] : 0 <= l < 4 }").apply_range(offsets)
    moved = starts.sum(isl.Map("{ [v, l] -> [l] }"))
    assert verify.injective(d, **PATIENT).status == status_for(offsets.is_injective())
    is_onto = offsets.range().is_equal(space)
    assert verify.bijective(d, **PATIENT).status == status_for(offsets.is_injective() and is_onto)
    assert verify.vector_safe(d, 0, 4, **PATIENT).status == status_for(own.is_equal(moved))
