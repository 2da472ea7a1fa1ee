"""Slices are held to compiled CK of November 2025."""

import numpy as np
import pytest

import layoutalg as la
from tests.reference import each_case


def distribution(case):
    return la.make_static_tile_distribution(la.TileDistributionEncoding(**case["input"]))


def sliced(t, case):
    part, origins, lengths = la.slice_distribution_from_x(t, case["begins"], case["ends"])
    return [list(h) for h in part.encoding.hs], list(origins), list(lengths)


def is_the_region(t, case, hs, origins, lengths):
    """Whether each thread's registers of the slice hold the range's own elements, found by listing them."""
    part = distribution({"input": case["input"] | {"hs_lengthss": hs}})
    ends = [whole if end == -1 else end for end, whole in zip(case["ends"], t.get_lengths())]
    shape = [end - begin for begin, end in zip(case["begins"], ends)]
    if list(part.get_lengths()) != shape or list(part.encoding.y_lengths) != lengths:
        return False
    if any(start + n > whole for start, n, whole in zip(origins, lengths, t.encoding.y_lengths)):
        return False
    tops = np.indices(part.adaptor.get_lengths()).reshape(len(part.adaptor.top), -1)
    shift = np.array([0] * t.get_num_of_dimension_p() + origins)[:, None]
    held = np.array(t.adaptor.calculate_bottom_index(list(tops + shift)))
    wanted = np.array(part.adaptor.calculate_bottom_index(list(tops))) + np.array(case["begins"])[:, None]
    return part.encoding.p_lengths == t.encoding.p_lengths and bool((held == wanted).all())


@each_case("slices")
@pytest.mark.parametrize("dialect", ["2024", "develop"])
def test_a_slice_is_cks_or_else_the_region_itself(case, dialect):
    t = distribution(case).built_for(dialect=dialect)
    try:
        ours = sliced(t, case)
    except la.LayoutError:
        assert "error" in case
        return
    cks = case.get("hs_lengthss"), case.get("y_origins"), case.get("y_lengths")
    if dialect == "develop" and "error" not in case:
        assert ours == cks
    else:
        assert ours == cks or is_the_region(t, case, *ours)


def test_the_dialect_decides_where_ck_returns_another_region():
    e = la.TileDistributionEncoding((), ((2, 3, 4),), ((1,),), ((2,),), (1, 1), (0, 1))
    t, case = la.make_static_tile_distribution(e), {"begins": [0], "ends": [8]}
    assert sliced(t, case) == ([[1, 2, 4]], [0, 0], [1, 2])
    assert sliced(t.built_for(dialect="develop"), case) == ([[2, 1, 4]], [0, 0], [2, 1])


@pytest.mark.parametrize(
    ("begin", "end", "message"),
    [
        (0, 3, r"cuts H0\[0\], which is spread over threads; and CK needs .* its 2 threads times a divisor"),
        (56, 72, "not a region of X0, whose length is 64"),
        (8, 8, "not a region"),
    ],
)
def test_a_refusal_says_why(begin, end, message):
    e = la.TileDistributionEncoding((), ((2, 4, 8),), ((1,),), ((0,),), (1, 1), (1, 2))
    with pytest.raises(la.LayoutError, match=message):
        la.slice_distribution_from_x(la.make_static_tile_distribution(e), [begin], [end])
