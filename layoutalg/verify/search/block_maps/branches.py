"""Joining the two sides of a branch that only chooses a tile, so that the choice becomes part of the map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from layoutalg.expr.conditions import all_of, conjuncts, select
from layoutalg.program import ir
from layoutalg.program.rewrite import fields_of, values_of

_MAY_DIFFER = ("pointer", "origin", "guard", "value")


def with_joined_branches(program: ir.Program) -> ir.Program:
    """`if c: copy(a)` and then `if not c: copy(b)` as `copy(a if c else b)`. Each thread does the same."""
    runs = [list(run) for _, run in groupby(program.body, lambda s: isinstance(s, ir.Access) and s.guard)]
    body: list[ir.Statement] = []
    while runs:
        joined = _joined(program, *runs[:2]) if len(runs) > 1 else None
        body += joined or runs[0]
        del runs[: 2 if joined else 1]
    return replace(program, body=tuple(body)) if len(body) < len(program.body) else program


def _joined(program: ir.Program, first: Sequence[Any], second: Sequence[Any]) -> list[ir.Statement] | None:
    both = [*first, *second]
    if len(first) != len(second) or not all(isinstance(each, ir.Access) for each in both):
        return None
    tests, others = (set(conjuncts(run[0].guard)) for run in (first, second))
    if len(own := tests - others) != 1 or others - tests != {~(test := own.pop())}:
        return None
    outside = [v for each, _ in program.statements() if each not in both for v in values_of(each)]
    if any(getattr(part, "source", None) in both for value in outside for part in ir.parts_of(value)):
        return None
    shared = all_of(part for part in conjuncts(first[0].guard) if part != test)
    made: dict[Any, ir.Access] = {}
    for a, b in zip(first, second):
        is_alike = all(field == getattr(b, n) for n, field in fields_of(a).items() if n not in _MAY_DIFFER)
        values = [_renamed(a.value, first, made), _renamed(b.value, second, made)]
        if not is_alike or (a.value is not None and (values[0] is None or values[0] != values[1])):
            return None
        made[a] = made[b] = replace(
            a,
            pointer=select(test, a.pointer, b.pointer),
            origin=tuple(select(test, x, y) for x, y in zip(a.origin, b.origin)),
            guard=shared,
            value=values[0] and ir.Register(*values[0]),
        )
    return [made[a] for a in first]


def _renamed(value: ir.Value | None, side: Sequence[Any], made: dict[Any, ir.Access]) -> Any:
    """The tile and the element, of a store that only copies what its own side has loaded."""
    return (made[value.source], value.ys) if isinstance(value, ir.Register) and value.source in side else None
