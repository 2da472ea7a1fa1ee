"""How the time of `check` grows with a chain or a kernel: `python -m tests.benchmarks.growth`."""

import time
from functools import partial

import layoutalg as la
from tests.support.long import pads, rounds

N = la.symbols("N")
SUBJECTS = {
    "pads around 8 elements": (partial(pads, length=8), (5, 50, 500)),
    "pads around N elements": (partial(pads, length=N), (5, 50, 500)),
    "rounds through LDS in one block": (rounds, (4, 40, 400)),
    "rounds through LDS in N blocks": (partial(rounds, blocks=N), (4, 40, 400)),
}


def timed(make, count):
    """Building or tracing is included."""
    start = time.process_time()
    status = la.check(make(count)).status
    return status, time.process_time() - start


def main():
    for name, (make, counts) in SUBJECTS.items():
        timed(make, 1)  # for the imports
        before = None
        for count in counts:
            status, seconds = timed(make, count)
            growth = f", {seconds / before:.1f} times the last" if before else ""
            print(f"{count} {name}: {status} in {seconds:.2f} s{growth}", flush=True)
            before = seconds


if __name__ == "__main__":
    main()
