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
_ORDER = {
    "lds_race_free": "no race in LDS",
    "lds_written_first": "LDS is written before it is read",
    "race_free": "no two threads race in an argument that is written",
}
_VALUES = {
    "outputs_written": "every output element is written",
    "nothing_else_written": results.NO_STRAYS,
    "result": "each output element ends as specified",
}
_SETTLED = {*_ORDER, *_VALUES, "whole_words"}


class ExecutionCheck:
    def __init__(self, session: Session, model: Model) -> None:
        self._session, self._model, program = session, model, model.program
        self._texts = _ORDER | _VALUES
        if program.definitions or model.computes:
            self._texts["result"] += ", in real arithmetic"
        self._names = [name for name in _ORDER if "lds" not in name or any(b.is_lds for b in program.buffers)]
        self._names += list(_VALUES) * bool(program.specifications)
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
        is_ordered = _ORDER.keys().isdisjoint(trial.objections)
        shown = self._names if self.has_proved else [n for n in self._names if n in _ORDER and is_ordered]
        self._forget(_SETTLED if self.has_proved else set(shown))
        for name in shown:
            self._session.record(name, Verdict(self._texts[name], Status.PROVED, "exact"))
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

    def _forget(self, names: set[str]) -> None:
        findings = self._session.findings
        findings[:] = [each for each in findings if each.name not in names or each.role != "requirement"]

    def _remark(self, *lines: str) -> None:
        """Adds to the reason of the last open finding."""
        findings = self._session.findings
        places = [n for n, f in enumerate(findings) if f.status is Status.UNKNOWN and f.name in _SETTLED]
        for place in places[-1:]:
            findings[place] = replace(findings[place], details=(*findings[place].details, *lines))

    def _record(self, trial: Trial) -> None:
        """After a race, the values are those of one order of many, so they are not told."""
        races = trial.faults & _ORDER.keys()
        for name in (name for name in self._texts if name in (races or trial.objections)):
            objection, text = trial.objections[name], "\n".join(trial.objections[name].lines)
            verdict = Verdict(self._texts[name], Status.UNKNOWN, reason=text)
            if objection.is_fault:
                sizes = {symbol.name: trial.sizes[symbol] for symbol in self._model.symbols}
                example = Counterexample(sizes, objection.indices, text)
                verdict = Verdict(self._texts[name], Status.REFUTED, "exact", example)
            self._forget({name})
            self._session.record(name, verdict)
