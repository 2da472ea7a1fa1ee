"""A compiled launch as kernel programs: one for each case of its branches on sizes, with the reference."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.subject import Lifted
from layoutalg.expr.budget import LONG, Budget
from layoutalg.expr.conditions import FALSE, Condition, conjuncts
from layoutalg.expr.models import find_sizes, minimums
from layoutalg.expr.remainders import InDigits
from layoutalg.program import ir
from layoutalg.program.reference_reader import Reading
from layoutalg.program.rewrite import Rewriter
from layoutalg.verify.search.reasoning import implies

_MOST_ALTERNATIVES = 4


def lifted_cases(
    scope: Scope, is_audit: bool, budget: Budget, also: Sequence[Condition] = ()
) -> list[Lifted]:
    """Raises LayoutError if the launch cannot be lifted."""
    facts = [*scope.facts, *also]
    accepted = conjuncts(scope.launch.accepted(facts, budget)) if is_audit else ()
    facts += [_plainest(part, budget) for part in accepted]
    cases = [case for case in scope.launch.lifted(facts, budget) if _may_occur(scope, case, budget)]
    return [case if case.is_refused else _specified(case, scope.reading) for case in cases]


def _plainest(condition: Condition, budget: Budget) -> Condition:
    """`K % 32 == 0 or K % 8 == 0` is `K % 8 == 0`, which spares each claim a split into cases."""
    tests = list(dict.fromkeys(condition.literals()))
    for test in tests if 1 < len(tests) <= _MOST_ALTERNATIVES else ():
        if implies([test], condition, budget) and implies([condition], test, budget):
            return test
    return condition


def _may_occur(scope: Scope, case: Lifted, budget: Budget) -> bool:
    facts = [*case.program.assumptions, *minimums(scope.symbols)]
    return find_sizes(scope.symbols, facts, budget.allow(LONG)) != "unsat"


def _specified(case: Lifted, reading: Reading) -> Lifted:
    loops = [each for each, _ in case.program.statements() if isinstance(each, ir.Loop)]
    digits = InDigits([ir.THREAD, *(loop.counter for loop in loops)])  # maps from block ids are read apart
    sized = Rewriter(digits, buffers=reading.buffers)
    specs: list[ir.Expectation | ir.Definition] = [*reading.expectations, *reading.definitions]
    outputs = {spec.destination.name for spec in specs}
    inputs = {buffer.name for buffer in reading.buffers if buffer.size is not None} - outputs
    program = replace(
        case.program,
        buffers=sized(case.program.buffers),
        body=_sparing(inputs, tuple(map(sized.statement, case.program.body))),
        expectations=reading.expectations,
        definitions=reading.definitions,
        entry_ranges=reading.entry_ranges,
    )
    return case._replace(program=program)


def _sparing(inputs: Collection[str], body: Sequence[ir.Statement]) -> tuple[ir.Statement, ...]:
    """What the reference only reads must stay as it is."""
    steps: list[ir.Statement] = []
    for step in body:
        if isinstance(step, ir.Access) and step.op != "load" and step.buffer.name in inputs:
            steps.append(ir.Obligation(FALSE, f"{step.buffer.name} is left alone", step.guard, step.place))
        steps.append(replace(step, body=_sparing(inputs, step.body)) if isinstance(step, ir.Loop) else step)
    return tuple(steps)
