"""`type_convert` is held to compiled CK, bit for bit."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

import layoutalg as la
from layoutalg.kernels import permute
from tests.reference import each_case


@each_case("conversions")
def test_it_gives_cks_bits(case):
    floats = np.array(case["float_bits"], np.uint32).view(np.float32)
    ours = la.type_convert(case["id"], floats, target="gfx90a")
    bits = ours.view(f"u{ours.itemsize}")
    cks = np.array(case["result_bits"], bits.dtype)
    both_nan = np.isnan(ours) & np.isnan(cks.view(ours.dtype))
    assert floats[(bits != cks) & ~both_nan].tolist() == []


@pytest.mark.parametrize(
    ("target", "fp8", "bf8"),
    [
        (None, "float8_e4m3fnuz", "float8_e5m2fnuz"),
        ("gfx90a", "float8_e4m3fnuz", "float8_e5m2fnuz"),
        ("gfx1100", "float8_e4m3fnuz", "float8_e5m2fnuz"),
        ("gfx950", "float8_e4m3fn", "float8_e5m2"),
        ("gfx1201", "float8_e4m3fn", "float8_e5m2"),
    ],
)
def test_the_target_picks_the_format_unless_the_name_says_it(target, fp8, bf8):
    names = [la.type_convert(name, [1.0], target).dtype.name for name in ("fp8_t", "bf8_t", "fp8_fnuz")]
    assert names == [fp8, bf8, "float8_e4m3fnuz"]


def test_only_software_saturates_an_infinity():
    assert la.type_convert("bf8_ocp", [-np.inf, 1e9], "gfx90a").tolist() == [-57344, 57344]
    assert la.type_convert("bf8_ocp", [-np.inf, 1e9], "gfx950").tolist() == [-np.inf, 57344]


def test_it_takes_scalars_strided_arrays_and_other_types():
    assert la.type_convert("bf16", 1.999).tolist() == 1.9921875
    assert la.type_convert("bf16", np.full((2, 4), 259, np.int32)[:, ::2]).tolist() == [[258, 258]] * 2
    assert la.type_convert("fp16", [2051.0]).tolist() == [2052]


def test_a_kernel_rounds_to_nearest_unless_it_asks():
    values = np.full((2, 2), 1.999, np.float32)
    assert permute(values, out_dtype="bf16").ravel().tolist() == [2] * 4
    truncated = permute(values, elementwise_op=partial(la.type_convert, "bf16"), out_dtype="bf16")
    assert (truncated.dtype, truncated.ravel().tolist()) == (ml_dtypes.bfloat16, [1.9921875] * 4)


@pytest.mark.parametrize(
    "arguments", [("fp7", [1]), ("bf16", ["one"]), ("pk_fp4", [1]), ("fp8", [1], "gfx1")]
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(la.LayoutError):
        la.type_convert(*arguments)
