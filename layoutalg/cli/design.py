"""`layoutalg design --tile 128x96 --dtype TYPE --block-size N`"""

import math
from collections.abc import Iterator
from typing import Annotated

from layoutalg import cpp
from layoutalg.algebra.design import WIDEST_LOAD_BITS, design_distribution
from layoutalg.cli import options
from layoutalg.cli.options import flag
from layoutalg.cli.output import say
from layoutalg.expr.sizes import as_integers, ceil_div
from layoutalg.hardware.coalescing import global_traffic
from layoutalg.hardware.survey import THOROUGH_LANES
from layoutalg.hardware.tables import memory_table
from layoutalg.layout.descriptor import make_naive_tensor_descriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.transforms import packed_strides
from layoutalg.program.dtypes import bits_of, dtype_name
from layoutalg.program.view import make_tensor_view
from layoutalg.program.window import make_tile_window
from layoutalg.text import counted, shape_text

app = options.new_app()
_REGISTER_BYTES = 4
_MANY_REGISTERS = 256


@app.command()
def design(
    tile: Annotated[str, flag("128x96", "The tile's lengths. The last is contiguous in memory.", "--tile")],
    dtype: Annotated[str, flag("TYPE", "The element type, such as fp16.")],
    block_size: Annotated[int, flag("N", "The threads of a block.")],
    target: options.Target = "gfx942",
    output: Annotated[
        str | None, flag("OUT.svg|OUT.html", "Draw who holds each element.", "-o", "--output")
    ] = None,
) -> None:
    """Find a distribution that loads a tile with the widest coalesced vectors, and print it as CK C++.

    Exit status: 0 found and proved; 2 bad input, or a tile that the block cannot share out.
    """
    t = design_distribution(options.parse_tile(tile, {}) or (), dtype, block_size, target)
    if output is not None:
        from layoutalg.show import picture

        picture(t).save(output)
    name = dtype_name(dtype, target)
    say(
        f"a {shape_text(t.get_lengths())} tile of {name} for {block_size} threads on {t.target}",
        *(f"  {label:<8}{text}" for label, text in _findings(t, name)),
        *f"\n{t.explain()}\n\nconstexpr auto distribution = {cpp.emit(t)};".split("\n"),
    )


def _findings(t: TileDistribution, dtype: str) -> Iterator[tuple[str, str]]:
    e, bits = t.encoding, bits_of(dtype)
    tile, own = as_integers(e.x_lengths, "the tile"), as_integers(e.y_lengths, "the Y lengths")
    (waves, lanes), vector, share = as_integers(e.p_lengths, "the P lengths"), own[-1], math.prod(own)
    yield "proved", f"each element has exactly one owner among {counted(waves, 'wave')} of {lanes} lanes"
    yield "loads", f"vectors of {vector} ({vector * bits} bits), {counted(share // vector, 'load')} a thread"
    if math.prod(tile) // vector <= THOROUGH_LANES:
        yield from _lines(t, tile, dtype, vector)
    if vector * bits < WIDEST_LOAD_BITS:
        limit = f"a row has {tile[-1]}" if tile[-1] % (2 * vector) else f"a thread holds {share}"
        yield "note", f"no vector is wider, as {limit}, which is no multiple of {2 * vector}"
    if (registers := ceil_div(share * bits, 8 * _REGISTER_BYTES)) > _MANY_REGISTERS:
        yield "note", f"a thread's share takes {registers:,} registers; consider a smaller tile"
    if vector > 1:
        yield "note", f"CK uses these vectors if the tensor's view promises a vector length of {vector}"


def _lines(t: TileDistribution, tile: tuple[int, ...], dtype: str, vector: int) -> Iterator[tuple[str, str]]:
    line = memory_table(t.target).line_bytes * 8 // bits_of(dtype)
    pitches = {ceil_div(tile[-1], line) * line: "if each row starts a line"} if tile[1:] else {}
    pitches.setdefault(tile[-1], "if the tile is contiguous")
    for number, (pitch, where) in enumerate(pitches.items()):
        d = make_naive_tensor_descriptor(tile, packed_strides((*tile[:-1], pitch)), vector, 1)
        traffic = global_traffic(
            make_tile_window(make_tensor_view(dtype, d, "global"), tile, [0] * len(tile), t)
        )
        touched = f"up to {counted(traffic.lines, 'cache line')} of {traffic.line_bytes} B"
        yield (
            "" if number else "lines",
            f"{where}, a wave's load touches {touched}, {traffic.efficiency:.0%} used",
        )
