import math

import pytest
from hypothesis import given, settings

import layoutalg as la
from layoutalg import cpp, hardware
from layoutalg.hardware import search
from layoutalg.hardware.arrangements import Arrangement
from tests.support import chains, layouts

Encoding = la.TileDistributionEncoding


def along_rows(rows, columns, vector=8, wave_size=64):
    lanes = wave_size // (columns // vector)
    hs = (rows // lanes // 4, 4, lanes), (columns // vector, vector)
    return Encoding((), hs, ((1,), (1, 2)), ((1,), (2, 0)), (1, 2), (0, 1))


def operand(rows, columns, vector=8, wave_size=64):
    groups = wave_size // 16
    hs = (rows // 64, 4, 16), (columns // groups // vector, groups, vector)
    return Encoding((), hs, ((1,), (2, 1)), ((1,), (1, 2)), (1, 2, 2), (0, 0, 2))


def window(d, e, dtype):
    t = la.make_static_tile_distribution(e)
    return la.make_tile_window(
        la.make_tensor_view(dtype, d, "lds"), t.get_lengths(), (0,) * len(d.lengths), t
    )


def assert_is_what_it_says(found, write, read, dtype, target):
    offsets = found.descriptor.offsets()
    assert len(set(offsets.flat)) == offsets.size
    for e, op, conflicts, vector in [
        (write, "store", found.write, found.write_vector),
        (read, "load", found.read, found.read_vector),
    ]:
        through = window(found.descriptor, e, dtype)
        assert through.scalar_per_vector == vector
        assert hardware.bank_conflicts(through, op, target).degree == conflicts.degree


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"])
@pytest.mark.parametrize("tile", [(64, 32), (256, 64)])
def test_the_published_tiles_need_no_extra_bytes(tile, target):
    wave_size = 32 if target.startswith("gfx1") else 64
    write, read = along_rows(*tile, wave_size=wave_size), operand(*tile, wave_size=wave_size)
    found = hardware.suggest_lds_layout(write, read, "fp16", target)
    assert found.plain_read.degree > 1 and found.is_conflict_free and all(found.proofs)
    assert (found.extra_bytes, found.total_bytes) == (0, 2 * math.prod(tile))
    assert (found.write_vector, found.read_vector) == (8, 8)
    assert_is_what_it_says(found, write, read, "fp16", target)


def test_the_printed_cpp_reads_back_as_the_same_layout_with_its_vectors():
    found = hardware.suggest_lds_layout(along_rows(64, 32), operand(64, 32), "fp16", "gfx950")
    (back,) = cpp.read(cpp.emit(found.descriptor)).values()
    assert (back.offsets() == found.descriptor.offsets()).all()
    assert window(back, operand(64, 32), "fp16").scalar_per_vector == 8


def test_a_layout_without_conflicts_is_left_alone():
    found = hardware.suggest_lds_layout(along_rows(64, 32), along_rows(64, 32), "fp16")
    assert la.to_cute(found.descriptor) == "(64,32):(32,1)"


def test_a_smaller_distribution_steps_over_the_tile():
    warp = Encoding((), ((16,), (4, 8)), ((2, 1),), ((0, 0),), (2,), (1,))
    found = hardware.suggest_lds_layout(along_rows(64, 64), warp, "fp16", tile=(128, 64))
    assert found.is_conflict_free and found.read.instruction_count == 16


def test_a_reader_of_a_part_needs_no_tile():
    found = hardware.suggest_lds_layout(along_rows(128, 64), operand(64, 32), "fp16")
    assert found.is_conflict_free and "128x64 of float16; the read covers it in 4 steps of 64x32" in repr(
        found
    )


def rows_of(stride, vector=8):
    return la.make_naive_tensor_descriptor((64, 64), (stride, 1), vector, 1)


@pytest.mark.parametrize(
    ("current", "said"),
    [
        (rows_of(72), "degree 2 -> 1"),
        (rows_of(80), "no conflict either; this one takes fewer bytes"),
        (rows_of(64, vector=2), "vectors of 2 -> 8"),
        (rows_of(48), "injective is refuted"),  # which has no conflict, and takes fewer bytes
        (rows_of(84), "misaligned"),
        (rows_of(1040), "does not fit in LDS"),
    ],
)
def test_a_current_layout_that_can_be_bettered(current, said):
    found = hardware.suggest_lds_layout(along_rows(64, 64), operand(64, 64), "fp16", current=current)
    assert not found.keeps_current and found.is_conflict_free and found.extra_bytes == 0
    assert said in repr(found)
    assert f"is the current layout, of {2 * current.get_element_space_size()} bytes" in repr(found)


def test_a_current_layout_that_is_as_good_is_kept():
    current = layouts.swizzled(64, 8).built_for(dialect="develop")
    found = hardware.suggest_lds_layout(along_rows(64, 64), operand(64, 64), "fp16", current=current)
    assert found.keeps_current and found.descriptor == current and "already as good" in repr(found)


def test_a_transpose_keeps_the_wider_vector_and_says_so():
    columns = Encoding((), ((16, 4), (4, 4, 4)), ((2,), (2, 1)), ((1,), (2, 0)), (2, 1), (0, 1))
    found = hardware.suggest_lds_layout(along_rows(64, 64), columns, "fp16")
    assert (found.write_vector, found.read_vector) == (8, 1)
    assert "the read loses its vectors of 4" in repr(found)
    assert_is_what_it_says(found, along_rows(64, 64), columns, "fp16", "gfx942")


def test_the_cheapest_pad_wins_if_no_xor_does(monkeypatch):
    monkeypatch.setattr(search, "_MAX_XORS", 0)
    write, read = along_rows(64, 64), operand(64, 64)
    found = hardware.suggest_lds_layout(write, read, "fp16")
    assert found.is_conflict_free and la.to_cute(found.descriptor) == "(64,64):(80,1)"
    assert found.extra_bytes == 63 * 32
    assert_is_what_it_says(found, write, read, "fp16", "gfx942")


def test_the_best_is_given_if_the_vectors_leave_nothing_free():
    write = along_rows(64, 32)
    read = Encoding((), ((64,), (16, 2)), ((1,),), ((0,),), (2, 2), (0, 1))
    found = hardware.suggest_lds_layout(write, read, "fp16")
    assert (found.plain_read.degree, found.read.degree, found.write.degree, found.extra_bytes) == (
        16,
        4,
        1,
        0,
    )
    assert not found.is_conflict_free and "does better" in repr(found)
    assert_is_what_it_says(found, write, read, "fp16", "gfx942")


@given(chains.randoms)
@settings(max_examples=settings().max_examples // 4)
def test_random_distributions(rng):
    tile, dtype = (rng.choice([16, 32]), 32), rng.choice(["fp16", "fp32", "fp64"])
    write, read = (chains.random_encoding(rng, tile, 64, 2) for _ in "wr")
    found = hardware.suggest_lds_layout(write, read, dtype)
    assert_is_what_it_says(found, write, read, dtype, "gfx942")
    cycles = [
        sum(c.total_extra_cycles for c in pair)
        for pair in [(found.write, found.read), (found.plain_write, found.plain_read)]
    ]
    assert cycles[0] <= cycles[1]


@given(chains.randoms)
def test_an_arrangement_and_its_descriptor_agree(rng):
    vector = rng.choice([1, 2, 4])
    tile = (rng.choice([1, 3, 4]), rng.choice([2, 6, 8]), vector * rng.choice([2, 4, 6]))
    arrangement = Arrangement(tile, 2, vector)
    for _ in range(rng.randint(0, 3)):
        arrangement = rng.choice([*arrangement.with_one_more_xor(32), arrangement])
    arrangement = rng.choice([arrangement, rng.choice(list(arrangement.with_a_pad(32)))])
    d = arrangement.descriptor()
    assert d.offsets().ravel().tolist() == list(map(arrangement.offsets, range(arrangement.size)))
    assert d.get_element_space_size() == arrangement.size + arrangement.extra_elements
    assert vector == 1 or d.get_top_dimension_safe_vector_length_strides()[0][2] == vector


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"target": "gfx1100"}, r"must be \(32,\)"),
        ({"tile": (96, 32)}, "must divide"),
        ({"tile": (2048, 32)}, "bytes of LDS"),
        ({"dtype": "fp12"}, "not an element type"),
        ({"dtype": "pk_int4", "read": operand(64, 32, vector=1)}, "pairs"),
        ({"read": None}, "must be a distribution"),
        ({"write": along_rows(64, 128), "read": along_rows(128, 64)}, "64x128 and the read's 128x64"),
        ({"current": la.make_naive_tensor_descriptor_packed((32, 64))}, "transposed"),
        ({"current": la.make_naive_tensor_descriptor_packed((64, 32)), "tile": (128, 32)}, "64x32; leave"),
        ({"current": la.make_naive_tensor_descriptor((64, 32), (la.symbols("P"), 1))}, "depends on P"),
        ({"current": along_rows(64, 32)}, "must be a TensorDescriptor"),
    ],
)
def test_bad_input(changes, reason):
    with pytest.raises(la.LayoutError, match=reason):
        hardware.suggest_lds_layout(
            **{"write": along_rows(64, 32), "read": operand(64, 32), "dtype": "fp16"} | changes
        )
