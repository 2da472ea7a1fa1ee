"""One array given for two arguments. A proof takes them to be apart, so this must not change a result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.program.ir import Program
from layoutalg.program.view import is_array


def overlapping(arrays: Mapping[str, Any]) -> list[tuple[str, str]]:
    if not (real := {name: array for name, array in arrays.items() if is_array(array)}):
        return []
    import numpy as np

    return [(a, b) for a, b in combinations(real, 2) if np.shares_memory(real[a], real[b])]


def run_in_place(run: Callable[[Program, Any], None], program: Program, arrays: Mapping[str, Any]) -> None:
    """Runs on the arrays as they are, and on separate copies. If those disagree, nothing is changed."""
    before, apart = ({name: array.copy() for name, array in arrays.items()} for _ in range(2))
    run(program, apart)
    run(program, arrays)
    written = program.written & arrays.keys()
    if any(arrays[name].tobytes() != apart[name].tobytes() for name in written):
        for name in written:
            arrays[name][:] = before[name]
        first, second = next(pair for pair in overlapping(arrays) if written.intersection(pair))
        raise LayoutError(
            f"the arrays given for {first} and {second} overlap, and that changes the result; pass a copy"
        )
