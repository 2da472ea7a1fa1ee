"""Running small shapes until one fails, and then finding a smallest one. It never proves anything."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Sequence

from layoutalg.checks.compiled.outcome import Outcome, run_once
from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.shapes import Shapes, first_where
from layoutalg.emulator.faults import Fault
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import UNITS_PER_SECOND, Budget, Exhausted
from layoutalg.expr.models import Sizes
from layoutalg.expr.terms import Symbol
from layoutalg.text import counted

# Work is counted in steps of the reference, which take about 0.3 microseconds each.
_STEPS_OF_A_RUN, _STEPS_OF_A_THREAD, _STEPS_OF_THE_HOST = 400_000, 30, 40_000
_STEPS_OF_A_SHAPE = 4_000_000
_STEPS_OF_A_SECOND = 2_000_000
_STEPS_TO_CONFIRM = 60_000_000  # for a shape that is known to matter
_STEPS_TO_FIND = _STEPS_TO_SHRINK = 30_000_000
_MOST_OBSTACLES = 3


class Hunt:
    def __init__(self, scope: Scope, shapes: Shapes, budget: Budget) -> None:
        self._scope, self._shapes, self._budget = scope, shapes, budget
        self.outcomes: dict[tuple[int, ...], Outcome] = {}
        self._spent_running = 0
        self.rounding: float | None = None  # once the kernel's types are known, and its proof has failed

    @property
    def _spent(self) -> int:
        return self._spent_running + _STEPS_OF_THE_HOST * self._shapes.questions

    @property
    def units(self) -> float:
        """What the runs so far are worth in a budget's units."""
        return self._spent * UNITS_PER_SECOND / _STEPS_OF_A_SECOND

    def cost(self, sizes: Sizes) -> int:
        if (steps := self._scope.steps(sizes)) > _STEPS_TO_CONFIRM:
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
            self.outcomes[key] = run_once(self._scope.at(sizes), is_copy=not self._scope.reading.definitions)
        if self.rounding is not None:
            self.outcomes[key].judge(self.rounding)
        return self.outcomes[key]

    def run_if_small(self, sizes: Sizes, is_needed: bool) -> Outcome | None:
        most = _STEPS_TO_CONFIRM if is_needed else _STEPS_OF_A_SHAPE
        in_time = _STEPS_OF_A_RUN + _STEPS_OF_A_SECOND * self._budget.seconds_left  # no run is interrupted
        return self.run(sizes) if self.cost(sizes) <= min(most * self._budget.scale, in_time) else None

    def undefined_at(self, sizes: Sizes) -> Sequence[Fault]:
        """For sizes too large to run: an overflow shows in the first or the last block, with no data."""
        with contextlib.suppress(LayoutError):
            return self._scope.launch.host().undefined(self._scope.arguments(sizes))
        return ()

    def find(self, shapes: Iterable[Sizes]) -> Sizes | None:
        """The first that fails, of those that are small enough."""
        end, obstacles = self._spent + _STEPS_TO_FIND * self._budget.scale, 0
        for sizes in shapes:
            if (outcome := self.run_if_small(sizes, is_needed=not self.outcomes)) is None:
                continue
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

    def summary(self) -> list[str]:
        """What the runs showed, if none failed."""
        if self._shapes.smallest is None:
            return ["No shape was found that meets the assumptions, so none was run."]
        names = [symbol.name for symbol in self._scope.symbols]
        remarks: dict[str, tuple[int, ...]] = {}
        for key, outcome in self.outcomes.items():
            obstacles = [f"It could not be run: {outcome.obstacle}"] * bool(outcome.obstacle)
            for text in (*outcome.doubts, *obstacles):
                remarks.setdefault(text, key)
        lines = []
        for text, key in list(remarks.items())[:2]:
            where = " ".join(f"{name}={value}" for name, value in zip(names, key))
            lines += [f"At {where}:"] * bool(where) + text.split("\n")
        if clean := sum(outcome.is_clean for outcome in self.outcomes.values()):
            what = counted(clean, "small shape") if names else "these sizes"
            return [*lines, f"Running it at {what}, with one input, showed no fault. That is no proof."]
        return lines or ["It is too large to run."]


def _descend(fails: Callable[[int], bool], low: int, high: int) -> None:
    """It fails at `high`. Doubling up from `low` finds a small failure sooner than halving down would."""
    step = 1
    while low + step < high and not fails(low + step):
        low, step = low + step, 2 * step
    first_where(fails, low, min(low + step, high))
