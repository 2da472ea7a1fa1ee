"""A program's grid at some sizes, on which guesses at its tile ids are tried."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import Any

import numpy as np

from layoutalg.expr.budget import BRIEF, Budget
from layoutalg.expr.conditions import Condition, all_of, conjuncts
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import ascending_sizes, find_sizes, minimums
from layoutalg.expr.polynomials import exact_quotient
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ONE, ZERO, Expr, Operation, Substitution, Symbol, as_expr, by_key
from layoutalg.program import ir
from layoutalg.program.rewrite import all_atoms, sizes_among
from layoutalg.verify.search.block_maps.candidates import Candidate
from layoutalg.verify.trusted.claims import Point
from layoutalg.verify.trusted.kernel.block_maps import every_block

_SAMPLES, _STEPS = 12, 8  # steps of the walk, for each size, from one sample to the next
_MOST_TILES = 20  # along one axis
_MOST_BLOCKS, _MOST_AT_KNOWN_SIZES = 2**13, 2**21
_MOST_LENGTHS, _TRIES = 4, 300


class Grids:
    def __init__(self, program: ir.Program, candidates: Sequence[Candidate], budget: Budget) -> None:
        self._budget, self._grid = budget, [as_expr(length) for length in program.grid]
        forms = [candidate.forms[0] for candidate in candidates]
        atoms = sorted(all_atoms(program), key=by_key)
        self._lengths = [*self._grid, *(atom.expr for atom in atoms if not atom.has_index)]
        self._lengths += [a.right for a in atoms if isinstance(a, Operation) and not a.right.has_index]
        others = {s: 3 + n for n, s in enumerate(atoms) if isinstance(s, Symbol) and not s.has_index}
        self._sizes: list[Any] = [others | sizes for sizes in self._walk(program, forms)]
        self._blocks = [every_block(self._grid_at(sizes), sizes, forms) for sizes in self._sizes]
        self._values: dict[Expr, list[Any]] = {}

    def _grid_at(self, sizes: Point) -> list[int]:
        return list(map(Evaluator(sizes), self._grid))

    def _walk(self, program: ir.Program, forms: list[Expr]) -> Iterator[Point]:
        """Sizes with a few tiles each way. A walk changes one at a time, so as to keep the assumptions."""
        tiles, facts = _tiles_and_facts(program, forms)
        symbols = list(tiles)
        sizes = find_sizes(symbols, facts, self._budget.allow(BRIEF))
        if isinstance(sizes, str) or math.prod(self._grid_at(sizes)) > _MOST_AT_KNOWN_SIZES:
            return
        least, allowed, choose, seen = dict(sizes), all_of(facts), random.Random(0), []
        for _ in range(_SAMPLES):
            for symbol in symbols * _STEPS:
                self._budget.spend(5 + len(facts))
                value = tiles[symbol] * choose.randint(1, _MOST_TILES)
                value += choose.choice((0, least[symbol], -choose.randrange(tiles[symbol])))
                moved: Point = sizes | {symbol: value}
                if Evaluator(moved).holds(allowed) and math.prod(self._grid_at(moved)) <= _MOST_BLOCKS:
                    sizes = moved
            if sizes not in seen:
                seen.append(sizes)
                yield sizes

    def _of(self, u: Expr) -> list[Any]:
        """For each sample, the value in every block."""
        if u not in self._values:
            shapes = [at.values[ir.BLOCK[0]].shape for at in self._blocks]
            self._budget.spend(sum((len(u.atoms) + len(u.terms)) * (1 + n // 2000) for (n,) in shapes))
            self._values[u] = [np.broadcast_to(at(u), shape) for at, shape in zip(self._blocks, shapes)]
        return self._values[u]

    def from_zero(self, candidate: Candidate) -> Expr | None:
        """The form that counts from 0, once a number is added to it."""
        for form in candidate.forms:
            if len(least := {int(values.min()) for values in self._of(form)}) == 1:
                return form - least.pop()
        return None

    def changes(self, u: Expr) -> int:
        """How often it differs from one block to the next."""
        return sum(int(np.count_nonzero(np.diff(values))) for values in self._of(u))

    def _extents(self, ids: Sequence[Expr]) -> list[tuple[int, ...]] | None:
        """For each id its length in each sample, if the blocks take the tiles of those boxes, one each."""
        boxes = []
        for values in zip(*map(self._of, ids)):
            self._budget.spend(5 + len(values[0]) // 200)
            if (box := _box(values)) is None:
                return None
            boxes.append(box)
        return list(zip(*boxes)) or None

    def fills(self, ids: Sequence[Expr], box: Sequence[Size]) -> bool:
        return self._extents(ids) == [self._at_samples(as_expr(length)) for length in box]

    def _at_samples(self, length: Expr) -> tuple[int, ...]:
        return tuple(int(at(length)) for at in self._blocks)

    def box_of(self, ids: Sequence[Expr]) -> list[Size] | None:
        """The box that the ids fill, in the program's own lengths. Best is one whose count is the grid's."""
        if (extents := self._extents(ids)) is None:
            return None
        count, boxes = math.prod(self._grid, start=ONE), []
        for chosen in product(*([*islice(self._matches(extent), _MOST_LENGTHS), None] for extent in extents)):
            known = math.prod((length for length in chosen if length is not None), start=ONE)
            rest = count // known if (exact := exact_quotient(count, known)) is None else exact
            box = [rest if length is None else length for length in chosen]
            if list(map(self._at_samples, box)) == extents:
                boxes.append(box)
        best = min(boxes, key=lambda box: math.prod(box, start=ONE) != count, default=None)
        return None if best is None else [n if n.constant is None else n.constant for n in best]

    def _matches(self, extent: tuple[int, ...]) -> Iterator[Expr]:
        """The lengths that a number, added to them, makes equal to the extent in every sample."""
        for length in dict.fromkeys([ZERO, *self._lengths]):
            self._budget.spend(len(extent))
            if len(gaps := {a - b for a, b in zip(extent, self._at_samples(length))}) == 1:
                yield length + gaps.pop()


def _tiles_and_facts(program: ir.Program, ids: Sequence[Expr]) -> tuple[Point, list[Condition]]:
    """The sizes of the grid and the map, each with its largest divisor; and what is assumed of them."""
    grid = list(map(as_expr, program.grid))
    inner = [atom.inner for u in ids for atom in u.atoms if atom.has_index]
    atoms = frozenset().union(*(length.atoms for length in grid), *inner)
    divisions = [atom for atom in atoms if isinstance(atom, Operation)]
    tiles = {
        symbol: max([1, *(atom.right.constant or 0 for atom in divisions if symbol in atom.left.atoms)])
        for symbol in sorted(sizes_among(atoms), key=by_key)
    }
    facts = [fact for fact in conjuncts(all_of(program.assumptions)) if fact.symbols <= tiles.keys()]
    return tiles, [*facts, *minimums(tiles), *(length >= 1 for length in grid)]


def misfits(program: ir.Program, ids: Sequence[Expr], budget: Budget) -> Iterator[Point]:
    """Values of some sizes at which the ids fill no box, with the fewest blocks first."""
    tiles, facts = _tiles_and_facts(program, ids)
    if not tiles or isinstance(least := find_sizes(tiles, facts, budget), str):
        return
    others = {s: 1 for u in ids for s in u.symbols if not s.has_index}
    counts = {symbol: Symbol.size(symbol.name, 0) for symbol in tiles}
    grown = Substitution({s: least[s] + tiles[s] * counts[s].expr for s in tiles})
    grids = []
    for more in islice(
        ascending_sizes(counts.values(), [f.substitute(grown) for f in facts], budget), _TRIES
    ):
        sizes = {s: least[s] + tiles[s] * more[counts[s]] for s in tiles}
        grids.append(([Evaluator(sizes)(as_expr(length)) for length in program.grid], sizes))
    for grid, sizes in sorted(grids, key=lambda pair: math.prod(pair[0])):
        if (blocks := math.prod(grid)) <= _MOST_BLOCKS:
            budget.spend(30 + blocks // 20)
            values = [np.broadcast_to(u, blocks) for u in map(every_block(grid, others | sizes, ids), ids)]
            if _box([each - each.min() for each in values]) is None:
                yield sizes


def _box(values: Sequence[Any]) -> list[int] | None:
    """The lengths of the box whose tiles these ids take, one each."""
    box = [int(each.max()) + 1 for each in values]
    if math.prod(box) != len(values[0]) or min(each.min() for each in values) < 0:
        return None
    tiles = np.ravel_multi_index([each.astype(np.int64) for each in values], box)
    return box if np.bincount(tiles).max() == 1 else None
