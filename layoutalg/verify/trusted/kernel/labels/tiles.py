"""Where the accesses lie along the goal's axes, and whether the stores fill the output."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from layoutalg.expr.polynomials import by_index
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import ONE, Expr, as_expr
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer
from layoutalg.verify.trusted.claims import Variable
from layoutalg.verify.trusted.kernel.labels.elements import Elements
from layoutalg.verify.trusted.kernel.labels.goal import Goal, NotFollowed, Origins
from layoutalg.verify.trusted.kernel.model import Model


def read_tiling(model: Model) -> tuple[Goal | None, dict[ir.Access, Origins]]:
    """The goal, and the coordinates of each store to the output and of each load of an operand."""
    program, tiling = model.program, model.program.tiling
    if not program.specifications:
        return None, {}
    if tiling is None or len(program.specifications) > 1 or len(tiling.coordinates) != len(model.accesses):
        raise NotFollowed("the kernel has several outputs, or its tiles were not found")
    goal, coordinates = Goal(program.specifications[0], tiling.merged), {}
    output = goal.spec.destination
    for access, given in zip(model.accesses, tiling.coordinates):
        operand = goal.operands.get(access.buffer.name)
        is_output = access.buffer == output
        if (is_output or operand) and (access.op != "load") != is_output:
            raise NotFollowed(f"{access.buffer.name} is both read and written")
        if is_output or operand:
            known = {*model.symbols, *access.ys, *(symbol for symbol, _ in model.ranges(access))}
            if len(given) != len(goal.axes) or not symbols_in(given) <= known:
                raise NotFollowed("the tiles do not fit the program")
            # A load may have a place along an output's axis that it does not use. Its label then says less.
            of_output = [n < goal.outputs for n in range(len(goal.axes))]
            used = of_output if is_output or not operand else list(map(operand.uses, goal.axes))
            if any(is_used and c is None for c, is_used in zip(given, used)):
                raise NotFollowed("the tiles do not fit the program")
            coordinates[access] = tuple(c if a or b else None for c, a, b in zip(given, used, of_output))
    return goal, coordinates


class Cover(NamedTuple):
    starts: list[Expr]  # of the tiles along each axis
    extents: list[Expr]
    spare: list[Variable]  # the block ids and counters that do not move them


def covered(model: Model, stores: dict[ir.Access, Origins]) -> Cover:
    """The offsets of all stores must fill one box, and its origins step up or down by its size."""
    places, offsets = set(), []
    for store, coordinates in stores.items():
        each = Elements(model.program.block, store.lengths)
        parts = [each.split(c) for c in coordinates if c is not None]
        moved, _ = each.holds(Transfer.at(store, [y.expr for y in store.ys]).takes_effect)
        places.add((store.op, model.loops_around[store], tuple(origin for origin, _ in parts)))
        offsets.append(np.stack([at[moved] for _, at in parts] or [np.zeros(moved.sum(), int)], -1))
    if len(places) != 1 or not (points := np.concatenate(offsets)).size:
        raise NotFollowed("the stores to the output do not make one tile")
    ((op, loops, origins),) = places
    box, distinct = (np.ptp(points, 0) + 1).tolist(), len(np.unique(points, axis=0))
    if distinct != math.prod(box) or (op == "update" and distinct != len(points)):
        raise NotFollowed("the stores to the output do not fill a tile, or updates meet in it")
    spare = {symbol: length for symbol, length in model.ranges_in(loops) if symbol is not ir.THREAD}
    starts = [origin + low for origin, low in zip(origins, points.min(0).tolist())]
    extents = list(map(as_expr, box))
    for axis in range(len(origins)):
        while starts[axis].has_index:
            strides, step = by_index(starts[axis]), extents[axis]
            symbol = next((symbol for symbol in spare if strides.get((symbol,)) in (step, -step)), None)
            if symbol is None:
                raise NotFollowed("the tiles of the output do not lie side by side")
            starts[axis] -= strides[symbol,] * symbol.expr + step * (spare[symbol] - 1) * (
                strides[symbol,] != step
            )
            extents[axis] = step * spare.pop(symbol)
    return Cover(starts, extents, [Variable(symbol, n) for symbol, n in spare.items() if n != ONE])
