import shutil
from pathlib import Path

import numpy as np
import pytest

from layoutalg.cli.main import main

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "docs" / "examples"
SUMS = f"{EXAMPLES}/row_sums.cpp --size M=3 N=700"
SCALE = f"{EXAMPLES}/scale.cpp --reference references.py::scaled --size M=3,ld=48,factor=0.5 --size"


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "references.py", tmp_path)

    def call(line):
        status = main(["run", "--compiler", "ziglang", *line.split()])
        return status, "".join(capfd.readouterr())

    return call


def test_a_right_kernel(run):
    status, text = run(f"{SUMS} --reference references.py::row_sums")
    assert status == 0
    for part in (
        "ziglang",
        "1,024 bytes of LDS",
        "no bank conflict",
        "row_sums.cpp:17",
        "no fault",
        "all 3 elements",
    ):
        assert part in text


def test_a_race_fails_though_the_output_is_right(run):
    status, text = run(f"{SUMS} --reference references.py::row_sums -D BARRIER=0")
    assert (status, "FAULT race" in text, "row_sums.cpp:25" in text, "equals the reference" in text) == (
        1,
        True,
        True,
        True,
    )


def test_the_first_wrong_element_and_the_picture(run):
    assert run(f"{SCALE} N=32")[0] == 0
    status, text = run(f"{SCALE} N=40")
    assert status == 1 and "in 24 of 136 elements" in text and "y[32]" in text and "nothing writes it" in text
    assert "".join(f"  {row} {'.' * 32}{'#' * 8}\n" for row in range(3)) in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("range(N)", "range(N - 1)", "should be left at"),
        ("= factor", "= 1.001 * factor", "thread 0 of block (0, 0) writes it last"),
        ("= factor", "+= factor", "WRONG"),
        ("= factor * x[m * ld + n]", "= float('nan')", "should be nan"),
    ],
)
def test_each_kind_of_difference(run, old, new, message):
    Path("references.py").write_text(Path("references.py").read_text().replace(old, new))
    status, text = run(f"{SCALE} N=32 --length x=144 --length y=144")
    assert (status, message in text) == (1, True), text


def test_a_wider_tolerance(run):
    Path("references.py").write_text(
        Path("references.py").read_text().replace("= factor", "= 1.001 * factor")
    )
    assert run(f"{SCALE} N=32 --tolerance 0.01")[0] == 0


def test_files_in_and_out_with_no_reference(run):
    np.save("x.npy", x := np.arange(2100, dtype=np.float32).reshape(3, 700).T.copy().T)
    status, text = run(f"{SUMS} --input x=x.npy --output out=out.npy")
    assert status == 0 and "out has 3 elements, as far as the kernel reaches" in text
    assert np.array_equal(np.load("out.npy"), x.sum(axis=1))
    status, text = run(f"{SUMS} --input x=x.npy --length out=2")
    assert status == 1 and "element 2 (byte 8) of out, which has 2 elements" in text


def test_a_reference_may_declare_a_length(run):
    lines = (
        "def f(x, out, M, N):\n    assert len(x) >= M * N\n    for m in range(M):\n        out[m] = x[m]\n"
    )
    Path("short.py").write_text(lines)
    assert "no fault" in run(f"{SUMS} --reference short.py::f")[1]
    Path("short.py").write_text(lines.replace("len(x) >= M * N", "N"))
    assert "FAULT out of bounds" in run(f"{SUMS} --reference short.py::f")[1]


def test_a_pointer_to_void_needs_a_type(run):
    line = (
        f"{ROOT}/tests/cpp/launches.cpp --launch typed::run --size n=3 scale=2 negate=0 mode=0 -o out=out.npy"
    )
    assert "--dtype out=TYPE" in run(line)[1]
    np.save("in.npy", np.array([1.0, 2, 3]))
    assert run(f"{line} --dtype out=fp32 --input in=in.npy")[0] == 0
    assert np.load("out.npy").tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.cpp", "no such file"),
        (f"{EXAMPLES}/row_sums.cpp --size M=3", "--size N=..."),
        (f"{SUMS} K=1", "no size named K"),
        (f"{SUMS} N=5", "twice"),
        (f"{SUMS} --size 64", "expected NAME=VALUE"),
        (f"{EXAMPLES}/row_sums.cpp --size M=1,024 N=1", "no separators"),
        (f"{EXAMPLES}/row_sums.cpp --size M=1_024 N=1", "no separators"),
        (f"{SUMS} --input y=y.npy", "the buffers are: x, out"),
        (f"{SUMS} --input x=x.npy", "cannot read x.npy"),
        (f"{SUMS} --reference references.py", "FILE.py::NAME"),
        (f"{SUMS} --reference references.py::row_sum", "the nearest are: row_sums"),
        (f"{SUMS} --reference references.py::scaled", "has the parameter y"),
        (
            f"{SUMS} --reference references.py::row_sums --length x=5",
            "references.py:6: the reference reaches element 5",
        ),
        (f"{EXAMPLES}/row_sums.cpp --size M=2000000000 N=1", "over the limit"),
    ],
)
def test_bad_input(run, line, message):
    status, text = run(line)
    assert (status, message in text) == (2, True), text


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("assert N % 32 == 0", "bad.py:2: these sizes or inputs break `assert N % 32 == 0`"),
        ("out[0] = x[-1]", "element -1 of x"),
        ("out[0] = x[N / 3]", "one integer at a time"),
        ("out[0] = 'one'", "must be numbers"),
        ("return x[0]", "writes no buffer"),
        ("out[0] = 1 / 0", "bad.py:2: ZeroDivisionError"),
    ],
)
def test_a_bad_reference(run, body, message):
    Path("bad.py").write_text(f"def f(x, out, N):\n    {body}\n")
    status, text = run(f"{SUMS} --reference bad.py::f")
    assert (status, message in text) == (2, True), text


def test_a_vector_that_is_partly_in_range_is_seen(run):
    line = f"{ROOT}/tests/cpp/launches.cpp --launch partial --size n=3"
    status, text = run(line)
    assert (status, "out has 3 elements" in text) == (0, True), text
    Path("eights.py").write_text("def f(out, n):\n    for i in range(n):\n        out[i] = 8\n")
    assert "thread 0 of block 0 writes it last" in run(f"{line} --reference eights.py::f")[1]
