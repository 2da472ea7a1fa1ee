"""Kinds of fault from public reports and from running CK, each reduced to a small case."""

import runpy
from pathlib import Path

import pytest

import layoutalg as la
from layoutalg.kernels import GridwisePermute, ImageToColumn
from tests.reference import load
from tests.support.judge import finding, requirements
from tests.support.windows import distribution, line

packed = la.make_naive_tensor_descriptor_packed
TRANSPOSE = Path(__file__).parents[2] / "docs" / "examples" / "transpose.py"


def check(subject, **options):
    return la.check(subject, timeout=300, **options)


def stage(d, transform):
    """One transform over all dimensions."""
    uppers = range(len(transform.get_upper_lengths()))
    return la.transform_tensor_descriptor(d, [transform], [range(d.get_num_of_dimension())], [uppers])


def last_padded(d, pad):
    rows, columns = d.get_lengths()
    transforms = [la.make_pass_through_transform(rows), la.make_right_pad_transform(columns, pad)]
    return la.transform_tensor_descriptor(d, transforms, [(0,), (1,)], [(0,), (1,)])


def test_a_vector_crosses_a_pad():
    report = check(last_padded(la.make_naive_tensor_descriptor((2, 6), (6, 1), 4, 1), 2))
    assert requirements(report, "refuted") == ["vector_safe"]
    assert report.counterexample.indices[0] == (0, 4)
    assert "The widest safe vector is 2." in str(report)
    k = la.symbols("K")
    d = last_padded(la.make_naive_tensor_descriptor((2, k), (k, 1), 4, 1), (k + 3) // 4 * 4 - k)
    condition = check(d).condition
    assert [n for n in range(1, 14) if condition.subs(k, n)] == [4, 8, 12]
    assert check(d.assuming(condition))


@pytest.mark.parametrize("space", ["global", "generic"])
def test_a_window_is_larger_than_an_unpadded_tensor(space):
    report = check(
        la.make_tile_window(la.make_tensor_view("float16", packed((4, 128)), space), (64, 128), (0, 0))
    )
    if space == "global":
        assert report
        assert "relies on the buffer range check" in finding(report, "range_check").summary
        assert finding(report, "range_check").counterexample.indices == ((4, 0),)
    else:
        assert requirements(report, "refuted") == ["overhang"]
        assert report.counterexample.indices == ((4, 0),)
        assert "raw pointer has no range check" in str(report)


@pytest.mark.parametrize(
    ("steps", "cause", "index"), [(1, "outputs_written", (0, 32)), (2, "overhang", (0, 40))]
)
def test_padded_to_the_vector_and_not_the_tile(steps, cause, index):
    t = distribution((), ((16,), (4, 8)), ((1, 2),), ((0, 0),), (2,), (1,))

    @la.kernel
    def walk(gpu, src, dst, pads):
        source = la.make_tensor_view(src, packed((16, 40), 8), "global")  # 40 needs no pad for a vector of 8
        if pads:
            source = la.pad_tensor_view(source, (16, 32), (False, True))
        result = la.make_tensor_view(dst, packed((16, 64), 8), "global")
        for step in gpu.loop(steps):
            here, there = (
                la.make_tile_window(view, (16, 32), (0, 32 * step), t) for view in (source, result)
            )
            la.store_tile(there, la.load_tile(here))

    specification = la.Specification(
        (16, 64),
        destination="dst",
        write=lambda m, k: 64 * m + k,
        source="src",
        read=lambda m, k: 40 * m + k,
        where=lambda m, k: k < 40,
    )
    padded = check(walk.launch("float16", "float16", True, grid=1, block=64, specification=specification))
    assert bool(padded) == (steps == 2)
    report = check(walk.launch("float16", "float16", False, grid=1, block=64, specification=specification))
    assert report.status == "refuted"
    assert finding(report, cause).counterexample.indices == (index,)


def test_a_32_bit_size_wraps():
    report = check(la.make_naive_tensor_descriptor((65537, 65537), (65537, 1)))
    assert requirements(report, "refuted") == ["fits_index_type"]
    for part in ("(65537 - 1) * 65537", "4295098369", "131073"):
        assert part in str(report.counterexample)


def test_a_merge_is_entered_out_of_range():
    merged = stage(packed((4, 6)), la.make_merge_transform((4, 6)))
    negative = stage(merged, la.make_left_pad_transform(24, 2, skip_is_valid_check=True))
    assert "is -2" in str(finding(check(negative), "fits_index_type").counterexample)
    assert check(stage(merged, la.make_left_pad_transform(24, 2)))
    broadcast = la.make_naive_tensor_descriptor((2**16, 2**15 + 1), (0, 1))
    large = stage(broadcast, la.make_merge_transform((2**16, 2**15 + 1)))
    assert requirements(check(large), "refuted") == ["fits_index_type"]


def test_a_tile_is_half_covered():
    t = distribution((1,), ((4, 1, 32), (64, 1)), ((1,), (1, 2)), ((0,), (1, 0)), (1, 2), (2, 1))
    report = check(
        la.make_tile_window(la.make_tensor_view("float16", packed((128, 128))), (128, 128), (0, 0), t)
    )
    assert finding(report, "bijective").status == "proved"
    assert requirements(report, "refuted") == ["coverage"]
    assert report.counterexample.indices == ((0, 64),)


def test_a_wave64_encoding_on_wave32():
    t = distribution((2,), ((2, 64), (8,)), ((1, 0), (1,)), ((0, 0), (1,)), (2,), (0,))

    @la.kernel
    def read(gpu, src):
        la.load_tile(
            la.make_tile_window(la.make_tensor_view(src, packed((128, 8)), "global"), (128, 8), (0, 0), t)
        )

    for subject in (t, read.launch("float16", grid=1, block=256)):
        assert check(subject, target="gfx942")
        assert "wave_size" in requirements(check(subject, target="gfx1100"), "refuted")


@pytest.mark.parametrize("declared", [71584, 71680])
def test_lds_is_under_reported(declared):
    @la.kernel
    def fill(gpu):
        view = la.make_naive_tensor_view_packed(
            gpu.lds(declared // 2, "float16"), (35840,), address_space="lds"
        )
        zeros = la.make_static_distributed_tensor("float16", line(64, 560))
        la.store_tile(la.make_tile_window(view, (35840,), (0,)), zeros)

    report = check(fill.launch(grid=1, block=64), target="gfx950")
    assert bool(report) == (declared == 71680)
    assert report or "96 bytes short" in str(finding(report, "in_bounds").counterexample)


@pytest.mark.parametrize("second_barrier", [False, True])
def test_lds_is_reused_without_a_barrier(second_barrier):
    own = distribution((), ((2, 64, 1),), ((1,), (1,)), ((0,), (1,)), (1,), (2,))
    first = distribution((2, 64), ((1,),), ((0,), (0,)), ((0,), (1,)), (1,), (0,))

    @la.kernel
    def reuse(gpu, src):
        slots = la.make_naive_tensor_view_packed(gpu.lds(128, "float32"), (128,), address_space="lds")
        tile = la.load_tile(la.make_tile_window(la.make_tensor_view(src, packed((128,))), (128,), (0,), own))
        la.store_tile(la.make_tile_window(slots, (128,), (0,)), tile)
        gpu.block_sync_lds()
        la.load_tile(la.make_tile_window(slots, (1,), (0,), first))
        if second_barrier:
            gpu.block_sync_lds()
        la.store_tile(la.make_tile_window(slots, (128,), (0,)), tile)

    report = check(reuse.launch("float32", grid=1, block=128))
    assert requirements(report, "refuted") == ([] if second_barrier else ["lds_race_free"])
    for part in (
        ()
        if report
        else ("thread 64 loads lds[0]", "thread 0 stores lds[0]", "write-after-read", "different waves")
    ):
        assert part in str(report.counterexample)


def test_the_im2col_support_check_accepts_an_unsafe_shape():
    kernel = ImageToColumn((8, 8), (64, 64), (128, 128), 8, 8, "float16", 1)
    args = kernel.make_packed_kargs(
        N=1, C=4, input_spatial_lengths=(4,), filter_spatial_lengths=(2,), input_left_pads=2
    )
    report = check(kernel.launch(args))
    assert finding(report, "host_check").status == "proved"
    assert requirements(report, "refuted") == ["result", "vector_safe"]
    assert finding(report, "vector_safe").counterexample.indices[0] == (1, 0)
    view = la.make_tensor_view("float16", kernel.make_image_mk_desc(args), "global")
    one_row = distribution((), ((1,), (8,)), ((1,),), ((0,),), (2,), (0,))
    windows = [la.make_tile_window(view, (1, 8), (column, 0), one_row) for column in range(7)]
    assert [n for n, w in enumerate(windows) if finding(check(w), "vector_safe").status == "refuted"] == [
        1,
        5,
    ]


@pytest.mark.parametrize(
    ("d", "start", "sentence"),
    [
        (stage(packed((2,), 2), la.make_left_pad_transform(2, 1)), (0,), "1 real element is read as zero"),
        (stage(packed((2, 2), 2), la.make_xor_transform((2, 2))), (1, 0), "that element is at offset 2"),
        (
            stage(la.make_naive_tensor_descriptor((2, 3), (4, 1), 2, 1), la.make_merge_transform((2, 3))),
            (2,),
            "that element is at offset 4",
        ),
    ],
    ids=["left pad", "xor", "merge"],
)
def test_a_transform_keeps_the_vector_claim(d, start, sentence):
    report = check(d)
    assert requirements(report, "refuted") == ["vector_safe"]
    assert report.counterexample.indices[0] == start
    assert sentence in str(report.counterexample)


def test_xor_on_a_width_that_is_no_power_of_two():
    d = stage(packed((4, 3)), la.make_xor_transform((4, 3)))
    assert requirements(check(d), "refuted") == ["padding_valid"]
    collision = finding(check(d, require=["injective"]), "injective").counterexample
    assert collision.indices == ((1, 2), (2, 2))
    assert "offset 6" in collision.explanation


@pytest.mark.parametrize("width", [8, 16])
def test_a_vector_width_that_ck_has_no_instruction_for(width):
    @la.kernel
    def fill(gpu, dst):
        view = la.make_tensor_view(dst, packed((64 * width,), width), "global")
        zeros = la.make_static_distributed_tensor("float32", line(64, width))
        la.store_tile(la.make_tile_window(view, (64 * width,), (0,)), zeros)

    report = check(fill.launch("float32", grid=1, block=64))
    assert requirements(report, "refuted") == ["vector_width"] * (width == 16)
    assert report or "compiles and does nothing" in str(report)


def test_integer_division_truncates_in_a_policy():
    truncated = [case for case in load("policies") if {"expected_tile", "encoding"} <= set(case)]
    assert truncated
    for case in truncated:
        report = check(la.TileDistributionEncoding(**case["encoding"]), tile=case["expected_tile"])
        assert "coverage" in requirements(report, "refuted"), case["id"]


def test_permute_needs_no_barrier():
    kernel, (n, h, w) = GridwisePermute(), la.symbols("N H W")
    launch = kernel.launch(kernel.make_argument((n, h, w), (h * w, w, 1), (n, w, h), (h * w, h, 1)))
    report = check(launch.assuming("W % 2 == 0"))
    assert report
    assert "lds_race_free" in requirements(report, "proved")


def test_an_odd_width_in_permute_rests_on_the_hardware_and_is_no_alarm():
    kernel = GridwisePermute()
    report = check(kernel.launch(kernel.make_argument((1, 3, 5), (15, 5, 1), (1, 5, 3), (15, 3, 1))))
    assert report.status == "unknown"
    assert requirements(report, "unknown") == ["whole_words"]


def test_a_base_offset_is_left_out_of_the_element_space():
    assert check(la.make_naive_tensor_descriptor_with_offset((4, 8), (8, 1), 100), require=["bijective"])


@pytest.fixture(scope="module")
def im2col():
    kernel, (n, h, w, c) = (
        ImageToColumn((8, 8), (64, 64), (128, 128), 8, 8, "float16", 2),
        la.symbols("N H W C"),
    )
    shape = {"input_spatial_lengths": (h, w), "filter_spatial_lengths": (3, 3), "input_left_pads": 1}
    return kernel.launch(kernel.make_packed_kargs(N=n, C=c, **shape))


def test_im2col_is_right_for_all_shapes_and_relies_on_the_range_check(im2col):
    report = check(im2col.assuming("C % 8 == 0"))
    assert report
    assert "the store of dst relies on the buffer range check" in str(report)
    assert "failing" not in str(report)
    assert finding(report, "fits_index_type").status == "proved"
    assert "fits_index_type" in [f.name for f in report.findings if f.role == "limit"]


def test_im2col_without_the_assumption_gives_a_shape_and_a_condition(im2col):
    report = check(im2col)
    assert report.counterexample.sizes == {"C": 1, "H": 1, "N": 1, "W": 1}
    assert "It is sufficient that C % 8 == 0." in finding(report, "result").details
    assert [c for c in range(1, 20) if report.condition.subs(la.symbols("C"), c)] == [8, 16]
    assert finding(report, "vector_safe").counterexample.sizes == report.counterexample.sizes


def test_an_audit_returns_a_shape_that_the_host_check_accepts():
    kernel, (w, c, x) = ImageToColumn((8, 8), (64, 64), (128, 128), 8, 8, "float16", 1), la.symbols("W C X")
    shape = {"input_spatial_lengths": (w,), "filter_spatial_lengths": (x,), "input_left_pads": 2}
    launch = kernel.launch(kernel.make_packed_kargs(N=1, C=c, **shape))
    sizes = la.audit(launch, timeout=30).counterexample.sizes
    at_sizes = check(launch.subs(sizes))
    assert finding(at_sizes, "host_check").status == "proved"
    assert at_sizes.status == "refuted"
    with pytest.raises(la.LayoutError, match="nothing to audit"):
        la.audit(launch.subs({"W": 4, "C": 1, "X": 1}))


def test_the_transpose_needs_its_barrier():
    make_launch = runpy.run_path(str(TRANSPOSE))["make_launch"]
    assert check(make_launch(100, 70))
    assert check(make_launch(*la.symbols("m n")))
    with pytest.raises(la.LayoutError, match="no host check"):
        la.audit(make_launch(100, 70))
    report = check(make_launch(100, 70, barrier=False))
    assert requirements(report, "refuted") == ["lds_race_free"]
    store, read, sentence = report.counterexample.explanation.splitlines()
    source = TRANSPOSE.read_text().splitlines()
    assert "thread 2 stores lds[8]" in store
    assert "store_tile" in source[int(store.rpartition(":")[2]) - 1]
    assert "thread 64 loads lds[8]" in read
    assert "load_tile" in source[int(read.rpartition(":")[2]) - 1]
    assert "read-after-write" in sentence
