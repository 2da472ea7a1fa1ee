"""Keeping SymPy out of what is traced.

On a SymPy symbol, `n == 4` is simply False and `if n % 4:` is simply true, and the trace would describe
another kernel. So the body runs on a copy of all that it can reach, with each such size made `Traced`.
"""

from __future__ import annotations

import contextlib
import copy
from collections import defaultdict
from collections.abc import Callable
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from layoutalg.errors import LayoutError, UnknownToPython
from layoutalg.expr.sizes import Traced, TracedCondition, as_size, as_test, is_sympy, tracing
from layoutalg.expr.terms import Expr
from layoutalg.program.python_state import MAX_VALUES, Snapshot, flatten, globals_used, is_empty
from layoutalg.program.watch import watched

Result = TypeVar("Result")


def trace_call(run: Callable[..., Result], inputs: dict[str, Any], doubts: list[str]) -> Result:
    """`run(inputs)` while tracing. If Python could have compared a symbol itself, `doubts` is told.

    A body may need SymPy's own functions, or a holder may not be copied. Then less is made `Traced`.
    """
    if any(map(_is_untraced, (seen := _reach(inputs)).values.values())):
        for part in inputs, {name: value for name, value in inputs.items() if not callable(value)}:
            try:
                twin = inputs | _traced_copy(part)
                return _run(run, twin, _reach(twin), doubts)
            except UnknownToPython:
                raise
            except Exception as error:  # the last run raises any real error again, if it starts as this did
                if not seen.labels.items() <= _reach(inputs).labels.items():
                    if isinstance(error, LayoutError):
                        raise
                    doubts.append(f"The kernel changes Python state, and ran again after {error!r}.")
        inputs = {name: _traced(value) if _is_untraced(value) else value for name, value in inputs.items()}
        seen = _reach(inputs)
    return _run(run, inputs, seen, doubts)


def _run(run: Callable[..., Result], inputs: dict[str, Any], seen: Snapshot, doubts: list[str]) -> Result:
    with tracing(escapes := list[str]()), watched(seen.values.values(), escapes):
        result = run(inputs)
    if len(seen.labels) > MAX_VALUES:
        escapes.append(
            f"The kernel can see over {MAX_VALUES} Python values; keep large data in NumPy arrays."
        )
    doubts += escapes[:1]
    return result


def _reach(inputs: dict[str, Any]) -> Snapshot:
    return flatten((((name,), value) for name, value in inputs.items()), opens_ours=False)


def _is_untraced(value: Any) -> bool:
    return isinstance(value, Expr) or is_sympy(value)


def _traced(value: Any) -> Any:
    with contextlib.suppress(LayoutError):
        size = as_size(value, "a size")
        return Traced(size) if isinstance(size, Expr) else size
    with contextlib.suppress(LayoutError):
        return TracedCondition(as_test(value, "a condition"))
    return value


def _holders(seen: Snapshot) -> dict[int, Any]:
    """Every object from which an untraced size can be reached. Classes and modules cannot be copied."""
    parents = defaultdict(list)
    for path, value in seen.values.items():
        if path[:-1] in seen.values and not isinstance(seen.values[path[:-1]], type | ModuleType):
            parents[id(value)].append(seen.values[path[:-1]])
    found: dict[int, Any] = {}
    pending = list(filter(_is_untraced, seen.values.values()))
    while pending:
        if id(value := pending.pop()) not in found:
            found[id(value)] = value
            pending += parents[id(value)]
    return found


def _traced_copy(inputs: dict[str, Any]) -> dict[str, Any]:
    """What holds no size is shared with the original. `deepcopy` does the rest, but for functions."""
    holders = _holders(seen := _reach(inputs))
    memo = {id(value): value for value in seen.values.values() if id(value) not in holders}
    memo |= {key: _traced(value) for key, value in holders.items() if _is_untraced(value)}
    functions = [value for value in holders.values() if isinstance(value, FunctionType)]
    cells = {id(cell): cell for f in functions for cell in f.__closure__ or () if not is_empty(cell)}
    twins = {key: CellType() for key, cell in cells.items() if id(cell.cell_contents) in holders}
    namespaces: dict[int, dict[str, Any]] = {}
    for f in functions:
        namespace = namespaces.setdefault(id(f.__globals__), dict(f.__globals__))
        closure = tuple(twins.get(id(cell), cell) for cell in f.__closure__ or ())
        memo[id(f)] = FunctionType(f.__code__, namespace, f.__name__, None, closure)
    for method in (value for value in holders.values() if isinstance(value, MethodType)):
        memo[id(method)] = MethodType(*copy.deepcopy((method.__func__, method.__self__), memo))
    for key, cell in twins.items():
        cell.cell_contents = copy.deepcopy(cells[key].cell_contents, memo)
    for f in functions:
        twin, own = (
            memo[id(f)],
            (f.__defaults__, f.__kwdefaults__, vars(f), globals_used(f.__code__, f.__globals__)),
        )
        twin.__defaults__, twin.__kwdefaults__, twin.__dict__, used = copy.deepcopy(own, memo)
        twin.__globals__.update(used)
    copies = copy.deepcopy(inputs, memo)
    found = _reach(copies).values
    for path, value in seen.values.items():  # a class's own way to copy may lose a size
        if _is_untraced(value) and not any(found.get(path) is each for each in (value, memo[id(value)])):
            raise copy.Error(path)
    return copies
