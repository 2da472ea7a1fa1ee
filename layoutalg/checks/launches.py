"""What `check` asks of a launch: the parts of the theorem in `trusted/kernel/theorem.py`, one by one.

If the result is right, a faulty vector, window or lane count is only a note. If the result is wrong it is
shown as the cause, and if the result is not followed it is a requirement.
"""

import contextlib
from dataclasses import replace

from layoutalg.checks import windows
from layoutalg.checks.barriers import state_spare_barriers
from layoutalg.checks.block_maps import model_of
from layoutalg.checks.executions import ExecutionCheck
from layoutalg.checks.hardware_findings import hardware_findings
from layoutalg.checks.labels import check_labels, check_order
from layoutalg.checks.launch_faults import FaultCheck, explain_failure
from layoutalg.checks.session import Session, example_lines, worded
from layoutalg.checks.size_limit import require_fit
from layoutalg.checks.theorems import state_theorem, with_explicit_assumptions
from layoutalg.expr.budget import LONG, Exhausted
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import Program
from layoutalg.verify.search.decide import assuming
from layoutalg.verify.search.reasoning import implies
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.kernel import accesses, races, results
from layoutalg.verify.trusted.kernel.block_maps import as_launched
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.theorem import unspecified
from layoutalg.verify.trusted.verdict import Status, Verdict

_MOST_ACCESSES_IN_PAIRS = 24  # of compiled code; claims about each pair of more would use up the budget
_UNORDERED = Verdict("", Status.UNKNOWN, reason="It rests on the barriers and LDS above.")
_NOT_FOLLOWED = (
    "An output may be computed. For all sizes at once, only copies, zeros, conversion to the output's type "
    "and the specification's own op are followed."
)
# Labels and execution take linear time, where claims about pairs do not. Execution may cost more than either.
_ACCESSES_FOR_LABELS, _ACCESSES_FOR_EXECUTION, _MOST_STORES_IN_A_NOTE = 25, 65, 12


class LaunchCheck:
    def __init__(self, session: Session, program: Program, assumes_views: bool) -> None:
        program = with_explicit_assumptions(program, assumes_views, session.briefly())
        self._session, self._model = session, model_of(session, program)
        if len(self._model.accesses) < len(program.accesses()):  # two sides of a branch were joined
            program = as_launched(self._model.program)
        self._program = program
        self._labels: Verdict | None = None  # once they were tried
        self._may_skip = False  # whole blocks may skip a barrier
        self._accesses, self._execution = program.accesses(), ExecutionCheck(session, self._model)
        session.assumptions, session.promises = self._model.assumptions, list(map(str, program.entry_ranges))
        session.graphs = list(dict.fromkeys(access.descriptor for access in self._accesses))
        session.widths = sorted({access.width for access in self._accesses} - {1}, reverse=True)

    @property
    def model(self) -> Model:
        return self._model

    def run(self) -> None:
        session, has_views = self._session, False
        with session.until_exhausted():
            if doubts := self._program.doubts:
                session.state("traced", "requirement", Status.UNKNOWN, "the trace is the kernel", *doubts)
            self._check_block()
            # Where these fail, an access means nothing.
            basis = accesses.views_exist(self._model), accesses.obligations_met(self._model)
            if has_views := all(session.require(question) for question in basis if question.claims):
                self._check_requirements()
            if session.status is Status.PROVED:
                state_theorem(
                    session, self._model, self._execution.has_proved, bool(self._labels), self._may_skip
                )
        with contextlib.suppress(Exhausted):
            self._state_host_check()
            if session.status is Status.PROVED and not self._program.is_compiled:
                state_spare_barriers(session, [self._model])
            for number in range(len(self._accesses)) if has_views and not self._program.is_compiled else ():
                self._state_facts(number)
        # An unrolled loop would repeat each finding about its lines.
        distinct = {(f.name, f.label, f.summary, f.details, f.place): f for f in session.findings}
        session.findings = list(distinct.values())

    def _check_requirements(self) -> None:
        """A result that is right settles races and faulty accesses, and one that is wrong is told by them."""
        session, model, program = self._session, self._model, self._program
        if not session.require(accesses.in_bounds(model)) and program.is_compiled:
            return
        is_specified = bool(program.specifications) and not unspecified(program)
        is_followed = self._check_behaviour(is_specified)
        status, example = session.status, session.counterexample
        open_names = {
            f.name for f in session.findings if f.role == "requirement" and f.status is not Status.PROVED
        }
        is_just_unfollowed = (
            status is Status.UNKNOWN and open_names == {"result"} and not self._open_labels._suspects
        )
        if program.is_compiled and status is not Status.PROVED and not is_just_unfollowed:
            return
        fit, signs = accesses.offsets_fit(model), accesses.window_operands_nonnegative(model)
        require_fit(session, fit, signs, is_launch=True)
        self._check_required()
        if program.is_compiled:  # it has no windows to blame, and the emulator explains what fails
            return
        if is_specified and status is Status.REFUTED:
            with contextlib.suppress(Exhausted):
                explain_failure(session, model, example.sizes if example else {})
        elif is_specified and (is_followed or program.definitions):
            if status is Status.PROVED and all(finding.name != "race_free" for finding in session.findings):
                summary = "no two threads leave different values in one place"
                session.state("race_free", "requirement", Status.PROVED, summary)
            with contextlib.suppress(Exhausted):
                self._note_repeats(in_lds=False)
                FaultCheck(session, model, "note").run()
        else:
            FaultCheck(session, model, "requirement").run()

    def _check_behaviour(self, is_specified: bool) -> bool:
        """Barriers, races and the result. Whether the stored values could be held against a specification."""
        session, model, execution = self._session, self._model, self._execution
        counts_barriers = self._check_barriers()
        if has_lds := any(buffer.is_lds for buffer in self._program.buffers):
            session.require(accesses.lds_fits(model, session.target.lds_bytes))
        for name in sorted(unspecified(self._program)):
            session.state(
                "result", "note", None, f"no specification names {name}, so its values are not checked"
            )
        program, count = self._program, len(self._accesses)
        wants_labels = program.definitions or program.is_compiled or count >= _ACCESSES_FOR_LABELS
        if (counts_barriers or self._may_skip) and wants_labels:
            self._labels = check_labels(session, model, self._may_skip)
            if self._labels and self._may_skip:
                self._record_uniform_barriers()
        has_many_pairs = count >= _ACCESSES_FOR_EXECUTION and not (self._labels and is_specified)
        wants_execution = (not self._labels and program.definitions) or (
            has_many_pairs and not program.is_compiled
        )
        executes_first = execution.can_prove and bool(wants_execution)
        if executes_first and self._execute():
            return True
        is_followed = bool(self._labels)
        # Labels take a choice by a table's entry for a mask, so their doubt says little of a gather.
        is_doubted = self._open_labels._suspects and not model.has_entries
        is_hopeless = len(self._accesses) > _MOST_ACCESSES_IN_PAIRS or is_doubted
        if not is_followed and self._program.is_compiled and is_hopeless:
            if counts_barriers and self._program.specifications:
                check_order(session, model, may_skip=False)
            elif self._may_skip and check_order(session, model, may_skip=True):
                self._record_uniform_barriers()
            session.record("result", replace(self._open_labels, claim=results.RIGHT_VALUES))
        else:
            is_followed = is_followed or self._check_result(
                counts_barriers and (not has_lds or self._check_lds())
            )
            if not is_specified or not (is_followed or session.status is Status.REFUTED):
                self._check_races(in_lds=False)
        if execution.is_needed and counts_barriers and self._labels is None:
            self._labels = check_labels(session, model)
        if execution.is_needed and execution.can_prove and not executes_first:
            self._execute()
        elif execution.is_needed and not (execution.can_prove or self._program.is_compiled):
            execution.refute()
        return (
            is_followed or execution.has_proved or (bool(self._labels) and bool(self._program.specifications))
        )

    @property
    def _open_labels(self) -> Verdict:
        return _UNORDERED if self._labels is None else self._labels

    def _execute(self) -> bool:
        """An execution follows any barrier that a whole block reaches or skips."""
        if not self._session.decide(races.barriers_uniform(self._model)) or not self._execution.decide():
            return False
        self._record_uniform_barriers()
        return True

    def _record_uniform_barriers(self) -> None:
        session = self._session
        for place, finding in enumerate(session.findings):
            if finding.name == "barriers" and finding.status is Status.UNKNOWN:
                verdict = session.decide(question := races.barriers_uniform(self._model))
                session.record("barriers", verdict, worded(question, verdict))
                session.findings[place] = session.findings.pop()

    def _check_block(self) -> None:
        session, program, target = self._session, self._program, self._session.target
        status = Status.PROVED if program.block <= target.max_threads else Status.REFUTED
        summary = f"the block of {program.block} threads is within {target.name}'s {target.max_threads}"
        session.state("block_size", "requirement", status, summary)
        for access in self._accesses:
            if (fault := windows.missing_instruction(access)) is not None:
                session.record("vector_width", fault, place=access.place)

    def _check_barriers(self) -> bool:
        session, question = self._session, races.barriers_reached(self._model)
        if not question.claims:
            return True
        verdict = session.decide(question, repair=False)
        if not verdict and (verdict := session.decide(races.barriers_uniform(self._model))):
            reason, self._may_skip = (
                "Whole blocks or rounds may skip a barrier, which was not followed.",
                True,
            )
            verdict = Verdict(question.text, Status.UNKNOWN, reason=reason)
        session.record("barriers", verdict, worded(question, verdict))
        return bool(verdict)

    def _check_lds(self) -> bool:
        """Whether the order of all accesses to LDS is known, and each read has a writer."""
        is_ordered = self._check_races(in_lds=True)
        return is_ordered and bool(self._session.require(races.lds_written_first(self._model)))

    def _check_races(self, in_lds: bool) -> bool:
        session, model = self._session, self._model
        question = races.threads_apart(model, int(in_lds))
        if self._program.is_compiled and not in_lds:  # comparing the values of its many stores costs far more
            apart = verdict = session.try_within(question, LONG * len(question.claims))
        else:
            apart = verdict = session.try_briefly(question, quick=bool(question.symbols))
        if not apart:
            question = races.race_free(model, int(in_lds))
            verdict = session.decide(question)
        if verdict.status is Status.REFUTED and in_lds:
            across_waves = session.try_briefly(races.waves_apart(model))
            if across_waves.counterexample is not None:
                verdict = replace(verdict, counterexample=across_waves.counterexample)
        session.record("lds_race_free" if in_lds else "race_free", verdict, worded(question, verdict))
        if verdict and not apart:
            self._note_repeats(in_lds)
        return bool(verdict)

    def _note_repeats(self, in_lds: bool) -> None:
        if sum(a.op != "load" and a.buffer.is_lds == in_lds for a in self._accesses) > _MOST_STORES_IN_A_NOTE:
            return
        apart = self._session.try_briefly(races.threads_apart(self._model, int(in_lds)))
        if apart.status is Status.REFUTED:
            lines = example_lines(apart)[:-1]  # the last one calls it a race
            self._session.state("repeated_writes", "note", None, "several threads write to one place", *lines)

    def _check_result(self, is_ordered: bool) -> bool:
        """Whether the stored values could be held against a specification."""
        session, model = self._session, self._model
        if not self._program.specifications:
            return False
        session.require(results.outputs_written(model))
        if obstacle := self._obstacle(is_ordered):
            session.require(results.nothing_else_written(model))
            verdict = Verdict(results.RIGHT_VALUES, Status.UNKNOWN, reason=obstacle)
            session.record("result", replace(verdict, _suspects=self._open_labels._suspects))
            return False
        question = results.values_right(model)
        verdict = session.decide(question)
        if verdict:  # the last store to any place has hit an output
            summary = worded(question, verdict, results.NO_STRAYS)
            session.state("nothing_else_written", "requirement", Status.PROVED, summary)
        session.record("result", verdict, worded(question, verdict))
        if verdict or verdict.sufficient is not None:
            self._check_words(verdict)
        return True

    def _obstacle(self, is_ordered: bool) -> str:
        session = self._session
        if self._program.definitions:
            return f"{self._open_labels.reason} {self._execution.obstacle}".strip()
        if not is_ordered:
            return _UNORDERED.reason
        for ask, if_not in (
            (results.values_followed, _NOT_FOLLOWED),
            (races.sources_intact, "An argument may be read after it is written, which is not followed."),
        ):
            question = ask(self._model)
            if question.claims and not (verdict := session.decide(question, repair=False)):
                return verdict.reason or if_not
        return ""

    def _check_words(self, result: Verdict) -> None:
        """Asked for the sizes at which the result is right."""
        session, question = self._session, results.whole_words(self._model)
        if not question.claims:
            return
        if result.sufficient is not None:
            question = assuming(question, result.sufficient)
        verdict = session.decide(question, repair=bool(result))
        if verdict.status is Status.REFUTED:
            reason = [*example_lines(verdict), "Whether hardware moves that element is not documented."]
            verdict = replace(
                verdict, status=Status.UNKNOWN, tier=None, counterexample=None, reason="\n".join(reason)
            )
        if result or not verdict:
            session.record("whole_words", verdict, worded(question, verdict))

    def _check_required(self) -> None:
        """What the user requires, and the hardware's rule for packed values."""
        session, model = self._session, self._model
        if not self._program.is_compiled:
            FaultCheck(session, model, "required").run()
        for number, access in enumerate(self._accesses):
            if "padding_valid" in session.required:
                session.require(properties.padding_valid(access.descriptor), place=access.place)
            if "aligned" in session.required:
                session.require(accesses.vectors_aligned(model, number), "aligned", access.place)
            if self._has_hardware_requirement(number):
                self._add_hardware_findings(number)

    def _has_hardware_requirement(self, number: int) -> bool:
        access = self._accesses[number]
        has_banks = access.space == "lds" or access.buffer.is_lds
        return bits_of(access.buffer.dtype) < 8 or (has_banks and "conflict_free" in self._session.required)

    def _add_hardware_findings(self, number: int) -> None:
        session, wanted = self._session, "conflict_free" in self._session.required
        session.budget.check()
        session.findings += hardware_findings(
            self._accesses[number], self._program, session.target.name, wanted, session.budget
        )

    def _state_facts(self, number: int) -> None:
        if self._session.status is not Status.REFUTED:
            windows.note_range_check(self._session, self._model, number)
        if not self._has_hardware_requirement(number):
            self._add_hardware_findings(number)

    def _state_host_check(self) -> None:
        accepts = self._program.host_check
        if accepts is None:
            return
        if implies(self._program.assumptions, accepts, self._session.briefly()):
            status, summary = Status.PROVED, "the host check accepts these arguments"
        elif not accepts.atoms:
            status, summary = Status.REFUTED, "the host check rejects these arguments"
        else:
            status, summary = None, f"the host check accepts these arguments when {accepts}"
        self._session.state("host_check", "fact", status, summary)
