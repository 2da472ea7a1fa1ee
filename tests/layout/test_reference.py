"""The model against what CK's own code computed."""

import itertools

import numpy as np
import pytest

import layoutalg as la
from tests.reference import build_descriptor, each_case

WRAPS_AT_32_BITS = {"desc-024"}


def indices(lengths):
    return itertools.product(*map(range, lengths))


def has_modulo(case):
    return any(t["op"] == "modulo" for stage in case["stages"] for t in stage)


@each_case("descriptors")
def test_descriptor(case):
    d = build_descriptor(case)
    assert list(d.get_lengths()) == case["lengths"]
    assert d.get_element_space_size() == case["element_space_size"]
    lengths, strides = d.get_top_dimension_safe_vector_length_strides()
    assert (list(lengths), list(strides)) == (case["ck_vector_lengths"], case["ck_vector_strides"])
    if case["id"] in WRAPS_AT_32_BITS:
        assert la.verify.fits_index_type(d).status == "refuted"
        return
    valid = np.array([flag == "1" for flag in case["valid"]])
    assert d.valid_mask().ravel().tolist() == valid.tolist()
    assert d.offsets().ravel()[valid].tolist() == np.array(case["offsets"])[valid].tolist()
    assert [d.calculate_offset(index) for index in indices(case["lengths"])] == d.offsets().ravel().tolist()
    for move in case["moves"]:
        moved = la.move_tensor_coordinate(d, la.make_tensor_coordinate(d, move["from"]), move["step"])
        assert la.coordinate_has_valid_offset(d, moved) == move["direct_valid"]
        if move["direct_valid"]:
            assert moved.get_offset() == move["direct_offset"]
            assert has_modulo(case) or moved.get_offset() == move["offset"]


def assert_maps_match(t, case):
    adaptor = t.get_ps_ys_to_xs_adaptor()
    assert list(t.get_lengths()) == case["x_lengths"]
    assert list(adaptor.get_lengths()) == case["p_lengths"] + case["y_lengths"]
    if 0 in case["y_lengths"]:
        return
    tops = np.indices(adaptor.get_lengths()).reshape(len(adaptor.get_lengths()), -1)
    xs = np.broadcast_arrays(*adaptor.calculate_bottom_index(list(tops)), tops[0])[:-1]
    assert np.ravel_multi_index(xs, case["x_lengths"]).tolist() == case["xs"]
    assert [list(t.calculate_rs_index_from_ps_index(p)) for p in indices(case["p_lengths"])] == case["rs"]
    assert t.get_ys_to_d_descriptor().offsets().ravel().tolist() == case["ds"]
    filled = [[length for length in span if length != -1] for span in case["spans"]]
    assert [list(span) for span in t.get_distributed_spans()] == filled
    for flat in {0, len(case["xs"]) // 3, int(np.prod(case["x_lengths"])) - 1}:
        if flat < np.prod(case["x_lengths"]):
            owners = t.owners(np.unravel_index(flat, case["x_lengths"]))
            assert [[*p, *y] for p, y in owners] == tops.T[np.array(case["xs"]) == flat].tolist()


@each_case("distributions")
def test_distribution(case):
    t = la.make_static_tile_distribution(la.TileDistributionEncoding(**case["encoding"]))
    assert_maps_match(t, case)
    for sample in case["distributed_to_y"]:
        assert list(t.get_y_indices_from_distributed_indices(sample["distributed"])) == sample["y"]


@each_case("encodings_malformed")
def test_malformed_encoding_builds_exactly_when_ck_compiles_it(case):
    def build():
        return la.make_static_tile_distribution(la.TileDistributionEncoding(**case["encoding"]))

    if case["compiles"]:
        assert_maps_match(build(), case)
    else:
        with pytest.raises(la.LayoutError):
            build()


@each_case("curves")
def test_curve(case):
    curve = la.SpaceFillingCurve(case["lengths"], case["order"], case["scalars_per_access"], case["snake"])
    assert [list(curve.get_index(i)) for i in range(curve.get_num_of_access())] == case["indices"]


# Where CK refuses a meaningful request or returns another region; docs/ck-differences.md explains.
CORRECTED = {
    "derived-007": ((3, 2), ((3,),), ((0, 0, 1),), ((0, 1, 0),), (), ()),
    "derived-024": ((1, 4, 3), ((1, 1),), ((0, 0, 0),), ((0, 1, 2),), (1, 1), (0, 1)),
    "derived-028": ((2, 2), ((2, 2),), ((0, 1, 0),), ((0, 0, 1),), (1,), (1,)),
    "derived-015": ((), ((1, 2, 4),), ((1,),), ((2,),), (1, 1), (1, 0)),
}


@each_case("derived")
def test_derived_encoding(case):
    def read(name):
        return la.TileDistributionEncoding(**case[name])

    if case["op"] == "embed":
        result = la.make_embed_tile_distribution_encoding(read("outer"), read("inner"))
    elif case["op"] == "reduce":
        result = la.make_reduce_tile_distribution_encoding(read("input"), case["reduce_dims"])
    else:
        t = la.make_static_tile_distribution(read("input"))
        if not case["compiles"]:  # held by some of the threads only; later CK counts these in registers
            later = la.slice_distribution_from_x(t.built_for(dialect="develop"), case["begins"], case["ends"])
            assert la.slice_distribution_from_x(t, case["begins"], case["ends"]) == later
            return
        sliced, origins, lengths = la.slice_distribution_from_x(t, case["begins"], case["ends"])
        result = sliced.get_static_tile_distribution_encoding()
        assert_slice_is_the_region(t, sliced, origins, case["begins"], case["ends"])
        if case["id"] not in CORRECTED:
            assert (list(origins), list(lengths)) == (case["y_origins"], case["y_lengths"])
    expected = (
        la.TileDistributionEncoding(*CORRECTED[case["id"]]) if case["id"] in CORRECTED else read("result")
    )
    assert result == expected


def assert_slice_is_the_region(t, sliced, y_origins, begins, ends):
    assert list(sliced.get_lengths()) == [end - begin for begin, end in zip(begins, ends)]
    inner, outer = sliced.get_ps_ys_to_xs_adaptor(), t.get_ps_ys_to_xs_adaptor()
    assert inner.get_lengths()[: t.get_num_of_dimension_p()] == t.encoding.p_lengths
    tops = np.indices(inner.get_lengths()).reshape(len(inner.get_lengths()), -1)
    shift = np.array([0] * t.get_num_of_dimension_p() + list(y_origins))[:, None]
    whole = np.array(outer.calculate_bottom_index(list(tops + shift)))
    assert (whole == np.array(inner.calculate_bottom_index(list(tops))) + np.array(begins)[:, None]).all()
