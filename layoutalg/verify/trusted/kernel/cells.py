"""Memory in an exact execution. Each cell remembers who used it, so one order of threads stands for all."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of
from layoutalg.program.meaning import Counters
from layoutalg.verify.trusted.kernel.reals import UNSET, Reals, Term, is_same

_RETYPED = Term(None, doubt="it is read from LDS as another type than was written")


@dataclass(slots=True, eq=False)
class Event:
    """One thread's part of an access."""

    access: ir.Access
    block: tuple[int, ...]
    thread: int
    counters: Counters
    start: int  # the barriers before it
    end: float  # and before it is finished: infinite until an asynchronous vector is waited for

    def precedes(self, later: Event) -> bool:
        in_thread = self.thread == later.thread and (self.end < math.inf or later.access.is_async)
        return self.block == later.block and (in_thread or self.end < later.start)


@dataclass(slots=True, eq=False)
class Cell:
    """As many bits as the narrowest type of its buffer has. The stores are those not surely overwritten."""

    value: Term | None = None
    dtype: str = ""
    stores: list[tuple[Event, Term]] = field(default_factory=list)
    loads: list[Event] = field(default_factory=list)
    updates: list[Event] = field(default_factory=list)


# Two unordered events, the later one's address, and if both are stores of one type, their values.
Meeting = Callable[[Event, Event, int, tuple[Term, Term] | None], None]


class Memory:
    """An argument, or one block's part of an LDS allocation."""

    def __init__(
        self, accesses: list[ir.Access], initial: Callable[[int], Term], reals: Reals, meet: Meeting
    ) -> None:
        self._initial, self._reals, self._meet = initial, reals, meet
        self._cell_bits = min(bits_of(access.buffer.dtype) for access in accesses)
        self._spans = {access: bits_of(access.buffer.dtype) // self._cell_bits for access in accesses}
        self._is_input = all(access.op == "load" and not access.buffer.is_lds for access in accesses)
        self._is_read = any(access.op != "store" or access.buffer.is_lds for access in accesses)
        self.cells: dict[int, Cell] = {}

    def _cells(self, event: Event, address: int) -> list[Cell]:
        span = self._spans[event.access]
        places = range(address * span, (address + 1) * span)
        return [self.cells.get(place) or self.cells.setdefault(place, Cell()) for place in places]

    def _value(self, cells: list[Cell], event: Event, address: int) -> Term | None:
        if any(cell.value is None for cell in cells):
            return None if event.access.buffer.is_lds else self._initial(address)
        return cells[0].value if all(cell.dtype == event.access.buffer.dtype for cell in cells) else _RETYPED

    def _require_after(self, earlier: list[Event], event: Event, address: int) -> None:
        for other in earlier:
            if not other.precedes(event):
                self._meet(other, event, address, None)

    def load(self, event: Event, address: int) -> Term | None:
        """None if it is LDS that nothing has written."""
        if self._is_input:
            return self._initial(address)
        cells = self._cells(event, address)
        for cell in cells:
            self._require_after([store for store, _ in cell.stores] + cell.updates, event, address)
            cell.loads = _with(cell.loads, event)
        return self._value(cells, event, address)

    def update(self, event: Event, address: int, term: Term) -> Term | None:
        """Returns what was there."""
        cells, dtype = self._cells(event, address), event.access.buffer.dtype
        before = self._value(cells, event, address)
        total = self._reals.converted(self._reals.checked("add", [before or UNSET, term]), dtype)
        for cell in cells:
            retyped = [other for other in cell.updates if other.access.buffer.dtype != dtype]
            self._require_after([store for store, _ in cell.stores] + cell.loads + retyped, event, address)
            cell.value, cell.dtype, cell.updates = total, dtype, _with(cell.updates, event)
        return before

    def store(self, event: Event, address: int, term: Term) -> None:
        for cell in self._cells(event, address):
            self._require_after(cell.loads + cell.updates, event, address)
            cell.stores = [(other, held) for other, held in cell.stores if not other.precedes(event)]
            cell.stores.append((event, term))
            cell.value, cell.dtype = term, event.access.buffer.dtype
            if self._is_read:
                self._require_one_value(cell, address)

    def _require_one_value(self, cell: Cell, address: int) -> None:
        last, term = cell.stores[-1]
        for other, held in cell.stores[:-1]:
            if other.access.buffer != last.access.buffer:
                self._meet(other, last, address, None)
            elif not is_same(held, term):
                self._meet(other, last, address, (held, term))

    def finish(self) -> None:
        """Where nothing reads, only the stores that stay must agree."""
        for address, cell in self.cells.items() if not self._is_read else ():
            self._require_one_value(cell, address)


def _with(events: list[Event], event: Event) -> list[Event]:
    """Enough of them that whatever is unordered with one of all is unordered with one that is kept.

    Two ordinary events that are unordered with this one are of an earlier block, or of two other threads
    since the last barrier. Nothing that follows both can miss this one.
    """
    kept = [other for other in events if not other.precedes(event)]
    is_covered = not event.access.is_async and sum(not other.access.is_async for other in kept) >= 2
    return kept if is_covered else [*kept, event]
