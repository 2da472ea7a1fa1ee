"""Transposing loads and asynchronous copies in the bank model, and what a report says is inferred."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import layoutalg as la
from layoutalg import hardware
from layoutalg.cpp.costs import Costs
from layoutalg.kernels import ImageToColumn
from tests.support.certificates import replayed
from tests.support.compiling import launch_of

SOURCE = Path(__file__).with_name("targets.cpp")
GFX950 = "gfx950:sramecc+:xnack-"  # as in test_targets.py, so that the file is compiled once


def window(pitch, dtype="float16", rows=16, vector=4):
    """Consecutive lanes run along a row of 64 // rows vectors."""
    lanes = la.TileDistributionEncoding((), ((rows,), (64 // rows, vector)), ((1, 2),), ((0, 0),), (2,), (1,))
    shape = (rows, 64 // rows * vector)
    view = la.make_naive_tensor_view(dtype, shape, (pitch, 1), vector, 1, address_space="lds")
    return la.make_tile_window(view, shape, (0, 0), la.make_static_tile_distribution(lanes))


def degree_by_hand(addresses):
    """Half a wave at a time over 64 banks, two dwords a lane."""
    halves = ({a // 4 + n for a in addresses[start : start + 32] for n in (0, 1)} for start in (0, 32))
    return max(max(Counter(dword % 64 for dword in half).values()) for half in halves)


def test_transposing_loads_against_a_count_by_hand():
    rng, seen = random.Random(0), set()
    for _ in range(40):
        (dtype, size), rows = rng.choice([("float16", 2), ("int8", 1)]), rng.choice([8, 16, 32])
        pitch = 64 // rows + rng.choice([0, 1, 4, 8, 12, 28, 30])  # in vectors
        w = window(pitch * 8 // size, dtype, rows, 8 // size)
        found = hardware.bank_conflicts(w, target="gfx950", via="transpose")
        addresses = [8 * (lane // (64 // rows) * pitch + lane % (64 // rows)) for lane in range(64)]
        assert found.degree == degree_by_hand(addresses) and not found.sample
        assert "64-bit transposing LDS loads on gfx950 are inferred" in found.inferred[0]
        seen.add(found.degree)
    assert {1, 2, 4} <= seen


def test_a_copy_is_accepted_exactly_if_its_lanes_are_side_by_side():
    rng = random.Random(0)
    for _ in range(100):
        bits, step = rng.choice([(16, 4), (32, 4), (96, 16), (128, 16)])
        base = 16 * rng.randrange(99)
        addresses = [base + step * lane if rng.random() < 0.9 else None for lane in range(64)]
        assert hardware.lds_instruction(addresses, bits, "store", "gfx950", via="async").degree == 1
        lane = rng.randrange(64)
        addresses[lane] = base + step * (lane + rng.choice([1, 64]))
        with pytest.raises(la.LayoutError, match="side by side"):
            hardware.lds_instruction(addresses, bits, "store", "gfx950", via="async")
    scattered = hardware.lds_instruction(range(0, 32 * 256, 256), 32, "store", "gfx1250", via="async")
    assert scattered.degree == 32


@pytest.mark.parametrize(
    ("w", "options", "message"),
    [
        (window(16), {"via": "tr"}, 'via must be "transpose", "async" or None'),
        (window(16), {"via": "transpose", "target": "gfx942"}, "these have: gfx1250, gfx950"),
        (window(16), {"via": "transpose", "op": "store"}, 'needs op="load"'),
        (window(16), {"via": "async"}, 'needs op="store"'),
        (
            window(32, vector=8),
            {"via": "transpose"},
            "reads 4 consecutive float16, but this window's vector is 8",
        ),
        (window(8, "float32", vector=2), {"via": "transpose"}, "16 bits or fewer"),
        (window(16), {"via": "async", "op": "store"}, "bits a lane, not 64"),
        (
            window(32, vector=8),
            {"via": "async", "op": "store", "target": "gfx942"},
            "32 bits a lane, not 128",
        ),
        (window(40, vector=8), {"via": "async", "op": "store"}, "lane 4 lands at byte 64 and not at 80"),
    ],
)
def test_what_no_instruction_does_is_refused(w, options, message):
    with pytest.raises(la.LayoutError, match=message):
        hardware.bank_conflicts(w, **{"target": "gfx950"} | options)


def test_a_transposing_load_needs_all_lanes_and_aligned_addresses():
    with pytest.raises(la.LayoutError, match="these are idle: 60-63"):
        hardware.lds_instruction(range(0, 480, 8), 64, target="gfx950", via="transpose")
    askew = hardware.lds_instruction(range(4, 516, 8), 64, target="gfx950", via="transpose")
    assert "misaligned" in askew.inferred[-1]


def test_a_sibling_of_the_measured_chip_is_inferred():
    inferred = [hardware.lds_instruction([0], 32, target=each).inferred for each in ("gfx1100", "gfx1151")]
    assert list(map(bool, inferred)) == [False, True]
    assert not hardware.lds_instruction([0], 32, target="gfx942:xnack-").inferred


@pytest.mark.parametrize("pitch", [pytest.param(16, marks=pytest.mark.campaign), 32])
def test_a_compiled_transposing_load_costs_what_its_own_addresses_do(pitch):
    def transposed(x, y):
        assert len(x) >= 16 * pitch
        for i in range(16):
            for j in range(16):
                y[j * 16 + i] = x[i * pitch + j]

    degree = degree_by_hand([2 * (lane // 4 * pitch + lane % 4 * 4) for lane in range(64)])
    launch = launch_of(SOURCE, f"transpose_{pitch}", target=GFX950, reference=transposed)
    report = la.check(launch, require="conflict_free")
    [summary] = {f.summary for f in report.findings if f.name == "conflict_free" and "load" in f.summary}
    assert bool(report) == (degree == 1) and summary.startswith("64-bit transposing LDS loads have")
    assert ("no bank conflict" if degree == 1 else f"degree {degree}:") in summary
    assert str(report).count(f"transposing LDS loads on {GFX950} are inferred") == 1
    if report:
        assert replayed(report)
    launch.observe(
        {name: np.zeros(16 * pitch, np.float16) for name in "xy"}, costs := Costs("gfx950"), True, 1
    )
    assert [cost.worst for line, cost in costs.lines.items() if line.via == "transpose"] == [degree]
    assert "unconfirmed for LDS 64-bit transposing loads" in costs.table()[-1]


def test_a_compiled_copy_is_named():
    def copied(x, y):
        for i in range(256):
            y[i] = x[i]

    launch = launch_of(SOURCE, "async_copy", target=GFX950, reference=copied)
    report = la.check(launch, require="conflict_free")
    assert report and "128-bit asynchronous LDS stores have no bank conflict" in str(report)
    launch.observe({name: np.zeros(256, np.int32) for name in "xy"}, costs := Costs("gfx950"), True, 1)
    assert any(line.startswith("LDS asynchronous store 16 B") for line in costs.table())


def test_a_report_says_once_what_is_inferred():
    k = ImageToColumn()
    kargs = k.make_packed_kargs(N=1, C=8, input_spatial_lengths=(4, 4), filter_spatial_lengths=(3, 3))
    report = la.check(k.launch(kargs))
    assert sum(finding.name == "cache_lines" for finding in report.findings) == 2
    assert str(report).count("the lanes that coalesce") == 1
    assert (report.findings[-1].name, report.findings[-1].role) == ("inferred_hardware", "note")
    on_gfx1250 = la.check(window(16).built_for(target="gfx1250"), require="conflict_free")
    assert on_gfx1250.findings[-1].details[0].endswith("on gfx1250 are inferred, not documented or measured.")
