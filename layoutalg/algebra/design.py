"""A distribution that loads a tile with the widest vectors, from the fewest cache lines.

The vector takes the last dimension's innermost factor. The lanes take the next factors of two, from the
inside out, so that neighbours in memory go to one instruction. The waves take theirs from the outside in, so
that a cache line which one load leaves unfinished is finished by the same wave. Each thread repeats over the
rest.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from layoutalg import limits, verify
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer, as_integers, ceil_div
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.program.dtypes import bits_of, dtype_name
from layoutalg.targets.gpus import Target, get_target
from layoutalg.text import shape_text

WIDEST_LOAD_BITS = 128
_MAX_RANK = 7  # with the vector, the warp and the lane, that fills CK's arrays of 10 dimensions


def design_distribution(
    lengths: Sequence[int], dtype: Any, block_size: int, target: str = "gfx942"
) -> TileDistribution:
    """A distribution of the tile over the block, with the widest coalesced loads along the last dimension.

    It is proved to give each element to exactly one thread. Its vector is the last factor of the last
    dimension. No such distribution has a wider one, and none with that vector touches fewer cache lines.

    >>> design_distribution((128, 96), "fp16", 256).encoding.hs  # waves, repeats, lanes; and the vector
    ((4, 2, 16), (3, 4, 8))
    """
    gpu, name = get_target(target), dtype_name(dtype, target)
    tile, threads = as_integers(lengths, "lengths"), as_integer(block_size, "block_size")
    if not 1 <= len(tile) <= _MAX_RANK or min(tile) < 1:
        raise LayoutError(f"a tile has 1 to {_MAX_RANK} lengths, each at least 1, not {tile}")
    limits.require_at_most(math.prod(tile), limits.MAX_ELEMENTS, "elements in a tile")
    _require_whole_waves(threads, gpu)
    vector = _widest_vector(tile, bits_of(name), threads)
    if vector is None:
        raise _no_distribution(tile, name, threads, gpu)
    t = make_static_tile_distribution(_encoding(tile, vector, threads // gpu.wave_size, gpu.wave_size))
    e, proof = t.encoding, verify.bijective(t)
    if not proof or (e.x_lengths, e.p_lengths) != (tile, (threads // gpu.wave_size, gpu.wave_size)):
        raise LayoutError(f"the distribution found, {e!r}, could not be confirmed: {proof!r}")
    return t.built_for(target=gpu.name)


def _require_whole_waves(threads: int, gpu: Target) -> None:
    sizes = _block_sizes(gpu)
    if threads not in sizes:
        raise LayoutError(
            f"a block on {gpu.name} is whole waves of {gpu.wave_size} lanes, and at most {gpu.max_threads} "
            f"threads, not {threads}; try {_either(_neighbours(sizes, threads))}"
        )


def _block_sizes(gpu: Target) -> range:
    return range(gpu.wave_size, gpu.max_threads + 1, gpu.wave_size)


def _smallest_vector(bits: int) -> int:
    """CK moves whole bytes."""
    return max(8 // bits, 1)


def _widest_vector(tile: Sequence[int], bits: int, threads: int) -> int | None:
    """Any factors can go to the threads, so a vector need only divide a row and a thread's share."""
    share, rest = divmod(math.prod(tile), threads)
    vector = math.gcd(tile[-1], share, WIDEST_LOAD_BITS // bits)
    return None if rest or vector < _smallest_vector(bits) else vector


def _encoding(tile: Sequence[int], vector: int, waves: int, wave_size: int) -> TileDistributionEncoding:
    repeats = [*tile[:-1], tile[-1] // vector]
    dims = range(len(tile))

    def take(count: int, order: Iterable[int]) -> dict[int, int]:
        taken = {}
        for dim in order:
            taken[dim] = math.gcd(count, repeats[dim])
            count //= taken[dim]
            repeats[dim] //= taken[dim]
        return taken

    lanes, warps = take(wave_size, reversed(dims)), take(waves, dims)
    hs: list[list[int]] = [[] for _ in dims]
    held: dict[str, list[Component]] = {"warp": [], "lane": [], "thread": []}

    def add(dim: int, holder: str, length: int, is_needed: bool = False) -> None:
        if length > 1 or is_needed:
            held[holder].append(Component(dim + 1, len(hs[dim])))
            hs[dim].append(length)

    for dim in dims:
        add(dim, "warp", warps[dim], is_needed=(dim, waves) == (0, 1))
        add(dim, "thread", repeats[dim], is_needed=tile[dim] == 1 and dim != dims[-1] and not hs[dim])
        add(dim, "lane", lanes[dim])
    add(dims[-1], "thread", vector, is_needed=True)
    return TileDistributionEncoding.of_components((), hs, [held["warp"], held["lane"]], held["thread"])


def _no_distribution(tile: tuple[int, ...], dtype: str, threads: int, gpu: Target) -> LayoutError:
    bits, size = bits_of(dtype), math.prod(tile)
    least = _smallest_vector(bits)
    if size < threads:
        why = f"it has only {size} element{'s' * (size > 1)}, so some threads would have none"
    elif size % threads:
        why = f"its {size} elements are no multiple of {threads}, so the threads cannot have equal shares"
    else:
        odd = f"a row has {tile[-1]}" if tile[-1] % least else f"each thread would have {size // threads}"
        why = f"{dtype} values move in pairs, and {odd}"
    lines = [f"no distribution spreads a {shape_text(tile)} tile over {threads} threads: {why}"]

    def near(lengths: tuple[int, ...], block: int) -> str:
        return f"(vectors of {_widest_vector(lengths, bits, block)})"

    blocks = [block for block in _block_sizes(gpu) if _widest_vector(tile, bits, block)]
    if blocks:
        choices = (f"{block} {near(tile, block)}" for block in _neighbours(blocks, threads))
        lines.append(f"The nearest block sizes that work: {_either(choices)}.")
    # The least padding of one length, and the least that also gives the widest vector.
    padded = [
        min((_padded(tile, dim, vector, threads) for dim in range(len(tile))), key=math.prod)
        for vector in (least, WIDEST_LOAD_BITS // bits)
    ]
    choices = (f"{shape_text(each)} {near(each, threads)}" for each in dict.fromkeys(padded))
    lines.append(f"Larger tiles that work, with the tensor padded to them: {_either(choices)}.")
    return LayoutError(*lines)


def _padded(tile: tuple[int, ...], dim: int, vector: int, threads: int) -> tuple[int, ...]:
    """Rows are rounded up to whole vectors, and `dim` until the threads have equal shares of those."""
    counts = [*tile[:-1], ceil_div(tile[-1], vector)]
    step = threads // math.gcd(threads, math.prod(counts) // counts[dim])
    counts[dim] = ceil_div(counts[dim], step) * step
    return (*counts[:-1], counts[-1] * vector)


def _neighbours(choices: Sequence[int], value: int) -> list[int]:
    return [each for each in choices if each < value][-1:] + [each for each in choices if each > value][:1]


def _either(choices: Iterable[object]) -> str:
    return " or ".join(map(str, choices))
