"""ck_tile's ImageToColumn, for one, two or three spatial dimensions.

>>> k = ImageToColumn()
>>> args = k.make_packed_kargs(N=8, C=64, input_spatial_lengths=(56, 56), filter_spatial_lengths=(3, 3))
>>> print(*k.calculate_mk_dims(args), k.block_size(), k.is_supported_argument(args))
23328 576 256 True
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from layoutalg import api as la
from layoutalg.expr.conditions import Condition, all_of, equal
from layoutalg.expr.sizes import as_sequence, as_sizes, ceil_div, public_condition
from layoutalg.kernels.arguments import argument, arguments, dot, exprs, parameter, parameters, per_dimension
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.transforms import packed_strides
from layoutalg.program.dtypes import dtype_name

_SPATIAL_NAMES = "dhw"
_FILTER_NAMES = "zyx"


class Kargs(NamedTuple):
    G: Any
    N: Any
    C: Any
    input_spatial_lengths: tuple[Any, ...]
    filter_spatial_lengths: tuple[Any, ...]
    output_spatial_lengths: tuple[Any, ...]
    image_g_n_c_wis_strides: tuple[Any, ...]
    gemm_g_m_k_strides: tuple[Any, ...]
    conv_filter_strides: tuple[Any, ...]
    conv_filter_dilations: tuple[Any, ...]
    input_left_pads: tuple[Any, ...]
    input_right_pads: tuple[Any, ...]


@dataclass(frozen=True)
class ImageToColumn:
    """Copies each filter window of an image into a row of an M x K matrix. Tiles are (M, K)."""

    thread_tile: Sequence[int] = (8, 8)
    warp_tile: Sequence[int] = (64, 64)
    block_tile: Sequence[int] = (128, 128)
    alignment_in: int = 8
    alignment_out: int = 8
    dtype: Any = "float16"
    ndim_spatial: int = 2
    out_dtype: Any = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "dtype": dtype_name(self.dtype),
            "out_dtype": dtype_name(self.dtype if self.out_dtype is None else self.out_dtype),
        }
        for name in ("thread_tile", "warp_tile", "block_tile"):
            checked[name] = parameters(getattr(self, name), name, 2)
        for name in ("alignment_in", "alignment_out", "ndim_spatial"):
            checked[name] = parameter(getattr(self, name), name)
        vars(self).update(checked)
        if self.ndim_spatial > len(_SPATIAL_NAMES):
            raise la.LayoutError(f"ndim_spatial must be 1, 2 or 3, not {self.ndim_spatial}")
        if 0 in (*self._warps, *self._lanes):
            raise la.LayoutError(
                f"the thread tile {self.thread_tile} must fit in the warp tile {self.warp_tile}, and that in "
                f"the block tile {self.block_tile}"
            )

    @property
    def _warps(self) -> list[int]:
        return [block // warp for block, warp in zip(self.block_tile, self.warp_tile)]

    @property
    def _lanes(self) -> list[int]:
        return [warp // thread for warp, thread in zip(self.warp_tile, self.thread_tile)]

    def make_kargs(
        self,
        G: Any,
        N: Any,
        C: Any,
        input_spatial_lengths: Sequence[Any],
        filter_spatial_lengths: Sequence[Any],
        output_spatial_lengths: Sequence[Any],
        image_g_n_c_wis_strides: Sequence[Any],
        gemm_g_m_k_strides: Sequence[Any],
        conv_filter_strides: Sequence[Any],
        conv_filter_dilations: Sequence[Any],
        input_left_pads: Sequence[Any],
        input_right_pads: Sequence[Any],
    ) -> Kargs:
        """The arguments of CK's MakeKargs, without the two pointers."""
        rank = self.ndim_spatial
        return Kargs(
            argument(G, "G", 0),
            argument(N, "N", 0),
            argument(C, "C", 0),
            arguments(input_spatial_lengths, "input_spatial_lengths", rank, 0),
            arguments(filter_spatial_lengths, "filter_spatial_lengths", rank, 0),
            arguments(output_spatial_lengths, "output_spatial_lengths", rank, 0),
            arguments(image_g_n_c_wis_strides, "image_g_n_c_wis_strides", rank + 3),
            arguments(gemm_g_m_k_strides, "gemm_g_m_k_strides", 3),
            arguments(conv_filter_strides, "conv_filter_strides", rank),
            arguments(conv_filter_dilations, "conv_filter_dilations", rank),
            arguments(input_left_pads, "input_left_pads", rank),
            arguments(input_right_pads, "input_right_pads", rank),
        )

    def make_packed_kargs(
        self,
        *,
        G: Any = 1,
        N: Any,
        C: Any,
        input_spatial_lengths: Sequence[Any],
        filter_spatial_lengths: Any,
        conv_filter_strides: Any = 1,
        conv_filter_dilations: Any = 1,
        input_left_pads: Any = 0,
        input_right_pads: Any = None,
    ) -> Kargs:
        """Arguments for a row-major (N, *spatial, G, C) image and (G, M, K) matrix, with the output lengths
        that the convolution gives. One value serves every spatial dimension; right pads default to left.
        """

        def spatial(values: Any, what: str, least: int) -> list[Any]:
            return exprs(per_dimension(values, what, self.ndim_spatial, least))

        g, n, c = exprs([argument(G, "G", 0), argument(N, "N", 0), argument(C, "C", 0)])
        inputs = spatial(input_spatial_lengths, "input_spatial_lengths", 0)
        filters = spatial(filter_spatial_lengths, "filter_spatial_lengths", 1)
        strides = spatial(conv_filter_strides, "conv_filter_strides", 1)
        dilations = spatial(conv_filter_dilations, "conv_filter_dilations", 1)
        lefts = spatial(input_left_pads, "input_left_pads", 0)
        rights = lefts if input_right_pads is None else spatial(input_right_pads, "input_right_pads", 0)
        outputs = []
        for dim in range(self.ndim_spatial):
            padded, reach = inputs[dim] + lefts[dim] + rights[dim], (filters[dim] - 1) * dilations[dim] + 1
            if ((padded - reach).constant or 0) < 0:
                raise la.LayoutError(
                    f"the filter spans {reach} elements of spatial dimension {dim}, but the padded image has "
                    f"only {padded}; use a smaller filter or dilation, or more padding"
                )
            outputs.append((padded - reach) // strides[dim] + 1)
        n_stride, *spatial_strides, g_stride, c_stride = packed_strides((n, *inputs, g, c))
        image_strides = (g_stride, n_stride, c_stride, *spatial_strides)
        gemm_strides = packed_strides((g, n * math.prod(outputs), c * math.prod(filters)))
        return self.make_kargs(
            g, n, c, inputs, filters, outputs, image_strides, gemm_strides, strides, dilations, lefts, rights
        )

    def _checked(self, args: Kargs) -> Kargs:
        require_type(args, Kargs, "the arguments (from make_kargs)")
        as_sequence(args.input_spatial_lengths, "input_spatial_lengths", self.ndim_spatial)
        return args

    def grid_size(self, gemm_m: Any, gemm_k: Any, batch: Any) -> tuple[Any, ...]:
        m, k, groups = as_sizes((gemm_m, gemm_k, batch), "the grid's arguments")
        return arguments(
            (ceil_div(m, self.block_tile[0]), ceil_div(k, self.block_tile[1]), groups), "grid", 3
        )

    def block_size(self, wave_size: int = 64) -> int:
        return parameter(wave_size, "wave_size") * math.prod(self._warps)

    def calculate_mk_dims(self, args: Kargs) -> tuple[Any, Any]:
        args = self._checked(args)
        return args.N * math.prod(args.output_spatial_lengths), args.C * math.prod(
            args.filter_spatial_lengths
        )

    def make_image_mk_desc(self, args: Kargs) -> la.TensorDescriptor:
        """One group's image, seen as the M x K matrix."""
        a, rank = self._checked(args), self.ndim_spatial
        _, n_stride, c_stride, *spatial_strides = a.image_g_n_c_wis_strides
        axes, taps = _SPATIAL_NAMES[-rank:], _FILTER_NAMES[-rank:]
        image = la.make_naive_tensor_descriptor(
            (a.N, *a.input_spatial_lengths, a.C), (n_stride, *spatial_strides, c_stride), self.alignment_in, 1
        ).named("n", *axes, "c")

        batch, channels = la.make_pass_through_transform(a.N), la.make_pass_through_transform(a.C)
        each = [(dim,) for dim in range(rank + 2)]
        pads = map(la.make_pad_transform, a.input_spatial_lengths, a.input_left_pads, a.input_right_pads)
        padded = la.transform_tensor_descriptor(image, [batch, *pads, channels], each, each)
        padded = padded.named("n", *(f"{axis}_padded" for axis in axes), "c")

        slides = map(
            la.make_embed_transform,
            zip(a.filter_spatial_lengths, a.output_spatial_lengths),
            zip(a.conv_filter_dilations, a.conv_filter_strides),
        )
        tap_dims, output_dims = range(1, 2 * rank, 2), range(2, 2 * rank + 1, 2)
        upper = [(0,), *zip(tap_dims, output_dims), (2 * rank + 1,)]
        windows = la.transform_tensor_descriptor(padded, [batch, *slides, channels], each, upper)
        windows = windows.named("n", *(name for t, x in zip(taps, axes) for name in (t, f"{x}o")), "c")

        rows = la.make_merge_transform((a.N, *a.output_spatial_lengths))
        columns = la.make_merge_transform((*a.filter_spatial_lengths, a.C))
        lower = [(0, *output_dims), (*tap_dims, 2 * rank + 1)]
        return la.transform_tensor_descriptor(windows, [rows, columns], lower, [(0,), (1,)]).named("M", "K")

    def make_block_tile_distribution(self) -> la.TileDistribution:
        """Warps tile the block, lanes tile a warp, and each thread holds one patch."""
        factors = list(zip(self._warps, self._lanes, self.thread_tile))
        encoding = la.TileDistributionEncoding(
            (1,), factors, ((1, 2), (1, 2)), ((0, 0), (1, 1)), (1, 2), (2, 2)
        )
        return la.make_static_tile_distribution(encoding)

    def conv_tensor_rearrange(self, gpu: la.Gpu, src: Any, dst: Any, args: Kargs) -> None:
        """The kernel's body. Only K is padded: rows past M are left to the range check."""
        m_block, k_block, group = gpu.block_id
        group_stride, *matrix_strides = args.gemm_g_m_k_strides
        matrix = la.make_naive_tensor_descriptor(
            self.calculate_mk_dims(args), matrix_strides, self.alignment_out, 1
        )
        image = la.make_tensor_view(
            src + group * args.image_g_n_c_wis_strides[0], self.make_image_mk_desc(args), "global"
        )
        gemm = la.make_tensor_view(dst + group * group_stride, matrix.named("M", "K"), "global")

        distribution = self.make_block_tile_distribution()

        def window(view: la.TensorView) -> la.TileWindow:
            padded = la.pad_tensor_view(view, self.block_tile, (False, True))
            origin = m_block * self.block_tile[0], k_block * self.block_tile[1]
            return la.make_tile_window(padded, self.block_tile, origin, distribution)

        tile = la.load_tile(window(image))
        la.store_tile(window(gemm), tile)

    def specification(self, args: Kargs) -> la.Specification:
        """The plain operation, over (g, n, *output position, *filter tap, c)."""
        a, rank = self._checked(args), self.ndim_spatial
        rows, columns = exprs((a.N, *a.output_spatial_lengths)), exprs((*a.filter_spatial_lengths, a.C))

        def pixel(index: Sequence[Any]) -> list[Any]:
            outputs, taps = index[2 : 2 + rank], index[2 + rank : -1]
            steps = zip(outputs, a.conv_filter_strides, taps, a.conv_filter_dilations, a.input_left_pads)
            return [output * stride + tap * dilation - pad for output, stride, tap, dilation, pad in steps]

        def write(*index: Any) -> Any:
            m, k = (
                dot(index[1 : 2 + rank], packed_strides(rows)),
                dot(index[2 + rank :], packed_strides(columns)),
            )
            return dot((index[0], m, k), a.gemm_g_m_k_strides)

        def read(*index: Any) -> Any:
            return dot((index[0], index[1], index[-1], *pixel(index)), a.image_g_n_c_wis_strides)

        def inside(*index: Any) -> Any:
            sides = zip(pixel(index), a.input_spatial_lengths)
            return functools.reduce(operator.and_, ((at >= 0) & (at < n) for at, n in sides))

        lengths = (a.G, *rows, *columns)
        return la.Specification(
            lengths, destination="dst", write=write, source="src", read=read, where=inside
        )

    def _host_check(self, args: Kargs) -> Condition:
        a = self._checked(args)
        c, c_stride, w_stride = exprs((a.C, a.image_g_n_c_wis_strides[2], a.image_g_n_c_wis_strides[-1]))
        along_w = (a.filter_spatial_lengths, a.conv_filter_strides, a.conv_filter_dilations)
        x, stride, dilation, left, right = exprs(
            [values[-1] for values in (*along_w, a.input_left_pads, a.input_right_pads)]
        )
        is_padded = ~equal(left, 0) | ~equal(right, 0)
        splits_at_pixels = ~equal(w_stride, c) | (dilation > 1) | (is_padded & (stride > 1))
        width = self.alignment_in
        return all_of(
            [
                equal(c_stride, 1) | (width == 1),
                *(equal(pixels * c % width, 0) for pixels in (x, left, right)),
                ~splits_at_pixels | equal(c % width, 0),
            ]
        )

    def is_supported_argument(self, args: Kargs) -> Any:
        """The host check of CK after 2024, which accepts some unsafe shapes. A condition if symbolic."""
        return public_condition(self._host_check(args))

    def launch(self, args: Kargs) -> la.Launch:
        """A launch with the buffers `src` and `dst`. Like CK, it checks nothing."""
        args = self.make_kargs(*self._checked(args))
        launch = la.kernel(self.conv_tensor_rearrange, name="image_to_column").launch(
            self.dtype,
            self.out_dtype,
            args,
            grid=self.grid_size(*self.calculate_mk_dims(args), args.G),
            block=self.block_size,
            specification=self.specification(args),
            host_check=self._host_check(args),
        )
        # A filter that outgrows the padded image is no convolution, so even an audit leaves it out.
        lengths = [n for n in exprs(args.output_spatial_lengths) if n.constant is None]
        return launch.assuming(*(n >= 0 for n in lengths)) if lengths else launch
