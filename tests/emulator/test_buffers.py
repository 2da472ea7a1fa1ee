"""Buffer instructions at the edge of their range, loads straight to LDS, and accesses in assembly."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.instructions import ROW, THREADS, assert_starts_with, attempt, output, words

(DATA,) = words(0, 1, ROW)
THREAD = np.arange(THREADS, dtype=np.uint32)
FLAGS = THREAD % 3
RANGE = 1000  # in bytes; it ends inside a vector of 16
RANGES = np.full(THREADS, RANGE, np.uint32)
# Some lie just below 2**32 or have the top bit set, which is how CK masks a lane.
OFFSETS = np.select(
    [THREAD % 11 == 5, THREAD % 13 == 5], [4 * THREAD + 2**31, np.uint32(2**32 - 16)], 4 * THREAD + 4
)


def loaded(offsets, count):
    return np.array(
        [
            [DATA.flat[at // 4] if at < RANGE else 0 for at in range(start, start + 4 * count, 4)]
            for start in offsets.tolist()
        ]
    )


def stored(is_stored):
    expected = np.zeros(THREADS * ROW, np.uint32)
    expected[: RANGE // 4] = (DATA[:, :4] * is_stored[:, None]).ravel()[: RANGE // 4]
    return expected


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1100", "gfx1201"])
def test_each_dword_is_checked_by_itself(target):
    expected = np.hstack(
        [loaded(OFFSETS, 4), loaded(OFFSETS, 2), loaded(OFFSETS, 1), loaded(OFFSETS, 1) % 256]
    )
    assert_starts_with(output("buffer_loads", target, OFFSETS, RANGES, DATA), expected)
    found = output("buffer_store", target, 16 * THREAD, RANGES, DATA)
    np.testing.assert_array_equal(found.ravel(), stored(THREAD >= 0))


@pytest.mark.parametrize(("target", "counted"), [("gfx942", 0), ("gfx1100", 16)])
def test_only_rdna3_counts_the_scalar_offset_against_the_range(target, counted):
    found = output("buffer_load_with_scalar_offset", target, 4 * THREAD, RANGES, DATA)
    np.testing.assert_array_equal(found[:, 0], DATA.flat[THREAD + 4] * (4 * THREAD + counted < RANGE))


def test_a_range_beyond_the_allocation_protects_nothing():
    run, *_ = attempt("buffer_loads", "gfx942", THREAD * 4 * ROW + 4 * ROW - 8, RANGES * 1000, DATA)
    assert {fault.kind for fault in run.faults} == {"out_of_bounds"}


def test_atomics_past_the_range_are_dropped():
    offsets, first = RANGE - 8 + THREAD % 4 * 4, RANGE // 4 - 2
    run, found, after = attempt("buffer_atomic", "gfx942", offsets, RANGES)
    assert not run.faults and after.sum() == 128 and after.flat[first : first + 2].tolist() == [64, 64]
    np.testing.assert_array_equal(found[:, 0], THREAD // 4 * (offsets < RANGE))
    run, _, after = attempt("buffer_atomic_of_halves", "gfx942", offsets, RANGES)
    assert after.ravel()[first : first + 4].view(np.float16).tolist() == [64, 128, 64, 128, 0, 0, 0, 0]


def test_assembly_loads_only_where_exec_is_set():
    found = output("asm_buffer_load", "gfx942", np.column_stack([OFFSETS, FLAGS]), RANGES, DATA)
    assert_starts_with(found, np.where(FLAGS[:, None], loaded(OFFSETS + 4, 4), 7))


def test_assembly_stores_only_where_exec_is_set():
    found = output("asm_buffer_store", "gfx942", np.column_stack([16 * THREAD, FLAGS]), RANGES, DATA)
    np.testing.assert_array_equal(found.ravel(), stored(FLAGS > 0))


def test_assembly_adds_only_where_exec_is_set():
    run, _, after = attempt("asm_global_atomic", "gfx942", np.column_stack([4 * FLAGS, FLAGS]))
    assert not run.faults and after[0, :4].view(bfloat16).tolist() == [0, 0, 0, 0, 85, 170, 85, 170]


def test_assembly_reads_lds():
    expected = np.column_stack([DATA[:, :2], DATA[:, 1] >> 8 & 255])[THREAD ^ 65]
    assert_starts_with(output("asm_lds", "gfx942", DATA), expected)


@pytest.mark.parametrize(
    ("kernel", "target", "count"),
    [("builtin_to_lds", "gfx90a", 1), ("asm_to_lds", "gfx942", 1), ("builtin_to_lds_wide", "gfx950", 4)],
)
def test_lanes_land_side_by_side_in_lds(kernel, target, count):
    assert_starts_with(output(kernel, target, OFFSETS, RANGES, DATA), loaded(OFFSETS, count)[THREAD ^ 64])


def test_a_global_load_to_lds():
    assert_starts_with(output("global_to_lds", "gfx942", c=DATA), DATA[THREAD ^ 64, :1])


@pytest.mark.parametrize("kernel", ["asm_buffer_load_not_awaited", "builtin_to_lds_not_awaited"])
def test_a_load_that_is_not_waited_for_is_a_race(kernel):
    run, *_ = attempt(kernel, "gfx942", np.column_stack([OFFSETS, FLAGS]), RANGES, DATA)
    assert {fault.kind for fault in run.faults} == {"race"}
