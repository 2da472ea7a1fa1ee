"""Moving a program from its grid of blocks onto a grid of tiles.

All that is found here is a guess, which `trusted/kernel/block_maps.py` must prove: the tile ids, the box that
they fill, and where a long map is best cut in two. Only `restating.py` is relied on, to keep the meaning.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.models import find_sizes
from layoutalg.expr.polynomials import is_choice
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ZERO, Expr, Operation, Substitution, as_expr, by_key
from layoutalg.program import ir
from layoutalg.program.rewrite import Rewriter, all_atoms, sizes_among
from layoutalg.verify.search.block_maps.candidates import of_block, primitives, tile_candidates
from layoutalg.verify.search.block_maps.grids import Grids, misfits
from layoutalg.verify.search.block_maps.restating import (
    NotRestated,
    Restatement,
    by_cases,
    with_remainders,
)
from layoutalg.verify.trusted.claims import Point

_MOST_CANDIDATES, _SUSPECTS = 10, 3
_PLAIN = tuple(axis.expr for axis in ir.BLOCK)

Axis = tuple[Expr, Size]  # an id and its length


def regridded(program: ir.Program, budget: Budget) -> ir.Program:
    """The program with tile ids for block ids, or the program itself if they are plain or none are found.

    It is the same launch once `blocks_take_tiles` is proved of it.
    """
    with contextlib.suppress(Exhausted, LayoutError):  # a polynomial may outgrow its limit
        for found in _regriddings(_without_single_axes(program), budget) if not program.block_maps else ():
            return found
    return program


def suspect_sizes(program: ir.Program, budget: Budget) -> list[Point]:
    """The smallest sizes at which the blocks seem to miss a tile, or to share one."""
    found: list[Point] = []
    with contextlib.suppress(Exhausted, LayoutError):
        program = _without_single_axes(program)
        forms = [each.forms[0] for each in tile_candidates(program, budget) if not each.is_part]
        symbols = sorted(sizes_among(all_atoms(program)), key=by_key)
        for ids in (ids for count in (1, 2, 3) for ids in combinations(forms[:_MOST_CANDIDATES], count)):
            with contextlib.suppress(NotRestated):
                _restated(program, ids, budget)
                ids += tuple(axis for axis in _PLAIN if not any(axis.atoms <= u.atoms for u in ids))
                for some in (
                    () if set(ids) <= set(_PLAIN) else islice(misfits(program, ids, budget), _SUSPECTS)
                ):
                    facts = [fact.substitute(some) for fact in program.assumptions]
                    rest = find_sizes([symbol for symbol in symbols if symbol not in some], facts, budget)
                    found += [] if isinstance(rest, str) else [some | rest]
                break
    return found


def _without_single_axes(program: ir.Program) -> ir.Program:
    """An axis of length 1 needs no tile id."""
    single = {axis: 0 for axis, length in zip(ir.BLOCK, program.grid) if as_expr(length).constant == 1}
    return replace(program, body=tuple(map(Rewriter(Substitution(single)).statement, program.body)))


def _regriddings(program: ir.Program, budget: Budget) -> Iterator[ir.Program]:
    candidates = tile_candidates(program, budget)
    if all(each.forms[0] in _PLAIN for each in candidates):
        return
    grids = Grids(program, candidates, budget)
    plain = [axis for axis, length in zip(_PLAIN, program.grid) if as_expr(length).constant != 1]
    for pool in ([each for each in candidates if not each.is_part], candidates):
        ids = [*dict.fromkeys(u for u in map(grids.from_zero, pool) if u is not None)][:_MOST_CANDIDATES]
        ids = list(dict.fromkeys([*ids, *plain]))
        for chosen in (chosen for count in (3, 2, 1) for chosen in combinations(ids, count)):
            if not set(chosen) <= set(plain) and (box := grids.box_of(chosen)) is not None:
                with contextlib.suppress(NotRestated):
                    yield _on_tiles(program, _placed(list(zip(chosen, box)), grids), grids, budget)


def _placed(axes: list[Axis], grids: Grids) -> list[Axis]:
    """A plain id keeps its axis. The others fill the rest, the fastest first, as blocks do."""
    moved = iter(sorted((axis for axis in axes if axis[0] not in _PLAIN), key=lambda a: -grids.changes(a[0])))
    kept = dict(axes)
    return [(u, kept[u]) if u in kept else next(moved, (ZERO, 1)) for u in _PLAIN]


def _restated(program: ir.Program, ids: Sequence[Expr], budget: Budget) -> tuple[list[Any], list[Any]]:
    """The body in tile ids, and the checks that had to be left out of it."""
    rewrite, body, left = Rewriter(Restatement(ids, budget)), [], []
    for statement in program.body:
        try:
            body.append(rewrite.statement(statement))
        except NotRestated:
            if not isinstance(statement, ir.Obligation | ir.Narrowing):
                raise
            left.append(statement)  # about a step on the way to the tile ids
    return body, left


def _on_tiles(program: ir.Program, axes: list[Axis], grids: Grids, budget: Budget) -> ir.Program:
    ids, box = zip(*axes)
    body, left = _restated(program, ids, budget)
    maps = _chain(ir.BlockMap(program.grid, ids, tuple(left)), grids, budget)
    maps = [replace(each, ids=tuple(map(with_remainders, each.ids))) for each in maps]  # type: ignore[arg-type]
    return replace(program, grid=box, body=tuple(body), block_maps=tuple(maps))


def _chain(whole: ir.BlockMap, grids: Grids, budget: Budget) -> list[ir.BlockMap]:
    """The map in two, if it first renumbers the blocks along an axis and then divides that number."""
    inner = {atom for u in whole.ids for atom in u.atoms if isinstance(atom, Operation) and of_block(atom)}
    dividends = [atom.left for atom in sorted(inner, key=by_key) if not is_choice(atom)]
    for candidate in (candidate for p in dict.fromkeys(dividends) for candidate in primitives(p, set())):
        if (cut := grids.from_zero(candidate)) is None or cut in _PLAIN:
            continue
        for axis in (axis for axis in _PLAIN if axis.symbols <= cut.symbols):
            ids = [cut if u == axis else u for u in _PLAIN]
            with contextlib.suppress(NotRestated):
                if grids.fills(ids, whole.grid):
                    return _cut(whole, axis, cut, budget)
    return [whole]


def _cut(whole: ir.BlockMap, axis: Expr, cut: Expr, budget: Budget) -> list[ir.BlockMap]:
    """Where the map skips the renumbering, as CK's does for one row of tiles, so does the cut."""
    renumbered = by_cases(
        whole.ids, lambda ids: cut if any(u.atoms >= cut.atoms for u in ids) else axis, cut.atoms
    )
    ids, first = (tuple(image if u == axis else u for u in _PLAIN) for image in (cut, renumbered))
    restate = Restatement(ids, budget, first)
    second, kept, moved = tuple(map(restate, whole.ids)), [], []
    for check in whole.checks:
        try:
            moved.append(Rewriter(restate).statement(check))
        except NotRestated:
            kept.append(check)
    return [ir.BlockMap(whole.grid, first, tuple(kept)), ir.BlockMap(whole.grid, second, tuple(moved))]  # type: ignore[arg-type]
