"""The labels of a choice whose condition is not known. Its purpose is guessed, and the guess is claimed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from layoutalg.expr.conditions import Condition
from layoutalg.verify.trusted.claims import Variable
from layoutalg.verify.trusted.kernel.labels.algebra import UNKNOWN, Labels, Pinning
from layoutalg.verify.trusted.kernel.labels.elements import Elements, is_uniform
from layoutalg.verify.trusted.kernel.labels.goal import Origins
from layoutalg.verify.trusted.kernel.labels.needs import Held, Stated, Step, boxed
from layoutalg.verify.trusted.kernel.labels.sums import operator_of
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.labels.terms import Premise
from layoutalg.verify.trusted.kernel.labels.welford import MEAN, SQUARES, Moments
from layoutalg.verify.trusted.kernel.reals import Array, Term

_MOST_NEW, _MOST_NEW_IN_ALL_THREADS = 64, 8  # indices that one choice adds to a sum


class _Growth(NamedTuple):
    term: Term
    new: Support  # what the smaller side lacks
    premises: list[Premise]


class Choices:
    def __init__(self, labels: Labels) -> None:
        self._labels, self._terms = labels, labels.terms

    def origins(self, tile: Array) -> Origins | None:
        """If every label says something, and they share them."""
        numbers = np.unique(tile["kind"]).tolist()
        found = {self._labels.kinds[number].origins for number in numbers}
        return found.pop() if len(found) == 1 and UNKNOWN not in numbers else None

    def is_constant(self, tile: Array) -> bool:
        kinds = [self._labels.kinds[number] for number in np.unique(tile["kind"])]
        shapes = [self._terms.shape(kind.term.sum) for kind in kinds]
        return self.origins(tile) == self._labels.nowhere and not any(shape.supports for shape in shapes)

    def passing(
        self, tile: Array, condition: Condition, each: Elements, only_there: bool = False
    ) -> Stated | None:
        """That the condition holds wherever the labels say something, or else only there."""
        if (origins := self.origins(tile)) is None:
            return None
        variables: tuple[Variable, ...] = ()
        if is_uniform(condition) and not only_there:
            counters = {s for s in condition.symbols if s.name.startswith("loop")}
            origins = tuple(
                x if counters or n not in self._labels.bases else None for n, x in enumerate(origins)
            )
            coordinates, variables = boxed(origins, tile["at"].reshape(tile.size, -1))
        else:
            coordinates = each.coordinates(origins, tile["at"])
        if only_there:
            return Stated(
                "LDS is read only where it is written", lambda r: (condition, r.matters(coordinates))
            )
        return Stated("a mask keeps what is needed", lambda r: (r.matters(coordinates), condition), variables)

    def chosen(self, condition: Condition, a: Held, b: Held, each: Elements) -> Held:
        goal, is_known = self._terms.goal, each.knows(condition)
        assert goal
        for axis in (axis for axis in self._labels.bases if self._is_about(condition, axis, a, b, is_known)):
            most = _MOST_NEW_IN_ALL_THREADS if is_uniform(condition) else _MOST_NEW
            held = (
                self._grown(condition, axis, a, b, most, as_moment=True)
                or self._masked(condition, axis, a, b, each)
                or self._masked(~condition, axis, b, a, each)
                or self._grown(condition, axis, a, b, most, as_moment=False)
            )
            if held:
                return held
        if is_known:
            labels = np.where(each.holds(condition)[0], a.labels, b.labels)
            return Held(labels, parts=[(a, Step(condition)), (b, Step(~condition))])
        for held, test in ((a, condition), (b, ~condition)):
            if not self.is_constant(held.labels) and (need := self.passing(held.labels[0], test, each)):
                return Held(held.labels, [need], [(held, None)])
        return Held(
            np.where(a.labels == b.labels, a.labels, self._labels.unknown(())), (), [(a, None), (b, None)]
        )

    def _is_about(self, condition: Condition, axis: int, a: Held, b: Held, is_known: bool) -> bool:
        """Whether it may tell the indices that are kept along this axis from the others."""
        labels, goal = self._labels, self._terms.goal
        assert goal
        if is_known:
            return (
                axis in goal.masks
                and bool(condition.atoms)
                and any(self.is_constant(x.labels) for x in (a, b))
            )
        ats = [x.labels["at"][..., column] for x in (a, b) for column in (axis, labels.bases[axis])]
        if is_uniform(condition) and any(at.min() != at.max() for at in ats):
            return False
        numbers = [int(x.labels["kind"].max()) for x in (a, b)]
        places = [origin for n in numbers if (origin := labels.kinds[n].origins[axis]) is not None]
        places += [
            end for n in numbers for each in labels.supports[n].get(axis, ()) for end, _ in each.in_order
        ]
        marks = goal.lengths[axis].symbols | {
            s for x in places for s in x.symbols if s.name.startswith("loop")
        }
        is_guessed = any(symbol.name.startswith("loop") for symbol in condition.symbols)  # in a trial round
        return bool(places) and (axis in goal.masks or is_guessed or not marks.isdisjoint(condition.symbols))

    def _masked(self, condition: Condition, axis: int, a: Held, b: Held, each: Elements) -> Held | None:
        """One side where the index is kept, and else the other."""
        labels, own, other = self._labels, self.origins(a.labels), self.origins(b.labels)
        if (
            own is None
            or other is None
            or own[axis] is None
            or axis in labels.supports[b.labels["kind"].max()]
        ):
            return None

        def operate(pair: Pinning) -> Term:
            pair.cleared.add((0, axis))
            return self._terms.either(self._terms.kept(axis), *pair.terms)

        result = labels.combined([a.labels, b.labels], ("mask", axis), lambda *_: (), operate)
        if (origins := self.origins(result)) is None:
            return None
        at = each.coordinates(origins, result["at"][0])
        needs = [
            Stated("a mask keeps what is needed", lambda r: (r.matters(at) & r.is_kept(axis, at), condition)),
            Stated("a mask keeps nothing else", lambda r: (r.matters(at) & condition, r.is_kept(axis, at))),
        ]
        return Held(result, needs, [(a, Step(condition, axis)), (b, Step(~condition))])

    def _grown(
        self, condition: Condition, axis: int, a: Held, b: Held, most: int, as_moment: bool
    ) -> Held | None:
        """Two states of a reduction. The smaller is chosen only if no index that it lacks is kept."""
        labels, sides = self._labels, (a.labels, b.labels)
        if not any(axis in labels.supports[side["kind"].max()] for side in sides):
            return None

        def operate(pair: Pinning) -> Term:
            for n in (n for n in (0, 1) if pair.can_pin(n, axis)):
                other = pair.terms[1 - n]
                pair.pin(n, axis, operator_of(self._terms, other), self._terms.counted_in(other, axis))
            for n in (0, 1):
                found = (self._moment if as_moment else self._extension)(
                    axis, pair.terms[n], pair.terms[1 - n], not n
                )
                if found and len(found.new.indices or ()) <= most:
                    self._terms.premises += [*found.premises, *_none_kept(axis, found.new, bool(n))]
                    return found.term
            return Term(None)

        result = labels.combined(
            sides, ("grow", axis, most, as_moment), lambda _, a, __: [0, 1] * (a == axis), operate
        )
        needs, labels.taken = labels.taken, []
        if (result["kind"] == UNKNOWN).any():
            return None
        grows = {need.premise.side for need in needs if not need.premise.is_kept}
        steps = [
            Step(test, axis if as_moment or side not in grows else None)
            for side, test in ((True, condition), (False, ~condition))
        ]
        needs = [
            need._replace(premise=need.premise._replace(side=None)) if need.names else need for need in needs
        ]
        return Held(result, needs, list(zip((a, b), steps)), condition)

    def _extension(self, axis: int, larger: Term, smaller: Term, _: bool) -> _Growth | None:
        terms = self._terms
        wholes, parts = (
            [s for along, s in terms.shape(x.sum).supports if along == axis] for x in (larger, smaller)
        )
        for whole in sorted(wholes, key=lambda support: support.key):
            for part in [*sorted(parts, key=lambda support: support.key), Support()]:
                if not part or (whole - part).indices:
                    shrunk = terms.replaced(larger, {(axis, whole): part})
                    if terms.as_polynomial(shrunk) == terms.as_polynomial(smaller) is not None:
                        return _Growth(larger, whole - part, [])
        return None

    def _moment(self, axis: int, larger: Term, smaller: Term, side: bool) -> _Growth | None:
        moments = Moments(self._terms, axis)
        f = moments.observed(larger)
        for which in (MEAN, SQUARES) if f and self._terms.is_finite(smaller) else ():
            whole, part = (moments.updated(which, f, each) for each in (larger, smaller))
            if whole and part and (new := (whole[0] - part[0]).indices):
                is_blank = which == SQUARES and not part[0]  # as it is for one index
                sides = ((side, whole[1]), (not side, part[1]))
                kept = [Premise(axis, Support.of([k]), True, own) for own, ks in sides for k in ks]
                return _Growth(moments.moment(which, f, whole[0]), Support.of(new[is_blank:]), kept)
        return None


def _none_kept(axis: int, support: Support, side: bool) -> list[Premise]:
    """Of a support that a loop made, it is enough that each run starts past the end."""
    if support.indices is not None:
        return [Premise(axis, Support.of([k]), False, side) for k in support.indices]
    return [
        Premise(axis, Support.of([start]), None, side) for start, weight in support.in_order if weight > 0
    ]
