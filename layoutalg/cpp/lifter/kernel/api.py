"""From a compiled launch to its programs, and to the condition of its support check."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

from layoutalg.cpp.compiler import driver
from layoutalg.cpp.compiler.driver import Build
from layoutalg.cpp.lifter.kernel import magic
from layoutalg.cpp.lifter.kernel.cases import explore
from layoutalg.cpp.lifter.kernel.launches import Lifting, Source
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, any_of, conjuncts
from layoutalg.llvm.module import Module
from layoutalg.program import ir
from layoutalg.cpp.launch import CompiledLaunch, _is_shown

MAX_CASES = 64
MAX_CHECK_CASES = 512


def lift(launch: CompiledLaunch, facts: Sequence[Condition], budget: Budget) -> list[ir.Program]:
    """One program for each case of the branches on sizes. Together the cases are all that the facts allow."""
    source = _source(launch)
    cases = explore(lambda case: Lifting(source, case).program(launch._function, facts), facts, budget, MAX_CASES)
    return [program for _, program in cases]


def accepted(launch: CompiledLaunch, facts: Sequence[Condition], budget: Budget) -> Condition:
    """Given the facts: when the support check returns true, or may because its own arithmetic overflows."""
    if (check := launch._supported) is None:
        return TRUE
    source = _source(launch)
    cases = explore(lambda case: Lifting(source, case).accepted(check), facts, budget, MAX_CHECK_CASES)
    return _factored([conjuncts(condition) for _, condition in cases if condition is not FALSE])


def _factored(paths: Sequence[Sequence[Condition]]) -> Condition:
    """That one of the paths is taken, with the branches that they share said once."""
    if not paths or not all(paths):
        return TRUE if paths else FALSE
    rests: dict[Condition, list[Sequence[Condition]]] = {}
    for first, *rest in paths:
        rests.setdefault(first, []).append(rest)
    sides = [(first, conjuncts(_factored(each))) for first, each in rests.items()]
    shared = [part for part in sides[0][1] if all(part in parts for _, parts in sides)]
    own = [first & all_of(part for part in parts if part not in shared) for first, parts in sides]
    return all_of([len(own) == 2 and own[0] == ~own[1] or any_of(own), *shared])


def _source(launch: CompiledLaunch) -> Source:
    build = launch._build
    digest = hashlib.sha256(Path(build.source).read_bytes()).hexdigest()
    origin = (
        f"{build.compiler} compiles the file as its optimised IR says",
        f"the source has the SHA-256 {digest}",
        *launch._notes[:1],
    )
    device = functools.cache(lambda: _device(build, launch._device, launch._optimised))
    return Source(launch.name, launch.target, launch._host, device, launch.parameters, launch._values, _is_shown, origin)


def _device(build: Build, compiled: Module, is_optimised: bool) -> Module:
    """Optimised, but with the magic numbers of a division still computed by a call."""
    kept = [symbol for symbol, name in magic.FUNCTIONS.items() if compiled.mentions(name)]
    if is_optimised and not kept:
        return compiled
    flags = [word for symbol in kept for word in ("-mllvm", f"-force-attribute={symbol}:noinline")]
    return Module(driver.compile_sides(build, [(*driver.DEVICE, *flags)])[0])
