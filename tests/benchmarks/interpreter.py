"""The interpreter against NumPy's own copies: `python -m tests.benchmarks.interpreter`.

Times are the best of several in one run, and include tracing the kernel. Exits 1 if a target is missed.
"""

import sys
import tracemalloc

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from layoutalg.kernels import GridwisePermute, ImageToColumn
from tests.benchmarks.timing import best_seconds

MEMORY_LIMIT_MB = 256
SCALING_LIMIT = 15  # for ten times the data


def random_halves(*shape):
    return np.random.default_rng(0).integers(0, 2**14, shape, np.uint16).view(np.float16)


def im2col_case(batch):
    image = random_halves(batch, 56, 56, 64)
    matrix = np.ones(image.size * 9, np.float16)

    def trace():
        k = ImageToColumn()
        args = k.make_packed_kargs(
            N=batch, C=64, input_spatial_lengths=(56, 56), filter_spatial_lengths=(3, 3), input_left_pads=1
        )
        return k.launch(args)

    def ours():
        trace().run(image.reshape(-1), matrix)
        return matrix

    def numpys():
        padded = np.pad(image, ((0, 0), (1, 1), (1, 1), (0, 0)))
        return np.ascontiguousarray(sliding_window_view(padded, (3, 3), (1, 2)).transpose(0, 1, 2, 4, 5, 3))

    return ours, numpys, trace


def permute_case(batch, side):
    array = random_halves(batch, side, side)
    result = np.ones(array.size, np.float16)

    def trace():
        k, strides = GridwisePermute(), (side * side, side, 1)
        return k.launch(k.make_argument(array.shape, strides, array.shape, strides))

    def ours():
        trace().run(array.reshape(-1), result)
        return result

    return ours, lambda: np.ascontiguousarray(array.transpose(0, 2, 1)), trace


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    cases = [
        ("im2col 8x56x56x64, 3x3", lambda scale: im2col_case(8 * scale), 4),
        ("permute 16x1024x1024", lambda scale: permute_case(16 * scale, 1024), 2),
        ("permute 16x1000x1000", lambda scale: permute_case(16 * scale, 1000), 1.5),
    ]
    missed = False
    print(
        f"{'fp16':<24}{'ours':>9}{'NumPy':>9}{'ratio':>7}{'limit':>7}{'time at 10x':>13}{'extra at 10x':>14}"
        f"{'tracing':>10}"
    )
    for name, make, limit in cases:
        ours, numpys, trace = make(1)
        assert np.array_equal(ours().view(np.uint16), numpys().reshape(-1).view(np.uint16))
        # In turns, so that all meet the same load.
        rounds = [[best_seconds(each, 3) for each in (ours, numpys, trace)] for _ in range(7)]
        seconds, baseline, tracing = map(min, zip(*rounds))
        large, *_ = make(10)
        scaling, extra = best_seconds(large, 2) / seconds, peak_megabytes(large)
        print(
            f"{name:<24}{seconds * 1e3:>6.0f} ms{baseline * 1e3:>6.1f} ms{seconds / baseline:>7.2f}{limit:>7}"
            f"{scaling:>12.1f}x{extra:>11.0f} MB{tracing * 1e3:>7.0f} ms"
        )
        missed |= seconds / baseline > limit or scaling > SCALING_LIMIT or extra > MEMORY_LIMIT_MB
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
