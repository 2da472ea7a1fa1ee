"""Writing the program's statements, and with them all that the reading relies on."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from layoutalg.cpp.lifter.kernel.cases import Case
from layoutalg.cpp.lifter.kernel.guards import Guard, Guards
from layoutalg.expr.conditions import TRUE, Condition
from layoutalg.expr.terms import Expr
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.builder import Builder


class Writer:
    """A claim that is made for every thread is relied on from there on: the first to fail is a true fault."""

    def __init__(self, builder: Builder, case: Case, place: Callable[[], Place]) -> None:
        self.builder, self.case, self.place = builder, case, place
        self.guards = Guards()
        self.guard: Guard = True
        self.is_trial = False  # what is written is dropped, and only serves a guess
        self.in_loop = False
        self.tables: set[str] = set()  # buffers whose integers are taken to stay as they are
        self.trusted: dict[str, None] = {}
        self.made: dict[object, object] = {}  # the claims and the tiles that are in scope

    def enter(self, guard: Guard) -> None:
        self.guard, self.builder.guard = guard, self.guards.condition(guard)

    @contextmanager
    def when(self, condition: Condition) -> Iterator[None]:
        with self.builder.when(condition):
            yield

    @contextmanager
    def scope(self, is_trial: bool = False) -> Iterator[list[ir.Statement]]:
        """Collects statements apart. What is learnt in them is forgotten, since they may not run."""
        outer = self.builder.begin_body()
        saved = self.case.ranges, self.made, self.is_trial, self.in_loop, self.guard
        self.case.ranges, self.made = self.case.ranges.copy(), dict(self.made)
        self.is_trial, self.in_loop = self.is_trial or is_trial, True
        choices = len(self.case.choices)
        try:
            yield self.builder.body
        finally:
            self.builder.end_body(outer)
            self.case.ranges, self.made, self.is_trial, self.in_loop, guard = saved
            self.enter(guard)
            for fact in self.case.taken[choices:]:
                self.case.ranges.learn(fact)

    def require(self, condition: Condition, words: str) -> None:
        if not self.is_trial and (condition := self.case.ranges.settled(condition)) is not TRUE:
            self._claim(condition, lambda: ir.Obligation(condition, words, TRUE, self.place()))

    def narrow(self, value: Expr, bits: int) -> None:
        half = 1 << (bits - 1)
        if not self.is_trial and not self.case.ranges.within(value, -half, half):
            fits = (value >= -half) & (value < half)
            if bits < 31:  # small sizes can break this, so it is never left as a limit on large ones
                self.require(fits, f"an integer fits {bits} bits")
            else:
                self._claim(fits, lambda: ir.Narrowing(value, bits, TRUE, self.place()))

    def _claim(self, condition: Condition, make: Callable[[], ir.Obligation | ir.Narrowing]) -> None:
        guard = self.builder.guard
        if (condition, TRUE) not in self.made and (condition, guard) not in self.made:
            self.made[condition, guard] = self.builder.add(make())
            if guard is TRUE:
                self.case.ranges.learn(condition)
