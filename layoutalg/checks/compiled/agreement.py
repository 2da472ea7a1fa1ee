"""Two readings of one launch: the lifted program must leave what the emulator does."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import numpy as np

from layoutalg.checks.compiled.outcome import Outcome, run_once
from layoutalg.checks.compiled.subject import Compiled
from layoutalg.checks.compiled.trial import bits, finfo, is_float
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget
from layoutalg.expr.models import Sizes
from layoutalg.expr.terms import Substitution
from layoutalg.llvm.values import Array
from layoutalg.program import interpreter, ir
from layoutalg.program.rewrite import substituted

_SMALL = 128
_LAST_PLACES = 4  # the two may round a sum or an exponential differently


def disagreement(program: ir.Program, sizes: Sizes, emulated: Outcome) -> str:
    """In words, or empty."""
    assert emulated.trial
    arrays = emulated.trial.arrays()
    try:
        interpreter.run(substituted(replace(program, assumptions=()), Substitution(sizes)), arrays)
    except LayoutError as error:
        return f"the lifted program cannot be run: {error}"
    for name, wanted in emulated.results.items():
        for at in np.flatnonzero(~_are_alike(arrays[name], wanted))[:1]:
            return f"{name}[{at}] is {wanted[at]!s} in the emulator and {arrays[name][at]!s} in the program"
    return ""


def disagreement_when_smaller(launch: Compiled, budget: Budget) -> str | None:
    """For known sizes that are too large to run. None if the launch cannot be run at smaller ones either."""
    large = {name: n for name, n in launch.sizes().items() if isinstance(n, int) and n > _SMALL}
    small = launch.bare(dict.fromkeys(large, _SMALL))
    with contextlib.suppress(LayoutError):
        (case,) = small.lifted((), budget)
        if (outcome := run_once(small)).is_clean:
            return disagreement(case.program, {}, outcome)
    return None


def _are_alike(found: Array, wanted: Array) -> Array:
    is_same: Array = bits(found) == bits(wanted)
    if is_same.all() or not is_float(wanted.dtype):
        return is_same
    with np.errstate(all="ignore"):
        a, b = found.astype(float), wanted.astype(float)
        scale = np.abs(b) + np.median(np.abs(b[~is_same]))
        is_near = np.abs(a - b) <= _LAST_PLACES * max(float(finfo(wanted.dtype).eps), 1e-5) * scale
    return np.asarray(is_same | is_near | (np.isnan(a) & np.isnan(b)))
