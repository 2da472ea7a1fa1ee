"""Where a stored element comes from: back through registers and LDS to a global load or a constant."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, equal
from layoutalg.program.ir import Access, Applied, Constant, Converted, Program, Register, Value, fold
from layoutalg.verify.trusted.claims import Exists
from layoutalg.verify.trusted.kernel.elements import Element
from layoutalg.verify.trusted.kernel.swizzles import by_index, meet_by_index, same_cell
from layoutalg.verify.trusted.properties import agreeing

MAX_LDS_HOPS = 4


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


def stores_to(program: Program, access: Access) -> list[Access]:
    return [other for other in program.accesses() if other.op != "load" and other.buffer == access.buffer]


def flows_into(store: Element, name: str, hops: int = 0) -> list[Flow]:
    value: Value | None = store.access.value
    changes: list[Any] = []
    while isinstance(value, Converted) or (isinstance(value, Applied) and len(value.operands) == 1):
        changes.insert(0, value.dtype if isinstance(value, Converted) else value.function)
        value = value.operand if isinstance(value, Converted) else value.operands[0]
    if store.access.op == "update" or hops > MAX_LDS_HOPS or not isinstance(value, Constant | Register):
        return [Flow(is_opaque=True)]
    if isinstance(value, Constant):
        return [Flow(constant=value.value, changes=(value.dtype, *changes))]
    found = _flows_out_of(store.source_of(value), name, hops)
    return [replace(flow, changes=(*flow.changes, *changes)) for flow in found if flow.given is not FALSE]


def _flows_out_of(load: Element, name: str, hops: int) -> Iterator[Flow]:
    is_defined = FALSE if load.access.does_nothing else load.is_issued
    yield Flow(~is_defined)
    if not load.access.buffer.is_lds:
        yield Flow(is_defined, load=load)
        return
    yield Flow(is_defined & ~load.takes_effect, constant=0, changes=(load.access.buffer.dtype,))
    for access in stores_to(load.program, load.access):
        writer = Element.of(load.program, access, f"{name}{hops}", load.block)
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
    accesses = load.program.accesses()
    for access in stores_to(load.program, load.access):
        store = Element.of(load.program, access, f"{name}{accesses.index(access)}", load.block)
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
        assumed = [*store.twin_of(load), *((store.counters[counter], rounds[counter]) for counter in shared)]
        exists = store.exists(order, load.address, likely, assumed)
        if meet_by_index(load.program, access, load.access):
            exists = by_index(exists, store.takes_effect & same_cell(store, load) & order, load)
        found.append(exists)
    return tuple(exists for exists in found if exists.condition is not FALSE)


def later_stores(element: Element, name: str) -> tuple[Exists, ...]:
    """For each store to the element's buffer: that it surely overwrites the element."""
    found = []
    for number, access in enumerate(stores_to(element.program, element.access)):
        later = Element.of(element.program, access, f"{name}{number}", element.block)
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


def same_element(a: Element, b: Element) -> Condition:
    """Whether two loads that are made give one value. In LDS this rests on no store racing with them."""
    buffer = a.access.buffer
    same_place = equal(a.address, b.address) & (buffer == b.access.buffer)
    if buffer.is_lds:
        same_place &= all_of(map(equal, (*a.block, a.phase), (*b.block, b.phase))) & ~equal(
            a.thread, b.thread
        )
    elif stores_to(a.program, a.access):
        same_place = FALSE
    shared, agree = agreeing(a.takes_effect, b.takes_effect, same_place)
    return ~shared | agree


def computed_alike(a: Element, b: Element) -> Condition:
    """Whether two stores apply the same functions to the same loaded values."""
    (steps_a, loads_a), (steps_b, loads_b) = _computation(a), _computation(b)
    if steps_a != steps_b:
        return FALSE
    return all_of(x.is_issued & y.is_issued & same_element(x, y) for x, y in zip(loads_a, loads_b))


def _computation(store: Element) -> tuple[list[Any], list[Element]]:
    """The steps that make the stored value, each naming its operands by number, and the loads among them."""
    steps: list[Any] = []
    loads: list[Element] = []

    def number(value: Value, operands: list[int]) -> int:
        if isinstance(value, Register):
            loads.append(store.source_of(value))
            steps.append(loads[-1].access.buffer.dtype)
        elif isinstance(value, Constant):
            steps.append((value.value, value.dtype))
        else:
            assert isinstance(value, Converted | Applied)
            steps.append((value.dtype if isinstance(value, Converted) else id(value.function), operands))
        return len(steps)

    assert store.access.value is not None
    fold(store.access.value, number)
    return steps, loads
