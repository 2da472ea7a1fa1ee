import dataclasses
import itertools

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import layoutalg as la
from layoutalg import strategies
from layoutalg.verify.trusted.verdict import Status
from tests.support import relay
from tests.support.judge import UNWRITTEN, faults_of, finding, requirements, runs_right
from tests.support.relay import Design
from tests.support.simulator import HARMLESS
from tests.support.trials import CONFIRMED_BY

FEW = settings(max_examples=settings().max_examples // 5, phases=[Phase.generate])  # shrinking takes minutes
DESIGNS = st.fixed_dictionaries(
    {}, optional={name: st.sampled_from(values) for name, values in relay.CHOICES.items()}
).map(lambda chosen: Design(**chosen))
SIZES = [(1, 1), (3, 2), (4, 4), (5, 9), (8, 12), (2, 17)]


def assert_agrees(report, is_right, outputs):
    """A race or a stray access may go well in the interpreter's one order, so then it is looked for."""
    assert is_right or not report, report
    if is_right and (refuted := set(requirements(report, "refuted"))):
        found = faults_of(report.subject.program(report.target, report.dialect), outputs)
        kinds = refuted & CONFIRMED_BY.keys()
        assert kinds, report
        assert all(found & CONFIRMED_BY[name] for name in kinds), (found, report)


def copies_as_listed(launch, moves):
    """`moves` are (place in dst, place in src or None for 0)."""
    size = 2 * max(max(write, read or 0) for write, read in moves) + 4096
    inputs = {"src": np.arange(1, size + 1, dtype=np.float32), "dst": np.full(size, UNWRITTEN, np.float32)}
    expected = {name: array.copy() for name, array in inputs.items()}
    values = [(write, 0 if read is None else read + 1) for write, read in moves]
    for write, value in values:
        expected["dst"][write] = value
    is_consistent = all(expected["dst"][write] == value for write, value in values)
    return is_consistent and runs_right(launch, inputs, expected)


def indices(lengths):
    return itertools.product(*(range(int(length)) for length in lengths))


def dot(index, strides):
    return sum(i * int(stride) for i, stride in zip(index, strides, strict=True))


@FEW
@given(strategies.image_to_column_arguments(broken=True))
def test_image_to_column_is_proved_only_if_it_runs_right(drawn):
    kernel, a = drawn
    moves = []
    for g, (m, (n, *out)), (k, (*tap, c)) in itertools.product(
        range(int(a.G)),
        enumerate(indices((a.N, *a.output_spatial_lengths))),
        enumerate(indices((*a.filter_spatial_lengths, a.C))),
    ):
        axes = zip(out, tap, a.conv_filter_strides, a.conv_filter_dilations, a.input_left_pads)
        pixel = [o * int(stride) + t * int(dilation) - int(pad) for o, t, stride, dilation, pad in axes]
        is_real = all(0 <= x < int(length) for x, length in zip(pixel, a.input_spatial_lengths))
        read = dot((g, n, c, *pixel), a.image_g_n_c_wis_strides) if is_real else None
        moves.append((dot((g, m, k), a.gemm_g_m_k_strides), read))
    launch = kernel.launch(a)
    report = la.check(launch, timeout=300)
    assert report.status != "unknown"
    assert_agrees(report, copies_as_listed(launch, moves), {("dst", write) for write, _ in moves})


@FEW
@given(strategies.permute_arguments(broken=True))
def test_permute_is_proved_only_if_it_runs_right(drawn):
    kernel, argument = drawn
    *batch, h, w = map(int, argument.in_lengths)
    launch = kernel.launch(argument)
    report = la.check(launch, timeout=300)
    if tuple(map(int, argument.out_lengths)) != (*batch, w, h):
        assert report.status == "refuted"
        return
    moves = [
        (dot((*n, j, i), argument.out_strides), dot((*n, i, j), argument.in_strides))
        for *n, i, j in indices(argument.in_lengths)
    ]
    assert report.status != "unknown"
    assert_agrees(report, copies_as_listed(launch, moves), {("dst", write) for write, _ in moves})


@settings(FEW, max_examples=settings().max_examples * 3 // 5)
@given(DESIGNS, st.sampled_from((4, 0, 1, 3, 5, 8)), st.sampled_from((8, 1, 2, 4, 6, 9)))
def test_a_users_kernel_is_proved_only_if_it_runs_right(design, m, n):
    launch = relay.make_launch(design, m, n)
    report, outputs = relay.check(design, launch), relay.outputs(design, m, n)
    assert_agrees(report, relay.is_right(design, launch, m, n), outputs)
    if report:
        assert faults_of(launch.program(design.target, design.dialect), outputs) <= HARMLESS


@pytest.mark.parametrize("name", ["race_free", "lds_race_free", "in_bounds", "nothing_else_written"])
def test_a_refutation_that_nothing_bears_out_is_noticed(name):
    design = Design(lds="plain")
    report = relay.check(design, relay.make_launch(design, 5, 6))
    false = dataclasses.replace(finding(report, "result"), name=name, status=Status.REFUTED)
    with pytest.raises(AssertionError):
        assert_agrees(dataclasses.replace(report, findings=(false,)), True, relay.outputs(design, 5, 6))


def is_right_at(design, launch, m, n):
    return relay.is_right(design, launch.subs({"m": m, "n": n}), m, n)


@pytest.mark.parametrize(
    "design",
    [
        Design(lds="padded", walk="loop", space="generic", target="gfx1100"),
        Design(lds="double", walk="loop", second_barrier=False),
        Design(lds="swizzled", walk="loop", op="both", left_pad=1, dialect="develop"),
        Design(lds="plain", walk="loop", exchanges=False, first_barrier=False, second_barrier=False),
        Design(output="in place", op="both", guard="all"),
        Design(replicas=2, source="broadcast", prefill="one before"),
    ],
    ids=["reused", "double-buffered", "swizzled", "private", "in place", "replicated"],
)
def test_a_proof_for_all_sizes_holds_at_several(design):
    launch = relay.make_launch(design, *la.symbols("m n"))
    report = relay.check(design, launch)
    assert report, report
    assert all(is_right_at(design, launch, m, n) for m, n in SIZES)


@pytest.mark.parametrize(
    ("design", "cause", "sizes"),
    [
        (Design(lds="plain", walk="loop", second_barrier=False), "lds_race_free", {"m": 1, "n": 5}),
        (Design(walk="loop", count="floor"), "outputs_written", {"m": 1, "n": 1}),
        (Design(width=2, output="gapped"), "vector_safe", {"m": 2, "n": 1}),
        (Design(source="shifted"), "nothing_dropped", {"m": 1, "n": 1}),
    ],
)
def test_a_refutation_for_all_sizes_names_sizes_that_go_wrong(design, cause, sizes):
    launch = relay.make_launch(design, *la.symbols("m n"))
    report = relay.check(design, launch)
    assert cause in requirements(report, "refuted")
    assert report.counterexample.sizes == sizes
    assert not is_right_at(design, launch, **sizes)
