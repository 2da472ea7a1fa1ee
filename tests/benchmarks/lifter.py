"""Time `layoutalg check` on a policy against clang's syntax check of it: python -m tests.benchmarks.lifter"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from layoutalg.cpp.compiler.driver import Build
from layoutalg.cpp.compiler.toolchain import find_compiler
from tests.reference import load
from tests.support.ck import ck_include

POLICIES = ("gemm_universal.MakeALdsBlockDescriptor.1", "fmha")
ROUNDS = 3


def timed(command, **variables):
    """Seconds on the clock, and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    clock, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode in (0, 1) and not done.stderr and "no compiler" not in done.stdout, done
    return clock, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(case, folder):
    """The best of some rounds: the syntax check, a first run, and a second with nothing changed."""
    family = "/".join(Path(case["header"]).parts[:3])
    source = Path(folder, "policy.hip")
    source.write_text(
        f'#include "ck_tile/core.hpp"\n#include "{family}.hpp"\nnamespace ck_tile {{ __device__ void use() '
        f"{{ {case['function']}<{case['defines']['Problem']}>(); }} }}\n"
    )
    build = Build(str(source), find_compiler(None, case["target"]), case["target"], [ck_include()], {})
    syntax = [*build.command(["--cuda-device-only"]), "-fsyntax-only"]
    check = [sys.executable, "-m", "layoutalg", "check", str(ck_include() / case["header"])]
    check += ["--function", case["function"], f"-DProblem={case['defines']['Problem']}"]
    rounds = []
    for number in range(ROUNDS):
        cache = str(Path(folder, f"cache{number}"))
        rounds.append([timed(syntax), *(timed(check, LAYOUTALG_CACHE=cache) for _ in range(2))])
    return [tuple(map(min, zip(*times))) for times in zip(*rounds)]


def main():
    for prefix in POLICIES:
        case = next(case for case in load("policies_2025") if case["id"].startswith(prefix))
        with tempfile.TemporaryDirectory() as folder:
            syntax, first, again = measure(case, folder)
        for kind, label in enumerate(("on the clock", "of CPU")):
            print(
                f"{case['id']}, {label}: the syntax check takes {syntax[kind]:.2f} s, a first run "
                f"{first[kind] / syntax[kind]:.2f} times that, and a second {again[kind]:.2f} s"
            )


if __name__ == "__main__":
    main()
