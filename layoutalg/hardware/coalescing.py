"""What a global access asks of the cache: lines touched, bytes used, and alignment.

Which lanes the hardware coalesces is not documented, so lines are counted over a whole wave's vector. The
buffer is taken to start on a line.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg.errors import LayoutError
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import ceil_div
from layoutalg.expr.terms import as_expr
from layoutalg.hardware.survey import Survey, Waves
from layoutalg.hardware.tables import (
    BANK_BYTES,
    UNCONFIRMED,
    WIDEST_ACCESS_BYTES,
    memory_table,
    natural_alignment,
)
from layoutalg.program.meaning import passes_range_check
from layoutalg.program.window import TileWindow

_INFERRED = "lines are counted over a whole wave, since the lanes that coalesce are inferred, not documented"
_IDLE = -(2**62)


@dataclass(frozen=True, repr=False)
class GlobalTraffic:
    """`lines` and `bytes_used` are those of the wave access that touches the most lines, least well."""

    op: str
    vector_bytes: int
    line_bytes: int
    lines: int
    bytes_used: int
    efficiency: float  # bytes used over bytes in the lines touched, over all accesses looked at
    alignment: int  # the largest power of two, up to 16, that divides every lane's byte address
    sample: str  # empty if every block, round and size was looked at
    inferred: tuple[str, ...] = (_INFERRED,)

    @property
    def is_aligned(self) -> bool:
        """A dword's alignment is enough for any wider vector."""
        return self.alignment >= min(BANK_BYTES, natural_alignment(self.vector_bytes))

    def summary(self) -> str:
        if not self.lines:
            return self._labelled(f"no lane of the global {self.op} reaches memory")
        return self._labelled(
            f"a wave's global {self.op} of {self.vector_bytes} B a lane touches up to {self.lines} cache "
            f"line{'s' * (self.lines > 1)} of {self.line_bytes} B and uses {self.bytes_used} B of them; "
            f"{self.efficiency:.0%} used overall"
        )

    def alignment_summary(self) -> str:
        text = f"the global {self.op}'s vectors are aligned to {self.alignment} B"
        if not self.is_aligned:
            text += ", which is too little: slower, and it relies on the hardware's unaligned mode"
        return self._labelled(text)

    def details(self) -> list[str]:
        return [f"{UNCONFIRMED}{fact}." for fact in self.inferred]

    def _labelled(self, text: str) -> str:
        return f"{text} (in {self.sample})" if self.sample else text

    def __repr__(self) -> str:
        return "\n  ".join([self.summary(), self.alignment_summary(), *self.details()])


def global_traffic(
    window: TileWindow, op: str = "load", target: str | None = None, dialect: str | None = None
) -> GlobalTraffic:
    """The cache lines that a "load", "store" or "update" through a window touches, and how well."""
    survey = Survey.of_window(window, op, target, dialect)
    if survey.access.space == "lds":
        raise LayoutError("an LDS view has no cache lines; ask hardware.bank_conflicts about it")
    return survey_traffic(survey)


def survey_traffic(survey: Survey) -> GlobalTraffic:
    waves = next(survey.samples(roomy_first=True), None)
    if waves is None:
        raise LayoutError("no sizes were found at which the access runs; fill them in with .subs()")
    line_bytes = memory_table(survey.target).line_bytes
    starts, active = waves.rows(survey.bits)
    ends = starts + ceil_div(_elements_moved(survey, waves) * survey.bits, 8)
    active = active & (starts < ends)
    used, lines = bytes_and_lines(starts, ends, active, survey.target)
    most = int(lines.max(initial=0))
    return GlobalTraffic(
        op=survey.access.op,
        vector_bytes=survey.vector_bytes,
        line_bytes=line_bytes,
        lines=most,
        bytes_used=int(used[lines == most].min()) if most else 0,
        efficiency=float(used.sum() / (lines.sum() * line_bytes)) if most else 1.0,
        alignment=int(np.gcd.reduce(starts[active], initial=WIDEST_ACCESS_BYTES)),
        sample="" if waves.is_complete else waves.sample_label,
        inferred=(_INFERRED, *line_inferences(survey.target)),
    )


def line_inferences(target: str) -> list[str]:
    table = memory_table(target)
    return [f"cache lines of {table.line_bytes} B on {target} are inferred"] * table.is_line_inferred


def bytes_and_lines(
    starts: NDArray[Any], ends: NDArray[Any], active: NDArray[Any], target: str
) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each row of lanes: the distinct bytes that they use, and the cache lines that those lie in."""
    size = memory_table(target).line_bytes
    lines = _union_lengths(starts // size, (ends - 1) // size + 1, active)
    return _union_lengths(starts, ends, active), lines


def _elements_moved(survey: Survey, waves: Waves) -> Any:
    """For each lane, how much of its vector the buffer range check lets through."""
    width, bound = survey.access.width, survey.start.bound
    if bound is None:
        return width
    offset, is_active = survey.start.offset.substitute(waves.sizes), survey.is_active.substitute(waves.sizes)
    starts = survey.evaluate(offset, is_active, waves.cases)[0].reshape(-1, survey.wave_size, 1)
    return passes_range_check(
        min(Evaluator(waves.sizes)(as_expr(bound)), 2**62), starts, np.arange(width)
    ).sum(2)


def _union_lengths(starts: NDArray[Any], ends: NDArray[Any], active: NDArray[Any]) -> NDArray[Any]:
    """How many integers each row's half-open intervals cover together."""
    starts, ends = np.where(active, starts, _IDLE), np.where(active, ends, _IDLE)
    order = np.argsort(starts, axis=1)
    starts, ends = np.take_along_axis(starts, order, 1), np.take_along_axis(ends, order, 1)
    reached = np.maximum.accumulate(ends, axis=1)
    starts[:, 1:] = np.maximum(starts[:, 1:], reached[:, :-1])
    lengths: NDArray[Any] = np.maximum(ends - starts, 0).sum(axis=1)
    return lengths
