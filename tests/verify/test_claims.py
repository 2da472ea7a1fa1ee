"""Each property's claims say what the property means. They are decided by looking at every point."""

import dataclasses

import pytest
from hypothesis import given

import layoutalg as la
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import FALSE, TRUE, all_of, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Symbol
from layoutalg.strategies import encodings
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.claims import Claim, Exists, values_of, variables
from layoutalg.verify.trusted.enumeration import failing_points
from layoutalg.verify.trusted.proof import TIERS
from tests.support.oracle import distribution_is_bijective
from tests.tools.campaign import Case, run_chain
from tests.tools.format_samples import N, distribution, packed, staged, strided


def holds(question):
    """Also checks that the form which proofs start from has a solution where the claim fails."""
    for claim in question.claims:
        if (point := next(failing_points(claim, {}, Budget()), None)) is not None:
            witnesses = [{symbol: 0 for symbol, _ in exists.variables} for exists in claim.unless]
            assert Evaluator(point).holds(all_of(claim.negation(witnesses)))
            assert not claim.is_trivial
            return False
    return True


def test_claims_agree_with_brute_force_on_random_chains():
    for seed in range(0, 600, 2):
        case = Case.from_seed(seed)
        question = properties.PROPERTIES[case.name](*case.layouts, *case.arguments)
        assert case.truth({}) in (None, holds(question)), f"chain {seed}"


def test_verdicts_agree_with_brute_force_on_a_few_symbolic_chains():
    for seed in range(1, 24, 2):
        assert run_chain(seed, [TIERS[:2]], 0.05)[1] == []


@given(encodings(malformed=True))
def test_a_distribution_is_bijective_as_brute_force_says(encoding):
    t = la.make_static_tile_distribution(encoding)
    assert holds(properties.bijective(t)) == distribution_is_bijective(encoding)


def shifted(length, by):
    return staged(packed((length,)), la.make_offset_transform(length, by))


def first_of(d, claimed_length=None):
    """Only index 0 of each dimension."""
    return staged(d, *(la.make_slice_transform(claimed_length or n, 0, 1) for n in d.lengths))


def under_pad(skips):
    return staged(
        staged(packed((2, 2)), la.make_merge_transform((2, 2))), la.make_left_pad_transform(4, 1, skips)
    )


def over_lanes(*lengths):
    """Lanes run over the first component, and Y over the last."""
    encoding = la.TileDistributionEncoding((), (lengths,), ((1,),), ((0,),), (1,), (len(lengths) - 1,))
    return la.make_static_tile_distribution(encoding)


SLICED = staged(packed((4,)), la.make_slice_transform(4, 0, 3))
FACTS = [
    (True, "not_empty", packed((1, 2))),
    (False, "not_empty", packed((0, 2))),
    (False, "bijective", over_lanes(4, 0)),
    (False, "bijective", SLICED),
    (False, "bijective", staged(packed((4,)), la.make_right_pad_transform(3, 1))),
    (
        True,
        "bijective",
        staged(packed((2, 2)), la.make_freeze_transform(0), la.make_pass_through_transform(4)),
    ),
    (True, "vector_safe", strided((5,), (3,)), 0, 1),
    (False, "bijective", staged(packed((4,)), la.make_right_pad_transform(4, 1, True))),
    (False, "bijective", staged(packed((4,)), la.make_modulo_transform(4, 5))),
    (True, "bijective", la.make_naive_tensor_descriptor_with_offset((2, 3), (3, 1), 7)),
    (True, "padding_valid", la.make_naive_tensor_descriptor_with_offset((2, 3), (3, 1), 7)),
    (False, "padding_valid", shifted(4, 1)),
    (False, "padding_valid", shifted(4, -1)),
    (True, "covers", distribution(), 8),
    (False, "covers", distribution(), 7),
    (False, "covers", distribution(), 9),
    (False, "covers", distribution(), 8, 1),
    (False, "covers", over_lanes(4, 2, 1), 8),
    (True, "covers", packed((2, 3)), 2, 3),
    (False, "covers", packed((2, 3)), 2, 4),
    (False, "covers", packed((2, 3)), 1, 3),
    (False, "equivalent", packed((4,)), SLICED),
    (False, "equivalent", SLICED, packed((4,))),
    (False, "equivalent", packed((4,)), packed((4, 1))),
    (False, "vector_safe", packed((5,)), 0, 2),
    (True, "operands_nonnegative", under_pad(False)),
    (False, "operands_nonnegative", under_pad(True)),
    (True, "operands_nonnegative", packed((2**20, 2**20))),
    (True, "fits_index_type", packed((127,)), 8),
    (False, "fits_index_type", packed((128,)), 8),
    (False, "fits_index_type", under_pad(True), 8),
    (True, "fits_index_type", shifted(2, -128), 8),
    (False, "fits_index_type", shifted(2, -129), 8),
    (True, "fits_index_type", shifted(2, 126), 8),
    (False, "fits_index_type", shifted(2, 127), 8),
    (False, "fits_index_type", strided((2, 2), (100, 27)), 8),
    # In each of these one kind of value overflows, and no other.
    (False, "fits_index_type", strided((1,), (128,)), 8),
    (False, "fits_index_type", first_of(packed((4,)), 200), 8),
    (False, "fits_index_type", first_of(strided((3, 3), (100, -100))), 8),
    (False, "fits_index_type", first_of(strided((2, 2), (100, 100))), 8),
    (False, "fits_index_type", staged(packed((4,)), la.make_embed_transform((2, 2, 2), (100, 27, 1))), 8),
    (False, "fits_index_type", staged(strided((1, 1), (100, -100)), *[la.make_freeze_transform(2)] * 2), 8),
    (False, "fits_index_type", staged(strided((1,), (0,)), la.make_offset_transform(2, 127)), 8),
    (True, "fits_index_type", staged(strided((1,), (0,)), la.make_offset_transform(2, 126)), 8),
]


@pytest.mark.parametrize("fact", FACTS, ids=lambda fact: f"{fact[1]}-{fact[0]}")
def test_cases_at_the_edge_of_each_property(fact):
    expected, name, *arguments = fact
    assert holds(properties.PROPERTIES[name](*arguments)) == expected


def test_a_question_assumes_no_more_than_it_was_told():
    n = Symbol.size("N").expr
    question = properties.injective(staged(packed((N,)), la.make_slice_transform(N, 2, N)).assuming("N < 9"))
    assert [size for size in range(-2, 12) if Evaluator({n.atom: size}).holds(all_of(question.facts))] == [
        *range(2, 9)
    ]
    assert question.claims[0].size_symbols == {n.atom}


def test_a_size_that_only_an_exception_mentions_is_a_size_of_the_claim():
    onto = properties.bijective(staged(packed((4,)), la.make_modulo_transform(4, N))).claims[-1]
    assert onto.size_symbols == {Symbol.size("N")}
    assert dataclasses.replace(onto, unless=()).size_symbols == set()


def test_a_size_counts_wherever_a_claim_mentions_it():
    n = Symbol.size("N")
    for parts in [
        ((), n.expr > 1, FALSE),
        ((), TRUE, n.expr > 1),
        ((variables("i", [n.expr]),), TRUE, FALSE),
    ]:
        assert Claim("", *parts).size_symbols == {n}


def test_the_negation_of_a_claim_has_just_the_points_that_the_witness_does_not_excuse():
    group, other = variables("i", [9]), variables("j", [3])
    (i,), (j,) = values_of(group), values_of(other)
    claim = Claim("", (group,), ~equal(i, 1), equal(i, 3), (Exists(other, equal(2 * j, i)),))
    for witness, expected in [({j.atom: i // 2}, [5, 6, 7, 8]), (None, [0, 2, 4, 5, 6, 7, 8])]:
        negation = all_of(claim.negation([witness]))
        assert [value for value in range(-2, 12) if Evaluator({i.atom: value}).holds(negation)] == expected


def test_a_question_about_a_distribution_has_its_sizes_and_their_minimums():
    question = properties.bijective(distribution(N))
    assert question.symbols == (Symbol.size("N"),)
    assert not Evaluator({Symbol.size("N"): 0}).holds(all_of(question.facts))


def test_an_adaptor_with_one_bottom_of_unknown_length_cannot_be_bijective():
    transforms = [la.make_pass_through_transform(2), la.make_embed_transform((2,), (3,))]
    with pytest.raises(la.LayoutError, match="how long"):
        properties.bijective(la.make_single_stage_tensor_adaptor(transforms, [(0,), (1,)], [(0,), (1,)]))


def test_an_element_space_may_overflow_though_no_stride_does():
    assert not holds(properties.fits_index_type(first_of(packed((16, 8))), 8))
    assert holds(properties.fits_index_type(first_of(packed((15, 8))), 8))


def test_a_vector_has_a_length():
    with pytest.raises(la.LayoutError, match="at least 1"):
        properties.vector_safe(packed((N,)), 0, 0)
