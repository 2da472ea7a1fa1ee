"""What it takes to turn a tile held in one distribution into the same tile held in another.

A thread holds the elements whose P components have its values, and a wave those whose warp components do.
So each kind of conversion is one condition on (warp, lane, slot) of the target. It is evaluated everywhere
if that is small. Otherwise a failure is looked for at a few points, and success must be proved.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from layoutalg.algebra.composition import as_distribution
from layoutalg.algebra.facts import Facts
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition, all_of, at_least, equal, within
from layoutalg.expr.evaluate import Evaluator, exact_dtype
from layoutalg.expr.models import Sizes
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Expr, Symbol, as_expr, total
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transforms import Merge, packed_strides

_MAX_LISTED = 2**20
_POSITION = WARP, LANE, SLOT = tuple(Symbol.index(name) for name in ("warp", "lane", "slot"))
Position = tuple[int, ...]


class Undecided(LayoutError):
    """Neither a proof nor a counterexample was found."""


class Conversion(StrEnum):
    IDENTICAL = "identical"
    REGISTERS = "registers"
    LANES = "lanes"
    LDS = "lds"


_SUMMARIES = {
    Conversion.IDENTICAL: "identical: every thread holds the same elements in the same registers",
    Conversion.REGISTERS: "a register reorder: every thread already holds the elements that it needs",
    Conversion.LANES: "a move across lanes: every wave already holds the elements that it needs",
    Conversion.LDS: "a trip through LDS: elements move from one wave to another",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """`first_difference` is a (warp, lane, slot); with symbolic sizes it is the one at `sizes`."""

    kind: Conversion
    first_difference: Position | None
    sizes: dict[str, int]
    details: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n  ".join([_SUMMARIES[self.kind], *self.details])


def compare_distributions(
    source: TileDistribution | TileDistributionEncoding, target: TileDistribution | TileDistributionEncoding
) -> Comparison:
    """The cheapest conversion that works for all sizes: "identical", "registers", "lanes" or "lds".

    The last P dimension is the lane. A distribution with no other is the same in every wave.

    >>> blocked = TileDistributionEncoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,))
    >>> striped = TileDistributionEncoding((), ((2, 4),), ((1,),), ((1,),), (1,), (0,))
    >>> compare_distributions(blocked, striped)
    a move across lanes: every wave already holds the elements that it needs
      first difference: lane 0 slot 1 holds (1,) in the first and (4,) in the second
      lane 0 needs (4,), which lane 2 holds in slot 0
    """
    pair = _Pair(_Side(as_distribution(source, "the first")), _Side(as_distribution(target, "the second")))
    failures: list[tuple[Sizes, Position]] = []
    for kind, condition in pair.conditions():
        if (failure := pair.find_failure(kind, condition)) is None:
            return pair.result(kind, failures)
        failures.append(failure)
    sizes, position = failures[-1]
    raise LayoutError(f"no thread of the first distribution holds {pair.target.element(position, sizes)}")


class _Side:
    def __init__(self, distribution: TileDistribution) -> None:
        self.distribution, self.encoding = distribution, distribution.encoding
        *self.warp_lengths, self.lanes = self.encoding.p_lengths or (1,)
        self.warps: Size = math.prod(self.warp_lengths)
        self.slots: Size = math.prod(self.encoding.y_lengths)
        ps = (*_digits(WARP.expr, self.warp_lengths), LANE.expr) if self.encoding.ps else ()
        self.walk = distribution.adaptor.walk((*ps, *_digits(SLOT.expr, self.encoding.y_lengths)))
        self.index = [as_expr(x) for x in self.walk.bottom]

    def element(self, position: Position, sizes: Sizes) -> tuple[int, ...]:
        return tuple(map(Evaluator(sizes | dict(zip(_POSITION, position))), self.index))

    def holder(self, element: tuple[int, ...], near: Position, sizes: Sizes) -> Position:
        """A position that holds the element, in the same replica as `near`."""
        e, size_of = self.encoding, Evaluator(sizes | dict(zip(_POSITION, near)))
        values = {c: self.walk.values[dim] for c, dim in self.distribution.component_dims.items()}
        for x, (value, lengths) in enumerate(zip(element, e.hs)):
            values.update((Component(x + 1, at), v) for at, v in enumerate(_digits(as_expr(value), lengths)))
        found = []
        for named in self.components:
            strides = packed_strides([e.length_of(component) for component in named])
            found.append(size_of(total(values[c] * stride for c, stride in zip(named, strides))))
        return (found[0] if self.warp_lengths else near[0], *found[1:])

    @property
    def components(self) -> tuple[tuple[Component, ...], ...]:
        """Those of the warp, the lane and the slot."""
        return sum(self.encoding.ps[:-1], ()), sum(self.encoding.ps[-1:], ()), self.encoding.ys

    def holds(self, index: list[Expr], free: set[Symbol]) -> Condition:
        """That the element is held here, or at a position that differs only in the `free` coordinates."""
        tests = [] if WARP in free or not self.warp_lengths else [at_least(self.warps - 1, WARP.expr)]
        dims = self.distribution.component_dims
        for x, (value, lengths) in enumerate(zip(index, self.encoding.hs)):
            for minor, digit in enumerate(_digits(value, lengths)):
                own = as_expr(self.walk.values[dims[Component(x + 1, minor)]])
                if free.isdisjoint(own.symbols):
                    tests.append(equal(digit, own))
        return all_of(tests)


def _digits(value: Expr, lengths: Any) -> tuple[Expr, ...]:
    return Merge(lengths).lower((value,)) if lengths else ()


class _Pair:
    def __init__(self, source: _Side, target: _Side) -> None:
        self.source, self.target = source, target
        graphs = source.distribution.adaptor, target.distribution.adaptor
        if any(0 in graph.dimension_lengths.values() for graph in graphs):
            raise LayoutError("a distribution with a component of length 0 holds nothing to compare")
        self.facts = facts = Facts(*graphs)
        first, second = source.encoding.x_lengths, target.encoding.x_lengths
        need = f"the tiles, of lengths {first} and {second}, must be the same"
        facts.require(all_of([len(first) == len(second), *map(equal, first, second)]), need)
        need = f"the waves, of {source.lanes} and {target.lanes} lanes, must be the same"
        facts.require(equal(source.lanes, target.lanes), need)
        self.lengths = ((target if target.warp_lengths else source).warps, target.lanes, target.slots)

    def conditions(self) -> Iterator[tuple[Conversion, Condition]]:
        source, target = self.source, self.target
        counts = [equal(source.slots, target.slots)]
        counts += [equal(source.warps, target.warps)] if source.warp_lengths and target.warp_lengths else []
        yield Conversion.IDENTICAL, all_of([*counts, *map(equal, source.index, target.index)])
        yield Conversion.REGISTERS, source.holds(target.index, {SLOT})
        yield Conversion.LANES, source.holds(target.index, {SLOT, LANE})
        yield Conversion.LDS, source.holds(target.index, {SLOT, LANE, WARP})

    def find_failure(self, kind: Conversion, condition: Condition) -> tuple[Sizes, Position] | None:
        is_complete = False
        for sizes in self.facts.samples if self.facts.symbols else [{}]:
            position, is_complete = self._first_failure(condition.substitute(sizes), sizes)
            if position is not None:
                return sizes, position
        ranges = [within(index.expr, length) for index, length in zip(_POSITION, self.lengths)]
        if (is_complete and not self.facts.symbols) or self.facts.holds(condition, ranges):
            return None
        raise Undecided(
            f'the conversion "{kind}" did for all that was tried, but could not be proved to do always; '
            "fill in sizes with .subs()"
        )

    def _first_failure(self, condition: Condition, sizes: Sizes) -> tuple[Position | None, bool]:
        """Also whether every position was tried. If there are too many, each P and Y digit is set to 1."""
        import numpy as np

        from layoutalg.layout.tables import digits

        size_of = Evaluator(sizes)
        lengths = [size_of(as_expr(length)) for length in self.lengths]
        count = math.prod(lengths)
        is_complete = count <= _MAX_LISTED
        ranges = {index: (0, length) for index, length in zip(_POSITION, lengths)}
        dtype = exact_dtype([as_expr(count), *(test.expr for test in condition.literals())], ranges)
        flat = (
            np.arange(count) if is_complete else np.array(sorted(self._probes(sizes, lengths)), dtype=object)
        )
        positions = digits(flat.astype(dtype), lengths)
        holds = np.broadcast_to(Evaluator(dict(zip(_POSITION, positions))).holds(condition), flat.shape)
        failing = np.flatnonzero(~holds.astype(bool))
        return (tuple(int(axis[failing[0]]) for axis in positions) if len(failing) else None), is_complete

    def _probes(self, sizes: Sizes, lengths: list[int]) -> set[int]:
        """Flat positions at which some digit of either side first changes, and the last one."""
        size_of, count = Evaluator(sizes), math.prod(lengths)
        probes = {0, count - 1}
        for side in (self.source, self.target):
            for unit, named in zip(packed_strides(lengths), side.components):
                strides = packed_strides([side.encoding.length_of(component) for component in named])
                probes.update(size_of(as_expr(unit * stride)) for stride in strides)
        return {probe for probe in probes if probe < count}

    def result(self, kind: Conversion, failures: list[tuple[Sizes, Position]]) -> Comparison:
        if not failures:
            return Comparison(kind, None, {}, ())
        sizes = failures[-1][0]
        identical = next(self.conditions())[1].substitute(sizes)
        first = self._first_failure(identical, sizes)[0] or failures[-1][1]
        named = {symbol.name: value for symbol, value in sizes.items()}
        details = ["at " + " ".join(f"{name}={value}" for name, value in named.items())] if named else []
        difference, first = self._difference(first, sizes)
        details.append(f"first difference: {difference}")
        if failures[1:]:
            details.append(self._move(failures[-1][1], sizes))
        return Comparison(kind, first, named, tuple(details))

    def _thread(self, position: Position) -> str:
        has_warps = self.source.warp_lengths or self.target.warp_lengths
        return (f"warp {position[0]} " if has_warps else "") + f"lane {position[1]}"

    def _difference(self, position: Position, sizes: Sizes) -> tuple[str, Position]:
        sides, size_of = (self.source, self.target), Evaluator(sizes)
        slots, warps = (
            [size_of(as_expr(getattr(side, name))) for side in sides] for name in ("slots", "warps")
        )
        if slots[0] != slots[1]:
            return f"a thread holds {slots[0]} elements in the first and {slots[1]} in the second", (
                0,
                0,
                min(slots),
            )
        if warps[0] != warps[1] and all(side.warp_lengths for side in sides):
            return f"the first has {warps[0]} warps and the second {warps[1]}", (min(warps), 0, 0)
        first, second = (side.element(position, sizes) for side in sides)
        where = f"{self._thread(position)} slot {position[2]}"
        return f"{where} holds {first} in the first and {second} in the second", position

    def _move(self, position: Position, sizes: Sizes) -> str:
        element = self.target.element(position, sizes)
        holder = self.source.holder(element, position, sizes)
        where = f"{self._thread(holder)} holds in slot {holder[2]}"
        return f"{self._thread(position)} needs {element}, which {where}"
