"""Proofs of small launches in plain HIP, and faults that only the lifted program finds."""

from unittest import mock

import pytest

import layoutalg as la
from layoutalg.checks.compiled import agreement
from layoutalg.cli.main import main
from layoutalg.cpp.lifter.kernel.cases import Case, Solver
from layoutalg.cpp.lifter.kernel.claims import Writer
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import TRUE
from layoutalg.expr.terms import Symbol
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.builder import Builder
from layoutalg.show import picture
from layoutalg.verify.search.decide import decide
from layoutalg.verify.trusted.claims import Claim, Question
from tests.checks.compiled import references
from tests.checks.compiled.support import KERNELS, TILED, failing, read, tiled
from tests.support.certificates import replayed
from tests.support.compiling import launch_of
from tests.support.judge import finding


@pytest.mark.parametrize("function", TILED)
def test_a_right_kernel_is_proved_and_replays(function):
    report = la.check(tiled(function))
    assert report and finding(report, "readings").role == "fact"
    assert all("trusted: the kernel does what the optimised IR" in claim for claim in replayed(report))


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        ("right", "copy"),
        ("rows", "rows"),
        ("reverses", "reverse"),
        ("gathers", "gather"),
        ("adds_bias", "biased"),
    ],
)
def test_unbounded_sizes_leave_32_bits_as_a_limit(function, reference):
    report = la.check(read(function, reference))
    assert report and finding(report, "fits_index_type").role == "limit"
    assert "offsets fit 32 bits" in finding(report, "theorem").summary


def test_each_case_of_the_host_has_its_theorem():
    claims = replayed(la.check(read("two_cases").assuming("N <= 9999")))
    assert ["N % 64 == 0" in claim for claim in claims] == [True, False] and "N % 64 != 0" in claims[1]


@pytest.mark.parametrize(
    ("function", "sizes", "name"),
    [
        ("one_bad_size", {"N": 777}, "result"),
        ("short_index", {"N": 65537}, "result"),
        ("wrong_if_off", {"N": 1, "on": 0}, "result"),
        ("kernel_wrong_if_off", {"N": 1, "on": 0}, "result"),
        ("hidden_by_optimising", {"N": 33}, "initialised"),
    ],
)
def test_a_fault_that_small_shapes_miss(function, sizes, name):
    report = la.check(read(function).assuming("N >= 33" if "hidden" in function else "N >= 1"))
    assert (report.status, report.counterexample.sizes, failing(report)[0]) == ("refuted", sizes, name)


def test_an_overflow_is_shown_on_the_compiled_code_however_large_the_grid():
    report = la.check(read("rows", "rows").assuming("M <= 65536", "N <= 64", "ld <= 65536"))
    assert failing(report) == ["defined"] and "overflow of a signed 32-bit integer" in str(report)
    sizes = report.counterexample.sizes
    assert (sizes["M"] - 1) * sizes["ld"] + sizes["N"] > 2**31
    assert la.check(read("rows", "rows").assuming("M <= 65536", "N <= 64", "ld <= 65536", report.condition))


@pytest.mark.campaign
def test_an_audit_of_eight_sizes_gives_a_condition():
    path = KERNELS.with_name("many_sizes.cpp")
    launch = launch_of(path, "launch", reference=references.cropped, supported="supported")
    assert str(finding(la.audit(launch), "result").verdict.sufficient) == "W % 4 == 0"


def test_sizes_too_large_to_run_are_cross_checked_at_smaller_ones():
    assert la.check(tiled("mfma_gemm").subs({"M": 8000, "N": 8000, "K": 4096}))


def test_readings_that_differ_leave_it_unknown():
    with mock.patch.object(agreement.interpreter, "run"):
        report = la.check(read("right"))
    assert (report.status, failing(report), report.certificate) == ("unknown", ["readings"], None)


def test_what_the_host_refuses_is_an_assumption():
    report = la.check(read("refuses_odd_sizes"))
    assert report and "the host does not throw or stop, as it does if N % 2" in report.assumptions[-1]
    assert la.check(read("refuses_odd_sizes").assuming("N % 2 == 1")).status == "unknown"


def test_what_is_not_lifted_is_named_with_its_line():
    assert "kernels.cpp:14: cannot follow a second launch" in str(la.check(read("twice")))


def test_what_is_unchecked_or_unused_is_noted():
    report = la.check(read("ignores_a_size", None))
    notes = " ".join(each.summary for each in report.findings if each.role == "note")
    assert report and "values are not checked" in notes and "the length of in, out" in notes
    assert "depends on unused" in notes and "depends on N" not in notes


def test_only_a_barrier_that_can_go_is_said_to():
    spare = [
        each.place.line for each in la.check(tiled("transposes")).findings if each.name == "spare_barrier"
    ]
    lines = KERNELS.with_name("tiled.cpp").read_text().split("\n")
    assert len(spare) == 1 and lines[spare[0] - 1].endswith("// spare")
    assert "spare_barrier" not in [each.name for each in la.check(tiled("lds_gemm")).findings]


def test_the_command_gives_a_condition_as_cpp_and_a_certificate(capfd, tmp_path):
    command = [
        "check",
        str(KERNELS),
        "--reference",
        f"{references.__file__}::copy",
        "--launch",
        "whole_tiles",
    ]
    assert main(command) == 1
    assert "if(!(N % 64 == 0)) return false;" in capfd.readouterr().out
    file = str(tmp_path / "proof.json")
    assert main([*command, "--audit", "--supported", "multiples_of_64", "--certificate", file]) == 0
    assert main(["replay", file]) == 0


def test_the_picture_has_the_steps_in_order_and_each_window(capfd):
    text = str(picture(tiled("mfma_gemm"), thread=17))
    steps = [text.index(step) for step in ("for loop0", "load a", "load b", "v_mfma_f32_16x16x16", "store c")]
    assert steps == sorted(steps) and "t0      t16     t32     t48" in text
    assert "<svg" in tiled("transposes")._repr_html_()
    assert main(["show", str(KERNELS), "--launch", "reverses", "--size", "B=2"]) == 0
    assert "barrier    " in capfd.readouterr().out
    assert main(["show", str(KERNELS), "--launch", "twice"]) == 2


@pytest.mark.parametrize(
    ("function", "reference", "words"),
    [
        ("clobbers", "copy", "N=7778"),
        ("one_wrong_element", "copy", "N=4296"),
        ("half_a_wave", "copy", "only some lanes"),
        ("reads_again", "copy", "read from seen, which is also written"),
        ("never_reached", "copy", "leaves undefined"),
        ("atomic_in_a_block", None, "atomic for only some"),
        ("fence_without_lds", "reverse", "names its address spaces"),
    ],
)
def test_what_no_small_run_shows_is_not_proved(function, reference, words):
    report = la.check(read(function, reference))
    assert not report and words in str(report)


def test_a_guard_of_the_host_that_can_wrap_leaves_a_limit():
    assert finding(la.check(read("guard_wraps")), "fits_index_type").role == "limit"
    assert not la.check(read("guard_wraps").assuming("N <= 65536"))


def test_a_narrow_parameter_bounds_its_size():
    report = la.check(read("short_size"))
    assert report and "N <= 32767" in report.assumptions


def test_an_audit_keeps_each_alternative_of_the_support_check():
    report = la.audit(read("whole_tiles", supported="multiples_of_64_and_one_more"))
    assert (report.status, report.counterexample.sizes) == ("refuted", {"N": 9999})


def test_a_buffer_resource_needs_a_format():
    assert la.check(read("valid_resource", "reverse_64"))
    report = la.check(read("resource_of_no_format", "reverse_64"))
    assert report.status == "unknown" and "with these flags" in str(report)


def test_a_proof_is_shared_only_with_a_case_that_has_its_facts():
    n, known = Symbol.size("N"), {}
    claims = (Claim("N is small", (), TRUE, n.expr <= 9),)
    questions = [Question("small", (), (), "", claims, (n.expr <= most,), (n,)) for most in (5, 50)]
    assert [decide(each, Budget(), known=known).status for each in questions] == ["proved", "refuted"]


@pytest.mark.parametrize(("bits", "kind"), [(16, ir.Obligation), (32, ir.Narrowing)])
def test_only_a_wide_integer_can_be_left_to_a_limit(bits, kind):
    builder = Builder("gfx942", [])
    Writer(builder, Case((), (), Solver(Budget())), lambda: Place("k.cpp", 1)).narrow(
        Symbol.size("N").expr, bits
    )
    assert [type(each) for each in builder.body] == [kind]
