"""Tiles: the elements that threads hold in registers, and arithmetic on them.

Outside a kernel a tile holds real data for every thread. Inside one it holds a traced value.

>>> import layoutalg as la
>>> pairs = la.TileDistributionEncoding((), ((3, 2),), ((1,),), ((0,),), (1,), (1,))
>>> tile = make_static_distributed_tensor("int32", la.make_static_tile_distribution(pairs), 2)
>>> tile += tile * 10
>>> tile.thread_buffers.tolist()
[[22, 22], [22, 22], [22, 22]]
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NoReturn

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import TRUE, Condition, conjuncts
from layoutalg.expr.terms import as_expr, unknown_to_python
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.distribution import TileDistribution
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of, convert, dtype_name, integer_range
from layoutalg.program.numbers import NUMBERS
from layoutalg.program.python_state import flatten
from layoutalg.program.recorder import Recorder, Scoped, active_recorder, require_recorder, user_place

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NEED_FLOATS = ("divide", "exp", "sqrt")


def _operator(name: ir.Operator, is_reflected: bool = False) -> Callable[[Tile, Any], Tile]:
    return lambda self, other: combined(name, *((other, self) if is_reflected else (self, other)))


def _in_place(name: ir.Operator) -> Callable[[Tile, Any], Tile]:
    return lambda self, other: self.assign(combined(name, self, other))


class Tile(Scoped):
    """CK's static_distributed_tensor. `dtype` is None for a traced result of a user's function."""

    __array_ufunc__ = None
    followed_by_loops = ("_content",)
    takes_traced_operands = True

    def __init__(self, distribution: TileDistribution, dtype: str | None, content: Any) -> None:
        self.distribution, self.dtype, self._content = distribution, dtype, content
        self._register()
        self.made_under = self.recorder.guard if self.recorder else TRUE

    def __copy__(self) -> Tile:
        return Tile(self.distribution, self.dtype, self.content)

    @property
    def content(self) -> Any:
        """An array [thread, d] outside a kernel, and an `ir.Value` inside one."""
        if self.recorder is not active_recorder():
            raise LayoutError("a tile cannot pass into or out of a kernel; use one of the kernel's buffers")
        if self.recorder:
            self.recorder.require_alive(self.born_in, "a tile")
            if not set(conjuncts(self.made_under)) <= set(conjuncts(self.recorder.guard)):
                fault = (
                    f"{user_place()}: a tile computed in a gpu.when is used outside it, and Python's `=` "
                    "cannot be conditional. Change a tile in place, as with `+=` or `tile.assign(...)`"
                )
                if isinstance(self._content, ir.Computed):
                    raise LayoutError(fault)
                self.recorder.doubts.append(f"{fault}.")  # such kernels have always run
        return self._content

    @property
    def thread_buffers(self) -> NDArray[Any]:
        """Every thread's registers, as an array [thread, d] that may be written to."""
        if self.recorder:
            raise LayoutError(
                f"{user_place()}: a kernel is traced without data, so single elements of a tile cannot be "
                "read or set; use arithmetic on whole tiles, set_tile_if or tile_elementwise"
            )
        buffers: NDArray[Any] = self._content
        return buffers

    @property
    def y_lengths(self) -> tuple[int, ...]:
        return y_lengths(self.distribution)

    def get_tile_distribution(self) -> TileDistribution:
        return self.distribution

    def get_lengths(self) -> tuple[Any, ...]:
        return self.distribution.get_lengths()

    def _register_of(self, indices: Sequence[Sequence[int]]) -> int:
        ys = size.as_integers(self.distribution.get_y_indices_from_distributed_indices(indices), "indices")
        if not all(0 <= y < length for y, length in zip(ys, self.y_lengths)):
            raise LayoutError(f"{indices} is outside the spans {self.distribution.get_distributed_spans()}")
        return int(self.distribution.get_ys_to_d_descriptor().calculate_offset(ys))

    def __getitem__(self, indices: Sequence[Sequence[int]]) -> NDArray[Any]:
        """One element of every thread, by the distributed indices that `sweep_tile` hands out."""
        return self.thread_buffers[:, self._register_of(indices)].copy()

    def __setitem__(self, indices: Sequence[Sequence[int]], values: Any) -> None:
        self.thread_buffers[:, self._register_of(indices)] = values

    def assign(self, other: Any) -> Tile:
        """C++'s `tile = other`, for a tile or a number. A loop carries a tile that is changed in place."""
        other = as_tile(other, self)
        require_same_distribution(other, self.distribution, "the tile that it is assigned to")
        new, old = (cast_tile(self.dtype, other) if self.dtype else other).content, self.content
        is_guarded = self.recorder and self.recorder.guards_since(self.born_in)
        self._content = self.recorder.chosen(new, old) if self.recorder and is_guarded else new
        return self

    __add__, __radd__, __iadd__ = _operator("add"), _operator("add", True), _in_place("add")
    __sub__, __rsub__, __isub__ = _operator("subtract"), _operator("subtract", True), _in_place("subtract")
    __mul__, __rmul__, __imul__ = _operator("multiply"), _operator("multiply", True), _in_place("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __itruediv__ = _in_place("divide")

    def __neg__(self) -> Tile:
        return combined("negative", self)

    def exp(self) -> Tile:
        return combined("exp", self)

    def sqrt(self) -> Tile:
        return combined("sqrt", self)

    def __eq__(self, other: object) -> bool:
        if self.recorder and other is not self and isinstance(other, Tile | Real | size.Traced):
            self._refuse_comparison()
        return other is self

    def _refuse_comparison(self, *_: object) -> NoReturn:
        raise unknown_to_python(
            f"{user_place()}: a tile's elements cannot be compared; use gpu.max or gpu.min"
        )

    def _refuse_operator(self, *_: object) -> NoReturn:
        raise LayoutError(
            f"{user_place()}: tiles have + - * /, .exp(), .sqrt(), gpu.max and gpu.min; for anything else "
            "use tile_elementwise"
        )

    __pow__ = __rpow__ = __abs__ = __floordiv__ = __rfloordiv__ = __mod__ = __matmul__ = _refuse_operator
    __hash__ = object.__hash__
    __lt__ = __le__ = __gt__ = __ge__ = _refuse_comparison

    def __repr__(self) -> str:
        return f"Tile of {self.dtype or 'computed values'} with lengths {self.get_lengths()}"


def y_lengths(distribution: TileDistribution) -> tuple[int, ...]:
    return size.as_integers(distribution.encoding.y_lengths, "the Y lengths")


def thread_count(distribution: TileDistribution) -> int:
    return math.prod(size.as_integers(distribution.encoding.p_lengths, "the P lengths"))


def require_same_distribution(tile: Tile, distribution: TileDistribution, other: str) -> None:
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
        return Tile(
            distribution, name, ir.Constant(int(value) if isinstance(value, Integral) else float(value), name)
        )
    import numpy as np

    shape = thread_count(distribution), math.prod(y_lengths(distribution))
    limits.require_at_most(math.prod(shape), limits.MAX_ELEMENTS, "elements in a tile")
    return Tile(distribution, name, np.full(shape, convert(np.array(value), name)))


def cast_tile(dtype: Any, tile: Tile) -> Tile:
    require_type(tile, Tile, "the tile")
    name, content = dtype_name(dtype), tile.content
    if not tile.recorder:
        return Tile(tile.distribution, name, convert(content, name).copy())
    return Tile(tile.distribution, name, content if tile.dtype == name else ir.Converted(content, name))


def typed(tile: Tile) -> str:
    require_type(tile, Tile, "the tile")
    if tile.dtype is None:
        raise LayoutError(
            f"{user_place()}: what tile_elementwise gives has no type yet; pass it to cast_tile"
        )
    return tile.dtype


def as_tile(value: Any, like: Tile) -> Tile:
    """A number or a traced integer fills a tile, whose type is that of `like`."""
    if isinstance(value, Tile):
        return value
    dtype = typed(like)
    if isinstance(value, Real):
        if "int" in dtype and not _is_value_of(dtype, value):
            raise LayoutError(f"{user_place()}: {value} is no {dtype}; convert the tile with cast_tile first")
        return make_static_distributed_tensor(dtype, like.distribution, value)  # type: ignore[arg-type]
    expr = as_expr(size.as_size(value, "what is combined with a tile, if it is no tile or number,"))
    require_recorder("arithmetic with a symbol").require_known(expr.atoms)
    return Tile(like.distribution, dtype, ir.Integer(expr, dtype))


def _is_value_of(dtype: str, number: Real) -> bool:
    least, greatest = integer_range(dtype)
    return isinstance(number, Integral) and least <= int(number) <= greatest


def combined(operator: ir.Operator | Condition, *operands: Any) -> Tile:
    """An elementwise operation, or a choice, in the widest type among the tiles."""
    ranked = {(("float" in typed(t), bits_of(t.dtype)), t.dtype): t for t in operands if isinstance(t, Tile)}
    (rank, dtype), like = max(ranked.items(), key=lambda item: item[0][0])
    if sum(other == rank for other, _ in ranked) > 1 or (
        "float" not in typed(like) and operator in _NEED_FLOATS
    ):
        names = " and ".join(str(name) for _, name in ranked)
        raise LayoutError(f"{user_place()}: cannot do this to {names}; convert with cast_tile first")
    tiles = [cast_tile(dtype, as_tile(operand, like)) for operand in operands]
    for tile in tiles:
        require_same_distribution(tile, like.distribution, "the other")
    contents: Any = tuple(tile.content for tile in tiles)
    compute: Any = ir.Computed if like.recorder else NUMBERS.compute
    is_choice = isinstance(operator, Condition)
    value = ir.Selected(operator, contents) if is_choice else compute(operator, contents, dtype)  # type: ignore[arg-type]
    return Tile(like.distribution, dtype, value)


def tile_elementwise(function: Callable[..., Any], *tiles: Tile) -> Tile:
    """A new tile of `function` of the given ones. It is called with NumPy arrays, one for each tile."""
    if not callable(function) or not tiles:
        raise LayoutError("tile_elementwise takes a function and then at least one tile")
    require_type(tiles[0], Tile, "the tile")
    distribution = tiles[0].distribution
    for tile in tiles:
        require_same_distribution(tile, distribution, "the first tile")
    contents = tuple(tile.content for tile in tiles)
    if recorder := active_recorder():
        _require_fixed(function, recorder)
        return Tile(distribution, None, ir.Applied(function, contents))
    result = NUMBERS.apply(function, contents)
    return Tile(distribution, dtype_name(result.dtype), result)


def _require_fixed(function: Callable[..., Any], recorder: Recorder) -> None:
    """The function is called only when the launch runs, so what it sees must stay as it is now."""
    place, seen = user_place(), flatten([(("function",), function)]).labels
    if any(symbol.has_index for symbol in size.symbols_in(tuple(seen.values()))):
        raise LayoutError(f"{place}: an elementwise function cannot use a block, thread or loop index")

    def check() -> None:
        now = flatten([(("function",), function)]).labels
        if changed := [path for path in seen if path not in now or now[path] != seen[path]]:
            name = changed[0][:2][-1]
            raise LayoutError(
                f"{place}: the elementwise function is called when the launch runs, and `{name}` has changed "
                f"by then; bind its present value, as in `lambda x, {name}={name}: ...`"
            )

    recorder.late_checks.append(check)
