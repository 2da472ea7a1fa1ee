"""Random configurations and arguments of the built-in kernels."""

import math
from typing import Any

from layoutalg.expr.sizes import as_integers
from layoutalg.kernels import GridwisePermute, ImageToColumn
from layoutalg.layout.transforms import packed_strides
from layoutalg.strategies.chooser import Chooser


def image_to_column(choose: Chooser, broken: bool) -> tuple[ImageToColumn, Any]:
    def goes_wrong() -> bool:
        return broken and choose.one_in(4)

    rank, channels = choose.integer(1, 3), choose.pick((1, 2, 4, 3, 8))
    thread = (choose.integer(1, 2), choose.pick((1, 2, 4)))
    lanes = choose.pick([(8, 8), (16, 4), (4, 16)] if not goes_wrong() else [(8, 4), (16, 8), (3, 8)])
    warp = (thread[0] * lanes[0], thread[1] * lanes[1])
    block = (warp[0] * choose.integer(1, 2), warp[1] * choose.integer(1, 2) + (warp[1] // 2) * goes_wrong())
    widths = [choose.pick((1, 2, 4)) for _ in ("in", "out")]
    aligned = [width if goes_wrong() else math.gcd(width, channels) for width in widths]
    kernel = ImageToColumn(thread, warp, block, aligned[0], aligned[1], "float32", rank)

    def each(low: int, high: int) -> list[int]:
        return [choose.integer(low, high) for _ in range(rank)]

    filters, dilations = each(1, 3 if rank < 3 else 2), each(1, 2)
    args = kernel.make_packed_kargs(
        G=choose.integer(1, 2),
        N=choose.integer(1, 2),
        C=channels,
        input_spatial_lengths=[(f - 1) * d + n for f, d, n in zip(filters, dilations, each(1, 6 // rank))],
        filter_spatial_lengths=filters,
        conv_filter_strides=each(1, 2),
        conv_filter_dilations=dilations,
        input_left_pads=each(0, 2 if rank < 3 else 1),
        input_right_pads=each(0, 1),
    )
    rows, columns = as_integers(kernel.calculate_mk_dims(args), "M and K")
    gap = choose.pick((0, 4, 1))
    strides = (
        (columns * (rows + gap), 1, rows + gap)
        if goes_wrong()
        else (rows * (columns + gap), columns + gap, 1)
    )
    return kernel, args._replace(gemm_g_m_k_strides=strides)


def permute(choose: Chooser, broken: bool) -> tuple[GridwisePermute, Any]:
    def goes_wrong() -> bool:
        return broken and choose.one_in(4)

    cluster = (choose.integer(1, 2), choose.pick((2, 4)), choose.pick((2, 4)))
    side, width = choose.pick((8, 16, 24)), choose.integer(1, 2)
    kernel = GridwisePermute(
        block_size=64,
        n_per_block=cluster[0] * choose.integer(1, 2),
        h_per_block=side // 2 if goes_wrong() else side,
        w_per_block=side,
        in_block_lds_extra_w=choose.integer(0, 3),
        thread_cluster_lengths=cluster,
        thread_cluster_arrange_order=choose.shuffled(range(3)),
        src_scalar_per_vector=width,
        dst_scalar_per_vector=choose.pick((2, 4)) if goes_wrong() else 1,
        dtype="float32",
    )
    lengths = [choose.integer(1, 3) for _ in range(choose.integer(1, 2))]
    lengths += [choose.integer(1, 20), choose.integer(1, 10) * width + goes_wrong()]
    swapped = [*lengths[:-2], lengths[-1], lengths[-2] + goes_wrong()]
    in_strides = packed_strides([*lengths[:-1], lengths[-1] + choose.pick((0, 2))])
    out_strides = packed_strides(
        [*swapped[:-1], max(1, swapped[-1] + choose.pick((0, 1)) - 2 * goes_wrong())]
    )
    return kernel, kernel.make_argument(lengths, in_strides, swapped, out_strides)
