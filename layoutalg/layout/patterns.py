"""Newer CK's raked patterns: ready-made distributions of a 2D tile whose rows are contiguous.

>>> e = make_raked_tile_distribution(256, 128, 32, 8, "thread_raked").encoding
>>> e.hs  # rows: 4 warps, 16 lanes, 2 repeats; columns: 4 lanes with a vector of 8 each
((4, 16, 2), (4, 8))
"""

from dataclasses import dataclass

from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding

# How each pattern splits the rows, outermost factor first.
ROW_FACTORS = {
    "thread_raked": ("warp", "lane", "repeat"),
    "warp_raked": ("warp", "repeat", "lane"),
    "block_raked": ("repeat", "warp", "lane"),
}


@dataclass(frozen=True)
class Raking:
    rows: dict[str, int]  # CK's Y0, Y1 and Y2, by role
    columns: tuple[int, int, int]  # CK's X0 (lanes), X1 (the vector) and X2 (what remains)
    has_wave_groups: bool

    def distribution(self, shuffled: bool = False, packed: bool = False) -> TileDistribution:
        rows = {role: n for role, n in self.rows.items() if role != "warp" or not self.has_wave_groups}
        columns = self.columns if self.columns[2] > 1 else self.columns[:2]
        row_major, column_major = (2, 1) if shuffled else (1, 2)
        row = {role: Component(row_major, minor) for minor, role in enumerate(rows)}
        lanes, *own = (Component(column_major, minor) for minor in range(len(columns)))
        ys = [row["repeat"], *(own if packed else own[::-1])]
        hs = [tuple(rows.values()), columns]
        encoding = TileDistributionEncoding.of_components(
            [self.rows["warp"] if self.has_wave_groups else 1],
            hs[::-1] if shuffled else hs,
            [[row.get("warp", Component(0, 0))], [row["lane"], lanes]],
            ys[::-1] if shuffled else ys,
        )
        return make_static_tile_distribution(encoding)


def rake(
    block_size: int, rows: int, columns: int, vector: int, pattern: str, wave_groups: int, wave_size: int
) -> Raking:
    """Split a tile as CK does, and refuse the sizes that CK's assertions refuse."""
    if pattern not in ROW_FACTORS:
        raise LayoutError(f"the pattern must be one of {', '.join(ROW_FACTORS)}, not {pattern!r}")
    if min(block_size, rows, columns, vector, wave_groups, wave_size) < 1:
        raise LayoutError("every size of a raked pattern must be at least 1")

    def share(total: int, parts: int, what: str) -> int:
        if total % parts:
            raise LayoutError(
                f"{pattern} cannot spread a {rows}x{columns} tile over {block_size} threads with vectors of "
                f"{vector}: {what} ({total}) must be a multiple of {parts}"
            )
        return total // parts

    groups = wave_groups if pattern == "thread_raked" else 1  # CK ignores it in the other two
    share(columns, vector, "the number of columns")
    warps = share(block_size, wave_size * groups, "the block size")
    width = min(vector, rows * columns // block_size)
    if width == 0:
        raise LayoutError(f"a {rows}x{columns} tile has fewer elements than its {block_size} threads")
    column_lanes = min(wave_size, columns // width)
    row_lanes = share(wave_size, column_lanes, "the wave size")
    repeats = share(rows, warps * row_lanes, "the number of rows")
    lengths = {"warp": warps, "lane": row_lanes, "repeat": repeats}
    rest = share(columns, column_lanes * width, "the number of columns")
    return Raking(
        {role: lengths[role] for role in ROW_FACTORS[pattern]}, (column_lanes, width, rest), groups > 1
    )


def make_raked_tile_distribution(
    block_size: int,
    rows: int,
    columns: int,
    vector_length: int,
    pattern: str = "thread_raked",
    *,
    wave_groups: int = 1,
    shuffled: bool = False,
    packed: bool = False,
    wave_size: int = 64,
) -> TileDistribution:
    """The distribution of CK's `tile_distribution_encoding_pattern_2d`.

    `shuffled` gives that of the transposed tile. `packed` gives thread_raked's order for types with two
    elements in a byte, which keeps neighbours in memory next to each other in registers.
    """
    if packed and (shuffled or pattern != "thread_raked"):
        raise LayoutError("only thread_raked has a packed form, and it is not shuffled")
    raking = rake(
        as_integer(block_size, "block_size"),
        as_integer(rows, "rows"),
        as_integer(columns, "columns"),
        as_integer(vector_length, "vector_length"),
        pattern,
        as_integer(wave_groups, "wave_groups"),
        as_integer(wave_size, "wave_size"),
    )
    return raking.distribution(shuffled, packed)
