from collections import defaultdict

import pytest
from hypothesis import given, settings

import layoutalg as la
from tests.support import chains

Encoding = la.TileDistributionEncoding


def held(e, prefix):
    """The elements, in order, of each value of the first `prefix` P dimensions."""
    groups = defaultdict(list)
    for index, x in chains.table(la.make_static_tile_distribution(e).adaptor).items():
        groups[index[:prefix]].append(x)
    return groups


def brute_force(a, b):
    if held(a, 2) == held(b, 2):
        return "identical"
    for kind, prefix in (("registers", 2), ("lanes", 1)):
        if all(set(needed) <= set(held(a, prefix)[owner]) for owner, needed in held(b, prefix).items()):
            return kind
    return "lds"


@given(chains.randoms)
@settings(max_examples=4 * settings().max_examples)
def test_the_kind_is_that_of_brute_force(rng):
    a, b = (
        chains.random_encoding(rng, (4, 4), 2, rng.choice([2, 2, 4]), rng.choice([(), (), (2,)]))
        for _ in "ab"
    )
    for other in (a, b):
        comparison = la.compare_distributions(a, other)
        assert comparison.kind == brute_force(a, other)
        assert (comparison.first_difference is None) == (comparison.kind == "identical")


def tile(m, k, warp, lane, ys):
    majors, minors = ([[c[part] for c in p] for p in (warp, lane)] for part in (0, 1))
    return Encoding((), ((m, 4, 16), (4, k)), majors, minors, *zip(*ys))


@pytest.mark.parametrize(("m", "k"), [(2, 8), (2**20, 2**12), la.symbols("M K")])
def test_each_kind_at_small_huge_and_symbolic_sizes(m, k):
    ys = [(1, 0), (2, 1)]
    base = tile(m, k, [(1, 1)], [(1, 2), (2, 0)], ys)
    others = {
        "identical": base,
        "registers": tile(m, k, [(1, 1)], [(1, 2), (2, 0)], ys[::-1]),
        "lanes": tile(m, k, [(1, 1)], [(2, 0), (1, 2)], ys),
        "lds": tile(m, k, [(2, 0)], [(1, 1), (1, 2)], ys),
    }
    for kind, other in others.items():
        assert la.compare_distributions(base, other).kind == kind


def test_different_factors_for_one_map_are_identical():
    coarse = Encoding((), ((64, 4),), ((1,),), ((0,),), (1,), (1,))
    fine = Encoding((1,), ((8, 8, 2, 2),), ((1, 1),), ((0, 1),), (1, 1), (2, 3))
    assert la.compare_distributions(coarse, fine).kind == "identical"


def test_the_first_difference_and_the_move_are_named():
    ys = [(1, 0), (2, 1)]
    found = la.compare_distributions(
        tile(2, 8, [(1, 1)], [(1, 2), (2, 0)], ys), tile(2, 8, [(2, 0)], [(1, 1), (1, 2)], ys)
    )
    assert found.first_difference == (0, 1, 0)
    assert found.details == (
        "first difference: warp 0 lane 1 slot 0 holds (0, 8) in the first and (1, 0) in the second",
        "warp 0 lane 16 needs (16, 0), which warp 1 lane 0 holds in slot 0",
    )


def test_the_first_difference_in_a_tile_too_large_to_list():
    ys = [(1, 0), (2, 1)]
    a, b = (tile(2**20, 2**12, [(1, 1)], [(1, 2), (2, 0)], order) for order in (ys, ys[::-1]))
    assert la.compare_distributions(a, b).first_difference == (0, 0, 1)


def test_the_first_difference_is_told_at_the_sizes_that_decide_the_kind():
    n = la.symbols("N")  # with N = 1 the two differ only in the order of their registers
    a = Encoding((), ((n, 2), (2,), (2,)), ((1,),), ((1,),), (1, 2, 3), (0, 0, 0))
    b = Encoding((), ((2, n), (2,), (2,)), ((1,),), ((0,),), (1, 3, 2), (1, 0, 0))
    found = la.compare_distributions(a, b)
    assert (found.kind, found.sizes, found.first_difference) == ("lanes", {"N": 2}, (0, 0, 1))


def test_a_warp_distribution_is_in_every_wave():
    each_wave = Encoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,))
    shared_out = Encoding((), ((4, 2, 1),), ((1,), (1,)), ((1,), (0,)), (1,), (2,))
    assert la.compare_distributions(each_wave, shared_out).kind == "registers"
    assert la.compare_distributions(shared_out, each_wave).kind == "lds"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (Encoding((), ((4, 4),), ((1,),), ((0,),), (1,), (1,)), "tiles"),
        (Encoding((), ((2, 4),), ((1,),), ((0,),), (1,), (1,)), "lanes"),
        (
            Encoding((), ((4, 2, 1),), ((1,),), ((0,),), (1,), (2,)),
            r"no thread of the first distribution holds \(1,\)",
        ),
        (la.make_naive_tensor_descriptor_packed((8,)), "must be a distribution"),
    ],
)
def test_what_cannot_be_compared(source, reason):
    with pytest.raises(la.LayoutError, match=reason):
        la.compare_distributions(source, Encoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,)))
