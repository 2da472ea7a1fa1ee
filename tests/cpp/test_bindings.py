"""-D, run-time values, and what reading reports besides the layout."""
# ruff: noqa: E501 (a case reads best on one line)

import itertools
import re

import pytest

import layoutalg as la
from layoutalg import LayoutError, cpp
from layoutalg.cpp.handwritten.reader import Reader
from layoutalg.expr.evaluate import Evaluator
from tests.support.cpp import INCLUDE, PROBLEM, TILE_POLICY, only, probe, value_of


def load(defines):
    return cpp.read_function(TILE_POLICY, "TilePolicy::MakeLoadDistribution", defines)


def readings(text, defines=(), function=None):
    return Reader(text, "f.hpp", [], "gfx942").read(dict(defines), function)


def test_a_policy_function():
    assert load(PROBLEM).encoding.hs == ((4, 2, 16), (4, 8))


@pytest.mark.parametrize(
    "defines",
    [
        {"DataType": "half_t", "kM": "128", "Shape::kK": 32, "kBlockSize": "4 * 64"},
        {"Vector": 8, "LanesPerRow": 4, "Waves": 4, "Repeats": 2},
        PROBLEM | {"Problem::DataType": "float", "MakeLoadDistribution::Vector": 8},
    ],
)
def test_short_paths_and_locals(defines):
    assert load(defines) == load(PROBLEM)


def test_a_local_that_is_set_stays_a_number():
    d = cpp.read_function(TILE_POLICY, "MakeLdsDescriptor", {"Rows": 16, "Vector": 8, "Vectors": 4})
    assert d.get_lengths() == (16, 32) and d.is_static()


def test_a_local_of_the_checked_function_is_not_set_in_its_siblings():
    text = f"""struct S {{ static constexpr int g() {{ constexpr int k = 5; return k; }}
        static constexpr auto f() {{ constexpr int k = 1; return {probe("k * 100 + g()")}; }} }};"""
    assert readings(text, {"k": 2}, "f")[0].layout.base_offset == 205
    assert readings(text, {"g::k": 7}, "f")[0].layout.base_offset == 107


def test_all_missing_bindings_are_listed_at_once():
    with pytest.raises(LayoutError) as error:
        load({})
    flags = dict(re.findall(r"-D (\S+)=(\S+)", str(error.value)))
    assert flags == {name: "TYPE" if name.endswith("Type") else "INT" for name in PROBLEM}


def test_bindings_behind_an_open_branch_are_listed_too():
    with pytest.raises(LayoutError, match=r"add -D Problem::kOrder=INT\n.*also -D Problem::kColumns=INT"):
        cpp.read_function("policy.hpp", "MakeBankDescriptor", {}, [INCLUDE])


def test_an_assertion_is_never_skipped_for_want_of_a_binding():
    with pytest.raises(LayoutError, match="add -D kLimit=INT"):
        value_of("1", "static_assert(kLimit > 2);")


@pytest.mark.parametrize(
    ("defines", "message"),
    [
        (PROBLEM | {"Problem::DataType": "half"}, "half is not declared. In C.. it is half_t"),
        (PROBLEM | {"Problem::DataType": "float16"}, "In C.. it is fp16_t"),
        (PROBLEM | {"Problem::DataType": "RowMajor"}, "needs -I and its namespace"),
        (PROBLEM | {"Problem::kBlockSize": "half_t"}, "expected an integer, found half_t"),
        (PROBLEM | {"Problem::kBlockSize": "1 +"}, "-D Problem::kBlockSize"),
        ({"a b!": 1}, "cannot bind"),
    ],
)
def test_bad_bindings(defines, message):
    with pytest.raises(LayoutError, match=message):
        load(defines)


@pytest.mark.parametrize(
    "expression",
    ["sequence<kM < 4 ? 1 : 2, 64>::front()", "sequence<Problem::kM < 4>{}[0]", "P::kM < 32 || P::kN > (64)", "kM < kN && kN > -1"],
)  # fmt: skip
def test_a_bound_name_before_a_less_than_sign_is_no_template(expression):
    assert value_of(expression, defines={"kM": 3, "kN": 5}) == 1


def test_a_short_path_that_could_mean_two():
    with pytest.raises(LayoutError, match="could mean A::k or B::k"):
        value_of("A::k + B::k", defines={"k": 1})


def test_a_specialisation_is_chosen_by_the_primarys_parameter():
    text = f"""template <bool Once> struct P;
        template <> struct P<true> {{ static auto f() {{ return {probe(1)}; }} }};
        template <> struct P<false> {{ static auto f() {{ return {probe(2)}; }} }};
        struct Heir : P<false> {{}};"""
    assert readings(text, {"Once": True}, "P::f")[0].layout.base_offset == 1
    assert readings(text, {}, "Heir::f")[0].layout.base_offset == 2
    assert "-D Once=BOOL" in str(readings(text, {}, "P::f")[0].error)


def test_a_name_that_is_absent_or_ambiguous():
    text = f"struct A {{ auto MakeDesc() {{ return {probe(1)}; }} }}; struct B {{ auto MakeDesc() {{}} }};"
    with pytest.raises(LayoutError, match="name one of A::MakeDesc, B::MakeDesc"):
        readings(text, {}, "MakeDesc")
    with pytest.raises(LayoutError, match="declares no MakeDes; it has MakeDesc"):
        readings(text, {}, "MakeDes")
    with pytest.raises(LayoutError, match="gives no descriptor"):
        readings(text, {}, "B::MakeDesc")[0].require()


def test_an_optional_member_exists_only_if_it_is_bound():
    before = """template <class T, class = void> struct Pad { static constexpr int v = 0; };
        template <class T> struct Pad<T, std::void_t<decltype(T::kPad)>> { static constexpr int v = T::kPad; };"""
    assert value_of("Pad<Problem>::v", before, defines={"Problem::kPad": 4}) == 4
    (reading,) = readings(f"{before}\nauto d = {probe('Pad<Problem>::v')};")
    assert reading.layout.base_offset == 0 and "Problem::kPad" in reading.notes[0].text


def test_only_remainders_on_the_way_to_a_layout_are_reported():
    text = f"""constexpr int used = 36 / 8, unused = 7 / 2, exact = 8 / 2;
        constexpr int up = (36 + 8 - 1) / 8 + integer_divide_ceil(9, 2);
        static_assert(9 / 2 == 4);
        constexpr int f(int n) {{ return n / 3; }}
        auto d = {probe("used + exact + up + f(10)")};"""
    (reading,) = readings(text)
    assert [(note.place.line, note.text) for note in reading.trail] == [
        (1, "36 / 8 = 4 drops a remainder of 4"),
        (4, "n / 3 = 10 / 3 = 3 drops a remainder of 1"),
    ]


PADDED = """auto MakeDesc(const Kargs& kargs) {
    const index_t rows = kargs.lengths[I0];
    return transform_tensor_descriptor(make_naive_tensor_descriptor_packed(make_tuple(rows * kargs.C)),
        make_tuple(make_pad_transform(rows * kargs.C, kargs.pad, kargs.pad * kargs.C)),
        make_tuple(sequence<0>{}), make_tuple(sequence<0>{}));
}"""


def test_run_time_values_become_symbols_and_a_pad_may_be_zero():
    minimums = {name: symbol.minimum for name, symbol in only(PADDED).size_symbols.items()}
    assert minimums == {"kargs.C": 1, "kargs.lengths[0]": 1, "kargs.pad": 0}


def test_a_bound_run_time_value_stays_run_time():
    d = only(PADDED, defines={"C": 4, "kargs.lengths[0]": 3, "kargs.pad": 1})
    assert d.get_lengths() == (17,) and not d.is_static()


@pytest.mark.parametrize("expression", ["number<n>{}", "n > 4 ? 1 : 2", "min(n, 4)", "n & 3"])
def test_what_a_symbol_cannot_follow_needs_a_binding(expression):
    with pytest.raises(LayoutError, match="add -D n=INT"):
        value_of(expression)


@pytest.mark.parametrize(
    "expression",
    ["(a - 5) / b + 1", "(a - b) % 4", "a / (b - 2)", "(a + 7) / 8 * 8 - a", "(a - 3u) / 2", "(a - b) >> 1",
     "integer_divide_ceil(a - 9, b)", "a >= 0 ? a % b : 7", "size_t(a - 4) / 2"],
)  # fmt: skip
def test_symbolic_arithmetic_is_that_of_cpp_wherever_its_assumptions_hold(expression):
    d = only(f"auto d = {probe(expression)};")
    reader = Reader(f"auto d = {probe(expression)};", "f", [], "gfx942")
    compared = 0
    for values in itertools.product((1, 2, 3, 6, 11), repeat=2):
        sizes = dict(zip("ab", values))
        at = Evaluator({symbol: sizes[name] for name, symbol in d.size_symbols.items()})
        if all(at.holds(fact) for fact in d.assumptions):
            assert at(d.base_offset) == reader.read(sizes)[0].require().base_offset
            compared += 1
    assert compared


XOR = """auto d = transform_tensor_descriptor(make_naive_tensor_descriptor_packed(make_tuple({n}<8>{{}}, {n}<4>{{}})),
    make_tuple({xor}(make_tuple({n}<8>{{}}, {n}<4>{{}}))), make_tuple({s}<0, 1>{{}}), make_tuple({s}<0, 1>{{}}));"""


@pytest.mark.parametrize(
    ("number", "sequence", "function", "reduces"),
    [
        ("number", "sequence", "make_xor_transform", True),
        ("number", "sequence", "make_xor_transform<void, false>", False),
        ("Number", "Sequence", "make_xor_transform", False),
        ("Number", "Sequence", "make_xor_with_modulo_transform", True),
        ("Number", "sequence", "ck_tile::make_xor_transform", True),
    ],
)
def test_old_cks_xor_differs(number, sequence, function, reduces):
    d = only(XOR.format(n=number, s=sequence, xor=function))
    assert d.get_transforms()[-1] == la.make_xor_transform((8, 4), reduces)


def test_the_namespace_decides_the_xor_and_mixed_spellings_do_not():
    mixed = XOR.format(n="Number", s="sequence", xor="make_xor_transform")
    assert not only(f"namespace ck {{ {mixed} }}").get_transforms()[-1].apply_modulo
    assert only(f"using namespace ck_tile; {mixed}").get_transforms()[-1].apply_modulo
    with pytest.raises(LayoutError, match="mixes the spellings"):
        only(mixed)


@pytest.mark.parametrize("pattern", ["thread_raked", "warp_raked", "block_raked"])
def test_raked_patterns_without_cks_headers(pattern):
    arguments = f"<256, 64, 32, 8, tile_distribution_pattern::{pattern}>"
    layouts = cpp.read(
        f"""using P = tile_distribution_encoding_pattern_2d{arguments};
        auto plain = P::make_2d_static_tile_distribution();
        auto shuffled = TileDistributionEncodingPattern2D{arguments}::MakeShuffled2DStaticTileDistribution();
        auto sizes = make_naive_tensor_descriptor_packed(make_tuple(P::Y0, P::Y1, P::Y2, P::X0, P::X1));"""
    )
    expected = la.make_raked_tile_distribution(256, 64, 32, 8, pattern)
    assert layouts["plain"] == expected
    assert layouts["shuffled"] == la.make_raked_tile_distribution(256, 64, 32, 8, pattern, shuffled=True)
    assert layouts["sizes"].get_lengths() == sum(expected.encoding.hs, ())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"defines": ["kM=128"]}, "defines must be a dict"),
        ({"include_dirs": "ck/include"}, "include_dirs must be a list"),
        ({"include_dirs": INCLUDE}, "include_dirs must be a list"),
        ({"function": None}, "takes a path and a name"),
    ],
)
def test_arguments_of_the_wrong_kind(arguments, message):
    with pytest.raises(LayoutError, match=message):
        cpp.read_function(**{"header": TILE_POLICY, "function": "MakeLdsDescriptor"} | arguments)
