"""Where a flat output differs from what was expected, as a small map in text.

>>> wrong = np.arange(24) % 6 >= 4
>>> print("\\n".join(difference_map(wrong, np.ones(24, bool), {"N": 6})[1:3]))
0 ....##
1 ....##
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ROWS, _COLUMNS = 16, 64
_LEGEND = "# wrong   + partly wrong   . right   ! written, but not the reference's"


def difference_map(wrong: NDArray[Any], specified: NDArray[Any], strides: Mapping[str, int]) -> list[str]:
    """`specified` are the elements that should be written. One of `strides` becomes the length of a row."""
    state = wrong + 2 * specified
    name, width = _row_length(len(state), strides)
    table = np.zeros(-(-len(state) // width) * width, state.dtype)
    table[: len(state)] = state
    table = table.reshape(-1, width)
    down, across = (-(-length // most) for length, most in zip(table.shape, (_ROWS, _COLUMNS)))
    cell = f"; each character is {down} x {across} elements" * (down * across > 1)
    lines = [f"as rows of {name}{width}{cell}"]
    for row in range(0, len(table), down):
        marks = (
            _mark(table[row : row + down, column : column + across]) for column in range(0, width, across)
        )
        lines.append(f"{row:>{len(str(len(table) - 1))}} {''.join(marks)}".rstrip())
    return [*lines, _LEGEND]


def _mark(states: NDArray[Any]) -> str:
    _, stray, right, wrong = np.bincount(states.ravel(), minlength=4)
    return "!" if stray else "+" if wrong and right else "#" if wrong else "." if right else " "


def _row_length(length: int, strides: Mapping[str, int]) -> tuple[str, int]:
    """The stride that makes the squarest picture."""
    fitting = [name for name, stride in strides.items() if 1 < stride < length]
    if best := min(fitting, key=lambda name: abs(math.log(strides[name] ** 2 / length)), default=None):
        return f"{best} = ", strides[best]
    return "", max(min(length, _COLUMNS), 1 << (length.bit_length() // 2))
