import shlex

import pytest

import layoutalg as la
from layoutalg.cli.main import main
from tests.checks.compiled.support import failing, read


@pytest.mark.parametrize(
    ("function", "reference", "sizes", "name"),
    [
        ("whole_tiles", "copy", {"N": 1}, "result"),
        ("drops_the_tail", "copy", {"N": 65}, "result"),
        ("overruns", "copy", {"N": 1}, "in_bounds"),
        ("at_most_four_tiles", "copy", {"N": 257}, "result"),
        ("one_bad_case", "copy", {"N": 384}, "result"),
        ("ignores_the_stride", "rows", {"M": 2, "N": 1, "ld": 2}, "result"),
        ("shifted", "shifted_or_not", {"N": 1, "pad": 0}, "in_bounds"),
        ("wrong_if_false", "copy", {"N": 1, "on": 0}, "result"),
        ("races", "reverse", {"B": 1}, "lds_race_free"),
        ("races", None, {"B": 1}, "lds_race_free"),
        ("slightly_off", "hundredfold", {}, "result"),
    ],
)
def test_the_smallest_failing_shape_and_its_command(function, reference, sizes, name, capfd):
    report = la.check(read(function, reference))
    assert (report.status, report.counterexample.sizes, failing(report)[0]) == ("refuted", sizes, name)
    (command,) = next(f.details for f in report.findings if f.name == "command")
    assert main(shlex.split(command)[1:]) == 1
    assert report.counterexample.explanation.splitlines()[0] in capfd.readouterr().out


def test_the_wrong_element_is_named():
    text = str(la.check(read("at_most_four_tiles")))
    assert "out[256], is -4992.0, but should be" in text and "nothing writes it" in text


def test_an_audit_takes_what_the_support_check_accepts():
    report = la.audit(read("whole_tiles", supported="multiples_of_32"))
    assert report.counterexample.sizes == {"N": 32} and "the support check accepts these" in str(report)
    assert la.audit(read("whole_tiles", supported="multiples_of_64")).status != "refuted"
    report = la.check(read("whole_tiles", supported="multiples_of_64"))
    assert report.counterexample.sizes == {"N": 1} and "the support check rejects these" in str(report)
    assert la.audit(read("whole_tiles"), "N % 48 == 0").counterexample.sizes == {"N": 48}


def test_no_fault_is_no_proof():
    report = la.check(read("twice"))
    assert report.status == "unknown" and "That is no proof" in str(report) and report.certificate is None


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        ("rounds", "tenth"),
        ("gathers", "gather"),
        ("refuses_odd_sizes", "copy"),
        ("shifted", "shifted"),
        ("one_wave", "reverse_64"),
    ],
)
def test_no_false_alarm(function, reference):
    assert la.check(read(function, reference)).status != "refuted"


def test_the_minimums_are_listed():
    assert {"N >= 1", "pad >= 0", "pad <= 9"} <= set(la.check(read("shifted", "shifted_or_not")).assumptions)
    report = la.check(read("shifted", None).assuming("pad >= -2", "N <= 8"))
    assert "pad >= -2" in report.assumptions and "pad >= 1" not in report.assumptions
    assert report.counterexample.sizes == {"N": 1, "pad": -2}


def test_a_timeout_gives_unknown():
    assert la.check(read("whole_tiles"), timeout=0).status == "unknown"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: la.audit(read("right")), "no support check to audit"),
        (lambda: la.audit(read("right", supported="multiples_of_64").subs({"N": 3})), "nothing to audit"),
        (lambda: la.check(read("right"), target="gfx90a"), "was compiled for gfx942"),
        (lambda: la.check(read("right", "unreadable")), r"references.py:\d+: in the reference unreadable"),
        (lambda: la.check(read("scales", "tenth")), "only integers can be left open"),
        (lambda: la.check(read("untyped")), "points to void"),
        (lambda: la.check(read("rows", "rows").subs({"N": 4, "ld": 3})), "these sizes break"),
        (lambda: la.check(read("rows", "rows").assuming("ld < N")), "contradictory"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(la.LayoutError, match=message):
        call()
