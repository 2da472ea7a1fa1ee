"""Time whole runs of `layoutalg check` on CK's policies: python -m tests.benchmarks.cpp_check INCLUDE"""

import resource
import statistics
import subprocess
import sys
from pathlib import Path

from tests.reference import load


def cpu_seconds(*arguments):
    """The best of three runs."""
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([sys.executable, *arguments], capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        assert done.returncode in (0, 1) and not done.stderr, done.stderr
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main(include):
    baseline = cpu_seconds("-c", "import numpy, networkx, sympy")
    times = []
    for case in load("policies")[::6]:
        defines = [f"-D{name}={value}" for name, value in case["defines"].items()]
        header = str(Path(include, case["header"]))
        times.append(
            cpu_seconds("-m", "layoutalg", "check", header, "--function", case["function"], *defines)
        )
        print(f"{times[-1]:.2f} s  {case['id']}")
    median = statistics.median(times)
    print(f"median {median:.2f} s, slowest {max(times):.2f} s")
    print(
        f"the median is {median / baseline:.2f} times the {baseline:.2f} s of importing the three libraries"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
