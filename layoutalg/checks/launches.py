"""What `check` asks of a launch. The verdict is about what the launch does.

The result is right when all of these are proved: accesses are in bounds and implemented; barriers are
reached; LDS has no race and is written first; inputs are intact when read; every output is written and
nothing else; and each store that is not overwritten holds the specified value. A faulty vector, window
or lane count is then only a note. Otherwise it is a requirement, and usually the cause.
"""

import dataclasses

from layoutalg.checks import layouts, windows
from layoutalg.checks.hardware_findings import hardware_findings
from layoutalg.checks.inquiry import Inquiry, worded
from layoutalg.checks.report import Role
from layoutalg.expr.conditions import TRUE
from layoutalg.program.ir import THREAD, Access, Barrier, Program
from layoutalg.verify import properties
from layoutalg.verify.claims import Question
from layoutalg.verify.launch import accesses, results, sharing
from layoutalg.verify.reasoning import implies
from layoutalg.verify.verdict import Status, Verdict, worst


class LaunchCheck:
    def __init__(self, inquiry: Inquiry, program: Program) -> None:
        self._inquiry, self._program, self._accesses = inquiry, program, program.accesses()
        inquiry.graphs = list(dict.fromkeys(access.descriptor for access in self._accesses))
        inquiry.widths = sorted({access.width for access in self._accesses} - {1}, reverse=True)

    def run(self) -> None:
        inquiry, program = self._inquiry, self._program
        self._check_block()
        inquiry.require(accesses.in_bounds(program))
        is_ordered = self._check_barriers() and self._check_lds()
        is_right = self._check_result(is_ordered)
        self._check_write_races(is_right)
        for number, access in enumerate(self._accesses):
            self._check_access(number, access, is_right)
        inquiry.require_fit(accesses.offsets_fit(program), accesses.window_operands_nonnegative(program))
        for number, access in enumerate(self._accesses):
            windows.note_range_check(inquiry, program, number)
            wanted = "conflict_free" in inquiry.required
            if wanted or inquiry.deadline.remaining:
                inquiry.findings += hardware_findings(access, program, inquiry.target.name, wanted)
        self._state_host_check()

    def _check_block(self) -> None:
        inquiry, program, target = self._inquiry, self._program, self._inquiry.target
        status = Status.PROVED if program.block <= target.max_threads else Status.REFUTED
        summary = f"the block of {program.block} threads is within {target.name}'s {target.max_threads}"
        inquiry.state("block_size", "requirement", status, summary)
        for access in self._accesses:
            if (fault := windows.missing_instruction(access)) is not None:
                inquiry.record("vector_width", fault, fault.claim, place=access.place)

    def _check_barriers(self) -> bool:
        question = sharing.barriers_reached(self._program)
        if not question.claims:
            return True
        verdict = self._inquiry.decide(question)
        guards = [s.guard for s, _ in self._program.statements() if isinstance(s, Barrier)]
        if not verdict and not any(THREAD in guard.symbols for guard in guards):
            reason = "Whole blocks or rounds skip a barrier. That is legal, but is not followed here."
            verdict = Verdict(question.text, Status.UNKNOWN, reason=reason)
        self._inquiry.record("barriers", verdict, worded(question, verdict))
        return bool(verdict)

    def _check_lds(self) -> bool:
        inquiry, program = self._inquiry, self._program
        if not any(buffer.is_lds for buffer in program.buffers):
            return True
        inquiry.require(accesses.lds_fits(program, inquiry.target.lds_bytes))
        is_race_free = self._check_races(in_lds=True)
        return is_race_free and bool(inquiry.require(sharing.lds_written_first(program)))

    def _check_races(self, in_lds: bool) -> bool:
        inquiry, program = self._inquiry, self._program
        name = "lds_race_free" if in_lds else "race_free"
        question = sharing.threads_apart(program, int(in_lds))
        apart = verdict = inquiry.decide(question)
        if not apart:
            question = sharing.race_free(program, int(in_lds))
            verdict = inquiry.decide(question)
        if verdict.status is Status.REFUTED and in_lds:
            across_waves = inquiry.decide(sharing.waves_apart(program), is_needed=False)
            verdict = across_waves if across_waves.status is Status.REFUTED else verdict
        inquiry.record(name, verdict, worded(question, verdict))
        if verdict and apart.status is Status.REFUTED:
            self._note_repeats(apart)
        return bool(verdict)

    def _note_repeats(self, apart: Verdict) -> None:
        lines = str(apart.counterexample).splitlines()[:-1]
        self._inquiry.state("repeated_writes", "note", None, "threads write to one place, harmlessly", *lines)

    def _check_write_races(self, is_right: bool) -> None:
        """If every last write holds the specified value, no race among them can matter."""
        program = self._program
        specified = {spec.destination for spec in program.expectations}
        shared = [
            a for a in self._accesses if not a.buffer.is_lds and (a.op != "load" or a.buffer in specified)
        ]
        if not is_right or any(a.op == "load" or a.buffer not in specified for a in shared):
            self._check_races(in_lds=False)
            return
        question = sharing.threads_apart(program, 0)
        apart = self._inquiry.decide(question, is_needed=False)
        if apart:
            self._inquiry.record("race_free", apart, worded(question, apart))
        else:
            summary = "no two threads leave different values in one place, since the result is right"
            self._inquiry.state("race_free", "requirement", Status.PROVED, summary)
        if apart.status is Status.REFUTED:
            self._note_repeats(apart)

    def _check_result(self, is_ordered: bool) -> bool:
        inquiry, program = self._inquiry, self._program
        written = {
            access.buffer for access in self._accesses if access.op != "load" and not access.buffer.is_lds
        }
        for name in sorted(b.name for b in written - {spec.destination for spec in program.expectations}):
            inquiry.state(
                "result", "note", None, f"no specification names {name}, so its values are not checked"
            )
        if not program.expectations:
            return False
        inquiry.require(results.outputs_written(program))
        no_strays = inquiry.require(results.nothing_else_written(program))
        question = results.values_right(program)
        if obstacle := self._obstacle(is_ordered):
            if no_strays.status is not Status.REFUTED and is_ordered:
                inquiry.record(
                    "result", Verdict(question.text, Status.UNKNOWN, reason=obstacle), question.text
                )
            return False
        verdict = inquiry.decide(question)
        strays, wrong = no_strays.counterexample, verdict.counterexample
        if not (strays and wrong and strays.indices == wrong.indices):  # one store is reported once
            inquiry.record("result", verdict, worded(question, verdict))
        statuses = [
            finding.status or Status.UNKNOWN for finding in inquiry.findings if finding.role == "requirement"
        ]
        covers_all = written <= {spec.destination for spec in program.expectations}
        if verdict and (words := results.whole_words(program)).claims:
            self._check_words(words)
        return bool(verdict) and worst(statuses) is Status.PROVED and covers_all

    def _obstacle(self, is_ordered: bool) -> str:
        if not is_ordered:
            return "It rests on the barriers and LDS above."
        if not results.is_followable(self._program):
            return (
                "An output is computed in a way that a specification cannot name: only copies, zeros, "
                "conversion to the output's type and the specification's own op are followed."
            )
        if not self._inquiry.decide(sharing.sources_intact(self._program)):
            return "A buffer may be read after it is written, and values are not followed through arguments."
        return ""

    def _check_words(self, question: Question) -> None:
        verdict = self._inquiry.decide(question)
        if verdict.status is Status.REFUTED:
            reason = f"{verdict.counterexample}\nWhether hardware moves that element is not documented."
            verdict = dataclasses.replace(
                verdict, status=Status.UNKNOWN, tier=None, counterexample=None, reason=reason
            )
        self._inquiry.record("whole_words", verdict, worded(question, verdict))

    def _check_access(self, number: int, access: Access, is_right: bool) -> None:
        inquiry, program, t = self._inquiry, self._program, access.distribution
        questions = list(windows.access_questions(program, number))
        if all(access.distribution != earlier.distribution for earlier in self._accesses[:number]):
            questions.append(("bijective", properties.bijective(t)))
        shapes = [(earlier.distribution, earlier.window_lengths) for earlier in self._accesses[:number]]
        if (t, access.window_lengths) not in shapes:
            questions.append(("coverage", properties.covers(t, *access.window_lengths)))
            if windows.uses_thread_ids(access, program.wave_size):
                block = program.block if access.guard is TRUE else None
                self._record_fault(
                    "wave_size", layouts.wave_verdict(t, inquiry.target, block), access, is_right
                )
        if (fault := windows.dropped_remainder(access)) is not None:
            self._record_fault("coverage", fault, access, is_right)
        for name, question in questions:
            is_excused = is_right and name not in inquiry.required
            if not (is_excused and name in ("injective", "overhang")):
                self._record_fault(name, inquiry.decide(question, not is_excused), access, is_right)
        if "padding_valid" in inquiry.required:
            inquiry.require(properties.padding_valid(access.descriptor), place=access.place)
        if "aligned" in inquiry.required:
            inquiry.require(accesses.vectors_aligned(program, number), "aligned", access.place)

    def _record_fault(self, name: str, verdict: Verdict, access: Access, is_right: bool) -> None:
        inquiry = self._inquiry
        role: Role = "note" if is_right and name not in inquiry.required else "requirement"
        summary = f"{access.op} of {access.buffer.name}: {verdict.claim}"
        if (verdict and (name == "vector_safe" or name in inquiry.required)) or (
            not verdict and role == "requirement"
        ):
            inquiry.record(name, verdict, summary, place=access.place)
        elif verdict.status is Status.REFUTED:
            inquiry.record(
                name, verdict, f"{summary} fails, but the result is right", role=role, place=access.place
            )

    def _state_host_check(self) -> None:
        accepts = self._program.host_check
        if accepts is None:
            return
        seconds = self._inquiry.deadline.share(0.2, 0.3).remaining
        if implies(self._program.assumptions, accepts, seconds):
            status, summary = Status.PROVED, "CK's host check accepts these arguments"
        elif not accepts.atoms:
            status, summary = Status.REFUTED, "CK's host check rejects these arguments"
        else:
            status, summary = None, f"CK's host check accepts these arguments when {accepts}"
        self._inquiry.state("host_check", "fact", status, summary)
