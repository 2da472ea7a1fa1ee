"""What a store writes: loaded elements, constants, conversions and users' functions of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from layoutalg.errors import LayoutError
from layoutalg.expr.evaluate import Evaluator
from layoutalg.program import ir
from layoutalg.program.dtypes import convert
from layoutalg.program.interpreter.gather import Gather, Held, unchanged
from layoutalg.program.interpreter.split import Array

Registers = Mapping[ir.Access, Held]  # what each load left, as (blocks, thread * d)


class Elements:
    """Some elements of a block's tile, each given by its thread and its Y index."""

    def __init__(self, threads: Array, ys: Sequence[Array]) -> None:
        self.threads, self.ys = threads, ys
        self._gathers: dict[ir.Loaded, Gather] = {}

    def __getitem__(self, chosen: Array | slice) -> Elements:
        return Elements(self.threads[chosen], [y[chosen] for y in self.ys])

    def registers(self, lengths: Sequence[int], ys: Sequence[Array]) -> Array:
        """Positions in (thread * d), for a tile with these Y lengths."""
        position = self.threads
        for length, y in zip(lengths, ys):
            position = position * length + y
        return position

    def value(self, value: ir.Value, registers: Registers, blocks: int) -> Held:
        """The value at these elements. A plain copy stays a reordering of what was loaded."""

        def combine(part: ir.Value, operands: list[Held]) -> Held:
            if isinstance(part, ir.Loaded):
                return registers[part.load].then(self._gather_from(part))
            if isinstance(part, ir.Converted):
                rows = convert(operands[0].compute(), part.dtype)
            elif isinstance(part, ir.Constant):
                rows = np.full((blocks, len(self.threads)), convert(np.array(part.value), part.dtype))
            else:
                rows = apply(part.function, [operand.compute() for operand in operands])
            return Held(rows, unchanged(len(self.threads)))

        return ir.fold(value, combine)

    def _gather_from(self, loaded: ir.Loaded) -> Gather:
        if loaded not in self._gathers:
            evaluate = Evaluator(dict(zip(ir.y_symbols(len(self.ys)), self.ys)))
            ys = [evaluate(y) for y in loaded.ys]
            self._gathers[loaded] = Gather(self.registers(loaded.load.curve.lengths, ys))
        return self._gathers[loaded]


def apply(function: Callable[..., Any], operands: Sequence[Array]) -> Array:
    """Call a user's elementwise function. It gets copies, in case it works in place."""
    with np.errstate(all="ignore"):  # masked elements are zeros, which may be outside its domain
        result = np.asarray(function(*(operand.copy() for operand in operands)))
    shape = operands[0].shape
    if result.dtype.kind in "OSU" or result.shape not in (shape, ()):
        raise LayoutError(
            f"the elementwise function {getattr(function, '__name__', function)} must return numbers shaped "
            f"like its arguments, {shape}, but gave {result.dtype} of shape {result.shape}"
        )
    return np.ascontiguousarray(result) if result.ndim else np.full(shape, result)
