"""What a run finds wrong, and where in the source it was."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from layoutalg.files import shown_path
from layoutalg.place import Place
from layoutalg.text import counted, printable

Kind = Literal["race", "out_of_bounds", "uninitialised", "barrier", "undefined"]
Places = tuple[Place, ...]
# What an assumption about the hardware could change, if it were wrong. CK's kernels need those relied on.
Reach = Literal["nothing", "values", "accesses", "relied on"]
MAX_FAULTS = 100


@dataclass
class Fault:
    """The first time that something went wrong at one place. `places` are the calls that led there."""

    kind: Kind
    summary: str
    steps: tuple[tuple[str, Places], ...] = field(repr=False)  # what happened and where, the fault last
    count: int = 0  # of the threads that met it, each time that they did
    is_in_lds: bool = False  # of a race
    overrun: str | None = None  # the buffer whose end an access is past

    @property
    def places(self) -> Places:
        """The innermost last."""
        return self.steps[-1][1]

    def __str__(self) -> str:
        lines = [f"{self.kind.replace('_', ' ')}: {self.summary}"]
        earlier: Places = ()
        for what, places in self.steps:
            lines += [f"  {what}", *(f"    {line}" for line in described(places, earlier))]
            earlier = places
        lines += [f"  {counted(self.count, 'time')} in all"] * (self.count > 1)
        return "\n".join(printable(line, 1000) for line in lines)


def described(places: Places, earlier: Places = ()) -> list[str]:
    """The innermost place first, leaving out the callers that `earlier` has shown."""
    shared = next(
        (n for n, (a, b) in enumerate(zip(places, earlier)) if a != b), min(len(places), len(earlier))
    )
    shown = places[min(shared, len(places) - 1) :][::-1]
    return [
        f"{'from' if n else 'at'} {shown_path(place.file)}:{place.line}" for n, place in enumerate(shown)
    ] or ["at a line that the compiler did not record"]


class FaultLog:
    def __init__(self, is_shown: Callable[[str], bool]) -> None:
        """`is_shown` says which files are worth naming."""
        self._is_shown = is_shown
        self.faults: dict[object, Fault] = {}
        self.assumptions: dict[str, Reach] = {}

    def places(self, lines: Sequence[Place]) -> Places:
        shown = [line for line in lines if self._is_shown(line.file) and line.line]
        return tuple(dict.fromkeys(shown))

    def add(self, key: object, count: int, fault: Fault) -> None:
        if key not in self.faults:
            # The first of each kind is always kept, so that no kind can be crowded out.
            if len(self.faults) >= MAX_FAULTS and any(f.kind == fault.kind for f in self.faults.values()):
                return
            self.faults[key] = fault
        self.faults[key].count += count

    @property
    def total(self) -> int:
        return sum(fault.count for fault in self.faults.values())

    def assume(self, text: str, reach: Reach = "values") -> None:
        self.assumptions[text] = reach
