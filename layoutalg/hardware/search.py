"""The search for an LDS layout that a tile can be written to and read from without bank conflicts.

Candidates are tried from the cheapest up: the packed layout, xors (which cost no bytes), then pads by their
size. Each is scored on a few instructions first. The winner is measured in full, as any window would be.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from layoutalg import verify
from layoutalg.algebra.composition import as_distribution
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integers, ceil_div
from layoutalg.hardware.arrangements import Arrangement
from layoutalg.hardware.banks import phase_degrees
from layoutalg.hardware.suggestion import LdsSuggestion
from layoutalg.hardware.tables import BANK_BYTES, WIDEST_ACCESS_BYTES, lds_rule
from layoutalg.hardware.tile_access import Side, lds_cost, require_room, side_costs, tile_of
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.dialect import choose_dialect, choose_target
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.targets.gpus import get_target
from layoutalg.text import shape_text

_MAX_XORS = 3  # with a pad, that stays within CK's 20 transforms
_BEAM_WIDTH = 4
_QUICK_INSTRUCTIONS = 8
_FINALISTS = 12
_MODEST_GROWTH = 0.25  # the most that a pad may cost if it leaves avoidable conflicts


def suggest_lds_layout(
    write: TileDistribution | TileDistributionEncoding,
    read: TileDistribution | TileDistributionEncoding,
    dtype: Any,
    target: str | None = None,
    tile: Sequence[int] | None = None,
    dialect: str | None = None,
    *,
    current: TensorDescriptor | None = None,
) -> LdsSuggestion:
    """The layout with the fewest conflicts and then the fewest bytes, among pads and xor swizzles.

    `current` is the layout in use. It is the baseline, and the result too unless the search beats it.
    A distribution that is smaller than `tile` steps over it. By default the tile is that of `current`, or
    else of the distribution that holds the other.
    `target` and `dialect` are by default those of `write`, or else of `read`; the result is built for them.

    >>> rows = TileDistributionEncoding((), ((64,), (32,)), ((1,),), ((0,),), (2,), (0,))
    >>> suggest_lds_layout(rows, rows, "float32").description
    'dimension 1 contiguous; in rows of 32 elements, xor the number of each chunk of 4 with row % 8'
    """
    write, read = as_distribution(write, "write"), as_distribution(read, "read")
    if current is not None:
        require_type(current, TensorDescriptor, "the current layout")
    given = [write, read] if current is None else [write, read, current]
    target, dialect = choose_target(target, *given), choose_dialect(dialect, *given)
    sides = [
        _Side(op, t.built_for(dialect=dialect, target=target), dtype)
        for op, t in (("store", write), ("load", read))
    ]
    lengths = _tile_lengths(sides, tile, current)
    require_room(math.prod(lengths), f"a {shape_text(lengths)} tile", sides[0])
    room = get_target(target).lds_bytes * 8 // sides[0].bits
    searches = [_Search(plain, sides, room) for plain in _plain_arrangements(lengths, sides)]
    outcomes = [search.outcome() for search in searches]
    outcome = min(outcomes, key=lambda each: (each.extra_cycles, *_price(each.best)))
    found = _suggestion(outcome, sides)
    if current is None:
        return found
    if current.size_symbols:
        names = ", ".join(current.size_symbols)
        raise LayoutError(f"the current layout depends on {names}; give each a value, with -D or .subs()")
    return found.against(lds_cost(current.built_for(dialect=dialect, target=target), sides))


class _Side(Side):
    def vector(self, dim: int) -> int:
        """What CK moves at once if `dim` is contiguous, up to the widest instruction."""
        e = self.distribution.encoding
        last = Component(dim + 1, len(e.hs[dim]) - 1)
        held = as_integers(e.hs[dim], "H")[-1] if [user[0] for user in e.users_of(last)] == ["Y"] else 1
        return math.gcd(held, WIDEST_ACCESS_BYTES * 8 // self.bits)

    def vector_count(self, dim: int) -> float:
        """For each element of the tile."""
        e = self.distribution.encoding
        moved = math.prod(as_integers((*e.p_lengths, *e.y_lengths), "the lengths"))
        return moved / (self.vector(dim) * math.prod(self.lengths))


def _tile_lengths(
    sides: Sequence[_Side], tile: Sequence[int] | None, current: TensorDescriptor | None
) -> tuple[int, ...]:
    first, second = (side.lengths for side in sides)
    both = f"the write's tile is {shape_text(first)} and the read's {shape_text(second)}"
    if len(first) != len(second):
        raise LayoutError(f"{both}; their ranks must agree")
    if tile is not None:
        lengths = as_integers(tile, "tile", len(first))
        if current is not None and tile_of(current) != lengths:
            raise LayoutError(
                f"the tile is given as {shape_text(lengths)}, but the current layout's is "
                f"{shape_text(tile_of(current))}; leave the tile out"
            )
    elif current is not None:
        lengths = tile_of(current)
    elif (lengths := tuple(map(max, first, second))) not in (first, second):
        raise LayoutError(
            f"{both}, and neither holds the other; transpose one, or give the tile that both step over"
        )
    for side in sides:
        side.steps(lengths)
    return lengths


def _plain_arrangements(tile: tuple[int, ...], sides: Sequence[_Side]) -> list[Arrangement]:
    """Packed, with each contiguous dimension that needs the fewest instructions. The last one comes first."""
    dims = [dim for dim in range(len(tile)) if all(side.vector(dim) * side.bits >= 8 for side in sides)]
    if not dims:
        raise LayoutError(
            "4-bit values move in pairs, so both distributions need a vector along one dimension"
        )
    counts = {dim: sum(side.vector_count(dim) for side in sides) for dim in reversed(dims)}
    best = [dim for dim in counts if counts[dim] == min(counts.values())]
    return [Arrangement(tile, dim, max(side.vector(dim) for side in sides)) for dim in best]


class _Traffic:
    """One side's instructions, as positions in the packed tile."""

    def __init__(self, side: _Side, plain: Arrangement) -> None:
        survey = side.survey(plain.descriptor())
        self.bits, self.bytes = side.bits, survey.vector_bytes
        self.rule = lds_rule(side.target, side.op, 8 * self.bytes)
        self.positions = next(survey.samples()).offsets
        self.all = self.positions.reshape(-1, survey.wave_size)
        self.few = np.unique(np.linspace(0, len(self.all) - 1, _QUICK_INSTRUCTIONS).astype(int))
        self.least = self._least_degrees(plain.vector)

    def _degrees(self, offsets: NDArray[Any], banks: int) -> NDArray[Any]:
        """Aligned vectors conflict in all their dwords or in none, so the first one decides."""
        rule = dataclasses.replace(self.rule, banks=banks)
        return phase_degrees(offsets * self.bits // 8, np.ones(offsets.shape, bool), 1, rule)

    def _least_degrees(self, vector: int) -> NDArray[Any]:
        """The wider of the two vectors stays whole and aligned, so each dword of it keeps to a few banks."""
        dwords = vector * self.bits // (8 * BANK_BYTES)
        if dwords < 2:
            return np.ones((len(self.all), len(self.rule.phases)), int)
        least: NDArray[Any] = ceil_div(self._degrees(self.all, dwords), self.rule.banks // dwords)
        return least

    def avoidable_cycles(self, arrangement: Arrangement, is_quick: bool) -> float:
        rows = self.few if is_quick else slice(None)
        excess = self._degrees(arrangement.offsets(self.all[rows]), self.rule.banks) - self.least[rows]
        return float(excess.sum()) * len(self.all) / len(excess)

    def is_additive(self, arrangement: Arrangement) -> bool:
        """With no xor, newer CK loads by adding one offset a vector to each thread's first."""
        offsets = arrangement.offsets(self.positions)
        steps = offsets - offsets[:, :, :1]
        return bool((steps == steps[:, :1, :, :1]).all())


class _Outcome(NamedTuple):
    extra_cycles: float
    is_optimal: bool
    best: Arrangement
    plain: Arrangement


class _Search:
    """A score is the extra cycles above those that the vectors make unavoidable."""

    def __init__(self, plain: Arrangement, sides: Sequence[_Side], room: int) -> None:
        self.plain, self.room = plain, room
        self.write, self.read = (_Traffic(side, plain) for side in sides)
        self.bank_row = max(self.write.rule.banks, self.read.rule.banks) * BANK_BYTES * 8 // sides[0].bits
        self.scores: dict[Arrangement, float] = {}

    def run(self) -> Arrangement:
        if found := self._first_optimal([self.plain]):
            return found
        beam = [self.plain]
        for _ in range(_MAX_XORS):
            longer = [candidate for parent in beam for candidate in parent.with_one_more_xor(self.bank_row)]
            if found := self._first_optimal(longer):
                return found
            beam = self._leaders(longer, _BEAM_WIDTH)
        bases = dict.fromkeys([self.plain, *self._leaders(self.scores, 1)])
        pads = [pad for base in bases for pad in base.with_a_pad(self.bank_row)]
        pads = [pad for pad in pads if pad.size + pad.extra_elements <= self.room]
        found = self._first_optimal(sorted(pads, key=_price))
        modest = [each for each in self.scores if each.extra_elements <= each.size * _MODEST_GROWTH]
        return found or min([self.plain, *self._leaders(modest, _FINALISTS)], key=self.rank)

    def outcome(self) -> _Outcome:
        best = self.run()
        avoidable = self._cycles(best, is_quick=False)
        unavoidable = sum(int((side.least - 1).sum()) for side in (self.write, self.read))
        return _Outcome(avoidable + unavoidable, not avoidable, best, self.plain)

    def rank(self, arrangement: Arrangement) -> tuple[float, ...]:
        is_usable = arrangement.xors or self.read.is_additive(arrangement)
        return self._cycles(arrangement, is_quick=False) if is_usable else math.inf, *_price(arrangement)

    def _cycles(self, arrangement: Arrangement, is_quick: bool) -> float:
        return sum(side.avoidable_cycles(arrangement, is_quick) for side in (self.write, self.read))

    def _first_optimal(self, candidates: Iterable[Arrangement]) -> Arrangement | None:
        for candidate in candidates:
            self.scores[candidate] = self._cycles(candidate, is_quick=True) or self.rank(candidate)[0]
            if not self.scores[candidate]:
                return candidate
        return None

    def _leaders(self, candidates: Iterable[Arrangement], count: int) -> list[Arrangement]:
        return sorted(candidates, key=lambda candidate: (self.scores[candidate], *_price(candidate)))[:count]


def _price(arrangement: Arrangement) -> tuple[int, int]:
    return arrangement.extra_elements, len(arrangement.xors)


def _suggestion(outcome: _Outcome, sides: Sequence[_Side]) -> LdsSuggestion:
    best, dim = outcome.best, outcome.best.contiguous
    d = best.descriptor().built_for(dialect=sides[0].distribution.dialect, target=sides[0].target)
    cost = lds_cost(d, sides)
    vectors = sorted({side.vector for side in cost.sides} - {1})
    proofs = (*cost.soundness, *(verify.aligned(d, dim, vector) for vector in vectors))
    for proof in proofs:
        if not proof:
            raise LayoutError(f"the layout found ({best.describe()}) could not be confirmed: {proof!r}")
    notes = [
        f"the {side.name} loses its vectors of {side.vector(other)} along dimension {other}: "
        "only one dimension can be contiguous"
        for side in sides
        for other in range(len(best.tile))
        if side.vector(other) > side.vector(dim)
    ]
    if outcome.extra_cycles and outcome.is_optimal:
        notes.append(
            f"no layout with aligned vectors of {best.vector} along dimension {dim} does better: "
            "the lanes of the narrower access ask for the same part of each, which reaches only some banks"
        )
    packed = side_costs(outcome.plain.descriptor(), sides)
    return LdsSuggestion(cost, best, packed, proofs, tuple(notes))
