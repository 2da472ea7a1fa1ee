"""The LDS bank conflicts of a whole access: every vector of every wave, in every block and loop round."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg.errors import LayoutError
from layoutalg.hardware.banks import LdsInstruction, impossibility, inferences, phase_degrees
from layoutalg.hardware.survey import Survey, Waves
from layoutalg.hardware.tables import (
    UNCONFIRMED,
    instruction_pieces,
    lds_rule,
    memory_table,
    natural_alignment,
    require_via,
)
from layoutalg.notebook import Pictured
from layoutalg.program.window import TileWindow


@dataclass(frozen=True, repr=False)
class BankConflicts(Pictured):
    """`degree` is that of the worst phase, and `extra_cycles` those of the worst instruction."""

    degree: int
    extra_cycles: int
    total_extra_cycles: int  # over the instructions looked at
    instruction_count: int
    worst: LdsInstruction  # one with the worst degree
    where: str  # which wave issues that one, and when
    sizes: dict[str, int]  # the symbolic sizes at which it does
    is_aligned: bool
    inferred: tuple[str, ...]  # unconfirmed facts that the figures rest on
    sample: str  # empty if no block, round or size has a worse degree or alignment

    def summary(self) -> str:
        what = f"{self.worst.name}s"
        if self.degree == 1:
            text = f"{what} have no bank conflict"
        else:
            text = (
                f"{what} have bank conflicts of degree {self.degree}: up to {self.extra_cycles} extra "
                f"cycle{'s' * (self.extra_cycles > 1)} an instruction, on top of {len(self.worst.phases)}"
            )
        return f"{text} (in {self.sample})" if self.sample else text

    def details(self) -> list[str]:
        collision = [f"{self.where}: {self.worst.worst_collision()}"] if self.degree > 1 else []
        return [*collision, *(f"{UNCONFIRMED}{fact}." for fact in self.inferred)]

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.worst.target}: {self.summary()}", *self.details()])


def bank_conflicts(
    window: TileWindow,
    op: str = "load",
    target: str | None = None,
    dialect: str | None = None,
    *,
    via: str | None = None,
) -> BankConflicts:
    """The conflicts of a "load", "store" or "update" through a window, with the vector that CK chooses.

    With `via="transpose"` it is the window given to `load_tile_transpose`. With `op="store", via="async"` it
    is the LDS window of `async_load_tile`, with the distribution and the vector of the global one.

    >>> import layoutalg as la
    >>> column = la.TileDistributionEncoding((), ((64,), (1,)), ((1,),), ((0,),), (2,), (0,))
    >>> view = la.make_naive_tensor_view_packed("float32", (64, 4), address_space="lds")
    >>> window = la.make_tile_window(view, (64, 1), (0, 0), la.make_static_tile_distribution(column))
    >>> found = bank_conflicts(window)
    >>> found.degree, found.extra_cycles, found.worst.collisions[0].lanes
    (4, 6, (0, 8, 16, 24))
    """
    survey = Survey.of_window(window, op, target, dialect)
    if window.view.address_space == "global":
        raise LayoutError('a global view has no banks; make the view with address_space="lds"')
    return survey_conflicts(made_via(survey, via))


def made_via(survey: Survey, via: str | None) -> Survey:
    require_via(via, survey.access.op, survey.target)
    survey.via = via
    if via == "transpose":
        _require_transposable(survey)
    return survey


def _require_transposable(survey: Survey) -> None:
    transposes, dtype = memory_table(survey.target).transposes, survey.access.buffer.dtype
    if survey.bits not in transposes:
        raise LayoutError(f"transposing LDS loads take elements of 16 bits or fewer, not {dtype}")
    if (wanted := transposes[survey.bits] // survey.bits) != survey.access.width:
        raise LayoutError(
            f"on {survey.target} each lane of a transposing LDS load reads {wanted} consecutive {dtype}, "
            f"but this window's vector is {survey.access.width}"
        )


def survey_conflicts(survey: Survey) -> BankConflicts:
    bound: _Costs | None = None
    seen: _Costs | None = None
    for waves in survey.samples():
        costs = _Costs(survey, waves)
        costs.require_possible()
        if seen is None:
            bound = costs if waves.is_complete else _bound(survey)
        if seen is None or (costs.degree, costs.lanes_in_use) > (seen.degree, seen.lanes_in_use):
            seen = costs
        if seen.degree > 1 if bound is None else seen.matches(bound):
            break
    if seen is None:
        raise LayoutError("no sizes were found at which the access runs; fill them in with .subs()")
    return seen.result(is_exhaustive=bound is not None and seen.matches(bound), bound=bound)


def _bound(survey: Survey) -> _Costs | None:
    """Costs that no block, round or size exceeds."""
    cover = survey.cover()
    return None if cover is None else _Costs(survey, cover)


class _Costs:
    """The degree of every phase of some waves. A vector may take several instructions, its pieces."""

    def __init__(self, survey: Survey, waves: Waves) -> None:
        self.survey, self.waves = survey, waves
        self.addresses, self.active = waves.rows(survey.bits)
        # The compiler splits a plain vector, but a special instruction is the one that was asked for.
        self.pieces = [(0, survey.vector_bytes)] if survey.via else instruction_pieces(survey.vector_bytes)
        self.degrees = [self._degrees(start, size) for start, size in self.pieces]
        self.degree = max(int(degrees.max(initial=1)) for degrees in self.degrees)
        self.lanes_in_use = int(self.active.sum())
        self.is_aligned = not any(
            ((self.addresses[self.active] + start) % natural_alignment(size)).any()
            for start, size in self.pieces
        )

    def _degrees(self, start: int, size: int) -> NDArray[Any]:
        op = self.survey.access.op
        rule = lds_rule(self.survey.target, op, 8 * size, self.survey.via)
        return phase_degrees(self.addresses + start, self.active, size, rule, broadcast=op != "update")

    def require_possible(self) -> None:
        survey = self.survey
        if found := impossibility(
            self.addresses, self.active, survey.vector_bytes, survey.target, survey.via
        ):
            raise LayoutError(f"{self.waves.describe_row(found[0])}: {found[1]}")

    def matches(self, bound: _Costs) -> bool:
        return (self.degree, self.is_aligned) == (bound.degree, bound.is_aligned)

    def inferred(self) -> list[str]:
        op, target = self.survey.access.op, self.survey.target
        return [
            fact
            for start, size in self.pieces
            for fact in inferences(self.addresses + start, self.active, size, op, target, self.survey.via)
        ]

    def result(self, is_exhaustive: bool, bound: _Costs | None) -> BankConflicts:
        extras = [(degrees - 1).sum(axis=1) for degrees in self.degrees]
        worst, where = self._worst_instruction(extras)
        also_inferred = bound.inferred() if bound and bound is not self and is_exhaustive else []
        return BankConflicts(
            degree=self.degree,
            extra_cycles=max(int(extra.max(initial=0)) for extra in extras),
            total_extra_cycles=sum(int(extra.sum()) for extra in extras),
            instruction_count=int(self.active.any(axis=1).sum()) * len(self.pieces),
            worst=worst,
            where=where,
            sizes=self.waves.named_sizes,
            is_aligned=self.is_aligned,
            inferred=tuple(dict.fromkeys([*self.inferred(), *also_inferred])),
            sample="" if is_exhaustive else self.waves.sample_label,
        )

    def _worst_instruction(self, extras: list[NDArray[Any]]) -> tuple[LdsInstruction, str]:
        survey = self.survey
        if not len(self.addresses):
            idle = (None,) * survey.wave_size
            return LdsInstruction(
                survey.target, survey.access.op, 8 * self.pieces[0][1], idle, survey.via
            ), "no wave"
        badness = [
            np.where(degrees.max(axis=1) == self.degree, extra + self.active.any(axis=1), -1)
            for degrees, extra in zip(self.degrees, extras)
        ]
        piece, row = divmod(int(np.argmax(badness)), len(self.addresses))
        start, size = self.pieces[piece]
        lanes = zip(self.addresses[row].tolist(), self.active[row])
        addresses = tuple(address + start if is_active else None for address, is_active in lanes)
        worst = LdsInstruction(survey.target, survey.access.op, 8 * size, addresses, survey.via)
        return worst, self.waves.describe_row(row)
