import math
import random

import pytest
from hypothesis import given, settings

import layoutalg as la
from layoutalg import verify
from tests.reference import load
from tests.support import chains


def assert_undoes(inverse, layout):
    for index, bottom in chains.table(layout).items():
        assert inverse.calculate_bottom_index(bottom) == index


def assert_undoes_at_random(d, count=50):
    inverse, rng = la.inverse(d), random.Random(0)
    for _ in range(count):
        index = tuple(rng.choice([0, n - 1, rng.randrange(n)]) for n in d.get_lengths())
        assert inverse.calculate_bottom_index((d.calculate_offset(index),)) == index


def stage(d, *transforms, lower, upper):
    return la.transform_tensor_descriptor(d, transforms, lower, upper)


@given(chains.randoms)
def test_the_inverse_of_a_bijection_composes_to_the_identity_both_ways(rng):
    d = chains.random_chain(rng, chains.BIJECTIVE)
    inverse = la.inverse(d)
    assert all(index == back for index, back in chains.table(la.compose(inverse, d)).items())
    assert la.compose(d, inverse).offsets().tolist() == list(range(d.get_element_space_size()))


@given(chains.randoms)
@settings(max_examples=3 * settings().max_examples)
def test_any_chain_has_a_left_inverse_or_is_shown_not_to_be_injective(rng):
    d = chains.random_chain(rng)
    offsets = list(chains.table(d).values())
    if len(set(offsets)) == len(offsets):
        assert_undoes(la.inverse(d), d)
    else:
        with pytest.raises(la.LayoutError, match="not injective"):
            la.inverse(d)


@given(chains.randoms)
def test_a_symbolic_inverse_is_right_at_every_size(rng):
    d = chains.random_symbolic_chain(rng)
    inverse = la.inverse(d)
    for sizes in chains.some_sizes(rng):
        assert_undoes(chains.at(inverse, sizes), chains.at(d, sizes))


@given(chains.randoms)
def test_an_adaptor_with_several_bottom_indices(rng):
    d = chains.random_chain(rng)
    spread = la.make_single_stage_tensor_adaptor([la.make_merge_transform((50, 3))], [(1, 0)], [(0,)])
    adaptor = la.compose(spread, d)
    if len(set(chains.table(d).values())) == len(chains.table(d)):
        assert_undoes(la.inverse(adaptor), adaptor)


def test_a_distribution_goes_back_from_the_element_and_the_replica():
    for case in load("distributions")[:40]:
        t = la.make_static_tile_distribution(la.TileDistributionEncoding(**case["encoding"]))
        inverse, e, rng = la.inverse(t), t.encoding, random.Random(0)
        for _ in range(10):
            p, y = ([rng.randrange(n) for n in lengths] for lengths in (e.p_lengths, e.y_lengths))
            r = [value for value, n in zip(t.calculate_rs_index_from_ps_index(p), e.rs) if n != 1]
            x = t.adaptor.calculate_bottom_index((*p, *y))
            assert inverse.calculate_bottom_index((*x, *r)) == (*p, *y)


def test_a_symbolic_distribution():
    m, k = la.symbols("M K")
    t = la.TileDistributionEncoding((), ((m, 16), (4, k)), ((2, 1),), ((0, 1),), (1, 2), (0, 1))
    assert la.inverse(t).subs({"M": 3, "K": 5}).calculate_bottom_index((33, 12)) == (33, 2, 2)


def test_huge_layouts_need_no_table():
    n = 2**20
    packed = la.make_naive_tensor_descriptor_packed((n, n))
    swizzled = stage(packed, la.make_xor_transform((n, n)), lower=[(0, 1)], upper=[(0, 1)])
    flat = stage(swizzled, la.make_merge_transform((n, n)), lower=[(1, 0)], upper=[(0,)])
    wrapped = stage(flat, la.make_modulo_transform(n * n, 12345 * n * n), lower=[(0,)], upper=[(0,)])
    assert_undoes_at_random(
        stage(flat, la.make_unmerge_transform((4, n * n // 4)), lower=[(0,)], upper=[(0, 1)])
    )
    assert_undoes_at_random(
        stage(wrapped, la.make_embed_transform((n * n,), (12345,)), lower=[(0,)], upper=[(0,)])
    )
    assert_undoes_at_random(la.make_naive_tensor_descriptor((n, n), (n + 1, n)))  # strides that do not nest
    assert_undoes_at_random(la.make_naive_tensor_descriptor((n, n), (-n, 1)))
    assert_undoes_at_random(la.make_naive_tensor_descriptor((n, 2, 2, 2), (100, 5, 6, 7)))
    assert_undoes_at_random(la.make_naive_tensor_descriptor((2, 2, 2), (5 * n + 2, 6 * n + 1, 7 * n)))


def skewed(lengths, strides, modulus):
    flat = la.make_naive_tensor_descriptor_packed((modulus,))
    wrapped = stage(flat, la.make_modulo_transform(modulus, 2**100), lower=[(0,)], upper=[(0,)])
    return stage(
        wrapped, la.make_embed_transform(lengths, strides), lower=[(0,)], upper=[range(len(lengths))]
    )


def test_a_huge_skewed_tile():
    n = 2**20
    assert_undoes_at_random(skewed((n, n), (n, n + 1), n * n))


@given(chains.randoms)
def test_sums_under_a_modulo(rng):
    lengths = [rng.randint(1, 4) for _ in range(rng.randint(1, 3))]
    d = skewed(lengths, [rng.randint(-20, 20) for _ in lengths], math.prod(lengths) * rng.randint(1, 3))
    if len(set(chains.table(d).values())) == math.prod(lengths):
        assert_undoes(la.inverse(d), d)
    else:
        with pytest.raises(la.LayoutError, match="not injective"):
            la.inverse(d)


def test_a_symbolic_swizzle_needs_a_width_that_is_a_power_of_two():
    m, w = la.symbols("M W")
    packed = la.make_naive_tensor_descriptor_packed((m, w))
    d = stage(packed, la.make_xor_transform((m, w)), lower=[(0, 1)], upper=[(0, 1)])
    with pytest.raises(la.LayoutError, match=r"(?s)not injective.*is_power_of_two\(W\)"):
        la.inverse(d)
    sizes = {"M": 11, "W": 8}
    assert_undoes(la.inverse(d.assuming("is_power_of_two(W)")).subs(sizes), d.subs(sizes))


def test_the_refusal_names_a_condition_that_then_suffices():
    m, k, s = la.symbols("M K S")
    d = la.make_naive_tensor_descriptor((m, k), (s, 1))
    with pytest.raises(la.LayoutError, match=r'(?s)not injective.*assuming\("S >= K"\)'):
        la.inverse(d)
    assert la.inverse(d.assuming("S >= K")).subs({"M": 4, "K": 3, "S": 5}).calculate_bottom_index((17,)) == (
        3,
        2,
    )


def test_the_prover_agrees_on_a_symbolic_transpose():
    m, n = la.symbols("M N")
    d = la.make_naive_tensor_descriptor((m, n), (1, m))
    assert verify.equivalent(la.compose(d, la.inverse(d)), la.make_naive_tensor_descriptor_packed((m * n,)))


def test_a_component_named_twice_is_refused():
    with pytest.raises(la.LayoutError, match="not injective"):
        la.inverse(la.TileDistributionEncoding((), ((4, 2),), ((1,),), ((0,),), (1,), (0,)))


@pytest.mark.parametrize("bad", ["4:1", None, la.make_naive_tensor_descriptor_packed((0, 3))])
def test_bad_input(bad):
    with pytest.raises(la.LayoutError):
        la.inverse(bad)
