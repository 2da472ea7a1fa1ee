"""The picture of a distribution: who holds each element of the tile, and in which register."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import at_least
from layoutalg.expr.sizes import as_integers
from layoutalg.layout import explain
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.tables import digits
from layoutalg.layout.transforms import Insert, Replicate
from layoutalg.show import blocks
from layoutalg.show.blocks import FAULTY, MARKED, OUTLINED, PALETTE, Block, Cell, Grid, Style
from layoutalg.show.descriptor import graph_with_values
from layoutalg.show.region import Index, Options, Region, at_sample_sizes, flattened, is_inside, spans_with

PART = (64, 64)  # the rows and columns shown of a tile that is too large
_MOST_COPIES = 1024
_COPIES_NAMED = 4
_RUNS_LISTED = 32


class Owner(NamedTuple):
    thread: int  # the P index in row-major order
    register: int  # the Y index in row-major order


class Ownership:
    """Who holds what in a distribution of known sizes, and how a cell says so."""

    def __init__(
        self, t: TileDistribution, thread: int | None, vector: tuple[int, int] | None = None
    ) -> None:
        """`vector` is a Y dimension and a width. By default it is a thread's last contiguous run."""
        e = t.encoding
        self.t, self.thread = t, thread
        self.lengths = as_integers(e.x_lengths, "the tile's lengths")
        self.p_lengths, self.y_lengths = as_integers(e.p_lengths, "P"), as_integers(e.y_lengths, "Y")
        self.threads, self.registers = math.prod(self.p_lengths), math.prod(self.y_lengths)
        if thread is not None and not 0 <= thread < self.threads:
            raise LayoutError(f"there is no thread {thread}: the threads are 0 to {self.threads - 1}")
        runs = explain.contiguous_ys(e)
        self.vector = vector or ((runs[max(runs)], self.y_lengths[runs[max(runs)]]) if runs else None)
        self._group = self._threads_of_one_colour()
        self._along = functools.cache(self._first_owner_along)

    @property
    def is_drawable(self) -> bool:
        copiers = [step.transform for step in self.t.adaptor.steps]
        copies = math.prod(n for c in copiers if isinstance(c, Insert | Replicate) for n in c.upper_lengths)
        return 0 not in self.lengths and bool(0 < copies <= _MOST_COPIES)

    def _threads_of_one_colour(self) -> int:
        """A warp; or within a single warp, the lanes that share their slowest factor."""
        if self.threads > (lanes := math.prod(self.p_lengths[-1:])):
            return lanes
        factors = [n for p in self.t.encoding.ps[-1:] for n in map(self.t.encoding.length_of, p) if n != 1]
        count = factors[0] if factors and isinstance(factors[0], int) else 1
        return max(-(-lanes // min(max(count, 1), len(PALETTE))), 1)

    def _owners(self, x: Index) -> list[Owner]:
        owners = self.t.owners(x)
        return [Owner(flattened(p, self.p_lengths), flattened(y, self.y_lengths)) for p, y in owners]

    @functools.cached_property
    def copies(self) -> list[Owner]:
        """What takes an element's first owner to each of its owners."""
        return self._owners((0,) * len(self.lengths))

    def _first_owner_along(self, dim: int, value: int) -> list[Owner]:
        return self._owners(tuple(value * (place == dim) for place in range(len(self.lengths))))[:1]

    def owners(self, x: Index) -> list[Owner]:
        """Each X dimension has components of its own, so its share of an owner is found once and added."""
        if not is_inside(x, self.lengths):
            return []
        shares = [owner for dim, value in enumerate(x) for owner in self._along(dim, value)]
        if len(shares) < len(x):
            return []
        thread, register = sum(s.thread for s in shares), sum(s.register for s in shares)
        return [Owner(thread + copy.thread, register + copy.register) for copy in self.copies]

    def top_index(self, owner: Owner) -> Index:
        return (*digits(owner.thread, self.p_lengths), *digits(owner.register, self.y_lengths))

    def element(self, owner: Owner) -> Index:
        return self.t.adaptor.walk(self.top_index(owner)).bottom

    def vector_start(self, register: int) -> int:
        if self.vector is None:
            return register
        dim, width = self.vector
        stride = math.prod(self.y_lengths[dim + 1 :])
        return register - register // stride % self.y_lengths[dim] % width * stride

    def describe_thread(self, thread: int) -> str:
        parts = [f"{name} {n}" for name, n in zip(self.t.p_names, digits(thread, self.p_lengths))]
        return f"thread {thread} ({', '.join(parts)})" if len(parts) > 1 else "".join(parts) or "thread 0"

    def describe(self, owners: Sequence[Owner]) -> str:
        if not owners:
            return "no owner"
        first, *others = owners
        text = f"{self.describe_thread(first.thread)}, register {first.register}"
        copies = [f"t{other.thread} r{other.register}" for other in others[:_COPIES_NAMED]]
        copies += [f"{len(others) - _COPIES_NAMED} more"] * (len(others) > _COPIES_NAMED)
        return f"{text}; also {', '.join(copies)}" if copies else text

    def cell(self, x: Index, where: str) -> Cell:
        owners = sorted(self.owners(x), key=lambda owner: owner.thread != self.thread)
        hover = f"{where}: {self.describe(owners)}"
        if not owners:
            return Cell((), hover, FAULTY)
        thread, register = owners[0]
        words = (
            f"t{blocks.short_number(thread)}" + "+" * (len(owners) > 1),
            f"r{blocks.short_number(register)}",
        )
        colour = PALETTE[thread // self._group % len(PALETTE)]
        if self.thread is None:
            style = Style(colour, 0.24 if thread % 2 else 0.42)
        else:
            style = Style(colour, 0.6, outlined=True) if thread == self.thread else Style(colour, 0.1)
        return Cell(words, hover, style, (thread, self.vector_start(register)), thread)

    def legend(self) -> list[tuple[Style, str]]:
        groups = -(-self.threads // self._group)
        is_warp = len(self.p_lengths) == 2 and self._group == self.p_lengths[1]
        entries = []
        for group, colour in zip(range(groups), PALETTE):
            first, last = group * self._group, min((group + 1) * self._group, self.threads) - 1
            threads = f"t{first}" if first == last else f"t{first}-t{last}"
            entries.append((Style(colour, 0.42), f"warp {group}: {threads}" if is_warp else threads))
        if groups > len(PALETTE):
            entries[-1] = (entries[-1][0], f"{entries[-1][1]}, then the colours repeat")
        return entries + [(OUTLINED, f"thread {self.thread}")] * (self.thread is not None)

    def key(self) -> str:
        parts = ["t thread, r register"]
        if self.vector and self.vector[1] > 1:
            parts.append(f"vectors of {self.vector[1]}")
        if len(self.copies) > 1:
            parts.append(f"+ has {len(self.copies)} owners")
        return "; ".join(parts)

    def holdings(self, thread: int, names: Sequence[str], origin: Index) -> list[str]:
        """What one thread holds, a vector to a line."""
        runs: dict[int, list[int]] = {}
        for register in range(min(self.registers, 4096)):
            runs.setdefault(self.vector_start(register), []).append(register)
        lines = [f"{self.describe_thread(thread).capitalize()} holds:"]
        for registers in list(runs.values())[:_RUNS_LISTED]:
            first, last = (self.element(Owner(thread, r)) for r in (registers[0], registers[-1]))
            spans = [str(o + a) if a == b else f"{o + a}..{o + b}" for o, a, b in zip(origin, first, last)]
            words = [f"r{register}" for register in registers]
            held = ", ".join(words if len(words) < 4 else [*words[:2], "…", words[-1]])
            lines.append(f"  {held}: {blocks.assigned(names, spans)}")
        return lines + ["  …"] * (len(runs) > _RUNS_LISTED)


def distribution_blocks(t: TileDistribution, options: Options) -> list[Block]:
    first, *rest = explain.summary(t.labelled)
    table = explain.factor_table(t.labelled)
    width = max(map(len, table))
    beside = itertools.zip_longest(table, explain.index_equations(t.labelled), fillvalue="")
    return [
        blocks.heading(first),
        blocks.paragraph(*rest),
        *distribution_drawings(t, options),
        blocks.paragraph(*(f"{row:<{width}}      {equation}".rstrip() for row, equation in beside)),
    ]


def distribution_drawings(
    t: TileDistribution, options: Options, holders: Sequence[Index] = ()
) -> list[Block]:
    """`holders` are (P, Y) indices whose elements are marked."""
    e = t.encoding
    concrete, sizes = at_sample_sizes(t, [at_least(e.length_of(c), 1) for c in e.components], options)
    if concrete is None:
        return [blocks.paragraph(sizes)]
    ownership = Ownership(concrete, options.thread)
    if not ownership.is_drawable:
        return [blocks.paragraph(f"No grid: the tile is empty, or has over {_MOST_COPIES} copies.")]
    held = [concrete.adaptor.walk(holder).bottom for holder in holders]
    marks = list(dict.fromkeys([*held, *options.marks_within(t.x_names, ownership.lengths)]))
    answers = [f"{blocks.assigned(t.x_names, x)}: {ownership.describe(ownership.owners(x))}" for x in marks]
    focus = list(marks)
    if options.thread is not None:
        answers += ownership.holdings(options.thread, t.x_names, (0,) * len(e.hs))
        focus.append(ownership.element(Owner(options.thread, 0)))
    drawings: list[Block] = [blocks.paragraph(*answers)] if answers else []
    drawings.append(_grid(ownership, marks, focus, sizes, options))
    if marks and not holders:
        holders = [ownership.top_index(owner) for owner in ownership.owners(marks[0])[:2]]
    return [*drawings, graph_with_values(concrete.adaptor, holders)] if holders else drawings


def _grid(
    ownership: Ownership, marks: Sequence[Index], focus: Sequence[Index], sizes: str, options: Options
) -> Grid:
    names = ownership.t.x_names
    region = Region(spans_with(ownership.lengths, marks), focus, options.cells, PART)

    def cell(x: Index) -> Cell:
        plain = ownership.cell(x, blocks.assigned(names, x))
        return plain._replace(style=plain.style._replace(marked=True)) if x in marks else plain

    legend = [*ownership.legend(), (FAULTY, "no owner"), (MARKED, options.mark_meaning)]
    return region.grid(f"Owners{sizes}: {ownership.key()}", names, cell, legend)
