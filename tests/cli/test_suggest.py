from pathlib import Path

import pytest

from layoutalg import cpp, verify
from layoutalg.cli.main import main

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
