"""Labels, and how arithmetic combines whole tiles of them.

A label is a kind and some concrete offsets. The kind holds a term, and a symbolic origin along each axis that
the term depends on. The label says: if origin plus offset is inside the output, and within the block's reach
along each reduced axis, then the value is the term there. Elsewhere it says nothing, so whatever a tile holds
past the edge of a tensor needs no account. The supports in a term lie at one more offset for each reduced
axis, the base. So threads that do the same at different places share a kind.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from layoutalg.expr.budget import Budget
from layoutalg.expr.terms import ZERO, Expr
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.shifts import is_safely_shifted
from layoutalg.verify.trusted.kernel.labels.sums import Extremes, Sums
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.labels.terms import Premise
from layoutalg.verify.trusted.kernel.labels.welford import Moments
from layoutalg.verify.trusted.kernel.reals import Array, Term, infinity_of

UNKNOWN = 0  # the kind that says nothing
NO_NUMBER = ""  # in place of an operand's name: past the end, the term may be undefined
_FARTHEST, _MOST_SUPPORTS, _MOST_TERMS = 2**40, 8, 120


class Kind(NamedTuple):
    term: Term
    origins: Origins  # with no constant part, so that one element has one label
    padded: frozenset[tuple[str, int]] = frozenset()  # past an axis's end, it holds if these loads give 0


class Taken(NamedTuple):
    """Elements for which a premise must hold. With no support in it, their indices went into a sum."""

    premise: Premise
    origins: Origins
    at: Array
    where: Array
    names: frozenset[str] | None = None  # if so, what must give 0 past the end


class Pinning:
    """One operation on kinds whose supports share a base. It may take an operand's index into a support."""

    def __init__(self, terms: Sums, kinds: Sequence[Kind], places: Mapping[tuple[int, int], Expr]) -> None:
        self._terms, self.terms, self._places = terms, [kind.term for kind in kinds], places
        self._kinds = kinds
        self.pinned: dict[tuple[int, int], frozenset[str]] = {}
        self.may_fail = False  # as a division does, on a zero of the padding
        self.cleared: set[tuple[int, int]] = set()  # operands that do not matter past an axis's end

    def can_pin(self, operand: int, axis: int) -> bool:
        return (operand, axis) in self._places

    def pin(self, operand: int, axis: int, operator: str = "add", also: Any = ()) -> None:
        terms, term, support = self._terms, self.terms[operand], Support.of([self._places[operand, axis]])
        start = len(terms.premises)
        if operator == "add":
            self.terms[operand] = terms.summed(term, axis, support, also)
        else:
            found = (extremes := Extremes(terms, operator)).at_point(term, axis, support)
            self.terms[operand] = extremes.written(found) if found else Term(None)
        names = {name for name, along in self._kinds[operand].padded if along == axis}
        self.pinned[operand, axis] = frozenset(names | {NO_NUMBER for _ in terms.premises[start:]})
        del terms.premises[start:]

    def undo(self, operand: int, axis: int, term: Term) -> None:
        self.terms[operand] = term
        del self.pinned[operand, axis]


class _Outcome(NamedTuple):
    number: int
    shifts: list[int]
    pinned: dict[tuple[int, int], frozenset[str]]
    premises: list[Premise]
    counted: list[Expr]


def groups(*columns: Array) -> Iterator[tuple[list[int], Array]]:
    """Each combination of values that the arrays take, with where they take it."""
    rest = np.ones(np.shape(columns[0]), bool)
    while rest.any():
        values = [int(column.flat[rest.argmax()]) for column in columns]
        where = np.logical_and.reduce([column == value for column, value in zip(columns, values)])
        yield values, where
        rest &= ~where


class Labels:
    """An `Arithmetic`. With no goal, every label is unknown."""

    def __init__(self, goal: Goal | None, budget: Budget) -> None:
        self.budget, self.terms, self.rank = budget, Sums(goal, budget), len(goal.axes) if goal else 0
        self.bases = {axis: self.rank + n for n, axis in enumerate(goal.reduced if goal else ())}  # columns
        self.dtype = np.dtype([("kind", np.int64), ("at", np.int64, (max(self.rank + len(self.bases), 1),))])
        self.nowhere: Origins = (None,) * self.rank
        self.kinds, self._numbers = [Kind(Term(None), self.nowhere)], dict[Any, int]()
        self.supports: list[dict[int, list[Support]]] = [{}]  # of each kind, by axis
        self.taken: list[Taken] = []  # the caller takes them
        self.may_overflow = False  # an exponent is shifted, but not by the running maximum
        self._outcomes: dict[Any, _Outcome] = {}

    def _placed(self, kind: Kind) -> tuple[int, list[int]]:
        """Its number once the constant parts are taken out, and those parts."""
        term, shifts = kind.term, [0] * self.dtype["at"].shape[0]
        if term.sum is None and term.origin is None:
            return UNKNOWN, shifts
        for axis, origin in enumerate(kind.origins):
            shifts[axis] = 0 if origin is None else origin.terms.get((), 0)
        for axis, supports in self._supports_in(term).items():
            shifts[self.bases[axis]] = min(support.offsets[0] for support in supports)
        if max(map(abs, shifts)) > _FARTHEST:
            raise NotFollowed("an index is too large")
        term = self.shifted(term, {axis: -shifts[column] for axis, column in self.bases.items()})
        origins = tuple(None if origin is None else origin - n for origin, n in zip(kind.origins, shifts))
        is_zero = term.sum == {} and term.origin == 0
        kind = Kind(Term({}), self.nowhere) if is_zero else Kind(term, origins, kind.padded)
        key = term.sum is not None and frozenset(term.sum.items()), copy_of(kind.term), *kind[1:]
        if key not in self._numbers:
            self._numbers[key] = len(self.kinds)
            self.kinds.append(kind)
            self.supports.append(self._supports_in(term))
        return self._numbers[key], shifts

    def _supports_in(self, term: Term) -> dict[int, list[Support]]:
        found: dict[int, list[Support]] = {}
        for axis, support in sorted(self.terms.shape(term.sum).supports, key=lambda pair: pair[1].key):
            found.setdefault(axis, []).append(support)
        return found

    def shifted(self, term: Term, by: Mapping[int, int]) -> Term:
        if not any(by.values()):
            return term
        return self.terms.with_supports(term, lambda axis, support: support.shifted(by.get(axis, 0)))

    def unknown(self, shape: Sequence[int]) -> Array:
        return np.zeros(shape, self.dtype)

    def _at(self, number: int, shifts: Sequence[int], at: Array) -> Array:
        labels, is_used = self.unknown(at.shape[:-1]), np.zeros(at.shape[-1], bool)
        is_used[: self.rank] = [origin is not None for origin in self.kinds[number].origins]
        is_used[[self.bases[axis] for axis in self.supports[number]]] = True
        labels["kind"], labels["at"] = number, (at + shifts) * is_used
        return labels

    def made(self, kind: Kind, at: Array) -> Array:
        """Labels at these offsets, shaped [..., column], from a kind that may have constant parts."""
        return self._at(*self._placed(kind), at)

    def everywhere(self, term: Term, shape: Sequence[int]) -> Array:
        return self.made(Kind(term, self.nowhere), self.unknown(shape)["at"])

    def mapped(self, labels: Array, change: Callable[[Kind], Kind]) -> Array:
        result = self.unknown(labels.shape)
        for (number,), where in groups(labels["kind"]):
            self.budget.spend(10 + labels.size / 500)
            if number != UNKNOWN:
                result[where] = self.made(change(self.kinds[number]), labels["at"][where])
        return result

    def combined(
        self,
        operands: Sequence[Array],
        name: Hashable,
        may_pin: Callable[[list[int], int, bool], Sequence[int]],
        operate: Callable[[Pinning], Term],
    ) -> Array:
        """Told the kinds, an axis and whether they differ along it, `may_pin` names operands to pin."""
        result, ats = self.unknown(operands[0].shape), [each["at"] for each in operands]
        taken: dict[Any, Taken] = {}
        apart = [ats[0][..., axis] != ats[-1][..., axis] for axis in self.bases]
        for values, outer in groups(*(each["kind"] for each in operands), *apart):
            numbers, pins = values[: len(operands)], set[tuple[int, int]]()
            if UNKNOWN in numbers:
                continue
            for axis, is_apart in zip(self.bases, values[len(operands) :]):
                first, last = (self.kinds[numbers[n]].origins[axis] for n in (0, -1))
                differ = first is not None and last is not None and (first != last or bool(is_apart))
                open_ = [
                    n
                    for n in may_pin(numbers, axis, differ)
                    if self.kinds[numbers[n]].origins[axis] is not None
                ]
                pins |= {(n, axis) for n in open_}
            # Each of these offsets counts from the first along its axis, which is the result's base.
            places = [(n, axis, self.bases[axis]) for n, k in enumerate(numbers) for axis in self.supports[k]]
            places += [(n, axis, axis) for n, axis in sorted(pins)]
            own, frames = [at[outer] for at in ats], dict[int, Array]()
            gaps = [
                own[n][:, column] - frames.setdefault(axis, own[n][:, column]) for n, axis, column in places
            ]
            for offsets, inner in groups(np.zeros(len(own[0]), int), *gaps):
                self.budget.spend(20 + result.size / 200)
                if (key := (name, *numbers, frozenset(pins), *offsets)) not in self._outcomes:
                    self._outcomes[key] = self._outcome(numbers, dict(zip(places, offsets[1:])), operate)
                where = outer.copy()
                where[outer] = inner
                bases = {axis: frame[inner] for axis, frame in frames.items()}
                result[where] = self._spread(self._outcomes[key], numbers, ats, where, bases, taken)
        self.taken += taken.values()
        return result

    def _outcome(
        self, numbers: list[int], offsets: dict[tuple[int, int, int], int], operate: Callable[[Pinning], Term]
    ) -> _Outcome:
        terms, kinds, counted = self.terms, [], len(self.terms.counted)
        for n, number in enumerate(numbers):
            bases = {axis: offsets[n, axis, self.bases[axis]] for axis in self.supports[number]}
            kinds.append(self.kinds[number]._replace(term=self.shifted(self.kinds[number].term, bases)))
        starts = {
            (n, a): x for n, kind in enumerate(kinds) for a, x in enumerate(kind.origins) if x is not None
        }
        places = {(n, a): starts[n, a] + by for (n, a, column), by in offsets.items() if a == column}
        pinning, terms.premises = Pinning(terms, kinds, places), []
        term = operate(pinning)
        origins, padded = list(self.nowhere), set[tuple[str, int]]()
        for n, kind in enumerate(kinds):
            for axis, origin in enumerate(kind.origins):
                if origin is not None and (n, axis) not in pinning.pinned:
                    term = term if origins[axis] in (None, origin) else Term(None)
                    origins[axis] = origin
            padded |= {
                each for each in kind.padded if (n, each[1]) not in pinning.pinned.keys() | pinning.cleared
            }
        shape = terms.shape(result := term.sum)
        is_large = len(shape.supports) > _MOST_SUPPORTS or len(term.sum or ()) > _MOST_TERMS
        if any(origins[axis] is None for axis in shape.axes) or is_large:
            term = Term(None)
        for hazard in terms.hazards(result) if pinning.may_fail else ():
            axes = terms.shape({(hazard,): 1}).axes & self.bases.keys()
            padded |= {(NO_NUMBER, axis) for axis in axes if origins[axis] is not None}
        term = term if infinity_of(term) else Term(term.sum)
        placed = self._placed(Kind(term, tuple(origins), frozenset(padded)))
        return _Outcome(*placed, pinning.pinned, list(dict.fromkeys(terms.premises)), terms.counted[counted:])

    def _spread(
        self,
        outcome: _Outcome,
        numbers: list[int],
        ats: Sequence[Array],
        where: Array,
        bases: dict[int, Array],
        taken: dict[Any, Taken],
    ) -> Array:
        """The outcome at each element whose operands agree about the axes that they share."""
        at, agree, seen = np.zeros_like(ats[0][where]), np.ones(where.sum(), bool), set[int]()
        for n, number in enumerate(numbers):
            for axis, origin in enumerate(self.kinds[number].origins):
                if origin is not None and (n, axis) not in outcome.pinned:
                    own = ats[n][..., axis][where]
                    agree &= (at[:, axis] == own) | (axis not in seen)
                    at[:, axis] = own
                    seen.add(axis)
        for axis, base in bases.items():
            at[:, self.bases[axis]] = base
        origins = self.kinds[outcome.number].origins

        def note(name: Any, premise: Premise, origin: Expr | None, own: Array, names: Any = None) -> None:
            placed = (*origins[: premise.axis], origin, *origins[premise.axis + 1 :])
            blank = Taken(premise, placed, np.zeros_like(ats[0]), np.zeros_like(where), names)
            found = taken.setdefault((name, premise, placed, names), blank)
            found.where[where], found.at[where] = agree, at
            found.at[..., premise.axis][where] = own

        if outcome.number != UNKNOWN:
            self.terms.counted += outcome.counted
            for (n, axis), names in outcome.pinned.items():
                note(
                    -1 - n,
                    Premise(axis),
                    self.kinds[numbers[n]].origins[axis],
                    ats[n][..., axis][where],
                    names,
                )
            for place, premise in enumerate(outcome.premises):
                if premise.support is None:
                    note(place, premise, origins[premise.axis], at[:, premise.axis])
                else:
                    first = premise.support.offsets[0]
                    moved = premise._replace(support=premise.support.shifted(-first))
                    note(place, moved, ZERO, bases[premise.axis] + first)
        labels = self._at(outcome.number, outcome.shifts, at)
        labels[~agree] = self.unknown(())
        return labels

    def pinned(self, labels: Array, axis: int, operator: str = "add", also: Any = ()) -> Array:
        """As a sum or a maximum of one term."""

        def operate(each: Pinning) -> Term:
            if each.can_pin(0, axis):
                each.pin(0, axis, operator, also)
            return each.terms[0]

        return self.combined(
            [labels], ("pin", axis, operator, also), lambda _, a, __: [0] * (a == axis), operate
        )

    # The methods of `meaning.Arithmetic`.

    def compute(self, operator: str, operands: Sequence[Array], dtype: str) -> Array:
        terms, is_extreme = self.terms, operator in ("maximum", "minimum")

        def may_pin(numbers: list[int], axis: int, differ: bool) -> Sequence[int]:
            kinds = [self.kinds[number] for number in numbers]
            if differ or len(kinds) != 2 or all(kind.origins[axis] is not None for kind in kinds):
                return [0, 1] * (differ and len(kinds) == 2)
            if is_extreme:
                extremes = Extremes(terms, operator)
                found = [extremes.read(kind.term) for kind in kinds]
                starts = [extremes.is_identity(kind.term) for kind in kinds]
                return [1 - n for n, each in enumerate(found) if starts[n] or (each and each.axis == axis)]
            is_sum = operator in ("add", "subtract")
            return [
                1 - n
                for n, kind in enumerate(kinds)
                if is_sum and terms.supports_summed(kind.term.sum or {}, axis)
            ]

        def operate(each: Pinning) -> Term:
            if operator == "bits" and dtype == "float32":
                return terms.as_float(each.terms[0])
            each.may_fail = operator in ("divide", "sqrt")
            term = (self._extreme if is_extreme else self._arithmetic)(operator, each)
            if operator in ("exp", "exp2"):
                self.may_overflow |= not all(
                    is_safely_shifted(terms, terms.exponent_in(m)) for m in term.sum or ()
                )
            return terms.converted(term, dtype)

        return self.combined(operands, (operator, dtype), may_pin, operate)

    def _extreme(self, operator: str, each: Pinning) -> Term:
        for axis in self.bases:
            if open_ := [n for n in (0, 1) if each.can_pin(n, axis)]:
                for n in open_:
                    each.pin(n, axis, operator)
                break
        return Extremes(self.terms, operator).joined(*each.terms) or self.terms.of(operator, each.terms)

    def _arithmetic(self, operator: str, each: Pinning) -> Term:
        """A term goes into a sum if its partner is at another index, or if that joins two supports."""
        terms, is_sum = self.terms, operator in ("add", "subtract")
        for axis in self.bases:
            open_, before = [n for n in range(len(each.terms)) if each.can_pin(n, axis)], list(each.terms)
            for n in open_:
                shared = terms.products_in(before[1 - n], axis) if len(open_) == 2 else set()
                each.pin(n, axis, also=(shared | terms.counted_in(before[1 - n], axis)) if is_sum else ())
            if len(open_) == 1 and axis in terms.shape(before[open_[0]].sum).axes:
                total = terms.of(operator, each.terms)
                if self._shortened(total).sum == total.sum:
                    each.undo(open_[0], axis, before[open_[0]])
        total = terms.of(operator, each.terms)
        return self._shortened(total) if is_sum else total

    def _shortened(self, term: Term) -> Term:
        for axis in self.bases:
            if term.sum is not None and self.terms.is_finite(term):
                term = Term(self.terms.joined(term.sum, axis))
                term = Moments(self.terms, axis).merged(term) or term
        return term

    def numbers(self, values: Array, dtype: str) -> Array:
        raise AssertionError("a block makes its constants itself")

    def convert(self, values: Array, dtype: str) -> Array:
        return self.mapped(values, lambda kind: kind._replace(term=self.terms.converted(kind.term, dtype)))

    def apply(self, function: Callable[..., Any], operands: Sequence[Array]) -> Array:
        def change(kind: Kind) -> Kind:
            is_plain = self.terms.is_finite(kind.term) or kind.term.sum is None
            term = self.terms.apply(function, [np.array(kind.term)]).item() if is_plain else Term(None)
            return Kind(term, kind.origins, kind.padded | {(NO_NUMBER, axis) for _, axis in kind.padded})

        return self.mapped(operands[0], change) if len(operands) == 1 else self.unknown(operands[0].shape)

    def one_of(self, copies: Array) -> Array:
        return np.where((copies == copies[..., :1]).all(-1), copies[..., 0], self.unknown(()))

    def multiply_add(self, a: Array, b: Array, c: Array, dtype: str) -> Array:
        a, b = a[..., :, None, :], np.swapaxes(b, -1, -2)[..., None, :, :]  # as [..., i, j, k]
        is_known = (a["kind"] != UNKNOWN).all(-1) & (b["kind"] != UNKNOWN).all(-1)
        for axis in self.bases:
            ks = np.broadcast_to(a["at"][..., :1, :1, :, axis], (*c.shape[:-2], 1, 1, a.shape[-1]))
            are_lines = self._is_line(a, axis, ks) & self._is_line(b, axis, ks)
            if (are_lines | ~is_known).all():
                left, right = (np.broadcast_to(each[..., 0], c.shape) for each in (a, b))
                firsts = self.compute("multiply", [np.where(are_lines, left, self.unknown(())), right], dtype)
                return self.compute("add", [c, self._along(firsts, axis, ks)], dtype)
        for k in range(a.shape[-1]):
            factors = [np.broadcast_to(each[..., k], c.shape) for each in (a, b)]
            c = self.compute("add", [c, self.compute("multiply", factors, dtype)], dtype)
        return c

    def _is_line(self, labels: Array, axis: int, ks: Array) -> Array:
        """Whether each row runs through these offsets along the axis, and is otherwise one label."""
        others = np.delete(labels["at"], axis, -1)
        is_line = (others == others[..., :1, :]).all(-1) & (labels["at"][..., axis] == ks)
        is_line &= labels["kind"] == labels["kind"][..., :1]
        numbers = np.unique(labels["kind"][..., 0]).tolist()
        fitting = [
            n
            for n in numbers
            if self.kinds[n].origins[axis] is not None and self.terms.is_finite(self.kinds[n].term)
        ]
        return np.asarray(is_line.all(-1) & np.isin(labels["kind"][..., 0], fitting))

    def _along(self, firsts: Array, axis: int, ks: Array) -> Array:
        """The sum of each term over the offsets of its line."""
        result, terms, column = self.unknown(firsts.shape), self.terms, self.bases[axis]
        orders, order = np.unique(ks.reshape(-1, ks.shape[-1]), axis=0, return_inverse=True)
        order = np.broadcast_to(order.reshape(ks.shape[:-1]), firsts.shape)
        for (number, row, base), where in groups(firsts["kind"], order, firsts["at"][..., column]):
            (term, origins, padded), at = self.kinds[number], firsts["at"][where]
            if (origin := origins[axis]) is None:
                continue
            terms.premises, at[:, column] = [], 0
            support = Support.of(origin + k for k in orders[row].tolist())
            total = terms.summed(self.shifted(term, {axis: base}), axis, support)
            names = frozenset({name for name, a in padded if a == axis} | {NO_NUMBER for _ in terms.premises})
            ends = np.stack([at, at])
            ends[..., axis] = [[orders[row].min()], [orders[row].max()]]
            self.taken.append(Taken(Premise(axis), origins, ends, np.ones(ends.shape[:-1], bool), names))
            closed = (*origins[:axis], None, *origins[axis + 1 :])
            is_placed = all(closed[each] is not None for each in terms.shape(total.sum).axes)
            kind = Kind(
                total if is_placed else Term(None), closed, frozenset(p for p in padded if p[1] != axis)
            )
            result[where] = self.made(kind, at)
        return result


def copy_of(term: Term) -> Hashable:
    """What it is a copy of, and through which types and functions."""
    return term.origin is not None and (
        term.origin,
        *(c if isinstance(c, str) else id(c) for c in term.changes),
    )
