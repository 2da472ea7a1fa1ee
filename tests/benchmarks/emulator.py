"""The emulator against NumPy's matmul: `python -m tests.benchmarks.emulator`.

CK's CompV3 GEMM in fp16, with tiles of 128x128x32. Times are the best CPU time of a few runs, on one thread,
and leave out compiling. Exits 1 if a target is missed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle threads spin, which counts as CPU time

import json
import sys
import tracemalloc

import numpy as np

from tests.benchmarks.timing import best_seconds
from tests.support.launches import compiled

TILES = {"TILE_M": 128, "TILE_N": 128, "MFMA_K": 16}
RATIO_LIMIT, CHECKS_LIMIT = 50, 3


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(launch, m, n, k, repeats):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-2, 3, (rows, k)).astype(np.float32) for rows in (m, n))
    arrays = a.astype(np.float16), b.astype(np.float16), np.zeros((m, n), np.float16)
    run = launch.subs({"M": m, "N": n, "K": k, "lda": k, "ldb": k, "ldc": n, "k_batch": 1}).run
    ways = lambda: run(*arrays, find_faults=False), lambda: run(*arrays)
    numpys, (plain, checked) = best_seconds(lambda: a @ b.T, 10), (best_seconds(way, repeats) for way in ways)
    assert np.array_equal(arrays[2], (a @ b.T).astype(np.float16))
    memory = " and ".join(f"{peak_megabytes(way):.0f} MB" for way in ways)
    print(
        f"{m}x{n}x{k}: NumPy {1000 * numpys:.0f} ms; ours {plain:.2f} s, {plain / numpys:.0f} times that; "
        f"with checks {checked:.2f} s, {checked / plain:.2f} times ours; beyond the buffers, {memory}"
    )
    return plain / numpys, checked / plain


def main():
    launch = compiled(("gemm_compv3", "gfx942", json.dumps(TILES), None), "ziglang")
    ratio, checks = measure(launch, 1024, 1024, 1024, repeats=3)
    measure(launch, 10240, 1024, 1024, repeats=1)
    measure(launch, 1024, 1024, 10240, repeats=1)
    return int(ratio > RATIO_LIMIT or checks > CHECKS_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
