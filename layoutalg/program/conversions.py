"""CK's conversions between element types, where they are not NumPy's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from layoutalg.errors import LayoutError
from layoutalg.layout.dialect import choose_target
from layoutalg.program.dtypes import convert, dtype_name, find_dtype, numpy_dtype
from layoutalg.targets.gpus import get_target

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def type_convert(dtype: Any, values: ArrayLike, target: str | None = None) -> NDArray[Any]:
    """CK's `type_convert` from float with its default flags: it truncates to bf16 and saturates to fp8.

    `fp8` and `bf8` are the target's own formats, which are OCP on gfx950 and gfx12.

    >>> type_convert("bf16", [1.999]).tolist(), type_convert("fp8", [1000.0]).tolist()
    ([1.9921875], [240.0])
    >>> type_convert("fp8", [1000.0], target="gfx950").tolist()
    [448.0]
    """
    import numpy as np

    gpu = get_target(choose_target(target))
    name, array = dtype_name(dtype, gpu.name), np.asarray(values)
    if find_dtype(array.dtype) is None:
        raise LayoutError(f"type_convert takes a type and then numbers, not values of type {array.dtype}")
    if array.dtype.name == name or not name.startswith(("bfloat16", "float8")):
        return convert(array, name).copy()
    floats = convert(array, "float32")
    if name == "bfloat16":
        return np.asarray(floats.view(np.uint32) >> 16, np.uint16).view(numpy_dtype(name))
    every_value = convert(np.arange(256, dtype=np.uint8).view(numpy_dtype(name)), "float32")
    largest = every_value[np.isfinite(every_value)].max()
    # Ahead of a conversion instruction, CK clamps finite values only.
    is_left = np.isnan(floats) | (np.isinf(floats) & gpu.converts_fp8)
    return convert(np.where(is_left, floats, np.clip(floats, -largest, largest)), name)
