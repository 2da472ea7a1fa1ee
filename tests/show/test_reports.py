import dataclasses
import re

import pytest

import layoutalg as la
from layoutalg.kernels import ImageToColumn
from layoutalg.show import picture
from layoutalg.show.blocks import Graph, Grid
from layoutalg.show.region import Options
from layoutalg.show.report import report_blocks
from tests.reference import build_descriptor, load
from tests.support.pictures import GEMM, OPERAND_READ, cells, im2col, packed, window_on


def drawn(report, kind):
    return [block for block in report_blocks(report, Options()) if isinstance(block, kind)]


def marked(grid):
    return set(cells(cell.hover for cell in grid.cells.values() if cell.style.marked))


def refutations(report):
    return [f for f in report.findings if f.role == "requirement" and f.status == "refuted"]


def test_a_proved_report_is_its_text():
    report = la.check(packed((4, 8)))
    assert str(picture(report)).split() == str(report).split()
    assert "<svg" not in report._repr_html_()


def test_a_counterexample_is_drawn_at_its_own_sizes_on_the_grid_and_the_graph():
    d = im2col(*la.symbols("N H W C"))
    report = la.check(d)
    example = refutations(report)[0].counterexample
    (grid,), (graph,) = drawn(report, Grid), drawn(report, Graph)
    assert marked(grid) == set(example.indices)
    assert len(grid.cells) == d.subs(example.sizes).offsets().size
    assert [walk.bottom[0] for walk in graph.walks] == [
        d.subs(example.sizes).calculate_offset(index) for index in example.indices
    ]
    assert re.search(r">(masked \| real|real \| masked)<", report._repr_html_())


def test_the_dimension_that_leaves_its_range_is_flagged():
    report = la.check(packed((2, 6)).named("m", "k").unmerge(k={"a": 2, "b": 4}))
    (graph,) = drawn(report, Graph)
    assert {graph.layout.names[dim] for dim in graph.faulty_dimensions} == {"k"}
    assert "k=6 (out of range)" in str(picture(report))


def test_colliding_indices_far_apart_are_both_in_view():
    report = la.check(la.make_naive_tensor_descriptor((5000, 5000), (4001, 1)), require=["injective"])
    assert marked(drawn(report, Grid)[0]) == {(0, 4001), (1, 0)}


def test_every_refuted_reference_descriptor_shows_its_first_counterexample():
    count = 0
    for case in load("descriptors")[::6]:
        report = la.check(build_descriptor(case), require=["injective"])
        examples = [f.counterexample.indices for f in refutations(report) if f.counterexample.indices]
        if examples:
            assert marked(drawn(report, Grid)[0]) == set(examples[0]), case["id"]
            count += 1
    assert count > 10


def test_two_holders_of_one_element_are_marked_at_that_element():
    twice = la.TileDistributionEncoding((), ((32,), (2, 1)), ((2, 1),), ((0, 0),), (2,), (0,))
    t = la.make_static_tile_distribution(twice)
    for subject in (t, window_on(packed((64, 64)), t, (8, 8))):
        report = la.check(subject)
        holders = refutations(report)[0].counterexample.indices
        assert marked(drawn(report, Grid)[0]) == {t.adaptor.calculate_bottom_index(holders[0])}
        assert len(drawn(report, Graph)[0].walks) == 2


def test_an_element_that_the_tile_misses_is_marked():
    assert marked(drawn(la.check(GEMM, tile=(128, 40)), Grid)[0]) == {(0, 32)}


def test_a_windows_overhang_is_marked_in_the_tensors_indices_and_drawn_once():
    report = la.check(window_on(packed((1000, 200), vector_length=8), GEMM, (896, 0)))
    (grid,) = drawn(report, Grid)
    assert marked(grid) == set(refutations(report)[0].counterexample.indices) == {(1000, 0)}


def test_a_required_conflict_is_drawn_by_bank():
    window = window_on(packed((64, 32), vector_length=8), OPERAND_READ, space="lds")
    assert drawn(la.check(window), Grid) == []
    (grid,) = drawn(la.check(window, require=["conflict-free"]), Grid)
    assert (grid.column_axis, len(grid.row_labels)) == ("bank", 16)


@pytest.fixture(scope="module")
def launch_report():
    kernel = ImageToColumn((8, 8), (64, 64), (128, 128), 8, 8, dtype="float16", ndim_spatial=2)
    shape = {"input_spatial_lengths": (3, 3), "filter_spatial_lengths": (3, 3), "input_left_pads": 1}
    return la.check(kernel.launch(kernel.make_packed_kargs(N=1, C=4, **shape)), timeout=60)


@pytest.mark.parametrize("name", ["result", "vector_safe"])
def test_a_launchs_counterexample_is_drawn_on_the_access_that_it_names(launch_report, name):
    finding = next(f for f in refutations(launch_report) if f.name == name)
    report = dataclasses.replace(launch_report, findings=(finding,))
    assert marked(drawn(report, Grid)[-1]) == set(finding.counterexample.indices)
    assert drawn(report, Graph)[0].layout == report.subject.program().accesses()[0].descriptor
