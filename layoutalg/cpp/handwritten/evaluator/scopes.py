"""Scopes, their cells, the values that close over a scope, and the state of one evaluation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from layoutalg.cpp.errors import MAX_DEPTH, MAX_STEPS, CppError, LimitExceeded, Missing, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator.values import Type, Value, listed
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Class, Declaration, Node
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.reading import Note

if TYPE_CHECKING:
    from layoutalg.cpp.handwritten.evaluator.bindings import Bindings
    from layoutalg.cpp.handwritten.evaluator.symbols import Symbols
    from layoutalg.cpp.handwritten.unit import Space, Unit


_CLOCK = count(1)


@dataclass(eq=False, repr=False)
class Cell:
    """A name's value, computed once. A failure is kept, and stops only those who read the cell."""

    value: Value | None = None
    compute: Callable[[], Value] | None = None
    error: CppError | None = None
    trail: dict[Note, None] = field(default_factory=dict)  # the divisions on the way to the value
    is_mutable: bool = False
    is_const: bool = False
    is_busy: bool = False
    is_exact: bool = True  # whether `is_const` tells all the qualifiers of its declared type
    is_view: bool = False  # C++ could write through it to something else, and the reader cannot
    born: int = field(default_factory=_CLOCK.__next__)
    # References into it, which hold copies and so must not outlive a write.
    borrowers: list[Cell] = field(default_factory=list)

    @property
    def conditions(self) -> list[Note]:
        return [note for note in self.trail if note.condition is not None]

    def read(self, run: Run) -> Value:
        if self.is_busy:
            raise Unsupported("this is defined in terms of itself")
        if self.compute is not None:
            self.is_busy = True
            outer, run.trail = run.trail, self.trail
            try:
                self.value = self.compute()
            except CppError as error:
                self.error = error
            finally:
                self.is_busy, self.compute, run.trail = False, None, outer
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
    may_write_receiver: bool = False
    missing: Missing | None = None  # met so far; the call goes on only to find more
    declared: list[tuple[Declaration, Cell]] = field(default_factory=list)  # an entry's may be layouts


class Scope(Value):
    def __init__(self, run: Run, parent: Scope | None, frame: Frame | None = None) -> None:
        self.run = run
        self.parent = parent
        self.frame = frame
        self.cells: dict[str, Cell] = {}
        self.usings: list[tuple[NamespaceScope, int]] = []  # each with the `order` of its directive

    def evaluate(self, node: Node) -> Value:
        return self.run.evaluator.evaluate(node, self)

    def evaluate_all(self, nodes: Sequence[Node]) -> list[Value]:
        return self.run.evaluator.evaluate_all(nodes, self)

    def record(self, declaration: Declaration, cell: Cell) -> None:
        if self.frame is not None:
            self.frame.declared.append((declaration, cell))

    def inner(self, cells: Mapping[str, Cell] | None = None) -> Scope:
        scope = Scope(self.run, self, self.frame)
        scope.cells.update(cells or ())
        return scope

    def snapshot(self) -> Scope:
        """The locals in sight now, without those that will be declared later."""
        levels, copy = [], self
        while copy.frame is not None and copy.parent is not None:
            levels.append(copy)
            copy = copy.parent
        for level in reversed(levels):
            copy = Scope(self.run, copy, level.frame)
            copy.cells, copy.usings = dict(level.cells), list(level.usings)
        return copy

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
    def __init__(self, parent: Scope, instance: Instance, definition: Class) -> None:
        super().__init__(parent.run, parent)
        self.instance = instance
        self.definition = definition
        self.declarations = definition.declarations
        self.bases: list[Cell] = []
        self.template_parameters = set(parent.cells) if instance.arguments else set()


@dataclass(eq=False)
class Template(Value):
    """A class, alias or variable template with its specialisations. A plain class has one as well."""

    declarations: list[syntax.Declaration]
    scope: Scope
    instances: dict[tuple[Value, ...], Any] = field(default_factory=dict)

    @property
    def primary(self) -> syntax.Declaration:
        return next((each for each in self.declarations if each.pattern is None), self.declarations[0])

    def __str__(self) -> str:
        return self.primary.name


@dataclass(eq=False)
class Instance(Type):
    """A class. Equal classes are one object; `scope` is set once a member has been asked for."""

    template: Template
    arguments: tuple[Value, ...]
    scope: ClassScope | None = None
    is_entry: bool = False  # holds the function being checked, so -D may set its constants

    def __str__(self) -> str:
        shown = listed(getattr(each, "template", each) for each in self.arguments)
        return f"{self.template}<{shown}>" if self.arguments else str(self.template)


@dataclass(frozen=True)
class Object(Value):
    type: Instance
    fields: tuple[tuple[str, Value], ...] = ()

    def __str__(self) -> str:
        return f"an object of type {self.type}"


@dataclass(eq=False)
class Functions(Value):
    """The overloads of one name, or a lambda."""

    overloads: list[tuple[syntax.Function, Scope]]
    explicit: tuple[Value, ...] = ()
    receiver: Value | None = None
    has_rivals: bool = False  # CK or std has overloads too, for which a built-in stands
    horizon: int = syntax.LAST  # overloads after this `order` may be out of the caller's sight

    def __str__(self) -> str:
        return f"the function {self.overloads[0][0].name}"


class Evaluator(NamedTuple):
    """The ways back up. The meaning of C++ is recursive, and yet this folder's imports all point down.

    A type can hold an expression, which can call a function, whose statements declare types.
    """

    evaluate: Callable[[Node, Scope], Value]
    evaluate_all: Callable[[Sequence[Node], Scope], list[Value]]
    applied: Callable[[Value, Sequence[Value], Scope, Token], Value]
    call: Callable[[Value, Sequence[Value], Scope, Token], Value]
    run_function: Callable[[syntax.Block, Scope], Value]
    test_assertion: Callable[[syntax.Assertion, Scope], None]
    specialisation: Callable[[Template, tuple[Value, ...]], tuple[Declaration, Scope]]
    declared_in: Callable[[str, ClassScope], Cell | None]
    built_in_member: Callable[[Value, str, Scope, Token], Value | None]


@dataclass(eq=False)
class Run:
    """The evaluation of one layout function, or of one piece of pasted text."""

    evaluator: Evaluator
    unit: Unit
    bindings: Bindings
    symbols: Symbols
    wave_size: int
    file: str
    steps: int = 0
    depth: int = 0
    is_probing: bool = False  # whether the code is asking if a member exists
    is_substituting: bool = False  # whether a NoMatch would only rule a template out
    frozen: int = 0  # cells born before this may not be written, as the operand of a `sizeof` has no effects
    writes: int = 0
    origins: dict[str, object] = field(default_factory=dict)  # the declaration behind each run-time value
    getters: dict[object, object] = field(default_factory=dict)  # how each open member has been used
    entry_names: set[str] = field(default_factory=set)  # the locals of the function being checked
    abbreviations: dict[str, str] = field(default_factory=dict)  # the path that a short binding stood for
    trail: dict[Note, None] = field(default_factory=dict)
    notes: dict[Note, None] = field(default_factory=dict)
    consumed: set[object] = field(default_factory=set)  # layouts from which others were built
    owners: list[Instance] = field(default_factory=list)  # the classes on the way to the function
    spellings: dict[object, tuple[object, Node]] = field(default_factory=dict)  # where each part was made
    memo: dict[object, Cell] = field(default_factory=dict)
    _namespaces: dict[Space, NamespaceScope] = field(default_factory=dict)

    def namespace(self, space: Space) -> NamespaceScope:
        if space not in self._namespaces:
            self._namespaces[space] = NamespaceScope(self, space)
        return self._namespaces[space]

    def step(self, steps: int = 1) -> None:
        self.steps += steps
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
    def _with(self, **settings: object) -> Iterator[None]:
        outer = {name: vars(self)[name] for name in settings}
        vars(self).update(settings)
        try:
            yield
        finally:
            vars(self).update(outer)

    def substituting(self, is_probing: bool = False) -> AbstractContextManager[None]:
        return self._with(is_substituting=True, is_probing=is_probing)

    @contextmanager
    def instantiating(self) -> Iterator[None]:
        """Inside a body, a class or an initialiser, an error is an error and no substitution failure."""
        try:
            with self._with(is_substituting=False, is_probing=False):
                yield
        except NoMatch as error:
            raise Unsupported(error.reason, error.place) from None

    def without_effects(self) -> AbstractContextManager[None]:
        return self._with(frozen=next(_CLOCK))

    def aside(self) -> AbstractContextManager[None]:
        """Evaluate something that no layout is built from, so that its divisions are not reported."""
        return self._with(trail={})

    def once(self, key: object, compute: Callable[[], Value]) -> Value:
        return self.memo.setdefault(key, Cell(compute=compute)).read(self)


def local(name: str, scope: Scope) -> Cell | None:
    return next(
        (level.cells[name] for level in scope.outwards() if level.frame and name in level.cells), None
    )


def reachable(nodes: Iterable[Node], scope: Scope) -> list[Cell]:
    """The locals that `nodes` name, and those that the lambdas among them name in turn."""
    pending = [(name, scope) for node in nodes for name in syntax.words_in(node)]
    found: dict[Cell, None] = {}
    for name, home in pending:
        cell = local(name, home)
        if cell is not None and cell not in found and not cell.is_busy:
            found[cell] = None
            for function, captured in cell.value.overloads if isinstance(cell.value, Functions) else ():
                pending += [(word, captured) for word in syntax.words_in(function)]
    return list(found)
