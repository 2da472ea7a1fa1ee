"""A 64 x 32 fp16 tile on its way through LDS: written along its rows, read as an MFMA operand."""

import layoutalg as la

# Four waves of 16 rows. In `write` four neighbouring lanes share a row; in `read` they take a row each.
write = la.TileDistributionEncoding((), ((4, 16), (4, 8)), ((1,), (1, 2)), ((0,), (1, 0)), (2,), (1,))
read = la.TileDistributionEncoding((), ((4, 16), (4, 8)), ((1,), (2, 1)), ((0,), (0, 1)), (2,), (1,))

read_window = la.make_tile_window(
    la.make_naive_tensor_view_packed("float16", (64, 32), vector_length=8, address_space="lds"),
    (64, 32),
    (0, 0),
    la.make_static_tile_distribution(read),
)
