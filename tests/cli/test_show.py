import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from layoutalg.cli.main import main

ROOT = Path(__file__).parents[2]
LAYOUTS = """
import layoutalg as la

rows = la.make_naive_tensor_descriptor_packed((2, la.symbols("K")), 2).named("m", "k").left_pad(k=1)
tile = la.make_named_tile_distribution({"m": {"m0": 4, "m1": 16}, "k": {"k0": 4, "k1": 8}}, lane="k0 m1")
_view = la.make_naive_tensor_view_packed("float16", (64, 32), 8, address_space="lds")
window = la.make_tile_window(_view, (64, 32), (0, 0), tile)
"""
LAUNCH = """
from layoutalg.kernels import ImageToColumn

_kernel = ImageToColumn(thread_tile=(8, 8), warp_tile=(64, 64), block_tile=(128, 128), alignment_in=8,
                        alignment_out=8, dtype="float16", ndim_spatial=2)
launch = _kernel.launch(_kernel.make_packed_kargs(N=1, C=8, input_spatial_lengths=(4, 4),
                                                  filter_spatial_lengths=(3, 3), input_left_pads=1))
"""
CPP = """
using Lanes = tile_distribution_encoding<sequence<>, tuple<sequence<4, 2>>, tuple<sequence<1>>,
                                         tuple<sequence<0>>, sequence<1>, sequence<1>>;
"""


@pytest.fixture
def show(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {"layouts.py": LAYOUTS, "launch.py": LAUNCH, "lanes.hpp": CPP}.items():
        Path(name).write_text(text)

    def run(arguments, status=0):
        assert main(["show", *shlex.split(arguments)]) == status
        output = capsys.readouterr()
        return [" ".join(line.split()) for line in (output.out + output.err).splitlines()]

    return run


def test_the_terminal_gets_a_grid(show):
    lines = show("layouts.py --function rows -D K=3")
    assert lines[0] == "rows: Descriptor (m, k) of lengths (2, 4)"
    assert lines[-4:] == ["m\\k 0 1 2 3", "0 / 0 1 2", "1 / 3 4 5", "/ padding"]


def test_assumptions_steer_the_sample_sizes(show):
    assert any(
        "sample sizes K=8" in line for line in show("layouts.py --function rows --assume 'K % 8 == 0'")
    )


def test_a_thread_and_an_element_are_picked_out(show):
    lines = show("layouts.py --function tile --thread 17 --element '(20, 9)'")
    assert "m=20, k=9: lane 20, register 9" in lines
    assert "r0, r1, …, r7: m=1, k=8..15" in lines


def test_the_operation_and_the_target_choose_the_banks(show):
    assert any("gfx942: 128-bit LDS loads" in line for line in show("layouts.py --function window"))
    stores = show("layouts.py --function window --op store --target gfx950")
    assert any("gfx950: 128-bit LDS stores" in line for line in stores)


def test_cpp_is_drawn_however_it_was_saved(show):
    lines = show("lanes.hpp")
    assert "t0 r0 t1 r0 t2 r0 t3 r0" in lines
    Path("windows.hpp").write_text(CPP, encoding="utf-8-sig", newline="\r\n")
    assert show("windows.hpp") == lines


def test_a_launch_shows_each_access(show):
    lines = show("launch.py")
    assert lines.count("load src (128, 128) at (128*block.x, 128*block.y), in vectors of 8") == 2
    assert lines.count("The window overhangs M by 112.") == 2


def test_a_built_in_kernel_is_drawn_from_its_flags(show):
    lines = show("image-to-column --shape 1,H,H,8 --pad 1 --thread 9")
    assert "Drawn in block 0 and round 0 at the sample sizes H=3." in lines
    assert lines.count("Thread 9 (warp 0, lane 9) holds:") == 2


def test_check_draws_the_counterexample(show):
    lines = show("layouts.py --function rows --check")
    assert any(line.startswith("REFUTED") for line in lines)
    assert any(line.startswith("0 */ *0") for line in lines)


def test_several_files_go_into_one_svg_or_page(show):
    assert show("layouts.py lanes.hpp lanes.hpp -o all.svg") == []
    text = "".join(ElementTree.parse("all.svg").getroot().itertext())
    assert all(f"{name}: " in text for name in ("rows", "tile", "window", "Lanes", "Lanes #5"))
    show("lanes.hpp -o lanes.html")
    page = Path("lanes.html").read_text(encoding="utf-8")
    assert page.startswith("<!DOCTYPE html>")
    assert not any(word in page for word in ("<script", "src=", "href=", "url("))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.hpp", "missing.hpp"),
        ("lanes.hpp -o out.png", "saved as .svg or .html"),
        ("lanes.hpp -o nowhere/out.svg", "cannot write nowhere/out.svg"),
        ("lanes.hpp --element a", "expected indices joined by commas"),
        ("lanes.hpp --thread 4", "Lanes: there is no thread 4"),
        ("lanes.hpp --op read", "op must be"),
        ("launch.py --element 1,1", "a launch has several windows"),
    ],
)
def test_bad_input_is_one_message(show, arguments, message):
    (line,) = show(arguments, status=2)
    assert line.startswith("error: ")
    assert message in line


def test_the_readme_picture_is_current(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    source = Path("docs/images/im2col.py").read_text().splitlines()
    command = next(line for line in source if line.startswith("layoutalg show"))
    *arguments, committed = command.split()[1:]
    assert main([*arguments, str(tmp_path / "new.svg")]) == 0
    is_current = (tmp_path / "new.svg").read_bytes() == Path(committed).read_bytes()
    assert is_current, f"run: {command}"
