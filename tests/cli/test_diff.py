from pathlib import Path

import pytest

from layoutalg.cli.main import main
from tests.support.ck import ck_root

PYTHON = """import layoutalg as la
M, K = la.symbols("M K")
packed = la.make_naive_tensor_descriptor_packed((M, K))
strided = la.make_naive_tensor_descriptor((M, K), (K, 1))
aligned = la.make_naive_tensor_descriptor_aligned((M, K), 8)
blocked = la.TileDistributionEncoding((), ((64, 2),), ((1,),), ((0,),), (1,), (1,))
"""
CPP = """using Striped = tile_distribution_encoding<sequence<>, tuple<sequence<2, 64>>,
    tuple<sequence<1>>, tuple<sequence<1>>, sequence<1>, sequence<0>>;
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text(PYTHON)
    (tmp_path / "b.hpp").write_bytes(CPP.replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["a.py::packed", "a.py::strided"], 0, "proved"),
        (["a.py::packed", "a.py::aligned"], 1, "refuted"),
        (["a.py::packed", "a.py::aligned", "--assume", "K % 8 == 0"], 0, "proved"),
        (["a.py::packed", "a.py::aligned", "-D", "K=16"], 0, "proved"),
        (["a.py::blocked", "a.py::blocked"], 0, "identical"),
        (["a.py::blocked", "b.hpp"], 1, "first difference: lane 0 slot 1 holds (1,) in the first and (64,)"),
        (["a.py"], 2, "found 4 (packed, strided, aligned, blocked)"),
        (["a.py::packed", "b.hpp"], 2, "two descriptors or two distributions"),
        (["a.py::missing", "b.hpp"], 2, "no layout named missing"),
        (["-", "-"], 2, "only once"),
    ],
)
def test_diff(arguments, status, text, capsys):
    assert main(["diff", *arguments]) == status
    assert text in "".join(capsys.readouterr())


TILES = """import layoutalg as la
def tile(n, ys=((1, 2, 2, 2), (0, 0, 1, 3))):
    return la.TileDistributionEncoding((), ((1, 32), (n, 4, 2, 4)), ((2, 1),), ((2, 1),), *ys)
whole, quarter, half, third = tile(4), tile(1), tile(2), tile(3)
reordered = tile(1, ((1, 2, 2, 2), (0, 0, 3, 1)))
def turned(n):
    ys = (2, 1, 1, 1), (0, 0, 1, 3)
    return la.TileDistributionEncoding((), ((n, 4, 2, 4), (1, 32)), ((1, 2),), ((2, 1),), *ys)
whole_turned, square_turned = turned(4), turned(1)
banded = la.TileDistributionEncoding((), ((1, 32), (2, 64)), ((2, 1),), ((0, 1),), (1, 2), (0, 1))
N = la.symbols("N")
any_size, any_turned, huge = tile(N), turned(N), tile(2**20)
"""


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (
            "whole quarter",
            1,
            "4 slices of 32x32 of the first feeds the second as it is; to ask for that, pass --slice",
        ),
        ("whole quarter --slice", 0, "each of the 4 slices of 32x32 of the first feeds the second as it is"),
        ("--slice whole quarter", 0, "each of the 4 slices"),
        ("whole half --slice 32x32", 0, "feeds each of the 2 slices of 32x32 of the second as it is"),
        ("whole third --slice 32,kK -D kK=32", 0, "each of the 3 slices of 32x32 of the second"),
        ("quarter whole --slice", 0, "the first feeds each of the 4 slices"),
        ("whole reordered --slice", 1, "a register reorder"),
        ("whole reordered", 1, "with --slice: a register reorder"),
        ("banded quarter --slice", 1, "cuts H1[0], which is spread over threads"),
        ("whole whole_turned", 1, "to ask for that, pass --transpose"),
        ("whole whole_turned --transpose", 0, "the first, transposed, feeds the second as it is"),
        ("quarter square_turned", 1, "to ask for that, pass --transpose"),
        ("quarter quarter --transpose", 1, "a move across lanes"),
        ("whole square_turned", 1, "pass --slice --transpose"),
        ("whole square_turned --transpose", 1, "pass --slice --transpose"),
        ("whole square_turned --transpose --slice", 0, "of the first, transposed, feeds"),
        ("any_size any_turned --transpose", 0, "as it is"),
        ("any_size any_turned", 2, "pass --transpose"),
        ("any_size quarter --slice", 2, "depends on N; give values with -D"),
        ("any_size quarter --slice -D N=8", 0, "each of the 8 slices"),
        ("whole third --slice", 2, "slices of 32x96 do not fill a tile of 32x128"),
        ("whole third", 1, "the tiles differ: the first is 32x128 and the second 32x96"),
        ("whole quarter --slice 32", 2, "as many dimensions"),
        ("whole quarter --slice 0x32", 2, "--slice is '0x32'"),
        ("huge quarter --slice", 2, "over the limit of 4096"),
    ],
)
def test_slices_and_transposes(arguments, status, text, tmp_path, capsys):
    (tmp_path / "t.py").write_text(TILES)
    words = [f"t.py::{word}" if word.isidentifier() else word for word in arguments.split()]
    assert main(["diff", *words]) == status
    assert text in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("names", "text"), [("packed", "about distributions"), ("blocked", "two dimensions")]
)
def test_what_has_no_transpose(names, text, capsys):
    assert main(["diff", f"a.py::{names}", f"a.py::{names}", "--transpose"]) == 2
    assert text in capsys.readouterr().err


@pytest.mark.campaign
def test_attentions_scores_feed_its_second_gemm_in_slices(capsys):
    header, root = Path(__file__).parents[1] / "cpp" / "cases" / "fmha_cfg.hpp", ck_root()
    pair = [f"{header}::F::s_acc", f"{header}::F::p_in", "-D", "Tile=sequence<128,128,32,128,32,128>"]
    folders = ["-I", str(root / "include"), "-I", str(root / "example/ck_tile/01_fmha")]
    assert main(["diff", *pair, *folders, "--slice"]) == 0
    assert "4 slices of 128x32 of the first feeds the second as it is" in capsys.readouterr().out
