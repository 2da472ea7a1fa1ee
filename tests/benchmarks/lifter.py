"""Time reading and checking a policy against clang's syntax check of it: python -m tests.benchmarks.lifter"""

import json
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
ROUNDS = 2
_READ = "import json, sys; from layoutalg import cpp; cpp.read_function(*json.loads(sys.argv[1]))"


def timed(command, **variables):
    """Seconds on the clock, and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    clock, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode in (0, 1) and not done.stderr and "no compiler" not in done.stdout, done
    return clock, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(case, folder):
    """The best of some rounds: the syntax check; then, for each way in, a first run and a second."""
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
    arguments = (str(ck_include() / case["header"]), case["function"], case["defines"])
    read = [sys.executable, "-c", _READ, json.dumps(arguments)]
    rounds = []
    for number in range(ROUNDS):
        rounds.append([timed(syntax)])
        for name, command in (("read", read), ("check", check)):
            cache = str(Path(folder, f"{name}{number}"))
            rounds[-1] += [timed(command, LAYOUTALG_CACHE=cache) for _ in range(2)]
    return [tuple(map(min, zip(*times))) for times in zip(*rounds)]


def main():
    for prefix in POLICIES:
        case = next(case for case in load("policies_2025") if case["id"].startswith(prefix))
        with tempfile.TemporaryDirectory() as folder:
            syntax, *runs = measure(case, folder)
        for kind, label in enumerate(("on the clock", "of CPU")):
            print(f"{case['id']}: the syntax check takes {syntax[kind]:.2f} s {label}")
            for name, first, again in (("cpp.read_function", *runs[:2]), ("layoutalg check", *runs[2:])):
                print(f"  {name}: {first[kind] / syntax[kind]:.2f} times that, then {again[kind]:.2f} s")


if __name__ == "__main__":
    main()
