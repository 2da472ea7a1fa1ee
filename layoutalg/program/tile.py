"""Tiles: the elements that threads hold in registers, and the calls that move and change them.

Outside a kernel a tile holds real data for every thread. Inside one it holds a traced value.

>>> import numpy as np, layoutalg as la
>>> pairs = la.TileDistributionEncoding((), ((3, 2),), ((1,),), ((0,),), (1,), (1,))
>>> view = la.make_naive_tensor_view_packed(np.arange(8), (8,))
>>> window = la.make_tile_window(view, (6,), (1,), la.make_static_tile_distribution(pairs))
>>> load_tile(window).thread_buffers.tolist()
[[1, 2], [3, 4], [5, 6]]
"""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.terms import Substitution
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.distribution import TileDistribution
from layoutalg.program import ir
from layoutalg.program.dtypes import convert, dtype_name
from layoutalg.program.recorder import UNROLL, Recorder, active_recorder, user_place
from layoutalg.program.window import TileWindow, make_tile_window

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Tile:
    """CK's static_distributed_tensor. `dtype` is None for a traced result of a user's function."""

    def __init__(self, distribution: TileDistribution, dtype: str | None, content: Any) -> None:
        self.distribution, self.dtype, self._content = distribution, dtype, content
        self.recorder = active_recorder()
        self.born_in = self.recorder.scopes if self.recorder else ()

    @property
    def content(self) -> Any:
        """An array [thread, d] outside a kernel, and an `ir.Value` inside one."""
        if self.recorder is not active_recorder():
            raise LayoutError("a tile cannot pass into or out of a kernel; use one of the kernel's buffers")
        if self.recorder:
            self.recorder.require_alive(self.born_in, "a tile")
        return self._content

    @property
    def thread_buffers(self) -> NDArray[Any]:
        """Every thread's registers, as an array [thread, d] that may be written to."""
        if self.recorder:
            raise LayoutError(
                f"{user_place()}: a kernel is traced without data, so single elements of a tile cannot be "
                "read or set; use tile_elementwise"
            )
        buffers: NDArray[Any] = self._content
        return buffers

    def get_tile_distribution(self) -> TileDistribution:
        return self.distribution

    def get_lengths(self) -> tuple[Any, ...]:
        return self.distribution.get_lengths()

    def _register_of(self, indices: Sequence[Sequence[int]]) -> int:
        ys = size.as_integers(self.distribution.get_y_indices_from_distributed_indices(indices), "indices")
        if not all(0 <= y < length for y, length in zip(ys, _y_lengths(self.distribution))):
            raise LayoutError(f"{indices} is outside the spans {self.distribution.get_distributed_spans()}")
        return int(self.distribution.get_ys_to_d_descriptor().calculate_offset(ys))

    def __getitem__(self, indices: Sequence[Sequence[int]]) -> NDArray[Any]:
        """One element of every thread, by the distributed indices that `sweep_tile` hands out."""
        return self.thread_buffers[:, self._register_of(indices)].copy()

    def __setitem__(self, indices: Sequence[Sequence[int]], values: Any) -> None:
        self.thread_buffers[:, self._register_of(indices)] = values

    def _assign(self, other: Tile) -> None:
        if self.recorder:
            self.recorder.require_unconditional(self.born_in, "a tile")
            if any(scope not in self.born_in for scope in self.recorder.scopes):
                raise LayoutError(
                    f"{user_place()}: a tile made before a gpu.loop cannot be changed inside it; make it in "
                    f"the loop. {UNROLL}"
                )
        self._content = other.content

    def __repr__(self) -> str:
        return f"Tile of {self.dtype or 'computed values'} with lengths {self.get_lengths()}"


def _y_lengths(distribution: TileDistribution) -> tuple[int, ...]:
    return size.as_integers(distribution.encoding.y_lengths, "the Y lengths")


def _thread_count(distribution: TileDistribution) -> int:
    return math.prod(size.as_integers(distribution.encoding.p_lengths, "the P lengths"))


def _require_same_distribution(tile: Tile, distribution: TileDistribution, other: str) -> None:
    require_type(tile, Tile, "the tile")
    mine, theirs = tile.distribution.encoding, distribution.encoding
    if (mine.rs, mine.hs, mine.ps, mine.ys) != (theirs.rs, theirs.hs, theirs.ps, theirs.ys):
        raise LayoutError(
            f"{user_place()}: the tile is distributed by {mine}, but {other} by {theirs}. Use shuffle_tile "
            "to reorder a thread's own elements, or go through LDS to pass them between threads"
        )


def make_static_distributed_tensor(dtype: Any, distribution: TileDistribution, value: float = 0) -> Tile:
    """A tile with `value` in every element."""
    require_type(distribution, TileDistribution, "the distribution")
    name = dtype_name(dtype)
    if not isinstance(value, Real):
        raise LayoutError(f"a tile's value must be a known number, not {value!r}")
    if active_recorder():
        return Tile(distribution, name, ir.Constant(value, name))
    import numpy as np

    shape = _thread_count(distribution), math.prod(_y_lengths(distribution))
    limits.require_at_most(math.prod(shape), limits.MAX_ELEMENTS, "elements in a tile")
    return Tile(distribution, name, np.full(shape, convert(np.array(value), name)))


def load_tile(window: TileWindow) -> Tile:
    """Load as CK does: whole vectors, each masked or not by its first element alone."""
    require_type(window, TileWindow, "the window")
    distribution, dtype = window.get_tile_distribution(), window.view.dtype
    if recorder := active_recorder():
        load = window.as_access("load", recorder.wave_size, recorder.dialect)
        load = dataclasses.replace(load, guard=recorder.guard)
        recorder.record(load)
        return Tile(distribution, dtype, ir.Loaded(load, tuple(y.expr for y in load.ys)))
    return Tile(distribution, dtype, _run_now(window, "load", None))


def store_tile(window: TileWindow, tile: Tile) -> None:
    """Store, converting to the window's type. A window without a distribution takes the tile's."""
    _write(window, "store", tile)


def update_tile(window: TileWindow, tile: Tile) -> None:
    """Add the tile to memory, atomically."""
    _write(window, "update", tile)


def _write(window: TileWindow, op: Literal["store", "update"], tile: Tile) -> None:
    require_type(window, TileWindow, "the window")
    require_type(tile, Tile, "the tile")
    if window.distribution is None:
        window = make_tile_window(window, tile.distribution)
    _require_same_distribution(tile, window.get_tile_distribution(), "the window")
    content = cast_tile(window.view.dtype, tile).content
    if recorder := active_recorder():
        access = window.as_access(op, recorder.wave_size, recorder.dialect)
        recorder.record(dataclasses.replace(access, guard=recorder.guard, value=content))
    else:
        _run_now(window, op, content)


def _run_now(window: TileWindow, op: Literal["load", "store", "update"], registers: Any) -> Any:
    from layoutalg.program.interpreter import run_access

    if window.view.data is None:
        raise LayoutError(f"the view has only a type ({window.view.dtype}); give it a flat array to {op}")
    if names := window.size_symbols:
        raise LayoutError(f"to {op}, sizes must be known, but {', '.join(names)} are symbolic; use .subs()")
    threads = _thread_count(window.get_tile_distribution())
    return run_access(window.as_access(op), threads, window.view.data, registers)


def cast_tile(dtype: Any, tile: Tile) -> Tile:
    require_type(tile, Tile, "the tile")
    name, content = dtype_name(dtype), tile.content
    if not tile.recorder:
        return Tile(tile.distribution, name, convert(content, name).copy())
    return Tile(tile.distribution, name, content if tile.dtype == name else ir.Converted(content, name))


def tile_elementwise(function: Callable[..., Any], *tiles: Tile) -> Tile:
    """A new tile of `function` of the given ones. It is called with NumPy arrays, one for each tile."""
    if not callable(function) or not tiles:
        raise LayoutError("tile_elementwise takes a function and then at least one tile")
    require_type(tiles[0], Tile, "the tile")
    distribution = tiles[0].distribution
    for tile in tiles:
        _require_same_distribution(tile, distribution, "the first tile")
    contents = tuple(tile.content for tile in tiles)
    if recorder := active_recorder():
        _require_fixed(function, recorder)
        return Tile(distribution, None, ir.Applied(function, contents))
    from layoutalg.program.interpreter.values import apply

    result = apply(function, contents)
    return Tile(distribution, dtype_name(result.dtype), result)


def _require_fixed(function: Callable[..., Any], recorder: Recorder) -> None:
    """The function is called only when the launch runs, so what it sees must stay as it is now."""
    from layoutalg.program.snapshot import function_snapshot

    place, seen = user_place(), function_snapshot(function)
    if any(symbol.has_index for symbol in size.symbols_in(tuple(seen.values()))):
        raise LayoutError(f"{place}: an elementwise function cannot use a block, thread or loop index")

    def check() -> None:
        now = function_snapshot(function)
        if changed := [path for path in seen if path not in now or now[path] != seen[path]]:
            name = changed[0][:2][-1]
            raise LayoutError(
                f"{place}: the elementwise function is called when the launch runs, and `{name}` has changed "
                f"by then; bind its present value, as in `lambda x, {name}={name}: ...`"
            )

    recorder.late_checks.append(check)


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
    axes = [old.ys.index(component) for component in new.ys]
    if tile.recorder:
        content = _with_ys_reordered(tile.content, axes)
    else:
        by_y = tile.content.reshape(-1, *_y_lengths(tile.distribution))
        content = by_y.transpose(0, *(axis + 1 for axis in axes)).copy().reshape(tile.content.shape)
    shuffled = Tile(distribution, tile.dtype, content)
    if not isinstance(out, Tile):
        return shuffled
    out._assign(cast_tile(out.dtype, shuffled) if out.dtype else shuffled)
    return out


def _with_ys_reordered(value: ir.Value, axes: list[int]) -> ir.Value:
    from layoutalg.program.rewrite import with_loaded

    ys = ir.y_symbols(len(axes))
    rename = Substitution({ys[old]: ys[new].expr for new, old in enumerate(axes)})
    return with_loaded(value, lambda loaded: ir.Loaded(loaded.load, tuple(map(rename, loaded.ys))))


def sweep_tile(tile: Tile | TileDistribution, function: Callable[[tuple[tuple[int, ...], ...]], Any]) -> None:
    """Call `function` with the distributed indices of each element of a thread, as in `tile[indices]`."""
    distribution = tile.distribution if isinstance(tile, Tile) else tile
    require_type(distribution, TileDistribution, "sweep_tile's first argument, if it is not a tile,")
    if not callable(function):
        raise LayoutError(f"sweep_tile takes a tile and then a function, not {function!r}")
    spans = [size.as_integers(span, "a span") for span in distribution.get_distributed_spans()]
    for indices in itertools.product(*(itertools.product(*map(range, span)) for span in spans)):
        function(indices)
