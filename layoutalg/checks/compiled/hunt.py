"""Running small shapes until one fails, and then finding a smallest one. It never proves anything."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable

from layoutalg.checks.compiled.outcome import Outcome, run_once
from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.shapes import Shapes, first_where
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.models import Sizes
from layoutalg.expr.terms import Symbol

# Work is counted in steps of the reference, which take about 0.3 microseconds each.
_STEPS_OF_A_RUN, _STEPS_OF_A_THREAD, _STEPS_OF_THE_HOST = 400_000, 30, 40_000
_STEPS_OF_A_SHAPE = 4_000_000
STEPS_TO_CONFIRM = 60_000_000  # for a shape that is known to matter
_STEPS_TO_FIND = _STEPS_TO_SHRINK = 30_000_000
_MOST_OBSTACLES = 3


class Hunt:
    def __init__(self, scope: Scope, shapes: Shapes, budget: Budget) -> None:
        self._scope, self._shapes, self._budget = scope, shapes, budget
        self.outcomes: dict[tuple[int, ...], Outcome] = {}
        self._spent_running = 0

    @property
    def _spent(self) -> int:
        return self._spent_running + _STEPS_OF_THE_HOST * self._shapes.questions

    def cost(self, sizes: Sizes) -> int:
        if (steps := self._scope.steps(sizes)) > STEPS_TO_CONFIRM:
            return steps
        threads = sum(math.prod(each.grid) * math.prod(each.block) for each in self._shapes.plan(sizes))
        if not self._scope.launch.reference:  # all that says how long the kernel's loops are
            steps = threads * max(map(abs, sizes.values()), default=0) // 16
        return _STEPS_OF_A_RUN + steps + _STEPS_OF_A_THREAD * threads

    def run(self, sizes: Sizes) -> Outcome:
        key = tuple(self._scope.named(sizes).values())
        if key not in self.outcomes:
            self._budget.check()
            self._spent_running += self.cost(sizes)
            self.outcomes[key] = run_once(self._scope.at(sizes))
        return self.outcomes[key]

    def find(self, shapes: Iterable[Sizes]) -> Sizes | None:
        """The first that fails, of those that are small enough."""
        end, obstacles = self._spent + _STEPS_TO_FIND * self._budget.scale, 0
        for sizes in shapes:
            most = _STEPS_OF_A_SHAPE if self.outcomes else STEPS_TO_CONFIRM
            if self.cost(sizes) > most * self._budget.scale:
                continue
            outcome = self.run(sizes)
            if outcome.fails:
                return sizes
            obstacles += bool(outcome.obstacle) and not outcome.is_refused
            if self._spent > end or obstacles >= _MOST_OBSTACLES:
                break
        return None

    def shrink(self, sizes: Sizes) -> Sizes:
        """One size at a time, lengths first, for as long as the work allows."""
        end, best = self._spent + _STEPS_TO_SHRINK * self._budget.scale, sizes

        def still_fails(wish: Sizes) -> bool:
            nonlocal best
            found = self._shapes.rounded(wish)
            if found is None or self._spent > end or any(found[s] > best[s] for s in found):
                return False
            if is_failing := self.run(found).fails:
                best = found
            return is_failing

        def lower(symbol: Symbol, value: int) -> bool:
            packed = {length: best[length] for length in self._shapes.lengths} | {symbol: value}
            return (symbol in self._shapes.lengths and still_fails(packed)) or still_fails(
                best | {symbol: value}
            )

        with contextlib.suppress(Exhausted):
            still_fails({length: best[length] for length in self._shapes.lengths})
            for symbol in (*self._shapes.lengths, *self._shapes.strides):
                lower(symbol, symbol.minimum or 0)
            for symbol in (*self._shapes.lengths, *self._shapes.strides):
                _descend(functools.partial(lower, symbol), symbol.minimum or 0, best[symbol])
        return best


def _descend(fails: Callable[[int], bool], low: int, high: int) -> None:
    """It fails at `high`. Doubling up from `low` finds a small failure sooner than halving down would."""
    step = 1
    while low + step < high and not fails(low + step):
        low, step = low + step, 2 * step
    first_where(fails, low, min(low + step, high))
