"""What `check` and `audit` do with a launch that was read from C++.

The emulator refutes and the lifted programs prove. Each is held against the other before it is believed.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain, islice

from layoutalg.checks.barriers import state_spare_barriers
from layoutalg.checks.compiled import remarks
from layoutalg.checks.compiled.agreement import disagreement, disagreement_when_smaller
from layoutalg.checks.compiled.cases import lifted_cases
from layoutalg.checks.compiled.comparison import rounding_in
from layoutalg.checks.compiled.hunt import Hunt
from layoutalg.checks.compiled.outcome import CLAIMS, Outcome, run_once
from layoutalg.checks.compiled.proof import Proof
from layoutalg.checks.compiled.repair import Repair
from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.shapes import Shapes
from layoutalg.checks.compiled.subject import Compiled, Lifted
from layoutalg.checks.hardware_findings import with_inferences_once
from layoutalg.checks.report import Finding, Report, minimums
from layoutalg.checks.session import Session
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import any_of, conjuncts, equal
from layoutalg.expr.models import Sizes
from layoutalg.layout.dialect import DEFAULT_DIALECT
from layoutalg.progress import progress
from layoutalg.targets.gpus import get_target
from layoutalg.text import counted
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

DIALECT = "as compiled"
_RIGHT = "the launch is right"
_AGREE = "the lifted program and the emulator agree"
_ASK_FOR_A_REPAIR = Finding(
    "condition", "note", None, "report.condition looks for a condition on the sizes that repairs it"
)


class CompiledCheck:
    def __init__(self, launch: Compiled, is_audit: bool, required: Collection[str], budget: Budget) -> None:
        self._subject, self._is_audit, self._budget = launch, is_audit, budget
        self._session = Session(get_target(launch.target), DEFAULT_DIALECT, required, budget)
        self._cases: list[Lifted] = []
        self._repairs: list[Repair] = []  # a list, so that a twin's shows here
        self._enter(Scope(launch))

    def _enter(self, scope: Scope) -> None:
        self._scope, self._shapes = scope, Shapes(scope, self._is_audit, self._budget)
        self._hunt = Hunt(scope, self._shapes, self._budget)

    def report(self, seeks_repair: bool = False) -> Report:
        """Without `seeks_repair`, that search waits until the report is asked for its condition."""
        session, launch = self._session, self._subject
        with session.until_exhausted(), progress(f"checking {launch.name}"):
            self._decide()
        scope = self._scope
        for repair in self._repairs if scope.symbols and self._cases else ():
            session.findings += repair.remarks() if seeks_repair else [_ASK_FOR_A_REPAIR]
        if self._is_audit and self._cases and session.status is Status.UNKNOWN:
            session.findings += remarks.about_overflow(scope, self._budget)
        session.findings += remarks.about(scope, self._cases, session.status)
        asked = {finding.name for finding in session.findings}
        for name in sorted(set(session.required) - asked) if session.status is Status.PROVED else ():
            session.state(name, "note", None, f"{name} was required, but asks nothing of this launch")
        facts = [f"({fact})" if " or " in str(fact) else str(fact) for fact in scope.facts]
        facts += [*minimums(scope.symbols), *map(str, scope.reading.entry_ranges)]
        facts += ["the support check accepts"] * self._is_audit
        if refused := [case.condition for case in self._cases if case.is_refused]:
            facts.append(f"the host does not throw or stop, as it does if {any_of(refused)}")
        values = scope.launch.values.items()
        shape = f"({', '.join(name if str(value) == name else f'{name}={value}' for name, value in values)})"
        stated, findings = tuple(dict.fromkeys(facts)), with_inferences_once(session.findings)
        return Report(
            "launch", shape, launch.target, DIALECT, stated, findings, launch.name, launch.place, launch
        )

    def _decide(self) -> None:
        if not self._scope.symbols and self._shapes.smallest is None:
            raise LayoutError("the support check rejects these arguments, so there is nothing to audit")
        obstacle = self._lift()
        session, shapes, hunt = self._session, self._shapes, self._hunt
        examples = self._examples()
        likely = chain(shapes.first(), (s for _, s in examples if s is not None), islice(shapes.more({}), 2))
        if (failing := hunt.find(likely)) is not None:
            return self._refute(failing)
        findings = [Finding("lifted", "requirement", Status.UNKNOWN, _RIGHT, obstacle)]
        proof = None
        if not obstacle:
            if proof := self._proof():
                return self._state_proof(proof, examples)
            findings = list(map(_unconfirmed, proof.findings()))
            hunt.rounding = rounding_in(case.program for case in self._cases)
        with contextlib.suppress(Exhausted):
            if proof is not None and (self._confirm(proof) or self._prove_opened()):
                return None
            if (failing := hunt.find(chain(shapes.first(), shapes.more({})))) is not None:
                return self._refute(failing)
        last = findings.pop()
        session.findings += [*findings, replace(last, details=(*last.details, *hunt.summary()))]
        return None

    def _prove_opened(self) -> bool:
        with contextlib.suppress(LayoutError):
            if scope := self._scope.opened():
                twin = copy.copy(self)
                twin._enter(scope)
                twin._cases = lifted_cases(
                    scope, self._is_audit, self._budget.allow(self._budget.remaining / 3)
                )
                if proof := twin._proof():
                    twin._state_proof(proof, twin._examples())
                    return True
        return False

    def _proof(self) -> Proof:
        return Proof(self._cases, self._session.required, self._budget.allow(self._budget.remaining, 0.8))

    def _examples(self) -> list[tuple[Lifted, Sizes | None]]:
        return [(case, self._shapes.meeting(conjuncts(case.condition))) for case in self._live_cases]

    @property
    def _live_cases(self) -> list[Lifted]:
        return [case for case in self._cases if not case.is_refused]

    def _lift(self) -> tuple[str, ...]:
        """Returns why it cannot be done."""
        try:
            budget = self._budget.allow(self._budget.remaining / 3, share_of_time=0.5)
            self._cases = lifted_cases(self._scope, self._is_audit, budget)
            while switches := self._scope.switches_among(self._cases):
                self._enter(Scope(self._subject, self._scope.may_be_zero | switches))
                self._cases = lifted_cases(self._scope, self._is_audit, budget)
        except (LayoutError, Exhausted) as reason:
            self._cases = []
            self._budget.check()
            return (f"It is not lifted, so nothing is proved: {reason}",)
        return () if self._live_cases else ("The host refuses all sizes that meet the assumptions.",)

    def _state_proof(self, proof: Proof, examples: Sequence[tuple[Lifted, Sizes | None]]) -> None:
        """First the cross-checks, each of which can still undo it."""
        session, reasons = self._session, list[str]()
        runs = [(case, sizes) for case, sizes in examples if sizes is not None]
        for case, sizes in runs:
            outcome = self._hunt.run_if_small(sizes, is_needed=not reasons)
            if outcome is not None and outcome.fails:
                return self._refute(sizes)
            if outcome is not None and outcome.results:
                reasons.append(disagreement(case.program, sizes, outcome))
        with contextlib.suppress(LayoutError):  # some assembly compiles only when it is optimised
            if reasons and self._refute_unoptimised():
                return None
        if runs and not reasons:
            smaller = disagreement_when_smaller(self._scope.at(runs[0][1]), self._budget)
            reasons += [] if smaller is None else [smaller]
        if any(reasons) or not reasons:
            reason = max(reasons, key=len, default="No shape was found that is small enough to run.")
            return session.state("readings", "requirement", Status.UNKNOWN, _AGREE, reason)
        session.findings += proof.findings()
        session.state("readings", "fact", None, f"{_AGREE} on {counted(len(reasons), 'small shape')}")
        with contextlib.suppress(Exhausted):
            state_spare_barriers(session, proof.models)
        return None

    def _refute_unoptimised(self) -> bool:
        """The optimiser may give an unset value or a stray index a meaning that another does not."""
        shapes = [sizes for sizes in self._shapes.first() if self._hunt.run_if_small(sizes, is_needed=False)]
        for sizes in shapes[-1:]:
            if (plain := self._scope.at(sizes).unoptimised()) is None:
                break
            outcome = run_once(plain)
            outcome.faults = [f for f in outcome.faults if f.kind in ("uninitialised", "out_of_bounds")]
            if outcome.faults:
                self._state_failures(sizes, replace(outcome, wrong=None))
                self._session.state("command", "note", None, "to see it, run", plain.command())
            return bool(outcome.faults)
        return False

    def _confirm(self, proof: Proof) -> bool:
        """Refutes at sizes where a claim fails, if the emulator shows a fault there or cannot be asked."""
        assert proof.open
        for some, finding in proof.suspects(self._scope.symbols):
            pinned = [equal(symbol.expr, value) for symbol, value in some.items()]
            if (sizes := self._shapes.meeting([*pinned, *conjuncts(proof.open.condition)], some)) is None:
                continue
            if finding.status is Status.REFUTED and finding.name in ("aligned", "conflict_free"):
                self._session.findings.append(finding)  # the user requires it, and no run would show it
                return True
            if (outcome := self._hunt.run_if_small(sizes, is_needed=True)) is not None:
                if outcome.fails:
                    self._refute(sizes)
                    return True
            elif faults := self._hunt.undefined_at(sizes):
                self._state_failures(sizes, Outcome(self._scope.at(sizes), faults))
                return True
            elif finding.status is Status.REFUTED and proof.is_faithful_at(sizes, finding):
                remark = "These sizes are too large for the emulator, which has not confirmed it."
                self._session.findings.append(replace(finding, details=(*finding.details, remark)))
                return True
        return False

    def _refute(self, failing: Sizes) -> None:
        sizes = self._hunt.shrink(failing)
        outcome = self._hunt.run(sizes)
        self._state_failures(sizes, outcome)
        if outcome.supported is not None:
            answer = "accepts" if outcome.supported else "rejects"
            self._session.state("host_check", "fact", None, f"the support check {answer} these arguments")
        for text in outcome.trial.doubted_lengths(outcome.faults) if outcome.trial else ():
            self._session.state("in_bounds", "note", None, text)
        for text in outcome.assumed:
            self._session.state("hardware", "note", None, f"the run rests on this: {text}")
        self._session.state("command", "note", None, "to see it, run", outcome.launch.command())

    def _state_failures(self, sizes: Sizes, outcome: Outcome) -> None:
        """One finding for each kind of failure at these sizes. The first tells the sizes."""
        named = self._scope.named(sizes)
        repair = Repair(self._scope, self._is_audit, self._live_cases, sizes, self._budget)
        self._repairs.append(repair)
        for number, (name, lines, place, indices) in enumerate(outcome.failures()):
            example = Counterexample(named, indices, "\n".join(lines))
            verdict = Verdict(
                CLAIMS[name], Status.REFUTED, "exact", example, _find_condition=repair.condition
            )
            details = ["at the same sizes:", *lines] if number and named else str(example).split("\n")
            self._session.state(
                name, "requirement", Status.REFUTED, CLAIMS[name], *details, verdict=verdict, place=place
            )


def _unconfirmed(finding: Finding) -> Finding:
    """A claim about the program that fails is no fault of the code until a run shows one."""
    if finding.name == "whole_words":
        advice = "To leave such shapes out, assume that each row's length is a multiple of the vector's."
        return replace(finding, details=(*finding.details, advice))
    if finding.status is not Status.REFUTED:
        return finding
    first, *others = finding.details
    first = first.replace("smallest failing sizes:", "The proof fails at")
    details = (first, *others, "Running the compiled code did not confirm a fault there.")
    return replace(finding, status=Status.UNKNOWN, details=details, verdict=None)
