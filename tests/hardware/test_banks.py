"""The published examples that docs/hardware.md credits. Addresses are in bytes."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import layoutalg as la
from layoutalg.hardware import lds_instruction
from layoutalg.hardware.tables import INSTRUCTION_BITS, lds_rule
from layoutalg.targets.gpus import TARGETS

STRIDES = (4, 8, 16, 32, 64, 128, 256, 512)
COUNTERS = {32: (0, 2, 6, 14, 30, 62, 62, 62), 64: (0, 4, 12, 28, 60, 60, 60), 128: (0, 8, 24, 56, 56, 56)}
MEASURED = [(bits, *pair) for bits, row in COUNTERS.items() for pair in zip(STRIDES[-len(row) :], row)]


def operand_read(address, target="gfx942"):
    return lds_instruction([address(lane % 16, lane // 16) for lane in range(64)], 128, "load", target)


def row_write(address):
    return lds_instruction([address(lane // 4, lane % 4) for lane in range(64)], 128, "store")


def test_all_21_counters_are_here():
    assert len(MEASURED) == 21


@pytest.mark.parametrize(("bits", "stride", "extra_cycles"), MEASURED)
def test_1_measured_counters_of_strided_reads(bits, stride, extra_cycles):
    assert lds_instruction([stride * lane for lane in range(64)], bits).extra_cycles == extra_cycles


@pytest.mark.parametrize("lanes", range(1, 21))
def test_2_idle_lanes_add_nothing_but_an_empty_phase_takes_a_cycle(lanes):
    found = lds_instruction([128 * lane for lane in range(lanes)], 32, target="gfx90a")
    assert (found.extra_cycles, found.cycles) == (lanes - 1, lanes + 1)


def test_3_a_column():
    assert lds_instruction([128 * lane for lane in range(32)], 32).degree == 32


def test_4_and_5_rows_of_64_bytes():
    assert row_write(lambda r, c: 64 * r + 16 * c).degree == 1
    read = operand_read(lambda r, c: 64 * r + 16 * c)
    assert read.degree == 2  # consecutive groups of 8 would give 4
    assert read.collisions[0] == (0, 0, (0, 2), 2)
    assert read.phases[0] == (0, 1, 2, 3, 20, 21, 22, 23)
    assert read.banks[1] == (16, 17, 18, 19)


def test_6_the_swizzle_and_its_wrong_row_decomposition():
    def right(r, c):
        return 128 * (r // 2) + 16 * ((4 * (r % 2) + c) ^ (r // 2 % 8))

    def wrong(r, c):
        return 128 * (r % 32) + 16 * ((4 * (r // 32) + c) ^ (r % 8))

    assert (row_write(right).degree, operand_read(right).degree) == (1, 1)
    assert (row_write(wrong).degree, operand_read(wrong).degree) == (2, 1)


def test_7_to_9_rows_of_128_bytes():
    assert lds_instruction([16 * lane for lane in range(64)], 128, "store").degree == 1
    assert operand_read(lambda r, c: 128 * r + 16 * c).phase_degrees == (4,) * 8
    assert operand_read(lambda r, c: 128 * r + 16 * (c ^ r % 8)).degree == 1


def test_10_to_13_on_gfx950():
    def padded(r, c):
        e = 64 * (r // 16 % 8 + 8 * (r % 16) + 128 * (r // 128)) + 8 * c
        return 2 * (e + 16 * (e // 512))

    def rotated(r, c):
        return 128 * r + 16 * ((c + 2 * (r // 4)) % 8 ^ (1 - r // 2 % 2))

    layouts = [lambda r, c: 128 * r + 16 * c, lambda r, c: 128 * r + 16 * (c ^ r // 2 % 8), padded, rotated]
    assert [operand_read(layout, "gfx950").degree for layout in layouts] == [4, 1, 1, 1]


def test_14_and_15_pads_on_gfx950():
    pads = (16, 32, 64, 128, 256)
    degrees = [operand_read(lambda r, c, pad=pad: (1024 + pad) * r + 32 * c, "gfx950").degree for pad in pads]
    assert degrees == [2, 2, 2, 4, 8]
    assert operand_read(lambda r, c: 1040 * r + 32 * c + 32 * (r // 2), "gfx950").degree == 1


def crossed(*groups):
    return [
        {half + lane for a, b in group for lane in range(a, b + 1)} for half in (0, 32) for group in groups
    ]


@pytest.mark.parametrize(
    ("op", "bits", "groups"),
    [
        ("load", 64, crossed([(0, 31)])),
        (
            "load",
            96,
            crossed([(0, 3), (20, 23)], [(4, 7), (16, 19)], [(8, 11), (28, 31)], [(12, 15), (24, 27)]),
        ),
        ("load", 128, crossed([(0, 3), (12, 15), (20, 27)], [(4, 11), (16, 19), (28, 31)])),
        ("store", 64, crossed([(0, 15)], [(16, 31)])),
    ],
)
def test_16_every_pair_of_lanes_on_gfx950(op, bits, groups):
    for pair in itertools.combinations(range(64), 2):
        addresses = [None] * 64
        addresses[pair[0]], addresses[pair[1]] = 0, 256
        conflicts = lds_instruction(addresses, bits, op, "gfx950").degree > 1
        assert conflicts == any(group.issuperset(pair) for group in groups)


def test_pads_of_rows_of_128_bytes():
    assert [operand_read(lambda r, c, pad=pad: (128 + pad) * r + 16 * c).degree for pad in (0, 16, 32)] == [
        4,
        2,
        1,
    ]


def test_the_rdna_targets_group_128_bit_reads_differently():
    addresses = [64 * (lane % 16) + 16 * (lane // 16) for lane in range(32)]
    assert [lds_instruction(addresses, 128, target=target).degree for target in ("gfx1100", "gfx1201")] == [
        2,
        4,
    ]


def test_one_address_is_broadcast_but_updates_of_it_take_turns():
    assert lds_instruction([8] * 64, 32).degree == 1
    assert lds_instruction([8] * 64, 32, "update").degree == 32


def test_inferred_facts_are_named_only_where_they_matter():
    dwords = [4 * lane for lane in range(64)]
    assert lds_instruction(dwords, 32).inferred == ()
    for arguments, words in [
        ((dwords, 32, "load", "gfx90a"), "lane groups"),
        ((dwords, 32, "load", "gfx950"), "disagree"),
        ((dwords, 16), "lane groups"),
        (([2 * lane for lane in range(64)], 16), "bytes of one dword"),
        (([0] * 64, 32, "store"), "one address"),
        ((dwords, 128), "multiple of 16"),
    ]:
        assert words in repr(lds_instruction(*arguments))


def test_every_rule_serves_each_lane_once():
    for target, op, bits in itertools.product(TARGETS, ("load", "store"), INSTRUCTION_BITS):
        assert sorted(sum(lds_rule(target, op, bits).phases, ())) == list(range(TARGETS[target].wave_size))


@given(
    st.lists(st.none() | st.integers(0, 600), max_size=32),
    st.sampled_from(INSTRUCTION_BITS),
    st.sampled_from(["load", "store", "update"]),
    st.sampled_from(list(TARGETS)),
)
def test_the_vectorised_degrees_match_the_listed_collisions(addresses, bits, op, target):
    found = lds_instruction(addresses, bits, op, target)
    for phase, degree in enumerate(found.phase_degrees):
        assert degree == max((c.degree for c in found.collisions if c.phase == phase), default=1)


@pytest.mark.parametrize(
    "arguments",
    [([0], 48), ([0] * 65, 32), ([-4], 32), ([0.5], 32), ([0], 32, "read"), ([0], 32, "load", "sm90")],
)
def test_bad_input(arguments):
    with pytest.raises(la.LayoutError):
        lds_instruction(*arguments)
