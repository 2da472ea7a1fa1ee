"""What a real clang says of mismatches.cpp, given to `diff` and to the reader."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import layoutalg as la
from layoutalg import cpp
from layoutalg.cli.main import main
from layoutalg.cpp.compiler.options import make_build
from layoutalg.cpp.handwritten.clashes import find_clashes
from tests.support.ck import ck_include

SOURCE = Path(__file__).with_name("mismatches.cpp")
TAGS = {
    number: tag[1]
    for number, line in enumerate(SOURCE.read_text().splitlines(), start=1)
    if (tag := re.search(r"; +// (\w+)$", line))
}
WHOLE, TREE, COLOUR = "-fno-elide-type", "-fdiagnostics-show-template-tree", "-fcolor-diagnostics"
ROWS = ((), ((2, 4, 16), (4, 8)), ((1,), (1, 2)), ((1,), (2, 0)), (1, 2), (0, 1))
COLUMNS = (*ROWS[:4], (2, 1), (1, 0))
BANDS = ((), ((4, 2, 16), (4, 8)), ((1,), (1, 2)), ((0,), (2, 0)), (1, 2), (1, 1))
REORDER = ["Ys2RHsMajor and Ys2RHsMinor", "a register reorder"]
THROUGH_LDS = ["HsLengthss[0]", "Ps2RHssMinor[0], the factors that the warp", "Ys2RHsMinor", "through LDS"]
# For each tag: the status, what is said in order, and the pair. Elision loses the last piece.
EXPECTED = {
    "asserted": (1, ["A's distribution isn't the GEMM's", "reached from", *REORDER], (ROWS, COLUMNS)),
    "assigned": (1, ["no viable overloaded '='", "what was given", *THROUGH_LDS], (BANDS, ROWS)),
    "assigned_within": (1, ["reached from", *REORDER], (COLUMNS, ROWS)),
    "ambiguous": (1, REORDER, (COLUMNS, ROWS)),
    "lanes": (1, ["Ps2RHssMajor[1] and Ps2RHssMinor[1], the factors that the lane", "across lanes"], None),
    "called": (1, ["no matching function for call to 'take'", *THROUGH_LDS], (BANDS, ROWS)),
    "deduced": (1, ["no matching function for call to 'both'", *THROUGH_LDS], (ROWS, BANDS)),
    "initialised": (1, ["no viable conversion", *REORDER], (COLUMNS, ROWS)),
    "narrower": (1, ["the distributions are the same", "_Float16 and float; cast_tile"], None),
    "computed": (1, ["first:  sequence<8, ", "second: sequence<2, ", "pass --slice"], None),
    "other_rank": (
        1,
        ["HsLengthss, the tile's", "how many P dim", "first:  tuple<", "the tiles differ"],
        None,
    ),
    "respelt": (0, ["HsLengthss[1]", "identical", "get_thread_buffer()"], None),
    "halved": (1, ["HsLengthss[0]", "each of the 2 slices of 64x32 of the first feeds", "--slice"], None),
    "shuffled": (1, ["shuffle_tile.hpp", "reached from", *THROUGH_LDS], (BANDS, ROWS)),
}
ELIDED = ("ambiguous", "lanes", "called", "deduced", "computed", "other_rank")


def compiled(source, *flags):
    build = make_build(source, {}, [ck_include()], "gfx942", "ziglang")
    command = build.command(["--cuda-device-only", "-fsyntax-only", "-ferror-limit=0", "-fcaret-diagnostics"])
    return subprocess.run([*command, *flags], capture_output=True, text=True, timeout=600).stderr


def by_tag(log):
    """Each error with its notes, under the last tagged line that it names."""
    errors = {}
    for error in re.split(r"^(?=.*error: )", log, flags=re.MULTILINE)[1:]:
        *_, line = (int(n) for n in re.findall(r"mismatches\.cpp:(\d+):", error) if int(n) in TAGS)
        errors[TAGS[line]] = error
    assert errors.keys() == set(TAGS.values())
    return errors


def assert_says(output, pieces):
    assert re.search(".*".join(map(re.escape, pieces)), output, re.DOTALL), f"{pieces}\n{output}"


@pytest.fixture
def diff(tmp_path, capsys):
    def run(text, *options):
        (log := tmp_path / "build.log").write_bytes(text.encode())
        return main(["diff", str(log), *options]), "".join(capsys.readouterr())

    return run


# One test for each compile, so that workers do not repeat it.
@pytest.mark.parametrize(
    "flags",
    [
        (),
        (TREE, WHOLE, COLOUR),
        pytest.param((WHOLE,), marks=pytest.mark.campaign),
        pytest.param((TREE,), marks=pytest.mark.campaign),
        pytest.param((COLOUR, "-fmessage-length=100"), marks=pytest.mark.campaign),
    ],
    ids=" ".join,
)
def test_what_clang_says(flags, diff):
    log = compiled(SOURCE, *flags)
    errors = by_tag(log)
    check_each_error(errors, WHOLE in flags, diff)
    if COLOUR not in flags:
        check_a_whole_log(log, errors, diff)
        check_damaged_errors(errors, diff)
    check_the_reader(errors, flags)


def check_each_error(errors, is_whole, diff):
    for tag, (status, pieces, pair) in EXPECTED.items():
        found, output = diff(errors[tag])
        if tag in ELIDED and not is_whole:
            assert found == 3 and pieces[-1] not in output, output
            assert_says(output, [*pieces[:-1], WHOLE])
            continue
        assert found == status, output
        assert_says(output, pieces)
        (clash,), _ = find_clashes(errors[tag])
        assert pair in (None, clash.encodings), tag
        assert "RsLengths" not in output and "\\x1b" not in output
    assert ("taken from other types" in diff(errors["assigned_within"])[1]) == (not is_whole)
    for tag, kept in (("ambiguous", "a thread keeps"), ("lanes", "a wave keeps"), ("called", None)):
        assert re.findall(r"a \w+ keeps", diff(errors[tag])[1]) == ([kept] if kept and not is_whole else [])
    assert diff(errors["halved"], "--slice")[0] == 0
    status, output = diff(errors["unrelated"])
    assert status == 2 and "no two distributions clash in the 1 error of" in output


def check_a_whole_log(log, errors, diff):
    status, output = diff(log)
    assert status == 1 and "passed over: 3 errors" in output and "the same difference at" in output
    assert diff("\ufeff" + log.replace("\n", "\r\n")) == (status, output)
    assert diff(errors["respelt"] + errors["unrelated"])[0] == 3
    piped = [sys.executable, "-m", "layoutalg", "diff", "-"]
    done = subprocess.run(piped, input=log, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, output)


def check_damaged_errors(errors, diff):
    text = errors["asserted"]
    stamped = "".join(f"[12:00:01] {line}" if "cpp:" in line else line for line in text.splitlines(True))
    assert diff(stamped) == diff(text)
    for tag in ("asserted", "assigned", "called"):
        for end in range(100, len(errors[tag]), 997):
            assert diff(errors[tag][:end])[0] in (1, 2, 3)


def check_the_reader(errors, flags):
    rows = la.make_static_tile_distribution(la.TileDistributionEncoding(*ROWS))
    assert list(cpp.read(errors["one_distribution"] * 2).values()) == [rows]
    padded = la.make_naive_tensor_descriptor((4, 8), (9, 1), 8, 1)
    assert list(cpp.read(errors["one_descriptor"]).values()) == [padded]
    assert len(cpp.read(errors["unrelated"])) == 3
    if WHOLE not in flags:
        for tag in ("computed", "other_rank", "called"):
            with pytest.raises(la.LayoutError, match=WHOLE):
                cpp.read(errors[tag])


BLOCK_GEMM = """#include "ck_tile/core.hpp"
#include "ck_tile/ops/gemm.hpp"
using namespace ck_tile;
using Shape = TileGemmShape<sequence<128, 64, 32>, sequence<4, 1, 1>, sequence<32, 32, 8>>;
using Policy = BlockGemmARegBRegCRegV1CustomPolicy<half_t, half_t, float, sequence<4, 1, 1>,
                                                   WarpGemmMfmaF16F16F32M32N32K8>;
using Gemm = BlockGemmARegBRegCRegV1<BlockGemmProblem<half_t, half_t, float, 256, Shape>, Policy>;
using Loaded = tile_distribution_encoding<sequence<1>, tuple<sequence<2, 4, 16>, sequence<4, 8>>,
    tuple<sequence<1>, sequence<1, 2>>, tuple<sequence<1>, sequence<2, 0>>, sequence<1, 2>, sequence<0, 1>>;
__device__ void multiply()
{
    auto a = make_static_distributed_tensor<half_t>(make_static_tile_distribution(Loaded{}));
    auto b = make_static_distributed_tensor<half_t>(
        make_static_tile_distribution(Gemm::MakeBBlockDistributionEncode()));
    auto c = Gemm::MakeCBlockTile();
    Gemm{}(c, a, b);
}
"""


@pytest.mark.campaign
def test_cks_own_block_gemm(tmp_path, diff):
    (source := tmp_path / "gemm.cpp").write_text(BLOCK_GEMM)
    status, output = diff(compiled(source))
    assert status == 1
    assert_says(
        output, ["A distribution is wrong!", "gemm.cpp:16", "second: sequence<2, 4, 16>", "through LDS"]
    )
