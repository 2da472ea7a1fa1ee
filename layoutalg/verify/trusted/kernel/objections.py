"""What stands between an exact execution and a proof."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from layoutalg.text import tuple_text
from layoutalg.verify.trusted.kernel.cells import Event
from layoutalg.verify.trusted.kernel.reals import UNSET, Reals, Term


class Objection(NamedTuple):
    name: str  # of the requirement
    lines: tuple[str, ...]
    is_fault: bool = True  # else it is only not shown to be right
    indices: tuple[tuple[int, ...], ...] = ()


class Objections:
    """The first for each requirement. `differ` may show that two values do; a proof never rests on it."""

    def __init__(self, differ: Callable[[Reals, Term, Term], bool] = lambda *_: False) -> None:
        self.found: dict[str, Objection] = {}
        self._differ = differ

    def is_refuted(self, name: str) -> bool:
        return name in self.found and self.found[name].is_fault

    def add(self, objection: Objection) -> None:
        if objection.name not in self.found or objection.is_fault > self.found[objection.name].is_fault:
            self.found[objection.name] = objection

    def differ(self, reals: Reals, a: Term, b: Term) -> bool:
        return a is UNSET or b is UNSET or self._differ(reals, a, b)

    def race(
        self, reals: Reals, first: Event, second: Event, address: int, values: tuple[Term, Term] | None
    ) -> None:
        name = "lds_race_free" if second.access.buffer.is_lds else "race_free"
        if self.is_refuted(name):
            return
        kinds = ["read" if event.access.op == "load" else "write" for event in (second, first)]
        cause = "no barrier orders these threads"
        if first.block != second.block:
            cause = "nothing orders different blocks"
        elif first.access.is_async:
            cause = (
                "the asynchronous copy may be unfinished. It needs a wait, and for other threads a barrier"
            )
        is_fault = values is None or self.differ(reals, *values)
        sentence = f"A {'-after-'.join(kinds)} race: {cause}." if is_fault else "Their values may differ."
        is_one_type = first.access.buffer == second.access.buffer
        lines = describe(first, address if is_one_type else None), describe(second, address), sentence
        self.add(Objection(name, lines, is_fault))


def describe(event: Event, address: int | None) -> str:
    access, (x, y, z) = event.access, event.block
    block = tuple_text((x, y, z) if z else (x, y)) if y or z else x
    rounds = "".join(f", round {value}" for _, value in event.counters)
    where = (
        f"{access.buffer.name}[{address}]" if address is not None else f"those bytes as {access.buffer.dtype}"
    )
    return f"block {block}, thread {event.thread}{rounds} {access.op}s {where} at {access.place}"
