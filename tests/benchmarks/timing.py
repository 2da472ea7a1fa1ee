"""What the benchmarks time with."""

import time


def best_seconds(work, repeats):
    """The least CPU time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)
