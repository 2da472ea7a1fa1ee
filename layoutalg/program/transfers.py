"""Moving tiles between registers and memory. Outside a kernel that happens at once, for every thread.

>>> import numpy as np, layoutalg as la
>>> pairs = la.TileDistributionEncoding((), ((3, 2),), ((1,),), ((0,),), (1,), (1,))
>>> view = la.make_naive_tensor_view_packed(np.arange(8), (8,))
>>> window = la.make_tile_window(view, (6,), (1,), la.make_static_tile_distribution(pairs))
>>> load_tile(window).thread_buffers.tolist()
[[1, 2], [3, 4], [5, 6]]
"""

from __future__ import annotations

import dataclasses
from typing import Any, Literal

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE
from layoutalg.layout.adaptor import require_type
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer
from layoutalg.program.recorder import active_recorder, require_recorder, user_place
from layoutalg.program.tile import Tile, cast_tile, combined, require_same_distribution, thread_count
from layoutalg.program.window import TileWindow, make_tile_window


def load_tile(window: TileWindow, fill: float = 0) -> Tile:
    """Load as CK does: whole vectors, each masked or not by its first element alone.

    In a kernel, an element that a pad or the range check leaves out can be given `fill` in place of 0.
    """
    require_type(window, TileWindow, "the window")
    distribution, dtype = window.get_tile_distribution(), window.view.dtype
    is_filled = not isinstance(fill, int | float) or fill != 0
    if not is_filled and not active_recorder():
        return Tile(distribution, dtype, _run_now(window, "load", None))
    recorder = require_recorder("a fill value")
    load = window.as_access("load", recorder.wave_size, recorder.dialect)
    tile = Tile(distribution, dtype, recorder.add(load))
    if not is_filled:
        tile.made_under = TRUE  # the load has its own guard
        return tile
    element = Transfer.at(load, tile.content.ys)
    return combined(element.takes_effect | ~element.is_issued | ~recorder.guard, tile, fill)


def store_tile(window: TileWindow, tile: Tile) -> None:
    """Store, converting to the window's type. A window without a distribution takes the tile's."""
    _write(window, "store", tile)


def update_tile(window: TileWindow, tile: Tile) -> None:
    """Add the tile to memory, atomically."""
    _write(window, "update", tile)


def async_load_tile(lds_window: TileWindow, window: TileWindow) -> None:
    """Start to copy a global window into LDS, in that window's vectors. See `gpu.async_load_fence`."""
    recorder = require_recorder("async_load_tile")
    require_type(window, TileWindow, "the window")
    require_type(lds_window, TileWindow, "the LDS window")
    if lds_window.distribution not in (None, window.get_tile_distribution()):
        raise LayoutError(f"{user_place()}: the LDS window must have the other's distribution, or none")
    load = window.as_access("load", recorder.wave_size, recorder.dialect)
    target = make_tile_window(lds_window, window.distribution, partition_index=load.partition)
    store = target.as_access("store", recorder.wave_size, recorder.dialect)
    copied = recorder.add(dataclasses.replace(load, is_async=True))
    vectors: dict[str, Any] = {"curve": load.curve, "vector_dim": load.vector_dim}
    recorder.add(dataclasses.replace(store, value=copied, is_async=True, **vectors))


def _write(window: TileWindow, op: Literal["store", "update"], tile: Tile) -> None:
    require_type(window, TileWindow, "the window")
    require_type(tile, Tile, "the tile")
    if window.distribution is None:
        window = make_tile_window(window, tile.distribution)
    require_same_distribution(tile, window.get_tile_distribution(), "the window")
    content = cast_tile(window.view.dtype, tile).content
    if recorder := active_recorder():
        access: ir.Access = window.as_access(op, recorder.wave_size, recorder.dialect)
        recorder.add(dataclasses.replace(access, value=content))
    else:
        _run_now(window, op, content)


def _run_now(window: TileWindow, op: Literal["load", "store", "update"], registers: Any) -> Any:
    from layoutalg.program.interpreter import run_access

    if window.view.data is None:
        raise LayoutError(f"the view has only a type ({window.view.dtype}); give it a flat array to {op}")
    if names := window.size_symbols:
        raise LayoutError(f"to {op}, sizes must be known, but {', '.join(names)} are symbolic; use .subs()")
    threads = thread_count(window.get_tile_distribution())
    return run_access(window.as_access(op), threads, window.view.data, registers)
