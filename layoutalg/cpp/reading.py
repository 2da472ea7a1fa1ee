"""What comes of reading one layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from layoutalg.cpp.errors import CppError, Place, Rejected
from layoutalg.expr.conditions import Condition
from layoutalg.expr.terms import Symbol
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution

Layout = TensorDescriptor | TileDistribution


class Note(NamedTuple):
    text: str
    place: Place | None = None
    condition: Condition | None = None  # the model follows C++ only where this holds


@dataclass(frozen=True)
class Reading:
    """A layout, or the error that stands in its place."""

    name: str
    place: Place
    layout: Layout | None = None
    error: CppError | None = None
    trail: tuple[Note, ...] = ()  # the divisions on the way: remainders dropped and signs relied on
    notes: tuple[Note, ...] = ()
    is_intermediate: bool = False  # a later layout of the same text is built from it
    minimums: tuple[Symbol, ...] = ()  # the run-time values that decided a branch on the way
    case: tuple[tuple[str, int], ...] = ()  # run-time values for which some branch goes the other way

    @property
    def is_unreadable(self) -> bool:
        """Whether nothing was learnt. That CK rejects the sizes is a result, and does not count."""
        return self.error is not None and not isinstance(self.error, Rejected)

    def require(self) -> Layout:
        """The layout, under the conditions on which C++'s arithmetic is that of the model."""
        if self.layout is None:
            raise self.error or CppError(f"{self.name} is not a layout")
        conditions = [note.condition for note in self.trail if note.condition is not None]
        return self.layout.assuming(*conditions) if conditions else self.layout


def distinct_cases(readings: Sequence[Reading]) -> list[Reading]:
    """Without the cases of negative values, and those whose layout is the usual one again."""
    usual = [each.layout for each in readings if not each.case]
    return [
        each
        for each in readings
        if not each.case or (all(value == 0 for _, value in each.case) and each.layout not in usual)
    ]
