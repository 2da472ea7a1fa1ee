"""What labels rely on, gathered until it can be stated. A need counts only where its value is chosen."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from layoutalg.expr.conditions import TRUE, Condition, all_of, at_least, conjuncts
from layoutalg.expr.terms import Expr, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.verify.trusted.claims import Claim, Variable
from layoutalg.verify.trusted.kernel.labels.algebra import NO_NUMBER, Taken
from layoutalg.verify.trusted.kernel.labels.elements import Elements
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.reach import Reach
from layoutalg.verify.trusted.kernel.labels.terms import Premise
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.reals import Array

_MOST_PATHS = 8
_order = itertools.count()


class Stated(NamedTuple):
    """A claim about the elements of a tile. `state` gives what is given and what must hold."""

    label: str
    state: Callable[[Reach], tuple[Condition, Condition]]
    variables: tuple[Variable, ...] = ()


class Loaded(NamedTuple):
    """The load gets its element, unless `kept` has it replaced by 0."""

    load: ir.Access
    kept: Condition = TRUE
    given: Condition = TRUE


class Step(NamedTuple):
    """From a choice to one of its sides."""

    condition: Condition
    axis: int | None = None  # along which all that the side adds up is kept


Path = frozenset[Step]
Need = Taken | Stated | Loaded


@dataclass(eq=False)
class Held:
    """The labels of a value, with what they need beyond those of its parts."""

    labels: Array
    needs: Sequence[Need] = ()
    parts: Sequence[tuple[Held, Step | None]] = ()
    condition: Condition = TRUE  # of a choice
    order: int = field(default_factory=lambda: next(_order))
    settled: set[Path] = field(default_factory=set)


def claim_of(label: str, ranges: Sequence[Variable], given: Condition, goal: Condition) -> Claim:
    return Claim(label, (tuple(ranges),) * bool(ranges), given, goal, is_necessary=False)


def boxed(origins: Origins, at: Array) -> tuple[Origins, tuple[Variable, ...]]:
    """Coordinates that run through a box around the offsets, which are shaped [element, axis]."""
    coordinates, variables = list(origins), []
    for axis, origin in enumerate(origins):
        if origin is not None:
            low, high, offset = int(at[:, axis].min()), int(at[:, axis].max()), Symbol.index(f"offset{axis}")
            variables += [Variable(offset, as_expr(high - low + 1))] * (high > low)
            coordinates[axis] = origin + low + offset.expr * (high > low)
    return tuple(coordinates), tuple(variables)


class Ledger:
    def __init__(self, model: Model, lengths: Sequence[Expr]) -> None:
        """`lengths` are those of the axes that each block reduces whole."""
        self._model, self._lengths = model, lengths
        self.ranges = model.ranges_in(())  # of the statement at hand
        self.given = TRUE  # there
        self.loads: dict[Loaded, None] = {}
        self.claims: list[Callable[[Reach], Claim]] = []
        self.farthest: dict[int, int] = {}  # of the known indices that were added up
        self.passed: dict[ir.Access, Origins] = {}  # the loads of operands so far, used or not
        self.padded: list[tuple[ir.Access, int]] = []  # must give 0 past the end of the axis

    def mark(self) -> tuple[int, int]:
        return len(self.claims), len(self.padded)

    def forget_since(self, mark: tuple[int, int]) -> None:
        del self.claims[mark[0] :], self.padded[mark[1] :]

    def state(self, need: Stated, given: Condition = TRUE) -> None:
        ranges, given = (*self.ranges, *need.variables), given & self.given

        def claim(reach: Reach) -> Claim:
            more, goal = need.state(reach)
            return claim_of(need.label, ranges, given & more, goal)

        self.claims.append(claim)

    def require(self, label: str, condition: Condition) -> None:
        self.state(Stated(label, lambda _: (TRUE, condition)))

    def settle(self, root: Held, each: Elements, guard: Condition) -> Array:
        """Notes the needs of a value and of its parts, each under the choices that lead to it."""
        paths, pending, due = {root: {Path([Step(guard)] * (guard is not TRUE))}}, {root.order: root}, []
        while pending:
            held = pending.pop(max(pending))
            fresh = [path for path in paths[held] if not any(done <= path for done in held.settled)]
            fresh.sort(key=lambda path: sorted((_key(step.condition), str(step.axis)) for step in path))
            held.settled.update(fresh)
            due += [(held, path) for path in fresh]
            for part, step in held.parts if fresh else ():
                pending[part.order] = part
                paths[part] = _fewest([*paths.get(part, ()), *(p | {step} if step else p for p in fresh)])
        for held, path in reversed(due):
            for need in held.needs:
                self._note(need, held.condition, path, each)
        return root.labels

    def _note(self, need: Need, choice: Condition, path: Path, each: Elements) -> None:
        given = all_of(sorted((step.condition for step in path), key=_key))
        if isinstance(need, Loaded):
            known = {*self._model.symbols, *(symbol for symbol, _ in self._model.ranges(need.load))}
            self.loads[need._replace(given=all_of(c for c in conjuncts(given) if c.symbols <= known))] = None
        elif isinstance(need, Stated):
            self.state(need._replace(variables=(*each.variables, *need.variables)), given)
        else:
            if need.premise.side is not None:
                given &= choice if need.premise.side else ~choice
            is_chosen, given = each.holds(given)
            is_kept = any(step.axis == need.premise.axis for step in path)
            self.take(need._replace(where=need.where & is_chosen), each, given, is_kept)

    def take(
        self, need: Taken, each: Elements | None = None, given: Condition = TRUE, is_kept: bool = False
    ) -> None:
        """`given` is in the symbols of the elements. With `is_kept`, no padding may be added up."""
        if not need.where.any():
            return
        if need.names is not None:
            self._add_up(need)
            if NO_NUMBER not in need.names and not (is_kept and need.names):
                return self._pad(need, need.names)
        (coordinates, variables), where = boxed(need.origins, need.at[need.where]), TRUE
        if each and (given is not TRUE or need.premise.side is not None):
            with contextlib.suppress(NotFollowed):  # else the box will do, whatever is given
                where, coordinates = (
                    given & each.marking(need.where[0]),
                    each.coordinates(need.origins, need.at[0]),
                )
                variables = each.variables
        return self.state(_premise_at(need.premise, coordinates)._replace(variables=variables), where)

    def _extent(self, need: Taken) -> tuple[Expr, Expr]:
        origin, offsets = need.origins[need.premise.axis], need.at[need.where][:, need.premise.axis]
        assert origin is not None
        return origin + int(offsets.min()), origin + int(offsets.max())

    def _add_up(self, need: Taken) -> None:
        axis, (first, last) = need.premise.axis, self._extent(need)
        self.farthest[axis] = max(self.farthest.get(axis, 0), last.constant or 0)

        def state(reach: Reach) -> tuple[Condition, Condition]:
            return TRUE, reach.spans[axis].is_reached(first) & reach.spans[axis].is_reached(last)

        self.state(Stated("what is added up is within the sum", state))

    def _pad(self, need: Taken, names: frozenset[str]) -> None:
        axis, (first, last) = need.premise.axis, self._extent(need)
        if (at_least(first, 0) & (last < self._lengths[axis])) is not TRUE:
            self.padded += [(load, axis) for load in self.passed if load.buffer.name in names]


def _premise_at(premise: Premise, coordinates: Origins) -> Stated:
    axis, is_there, k = premise.axis, TRUE, coordinates[premise.axis]
    assert k is not None
    if premise.support is not None:  # its first index stands for it
        (first, _), *others = premise.support.in_order
        is_there, k = all_of(end > first for end, weight in others if weight < 0), k + first
    place = (*coordinates[:axis], k, *coordinates[axis + 1 :])

    def state(reach: Reach) -> tuple[Condition, Condition]:
        if premise.is_kept is None:
            return reach.matters(place, but=axis), k >= reach.spans[axis].length
        holds = reach.is_kept(axis, place)
        return reach.matters(place, but=axis), is_there & holds if premise.is_kept else ~holds

    return Stated(
        "what is added up is no padding" if premise.support is None else "a reduction skips just the padding",
        state,
    )


def _key(condition: Condition) -> list[str]:
    return [test.relation + test.expr.key for test in condition.literals()]


def _fewest(paths: Iterable[Path]) -> set[Path]:
    """Paths that cover the same cases, or more. The two sides of one choice make none."""
    kept: set[Path] = set()
    for path in paths:
        while twin := next((other for other in kept if _are_opposite(path, other)), None):
            kept.remove(twin)
            path &= twin
        if not any(other <= path for other in kept):
            kept = {other for other in kept if not path <= other} | {path}
    return kept if len(kept) <= _MOST_PATHS else {frozenset.intersection(*kept)}


def _are_opposite(a: Path, b: Path) -> bool:
    return len(a - b) == len(b - a) == 1 and min(a - b).condition == ~min(b - a).condition
