import contextlib
import itertools
import math

import pytest
import tensor_layouts as oracle
from hypothesis import assume, given, settings

import layoutalg as la
from tests.reference import load
from tests.support import chains


def nest(rng, leaves, depth=0):
    """Some (size, stride) pairs as a shape and a stride, nested at random."""
    if len(leaves) == 1:
        return leaves[0]
    cuts = sorted(rng.sample(range(1, len(leaves)), rng.randint(1, len(leaves) - 1)))
    return tuple(zip(*(nest(rng, leaves[a:b], depth + 1) for a, b in zip([0, *cuts], [*cuts, len(leaves)]))))


def random_layout(rng, most=4, is_injective=False):
    sizes = [rng.choice([1, 2, 2, 3, 4, 4, 6]) for _ in range(rng.randint(1, most))]
    leaves, stride = [], 1
    for size in sizes:
        stride *= rng.choice([1, 1, 1, 2])
        leaves.append((size, stride if is_injective or rng.random() < 0.7 else rng.randint(0, 9)))
        stride *= size
    rng.shuffle(leaves)
    return oracle.Layout(*nest(rng, leaves))


def values(d):
    """As a function of one index, in CuTe's order."""
    return d.offsets().ravel(order="F").tolist()


def assert_agrees(d, expected):
    assert values(d) == [expected(i) for i in range(oracle.size(expected))]


def assert_agrees_by_mode(d, expected):
    assert_agrees(d, expected)
    assert d.lengths == tuple(oracle.size(oracle.mode(expected, i)) for i in range(oracle.rank(expected)))


@given(chains.randoms)
def test_text_means_what_it_means_to_cute_and_comes_back_the_same(rng):
    layout = random_layout(rng)
    d = la.from_cute(str(layout))
    assert_agrees_by_mode(d, layout)
    assert la.to_cute(d) == str(layout).replace(" ", "")


@given(chains.randoms)
def test_swizzles(rng):
    bits = rng.randint(1, 3)
    swizzle = bits, rng.randint(0, 2), rng.choice([1, -1]) * rng.randint(bits, 4)
    layout = random_layout(rng)
    swizzled = oracle.compose(oracle.Swizzle(*swizzle), layout)
    d = la.from_cute(str(swizzled))
    assert_agrees(d, swizzled)
    assert la.to_cute(d) == "Sw<{},{},{}> o ".format(*swizzle) + str(layout).replace(" ", "")


@given(chains.randoms)
@settings(max_examples=3 * settings().max_examples)
def test_whatever_to_cute_accepts_comes_back_equivalent(rng):
    d = chains.random_chain(rng, rng.choice([chains.ANY, chains.STRIDED, chains.STRIDED]))
    try:
        back = la.from_cute(la.to_cute(d))
    except la.LayoutError as error:
        assert "CuTe cannot express" in str(error)
    else:
        assert (back.lengths, chains.table(back)) == (d.lengths, chains.table(d))


@given(chains.randoms)
def test_the_symbolic_round_trip(rng):
    d = chains.random_symbolic_chain(rng)
    try:
        back = la.from_cute(la.to_cute(d))
    except la.LayoutError as error:
        assert "CuTe cannot express" in str(error)
        return
    for sizes in chains.some_sizes(rng):
        assert chains.table(chains.at(back, sizes)) == chains.table(chains.at(d, sizes))


@given(chains.randoms)
def test_coalesce(rng):
    layout = random_layout(rng)
    assert la.to_cute(la.coalesce(str(layout))) == str(oracle.coalesce(layout)).replace(" ", "")
    assert_agrees_by_mode(la.coalesce(str(layout), by_mode=True), layout)


@given(chains.randoms)
def test_complement(rng):
    layout, size = random_layout(rng, is_injective=True), rng.randint(1, 200)
    gaps = la.complement(str(layout), size)
    assert_agrees(gaps, oracle.complement(layout, size))
    assert_agrees(la.complement(str(layout)), oracle.complement(layout))
    covered = sorted(map(sum, itertools.product(values(la.from_cute(str(layout))), values(gaps))))
    assert covered == list(range(len(covered))) and len(covered) >= size


@given(chains.randoms)
@settings(max_examples=2 * settings().max_examples)
def test_logical_divide(rng):
    layout, tile = random_layout(rng), random_layout(rng, 2, is_injective=True)
    try:
        ours = la.logical_divide(str(layout), str(tile))
    except la.LayoutError:
        assume(False)
    size = oracle.size(layout)
    both = oracle.Layout(tile, oracle.complement(tile, size))
    assert all(value == layout(both(i)) for i, value in enumerate(values(ours)) if both(i) < size)
    if oracle.size(both) == size:
        with contextlib.suppress(oracle.LayoutError):  # it refuses a few that are well defined
            assert_agrees_by_mode(ours, oracle.logical_divide(layout, tile))


@given(chains.randoms)
def test_logical_divide_by_mode(rng):
    lengths = [rng.choice([4, 6, 8, 12]) for _ in range(3)]
    layout = oracle.Layout(tuple(lengths), tuple(rng.randint(1, 50) for _ in lengths))
    tiles = tuple(chains.factors(rng, length)[0] for length in lengths[: rng.randint(2, 3)])
    assert_agrees_by_mode(la.logical_divide(str(layout), tiles), oracle.logical_divide(layout, tiles))


@given(chains.randoms)
def test_logical_product(rng):
    layout, repeats = random_layout(rng, 3, is_injective=True), random_layout(rng, 2, is_injective=True)
    try:
        ours = la.logical_product(str(layout), str(repeats))
    except la.LayoutError:
        assume(False)
    assert_agrees_by_mode(ours, oracle.logical_product(layout, repeats))


@given(chains.randoms)
def test_compose_reads_one_index_as_cute_does(rng):
    outer, inner = random_layout(rng), random_layout(rng, 2)
    assume(oracle.cosize(inner) <= oracle.size(outer))
    composed = la.compose(la.from_cute(str(outer)), la.from_cute(str(inner)))
    assert values(composed) == [outer(inner(i)) for i in range(oracle.size(inner))]


def test_symbolic_operations():
    assert la.to_cute(la.coalesce("(M,N,K):(1,M,M*N)")) == "K*M*N:1"
    assert la.to_cute(la.complement("M:K", la.symbols("M") * la.symbols("K") * 3)) == "(K,3):(1,K*M)"
    assert la.to_cute(la.logical_product("(2,M):(M,1)", "N:1")) == "((2,M),N):((M,1),2*M)"
    assert la.to_cute(la.logical_divide("(4*M,N):(N,1)", (4, None))) == "((4,M),N):((N,4*N),1)"
    assert la.to_cute(la.from_cute("Sw<3,3,3> o (M,64):(64,1)")) == "Sw<3,3,3> o (M,64):(64,1)"


@pytest.mark.parametrize(
    ("operation", "layout", "argument", "condition"),
    [
        (la.logical_divide, "N:1", 4, "N % 4 == 0"),
        (la.logical_divide, "(N,8):(8,1)", 4, "N % 4 == 0"),
        (la.complement, "(4,2):(1,N)", None, "N % 4 == 0"),
    ],
)
def test_a_missing_divisibility_is_named_and_then_suffices(operation, layout, argument, condition):
    with pytest.raises(la.LayoutError, match=f'assume="{condition}"'):
        operation(layout, argument)
    symbolic = operation(la.from_cute(layout).assuming(condition), argument)
    for n in (4, 8, 20):
        assert values(symbolic.subs({"N": n})) == values(operation(layout.replace("N", str(n)), argument))


def test_an_assumption_may_relate_two_arguments():
    tiled = la.logical_divide("M:1", la.symbols("T"), assume="M % T == 0")
    assert la.to_cute(tiled) == "(T,M // T):(1,T)"
    with pytest.raises(la.LayoutError, match="breaks the assumption"):
        tiled.subs({"M": 10, "T": 4})


def xored(rows, width):
    d = la.make_naive_tensor_descriptor_packed((rows, width, 8)).named("row", "chunk", "k")
    stage = [la.make_xor_transform((rows, width)), la.make_pass_through_transform(8)]
    return la.transform_tensor_descriptor(d, stage, [(0, 1), (2,)], [(0, 1), (2,)])


def test_cks_xor_is_a_swizzle_at_any_size():
    assert la.to_cute(xored(64, 8)) == "Sw<3,3,3> o (64,8,8):(64,8,1)"
    assert la.to_cute(xored(2**30, 8)) == f"Sw<3,3,3> o ({2**30},8,8):(64,8,1)"
    assert la.to_cute(xored(la.symbols("M"), 8)) == "Sw<3,3,3> o (M,8,8):(64,8,1)"


def test_what_cute_cannot_express_is_named():
    row = la.make_naive_tensor_descriptor_packed((6,))
    for transform, reason in [
        (la.make_pad_transform(6, 1, 1), "no mask"),
        (la.make_slice_transform(6, 1, 4), "starts at offset 0"),
        (la.make_indexing_transform(3, (0, 5, 1)), "indexing transform"),
    ]:
        with pytest.raises(la.LayoutError, match=f"CuTe cannot express.*{reason}"):
            la.to_cute(la.transform_tensor_descriptor(row, [transform], [(0,)], [(0,)]))
    with pytest.raises(la.LayoutError, match=r"CuTe cannot express.*xor"):
        la.to_cute(xored(6, 6))
    with pytest.raises(la.LayoutError, match="swizzled"):
        la.complement(xored(8, 8))
    with pytest.raises(la.LayoutError, match="must step past"):
        la.complement("(4,4):(1,2)")


def holdings(t):
    lengths = (math.prod(t.encoding.p_lengths), math.prod(t.encoding.y_lengths))
    return lengths, list(chains.table(t.adaptor).values())


def test_a_thread_value_layout_of_cutes_own():
    text = "((4,8),(2,2)):((32,1),(16,8))"  # the accumulator of NVIDIA's 16x8 MMA
    t = la.from_cute(text, tile=(16, 8), wave_size=32)
    layout = oracle.Layout(((4, 8), (2, 2)), ((32, 1), (16, 8)))
    assert holdings(t)[1] == [
        divmod(layout(lane, value), 16)[::-1] for lane in range(32) for value in range(4)
    ]
    assert la.to_cute(t) == text


def test_distributions_come_back_from_thread_value_layouts():
    encodings = [la.TileDistributionEncoding(**case["encoding"]) for case in load("distributions")]
    small = [e for e in encodings if math.prod((*e.p_lengths, *e.y_lengths)) <= 2048][:30]
    for t in map(la.make_static_tile_distribution, small):
        back = la.from_cute(la.to_cute(t), tile=t.get_lengths(), wave_size=t.encoding.p_lengths[-1])
        assert holdings(back) == holdings(t)


def test_a_thread_mode_may_cross_dimensions_and_waves():
    t = la.from_cute("(256,V):(V,1)", tile=(la.symbols("V") * 8, 32))
    assert t.encoding.p_lengths == (4, 64)
    assert holdings(t.subs({"V": 2}))[1] == [divmod(position, 16)[::-1] for position in range(512)]


@pytest.mark.parametrize(
    "text", ["(_4,_8):(_8,_1)", " (4, 8) : (8, 1)\r\n", "\ufeff(4,8,):(8,1,)", "Sw<0,4,3> o _0 o (4,8):(8,1)"]
)
def test_spellings(text):
    assert la.to_cute(la.from_cute(text)) == "(4,8):(8,1)"


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("(4,8)", {}, "shape:stride"),
        ("", {}, "shape:stride"),
        ("(4,8):(1,(2,2))", {}, "nested alike"),
        ("(4,8:(1,4)", {}, "brackets"),
        ("(4,0):(1,4)", {}, "at least 1"),
        ("4:1.5", {}, "expected an integer"),
        ("4:exit()", {}, "expected an integer"),
        ("Sw<3,0,2> o 64:1", {}, "at least B"),
        ("Sw<1,0,2> o 3 o 64:1", {}, "offset 0"),
        ("(" * 99 + "2" + ")" * 99 + ":" + "(" * 99 + "1" + ")" * 99, {}, "nesting"),
        (4, {}, "takes text"),
        ("8:1", {"tile": (8,)}, "two modes"),
        ("(4,2):(1,8)", {"tile": (16,)}, "misses part"),
        ("(4,2):(1,1)", {"tile": (4,)}, "overlaps"),
        ("(4,2):(1,0)", {"tile": (4,)}, "only threads replicate"),
        ("(3,2):(1,3)", {"tile": (2, 3)}, "must divide"),
    ],
)
def test_bad_text(text, options, reason):
    with pytest.raises(la.LayoutError, match=reason):
        la.from_cute(text, **options)
