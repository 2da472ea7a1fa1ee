"""What `check` found, as objects, text and JSON."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from layoutalg.expr.conditions import all_of
from layoutalg.expr.sizes import public_condition
from layoutalg.expr.terms import Symbol
from layoutalg.notebook import Pictured
from layoutalg.place import Place
from layoutalg.verify.trusted.certificate import Certificate
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict, worst

Role = Literal["requirement", "fact", "limit", "note"]


@dataclass(frozen=True)
class Finding:
    """Only a requirement counts towards a report's status."""

    name: str  # such as "padding_valid"; several findings may share one
    role: Role
    status: Status | None  # None where nothing is claimed
    summary: str
    details: tuple[str, ...] = ()
    verdict: Verdict | None = None
    place: Place | None = None
    explains: bool = False  # it tells why another requirement fails, and is a note once that one holds

    @property
    def counterexample(self) -> Counterexample | None:
        return None if self.verdict is None else self.verdict.counterexample

    @property
    def label(self) -> str:
        if self.role != "requirement":
            return self.role
        return "proved" if self.status is Status.PROVED else str(self.status).upper()

    def to_json(self) -> dict[str, Any]:
        verdict, example = self.verdict, self.counterexample
        return {
            "name": self.name,
            "role": self.role,
            "status": self.status and self.status.value,
            "summary": self.summary,
            "details": list(self.details),
            "place": _place_to_json(self.place),
            "tier": None if verdict is None else verdict.tier,
            "condition": None if verdict is None or verdict.sufficient is None else str(verdict.sufficient),
            "counterexample": example
            and {"sizes": dict(example.sizes), "indices": [list(index) for index in example.indices]},
        }


@dataclass(frozen=True, repr=False)
class Report(Pictured):
    """True only if every requirement is proved. Print it to read it."""

    kind: str  # "descriptor", "distribution", "window" or "launch"
    shape: str
    target: str
    dialect: str
    assumptions: tuple[str, ...]
    findings: tuple[Finding, ...]
    name: str = ""
    place: Place | None = None
    subject: Any = field(default=None, compare=False)  # what was checked

    @property
    def status(self) -> Status:
        return worst(f.status or Status.UNKNOWN for f in self.findings if f.role == "requirement")

    def __bool__(self) -> bool:
        return self.status is Status.PROVED

    @property
    def counterexample(self) -> Counterexample | None:
        """That of the first refuted requirement that has one."""
        return next(filter(None, (finding.counterexample for finding in self._failing())), None)

    @property
    def condition(self) -> Any:
        """A SymPy condition on the sizes under which what fails is proved, if one was found."""
        verdicts = [finding.verdict for finding in self._failing() if not finding.explains]
        parts = [None if verdict is None else verdict.sufficient for verdict in verdicts]
        found = [part for part in parts if part is not None]
        return public_condition(all_of(found)) if parts and len(found) == len(parts) else None

    @property
    def certificate(self) -> Certificate | None:
        """Of a launch that is proved: the proof of all of it."""
        verdicts = [finding.verdict for finding in self.findings if finding.name == "theorem" and self]
        return verdicts[0].certificate if verdicts and verdicts[0] else None

    def _failing(self) -> list[Finding]:
        return [f for f in self.findings if f.role == "requirement" and f.status is not Status.PROVED]

    def lines(self) -> list[tuple[str, str]]:
        """The text as (label, rest) pairs, so that a terminal can colour the labels."""
        heading = f"{self.name or self.kind}  {self.shape}" + (f"    {self.place}" if self.place else "")
        setting = f"{self.target}, CK {self.dialect}, assuming {listed_assumptions(self.assumptions)}"
        lines = [("", heading), ("  for      ", setting)]
        for finding in self.findings:
            where = f"    {finding.place}" if finding.place else ""
            lines.append((f"  {finding.label:<9}", finding.summary + where))
            lines += [("", " " * 11 + detail) for detail in finding.details]
        return lines

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "kind": self.kind,
            "shape": self.shape,
            "place": _place_to_json(self.place),
            "target": self.target,
            "dialect": self.dialect,
            "assumptions": list(self.assumptions),
            "status": self.status.value,
            "findings": [finding.to_json() for finding in self.findings],
        }

    def __repr__(self) -> str:
        return "\n".join(label + rest for label, rest in self.lines())


def minimums(symbols: Iterable[Symbol]) -> list[str]:
    """The lower bound of each size, as an assumption."""
    bounded = (each for each in symbols if each.minimum is not None and not each.has_index)
    return [f"{each.name} >= {each.minimum}" for each in sorted(bounded, key=lambda each: each.name)]


def listed_assumptions(assumptions: Iterable[str]) -> str:
    """One line, in which a long run of sizes with the same minimum names it once.

    >>> listed_assumptions(["C % 8 == 0", "C >= 1", "H >= 1", "N >= 1", "W >= 1", "X >= 1", "pad >= 0"])
    'C % 8 == 0 and C, H, N, W, X >= 1 and pad >= 0'
    """
    groups: dict[str, list[str]] = {}
    for fact in assumptions:
        bound = re.fullmatch(r"[\w.\[\]]+( >= [01])", fact)
        groups.setdefault(bound[1] if bound else fact, []).append(fact)
    return (
        " and ".join(
            ", ".join(fact.removesuffix(key) for fact in facts) + key
            if len(facts) > 4
            else " and ".join(facts)
            for key, facts in groups.items()
        )
        or "nothing"
    )


def _place_to_json(place: Place | None) -> dict[str, Any] | None:
    return None if place is None else {"file": place.file, "line": place.line}
