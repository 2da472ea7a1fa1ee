"""MFMA and WMMA against NumPy's product, with the registers laid out by AMD's tables."""

import re

import ml_dtypes
import numpy as np
import pytest

from tests.reference import load
from tests.support.instructions import THREADS, WAVE, field, output

TARGETS = {"cdna2": "gfx90a", "cdna3": "gfx942", "rdna3": "gfx1100", "rdna4": "gfx1201"}
TABLES = {}
for record in load("matrix_instructions"):
    key = TARGETS[record["arch"]], record["instruction"].removeprefix("v_")
    TABLES.setdefault(key, {})[record["matrix"]] = np.array(record["elements"])
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "xf32": np.float32}
DTYPES |= {"f64": np.float64, "i8": np.int8, "iu8": np.int8, "iu4": np.int8, "i32": np.int32}
FNUZ = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}
OCP = {"fp8": ml_dtypes.float8_e4m3fn, "bf8": ml_dtypes.float8_e5m2}


def parts(name):
    """The kinds of D, A and B, the side of D, and k."""
    result, side, k, kinds = re.search(
        r"(?:mfma|wmma)_(\w+?)_(\d+)x\d+x(\d+)_?(\w+?)(?:_1k)?$", name
    ).groups()
    return result, *(kinds.split("_") * 2)[:2], int(side), int(k)


def operands(name, blocks, waves):
    """Small whole numbers, so that every type holds them and every order of summing is exact."""
    _, kind, _, side, k = parts(name)
    random, limit = np.random.default_rng(side * k), {"i8": 128, "iu8": 128, "iu4": 8}.get(kind, 4)
    a, b, c = (
        random.integers(-limit, limit, (waves, blocks, *shape))
        for shape in ((side, k), (k, side), (side, side))
    )
    return a, b + limit * kind.startswith("iu"), c  # the fixture takes B as unsigned


def check(kernel, name, target, tables, blocks=1, product=np.matmul, half=0):
    result, first, second, *_ = parts(name)
    dtypes, waves = DTYPES | (FNUZ if target == "gfx942" else OCP), THREADS // WAVE[target]
    a, b, c = operands(name, blocks, waves)

    def registers(matrix, table, kind):
        held = matrix.reshape(waves, -1)[:, table].reshape(THREADS, -1)
        if kind == "iu4":
            return (held[:, ::2] % 16 + held[:, 1::2] % 16 * 16).astype(np.uint8)
        return held.astype(dtypes[kind])

    start, expected = (registers(each, tables["D"], result) for each in (c, product(a, b) + c))
    if target == "gfx1100" and start.itemsize == 2:  # each result has one half of a register
        start, results = start.repeat(2, axis=1), expected
        expected = start.copy()
        expected[:, half::2] = results
    found = output(kernel, target, registers(a, tables["A"], first), registers(b, tables["B"], second), start)
    np.testing.assert_array_equal(field(found, 0, expected.dtype, expected.shape[1]), expected)


def by_formula(name, blocks):
    """The general layout of the CDNA guides' chapter on matrix arithmetic."""
    result, _, _, side, k = parts(name)
    per_lane, height = k * side * blocks // 64, 1 if result == "f64" else 4
    across = -(-64 // (side * side // height))  # blocks that share a register of D
    rows_across = 64 // across // side
    groups = side // (height * rows_across)
    a, b, d = (
        np.zeros((64, per_lane), int),
        np.zeros((64, per_lane), int),
        np.zeros((64, side * side * blocks // 64), int),
    )
    for block, i, step in np.ndindex(blocks, side, k):
        at = i + side * (block + blocks * (step // per_lane)), step % per_lane
        a[at], b[at] = (block * side + i) * k + step, (block * k + step) * side + i
    for block, i, j in np.ndindex(blocks, side, side):
        slot = i % height + height * (i // (height * rows_across) + groups * (block // across))
        lane = j + side * (i // height % rows_across + rows_across * (block % across))
        d[lane, slot] = (block * side + i) * side + j
    return {"A": a, "B": b, "D": d}


@pytest.mark.parametrize(("target", "name"), TABLES)
def test_every_instruction_in_the_tables(target, name):
    kernel = name
    if name.startswith("mfma"):  # the builtins keep CDNA2's spelling
        kernel = re.sub(r"(?<=\d)_(f16|f32)$", r"\1", name).replace("_bf16", "bf16_1k")
        assert all(
            np.array_equal(table, TABLES[target, name][each]) for each, table in by_formula(name, 1).items()
        )
    check(kernel, name, target, TABLES[target, name])


@pytest.mark.parametrize(
    ("target", "name", "blocks"),
    [
        *(("gfx942", name, 2) for name in ("f32_32x32x1f32", "f32_32x32x4f16", "i32_32x32x4i8")),
        *(("gfx942", name, 4) for name in ("f32_16x16x1f32", "f32_16x16x4f16")),
        *(
            ("gfx942", name, 16)
            for name in ("f32_4x4x1f32", "f32_4x4x4f16", "f32_4x4x4bf16_1k", "i32_4x4x4i8")
        ),
        ("gfx90a", "f32_4x4x2bf16", 16),
        ("gfx90a", "f64_16x16x4f64", 1),
        *(
            ("gfx950", f"f32_{shape}_{kind}", 1)
            for shape in ("16x16x32", "32x32x16")
            for kind in ("f16", "bf16", "fp8_bf8")
        ),
        *(("gfx950", name, 1) for name in ("i32_16x16x64_i8", "i32_32x32x32_i8")),
        *(("gfx950", name, 1) for name in ("f32_16x16x128_fp8_bf8", "f32_32x32x64_bf8_fp8")),
    ],
)
def test_instructions_beyond_the_tables(target, name, blocks):
    check(f"mfma_{name}", f"mfma_{name}", target, by_formula(f"mfma_{name}", blocks), blocks)


@pytest.mark.parametrize(("name", "blocks"), [("32x32x8f16", 1), ("16x16x16bf16_1k", 1), ("4x4x4f16", 16)])
def test_in_assembly(name, blocks):
    name = f"mfma_f32_{name}"
    check(f"asm_{name}", name, "gfx942", by_formula(name, blocks), blocks)


@pytest.mark.parametrize(
    ("kernel", "product"),
    [
        ("broadcast_of_a", lambda a, b: a[:, [1, 1, 3, 3]] @ b),
        ("rotation_of_b", lambda a, b: a @ b[:, [1, 2, 3, 0]]),
    ],
)
def test_modifiers_choose_other_blocks(kernel, product):
    name = "mfma_f32_16x16x4f16"
    check(kernel, name, "gfx942", by_formula(name, 4), 4, product)


def test_rdna3_writes_the_chosen_half_of_each_register():
    name = "wmma_f16_16x16x16_f16"
    check("wmma_into_high_halves", name, "gfx1100", TABLES["gfx1100", name], half=1)
