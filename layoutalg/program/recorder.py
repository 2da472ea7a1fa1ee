"""What is written down while a kernel's body runs, and the scopes that keep a trace faithful to it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, Condition, all_of
from layoutalg.expr.sizes import symbols_in, tracing
from layoutalg.expr.terms import Symbol
from layoutalg.place import Place
from layoutalg.program.ir import BLOCK, THREAD, Access, Barrier, Buffer, Statement

if TYPE_CHECKING:
    from layoutalg.program.window import TileWindow

_NOT_THE_USER = ("layoutalg.program.", "contextlib")
UNROLL = "Python's range() unrolls a loop of known length, and has none of these limits"


@dataclass(frozen=True, eq=False)
class Scope:
    """One `with gpu.when(...)`, or one pass through the body of a `gpu.loop`."""

    place: Place
    guard: Condition = TRUE
    counter: Symbol | None = None


Scopes = tuple[Scope, ...]


@dataclass(eq=False)
class Recorder:
    wave_size: int
    dialect: str
    target: str
    buffers: list[Buffer]
    body: list[Statement] = field(default_factory=list)
    scopes: Scopes = ()
    windows: list[TileWindow] = field(default_factory=list)
    loop_count: int = 0
    open_loops: list[Place] = field(default_factory=list)
    late_checks: list[Callable[[], None]] = field(default_factory=list)  # for when the body has returned
    left_early: Place | None = None  # a loop that Python left before its end

    @property
    def guard(self) -> Condition:
        return all_of(scope.guard for scope in self.scopes)

    @property
    def in_loop(self) -> bool:
        return any(scope.counter for scope in self.scopes)

    def record(self, statement: Access | Barrier) -> None:
        self.require_whole_loops()
        used = statement.guard.symbols
        if isinstance(statement, Access):
            self._require_traceable(statement)
            used |= symbols_in((statement.pointer, statement.origin, statement.partition))
        known = {*BLOCK, THREAD, *(scope.counter for scope in self.scopes)}
        if any(symbol.has_index and symbol not in known for symbol in used):
            raise LayoutError(f"{statement.place}: a gpu.loop's counter is used outside that loop. {UNROLL}")
        self.body.append(statement)

    def _require_traceable(self, access: Access) -> None:
        if not any(access.buffer is buffer for buffer in self.buffers):
            raise LayoutError(
                f"{access.place}: inside a kernel, a view's data must be one of the kernel's buffers or "
                "come from gpu.lds(); pass the array or the dtype to .launch() instead"
            )
        arguments = tuple(step.transform.arguments for step in access.descriptor.steps)
        if any(symbol.has_index for symbol in symbols_in(arguments)):
            raise LayoutError(
                f"{access.place}: the descriptor depends on a block, a thread or a loop counter; put that "
                "part in the window's origin, or add it to the pointer"
            )

    def finish(self) -> None:
        self.left_early = self.left_early or next(iter(self.open_loops), None)
        self.require_whole_loops()
        for check in self.late_checks:
            check()

    def require_whole_loops(self) -> None:
        if self.left_early:
            raise LayoutError(f"{self.left_early}: a gpu.loop cannot be left by break or return. {UNROLL}")

    def require_alive(self, born_in: Scopes, what: str) -> None:
        """Refuse a tile or a window from a pass of a loop that has ended."""
        self.require_whole_loops()
        for scope in born_in:
            if scope.counter and scope not in self.scopes:
                raise LayoutError(
                    f"{user_place()}: {what} made in the gpu.loop at {scope.place} is carried to the next "
                    f"round or out of the loop. {UNROLL}"
                )

    def require_unconditional(self, born_in: Scopes, what: str) -> None:
        """Refuse a change that only some threads would make: Python holds one object for all of them."""
        for scope in self.scopes:
            if scope not in born_in and scope.counter is None:
                raise LayoutError(
                    f"{user_place()}: {what} made outside the gpu.when at {scope.place} cannot be changed "
                    "inside it; change it outside, or make a new one inside"
                )


_active: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
active_recorder = _active.get


@contextmanager
def recording(recorder: Recorder) -> Iterator[None]:
    token = _active.set(recorder)
    try:
        with tracing():
            yield
    finally:
        _active.reset(token)


def user_frame() -> FrameType:
    """The nearest caller outside this package."""
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_NOT_THE_USER):
        frame = frame.f_back
    return frame


def user_place() -> Place:
    frame = user_frame()
    return Place(frame.f_code.co_filename, frame.f_lineno)
