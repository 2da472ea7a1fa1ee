"""Where a stored element comes from: back through registers and LDS to a global load or a constant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, at_least, equal
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import Expr, Substitution, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.meaning import source_thread
from layoutalg.verify.trusted.claims import Exists
from layoutalg.verify.trusted.kernel.elements import Element
from layoutalg.verify.trusted.kernel.order import Moment
from layoutalg.verify.trusted.kernel.swizzles import by_index, meet_by_index, same_cell
from layoutalg.verify.trusted.properties import agreeing

MAX_LDS_HOPS = 4
MAX_ROUNDS_BACK = 4


@dataclass(frozen=True)
class Flow:
    """One way for a value to arise. It is the way whenever `given` holds and no `unless` can be met."""

    given: Condition = TRUE
    writers: tuple[Element, ...] = ()  # the LDS stores that it passed through, each with its own variables
    unless: tuple[Exists, ...] = ()  # another store came between one of those and its reader
    load: Element | None = None  # of an argument: the value is that element, or 0 if the load has no effect
    constant: int | float | None = None
    changes: tuple[Any, ...] = ()  # the dtypes and functions applied since, in order
    is_opaque: bool = False  # made in a way that is not followed

    @property
    def is_undefined(self) -> bool:
        return self.load is None and self.constant is None and not self.is_opaque

    @property
    def functions(self) -> list[Any]:
        return [change for change in self.changes if not isinstance(change, str)]

    @property
    def is_zero(self) -> Condition:
        """Whether the value starts out as 0."""
        if self.load is not None:
            return ~self.load.takes_effect
        return TRUE if self.constant == 0 else FALSE


class _Origin(NamedTuple):
    """A value at one Y index, on the way back from a store."""

    value: ir.Value
    moment: Moment
    ys: Sequence[Expr]
    given: Condition = TRUE
    changes: tuple[Any, ...] = ()
    rounds_back: int = 0

    def bind(self, each: Any) -> Any:
        ys = Substitution(dict(zip(ir.y_symbols(len(self.ys)), self.ys)))
        if isinstance(each, Condition):
            return each.substitute(self.moment.binding).substitute(ys)
        return ys(self.moment.binding(each))


def flows_into(store: Element, name: str, hops: int = 0) -> list[Flow]:
    if store.access.op == "update" or hops > MAX_LDS_HOPS:
        return [Flow(is_opaque=True)]
    assert store.access.value is not None
    flows, pending = [], [_Origin(store.access.value, store, store.ys)]
    while pending:
        store.model.budget.spend(5)
        origin = pending.pop()
        value = origin.value
        if isinstance(value, ir.Constant):
            flows.append(Flow(origin.given, constant=value.value, changes=(value.dtype, *origin.changes)))
        elif isinstance(value, ir.Register) and isinstance(value.source, ir.Access):
            load = store.loaded_at(origin.moment.back_at(value.source), list(map(origin.bind, value.ys)))
            flows += [
                replace(flow, given=origin.given & flow.given, changes=(*flow.changes, *origin.changes))
                for flow in _flows_out_of(load, name, hops)
            ]
        elif earlier := _one_step_back(origin):
            pending += [each for each in reversed(earlier) if each.given is not FALSE]
        else:
            flows.append(Flow(origin.given, is_opaque=True))
    return [flow for flow in flows if flow.given is not FALSE]


def _one_step_back(origin: _Origin) -> list[_Origin]:
    """The cases of where the value was before; none if it is computed."""
    moment, given = origin.moment, origin.given
    match origin.value:
        case ir.Converted(operand, change) | ir.Applied(change, (operand,)):
            return [origin._replace(value=operand, changes=(change, *origin.changes))]
        case ir.Selected(condition, operands):
            test = origin.bind(condition)
            return [origin._replace(value=v, given=given & t) for v, t in zip(operands, (test, ~test))]
        case ir.Register(ir.Assign() | ir.Shuffle() as source, ys):
            moment = moment.back_at(source)
            if isinstance(source, ir.Shuffle):
                thread = moment.binding(source_thread(source, moment.model.program.wave_size))
                moment = replace(moment, thread=thread)
            return [origin._replace(value=source.value, moment=moment, ys=list(map(origin.bind, ys)))]
        case ir.Register(ir.Carried() as tile, ys) if origin.rounds_back < MAX_ROUNDS_BACK:
            loop, following = moment.model.carriers[tile]
            done, before = moment.counters.get(loop.counter, as_expr(loop.count)), moment.back_at(loop)
            last = replace(before, counters=before.counters | {loop.counter: done - 1})
            origin = origin._replace(ys=list(map(origin.bind, ys)), rounds_back=origin.rounds_back + 1)
            return [
                origin._replace(value=tile.initial, moment=before, given=given & ~at_least(done, 1)),
                origin._replace(value=following, moment=last, given=given & at_least(done, 1)),
            ]
    return []


def _flows_out_of(load: Element, name: str, hops: int) -> Iterator[Flow]:
    is_defined = FALSE if load.access.does_nothing else load.is_issued
    yield Flow(~is_defined)
    if not load.access.buffer.is_lds:
        yield Flow(is_defined, load=load)
        return
    yield Flow(is_defined & ~load.takes_effect, constant=0, changes=(load.access.buffer.dtype,))
    for access in load.model.retyped_stores(load.access.buffer):
        writer = Element.any(load.model, access, f"{name}{hops}", load.block)
        link = load.takes_effect & writer.takes_effect & writer.overlaps(load) & writer.precedes(load)
        yield Flow(link, (writer,), earlier_stores(load, f"{name}{hops}b", after=writer), is_opaque=True)
    for access in load.model.stores_to(load.access.buffer):
        writer = Element.any(load.model, access, f"{name}{hops}", load.block)
        link = load.takes_effect & writer.takes_effect & same_cell(writer, load) & writer.precedes(load)
        if link is not FALSE:
            between = earlier_stores(load, f"{name}{hops}b", after=writer)
            for flow in flows_into(writer, name, hops + 1):
                yield replace(
                    flow,
                    given=link & flow.given,
                    writers=(writer, *flow.writers),
                    unless=between + flow.unless,
                )


def earlier_stores(load: Element, name: str, after: Element | None = None) -> tuple[Exists, ...]:
    """For each store to the load's LDS: that it wrote the load's cell before it, and after `after`."""
    found = []
    accesses = load.model.accesses
    for access in load.model.stores_to(load.access.buffer):
        store = Element.any(load.model, access, f"{name}{accesses.index(access)}", load.block)
        order = store.precedes(load) & (TRUE if after is None else after.precedes(store))
        if order is FALSE:
            continue
        # The latest such store is in the load's round, or in the one before if it stands later in the source.
        shared = [counter for counter in store.counters if counter in load.counters]
        rounds = {counter: load.counters[counter] for counter in shared}
        if shared and accesses.index(access) > accesses.index(load.access):
            rounds[shared[-1]] -= 1
        lasts = {variable.symbol.expr: variable.length - 1 for variable in store.variables}
        likely = [
            (store.thread, load.thread),
            *((own, lasts.get(own, own)) for own in store.counters.values()),
        ]
        guesses = [rounds]
        # Buffers that take turns are filled a round ahead. Programs of format 1 keep their one guess.
        if (
            shared
            and not load.model.program.assumes_every_view
            and _take_turns(access, load.access, shared[-1])
        ):
            guesses = [rounds | {shared[-1]: load.counters[shared[-1]] - back} for back in range(3)]
        for guess in guesses:
            assumed = [*store.twin_of(load), *((store.counters[c], guess[c]) for c in shared)]
            exists = store.exists(order, load.address, likely, assumed)
            if meet_by_index(load.model, access, load.access):
                exists = by_index(exists, store.takes_effect & same_cell(store, load) & order, load)
            found.append(exists)
    return tuple(exists for exists in found if exists.condition is not FALSE)


def _take_turns(store: ir.Access, load: ir.Access, counter: Symbol) -> bool:
    places = [(access.pointer, *access.origin) for access in (store, load)]
    return counter in symbols_in(places[0]) and places[0] != places[1]


def later_stores(element: Element, name: str) -> tuple[Exists, ...]:
    """For each store to the element's buffer: that it surely overwrites the element."""
    found = []
    for number, access in enumerate(element.model.stores_to(element.access.buffer)):
        later = Element.any(element.model, access, f"{name}{number}", element.block)
        if access.op == "store" and (order := element.precedes(later)) is not FALSE:
            exists = later.exists(
                order, element.address, [(later.thread, element.thread)], later.twin_of(element)
            )
            # Within one access, the guess would be the element itself.
            found.append(replace(exists, recipe=None) if access is element.access else exists)
    return tuple(exists for exists in found if exists.condition is not FALSE)


def same_value(first: Flow, second: Flow) -> Condition:
    """Whether two flows that are followed give one value."""
    both_zero = first.is_zero & second.is_zero
    if first.changes != second.changes:
        return FALSE if first.functions or second.functions else both_zero
    if first.load and second.load:
        return same_element(first.load, second.load)
    return TRUE if first.constant is not None and first.constant == second.constant else both_zero


def is_compared_exactly(first: Flow, second: Flow) -> bool:
    """Whether `same_value` is necessary. Conversions may be exact, and a buffer may be written only later."""
    loads = [flow.load for flow in (first, second) if flow.load]
    differ_in_types = first.changes != second.changes and first.functions == second.functions
    return not differ_in_types and not any(load.model.stores_to(load.access.buffer) for load in loads)


def same_element(a: Element, b: Element) -> Condition:
    """Whether two loads that are made give one value. In LDS this rests on no store racing with them."""
    buffer = a.access.buffer
    same_place = equal(a.address, b.address) & (buffer == b.access.buffer)
    if buffer.is_lds:
        same_place &= all_of(map(equal, (*a.block, a.phase), (*b.block, b.phase))) & ~equal(
            a.thread, b.thread
        )
    elif a.model.stores_to(buffer):
        same_place = FALSE
    shared, agree = agreeing(a.takes_effect, b.takes_effect, same_place)
    return ~shared | agree


def computed_alike(a: Element, b: Element) -> Condition | None:
    """Whether two stores apply the same functions to the same loaded values; None if that is not followed."""
    first, second = _computation(a), _computation(b)
    if first is None or second is None:
        return None
    if first[0] != second[0]:
        return FALSE
    return all_of(x.is_issued & y.is_issued & same_element(x, y) for x, y in zip(first[1], second[1]))


def _computation(store: Element) -> tuple[list[Any], list[Element]] | None:
    """The steps that make the stored value, each naming its operands by number, and the loads among them."""
    assert store.access.value is not None
    steps: list[Any] = []
    loads: list[Element] = []
    numbers = {part: number for number, part in enumerate(ir.parts_of(store.access.value))}
    bind = _Origin(store.access.value, store, store.ys).bind
    for part in numbers:
        match part:
            case ir.Register(ir.Access() as load, ys):
                loads.append(store.loaded_at(store.back_at(load), list(map(bind, ys))))
                what: Any = load.buffer.dtype
            case ir.Constant(what, dtype) | ir.Computed(what, _, dtype):
                what = what, dtype
            case ir.Converted(_, what):
                pass
            case ir.Applied(function, _):
                what = id(function)
            case _:
                return None
        steps.append((what, [numbers[operand] for operand in ir.operands_of(part)]))
    return steps, loads
