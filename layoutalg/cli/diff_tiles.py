"""What `diff` says of two distributions, and which option to suggest where none was given."""

from contextlib import suppress
from typing import NamedTuple

from layoutalg.algebra.comparison import Conversion, Undecided, compare_distributions
from layoutalg.algebra.facts import Unproved
from layoutalg.algebra.feeding import TRANSPOSE_TILE2D, Feeding, feed
from layoutalg.errors import LayoutError
from layoutalg.layout.distribution import TileDistribution
from layoutalg.text import shape_text
from layoutalg.verify.trusted.verdict import Status


class Request(NamedTuple):
    """The last arguments of `feed`."""

    slice_lengths: tuple[int, ...] | None = None
    transpose: bool = False

    def __str__(self) -> str:
        return " ".join(["--slice"] * (self.slice_lengths is not None) + ["--transpose"] * self.transpose)


class Answer(NamedTuple):
    status: Status
    lines: list[str]


def compare_tiles(a: TileDistribution, b: TileDistribution, request: Request) -> Answer:
    try:
        return _unasked(a, b) if request == Request() else _asked(a, b, request)
    except Undecided as error:
        return Answer(Status.UNKNOWN, [f"unknown: {error}"])


def _asked(a: TileDistribution, b: TileDistribution, request: Request) -> Answer:
    first, second = a.encoding.x_lengths, b.encoding.x_lengths
    is_known = not (a.size_symbols or b.size_symbols)
    if (
        request.slice_lengths is None
        and is_known
        and len(first) == len(second) == 2
        and first[::-1] != second
    ):
        differ = (
            f"the tiles differ: the first, transposed, is {shape_text(first[::-1])} "
            f"and the second {shape_text(second)}"
        )
        return Answer(Status.REFUTED, [differ, *_advice(a, b, Request((), True))])
    feeding = feed(a, b, *request)
    return Answer(Status.PROVED if feeding.is_as_it_is else Status.REFUTED, list(feeding.lines))


def _unasked(a: TileDistribution, b: TileDistribution) -> Answer:
    first, second = a.encoding.x_lengths, b.encoding.x_lengths
    transpose = Request(transpose=True)
    if first != second and not (a.size_symbols or b.size_symbols):
        requests = [Request(()), transpose if first[::-1] == second else Request((), True)]
        differ = f"the tiles differ: the first is {shape_text(first)} and the second {shape_text(second)}"
        return Answer(Status.REFUTED, [differ, *_advice(a, b, *requests)])
    try:
        comparison = compare_distributions(a, b)
    except Unproved as error:
        raise LayoutError(*error.args, *_hint(a, b, transpose)) from None
    lines = repr(comparison).split("\n")
    if comparison.kind is Conversion.IDENTICAL:
        return Answer(Status.PROVED, lines)
    return Answer(Status.REFUTED, [*lines, *_hint(a, b, transpose)])


def _tried(a: TileDistribution, b: TileDistribution, request: Request) -> Feeding | None:
    with suppress(LayoutError):
        return feed(a, b, *request)
    return None


def _hint(a: TileDistribution, b: TileDistribution, request: Request) -> list[str]:
    feeding = _tried(a, b, request)
    if feeding and TRANSPOSE_TILE2D in feeding.lines:
        return [f"transpose_tile2d makes the second of the first; to see how, pass {request}"]
    return [f"{feeding.lines[0]}; to ask for that, pass {request}"] if feeding and feeding.is_as_it_is else []


def _advice(a: TileDistribution, b: TileDistribution, *requests: Request) -> list[str]:
    """The requests that would pass; failing that, how near each that makes sense comes."""
    tried = {request: feeding for request in requests if (feeding := _tried(a, b, request))}
    if passing := [request for request, feeding in tried.items() if feeding.is_as_it_is]:
        return [f"{tried[request].lines[0]}; to ask for that, pass {request}" for request in passing]
    if not tried:
        return ["they cannot be compared in slices or transposed either; --slice or --transpose says why"]
    lines = ["neither slices nor a transpose of the first feed the second as they are"]
    for request, feeding in tried.items():
        obstacle = feeding.lines[1] if feeding.kind else ": ".join(feeding.lines[:2])
        lines += [f"  with {request}: {obstacle}"]
        lines += [f"    {TRANSPOSE_TILE2D}"] * (TRANSPOSE_TILE2D in feeding.lines)
    return lines
