"""One element moved by one access of one thread, as expressions of a claim's variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, lru_cache

from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import TRUE, Condition, all_of, any_of, at_least, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Atom, Expr, Substitution, Symbol, as_expr, lookup
from layoutalg.layout.adaptor import Walk
from layoutalg.program.ir import BLOCK, THREAD, Access, Barrier, Loop, Program, Register, Statement
from layoutalg.verify.trusted.claims import Exists, Point, Recipe, Variable
from layoutalg.verify.trusted.counterexample_table import show_index
from layoutalg.verify.trusted.mapping import mapping_of, unmasked
from layoutalg.verify.trusted.properties import all_equal
from layoutalg.verify.trusted.sequent import is_plainly_nonnegative

_DEADLINE: ContextVar[Budget | None] = ContextVar("budget for stating claims", default=None)


@contextmanager
def stating_until(budget: Budget) -> Iterator[None]:
    """Past the budget, stating a claim raises Exhausted: n accesses to LDS can give n**3 terms."""
    token = _DEADLINE.set(budget)
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def _check_time() -> None:
    if (budget := _DEADLINE.get()) is not None:
        budget.check()


@dataclass(frozen=True, eq=False)
class Element:
    program: Program
    access: Access
    variables: tuple[Variable, ...]  # those that this element brings into a claim
    block: tuple[Expr, ...]
    thread: Expr
    counters: dict[Symbol, Expr]  # of the loops around the access, outermost first
    steps: tuple[Expr, ...]  # which vector, along each Y dimension
    lane: Expr

    @staticmethod
    def of(program: Program, access: Access, name: str, block: tuple[Expr, ...] | None = None) -> Element:
        """Any element of the access: in any block, or in the given one."""
        _check_time()
        return _any_element(program, access, name, block)

    def source_of(self, loaded: Register) -> Element:
        """The element of an earlier load that this one's register holds."""
        load = loaded.source
        assert isinstance(load, Access)
        own = self._ys(self.lane)
        ys = [y.substitute(dict(zip(self.access.ys, own))) for y in loaded.ys]
        counters = {loop.counter: self.counters[loop.counter] for loop in _loops_around(self.program, load)}
        lane = ys[load.vector_dim] % load.width
        steps = [y // width for y, width in zip(ys, load.curve.scalars_per_access)]
        if ys[load.vector_dim] == own[self.access.vector_dim] and load.width == self.access.width:
            lane, steps[load.vector_dim] = self.lane, self.steps[self.access.vector_dim]
        return Element(self.program, load, (), self.block, self.thread, counters, tuple(steps), lane)

    def _ys(self, lane: Expr) -> list[Expr]:
        ys = [step * width for step, width in zip(self.steps, self.access.curve.scalars_per_access)]
        ys[self.access.vector_dim] += lane
        return ys

    @cached_property
    def _bind(self) -> Substitution:
        return Substitution({**dict(zip(BLOCK, self.block)), THREAD: self.thread, **self.counters})

    def _index(self, lane: Expr) -> tuple[Expr, ...]:
        _check_time()
        partition = map(self._bind, self.access.partition)
        xs = self.access.distribution.adaptor.walk((*partition, *self._ys(lane))).bottom
        return tuple(self._bind(origin) + x for origin, x in zip(self.access.origin, xs))

    @cached_property
    def index(self) -> tuple[Expr, ...]:
        """The tensor index that this element stands for."""
        return self._index(self.lane)

    @cached_property
    def start_index(self) -> tuple[Expr, ...]:
        return self._index(ZERO)

    @cached_property
    def own(self) -> Walk:
        return self.access.descriptor.walk(self.index)

    @cached_property
    def start(self) -> Walk:
        return self.access.descriptor.walk(self.start_index)

    @property
    def pointer(self) -> Expr:
        return self._bind(self.access.pointer)

    @cached_property
    def offset(self) -> Expr:
        """Where the element really is moved: so many lanes after its vector's start."""
        return self.lane + as_expr(self.start.bottom[0])

    @cached_property
    def address(self) -> Expr:
        return self.pointer + self.offset

    @cached_property
    def is_issued(self) -> Condition:
        counts = self.access.curve.access_lengths
        drops = [n % w for n, w in zip(self.access.curve.lengths, self.access.curve.scalars_per_access)]
        on_curve = all_of(step < count for step, count, drop in zip(self.steps, counts, drops) if drop)
        return self.access.guard.substitute(self._bind) & on_curve

    @cached_property
    def is_unmasked(self) -> Condition:
        return self.is_issued & unmasked(self.start)

    @property
    def passes_range_check(self) -> Condition:
        if self.access.space != "global":
            return TRUE
        return at_least(self.start.bottom[0], 0) & (self.offset < self.access.descriptor.element_space_size)

    @cached_property
    def takes_effect(self) -> Condition:
        return self.is_unmasked & self.passes_range_check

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

    @cached_property
    def phase(self) -> Expr:
        """How many barriers the thread has passed."""
        return _barriers_before(self.program.body, self)[0]

    def same_thread(self, other: Element) -> Condition:
        return all_equal(self.block, other.block) & equal(self.thread, other.thread)

    def precedes(self, other: Element) -> Condition:
        """Whether this surely happens first: earlier in one thread, or before a barrier in one block."""
        _check_time()
        in_thread = equal(self.thread, other.thread) & self._is_earlier_in_source(other)
        return all_equal(self.block, other.block) & (in_thread | (self.phase < other.phase))

    def _is_earlier_in_source(self, other: Element) -> Condition:
        accesses = self.program.accesses()
        pairs = [(value, other.counters[c]) for c, value in self.counters.items() if c in other.counters]
        pairs.append((as_expr(accesses.index(self.access)), as_expr(accesses.index(other.access))))
        if self.access is other.access:
            pairs.append((self._turn(), other._turn()))
        ties = [equal(a, b) for a, b in pairs]
        return any_of(all_of(ties[:n]) & (a < b) for n, (a, b) in enumerate(pairs))

    def _turn(self) -> Expr:
        """The vector's place on its curve."""
        curve, turn = self.access.curve, ZERO
        for dim in curve.order:
            step, count = self.steps[dim], curve.access_lengths[dim]
            turn = turn * count + step + (turn % 2 * (count - 1 - 2 * step) if curve.snake else 0)
        return turn

    def describe(self, point: Point) -> str:
        at = Evaluator(point)
        block = [at(axis) for axis in self.block]
        while len(block) > 1 and as_expr(self.program.grid[len(block) - 1]).constant == 1:
            block.pop()
        who = f"block {show_index(block) if len(block) > 1 else block[0]}, thread {at(self.thread)}"
        rounds = "".join(f", round {at(counter)}" for counter in self.counters.values())
        what = f"{self.access.op}s {self.access.buffer.name}[{at(self.address)}]"
        where = f" at {self.access.place}" if self.access.place.line else ""
        return f"{who}{rounds} {what} for index {show_index(self.index_at(point))}{where}"

    def index_at(self, point: Point) -> tuple[int, ...]:
        return tuple(map(Evaluator(point), self.index))


def tensor_dims(access: Access) -> list[int]:
    """Every dimension of the descriptor but the offset, from the top down."""
    return [*access.descriptor.top, *mapping_of(access.descriptor).lower_dims()[:-1]]


def _loops_around(program: Program, access: Access) -> tuple[Loop, ...]:
    return next(loops for statement, loops in program.statements() if statement is access)


@lru_cache(maxsize=256)  # most claims speak of the same few elements, and their walks are costly
def _any_element(program: Program, access: Access, name: str, block: tuple[Expr, ...] | None) -> Element:
    group: list[Variable] = []

    def ranging(part: str, length: Expr | int) -> Expr:
        if as_expr(length).constant == 1:
            return ZERO
        group.append(Variable(Symbol.index(f"{name}.{part}"), as_expr(length)))
        return group[-1].symbol.expr

    if block is None:  # z first, so that "smallest" is earliest in run order
        block = tuple(ranging(axis, length) for axis, length in zip("zyx", program.grid[::-1]))[::-1]
    thread = ranging("thread", program.block)
    counters = {
        loop.counter: ranging(loop.counter.name, loop.count) for loop in _loops_around(program, access)
    }
    steps = tuple(ranging(f"step{y}", count) for y, count in enumerate(access.curve.access_lengths))
    lane = ranging("lane", access.width)
    return Element(program, access, tuple(group), block, thread, counters, steps, lane)


def _barriers_before(body: Sequence[Statement], element: Element | None) -> tuple[Expr, bool]:
    """The barriers that `body` runs before the element's access, and whether that access is in it."""
    count = ZERO
    for statement in body:
        if element is not None and statement is element.access:
            return count, True
        if isinstance(statement, Barrier):
            count += 1
        elif isinstance(statement, Loop):
            each_round = _barriers_before(statement.body, None)[0]
            inside, is_found = _barriers_before(statement.body, element)
            if is_found and element is not None:
                return count + each_round * element.counters[statement.counter] + inside, True
            count += each_round * _rounds(as_expr(statement.count))
    return count, False


def _rounds(count: Expr) -> Expr:
    """max(count, 0)."""
    return count if is_never_negative(count) else count * as_expr(lookup((0, 1), count))


def is_never_negative(count: Expr) -> bool:
    """True only where that is plain from the sizes' minimums."""
    least: dict[Atom, int] = {
        symbol: symbol.minimum for symbol in count.symbols if symbol.minimum is not None
    }
    quotients = [atom for atom in count.atoms if getattr(atom, "operator", "") == "//"]
    for atom in sorted(quotients, key=lambda atom: atom.key):
        if all(is_plainly_nonnegative(getattr(atom, side), least) for side in ("left", "right")):
            least[atom] = 0
    return is_plainly_nonnegative(count, least)
