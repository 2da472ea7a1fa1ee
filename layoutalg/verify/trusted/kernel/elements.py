"""One element moved by one access of one thread, as expressions of a claim's variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from layoutalg.expr.conditions import Condition, all_of, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Expr, Substitution, Symbol, as_expr
from layoutalg.layout.adaptor import Walk
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import Access
from layoutalg.program.meaning import Transfer
from layoutalg.text import tuple_text
from layoutalg.verify.trusted.claims import Exists, Point, Recipe, Variable
from layoutalg.verify.trusted.kernel.block_maps import describe_block
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.order import Moment
from layoutalg.verify.trusted.mapping import mapping_of


@dataclass(frozen=True, eq=False)
class Element(Transfer, Moment):
    steps: tuple[Expr, ...]  # which vector, along each Y dimension
    variables: tuple[Variable, ...]  # those that this element brings into a claim

    @staticmethod
    def any(model: Model, access: Access, name: str, block: tuple[Expr, ...] | None = None) -> Element:
        """Any element of the access: in any block, or in the given one."""
        if (access, name, block) not in model.cache:
            model.cache[access, name, block] = _any_element(model, access, name, block)
        element: Element = model.cache[access, name, block]
        return element

    def loaded_at(self, moment: Moment, ys: Sequence[Expr]) -> Element:
        """The element of a load that has this Y index, in this one's variables."""
        load = moment.statement
        assert isinstance(load, Access)
        lane = ys[load.vector_dim] % load.width
        steps = [y // width for y, width in zip(ys, load.curve.scalars_per_access)]
        if ys[load.vector_dim] == self.ys[self.access.vector_dim] and load.width == self.access.width:
            lane, steps[load.vector_dim] = self.lane, self.steps[self.access.vector_dim]
        return _element(moment, load, tuple(steps), lane)

    def overlaps(self, other: Element) -> Condition:
        """In one buffer, which LDS may hold as two types."""
        own, others = bits_of(self.access.buffer.dtype), bits_of(other.access.buffer.dtype)
        if own == others:
            return equal(self.address, other.address)
        narrow, wide = (self, other) if own < others else (other, self)
        return equal(narrow.address // (max(own, others) // min(own, others)), wide.address)

    def _ranges(self, walk: Walk) -> list[Condition]:
        mapping = mapping_of(self.access.descriptor)
        return [mapping.is_inside(dim, walk.values[dim]) for dim in tensor_dims(self.access)]

    @cached_property
    def is_real(self) -> Condition:
        """Whether its index stands for an element of the tensor: every dimension is within its length."""
        return all_of(self._ranges(self.own))

    @cached_property
    def hints(self) -> tuple[Condition, ...]:
        return tuple(
            dict.fromkeys((*self._ranges(self.start), *self._ranges(self.own), self.passes_range_check))
        )

    def exists(
        self,
        condition: Condition,
        address: Expr,
        likely: Sequence[tuple[Expr, Expr]] = (),
        assumed: Sequence[tuple[Expr, Expr]] = (),
    ) -> Exists:
        """That some such element takes effect at `address` and meets the condition.

        The pairs guide the guess of one: an `assumed` variable gets its value before the address is solved
        for the others, and a `likely` one if that leaves it free.
        """
        fixed, guesses = (
            {own.atom: value for own, value in pairs if isinstance(own.atom, Symbol)}
            for pairs in (assumed, [*likely, *assumed])
        )
        fix = Substitution(fixed)
        index = tuple(map(fix, self.index))
        recipe = Recipe((address,), self.access.descriptor, index, fix(self.pointer), tuple(guesses.items()))
        return Exists(self.variables, self.takes_effect & equal(self.address, address) & condition, recipe)

    def twin_of(self, other: Element) -> list[tuple[Expr, Expr]]:
        """If both accesses go through one window: the pairs that make this the same element as `other`."""
        a, b = self.access, other.access
        parts = ("descriptor", "pointer", "origin", "distribution", "partition", "curve")
        if any(getattr(a, part) != getattr(b, part) for part in parts):
            return []
        rounds = [(own, other.counters[c]) for c, own in self.counters.items() if c in other.counters]
        return [(self.thread, other.thread), (self.lane, other.lane), *zip(self.steps, other.steps), *rounds]

    def _turn(self) -> Expr:
        """The vector's place on its curve."""
        curve, turn = self.access.curve, ZERO
        for dim in curve.order:
            step, count = self.steps[dim], curve.access_lengths[dim]
            turn = turn * count + step + (turn % 2 * (count - 1 - 2 * step) if curve.snake else 0)
        return turn

    def describe(self, point: Point) -> str:
        at = Evaluator(point)
        block = describe_block(self.model.program, point, [at(axis) for axis in self.block])
        who = f"{block}, thread {at(self.thread)}"
        rounds = "".join(f", round {at(counter)}" for counter in self.counters.values())
        what = f"{self.access.op}s {self.access.buffer.name}[{at(self.address)}]"
        where = f" at {self.access.place}" if self.access.place.line else ""
        return f"{who}{rounds} {what} for index {tuple_text(self.index_at(point))}{where}"

    def index_at(self, point: Point) -> tuple[int, ...]:
        return tuple(map(Evaluator(point), self.index))


def tensor_dims(access: Access) -> list[int]:
    """Every dimension of the descriptor but the offset, from the top down."""
    return [*access.descriptor.top, *mapping_of(access.descriptor).lower_dims()[:-1]]


def _element(
    moment: Moment, access: Access, steps: tuple[Expr, ...], lane: Expr, group: Sequence[Variable] = ()
) -> Element:
    moment.model.budget.spend(50)
    starts = tuple(step * width for step, width in zip(steps, access.curve.scalars_per_access))
    when = moment.model, access, moment.block, moment.thread, moment.counters
    return Element(*when, access, moment.binding, starts, lane, steps, tuple(group))


def _any_element(model: Model, access: Access, name: str, block: tuple[Expr, ...] | None) -> Element:
    program = model.program
    group: list[Variable] = []

    def ranging(part: str, length: Expr | int) -> Expr:
        if as_expr(length).constant == 1:
            return ZERO
        group.append(Variable(Symbol.index(f"{name}.{part}"), as_expr(length)))
        return group[-1].symbol.expr

    if block is None:  # z first, so that "smallest" is earliest in run order
        block = tuple(ranging(axis, length) for axis, length in zip("zyx", program.grid[::-1]))[::-1]
    thread = ranging("thread", program.block)
    counters = {loop.counter: ranging(loop.counter.name, loop.count) for loop in model.loops_around[access]}
    steps = tuple(ranging(f"step{y}", count) for y, count in enumerate(access.curve.access_lengths))
    lane = ranging("lane", access.width)
    return _element(Moment(model, access, block, thread, counters), access, steps, lane, group)
