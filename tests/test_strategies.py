import numpy as np
import pytest
from hypothesis import find, given
from hypothesis import strategies as st

import layoutalg as la
from layoutalg import strategies
from layoutalg.layout.transform import TRANSFORM_KINDS
from tests.support.oracle import Table, distribution_is_bijective
from tests.tools.campaign import Case

SIZES = st.fixed_dictionaries(
    {"A": st.integers(1, 3), "B": st.integers(1, 3), "C": st.just(2), "P": st.integers(0, 2)}
)


@given(strategies.descriptors(injective=True, symbolic=True, max_elements=64), SIZES)
def test_injective_descriptors_are_so_at_all_sizes(d, sizes):
    assert d.size_symbols
    assert Table(d.subs(sizes)).injective()


@given(strategies.descriptors(bijective=True) | strategies.descriptors(bijective=True, symbolic=True), SIZES)
def test_bijective_descriptors(d, sizes):
    assert Table(d.subs(sizes)).bijective()


@given(strategies.descriptors(max_elements=10, max_stages=2))
def test_limits_are_kept(d):
    assert 1 <= Table(d).count <= 10


def test_chains_use_every_transform():
    chains = [Case.from_seed(seed).layouts[0] for seed in range(300)]
    assert {step.transform.kind for d in chains for step in d.steps} == set(TRANSFORM_KINDS)


def test_a_fault_shrinks_to_a_small_case():
    d = find(strategies.descriptors(), lambda d: not Table(d).injective())
    assert Table(d).count <= 4 and len(d.steps) <= 3


@given(strategies.encodings(wave_size=64))
def test_encodings_are_sound(e):
    assert distribution_is_bijective(e) and e.p_lengths[-1] == 64


@given(strategies.windows())
def test_windows_can_be_loaded(w):
    assert la.load_tile(w).thread_buffers.shape[1] == np.prod(w.distribution.encoding.y_lengths)


@given(st.data())
def test_valid_indices(data):
    d = la.make_naive_tensor_descriptor_packed((3, 2)).named("h", "w").pad(h=(1, 2))
    assert d.valid_mask()[data.draw(strategies.indices(d, valid=True))]


@given(strategies.image_to_column_arguments() | strategies.permute_arguments())
def test_sound_kernel_arguments_write_each_place_from_one_element(pair):
    kernel, arguments = pair
    trace = kernel.launch(arguments).trace()
    stores = trace[
        (trace["space"] == 0) & (trace["op"] == 1) & (trace["valid"] != 0) & (trace["in_range"] != 0)
    ]
    assert 0 < len(stores) == len(np.unique(stores[["block", "offset"]]))


def test_bad_options_are_refused():
    with pytest.raises(la.LayoutError, match="power of two"):
        strategies.windows(wave_size=48)
    with pytest.raises(la.LayoutError, match="max_elements"):
        strategies.descriptors(max_elements=0)
