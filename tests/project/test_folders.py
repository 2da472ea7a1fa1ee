"""A folder, or the files of a commit."""
# ruff: noqa: E501 (a case reads best on one line)

import pytest

from layoutalg.project.folders import outlook
from tests.project.support import NO_LAYOUT, SWEPT, plain, rows

PYTHON = "import layoutalg as la\ntile = la.make_naive_tensor_descriptor((4, 8), (9, 1))\n"


def test_a_folder_is_walked_and_what_has_no_layout_is_passed_over(repository):
    repository.write(
        src__a_hpp=plain(), src__deep__b_cpp=plain(9), src__tags_hpp=NO_LAYOUT, src__tiles_py=PYTHON
    )
    repository.write(src__setup_py="raise SystemExit(9)", src__notes_md="#", **{"src__.git__c_hpp": plain(4)})
    status, out, _ = repository.check("src")
    assert status == 0 and "2 files have no layout" in out and "3 configurations: 3 proved" in out
    repository.write(src__deep__b_cpp=plain(7))
    status, out, _ = repository.check("src")
    assert status == 1 and "REFUTED  src/deep/b.cpp:5: MakeLds: injective" in out
    assert repository.check("src", "--exclude", "src/deep")[0] == 0
    assert repository.check("src/tags.hpp")[0] == 2


def test_a_template_is_unknown_in_a_folder_until_it_has_bindings(repository):
    repository.write(src__policy_hpp=rows("32"))
    assert repository.check("src")[0] == 3
    assert repository.check("src", "-DkM=4", "-DkK=32", "--require", "injective")[0] == 0
    assert repository.check("src", "-DkM=4", "-DkK=32,33", "--require", "injective")[0] == 1
    repository.write(layoutalg_toml=SWEPT.replace("policy", "src/policy"))
    assert repository.check("src")[1].endswith("2 configurations: 1 proved, 1 refuted\n")


def test_a_hook_names_the_templates_that_it_leaves_unchecked(repository):
    repository.write(policy_hpp=rows(), mixed_hpp=rows() + plain(), layout_hpp=NO_LAYOUT)
    status, out, _ = repository.check("--changed", "policy.hpp", "layout.hpp", "mixed.hpp")
    assert status == 0 and "2 templates in policy.hpp and 1 more" in out and "1 proved" in out
    assert repository.check("--changed", "policy.hpp", "-DkM=4")[0] == 3


def test_a_hook_tells_of_the_checks_that_include_a_file(repository):
    repository.write(pitch_hpp="constexpr int kPitch = -1;", other_hpp=NO_LAYOUT, layoutalg_toml=SWEPT)
    repository.write(policy_hpp='#include "pitch.hpp"\n' + rows("kK + kPitch"))
    statuses = [
        repository.check("--changed", each)[0] for each in ("other.hpp", "pitch.hpp", "layoutalg.toml")
    ]
    assert statuses == [0, 1, 1]


@pytest.mark.parametrize(
    ("text", "is_read"),
    [
        (NO_LAYOUT, False),
        (rows(), False),
        ("template <class P> struct S { using T = typename P::T; static auto MakeDescriptor() { return T::f(); } };", False),
        ("template <class P> struct S { static auto f() { return make_naive_tensor_descriptor_packed(x); } };", True),
        ("template <class P = Q> auto f() { return P::MakeDescriptor(); }", True),
        ("using Problem = Q; template <class Problem> auto f() { return Problem::MakeDescriptor(); }", True),
        ("struct S { static constexpr auto shuffled() { return Base::bad(); } };", True),
        ("constexpr auto tile = other();", True),
        ("using E = Warp::AWarpDstrEncoding;", True),
        ("#define TILE(n) auto n = make_naive_tensor_descriptor_packed(x);\nTILE(a)", True),
        ("struct K { void operator()() { auto d = make_naive_tensor_descriptor_packed(x); } };", True),
        ("template <class P> struct K { void operator()() { auto d = make_naive_tensor_descriptor_packed(P::x); } };", False),
        ("template <> auto f<char>() { return make_naive_tensor_descriptor_packed(x); }", True),
        ("PITCHED(Tile, 4)", True),
        ("using A = Enc<2>;", True),
        ("struct Mine : Base<Mine> {};", True),
        ("// auto d = make_naive_tensor_descriptor_packed(x);", False),
    ],
)  # fmt: skip
def test_only_a_file_that_can_give_no_layout_is_left_unread(text, is_read):
    assert outlook(text, ()).is_worth_reading == is_read


def test_each_file_goes_by_its_nearest_project_and_none_is_dropped(repository):
    repository.write(
        top__sub__a_hpp=plain(), top__sub__layoutalg_toml='[[check]]\nfile = "a.hpp"\ntile = "4x4"'
    )
    repository.write(src__good_hpp=plain(), bad_inl=plain(4))
    runs = ["top"], ["--changed", "top"], ["bad.inl", "src"], ["src"]
    assert [repository.check(*each)[0] for each in runs] == [1, 1, 1, 0]


def test_a_hook_knows_the_project_of_its_own_folder(repository, monkeypatch):
    repository.write(policy_hpp=rows("32"), ci__layoutalg_toml=SWEPT.replace("policy", "../policy"))
    monkeypatch.chdir("ci")
    assert repository.check("--changed", "../policy.hpp")[0] == 1


def test_a_hook_does_not_take_a_misspelt_constant_for_a_template(repository):
    repository.write(policy_hpp=plain("kPich"))
    assert repository.check("--changed", "policy.hpp")[0] == 3


def test_layouts_that_are_only_inherited_are_named(repository):
    base = (
        plain(4).replace("constexpr auto", "struct Base { static constexpr auto").replace("}\n}", "} };\n}")
    )
    repository.write(base_hpp=base, src__mine_hpp='#include "../base.hpp"\nstruct Mine : ck_tile::Base {};')
    assert "not checked: the layouts that are inherited in src/mine.hpp" in repository.check("src")[1]


def test_an_error_in_checking_is_not_taken_for_an_absent_layout(repository):
    user = '#include "../lib/factory.hpp"\nconstexpr auto a = ck_tile::tile();\n'
    repository.write(lib__factory_hpp=plain(7, "tile"), src__a_hpp=user)
    status, _, error = repository.check("src", "--require", "injectve")
    assert status == 2 and "injectve" in error
