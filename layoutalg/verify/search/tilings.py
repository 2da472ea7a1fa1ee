"""Guessing which element of the specification each access moves. The claims about labels check the guess.

With `a[m * lda + k]` specified, the address `lda*(64*block + t // 4) + 32*round + y` is divided by the
strides: m is `64*block + t // 4`, and k is the rest. Where the specification has `x // N`, x is taken from an
atom `... // N` of the address, and likewise where it has `table[x]`.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

from layoutalg.expr.budget import BRIEF, Budget
from layoutalg.expr.conditions import conjuncts, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import find_sizes, minimums
from layoutalg.expr.polynomials import (
    by_index,
    divide,
    expanded,
    index_part,
    is_choice,
    outer_operations,
    weight,
)
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import ZERO, Expr, Operation, Substitution, Symbol, as_expr, by_key, entries_in
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer
from layoutalg.verify.search.reasoning import implies
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.tiles import covered, read_tiling
from layoutalg.verify.trusted.kernel.model import Model

Coordinates = tuple[Origins, ...]


def tiled(program: ir.Program, budget: Budget) -> ir.Program:
    """With the tiling whose stores seem to cover the most axes of the output, or else the plainest."""
    if len(program.specifications) != 1:
        return program
    spec, tried = program.specifications[0], dict[ir.Program, float]()
    for merged in dict.fromkeys(_merges(program, spec)):
        with contextlib.suppress(NotFollowed):
            goal = Goal(spec, merged)
            coordinates = _unified(_all_coordinates(goal, program.accesses()), program, budget)
            tried[guess := replace(program, tiling=ir.Tiling(merged, coordinates))] = math.inf
            model = Model(guess, budget)
            cover = covered(model, {a: c for a, c in read_tiling(model)[1].items() if a.op != "load"})
            tried[guess] = sum(
                not n.symbols <= extent.symbols for n, extent in zip(goal.lengths, cover.extents)
            )
            if not tried[guess]:
                break
    return min(tried, key=tried.__getitem__, default=program)


def _unified(coordinates: Coordinates, program: ir.Program, budget: Budget) -> Coordinates:
    """A window that goes back to the last tile may find it in its own way. Labels need one way."""
    starts = {
        c: c - index_part(c) - c.terms.get((), 0) for each in coordinates for c in each if c is not None
    }
    forms = sorted({ZERO, *starts.values()}, key=lambda form: (len(form.atoms), form.key))
    odd = [form for form in forms if any(map(is_choice, form.atoms))]
    facts = [fact for fact in program.assumptions if any(fact.symbols <= form.symbols for form in odd)]
    symbols = symbols_in(tuple(forms))
    sizes = find_sizes(symbols, [*facts, *minimums(symbols)], budget.allow(BRIEF)) if odd else ""
    if isinstance(sizes, str):
        return coordinates
    plainer = {}
    for form in odd:
        for other in (other for other in forms[: forms.index(form)] if other.symbols <= form.symbols):
            gap = int(Evaluator(sizes)(form - other))
            if implies(facts, equal(form, other + gap), budget):
                plainer[form] = other + gap - form
                break
    return tuple(
        tuple(c if c is None else c + plainer.get(starts[c], ZERO) for c in each) for each in coordinates
    )


def _address(access: ir.Access) -> Expr:
    """Of the element by itself, as if there were no vectors."""
    element = Transfer.of(access)
    return element.pointer + as_expr(element.own.bottom[0])


def _divisions(expr: Expr) -> list[Operation]:
    atoms = sorted(expr.atoms, key=by_key)
    return [a for a in atoms if isinstance(a, Operation) and a.operator in ("//", "%") and a.has_index]


def _merges(program: ir.Program, spec: ir.Expectation | ir.Definition) -> Iterator[tuple[int, ...]]:
    arguments = [access for access in program.accesses() if not access.buffer.is_lds]
    divisors = {atom.right for access in arguments for atom in _divisions(_address(access))}
    lengths = [as_expr(length) for length in spec.lengths[1:]]
    yield tuple(place for place, n in enumerate(lengths) if n in divisors and n.constant is None)
    yield ()
    yield tuple(place for place, n in enumerate(lengths) if n in divisors)
    for first in reversed(range(len(lengths))):
        yield tuple(range(first, len(lengths)))


def _all_coordinates(goal: Goal, accesses: list[ir.Access]) -> Coordinates:
    """A load that is skipped where its thread's output is outside, as a bias is, takes that place."""
    found = {access: _coordinates(goal, access) for access in accesses}
    store = next((access for access in accesses if access.buffer == goal.spec.destination), None)

    def borrowed(load: ir.Access, axis: int) -> Expr | None:
        if store is None or axis >= goal.outputs:
            return None
        place = found[store][axis].substitute(dict.fromkeys(store.ys, 0))
        is_shared = (place < goal.lengths[axis]) in conjuncts(load.guard)
        return place if is_shared else None

    def placed(access: ir.Access) -> Origins:
        operand = goal.operands.get(access.buffer.name) if access.op == "load" else None
        own = enumerate(found[access])
        return tuple(c if not operand or operand.uses(goal.axes[n]) else borrowed(access, n) for n, c in own)

    return tuple(map(placed, accesses))


def _coordinates(goal: Goal, access: ir.Access) -> tuple[Expr, ...]:
    operand = goal.operands.get(access.buffer.name)
    if access.buffer != goal.spec.destination and operand is None:
        return ()
    wanted, address = goal.write if operand is None else operand.read, _address(access)
    own = {ir.THREAD, *access.ys}
    found: dict[Symbol, Expr] = {}
    for atom in _divisions(wanted):
        alike = [each.left for each in _divisions(address) if each.right == atom.right]
        if atom.left.atom in goal.axes and alike:
            found.setdefault(atom.left.atom, min(alike, key=lambda left: len(_divisions(left))))
    for atom in entries_in(wanted.atoms):
        alike = [x.left for x in outer_operations(address, "@") if x.table == atom.table]
        if atom.left.atom in goal.axes and alike:
            found.setdefault(atom.left.atom, alike[0])
    rest = address - Substitution(dict.fromkeys(goal.axes, ZERO) | found)(wanted)
    rest = Expr({m: c for m, c in rest.terms.items() if not entries_in(Expr({m: c}).atoms)})
    while remainders := [atom for atom in outer_operations(rest, "%") if not atom.expr.symbols <= own]:
        rest = expanded(rest, max(remainders, key=by_key))
    strides = {
        axis: n
        for axis in goal.axes
        if axis not in found and (n := by_index(wanted).get((axis,))) is not None
    }
    for axis in sorted(strides, key=lambda axis: weight(strides[axis]), reverse=True):
        found[axis], rest = _divided(rest, strides[axis], own)
    if found and rest.symbols <= own:  # the lanes of a vector, whose start alone was divided
        found[max(found, key=goal.axes.index)] += rest
    return tuple(found.get(axis, ZERO) for axis in goal.axes)


def _divided(address: Expr, stride: Expr, own: set[Symbol]) -> tuple[Expr, Expr]:
    if stride.constant in (None, 1):
        return divide(address, stride)
    offset = Expr({m: c for m, c in address.terms.items() if Expr({m: 1}).symbols <= own})
    quotient, rest = divide(address - offset, stride)
    return quotient + offset // stride, rest + offset % stride
