"""What remains once a block is followed: integer claims about its loads, its masks and its stores."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from layoutalg.expr.conditions import TRUE, Condition, all_of, at_least, equal
from layoutalg.expr.terms import ZERO, Expr, Substitution
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer
from layoutalg.verify.trusted.claims import Claim, Variable, values_of, variables
from layoutalg.verify.trusted.kernel.accesses import ends_with_whole_word
from layoutalg.verify.trusted.kernel.elements import Element
from layoutalg.verify.trusted.kernel.labels.block import Block
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.needs import Loaded, claim_of
from layoutalg.verify.trusted.kernel.labels.outputs import Outputs
from layoutalg.verify.trusted.kernel.labels.reach import Reach, Span
from layoutalg.verify.trusted.kernel.labels.tiles import Cover, covered, read_tiling
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.registry import Stated, program_property
from layoutalg.verify.trusted.properties import all_equal

_ORDERED = "LDS has no race and is written first"


def _followed(model: Model, goal: Goal | None, loads: dict[ir.Access, Origins], may_skip: int) -> Block:
    block = Block(model, goal, loads, bool(may_skip))
    block.run(model.program.body)
    if block.unwritten is not None:
        raise NotFollowed(f"the load at {block.unwritten.place} may read LDS that is not written")
    return block


def _counts(model: Model) -> list[Claim]:
    counts = [at_least(loop.count, 0) for loop in model.all_of_kind(ir.Loop)]
    return [claim_of("no loop's count is negative", (), TRUE, test) for test in counts]


@program_property
def lds_ordered(model: Model, may_skip: int) -> Stated:
    """The part of `tiles_right` that needs no specification."""
    _followed(model, None, {}, may_skip)
    return _ORDERED, _counts(model)


@program_property
def tiles_right(model: Model, may_skip: int = 0) -> Stated:
    """Raises NotFollowed. Rests on `in_bounds`, and on `barriers_reached` unless blocks may skip one."""
    goal, coordinates = read_tiling(model)
    if goal is None:
        return _ORDERED, list(lds_ordered(model, may_skip).claims)
    stores = {access: c for access, c in coordinates.items() if access.op != "load"}
    block = _followed(model, goal, {a: c for a, c in coordinates.items() if a not in stores}, may_skip)
    cover, outputs = covered(model, stores), Outputs(model, goal, block, stores)
    reach = outputs.reach(cover.spare)
    claims = [*_counts(model), *_covering(model, goal, next(iter(stores)), cover)]
    for axis, span in reach.spans.items():
        claims += _partition(model, span) if axis not in goal.masks else ()
    claims += [state(reach) for state in block.ledger.claims]
    for each in block.ledger.loads:
        padded = {axis for load, axis in block.ledger.padded if load is each.load}
        claims += _load(model, reach, each, coordinates[each.load], padded)
    claims += [claim for store in stores for claim in _store(model, goal, block, store, stores[store])]
    return _ORDERED + ", and each output element ends as specified", list(dict.fromkeys(claims))


def _covering(model: Model, goal: Goal, store: ir.Access, cover: Cover) -> Iterator[Claim]:
    lengths = goal.lengths[: goal.outputs]
    first, second = (variables(name, lengths) for name in "ab")
    is_asked = all_of(at_least(length, 1) for length in lengths)
    tests = [at_least(length, 1) for _, length in model.ranges(store)]
    for test in [
        *tests,
        *(equal(start, 0) for start in cover.starts),
        *map(at_least, cover.extents, lengths),
    ]:
        yield claim_of("the tiles cover the output", (), is_asked, test)
    tests = [at_least(length, 1) for length in goal.merged_lengths]
    for test in [*tests, *(test for test, _ in getattr(goal.spec, "requires", ()))]:
        yield claim_of("the specification's requirements are met", (), TRUE, test)
    a, b = values_of(first), values_of(second)
    same_place = equal(goal.at(a)(goal.write), goal.at(b)(goal.write))
    yield Claim("outputs do not overlap", (first, second), same_place, all_equal(a, b), is_necessary=False)


def _partition(model: Model, span: Span) -> Iterator[Claim]:
    """The blocks' parts follow one another from 0 to the sum's length."""
    ranges: list[Variable] = [
        variable for variable in model.ranges_in(()) if variable.symbol is not ir.THREAD
    ]
    is_first = equal(span.split.symbol.expr, 0) if span.split else TRUE
    yield claim_of("the sum starts at 0", ranges, is_first, equal(span.start, ZERO))
    yield claim_of("the parts of the sum are in order", ranges, ~span.is_last, span.following >= span.start)
    for case, limit in (span.is_last, span.length), (~span.is_last, span.following):
        reaches = (span.end >= limit) | (span.end >= span.length)
        yield claim_of("the rounds reach the end of the sum", ranges, case, reaches)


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
    model: Model, reach: Reach, loaded: Loaded, coordinates: Origins, padded: set[int]
) -> Iterator[Claim]:
    """Past the end of the `padded` axes it must give 0, and past that of any other it may give anything."""
    load, goal = loaded.load, reach.goal
    e, operand, at = Element.any(model, load, "e"), goal.operands[load.buffer.name], goal.at(coordinates)
    are_real = {
        axis: span.is_real(k) for axis, span in reach.spans.items() if (k := coordinates[axis]) is not None
    }
    is_real = all_of(are_real.values()) & operand.where.substitute(at)
    is_asked = reach.matters(coordinates) & all_of(are_real[axis] for axis in are_real if axis not in padded)
    # The reach matters only to a load that some rounds skip. It would slow the proof of any other.
    is_wanted = goal.is_inside(coordinates) if load.guard is TRUE else reach.matters(coordinates)
    is_wanted, is_padding, kept, read, *places = _placed(
        e,
        loaded.given & is_wanted & is_real,
        loaded.given & is_asked & ~is_real,
        loaded.kept,
        at(operand.read),
        *coordinates,
    )
    is_padding &= bool(padded) or operand.where is not TRUE
    is_read = kept & e.takes_effect & equal(e.address, read) & ends_with_whole_word(e)
    yield _about(e, f"the load of {load.buffer.name} gets its element", is_wanted, is_read, tuple(places))
    is_zero = ~kept | (e.is_issued & ~e.takes_effect)
    yield _about(e, f"{load.buffer.name} is padded with zeros", is_padding, is_zero, tuple(places))


def _store(model: Model, goal: Goal, block: Block, store: ir.Access, coordinates: Origins) -> Iterator[Claim]:
    e, each = Element.any(model, store, "e"), block.values.elements(store.lengths)
    own = each.own_part(Transfer.at(store, [y.expr for y in store.ys]).takes_effect)
    is_inside, own, write, *places = _placed(
        e, goal.is_inside(coordinates), own, goal.at(coordinates)(goal.write), *coordinates
    )
    is_written = e.takes_effect & equal(e.address, write) & ends_with_whole_word(e)
    yield _about(
        e, "each output of a tile is stored in its place", is_inside & own, is_written, tuple(places)
    )
    yield _about(e, "nothing outside the output is stored", e.takes_effect, is_inside, tuple(places))
