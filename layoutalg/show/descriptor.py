"""The picture of a descriptor or an adaptor: its formula, its graph and its values."""

import math
from collections.abc import Mapping, Sequence

from layoutalg.expr.conditions import all_of, at_least
from layoutalg.expr.sizes import as_integers
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.formula import formula_lines
from layoutalg.show import blocks
from layoutalg.show.blocks import FAINT, FAULTY, MARKED, MASKED, PALETTE, Block, Cell, Graph, Grid, Style
from layoutalg.show.region import Index, Options, Region, at_sample_sizes, evaluate, is_inside, spans_with
from layoutalg.text import printable, tuple_text

_PART_IN_BOXES = (32, 64)  # the rows and columns shown of a layout that is too large
_PART_ROWS = 16
_LETTERS_ACROSS = 124
_BOX_COLUMNS = 8


def adaptor_blocks(layout: TensorAdaptor, options: Options) -> list[Block]:
    kind = "Descriptor" if isinstance(layout, TensorDescriptor) else "Adaptor"
    title = f"{kind} {tuple_text(layout.top_names)} of lengths {tuple_text(layout.lengths)}"
    facts = [f"# assuming {all_of(layout.assumptions)}"] if layout.assumptions else []
    formula = blocks.paragraph(*facts, *formula_lines(layout))
    return [blocks.heading(title), formula, *adaptor_drawings(layout, options)]


def adaptor_drawings(layout: TensorAdaptor, options: Options) -> list[Block]:
    needs = [*layout.existence(), *(at_least(length, 1) for length in layout.lengths)]
    concrete, sizes = at_sample_sizes(layout, needs, options)
    if concrete is None:
        return [Graph(layout), blocks.paragraph(sizes)]
    if 0 in concrete.lengths:
        return [Graph(layout), blocks.paragraph("A length is 0, so there is no element to draw.")]
    marks = options.marks_within(concrete.top_names, as_integers(concrete.lengths, "the lengths"))
    graph = graph_with_values(concrete, marks) if marks else Graph(layout)
    return [graph, _grid(concrete, marks, sizes, options)]


def graph_with_values(layout: TensorAdaptor, indices: Sequence[Index]) -> Graph:
    """Past two indices, the first and the last stand for all."""
    walks = [layout.walk(index) for index in dict.fromkeys((indices[0], indices[-1]))]
    faulty = {
        dim
        for walk in walks
        for dim, length in layout.dimension_lengths.items()
        if walk.unmasked and not 0 <= walk.values[dim] < length
    }
    if isinstance(layout, TensorDescriptor):
        faulty |= {layout.bottom[0] for w in walks if w.unmasked and not is_in_space(layout, w.bottom[0])}
    return Graph(layout, walks, frozenset(faulty))


def is_in_space(d: TensorDescriptor, offset: int) -> bool:
    return bool(0 <= offset - d.base_offset < d.element_space_size)


def _region(layout: TensorAdaptor, marks: Sequence[Index], cells: int) -> tuple[Region, list[int], bool]:
    """What to show, its stretch lengths, and whether consecutive offsets share a box, so that more fit."""
    spans = spans_with(as_integers(layout.lengths, "the lengths"), marks)
    region = Region(spans, marks, cells, _PART_IN_BOXES)
    values = evaluate(layout, region.indices)
    stretches = _stretch_lengths(values) if isinstance(layout, TensorDescriptor) else [1]
    if not marks and len(region.columns) > 2 * _BOX_COLUMNS and stretches[-1] % 4 == 0:
        return region, stretches, True
    letters = max(len(_words(bottom)) for bottom, _ in values.values())
    columns = min(_LETTERS_ACROSS // (letters + 1) // 4 * 4, _PART_IN_BOXES[1])
    return Region(spans, marks, cells // 3, (_PART_ROWS, columns)), stretches, False


def _words(bottom: Index) -> str:
    return printable(",".join(map(blocks.short_number, bottom)), 16)


def _grid(layout: TensorAdaptor, marks: Sequence[Index], sizes: str, options: Options) -> Grid:
    lengths = as_integers(layout.lengths, "the lengths")
    is_descriptor = isinstance(layout, TensorDescriptor)
    region, stretches, is_boxed = _region(layout, marks, options.cells)
    values = evaluate(layout, region.indices)
    stretch = max(1, *stretches)
    bottom_names = [layout.names[dim] for dim in layout.bottom]

    def cell(index: Index) -> Cell:
        bottom, unmasked = values[index]
        words: tuple[str, ...] = (_words(bottom),)
        value = f"offset {bottom[0]}" if is_descriptor else blocks.assigned(bottom_names, bottom)
        style = Style(PALETTE[bottom[0] // stretch % len(PALETTE)], 0.3) if bottom else FAINT
        if not is_inside(index, lengths):
            style, value = FAULTY, f"{value}, past the end"
        elif not unmasked:
            style, value, words = MASKED, "padding", ()
        elif isinstance(layout, TensorDescriptor) and not is_in_space(layout, bottom[0]):
            style, value = FAULTY, f"{value}, outside the element space"
        hover = f"{blocks.assigned(layout.top_names, index)}: {value}"
        run = None
        if is_boxed:
            run = (index[:-1], index[-1] // _BOX_COLUMNS, bottom[0] - index[-1] if unmasked else None)
        return Cell(words, hover, style._replace(marked=index in marks), run)

    title = f"Offsets{sizes}" if is_descriptor else f"Values of {tuple_text(bottom_names)}{sizes}"
    if bottom_names:
        title += f", coloured by {bottom_names[0]}" + (
            f" // {stretch}" if stretch > 1 else f" % {len(PALETTE)}"
        )
    title += "; a box counts up from its number" * is_boxed
    legend = [(MASKED, "padding"), (FAULTY, "out of range"), (MARKED, options.mark_meaning)]
    return region.grid(title, layout.top_names, cell, legend)


def _stretch_lengths(values: Mapping[Index, tuple[Index, bool]]) -> list[int]:
    """For each dimension, what divides the length of every stretch of consecutive offsets along it."""
    offsets = {index: bottom[0] for index, (bottom, unmasked) in values.items() if unmasked}
    lengths = []
    for dim in range(len(next(iter(values)))):
        stretches: dict[Index, int] = {}  # the length of each, by its last index so far
        for index, offset in offsets.items():
            before = (*index[:dim], index[dim] - 1, *index[dim + 1 :])
            stretches[index] = 1 + (stretches.pop(before) if offsets.get(before) == offset - 1 else 0)
        lengths.append(math.gcd(*stretches.values()))
    return lengths or [1]
