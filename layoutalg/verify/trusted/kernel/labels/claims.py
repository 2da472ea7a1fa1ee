"""What remains once a block is followed: integer claims about its loads, its masks and its stores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, at_least, equal
from layoutalg.expr.terms import Expr, Substitution
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer
from layoutalg.verify.trusted.claims import Claim, Variable, values_of, variables
from layoutalg.verify.trusted.kernel.accesses import ends_with_whole_word
from layoutalg.verify.trusted.kernel.elements import Element
from layoutalg.verify.trusted.kernel.flows import Flow
from layoutalg.verify.trusted.kernel.labels.algebra import Kind, Labels, Origins, groups
from layoutalg.verify.trusted.kernel.labels.block import Block
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed
from layoutalg.verify.trusted.kernel.labels.tiles import covered, read_tiling
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.registry import Stated, program_property
from layoutalg.verify.trusted.kernel.results import changes_as_specified
from layoutalg.verify.trusted.properties import all_equal


class Span(NamedTuple):
    """A block's part of the sum. It adds from `start` to below `end`: real terms, and then only zeros."""

    start: Expr
    end: Expr
    length: Expr  # of the whole sum
    split: Variable | None = None  # the block id that counts the parts

    @property
    def following(self) -> Expr:
        """Where the next part starts."""
        return self.start.substitute({self.split.symbol: self.split.symbol.expr + 1} if self.split else {})

    @property
    def is_last(self) -> Condition:
        return at_least(self.split.symbol.expr, self.split.length - 1) if self.split else TRUE

    def is_real(self, k: Expr) -> Condition:
        return at_least(k, self.start) & (k < self.length) & (self.is_last | (k < self.following))

    def is_added(self, k: Expr) -> Condition:
        return at_least(k, self.start) & (k < self.end)


def _claim(label: str, ranges: Sequence[Variable], given: Condition, goal: Condition) -> Claim:
    return Claim(label, (tuple(ranges),) * bool(ranges), given, goal, is_necessary=False)


@program_property
def tiles_right(model: Model) -> Stated:
    """Raises NotFollowed. Rests on `barriers_reached` and `in_bounds`."""
    goal, coordinates = read_tiling(model)
    block = Block(model, goal, {access: c for access, c in coordinates.items() if access.op == "load"})
    block.run(model.program.body)
    if block.unwritten is not None:
        raise NotFollowed(f"the load at {block.unwritten.place} may read LDS that is not written")
    counts = [at_least(loop.count, 0) for loop in model.all_of_kind(ir.Loop)]
    claims = [_claim("no loop's count is negative", (), TRUE, test) for test in counts]
    text = "LDS has no race and is written first"
    if goal is None:
        return text, claims + list(_masks(block, goal, None))
    stores = {access: c for access, c in coordinates.items() if access.op != "load"}
    reaches, spare = covered(model, goal, stores)
    claims += _covering(model, goal, next(iter(stores)), reaches)
    span = _span(
        model,
        goal,
        block.labels,
        [k for store in stores for k in _stored_kinds(block, goal, store, stores[store])],
        spare,
    )
    claims += _partition(model, goal, block.labels, span)
    claims += _masks(block, goal, span)
    claims += [
        c for load, kept in block.loads for c in _load(model, goal, load, coordinates[load], kept, span)
    ]
    claims += [claim for store in stores for claim in _store(model, goal, block, store, stores[store])]
    return text + ", and each output element ends as specified", list(dict.fromkeys(claims))


def _covering(model: Model, goal: Goal, store: ir.Access, reaches: list[Expr]) -> Iterator[Claim]:
    first, second = (variables(name, goal.lengths) for name in "ab")
    is_asked = all_of(at_least(length, 1) for length in goal.lengths)
    tests = [at_least(length, 1) for _, length in model.ranges(store)]
    for test in [*tests, *map(at_least, reaches, goal.lengths)]:
        yield _claim("the tiles cover the output", (), is_asked, test)
    tests = [at_least(length, 1) for length in goal.merged_lengths]
    for test in [*tests, *(test for test, _ in getattr(goal.spec, "requires", ()))]:
        yield _claim("the specification's requirements are met", (), TRUE, test)
    a, b = values_of(first), values_of(second)
    same_place = equal(goal.at(a)(goal.write), goal.at(b)(goal.write))
    yield Claim("outputs do not overlap", (first, second), same_place, all_equal(a, b), is_necessary=False)


def _stored_kinds(block: Block, goal: Goal, store: ir.Access, coordinates: Origins) -> Iterator[Kind]:
    """Raises NotFollowed unless each element that may be stored is the specified one for its place."""
    labels, tile, each = block.labels, block.stored[store], block.elements(store.lengths)
    moved, _ = each.holds(Transfer.at(store, [y.expr for y in store.ys]).takes_effect)
    places = [None if c is None else each.split(c) for c in coordinates]
    for (number,), where in groups(tile["kind"][moved]):
        kind, at = labels.kinds[number], tile["at"][moved][where]
        if not _is_specified(labels, goal, store, kind):
            held = labels.reals.show(kind.term.sum).replace("[-1]", "sum").replace("[0]", "")
            what = "what is not followed" if kind.term.sum is None else f"{held}, which is not the formula"
            raise NotFollowed(f"the {store.op} at {store.place} holds {what}")
        for axis, (origin, place) in enumerate(zip(kind.origins, places)):
            is_here = place and origin == place[0] and np.array_equal(at[:, axis], place[1][moved][where])
            if origin is not None and not is_here:
                raise NotFollowed(f"the {store.op} at {store.place} holds the value for another place")
        yield kind


def _is_specified(labels: Labels, goal: Goal, store: ir.Access, kind: Kind) -> bool:
    spec, reals, held, output = goal.spec, labels.reals, kind.term, store.buffer
    if isinstance(spec, ir.Expectation):
        is_copy = store.op == "store" and held.origin == (spec.source.name, 0)
        return is_copy and changes_as_specified(Flow(changes=held.changes), spec)
    if store.op == "update" and goal.operands.get(output.name) != (output, goal.write, TRUE):
        return False
    if store.op == "update":
        held = reals.converted(
            reals.of("add", [held, reals.input(output.name, 0, output.dtype)]), output.dtype
        )
    return (
        held.sum is not None and held.sum == reals.converted(labels.term_of(spec.formula), output.dtype).sum
    )


def _span(model: Model, goal: Goal, labels: Labels, kinds: list[Kind], spare: list[Variable]) -> Span | None:
    splits = (
        spare if any(a.op == "update" and a.buffer == goal.spec.destination for a in model.accesses) else []
    )
    if goal.sum is None and not splits:
        return None
    ends = sorted(kinds[0].ends or (), key=lambda end: end[1])
    if goal.sum is None or len({kind.ends for kind in kinds}) > 1 or [count for _, count in ends] != [-1, 1]:
        raise NotFollowed("the terms that a block adds up have a gap or a repeat")
    (start, _), (end, _) = ends
    if any(symbol.has_index and symbol not in ir.BLOCK for symbol in start.symbols | end.symbols):
        raise NotFollowed("the terms that a block adds up depend on a round")
    if not splits:
        return Span(start, end, goal.sum.length)
    is_linear = all(list(kind.term.sum or ()) == list(labels.sum.sum or ()) for kind in kinds)
    if len(splits) > 1 or splits[0].symbol not in ir.BLOCK or not is_linear:
        raise NotFollowed("several blocks add to one output, and not just their parts of the sum")
    return Span(start, end, goal.sum.length, splits[0])


def _partition(model: Model, goal: Goal, labels: Labels, span: Span | None) -> Iterator[Claim]:
    """The blocks' parts follow one another from 0 to the sum's length."""
    if span is None:
        return
    ranges = [variable for variable in model.ranges_in(()) if variable.symbol is not ir.THREAD]
    is_first = equal(span.split.symbol.expr, 0) if span.split else TRUE
    yield _claim("the sum starts at 0", ranges, is_first, equal(span.start, 0))
    padded = {name for name, operand in goal.operands.items() if operand.uses(goal.axes[-1])}
    factors = [[labels.reals.atoms[number] for number in monomial] for monomial in labels.summand or ()]
    vanishes = all(any(atom[0] == "input" and atom[1] in padded for atom in atoms) for atoms in factors)
    vanishes &= all(atom[0] == "input" for atoms in factors for atom in atoms)
    yield _claim("the parts of the sum are in order", ranges, ~span.is_last, span.following >= span.start)
    for case, limit in (span.is_last, span.length), (~span.is_last, span.following):
        reaches = (span.end >= limit) | (span.end >= span.length) if vanishes else equal(span.end, limit)
        yield _claim("the rounds reach the end of the sum", ranges, case, reaches)


def _masks(block: Block, goal: Goal | None, span: Span | None) -> Iterator[Claim]:
    for ranges, coordinates, condition, only_there in block.masks:
        matters, k = goal.is_inside(coordinates) if goal else TRUE, coordinates[-1]
        if k is not None:
            matters &= span.is_added(k) if span else FALSE
        if only_there:
            yield _claim("LDS is read only where it is written", ranges, condition, matters)
        else:
            yield _claim("a mask keeps what is needed", ranges, matters, condition)


def _placed(element: Element, *each: Expr | Condition | None) -> list[Any]:
    ys = dict(zip(element.access.ys, element.ys))
    bind = Substitution(
        {**dict(zip(ir.BLOCK, element.block)), ir.THREAD: element.thread, **element.counters, **ys}
    )
    return [None if x is None else bind(x) if isinstance(x, Expr) else x.substitute(bind) for x in each]


def _about(element: Element, label: str, given: Condition, goal: Condition, places: Origins) -> Claim:
    starts = tuple(
        c - element.lane if c.symbols >= element.lane.symbols else c for c in places if c is not None
    )
    return Claim(
        label, (element.variables,), given, goal, (), element.hints, coordinates=starts, is_necessary=False
    )


def _load(
    model: Model, goal: Goal, load: ir.Access, coordinates: Origins, kept: Condition, span: Span | None
) -> Iterator[Claim]:
    e, operand, k = Element.any(model, load, "e"), goal.operands[load.buffer.name], coordinates[-1]
    is_real = is_added = goal.is_inside(coordinates)
    if k is not None and span is not None:
        is_real, is_added = is_real & span.is_real(k), is_added & span.is_added(k)
    at = goal.at(coordinates)
    is_real &= operand.where.substitute(at)
    is_real, is_added, kept, read, *places = _placed(
        e, is_real, is_added, kept, at(operand.read), *coordinates
    )
    is_read = kept & e.takes_effect & equal(e.address, read) & ends_with_whole_word(e)
    yield _about(e, f"the load of {load.buffer.name} gets its element", is_real, is_read, tuple(places))
    is_zero = ~kept | (e.is_issued & ~e.takes_effect)
    yield _about(e, f"{load.buffer.name} is padded with zeros", is_added & ~is_real, is_zero, tuple(places))


def _store(model: Model, goal: Goal, block: Block, store: ir.Access, coordinates: Origins) -> Iterator[Claim]:
    e, each = Element.any(model, store, "e"), block.elements(store.lengths)
    own = each.own_part(Transfer.at(store, [y.expr for y in store.ys]).takes_effect)
    is_inside, own, write, *places = _placed(
        e, goal.is_inside(coordinates), own, goal.at(coordinates)(goal.write), *coordinates
    )
    is_written = e.takes_effect & equal(e.address, write) & ends_with_whole_word(e)
    yield _about(
        e, "each output of a tile is stored in its place", is_inside & own, is_written, tuple(places)
    )
    yield _about(e, "nothing outside the output is stored", e.takes_effect, is_inside, tuple(places))
