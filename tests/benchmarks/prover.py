"""The prover beside an enumerating peer, and at growing sizes: `python -m tests.benchmarks.prover`."""

import time
from collections import Counter

from tensor_layouts import Layout
from tensor_layouts.analysis import is_injective

import layoutalg as la
from layoutalg import verify
from layoutalg.verify.trusted.proof import TIERS
from tests.support.layouts import im2col, strided, swizzled, transposed_and_reshaped
from tests.tools.campaign import Case

A, B, C, D, N, H, W = la.symbols("A B C D N H W")


def seconds(work, repeats):
    """The best CPU time. Nothing remembers a verdict, so each run proves afresh."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        assert work()
        times.append(time.process_time() - start)
    return min(times)


def padded(side):
    return strided((side, side), (side + 1, 1))


def main():
    peer = seconds(lambda: is_injective(Layout((1024, 1024), (1025, 1))), 1)
    ours = {
        bits: seconds(lambda b=bits: verify.injective(padded(2 ** (b // 2))), 50) for bits in (10, 20, 40)
    }
    print(f"1024x1024: tensor-layouts {peer:.2f} s, ours {ours[20] * 1e3:.2f} ms: {peer / ours[20]:.0f}x")
    print(f"2^40 elements against 2^10: {ours[40] / ours[10]:.2f}x")
    questions = {
        "reshape bijective": (
            verify.bijective,
            transposed_and_reshaped(1021, 1024, 1000, 1100),
            transposed_and_reshaped(A, B, C, D),
        ),
        "padded tile injective": (verify.injective, padded(2**20), padded(A)),
        "swizzle bijective": (
            verify.bijective,
            swizzled(2**27, 1024),
            swizzled(A, W).assuming("is_power_of_two(W)"),
        ),
        "im2col padding valid": (verify.padding_valid, im2col(2**13, 256, 256, 2048), im2col(N, H, W, C)),
        "im2col vector safe": (
            lambda d: verify.vector_safe(d, 1, 8),
            im2col(2**13, 256, 256, 2048),
            im2col(N, H, W, 8 * C),
        ),
    }
    times = {
        name: [seconds(lambda ask=ask, d=d: ask(d), 10) * 1e3 for d in layouts]
        for name, (ask, *layouts) in questions.items()
    }
    for name, (huge, symbolic) in times.items():
        ratios = " and ".join(f"{a / b:.0f}x" for a, b in zip(times[name], times["padded tile injective"]))
        print(f"{name}: {huge:.1f} ms at 2^40, {symbolic:.1f} ms symbolic: {ratios} the padded tile")
    outcomes = Counter(str(Case.from_seed(seed).decide(TIERS, 10).status) for seed in range(1, 2000, 2))
    print(f"1000 random symbolic questions: {dict(outcomes)}")


if __name__ == "__main__":
    main()
