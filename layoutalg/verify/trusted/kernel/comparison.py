"""Holding what an exact execution left against the specifications."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from layoutalg.expr.budget import Budget
from layoutalg.expr.sizes import as_integers
from layoutalg.program import ir
from layoutalg.program.meaning import computed
from layoutalg.text import tuple_text
from layoutalg.verify.trusted.kernel.execution import Execution, Lookups, Tables, integers
from layoutalg.verify.trusted.kernel.flows import Flow
from layoutalg.verify.trusted.kernel.objections import Objection, Objections, describe
from layoutalg.verify.trusted.kernel.reals import UNSET, Array, Term
from layoutalg.verify.trusted.kernel.results import changes_as_specified

Specification = ir.Expectation | ir.Definition


def execute(program: ir.Program, budget: Budget, objections: Objections, tables: Tables) -> None:
    """With no objection, there is no race or unwritten read, and the specified buffers end as specified."""
    run = Execution(program, budget, objections, tables)
    run.run()
    for test, wording in (pair for spec in program.expectations for pair in spec.requires):
        if not Lookups({}, tables).holds(test):
            objections.add(Objection("result", (f"The arguments break this: {wording}.",)))
    outputs: dict[str, set[int]] = {spec.destination.name: set() for spec in program.specifications}
    only_copies = set(outputs) - {spec.destination.name for spec in program.definitions}
    for spec in program.specifications:
        name = spec.destination.name
        for index, address, wanted in _outputs(run, spec):
            if address in outputs[name] and name not in only_copies:  # copies that disagree fail below
                objections.add(
                    Objection("result", (f"The reference writes {name}[{address}] twice.",), False)
                )
                return
            outputs[name].add(address)
            _compare(run, spec, index, address, wanted)
    for name in outputs.keys() & run.memories.keys():
        for address, cell in run.memories[name].cells.items():
            if cell.value is not None and address not in outputs[name]:
                writer = cell.updates[0] if cell.updates else cell.stores[0][0]
                lines = describe(writer, address), "No output element is at that place."
                objections.add(Objection("nothing_else_written", lines))


def _outputs(run: Execution, spec: Specification) -> Iterator[tuple[tuple[int, ...], int, Term]]:
    """One slice of the first index at a time, since a formula may be large. A copy is without its `op`."""
    lengths = [max(length, 0) for length in as_integers(spec.lengths, "a specification's lengths")]
    run.budget.spend(math.prod(lengths))
    rest = lengths[1:]
    for first in range(lengths[0] if lengths else 1) if math.prod(lengths) else ():
        axes = [integers(n).reshape(-1, *[1] * (len(rest) - 1 - dim)) for dim, n in enumerate(rest)]
        values = dict(zip(spec.indices, [first, *axes]))
        addresses = np.broadcast_to(Lookups(values, run.tables)(spec.write), rest)
        terms = np.broadcast_to(_evaluate(run, ir.formula_of(spec), values, len(rest)), rest)
        for index in np.ndindex(*rest):
            yield (first, *index)[: len(lengths)], int(addresses[index]), terms.item(index)


def _evaluate(run: Execution, formula: ir.Value, values: dict[Any, Any], rank: int) -> Array:
    """An array that broadcasts to `rank` axes. Each reduction puts one more in front."""
    at, done = Lookups(values, run.tables), {}

    def evaluate(part: ir.Value) -> Array:
        if part not in done:
            done[part] = np.asarray(compute(part), dtype=object)
        return done[part]

    def compute(part: ir.Value) -> Any:
        run.budget.spend(5)
        if isinstance(part, ir.Input):
            run.budget.spend(np.size(offsets := at(part.offset)) / 10)
            return np.frompyfunc(lambda offset: run.initial(part.buffer, int(offset)), 1, 1)(offsets)
        if not isinstance(part, ir.Reduced):
            shape = np.shape(at(part.expr)) if isinstance(part, ir.Integer) else ()
            return computed(part, list(map(evaluate, ir.operands_of(part))), at, shape, run.reals)
        lengths = np.asarray(at(part.length))
        longest = max(int(lengths.max()), 1)
        run.budget.spend(longest * math.prod(np.broadcast_shapes(*map(np.shape, values.values()))) / 50)
        index = integers(longest).reshape(-1, *[1] * rank)
        terms = _evaluate(run, part.operand, values | {part.index: index}, rank + 1)
        terms, counts = np.broadcast_arrays(terms, index < lengths)
        total = np.empty(terms.shape[1:], dtype=object)
        for place in np.ndindex(total.shape):
            line = (slice(None), *place)
            total[place] = run.reals.of(part.operator, terms[line][counts[line]].tolist())
        return total

    return evaluate(formula)


def _compare(run: Execution, spec: Specification, index: tuple[int, ...], address: int, wanted: Term) -> None:
    buffer, reals, objections = spec.destination, run.reals, run.objections
    cell = run.memories[buffer.name].cells.get(address) if buffer.name in run.memories else None
    stored = cell and cell.value
    held = stored or run.initial(buffer, address)
    if isinstance(spec, ir.Definition):
        wanted = reals.converted(wanted, buffer.dtype)
        is_right = held.sum is not None and held.sum == wanted.sum
    else:
        is_right = stored is not None and _is_copy(held, wanted, spec)
    name = "result" if stored else "outputs_written"
    if is_right or objections.is_refuted(name):
        return
    if isinstance(spec, ir.Expectation):
        wanted = wanted if spec.function is None else reals.apply(spec.function, [np.array(wanted)]).item()
        wanted = reals.converted(wanted, buffer.dtype)
    is_fault = objections.differ(reals, held, wanted)
    output = f"Output {tuple_text(index)}, {buffer.name}[{address}], should be {reals.show(wanted.sum)}."
    writers = [describe((cell.updates or [cell.stores[0][0]])[0], address)] if cell and stored else []
    fault = _instead(run, held, wanted, is_fault) if stored else "No thread writes it."
    objections.add(Objection(name, (*writers, output, fault), is_fault, (index,)))


def _is_copy(held: Term, wanted: Term, spec: ir.Expectation) -> bool:
    """A copy is exact, so it may not be computed, or rounded on its way."""
    if held.origin is None or held.origin != wanted.origin:
        return False
    return changes_as_specified(Flow(constant=0 if held.origin == 0 else None, changes=held.changes), spec)


def _instead(run: Execution, held: Term, wanted: Term, is_fault: bool) -> str:
    reals = run.reals
    if held is UNSET:
        return "It comes from a register or LDS that was never set."
    if held.sum is None or wanted.sum is None:
        return f"Its value is not followed: {held.doubt or wanted.doubt or 'it is no finite real number'}."
    if held.sum == wanted.sum:
        return "It is that in real numbers, but a copy must be exact, and this one may be rounded on its way."
    if not is_fault:
        return f"It holds {reals.show(held.sum)}, which is neither shown to be the same, nor to differ."
    if len(held.sum.keys() & wanted.sum.keys()) > 1:
        return f"It is off by {reals.show(reals.of('subtract', [held, wanted]).sum)}."
    return f"It holds {reals.show(held.sum)}."
