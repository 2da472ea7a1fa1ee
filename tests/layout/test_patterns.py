import itertools

import pytest

import layoutalg as la
from layoutalg import verify


def lists(*arguments, **options):
    e = la.make_raked_tile_distribution(*arguments, **options).encoding
    return e.rs, e.hs, e.ps_to_rhss_major, e.ps_to_rhss_minor, e.ys_to_rhs_major, e.ys_to_rhs_minor


@pytest.mark.parametrize(
    ("pattern", "rows", "p_minors", "repeat"),
    [
        ("thread_raked", (4, 16, 2), ((0,), (1, 0)), 2),
        ("warp_raked", (4, 2, 16), ((0,), (2, 0)), 1),
        ("block_raked", (2, 4, 16), ((1,), (2, 0)), 0),
    ],
)
def test_the_three_patterns(pattern, rows, p_minors, repeat):
    assert lists(256, 128, 32, 8, pattern) == (
        (1,),
        (rows, (4, 8)),
        ((1,), (1, 2)),
        p_minors,
        (1, 2),
        (repeat, 1),
    )
    shuffled = ((1,), ((4, 8), rows), ((2,), (2, 1)), p_minors, (1, 2), (1, repeat))
    assert lists(256, 128, 32, 8, pattern, shuffled=True) == shuffled


def test_rows_wider_than_a_wave_have_a_third_factor():
    _, hs, _, _, *ys = lists(64, 2, 1024, 8)
    assert hs == ((1, 1, 2), (64, 8, 2)) and ys == [(1, 2, 2), (2, 2, 1)]
    assert lists(64, 2, 1024, 8, packed=True)[4:] == ((1, 2, 2), (2, 1, 2))
    assert lists(64, 2, 1024, 8, shuffled=True)[4:] == ((1, 1, 2), (1, 2, 2))


def test_wave_groups_replicate():
    assert lists(256, 64, 32, 8, wave_groups=2) == (
        (2,),
        ((16, 2), (4, 8)),
        ((0,), (1, 2)),
        ((0,), (0, 0)),
        (1, 2),
        (1, 1),
    )


def test_whatever_is_accepted_covers_the_tile_once():
    accepted = 0
    patterns = ["thread_raked", "warp_raked", "block_raked"]
    for rows, columns, vector, pattern, wave in itertools.product(
        (4, 24, 64), (8, 48, 512), (1, 8), patterns, (32, 64)
    ):
        try:
            t = la.make_raked_tile_distribution(128, rows, columns, vector, pattern, wave_size=wave)
        except la.LayoutError:
            continue
        accepted += 1
        assert t.get_lengths() == (rows, columns) and t.encoding.p_lengths == (128 // wave, wave)
        assert verify.bijective(t)
    assert accepted > 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((256, 128, 36, 8), r"columns \(36\) must be a multiple of 8"),
        ((256, 128, 48, 8), r"wave size \(64\) must be a multiple of 6"),
        ((256, 96, 32, 8), r"rows \(96\) must be a multiple of 64"),
        ((100, 128, 32, 8), "block size"),
        ((256, 2, 8, 8), "fewer elements"),
        ((256, 128, 32, 8, "raked"), "must be one of"),
    ],
)
def test_what_ck_asserts(arguments, message):
    with pytest.raises(la.LayoutError, match=message):
        la.make_raked_tile_distribution(*arguments)
