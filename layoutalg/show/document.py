"""Blocks as an HTML fragment, an HTML page or one SVG file."""

import html
import math
import textwrap
from collections.abc import Sequence

from layoutalg.show import svg
from layoutalg.show.blocks import LABEL_COLOURS, Block, Graph, Grid, Line, Overview, Text
from layoutalg.show.graph_svg import draw_graph
from layoutalg.show.grid_svg import THREAD_CLASS, draw_grid
from layoutalg.show.overview_svg import draw_overview
from layoutalg.show.svg import FONT_FAMILY, FONT_SIZE, PAGE_WIDTH, PROSE_SIZE, Drawing, escaped

# The only rule that a fragment carries. It is the same in every picture, and losing it loses only the effect.
_HOVER_RULE = f".{THREAD_CLASS}:hover{{fill-opacity:.65;stroke-opacity:1}}"
_INK, _PAPER, _DARK_INK, _DARK_PAPER = "#1f2328", "#ffffff", "#e6edf3", "#0d1117"
_FONT = f'font-family="{FONT_FAMILY}" font-size="{FONT_SIZE}" fill="currentColor"'
_TEXT_STYLE = (
    f"margin:8px 0;padding:0;border:0;background:none;color:inherit;font-family:{FONT_FAMILY};"
    f"font-size:{PROSE_SIZE}px;line-height:17px;white-space:pre-wrap"
)
_MARGIN = 14


def as_fragment(blocks: Sequence[Block]) -> str:
    """The two `ignore` classes keep MathJax away from dollar signs in names."""
    parts = "\n".join(_text_html(b) if isinstance(b, Text) else _inline_svg(_drawing(b)) for b in blocks)
    return (
        f'<div class="layoutalg tex2jax_ignore mathjax_ignore"><style>{_HOVER_RULE}</style>\n{parts}\n</div>'
    )


def as_page(blocks: Sequence[Block]) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{escaped(title_of(blocks))}</title>\n"
        f"<style>body{{margin:20px;color:{_INK};background:{_PAPER}}}@media(prefers-color-scheme:dark)"
        f"{{body{{color:{_DARK_INK};background:{_DARK_PAPER}}}}}</style></head>\n"
        f"<body>{as_fragment(blocks)}</body></html>\n"
    )


def as_svg(blocks: Sequence[Block]) -> str:
    """A file has no page to take its colours from, so it brings its own paper, light or dark."""
    parts = []
    x = y = width = height = 0.0
    for block in blocks:
        drawing = _drawing(block)
        if isinstance(block, Text) or x + drawing.width > PAGE_WIDTH + 100:
            x, y = 0, height
        parts.append(svg.moved(_MARGIN + x, _MARGIN + y, drawing.body))
        width, height = max(width, x + drawing.width), max(height, math.ceil(y + drawing.height) + 12)
        x = math.inf if isinstance(block, Text) else math.ceil(x + drawing.width) + 24
    dark = (
        f"@media(prefers-color-scheme:dark){{.layoutalg-file{{color:{_DARK_INK}}}"
        f".layoutalg-paper{{fill:{_DARK_PAPER}}}}}"
    )
    lines = [
        f'<svg {_frame(width + 2 * _MARGIN, height + _MARGIN, title_of(blocks))} class="layoutalg-file" '
        f'color="{_INK}" {_FONT}>',
        f"<style>{_HOVER_RULE}{dark}</style>",
        f'<rect class="layoutalg-paper" width="100%" height="100%" rx="6" fill="{_PAPER}"/>',
        *parts,
        "</svg>\n",
    ]
    return "\n".join(lines)


def title_of(blocks: Sequence[Block]) -> str:
    return next(block.lines[0].text for block in blocks if isinstance(block, Text))


def _frame(width: float, height: float, label: str) -> str:
    across, down = math.ceil(width), math.ceil(height)
    spoken = escaped(label).replace('"', "&quot;")
    return (
        f'xmlns="http://www.w3.org/2000/svg" width="{across}" height="{down}" viewBox="0 0 {across} {down}" '
        f'role="img" aria-label="{spoken}"'
    )


def _drawing(block: Block) -> Drawing:
    if isinstance(block, Grid):
        return draw_grid(block)
    if isinstance(block, Overview):
        return draw_overview(block)
    return draw_graph(block) if isinstance(block, Graph) else _text_drawing(block)


def _inline_svg(drawing: Drawing) -> str:
    """In an untrusted notebook JupyterLab drops SVG's tags but keeps their text, and keeps `a` as HTML.

    So `a` hides what would be a heap of labels, and `desc`, which is otherwise unseen, says what to do.
    """
    return (
        f"<svg {_frame(drawing.width, drawing.height, drawing.description)} "
        'style="display:inline-block;vertical-align:top;max-width:100%;height:auto;margin:4px 24px 4px 0">'
        "<desc>[A picture. To see it, trust the notebook or run the cell.] </desc>"
        f'<a style="font-size:0px;color:inherit"><g {_FONT}>{drawing.body}</g></a></svg>'
    )


def _text_html(block: Text) -> str:
    content = "\n".join(_label_html(line.label) + escaped(line.text) for line in block.lines)
    return f'<pre style="{_TEXT_STYLE}">{f"<b>{content}</b>" if block.is_heading else content}</pre>'


def _label_html(label: str) -> str:
    word = label.strip()
    if word not in LABEL_COLOURS:
        return html.escape(label)
    return label.replace(word, f'<b style="background-color:{LABEL_COLOURS[word]}59">{word}</b>')


def _text_drawing(block: Text) -> Drawing:
    lines = [part for line in block.lines for part in _wrapped(line)]
    parts = []
    for place, (text, label) in enumerate(lines):
        if (word := label.strip()) in LABEL_COLOURS:
            start = svg.text_width(label[: label.index(word)], PROSE_SIZE)
            look = svg.filled(LABEL_COLOURS[word], 0.35)
            parts.append(svg.rect(start - 2, 17 * place, svg.text_width(word, PROSE_SIZE) + 4, 16, look))
        parts.append(svg.text(0, 17 * place + 8.5, label + text, 'xml:space="preserve"'))
    weight = ' font-weight="bold"' if block.is_heading else ""
    width = max((svg.text_width(label + text, PROSE_SIZE) for text, label in lines), default=0)
    return Drawing(width, 17 * len(lines) - 4, svg.group(f'font-size="{PROSE_SIZE}"{weight}', *parts))


def _wrapped(line: Line) -> list[Line]:
    room = svg.letters_in(PAGE_WIDTH, PROSE_SIZE) - len(line.label)
    indent = " " * min(len(line.text) - len(line.text.lstrip()) + 2, 24)
    first, *rest = textwrap.wrap(line.text, room, subsequent_indent=indent) or [""]
    return [Line(first, line.label), *(Line(part, " " * len(line.label)) for part in rest)]
