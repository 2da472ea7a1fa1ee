"""What `layoutalg` exports. The floors above use it as `from layoutalg import api as la`."""

from layoutalg import verify
from layoutalg.algebra.comparison import compare_distributions
from layoutalg.algebra.composition import compose
from layoutalg.algebra.cute import coalesce, complement, from_cute, logical_divide, logical_product, to_cute
from layoutalg.algebra.design import design_distribution
from layoutalg.algebra.inversion import inverse
from layoutalg.algebra.simplification import simplify
from layoutalg.checks.check import audit, check
from layoutalg.checks.report import Finding, Report
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import runtime, symbols
from layoutalg.layout.adaptor import TensorAdaptor, chain_tensor_adaptors, make_single_stage_tensor_adaptor
from layoutalg.layout.coordinate import (
    coordinate_has_valid_offset,
    make_tensor_coordinate,
    move_tensor_coordinate,
)
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.descriptor import (
    TensorDescriptor,
    make_naive_tensor_descriptor,
    make_naive_tensor_descriptor_aligned,
    make_naive_tensor_descriptor_packed,
    make_naive_tensor_descriptor_with_offset,
    transform_tensor_descriptor,
)
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import (
    TileDistributionEncoding,
    make_embed_tile_distribution_encoding,
    make_reduce_tile_distribution_encoding,
)
from layoutalg.layout.named_factors import make_named_tile_distribution
from layoutalg.layout.patterns import make_raked_tile_distribution
from layoutalg.layout.slicing import slice_distribution_from_x
from layoutalg.layout.transforms import (
    make_embed_transform,
    make_freeze_transform,
    make_indexing_transform,
    make_insert_transform,
    make_left_pad_transform,
    make_merge_transform,
    make_merge_transform_v3_division_mod,
    make_modulo_transform,
    make_offset_transform,
    make_pad_transform,
    make_pass_through_transform,
    make_replicate_transform,
    make_right_pad_transform,
    make_slice_transform,
    make_unmerge_transform,
    make_xor_transform,
)
from layoutalg.program.conversions import type_convert
from layoutalg.program.gpu import Gpu
from layoutalg.program.launch import Kernel, Launch, buffer, kernel
from layoutalg.program.registers import get_slice_tile, set_slice_tile, set_tile_if, shuffle_tile, sweep_tile
from layoutalg.program.specification import Specification
from layoutalg.program.tile import Tile, cast_tile, make_static_distributed_tensor, tile_elementwise
from layoutalg.program.transfers import async_load_tile, load_tile, store_tile, update_tile
from layoutalg.program.view import (
    TensorView,
    make_naive_tensor_view,
    make_naive_tensor_view_packed,
    make_tensor_view,
    pad_tensor_view,
    transform_tensor_view,
)
from layoutalg.program.waves import block_gemm, block_tile_reduce, broadcast_tile
from layoutalg.program.window import TileWindow, make_tile_window, move_tile_window

__all__ = [
    "Finding",
    "Gpu",
    "Kernel",
    "Launch",
    "LayoutError",
    "Report",
    "SpaceFillingCurve",
    "Specification",
    "TensorAdaptor",
    "TensorDescriptor",
    "TensorView",
    "Tile",
    "TileDistribution",
    "TileDistributionEncoding",
    "TileWindow",
    "async_load_tile",
    "audit",
    "block_gemm",
    "block_tile_reduce",
    "broadcast_tile",
    "buffer",
    "cast_tile",
    "chain_tensor_adaptors",
    "check",
    "coalesce",
    "compare_distributions",
    "complement",
    "compose",
    "coordinate_has_valid_offset",
    "design_distribution",
    "from_cute",
    "get_slice_tile",
    "inverse",
    "kernel",
    "load_tile",
    "logical_divide",
    "logical_product",
    "make_embed_tile_distribution_encoding",
    "make_embed_transform",
    "make_freeze_transform",
    "make_indexing_transform",
    "make_insert_transform",
    "make_left_pad_transform",
    "make_merge_transform",
    "make_merge_transform_v3_division_mod",
    "make_modulo_transform",
    "make_naive_tensor_descriptor",
    "make_naive_tensor_descriptor_aligned",
    "make_naive_tensor_descriptor_packed",
    "make_naive_tensor_descriptor_with_offset",
    "make_naive_tensor_view",
    "make_naive_tensor_view_packed",
    "make_named_tile_distribution",
    "make_offset_transform",
    "make_pad_transform",
    "make_pass_through_transform",
    "make_raked_tile_distribution",
    "make_reduce_tile_distribution_encoding",
    "make_replicate_transform",
    "make_right_pad_transform",
    "make_single_stage_tensor_adaptor",
    "make_slice_transform",
    "make_static_distributed_tensor",
    "make_static_tile_distribution",
    "make_tensor_coordinate",
    "make_tensor_view",
    "make_tile_window",
    "make_unmerge_transform",
    "make_xor_transform",
    "move_tensor_coordinate",
    "move_tile_window",
    "pad_tensor_view",
    "runtime",
    "set_slice_tile",
    "set_tile_if",
    "shuffle_tile",
    "simplify",
    "slice_distribution_from_x",
    "store_tile",
    "sweep_tile",
    "symbols",
    "tile_elementwise",
    "to_cute",
    "transform_tensor_descriptor",
    "transform_tensor_view",
    "type_convert",
    "update_tile",
    "verify",
]
