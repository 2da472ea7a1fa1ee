"""One run of a compiled launch at known sizes, and whether what it shows is a refutation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from layoutalg.checks.compiled.comparison import Comparison, Difference
from layoutalg.checks.compiled.subject import Compiled
from layoutalg.checks.compiled.trial import Trial
from layoutalg.emulator.faults import Fault
from layoutalg.emulator.runtime import Thrown
from layoutalg.errors import LayoutError
from layoutalg.files import shown_path
from layoutalg.llvm.values import Array
from layoutalg.place import Place

# By the name of each finding, what it denies.
CLAIMS = {
    "in_bounds": "every access is inside its buffer",
    "barriers": "every thread of a block reaches each barrier",
    "lds_race_free": "no race in LDS",
    "race_free": "no two threads race in an argument that is written",
    "initialised": "every value that matters has been set",
    "defined": "no operation that matters is undefined",
    "nothing_else_written": "nothing but the output is written",
    "result": "each output element ends as the reference says",
}
_NAMES = {
    "out_of_bounds": "in_bounds",
    "barrier": "barriers",
    "race": "race_free",
    "uninitialised": "initialised",
    "undefined": "defined",
}
_ROUNDING = "The output differs from the reference by no more than rounding to a narrow type could explain."


class Failure(NamedTuple):
    name: str  # a key of CLAIMS
    lines: list[str]
    place: Place | None
    indices: tuple[tuple[int, ...], ...] = ()


@dataclass
class Outcome:
    launch: Compiled
    faults: Sequence[Fault] = ()  # those that rest on no guess about the hardware
    wrong: tuple[Difference, int] | None = None  # and an element that is wrong beyond doubt
    doubts: list[str] = field(default_factory=list)  # why something that it shows is no refutation
    obstacle: str = ""  # why it could not be run
    is_refused: bool = False  # by the host's code, or by the reference, so these sizes do not count
    supported: bool | None = None
    assumed: Sequence[str] = ()  # of the hardware, as CK's own kernels do
    trial: Trial | None = None
    comparison: Comparison | None = None
    results: dict[str, Array] = field(default_factory=dict)

    @property
    def fails(self) -> bool:
        return bool(self.faults or self.wrong)

    @property
    def is_clean(self) -> bool:
        return not (self.fails or self.doubts or self.obstacle or self.is_refused)

    def judge(self, *rounding: float) -> None:
        """A difference counts once it is more than rounding explains."""
        for each in self.comparison.differences if self.comparison and self.doubts == [_ROUNDING] else ():
            if (wrong := each.beyond_rounding(*rounding)).any():
                self.wrong, self.doubts = (each, int(wrong.argmax())), []
                return

    def failures(self) -> Iterator[Failure]:
        """The first of each kind."""
        firsts = {_name(fault): fault for fault in reversed(self.faults)}
        for name in filter(firsts.__contains__, CLAIMS):
            yield Failure(name, str(firsts[name]).split("\n"), _innermost(firsts[name].places))
        if self.wrong and self.comparison:
            difference, at = self.wrong
            lines, places = self.comparison.explain(difference, at)
            name = "result" if difference.specified[at] else "nothing_else_written"
            yield Failure(name, lines, _innermost(places), ((at,),))


def _innermost(places: Sequence[Place]) -> Place | None:
    return Place(shown_path(places[-1].file), places[-1].line) if places else None


def _name(fault: Fault) -> str:
    return "lds_race_free" if fault.is_in_lds else _NAMES[fault.kind]


def run_once(launch: Compiled, is_copy: bool = False) -> Outcome:
    """With the data that `layoutalg run` makes up, so that the command shows the same."""
    outcome = _run(launch, Trial(launch, {}, {}, {}, 0))
    if outcome.fails or outcome.doubts != [_ROUNDING] or not outcome.comparison:
        return outcome
    # The data is exact in 16 bits, and with inputs of 1 and -1 sums are too. Then any difference counts.
    signs = None if is_copy else _run(launch, Trial(launch, {}, {}, {}, 0, only_signs=True)).comparison
    if is_copy or (signs and any(each.is_exact for each in signs.differences)):
        first = outcome.comparison.differences[0]
        outcome.wrong, outcome.doubts = (first, int(first.wrong.argmax())), []
    return outcome


def _run(launch: Compiled, trial: Trial) -> Outcome:
    try:
        if launch.reference:
            trial.run_reference()
    except (LayoutError, ArithmeticError, ValueError, LookupError) as error:
        return Outcome(launch, obstacle=f"the reference cannot be run: {error}", is_refused=True)
    try:
        trial.measure(1)
        results = trial.arrays()
        run = launch.observe(results, None, True, 1)
    except LayoutError as error:
        return Outcome(launch, obstacle=str(error), is_refused=isinstance(error, Thrown))
    assumed = [text for text, reach in run.guesses.items() if reach == "relied on"]
    guesses = [text for text in run.guesses if text not in assumed]
    outcome = Outcome(launch, supported=run.supported, assumed=assumed, trial=trial, results=results)

    outcome.comparison = Comparison(trial, results, None, 1)
    is_sure = "accesses" not in run.guesses.values()
    outcome.faults = [fault for fault in run.faults if is_sure or fault.is_in_lds or fault.kind == "barrier"]
    differences = outcome.comparison.differences
    if guesses and (differences or len(outcome.faults) < len(run.faults)):
        outcome.doubts = [f"It goes wrong if {guess}, which no document says." for guess in guesses]
    elif differences:
        outcome.doubts = [_ROUNDING]
        outcome.judge()
    return outcome
