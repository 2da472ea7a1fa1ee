"""C++ in a policy's own constants is the layout that was found, and at other sizes right or rejected."""

import random

import pytest

import layoutalg as la
from layoutalg import cpp, hardware, verify
from layoutalg.cli.inputs import Source
from layoutalg.cli.main import main
from layoutalg.cpp.errors import Rejected
from layoutalg.cpp.lds_printing import emit_named
from layoutalg.cpp.tile_names import TileNames
from layoutalg.hardware.arrangements import Arrangement, RowPad
from tests.support import oracle
from tests.support.ck import ck_include


def random_arrangement(rng):
    vector, rank = rng.choice([1, 2, 4]), rng.choice([1, 2, 2, 3])
    tile, contiguous = [rng.choice([1, 3, 4, 8]) for _ in range(rank)], rng.randrange(rank)
    tile[contiguous] = vector * rng.choice([2, 4, 6, 8])
    arrangement = Arrangement(tuple(tile), contiguous, vector)
    for _ in range(rng.randint(0, 2)):
        arrangement = rng.choice(list(arrangement.with_one_more_xor(32)) or [arrangement])
    return rng.choice([arrangement, arrangement, rng.choice(list(arrangement.with_a_pad(32)))])


@pytest.mark.parametrize("count", [15, pytest.param(200, marks=pytest.mark.campaign)])
def test_random_layouts_at_their_own_sizes_and_at_others(count):
    rng, accepted, rejected = random.Random(count), 0, 0
    for _ in range(count):
        found = random_arrangement(rng)
        own, dim = (*found.tile, found.vector), found.contiguous
        *lengths, vector = names = [f"k{n}" if rng.random() < 0.85 else None for n in range(len(own))]
        code = emit_named(found, TileNames(tuple(lengths), vector), "d")
        others = [[rng.choice([n, n, 2 * n, 3 * n, n + 1, (n + 1) // 2]) for n in own] for _ in range(3)]
        for sizes in (own, *others):
            sizes = [new if name and name in code else old for name, new, old in zip(names, sizes, own)]
            constants = "".join(f"constexpr index_t {name} = {n};" for name, n in zip(names, sizes) if name)
            try:
                d = cpp.read(constants + code)["d"]
            except Rejected as error:
                assert error.rule == "static_assert" and tuple(sizes) != own, code
                rejected += 1
                continue
            table = oracle.Table(d)
            assert table.lengths == sizes[:-1] and table.injective() and table.padding_valid(), code
            assert table.vector_safe(dim, sizes[-1]) and table.aligned(dim, sizes[-1]), code
            assert sizes[-1] == 1 or d.get_top_dimension_safe_vector_length_strides()[0][dim] == sizes[-1]
            if tuple(sizes) == own:
                assert (d.offsets() == found.descriptor().offsets()).all(), code
            else:
                accepted += 1
    assert min(accepted, rejected) > count / 4


def test_a_pad_across_rows_keeps_to_its_sizes():
    names = TileNames(("kM", "kK"))
    along, across = (
        emit_named(Arrangement((64, 32), 1, 8, (), RowPad(row, 8)), names, "d") for row in (32, 64)
    )
    assert (
        "kM == 64" not in along and "static_assert(kM == 64" in across and "static_assert(kK == 32" in across
    )


POLICY = """
#include "ck_tile/core.hpp"
namespace ck_tile {{
template <typename Problem>
struct Policy
{{
    {members}
    static constexpr auto MakeLds()
    {{
        {body}
    }}
    static constexpr auto MakeRead()
    {{
        return make_static_tile_distribution(tile_distribution_encoding<sequence<>,
            tuple<sequence<16>, sequence<4, 8>>, tuple<sequence<2, 1>>, tuple<sequence<0, 0>>,
            sequence<2>, sequence<1>>{{}});
    }}
    static constexpr auto MakeWrite()
    {{
        return make_static_tile_distribution(tile_distribution_encoding<sequence<>,
            tuple<sequence<Problem::kM / 16, 16>, sequence<Problem::kK / 32, 4, 8>>, tuple<sequence<1, 2>>,
            tuple<sequence<1, 1>>, sequence<1, 2, 2>, sequence<0, 0, 2>>{{}});
    }}
}};
}}
"""
SQUARE = {"kM": 64, "kK": 64, "kBlockSize": 64}
DESIGNED = la.design_distribution((128, 96), "fp16", 256)


def packed(rows, columns, vector="8"):
    lengths = f"make_tuple(number<{rows}>{{}}, number<{columns}>{{}})"
    return f"return make_naive_tensor_descriptor_packed({lengths}, number<{vector}>{{}});"


@pytest.fixture
def suggested(tmp_path, capsys):
    """The code that `suggest` prints, and a header in which it has replaced the descriptor."""

    def run(before, result, members="", *options):
        header, edited = tmp_path / "policy.hpp", tmp_path / "edited.hpp"
        header.write_text(POLICY.format(members=members, body=before + result))
        arguments = [f"{header}::MakeWrite", f"{header}::MakeRead", "--dtype=fp16", "--compiler=none"]
        arguments += [f"-D{name}={value}" for name, value in SQUARE.items()]
        assert main(["suggest", *arguments, *(options or ["--current=MakeLds"])]) == 0
        code = capsys.readouterr().out.split("\n\n")[1]
        edited.write_text(POLICY.format(members=members, body=f"{before}\n{code}return lds_desc;"))
        return code, edited

    return run


def read(header, **changes):
    return cpp.read_function(header, "MakeLds", SQUARE | changes, compiler="none")


ALIKE = "constexpr index_t Threads = Problem::kBlockSize, K = Problem::kK, M = Problem::kM, KPack = 8;"


@pytest.mark.parametrize(
    ("before", "result", "members", "names"),
    [
        (f"{ALIKE} static_assert(Threads > 0);", packed("M", "K", "KPack"), "", "M = 64, K = 64, KPack = 8"),
        ("", packed("Problem::kM", "Problem::kK"), "", "Problem::kM = 64, Problem::kK = 64."),
        (
            "",
            packed("kRows", "kColumns"),
            "static constexpr int kColumns = Problem::kK, kRows = Problem::kM;",
            "kRows = 64, kColumns = 64.",
        ),
    ],
)
def test_names_of_one_value_are_told_apart(before, result, members, names, suggested):
    code, edited = suggested(before, result, members)
    assert f", at {names}" in code
    assert read(edited, kM=96, kK=128).lengths == (96, 128)


def test_with_no_current_layout_the_writer_names_the_tile(suggested):
    code, edited = suggested("", packed(64, 64), "", "--tile=64x64")
    assert "Problem::kM = 64, Problem::kK = 64" in code and read(edited, kM=32).lengths == (32, 64)


def test_a_name_that_only_has_the_same_value_is_not_used(suggested):
    code, edited = suggested(f"{ALIKE} static_assert(Threads > 0);", packed(64, "K"))
    assert "Threads" not in code and read(edited, kBlockSize=256, kK=32).lengths == (64, 32)


@pytest.mark.parametrize(
    "rows",
    [
        "M * Problem::kBlockSize / 64",
        "(M + K) / 2",
        "max(M, 64)",
        "min(M, 64)",
        "M / 32 * Threads / 2",
        "(M < 64 ? 16 : M)",
        "2 * M - K",
    ],
)
def test_a_length_that_is_no_one_constant_is_right_or_rejected(rows, suggested):
    _, edited = suggested(ALIKE, packed(rows, "K"))
    assert read(edited).lengths == (64, 64)
    for change in ({"kM": 32}, {"kM": 192}, {"kK": 32}, {"kBlockSize": 256}):
        try:
            assert read(edited, **change).lengths == read(edited.with_name("policy.hpp"), **change).lengths
        except Rejected as error:
            assert "the tile's lengths depend on this" in str(error)


def test_a_factor_of_one_is_not_lost(suggested):
    members = "static constexpr int kStages = 1;"
    code, _ = suggested(ALIKE, packed("M * kStages", "K"), members)
    assert "static_assert(kStages == 1" in code
    code, _ = suggested(f"{ALIKE} constexpr int Rows = M * kStages;", packed("Rows", "K"), members)
    assert "at Rows = 64" in code and "kStages" not in code
    members = "struct Other { static constexpr int n = 1; };"
    assert "number<M>" not in suggested(ALIKE, packed("M * Other::n", "K"), members)[0]
    code, _ = suggested(f"{ALIKE} constexpr int Stages = Other::n;", packed("M * Stages", "K"), members)
    assert "at M = 64" in code and "static_assert(Stages == 1" in code


INSTANCES = f"""
namespace ck_tile {{
template <int M, int K> struct Sizes {{ static constexpr int kM = M, kK = K; }};
constexpr auto found = Policy<Sizes<64, 64>>::MakeLds();
constexpr auto other = Policy<Sizes<48, 32>>::MakeLds();
constexpr auto designed = {cpp.emit(DESIGNED)};
}}
"""


def test_clang_reads_it_as_the_layout_that_was_found(suggested):
    constants = "constexpr auto M = number<Problem::kM>{}; constexpr auto V = number<8>{};"
    code, edited = suggested(f"{constants} constexpr int K = Problem::kK;", packed("M", "K", "V"))
    assert "M = 64, K = 64, V = 8" in code
    edited.write_text(edited.read_text() + INSTANCES)
    source = Source(str(edited), ["found", "other", "designed"], [str(ck_include())], compiler="ziglang")
    found, other, designed = inputs = source.layouts()
    assert all("compiled" in [finding.name for finding in each.findings] for each in inputs)
    sides = [cpp.read_function(edited, name, SQUARE, compiler="none") for name in ("MakeWrite", "MakeRead")]
    assert verify.equivalent(found.layout, hardware.suggest_lds_layout(*sides, "fp16").descriptor)
    assert found.layout.get_top_dimension_safe_vector_length_strides() == ((-1, 8), (-1, 1))
    assert other.layout.lengths == (48, 32) and verify.bijective(other.layout)
    assert designed.layout == DESIGNED
