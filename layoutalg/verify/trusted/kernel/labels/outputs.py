"""Holding the labels that a block stores against the formula."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from layoutalg.expr.conditions import TRUE, Condition, at_least
from layoutalg.expr.terms import ZERO, Expr, Symbol
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer
from layoutalg.verify.trusted.claims import Variable
from layoutalg.verify.trusted.kernel.flows import Flow
from layoutalg.verify.trusted.kernel.labels.algebra import NO_NUMBER, groups
from layoutalg.verify.trusted.kernel.labels.block import Block
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.needs import Stated, boxed
from layoutalg.verify.trusted.kernel.labels.reach import Reach, Span
from layoutalg.verify.trusted.kernel.labels.sums import completed, specified
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.reals import Array, Term
from layoutalg.verify.trusted.kernel.results import changes_as_specified

_ANY_INDEX = Symbol.index("term")


class Outputs:
    """Raises NotFollowed unless each element that may be stored is the specified one for its place."""

    def __init__(self, model: Model, goal: Goal, block: Block, stores: dict[ir.Access, Origins]) -> None:
        self._goal, self._block, self._terms = goal, block, block.labels.terms
        self._formula, self._needed = specified(self._terms)
        self._held: list[Term] = []  # with their supports in place
        self._updates = any(store.op == "update" for store in stores)
        for store, coordinates in stores.items():
            block.ledger.ranges = model.ranges(store)
            self._compare(store, coordinates)
        has_extreme = any(
            self._terms.atoms[n][0] in ("max", "min") for n in self._terms.atoms_within(self._formula)
        )
        if block.labels.may_overflow and not has_extreme:
            raise NotFollowed(
                "it is right in real numbers, but an exponent is not shifted by the running maximum"
            )

    def _compare(self, store: ir.Access, coordinates: Origins) -> None:
        goal, labels, each = self._goal, self._block.labels, self._block.values.elements(store.lengths)
        moved, _ = each.holds(Transfer.at(store, [y.expr for y in store.ys]).takes_effect)
        places, tile = [each.split(c) for c in coordinates if c is not None], self._block.stored[store][moved]
        for axis in (axis for axis in goal.reduced if axis >= goal.outputs):  # a sum of one term
            is_open = np.array([kind.origins[axis] is not None for kind in labels.kinds])[tile["kind"]]
            tile = np.where(is_open, labels.pinned(tile, axis, also=None), tile) if is_open.any() else tile
        self._block.values.settle()
        bases = [tile["at"][:, column] for column in labels.bases.values()]
        for (number, *base), where in groups(tile["kind"], *bases):
            kind = labels.kinds[number]
            self._held.append(held := labels.shifted(kind.term, dict(zip(labels.bases, base))))
            if any((NO_NUMBER, axis) in kind.padded for axis in goal.masks):
                raise NotFollowed(
                    f"the {store.op} at {store.place} may hold no number where the formula is masked"
                )
            if not self._is_specified(store, held):
                shown = self._terms.show(completed(self._terms, held).sum, 3).replace("[0]", "")
                what = "what is not followed" if held.sum is None else f"{shown}, which is not the formula"
                raise NotFollowed(f"the {store.op} at {store.place} holds {what}")
            for origin, at, (place, offsets) in zip(kind.origins, tile["at"][where].T, places):
                if origin is not None and (origin != place or not np.array_equal(at, offsets[moved][where])):
                    raise NotFollowed(f"the {store.op} at {store.place} holds the value for another place")
        if moved.any():
            origins = (*(place for place, _ in places), *labels.nowhere[len(places) :])
            self._note_needs(origins, np.stack([at[moved] for _, at in places] or [np.zeros(1, int)], -1))

    def _is_specified(self, store: ir.Access, held: Term) -> bool:
        goal, terms, output = self._goal, self._terms, store.buffer
        if isinstance(spec := goal.spec, ir.Expectation):
            is_copy = store.op == "store" and held.origin == (spec.source.name, 0)
            return is_copy and changes_as_specified(Flow(changes=held.changes), spec)
        if store.op == "update" and goal.operands.get(output.name) != (output, goal.write, TRUE):
            return False
        if store.op == "update":
            held = terms.converted(
                terms.of("add", [held, terms.input(output.name, 0, output.dtype)]), output.dtype
            )
        found, wanted = (
            completed(terms, each) for each in (held, terms.converted(self._formula, output.dtype))
        )
        return terms.is_finite(found) and found.sum == wanted.sum

    def _note_needs(self, origins: Origins, at: Array) -> None:
        """What `completed` takes as given, for each output of the tile."""
        goal, terms, ledger = self._goal, self._terms, self._block.ledger
        place, variables = boxed(origins, at)
        flags = [terms.atoms[n] for term in (self._formula, *self._held) for n in terms.atoms_within(term)]
        for axis in goal.reduced:
            needs = self._needs_along(
                axis, place, axis in self._needed or any(flag[::2] == ("any", axis) for flag in flags)
            )
            for need in needs:
                ledger.state(need._replace(variables=(*variables, *need.variables)), goal.is_inside(place))

    def _needs_along(self, axis: int, place: Origins, needs_one: bool) -> Iterator[Stated]:
        goal, length = self._goal, self._goal.lengths[axis]

        def is_kept(reach: Reach, k: Expr) -> Condition:
            return reach.is_kept(axis, (*place[:axis], k, *place[axis + 1 :]))

        yield Stated("no sum's length is negative", lambda _: (TRUE, at_least(length, 0)))
        if needs_one:
            yield Stated(
                "a maximum, or a sum that divides, is of something", lambda r: (TRUE, is_kept(r, ZERO))
            )
        if axis in goal.masks:
            k, label = _ANY_INDEX.expr, "the rounds that are skipped are wholly masked"
            yield Stated(
                label, lambda r: (is_kept(r, k), r.spans[axis].is_added(k)), (Variable(_ANY_INDEX, length),)
            )
            if (own := place[axis]) is not None:
                yield Stated("each output is within the sum", lambda r: (TRUE, r.spans[axis].is_added(own)))

    def reach(self, spare: list[Variable]) -> Reach:
        """`spare` are the ids that do not move the tile. Blocks that update it must share one sum."""
        goal, splits = self._goal, spare if self._updates else []
        spans = {axis: self._span(axis) for axis in goal.reduced}
        if splits:
            axis = goal.reduced[0] if len(goal.reduced) == 1 else -1
            is_linear = all(self._is_one_sum(monomial) for term in self._held for monomial in term.sum or ())
            if (
                axis < goal.outputs
                or goal.masks
                or len(splits) > 1
                or splits[0].symbol not in ir.BLOCK
                or not is_linear
            ):
                raise NotFollowed("several blocks add to one output, and not just their parts of the sum")
            spans[axis] = spans[axis]._replace(split=splits[0])
        return Reach(goal, spans)

    def _is_one_sum(self, monomial: tuple[int, ...]) -> bool:
        terms = self._terms
        sums = [number for number in monomial if terms.has_supports(number)]
        return (
            len(sums) == 1
            and terms.atoms[sums[0]][0] == "sum"
            and not terms.shape(terms.operand(sums[0])).supports
        )

    def _span(self, axis: int) -> Span:
        terms, length = self._terms, self._goal.lengths[axis]
        atoms = {terms.atoms[n] for term in self._held for n in terms.atoms_within(term)}
        found: dict[Support, bool] = {}  # and whether a repeat matters
        for name, _, *place in atoms:
            if name in ("sum", "max", "min", "any") and place[0] == axis:
                found[place[1]] = found.get(place[1], False) or name == "sum"
        intervals = [(support.interval, is_sum) for support, is_sum in found.items()]
        ranges = {each[:2] if each and (each[2] == 1 or not is_sum) else None for each, is_sum in intervals}
        if len(ranges) > 1 or (ends := next(iter(ranges), (ZERO, length))) is None:
            raise NotFollowed("the terms that a block adds up have a gap or a repeat")
        if any(symbol.has_index and symbol not in ir.BLOCK for end in ends for symbol in end.symbols):
            raise NotFollowed("the terms that a block adds up depend on a round")
        farthest = self._block.ledger.farthest.get(axis, 0)
        return Span(*ends, length, padding_end=farthest + 1 if at_least(farthest, ends[1]) is TRUE else 0)
