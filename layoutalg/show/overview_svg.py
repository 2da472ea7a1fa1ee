"""A window and its tensor as two rectangles, to scale along each dimension."""

from layoutalg.show import svg
from layoutalg.show.blocks import GREY, SKY, Overview
from layoutalg.show.svg import Drawing, text_width
from layoutalg.text import printable

_SIZE = (110, 170)  # down, across
_TOP = 18
_SMALLEST = 3


def draw_overview(overview: Overview) -> Drawing:
    tensor: list[tuple[float, float]] = []  # a start and an extent, down and then across
    window: list[tuple[float, float]] = []
    for (begin, end), length, room in zip(overview.spans, overview.lengths, _SIZE):
        low, high = min(begin, 0), max(end, length)
        for rectangle, first, last in ((tensor, 0, length), (window, begin, end)):
            extent = max((last - first) * room / (high - low), _SMALLEST)
            rectangle.append((min((first - low) * room / (high - low), room - extent), extent))
    lines = [
        printable(f"{name}: {begin}..{end - 1} of {length}", 60)
        for name, (begin, end), length in zip(overview.names, overview.spans, overview.lengths)
    ]
    parts = [svg.text(0, 8, "Where", f'font-size="{svg.PROSE_SIZE}"')]
    for ((y, height), (x, width)), look, hover in (
        (tensor, f'{svg.filled(GREY, 0.12)} stroke="currentColor" stroke-opacity=".5"', "the tensor"),
        (window, f'{svg.filled(SKY, 0.5)} stroke="currentColor" stroke-width="1.5"', "the window"),
    ):
        parts.append(svg.rect(x + 2, y + _TOP + 2, width, height, look, hover))
    bottom = _TOP + _SIZE[0] + 4
    parts += [svg.text(0, bottom + 10 + 13 * place, line) for place, line in enumerate(lines)]
    width = max(_SIZE[1] + 4, *map(text_width, lines))
    return Drawing(width, bottom + 32, "".join(parts), "Where the window is: " + "; ".join(lines))
