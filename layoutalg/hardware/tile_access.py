"""What it costs to write or read a whole tile in LDS, through a descriptor and with a distribution.

The vectors are those that CK chooses for the two. A distribution that is smaller than the tile steps over it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from layoutalg import verify
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integers, ceil_div
from layoutalg.expr.terms import Symbol
from layoutalg.hardware.conflicts import BankConflicts, made_via, survey_conflicts
from layoutalg.hardware.survey import Survey
from layoutalg.hardware.tables import instruction_pieces, lds_rule
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.program.dtypes import bits_of, dtype_name
from layoutalg.program.view import make_tensor_view
from layoutalg.program.window import make_tile_window
from layoutalg.targets.gpus import get_target
from layoutalg.text import shape_text
from layoutalg.verify.trusted.verdict import Status, Verdict, worst


class Side:
    """The writes or the reads, by the target and dialect of their distribution."""

    def __init__(self, op: str, distribution: TileDistribution, dtype: Any, via: str | None = None) -> None:
        target = distribution.target
        self.op, self.dtype, self.target, self.bits = op, dtype_name(dtype, target), target, bits_of(dtype)
        self.name = "write" if op == "store" else "read"
        self.distribution, self.via = distribution, via
        e, gpu = distribution.encoding, get_target(target)
        self.lengths = as_integers(e.x_lengths, f"the {self.name} distribution's lengths")
        if not self.lengths or 0 in self.lengths:
            raise LayoutError(f"the {self.name} distribution has the lengths {self.lengths}, so it is empty")
        if len(e.ps) not in (1, 2) or e.p_lengths[-1] != gpu.wave_size:
            raise LayoutError(
                f"the {self.name} distribution has the P lengths {e.p_lengths}, but on {target} they must be "
                f"({gpu.wave_size},) or (warps, {gpu.wave_size})"
            )
        if not (verdict := verify.bijective(distribution)):
            raise LayoutError(f"the {self.name} distribution is not bijective", *verdict.details())

    def steps(self, tile: Sequence[int]) -> tuple[int, ...]:
        """How many windows fill the tile, along each dimension."""
        own = f"the {self.name} distribution's lengths, {shape_text(self.lengths)},"
        if len(tile) != len(self.lengths):
            raise LayoutError(f"{own} and the tile's, {shape_text(tile)}, must have the same rank")
        if not _divides(self.lengths, tile):
            hint = "; is one of them transposed?" * _divides(self.lengths[::-1], tile)
            raise LayoutError(f"{own} must divide the tile's, {shape_text(tile)}{hint}")
        return tuple(whole // length for whole, length in zip(tile, self.lengths))

    def stepping(self, tile: Sequence[int]) -> str:
        """In words. Empty if one window is the tile."""
        count = math.prod(self.steps(tile))
        return f"the {self.name} covers it in {count} steps of {shape_text(self.lengths)}" * (count > 1)

    def survey(self, d: TensorDescriptor) -> Survey:
        steps = [Symbol.index(f"window step {dim}") for dim in range(len(self.lengths))]
        counts = dict(zip(steps, self.steps(tile_of(d))))
        origin = [step.expr * own if counts[step] > 1 else 0 for step, own in zip(steps, self.lengths)]
        view = make_tensor_view(self.dtype, d, "lds")
        window = make_tile_window(view, self.lengths, origin, self.distribution)
        survey = Survey.of_window(window, self.op, self.target, self.distribution.dialect)
        survey.counts.update(counts)
        return made_via(survey, self.via)


def _divides(part: Sequence[int], whole: Sequence[int]) -> bool:
    return all(length <= total and total % length == 0 for length, total in zip(part, whole))


def tile_of(d: TensorDescriptor) -> tuple[int, ...]:
    return as_integers(d.lengths, "the LDS descriptor's lengths")


def require_room(elements: int, what: str, side: Side) -> None:
    needed, room = ceil_div(elements * side.bits, 8), get_target(side.target).lds_bytes
    if needed > room:
        raise LayoutError(f"{what} takes {needed} bytes, but {side.target} has {room} bytes of LDS")


@dataclass(frozen=True)
class SideCost:
    side: Side
    vector: int
    dim: int  # of the tile, along which the vector lies
    conflicts: BankConflicts
    instructions: int  # of all waves, over the whole tile
    cycles: int

    @property
    def status(self) -> Status:
        """Of the claim that there is no conflict."""
        if self.conflicts.degree > 1:
            return Status.REFUTED
        return Status.UNKNOWN if self.doubt else Status.PROVED

    @property
    def doubt(self) -> str:
        if self.conflicts.sample:
            return "other sizes or steps may differ from the sample"
        return "" if self.conflicts.is_aligned else "the instructions of a misaligned access are not known"


@dataclass(frozen=True)
class LdsCost:
    """`soundness` is what must hold for the conflicts to matter: the accesses move the right data."""

    descriptor: TensorDescriptor
    total_bytes: int | None  # None if it is symbolic
    sides: tuple[SideCost, ...]
    soundness: tuple[Verdict, ...]

    @property
    def faults(self) -> list[Verdict]:
        return [verdict for verdict in self.soundness if not verdict]

    @property
    def status(self) -> Status:
        return worst([*(side.status for side in self.sides), *(fault.status for fault in self.faults)])

    @property
    def price(self) -> tuple[float, ...]:
        """Time first, then bytes."""
        time = sum(side.cycles for side in self.sides), sum(side.instructions for side in self.sides)
        return *time, math.inf if self.total_bytes is None else self.total_bytes


def lds_cost(d: TensorDescriptor, sides: Sequence[Side]) -> LdsCost:
    """`sides` share their type and target."""
    space = d.element_space_size
    total = ceil_div(int(space) * sides[0].bits, 8) if isinstance(space, int) else None
    costs = side_costs(d, sides)
    return LdsCost(d, total, costs, tuple(_soundness(d, costs)))


def side_costs(d: TensorDescriptor, sides: Sequence[Side]) -> tuple[SideCost, ...]:
    return tuple(_side_cost(side, side.survey(d), tile_of(d)) for side in sides)


def _side_cost(side: Side, survey: Survey, tile: Sequence[int]) -> SideCost:
    access = survey.access
    if access.width * side.bits % 8:
        raise LayoutError(
            f"4-bit values move in pairs, but CK gives the {side.name} vectors of {access.width} here"
        )
    conflicts = survey_conflicts(survey)
    vectors = math.prod((*side.steps(tile), *survey.shape[:2]))
    pieces = instruction_pieces(survey.vector_bytes)
    phases = sum(len(lds_rule(side.target, side.op, 8 * size, side.via).phases) for _, size in pieces)
    cycles = vectors * phases + conflicts.total_extra_cycles
    dim = access.distribution.encoding.ys[access.vector_dim].major - 1
    return SideCost(side, access.width, dim, conflicts, vectors * len(pieces), cycles)


def _soundness(d: TensorDescriptor, costs: Sequence[SideCost]) -> Iterator[Verdict]:
    if any(cost.side.op == "store" for cost in costs):
        yield verify.injective(d)
    yield verify.padding_valid(d)
    for dim, vector in sorted({(cost.dim, cost.vector) for cost in costs if cost.vector > 1}):
        yield verify.vector_safe(d, dim, vector)
