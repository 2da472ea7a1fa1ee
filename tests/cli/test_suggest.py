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
        ["--dtype", "fp16", "--tile", "65x32"],
        ["--dtype", "fp16", "--target", "gfx1100"],
    ],
)
def test_bad_input(options, capsys):
    assert main(["suggest", EXAMPLE, *options]) == 2
    assert "rror" in capsys.readouterr().err
