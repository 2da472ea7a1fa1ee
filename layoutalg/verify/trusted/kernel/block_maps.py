"""Maps from blocks to tiles.

A kernel that uses its block ids only through tile ids, `u = f(block)`, runs the same blocks as one that is
launched on a grid of tiles, if f takes each tile once. Blocks have no order, so the two are one launch. A map
takes each tile once if it stays among the tiles, is injective, and has as many blocks as there are tiles.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from layoutalg.expr.conditions import TRUE, all_of, at_least, conjuncts, equal, within
from layoutalg.expr.evaluate import Evaluator, exact_dtype
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ZERO, Expr, Substitution, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.rewrite import Rewriter
from layoutalg.text import tuple_text
from layoutalg.verify.trusted.claims import Claim, Point, Variable
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.registry import Stated, program_property

_MOST_BLOCKS_SEARCHED = 2**22


@program_property
def blocks_take_tiles(model: Model) -> Stated:
    program = model.program
    boxes = [*(each.grid for each in program.block_maps[1:]), program.grid]
    claims = [claim for each, box in zip(program.block_maps, boxes) for claim in _one_each(each, box)]
    return f"the blocks take the tiles of {tuple_text(program.grid)}, one each", claims


def _one_each(step: ir.BlockMap, box: Sequence[Size]) -> Iterator[Claim]:
    exist = all_of(at_least(length, 0) for length in (*step.grid, *box))
    counts = [math.prod(map(as_expr, lengths), start=as_expr(1)) for lengths in (step.grid, box)]
    yield Claim("there are as many blocks as tiles", (), TRUE, exist & equal(*counts))
    (ones, one, tile), (others, other, same) = _any_block(step, "a"), _any_block(step, "b")
    for bound in conjuncts(all_of(map(within, tile, box))):  # apart, they are a hundred times easier
        yield Claim("each block takes a tile", (ones,), TRUE, bound)
    is_shared, is_one = all_of(map(equal, tile, same)), all_of(map(equal, one, other))
    yield Claim("no two blocks take one tile", (ones, others), is_shared, is_one)


def _any_block(step: ir.BlockMap, name: str) -> tuple[tuple[Variable, ...], list[Expr], list[Expr]]:
    """Variables that range over the grid, the block that they name, and its tile."""
    axes = [Variable(Symbol.index(f"{name}.{axis}"), as_expr(n)) for axis, n in zip("xyz", step.grid)]
    block = [ZERO if length.constant == 1 else symbol.expr for symbol, length in axes]
    tile = list(map(Substitution(dict(zip(ir.BLOCK, block))), step.ids))
    return tuple(axis for axis in axes if axis.length.constant != 1), block, tile


def tile_ids(program: ir.Program) -> tuple[Expr, ...]:
    """What the program's block ids stand for, in those of the grid that is launched."""
    ids = tuple(axis.expr for axis in ir.BLOCK)
    for step in program.block_maps:
        ids = tuple(map(Substitution(dict(zip(ir.BLOCK, ids))), step.ids))
    return ids


def as_launched(program: ir.Program) -> ir.Program:
    """Its statements on the grid that is launched, without the checks that the maps hold."""
    if not program.block_maps:
        return program
    rewrite = Rewriter(Substitution(dict(zip(ir.BLOCK, tile_ids(program)))))
    body = tuple(map(rewrite.statement, program.body))
    return replace(program, grid=program.launched_grid, body=body, block_maps=())


def every_block(grid: Sequence[int], sizes: Point, ids: Sequence[Expr]) -> Evaluator:
    """For evaluating `ids` in all blocks at once, with x fastest."""
    ranges = {s: (value, value) for s, value in sizes.items()} | {a: (0, n) for a, n in zip(ir.BLOCK, grid)}
    blocks = np.indices(grid[::-1]).reshape(3, -1)[::-1].astype(exact_dtype(ids, ranges))
    return Evaluator({**sizes, **dict(zip(ir.BLOCK, blocks))})


def describe_block(program: ir.Program, point: Point, tile: list[int]) -> str:
    """The launched block that acts as this block of the program's grid, at the sizes of `point`."""
    block = _block_taking(program, point, tile) if program.block_maps else list(tile)
    if block is None:
        return f"the block of tile {tuple_text(tile)}"
    while len(block) > 1 and as_expr(program.launched_grid[len(block) - 1]).constant == 1:
        block.pop()
    return f"block {tuple_text(block) if len(block) > 1 else block[0]}"


def _block_taking(program: ir.Program, point: Point, tile: Sequence[int]) -> list[int] | None:
    sizes, ids = {s: value for s, value in point.items() if not s.has_index}, tile_ids(program)
    grid = [Evaluator(sizes)(as_expr(length)) for length in program.launched_grid]
    if math.prod(grid) > _MOST_BLOCKS_SEARCHED:
        return None
    at = every_block(grid, sizes, ids)
    found = np.flatnonzero(at.holds(all_of(map(equal, ids, tile))))
    return [int(at.values[axis][found[0]]) for axis in ir.BLOCK] if len(found) else None
