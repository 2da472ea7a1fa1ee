"""CK's ImageToColumn, GridwisePermute and a GEMM, written on the window API as a user would write them."""

from layoutalg.kernels.gemm import PipelinedGemm
from layoutalg.kernels.gridwise_permute import GridwisePermute
from layoutalg.kernels.image_to_column import ImageToColumn
from layoutalg.kernels.operations import im2col, permute

__all__ = ["GridwisePermute", "ImageToColumn", "PipelinedGemm", "im2col", "permute"]
