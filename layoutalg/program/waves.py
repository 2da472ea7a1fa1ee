"""What the lanes of a wave do together: shuffles, reductions and matrix instructions."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import TRUE, Condition, all_of, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Expr, Operation, as_expr
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, make_reduce_tile_distribution_encoding
from layoutalg.layout.transforms import Merge, Unmerge
from layoutalg.program import ir
from layoutalg.program.recorder import Recorder, WrongTarget, require_recorder, user_place
from layoutalg.program.registers import own_ys, picked
from layoutalg.program.tile import Tile, combined, require_same_distribution, typed
from layoutalg.program.transfers import load_tile, store_tile
from layoutalg.program.view import Pointer, make_naive_tensor_view_packed
from layoutalg.program.window import make_tile_window
from layoutalg.targets.matrix import instruction as find_instruction

_REDUCTIONS: dict[str, ir.Operator] = {"sum": "add", "max": "maximum", "min": "minimum"}


def _require_whole_waves(recorder: Recorder) -> None:
    """What a lane gets from one that is switched off is not defined."""

    def is_uniform(test: Condition) -> bool:
        if test.symbols == {ir.THREAD} and not any(getattr(a, "operator", "") == "@" for a in test.atoms):
            values = [Evaluator({ir.THREAD: thread}).holds(test) for thread in range(recorder.block)]
            return all(value == values[n - n % recorder.wave_size] for n, value in enumerate(values))
        waves = [a for a in test.atoms if isinstance(a, Operation) and a.operator == "//"]
        whole = [a for a in waves if a.left.atom is ir.THREAD and not (a.right % recorder.wave_size).terms]
        return ir.THREAD not in test.substitute({a: ir.BLOCK[0].expr + n for n, a in enumerate(whole)}).atoms

    if not all(map(is_uniform, recorder.guard.literals())):
        raise LayoutError(
            f"{user_place()}: lanes exchange values here, but a gpu.when may leave some of them out"
        )


def shuffled(recorder: Recorder, tile: Tile, lane: Expr) -> Tile:
    require_type(tile, Tile, "the tile")
    _require_whole_waves(recorder)
    return Tile(
        tile.distribution,
        tile.dtype,
        recorder.add(ir.Shuffle(tile.y_lengths, tile.content, lane, user_place())),
    )


def _named(recorder: Recorder, tile: Tile) -> Tile:
    return Tile(tile.distribution, tile.dtype, recorder.named(tile.content, tile.y_lengths, user_place()))


def _reduced(t: TileDistribution, dims: Sequence[int]) -> tuple[TileDistribution, list[int]]:
    """The distribution that is left, and the Y dimensions that it keeps. It always has an X and a Y."""
    e = make_reduce_tile_distribution_encoding(t.encoding, dims)
    kept = [y for y, component in enumerate(t.encoding.ys) if component.major - 1 not in dims]
    if not kept:
        first, *others = e.hs or ((),)
        e = e.of_components(e.rs, [(*first, 1), *others], e.ps, [Component(1, len(first))])
    return TileDistribution(e)._with_build(t.build), kept


def broadcast_tile(reduced: Tile, like: Tile, dims: Sequence[int]) -> Tile:
    """What `block_tile_reduce(like, dims)` gave, repeated along `dims` so that it combines with `like`."""
    require_type(like, Tile, "the tile to match")
    distribution, kept = _reduced(like.distribution, size.as_integers(dims, "dims"))
    require_same_distribution(reduced, distribution, "that reduction")
    ys = own_ys(like.distribution)
    return picked(reduced, [ys[y] for y in kept] or [ZERO], like.distribution)


def block_tile_reduce(tile: Tile, dims: Sequence[int], op: str = "sum", lds: Any = None) -> Tile:
    """The "sum", "max" or "min" along some X dimensions: in each thread, across lanes, then across waves.

    The last step takes two barriers, and `lds`: room for one result tile for each wave along `dims`.
    """
    recorder, dims = require_recorder("block_tile_reduce"), size.as_integers(dims, "dims")
    if not isinstance(op, str) or op not in _REDUCTIONS:
        raise LayoutError(
            f"{user_place()}: the reduction must be one of {', '.join(_REDUCTIONS)}, not {op!r}"
        )
    typed(tile)
    e, join = tile.distribution.encoding, functools.partial(combined, _REDUCTIONS[op])
    distribution, kept = _reduced(tile.distribution, dims)
    if len(e.ps) not in (1, 2) or e.p_lengths[-1] != recorder.wave_size:
        raise WrongTarget(
            f"{user_place()}: P must be (lane) or (warp, lane), with {recorder.wave_size} lanes"
        )

    tile, ys = _named(recorder, tile), dict(zip(kept, own_ys(distribution)))
    choices = [[ys[y]] if y in ys else map(as_expr, range(n)) for y, n in enumerate(tile.y_lengths)]
    total = functools.reduce(join, (picked(tile, each, distribution) for each in itertools.product(*choices)))
    stride = 1
    for component in reversed(e.ps[-1]):
        length = int(e.length_of(component))  # type: ignore[arg-type]
        for bit in range(length.bit_length() - 1 if component.major - 1 in dims else 0):
            total = _named(recorder, total)
            total = join(total, shuffled(recorder, total, ir.THREAD.expr ^ (stride << bit)))
        stride *= length
    across = [c for p in e.ps[:-1] for c in p if c.major - 1 in dims and e.length_of(c) != 1]
    return _across_waves(recorder, tile.distribution, total, across, dims, join, lds) if across else total


def _across_waves(
    recorder: Recorder,
    t: TileDistribution,
    part: Tile,
    across: list[Component],
    dims: Any,
    join: Any,
    lds: Any,
) -> Tile:
    e, lengths = t.encoding, size.as_integers(part.get_lengths(), "the tile's lengths")
    counts = size.as_integers([e.length_of(c) for c in across], "the lengths of the waves")
    if not isinstance(lds, Pointer) or lds.dtype != part.dtype:
        room = math.prod(counts) * math.prod(lengths)
        raise LayoutError(
            f'{user_place()}: this reduction crosses waves; pass lds=gpu.lds({room}, "{part.dtype}")'
        )
    digits: dict[Component, Any] = {}
    for p, index in zip(e.ps, size.as_sizes(t.get_partition_index(ir.THREAD.expr, recorder.wave_size), "P")):
        digits.update(zip(p, Merge([e.length_of(c) for c in p]).lower((as_expr(index),))))  # type: ignore[arg-type]

    def window(number: Any) -> Any:
        view = make_naive_tensor_view_packed(lds + number * math.prod(lengths), lengths, 1, "lds")
        return make_tile_window(view, lengths, (0,) * len(lengths), part.distribution)

    copies = [c for c in digits if c not in across and (c.major == 0 or c.major - 1 in dims)]
    with recorder.when(all_of(equal(digits[c], 0) for c in copies)):
        store_tile(window(Unmerge(counts).lower(tuple(digits[c] for c in across))[0]), part)
    recorder.add(ir.Barrier(TRUE, user_place()))
    total: Tile = functools.reduce(join, (load_tile(window(n)) for n in range(math.prod(counts))))
    recorder.add(ir.Barrier(TRUE, user_place()))
    return total


def block_gemm(c: Tile, a: Tile, b: Tile, instruction: str) -> None:
    """`c += a b`, by a matrix instruction such as "v_mfma_f32_32x32x8_f16". `b` is N x K, as in CK.

    As CK does, it takes each thread's registers in order: [m][k][slot], [n][k][slot] and [m][n][slot].
    A distribution that does not match the instruction gives the wrong numbers that the device would give.
    """
    recorder, place = require_recorder("block_gemm"), user_place()
    try:
        mfma, tiles = find_instruction(recorder.target, instruction), (a, b, c)
    except LayoutError as error:
        raise WrongTarget(f"{place}: {error}") from None
    given, wanted = tuple(map(typed, tiles)), (mfma.a_dtype, mfma.b_dtype, mfma.d_dtype)
    if given != wanted:  # what fp8 means depends on the target
        raise WrongTarget(
            f"{place}: {mfma.name} takes a, b and c of {', '.join(wanted)}, not {', '.join(given)}"
        )
    slots = [mfma.elements(operand).shape[1] for operand in "abd"]
    held = [math.prod(tile.y_lengths) for tile in tiles]
    mk, nk, mn = (count // each for count, each in zip(held, slots))
    m = max(math.isqrt(mk * mn // max(nk, 1)), 1)
    n, k = mn // m, mk // m
    if [m * k * slots[0], n * k * slots[1], m * n * slots[2]] != held:
        raise LayoutError(
            f"{place}: a thread holds {held} elements of a, b and c, which are not m*k, n*k and m*n times "
            f"the {slots} that {mfma.name} takes"
        )
    _require_whole_waves(recorder)
    x, y, z = (recorder.add(ir.Assign(tile.y_lengths, tile.content, place)).source for tile in tiles)
    product = recorder.add(ir.MatrixMultiply(mfma.name, (m, n, k), x, y, z, place))
    c.assign(Tile(c.distribution, c.dtype, product))
