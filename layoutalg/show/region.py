"""Which part of a layout is drawn, and at which sizes."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import Sized
from layoutalg.expr.budget import LONG, Budget, Exhausted
from layoutalg.expr.conditions import Condition, at_least
from layoutalg.expr.models import find_sizes, preferred_sizes
from layoutalg.expr.sizes import as_integers
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.tables import digits
from layoutalg.show.blocks import Cell, Grid, Style, assigned, short_number

Index = tuple[int, ...]
Span = tuple[int, int]  # begin and end
SizedT = TypeVar("SizedT", bound=Sized)


@dataclass(frozen=True)
class Options:
    thread: int | None = None
    element: Index | None = None
    counterexample: tuple[Index, ...] = ()
    sizes: Mapping[str, int] = field(default_factory=dict)
    op: str = "load"
    target: str = "gfx942"
    dialect: str = "2024"
    cells: int = 4096  # the most in one grid; it is lowered until the output is small enough

    @property
    def cells_of_each(self) -> int:
        """For a grid that is one of several in a picture."""
        return min(self.cells, 1024)

    @property
    def mark_meaning(self) -> str:
        return "the chosen element" if self.element is not None else "the counterexample"

    def marks_within(self, names: Sequence[str], lengths: Sequence[int]) -> tuple[Index, ...]:
        """A counterexample may lie past the lengths; an element that the user chose may not."""
        if self.element is None:
            return self.counterexample
        index = as_integers(self.element, f"element, one index for each of ({', '.join(names)}),", len(names))
        if not is_inside(index, lengths):
            raise LayoutError(f"element {index} is outside the lengths {tuple(lengths)}")
        return (index,)


class Region:
    """A grid's indices: the last dimension runs across, and the others, in row-major order, down."""

    def __init__(
        self, spans: Sequence[Span], focus: Sequence[Index], cells: int, part: tuple[int, int]
    ) -> None:
        """Everything if it has at most `cells` cells; else about `part` rows and columns, around `focus`."""
        self.spans = spans
        *leading, last = spans or [(0, 1)]
        lengths = [end - begin for begin, end in leading]
        row_count, column_count = math.prod(lengths), last[1] - last[0]
        across = column_count
        if row_count * column_count > cells:
            cells = min(cells, math.prod(part))
            across = min(across, max(min(part[1], 2 * math.isqrt(cells)), cells // row_count))
        rows = [flattened([at - begin for at, (begin, _) in zip(index, leading)], lengths) for index in focus]
        self.rows = [
            None if row is None else tuple(begin + d for (begin, _), d in zip(leading, digits(row, lengths)))
            for row in _positions((0, row_count), rows, cells // across)
        ]
        self.columns = _positions(last, [index[-1] for index in focus if index], across)
        self.places = {
            (r, c): (*row, column)[: len(spans)]
            for (r, row), (c, column) in itertools.product(enumerate(self.rows), enumerate(self.columns))
            if row is not None and column is not None
        }
        self.is_whole = len(self.places) == row_count * column_count

    @property
    def indices(self) -> list[Index]:
        return list(self.places.values())

    def grid(
        self,
        title: str,
        names: Sequence[str],
        cell: Callable[[Index], Cell | None],
        legend: Iterable[tuple[Style, str]],
    ) -> Grid:
        """Legend entries that no cell looks like are left out."""
        cells = {place: made for place, index in self.places.items() if (made := cell(index))}
        styles = {cell.style for cell in cells.values()}
        if not self.is_whole:
            shown = [sum(position is not None for position in axis) for axis in (self.rows, self.columns)]
            whole = " x ".join(str(end - begin) for begin, end in self.spans)
            title += f" (a {shown[0]} x {shown[1]} part of {whole})"
        return Grid(
            title,
            ",".join(names[:-1]),
            "".join(names[-1:]),
            [None if row is None else ",".join(map(short_number, row)) for row in self.rows],
            [None if column is None else short_number(column) for column in self.columns],
            cells,
            [(sample, text) for sample, text in legend if any(_resembles(sample, style) for style in styles)],
        )


def _resembles(sample: Style, style: Style) -> bool:
    for border in ("marked", "outlined", "framed"):
        if getattr(sample, border):
            return bool(getattr(style, border))
    return (sample.colour, sample.texture) == (style.colour, style.texture)


def flattened(index: Sequence[int], lengths: Sequence[int]) -> int:
    flat = 0
    for value, length in zip(index, lengths):
        flat = flat * length + value
    return flat


def _positions(span: Span, focus: Sequence[int], count: int) -> list[int | None]:
    """About `count` positions from the start, or else around each focus, with None where some are skipped."""
    begin, end = span
    chosen = set(range(begin, min(end, begin + count)))
    if not chosen.issuperset(focus):
        each = max(count // len(set(focus)), 1)
        grain = 8 if each >= 16 else 1
        starts = [
            max(min((point - each // 2 + grain - 1) // grain * grain, end - each), begin) for point in focus
        ]
        chosen = {position for start in starts for position in range(start, start + each)}
    positions: list[int | None] = []
    for position in sorted(chosen):
        positions += [None] * (position > begin and position - 1 not in chosen) + [position]
    return positions + [None] * (end - 1 not in chosen)


def spans_with(lengths: Sequence[int], marks: Sequence[Index]) -> list[Span]:
    """The lengths, stretched to take in marks that lie outside them."""
    return [
        (min(0, *values), max(n - 1, *values) + 1) for n, *values in zip(lengths, [0] * len(lengths), *marks)
    ]


def is_inside(index: Index, lengths: Sequence[int]) -> bool:
    return all(0 <= value < length for value, length in zip(index, lengths))


def evaluate(layout: TensorAdaptor, indices: Sequence[Index]) -> dict[Index, tuple[Index, bool]]:
    """The bottom index of each top index, and whether it is unmasked, in exact integers."""
    walk = layout.walk([np.array(values, dtype=object) for values in zip(*indices)])
    unmasked, *bottom = (np.broadcast_to(v, len(indices)).tolist() for v in (walk.unmasked, *walk.bottom))
    return {index: (tuple(int(b[n]) for b in bottom), bool(unmasked[n])) for n, index in enumerate(indices)}


def at_sample_sizes(
    subject: SizedT, needs: Sequence[Condition], options: Options
) -> tuple[SizedT | None, str]:
    """The subject with every size known, or None if no sizes were found; and words that say which."""
    symbols = subject.size_symbols
    given = {name: value for name, value in options.sizes.items() if name in symbols}
    if not symbols:
        return subject, ""
    filled = subject.subs(given)  # refuses sizes that break an assumption, naming it
    if len(given) == len(symbols):
        return filled, f" at {assigned(list(given), list(given.values()))}"
    values = {symbols[name]: value for name, value in given.items()}
    free = [symbol for name, symbol in symbols.items() if name not in given]
    facts = [fact.substitute(values) for fact in (*subject.assumptions, *needs)]
    roomy = [at_least(symbol.expr, 3 if (symbol.minimum or 0) > 0 else 2) for symbol in free]
    with suppress(Exhausted):
        if not isinstance(found := find_sizes(free, facts, budget := Budget(units=LONG)), str):
            values |= preferred_sizes(found, facts, roomy, budget)
            sizes = {name: values[symbol] for name, symbol in symbols.items()}
            return subject.subs(sizes), f" at the sample sizes {assigned(list(sizes), list(sizes.values()))}"
    return None, "No sizes were found at which to draw this; give some with sizes= or -D."
