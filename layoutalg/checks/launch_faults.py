"""Faults in single accesses of a launch: of their distributions, windows and vectors."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Literal

from layoutalg.checks import layouts, windows
from layoutalg.checks.report import Finding
from layoutalg.checks.session import Session, example_lines
from layoutalg.expr.conditions import TRUE
from layoutalg.expr.terms import Substitution
from layoutalg.layout.distribution import TileDistribution
from layoutalg.program.ir import Access
from layoutalg.program.rewrite import substituted
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.claims import Question
from layoutalg.verify.trusted.kernel import races, results
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.verdict import Status, Verdict

# A fault is a "cause" of a wrong result, a "requirement" if the result is not followed, and else a "note".
# "required" takes just the properties that the user asks for, and the others leave those out.
Weight = Literal["note", "cause", "requirement", "required"]
_WORTH_A_NOTE = ("bijective", "coverage", "vector_safe")


def explain_failure(session: Session, model: Model, sizes: Mapping[str, int]) -> None:
    """Adds the causes of a refutation, looked for at the sizes where it fails."""
    if sizes:
        fix = Substitution({symbol: sizes[symbol.name] for symbol in model.symbols})
        model = Model(substituted(model.program, fix), session.budget)
    told = {finding.name: finding.counterexample for finding in session.findings}
    first = len(session.findings)
    try:
        if (wrong := told.get("result")) is not None:
            strays = session.try_briefly(results.nothing_else_written(model))
            if strays.counterexample is not None and strays.counterexample.indices != wrong.indices:
                session.record("nothing_else_written", strays, explains=True)
        FaultCheck(session, model, "cause").run()
        if not (told.get("race_free") or session.try_briefly(races.threads_apart(model, 0), quick=True)):
            race = session.try_briefly(races.race_free(model, 0))
            if race.status is Status.REFUTED:
                session.record("race_free", race, explains=True)
    finally:
        session.findings[first:] = [_at(finding, sizes) for finding in session.findings[first:]]


def _at(finding: Finding, sizes: Mapping[str, int]) -> Finding:
    if not sizes or finding.verdict is None or finding.counterexample is None:
        return finding
    example = dataclasses.replace(finding.counterexample, sizes=sizes)
    verdict = dataclasses.replace(finding.verdict, counterexample=example)
    return dataclasses.replace(finding, verdict=verdict, details=("at the same sizes:", *finding.details))


class FaultCheck:
    def __init__(self, session: Session, model: Model, weight: Weight) -> None:
        self._session, self._model, self._weight, self._accesses = session, model, weight, model.accesses

    def run(self) -> None:
        session = self._session
        for number, access in enumerate(self._accesses):
            if self._weight != "required":
                for name, verdict in self._plain_faults(number):
                    self._record(name, verdict, access)
            for name, ask in self._questions(number):
                if not self._is_wanted(name):
                    continue
                is_needed = self._weight in ("requirement", "required")
                verdict = session.decide(ask()) if is_needed else session.try_briefly(ask())
                self._record(name, verdict, access)
                if verdict.status is Status.REFUTED and self._weight == "cause":
                    break  # the rest tends to follow from it

    def _is_wanted(self, name: str) -> bool:
        if (name in self._session.required) != (self._weight == "required"):
            return False
        return self._weight != "note" or name in _WORTH_A_NOTE

    def _is_first_use(self, number: int) -> bool:
        access = self._accesses[number]
        earlier = [(other.distribution, other.window_lengths) for other in self._accesses[:number]]
        return (access.distribution, access.window_lengths) not in earlier

    def _plain_faults(self, number: int) -> Iterator[tuple[str, Verdict]]:
        access, program = self._accesses[number], self._model.program
        if self._is_first_use(number) and windows.uses_thread_ids(access, program.wave_size):
            block = program.block if access.guard is TRUE else None
            yield "wave_size", layouts.wave_verdict(access.distribution, self._session.target, block)
        if (fault := windows.dropped_remainder(access)) is not None:
            yield "coverage", fault

    def _questions(self, number: int) -> Iterator[tuple[str, Callable[[], Question]]]:
        access = self._accesses[number]
        t = access.distribution
        if self._is_first_use(number):
            is_sound = _names_each_component_once(t)
            if not is_sound or self._weight == "required":
                yield "bijective", partial(properties.bijective, t)
            if not is_sound or t.encoding.x_lengths != access.window_lengths:
                yield "coverage", partial(properties.covers, t, *access.window_lengths)
        for name, ask in windows.access_properties(access):
            yield name, partial(ask, self._model, number)

    def _record(self, name: str, verdict: Verdict, access: Access) -> None:
        session, weight, place = self._session, self._weight, access.place
        summary = f"{access.op} of {access.buffer.name}: {verdict.claim}"
        if verdict:
            if weight == "required" or (name == "vector_safe" and weight != "cause"):
                session.record(name, verdict, summary, place=place)
        elif weight in ("requirement", "required"):
            session.record(name, verdict, summary, place=place)
        elif verdict.status is Status.REFUTED and weight == "cause":
            session.record(name, verdict, summary, place=place, explains=True)
        elif verdict.status is Status.REFUTED:
            summary = f"this fails, and matters only if the result does: {summary}"
            session.state(
                name, "note", verdict.status, summary, *example_lines(verdict), verdict=verdict, place=place
            )


def _names_each_component_once(t: TileDistribution) -> bool:
    """Then the distribution only reorders digits, and is bijective."""
    e = t.encoding
    named = [*e.ys, *(component for p in e.ps for component in p)]
    lengths = [length for group in (e.rs, *e.hs) for length in group]
    is_filled = all(isinstance(length, int) and length >= 1 for length in lengths)
    return is_filled and len(set(named)) == len(named) == len(lengths)
