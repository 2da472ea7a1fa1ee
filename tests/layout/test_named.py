import itertools

import pytest

import layoutalg as la
from tests.reference import build_descriptor, load

packed = la.make_naive_tensor_descriptor_packed
through = la.make_pass_through_transform


def staged(d, *rows):
    return la.transform_tensor_descriptor(d, *zip(*rows))


def im2col(n, h, w, c, stride=1):
    image = packed((n, h, w, c), vector_length=8).named("n", "h", "w", "c")
    return (
        image.pad(h=(1, 1), w=(1, 1))
        .embed(h={"y": (3, 1), "ho": (None, stride)}, w={"x": (3, 1), "wo": (None, stride)})
        .merge(m="n ho wo", k="y x c")
    )


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("sizes", [(2, 5, 6, 8), tuple(map(la.runtime, (2, 5, 6, 8))), la.symbols("N H W C")])
def test_im2col_is_exactly_what_cks_calls_build(sizes, stride):
    n, h, w, c = sizes
    ho, wo = (h - 1) // stride + 1, (w - 1) // stride + 1
    d = staged(
        packed(sizes, vector_length=8),
        (through(n), [0], [0]),
        (la.make_pad_transform(h, 1, 1), [1], [1]),
        (la.make_pad_transform(w, 1, 1), [2], [2]),
        (through(c), [3], [3]),
    )
    d = staged(
        d,
        (through(n), [0], [0]),
        (la.make_embed_transform((3, ho), (1, stride)), [1], [1, 2]),
        (la.make_embed_transform((3, wo), (1, stride)), [2], [3, 4]),
        (through(c), [3], [5]),
    )
    d = staged(
        d,
        (la.make_merge_transform((n, ho, wo)), [0, 2, 4], [0]),
        (la.make_merge_transform((3, 3, c)), [1, 3, 5], [1]),
    )
    named = im2col(*sizes, stride)
    assert named == d
    assert hash(named) == hash(d)
    assert named.top_names == ("m", "k")
    assert {"n", "h", "w", "c", "y", "x", "ho", "wo"} < set(named.names.values())


BASE = packed((4, 6, 8), vector_length=8).named("a", "b", "c")
A, B, C = (through(4), [0]), (through(6), [1]), (through(8), [2])


@pytest.mark.parametrize(
    ("method", "arguments", "names", "rows"),
    [
        ("left_pad", {"b": 2}, "abc", [(*A, [0]), (la.make_left_pad_transform(6, 2), [1], [1]), (*C, [2])]),
        ("right_pad", {"c": 1}, "abc", [(*A, [0]), (*B, [1]), (la.make_right_pad_transform(8, 1), [2], [2])]),
        (
            "slice",
            {"a": (1, None)},
            "abc",
            [(la.make_slice_transform(4, 1, 4), [0], [0]), (*B, [1]), (*C, [2])],
        ),
        ("freeze", {"b": 5}, "ac", [(*A, [0]), (la.make_freeze_transform(5), [1], []), (*C, [1])]),
        (
            "unmerge",
            {"b": {"p": None, "q": 2}},
            "apqc",
            [(*A, [0]), (la.make_unmerge_transform((3, 2)), [1], [1, 2]), (*C, [3])],
        ),
        ("merge", {"z": "c, a"}, "zb", [(la.make_merge_transform((8, 4)), [2, 0], [0]), (*B, [1])]),
        (
            "merge_v3",
            {"q": ["b", "c"], "p": "a"},
            "qp",
            [
                (la.make_merge_transform_v3_division_mod((6, 8)), [1, 2], [0]),
                (la.make_merge_transform_v3_division_mod((4,)), [0], [1]),
            ],
        ),
        (
            "xor",
            {"row": "c", "column": "a"},
            "abc",
            [(la.make_xor_transform((8, 4)), [2, 0], [2, 0]), (*B, [1])],
        ),
        ("reorder", {"names": "c a b"}, "cab", [(*C, [0]), (*A, [1]), (*B, [2])]),
    ],
)
def test_each_method_is_one_stage(method, arguments, names, rows):
    d = getattr(BASE, method)(**arguments)
    assert d == staged(BASE, *rows)
    assert d.top_names == tuple(names)


def test_assumptions_and_odd_names_are_kept():
    d = packed((la.symbols("M"), 8)).assuming("M % 4 == 0").named("self", "k <&>")
    split = d.unmerge(**{"self": {"a b": None, "c": 4}}).merge(z=["c", "k <&>"])
    assert split.top_names == ("a b", "z")
    assert split.assumptions == d.assumptions
    assert split.subs({"M": 12}).get_lengths() == (3, 32)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: BASE.pad(z=(1, 1)), "no dimension 'z'; the dimensions are a, b, c"),
        (lambda: BASE.freeze(z=0), "no dimension 'z'"),
        (lambda: BASE.pad(), "at least one argument"),
        (lambda: BASE.pad(a=1), r"pad\(a=...\), a pair \(left, right\)"),
        (lambda: BASE.merge(p="a b", q="b c"), "uses 'b' twice"),
        (lambda: BASE.merge(p="a a"), "uses 'a' twice"),
        (lambda: BASE.merge(c="a b"), "two dimensions called 'c'"),
        (lambda: BASE.merge(p=(0, 1)), "must be names"),
        (lambda: BASE.merge(p=""), "must be names"),
        (lambda: BASE.xor("a", "a"), "uses 'a' twice"),
        (lambda: BASE.unmerge(b={"p": None, "q": 4}), "6 is not a multiple of 4"),
        (lambda: BASE.unmerge(b={"p": None, "q": None}), "only one can be found"),
        (lambda: BASE.unmerge(b=(3, 2)), "must be a dict"),
        (lambda: BASE.embed(a={"p": (5, 1), "q": (None, 1)}), "no length of q"),
        (lambda: BASE.embed(a={"p": (None, 0)}), "no length of p"),
        (lambda: BASE.embed(a={"p": 3}), "length, coefficient"),
        (lambda: BASE.reorder("a b"), "each of a, b, c once"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(la.LayoutError, match=message):
        build()


def test_the_formula_reads_in_the_given_names():
    assert im2col(*la.symbols("N H W C")).formula().splitlines() == [
        "y = (k // C) // 3;  x = (k // C) % 3;  c = k % C",
        "n = (m // W) // H;  ho = (m // W) % H;  wo = m % W",
        "w = wo + x - 1",
        "h = ho + y - 1",
        "offset = C*H*W*n + C*W*h + C*w + c",
        "valid = 0 <= h < H and 0 <= w < W",
    ]


def test_a_dimension_named_like_a_size_gets_its_own_variable():
    formula = packed(la.symbols("M K")).named("M", "K").formula()
    assert formula.splitlines()[1:] == ["# K_ is the index along K", "offset = K*M_ + K_"]


def assert_formula_computes(d):
    code = compile(d.formula(), "formula", "exec")
    offsets, valid = d.offsets(), d.valid_mask()
    every = max(offsets.size // 40, 1)
    for index in itertools.islice(itertools.product(*map(range, offsets.shape)), 0, None, every):
        values = dict(zip(d.top_names, index))
        exec(code, values)
        assert (values["offset"], values.get("valid", True)) == (offsets[index], valid[index]), d.formula()


def test_formulas_run_as_python_and_give_the_offsets():
    cases = [build_descriptor(case) for case in load("descriptors")]
    small = [d for d in cases if 0 < d.element_space_size < 10**6]
    assert len(small) > 100
    gather = staged(packed((5,)), (la.make_indexing_transform(3, (4, 0, 2)), [0], [0]))
    swizzle = BASE.right_pad(c=3).xor("a", "c").left_pad(a=1).merge(a="b a").pad(a=(1, 2))
    for d in [*small, gather, swizzle, im2col(2, 3, 4, 2, stride=2)]:
        assert_formula_computes(d)


GEMM = {"m": {"m0": 2, "m1": 4, "m2": 16}, "k": {"k0": 4, "k1": 8}}


def test_named_factors_give_cks_own_encoding():
    case = next(case for case in load("policies") if case["id"] == "gemm_v1.MakeADramTileDistribution.1")
    t = la.make_named_tile_distribution(GEMM, warp="m1", lane="m2 k0", replicas={"r": 1})
    assert t == la.make_static_tile_distribution(la.TileDistributionEncoding(**case["encoding"]))
    assert t.x_names == ("m", "k")
    assert t.adaptor.top_names == ("warp", "lane", "m0", "k1")


def test_named_factors_can_spell_every_reference_encoding_for_threads():
    encodings = [la.TileDistributionEncoding(**case["encoding"]) for case in load("distributions")]
    for e in (e for e in encodings if len(e.ps) in (1, 2)):
        groups = [
            {f"f{major}_{minor}": n for minor, n in enumerate(g)} for major, g in enumerate((e.rs, *e.hs))
        ]
        *ps, ys = ([f"f{major}_{minor}" for major, minor in named] for named in (*e.ps, e.ys))
        tile = {f"x{x}": group for x, group in enumerate(groups[1:])}
        holders = dict(zip(("lane", "warp"), reversed(ps)))
        t = la.make_named_tile_distribution(tile, **holders, registers=ys, replicas=groups[0])
        assert t.encoding == e


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lane": "m3"}, "lane names 'm3', but the factors are m0, m1, m2, k0, k1"),
        ({"lane": "m0", "replicas": {"k0": 2}}, "two factors are called 'k0'"),
        ({"lane": "m0", "replicas": {"r": 2}, "registers": "r"}, "only warp and lane can replicate"),
        ({"lane": "m0 m1 m2 k0 k1"}, "no factor is left"),
        ({"lane": "m0", "replicas": 2}, "replicas must be a dict"),
    ],
)
def test_mistakes_in_factors_are_named(arguments, message):
    with pytest.raises(la.LayoutError, match=message):
        la.make_named_tile_distribution(GEMM, **arguments)
