"""Maps from a block id to a tile of `rows` x `columns`, and kernels that copy by them.

Each takes `gpu`, or else `Plain`, with which it is its own oracle in Python integers.
"""

import layoutalg as la

TILE = 8
M, N = la.symbols("M N")
SQUARE = la.make_static_tile_distribution(
    la.TileDistributionEncoding((), ((TILE,), (TILE, 1)), ((1, 2),), ((0, 0),), (2,), (1,))
)
SINGLE = la.make_static_tile_distribution(
    la.TileDistributionEncoding((64,), ((1,),), ((0,),), ((0,),), (1,), (0,))
)


class Plain:
    min = staticmethod(min)

    @staticmethod
    def select(condition, then, otherwise):
        return then if condition else otherwise


def ceil_div(a, b):
    return (a + b - 1) // b


def row_major(gpu, block, rows, columns):
    return block // columns, block % columns


def one_dimensional(gpu, block, rows, columns):
    """As CK's GemmTile1DPartitioner, and as compilers write a remainder."""
    return block // columns, block - block // columns * columns


def column_major(gpu, block, rows, columns):
    return block % rows, block // rows


def backwards(gpu, block, rows, columns):
    return row_major(gpu, rows * columns - 1 - block, rows, columns)


def mirrored(gpu, block, rows, columns):
    return rows - 1 - block // columns, columns - 1 - block % columns


def snake(gpu, block, rows, columns):
    row, column = row_major(gpu, block, rows, columns)
    return row, gpu.select(row % 2 == 0, column, columns - 1 - column)


def diagonal(gpu, block, rows, columns):
    row, column = row_major(gpu, block, rows, columns)
    return row, (row + column) % columns


def grouped(size, restarts=True, clamps=True):
    """Triton's order. Its older form does not restart the count in each group."""

    def tile(gpu, block, rows, columns):
        first, place = block // (size * columns) * size, block % (size * columns)
        height = gpu.min(rows - first, size) if clamps else size
        return first + (place if restarts else block) % height, place // height

    return tile


def on_chiplets(count, then=row_major, is_even=False):
    """Neighbouring tiles go to one chiplet. With `is_even`, as if the chiplets always got equal shares."""

    def tile(gpu, block, rows, columns):
        chip, turn, blocks = block % count, block // count, rows * columns
        first = chip * (blocks // count) + gpu.min(chip, blocks % count)
        return then(gpu, (chip * ceil_div(blocks, count) if is_even else first) + turn, rows, columns)

    return tile


def spatially_local(groups, height, has_shortcuts=True, slip=0, adapts=True):
    """What CK's GemmSpatiallyLocalTilePartitioner computes. `slip` miscounts the larger groups."""

    def tile(gpu, block, rows, columns):
        size = ceil_div(rows * columns, groups)
        larger = groups - (size * groups - rows * columns) + slip
        turn = block // groups
        group = block - turn * groups
        number = group * size + turn + gpu.select(group <= larger, 0, larger - group)
        row, column = one_dimensional(gpu, number, rows, columns)
        whole = rows // height * height
        tall = gpu.select(row < whole, height, rows - whole) if adapts else height
        place = column + (row - row // height * height) * columns
        across, down = one_dimensional(gpu, place, None, tall)
        general = down + row // height * height, across
        if not has_shortcuts:
            return general
        return tuple(
            gpu.select(rows == 1, one_row, gpu.select(columns == 1, one_column, other))
            for one_row, one_column, other in zip((0, block), (block, 0), general)
        )

    return tile


def takes_each_tile(tile_of, rows, columns):
    try:
        taken = {tile_of(Plain, block, rows, columns) for block in range(rows * columns)}
    except ZeroDivisionError:
        return False
    return taken == {(row, column) for row in range(rows) for column in range(columns)}


@la.kernel
def by_windows(gpu, src, dst, m, n, tile_of):
    origin = [TILE * index for index in tile_of(gpu, gpu.block_id, ceil_div(m, TILE), ceil_div(n, TILE))]

    def window(data, strides):
        view = la.make_naive_tensor_view(data, (m, n), strides, 1, 1, "global")
        padded = la.pad_tensor_view(view, (TILE, TILE), (True, True))
        return la.make_tile_window(padded, (TILE, TILE), origin, SQUARE)

    la.store_tile(window(dst, (1, m)), la.load_tile(window(src, (n, 1))))


@la.kernel
def by_threads(gpu, src, dst, m, n, tile_of):
    """As compiled code has it: polynomials for addresses, and guards for pads."""
    row, column = tile_of(gpu, gpu.block_id, ceil_div(m, TILE), ceil_div(n, TILE))
    i, j = TILE * row + gpu.thread_id // TILE, TILE * column + gpu.thread_id % TILE

    def element(pointer):
        return la.make_tile_window(la.make_naive_tensor_view_packed(pointer, (1,)), (1,), (0,), SINGLE)

    with gpu.when((i < m) & (j < n)):
        la.store_tile(element(dst + j * m + i), la.load_tile(element(src + i * n + j)))


def transposing(tile_of, kernel=by_windows, m=M, n=N, source="float32"):
    specification = la.Specification(
        (m, n), destination="dst", write=lambda i, j: j * m + i, source="src", read=lambda i, j: i * n + j
    )
    grid = ceil_div(m, TILE) * ceil_div(n, TILE)
    return kernel.launch(source, "float32", m, n, tile_of, grid=grid, block=64, specification=specification)


RIGHT = {
    "row major": row_major,
    "one-dimensional": one_dimensional,
    "column major": column_major,
    "backwards": backwards,
    "mirrored": mirrored,
    "snake": snake,
    "diagonal": diagonal,
    "grouped by 8": grouped(8),
    "grouped by 4, older": grouped(4, restarts=False),
    "chiplets": on_chiplets(8),
    "chiplets, then grouped": on_chiplets(8, grouped(4, restarts=False)),
    "spatially local <8, 4>": spatially_local(8, 4),
    "spatially local <8, 4>, one case": spatially_local(8, 4, has_shortcuts=False),
    "spatially local <32, 8>": spatially_local(32, 8),
    "spatially local <3, 5>": spatially_local(3, 5),
    "spatially local <1, 1>": spatially_local(1, 1),
}
WRONG = {
    "even chiplets": on_chiplets(8, is_even=True),
    "grouped, unclamped": grouped(4, clamps=False),
    "spatially local, miscounted": spatially_local(8, 4, slip=1),
    "spatially local, unadapted": spatially_local(8, 4, adapts=False),
    "divided by the rows": lambda gpu, block, rows, columns: row_major(gpu, block, columns, rows),
}
