"""Compiling many probes at once. Those that clang refuses are left out, and the rest compiled again."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from layoutalg.cpp.compiler import cache
from layoutalg.cpp.compiler.diagnostics import MESSAGE, CompileError
from layoutalg.cpp.compiler.driver import run_side
from layoutalg.cpp.errors import Rejected
from layoutalg.cpp.lifter.lifting import Lifter
from layoutalg.cpp.lifter.probes import DIALECT, Probe, Side, program
from layoutalg.cpp.lifter.unit import NotCompiled, Unit
from layoutalg.place import Place
from layoutalg.progress import progress
from layoutalg.text import printable

MAX_PROBES = 2_000  # in one compile
# A fault in a class that several probes share is reported for only the first of them.
_MOST_ROUNDS = 4
_LONGEST = 300
_FLAGS = (
    *("-O0", "-g", "-fstandalone-debug", "-Xclang", "-debug-forward-template-params"),
    *("-Xclang", "-disable-llvm-passes", "-fgpu-allow-device-init", "-ferror-limit=0"),
)
_FAILED = "; the compiler said:\n"
_WRONG_SIDE = re.compile(r"__(host|device)__|dynamic initialization|exceptions|cannot use 't(hrow|ry)'")
_NO_CONSTANT = re.compile(r"division by zero|outside the range of representable|cannot refer to element")


@dataclass(frozen=True)
class Failure:
    message: str
    place: Place | None = None
    notes: tuple[str, ...] = ()
    probe: int | None = None  # None if the file itself is at fault
    is_in_class: bool = False  # that the probe itself names

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message

    @property
    def rejection(self) -> Rejected | None:
        """If it is a fault of the sizes, and not of the text or of how it was called."""
        if self.message.startswith(("static assertion failed", "static_assert failed")):
            values = [note for note in self.notes if note.startswith("expression evaluates to")]
            return Rejected("\n".join([self.message, *values]), self.place, "static_assert")
        cause = next(filter(_NO_CONSTANT.search, self.notes), None)
        return Rejected(f"{self.message}: {cause}", self.place) if cause else None


def failures(unit: Unit | None, output: str) -> Iterator[Failure]:
    messages = list(MESSAGE.finditer(output))
    starts = [at for at, message in enumerate(messages) if message[3] == "error"]
    for start, end in zip(starts, [*starts[1:], len(messages)]):
        group = messages[start:end]
        numbers = [
            int(found[1]) for each in group if (found := re.fullmatch(r"<probe (\d+)>", each[1] or ""))
        ]
        places = [
            Place(os.path.normpath(each[1]), int(each[2]))
            for each in group
            if each[1] and not each[1].startswith(("<probe", "<layoutalg"))
        ]
        place = next(
            (each for each in places if unit and not unit.is_library(each.file)),
            places[0] if places else None,
        )
        message, *notes = (printable(each[4], _LONGEST) for each in group)
        direct = next((each[4] for each in group if (each[1] or "").startswith("<probe ")), "")
        is_in_class = direct.startswith("in instantiation of template class") and bool(numbers)
        probe = numbers[0] if numbers and numbers[0] != DIALECT else None
        yield Failure(
            message, unit.shown(place) if unit and place else place, tuple(notes), probe, is_in_class
        )


Outcome = tuple[Lifter, int] | Failure | NotCompiled


def compile_probes(
    unit: Unit, probes: Mapping[Probe, tuple[Side, Side]], meanwhile: Callable[[], object]
) -> dict[Probe, Outcome]:
    """Each probe is tried on its first side, and on its second if it is the other's code."""
    outcomes: dict[Probe, Outcome] = {}
    for attempt in (0, 1):
        pending = [probe for probe in probes if not attempt or _is_of_side(outcomes[probe])]
        for side in dict.fromkeys(probes[probe][attempt] for probe in pending):
            chosen = [probe for probe in pending if probes[probe][attempt] == side]
            for start in range(0, len(chosen), MAX_PROBES):
                found = _on_side(unit, side, chosen[start : start + MAX_PROBES], meanwhile)
                outcomes |= {
                    probe: each for probe, each in found.items() if not (attempt and _is_of_side(each))
                }
    return outcomes


def _is_of_side(outcome: Outcome) -> bool:
    return isinstance(outcome, Failure) and any(map(_WRONG_SIDE.search, (outcome.message, *outcome.notes)))


def _on_side(
    unit: Unit, side: Side, probes: list[Probe], meanwhile: Callable[[], object]
) -> dict[Probe, Outcome]:
    outcomes: dict[Probe, Outcome] = {}
    left = dict(enumerate(probes, DIALECT + 1))
    for _ in range(_MOST_ROUNDS):
        text = _compiled(unit, side, program(unit, side, left), meanwhile)
        if not text.startswith(_FAILED):
            lifter = Lifter(text, unit.build.target, unit.is_library)
            return outcomes | {probe: (lifter, number) for number, probe in left.items()}
        found = list(failures(unit, text))
        # The probes come last, and clang shows the way to a function only with the first error in it.
        if found[0].probe is None:
            return outcomes | dict.fromkeys(left.values(), found[0])
        for failure in found:
            if failure.probe is not None and failure.probe in left:
                outcomes |= {left.pop(number): failure for number in _struck(left, failure.probe, failure)}
        if not left:
            return outcomes
    return outcomes | dict.fromkeys(
        left.values(),
        NotCompiled(f"it was compiled with other calls, whose errors remained after {_MOST_ROUNDS} tries"),
    )


def _struck(probes: Mapping[int, Probe], blamed: int, failure: Failure) -> list[int]:
    """If the class that a probe asks of cannot be instantiated, so fail all that ask of it."""
    first = probes[blamed]
    if not (first.owner and failure.is_in_class):
        return [blamed]
    return [
        number
        for number, each in probes.items()
        if (each.owner, each.stand_ins) == (first.owner, first.stand_ins)
    ]


def _compiled(unit: Unit, side: Side, text: str, meanwhile: Callable[[], object]) -> str:
    """The IR, or the compiler's errors. The text is preprocessed, so it alone is what the cache goes by."""
    build = replace(unit.build, macros={}, include_dirs=(), is_preprocessed=True)
    flags = (f"--cuda-{side}-only", *_FLAGS)
    data = text.encode(errors="surrogateescape")
    key = hashlib.sha256(ascii((build.compiler.identity, build.target, flags)).encode() + data).hexdigest()
    if (output := cache.read(key)) is None:
        with (
            tempfile.TemporaryDirectory() as folder,
            progress(f"compiling {os.path.basename(unit.header.file)}"),
        ):
            (source := Path(folder, "probes.hip")).write_bytes(data)
            try:
                output = run_side(
                    replace(build, source=str(source)), flags, "-S", "-emit-llvm", meanwhile=meanwhile
                )
            except CompileError as error:
                if not any(each.place or each.probe for each in failures(unit, error.output)):
                    raise  # the compiler was killed or crashed, which says nothing of the text
                output = (_FAILED + error.output).encode()
        cache.write(key, output)
    return output.decode(errors="replace")
