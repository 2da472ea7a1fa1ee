"""Layouts and kernels of any length."""

import layoutalg as la
from tests.support.copies import copying
from tests.support.layouts import packed, under
from tests.support.windows import distribution

ROWS = distribution((), ((16,), (4, 2)), ((1, 2),), ((0, 0),), (2,), (1,))
COLUMNS = distribution((), ((8, 2), (8,)), ((1, 2),), ((0, 0),), (1,), (1,))
TILE = 128


def pads(count, length, left=1, right=1):
    d = packed((length,))
    for _ in range(count):
        d = under(d, la.make_pad_transform(d.lengths[0], left, right))
    return d


@la.kernel
def unrolled(gpu, src, dst, rounds, fault):
    """Each round passes a tile through LDS, written by rows and read by columns."""

    def window(data, space, t):
        view = la.make_naive_tensor_view_packed(data, (16, 8), address_space=space)
        return la.make_tile_window(view, (16, 8), (0, 0), t)

    shared = gpu.lds(TILE, "float32")
    for number in range(rounds):
        wrong = fault if number == rounds - 2 else None
        start = TILE * (rounds * gpu.block_id + number)
        tile = la.load_tile(window(src + start - TILE * (wrong == "source"), "global", ROWS))
        if wrong != "no store":
            la.store_tile(window(shared, "lds", ROWS), tile)
        if wrong != "first barrier":
            gpu.block_sync_lds()
        tile = la.load_tile(window(shared, "lds", COLUMNS))
        la.store_tile(window(dst + start + TILE * (wrong == "destination"), "global", COLUMNS), tile)
        if wrong != "second barrier":
            gpu.block_sync_lds()


def rounds(count, blocks=1, fault=None, is_specified=True):
    copy = copying(TILE * count * blocks)
    return unrolled.launch(
        "float32", "float32", count, fault, grid=blocks, block=64, specification=copy if is_specified else ()
    )
