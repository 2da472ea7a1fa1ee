"""Which of two statements surely happens first: the rules of threads, barriers and waits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from layoutalg.expr.conditions import FALSE, Condition, all_of, any_of, conjuncts, equal, within
from layoutalg.expr.terms import ZERO, Atom, Expr, Substitution, Symbol, as_expr, is_positive
from layoutalg.program import ir
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.properties import all_equal
from layoutalg.verify.trusted.sequent import is_plainly_nonnegative


@dataclass(frozen=True, eq=False)
class Moment:
    """One thread at one statement, in one round of each loop around that."""

    model: Model
    statement: ir.Statement
    block: tuple[Expr, ...]
    thread: Expr
    counters: dict[Symbol, Expr]  # outermost first

    @property
    def binding(self) -> Substitution:
        return Substitution({**dict(zip(ir.BLOCK, self.block)), ir.THREAD: self.thread, **self.counters})

    def back_at(self, statement: ir.Statement) -> Moment:
        """The thread at an earlier statement, in these rounds."""
        counters = {loop.counter: self.counters[loop.counter] for loop in self.model.loops_around[statement]}
        return Moment(self.model, statement, self.block, self.thread, counters)

    @cached_property
    def phase(self) -> Expr:
        """How many barriers the thread has passed."""
        return self._count(lambda statement: isinstance(statement, ir.Barrier) and not statement.is_bare)

    @property
    def is_async(self) -> bool:
        return isinstance(self.statement, ir.Access) and self.statement.is_async

    def same_thread(self, other: Moment) -> Condition:
        return all_equal(self.block, other.block) & equal(self.thread, other.thread)

    def precedes(self, other: Moment) -> Condition:
        """Earlier in one thread, or before a barrier in one block. An asynchronous access ends at a wait.

        For those the condition is sufficient, but not necessary.
        """
        self.model.budget.spend(5)
        in_thread = equal(self.thread, other.thread) & self._is_earlier(other)
        if not self.is_async:
            is_argument = isinstance(self.statement, ir.Access) and not self.statement.buffer.is_lds
            across = FALSE if is_argument and self.model.program.is_compiled else self.phase < other.phase
            return all_equal(self.block, other.block) & (in_thread | across)
        waited = any_of(self._ends_by(wait) & wait.precedes(other) for wait in self._waits_before(other))
        return waited | (all_equal(self.block, other.block) & in_thread & other.is_async)

    def _is_earlier(self, other: Moment) -> Condition:
        position = self.model.position
        pairs = [(value, other.counters[c]) for c, value in self.counters.items() if c in other.counters]
        pairs.append((as_expr(position[self.statement]), as_expr(position[other.statement])))
        if self.statement is other.statement:
            pairs.append((self._turn(), other._turn()))
        ties = [equal(a, b) for a, b in pairs]
        return any_of(all_of(ties[:n]) & (a < b) for n, (a, b) in enumerate(pairs))

    def _turn(self) -> Expr:
        """The place among the parts of one statement."""
        return ZERO

    def _waits_before(self, other: Moment) -> Iterator[Moment]:
        """This thread at each wait: in the other's round, in the one before, or in the last of a loop."""
        for wait in self.model.all_of_kind(ir.Wait):
            loops = self.model.loops_around[wait]
            rounds = {n.counter: other.counters.get(n.counter, as_expr(n.count) - 1) for n in loops}
            yield Moment(self.model, wait, self.block, self.thread, rounds)
            for counter in [counter for counter in rounds if counter in other.counters][-1:]:
                yield Moment(
                    self.model, wait, self.block, self.thread, rounds | {counter: rounds[counter] - 1}
                )

    def _ends_by(self, moment: Moment) -> Condition:
        """Whether that wait is made, after this access and after enough vectors that follow it."""
        wait = moment.statement
        assert isinstance(wait, ir.Wait)
        loops = self.model.loops_around[wait]
        counters = {loop.counter for loop in self.model.all_of_kind(ir.Loop)}
        steady = {test for test in conjuncts(wait.guard) if test.symbols.isdisjoint(counters)}

        def vectors(statement: ir.Statement) -> int:  # that surely are issued, if the wait is made
            if isinstance(statement, ir.Access) and statement.is_async and statement.op == "store":
                return statement.curve.get_num_of_access() * (set(conjuncts(statement.guard)) <= steady)
            return 0

        is_made = all_of(within(moment.counters[loop.counter], loop.count) for loop in loops)
        is_made &= wait.guard.substitute(moment.binding) & self._is_earlier(moment)
        if not wait.count:
            return is_made
        assert isinstance(self.statement, ir.Access)
        own = (
            vectors(self.statement)
            if self.statement.op == "store"
            else self.statement.curve.get_num_of_access()
        )
        return is_made & (moment._count(vectors) - self._count(vectors) - own >= wait.count)

    def _count(self, weight: Callable[[ir.Statement], int]) -> Expr:
        """The total weight of what the thread has passed, guarded or not."""

        def walk(body: Sequence[ir.Statement], stops: bool) -> Expr:
            count = ZERO
            for each in body:
                if stops and each is self.statement:
                    break
                if not isinstance(each, ir.Loop):
                    count += int(weight(each))
                elif stops and each.counter in self.counters:
                    return (
                        count + walk(each.body, False) * self.counters[each.counter] + walk(each.body, True)
                    )
                else:
                    count += walk(each.body, False) * _rounds(as_expr(each.count))
            return count

        return walk(self.model.program.body, True)


def _rounds(count: Expr) -> Expr:
    """max(count, 0)."""
    return count if is_never_negative(count) else count * is_positive(count)


def is_never_negative(count: Expr) -> bool:
    """True only where that is plain from the sizes' minimums."""
    least: dict[Atom, int] = {
        symbol: symbol.minimum for symbol in count.symbols if symbol.minimum is not None
    }
    quotients = [atom for atom in count.atoms if getattr(atom, "operator", "") == "//"]
    for atom in sorted(quotients, key=lambda atom: atom.key):
        if all(is_plainly_nonnegative(getattr(atom, side), least) for side in ("left", "right")):
            least[atom] = 0
    return is_plainly_nonnegative(count, least)
