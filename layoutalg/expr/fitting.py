"""Writing a table of integers as an expression in its index.

>>> from layoutalg.expr.terms import Symbol
>>> fitted([5, 13, 6, 14, 7, 15], Symbol.index("t").expr)
8*(t % 2) + (t // 2) + 5
"""

from collections.abc import Sequence

from layoutalg.expr.terms import Expr, as_expr, lookup


def fitted(values: Sequence[int], index: Expr) -> Expr:
    """Linear in the index's digits if it can be, and else a lookup. Right from 0 to below the length."""
    expr, stride, expected = as_expr(values[0]), 1, [values[0]]
    while stride < len(values):
        step, run = values[stride] - values[0], 2
        while run * stride < len(values) and values[run * stride] == values[0] + run * step:
            run += 1
        expr += step * (index // stride % run if run * stride < len(values) else index // stride)
        expected = [value + digit * step for digit in range(run) for value in expected]
        stride *= run
    return expr if expected[: len(values)] == list(values) else as_expr(lookup(tuple(values), index))
