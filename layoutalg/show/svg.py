"""SVG's small parts.

A drawing has no ids, scripts or background. Its ink is `currentColor` and its fills are translucent, so it
follows whatever theme the page around it has, and needs no style sheet that a sanitiser could remove.
"""

import html
from typing import NamedTuple

from layoutalg.show.blocks import columns_of
from layoutalg.text import printable

FONT_FAMILY = "Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono',monospace"
FONT_SIZE = 10
PROSE_SIZE = 12
PAGE_WIDTH = 1000
_LETTER_WIDTH = 0.605  # of the font size, in the widest of the fonts above
_LONGEST_TEXT = 600


class Drawing(NamedTuple):
    width: float
    height: float
    body: str
    description: str = ""


def escaped(text: str) -> str:
    return html.escape(printable(text, _LONGEST_TEXT), quote=False)


def text_width(text: str, size: int = FONT_SIZE) -> float:
    return columns_of(text) * size * _LETTER_WIDTH


def letters_in(width: float, size: int) -> int:
    return int(width / (size * _LETTER_WIDTH))


def number(value: float) -> str:
    return f"{round(value, 1):.7g}"


def text(x: float, middle: float, content: str, attributes: str = "") -> str:
    """One line of text, centred vertically on `middle`."""
    space = " " if attributes else ""
    return f'<text x="{number(x)}" y="{number(middle + 3.6)}"{space}{attributes}>{escaped(content)}</text>'


def rect(x: float, y: float, width: float, height: float, attributes: str = "", hover: str = "") -> str:
    start = f'<rect x="{number(x)}" y="{number(y)}" width="{number(width)}" height="{number(height)}"'
    start += f" {attributes}" if attributes else ""
    return f"{start}><title>{escaped(hover)}</title></rect>" if hover else f"{start}/>"


def outline(x: float, y: float, width: float, height: float) -> str:
    """A rectangle as path data."""
    return f"M{number(x)} {number(y)}h{number(width)}v{number(height)}h{number(-width)}z"


def stroked(data: str, attributes: str) -> str:
    return f'<path d="{data}" fill="none" pointer-events="none" {attributes}/>' if data else ""


def group(attributes: str, *parts: str) -> str:
    return f"<g {attributes}>{''.join(parts)}</g>" if any(parts) else ""


def moved(x: float, y: float, body: str) -> str:
    return group(f'transform="translate({number(x)} {number(y)})"', body)


def filled(colour: str, strength: float) -> str:
    return f'fill="{colour}" fill-opacity="{strength:g}"'
