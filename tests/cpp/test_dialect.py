"""Which CK's rules a layout from C++ carries."""

import pytest

import layoutalg as la
from layoutalg import cpp
from tests.support.ck import ck_include
from tests.support.cpp import CASES, only

SWIZZLED = (CASES / "dialect.hpp", "MakeSwizzledDescriptor")
FACTORY = """namespace ck_tile {
template <typename... Ts, index_t Promised = -1>
constexpr auto make_naive_tensor_descriptor_packed(const tuple<Ts...>& sizes, number<Promised> = {})
{
    return tensor_descriptor<void, void, void, void, void, sequence<-1, -1, CLAIM>, void>{};
}
}"""
PRINTED = """tensor_descriptor{tensor_adaptor{
transforms: [tuple<unmerge{up_lengths_: tuple<4, 8>, up_lengths_scan_: tuple<8, 1>}>],
LowerDimensionHiddenIds: [tuple<sequence<0>>], UpperDimensionHiddenIds: [tuple<sequence<1, 2>>],
BottomDimensionHiddenIds: [sequence<0>], TopDimensionHiddenIds: [sequence<1, 2>]}
element_space_size_: 32,
guaranteed_vector_lengths: sequence<-1, -1, CLAIM>, guaranteed_vector_strides: sequence<1, -1, 1>}}"""


def test_the_headers_decide_unless_a_dialect_is_given():
    newer = cpp.read_function(*SWIZZLED, include_dirs=[ck_include()], target="gfx950", compiler="none")
    assert (newer.dialect, newer.target, la.check(newer).status.value) == ("develop", "gfx950", "refuted")
    assert la.check(
        cpp.read_function(*SWIZZLED, include_dirs=[ck_include()], dialect="2024", compiler="none")
    )
    assert cpp.read_function(*SWIZZLED).dialect == "2024"


@pytest.mark.parametrize(
    ("claim", "dialect"),
    [("Promised", "2024"), ("min(Ts::value...)", "develop"), ("unheard_of()", "develop")],
)
def test_it_is_what_the_headers_do_that_counts(tmp_path, claim, dialect):
    (tmp_path / "ck_tile" / "core").mkdir(parents=True)
    factory = FACTORY.replace("CLAIM", claim)
    (tmp_path / "ck_tile" / "core" / "any_name.hpp").write_text(factory)
    assert cpp.read_function(*SWIZZLED, include_dirs=[tmp_path]).dialect == dialect


def test_old_ck_keeps_its_rules_in_a_newer_checkout():
    text = "auto d = ck::make_naive_tensor_descriptor_packed(ck::make_tuple(ck::Number<8>{}));"
    assert only(text, include_dirs=[ck_include()]).dialect == "2024"


@pytest.mark.parametrize("dialect", ["2024", "develop"])
@pytest.mark.parametrize("claim", [-1, 8])
def test_printed_text_has_the_claim_that_it_shows(claim, dialect):
    d = only(PRINTED.replace("CLAIM", str(claim)), dialect=dialect)
    assert d.get_top_dimension_safe_vector_length_strides()[0][-1] == claim
