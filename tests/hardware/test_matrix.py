import itertools

import numpy as np
import pytest
from hypothesis import given, settings

import layoutalg as la
from layoutalg import hardware
from layoutalg.program.dtypes import DTYPES
from layoutalg.targets import matrix
from tests.reference import each_case, load
from tests.support import chains

Encoding = la.TileDistributionEncoding
TARGETS = {"cdna2": "gfx90a", "cdna3": "gfx942", "rdna3": "gfx1100", "rdna4": "gfx1201"}
MFMA = hardware.matrix_instruction("gfx942", "v_mfma_f32_32x32x8_f16")
CK_C = Encoding((), ((4, 2, 4), (32,)), ((1, 2),), ((1, 0),), (1, 1), (0, 2))


def ck_input(k_per_lane=4):
    return Encoding((), ((32,), (2, k_per_lane)), ((2, 1),), ((0, 0),), (2,), (1,))


@each_case("matrix_instructions")
def test_amds_tables(case):
    instruction = hardware.matrix_instruction(TARGETS[case["arch"]], case["instruction"])
    operand = getattr(instruction, case["matrix"].lower())
    assert (instruction.m, instruction.n, instruction.k) == (case["m"], case["n"], case["k"])
    assert operand.get_lengths() == (case["rows"], case["cols"])
    assert operand.encoding.p_lengths == (case["wave_size"],)
    held = [row * case["cols"] + column for row, column in chains.table(operand.adaptor).values()]
    assert held == list(itertools.chain(*case["elements"]))
    record = matrix.instruction(instruction.target, instruction.name)
    assert record.elements(case["matrix"].lower()).tolist() == case["elements"]


@pytest.mark.parametrize(
    ("target", "name", "dtypes"),
    [
        ("gfx90a", "v_mfma_f32_32x32x8bf16_1k", "bfloat16 bfloat16 float32"),
        ("gfx942", "v_mfma_f32_16x16x32_fp8_bf8", "float8_e4m3fnuz float8_e5m2fnuz float32"),
        ("gfx950", "v_mfma_f32_16x16x32_bf8_fp8", "float8_e5m2 float8_e4m3fn float32"),
        ("gfx942", "v_mfma_f32_16x16x8_xf32", "float32 float32 float32"),
        ("gfx1100", "v_wmma_f16_16x16x16_f16", "float16 float16 float16"),
        ("gfx1201", "v_wmma_i32_16x16x32_iu4", "pk_int4 pk_int4 int32"),
    ],
)
def test_element_types(target, name, dtypes):
    found = matrix.instruction(target, name)
    assert [found.a_dtype, found.b_dtype, found.d_dtype] == dtypes.split()
    for other in (matrix.instruction(target, each) for each in matrix.instruction_names(target)):
        assert {other.a_dtype, other.b_dtype, other.d_dtype} <= DTYPES.keys()


def test_exactly_the_45_are_known_and_fit_themselves():
    known = {(target, name) for target in TARGETS.values() for name in hardware.matrix_instructions(target)}
    assert known >= {(TARGETS[case["arch"]], case["instruction"]) for case in load("matrix_instructions")}
    assert len(known) == 45
    for instruction in itertools.starmap(hardware.matrix_instruction, sorted(known)[::4]):
        assert hardware.fits_instruction(instruction, instruction.a, instruction.b, instruction.d)


def test_every_instruction_is_tabled_or_laid_out_like_one_that_is():
    def layouts(target, name):
        instruction = hardware.matrix_instruction(target, name)
        return instruction.a, instruction.b, instruction.d

    tabled = {layouts(TARGETS[case["arch"]], case["instruction"]) for case in load("matrix_instructions")}
    assert {layouts(t, name) for t in TARGETS.values() for name in hardware.matrix_instructions(t)} == tabled


def test_gfx950_says_that_its_layouts_are_inferred():
    instruction = hardware.matrix_instruction("gfx950", "V_MFMA_F32_32X32X8_F16")
    assert "inferred" in hardware.fits_instruction(instruction, d=CK_C).claim


def test_cks_warp_gemms_fit():
    assert hardware.fits_instruction(MFMA, ck_input(), ck_input(), CK_C, b_dims="nk")
    twice = hardware.fits_instruction(MFMA, ck_input(8), ck_input(8), CK_C, b_dims="nk")
    assert twice and "2 times along k" in twice.claim
    transposed = Encoding((), ((32,), (4, 2, 4)), ((2, 1),), ((1, 0),), (2, 2), (0, 2))
    assert hardware.fits_instruction(MFMA, ck_input(), ck_input(), transposed, b_dims="nk", swapped=True)
    unswapped = hardware.fits_instruction(MFMA, ck_input(), ck_input(), transposed)
    assert 'b_dims="nk" and swapped=True' in unswapped.counterexample.explanation


def test_permuted_columns_need_a_d_that_follows():
    b = Encoding((), ((2, 2, 2, 4), (2, 4)), ((2, 1, 1, 1, 1),), ((0, 0, 2, 1, 3),), (2,), (1,))
    d = Encoding((), ((32,), (2, 2, 8)), ((2, 1),), ((1, 0),), (2, 2), (0, 2))
    assert hardware.fits_instruction(MFMA, ck_input(), b, d, b_dims="nk", swapped=True)
    assert hardware.fits_instruction(MFMA, ck_input(), b, b_dims="nk", swapped=True).status == "refuted"


def test_k_may_be_permuted_only_in_both():
    wmma = hardware.matrix_instruction("gfx1201", "v_wmma_f32_16x16x16_f16")
    plain = Encoding((), ((16,), (2, 8)), ((2, 1),), ((0, 0),), (2,), (1,))
    assert hardware.fits_instruction(wmma, plain, plain, wmma.d, b_dims="nk")
    assert "provided that B" in hardware.fits_instruction(wmma, plain).claim
    mixed = hardware.fits_instruction(wmma, plain, wmma.b)
    assert mixed.counterexample.indices == ((0, 4), (0, 4))
    assert "A holds k = 4" in str(mixed) and "B holds k = 8" in str(mixed)


def multiplies_rightly(instruction, warps):
    """Run the instruction on registers filled as the encodings say, and read D back likewise."""
    rng = np.random.default_rng(0)
    data = [rng.integers(1, 1000, operand.get_lengths()) for operand in (instruction.a, instruction.b)]
    seen = [np.zeros_like(each) for each in data]
    ours, theirs = (
        [list(chains.table(t.adaptor).values()) for t in side]
        for side in (warps, (instruction.a, instruction.b, instruction.d))
    )
    for values, registers, own, real in zip(data, seen, ours, theirs):
        registers[tuple(zip(*real))] = values[tuple(zip(*own))]
    return ((seen[0] @ seen[1])[tuple(zip(*theirs[2]))] == (data[0] @ data[1])[tuple(zip(*ours[2]))]).all()


@given(chains.randoms)
@settings(max_examples=settings().max_examples // 2)
def test_a_fit_is_a_right_product(rng):
    instruction = hardware.matrix_instruction("gfx942", "v_mfma_f32_16x16x16_f16")
    orders = [rng.sample(range(4), 4) for _ in "mkn"]

    def bits(major, dim):
        return [(major, minor) for minor in (rng.sample(range(4), 4) if rng.random() < 0.1 else orders[dim])]

    warps = []
    for dealt, along in [(bits(2, 1), bits(1, 0)), (bits(1, 1), bits(2, 2)), (bits(1, 0), bits(2, 2))]:
        majors, minors = zip(*dealt[:2], *along)
        encoding = Encoding((), ((2,) * 4,) * 2, [majors], [minors], *zip(*dealt[2:]))
        warps.append(la.make_static_tile_distribution(encoding))
    assert bool(hardware.fits_instruction(instruction, *warps)) == multiplies_rightly(instruction, warps)


@pytest.mark.parametrize(
    ("operands", "reason"),
    [
        ({"a": Encoding((), ((32,), (8,)), ((1,),), ((0,),), (2,), (0,))}, "32 lanes, not 64"),
        ({"a": ck_input(2)}, "32 x 4, but the instruction's is 32 x 8"),
        ({"a": ck_input(8), "b": MFMA.b}, "k of 2 instructions and B of 1"),
        ({"a": Encoding((2,), ((32,), (2, 4)), ((0, 1),), ((0, 0),), (2,), (1,))}, "expects another k"),
        ({"a": Encoding((), ((32,), (2, 4)), ((1, 2),), ((0, 0),), (2,), (1,))}, "they are one"),
    ],
)
def test_misfits(operands, reason):
    assert reason in str(hardware.fits_instruction(MFMA, **operands).counterexample)


def test_bad_input():
    with pytest.raises(la.LayoutError, match=r"gfx90a can run it.*v_mfma_f32_32x32x8_f16"):
        hardware.matrix_instruction("gfx942", "v_mfma_f32_32x32x8f16")
    with pytest.raises(la.LayoutError, match="at least one"):
        hardware.fits_instruction(MFMA)
    with pytest.raises(la.LayoutError, match="inner encoding"):
        hardware.fits_instruction(MFMA, la.make_embed_tile_distribution_encoding(ck_input(), ck_input()))
