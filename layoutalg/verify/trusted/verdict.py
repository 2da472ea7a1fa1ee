"""The answer to one question about a layout."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from layoutalg.expr.conditions import Condition
from layoutalg.expr.sizes import public_condition
from layoutalg.text import printable
from layoutalg.verify.trusted.certificate import Certificate
from layoutalg.verify.trusted.claims import Point


class Status(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNKNOWN = "unknown"


def worst(statuses: Iterable[Status]) -> Status:
    """Refuted if any is, else unknown if any is, else proved."""
    seen = set(statuses)
    return next((status for status in (Status.REFUTED, Status.UNKNOWN) if status in seen), Status.PROVED)


@dataclass(frozen=True)
class Counterexample:
    """Sizes and indices at which a property fails. It was replayed in Python integers."""

    sizes: Mapping[str, int]
    indices: tuple[tuple[int, ...], ...]
    explanation: str

    def __str__(self) -> str:
        sizes = " ".join(f"{printable(name)}={value}" for name, value in self.sizes.items())
        return f"smallest failing sizes: {sizes}\n{self.explanation}" if sizes else self.explanation


@dataclass(frozen=True, repr=False)
class Verdict:
    """True only if proved. `tier` is what decided: "rules", "exact" or "z3"; None if unknown."""

    claim: str
    status: Status
    tier: str | None = None
    counterexample: Counterexample | None = None
    reason: str = ""  # if unknown: what is open
    certificate: Certificate | None = field(default=None, compare=False)
    _find_condition: Callable[[], Condition | None] | None = field(default=None, compare=False)
    _suspects: tuple[Point, ...] = field(default=(), compare=False)  # if unknown: sizes worth executing

    def __bool__(self) -> bool:
        return self.status is Status.PROVED

    @cached_property
    def sufficient(self) -> Condition | None:
        """Looked for on first use, within what the question left of its budget."""
        return self._find_condition() if self._find_condition else None

    @property
    def condition(self) -> Any:
        """A SymPy condition on the sizes under which the property was proved, if one was found."""
        return None if self.sufficient is None else public_condition(self.sufficient)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sufficient": self.sufficient, "_find_condition": None, "_suspects": ()}

    def details(self) -> list[str]:
        lines = str(self.counterexample or self.reason).splitlines()
        return lines if self.sufficient is None else [*lines, f"It is sufficient that {self.sufficient}."]

    def __repr__(self) -> str:
        heading = f"{self.status}: {self.claim}" + (f" (by {self.tier})" if self.tier else "")
        return "\n  ".join(map(printable, [heading, *self.details()]))
