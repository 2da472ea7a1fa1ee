"""One list of readings from two readers: the compiler's, and the hand-written one's of all the rest."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from layoutalg.cpp.errors import NO_BODY, NO_VALUE, CppError, Missing, Rejected, Unsupported
from layoutalg.cpp.handwritten.entries import looks_like_layout
from layoutalg.cpp.lifter.batches import Failure
from layoutalg.cpp.lifter.hints import Hints
from layoutalg.cpp.lifter.lifting import Lifted
from layoutalg.cpp.lifter.readings import readings_of
from layoutalg.cpp.lifter.session import Answer, Query
from layoutalg.cpp.lifter.unit import NotCompiled, Unit, tested_words
from layoutalg.cpp.reading import Reading, alias_taken, numbered

_PASSED_OVER = "passed over"
_OF_TYPES = re.compile(r"static assertion failed due to requirement '!?(std::)?is_same(_v)?<[^'&|]*'(: .*)?")
_SIZES = re.compile(r"\b(sequence|constant|number|Sequence)<")


@dataclass
class Result:
    readings: list[Reading] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # the bindings
    remarks: list[str] = field(default_factory=list)  # what was passed over


def entry_name(name: str) -> str:
    """Without the subscript, the field, the case or the number that tell an entry's readings apart."""
    return re.split(r" ?\[|[#.]", name)[0]


@dataclass(frozen=True)
class Merge:
    query: Query
    unit: Unit
    answers: Sequence[Answer]
    hints: Hints
    by_hand: Callable[[], Result | CppError]  # run only if the compiler leaves something open

    @property
    def _is_survey(self) -> bool:
        """Of a file or a struct, in which not every function need apply."""
        return self.query.function is None or any(not each.entry.is_named for each in self.answers[-1:])

    def result(self, dialect: str | None) -> Result:
        used = {name for answer in self.answers for name in answer.used}
        ignored = [name for name in self.hints.used if name not in used]
        readings: list[Reading] = []
        undecided: list[Answer] = []
        for answer in self.answers:
            found = readings_of(self.unit, answer, self.hints.layouts, dialect)
            if why := self._better_by_hand(answer, found, ignored):
                found, answer = [], replace(answer, result=NotCompiled(why))
            readings += found
            undecided += [] if found else [answer]
        decided = {entry_name(each.name) for each in readings}
        is_open = any(not isinstance(answer.result, Lifted) for answer in undecided)
        if is_open or not decided or not decided.issuperset(map(entry_name, self.hints.names)):
            readings += self._rest(undecided, decided)
            used.update(self.hints.used)
        if self.query.function is None:
            readings.sort(key=lambda each: each.place.line)
        used -= {name for name in self.unit.build.macros if self._is_redefined(name)}
        unused = [name for name, _ in self.query.bindings if name not in used]
        return Result(numbered(readings), unused, self._remarks(readings))

    def _better_by_hand(self, answer: Answer, found: Sequence[Reading], ignored: Sequence[str]) -> str:
        """Why the hand-written reader is to answer for what did compile. Empty if it is not."""
        if ignored and any(each.layout is not None and each.layout.size_symbols for each in found):
            return f"-D {ignored[0]} sets neither a template's parameter nor one run-time integer"
        reasons = [
            each.error.reason
            for each in found
            if each.error and each.error.reason.endswith((NO_BODY, NO_VALUE))
        ]
        is_read = answer.entry.name in map(entry_name, self.hints.layouts)
        return f"the compiler {reasons[0]}" if reasons and is_read else ""

    def _is_redefined(self, macro: str) -> bool:
        is_defined = re.search(rf"#[ \t]*define[ \t]+{macro}\b", self.unit.header.text)
        return bool(is_defined) and macro not in self.hints.used and not self.hints.has_stopped

    def _rest(self, undecided: Sequence[Answer], decided: set[str]) -> list[Reading]:
        result = self.by_hand()
        kept = []
        if isinstance(result, CppError):
            for answer in undecided:
                declaration = answer.entry.declaration
                is_wanted = not self._is_survey or looks_like_layout(declaration.words)
                if is_wanted and not isinstance(answer.result, Lifted):
                    stopped = Reading(answer.entry.name, self.unit.shown(declaration.place), error=result)
                    kept.append(self._judged(stopped, answer))
        else:
            for reading in result.readings:
                name = entry_name(reading.name)
                own = [each for each in undecided if f"{name}::".startswith(f"{each.entry.name}::")]
                # One answer stands for all the overloads that are called alike.
                is_overload = bool(own) and not any(
                    reading.place.line in each.entry.declaration.lines
                    for each in self.answers
                    if each.entry.name == name and all(each.entry is not other.entry for other in undecided)
                )
                # It takes a definition that it cannot parse for a pasted statement, named by the file.
                is_misparsed = (
                    bool(decided) and reading.is_unreadable and name == Path(self.unit.header.file).name
                )
                if is_overload or not (name in decided or is_misparsed):
                    unnumbered = replace(reading, name=re.sub(r"#\d+$", "", reading.name))
                    kept.append(self._judged(unnumbered, own[0] if own else None))
        kept = [each for each in kept if not each.is_unreadable or each.name not in self._inapplicable]
        if not any(isinstance(each.error, Rejected) for each in kept):
            for failed in self._own_assertion(undecided):
                kept = [
                    failed,
                    *(each for each in kept if (each.name, each.place) != (failed.name, failed.place)),
                ]
        if isinstance(result, CppError) and not kept and not decided:
            raise result
        return kept

    @cached_property
    def _inapplicable(self) -> dict[str, Rejected]:
        """The templates that open by asserting that a type is another, and so say whom they are for."""
        found = {}
        for answer in self.answers if self._is_survey else ():
            failure, declaration = answer.result, answer.entry.declaration
            error = failure.rejection if isinstance(failure, Failure) and failure.probe else None
            if (
                error
                and error.place
                and _OF_TYPES.fullmatch(error.reason)
                and not _SIZES.search(error.reason)
            ):
                before = [token.text for token in declaration.tokens if token.line < error.place.line]
                is_inside = (
                    error.place.file == self.unit.shown(declaration.place).file
                    and error.place.line in declaration.lines
                )
                if declaration.template and is_inside and before.count("{") - before.count("}") <= 1:
                    found[answer.entry.name] = error
        return found

    def _own_assertion(self, undecided: Sequence[Answer]) -> list[Reading]:
        """One that stops the file itself, whatever is asked of it."""
        for failure in (each.result for each in undecided):
            error = failure.rejection if isinstance(failure, Failure) and failure.probe is None else None
            if error and error.place and error.place.file == self.unit.header.file:
                return [Reading(error.rule, error.place, error=error, compiler=str(self.unit.build.compiler))]
        return []

    def _judged(self, reading: Reading, answer: Answer | None) -> Reading:
        """A hand-written reading, with what the compiler had to say of it."""
        if answer is None or isinstance(outcome := answer.result, Lifted):
            return replace(reading, unconfirmed="no function returns it, and no variable or alias names it")
        why = str(outcome)
        if isinstance(outcome, Failure):
            if outcome.probe and (rejection := outcome.rejection) and not isinstance(reading.error, Missing):
                return self._rejected(reading, answer, rejection)
            subject = (
                "a call with these bindings does not compile"
                if outcome.probe
                else "the file does not compile by itself"
            )
            why = f"{subject} ({outcome})"
        if isinstance(reading.error, Unsupported):
            reason = f"{reading.error.reason}\nThe compiler could not read it instead: {why}"
            return replace(reading, error=Unsupported(reason, reading.error.place))
        return replace(reading, unconfirmed=why)

    def _rejected(self, reading: Reading, answer: Answer, rejection: Rejected) -> Reading:
        error: CppError = rejection
        if isinstance(
            reading.error, Rejected
        ):  # it shows all the values in an assertion, and clang only some
            error = reading.error
        elif self._is_survey and any(part.declaration.template for part in answer.entry.parts):
            advice = "That is a fault if this configuration instantiates it; if so, name it with --function."
            error = Unsupported(f"{rejection.reason}\n{advice}", rejection.place)
        trail = tuple(note for note in reading.trail if note.condition is None)
        return Reading(
            reading.name, reading.place, error=error, trail=trail, compiler=str(self.unit.build.compiler)
        )

    def _remarks(self, readings: Sequence[Reading]) -> list[str]:
        """Those of the hand-written reader, but for what the compiler has settled."""
        compiled = {entry_name(each.name) for each in readings if each.compiler}
        settled = {entry_name(each.name) for each in readings}
        settled |= {each.entry.name for each in self.answers if isinstance(each.result, Lifted)}
        idle = {name: error for name, error in self._inapplicable.items() if name not in settled}
        remarks = [
            f"{name} is not applicable: it is for other types ({error})"
            for name, error in idle.items()
            if not any(each.startswith(f"{name} ") for each in self.hints.remarks)
        ]
        settled |= idle.keys()
        for remark in self.hints.remarks:
            if remark.startswith(_PASSED_OVER):
                why, _, listed = remark.partition(": ")
                if names := [name for name in listed.split(", ") if name not in settled]:
                    remarks.append(f"{why}: {', '.join(names)}")
            elif remark.partition(" ")[0] not in compiled:
                remarks.append(remark)
        # Only a call with arguments finds a friend that is defined in its class.
        unread = [
            each.entry.name
            for each in self.answers
            if each.entry.name not in settled
            and (self.hints.has_stopped or "friend" in each.entry.declaration.head)
        ]
        if unread:
            remarks.append(f"{_PASSED_OVER}, as neither reader can evaluate them: {', '.join(unread)}")
        if lambdas := [each.entry.name for each in self.answers if each.entry.declaration.is_lambda]:
            remarks.append(f"{_PASSED_OVER}, as they are lambdas: {', '.join(lambdas)}")
        if self.hints.has_stopped and self.query.function is None:
            remarks.append(
                f"{_PASSED_OVER}, as the hand-written reader cannot read this file: any local layouts"
            )
        if "__HIP_DEVICE_COMPILE__" in tested_words(self.unit.header.text):
            remarks.append("__HIP_DEVICE_COMPILE__ is taken as defined, in the host's functions too")
        remarks += [alias_taken(*pair) for each in self.answers for pair in each.aliases.items()]
        return list(dict.fromkeys(remarks))
