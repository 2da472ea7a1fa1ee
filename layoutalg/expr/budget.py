"""A budget of counted work, so that a verdict does not depend on the machine or its load.

A unit is about 10 microseconds of work. Each method gets an allowance out of the budget, so that one that
gets nowhere leaves room for the next. The clock is read only if the user gave a timeout.

>>> budget = Budget(units=100)
>>> budget.allow(30).spend(40)
Traceback (most recent call last):
layoutalg.expr.budget.Exhausted: The budget of work is spent.
>>> budget.remaining
60
"""

from __future__ import annotations

import math
import time

from layoutalg.errors import LayoutError

UNITS_PER_SECOND = 100_000
TINY = 20_000  # for one of many small side questions
BRIEF = 100_000  # for a first try
LONG = 300_000  # for a thorough try
TOTAL = 30_000_000  # for a whole check, which may ask hundreds of questions

TIME_PASSED = "The time limit passed."
WORK_SPENT = "The budget of work is spent."
_TIMEOUT_OF_DEFAULT_EFFORT = 10


class Exhausted(Exception):
    """Work must stop, for the reason that `str` gives. Whoever made the budget turns this into "unknown"."""


class Budget:
    def __init__(self, *, units: float = TOTAL) -> None:
        self.spent: float = 0
        self.scale = 1.0  # of the allowances that a long timeout enlarges
        self.stops: dict[str, None] = {}  # why work under this budget was cut short, in order
        self._units, self._end = units, math.inf
        self._paused_with: float | None = None
        self._parents: tuple[Budget, ...] = ()

    @classmethod
    def from_timeout(cls, timeout: object) -> Budget:
        """The default budget, stopped by the clock too. Beyond 10 seconds it grows with the timeout."""
        if timeout is None:
            return cls()
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 <= timeout < math.inf:
            raise LayoutError(f"timeout must be None or a number of seconds, 0 or more, not {timeout!r}")
        seconds = min(timeout, 10**9)
        scale = max(1, seconds / _TIMEOUT_OF_DEFAULT_EFFORT)
        budget = cls(units=TOTAL * scale)
        budget.scale, budget._end = scale, time.monotonic() + seconds
        return budget

    def allow(self, units: float, share_of_time: float = 1) -> Budget:
        """An allowance. What it spends is spent of this budget too."""
        part = Budget(units=units)
        part.scale, part._parents = self.scale, self._with_parents()
        if self._end < math.inf:
            part._end = time.monotonic() + share_of_time * self.seconds_left
        return part

    @property
    def remaining(self) -> float:
        return max(0, min([budget._units - budget.spent for budget in self._with_parents()]))

    @property
    def seconds_left(self) -> float:
        if self._paused_with is not None:
            return self._paused_with
        return math.inf if self._end == math.inf else max(0.0, self._end - time.monotonic())

    def pause(self) -> None:
        """Keep the time that is left for an allowance that is asked for later, however much later."""
        self._paused_with = self.seconds_left

    def charge(self, units: float) -> None:
        """Count work that is done already, and whose result is kept."""
        for budget in self._with_parents():
            budget.spent += units

    def spend(self, units: float) -> None:
        self.charge(units)
        self.check()

    def check(self) -> None:
        if not self.seconds_left:
            raise self.stop(TIME_PASSED)
        if not self.remaining:
            raise self.stop(WORK_SPENT)

    def stop(self, reason: str) -> Exhausted:
        """Note why a method ended early, for the verdict that may come of it."""
        for budget in self._with_parents():
            budget.stops[reason] = None
        return Exhausted(reason)

    def _with_parents(self) -> tuple[Budget, ...]:
        return self, *self._parents
