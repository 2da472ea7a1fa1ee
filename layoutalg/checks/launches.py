"""What `check` asks of a launch. The verdict is about what the launch does.

The result is right when all of these are proved: accesses are in bounds and implemented; barriers are
reached; LDS has no race and is written first; inputs are intact when read; every output is written; and each
store that is not overwritten holds the specified value. A faulty vector, window or lane count is then only a
note. If the result is wrong it is shown as the cause, and if the result is not followed it is a requirement.
"""

import contextlib
import dataclasses

from layoutalg.checks import windows
from layoutalg.checks.hardware_findings import hardware_findings
from layoutalg.checks.inquiry import Inquiry, assuming, example_lines, worded
from layoutalg.checks.launch_faults import FaultCheck, explain_failure
from layoutalg.checks.size_limit import require_fit
from layoutalg.expr.deadline import OutOfTime
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import Program
from layoutalg.verify import properties
from layoutalg.verify.launch import accesses, results, sharing
from layoutalg.verify.launch.elements import stating_until
from layoutalg.verify.launch.registry import setting
from layoutalg.verify.reasoning import implies
from layoutalg.verify.verdict import Status, Verdict

_MOST_SIZES_IN_A_LIMIT = 3  # with more, deriving it takes longer than the rest of the check
_NOT_FOLLOWED = (
    "An output may be computed in a way that a specification cannot name: only copies, zeros, "
    "conversion to the output's type and the specification's own op are followed."
)


class LaunchCheck:
    def __init__(self, inquiry: Inquiry, program: Program) -> None:
        self._inquiry, self._program, self._accesses = inquiry, program, program.accesses()
        self._specified = {spec.destination for spec in program.expectations}
        self._written = {a.buffer for a in self._accesses if a.op != "load" and not a.buffer.is_lds}
        inquiry.assumptions = setting(program)[0]
        inquiry.graphs = list(dict.fromkeys(access.descriptor for access in self._accesses))
        inquiry.widths = sorted({access.width for access in self._accesses} - {1}, reverse=True)

    def run(self) -> None:
        with stating_until(self._inquiry.deadline):
            try:
                self._check_requirements()
            except OutOfTime:
                summary, reason = (
                    "the remaining requirements",
                    "The time limit passed before they were asked.",
                )
                self._inquiry.state("time_limit", "requirement", Status.UNKNOWN, summary, reason)
            with contextlib.suppress(OutOfTime):
                self._state_facts()

    def _check_requirements(self) -> None:
        """A result that is right settles races and faulty accesses, and one that is wrong is told by them."""
        inquiry, program = self._inquiry, self._program
        self._check_block()
        inquiry.require(accesses.in_bounds(program))
        is_ordered = self._check_lds(self._check_barriers())
        is_followed = self._check_result(is_ordered)
        is_specified = bool(self._specified) and self._written <= self._specified
        status, example = inquiry.status, inquiry.counterexample
        fit, signs = accesses.offsets_fit(program), accesses.window_operands_nonnegative(program)
        require_fit(inquiry, fit, signs, seek_limit=len(fit.symbols) <= _MOST_SIZES_IN_A_LIMIT)
        self._check_required()
        if is_specified and status is Status.REFUTED:
            with contextlib.suppress(OutOfTime):
                explain_failure(inquiry, program, example.sizes if example else {})
        elif is_specified and is_followed:
            if status is Status.PROVED:
                summary = "no two threads leave different values in one place"
                inquiry.state("race_free", "requirement", Status.PROVED, summary)
            with contextlib.suppress(OutOfTime):
                self._note_repeats(in_lds=False)
                FaultCheck(inquiry, program, "note").run()
        else:
            self._check_races(in_lds=False)
            FaultCheck(inquiry, program, "requirement").run()

    def _check_block(self) -> None:
        inquiry, program, target = self._inquiry, self._program, self._inquiry.target
        status = Status.PROVED if program.block <= target.max_threads else Status.REFUTED
        summary = f"the block of {program.block} threads is within {target.name}'s {target.max_threads}"
        inquiry.state("block_size", "requirement", status, summary)
        for access in self._accesses:
            if (fault := windows.missing_instruction(access)) is not None:
                inquiry.record("vector_width", fault, place=access.place)

    def _check_barriers(self) -> bool:
        inquiry, question = self._inquiry, sharing.barriers_reached(self._program)
        if not question.claims:
            return True
        verdict = inquiry.decide(question, repair=False)
        if not verdict and (verdict := inquiry.decide(sharing.barriers_uniform(self._program))):
            reason = "Whole blocks or rounds may skip a barrier. That is legal, but is not followed here."
            verdict = Verdict(question.text, Status.UNKNOWN, reason=reason)
        inquiry.record("barriers", verdict, worded(question, verdict))
        return bool(verdict)

    def _check_lds(self, counts_barriers: bool) -> bool:
        """Whether the order of all accesses to LDS is known, and each read has a writer."""
        inquiry, program = self._inquiry, self._program
        if not any(buffer.is_lds for buffer in program.buffers):
            return counts_barriers
        inquiry.require(accesses.lds_fits(program, inquiry.target.lds_bytes))
        if not counts_barriers or not self._check_races(in_lds=True):
            return False
        return bool(inquiry.require(sharing.lds_written_first(program)))

    def _check_races(self, in_lds: bool) -> bool:
        inquiry, program = self._inquiry, self._program
        question = sharing.threads_apart(program, int(in_lds))
        apart = verdict = inquiry.glance(question, quick=bool(question.symbols))
        if not apart:
            question = sharing.race_free(program, int(in_lds))
            verdict = inquiry.decide(question)
        if verdict.status is Status.REFUTED and in_lds:
            across_waves = inquiry.glance(sharing.waves_apart(program))
            if across_waves.counterexample is not None:
                verdict = dataclasses.replace(verdict, counterexample=across_waves.counterexample)
        inquiry.record("lds_race_free" if in_lds else "race_free", verdict, worded(question, verdict))
        if verdict and not apart:
            self._note_repeats(in_lds)
        return bool(verdict)

    def _note_repeats(self, in_lds: bool) -> None:
        apart = self._inquiry.glance(sharing.threads_apart(self._program, int(in_lds)))
        if apart.status is Status.REFUTED:
            lines = example_lines(apart)[:-1]  # the last one calls it a race
            self._inquiry.state("repeated_writes", "note", None, "several threads write to one place", *lines)

    def _check_result(self, is_ordered: bool) -> bool:
        """Whether the stored values could be held against a specification."""
        inquiry, program = self._inquiry, self._program
        for name in sorted(buffer.name for buffer in self._written - self._specified):
            summary = f"no specification names {name}, so its values are not checked"
            inquiry.state("result", "note", None, summary)
        if not self._specified:
            return False
        inquiry.require(results.outputs_written(program))
        if obstacle := self._obstacle(is_ordered):
            inquiry.require(results.nothing_else_written(program))
            inquiry.record("result", Verdict(results.RIGHT_VALUES, Status.UNKNOWN, reason=obstacle))
            return False
        question = results.values_right(program)
        verdict = inquiry.decide(question)
        if verdict:  # the last store to any place has hit an output
            summary = worded(question, verdict, results.NO_STRAYS)
            inquiry.state("nothing_else_written", "requirement", Status.PROVED, summary)
        inquiry.record("result", verdict, worded(question, verdict))
        if verdict or verdict.sufficient is not None:
            self._check_words(verdict)
        return True

    def _obstacle(self, is_ordered: bool) -> str:
        inquiry, program = self._inquiry, self._program
        if not is_ordered:
            return "It rests on the barriers and LDS above."
        for ask, if_not in (
            (results.values_followed, _NOT_FOLLOWED),
            (sharing.sources_intact, "An argument may be read after it is written, which is not followed."),
        ):
            question = ask(program)
            if question.claims and not (verdict := inquiry.decide(question, repair=False)):
                return verdict.reason or if_not
        return ""

    def _check_words(self, result: Verdict) -> None:
        """Asked for the sizes at which the result is right."""
        inquiry, question = self._inquiry, results.whole_words(self._program)
        if not question.claims:
            return
        if result.sufficient is not None:
            question = assuming(question, result.sufficient)
        verdict = inquiry.decide(question, repair=bool(result))
        if verdict.status is Status.REFUTED:
            reason = [*example_lines(verdict), "Whether hardware moves that element is not documented."]
            verdict = dataclasses.replace(
                verdict, status=Status.UNKNOWN, tier=None, counterexample=None, reason="\n".join(reason)
            )
        if result or not verdict:
            inquiry.record("whole_words", verdict, worded(question, verdict))

    def _check_required(self) -> None:
        """What the user requires, and the hardware's rule for packed values."""
        inquiry, program = self._inquiry, self._program
        FaultCheck(inquiry, program, "required").run()
        for number, access in enumerate(self._accesses):
            if "padding_valid" in inquiry.required:
                inquiry.require(properties.padding_valid(access.descriptor), place=access.place)
            if "aligned" in inquiry.required:
                inquiry.require(accesses.vectors_aligned(program, number), "aligned", access.place)
            if self._has_hardware_requirement(number):
                self._add_hardware_findings(number)

    def _has_hardware_requirement(self, number: int) -> bool:
        access = self._accesses[number]
        has_banks = access.space == "lds" or access.buffer.is_lds
        return bits_of(access.buffer.dtype) < 8 or (has_banks and "conflict_free" in self._inquiry.required)

    def _add_hardware_findings(self, number: int) -> None:
        inquiry, wanted = self._inquiry, "conflict_free" in self._inquiry.required
        inquiry.deadline.check()
        inquiry.findings += hardware_findings(
            self._accesses[number], self._program, inquiry.target.name, wanted
        )

    def _state_facts(self) -> None:
        self._state_host_check()
        for number in range(len(self._accesses)):
            if self._inquiry.status is not Status.REFUTED:
                windows.note_range_check(self._inquiry, self._program, number)
            if not self._has_hardware_requirement(number):
                self._add_hardware_findings(number)

    def _state_host_check(self) -> None:
        accepts = self._program.host_check
        if accepts is None:
            return
        if implies(self._program.assumptions, accepts, self._inquiry.briefly(0.03).remaining):
            status, summary = Status.PROVED, "the host check accepts these arguments"
        elif not accepts.atoms:
            status, summary = Status.REFUTED, "the host check rejects these arguments"
        else:
            status, summary = None, f"the host check accepts these arguments when {accepts}"
        self._inquiry.state("host_check", "fact", status, summary)
