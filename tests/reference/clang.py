"""Compiling many small uses of CK at once, some of which CK refuses."""

import gzip
import json
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import layoutalg
from layoutalg.cpp.compiler.toolchain import find_compiler
from tests.support.ck import ck_include

_HIP = Path(layoutalg.__file__).parent / "cpp" / "compiler" / "include"
_FLAGS = [
    *("-x", "hip", "-std=c++20", "-nogpulib", "-nogpuinc", "--cuda-device-only", "-w"),
    *("-I", str(_HIP), "-include", "hip/hip_runtime.h"),
    *("-ferror-limit=0", "-ftemplate-backtrace-limit=0", "-fconstexpr-backtrace-limit=0"),
    *("-fno-caret-diagnostics", "-S", "-emit-llvm", "-O2", "-o", "-", "-"),
]
_KERNEL = 'extern "C" __global__ __attribute__((flatten)) void'


class Refusal(NamedTuple):
    place: str  # of the first error, kept so that a fault of the probe cannot pass for one of CK's


def compile_cases(prelude, cases, target="gfx942", defines=(), include=None):
    """For each of `cases`, a kernel's parameters and body on one line: its LLVM IR, or a `Refusal`.

    A template that fails is reported only for its first user, so the blamed cases are taken out until no
    error is left.
    """
    clang = find_compiler(None, target)
    command = [*clang.command, *clang.system_flags, f"--offload-arch={target}"]
    command += ["-I", str(include or ck_include()), *(f"-D{d}" for d in defines), *_FLAGS]
    results = {}
    while True:
        lines = ['#include "ck_tile/core.hpp"', "using namespace ck_tile;", prelude]
        for number in sorted(set(range(len(cases))) - results.keys()):
            lines += [f'#line {number + 1} "cases"', f"{_KERNEL} case_{number}{cases[number]}"]
        done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=False)
        if done.returncode == 0:
            bodies = re.findall(r"^define [^\n]*@case_(\d+)\((.*?)^}", done.stdout, re.MULTILINE | re.DOTALL)
            results |= {int(number): body for number, body in bodies}
            return [results[number] for number in range(len(cases))]
        if not (blamed := _refusals(done.stderr)):
            raise RuntimeError(done.stderr[:4000])
        results |= blamed


def _refusals(messages):
    _, *parts = re.split(r"^(?:\S*/)?(\S+:\d+):\d+: error: ", messages, flags=re.MULTILINE)
    found = {}
    for place, text in zip(parts[::2], parts[1::2]):
        for line in re.findall(r"^cases:(\d+)", f"{place}\n{text}", re.MULTILINE):
            found.setdefault(int(line) - 1, Refusal(place))
    return found


def sequence(values):
    return f"sequence<{', '.join(map(str, values))}>"


def save(name, cases):
    text = "".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases)
    Path(__file__).with_name(f"{name}.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
