"""Instructions between lanes, against loops over one wave at a time."""

import numpy as np
import pytest

from tests.support.instructions import (
    BLOCK,
    THREADS,
    WAVE,
    assert_starts_with,
    attempt,
    field,
    output,
    words,
)

each_wave_size = pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1201"])
with_idle_lanes = pytest.mark.parametrize("idle", [0, 0.3])


def check(name, target, idle, model):
    """`model` gets a lane, the wave's x and y, its active lanes, and the wave's number in its block."""
    (x, y), size = words(name.encode()[0], 2), WAVE[target]
    is_active = np.random.default_rng(1).random(THREADS) >= idle
    found = output(name, target, x, y, is_active.astype(np.uint32))
    for first in range(0, THREADS, size):
        wave = slice(first, first + size)
        active = np.flatnonzero(is_active[wave]).tolist()
        for lane in active:
            expected = model(lane, x[wave].tolist(), y[wave].tolist(), active, first % BLOCK // size)
            assert found[first + lane, : len(expected)].tolist() == expected, (first, lane)
    assert not found[~is_active].any()


def read(x, active, source, otherwise=0):
    return x[source] if source in active else otherwise


@each_wave_size
@with_idle_lanes
def test_shuffles(target, idle):
    def model(lane, x, y, active, _):
        sources = []
        for width in (len(x), 8):
            group, by, partner = (
                range(lane - lane % width, lane - lane % width + width),
                y[lane] % 8,
                lane ^ y[lane] % 32,
            )
            sources += [group[y[lane] % width], *(s if s in group else lane for s in (lane - by, lane + by))]
            sources.append(partner if partner < group.stop else lane)
        return [read(x, active, source) for source in sources]

    check("shuffles", target, idle, model)


def test_shuffles_of_other_sizes():
    (a, b), thread = words(0, 2, 2), np.arange(THREADS)
    expected = np.column_stack([a[thread ^ 1], a[thread ^ 2, 0] % 2**16, np.full(THREADS, 7)])
    assert_starts_with(output("wide_shuffles", "gfx942", a, b), expected)


@each_wave_size
@with_idle_lanes
def test_votes(target, idle):
    def model(lane, x, y, active, _):
        def mask(holds):
            return list(divmod(sum(1 << each for each in active if holds(each)), 2**32))[::-1]

        some, everyone = any(x[each] % 32 == 0 for each in active), mask(lambda each: True)
        less, below = mask(lambda each: x[each] % 4 < y[each] % 4), (x[lane] % 2**lane).bit_count()
        return [*mask(lambda each: x[each] % 2), *everyone, some, not some, lane, *less, *everyone, below + 3]

    check("votes", target, idle, model)


@each_wave_size
@with_idle_lanes
def test_reading_one_lane(target, idle):
    check("single_lanes", target, idle, lambda lane, x, y, active, wave: [x[active[0]], x[5], x[wave]])


@each_wave_size
@with_idle_lanes
def test_permutes_and_swizzles(target, idle):
    def model(lane, x, y, active, _):
        senders = [each for each in active if y[each] // 4 % len(x) == lane]
        sources = [y[lane] // 4 % len(x), max(senders, default=None), lane ^ 3, lane ^ 4, lane // 8 * 8 + 3]
        return [read(x, active, source) for source in sources]

    check("permutes", target, idle, model)


@each_wave_size
@with_idle_lanes
def test_dpp(target, idle):
    def model(lane, x, y, active, _):
        row, place = divmod(lane, 16)
        places = [place ^ 3, place + 3, place - 2, (place - 5) % 16, 15 - place, place ^ 7, 7]
        sources = [16 * row + each if 0 <= each < 16 else None for each in places]
        if len(x) == 64:
            sources += [
                lane + 1,
                (lane + 1) % 64,
                lane - 1,
                (lane - 1) % 64,
                16 * row - 1,
                31 if row > 1 else None,
            ]
        else:
            sources.append(lane ^ 5)
        is_written = row in (0, 1, 3) and place // 4 in (1, 2)
        pairs = [
            (read(x, active, s, y[lane]), read(x, active, s) if is_written else y[lane]) for s in sources
        ]
        return [word for pair in pairs for word in pair]

    check("dpp", target, idle, model)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
@with_idle_lanes
def test_row_permutes(target, idle):
    def model(lane, x, y, active, _):
        own = lane // 16 * 16 + [0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15][lane % 16]
        of_eight = lane // 8 * 8 + [6, 4, 2, 7, 5, 3, 1, 0][lane % 8]
        return [
            read(x, active, of_eight),
            x[own],
            read(x, active, own ^ 16, y[lane]),
            read(x, active, own ^ 16),
        ]

    check("row_permutes", target, idle, model)


def test_a_scan_of_each_row():
    (a,) = words(0, 1)
    expected = a.reshape(-1, 16).cumsum(axis=1, dtype=np.uint32).reshape(-1, 1)
    assert_starts_with(output("scan_of_rows", "gfx942", a), expected)


def test_dpp_with_no_source_and_no_old_value_is_unset():
    assert [fault.kind for fault in attempt("dpp_from_nowhere", "gfx942")[0].faults] == ["uninitialised"]


def test_swaps():
    (a, b), expected = words(0, 2), []
    for size in (16, 32):
        first, second = (each.reshape(-1, 2, size).copy() for each in (a, b))
        first[:, 1], second[:, 0] = second[:, 0].copy(), first[:, 1].copy()
        expected += [first.ravel(), second.ravel()]
    assert_starts_with(output("swaps", "gfx950", a, b), np.column_stack(expected))


def test_votes_of_a_block():
    (a,) = words(0, 1)
    expected = np.column_stack([(a % 2).reshape(-1, BLOCK).sum(axis=1), [1, 0], [0, 1]])
    assert_starts_with(output("block_votes", "gfx942", a), expected.repeat(BLOCK, axis=0))


def test_transposing_reads_of_lds_give_each_lane_a_column():
    (a,) = words(0, 1, 2)
    run, found, _ = attempt("transposing_reads", "gfx950", a)
    assert not run.faults and "is inferred" in str(run)
    for place, dtype, count in ((0, np.uint16, 4), (2, np.uint8, 8)):
        tiles = a.view(dtype).reshape(-1, count, 16)
        np.testing.assert_array_equal(
            field(found, place, dtype, count), tiles.swapaxes(1, 2).reshape(-1, count)
        )


def test_transposing_loads_give_a_wmma_operand():
    """Of 16x16 tiles [k, m], lane m gets k = 0..7 and lane m + 16 gets k = 8..15."""
    tiles = np.random.default_rng(0).integers(0, 2**16, (THREADS // 32, 16, 16))
    for place, dtype, run_of_k in ((0, np.uint16, 8), (4, np.uint8, 4)):
        reads = [(k + row, m) for k in range(0, 16, run_of_k) for m in (0, 8) for row in range(run_of_k)]
        a = np.array([tile[k, m : m + 8] for tile in tiles for k, m in reads]).astype(dtype)
        expected = np.array([tile[k : k + 8, m] for tile in tiles for k in (0, 8) for m in range(16)])
        found = output("transposing_reads", "gfx1201", a)
        np.testing.assert_array_equal(field(found, place, dtype, 8), expected.astype(dtype))


def test_a_transposing_read_needs_the_whole_wave():
    run, *_ = attempt("transposing_read_with_idle_lanes", "gfx1201", c=np.arange(THREADS, dtype=np.uint32))
    assert [fault.kind for fault in run.faults] == ["undefined"]
