"""Scopes, the cells that hold their values, and the state of one evaluation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from layoutalg.cpp.errors import MAX_DEPTH, MAX_STEPS, CppError, LimitExceeded, Missing, Unsupported
from layoutalg.cpp.handwritten.evaluator.values import Instance, Value
from layoutalg.cpp.handwritten.parser.syntax import Declaration, Node
from layoutalg.cpp.reading import Note

if TYPE_CHECKING:
    from layoutalg.cpp.handwritten.evaluator.bindings import Bindings
    from layoutalg.cpp.handwritten.evaluator.symbols import Symbols
    from layoutalg.cpp.handwritten.unit import Space, Unit


class Cell:
    """A name's value, computed once. A failure is kept, and stops only those who read the cell."""

    def __init__(self, value: Value | None = None, compute: Callable[[], Value] | None = None) -> None:
        self.value = value
        self.error: CppError | None = None
        self.trail: dict[Note, None] = {}  # the divisions on the way to the value
        self.is_mutable = False
        self.is_const = False
        self.is_busy = False
        self._compute = compute

    @property
    def conditions(self) -> list[Note]:
        return [note for note in self.trail if note.condition is not None]

    def read(self, run: Run) -> Value:
        if self.is_busy:
            raise Unsupported("this is defined in terms of itself")
        if self._compute is not None:
            self.is_busy = True
            outer, run.trail = run.trail, self.trail
            try:
                self.value = self._compute()
            except CppError as error:
                self.error = error
            finally:
                self.is_busy, self._compute, run.trail = False, None, outer
        if self.trail:
            run.trail.update(self.trail)
        if self.error is not None:
            raise self.error.with_traceback(None)
        assert self.value is not None
        return self.value


@dataclass(eq=False)
class Frame:
    """One call of a function."""

    name: str
    is_entry: bool = False
    receiver: Value | None = None
    missing: Missing | None = None  # met so far; the call goes on only to find more
    declared: list[tuple[Declaration, Cell]] | None = None  # kept for pasted statements


class Scope(Value):
    def __init__(self, run: Run, parent: Scope | None, frame: Frame | None = None) -> None:
        self.run = run
        self.parent = parent
        self.frame = frame
        self.cells: dict[str, Cell] = {}
        self.usings: list[NamespaceScope] = []

    def inner(self) -> Scope:
        return Scope(self.run, self, self.frame)

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


class NamespaceScope(Scope):
    def __init__(self, run: Run, space: Space) -> None:
        super().__init__(run, run.namespace(space.parent) if space.parent else None)
        self.space = space
        self.usings_read = 0

    def __str__(self) -> str:
        return f"namespace {'::'.join(self.space.path) or '::'}"


class ClassScope(Scope):
    def __init__(
        self, parent: Scope, instance: Instance, declarations: dict[str, list[Declaration]], bases: list[Node]
    ) -> None:
        super().__init__(parent.run, parent)
        self.instance = instance
        self.declarations = declarations
        self.base_syntax = bases
        self.bases: list[Cell] = []
        self.template_parameters = set(parent.cells) if instance.arguments else set()


@dataclass(eq=False)
class Run:
    """The evaluation of one layout function, or of one piece of pasted text."""

    unit: Unit
    bindings: Bindings
    symbols: Symbols
    wave_size: int
    file: str
    steps: int = 0
    depth: int = 0
    is_probing: bool = False  # whether the code is asking if a member exists
    entry_names: set[str] = field(default_factory=set)  # the locals of the function being checked
    abbreviations: dict[str, str] = field(default_factory=dict)  # the path that a short binding stood for
    trail: dict[Note, None] = field(default_factory=dict)
    notes: dict[Note, None] = field(default_factory=dict)
    consumed: set[object] = field(default_factory=set)  # layouts from which others were built
    memo: dict[object, Cell] = field(default_factory=dict)
    _namespaces: dict[Space, NamespaceScope] = field(default_factory=dict)

    def namespace(self, space: Space) -> NamespaceScope:
        if space not in self._namespaces:
            self._namespaces[space] = NamespaceScope(self, space)
        return self._namespaces[space]

    def step(self, count: int = 1) -> None:
        self.steps += count
        if self.steps > MAX_STEPS:
            raise LimitExceeded(f"evaluation takes more than the limit of {MAX_STEPS:,} steps")

    def descend(self) -> None:
        """Count a step and one level of depth. Whoever calls this lowers `depth` again."""
        self.depth += 1
        self.step()
        if self.depth > MAX_DEPTH:
            raise LimitExceeded(f"evaluation nests deeper than the limit of {MAX_DEPTH:,}; is it endless?")

    @contextmanager
    def deeper(self) -> Iterator[None]:
        try:
            self.descend()
            yield
        finally:
            self.depth -= 1

    @contextmanager
    def probing(self, is_probing: bool) -> Iterator[None]:
        outer, self.is_probing = self.is_probing, is_probing
        try:
            yield
        finally:
            self.is_probing = outer

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Evaluate something that no layout is built from, so that its divisions are not reported."""
        outer, self.trail = self.trail, {}
        try:
            yield
        finally:
            self.trail = outer
