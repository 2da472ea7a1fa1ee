"""What the reference data does not reach: symbols, run-time values, dialects, the graph and bad input."""

import pickle

import networkx as nx
import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

import layoutalg as la
from layoutalg import strategies
from tests.support.layouts import im2col, packed, strided, under
from tests.support.oracle import Table

N = la.symbols("N")


@given(strategies.descriptors(), st.data())
def test_integers_arrays_and_symbols_read_one_definition(d, data):
    index = data.draw(strategies.indices(d))
    values, passes = Table(d).follow(index)
    names = sympy.symbols(f"i:{len(index)}", integer=True)
    formula = sympy.Integer(0) + d.calculate_offset(names)
    assert (
        d.calculate_offset(index) == d.offsets()[index] == formula.subs(dict(zip(names, index))) == values[0]
    )
    assert (
        d.valid_mask()[index]
        == la.coordinate_has_valid_offset(d, la.make_tensor_coordinate(d, index))
        == passes
    )


@given(strategies.descriptors(), st.data())
def test_a_transforms_inverse_and_masked_sides_agree_with_its_definition(d, data):
    for transform in d.get_transforms():
        upper = tuple(data.draw(st.integers(0, length - 1)) for length in transform.upper_lengths)
        lower = transform.lower(upper)
        if (inverse := transform.inverse()) is not None:
            assert inverse.lower(lower) == upper
        below, above = transform.masked_sides
        is_masked = (below and lower[0] < 0) or (above and lower[0] >= transform.low_length)
        assert transform.unmasked(upper) != is_masked


@given(strategies.descriptors(), st.data())
def test_moving_agrees_with_recomputing(d, data):
    start, end = data.draw(strategies.indices(d)), data.draw(strategies.indices(d))
    moved = la.move_tensor_coordinate(d, la.make_tensor_coordinate(d, start), np.subtract(end, start))
    assert moved == la.make_tensor_coordinate(d, end)
    before, after = d.walk(start).values, d.walk(end).values
    for transform, lower, upper in d.steps:
        step, low = transform.update_lower_index(
            [after[dim] - before[dim] for dim in upper],
            [before[dim] for dim in lower],
            [after[dim] for dim in upper],
        )
        assert (step, low) == (tuple(after[d] - before[d] for d in lower), tuple(after[d] for d in lower))


@given(strategies.descriptors(symbolic=True, injective=True), st.sampled_from(["2024", "develop"]))
def test_filling_in_sizes_never_changes_a_claim(d, dialect):
    filled = d.subs(dict.fromkeys(d.size_symbols, 4))
    claims = [each.get_top_dimension_safe_vector_length_strides(dialect) for each in (d, filled)]
    assert claims[0] == claims[1] and not filled.is_static()
    assert pickle.loads(pickle.dumps(d)) == d and hash(d.subs({})) == hash(d)


def test_run_time_lengths_differ_from_compile_time_ones():
    def claim(last):
        d = under(packed((24,), 8), la.make_unmerge_transform((4, last)))
        return d.get_top_dimension_safe_vector_length_strides()[0][1]

    assert [claim(last) for last in (6, la.runtime(6), la.runtime(12) // 2, np.int64(6))] == [2, 8, 8, 2]
    assert packed((6,)) != packed((la.runtime(6),))


def test_develop_guarantees_a_packed_row():
    def claim(last, width, dialect):
        return packed((4, last), width).get_top_dimension_safe_vector_length_strides(dialect)[0][1]

    assert (claim(16, 2, "2024"), claim(16, 2, "develop"), claim(la.runtime(16), 2, "develop")) == (2, 16, -1)


def test_members_of_a_pad():
    pad, skipped = la.make_pad_transform(4, 1, 2), la.make_pad_transform(4, 1, 2, True)
    assert [i for i in range(7) if pad.is_valid_upper_index_mapped_to_valid_lower_index((i,))] == [1, 2, 3, 4]
    assert skipped.is_valid_upper_index_mapped_to_valid_lower_index((0,))
    assert skipped.is_valid_upper_index_always_mapped_to_valid_lower_index()
    assert not pad.is_valid_upper_index_always_mapped_to_valid_lower_index()
    assert pad.is_known_at_compile_time() and not la.make_pad_transform(N, 1, 2).is_known_at_compile_time()
    assert repr(pad) == "pad(low_length=4, left_pad=1, right_pad=2)"


def test_chained_adaptors_run_from_the_last_to_the_first():
    split = la.make_single_stage_tensor_adaptor([la.make_unmerge_transform((3, 4))], [(0,)], [(0, 1)])
    swap = la.make_single_stage_tensor_adaptor([la.make_merge_transform((4, 3))], [(1, 0)], [(0,)])
    chain = la.chain_tensor_adaptors(split, swap)
    assert [chain.calculate_bottom_index((i,))[0] for i in range(5)] == [0, 4, 8, 1, 5]


def test_the_graph_is_frozen_and_runs_down_to_the_offset():
    d = im2col(2, 4, 4, 8)
    assert nx.is_frozen(d.graph) and nx.is_directed_acyclic_graph(d.graph)
    assert [d.graph.nodes[node]["name"] for node in d.graph if not d.graph.out_degree(node)] == ["offset"]
    assert {node for node in d.graph if not d.graph.in_degree(node)} == {("dim", dim) for dim in d.top}


def test_offsets_past_64_bits_stay_exact():
    assert strided((3,), (2**70,)).offsets().tolist() == [0, 2**70, 2**71]


def test_symbols_keep_their_minimum():
    wide = la.symbols("wide", minimum=8)
    assert packed((wide,)).get_lengths() == (wide,)
    with pytest.raises(la.LayoutError, match="wide >= 8"):
        packed((wide,)).subs({wide: 7})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: packed((2**20, 2**20)).offsets(), "over the limit"),
        (lambda: packed((N,)).offsets(), "symbolic"),
        (lambda: packed((1,) * 33), "over the limit"),
        (lambda: packed((2.0, 3)), r"lengths\[0\] must be an integer"),
        (lambda: packed((True,)), "must be an integer"),
        (lambda: packed(4), "must be a sequence"),
        (lambda: packed((-1,)), "cannot be negative"),
        (lambda: packed((N / 2,)), "write //"),
        (lambda: strided((2, 3), (1,)), "must have 2 entries"),
        (lambda: packed((N,)).assuming(N % 8 == 0), "in quotes"),
        (lambda: packed((N,)).assuming("M > 2"), "no size named M"),
        (lambda: packed((N,)).assuming("N % 2 == 0").subs({"N": 3}), "N=3 breaks"),
        (lambda: packed((N, la.symbols("N", minimum=0))).size_symbols, "two different symbols"),
        (lambda: packed((4,)).calculate_offset((1, 2)), "must have 1 entry"),
        (lambda: packed((4,)).get_top_dimension_safe_vector_length_strides("2023"), "dialect"),
        (lambda: under(packed((4, 4)), la.make_pass_through_transform(4)), "consume 1 dimensions"),
        (
            lambda: la.transform_tensor_descriptor(
                packed((4, 4)), [la.make_merge_transform((4, 4))], [(0, 0)], [(0,)]
            ),
            "dimension 0 twice",
        ),
        (lambda: la.TileDistributionEncoding((), ((4,),), ((1,),), ((-1,),), (1,), (0,)), "minor -1"),
        (lambda: packed((2**N,)), "is_power_of_two"),
        (lambda: la.make_modulo_transform(0, 4), "at least 1"),
        (lambda: la.make_indexing_transform(3, (0, 1)), "only 2 indices"),
        (lambda: la.SpaceFillingCurve((2, 2), (0, 0), (1, 1)), "permutation"),
    ],
)
def test_bad_input_is_refused_with_its_cause(build, message):
    with pytest.raises(la.LayoutError, match=message):
        build()
