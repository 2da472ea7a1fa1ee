"""`layoutalg check` drops nothing unsaid, and assumes nothing unsaid."""

import json

import pytest

from tests.cli.test_check import GOOD, HEAD, check, write  # noqa: F401 (fixtures)
from tests.support.ck import ck_include
from tests.support.cpp import CASES, probe

# ruff: noqa: F811


def by_hand():
    return "--compiler", "none", "-I", ck_include()


@pytest.fixture
def report(check):
    def run(*arguments):
        status, out, _ = check(*arguments, "--format", "json")
        document = json.loads(out)
        found = [(each["name"], each["status"]) for each in document["reports"]]
        return status, found, document

    return run


def test_functions_and_targets_may_be_repeated(report):
    names = ["--function", "MakeBadDescriptor", "--function", "MakeGoodDescriptor"]
    targets = ["--target", "gfx942", "--target", "gfx1100"]
    status, found, document = report(CASES / "two.hpp", *names, *targets, "--require", "injective")
    assert status == 1 and found == [("MakeBadDescriptor", "refuted"), ("MakeGoodDescriptor", "proved")] * 2
    assert [each["target"] for each in document["reports"]] == ["gfx942", "gfx942", "gfx1100", "gfx1100"]


def test_each_target_of_a_sweep_is_read_anew(check, write):
    path = write("auto d = make_naive_tensor_descriptor_packed(make_tuple(kM, get_warp_size()));", "d.hpp")
    status, out, _ = check(path, "-DkM=2,3", "--target", "gfx942", "--target", "gfx1100")
    rows = [line.split() for line in out.splitlines() if line.startswith("gfx")]
    assert (
        status == 0
        and [(row[0], row[-1]) for row in rows] == [("gfx942", "64)")] * 2 + [("gfx1100", "32)")] * 2
    )
    assert "no compiler confirmed" in out


def test_a_layout_is_checked_whatever_its_function_is_called(report):
    status, found, _ = report(CASES / "silent_skip_user.hpp")
    assert status == 1 and ("Mine::MakeShuffled", "refuted") in found


def test_what_cannot_be_evaluated_is_listed(report, write):
    text = f"""template <int N> auto MakeDesc() {{ return {probe("N")}; }}
        auto rows() {{ return MakeDesc<1>(); }}
        template <class P> auto columns() {{ auto d = MakeDesc<P::k>(); return d; }}
        template <class P> auto bytes() {{ return MakeDesc<P::k>().get_element_space_size(); }}"""
    status, found, document = report(write(text, "p.hpp"), "-DN=2")
    assert status == 3 and found == [("MakeDesc", "proved"), ("rows", "proved"), ("columns", "unknown")]
    assert document["notes"][0].endswith("no sign of a layout: bytes")


def test_inherited_layouts_are_offered(check):
    status, _, err = check(CASES / "my_fmha_policy.hpp", *by_hand())
    assert status == 2 and "MyFmhaPolicy::MakeKLdsBlockDescriptor" in err


def test_python_lists_and_dicts(report, write):
    text = GOOD + "many = [rows, {'bad': la.make_naive_tensor_descriptor((4, 8), (1, 1))}]\n"
    adaptor = "la.make_single_stage_tensor_adaptor([la.make_pass_through_transform(2)], [[0]], [[0]])"
    path = write(text + f"many.append(many)\nstep = {adaptor}\n")
    status, found, document = report(path, "--require", "injective")
    assert status == 1 and found == [("rows", "proved"), ("many[0]", "proved"), ("many[1]['bad']", "refuted")]
    assert document["notes"][0].endswith(": step")
    assert report(path, "--function", "many")[1] == [("many[0]", "proved"), ("many[1]['bad']", "proved")]


def test_a_function_for_another_configuration_is_not_applicable(report):
    path = CASES / "read_unused_function_refuted.hpp"
    status, found, document = report(path, "-DTransposed=false")
    assert (status, found) == (0, [("Policy::MakePlainDescriptor", "proved")])
    assert document["notes"][0].startswith("Policy::MakeTurnedDescriptor is not applicable")
    assert report(path, "-DTransposed=false", "--function", "MakeTurnedDescriptor")[0] == 1


@pytest.mark.parametrize(
    ("assertion", "caller", "status"),
    [
        ("P::k % 8 == 0", "", 1),
        ("fits", "", 1),
        ("P::flag", "", 0),
        ("P::k % 8 == 0", "template <class P> void run() { if constexpr(P::flag) MakeWideDesc<P>(); }", 0),
        ("P::flag", "template <class P> void run() { if constexpr(!P::flag) MakeWideDesc<P>(); }", 1),
        ("P::flag", "template <class P> void run() { launch(); MakeWideDesc<P>(); }", 1),
    ],
)
def test_whether_a_failed_assertion_is_a_fault(report, write, assertion, caller, status):
    text = f"""auto MakeDesc() {{ return {probe(1)}; }}
        template <class P> auto MakeWideDesc() {{
            constexpr bool fits = P::k > 8; static_assert({assertion}); return {probe(2)}; }}
        {caller}"""
    assert report(write(text, "p.hpp"), "-Dk=4", "-Dflag=false")[0] == status


def test_an_alias_may_have_the_name_of_its_template(report):
    status, _, document = report(CASES / "read_alias_shadows_template.hpp", *by_hand())
    assert status == 0 and document["reports"][0]["shape"] == "(64, 16)"


def test_a_trait_of_cks_is_read(report):
    assert report(CASES / "is_tuple_proof.cpp", *by_hand(), "--require", "injective")[0] == 1


def test_the_headers_choose_the_rules(report):
    arguments = (CASES / "dialect.hpp", *by_hand())
    status, _, document = report(*arguments)
    assert (status, document["reports"][0]["dialect"]) == (1, "develop")
    assert report(*arguments, "--ck", "2024")[0] == 0


def test_minimums_are_listed(report, write):
    _, _, document = report(CASES / "n1_added_zero.hpp")
    assert document["reports"][0]["assumptions"] == ["columns >= 1", "extra >= 1"]
    assert "unconfirmed" in [each["name"] for each in document["reports"][0]["findings"]]
    path = write(HEAD + "d = la.make_naive_tensor_descriptor_packed(la.symbols('M K'))")
    assert report(path)[2]["reports"][0]["assumptions"] == ["K >= 1", "M >= 1"]


def test_a_case_is_checked_unless_an_assumption_rules_it_out(report):
    arguments = (CASES / "n2_branch_on_zero.hpp", "--require", "injective")
    _, found, document = report(*arguments)
    assert found == [("MakeD", "proved"), ("MakeD [pad = 0]", "refuted")]
    assert [each["assumptions"] for each in document["reports"]] == [["pad >= 1"], ["pad == 0"]]
    assert report(*arguments, "--assume", "pad >= 1")[:2] == (0, [("MakeD", "proved")])
    assert report(*arguments, "--assume", "pad == 0")[:2] == (1, [("MakeD [pad = 0]", "refuted")])


def test_a_sweep_prints_what_each_case_assumes(check, tmp_path):
    path = tmp_path / "branch.hpp"
    path.write_text(
        """using namespace ck_tile;
        template <index_t K> auto make(index_t m, index_t pad) {
            const index_t stride = pad == 0 ? K : m + pad;
            return make_naive_tensor_descriptor(make_tuple(m, number<K>{}), make_tuple(stride, 1));
        }"""
    )
    arguments = (path, "--compiler", "none", "-D", "K=4,8", "--require", "injective", "--assume", "m >= 8")
    own_line = "  make [pad = 0]    assuming pad == 0 and m >= 8"
    status, out, _ = check(*arguments)
    heading, case = out.splitlines()[:2]
    assert status == 0 and "pad >= 1" in heading and "pad == 0" not in heading and case.startswith(own_line)
    status, out, _ = check(*arguments, "--assume", "pad == 0")
    assert status == 0 and own_line in out and "assuming nothing" not in out
