import itertools
import random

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


@each_case("matrix_blocks")
def test_amds_tables_with_blocks(case):
    targets = [case["target"], "gfx950"] if case["target"] == "gfx942" else [case["target"]]
    for target in targets[: 1 if "xf32" in case["id"] else 2]:
        record = matrix.instruction(target, case["instruction"])
        assert [getattr(record, each) for each in ("m", "n", "k", "blocks")] == [
            case[each] for each in ("m", "n", "k", "blocks")
        ]
        assert [record.elements(each).tolist() for each in "abd"] == [case[each] for each in "abd"]


def test_the_calculators_dense_instructions_are_all_known():
    for target in ("gfx908", "gfx90a", "gfx942"):
        tabled = {case["instruction"] for case in load("matrix_blocks") if case["target"] == target}
        assert set(hardware.matrix_instructions(target)) == tabled
    assert hardware.matrix_instructions("gfx1151") == hardware.matrix_instructions("gfx1100")
    assert len(hardware.matrix_instructions("gfx1100") + hardware.matrix_instructions("gfx1200")) == 17


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_the_distributions_say_what_the_records_do(target):
    for name in hardware.matrix_instructions(target)[::3]:
        instruction, record = hardware.matrix_instruction(target, name), matrix.instruction(target, name)
        for operand in "abd":
            t = getattr(instruction, operand)
            held = np.ravel_multi_index(np.array(list(chains.table(t.adaptor).values())).T, t.get_lengths())
            assert held.tolist() == record.elements(operand).ravel().tolist()
        assert hardware.fits_instruction(instruction, instruction.a, instruction.b, instruction.d)


def test_gfx950_follows_the_formulas_of_its_guide():
    """Section 7.1.4 of the CDNA4 guide. They do not cover f8f6f4, and differ from the calculator in one D."""
    differing = []
    for name in hardware.matrix_instructions("gfx950"):
        x = matrix.instruction("gfx950", name)
        a, d = np.full_like(x.elements("a"), -1), np.full_like(x.elements("d"), -1)
        per_lane, height = x.k * x.m * x.blocks // 64, 1 if "f64" in name else 4
        blocks = -(-64 * height // (x.m * x.n))
        rows = 64 // blocks // x.n
        for at, (b, i, k) in enumerate(np.ndindex(x.blocks, x.m, x.k)):
            a[i + x.m * (b + x.blocks * (k // per_lane)), k % per_lane] = at
        for at, (b, i, j) in enumerate(np.ndindex(x.blocks, x.m, x.n)):
            item = i % height + height * (i // (height * rows) + x.m // (height * rows) * (b // blocks))
            d[j + x.n * (i // height % rows + rows * (b % blocks)), item] = at
        assert np.array_equal(a, x.elements("a")) != ("f8f6f4" in name)
        differing += [name] * (not np.array_equal(d, x.elements("d")))
        assert x.is_inferred == (name in differing)
    assert differing == ["v_mfma_f64_4x4x4_4b_f64"]
    instruction = hardware.matrix_instruction("gfx950", differing[0].upper())
    assert (
        "inferred"
        in hardware.fits_instruction(instruction, instruction.a, instruction.b, instruction.d).claim
    )


@pytest.mark.parametrize(
    ("target", "name", "lane", "runs"),
    [  # from CK's test of the MX instructions, and section 7.12 of the CDNA5 guide
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4", 16, [(16, 31), (80, 95)]),
        ("gfx950", "v_mfma_f32_32x32x64_f8f6f4_bf8_fp4", 32, [(16, 31), (48, 63)]),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4_fp4_fp8", 48, [(96, 127)]),
        ("gfx950", "v_mfma_f32_32x32x64_f8f6f4_fp6_fp6", 32, [(32, 63)]),
        ("gfx1250", "v_wmma_f32_16x16x4_f32", 16, [(2, 3)]),
        ("gfx1250", "v_wmma_f32_16x16x32_bf16", 16, [(8, 15), (24, 31)]),
        ("gfx1250", "v_wmma_i32_16x16x64_iu8", 0, [(0, 7), (16, 23), (32, 39), (48, 55)]),
        ("gfx1250", "v_wmma_f32_16x16x128_f8f6f4_fp4_fp4", 16, [(32, 63), (96, 127)]),
    ],
)
def test_the_k_that_a_lane_holds_of_a(target, name, lane, runs):
    held = matrix.instruction(target, name).elements("a")[lane]
    assert held.tolist() == [k for first, last in runs for k in range(first, last + 1)]


def test_formats_of_different_widths_deal_k_differently():
    def plain(*ks):
        minors = (0, 2) if len(ks) == 3 else (1,)
        return Encoding((), ((16,), ks), ((2, 1),), ((len(ks) - 2, 0),), (2,) * len(minors), minors)

    def fits(formats, a, b):
        instruction = hardware.matrix_instruction("gfx950", f"v_mfma_f32_16x16x128_f8f6f4_{formats}")
        return bool(hardware.fits_instruction(instruction, a, b, b_dims="nk"))

    whole, halves = plain(4, 32), plain(2, 4, 16)
    assert fits("fp8_bf8", whole, whole) and fits("fp4_fp4", whole, whole)
    assert fits("fp8_fp4", halves, whole) and not fits("fp8_fp4", whole, whole)


def test_cks_multi_block_warp_gemms_fit():
    instruction = hardware.matrix_instruction("gfx942", "v_mfma_f32_4x4x4_16b_f16")
    shared = Encoding((16,), ((4,), (1, 16)), ((0, 2, 1),), ((0, 0, 0),), (2,), (1,))
    own = Encoding((), ((16, 4), (1, 16)), ((1, 2, 1),), ((0, 0, 1),), (2,), (1,))
    wide = Encoding((), ((1, 1, 4), (64,)), ((1, 2),), ((1, 0),), (1, 1), (0, 2))
    tall = Encoding((), ((1, 16, 4), (4,)), ((1, 2),), ((1, 0),), (1, 1), (0, 2))
    fit = hardware.fits_instruction(instruction, shared, own, wide, b_dims="nk")
    assert fit and "4 x 64 result, run 4 times" in fit.claim
    assert hardware.fits_instruction(instruction, own, shared, tall, b_dims="nk")
    assert "m is 64 in D, but 4" in str(
        hardware.fits_instruction(instruction, shared, own, tall, b_dims="nk")
    )
    with pytest.raises(la.LayoutError, match="give all three"):
        hardware.fits_instruction(instruction, shared, own)


def test_a_fit_in_blocks_is_a_right_product():
    """16 blocks of 4 x 4 x 4 make a 16 x 16 x 4 product in many ways, and a wrong one in more."""
    case = next(each for each in load("matrix_blocks") if each["id"] == "gfx942/v_mfma_f32_4x4x4_16b_f16")
    instruction, rng = hardware.matrix_instruction("gfx942", case["instruction"]), random.Random(0)
    data, outcomes = [np.random.default_rng(0).integers(1, 999, s) for s in ((16, 4), (4, 16))], set()

    def operand(bits, rs, *lengths):
        if rng.random() < 0.2:
            i, j = rng.sample([place for place, (major, _) in enumerate(bits) if major], 2)
            bits[i], bits[j] = bits[j], bits[i]
        majors, minors = zip(*bits[:6])
        hs = [(2,) * length for length in lengths]
        return la.make_static_tile_distribution(Encoding(rs, hs, [majors], [minors], *zip(*bits[6:])))

    for _ in range(25):
        m, n, k, order = (rng.sample(range(count), count) for count in (4, 4, 2, 4))
        ms, ns, copies = [(1, i) for i in m], [(2, i) for i in n], [(0, 0), (0, 1)]
        blocks = [[each[i] for i in order] for each in (ms[:2] + copies, copies + ns[:2], ms[:2] + ns[:2])]
        warps = [
            operand([*blocks[0], *ms[2:], *((2, i) for i in k)], (2, 2), 4, 2),
            operand([*blocks[1], *ns[2:], *((1, i) for i in k)], (2, 2), 2, 4),
            operand([*blocks[2], *ns[2:], *ms[2:]], (), 4, 4),
        ]
        held = [tuple(zip(*chains.table(t.adaptor).values())) for t in warps]
        seen = np.zeros((2, 256), int)
        for registers, values, own, name in zip(seen, data, held, "ab"):
            registers[np.ravel(case[name])] = values[own]
        result = np.matmul(*seen.reshape(2, 16, 4, 4)).ravel()[np.ravel(case["d"])]
        outcomes.add(is_right := bool((result == (data[0] @ data[1])[held[2]]).all()))
        assert bool(hardware.fits_instruction(instruction, *warps)) == is_right
    assert outcomes == {True, False}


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
