"""CuTe's notation in place of a file, and the vector length that it may carry."""

import itertools
import random
import subprocess
import sys

import pytest

import layoutalg as la
from layoutalg import cpp
from layoutalg.cli.main import main

SWIZZLED = "SW_3_3_3 o 0 o (64, 64):(64, 1)"
WRITE = "((8,8),(8,8)):((512,1),(64,8)) tile=64x64"
READ = "(64,(8,8)):(1,(64,512)) tile=64x64"
FILE = f"# Une tuile écrite\r\n\r\nlds = {SWIZZLED} vector=8  # fp16\r\n\twrite = {WRITE}\r\nread={READ}\r\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    (tmp_path / "tiles.txt").write_bytes(FILE.encode("utf-8-sig"))
    (tmp_path / "bad.txt").write_text("(4,8):(8,1)\n(4,8):(8)\n")
    (tmp_path / "twice.txt").write_text("a = 4:1\na = 4:2\n")
    (tmp_path / "8:1").write_text("4:3")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["check", f"{SWIZZLED} vector=8"], 0, "proved   vector safe: CK loads 8"),
        (["check", f"{SWIZZLED} vector=16"], 1, "The widest safe vector is 8"),
        (["check", SWIZZLED], 0, "no vector length is given"),
        (["check", "(8,8):(4,1)", "--require", "injective", "--format", "sarif"], 1, "injective"),
        (["check", "(8,K):(12,1) vector=4", "-D", "K=8,16", "--require", "injective"], 1, "16"),
        (["check", "(8,K):(K,1) vector=4", "--assume", "K % 4 == 0"], 0, "vector safe"),
        (["check", "tiles.txt"], 0, "3 layouts"),
        (["check", "tiles.txt", "--function", "read"], 0, "tiles.txt:5"),
        (["check", READ, "--target", "gfx1100"], 0, "32-lane"),
        (["check", "8:1"], 0, "4:3"),
        (["show", f"{SWIZZLED} vector=8"], 0, "SW_3_3_3"),
        (["show", READ, "-o", "read.svg"], 0, ""),
        (["diff", "tiles.txt::lds", "Sw<3,4,3> o smem_ptr[16b](unset) o (_64,_64):(_64,_1)"], 0, "proved"),
        (["diff", "tiles.txt::lds", "Sw<3,4,3> o _0 o (_64,_64):(_64,_1)"], 1, "refuted"),
        (["diff", WRITE, "tiles.txt::read"], 1, "a move across lanes"),
        (["suggest", WRITE, READ, "--dtype", "fp16"], 0, "lds_desc"),
        (["suggest", "tiles.txt", "--dtype", "fp16"], 0, "lds_desc"),
        (["check", "bad.txt"], 2, "bad.txt:2: cannot read the CuTe layout"),
        (["check", "twice.txt"], 2, "already the name of the layout at twice.txt:1"),
        (["check", "(8,64)"], 2, "expected shape:stride"),
        (["check", "(8,64):(64,1) vec=8"], 2, '"vector=8"'),
        (["check", "(8,64):(64,1) vector=8 vector=4"], 2, '"vector=8"'),
        (["check", "(8,64):(64,1) vector=0"], 2, "a number of elements"),
        (["check", "(8,64):(128,2) vector=8"], 2, "first stride is 1"),
        (["check", f"{READ} vector=8"], 2, "with the descriptor"),
        (["check", "Sw<3,0,3> o smem_ptr[16b](unset) o 64:1"], 2, "within an element"),
        (["check", "Sw<3,4,3> o smem_ptr[6b](unset) o 64:1"], 2, "power of two"),
        (["check", "SW_3_3_3 o 8 o 64:1"], 2, "offset 0"),
        (["check", "absent.hpp:12"], 2, "cannot read absent.hpp:12"),
    ],
)
def test_commands(arguments, status, text, capsys):
    assert main(arguments) == status
    output = "".join(capsys.readouterr())
    assert text in output and "None" not in output


@pytest.mark.parametrize("command", ["check", "diff"])
def test_standard_input(command):
    text = "(4,8):(8,1)\n(4,(2,4)):(8,(1,2))\n"
    arguments = [sys.executable, "-m", "layoutalg", command, "-"]
    done = subprocess.run(arguments, input=text, capture_output=True, text=True)
    assert done.returncode == 0 and "<stdin>:2" in done.stdout, done.stderr


@pytest.mark.parametrize("bits", [1, 4, 8, 16, 32, 64, 128])
def test_a_pointers_swizzle_acts_on_bytes(bits):
    d = la.from_cute(f"Sw<2,4,3> o smem_ptr[{bits}b](unset) o _4096:_1")
    for index, offset in enumerate(d.offsets()):
        byte, bit = divmod(index * bits, 8)
        assert offset * bits == (byte ^ (byte >> 3 & 0b110000)) * 8 + bit


def test_a_vector_changes_no_offset_and_is_proved_only_if_it_is_contiguous():
    rng, verdicts = random.Random(16), set()
    for _ in range(40):
        inner, gap, vector = rng.choice([2, 4, 8]), rng.choice([0, 0, 2, 8]), rng.choice([2, 4, 8])
        lead, one = rng.choice([("", ""), ("1,", "7,")])
        modes = [
            (f"({lead}{inner},{16 // inner})", f"({one}1,{inner + gap})"),
            ("8", str(128 + rng.choice([0, 4]))),
        ]
        along = rng.randrange(2)
        shape, stride = zip(*(modes[::-1] if along else modes))
        swizzle = rng.choice(["", "SW_2_1_4 o 0 o ", "SW_2_3_4 o 0 o ", "SW_1_2_-3 o 0 o "])
        text = f"{swizzle}({','.join(shape)}):({','.join(stride)})"
        plain, d = la.from_cute(text), la.from_cute(text, vector_length=vector)
        assert (d.offsets() == plain.offsets()).all() and d.element_space_size == plain.element_space_size
        assert la.to_cute(d) == la.to_cute(plain)
        for dialect in ("2024", "develop"):
            lengths, strides = d.get_top_dimension_safe_vector_length_strides(dialect)
            assert (lengths[along], strides[along], lengths[1 - along]) == (vector, 1, -1)
        runs = (d.offsets() if along else d.offsets().T).reshape(-1, vector).tolist()
        is_safe = all(b == a + 1 for run in runs for a, b in itertools.pairwise(run))
        if (is_safe, bool(swizzle)) not in verdicts:  # a check of a swizzle takes a while
            assert la.check(f"{text} vector={vector}").status == ("proved" if is_safe else "refuted"), text
        verdicts.add((is_safe, bool(swizzle)))
    assert len(verdicts) == 4


def test_a_window_moves_the_vector_and_so_does_the_cpp():
    d = la.from_cute(SWIZZLED, vector_length=8)
    (reread,) = cpp.read(cpp.emit(d, name="lds")).values()
    for descriptor, width in ((d, 8), (reread, 8), (la.from_cute(SWIZZLED), 1)):
        view = la.make_tensor_view("float16", descriptor, "lds")
        window = la.make_tile_window(view, (64, 64), (0, 0), la.from_cute(READ))
        assert max(1, *window.get_window_adaptor_ys_safe_vector_length_strides()[0]) == width


def test_the_text_and_an_argument_must_agree():
    assert la.from_cute("8:1 vector=4", vector_length=4) == la.from_cute("8:1, vector = 4")
    with pytest.raises(la.LayoutError, match="as 4 and the argument as 2"):
        la.from_cute("8:1 vector=4", vector_length=2)
    with pytest.raises(la.LayoutError, match="at least 1"):
        la.from_cute("8:1", vector_length=0)
