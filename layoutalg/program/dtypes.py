"""The element types, and the vector widths that CK's buffer instructions implement for each."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from layoutalg.errors import LayoutError
from layoutalg.layout.dialect import DEFAULT_DIALECT, DEFAULT_TARGET
from layoutalg.targets.gpus import get_target

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class ElementType:
    name: str
    bits: int
    aliases: tuple[str, ...] = ()


DTYPES = {
    element.name: element
    for element in (
        ElementType("bool", 8),
        *(
            ElementType(f"{sign}int{bits}", bits, (f"{sign}int{bits}_t",))
            for sign in ("", "u")
            for bits in (8, 16, 32, 64)
        ),
        ElementType("float16", 16, ("fp16", "f16", "half", "fp16_t", "half_t")),
        ElementType("float32", 32, ("fp32", "f32", "float", "fp32_t")),
        ElementType("float64", 64, ("fp64", "f64", "double", "fp64_t")),
        ElementType("complex64", 64),
        ElementType("complex128", 128),
        ElementType("bfloat16", 16, ("bf16", "bf16_t", "bhalf_t", "bfloat16_t")),
        ElementType("float8_e4m3fnuz", 8, ("fp8", "f8", "fp8_t", "f8_t", "fp8_fnuz", "f8_fnuz_t")),
        ElementType("float8_e5m2fnuz", 8, ("bf8", "bf8_t", "bf8_fnuz", "bf8_fnuz_t")),
        ElementType("float8_e4m3fn", 8, ("fp8_ocp", "f8_ocp_t")),
        ElementType("float8_e5m2", 8, ("bf8_ocp", "bf8_ocp_t")),
        ElementType("pk_int4", 4, ("int4", "pk_int4_t", "pk_i4_t")),
        ElementType("pk_fp4", 4, ("fp4", "pk_fp4_t", "f4x2_pk_t", "float4_e2m1fn")),
    )
}
_SPELLINGS = {word: element.name for element in DTYPES.values() for word in (element.name, *element.aliases)}
_ON_OCP_TARGETS = {
    **dict.fromkeys(("fp8", "f8", "fp8_t", "f8_t"), "float8_e4m3fn"),
    **dict.fromkeys(("bf8", "bf8_t"), "float8_e5m2"),
}
_FLOAT_RANGES = {
    "float16": (2.0**-14, 65504.0, True),
    "bfloat16": (2.0**-126, 255 * 2.0**120, True),
    "float32": (2.0**-126, (2 - 2.0**-24) * 2.0**127, True),
    "float64": (sys.float_info.min, sys.float_info.max, True),
    "float8_e4m3fnuz": (2.0**-7, 240.0, False),
    "float8_e5m2fnuz": (2.0**-15, 57344.0, False),
    "float8_e4m3fn": (2.0**-6, 448.0, False),
    "float8_e5m2": (2.0**-14, 57344.0, True),
}
_FROM_ML_DTYPES = ("bfloat16", "float8")

_WIDTHS = (1, 2, 4, 8, 16)
_WIDEST_BITS = 512
_FLOAT8 = tuple(name for name in DTYPES if name.startswith("float8"))
# In ck_tile bf16 is an alias of uint16 before ROCm 7. A width counts if it compiles with either ROCm.
_FLOAT16 = ("float16", "bfloat16", "uint16")
_DEVELOP_WIDTHS = {
    "load": {
        **dict.fromkeys(("int8", "uint8", "int32", "float32", *_FLOAT8), _WIDTHS),
        **dict.fromkeys(_FLOAT16, (*_WIDTHS, 32)),
        "float64": (1, 2, 4, 8),
        "pk_int4": (2, 4, 8, 16, 32, 64),
        "pk_fp4": (2, 4, 8, 16, 32),
    },
    "store": {
        **dict.fromkeys(("int8", "uint8", *_FLOAT8), _WIDTHS),
        **dict.fromkeys(("float32", *_FLOAT16), (1, 2, 4, 8)),
        "int32": (1, 2, 4),
        "float64": (1, 2),
    },
}
_ATOMIC_WIDTHS_OF_BOTH = {"float32": (1, 2, 4), "float64": (2,), "int32": (1, 2, 4), "uint32": (1,)}
_ATOMIC_WIDTHS: dict[str, dict[str, tuple[int, ...]]] = {
    "2024": {**_ATOMIC_WIDTHS_OF_BOTH, "float16": (2, 4, 8), "bfloat16": (2, 4)},
    "develop": {
        **_ATOMIC_WIDTHS_OF_BOTH,
        **dict.fromkeys(_FLOAT16, (2, 4, 8)),
        **dict.fromkeys(_FLOAT8, (4, 8, 16)),
    },
}
_FLAT_ATOMIC_WIDTHS_2024 = {"float16": (), "float32": (1, 2)}  # fewer than its buffer instructions have
_FLOAT_BUFFER_ATOMICS = {"2024": (9,), "develop": (9, 12)}  # the generations for which CK turns them on
# ck_tile's assertion admits 16 of these, but no branch follows for them.
_NO_BRANCH_FOR_16 = {
    ("2024", "load"): _FLOAT16,
    ("2024", "store"): (*_FLOAT16, "float32"),
    ("develop", "store"): (*_FLOAT16, "float32"),
}


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and the greatest value."""
    low = 0 if dtype.startswith("u") else -(2 ** (bits_of(dtype) - 1))
    return low, low + 2 ** bits_of(dtype) - 1


def holds(dtype: str, value: Any) -> bool:
    """Whether a float type has the number to its full precision: 0, a normal one, or an infinity."""
    least, greatest, has_infinity = _FLOAT_RANGES.get(dtype, (1, 0, False))
    return bool(value == 0 or least <= abs(value) <= greatest or (has_infinity and abs(value) == math.inf))


def find_dtype(dtype: Any) -> str | None:
    """The table's name for a spelling, a NumPy dtype or a scalar type; None for anything else."""
    if isinstance(dtype, str):
        return _SPELLINGS.get(dtype)
    if isinstance(dtype, type) or ("numpy" in sys.modules and isinstance(dtype, sys.modules["numpy"].dtype)):
        import numpy as np

        return _SPELLINGS.get(np.dtype(dtype).name)
    return None


def dtype_name(dtype: Any, target: str | None = None) -> str:
    """The table's name for an element type. With a target, `fp8` and `bf8` are what CK makes them there.

    >>> dtype_name("half_t"), dtype_name("fp8"), dtype_name("fp8", "gfx950")
    ('float16', 'float8_e4m3fnuz', 'float8_e4m3fn')
    """
    if target is not None and get_target(target).fp8_is_ocp and isinstance(dtype, str):
        dtype = _ON_OCP_TARGETS.get(dtype, dtype)
    if (name := find_dtype(dtype)) is None:
        raise LayoutError(
            f"{dtype!r} is not an element type; use one of {', '.join(DTYPES)}, or CK's name for it"
        )
    return name


def bits_of(dtype: Any) -> int:
    return DTYPES[dtype_name(dtype)].bits


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    import numpy as np

    name = dtype_name(dtype)
    if bits_of(name) < 8:
        raise LayoutError(f"{name} packs two values in a byte, so it can be checked but not run")
    if name.startswith(_FROM_ML_DTYPES):
        import_module("ml_dtypes")  # which teaches NumPy their names
    return np.dtype(name)


def convert(values: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """NumPy's conversion, which rounds to nearest. Overflow is the kernel's business, so nothing warns."""
    import numpy as np

    wanted = numpy_dtype(dtype)
    with np.errstate(all="ignore"):
        if values.dtype != wanted and values.dtype.name.startswith(_FROM_ML_DTYPES):
            values = values.astype(np.float32)  # exact, and not every pair of small types has a cast
        return values.astype(wanted, copy=False)


def does_nothing(
    dtype: str, op: str, width: int, old_ck: bool = False, dialect: str = DEFAULT_DIALECT
) -> bool:
    """Whether this global access compiles in ck_tile and then moves no data."""
    return not old_ck and width == 16 and dtype in _NO_BRANCH_FOR_16.get((dialect, op), ())


def has_buffer_atomic(dtype: str, dialect: str, target: str) -> bool:
    """Whether CK adds atomically by a buffer instruction. If not it uses a pointer, with no range check."""
    if dtype in ("float16", "float32"):
        return get_target(target).generation in _FLOAT_BUFFER_ATOMICS[dialect]
    return dtype == "int32" or (dtype, dialect, get_target(target).family) == ("bfloat16", "develop", "cdna4")


def implements(
    dtype: str,
    op: str,
    width: int,
    old_ck: bool = False,
    dialect: str = DEFAULT_DIALECT,
    target: str = DEFAULT_TARGET,
) -> bool:
    """Whether CK has a global "load", "store" or "update" (atomic add) of `width` elements.

    In `develop` this is what compiles. In `2024` and in old CK, a load or store of a type that CK lacks
    counts as raw bytes of its size, and packed values count in whole bytes.

    >>> implements("float16", "load", 16), implements("float16", "load", 16, dialect="develop")
    (False, True)
    """
    if op == "update":
        widths = _ATOMIC_WIDTHS[dialect].get(dtype, ())
        if dialect == "2024" and not old_ck and not has_buffer_atomic(dtype, dialect, target):
            widths = _FLAT_ATOMIC_WIDTHS_2024.get(dtype, widths)
        return width in widths
    if dialect == "develop" and not old_ck:
        return width in _DEVELOP_WIDTHS[op].get(dtype, ())
    bits = bits_of(dtype)
    stored, split = divmod(width, max(8 // bits, 1))
    fits = not split and stored in _WIDTHS and width * bits <= _WIDEST_BITS
    return fits and not does_nothing(dtype, op, width, old_ck)
