"""A grid as SVG. A tall one folds into panels side by side, and a wide one into bands below each other."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from layoutalg.show import svg
from layoutalg.show.blocks import Box, Grid, Style
from layoutalg.show.svg import PAGE_WIDTH, PROSE_SIZE, Drawing, text_width
from layoutalg.text import printable

THREAD_CLASS = "layoutalg-thread"
_LINE = 11  # the distance between stacked words
_GAP = 16
_HEADER = 28  # the axis names and the column labels
_TALLEST_PANEL = 34  # rows, where there is room to fold
_SMALL_WIDTH, _SMALL_ROWS = 440, 12  # a grid this small gets larger cells
_NARROWEST_MARK = 13
_HATCH = 6
_LONGEST_LABEL = 32


class _Metrics(NamedTuple):
    width: int
    height: int
    is_stacked: bool
    margin: int  # for the row labels


def draw_grid(grid: Grid) -> Drawing:
    metrics = _measure(grid)
    panels, width, height = [], 0.0, 0.0
    for x, y, rows, columns in _fold(grid, metrics):
        panel = _axes(grid, metrics, rows, columns) + _cells(grid, metrics, rows, columns)
        panels.append(svg.moved(x + metrics.margin, y + _HEADER, panel))
        across = max(len(columns) * metrics.width, text_width(_axis_name(grid.column_axis, "→")))
        width = max(width, x + metrics.margin + across + 8)
        height = max(height, y + _HEADER + len(rows) * metrics.height)
    width = max(width, 380, min(text_width(grid.title, PROSE_SIZE) + 8, 480))
    title = textwrap.wrap(printable(grid.title, 600), svg.letters_in(width, PROSE_SIZE))
    top = 16 * len(title) + 4
    legend = _legend(grid.legend, width)
    body = [
        svg.group(
            f'font-size="{PROSE_SIZE}"', *(svg.text(0, 8 + 16 * n, line) for n, line in enumerate(title))
        ),
        svg.moved(0, top, "".join(panels)),
        svg.moved(0, top + height + 10, legend.body),
    ]
    widest = max(width, legend.width, *(text_width(line, PROSE_SIZE) for line in title))
    return Drawing(widest, top + height + 10 + legend.height, "".join(body), grid.title)


def _axis_name(name: str, arrow: str) -> str:
    return f"{printable(name, _LONGEST_LABEL)} {arrow}" if name else ""


def _label(label: str | None, gap: str) -> str:
    return gap if label is None else printable(label, _LONGEST_LABEL)


def _measure(grid: Grid) -> _Metrics:
    """Words go side by side if the grid then fits the page, and one above the other if not."""
    labels = [_axis_name(grid.row_axis, "↓"), *(_label(label, "") for label in grid.row_labels)]
    margin = math.ceil(max(map(text_width, labels))) + 8
    worded = [(box, words) for box in grid.all_boxes() if (words := grid.cells[box.row, box.column].words)]
    narrowest = grid.narrowest if any(box.width > 1 for box, _ in worded) else 20
    if any(cell.style.marked for cell in grid.cells.values()):
        narrowest = max(narrowest, _NARROWEST_MARK)

    def width_for(stack_all: bool, padding: int = 5) -> int:
        needs = [
            (max(map(text_width, _lines(box, words, stack_all))) + padding) / box.width
            for box, words in worded
        ]
        return math.ceil(max([narrowest, *needs]))

    if (roomy := width_for(False, 16)) * len(grid.column_labels) <= _SMALL_WIDTH:
        return _Metrics(roomy, 21 if len(grid.row_labels) <= _SMALL_ROWS else 15, False, margin)
    flat, stacked = width_for(False), width_for(True)
    if margin + flat * len(grid.column_labels) <= PAGE_WIDTH or stacked == flat:
        return _Metrics(flat, 15, False, margin)
    return _Metrics(stacked, max(_LINE * len(words) + 3 for _, words in worded), True, margin)


def _lines(box: Box, words: Sequence[str], stack_all: bool) -> Sequence[str]:
    return words if stack_all or box.height >= len(words) else [" ".join(words)]


def _fold(grid: Grid, metrics: _Metrics) -> Iterator[tuple[float, float, range, range]]:
    row_count, column_count = len(grid.row_labels), len(grid.column_labels)
    across = max(metrics.width * column_count, text_width(_axis_name(grid.column_axis, "→")))
    panel_width = metrics.margin + across + _GAP
    if panel_width - _GAP <= PAGE_WIDTH:
        panels = min(int((PAGE_WIDTH + _GAP) // panel_width), math.ceil(row_count / _TALLEST_PANEL))
        each = math.ceil(row_count / panels / 8) * 8
        for place, first in enumerate(range(0, row_count, each)):
            yield place * panel_width, 0, range(first, min(first + each, row_count)), range(column_count)
        return
    room = max(int((PAGE_WIDTH - metrics.margin) // metrics.width), 1)
    each = room // 8 * 8 or room
    each = min(each, math.ceil(column_count / math.ceil(column_count / each) / 8) * 8)
    for place, first in enumerate(range(0, column_count, each)):
        y = place * (_HEADER + row_count * metrics.height + 10)
        yield 0, y, range(row_count), range(first, min(first + each, column_count))


def _axes(grid: Grid, metrics: _Metrics, rows: range, columns: range) -> str:
    down = [
        svg.text(-5, (place + 0.5) * metrics.height, _label(grid.row_labels[row], "⋮"))
        for place, row in enumerate(rows)
        if grid.row_labels[row] != ""
    ]
    labels = [_label(grid.column_labels[column], "…") for column in columns]
    every = 2 ** max(math.ceil(math.log2((max(map(text_width, labels)) + 5) / metrics.width)), 0)
    across = []
    for place, label in list(enumerate(labels))[::every]:
        spare = max(metrics.width - text_width(label), 0)
        if (place + 1) * metrics.width - spare >= text_width(label) or place + every <= len(labels):
            across.append(svg.text(place * metrics.width + spare / 2, -8, label))
    names = [
        svg.text(0, -21, _axis_name(grid.column_axis, "→")),
        svg.text(-5, -8, _axis_name(grid.row_axis, "↓"), 'text-anchor="end"'),
    ]
    numbers = svg.group('fill-opacity=".7"', svg.group('text-anchor="end"', *down), *across)
    return numbers + svg.group('font-weight="bold"', *names)


def _cells(grid: Grid, metrics: _Metrics, rows: range, columns: range) -> str:
    def area(box: Box) -> tuple[int, int, int, int]:
        x, y = (box.column - columns.start) * metrics.width, (box.row - rows.start) * metrics.height
        return x, y, box.width * metrics.width, box.height * metrics.height

    fills: dict[tuple[int | None, str, float], list[str]] = defaultdict(list)
    overlays = []
    for row in rows:
        for column in columns:
            if cell := grid.cells.get((row, column)):
                place = area(Box(row, column, 1, 1))
                fills[cell.thread, cell.style.colour, cell.style.strength].append(
                    svg.rect(*place, hover=cell.hover)
                )
                overlays.append((cell.style, place))
    borders, words = [], []
    for box in grid.boxes(rows, columns):
        x, y, width, height = area(box)
        borders.append(svg.outline(x, y, width, height))
        lines = _lines(box, grid.cells[box.row, box.column].words, metrics.is_stacked)
        first = y + (height - _LINE * (len(lines) - 1)) / 2
        words += [
            svg.text(x + width / 2, first + n * _LINE, line)
            for n, line in enumerate(lines)
            if text_width(line) <= width and _LINE * len(lines) <= height  # a fold can cut a run short
        ]
    sections = [row for row in rows[1:] if grid.row_labels[row]] if "" in grid.row_labels else []
    rules = [f"M0 {(row - rows.start) * metrics.height}h{len(columns) * metrics.width}" for row in sections]
    groups = [
        svg.group(
            svg.filled(colour, strength) + ("" if thread is None else f' class="{THREAD_CLASS}"'), *rects
        )
        for (thread, colour, strength), rects in fills.items()
    ]
    return "".join(
        [
            svg.group('stroke="currentColor" stroke-opacity=".06"', *groups),
            svg.stroked("".join(borders), 'stroke="currentColor" stroke-opacity=".2"'),
            svg.stroked("".join(rules), 'stroke="currentColor" stroke-opacity=".7"'),
            _overlays(overlays),
            svg.group('text-anchor="middle" pointer-events="none"', *words),
        ]
    )


def _overlays(areas: Sequence[tuple[Style, tuple[int, int, int, int]]]) -> str:
    """Textures and marks, as plain paths: an SVG pattern would need an id that is unique on the page."""
    hatches = [_hatch(*area) for style, area in areas if style.texture == "hatch"]
    crosses = [
        f"M{x} {y}l{w} {h}m0 {-h}l{-w} {h}" for style, (x, y, w, h) in areas if style.texture == "cross"
    ]
    outlined = _perimeter([area for style, area in areas if style.outlined or style.framed])
    marked = _perimeter([area for style, area in areas if style.marked])
    return "".join(
        [
            svg.stroked("".join(hatches), 'stroke="currentColor" stroke-opacity=".27"'),
            svg.stroked("".join(crosses), 'stroke="currentColor" stroke-opacity=".3"'),
            svg.stroked(outlined, 'stroke="currentColor" stroke-width="1.3" stroke-linecap="square"'),
            svg.stroked(marked, 'stroke="currentColor" stroke-width="2.8" stroke-linecap="square"'),
        ]
    )


def _perimeter(areas: Sequence[tuple[int, int, int, int]]) -> str:
    """An edge that two cells share cancels out."""
    edges: set[str] = set()
    for x, y, w, h in areas:
        edges ^= {f"M{x} {y}h{w}", f"M{x} {y + h}h{w}", f"M{x} {y}v{h}", f"M{x + w} {y}v{h}"}
    return "".join(sorted(edges))


def _hatch(x: int, y: int, width: int, height: int) -> str:
    """Diagonals that line up with those of the neighbouring cells."""
    strokes = []
    for reach in range(_HATCH - (x + y) % _HATCH, width + height, _HATCH):
        start, end = max(0, reach - height), min(width, reach)
        strokes.append(f"M{x + start} {y + reach - start}l{end - start} {start - end}")
    return "".join(strokes)


def _legend(entries: Sequence[tuple[Style, str]], room: float) -> Drawing:
    parts, x, y, widest = [], 2, 2, 0
    for style, meaning in entries:
        width = math.ceil(text_width(meaning)) + 36
        if x > 2 and x + width > room + 16:
            x, y = 2, y + 18
        swatch = f'{svg.filled(style.colour, style.strength)} stroke="currentColor" stroke-opacity=".3"'
        parts += [svg.rect(x, y, 14, 12, swatch), _overlays([(style, (x, y, 14, 12))])]
        parts.append(svg.text(x + 20, y + 6, meaning))
        x += width
        widest = max(widest, x - 14)
    return Drawing(widest, y + 16 if entries else 0, "".join(parts))
