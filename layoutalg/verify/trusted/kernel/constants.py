"""Which real number a kernel's constant stands for, as `1e-5f` does for the reference's 0.00001."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from layoutalg.expr.assumptions import pinned_by
from layoutalg.program import ir
from layoutalg.verify.trusted.kernel.reals import LOG2_E, Polynomial, Reals, Term

_PRECISION = {"float32": 24, "float16": 11, "bfloat16": 8}  # bits
_LARGEST_COUNT = 4096
_FOLDS = {"add": float.__add__, "subtract": float.__sub__, "multiply": float.__mul__}
_FOLDS |= {"divide": float.__truediv__, "negative": float.__neg__, "sqrt": math.sqrt}  # type: ignore[dict-item]


class _Number(NamedTuple):
    value: float
    term: Term
    roundings: int = 1


class Constants:
    """A constant may be the rounding of one of the reference's, or of its reciprocal, or of 1 / n.

    It may also be one of the first two times log2(e), as `exp2` needs.
    """

    def __init__(self, reals: Reals, program: ir.Program) -> None:
        self._known = pinned_by(program.assumptions)
        self._reals, self._numbers = reals, [_Number(1.0, Term({(): 1}))]
        for spec in program.definitions:
            ir.fold(spec.formula, self._fold)
        self._numbers += [
            _Number(1 / each.value, reals.of("divide", [Term({(): 1}), each.term])) for each in self._numbers
        ]
        log2_e = Term(reals.named(LOG2_E))
        self._numbers += [
            _Number(each.value * math.log2(math.e), reals.of("multiply", [each.term, log2_e]), 3)
            for each in self._numbers
        ]

    def _fold(self, part: ir.Value, operands: list[_Number | None]) -> _Number | None:
        known = [each for each in operands if each is not None]
        value = part.value if isinstance(part, ir.Constant) else None
        value = part.expr.substitute(self._known).constant if isinstance(part, ir.Integer) else value
        if value is not None:
            number = _Number(float(value), self._reals.number(value, "float64"))
        elif isinstance(part, ir.Computed) and part.operator in _FOLDS and known == operands:
            term = self._reals.of(part.operator, [each.term for each in known])
            if term.sum is None:
                return None
            number = _Number(_FOLDS[part.operator](*(each.value for each in known)), term)
        else:
            return None
        self._numbers += [number] * bool(number.term.sum and number.value)
        return number

    def __call__(self, value: float, dtype: str) -> Polynomial | None:
        if dtype not in _PRECISION:
            return None
        numbers, size = self._numbers, abs(value)
        if dtype == "float32" and 1 / _LARGEST_COUNT <= size < 1:
            numbers = [*numbers, _Number(1 / (n := round(1 / size)), Term({(): Fraction(1, n)}))]
        nearest = min(numbers, key=lambda each: abs(abs(each.value) - size))
        if abs(abs(nearest.value) - size) > nearest.roundings * size / 2 ** _PRECISION[dtype]:
            return None
        is_negated = (nearest.value < 0) != (value < 0)
        return (self._reals.of("negative", [nearest.term]) if is_negated else nearest.term).sum
