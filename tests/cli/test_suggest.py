from pathlib import Path

import pytest

from layoutalg import cpp, verify
from layoutalg.cli.main import main
from tests.support.cpp import PROBLEM, TILE_POLICY

EXAMPLE = str(Path(__file__).parents[2] / "docs" / "examples" / "lds_tile.py")


def test_the_suggestion_is_printed_as_cpp(capsys):
    assert main(["suggest", EXAMPLE, "--dtype", "half_t"]) == 0
    report, code = capsys.readouterr().out.split("\n\n")
    assert "4096 bytes, 0 of them extra" in report and "degree 2 -> 1" in report
    assert verify.bijective(cpp.read(code)["lds_desc"])


def test_layouts_by_name_a_tile_and_a_target(capsys):
    names = [f"{EXAMPLE}::write", f"{EXAMPLE}::read"]
    assert main(["suggest", *names, "--dtype", "fp16", "--tile", "256x64", "--target", "gfx950"]) == 0
    assert "32768 bytes, 0 of them extra" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--dtype", "fp7"],
        ["--dtype", "fp16", "--names", "kM"],
        ["--dtype", "fp16", "--names", "kM,>{}; int x"],
        ["--dtype", "fp16", "--current", "write"],
        ["--dtype", "fp16", "--ck", "2025"],
        ["--dtype", "fp16", "--tile", "65x32"],
        ["--dtype", "fp16", "--target", "gfx1100"],
    ],
)
def test_bad_input(options, capsys):
    assert main(["suggest", EXAMPLE, *options]) == 2
    assert "rror" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "expected"),
    [([], ("develop", "gfx950")), (["--ck", "2024", "--target", "gfx90a"], ("2024", "gfx90a"))],
)
def test_the_distributions_own_dialect_and_target_are_the_default(flags, expected, tmp_path, monkeypatch):
    lines = [
        f"{name} = la.make_static_tile_distribution({name}).built_for(dialect='develop', target='gfx950')\n"
        for name in ("write", "read")
    ]
    (tmp_path / "tile.py").write_text(Path(EXAMPLE).read_text() + "".join(lines))
    emitted = []
    monkeypatch.setattr(cpp, "emit", lambda d, name: emitted.append((d.dialect, d.target)))
    assert main(["suggest", str(tmp_path / "tile.py"), "--dtype", "fp16", *flags]) == 0
    assert emitted == [expected]


def test_the_tile_and_the_baseline_are_stated(capsys):
    assert main(["suggest", EXAMPLE, "--dtype", "fp16", "--tile", "128x32"]) == 0
    out = capsys.readouterr().out
    assert "128x32 of float16; the write covers it in 2 steps of 64x32" in out
    assert "the baseline, left of each arrow, is the packed tile, of 8192 bytes" in out


@pytest.mark.parametrize(("rows", "columns"), [(128, 64), (32, 128)])
def test_tiles_that_differ_need_a_tile_to_step_over(rows, columns, tmp_path, capsys):
    (file := tmp_path / "tiles.py").write_text(
        "import layoutalg as la\nwrite = la.make_raked_tile_distribution(256, 64, 128, 8)\n"
        f"read = la.make_raked_tile_distribution(256, {rows}, {columns}, 8)"
    )
    assert main(["suggest", str(file), "--dtype", "fp16"]) == 2
    error = capsys.readouterr().err
    assert f"64x128 (write) against {rows}x{columns} (read)" in error
    assert ("transposed" in error) == (rows == 128)
    assert main(["suggest", str(file), "--dtype", "fp16", "--tile", "128x128"]) == 0


def test_a_layout_that_is_as_good_gets_no_code(capsys):
    names = [f"{TILE_POLICY}::MakeLoadDistribution"] * 2
    sizes = [f"-D{name}={value}" for name, value in PROBLEM.items()]
    assert main(["suggest", *names, *sizes, "--dtype=DataType", "--current=MakeLdsDescriptor"]) == 0
    out = capsys.readouterr().out
    assert "already as good" in out and "constexpr" not in out


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--names=Shape::kM,_"], "at Shape::kM = 64."),
        (["--names=kM,kK,KPack"], "at kM = 64, kK = 32, KPack = 8."),
        (["--tile=M,32", "-DM=128"], "at M = 128."),
        (["--current=lds", "-DRows=64", "-DPitch=64"], "at Rows = 64."),
    ],
)
def test_names_from_the_command_line(options, named, tmp_path, capsys):
    lds = "lds = la.make_naive_tensor_descriptor((la.symbols('Rows'), 32), (la.symbols('Pitch'), 1), 8, 1)"
    (file := tmp_path / "tile.py").write_text(Path(EXAMPLE).read_text() + lds)
    assert main(["suggest", str(file), "--dtype=fp16", *options]) == 0
    assert named in capsys.readouterr().out
