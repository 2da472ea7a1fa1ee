import math

import pytest
from hypothesis import given, settings

import layoutalg as la
from layoutalg import cpp, verify
from tests.reference import build_descriptor, load
from tests.support import chains


def assert_same(simple, d):
    assert simple.lengths == d.lengths
    assert chains.table(simple) == chains.table(d)


def kinds(d):
    return [transform.kind for transform in la.simplify(d).get_transforms()]


def vectors(d):
    return [
        n if stride == 1 and n > 1 else 1
        for n, stride in zip(*d.get_top_dimension_safe_vector_length_strides())
    ]


@given(chains.randoms)
@settings(max_examples=4 * settings().max_examples)
def test_the_result_is_equivalent_and_no_longer(rng):
    d = chains.random_chain(rng, rng.choice([chains.ANY, chains.STRIDED]), stages=8)
    simple = la.simplify(d)
    assert_same(simple, d)
    assert len(simple.steps) <= len(d.steps)
    assert all(before % after == 0 for before, after in zip(vectors(d), vectors(simple)))
    assert simple.is_static()


@given(chains.randoms)
def test_a_symbolic_result_is_equivalent_at_every_size(rng):
    d = chains.random_symbolic_chain(rng)
    simple = la.simplify(d)
    for sizes in chains.some_sizes(rng):
        assert_same(chains.at(simple, sizes), chains.at(d, sizes))


@given(chains.randoms)
def test_adaptors(rng):
    d = chains.random_chain(rng, chains.BIJECTIVE)
    for adaptor in (la.inverse(d), la.compose(la.inverse(d), d)):
        assert_same(la.simplify(adaptor), adaptor)


@given(chains.randoms)
def test_valid_padding_stays_valid(rng):
    d = chains.random_chain(rng)
    assert not verify.padding_valid(d) or verify.padding_valid(la.simplify(d))


def test_cks_reference_descriptors_simplify_and_print_as_cpp():
    for case in load("descriptors")[::3]:
        d = build_descriptor(case)
        if len(case["stages"]) > 1 and verify.fits_index_type(d) and math.prod(d.lengths) < 1000:
            simple = la.simplify(d)
            (read,) = cpp.read(cpp.emit(simple)).values()
            assert_same(read, d)


def test_a_symbolic_reshape_is_one_transform():
    a, b, c = la.symbols("A B C")
    d = la.make_naive_tensor_descriptor_packed((a, b * c)).named("x", "y")
    d = la.transform_tensor_descriptor(d, [la.make_merge_transform((a, b * c))], [(0, 1)], [(0,)])
    d = la.transform_tensor_descriptor(d, [la.make_unmerge_transform((c, a, b))], [(0,)], [(0, 1, 2)])
    i, j, k = la.symbols("i j k", minimum=0)
    assert len(kinds(d)) == 1
    assert la.simplify(d).calculate_offset((i, j, k)).expand() == a * b * i + b * j + k


def test_a_layout_after_its_inverse_is_the_identity():
    d = la.from_cute("Sw<3,3,3> o (64,64):(64,1)")
    assert la.to_cute(la.simplify(la.compose(d, la.inverse(d)))) == "4096:1"


def stacked(d, *transforms):
    for transform in transforms:
        d = la.transform_tensor_descriptor(
            d, [transform], [range(len(d.lengths))], [range(len(transform.upper_lengths))]
        )
    return d


def test_what_cancels():
    row, tile = la.make_naive_tensor_descriptor((8,), (3,)), la.make_naive_tensor_descriptor((8, 4), (5, 1))
    pad, xor = la.make_pad_transform(8, 1, 1), la.make_xor_transform((8, 4))
    assert kinds(stacked(tile, xor, xor)) == ["embed"]
    assert kinds(stacked(row, pad, la.make_slice_transform(10, 1, 9))) == ["embed"]
    assert kinds(stacked(row, pad, la.make_right_pad_transform(10, 6))) == ["embed", "pad"]
    assert kinds(stacked(row, la.make_modulo_transform(8, 8))) == ["embed"]
    assert kinds(stacked(row, la.make_indexing_transform(3, (0, 2, 4)))) == ["embed"]
    assert kinds(stacked(tile, la.make_merge_transform((8, 4)), la.make_unmerge_transform((4, 2, 4)))) == [
        "embed"
    ]


def test_a_pad_to_a_multiple_goes_once_the_size_is_one():
    k = la.symbols("K")
    d = stacked(
        la.make_naive_tensor_descriptor_packed((k,)), la.make_right_pad_transform(k, (k + 7) // 8 * 8 - k)
    )
    assert "right_pad" in kinds(d)
    assert "right_pad" not in kinds(d.assuming("K % 8 == 0"))


def test_the_vector_claim_and_the_names_survive():
    d = la.make_naive_tensor_descriptor((4, 6, 8), (48, 8, 1), 8, 1)
    merges = [la.make_merge_transform((4, 6)), la.make_pass_through_transform(8)]
    simple = la.simplify(
        la.transform_tensor_descriptor(d, merges, [(0, 1), (2,)], [(0,), (1,)]).named("M", "K")
    )
    assert (len(simple.steps), vectors(simple), simple.top_names) == (1, [1, 8], ("M", "K"))


def test_compose_keeps_masks_and_assumptions_and_checks_ranks():
    n = la.symbols("N")
    padded = stacked(la.make_naive_tensor_descriptor((n,), (2,)), la.make_left_pad_transform(n, 1)).assuming(
        "N > 2"
    )
    composed = la.compose(padded, la.make_naive_tensor_descriptor((2,), (2,)))
    assert chains.table(composed.subs({"N": 3})) == {(1,): (2,)}
    with pytest.raises(la.LayoutError, match="breaks the assumption"):
        composed.subs({"N": 2})
    with pytest.raises(la.LayoutError, match="inner gives 2 indices, but outer takes 1"):
        la.compose(padded, la.inverse(la.make_naive_tensor_descriptor_packed((2, 2))))
