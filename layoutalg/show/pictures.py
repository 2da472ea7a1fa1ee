"""`picture`, which chooses how to draw a thing and keeps every output within its size limit."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from layoutalg.checks.compiled.subject import Compiled
from layoutalg.checks.report import Report
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer, as_sequence
from layoutalg.files import write_text
from layoutalg.hardware.banks import LdsInstruction
from layoutalg.hardware.conflicts import BankConflicts
from layoutalg.hardware.tables import require_operation
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.dialect import Built, require_dialect
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.program.launch import Launch
from layoutalg.program.window import TileWindow
from layoutalg.show import blocks, document
from layoutalg.show.banks import conflict_blocks, instruction_blocks
from layoutalg.show.blocks import Block, Grid
from layoutalg.show.compiled import compiled_blocks
from layoutalg.show.descriptor import adaptor_blocks
from layoutalg.show.distribution import distribution_blocks
from layoutalg.show.launch import launch_blocks
from layoutalg.show.region import Options
from layoutalg.show.report import report_blocks
from layoutalg.show.window import window_blocks
from layoutalg.targets.gpus import get_target
from layoutalg.text import printable

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions
    from rich.text import Text

MAX_BYTES = 1_000_000
_FEWEST_CELLS = 64
_DRAWERS: dict[type, Callable[[Any, Options], list[Block]]] = {
    TensorAdaptor: adaptor_blocks,
    TileDistribution: distribution_blocks,
    TileWindow: window_blocks,
    LdsInstruction: instruction_blocks,
    BankConflicts: conflict_blocks,
    Launch: launch_blocks,
    Compiled: compiled_blocks,
    Report: report_blocks,
}


class Picture:
    """Made by `picture`. A notebook displays it, Rich prints it in colour, and `str` gives plain text."""

    def __init__(self, subjects: Sequence[tuple[str, Any]], options: Options) -> None:
        self._subjects, self._options = subjects, options
        self._parts = self._drawn(options)

    def _drawn(self, options: Options) -> list[list[Block]]:
        return [_draw(name, subject, options) for name, subject in self._subjects]

    def _within_limit(self, render: Callable[[Sequence[Block]], str]) -> str:
        """Smaller grids first; if the smallest are still too much, fewer subjects."""
        parts, options = self._parts, self._options
        notice: list[Block] = []
        while True:
            text = render([*itertools.chain(*parts), *notice])
            if (size := len(text.encode())) <= MAX_BYTES:
                return text
            share = 0.8 * MAX_BYTES / size
            if options.cells > _FEWEST_CELLS:
                sizes = [len(b.cells) for b in itertools.chain(*parts) if isinstance(b, Grid)]
                cells = max(int(min(max(sizes, default=0), options.cells) * share), _FEWEST_CELLS)
                options = dataclasses.replace(options, cells=cells)
                parts = self._drawn(options)
            else:
                parts = parts[: max(int(len(parts) * share), 1)] if len(parts) > 1 else [parts[0][:-1]]
                notice = [blocks.paragraph("The rest is left out to keep this below 1 MB.")]

    def svg(self) -> str:
        """One self-contained SVG image."""
        return self._within_limit(document.as_svg)

    def html(self) -> str:
        """One self-contained HTML page."""
        return self._within_limit(document.as_page)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg or .html file."""
        formats = {".svg": self.svg, ".html": self.html, ".htm": self.html}
        if (suffix := Path(path).suffix.lower()) not in formats:
            raise LayoutError(f"a picture is saved as .svg or .html, not as {os.fspath(path)!r}")
        write_text(path, formats[suffix]())

    def _repr_html_(self) -> str:
        return self._within_limit(document.as_fragment)

    def _terminal(self, width: int) -> Iterator[Text]:
        from layoutalg.show.terminal import as_terminal

        return as_terminal([block for part in self._parts for block in part], width)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        return self._terminal(options.max_width)

    def __str__(self) -> str:
        return "\n".join(line.plain.rstrip() for line in self._terminal(120))

    def __repr__(self) -> str:
        return f"<Picture: {document.title_of(self._parts[0])}>"


def picture(
    subject: Any,
    *,
    thread: int | None = None,
    element: Sequence[int] | None = None,
    sizes: Mapping[Any, int] | None = None,
    op: str = "load",
    target: str | None = None,
    dialect: str | None = None,
) -> Picture:
    """Draw a layout, window, launch, LDS access or report, or a dict of them by name.

    `thread` and `element` are picked out. `sizes` fills in symbolic sizes for the grid, and the rest get
    small samples. `op` and `target` choose the instruction whose banks an LDS window shows.
    `target` and `dialect` are by default each subject's own.

    >>> import layoutalg as la
    >>> print(picture(la.make_naive_tensor_descriptor((2, 3), (1, 2)).named("m", "k")))  # doctest: +ELLIPSIS
    Descriptor (m, k) of lengths (2, 3)
    offset = 2*k + m
    ...
      0 0 2 4
      1 1 3 5
    """
    named = list(subject.items()) if isinstance(subject, Mapping) and subject else [("", subject)]
    require_operation(op)
    if dialect is not None:
        require_dialect(dialect)
    target = None if target is None else get_target(target).name
    subjects = [(str(name), _drawable(thing, target, dialect)) for name, thing in named]
    options = Options(
        thread=None if thread is None else as_integer(thread, "thread"),
        element=None if element is None else as_sequence(element, "element"),
        sizes=_checked_sizes(sizes, [thing for _, thing in subjects]),
        op=op,
    )
    if thread is not None and all(isinstance(thing, TensorAdaptor) for _, thing in subjects):
        raise LayoutError("a descriptor has no threads to pick out; choose an element instead")
    return Picture(subjects, options)


def to_html(subject: Any) -> str:
    """What a notebook shows for `subject`."""
    return picture(subject)._repr_html_()


def _drawable(thing: Any, target: str | None, dialect: str | None) -> Any:
    """A layout or window comes back as a copy, so a window that moves afterwards leaves its picture alone."""
    if isinstance(thing, TileDistributionEncoding):
        thing = TileDistribution(thing)
    return thing.built_for(dialect=dialect, target=target) if isinstance(thing, Built) else thing


def _drawer(subject: Any) -> Callable[[Any, Options], list[Block]]:
    for kind, drawer in _DRAWERS.items():
        if isinstance(subject, kind):
            return drawer
    raise LayoutError(
        f"cannot draw a {type(subject).__name__}; give a descriptor, adaptor, encoding, distribution, "
        "window, launch, LDS access or report"
    )


def _draw(name: str, subject: Any, options: Options) -> list[Block]:
    if isinstance(subject, Built):
        options = dataclasses.replace(options, target=subject.target, dialect=subject.dialect)
    try:
        drawn = _drawer(subject)(subject, options)
    except LayoutError as error:
        raise LayoutError(*(f"{printable(name)}: " * bool(name) + str(error)).split("\n")) from None
    if name in ("", getattr(subject, "name", "")):
        return drawn
    return [blocks.heading(f"{name}: {document.title_of(drawn)}"), *drawn[1:]]


def _checked_sizes(sizes: Mapping[Any, int] | None, subjects: Sequence[Any]) -> dict[str, int]:
    if not isinstance(sizes, Mapping | None):
        raise LayoutError(f'sizes must be a dict such as {{"N": 2}}, not {sizes!r}')
    checked = {str(name): as_integer(value, f"the size {name}") for name, value in (sizes or {}).items()}
    known = {name for s in subjects for name in getattr(getattr(s, "subject", s), "size_symbols", ())}
    if unknown := sorted(checked.keys() - known):
        names = ", ".join(sorted(known)) or "none"
        raise LayoutError(f"there is no size named {unknown[0]}; the symbolic sizes are: {names}")
    return checked
