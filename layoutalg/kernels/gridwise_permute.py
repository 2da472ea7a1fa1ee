"""Old CK's GridwisePermute, as DevicePermuteImpl launches it: it swaps the last two dimensions.

>>> k = GridwisePermute()
>>> args = k.make_argument((4, 40, 64), (2560, 64, 1), (4, 64, 40), (2560, 40, 1))
>>> grid = k.make_default_block_2_tile_map(args.in_grid_desc).calculate_grid_size()
>>> print(grid, k.get_shared_memory_number_of_byte(), k.is_supported_argument(args))
16 2234 True
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from layoutalg import api as la
from layoutalg.expr.conditions import Condition, all_of, equal
from layoutalg.expr.sizes import as_sizes, ceil_div, public, public_condition
from layoutalg.kernels.arguments import arguments, dot, exprs, parameter, parameters
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.transform import public_index
from layoutalg.program.dtypes import bits_of, dtype_name

_EACH = ((0,), (1,), (2,))


class Argument(NamedTuple):
    in_lengths: tuple[Any, ...]
    in_strides: tuple[Any, ...]
    out_lengths: tuple[Any, ...]
    out_strides: tuple[Any, ...]
    in_grid_desc: la.TensorDescriptor  # (N, H, W), merged and padded
    out_grid_desc: la.TensorDescriptor  # (N, W, H), padded by the same three tile lengths in the same order


@dataclass(frozen=True)
class Block2TileMap:
    """Numbers the tiles row-major. An id past the last one wraps round."""

    tile_counts: tuple[Any, ...]

    def calculate_grid_size(self, desc: la.TensorDescriptor | None = None) -> Any:
        """CK passes the descriptor again here; the map already knows it."""
        return public(math.prod(self.tile_counts))

    def calculate_bottom_index(self, idx_top: Sequence[Any]) -> tuple[Any, ...]:
        (block_id,) = exprs(as_sizes(idx_top, "the block index", 1))
        tiles = la.make_merge_transform(self.tile_counts)
        index = tiles.lower((block_id % math.prod(self.tile_counts),))
        return public_index(as_sizes(index, "the tile index"))


@dataclass(frozen=True)
class GridwisePermute:
    """Vector dimensions count in the full rank, or from its end if negative."""

    block_size: int = 256
    n_per_block: int = 1
    h_per_block: int = 32
    w_per_block: int = 32
    in_block_lds_extra_w: int = 3
    thread_cluster_lengths: Sequence[int] = (1, 32, 8)
    thread_cluster_arrange_order: Sequence[int] = (0, 1, 2)
    src_vector_dim: int = -1
    dst_vector_dim: int = -2
    src_scalar_per_vector: int = 2
    dst_scalar_per_vector: int = 1
    dtype: Any = "float16"
    elementwise_op: Callable[..., Any] | None = None
    out_dtype: Any = None

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "dtype": dtype_name(self.dtype),
            "out_dtype": dtype_name(self.dtype if self.out_dtype is None else self.out_dtype),
            "in_block_lds_extra_w": parameter(self.in_block_lds_extra_w, "in_block_lds_extra_w", 0),
        }
        for name, least in (("thread_cluster_lengths", 1), ("thread_cluster_arrange_order", 0)):
            checked[name] = parameters(getattr(self, name), name, 3, least)
        for name in ("block_size", "n_per_block", "h_per_block", "w_per_block"):
            checked[name] = parameter(getattr(self, name), name)
        for side in ("src", "dst"):
            for name, least in ((f"{side}_vector_dim", -2), (f"{side}_scalar_per_vector", 1)):
                checked[name] = parameter(getattr(self, name), name, least)
        vars(self).update(checked)
        self._refuse_what_does_not_compile()

    def _refuse_what_does_not_compile(self) -> None:
        cluster, order = self.thread_cluster_lengths, self.thread_cluster_arrange_order
        if sorted(order) != [0, 1, 2]:
            raise la.LayoutError(
                f"thread_cluster_arrange_order must be a permutation of 0, 1, 2, not {order}"
            )
        if any(tile % threads for tile, threads in zip(self._tile, cluster)):
            raise la.LayoutError(
                f"thread_cluster_lengths {cluster} must divide the block's tile {self._tile}"
            )
        if math.prod(cluster) > self.block_size:
            raise la.LayoutError(
                f"thread_cluster_lengths {cluster} need {math.prod(cluster)} threads, but block_size is "
                f"{self.block_size}"
            )
        if not (self.elementwise_op is None or callable(self.elementwise_op)):
            raise la.LayoutError(f"elementwise_op must be a function on arrays, not {self.elementwise_op!r}")

    @property
    def _tile(self) -> tuple[int, int, int]:
        return self.n_per_block, self.h_per_block, self.w_per_block

    def _vector_dims(self, rank: int) -> tuple[int, int]:
        """SrcVectorDim and DstVectorDim, each as -1 or -2."""
        src, dst = (dim if dim < 0 else dim - rank for dim in (self.src_vector_dim, self.dst_vector_dim))
        if {src, dst} != {-1, -2}:
            raise la.LayoutError(
                f"at rank {rank}, src_vector_dim and dst_vector_dim must be {rank - 1} and {rank - 2} in "
                f"either order, not {self.src_vector_dim} and {self.dst_vector_dim}"
            )
        return src, dst

    def make_argument(
        self,
        in_lengths: Sequence[Any],
        in_strides: Sequence[Any],
        out_lengths: Sequence[Any],
        out_strides: Sequence[Any],
    ) -> Argument:
        in_lengths = arguments(in_lengths, "in_lengths", None, 0)
        if (rank := len(in_lengths)) < 3:
            raise la.LayoutError(f"in_lengths must have at least 3 entries, not {rank}; add a leading 1")
        self._vector_dims(rank)
        in_strides = arguments(in_strides, "in_strides", rank)
        out_lengths = arguments(out_lengths, "out_lengths", rank, 0)
        out_strides = arguments(out_strides, "out_strides", rank)
        in_desc = self._grid_desc(in_lengths, in_strides, "hw")
        return Argument(
            in_lengths,
            in_strides,
            out_lengths,
            out_strides,
            in_desc,
            self._grid_desc(out_lengths, out_strides, "wh"),
        )

    def _checked(self, args: Argument) -> Argument:
        require_type(args, Argument, "the arguments (from make_argument)")
        return self.make_argument(*args[:4])

    def _grid_desc(
        self, lengths: Sequence[Any], strides: Sequence[Any], last_names: str
    ) -> la.TensorDescriptor:
        leading = [f"n{dim}" for dim in range(len(lengths) - 2)]
        strided = la.make_naive_tensor_descriptor(lengths, strides).named(*leading, *last_names)
        merged = self.get_merged_desc(strided).named("n", *last_names)
        view = la.pad_tensor_view(la.make_tensor_view(self.dtype, merged), self._tile, (True, True, True))
        return view.get_tensor_descriptor().named("N", *last_names.upper())

    def get_merged_desc(self, desc: la.TensorDescriptor) -> la.TensorDescriptor:
        """The descriptor with all but its last two dimensions merged into one."""
        *leading, h, w = _lengths_of(desc)
        transforms = [la.make_merge_transform(tuple(leading)), *map(la.make_pass_through_transform, (h, w))]
        lower = [range(len(leading)), (len(leading),), (len(leading) + 1,)]
        return la.transform_tensor_descriptor(desc, transforms, lower, _EACH)

    def get_in_block_desc(self) -> la.TensorDescriptor:
        """The tile in LDS, each row followed by `in_block_lds_extra_w` unused elements."""
        row = self.w_per_block + self.in_block_lds_extra_w
        return la.make_naive_tensor_descriptor(self._tile, (self.h_per_block * row, row, 1)).named(
            "n", "h", "w"
        )

    def get_shared_memory_number_of_byte(self) -> int:
        return int(ceil_div(self.get_in_block_desc().get_element_space_size() * bits_of(self.dtype), 8))

    def make_default_block_2_tile_map(self, desc: la.TensorDescriptor) -> Block2TileMap:
        return Block2TileMap(tuple(map(ceil_div, _lengths_of(desc)[-3:], self._tile)))

    def check_validity(self, in_desc: la.TensorDescriptor, out_desc: la.TensorDescriptor) -> Any:
        """Whether the output's lengths are the input's with the last two swapped. A condition if symbolic."""
        return public_condition(_is_transpose(_lengths_of(in_desc), _lengths_of(out_desc)))

    def _host_check(self, args: Argument) -> Condition:
        in_lengths, in_strides, out_lengths, out_strides = map(exprs, args[:4])
        src, dst = self._vector_dims(len(in_lengths))

        def fits(length: Any, stride: Any, width: int) -> Condition:
            return (equal(stride, 1) & equal(length % width, 0)) | (width == 1)

        def padded(lengths: Sequence[Any], dim: int) -> Any:
            return ceil_div(lengths[dim], self._tile[dim]) * self._tile[dim]

        return all_of(
            [
                fits(in_lengths[src], in_strides[src], self.src_scalar_per_vector),
                fits(padded(in_lengths, src), in_strides[src], self.src_scalar_per_vector),
                fits(out_lengths[dst], out_strides[dst], self.dst_scalar_per_vector),
                fits(padded(out_lengths, dst), in_strides[dst], self.dst_scalar_per_vector),  # sic
                _is_transpose(args.in_grid_desc.lengths, args.out_grid_desc.lengths),
            ]
        )

    def is_supported_argument(self, args: Argument) -> Any:
        """CK's host check, faults included. A condition if the arguments are symbolic."""
        return public_condition(self._host_check(self._checked(args)))

    def _make_thread_distribution(self) -> la.TileDistribution:
        """One P dimension, the thread, runs over the cluster; each thread holds one slice."""
        factors = [
            (threads, tile // threads) for tile, threads in zip(self._tile, self.thread_cluster_lengths)
        ]
        majors = [dim + 1 for dim in self.thread_cluster_arrange_order]
        encoding = la.TileDistributionEncoding((), factors, (majors,), ((0, 0, 0),), (1, 2, 3), (1, 1, 1))
        return la.make_static_tile_distribution(encoding)

    def run(self, gpu: la.Gpu, src: Any, dst: Any, args: Argument, block_2_tile_map: Any) -> None:
        """The kernel's body. It has no barrier, since a thread reads back only the LDS that it wrote."""
        tile_index = as_sizes(block_2_tile_map.calculate_bottom_index((gpu.block_id,)), "the tile index", 3)
        origin = [index * length for index, length in zip(tile_index, self._tile)]
        unchanged = [la.make_pass_through_transform(length) for length in args.out_grid_desc.get_lengths()]
        transposed = la.transform_tensor_descriptor(args.out_grid_desc, unchanged, _EACH, ((0,), (2,), (1,)))
        tile_desc = self.get_in_block_desc()
        shared = gpu.lds(tile_desc.get_element_space_size(), self.dtype)
        slices = self._make_thread_distribution()
        vector_dim = 3 + self._vector_dims(len(args.in_lengths))[0]  # CK uses SrcVectorDim for stores too

        def window(view: la.TensorView, origin: Sequence[Any], width: int) -> la.TileWindow:
            return la.make_tile_window(
                view,
                self._tile,
                origin,
                slices,
                vector_dim_y=vector_dim,
                scalar_per_vector=width,
                partition_index=(gpu.thread_id,),
            )

        source = window(
            la.make_tensor_view(src, args.in_grid_desc, "global"), origin, self.src_scalar_per_vector
        )
        relay = window(la.make_tensor_view(shared, tile_desc, "lds"), (0, 0, 0), 1)
        result = window(la.make_tensor_view(dst, transposed, "global"), origin, self.dst_scalar_per_vector)
        cluster_size = math.prod(self.thread_cluster_lengths)
        with gpu.when(cluster_size == self.block_size or gpu.thread_id < cluster_size):
            tile = la.load_tile(source)
            la.store_tile(relay, tile)
            tile = la.load_tile(relay)
            if self.elementwise_op is not None:
                tile = la.tile_elementwise(self.elementwise_op, tile)
            la.store_tile(result, tile)

    def specification(self, args: Argument) -> la.Specification:
        """The plain operation, over the input's full index."""
        require_type(args, Argument, "the arguments (from make_argument)")
        wording = "the output's lengths are the input's with the last two swapped"
        return la.Specification(
            args.in_lengths,
            destination="dst",
            write=lambda *index: dot(swapped(index), args.out_strides),
            source="src",
            read=lambda *index: dot(index, args.in_strides),
            op=self.elementwise_op,
            requires={wording: _is_transpose(args.in_lengths, args.out_lengths)},
        )

    def launch(self, args: Argument, block_2_tile_map: Any = None) -> la.Launch:
        """A launch with the buffers `src` and `dst`. Like CK's, it does not ask the host check.

        Another map needs `calculate_grid_size()` and `calculate_bottom_index((block_id,))`.
        """
        args = self._checked(args)
        if block_2_tile_map is None:
            block_2_tile_map = self.make_default_block_2_tile_map(args.in_grid_desc)
        if not all(hasattr(block_2_tile_map, f"calculate_{name}") for name in ("grid_size", "bottom_index")):
            raise la.LayoutError(
                "block_2_tile_map needs calculate_grid_size() and calculate_bottom_index(index)"
            )
        return la.kernel(self.run, name="permute").launch(
            self.dtype,
            self.out_dtype,
            args,
            block_2_tile_map,
            grid=block_2_tile_map.calculate_grid_size(),
            block=self.block_size,
            specification=self.specification(args),
            host_check=self._host_check(args),
        )


def swapped(values: Sequence[Any]) -> tuple[Any, ...]:
    return (*values[:-2], values[-1], values[-2])


def _lengths_of(desc: la.TensorDescriptor) -> tuple[Any, ...]:
    require_type(desc, la.TensorDescriptor, "the descriptor")
    if len(desc.lengths) < 3:
        raise la.LayoutError(f"the descriptor must have at least 3 dimensions, not {len(desc.lengths)}")
    return desc.lengths


def _is_transpose(in_lengths: Sequence[Any], out_lengths: Sequence[Any]) -> Condition:
    pairs = zip(exprs(swapped(in_lengths)), exprs(out_lengths))
    return all_of([len(in_lengths) == len(out_lengths), *(equal(a, b) for a, b in pairs)])
