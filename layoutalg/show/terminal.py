"""Blocks as Rich text. Nothing here passes through Rich's markup, and the grids read without colour too."""

import math
from collections.abc import Iterator, Sequence

from rich.color import Color, blend_rgb
from rich.color_triplet import ColorTriplet
from rich.style import Style as RichStyle
from rich.text import Text as RichText

from layoutalg.show.blocks import (
    LABEL_COLOURS,
    Block,
    Box,
    Graph,
    Grid,
    Overview,
    Style,
    Text,
)
from layoutalg.text import printable

_WHITE = ColorTriplet(255, 255, 255)
_SIGNS = {"": "", "hatch": "/", "cross": "!"}


def as_terminal(blocks: Sequence[Block], width: int) -> Iterator[RichText]:
    blocks = [block for block in blocks if not isinstance(block, Overview)]
    for place, block in enumerate(blocks):
        if place and not (isinstance(before := blocks[place - 1], Text) and before.is_heading):
            yield RichText()
        if isinstance(block, Grid):
            yield from _grid(block, width)
        elif isinstance(block, Graph):
            yield from _graph(block)
        elif isinstance(block, Text):
            for text, label in block.lines:
                colour = LABEL_COLOURS.get(label.strip())
                yield RichText.assemble(
                    (label, f"bold {colour}" if colour else ""), (text, "bold" if block.is_heading else "")
                )


def _graph(graph: Graph) -> Iterator[RichText]:
    layout = graph.layout

    def described(dims: Sequence[int]) -> str:
        names = [layout.names[dim] for dim in dims]
        if graph.walks:
            names = [
                f"{n}={'|'.join(str(w.values[dim]) for w in graph.walks)}" for n, dim in zip(names, dims)
            ]
        faults = [" (out of range)" if dim in graph.faulty_dimensions else "" for dim in dims]
        return ", ".join(name + fault for name, fault in zip(names, faults)) or "()"

    for place, step in reversed(list(enumerate(layout.steps))):
        transform, lower, upper = step
        if (lower or upper) and not graph.is_plain(step):
            mask = "" if all(walk.tests[place] for walk in graph.walks) else " (masked)"
            yield RichText(printable(f"{described(upper)} -> {described(lower)}{mask}  {transform!r}", 300))


def _paint(style: Style) -> RichStyle:
    """Black on a pastel, whatever the terminal's own colours. Faint cells keep the terminal's."""
    emphasis = RichStyle(bold=style.marked or style.outlined, underline=style.marked)
    if style.strength < 0.15:
        return emphasis + RichStyle(dim=not emphasis.bold)
    pastel = blend_rgb(_WHITE, Color.parse(style.colour).get_truecolor(), min(style.strength * 1.6, 1))
    return emphasis + RichStyle(color="#000000", bgcolor=Color.from_triplet(pastel))


def _signed(text: str, style: Style) -> str:
    return ("*" if style.marked else ">" * style.outlined) + text + _SIGNS[style.texture]


def _caption(grid: Grid, box: Box) -> tuple[str, Style]:
    """A box is faulty, or marked, if any of its cells is."""
    cells = [grid.cells[box.row, box.column + across] for across in range(box.width)]
    style = max((cell.style for cell in cells), key=lambda style: (style.texture == "cross", style.texture))
    style = style._replace(marked=any(cell.style.marked for cell in cells))
    return _signed(" ".join(cells[0].words) or "." * (not style.texture), style), style


def _grid(grid: Grid, width: int) -> Iterator[RichText]:
    yield RichText(printable(grid.title, 600))
    corner = printable("\\".join(filter(None, (grid.row_axis, grid.column_axis))), 24)
    labels = [":" if label is None else label for label in grid.row_labels]
    margin = max(map(len, [corner, *labels]))
    across = range(len(grid.column_labels))
    row_boxes = [box for row in range(len(labels)) for box in grid.boxes(range(row, row + 1), across)]
    each = max(math.ceil((len(_caption(grid, box)[0]) + 1) / box.width) for box in row_boxes)
    has_runs = any(box.width > 1 for box in row_boxes)
    room = max((width - margin - 1) // each, 1)
    room = room // 8 * 8 or room
    for first in range(0, len(grid.column_labels), room):
        columns = range(first, min(first + room, len(grid.column_labels)))
        yield RichText(
            f"{corner:>{margin}} {_column_labels(grid, columns, each, has_runs)}", "dim", no_wrap=True
        )
        for row, label in enumerate(labels):
            line = RichText.assemble((f"{label:>{margin}} ", "dim"), no_wrap=True)
            boxes = {box.column: box for box in grid.boxes(range(row, row + 1), columns)}
            for column in columns:
                if column in boxes:
                    line.append(_box(grid, boxes[column], each))
                elif (row, column) not in grid.cells:
                    line.append(" " * each)
            yield line
    legend = RichText()
    for style, meaning in (entry for entry in grid.legend if not entry[0].framed):
        legend.append(f" {_signed('', style):1} ", _paint(style))
        legend.append(f" {meaning}  ")
    if legend:
        yield legend


def _column_labels(grid: Grid, columns: range, each: int, has_runs: bool) -> str:
    labels = [grid.column_labels[column] or ".." for column in columns]
    every = 2 ** math.ceil(math.log2(max((max(map(len, labels)) + 1) / each, 1)))
    align = str.ljust if has_runs or every > 1 else str.rjust
    return " ".join(align(label, every * each - 1) for label in labels[::every]).rstrip()


def _box(grid: Grid, box: Box, each: int) -> RichText:
    caption, style = _caption(grid, box)
    align = str.rjust if box.width == 1 else str.ljust
    room = box.width * each - 1
    return RichText(align(caption[:room], room) + " ", _paint(style))
