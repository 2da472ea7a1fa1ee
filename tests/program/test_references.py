"""A reading must mean what Python computes when it runs the reference, or be refused at its line."""

import functools
import inspect
import math
import random
import re
import textwrap
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

import layoutalg as la
from layoutalg.kernels import PipelinedGemm
from layoutalg.program import ir
from tests.reference.cpp_kernels import references
from tests.support.random_references import random_reference
from tests.support.references import Meaning, compare, load, outcomes, read, size_names

GIVEN = {name: f for name, f in vars(references).items() if inspect.isfunction(f)}
COPIES = {"image_to_column", "transpose", "permute", "copy", "pack", "transpose_matrix", "gather"}
STRIDES = {"ld": 40, "lda": 5, "ldb": 6, "ldc": 7, "ld_in": 5, "ld_out": 6, "ldx": 4, "ldy": 5, "step_c": 30}
STRIDES |= {"in_w": 1, "in_h": 4, "in_n": 13, "out_h": 1, "out_w": 3, "out_n": 11}
HEADER = """import math, numpy as np
from math import exp, sqrt, inf
EPSILON = np.float64(0.25)
def f(x, a, ids, out, y, counts, M, N, K, ld, shift):
"""


@pytest.fixture
def written(tmp_path):
    return lambda body: load(tmp_path, HEADER + textwrap.indent(textwrap.dedent(body).strip(), "    "))


@pytest.mark.parametrize("name", GIVEN)
def test_the_references_of_cks_kernels(name):
    function, rng, seen = GIVEN[name], np.random.default_rng(0), Counter()
    reading = read(function)
    assert (len(reading.expectations), len(reading.definitions)) == ((1, 0) if name in COPIES else (0, 1))
    for seed in range(16):
        sizes = {size: int(rng.integers(1, 4)) for size in size_names(function)}
        sizes |= {size: n for size, n in STRIDES.items() if size in sizes and seed % 4}
        sizes |= {"pad": seed % 2, "G": 1 + seed // 8, "N": 2 - seed // 8} if "pad" in sizes else {}
        seen[outcome := compare(function, reading, sizes, seed)] += 1
        if outcome == "same":
            assert compare(function, read(function, **sizes), sizes, seed) == "same"
    assert seen["same"] >= 5 and not seen["overlap"]


VARIATIONS = {
    "accumulator": """
        for m in range(M):
            for n in range(N):
                total = 0.0
                for k in range(K):
                    total += x[m * K + k] * a[k * N + n]
                out[m * N + n] = 2 * total + 0.5 * out[m * N + n]""",
    "k outermost": """
        for n in range(N):
            for m in range(M):
                out[m * N + n] = 0
        for k in range(K):
            for m in range(M):
                for n in range(N):
                    out[m * N + n] += x[m * K + k] * a[k * N + n]""",
    "softmax": """
        for m in range(M):
            top = float("-inf")
            for n in range(N):
                if x[m * N + n] > top:
                    top = x[m * N + n]
            weights = [math.exp(x[m * N + n] - top) for n in range(N)]
            for n in range(N):
                out[m * N + n] = weights[n] / sum(weights)""",
    "causal": """
        assert len(x) >= M * N
        for i in range(M):
            top = max(x[i * N + j] for j in range(min(i + 1, N)))
            out[i] = sum(exp(x[i * N + j] - top) for j in range(N) if j <= i)
            y[i] = top""",
    "running maximum from inf": """
        low = inf
        for n in range(N):
            low = min(low, x[n])
        out[0] = low""",
    "relu": "for i in range(N): out[i] = x[i] if x[i] > 0 else 0",
    "sigmoid": "for i in range(N): out[i] = 1 / (1 + np.exp(-float(x[i])))",
    "norm": """
        scale = (sum([abs(x[i]) ** 2 for i in range(N)]) / N + EPSILON) ** -0.5
        for i in range(N):
            out[i] = x[i] * scale""",
    "convolution": """
        '''With a pad of 1.'''
        assert len(x) >= N and len(a) >= K, "too short"
        for n in range(N):
            out[n] = 0
            for k in range(K):
                at = n + k - 1
                if at < 0 or at >= N:
                    continue
                out[n] += x[at] * a[k]
        return""",
    "prefix sums": "for i in range(N): out[i] = sum(x[j] for j in range(i + 1))",
    "backwards": "for i in range(N - 1, -1, -2): out[i] = x[N - 1 - i]",
    "rotation": "assert len(x) >= N\nfor i in range(N): out[i] = x[(i - shift) % N]",
    "floors": "for i in range(N): out[i] = (i - 3) // 2 + 10 * ((i - shift) % -K) + 100 * (shift // -K)",
    "interleaved": "for i in range(N):\n    out[2 * i] = x[i]\n    out[2 * i + 1] = a[i]",
    "concatenated": "for i in range(N): out[i] = x[i]\nfor i in range(M): out[N + i] = a[i]",
    "flat loop": """
        assert M * N <= len(x)
        for i in range(M * N):
            m, n = i // N, i % N
            out[i] = x[n * M + m]""",
    "padded": """
        for m in range(M):
            for k in range(K):
                out[m * K + k] = x[m * N + k] if k < N and m < ld - 1 else 0""",
    "promised gather": """
        assert all(0 <= ids[m] < K for m in range(M)) and len(x) >= K * N
        for m in range(M):
            for n in range(N):
                out[m * N + n] = x[int(ids[m]) * N + n]""",
    "counting": "for m in range(M):\n    for n in range(N): counts[m] += ids[n] == m",
    "quantised": "for i in range(N): counts[i] = x[i] * 1.5",
    "sum over two indices": "out[0] = sum(x[m * ld + n] for m in range(M) for n in range(N))",
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_other_ways_to_write_a_reference(written, name):
    seen = Counter(outcome for _, outcome in outcomes(written(VARIATIONS[name]), 16))
    assert seen["same"] >= 3 and not seen["overlap"]


# The fault is in the last line.
REFUSED = [
    ("while N: pass", "`while N:` is not among the statements"),
    ("for i in range(N):\n    break", "`break` is not among the statements"),
    ("for i in range(N):\n    assert i < M", "`assert i < M` is not among the statements"),
    ("out[0] = math.sin(x[0])", "`math.sin(x[0])` is not among the expressions"),
    ("out[0] = sum(x[0:N])", "is not among the expressions"),
    ("sum = max\nout[0] = sum(x[0], a[0], key=abs)", "is not among the expressions"),
    ("out[0] = missing", "`missing` is not defined"),
    ("out[0] = x[0] ** N", "an exponent must be"),
    ("out[0] = x[N / 1]", "must be an integer"),
    ("out[0] = int(x[0])", "must be an integer"),
    ("out[0] = 1 if x[0] > 0 else 0", "to compare other numbers, use max or min"),
    ("out[0] = x[N or 1]", "must be a comparison"),
    ("out[0] = x[-1]", "the index of `x[-1]` may be negative"),
    ("for i in range(N): out[i] = x[i - 1]", "the index of `x[i - 1]` may be negative"),
    ("for i in range(N): out[i + shift] = 0", "may be negative, as when N=1 shift=-1"),
    ("assert len(x) >= N\nout[0] = x[ids[0]]", "the index of `x[ids[0]]` may be negative"),
    ("assert all(0 <= ids[i] < N for i in range(M))\nout[0] = x[ids[M]]", "may be negative"),
    ("w = [x[i] for i in range(N)]\nout[0] = w[-1]", "`w[-1]` may be outside the list"),
    ("out[0] = x[M // (N - 1)]", "may divide by zero, as when N=1"),
    ("out[0] = max(x[i] for i in range(N - 1))", "the maximum of no numbers"),
    ("top = -inf\nfor i in range(N - 1): top = max(top, x[i])\nout[0] = top", "numbers must be finite"),
    ("for i in range(0, N, shift): out[i] = 0", "the step of a range"),
    ("for i in range(N): out[0] = x[i]", "every round of a loop writes this cell of out"),
    ("for i in range(N): out[0] *= x[i]", "every round of a loop writes this cell of out"),
    ("for i in range(N): out[0] = x[i] - out[0]", "every round of a loop writes this cell of out"),
    ("for i in range(N): out[0] = max(out[0] + x[i], a[i])", "every round of a loop writes this cell of out"),
    ("s, t = 0, 0\nfor i in range(N): s += x[i]; t += s\nout[0] = t", "`t` is changed by the loop at line 6"),
    ("for i in range(N): out[i] = 0\nfor i in range(M): out[i] = x[i]", "that line 5 writes too"),
    ("for i in range(N): out[i // 2] = x[i]", "writes a cell of out twice"),
    ("for i in range(N):\n    for j in range(K): out[i + j] += x[i]", "writes a cell of out twice"),
    ("for m in range(M):\n    for n in range(N): out[m * M + n] = x[n]", "writes a cell of out twice"),
    ("for m in range(M):\n    for n in range(N): out[m * ld + n // 2] = x[n]", "writes a cell of out twice"),
    ("for i in range(N): out[i] = 0\nout[0] = x[0]", "a cell of out that line 5 writes too"),
    ("for i in range(1, N): out[i] = out[i - 1] + x[i]", "out is written, so only the statement"),
    ("y[0] = x[0]\nout[0] = y[0]", "y is written, so only the statement"),
    ("t = 0\nfor i in range(N):\n    t += x[i]\n    out[i] = t", "`t` is read in the loop that changes it"),
    ("t = 0\nfor i in range(N):\n    out[t] = x[i]; t += 1", "`t` is read in the loop that changes it"),
    ("for i in range(N): pass\nout[0] = i", "`i` is changed by the loop at line 5"),
    ("if N > 1: t = 1\nout[0] = t", "`t` is not a number after both branches"),
    ("for i in range(N):\n    if i < M: out[i] = x[i]", "must be written by the other too"),
    ("for i in range(N):\n    for j in range(i): out[i * N + j] = 0", "may depend only on sizes"),
    ("counts[0] = x[0]\ncounts[0] += 1", "counts holds int32, so it may lose part of a value"),
    ("for i in range(N): out[i] = x[i % K]", "write `assert len(x) >= ...`"),
    ("assert len(x) >= N\nfor i in range(N): out[i] = x[i + 1]", "this reaches x[N], but its length is N"),
    ("out[0] = len(x)", "len(x) can only be asserted"),
    ("assert ids[0] > 0", "an assertion about a buffer's elements must be"),
    ("assert all(ids[i] >= 0 for i in range(N))", "an assertion about a buffer's elements must be"),
    ("assert N + 1 < N", "these sizes break `assert N + 1 < N`"),
    ("t = N + M\n" + "t = t * t; " * 40, "over the limit"),
    ("t = x[0]\n" + "t = sum(t * x[i] + t for i in range(N)); " * 300, "over the limit"),
]


@pytest.mark.parametrize(("body", "reason"), REFUSED, ids=range(len(REFUSED)))
def test_what_cannot_be_read_exactly_is_refused_at_its_line(written, body, reason):
    with pytest.raises(la.LayoutError) as refusal:
        read(written(body))
    assert f"reference.py:{5 + body.count(chr(10))}: in the reference f, " in str(refusal.value)
    assert reason in str(refusal.value)


def test_rows_that_only_some_strides_overlap_are_left_to_the_prover(written):
    function = written("for m in range(M):\n    for n in range(N): out[m * ld + n] = x[m * N + n]")
    assert all(
        (outcome == "overlap") == (sizes["M"] > 1 and sizes["ld"] < sizes["N"])
        for sizes, outcome in outcomes(function, 20)
    )
    with pytest.raises(la.LayoutError, match="writes a cell of out twice"):
        read(function, M=2, N=3, ld=2)


def test_a_sum_that_looks_like_a_copy_is_not_one_where_another_store_may_come_between(written):
    function = written("out[0] = 0\nout[ld - 1] = x[0]\nout[0] += x[0]")
    sizes = dict.fromkeys(size_names(function), 1)
    assert [compare(function, read(function), sizes | {"ld": n}, 0) for n in (1, 2)] == ["overlap", "same"]


def test_a_padded_copy_in_two_statements_is_a_copy(written):
    body = "for i in range(N):\n    out[i] = 0\n    if i < M: out[i] = x[i]"
    (copy,) = read(written(body)).expectations
    assert str(copy.where) == "M > spec0.i0"


@pytest.mark.parametrize("name", ["causal", "convolution", "rotation", "flat loop"])
def test_at_known_sizes_the_reach_needs_no_assertion(written, name):
    function = written(re.sub(r"assert .*", "pass", VARIATIONS[name]))
    for sizes in (
        {"M": 2, "N": 7, "K": 1, "ld": 1, "shift": 3},
        {"M": 9, "N": 5, "K": 3, "ld": 1, "shift": -1},
    ):
        assert compare(function, read(function, **sizes), sizes, 0) == "same"


def test_names_mean_what_they_are_bound_to():
    exp, scale = math.sqrt, 3

    def f(x, out):
        sum = max
        out[0] = scale * exp(sum(x[i] * x[i] for i in range(4)))

    assert compare(f, read(f), {}, 0) == "same"


@pytest.mark.parametrize("edit", [("x[i]", "a[i]"), ("* 2", "* 2.0"), ("def", "\ndef"), ("N):", "N)")])
def test_a_file_that_changed_after_it_was_loaded_is_refused(written, tmp_path, edit):
    function, path = written("for i in range(N): out[i] = x[i] * 2"), tmp_path / "reference.py"
    assert read(function).definitions
    path.write_text(path.read_text().replace(*edit) + "\n")
    with pytest.raises(la.LayoutError, match="load the file again"):
        read(function)


def test_a_function_with_no_source_of_its_own_is_refused(written, tmp_path):
    @functools.wraps(references.copy)
    def wrapped(in_, out, N):
        references.double(in_, out, N)

    for function in (wrapped, lambda out: None):
        with pytest.raises(la.LayoutError, match="must be a plain `def`"):
            read(function)
    with pytest.raises(la.LayoutError, match="no buffer is written"):
        read(written("pass"))
    function = written("out[0] = 0")
    (tmp_path / "reference.py").unlink()
    with pytest.raises(la.LayoutError, match="its source cannot be found"):
        read(function)


def test_a_launch_gives_the_reference_its_numbers_lengths_and_promises():
    def lookup(table, ids, out, n, factor):
        assert len(table) >= 8
        for i in range(n):
            out[i] = factor * table[ids[i]]

    def launch(table, ids):
        idle = la.kernel(lambda gpu, table, ids, out, n, factor: None)
        return idle.launch(table, ids, "float32", 5, 0.5, grid=1, block=64, specification=lookup).program()

    for ids in (la.buffer("int32", 5, values=(0, 8)), "uint8"):
        program = launch("float32", ids)
        assert [buffer.size for buffer in program.buffers] == [8, 5, 5]
        assert program.definitions[0].formula.operands[0].value == 0.5
    with pytest.raises(la.LayoutError, match="may be negative"):
        launch("float32", "int32")
    with pytest.raises(la.LayoutError, match=r"these sizes break `assert len\(table\) >= 8`"):
        launch(np.zeros(7, "float32"), "uint8")
    with pytest.raises(la.LayoutError, match=r"reaches ids\[4\], but its length is 4"):
        launch("float32", np.zeros(4, "uint8"))


def test_a_kernel_is_proved_against_its_reference_and_no_other():
    @la.kernel
    def move(gpu, in_, out, N):
        lanes = la.make_raked_tile_distribution(64, 1, 64, 1)
        views = [la.make_naive_tensor_view_packed(data, (1, N), 1, "global") for data in (in_, out)]
        source, result = (la.make_tile_window(view, (1, 64), (0, 64 * gpu.block_id), lanes) for view in views)
        la.store_tile(result, la.load_tile(source))

    def backwards(in_, out, N):
        for i in range(N):
            out[i] = in_[N - 1 - i]

    def is_ok(reference, n):
        launch = move.launch("fp32", "fp32", n, grid=(n + 63) // 64, block=64, specification=reference)
        return bool(la.check(launch))

    any_size = la.symbols("N")
    assert is_ok(references.copy, any_size) and is_ok(references.copy, 70) and is_ok(backwards, 1)
    assert not (is_ok(backwards, any_size) or is_ok(backwards, 70) or is_ok(references.double, 70))


def test_the_built_in_gemm_computes_what_its_reading_means():
    sizes = {"M": 5, "N": 3, "K": 37, "lda": 40, "ldb": 37, "ldc": 4}
    launch = PipelinedGemm().launch(*la.symbols(" ".join(sizes)))
    assert list(map(str, launch.assumptions)) == ["lda >= K", "ldb >= K", "ldc >= N"]
    program, rng = launch.subs(sizes).program(), np.random.default_rng(0)
    assert isinstance(program.definitions[0].formula, ir.Reduced)
    arrays = {b.name: rng.integers(-3, 4, b.size).astype(b.dtype) for b in program.buffers if not b.is_lds}
    wanted = Meaning(arrays, {}).results(program)
    launch.subs(sizes).run(**arrays)
    assert np.array_equal(arrays["c"], wanted["c"])


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 5000), marks=pytest.mark.campaign)])
def test_random_references(tmp_path, seeds):
    seen = Counter()
    for seed in seeds:
        function, rng = load(tmp_path, text := random_reference(seed)), random.Random(seed)
        sizes = {name: rng.randint(1, 4) for name in size_names(function)}
        try:
            with suppress(la.LayoutError):
                seen.update(["read", *(outcome for _, outcome in outcomes(function, 6, seed))])
            with suppress(la.LayoutError):
                outcome = compare(function, read(function, **sizes), sizes, seed)
                seen[f"{outcome} at known sizes"] += 1
                assert outcome != "overlap" or "ids[" in text
        except Exception as error:
            error.add_note(f"seed {seed}:\n{text}")
            raise
    print(seen)
    assert 0.4 < seen["read"] / len(seeds) < 0.8 and seen["same"] > len(seeds)
    assert seen["same at known sizes"] > len(seeds) / 4
