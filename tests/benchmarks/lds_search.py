"""The time that the LDS search takes, beside that of measuring the conflicts of one layout.

Run as `python -m tests.benchmarks.lds_search`. Times are CPU seconds, the best of three, proofs included.
"""

import time
import timeit
from functools import partial

import layoutalg as la
from layoutalg import hardware
from tests.hardware.test_search import along_rows, operand, window

CASES = [((64, 32), "gfx942"), ((256, 64), "gfx942"), ((256, 64), "gfx950"), ((1024, 64), "gfx950")]


def seconds(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def main():
    print("tile      target  search s  one layout s  ratio  conflict-free  extra bytes")
    for tile, target in CASES:
        search = partial(hardware.suggest_lds_layout, along_rows(*tile), operand(*tile), "fp16", target)
        plain = window(la.make_naive_tensor_descriptor_packed(tile, 8), operand(*tile), "fp16")
        found, whole, one = (
            search(),
            seconds(search),
            seconds(partial(hardware.bank_conflicts, plain, "load", target)),
        )
        shape = "x".join(map(str, tile))
        print(f"{shape:<10}{target:<8}{whole:<10.3f}{one:<14.4f}{whole / one:<7.0f}", end="")
        print(f"{found.is_conflict_free!s:<15}{found.extra_bytes}")


if __name__ == "__main__":
    main()
