"""Picking and rearranging a thread's own elements: shuffles, slices, masks and sweeps."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import all_of, within
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Expr
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.slicing import slice_distribution_from_x
from layoutalg.program import ir
from layoutalg.program.recorder import call_at_index, require_recorder, user_place
from layoutalg.program.rewrite import at_ys
from layoutalg.program.tile import Tile, combined, require_same_distribution, y_lengths


def own_ys(distribution: TileDistribution) -> list[Expr]:
    return [y.expr for y in ir.y_symbols(len(distribution.encoding.ys))]


def picked(tile: Tile, ys: Sequence[Expr], distribution: TileDistribution) -> Tile:
    """The tile whose element at each Y index of `distribution` is the given tile's at `ys`."""
    if tile.recorder:
        return Tile(distribution, tile.dtype, at_ys(tile.content, ys))
    import numpy as np

    lengths = y_lengths(distribution)
    at = Evaluator(dict(zip(ir.y_symbols(len(lengths)), np.indices(lengths))))
    registers = np.ravel_multi_index([np.broadcast_to(at(y), lengths) for y in ys], tile.y_lengths)
    return Tile(distribution, tile.dtype, tile.content[:, registers.ravel()])


def shuffle_tile(out: Tile | TileDistribution, tile: Tile) -> Tile:
    """Reorder each thread's own elements for a distribution that lists the same Y dimensions differently.

    `out` is a tile to fill, as in CK, or just the new distribution.
    """
    require_type(tile, Tile, "the tile")
    distribution = out.distribution if isinstance(out, Tile) else out
    require_type(distribution, TileDistribution, "shuffle_tile's first argument, if it is not a tile,")
    old, new = tile.distribution.encoding, distribution.encoding
    same_threads = (old.rs, old.hs, old.ps) == (new.rs, new.hs, new.ps)
    if not same_threads or sorted(old.ys) != sorted(new.ys) or len(set(old.ys)) < len(old.ys):
        raise LayoutError(
            f"shuffle_tile only reorders Y dimensions, each named once, but {old} and {new} differ in more. "
            "CK compiles this and does nothing; go through LDS to pass elements between threads"
        )
    ys = own_ys(distribution)
    shuffled = picked(tile, [ys[new.ys.index(component)] for component in old.ys], distribution)
    return out.assign(shuffled) if isinstance(out, Tile) else shuffled


def get_slice_tile(tile: Tile, begins: Sequence[int], ends: Sequence[int]) -> Tile:
    """The registers that hold a range of the tile, as `slice_distribution_from_x` finds them."""
    require_type(tile, Tile, "the tile")
    part, origins, _ = _sliced(tile, begins, ends)
    return picked(tile, [y + origin for y, origin in zip(own_ys(part), origins)], part)


def set_slice_tile(tile: Tile, part: Tile, begins: Sequence[int], ends: Sequence[int]) -> None:
    """Changes those registers of `tile`, in a kernel."""
    require_recorder("set_slice_tile")
    require_type(tile, Tile, "the tile")
    distribution, origins, lengths = _sliced(tile, begins, ends)
    require_same_distribution(part, distribution, "that slice")
    ys = [y - origin for y, origin in zip(own_ys(tile.distribution), origins)]
    spread = picked(part, [y % length for y, length in zip(ys, lengths)], tile.distribution)
    tile.assign(combined(all_of(map(within, ys, lengths)), spread, tile))


def _sliced(tile: Tile, begins: Any, ends: Any) -> tuple[TileDistribution, tuple[int, ...], tuple[int, ...]]:
    t = tile.distribution
    built = t.built_for(dialect=tile.recorder.dialect) if tile.recorder else t
    return slice_distribution_from_x(built, begins, ends)


def set_tile_if(tile: Tile, value: Any, predicate: Callable[..., Any]) -> None:
    """In a kernel, puts `value` where `predicate` holds of the element's index in the tile."""
    recorder = require_recorder("set_tile_if")
    require_type(tile, Tile, "the tile")
    partition = tile.distribution.get_partition_index(ir.THREAD.expr, recorder.wave_size)
    ps = size.as_sizes(partition, "the partition index")
    index = tile.distribution.adaptor.walk((*ps, *own_ys(tile.distribution))).bottom
    answer = call_at_index(predicate, index, f"{user_place()}: set_tile_if's predicate")
    test = size.as_test(answer, "what the predicate returns")
    recorder.require_known(test.atoms)
    tile.assign(combined(test, value, tile))


def sweep_tile(tile: Tile | TileDistribution, function: Callable[[tuple[tuple[int, ...], ...]], Any]) -> None:
    """Call `function` with the distributed indices of each element of a thread, as in `tile[indices]`."""
    distribution = tile.distribution if isinstance(tile, Tile) else tile
    require_type(distribution, TileDistribution, "sweep_tile's first argument, if it is not a tile,")
    if not callable(function):
        raise LayoutError(f"sweep_tile takes a tile and then a function, not {function!r}")
    spans = [size.as_integers(span, "a span") for span in distribution.get_distributed_spans()]
    for indices in itertools.product(*(itertools.product(*map(range, span)) for span in spans)):
        function(indices)
