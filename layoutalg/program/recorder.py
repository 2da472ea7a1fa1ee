"""The builder that a Python kernel drives, with the scopes that keep a trace faithful to the kernel."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, equal
from layoutalg.expr.evaluate import lower_bound
from layoutalg.expr.sizes import ON_DIVISOR, Traced, symbols_in
from layoutalg.expr.terms import ZERO, Atom, Expr, Symbol, as_expr, entries_in, entry
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.descriptor import make_naive_tensor_descriptor_packed
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.builder import Builder, Made
from layoutalg.program.rewrite import atoms_of

_NOT_THE_USER = ("layoutalg.program.", "layoutalg.expr.", "contextlib")
UNROLL = "Python's range() unrolls a loop of known length, and has none of these limits"


class WrongTarget(LayoutError):
    """The body needs an instruction or a wave size that this target lacks."""


@dataclass(frozen=True, eq=False)
class Scope:
    """One `with gpu.when(...)`, or one pass through the body of a `gpu.loop`."""

    place: Place
    counter: Symbol | None = None


Scopes = tuple[Scope, ...]


class Scoped:
    """A tile or a window: a mutable object, whose changes a loop must know of."""

    followed_by_loops: ClassVar[tuple[str, ...]]  # the attributes that may change from round to round

    def _register(self) -> None:
        self.recorder = active_recorder()
        self.born_in = self.recorder.scopes if self.recorder else ()
        if self.recorder:
            self.recorder.objects[next(self.recorder.serial_numbers)] = self


class Recorder(Builder):
    def __init__(self, target: str, dialect: str, arguments: Sequence[ir.Buffer], block: int) -> None:
        super().__init__(target, arguments)
        self.dialect, self.block = dialect, block
        self.scopes: Scopes = ()
        self.objects: WeakValueDictionary[int, Scoped] = WeakValueDictionary()
        self.serial_numbers = itertools.count()
        self.open_loops: list[Place] = []
        self.late_checks: list[Callable[[], None]] = []  # for when the body has returned
        self.left_early: Place | None = None  # a loop that Python left before its end
        self.doubts: list[str] = []
        self._entries: dict[Atom, list[Scopes]] = {}  # where each was loaded

    @property
    def in_loop(self) -> bool:
        return any(scope.counter for scope in self.scopes)

    def is_alive(self, born_in: Scopes) -> bool:
        return all(scope in self.scopes for scope in born_in if scope.counter)

    def add(self, statement: Made) -> Any:
        self.require_whole_loops()
        if isinstance(statement, ir.Access):
            self._require_traceable(statement)
        self.require_known(atoms_of(statement) | self.guard.atoms)
        return super().add(statement)

    def require_known(self, atoms: frozenset[Atom]) -> None:
        counters = {atom for atom in atoms if isinstance(atom, Symbol) and atom.name.startswith("loop")}
        if any(counter.has_index for counter in counters - {scope.counter for scope in self.scopes}):
            raise LayoutError(f"{user_place()}: a gpu.loop's counter is used outside that loop. {UNROLL}")
        for atom in entries_in(atoms):
            if not any(set(scopes) <= set(self.scopes) for scopes in self._entries.get(atom, ())):
                raise LayoutError(
                    f"{user_place()}: {atom} is used outside the gpu.when or loop that loads it"
                )

    def _require_traceable(self, access: ir.Access) -> None:
        names = [buffer.name for buffer in self.buffers if buffer.is_lds]
        if not any(access.buffer is buffer for buffer in self.buffers) and access.buffer.name not in names:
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

    def note_divisor(self, divisor: Expr) -> None:
        if not divisor.constant and lower_bound(divisor) < 1:
            self.add(ir.Obligation(~equal(divisor, 0), "the divisor is other than 0", TRUE, user_place()))

    def load_entry(self, buffer: ir.Buffer, offset: Expr) -> Expr:
        """The load is an ordinary one of one element, so that it is held to the buffer's bounds."""
        if buffer.is_lds or "int" not in buffer.dtype:
            raise LayoutError(
                f"{user_place()}: an index is loaded from an argument of an integer type, which "
                f"{buffer.name} is not; load other data through a window"
            )
        alone = TileDistribution(TileDistributionEncoding((1,), ((1,),), ((0,),), ((0,),), (1,), (0,)))
        view = "generic", offset, make_naive_tensor_descriptor_packed((1,))
        window = (ZERO,), (1,), alone, (ZERO,), SpaceFillingCurve((1,), (0,), (1,)), 0
        self.add(ir.Access("load", buffer, *view, *window, TRUE, None, user_place(), dialect=self.dialect))  # type: ignore[arg-type]
        loaded = entry(buffer.name, offset)
        self._entries.setdefault(loaded.atom, []).append(self.scopes)  # type: ignore[arg-type]
        return loaded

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
                    "round or out of the loop. Make it before the loop and change it in place, as with "
                    f"`+=`, `tile.assign(...)` or `window.move(...)`. {UNROLL}"
                )

    def guards_since(self, born_in: Scopes) -> list[Scope]:
        return [scope for scope in self.scopes if scope not in born_in and scope.counter is None]

    def require_unconditional(self, born_in: Scopes, what: str) -> None:
        """Refuse a change that only some threads would make: Python holds one object for all of them."""
        for scope in self.guards_since(born_in):
            raise LayoutError(
                f"{user_place()}: {what} made outside the gpu.when at {scope.place} cannot be changed "
                "inside it; change it outside, or make a new one inside"
            )


_active: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
active_recorder = _active.get


def require_recorder(what: str) -> Recorder:
    if (recorder := active_recorder()) is None:
        raise LayoutError(f"{what} works only inside a kernel")
    return recorder


@contextmanager
def recording(recorder: Recorder) -> Iterator[None]:
    token, hook = _active.set(recorder), ON_DIVISOR.set(recorder.note_divisor)
    try:
        yield
    finally:
        _active.reset(token)
        ON_DIVISOR.reset(hook)


def call_at_index(function: Callable[..., Any], index: Sequence[Any], what: str) -> Any:
    try:
        return function(*(Traced(as_expr(each)) for each in index))
    except TypeError as error:
        raise LayoutError(
            f"{what} must take {len(index)} indices, one for each length, and use only integer arithmetic: "
            f"{error}"
        ) from error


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
