"""Mechanical edits of compiled kernels, judged by the emulator. Editing the IR saves a compilation for each.

The prover is asked directly. Through `check`, the emulator would find the fault and hide a false proof.
"""

import copy
import itertools
import random
import re
from unittest import mock

from layoutalg import LayoutError
from layoutalg.checks.compiled.agreement import disagreement
from layoutalg.checks.compiled.cases import lifted_cases
from layoutalg.checks.compiled.hunt import Hunt
from layoutalg.checks.compiled.proof import Proof
from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.shapes import Shapes
from layoutalg.cpp.compiler import driver
from layoutalg.expr.budget import LONG, Budget
from layoutalg.expr.conditions import equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.llvm.module import Module

_SHAPES, _WORK = 8, 5 * LONG
_SWAPS = [
    *(("icmp slt", "icmp sle"), ("icmp sgt", "icmp sge"), ("icmp ult", "icmp ule"), ("icmp eq", "icmp ne")),
    *(("= add ", "= sub "), ("= sub ", "= add "), ("= mul ", "= add "), ("= and ", "= or ")),
    *(("= xor ", "= or "), ("= lshr ", "= shl "), ("= fadd ", "= fsub "), ("= fmul ", "= fadd ")),
    *(("id.x()", "id.y()"), ("id.y()", "id.x()"), ("= sdiv ", "= srem ")),
    *(
        ("= fsub ", "= fadd "),
        ("= fdiv ", "= fmul "),
        ("fcmp oeq", "fcmp une"),
        ("0xFFF0000000000000", "0.0"),
    ),
]
_CONSTANT = re.compile(
    r"(= (?:add|mul|and|x?or|shl|[la]shr|icmp|sdiv) [^,]*, |getelementptr.*, i\d+ )(-?\d+)\b"
)
_OPERAND = re.compile(r"(= (?:add|sub|mul|icmp) [a-z ]*i32 [^,]*, )(%\d+)")
_EFFECT = re.compile(r"\s*(store |(tail )?call void (asm|@llvm\.amdgcn\.(s\.barrier|raw\.buffer\.store)))")


def _plain(text):
    """Without the optimiser's conclusions, which an edit would make false."""
    text = text.replace(" or disjoint ", " add ")
    return re.sub(r"(?<=[a-z]) (nuw|nneg|exact|samesign)(?= )", "", text)


def _edits_of(lines, number):
    line = lines[number]
    yield from (line.replace(old, new, 1) for old, new in _SWAPS if old in line)
    if found := _CONSTANT.search(line):
        for value in {int(found[2]) + 1, int(found[2]) - 1, int(found[2]) * 2} - {int(found[2])}:
            yield f"{line[: found.start(2)]}{value}{line[found.end(2) :]}"
    if (found := _OPERAND.search(line)) and (
        before := re.match(r"\s*(%\d+) = \w+ [a-z ]*i32 ", lines[number - 1])
    ):
        yield f"{line[: found.start(2)]}{before[1]}{line[found.end(2) :]}"
    if _EFFECT.match(line):
        yield from ("", f"{line}\n{line}")


def edits(launch, is_audit, count):
    """Each edited device code that is drawn, with the change. Only kernels that small shapes launch count."""
    shapes = Shapes(Scope(launch), is_audit, Budget())
    used = {each.kernel for sizes in _small(shapes) for each in shapes.plan(sizes)}
    lines, choices, is_used = _plain(launch._source().device._text).split("\n"), [], False
    for number, line in enumerate(lines):
        is_used = (
            any(f"{name}(" in line for name in used) if line.startswith("define") else is_used and line != "}"
        )
        choices += [(number, new) for new in _edits_of(lines, number) if is_used and new != line]
    for number, new in random.Random(0).sample(choices, min(count, len(choices))):
        yield "\n".join([*lines[:number], new, *lines[number + 1 :]]), f"{lines[number]} -> {new}"


def _small(shapes):
    return itertools.islice(itertools.chain(shapes.first(), shapes.more({})), _SHAPES)


def judged(launch, is_audit, text, at_its_sizes):
    """ "broken" or "harmless", and what the prover makes of it."""
    launch = copy.copy(launch)
    launch._device, budget = Module(text), Budget()
    scope = Scope(launch)
    shapes = Shapes(scope, is_audit, budget)
    hunt = Hunt(scope, shapes, budget)
    hunt.rounding = 1 / 128
    failing = hunt.find(_small(shapes))
    sizes = shapes.smallest if failing is None else failing
    verdict = "harmless" if failing is None else "broken"
    pinned = [equal(symbol.expr, value) for symbol, value in sizes.items()]
    try:
        with mock.patch.object(driver, "compile_sides", lambda *_: [text]):
            cases = lifted_cases(scope, is_audit, budget, pinned * at_its_sizes)
    except LayoutError:
        return verdict, "not lifted"
    (case,) = [case for case in cases if Evaluator(sizes).holds(case.condition)]
    if not Proof([case], (), Budget(units=_WORK)):
        return verdict, "not proved"
    outcome = hunt.run(sizes)
    return verdict, "misread" if outcome.results and disagreement(case.program, sizes, outcome) else "proved"
