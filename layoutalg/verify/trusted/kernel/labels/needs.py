"""What labels rely on, gathered until it can be stated. A need counts only where its value is chosen."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from layoutalg.expr.conditions import TRUE, Condition, all_of, at_least, conjuncts
from layoutalg.expr.terms import ZERO, Expr, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.verify.trusted.claims import Claim, Variable
from layoutalg.verify.trusted.kernel.labels.algebra import NO_NUMBER, Taken
from layoutalg.verify.trusted.kernel.labels.elements import Elements
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.reach import Reach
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
        self.padded: list[tuple[Loaded, int]] = []  # must give 0 past the end of the axis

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

    def settle(self, root: Held, each: Elements) -> Array:
        """Parts come first, so that a sum knows the loads that it took in."""
        paths, pending, due = {root: {Path()}}, {root.order: root}, []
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
            self.take(need._replace(where=need.where & is_chosen), (each, given, is_kept))

    def take(self, need: Taken, under: tuple[Elements, Condition, bool] | None = None) -> None:
        axis, support, is_kept, _ = need.premise
        if not need.where.any():
            return
        coordinates, variables = boxed(need.origins, need.at[need.where])
        if need.names is not None:
            (k,), own = boxed(need.origins[axis : axis + 1], need.at[need.where][:, axis:])
            self.state(Stated("what is added up is within the sum", lambda r: (TRUE, r.spans[axis].is_reached(k)), own))
            if need.origins[axis] == ZERO:
                self.farthest[axis] = max(self.farthest.get(axis, 0), int(need.at[need.where][:, axis].max()))
            if NO_NUMBER not in need.names and not (under and under[2]):
                return self._pad(need, axis)
        given = TRUE
        if under and (under[1] is not TRUE or need.premise.side is not None):
            with contextlib.suppress(NotFollowed):  # else the box will do, for every case
                where = under[0].marking(need.where[0])
                coordinates = under[0].coordinates(need.origins, need.at[0])
                variables, given = under[0].variables, under[1] & where
        is_there = TRUE
        if support is not None:  # its first index stands for it
            (first, _), *others = support.in_order
            is_there = all_of(end > first for end, weight in others if weight < 0)
            coordinates = (*coordinates[:axis], first + coordinates[axis], *coordinates[axis + 1 :])

        def state(reach: Reach) -> tuple[Condition, Condition]:
            if is_kept is None:
                return reach.matters(coordinates, but=axis), at_least(coordinates[axis], reach.spans[axis].length)
            holds = reach.is_kept(axis, coordinates)
            return reach.matters(coordinates, but=axis), is_there & holds if is_kept else ~holds

        label = "what is added up is no padding" if support is None else "a reduction skips just the padding"
        return self.state(Stated(label, state, variables), given)

    def _pad(self, need: Taken, axis: int) -> None:
        origin, offsets = need.origins[axis], need.at[need.where][:, axis]
        length = self._lengths[axis]
        assert origin is not None and need.names is not None
        if (at_least(origin + int(offsets.min()), 0) & (origin + int(offsets.max()) < length)) is not TRUE:
            self.padded += [(each, axis) for each in self.loads if each.load.buffer.name in need.names]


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
