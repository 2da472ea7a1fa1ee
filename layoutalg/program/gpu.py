"""The first argument of a kernel's body: ids, LDS, barriers, guards, loops, and choices between values."""

from __future__ import annotations

import ast
import functools
import linecache
import operator
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import TRUE, Condition, select
from layoutalg.expr.sizes import Size, Traced, as_test
from layoutalg.expr.terms import Expr, as_expr, maximum, minimum, unknown_to_python
from layoutalg.program import ir
from layoutalg.program.dtypes import dtype_name
from layoutalg.program.recorder import Recorder, Scope, active_recorder, user_place
from layoutalg.program.rounds import Rounds
from layoutalg.program.tile import Tile, combined
from layoutalg.program.view import Pointer
from layoutalg.program.watch import unwatched
from layoutalg.program.waves import shuffled


class _Axes:
    __slots__ = ()
    x, y, z = (Traced(axis.expr) for axis in ir.BLOCK)


class _BlockNumber(_Axes, Traced):
    """The id in a one-dimensional grid."""


class _BlockIndex(_Axes, tuple[Traced, ...]):
    """The id in a grid that was given as a sequence: one entry for each of its lengths."""

    def __eq__(self, other: Any) -> Any:
        others = other if isinstance(other, tuple | list) else (other,)
        if len(others) != len(self):
            raise LayoutError(
                f"the block id has {len(self)} entries, so it cannot be compared with {other!r}"
            )
        return functools.reduce(operator.and_, map(operator.eq, self, others))

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _BlockIndex(part) if isinstance(index, slice) else part

    def __bool__(self) -> bool:
        raise unknown_to_python("Python cannot branch on the block id; write `with gpu.when(...)`")


@functools.lru_cache(maxsize=16)
@unwatched()
def _left_early(source: str) -> set[int]:
    """The lines that open a `with` block which ends as C++'s `if (...) return;` does."""
    try:
        blocks = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.With)]
    except (SyntaxError, ValueError):  # not the text that was run
        return set()
    return {
        item.context_expr.lineno
        for block in blocks
        for item in block.items
        if isinstance(last := block.body[-1], ast.Return | ast.Break | ast.Continue)
        and getattr(last, "value", None) is None
    }


class _When(AbstractContextManager[None]):
    __slots__ = ("_condition", "_guarded", "_outer", "_recorder", "_scope")

    def __init__(self, recorder: Recorder, condition: Condition) -> None:
        self._recorder, self._condition, self._scope = recorder, condition, Scope(user_place())

    def __enter__(self) -> None:
        self._recorder.require_known(self._condition.atoms)
        if (place := self._scope.place).line in _left_early("".join(linecache.getlines(place.file))):
            self._recorder.doubts.append(
                f"{place}: all threads take the return, break or continue in this gpu.when. Put what follows "
                "under the opposite condition."
            )
        self._outer, self._guarded = self._recorder.scopes, self._recorder.when(self._condition)
        self._recorder.scopes += (self._scope,)
        self._guarded.__enter__()

    def __exit__(self, *exception: Any) -> None:
        self._recorder.scopes = self._outer
        self._guarded.__exit__(None, None, None)

    def __bool__(self) -> bool:
        raise LayoutError(f"{self._scope.place}: write `with gpu.when(...):`, not `if`")


class Gpu:
    """`block_id` is one value if the grid is, and else a tuple like the grid. Both have `.x`, `.y`, `.z`."""

    def __init__(self, recorder: Recorder, grid_rank: int | None) -> None:
        self._recorder = recorder
        self.block_id: Any = (
            _BlockNumber(ir.BLOCK[0].expr)
            if grid_rank is None
            else _BlockIndex((_Axes.x, _Axes.y, _Axes.z)[:grid_rank])
        )
        self.thread_id: Any = Traced(ir.THREAD.expr)
        self.block_size, self.wave_size, self.target = recorder.block, recorder.wave_size, recorder.target

    @property
    def _active(self) -> Recorder:
        if active_recorder() is not self._recorder:
            raise LayoutError("`gpu` can be used only while its kernel's body runs")
        return self._recorder

    def lds(self, size: Any, dtype: Any, name: str | None = None) -> Any:
        """A pointer to `size` elements of LDS, of which each block has its own. `name` is for reports."""
        if self._active.in_loop:
            raise LayoutError(f"{user_place()}: LDS is allocated once; call gpu.lds before the gpu.loop")
        elements = _uniform(size, "the size of LDS")
        return Pointer(self._active.allocate(elements, dtype_name(dtype), name, user_place()))

    def block_sync_lds(self) -> None:
        """A barrier for the threads of a block. It does not wait for asynchronous loads."""
        self._active.add(ir.Barrier(TRUE, user_place()))

    def async_load_fence(self, count: int = 0) -> None:
        """Wait until at most `count` vectors of this thread's asynchronous loads are unfinished."""
        self._active.add(ir.Wait(size.as_integer(count, "a wait's count"), TRUE, user_place()))

    def when(self, condition: Any) -> AbstractContextManager[None]:
        """In this `with` block, only threads for which the condition holds make accesses or change tiles."""
        return _When(self._active, as_test(condition, "gpu.when's condition"))

    def loop(self, count: Any) -> Iterator[Any]:
        """Like `range(count)`, but traced as one loop, so that the count may be large or symbolic."""
        return Rounds(self._active, _uniform(count, "a gpu.loop's count"), user_place())

    def min(self, a: Any, b: Any) -> Any:
        """Of two integers, or elementwise if one is a tile."""
        return combined("minimum", a, b) if _has_tile(a, b) else _public(minimum, a, b)

    def max(self, a: Any, b: Any) -> Any:
        return combined("maximum", a, b) if _has_tile(a, b) else _public(maximum, a, b)

    def select(self, condition: Any, then: Any, otherwise: Any) -> Any:
        """`then if condition else otherwise`, of integers or of tiles."""
        test = as_test(condition, "gpu.select's condition")
        if _has_tile(then, otherwise):
            self._active.require_known(test.atoms)
            return combined(test, then, otherwise)
        return _public(functools.partial(select, test), then, otherwise)

    def index_t(self, value: Any) -> Any:
        """The value, which the C++ holds in 32 bits. `check` requires it to fit. Other sums have 64 bits."""
        self._active.add(ir.Narrowing(as_expr(size.as_size(value, "an index_t")), 32, TRUE, user_place()))
        return value

    def warp_shuffle(self, tile: Tile, lane: Any) -> Tile:
        """The tile that lane `lane` of this thread's wave holds."""
        return shuffled(self._active, tile, as_expr(size.as_size(lane, "the lane")))


def _has_tile(*operands: Any) -> bool:
    return any(isinstance(operand, Tile) for operand in operands)


def _public(choose: Any, *operands: Any) -> Any:
    sizes = [size.as_size(operand, "an operand") for operand in operands]
    chosen: Expr = choose(*map(as_expr, sizes))
    return chosen.constant if size.is_static(*sizes) and not chosen.atoms else size.public(chosen)


def _uniform(value: Any, what: str) -> Size:
    checked = size.as_size(value, what)
    if not isinstance(checked, int) and checked.has_index:
        raise LayoutError(
            f"{user_place()}: {what} must be the same for every block, thread and round, not {checked}; "
            "use the largest, and leave out the rest with gpu.when"
        )
    return checked
