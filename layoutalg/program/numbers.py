"""The arithmetic in which a program runs: NumPy's, with each result rounded to its type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from layoutalg.errors import LayoutError
from layoutalg.program.dtypes import convert

if TYPE_CHECKING:
    from layoutalg.program.meaning import Array

_NUMPY_NAMES = {"maximum": "fmax", "minimum": "fmin"}  # the device's pass over a NaN


class Numbers:
    numbers = convert = staticmethod(convert)

    def apply(self, function: Callable[..., Any], operands: Sequence[Array]) -> Array:
        """Call a user's elementwise function. It gets copies, in case it works in place."""
        import numpy as np

        with np.errstate(all="ignore"):  # masked elements are zeros, which may be outside its domain
            result = np.asarray(function(*(operand.copy() for operand in operands)))
        shape = operands[0].shape
        if result.dtype.kind in "OSU" or result.shape not in (shape, ()):
            raise LayoutError(
                f"the elementwise function {getattr(function, '__name__', function)} must return numbers "
                f"shaped like its arguments, {shape}, but gave {result.dtype} of shape {result.shape}"
            )
        return np.ascontiguousarray(result) if result.ndim else np.full(shape, result)

    def compute(self, operator: str, operands: Sequence[Array], dtype: str) -> Array:
        import numpy as np

        if operator == "bits":
            return operands[0].view(dtype)
        with np.errstate(all="ignore"):
            if operator.startswith("if_"):
                return np.where(getattr(np, operator.removeprefix("if_"))(*operands[:2]), *operands[2:])
            return convert(getattr(np, _NUMPY_NAMES.get(operator, operator))(*operands), dtype)

    def one_of(self, copies: Array) -> Array:
        return copies[..., 0]

    def multiply_add(self, a: Array, b: Array, c: Array, dtype: str) -> Array:
        """Rounds once for each instruction. In float64 the products, and sums of integers, are exact."""
        import numpy as np

        a, b, c = (convert(matrix, "float64") for matrix in (a, b, c))
        with np.errstate(all="ignore"):
            total = a @ b + c
        return convert(total if "float" in dtype else total.astype(np.int64), dtype)


NUMBERS = Numbers()
