"""A layout's values at every index, as NumPy arrays."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition, as_condition
from layoutalg.expr.evaluate import Evaluator, exact_dtype
from layoutalg.expr.sizes import as_integers
from layoutalg.expr.terms import Symbol, as_expr
from layoutalg.layout.adaptor import TensorAdaptor, Walk

_CHUNK = 2**16


def tabulate(layout: TensorAdaptor, read: Callable[[Walk], Any]) -> NDArray[Any]:
    """`read` picks an expression or a condition from a walk; the result is shaped like the lengths."""
    if names := layout.size_symbols:
        raise LayoutError(f"a table needs known sizes, but {', '.join(names)} are symbolic; use .subs()")
    lengths = as_integers(layout.lengths, "the lengths")
    count = math.prod(lengths)
    limits.require_at_most(count, limits.MAX_ELEMENTS, "elements in a table", "ask for single indices")
    indices = [Symbol.index(f"i{place}") for place in range(len(lengths))]
    wanted: Any = read(layout.walk([index.expr for index in indices]))
    is_test = isinstance(wanted, Condition | bool)
    wanted = (as_condition if is_test else as_expr)(wanted)
    exprs = [test.expr for test in wanted.literals()] if is_test else [wanted]
    dtype = exact_dtype(exprs, {index: (0, max(length - 1, 0)) for index, length in zip(indices, lengths)})
    table = np.empty(count, dtype=bool if is_test else dtype)
    for start in range(0, count, _CHUNK):
        stop = min(start + _CHUNK, count)
        evaluate = Evaluator(dict(zip(indices, digits(np.arange(start, stop).astype(dtype), lengths))))
        table[start:stop] = evaluate.holds(wanted) if is_test else evaluate(wanted)
    return table.reshape(lengths)


def digits(flat: Any, lengths: Sequence[int]) -> list[Any]:
    """Split row-major positions into one index for each dimension."""
    result = []
    for length in reversed(lengths):
        rest = flat // length
        result.append(flat - rest * length)
        flat = rest
    return result[::-1]
