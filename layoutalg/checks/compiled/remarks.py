"""What a report on a compiled launch says besides its verdict: what is unchecked, unused and trusted."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.subject import Lifted
from layoutalg.checks.report import Finding
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.terms import as_expr
from layoutalg.program.rewrite import body_atoms
from layoutalg.verify.trusted.verdict import Status


def about(scope: Scope, cases: Sequence[Lifted], status: Status) -> Iterator[Finding]:
    if scope.launch.reference is None:
        yield Finding("result", "note", None, "there is no reference, so values are not checked")
    if unsized := [buffer.name for buffer in scope.reading.buffers if buffer.size is None]:
        summary = f"no reference gives the length of {', '.join(unsized)}: an overrun goes unseen"
        yield Finding("in_bounds", "note", None, summary)
    read = {atom for case in cases for atom in body_atoms(case.program) | case.condition.atoms}
    read |= {atom for case in cases for length in case.program.grid for atom in as_expr(length).atoms}
    for symbol in (symbol for symbol in scope.symbols if cases and symbol not in read):
        yield Finding("unused_size", "note", None, f"nothing that the launch does depends on {symbol.name}")
    if status is Status.PROVED:
        trusted = dict.fromkeys(each for case in cases for each in case.program.origin)
        yield Finding("trusted", "note", None, "the proof trusts that", tuple(trusted))


def about_overflow(scope: Scope, budget: Budget) -> Iterator[Finding]:
    """A support check that overflows may accept anything, so a proof cannot lean on it."""
    with contextlib.suppress(LayoutError, Exhausted):
        found = scope.launch.overflowing(scope.facts, budget)
        if bounds := " and ".join(f"{symbol.name} <= 8192" for symbol in scope.symbols if symbol in found):
            summary = "the support check's own arithmetic can overflow, and it may then accept any shape"
            advice = f'A proof may need bounds on the sizes, such as --assume "{bounds}".'
            yield Finding("host_check", "note", None, summary, (advice,))
