"""A whole policy for a Problem, and the mistakes that show by default."""
# ruff: noqa: E501 (a case reads best on one line)

import pytest

from tests.cli.test_check import check, write  # noqa: F401 (fixtures)
from tests.cli.test_check_coverage import report  # noqa: F401 (a fixture)
from tests.support.ck import ck_include, ck_root
from tests.support.cpp import CASES

# ruff: noqa: F811
BASE = """#pragma once
namespace ck_tile {
struct Base
{
    template <typename Problem>
    static constexpr auto MakeLdsDescriptor()
    {
        return make_naive_tensor_descriptor(make_tuple(number<Problem::kM>{}, number<8>{}),
                                            make_tuple(number<Problem::kPitch>{}, number<1>{}));
    }
    template <typename Problem>
    static constexpr auto Hidden() { return make_naive_tensor_descriptor_packed(make_tuple(number<1>{})); }
    template <typename Problem>
    static constexpr auto MakeShuffledDistribution()
    {
        static_assert(std::is_same_v<typename Problem::Type, float>);
        return make_naive_tensor_descriptor_packed(make_tuple(number<2>{}));
    }
    template <typename Problem>
    static constexpr index_t GetPitch() { return Problem::kPitch; }
};
}
"""
MINE = """#include "base.hpp"
namespace ck_tile {
template <int Pitch> struct Sizes { static constexpr int kM = 4, kPitch = Pitch; using Type = half_t; };
struct Mine : Base
{
    template <typename Problem>
    static constexpr auto Hidden() { return make_naive_tensor_descriptor_packed(make_tuple(number<Problem::kM>{})); }
};
}
using Policy = ck_tile::Mine;
"""
READERS = pytest.mark.parametrize("compiler", ["none", "ziglang"])


@pytest.fixture
def policy(write, report):
    def run(aliases, *options, compiler="none"):
        write(BASE, "base.hpp")
        return report(write(MINE + aliases, "mine.hpp"), "-I", ck_include(), "--compiler", compiler, *options)

    return run


@READERS
def test_a_struct_gives_its_own_and_its_inherited_layouts(policy, compiler):
    status, found, document = policy(
        "using MyProblem = ck_tile::Sizes<7>;", "--function", "Policy", compiler=compiler
    )
    assert (status, sorted(found)) == (
        1,
        [("Policy::Hidden", "proved"), ("Policy::MakeLdsDescriptor", "refuted")],
    )
    assert {each["shape"] for each in document["reports"]} == {"(4)", "(4, 8)"}
    notes = "\n".join(document["notes"])
    assert (
        "Problem is taken to be this file's MyProblem" in notes and "Distribution is not applicable" in notes
    )
    assert "does not use Policy::MakeLdsDescriptor, leave it out with --exclude" in notes
    assert all(
        ("compiled" in {f["name"] for f in each["findings"]}) == (compiler != "none")
        for each in document["reports"]
    )


@pytest.mark.parametrize(
    ("aliases", "options", "status"),
    [
        ("using Problem = ck_tile::Sizes<8>; using OldProblem = ck_tile::Sizes<7>;", "--function Mine", 0),
        ("using Problem = ck_tile::Sizes<8>;", "--function Mine -DProblem=Sizes<7>", 1),
        ("using Problem = ck_tile::Sizes<8>;", "--function Mine::MakeLdsDescriptor -DkM=4 -DkPitch=7", 1),
        ("using Problem = ck_tile::Sizes<7>;", "--function Mine::MakeLdsDescriptor", 1),
        ("using Problem = ck_tile::Sizes<7>;", "--function Mine --exclude *Lds*", 0),
        ("using Problem = ck_tile::Sizes<7>;", "--function Mine --allow-overlap", 0),
        ("template <int P> struct F { using Problem = ck_tile::Sizes<P>; using Own = Policy; };", "--function F<7>::Own", 1),
    ],
)  # fmt: skip
def test_where_the_problem_comes_from(policy, aliases, options, status):
    assert policy(aliases, *options.split())[0] == status


@pytest.mark.parametrize(
    ("aliases", "options", "messages"),
    [
        ("// using Problem = int;", "--function Policy", ["kM=INT", "kPitch=INT", "Problem::Type=TYPE", "-D Problem=<type>"]),
        ("using AProblem = int; using BProblem = int;", "--function Policy", ["the file has AProblem, BProblem"]),
        ("", "--function Polcy", ["it has Policy"]),
        ("", "--function Mine::MakeLDSDescriptor", ["it has MakeLdsDescriptor"]),
        ("", "--function MakeLdsDescriptr", ["it has MakeLdsDescriptor"]),
        ("", "--function Mine::MakeLdsDescriptor -DkM=4 -DkPich=8", ["-D kPich was not read; is it kPitch?"]),
    ],
)  # fmt: skip
def test_what_is_missing_or_misspelt_is_told(check, write, aliases, options, messages):
    write(BASE, "base.hpp")
    status, _, err = check(write(MINE + aliases, "mine.hpp"), *options.split())
    assert status == 2 and [each for each in messages if each not in err] == []


def test_all_of_cks_bindings_are_asked_for_at_once_with_their_types(check):
    header = "gemm_universal_pipeline_ag_bg_cr_policy.hpp"
    _, _, err = check(
        header, "-I", ck_include(), "--function", "MakeALdsBlockDescriptor", "--compiler", "none"
    )
    wanted = (
        "Scheduler=GemmPipelineScheduler::NAME",
        "TransposeC=BOOL",
        "BlockGemmShape::kN=INT",
        "CDataType=TYPE",
    )
    assert all(each in err for each in wanted) and err.startswith("error: ck_tile/ops/gemm/")


def test_an_lds_descriptor_that_overlaps_shows_in_a_sweep(check):
    sweep = (
        CASES / "my_gemm_policy.hpp",
        "-I",
        ck_include(),
        "-DkM=128,256",
        "-DkK=32,64",
        "--compiler",
        "none",
    )
    status, out, _ = check(*sweep)
    assert status == 1 and out.count("the stride 24 is less than the 32 elements") == 2
    status, out, _ = check(*sweep, "--allow-overlap")
    assert status == 0 and out.count("; indices overlap") == 4


def test_inherited_layouts_are_offered(check):
    status, _, err = check(CASES / "my_fmha_policy.hpp", "-I", ck_include(), "--compiler", "none")
    assert (
        status == 2
        and "MyFmhaPolicy has MakeKLdsBlockDescriptor" in err
        and "--function MyFmhaPolicy " in err
    )


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 0),
        ("--block-size kBlockSize", 1),
        ("--block-size 128 --vector 8", 0),
        ("--vector 16", 1),
        ("--vector 0", 2),
    ],
)
def test_waves_and_vectors_are_told_and_can_be_required(check, options, status):
    found, out, _ = check(CASES / "two_warps.hpp", "-DkBlockSize=256", "--tile", "128x64", *options.split())
    assert found == status and ("2 waves of 64 lanes, with vectors of 8 along x1" in out) == (status != 2)


NAMED = """namespace ck_tile {
constexpr auto MakeDistribution()
{
    constexpr index_t Waves = 4, RowsPerWave = 8, Lanes = 64;
    return make_static_tile_distribution(
        tile_distribution_encoding<sequence<>, tuple<sequence<Waves, RowsPerWave>, sequence<Lanes>>,
                                   tuple<sequence<1>, sequence<2>>, tuple<sequence<0>, sequence<0>>,
                                   sequence<1>, sequence<0>>{});
}
constexpr auto MakeSwizzle()
{
    constexpr auto lengths = make_tuple(number<8>{}, number<6>{});
    return transform_tensor_descriptor(make_naive_tensor_descriptor(lengths, make_tuple(number<6>{}, number<1>{})),
                                       make_tuple(make_xor_transform(lengths)),
                                       make_tuple(sequence<0, 1>{}), make_tuple(sequence<0, 1>{}));
}
}
"""


@READERS
def test_a_diagnosis_has_the_names_and_lines_of_the_source(check, write, monkeypatch, compiler):
    monkeypatch.chdir((file := write(NAMED, "named.hpp")).parent)
    _, out, _ = check(file.name, "-I", ck_include(), "--compiler", compiler)
    assert "its encoding is here    named.hpp:6" in out and "Component RowsPerWave of length 8" in out
    assert "the xor's width, 6, is not a power of two    named.hpp:14" in out
    assert "H0[" not in out and str(file) not in out


@pytest.mark.campaign
def test_cks_universal_policy_for_the_problem_of_its_example(report):
    folders = "-I", ck_include(), "-I", ck_root() / "example" / "ck_tile" / "03_gemm"
    status, found, _ = report(CASES / "my_gemm.hpp", "--function", "Policy", "--block-size", "256", *folders)
    assert status == 0 and ("Policy::MakeBLdsBlockDescriptor", "proved") in found


STRUCTS = """#include "ck_tile/core.hpp"
namespace ck_tile {
template <int N> constexpr auto Rows() { return make_naive_tensor_descriptor(make_tuple(number<8>{}, number<8>{}), make_tuple(number<N>{}, number<1>{})); }
struct Good { static constexpr int kPitch = 8; static constexpr auto MakeLdsDescriptor() { return Rows<8>(); } };
struct Bad { static constexpr int kPitch = 4; static constexpr auto MakeLdsDescriptor() { return Rows<4>(); } };
struct Chosen : Good, Bad { using Bad::MakeLdsDescriptor; };
struct Overloaded : Bad { using Bad::MakeLdsDescriptor; static constexpr auto MakeLdsDescriptor(number<1>) { return Rows<8>(); } };
struct Hiding : Bad { static constexpr auto MakeLdsDescriptor() { return Rows<8>(); } };
struct Ambiguous : Good, Bad {};
struct Outer : Good { struct Inner { static constexpr auto f() { return make_naive_tensor_descriptor_packed(make_tuple(1)); } }; };
struct Open { template <class Problem> static constexpr auto MakeALDSDescriptor() { return Rows<Problem::kPitch>(); } };
struct Defaulted { template <class Problem = Good> static constexpr auto MakeLds() { return Rows<Problem::kPitch>(); } };
struct Settings { using Problem = Bad; };
struct Config : Settings { using Policy = Open; };
using Problem = Good;
using AsyncLoad = Bad;
}
"""
EXPECTED = {
    "Chosen": {"refuted"},
    "Overloaded": {"proved", "refuted"},
    "Hiding": {"proved"},
    "Ambiguous": {"proved", "unknown"},
    "Outer": {"proved"},
    "Defaulted": {"proved"},
    "Config::Policy": {"refuted"},
    "Open::MakeALDSDescriptor<ck_tile::AsyncLoad>": {"refuted"},
}


@READERS
def test_no_member_of_a_struct_is_left_out_unsaid(report, write, compiler):
    options = [f"--function={name}" for name in EXPECTED]
    _, found, document = report(
        write(STRUCTS, "s.hpp"), "-I", ck_include(), "--compiler", compiler, "-DNDEBUG", *options
    )
    assert {name: {status for own, status in found if own.startswith(name)} for name in EXPECTED} == EXPECTED
    assert "structs of their own: Outer::Inner" in str(document["notes"]) and "keeps its default" in str(
        document["notes"]
    )
