"""Bare encodings, loose statements, odd messages and print() output.

What a real clang says is read in tests/cli/test_diff_messages.py.
"""
# ruff: noqa: E501 (a case reads best on one line)

import pytest

import layoutalg as la
from layoutalg import LayoutError, cpp, verify
from tests.support.cpp import only, probe

LISTS = "sequence<1>, tuple<sequence<2, 32>, sequence<2, 8>>, tuple<sequence<1, 2>>, tuple<sequence<1, 0>>, sequence<1, 2>, sequence<0, 1>"
ENCODING = f"tile_distribution_encoding<{LISTS}>"
QUALIFIED = "ck_tile::" + ENCODING.replace("sequence", "ck_tile::sequence").replace("tuple", "ck_tile::tuple")
DISTRIBUTION = la.make_static_tile_distribution(
    la.TileDistributionEncoding([1], [[2, 32], [2, 8]], [[1, 2]], [[1, 0]], [1, 2], [0, 1])
)
PRINTED = """tile_distribution_encoding{NDimX: 2, NDimP: 1, NDimY: 2, rs_lengths_: sequence<1>,
hs_lengthss_: tuple<sequence<2, 32>, sequence<2, 8>>, ps_to_rhss_major_: tuple<sequence<1, 2>>,
ps_to_rhss_minor_: tuple<sequence<1, 0>>, ys_to_rhs_major_: sequence<1, 2>, ys_to_rhs_minor_: sequence<0, 1>, }"""
DESCRIPTOR = la.transform_tensor_descriptor(
    la.make_naive_tensor_descriptor((4, 8), (9, 1), 8, 1),
    [la.make_pad_transform(4, 1, 2), la.make_unmerge_transform((2, 4))],
    [(0,), (1,)],
    [(2,), (0, 1)],
)
IDS = "tuple<sequence<0>, sequence<1>, sequence<2>>, tuple<sequence<1, 2>, sequence<3>, sequence<4, 5>>, sequence<4, 5, 3>"
DESCRIPTOR_TYPE = f"""const ck_tile::tensor_descriptor<ck_tile::tuple<
    ck_tile::embed<ck_tile::tuple<ck_tile::constant<4>, ck_tile::constant<8>>, tuple<constant<9>, constant<1>>, false>,
    pad<constant<4>, constant<1>, constant<2>>, unmerge<tuple<constant<2>, constant<4>>, false>>, {IDS},
    ck_tile::constant<35L>, sequence<-1, -1, 8, -1, -1, -1>, sequence<-1, -1, 1, -1, -1, -1>>"""
PRINTED_DESCRIPTOR = """tensor_descriptor{
tensor_adaptor{
    transforms: [tuple<embed{up_lengths_: tuple<4, 8>, coefficients_: tuple<9, 1>}, pad{up_lengths_: tuple<7>,
left_pad_length_: 1, right_pad_length_: 2}, unmerge{up_lengths_: tuple<2, 4>, up_lengths_scan_: tuple<4, 1>}>],
    LowerDimensionHiddenIds: [tuple<sequence<0>, sequence<1>, sequence<2>>],
    UpperDimensionHiddenIds: [tuple<sequence<1, 2>, sequence<3>, sequence<4, 5>>],
    BottomDimensionHiddenIds: [sequence<0>],
    TopDimensionHiddenIds: [sequence<4, 5, 3>]
}
element_space_size_: 35,
guaranteed_vector_lengths: sequence<-1, -1, 8, -1, -1, -1>,
guaranteed_vector_strides: sequence<-1, -1, 1, -1, -1, -1>}
}"""


def message(kind):
    return (
        f"/src/a.hpp:12:5: error: no member named 'x' in '{kind}'\n   12 |   {ENCODING.replace('32', 'M')}\n"
    )


@pytest.mark.parametrize(
    "text",
    [
        ENCODING,
        ENCODING + "{}",
        QUALIFIED + "{};",
        f"return make_static_tile_distribution({ENCODING}{{}});",
        f"using E = {ENCODING}",
        f"'{QUALIFIED}'",
        message(f"E' (aka '{ENCODING}')")
        + "a.hpp:3:1: note: for 'tile_distribution_encoding<Rs, Hs, A, B, C, D>'",
        message(f"{ENCODING.replace('32', '64 / 2')}' (aka '{ENCODING}')"),
        f"no known conversion from '{QUALIFIED}' to 'int'",
        PRINTED,
        f"block 0 says: tile_distribution{{tile_distribution_encoding: {PRINTED}, ys_to_d_: {PRINTED_DESCRIPTOR}}}",
    ],
)
def test_an_encoding_in_every_form(text):
    assert only(text) == DISTRIBUTION


@pytest.mark.parametrize("text", [DESCRIPTOR_TYPE, PRINTED_DESCRIPTOR])
def test_a_descriptor_as_ck_stores_it(text):
    assert only(text) == DESCRIPTOR


def test_an_old_ck_type():
    lengths = "ck::Tuple<ck::integral_constant<int, 8>, ck::integral_constant<int, 4>>"
    d = only(
        f"'ck::TensorDescriptor<ck::Tuple<ck::UnMerge<{lengths}, false>, ck::Xor<{lengths}, false>>, "
        "Tuple<Sequence<0>, Sequence<1, 2>>, Tuple<Sequence<1, 2>, Sequence<3, 4>>, Sequence<3, 4>, "
        "ck::integral_constant<long, 32>>'"
    )
    assert d.get_transforms() == (la.make_unmerge_transform((8, 4)), la.make_xor_transform((8, 4), False))


def test_run_time_sizes_in_a_type_are_symbols_that_fit_together():
    text = DESCRIPTOR_TYPE.replace("ck_tile::constant<4>", "int").replace("pad<constant<4>", "pad<int")
    d = only(text.replace("ck_tile::constant<35L>", "long"))
    assert verify.padding_valid(d)
    assert verify.equivalent(d.subs({"length1": 4}), DESCRIPTOR)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (message(ENCODING[:60]), "cut short"),
        (PRINTED_DESCRIPTOR.replace("35", "36"), "element space has size 36"),
        (PRINTED_DESCRIPTOR.replace("4, 5, 3", "4, 5, 2"), "do not fit"),
        (PRINTED_DESCRIPTOR.replace("pad{", "functor{"), "functor is not supported"),
        (ENCODING.replace("sequence<0, 1>", "sequence<0, 7>"), "<text>:1: .*minor 7"),
        (
            f"auto d = {probe(1)};\nauto e = MakeOtherDescriptor(d);",
            "<text>:2: .*MakeOtherDescriptor is not declared",
        ),
        (f"auto d = {probe(1)};\nauto e = Policy::MakeOtherDescriptor();", "add -D Policy=TYPE"),
        (f"auto d = {probe(1)};\nusing E = {ENCODING.replace('32', 'kM')};", "add -D kM=INT"),
        (
            f"auto d = {probe(1)};\nnamespace n {{ auto e = Policy::MakeOtherDescriptor(); }}",
            "add -D Policy=TYPE",
        ),
        ("int x = 3;", "holds no descriptor"),
    ],
)
def test_what_cannot_be_rebuilt_is_refused(text, complaint):
    with pytest.raises(LayoutError, match=complaint):
        cpp.read(text)


@pytest.mark.parametrize("quotes", ["''", "\u2018\u2019"])
def test_a_type_that_gcc_garbled_is_not_passed_over(quotes):
    failure = "sequence<{}nontype_argument_pack{} not supported by dump_expr<expression error>>"
    garbled = ENCODING.replace("sequence<2, 32>", failure.format(*quotes))
    with pytest.raises(LayoutError, match="GCC failed to print"):
        cpp.read(message(ENCODING) + message(garbled))


def test_statements_give_each_named_layout():
    layouts = cpp.read(
        f"""/* error: only a comment */
        index_t n = 2;
        n *= 3;
        const auto first = {probe("n")};
        if constexpr(sizeof(half_t) == 2) {{ const auto second = {probe("n + 1")}; }}
        const auto view = make_naive_tensor_view<address_space_enum::global>(
            static_cast<const half_t*>(kargs.data), make_tuple(n), make_tuple(2), number<1>{{}});"""
    )
    assert {name: d.offsets()[-1] for name, d in layouts.items()} == {"first": 6, "second": 7, "view": 10}


def test_the_layouts_inside_a_function_that_returns_none():
    assert list(cpp.read(f"int main() {{ auto d = {probe(1)}; std::cout << 1; return 0; }}")) == ["main::d"]
