import itertools
import math

import numpy as np
import pytest
from hypothesis import given

import layoutalg as la
from layoutalg import strategies
from tests.reference import build_descriptor, each_case, load
from tests.support.judge import finding, requirements
from tests.support.oracle import Table, distribution_is_bijective
from tests.support.windows import line

packed = la.make_naive_tensor_descriptor_packed
OF_ELEMENTS = {"vector_safe", "overhang", "nothing_dropped", "in_bounds"}


def check(subject, **options):
    return la.check(subject, timeout=120, **options)


def loads_the_tensor(window):
    """Whether each register gets its index's element, or 0 if it has none. Offset n holds n + 1."""
    t, table = window.distribution, Table(window.view.descriptor)
    adaptor, lengths = t.get_ps_ys_to_xs_adaptor(), (*t.encoding.p_lengths, *t.encoding.y_lengths)
    expected, offsets = [], table.offsets
    for holder in itertools.product(*map(range, lengths)):
        index = tuple(map(sum, zip(window.get_window_origin(), adaptor.calculate_bottom_index(holder))))
        expected.append(offsets.get(index, -1) + 1)
    return la.load_tile(window).thread_buffers.ravel().tolist() == expected


@given(strategies.windows())
def test_a_window_passes_exactly_if_it_loads_the_tensors_elements(window):
    report = check(window)
    assert requirements(report, "unknown") == []
    assert loads_the_tensor(window) == OF_ELEMENTS.isdisjoint(requirements(report, "refuted")), report


@each_case("windows")
def test_a_reference_window_is_refuted_where_ck_loads_other_elements(case):
    d = build_descriptor(case["descriptor"])
    t = la.make_static_tile_distribution(la.TileDistributionEncoding(**case["encoding"]))
    view = la.make_tensor_view("int32", d)
    is_modulo = "modulo" in case["label"]  # CK's doubled step is not modelled
    scalar_loads = case["loads"] if is_modulo else case.get("scalar_loads", case["loads"])
    refuted = set()
    for origin, loads, one_by_one in zip(case["origins"], case["loads"], scalar_loads):
        here = requirements(check(la.make_tile_window(view, case["window_lengths"], origin, t)), "refuted")
        assert ("vector_safe" in here) == (loads != one_by_one)
        refuted.update(here)
    assert "overhang" in refuted or not case["unmasked_out_of_range"]


def row_window(d, origin, space="global", dtype="float32"):
    return la.make_tile_window(la.make_tensor_view(dtype, d, space), (256,), (origin,), line(64, 4))


def test_a_vector_that_starts_before_a_global_view_drops_real_elements():
    report = check(row_window(packed((256,), 4), -1))
    assert requirements(report, "refuted") == ["nothing_dropped"]
    assert report.counterexample.indices == ((0,),)
    assert check(row_window(packed((256,), 4), -4))


def test_the_range_check_drops_the_end_of_a_view_with_a_base_offset():
    d = la.make_naive_tensor_descriptor_with_offset((256,), (1,), 8)
    assert check(row_window(d, 0, "generic"))
    assert finding(check(row_window(d, 0)), "nothing_dropped").counterexample.indices == ((248,),)


def test_half_a_word_at_the_bound_is_a_note():
    report = check(row_window(packed((255,), 4), 0, dtype="float16"))
    assert report
    assert finding(report, "whole_words").role == "note"


def test_an_array_that_is_shorter_than_its_view_is_refuted():
    assert requirements(check(row_window(packed((256,)), 0, dtype=np.zeros(250))), "refuted") == ["in_bounds"]


def test_a_symbolic_origin_gets_a_condition():
    origin = la.symbols("origin", minimum=0)
    view = la.pad_tensor_view(la.make_tensor_view("float32", packed((1000,), 4), "global"), (256,), (True,))
    window = la.make_tile_window(view, (256,), (origin,), line(64, 4))
    report = check(window)
    assert report.counterexample.sizes == {"origin": 745}
    assert check(window.assuming(report.condition))


def test_no_time_is_never_a_pass():
    assert la.check(row_window(packed((256,), 4), -1), timeout=0).status == "unknown"
    assert not la.check(row_window(packed((256,), 4), 0, "lds"), require="conflict_free", timeout=0)


@given(strategies.encodings(malformed=True))
def test_a_distribution_is_bijective_as_brute_force_says(encoding):
    assert bool(finding(check(encoding), "bijective").verdict) == distribution_is_bijective(encoding)


@given(strategies.encodings(malformed=True, wave_size=64))
def test_a_launch_judges_a_distribution_as_brute_force_does(encoding):
    t = la.make_static_tile_distribution(encoding)

    @la.kernel
    def read(gpu, src):
        lengths = t.get_lengths()
        la.load_tile(
            la.make_tile_window(la.make_tensor_view(src, packed(lengths)), lengths, [0] * len(lengths), t)
        )

    report = check(read.launch("float32", grid=1, block=math.prod(t.encoding.p_lengths)))
    assert ("bijective" not in requirements(report, "refuted")) == distribution_is_bijective(encoding)


@pytest.mark.parametrize("name", ["distributions", "encodings_malformed"])
def test_reference_encodings_are_judged_by_the_elements_that_ck_gives(name):
    for case in load(name):
        if "xs" not in case:
            continue
        encoding = la.TileDistributionEncoding(**case["encoding"])
        _, counts = np.unique(case["xs"], return_counts=True)
        is_even = len(counts) == math.prod(case["x_lengths"]) and set(counts) == {
            math.prod(encoding.rs_lengths)
        }
        refuted = requirements(check(encoding), "refuted")
        assert is_even or {"bijective", "not_empty"} & set(refuted), case["id"]
        assert name == "encodings_malformed" or set(refuted) <= {"wave_size"}, case["id"]
