"""One time limit, shared by everything that works on a question."""

import math
import time

from layoutalg.errors import LayoutError


class Exhausted(Exception):
    """The time limit passed. Whoever set it turns this into "unknown"."""


class Budget:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @classmethod
    def from_timeout(cls, timeout: object) -> "Budget":
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 <= timeout < math.inf:
            raise LayoutError(f"timeout must be a number of seconds, 0 or more, not {timeout!r}")
        return cls(timeout)

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def check(self) -> None:
        if time.monotonic() >= self._end:
            raise Exhausted

    def share(self, fraction: float, at_most: float = math.inf, at_least: float = 0) -> "Budget":
        """A nearer budget, so that one method leaves time for the next."""
        return Budget(min(max(self.remaining * fraction, at_least), at_most, self.remaining))
