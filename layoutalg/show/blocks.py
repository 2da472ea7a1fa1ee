"""What a picture is made of. The subjects build these blocks; SVG, HTML and the terminal each draw them."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from layoutalg.layout.adaptor import Step, TensorAdaptor, Walk
from layoutalg.layout.transforms import PassThrough
from layoutalg.text import printable

# Okabe and Ito's colours, ordered so that neighbours differ under colour blindness too.
ORANGE, SKY, GREEN, PURPLE = "#e69f00", "#56b4e9", "#009e73", "#cc79a7"
YELLOW, BLUE, VERMILLION, GREY = "#f0e442", "#0072b2", "#d55e00", "#999999"
VIOLET = "#8f6bd8"  # stands in for vermillion, which is kept for faults
PALETTE = (SKY, ORANGE, VIOLET, GREEN, BLUE, PURPLE, YELLOW, GREY)
LABEL_COLOURS = {"proved": GREEN, "REFUTED": VERMILLION, "UNKNOWN": YELLOW}


class Style(NamedTuple):
    colour: str = GREY
    strength: float = 0.35  # the opacity, so that one colour suits light and dark pages
    texture: Literal["", "hatch", "cross"] = ""
    outlined: bool = False  # the chosen thread
    framed: bool = False  # the window
    marked: bool = False  # a chosen element or a counterexample


FAINT = Style(GREY, 0.08)
MASKED = Style(GREY, 0.08, "hatch")
FAULTY = Style(VERMILLION, 0.4, "cross")
OUTLINED = Style(GREY, 0.08, outlined=True)
FRAMED = Style(GREY, 0.08, framed=True)
MARKED = Style(GREY, 0.08, marked=True)


class Cell(NamedTuple):
    words: tuple[str, ...]
    hover: str
    style: Style
    run: Hashable = None  # neighbours with the same run share one box and the first one's words
    thread: int | None = None  # the cells of one thread light up together


class Box(NamedTuple):
    row: int
    column: int
    height: int
    width: int


@dataclass(frozen=True)
class Grid:
    """A label of None stands for rows or columns left out, and an empty one continues the row above."""

    title: str
    row_axis: str
    column_axis: str
    row_labels: Sequence[str | None]
    column_labels: Sequence[str | None]
    cells: Mapping[tuple[int, int], Cell]
    legend: Sequence[tuple[Style, str]] = ()
    narrowest: int = 8  # the least width of a cell in SVG

    def boxes(self, rows: range, columns: range) -> list[Box]:
        """The cells in one part of the grid, with each run joined along its row or else its column."""
        boxes, joined = [], set()
        for row in rows:
            for column in columns:
                if (row, column) in joined or (cell := self.cells.get((row, column))) is None:
                    continue
                width = self._reach(cell, [(row, c) for c in range(column + 1, columns.stop)])
                height = (
                    1 if width > 1 else self._reach(cell, [(r, column) for r in range(row + 1, rows.stop)])
                )
                joined |= {(row + down, column + across) for down in range(height) for across in range(width)}
                boxes.append(Box(row, column, height, width))
        return boxes

    def all_boxes(self) -> list[Box]:
        return self.boxes(range(len(self.row_labels)), range(len(self.column_labels)))

    def _reach(self, first: Cell, following: Sequence[tuple[int, int]]) -> int:
        for count, place in enumerate(following, start=1):
            if first.run is None or place not in self.cells or self.cells[place].run != first.run:
                return count
        return len(following) + 1


@dataclass(frozen=True)
class Graph:
    """A transform graph, with the values of some indices on their way down."""

    layout: TensorAdaptor
    walks: Sequence[Walk] = ()
    faulty_dimensions: frozenset[int] = frozenset()

    def is_plain(self, step: Step) -> bool:
        """Whether a step only hands a dimension on, and no fault begins there."""
        is_faulty = {dim in self.faulty_dimensions for dim in (*step.lower, *step.upper)}
        return isinstance(step.transform, PassThrough) and len(is_faulty) == 1


@dataclass(frozen=True)
class Overview:
    """Where a window's spans lie in a tensor of two dimensions."""

    names: Sequence[str]
    lengths: Sequence[int]
    spans: Sequence[tuple[int, int]]


class Line(NamedTuple):
    text: str
    label: str = ""  # comes before the text, and is coloured if it is a status


@dataclass(frozen=True)
class Text:
    lines: Sequence[Line]
    is_heading: bool = False


Block = Text | Grid | Graph | Overview
_MOST_LINES = 200
_LONGEST_LINE = 600


def heading(text: str) -> Text:
    return Text([Line(printable(text, _LONGEST_LINE))], is_heading=True)


def paragraph(*lines: str | Line) -> Text:
    given = [Line(line) if isinstance(line, str) else line for line in lines]
    if len(given) > _MOST_LINES:
        given[_MOST_LINES:] = [Line(f"… and {len(given) - _MOST_LINES} more lines")]
    return Text([Line(printable(line.text, _LONGEST_LINE), line.label) for line in given])


def columns_of(text: str) -> int:
    """How wide text is in a monospaced font."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def short_number(value: int) -> str:
    """At most eleven characters. The last digits are the ones that differ between neighbours."""
    text = str(value)
    return text if len(text) <= 11 else "…" + text[-10:]


def assigned(names: Sequence[str], values: Sequence[object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in zip(names, values))
