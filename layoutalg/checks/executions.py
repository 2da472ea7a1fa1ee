"""What executing a launch exactly adds to its findings: a proof at known sizes, else only a refutation."""

from dataclasses import replace

from layoutalg.checks.session import Session
from layoutalg.expr.budget import LONG, TIME_PASSED, Budget, Exhausted
from layoutalg.verify.search.trials import Trial, Trials, executed
from layoutalg.verify.trusted.kernel import results
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

_WORK_TO_PROVE, _WORK_TO_REFUTE = 5 * LONG, 4 * LONG
_LARGEST_SCALE = 3  # by a long timeout; the polynomials take about 250 bytes for each unit of work
ORDER = {
    "lds_race_free": "no race in LDS",
    "lds_written_first": "LDS is written before it is read",
    "race_free": "no two threads race in an argument that is written",
}
VALUES = {
    "outputs_written": "every output element is written",
    "nothing_else_written": results.NO_STRAYS,
    "result": "each output element ends as specified",
}
_SETTLED = {*ORDER, *VALUES, "whole_words"}


def requirements_of(model: Model) -> dict[str, str]:
    """Those about order and values that apply to the program, with their wording."""
    program = model.program
    texts = {n: text for n, text in ORDER.items() if "lds" not in n or any(b.is_lds for b in program.buffers)}
    if program.specifications:
        texts |= VALUES
        texts["result"] += ", in real arithmetic" * bool(program.definitions or model.computes)
    return texts


class ExecutionCheck:
    def __init__(self, session: Session, model: Model) -> None:
        self._session, self._model, self._texts = session, model, requirements_of(model)
        self.can_prove = not model.symbols and not model.has_entries
        self.has_proved = False
        self.obstacle = ""  # why it decided nothing

    @property
    def is_needed(self) -> bool:
        unknown = {f.name for f in self._session.findings if f.status is Status.UNKNOWN}
        return self._session.status is Status.UNKNOWN and bool(unknown & {*self._texts, "barriers"})

    def _allow(self, units: int) -> Budget:
        return self._session.budget.allow(
            units * min(self._session.budget.scale, _LARGEST_SCALE), share_of_time=0.8
        )

    def decide(self) -> bool:
        """At known sizes. Whether the execution ended."""
        budget = self._allow(_WORK_TO_PROVE)
        try:
            trial = Trial({}, executed(self._model.program, budget, {}))
        except Exhausted as reason:
            advice = "It is too large to execute exactly: check it at smaller sizes."
            self.obstacle = TIME_PASSED if str(reason) == TIME_PASSED else advice
            self._remark(self.obstacle)
            return False
        self.has_proved = not trial.objections
        is_ordered = ORDER.keys().isdisjoint(trial.objections)
        shown = [name for name in self._texts if self.has_proved or (name in ORDER and is_ordered)]
        self._session.forget(_SETTLED if self.has_proved else set(shown))
        for name in shown:
            self._session.record(name, Verdict(self._texts[name], Status.PROVED, "exact"))
        if self.has_proved and self._model.program.definitions:
            self._session.state(
                "method", "fact", None, "the result is decided by exact execution, at these sizes alone"
            )
        self._record(trial)
        return True

    def refute(self) -> None:
        """At some sizes, and with some tables of indices."""
        verdicts = [finding.verdict for finding in self._session.findings if finding.verdict is not None]
        trials = Trials(self._model, self._allow(_WORK_TO_REFUTE))
        if trial := trials.first_failure([sizes for verdict in verdicts for sizes in verdict._suspects]):
            self._record(Trial(trial.sizes, {name: trial.objections[name] for name in sorted(trial.faults)}))
        elif trials.doubtful is not None:
            self._remark(*next(iter(trials.doubtful.objections.values())).lines)
        elif trials.passed:
            what = f"{len(trials.passed)} small shapes" if self._model.symbols else "some tables of indices"
            self._remark(f"Executing it exactly with {what} showed no fault, which is no proof.")

    def _remark(self, *lines: str) -> None:
        """Adds to the reason of the last open finding."""
        findings = self._session.findings
        places = [n for n, f in enumerate(findings) if f.status is Status.UNKNOWN and f.name in _SETTLED]
        for place in places[-1:]:
            findings[place] = replace(findings[place], details=(*findings[place].details, *lines))

    def _record(self, trial: Trial) -> None:
        """After a race, the values are those of one order of many, so they are not told."""
        races = trial.faults & ORDER.keys()
        for name in (name for name in self._texts if name in (races or trial.objections)):
            objection, text = trial.objections[name], "\n".join(trial.objections[name].lines)
            verdict = Verdict(self._texts[name], Status.UNKNOWN, reason=text)
            if objection.is_fault:
                sizes = {symbol.name: trial.sizes[symbol] for symbol in self._model.symbols}
                example = Counterexample(sizes, objection.indices, text)
                verdict = Verdict(self._texts[name], Status.REFUTED, "exact", example)
            self._session.forget({name})
            self._session.record(name, verdict)
