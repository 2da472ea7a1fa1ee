"""What it takes to turn a tile held in one distribution into the same tile held in another.

A thread holds the elements whose P components have its values, and a wave those whose warp components do.
So each kind of conversion is one claim about every (warp, lane, slot) of the target.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import StrEnum

from layoutalg.algebra.composition import as_distribution
from layoutalg.algebra.facts import Facts
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import TRUE, Condition, all_of, at_least, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import Sizes
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Expr, Symbol, as_expr, total
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transforms import packed_strides, split_index
from layoutalg.text import printable
from layoutalg.verify.trusted.claims import Claim, Failure, Point, Question, Variable

_MAX_LISTED = 2**20  # positions that are quicker to look at than to reason about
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
        return "\n  ".join([_SUMMARIES[self.kind], *map(printable, self.details)])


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
    failures: list[Point] = []
    for kind in Conversion:
        if (failure := pair.find_failure(kind)) is None:
            return pair.result(kind, failures)
        failures.append(failure)
    raise LayoutError(f"no thread of the first distribution holds {pair.target.element(failures[-1])}")


def _position(point: Point) -> Position:
    return tuple(point[index] for index in _POSITION)


class _Side:
    def __init__(self, distribution: TileDistribution) -> None:
        self.distribution, self.encoding = distribution, distribution.encoding
        *self.warp_lengths, self.lanes = self.encoding.p_lengths or (1,)
        self.warps: Size = math.prod(self.warp_lengths)
        self.slots: Size = math.prod(self.encoding.y_lengths)
        ps = (*split_index(WARP.expr, self.warp_lengths), LANE.expr) if self.encoding.ps else ()
        self.walk = distribution.adaptor.walk((*ps, *split_index(SLOT.expr, self.encoding.y_lengths)))
        self.index = [as_expr(x) for x in self.walk.bottom]

    def element(self, point: Point) -> tuple[int, ...]:
        return tuple(map(Evaluator(point), self.index))

    def holder(self, element: tuple[int, ...], near: Point) -> Position:
        """A position that holds the element, in the same replica as `near`."""
        e, size_of = self.encoding, Evaluator(near)
        values = {c: self.walk.values[dim] for c, dim in self.distribution.component_dims.items()}
        for x, (value, lengths) in enumerate(zip(element, e.hs)):
            values.update((Component(x + 1, at), v) for at, v in enumerate(split_index(value, lengths)))
        found = []
        for named in (sum(e.ps[:-1], ()), sum(e.ps[-1:], ()), e.ys):  # of the warp, the lane and the slot
            strides = packed_strides([e.length_of(component) for component in named])
            found.append(size_of(total(values[c] * stride for c, stride in zip(named, strides))))
        return (found[0] if self.warp_lengths else near[WARP], *found[1:])

    def holds(self, index: list[Expr], free: set[Symbol]) -> Condition:
        """That the element is held here, or at a position that differs only in the `free` coordinates."""
        tests = [] if WARP in free or not self.warp_lengths else [at_least(self.warps - 1, WARP.expr)]
        dims = self.distribution.component_dims
        for x, (value, lengths) in enumerate(zip(index, self.encoding.hs)):
            for minor, digit in enumerate(split_index(value, lengths)):
                own = as_expr(self.walk.values[dims[Component(x + 1, minor)]])
                if free.isdisjoint(own.symbols):
                    tests.append(equal(digit, own))
        return all_of(tests)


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
        lengths = ((target if target.warp_lengths else source).warps, target.lanes, target.slots)
        self.positions = tuple(map(Variable, _POSITION, map(as_expr, lengths)))
        counts = [equal(source.slots, target.slots)]
        counts += [equal(source.warps, target.warps)] if source.warp_lengths and target.warp_lengths else []
        self.conditions = {
            Conversion.IDENTICAL: all_of([*counts, *map(equal, source.index, target.index)]),
            Conversion.REGISTERS: source.holds(target.index, {SLOT}),
            Conversion.LANES: source.holds(target.index, {SLOT, LANE}),
            Conversion.LDS: source.holds(target.index, {SLOT, LANE, WARP}),
        }

    def find_failure(self, kind: Conversion, at: Sizes | None = None) -> Point | None:
        """The first position that the conversion does not serve: at these sizes, or else at any."""
        from layoutalg.verify.search.decide import decide
        from layoutalg.verify.trusted.enumeration import failing_points, largest_group

        facts, budget, goal = self.facts, Budget(), self.conditions[kind]
        claim = Claim(kind, (self.positions,), TRUE, goal, explain=lambda p: Failure((_position(p),), ""))
        is_fixed = at is not None or not facts.symbols
        for sizes in [at or {}] if is_fixed else facts.samples:
            if largest_group(claim, sizes) <= _MAX_LISTED:
                point = next(failing_points(claim, sizes, budget), None)
                if point or is_fixed:
                    return point
        known = (*facts.conditions, *(equal(symbol.expr, value) for symbol, value in (at or {}).items()))
        verdict = decide(Question(kind, (), (), kind, (claim,), known, tuple(facts.symbols)), budget)
        if example := verdict.counterexample:
            return {s: example.sizes[s.name] for s in facts.symbols} | dict(zip(_POSITION, *example.indices))
        if not verdict:
            raise Undecided(
                f'the conversion "{kind}" did for all that was tried, but could not be proved to do always; '
                "fill in sizes with .subs()"
            )
        return None

    def result(self, kind: Conversion, failures: list[Point]) -> Comparison:
        """`failures` has one for each cheaper kind. All is told at the sizes of the last."""
        if not failures:
            return Comparison(kind, None, {}, ())
        sizes = {symbol: value for symbol, value in failures[-1].items() if not symbol.has_index}
        first = failures[0] if sizes.items() <= failures[0].items() else None
        first = first or self.find_failure(Conversion.IDENTICAL, sizes) or failures[-1]
        named = {symbol.name: value for symbol, value in sizes.items()}
        details = ["at " + " ".join(f"{name}={value}" for name, value in named.items())] if named else []
        difference, position = self._difference(first)
        details.append(f"first difference: {difference}")
        if failures[1:]:
            details.append(self._move(failures[-1]))
        return Comparison(kind, position, named, tuple(details))

    def _thread(self, position: Position) -> str:
        has_warps = self.source.warp_lengths or self.target.warp_lengths
        return (f"warp {position[0]} " if has_warps else "") + f"lane {position[1]}"

    def _difference(self, point: Point) -> tuple[str, Position]:
        sides, size_of, position = (self.source, self.target), Evaluator(point), _position(point)
        slots = [size_of(as_expr(side.slots)) for side in sides]
        warps = [size_of(as_expr(side.warps)) for side in sides if side.warp_lengths]
        if slots[0] != slots[1]:
            text = f"a thread holds {slots[0]} elements in the first and {slots[1]} in the second"
            return text, (0, 0, min(slots))
        if len(set(warps)) > 1:
            return f"the first has {warps[0]} warps and the second {warps[1]}", (min(warps), 0, 0)
        first, second = (side.element(point) for side in sides)
        where = f"{self._thread(position)} slot {point[SLOT]}"
        return f"{where} holds {first} in the first and {second} in the second", position

    def _move(self, point: Point) -> str:
        element = self.target.element(point)
        holder = self.source.holder(element, point)
        where = f"{self._thread(holder)} holds in slot {holder[2]}"
        return f"{self._thread(_position(point))} needs {element}, which {where}"
