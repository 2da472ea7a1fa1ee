"""A transpose through LDS, in which threads read along rows and write along columns.

Check it with `layoutalg check docs/examples/transpose.py`.
"""

import layoutalg as la

TILE = 32
VECTOR = 4


def _patches(along):
    """256 threads, each with VECTOR neighbours along one dimension of the tile."""
    across, lines = 1 - along, [(4, 8), (TILE // VECTOR, VECTOR)]
    encoding = la.TileDistributionEncoding(
        rs_lengths=(),
        hs_lengthss=lines if along else lines[::-1],
        ps_to_rhss_major=((across + 1,), (across + 1, along + 1)),
        ps_to_rhss_minor=((0,), (1, 0)),
        ys_to_rhs_major=(along + 1,),
        ys_to_rhs_minor=(1,),
    )
    return la.make_static_tile_distribution(encoding)


@la.kernel
def transpose(gpu, src, dst, m, n, barrier=True):
    by_rows, by_columns = _patches(along=1), _patches(along=0)
    tile, origin = (TILE, TILE), (gpu.block_id.x * TILE, gpu.block_id.y * TILE)

    # Both views are indexed (row, column) of the input; the output's strides do the transposing.
    source = la.make_naive_tensor_view(src, (m, n), (n, 1), address_space="global")
    result = la.make_naive_tensor_view(dst, (m, n), (1, m), address_space="global")
    source, result = (la.pad_tensor_view(view, tile, (True, True)) for view in (source, result))
    shared = gpu.lds(TILE * (TILE + 1), src.dtype)
    relay = la.make_naive_tensor_view(shared, tile, (TILE + 1, 1), address_space="lds")

    rows = la.load_tile(la.make_tile_window(source, tile, origin, by_rows))
    la.store_tile(la.make_tile_window(relay, tile, (0, 0)), rows)
    if barrier:
        gpu.block_sync_lds()
    columns = la.load_tile(la.make_tile_window(relay, tile, (0, 0), by_columns))
    la.store_tile(la.make_tile_window(result, tile, origin), columns)


def make_launch(m, n, barrier=True):
    specification = la.Specification(
        (m, n), destination="dst", write=lambda i, j: j * m + i, source="src", read=lambda i, j: i * n + j
    )
    grid = (m + TILE - 1) // TILE, (n + TILE - 1) // TILE
    return transpose.launch(
        "float32", "float32", m, n, barrier, grid=grid, block=256, specification=specification
    )


launch = make_launch(100, 70)
