"""The result of attention's first GEMM, and the left operand of its second, for four waves."""

import layoutalg as la


def tile(blocks_of_32_columns):
    return la.TileDistributionEncoding(
        rs_lengths=(),
        hs_lengthss=((1, 4, 32), (blocks_of_32_columns, 2, 2, 8)),
        ps_to_rhss_major=((1,), (2, 1)),
        ps_to_rhss_minor=((1,), (2, 2)),
        ys_to_rhs_major=(1, 2, 2, 2),
        ys_to_rhs_minor=(0, 0, 1, 3),
    )


scores, operand = tile(4), tile(1)
