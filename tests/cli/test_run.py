import io
import sys

import ml_dtypes
import numpy as np
import pytest

from layoutalg.cli.main import main
from tests.kernels.test_against_numpy import plain_im2col, values


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line):
        status = main(["run", *line.split()])
        return status, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    "line",
    [
        "image-to-column --shape 2x9x9x16 --filter 3x2 --pad 1 --right-pad 0,2 --stride 2 --dilation 1x2",
        "image-to-column --shape 2,9,32 --groups 2 --dtype bf16 --out-dtype fp8",
        "image-to-column --shape 1x4x4x4x3 --filter 2 --alignment-in 1 --alignment-out 1 --dtype complex128",
        "image-to-column --shape 2x5x3 --alignment-in 1 --alignment-out 1 --image-strides 0,40,8,1",
        "image-to-column --shape 1x9x8 --output-lengths 3 --gemm-strides 0,40,1 --ck develop",
        "image-to-column --shape 1x9x9x8 --warp-tile 32x64 --target gfx1100",
        "permute --shape (40,50) --dtype bool",
        "permute --shape 2x3x40x50 --src-vector-dim 3 --out-strides 9000,3000,45,1 --dtype int8",
        "permute --shape 3x8x12 --in-strides 96,1,8 --src-vector-dim 1 --cluster-lengths 1x4x4",
    ],
)
def test_right_runs(run, line):
    status, text = run(line)
    assert (status, "elements equal the plain operation" in text) == (0, True), text


def test_files_go_in_and_come_out(run):
    image = values((2, 6, 7, 16), "float32")
    np.save("in.npy", np.asfortranarray(image.astype(">f4")))
    assert run("image-to-column -i in.npy --groups 2 --pad 1 --stride 2 -o out.npy")[0] == 0
    assert np.array_equal(np.load("out.npy"), plain_im2col(image, [3] * 2, [2] * 2, *[[1] * 2] * 3, 2))


def test_small_floats_survive_a_round_trip_as_raw_bytes(run):
    array = values((2, 6, 8), "float32")
    array[0, 0, 0] = np.nan
    np.save("in.npy", array)
    assert run("permute --input in.npy --out-dtype bf16 --output half")[0] == 0
    assert (
        run("permute -i half")[1]
        == "error: half holds raw 2-byte values; name their type, as in --dtype bf16\n"
    )
    assert run("permute -i half --dtype bf16 -o half")[0] == 0
    assert np.load("half").tobytes() == array.astype(ml_dtypes.bfloat16).tobytes()


def test_the_seed_decides_the_data(run):
    for name, seed in zip("abc", (1, 1, 2)):
        run(f"permute --shape 4x6 --seed {seed} -o {name}.npy")
    a, b, c = (np.load(f"{name}.npy") for name in "abc")
    assert a.shape == (6, 4)
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)


@pytest.mark.parametrize(
    ("line", "phrases"),
    [
        # Row 8 is pixel (1, 1), held by lanes 8 to 15; columns 8 to 15 by the second of them.
        ("image-to-column --shape 1x4x4x4 --filter 2 --pad 2", ["at (8, 12), is 0.0", "block 0, thread 9"]),
        (
            "image-to-column --shape 1x9x16 --thread-tile 4x16 --alignment-out 16",
            ["(0, 0), is never written"],
        ),
        ("image-to-column --shape 1x9x6 --alignment-in 1 --gemm-strides 0,30,1", ["offset 18", "thread 2"]),
        ("image-to-column --shape 1x20x20x8 --target gfx1100", ["(32, 0), is never written"]),
        ("permute --shape 2x4x4 --in-strides -16,4,1", ["at (0, 0, 0), is 0.0", "block 0, thread 0"]),
        ("permute --shape 2x4x6 --out-shape 2x4x6", ["gives the shape (2, 6, 4), not (2, 4, 6)"]),
    ],
)
def test_wrong_runs_name_the_first_wrong_element(run, line, phrases):
    status, text = run(line)
    assert status == 1
    assert all(phrase in text for phrase in ["WRONG", *phrases]), text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("permute", "--shape 16x1024x1024, or an array with --input"),
        ("permute --shape N,4,4", "only `layoutalg check` takes symbols"),
        ("permute --shape 4x", "joined by x"),
        ("permute --shape 4x0", "at least 1"),
        ("permute --shape 4x4 --out-shape 0x4", "at least 1"),
        ("permute --shape 4x4.5", "--shape '4x4.5'"),
        ("permute --shape 99999x99999x99999", "over the limit"),
        ("permute --shape 4x4 --dtype pk_int4", "checked but not run"),
        ("permute --shape 4x4 --dtype fp17", "not an element type"),
        ("permute --shape 4x4 --target h100", "the target must be"),
        ("permute --shape 4x4x4 --src-vector-dim 0", "must be 1 or 2 at rank 3"),
        ("permute --shape 4x4 -o missing/out.npy", "cannot write"),
        ("permute -i missing.npy", "cannot read missing.npy"),
        ("permute -i text.npy", "not a whole .npy file"),
        ("permute -i cut.npy", "not a whole .npy file"),
        ("permute -i empty.npy", "not a whole .npy file"),
        ("permute -i objects.npy", "not a whole .npy file of numbers"),
        ("permute -i good.npy --shape 3x2", "has the shape (2, 3)"),
        ("image-to-column -i good.npy", "3 to 5 lengths"),
        ("image-to-column --shape 1x2x2x8", "the filter spans 3"),
        ("image-to-column --shape 1x9x9x8 --filter 3x3x3", "--filter has 3 values, but 2 are needed"),
        ("image-to-column --shape 1x9x9x8 --groups 3", "shared evenly"),
        ("image-to-column --shape 1x9x9x8 --stride 2**70", "a value of --stride"),
        ("image-to-column --shape 1x9x9x8 --stride 0", "at least 1"),
    ],
)
def test_bad_input_exits_with_2(run, tmp_path, line, message):
    np.save("good.npy", np.zeros((2, 3)))
    np.save("objects.npy", np.array([None]))
    (tmp_path / "text.npy").write_text("1 2 3\n")
    (tmp_path / "empty.npy").touch()
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:-4])
    status, text = run(line)
    assert (status, message in text) == (2, True), text


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_progress_on_a_terminal(run, monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr("layoutalg.progress._QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert run("permute --shape 64x64")[0] == 0
    assert ("100%" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize(("flags", "is_rejected"), [("1x8x8x3", True), ("1x4x4x4 --filter 2 --pad 2", False)])
def test_a_wrong_run_says_whether_the_host_would_have_launched_it(flags, is_rejected, capsys):
    assert main(["run", "image-to-column", "--shape", *flags.split()]) == 1
    assert ("host check rejects" in capsys.readouterr().out) == is_rejected
