import json

import pytest
from hypothesis import given

import layoutalg as la
from layoutalg import strategies
from tests.support.judge import finding, requirements
from tests.support.oracle import Table
from tests.support.windows import line

packed = la.make_naive_tensor_descriptor_packed


def check(subject, **options):
    return la.check(subject, timeout=120, **options)


def im2col():
    image = packed(la.symbols("N H W C"), 8).named("n", "h", "w", "c").pad(h=(1, 1), w=(1, 1))
    windows = image.embed(h={"y": (3, 1), "ho": (None, 1)}, w={"x": (3, 1), "wo": (None, 1)})
    return windows.merge(M="n ho wo", K="y x c")


def test_a_refutation_gives_sizes_a_trace_a_condition_and_the_widest_vector():
    report = check(im2col())
    assert requirements(report, "refuted") == ["vector_safe"]
    for part in (
        "proved   padding valid for all C, H, N, W",
        "REFUTED  vector safe: CK loads 8 elements at a time along K",
        "smallest failing sizes: C=1 H=1 N=1 W=1",
        "-1 masked",
        "element 0",
        "element 4",
        "CK tests element 0 only",
        "It is sufficient that C % 8 == 0.",
        "At these sizes the widest safe vector is 1.",
        "fact     not always injective",
    ):
        assert part in str(report)
    assert check(im2col().assuming(report.condition))
    assert json.loads(json.dumps(report.to_json()))["status"] == "refuted"


@given(strategies.descriptors())
def test_the_status_is_that_of_brute_force(d):
    table = Table(d)
    claims = zip(table.lengths, *d.get_top_dimension_safe_vector_length_strides())
    widths = {
        dim: min(n, int(width)) for dim, (n, width, stride) in enumerate(claims) if stride == 1 and width > 1
    }
    is_safe = all(table.vector_safe(dim, width) for dim, width in widths.items())
    is_right = is_safe and table.padding_valid() and table.fits_index_type(32) and table.injective()
    assert check(d, require=["injective"]).status == ("proved" if is_right else "refuted")


def test_the_claimed_vector_stands_beside_the_widest_safe_one():
    summary = finding(check(packed((4, 16), 4)), "widest_safe_vector").summary
    assert "claims a vector of 4; the widest proved safe is 16" in summary


def test_a_fact_fails_a_check_only_if_it_is_required():
    gapped = la.make_naive_tensor_descriptor((4, 8), (9, 1), 4, 1)
    assert check(gapped)
    assert check(gapped, require="injective")
    assert requirements(check(gapped, require={"aligned", "bijective"}), "refuted") == [
        "aligned",
        "bijective",
    ]
    assert check(gapped, require=["conflict-free"]).status == "unknown"


@pytest.mark.parametrize(
    ("tile", "status"), [((4, 8), "proved"), ((4, 9), "refuted"), ((4, 7), "refuted"), ((32,), "refuted")]
)
def test_a_tile_must_be_covered_exactly(tile, status):
    assert check(packed((4, 8)), tile=tile).status == status


def test_a_length_of_0_is_refuted_as_empty_and_one_that_may_be_0_is_a_limit():
    assert requirements(check(packed((4, 0))), "refuted") == ["not_empty"]
    report = check(packed((4, la.symbols("P", minimum=0))))
    assert report
    assert finding(report, "not_empty").summary == "not empty if P >= 1"


def square():
    n = la.symbols("N")
    return packed((n, n))


def test_with_unbounded_sizes_32_bits_are_a_limit():
    report = check(square())
    assert report
    fit = finding(report, "fits_index_type")
    assert (fit.role, fit.summary) == ("limit", "fits 32-bit indices if N <= 46340")
    assert check(square(), require=["fits-index-type"]).counterexample.sizes == {"N": 46341}


@pytest.mark.parametrize(
    ("bound", "status"),
    [("N <= 46340", "proved"), ("N <= 46341", "refuted"), ("N*N <= 4000000000", "refuted")],
)
def test_with_bounded_sizes_32_bits_are_a_requirement(bound, status):
    fit = finding(check(square().assuming(bound)), "fits_index_type")
    assert (fit.role, fit.status) == ("requirement", status)


def test_what_overflows_at_every_size_is_refuted():
    assert requirements(check(packed((la.symbols("N"), 65537, 65537))), "refuted") == ["fits_index_type"]


@pytest.mark.parametrize("timeout", [0, 0.001, 0.003, 0.01, 0.03])
def test_little_time_never_passes_what_is_wrong(timeout):
    wrong = [im2col(), square().assuming("N*N <= 4000000000"), packed((la.symbols("N"), 65537, 65537))]
    assert not any(la.check(d, timeout=timeout) for d in wrong)


@pytest.mark.parametrize(
    "subject", [packed((4, 8), 4), square(), line(64, 2)], ids=["known", "symbolic", "distribution"]
)
def test_no_time_gives_unknown(subject):
    assert la.check(subject, timeout=0).status == "unknown"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": (4, 8)}, "not a tuple"),
        ({"target": "sm90"}, "gfx942"),
        ({"dialect": 2024}, "develop"),
        ({"require": ["fast"]}, "choose from injective"),
        ({"require": None}, "must list properties"),
        ({"tile": (0, 8)}, "at least 1"),
        ({"tile": "4x8"}, "tile"),
        ({"timeout": -1}, "seconds"),
        ({"timeout": "1"}, "seconds"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(la.LayoutError, match=message):
        la.check(**{"x": packed((4, 8))} | options)


def test_assumptions_that_no_size_meets_are_refused():
    with pytest.raises(la.LayoutError):
        check(square().assuming("N % 2 == 0", "N % 4 == 1"))
