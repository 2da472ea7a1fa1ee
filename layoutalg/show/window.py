"""The picture of a window on its tensor: what it covers, who moves what, and where that goes wrong."""

import functools
import math

from layoutalg.expr.conditions import at_least
from layoutalg.expr.sizes import as_integers
from layoutalg.program.meaning import passes_range_check, range_bound
from layoutalg.program.window import TileWindow
from layoutalg.show import blocks
from layoutalg.show.banks import window_bank_blocks
from layoutalg.show.blocks import (
    FAINT,
    FAULTY,
    FRAMED,
    MARKED,
    MASKED,
    SKY,
    Block,
    Cell,
    Grid,
    Overview,
    Style,
)
from layoutalg.show.descriptor import graph_with_values, is_in_space
from layoutalg.show.distribution import PART, Owner, Ownership
from layoutalg.show.region import Index, Options, Region, Span, at_sample_sizes, evaluate, is_inside
from layoutalg.text import tuple_text

_IN_WINDOW = Style(SKY)
_WHOLE_TENSOR_CELLS = 1024
_MARGIN = 2


def window_blocks(window: TileWindow, options: Options) -> list[Block]:
    d, view = window.view.descriptor, window.view
    shape, origin = tuple_text(window.window_lengths), tuple_text(window.origin)
    tensor = f"{tuple_text(d.top_names)} of lengths {tuple_text(d.lengths)}"
    title = f"Window {shape} at {origin} on {tensor}, {view.address_space} {view.dtype}"
    return [blocks.heading(title), *window_drawings(window, options, with_banks=True)]


def window_drawings(window: TileWindow, options: Options, with_banks: bool = False) -> list[Block]:
    d = window.view.descriptor
    lengths = [*d.lengths, *window.window_lengths]
    needs = [*d.existence(), *(at_least(length, 1) for length in lengths)]
    concrete, sizes = at_sample_sizes(window, needs, options)
    if concrete is None:
        return [blocks.paragraph(sizes)]
    if 0 in concrete.window_lengths or not concrete.origin:
        return [blocks.paragraph("The window has no extent, so there is nothing to draw.")]
    scene = _Scene(concrete, options)
    drawings: list[Block] = [blocks.paragraph(*scene.summary()), *scene.overview(), scene.grid(sizes)]
    if scene.marks:
        drawings.append(graph_with_values(scene.d, scene.marks))
    if with_banks and concrete.view.address_space == "lds" and scene.ownership is not None:
        drawings += window_bank_blocks(concrete, options)
    return drawings


class _Scene:
    """A window of known sizes. Indices are the tensor's."""

    def __init__(self, window: TileWindow, options: Options) -> None:
        self.d, self.options = window.view.descriptor, options
        self.bound = range_bound(window.view.address_space, self.d.element_space_size)
        self.lengths = as_integers(self.d.lengths, "the tensor's lengths")
        self.origin = as_integers(window.origin, "the origin")
        self.extent = as_integers(window.window_lengths, "window_lengths")
        self.ownership = None
        if window.distribution is not None:
            ownership = Ownership(window.distribution, options.thread, window.vector(options.dialect))
            self.ownership = ownership if ownership.is_drawable else None
        self.tile = self.extent if self.ownership is None else self.ownership.lengths
        self.reach = tuple(map(max, self.extent, self.tile))  # threads go by their tile, not by the window
        self.spans = [(start, start + length) for start, length in zip(self.origin, self.reach)]
        ends = [max(length, end) for length, (_, end) in zip(self.lengths, self.spans)]
        self.marks = options.marks_within(self.d.top_names, ends)
        self._vector_head = functools.cache(self._evaluate_head)

    def summary(self) -> list[str]:
        sides = []
        for name, (begin, end), length in zip(self.d.top_names, self.spans, self.lengths):
            sides += [f"starts {-begin} before {name} = 0"] * (begin < 0)
            sides += [f"overhangs {name} by {end - length}"] * (end > length)
        lines = [f"The window {' and '.join(sides) or 'lies inside the tensor'}."]
        if self.tile != self.extent:
            lines.append(f"Its distribution covers {tuple_text(self.tile)}, and that is what is moved.")
        values = evaluate(self.d, self.marks) if self.marks else {}
        lines += [self._cell(mark, values[mark][0][0], values[mark][1]).hover for mark in self.marks[:4]]
        if self.ownership is not None and self.options.thread is not None:
            lines += self.ownership.holdings(self.options.thread, self.d.top_names, self.origin)
        return lines

    def overview(self) -> list[Block]:
        """Where the window is, if the grid cannot show the whole tensor."""
        if self._shows_whole_tensor() or len(self.spans) != 2 or 0 in self.lengths:
            return []
        return [Overview(self.d.top_names, self.lengths, self.spans)]

    def _hull(self) -> list[Span]:
        return [(min(begin, 0), max(end, length)) for (begin, end), length in zip(self.spans, self.lengths)]

    def _shows_whole_tensor(self) -> bool:
        cells = math.prod(end - begin for begin, end in self._hull())
        return cells <= max(min(_WHOLE_TENSOR_CELLS, self.options.cells), math.prod(self.reach))

    def _region(self) -> Region:
        """The whole tensor if it is small; else the window, with a margin if it is small itself."""
        spans = self._hull() if self._shows_whole_tensor() else list(self.spans)
        if math.prod(end - begin for begin, end in spans) <= min(
            _WHOLE_TENSOR_CELLS, self.options.cells // 4
        ):
            for dim, (low, high) in list(enumerate(self._hull()))[-2:]:
                spans[dim] = max(spans[dim][0] - _MARGIN, low), min(spans[dim][1] + _MARGIN, high)
        for mark in self.marks:
            spans = [(min(begin, at), max(end, at + 1)) for (begin, end), at in zip(spans, mark)]
        edge = tuple(n if begin < n < end else begin for (begin, end), n in zip(self.spans, self.lengths))
        focus = [*self.marks] or [self.origin, edge]
        if self.ownership is not None and self.options.thread is not None:
            focus.append(self._element(self.ownership, Owner(self.options.thread, 0)))
        return Region(spans, focus, self.options.cells, PART)

    def grid(self, sizes: str) -> Grid:
        region = self._region()
        values = evaluate(self.d, region.indices)
        legend = [] if self.ownership is None else self.ownership.legend()
        has_surroundings = not all(map(self._is_in_window, region.indices))
        is_framed = has_surroundings and self.options.thread is None
        legend += [(FRAMED, "the window")] * is_framed + [
            (MASKED, "padding" if self.bound is None else "padding, or dropped by the range check")
        ]
        legend += [
            (FAULTY, "unmasked overhang, no owner, or moved wrongly"),
            (MARKED, self.options.mark_meaning),
        ]
        title = f"Offsets{sizes}" if self.ownership is None else f"Owners{sizes}: {self.ownership.key()}"

        def cell(index: Index) -> Cell | None:
            is_in_window = self._is_in_window(index)
            if not (self._is_reached(index) or is_inside(index, self.lengths) or index in self.marks):
                return None
            made = self._cell(index, values[index][0][0], values[index][1])
            return made._replace(style=made.style._replace(framed=is_in_window)) if is_framed else made

        return region.grid(title, self.d.top_names, cell, legend)

    def _is_in_window(self, index: Index) -> bool:
        return is_inside(self._in_tile(index), self.extent)

    def _is_reached(self, index: Index) -> bool:
        return is_inside(self._in_tile(index), self.reach)

    def _in_tile(self, index: Index) -> Index:
        return tuple(at - start for at, start in zip(index, self.origin))

    def _element(self, ownership: Ownership, owner: Owner) -> Index:
        return tuple(x + start for x, start in zip(ownership.element(owner), self.origin))

    def _cell(self, index: Index, offset: int, unmasked: bool) -> Cell:
        where = blocks.assigned(self.d.top_names, index)
        notes = [f"offset {offset}" if unmasked else "padding"]
        is_faulty, is_blank = False, not unmasked
        if not self._is_reached(index):
            cell = Cell((), f"{where}: outside the window", FAINT)
        else:
            if self.ownership is None:
                words = (blocks.short_number(offset),) if unmasked else ()
                cell = Cell(words, f"{where}: in the window", _IN_WINDOW)
            else:
                cell = self.ownership.cell(self._in_tile(index), where)
            is_real = unmasked and is_inside(index, self.lengths) and self._is_in_window(index)
            moved, why = self._moved(index, offset if unmasked else None)
            notes += ["overhang"] * (not is_inside(index, self.lengths)) + [why] * bool(why)
            notes += ["past the window's end"] * (not self._is_in_window(index))
            is_blank = moved is None
            is_faulty = moved != (offset if is_real else None) or (
                is_real and not is_in_space(self.d, offset)
            )
        style = FAULTY if is_faulty or cell.style == FAULTY else MASKED if is_blank else cell.style
        style = style._replace(outlined=cell.style.outlined, marked=index in self.marks)
        return cell._replace(hover="; ".join([cell.hover, *notes]), style=style)

    def _moved(self, index: Index, own_offset: int | None) -> tuple[int | None, str]:
        """The offset that is really moved for an element, if any, and why if that is not its own.

        CK tests and locates only a vector's first element, and takes the rest to follow it.
        """
        start, lane = own_offset, 0
        ownership = self.ownership
        if ownership and ownership.vector and (owners := ownership.owners(self._in_tile(index))):
            (dim, width), (thread, register) = ownership.vector, owners[0]
            y = ownership.top_index(owners[0])[len(ownership.p_lengths) + dim]
            lane = y % width
            if y - lane + width > ownership.y_lengths[dim]:
                return None, "dropped: it is left over after the last whole vector"
            start = self._vector_head(ownership, Owner(thread, ownership.vector_start(register)))
        if start is None:
            return None, "" if own_offset is None else "dropped, because its vector starts in padding"
        moved = start + lane
        if not passes_range_check(self.bound, start, lane):
            return None, "dropped by the range check"
        reasons = [f"but its vector moves offset {moved}"] * (moved != own_offset)
        return moved, ", ".join(reasons + ["outside the element space"] * (not is_in_space(self.d, moved)))

    def _evaluate_head(self, ownership: Ownership, head: Owner) -> int | None:
        walk = self.d.walk(self._element(ownership, head))
        return walk.bottom[0] if walk.unmasked else None
