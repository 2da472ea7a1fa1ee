"""The first argument of a kernel's body: ids, LDS, barriers, guards and loops."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.assumptions import read_assumption
from layoutalg.expr.conditions import Condition, as_condition
from layoutalg.expr.sizes import Size, Traced
from layoutalg.program import ir
from layoutalg.program.dtypes import dtype_name
from layoutalg.program.loops import trace_loop
from layoutalg.program.recorder import Recorder, Scope, active_recorder, user_place
from layoutalg.program.view import Pointer


class _Axes:
    __slots__ = ()
    x, y, z = (Traced(axis.expr) for axis in ir.BLOCK)


class _BlockNumber(_Axes, Traced):
    """The id in a one-dimensional grid."""


class _BlockIndex(_Axes, tuple[Traced, ...]):
    """The id in a grid that was given as a sequence: one entry for each of its lengths."""


@dataclass
class _When(AbstractContextManager[None]):
    recorder: Recorder
    scope: Scope

    def __enter__(self) -> None:
        self._outer = self.recorder.scopes
        self.recorder.scopes += (self.scope,)

    def __exit__(self, *exception: object) -> None:
        self.recorder.scopes = self._outer

    def __bool__(self) -> bool:
        raise LayoutError(f"{self.scope.place}: write `with gpu.when(...):`, not `if`")


class Gpu:
    """`block_id` is one value if the grid is, and else a tuple like the grid. Both have `.x`, `.y`, `.z`."""

    def __init__(self, recorder: Recorder, grid_rank: int | None, block_size: int) -> None:
        self._recorder = recorder
        self.block_id: Any = (
            _BlockNumber(ir.BLOCK[0].expr)
            if grid_rank is None
            else _BlockIndex((_Axes.x, _Axes.y, _Axes.z)[:grid_rank])
        )
        self.thread_id: Any = Traced(ir.THREAD.expr)
        self.block_size = block_size
        self.wave_size = recorder.wave_size

    @property
    def _active(self) -> Recorder:
        if active_recorder() is not self._recorder:
            raise LayoutError("`gpu` can be used only while its kernel's body runs")
        return self._recorder

    def lds(self, size: Any, dtype: Any, name: str | None = None) -> Any:
        """A pointer to `size` elements of LDS, of which each block has its own. `name` is for reports."""
        recorder = self._active
        if recorder.in_loop:
            raise LayoutError(f"{user_place()}: LDS is allocated once; call gpu.lds before the gpu.loop")
        elements = _uniform(size, "the size of LDS")
        if isinstance(elements, int) and elements < 0:
            raise LayoutError(f"{user_place()}: the size of LDS cannot be negative, as {elements} is")
        taken = [buffer.name for buffer in recorder.buffers]
        if name is None:
            name = next(n for n in ("lds", *(f"lds{k + 2}" for k in range(len(taken)))) if n not in taken)
        elif not isinstance(name, str) or name in taken:
            raise LayoutError(f"{user_place()}: {name!r} must be a string and none of {', '.join(taken)}")
        recorder.buffers.append(ir.Buffer(name, dtype_name(dtype), True, elements))
        return Pointer(recorder.buffers[-1])

    def block_sync_lds(self) -> None:
        """A barrier for the threads of a block."""
        self._active.record(ir.Barrier(self._active.guard, user_place()))

    def when(self, condition: Any) -> AbstractContextManager[None]:
        """In this `with` block, only threads for which the condition holds make accesses."""
        return _When(self._active, Scope(user_place(), guard=as_test(condition, "gpu.when's condition")))

    def loop(self, count: Any) -> Iterator[Any]:
        """Like `range(count)`, but traced as one loop, so that the count may be large or symbolic."""
        return trace_loop(self._active, _uniform(count, "a gpu.loop's count"), user_place())


def _uniform(value: Any, what: str) -> Size:
    checked = size.as_size(value, what)
    if not isinstance(checked, int) and checked.has_index:
        raise LayoutError(
            f"{user_place()}: {what} must be the same for every block, thread and round, not {checked}; "
            "use the largest, and leave out the rest with gpu.when"
        )
    return checked


def as_test(value: Any, what: str) -> Condition:
    """Accept a comparison of traced values, a SymPy relation or a bool."""
    if isinstance(value, Condition | bool) or (getattr(value, "dtype", None) == "bool" and not value.ndim):
        return as_condition(value)
    if size.is_sympy(value):
        return read_assumption(value, {})
    raise LayoutError(f"{what} must be a comparison such as `gpu.thread_id < 64`, not {value!r}")
