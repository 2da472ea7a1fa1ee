"""CK's ImageToColumn and GridwisePermute, written on the window API as a user would write a kernel."""

from layoutalg.kernels.gridwise_permute import GridwisePermute
from layoutalg.kernels.image_to_column import ImageToColumn
from layoutalg.kernels.operations import im2col, permute

__all__ = ["GridwisePermute", "ImageToColumn", "im2col", "permute"]
