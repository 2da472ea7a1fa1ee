"""`cpp.read_launch`: parameters, sizes, arrays and the support check."""

import functools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from layoutalg import LayoutError, cpp
from layoutalg.cpp.costs import Costs

SOURCE = Path(__file__).with_name("launches.cpp")


@functools.cache
def read(function="launch", supported="supported"):
    return cpp.read_launch(SOURCE, function, supported, compiler="ziglang")


def test_arrays_in_order_or_by_name():
    source = np.arange(70, dtype=np.float16)
    for arguments in ((source, np.zeros(70, np.float32)), {"in": source}, {"in_": source}):
        out = arguments[1] if isinstance(arguments, tuple) else np.zeros((7, 10), np.float32)
        launch = read().subs({"n": np.int64(70)})
        run = launch.run(*arguments) if isinstance(arguments, tuple) else launch.run(**arguments, out=out)
        assert np.array_equal(out.ravel(), source)
        assert (run.grid, run.block, run.supported, list(run.faults)) == ((2, 1, 1), (64, 1, 1), True, [])
    assert "ziglang" in repr(run) and "in: float16, out: float32, n" in repr(launch)


def test_a_run_goes_on_when_the_check_says_no():
    for launch in (read(), read(supported="throwing_check")):
        out = np.zeros(5, np.float32)
        assert launch.subs({"n": 5}).run(np.ones(5, np.float16), out).supported is False
        assert out.tolist() == [1] * 5


def test_a_check_of_other_parameters_is_not_this_functions():
    run = read("launches_nothing").run(None)
    assert (run.supported, run.grid, run.block) == (None, None, None)
    assert "supported" in " ".join(run.assumptions)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.uint16])
def test_parameters_of_every_kind(dtype):
    source, out = np.array([1, 2, 3], ml_dtypes.bfloat16).view(dtype), np.zeros(3, np.float32)
    read("run").subs({"n": 3, "scale": 0.25}).subs({"negate": True, "mode": 1}).run(source, out)
    assert out.tolist() == [-0.5, -1, -1.5]


def test_a_size_may_be_zero_and_assumptions_are_kept():
    run = read().subs({"n": 0}).run(np.zeros(0, np.float16), np.zeros(0, np.float32))
    assert run.grid == (0, 1, 1) and "empty grid" in " ".join(run.assumptions)
    with pytest.raises(LayoutError, match="n=3 breaks the assumption"):
        read().assuming("n % 2 == 0").subs({"n": 3})


HALVES, FLOATS = np.zeros(4, np.float16), np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: read("lunch"), "no host function lunch that is compiled; it has launch"),
        (lambda: read("convert"), "must not be __global__"),
        (lambda: read("twice"), "2 functions are named twice"),
        (lambda: read("takes_a_struct"), "only pointers and numbers"),
        (lambda: read(supported="absent"), "no host function absent"),
        (lambda: read("gather", "throwing_check"), "must have the same parameters"),
        (lambda: read().subs({"m": 1}), "no size named m; its sizes are: n"),
        (lambda: read().subs({"n": 2**31}), "from -2147483648 to 2147483647"),
        (lambda: read().subs({"n": 1.5}), "cannot be 1.5"),
        (lambda: read("run").subs({"n": -1}), "from 0 to"),
        (lambda: read().run(HALVES, FLOATS), "needs a value for n"),
        (lambda: read().subs({"n": 4}).run(HALVES), "one array for each of: in, out"),
        (lambda: read().subs({"n": 4}).run(FLOATS, FLOATS), "must be float16, not float32"),
        (lambda: read().subs({"n": 4}).run(HALVES, [0.0] * 4), "must be a NumPy array"),
        (lambda: read().subs({"n": 2}).run(HALVES, FLOATS[::2]), "must be contiguous"),
        (lambda: read().subs({"n": 4}).run(HALVES, np.frombuffer(bytes(16), np.float32)), "read-only"),
        (
            lambda: read("refusing").subs({"n": 5}).run(HALVES, FLOATS),
            r"(?s)arguments: too long.*launches.cpp:20",
        ),
        (lambda: cpp.read_launch(SOURCE, reference=lambda x: 0, compiler="ziglang"), "has the parameter x"),
        (lambda: cpp.read_launch(SOURCE.parent), "it is not a file"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(LayoutError, match=message):
        call()


@pytest.mark.parametrize(("stride", "degree", "lines"), [(1, 1, 2), (2, 2, 4), (3, 1, 6), (32, 32, 64)])
def test_costs(stride, degree, lines):
    """Lanes `stride` dwords apart, in two phases over 32 banks, and in cache lines of 128 bytes."""
    arrays, costs = {"in": np.zeros(2048, np.int32), "out": np.zeros(192, np.int32)}, Costs("gfx942")
    run = read("gather").subs({"stride": stride, "blocks": 3}).observe(arrays, costs, True, 1)
    found = {
        (line.space, line.operation, line.places[-1].line): (cost.instructions, cost.worst, cost.total)
        for line, cost in costs.lines.items()
    }
    assert run.lds_bytes == 8192 and found == {
        ("global", "load", 38): (3, lines, 3 * lines),
        ("lds", "store", 38): (3, degree, 3 * 2 * (degree - 1)),
        ("lds", "load", 40): (3, degree, 3 * 2 * (degree - 1)),
        ("global", "store", 40): (3, 2, 6),
    }
