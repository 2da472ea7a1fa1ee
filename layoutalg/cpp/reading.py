"""What comes of reading one layout."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from layoutalg.cpp.errors import CppError, Rejected
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, Condition
from layoutalg.expr.sizes import Runtime, Size
from layoutalg.expr.terms import Expr, Symbol, as_expr
from layoutalg.layout.adaptor import Step
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.layout.transforms import Embed, Offset, Unmerge
from layoutalg.place import Place
from layoutalg.program.window import TileWindow

Layout = TensorDescriptor | TileDistribution | TileWindow
INHERITED = "inherited, and checked only if --function names them or their struct"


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
    branches: Condition = TRUE  # those that compiled code took on the way; the layout assumes them
    is_below_defaults: bool = False  # one of them needs a run-time value below its default minimum
    is_case: bool = False  # it is one side of a branch, and its name says which
    provisos: tuple[str, ...] = ()  # assumptions that are no condition on the sizes
    fitting: tuple[tuple[Expr, int], ...] = ()  # each is taken to fit a signed integer of that many bits
    sources: tuple[Place | None, ...] = ()  # of each step of a descriptor, or of a distribution's encoding
    compiler: str = ""  # that it comes from
    unconfirmed: str = ""  # why it comes from none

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


def alias_taken(parameter: str, alias: str) -> str:
    return f"the template parameter {parameter} is taken to be this file's {alias.removeprefix('::')}"


def distribution_of(encoding: TileDistributionEncoding) -> TileDistribution:
    try:
        return make_static_tile_distribution(encoding)
    except LayoutError as error:
        if 0 in encoding.p_lengths:  # a fault of the sizes, such as a division that came out as 0
            raise Rejected(str(error)) from None
        raise


def base_of(steps: Sequence[Step]) -> Embed | Unmerge | None:
    """The transform that lies on memory, if the steps start as make_naive_tensor_descriptor's do."""
    has_offset = isinstance(steps[0].transform, Offset)
    transform, lower, _ = steps[has_offset] if len(steps) > has_offset else steps[0]
    is_on_memory = steps[0].lower == (0,) and lower == (int(has_offset),)
    return transform if is_on_memory and isinstance(transform, Embed | Unmerge) else None


def at_run_time(size: Size) -> Size:
    known = as_expr(size).constant
    return size if known is None else Runtime(known)


def numbered(readings: list[Reading]) -> list[Reading]:
    """Tell apart the readings that share a name."""
    seen: Counter[str] = Counter()
    named = []
    for reading in readings:
        seen[reading.name] += 1
        count = seen[reading.name]
        named.append(reading if count == 1 else replace(reading, name=f"{reading.name}#{count}"))
    return named


def distinct_cases(readings: Sequence[Reading]) -> list[Reading]:
    """Without the cases of negative values, and those whose layout is the usual one again."""

    def is_negative(reading: Reading) -> bool:
        return any(value < 0 for _, value in reading.case) or any(s.minimum is None for s in reading.minimums)

    usual = [each.layout for each in readings if not each.case and not each.is_below_defaults]
    return [
        each
        for each in readings
        if not (each.case or each.is_below_defaults) or not (is_negative(each) or each.layout in usual)
    ]
