import pytest

from layoutalg.cli.main import main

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
