"""Whole accesses: windows and launches, through the public functions and the findings of `check`."""

import itertools
from collections import Counter, defaultdict

import pytest
from hypothesis import given

import layoutalg as la
from layoutalg import hardware
from layoutalg.checks.hardware_findings import hardware_findings
from layoutalg.hardware.coalescing import survey_traffic
from layoutalg.hardware.conflicts import survey_conflicts
from layoutalg.hardware.survey import Survey
from layoutalg.kernels import GridwisePermute, ImageToColumn
from tests.support import chains

Encoding = la.TileDistributionEncoding
OPERAND = la.make_static_tile_distribution(Encoding((), ((16,), (4, 8)), ((2, 1),), ((0, 0),), (2,), (1,)))
LANES = la.make_static_tile_distribution(Encoding((), ((64,), (1,)), ((1,),), ((0,),), (2,), (0,)))


def window(d, t=OPERAND, dtype="fp16", space="lds", origin=(0, 0), **options):
    return la.make_tile_window(la.make_tensor_view(dtype, d, space), t.get_lengths(), origin, t, **options)


def rows(stride, count=16, columns=64, vector=8):
    return la.make_naive_tensor_descriptor((count, columns), (stride, 1), vector, 1)


def swizzled(count=16):
    d = la.make_naive_tensor_descriptor_packed((count, 8, 8), 8).named("m", "chunk", "k")
    keep = la.make_pass_through_transform
    d = la.transform_tensor_descriptor(
        d, [la.make_xor_transform((count, 8)), keep(8)], [(0, 1), (2,)], [(0, 1), (2,)]
    )
    return la.transform_tensor_descriptor(
        d, [keep(count), la.make_merge_transform((8, 8))], [(0,), (1, 2)], [(0,), (1,)]
    )


def findings(w, require=False):
    return {f.name: f for f in hardware_findings(w.as_access("load", 64), None, "gfx942", require)}


def launch_findings(launch, require=True):
    program = launch.program("gfx942", "2024")
    accesses = [statement for statement, _ in program.statements() if hasattr(statement, "op")]
    return [f for access in accesses for f in hardware_findings(access, program, "gfx942", require)]


def test_pads_and_the_swizzle_of_an_operand_read():
    found = [hardware.bank_conflicts(window(d)) for d in (rows(64), rows(72), rows(80), swizzled())]
    assert [(each.degree, each.extra_cycles) for each in found] == [(4, 24), (2, 8), (1, 0), (1, 0)]
    assert "lanes 0-3 meet in bank 0" in repr(found[0]) and not found[0].inferred


@pytest.mark.parametrize(("vector", "stride", "extra_cycles"), [(1, 8, 14), (2, 8, 12), (4, 32, 56)])
def test_counters_through_a_window(vector, stride, extra_cycles):
    t = la.make_static_tile_distribution(Encoding((), ((64,), (vector,)), ((1,),), ((0,),), (2,), (0,)))
    assert (
        hardware.bank_conflicts(window(rows(stride, 64, vector, vector), t, "fp32")).extra_cycles
        == extra_cycles
    )


def test_a_vector_of_32_bytes_is_two_instructions():
    t = la.make_static_tile_distribution(Encoding((), ((64,), (8,)), ((1,),), ((0,),), (2,), (0,)))
    found = hardware.bank_conflicts(window(rows(8, 64, 8), t, "fp32"))
    assert (found.instruction_count, found.worst.bits, found.degree, found.total_extra_cycles) == (
        2,
        128,
        2,
        16,
    )


def test_masked_lanes_are_idle():
    view = la.pad_tensor_view(la.make_tensor_view("fp32", rows(32, 3, 1, 1), "lds"), (64, 1), (True, False))
    assert hardware.bank_conflicts(la.make_tile_window(view, (64, 1), (0, 0), LANES)).degree == 3


def test_a_conflict_is_a_fact_until_it_is_required():
    fact, required = (findings(window(rows(64)), require)["conflict_free"] for require in (False, True))
    assert (fact.role, required.role, required.status) == ("fact", "requirement", "refuted")
    assert findings(window(swizzled()), True)["conflict_free"].status == "proved"
    assert findings(window(rows(64), space="generic"), True)["conflict_free"].status == "refuted"
    assert findings(window(rows(64), space="global"), True)["conflict_free"].role == "note"


def test_a_misaligned_access_is_never_proved():
    found = findings(window(rows(80), origin=(0, 2)), True)["conflict_free"]
    assert found.status == "unknown" and "multiple of 16" in " ".join(found.details)


def test_symbolic_sizes():
    n = la.symbols("N")

    def status(w):
        return findings(w, True)["conflict_free"].status

    assert status(window(rows(80, count=n), origin=(n, 0))) == "proved"
    assert status(window(rows(80), origin=(0, n)).assuming("N % 8 == 0")) == "proved"
    assert status(window(rows(80), origin=(0, n))) != "proved"
    assert status(window(rows(64 * n + 16))) == "unknown"  # true, but only sampled
    refuted = findings(window(rows(8 * n + 72)), True)["conflict_free"]
    assert (refuted.status, refuted.counterexample.sizes) == ("refuted", {"N": 2})


def looping(d, count, origin, t=OPERAND, dtype="fp16", guard=None):
    @la.kernel
    def reads(gpu, n):
        view = la.make_tensor_view(gpu.lds(2**14, dtype), d, "lds")
        for i in gpu.loop(n):
            with gpu.when(gpu.thread_id < (guard(i) if guard else 64)):
                la.load_tile(la.make_tile_window(view, t.get_lengths(), origin(i), t))

    return reads.launch(count, grid=1, block=64)


@pytest.mark.parametrize("count", [0, 2, 2**30, la.symbols("N")])
def test_double_buffering_is_proved_for_any_count_of_rounds(count):
    (found,) = launch_findings(looping(swizzled(32), count, lambda i: (i % 2 * 16, i // 2 % 2 * 32)))
    assert found.status == "proved" and found.place.file.endswith("test_findings.py")


def test_a_conflict_in_a_late_round_is_not_missed():
    def late(count):
        launch = looping(rows(64), count, lambda i: (0, 0), guard=lambda i: 1 + i // 70_000 % 2 * 63)
        return launch_findings(launch)[0]

    assert late(140_000).status == "refuted"
    unseen = late(la.symbols("N"))
    assert unseen.status == "unknown" and "sample" in unseen.summary


@given(chains.randoms)
def test_the_cover_never_understates_a_round(rng):
    d = chains.random_chain(rng, stages=3)
    d = la.compose(d, la.make_naive_tensor_descriptor((64, 1), (rng.randint(0, 3), 0)))
    a, b, c = (rng.randint(1, 5) for _ in range(3))
    origin = rng.choice([lambda i: (a * i, 0), lambda i: (i % b * a + c, 0), lambda i: (i // b % c, 0)])
    program = looping(d, 24, origin, LANES, rng.choice(["fp8", "fp16", "fp32", "fp64"])).program(
        "gfx942", "2024"
    )
    access = program.accesses()[0]
    every_round, sampled = (
        survey_conflicts(Survey(access, program, "gfx942", budget)) for budget in (2**20, 640)
    )
    assert not every_round.sample and sampled.degree <= every_round.degree
    assert sampled.sample or (sampled.degree, sampled.is_aligned) == (
        every_round.degree,
        every_round.is_aligned,
    )


def test_cache_lines_and_alignment():
    def traffic(stride, target="gfx942", origin=(0, 0), count=64):
        found = hardware.global_traffic(
            window(rows(stride, count, 32), space="global", origin=origin), target=target
        )
        return found.lines, found.bytes_used, found.efficiency, found.alignment, found.is_aligned

    assert traffic(32) == (8, 1024, 1.0, 16, True)
    assert traffic(32, "gfx90a") == (16, 1024, 1.0, 16, True)
    assert traffic(4096) == (16, 1024, 0.5, 16, True)
    assert traffic(0) == (1, 64, 0.5, 16, True)
    assert traffic(32, origin=(0, 1)) == (9, 1024, 8 / 9, 2, False)
    assert traffic(32, count=4) == (2, 256, 1.0, 16, True)  # the range check drops the rest


def test_a_symbolic_launch_gets_figures_labelled_as_samples():
    n, h, c = la.symbols("N H C")
    k = ImageToColumn()
    launch = k.launch(
        k.make_packed_kargs(N=n, C=c, input_spatial_lengths=(h + 2, h + 2), filter_spatial_lengths=(3, 3))
    )
    found = launch_findings(launch)
    assert [(f.name, f.role) for f in found] == [("cache_lines", "fact"), ("alignment", "fact")] * 2
    assert all("sample" in f.summary and "C=128" in f.summary for f in found)


def test_what_cannot_be_worked_out_is_unknown():
    found = findings(window(rows(2**70)), True)["conflict_free"]
    assert (found.status, found.role) == ("unknown", "requirement")


def test_the_wrong_question_is_refused():
    for ask, arguments in [
        (hardware.bank_conflicts, [window(rows(64), space="global")]),
        (hardware.global_traffic, [window(rows(64))]),
        (hardware.bank_conflicts, [window(rows(64)), "read"]),
        (hardware.bank_conflicts, [rows(64)]),
    ]:
        with pytest.raises(la.LayoutError):
            ask(*arguments)


def packed(d, ys=((1, 2), (1, 0)), **options):
    t = la.make_static_tile_distribution(Encoding((), ((64, 2), (8,)), ((1,),), ((0,),), *ys))
    return findings(window(d, t, "pk_int4", "global", **options))["packed_pairs"]


def test_packed_values_that_stay_in_pairs():
    assert packed(rows(8, 128, 8)).status == "proved"
    assert hardware.bank_conflicts(window(rows(32), dtype="pk_int4")).worst.bits == 32


def test_a_y_order_that_splits_the_pairs():
    found = packed(rows(8, 128, 8), ys=((2, 1), (0, 1)))
    assert (found.role, found.status, found.counterexample.indices) == (
        "requirement",
        "refuted",
        ((0, 0), (1, 0)),
    )
    assert "(byte 0) and (1, 0) (byte 4) share register slot 0" in found.details[0]


def test_vectors_that_split_the_pairs():
    assert packed(rows(9, 128, 8)).counterexample.indices == ((1, 0), (1, 1))
    assert packed(rows(8, 128, 8), origin=(0, 1)).status == "refuted"
    assert "vector length is 1" in packed(rows(8, 128, 8, vector=1)).details[0]


def test_packed_values_with_a_symbolic_stride():
    d = rows(la.symbols("S"), 128, 8)
    assert packed(d).status == "refuted"
    assert packed(d.assuming("S % 2 == 0")).status == "proved"
    assert packed(d.assuming("S % 2 == 0 or S > 1000")).status != "proved"


@given(chains.randoms)
def test_packed_pairs_against_a_load_of_bytes(rng):
    """CK copies each byte of a vector into the slot of that byte's first value."""
    length, width, stride, start = (
        rng.randint(2, 6),
        rng.choice([1, 2, 2, 4]),
        rng.randint(6, 9),
        rng.randint(0, 2),
    )
    rows_held, is_last = rng.randint(1, 2), rng.random() < 0.7
    ys = ((1, 2), (1, 0)) if is_last else ((2, 1), (0, 1))
    t = la.make_static_tile_distribution(Encoding((), ((2, rows_held), (length,)), ((1,),), ((0,),), *ys))
    d = rows(la.symbols("S"), 4, 8).assuming(f"S % 2 == {stride % 2}")
    options = {"origin": (0, start), "vector_dim_y": int(is_last), "scalar_per_vector": width}
    is_right = True
    for lane, row, column in itertools.product(range(2), range(rows_held), range(length // width * width)):
        place = row * length + column if is_last else column * rows_held + row
        offset = (lane * rows_held + row) * stride + start + column
        first_place = place - column % 2 * (1 if is_last else rows_held)
        is_right &= width % 2 == 0 and offset % 2 == column % 2 and place == first_place // 2 * 2 + column % 2
    for descriptor in (d, d.subs({"S": stride})):
        found = findings(window(descriptor, t, "pk_int4", "global", **options))["packed_pairs"]
        assert found.status == ("proved" if is_right else "refuted")


def test_a_launchs_figures_are_those_of_its_trace():
    k = GridwisePermute()
    launch = k.launch(k.make_argument((2, 40, 50), (2000, 50, 1), (2, 50, 40), (2000, 40, 1)))
    trace, program = launch.trace(), launch.program("gfx942", "2024")
    for access, _ in program.statements():
        survey = Survey(access, program, "gfx942", 2**20)
        own = trace[(trace["space"] == access.buffer.is_lds) & (trace["op"] == (access.op == "store"))]
        waves = defaultdict(lambda: [None] * 64)
        issued = Counter()
        for entry in own:
            block, thread = int(entry["block"]), int(entry["thread"])
            issued[block, thread] += 1
            if entry["valid"]:
                waves[block, thread // 64, issued[block, thread]][thread % 64] = 2 * int(entry["offset"])
        if access.buffer.is_lds:
            each = [hardware.lds_instruction(lanes, 16 * access.width, access.op) for lanes in waves.values()]
            assert survey_conflicts(survey).extra_cycles == max(found.extra_cycles for found in each) > 0
        else:
            used = [
                {a + b for a in lanes if a is not None for b in range(2 * access.width)}
                for lanes in waves.values()
            ]
            lines = [len({byte // 128 for byte in wave}) for wave in used]
            traffic = survey_traffic(survey)
            assert (traffic.lines, traffic.efficiency) == (
                max(lines),
                sum(map(len, used)) / (128 * sum(lines)),
            )
