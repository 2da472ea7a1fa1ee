"""The specification as labels see it: one formula over a few axes, along some of which it reduces."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, Condition, all_of, within
from layoutalg.expr.polynomials import by_index
from layoutalg.expr.remainders import InDigits
from layoutalg.expr.terms import ONE, Expr, Substitution, Symbol, as_expr, entries_in
from layoutalg.program import ir
from layoutalg.program.rewrite import atoms_of

Origins = tuple[Expr | None, ...]  # a place along some of the axes
_Binding = tuple[tuple[Symbol, Expr], ...]
_MOST_AXES = 12


class NotFollowed(LayoutError):
    """Labels cannot follow this program, for the reason that `str` gives."""


class Operand(NamedTuple):
    """The one element of a buffer that the formula reads: that at `read`, or 0 unless `where` holds."""

    buffer: ir.Buffer
    read: Expr
    where: Condition

    def uses(self, axis: Symbol) -> bool:
        return axis in self.read.symbols | self.where.symbols


class Goal:
    """The first axes are the output's indices, with each one in `merged` joined to the next.

    A merged axis counts through its indices in row-major order, which is one to one if no length is below 1.
    A reduction takes an axis that is there already if it then reads the same elements, as a norm's sum runs
    along its output's columns. A condition on a reduced axis is that axis's mask, as in causal attention.
    """

    def __init__(self, spec: ir.Expectation | ir.Definition, merged: tuple[int, ...]) -> None:
        self.spec = spec
        groups: list[list[int]] = []
        for place in range(len(spec.indices)):
            groups += [] if groups and place - 1 in merged else [[]]
            groups[-1].append(place)
        self._symbols = tuple(Symbol.index(f"axis{number}") for number in range(len(groups) + _MOST_AXES))
        self.outputs = len(groups)
        self.lengths = [math.prod((as_expr(spec.lengths[p]) for p in group), start=ONE) for group in groups]
        self.merged_lengths = [as_expr(spec.lengths[p]) for group in groups if len(group) > 1 for p in group]
        digits = {}
        for axis, (first, *others) in zip(self.axes, groups):
            rest = axis.expr
            for place in reversed(others):
                digits[spec.indices[place]] = rest - rest // spec.lengths[place] * spec.lengths[place]
                rest = rest // spec.lengths[place]
            digits[spec.indices[first]] = rest
        self._shortened = InDigits(self._symbols)
        self.write = self._shortened(Substitution(digits)(spec.write))
        if entries_in(self.write.atoms):
            raise NotFollowed("the place of an output comes from a table")
        self.operands: dict[str, Operand] = {}
        self.reduced: list[int] = []
        self.masks: dict[int, Condition] = {}
        self._done: dict[tuple[ir.Value, _Binding], ir.Value] = {}
        self._cases: dict[ir.Selected, None] = {}
        self.formula = self._on_axes(ir.formula_of(spec), tuple(digits.items()))
        self.masked_by = {case: self._mask(case.condition) for case in self._cases}
        if any(axis in self.reduced for a in self.masks for axis in self.axes_of(self.masks[a]) - {a}):
            raise NotFollowed("a condition of the formula joins two of its sums")

    @property
    def axes(self) -> tuple[Symbol, ...]:
        return self._symbols[: len(self.lengths)]

    def axes_of(self, each: Expr | Condition) -> frozenset[int]:
        return frozenset(number for number, axis in enumerate(self.axes) if axis in each.symbols)

    def _bound(self, operand: Operand, binding: _Binding) -> Operand:
        bind = Substitution(dict(binding))
        where = operand.where.substitute(bind).substitute(self._shortened)
        return Operand(operand.buffer, self._shortened(bind(operand.read)), where)

    def _on_axes(self, formula: ir.Value, binding: _Binding) -> ir.Value:
        """The same formula in the axes' symbols. What stands outside its reductions is placed first."""
        parts = list(_outside_reductions(formula))
        for operand in (self._bound(found, binding) for part in parts if (found := as_operand(part))):
            if not operand.read.symbols | operand.where.symbols <= self._known(operand):
                raise NotFollowed("the index of a sum is used outside it")
            if self.operands.setdefault(operand.buffer.name, operand) != operand:
                raise NotFollowed(f"one output is made of several elements of {operand.buffer.name}")
        for part in parts:
            if (part, binding) not in self._done:
                self._done[part, binding] = self._rebuilt(part, binding)
        return self._done[formula, binding]

    def _known(self, operand: Operand) -> set[Symbol]:
        return {s for s in operand.read.symbols | operand.where.symbols if not s.has_index or s in self.axes}

    def _rebuilt(self, part: ir.Value, binding: _Binding) -> ir.Value:
        if as_operand(part) or isinstance(part, ir.Constant):
            return part
        if isinstance(part, ir.Reduced):
            return self._reduction(part, binding)
        if isinstance(part, ir.Integer):
            if part.expr.has_index:
                raise NotFollowed("the formula computes with its indices")
            return part
        operands = [self._done[operand, binding] for operand in ir.operands_of(part)]
        if isinstance(part, ir.Computed):
            return ir.Computed(part.operator, tuple(operands), part.dtype)
        assert isinstance(part, ir.Selected)
        condition, (then, otherwise) = part.condition.substitute(dict(binding)), operands
        if isinstance(then, ir.Constant):
            condition, then, otherwise = ~condition, otherwise, then
        return self._case(condition, then, otherwise)

    def _case(self, condition: Condition, then: ir.Value, otherwise: ir.Value) -> ir.Selected:
        self._cases[case := ir.Selected(condition, (then, otherwise))] = None
        return case

    def _mask(self, condition: Condition) -> int:
        axes = [axis for axis in self.reduced if axis in self.axes_of(condition)]
        is_closed = all(not symbol.has_index or symbol in self.axes for symbol in condition.symbols)
        if not axes or not is_closed or self.masks.setdefault(axes[0], condition) != condition:
            raise NotFollowed("the formula has cases, other than one mask for each sum")
        return axes[0]

    def _reduction(self, part: ir.Reduced, binding: _Binding) -> ir.Reduced:
        binding = tuple(pair for pair in binding if pair[0] is not part.index)
        length = Substitution(dict(binding))(part.length)
        longest = self._longest(length)
        free = frozenset().union(*(self.axes_of(dict(binding)[s]) for s in _free(part) if s in dict(binding)))
        own = [
            found for each in _within(part.operand) if (found := as_operand(each)) and found.uses(part.index)
        ]

        def fits(axis: int) -> bool:
            shared = [each for each in own if each.buffer.name in self.operands]
            uses = all(self.operands[each.buffer.name].uses(self.axes[axis]) for each in shared)
            return bool(shared) and uses and axis not in free and self.lengths[axis] == longest

        if (axis := next(filter(fits, range(len(self.lengths))), len(self.lengths))) == len(self._symbols):
            raise NotFollowed("the formula has too many sums")
        self.lengths += [longest] * (axis == len(self.lengths))
        self.reduced += [axis] * (axis not in self.reduced)
        operand = self._on_axes(part.operand, (*binding, (part.index, self.axes[axis].expr)))
        if length != longest:
            identity = {"add": 0, "maximum": -math.inf, "minimum": math.inf}[part.operator]
            operand = self._case(self.axes[axis].expr < length, operand, ir.Constant(identity, "float64"))
        return ir.Reduced(part.operator, self.axes[axis], longest, operand)

    def _longest(self, length: Expr) -> Expr:
        """Of a length that grows with the output's indices, as `range(i + 1)` does."""
        outputs = dict(zip(self.axes, self.lengths[: self.outputs]))
        strides = {atoms: stride for atoms, stride in by_index(length).items() if atoms}
        if not all(len(m) == 1 and m[0] in outputs and (n.constant or 0) > 0 for m, n in strides.items()):
            raise NotFollowed("the length of a sum varies, and not just in step with the output's indices")
        return length.substitute({axis: n - 1 for axis, n in outputs.items()})

    def at(self, coordinates: Origins) -> Substitution:
        return Substitution({axis: c for axis, c in zip(self.axes, coordinates) if c is not None})

    def is_inside(self, coordinates: Origins, skipping: Sequence[int] = ()) -> Condition:
        """Along the output's axes."""
        places = zip(range(self.outputs), coordinates, self.lengths)
        return all_of(
            within(c, length) for axis, c, length in places if c is not None and axis not in skipping
        )


def as_operand(part: ir.Value) -> Operand | None:
    match part:
        case ir.Input(buffer, offset):
            return Operand(buffer, offset, TRUE)
        case ir.Selected(condition, (ir.Input(buffer, offset), ir.Constant(0))):
            return Operand(buffer, offset, condition)
    return None


def _within(formula: ir.Value, enters_reductions: bool = True) -> Iterator[ir.Value]:
    """The parts, each after its own. An operand counts as one."""
    seen, pending = set[ir.Value](), [formula]
    while pending:
        top = pending[-1]
        is_whole = as_operand(top) or (isinstance(top, ir.Reduced) and not enters_reductions)
        if missing := [each for each in ir.operands_of(top) if not is_whole and each not in seen]:
            pending += missing[::-1]
        elif pending.pop() not in seen:
            seen.add(top)
            yield top


def _outside_reductions(formula: ir.Value) -> Iterator[ir.Value]:
    return _within(formula, enters_reductions=False)


def _free(formula: ir.Value) -> frozenset[Symbol]:
    def combine(part: ir.Value, operands: list[frozenset[Symbol]]) -> frozenset[Symbol]:
        inner = frozenset().union(*operands) - {part.index if isinstance(part, ir.Reduced) else None}
        return inner | {atom for atom in atoms_of(part) if isinstance(atom, Symbol)}

    return ir.fold(formula, combine)
