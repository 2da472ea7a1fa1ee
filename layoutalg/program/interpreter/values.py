"""A value at some elements of a tile. A plain copy stays a reordering of what was loaded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Symbol
from layoutalg.program import ir
from layoutalg.program.interpreter.gather import Gather, Held, unchanged
from layoutalg.program.interpreter.split import Array
from layoutalg.program.meaning import computed
from layoutalg.program.numbers import NUMBERS

Registers = Mapping[ir.Source, Held]  # what each statement left, as (blocks, thread * d)


class Elements:
    """Some elements of a block's tile, each given by its thread and its Y index."""

    def __init__(self, threads: Array, ys: Sequence[Array]) -> None:
        self.threads, self.ys = threads, ys
        self._gathers: WeakKeyDictionary[ir.Register, Gather] = WeakKeyDictionary()

    def __getitem__(self, chosen: Array | slice) -> Elements:
        return Elements(self.threads[chosen], [y[chosen] for y in self.ys])

    def registers(self, lengths: Sequence[int], ys: Sequence[Array]) -> Array:
        """Positions in (thread * d), for a tile with these Y lengths."""
        position = self.threads
        for length, y in zip(lengths, ys):
            position = position * length + y
        return position

    def value(self, value: ir.Value, registers: Registers, outer: Mapping[Symbol, Any], blocks: int) -> Held:
        """`outer` holds the block ids, as columns, and the counters."""
        at = Evaluator({**outer, ir.THREAD: self.threads, **dict(zip(ir.y_symbols(len(self.ys)), self.ys))})

        def combine(part: ir.Value, operands: list[Held]) -> Held:
            if not isinstance(part, ir.Register):
                arrays, count = [operand.compute() for operand in operands], len(self.threads)
                return Held(computed(part, arrays, at, (blocks, count), NUMBERS), unchanged(count))
            if part not in self._gathers:
                self._gathers[part] = Gather(self.registers(part.source.lengths, list(map(at, part.ys))))
            return registers[part.source].then(self._gathers[part])

        return ir.fold(value, combine)


@lru_cache(maxsize=32)
def every_element(threads: int, lengths: tuple[int, ...]) -> Elements:
    thread, *ys = np.indices((threads, *lengths)).reshape(1 + len(lengths), -1)
    return Elements(thread, ys)
