"""How far a reference reaches into a buffer: exactly, or not at all.

>>> i, n = Symbol.index("i"), Symbol.size("N").expr
>>> reach([Touch("x", 3 * (n - i.expr), {i: n}, (i.expr >= 0) & (i.expr < n), 1)], n > 0)
3*N + 1
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import BRIEF, Budget
from layoutalg.expr.conditions import (
    FALSE,
    Condition,
    Literal,
    all_of,
    as_condition,
    conjuncts,
    select,
    within,
)
from layoutalg.expr.polynomials import divide, outer_operations
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ZERO, Expr, Operation, Symbol, as_expr, entries_in, maximum, minimum
from layoutalg.program.reference_reader.formulas import limited
from layoutalg.program.reference_reader.signs import is_certain, outer_atoms, solved
from layoutalg.program.reference_reader.source import at

_MAX_CORNERS = 16
_MAX_RIVALS = 6


class Touch(NamedTuple):
    """A read or a write, made at each index of the loops around it that meets `where`."""

    buffer: str
    offset: Expr
    loops: dict[Symbol, Expr]  # their lengths, outermost first
    where: Condition  # it includes that each index is below its length
    line: int


class _Peak(NamedTuple):
    """The largest offset of a touch. At sizes that do not meet `when`, the touch is never made."""

    offset: Expr
    when: Condition

    def covers(self, offset: Expr, given: Condition) -> bool:
        return is_certain(self.when & (offset <= self.offset), given)


def reach(touches: Sequence[Touch], assumed: Condition) -> Expr:
    """One more than the largest offset."""
    found = [(touch, _peak(touch, assumed) or _searched(touch)) for touch in touches]
    peaks: list[_Peak] = []
    for touch, new in found:
        if new and not any(old.covers(new.offset, assumed & new.when) for old in peaks):
            peaks = [*(old for old in peaks if not new.covers(old.offset, assumed & old.when)), new]
            with at(touch.line):
                what = f"offsets of {touch.buffer} that may be the largest"
                limits.require_at_most(len(peaks), _MAX_RIVALS, what, _advice(touch))
    for touch, peak in found:
        if not peak and not any(other.covers(touch.offset, assumed & touch.where) for other in peaks):
            with at(touch.line):
                raise LayoutError(
                    f"how far this reaches into {touch.buffer} is not certain; {_advice(touch)}"
                )
    return functools.reduce(maximum, [select(p.when, p.offset + 1, ZERO) for p in peaks] or [ZERO])


def require_inside(touches: Sequence[Touch], size: Size, assumed: Condition) -> None:
    """Refuses what passes the end at every size. A kernel that does so at some is refuted by its bounds."""
    for touch in touches:
        if (peak := _peak(touch, assumed)) and is_certain(peak.when & (peak.offset >= size), assumed):
            with at(touch.line):
                raise LayoutError(f"this reaches {touch.buffer}[{peak.offset}], but its length is {size}")


def _advice(touch: Touch) -> str:
    return f"write `assert len({touch.buffer}) >= ...`, or give the launch its size"


def _searched(touch: Touch) -> _Peak | None:
    """At known sizes, by bisection with z3."""
    atoms, budget = touch.offset.atoms | touch.where.atoms, Budget(units=BRIEF)
    if entries_in(atoms) or not all(atom.has_index for atom in atoms):
        return None
    low, high = -1, None  # the first is reached or is -1, and nothing from the second on is
    while high is None or high - low > 1:
        middle = 2 * low + 2 if high is None else (low + high) // 2
        answer = solved(touch.where & (touch.offset >= middle), budget)
        if answer == "unknown":
            return None
        low, high = (low, middle) if answer == "unsat" else (middle, high)
    return _Peak(as_expr(low), as_condition(low >= 0))


def _narrowed(touch: Touch, assumed: Condition) -> Touch:
    """Under `if i < N`, the loop over i might as well end at N."""
    loops, where = dict(touch.loops), touch.where
    for index, part in itertools.product(loops, conjuncts(where)):
        if isinstance(part, Literal) and part.relation == ">=":
            end, length = part.expr + index.expr + 1, loops[index]
            if not (end.has_index or length.has_index or is_certain(length <= end, assumed)):
                loops[index] = end if is_certain(end <= length, assumed) else limited(minimum(end, length))
                where &= end > 0
    return touch._replace(loops=loops, where=where)


def _peak(touch: Touch, assumed: Condition) -> _Peak | None:
    touch = _narrowed(touch, assumed)
    of_sizes = [part for part in conjuncts(touch.where) if not any(a.has_index for a in part.atoms)]
    when = all_of(part for part in of_sizes if not is_certain(part, assumed))
    if is_certain(~when, assumed):
        return _Peak(ZERO, FALSE)
    offset, ends = touch.offset, []
    for index, length in reversed(touch.loops.items()):
        slope = _slope(offset, index, assumed & touch.where)
        if slope is None:
            return None
        ends.append({1: [length - 1], -1: [ZERO], 0: [ZERO, length - 1]}[slope])
        offset = offset.substitute({index: ends[-1][0]})
    # No offset is larger. It remains to find a corner at which this one is touched.
    for corner in itertools.islice(itertools.product(*ends), 0 if offset.has_index else _MAX_CORNERS):
        where = touch.where
        for index, end in zip(reversed(touch.loops), corner):
            where = where.substitute({index: end})
        if is_certain(where, assumed & all_of(of_sizes)):
            return _Peak(_tidied(offset, assumed & when), when)
    return None


def _tidied(offset: Expr, given: Condition) -> Expr:
    """`(H - 1) // (H // G)`, the last of G equal groups, is `G - 1`."""
    for atom in outer_operations(offset, "//"):
        if isinstance(group := atom.right.atom, Operation):
            last = group.right - 1
            if is_certain(within(atom.left - last * atom.right, atom.right), given):
                offset = offset.substitute({atom: last})
    return offset


def _slope(p: Expr, index: Symbol, given: Condition) -> int | None:
    """1 if p never falls as the index grows, -1 if it never rises, and 0 if it does not hold the index."""
    slopes = set()
    for atom in (atom for atom in outer_atoms(p) if atom is index or index in atom.inner):
        factor, inner = divide(p, atom.expr)[0], 1
        if isinstance(atom, Operation):
            if atom.operator != "//" or index in atom.right.atoms or not is_certain(atom.right >= 0, given):
                return None
            inner = _slope(atom.left, index, given) or 0
        signs = (
            sign for sign in (1, -1) if index not in factor.atoms and is_certain(factor * sign >= 0, given)
        )
        slopes.add(inner * next(signs, 0))
    return None if 0 in slopes or len(slopes) > 1 else sum(slopes)
