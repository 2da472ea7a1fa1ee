"""What a report tells a user to do next, and alarms that it must not raise."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest

import layoutalg as la
from layoutalg.checks.check import check_compiled
from layoutalg.checks.compiled import launches, repair
from layoutalg.checks.compiled.comparison import Comparison
from layoutalg.checks.compiled.trial import Trial
from layoutalg.checks.report import Finding
from layoutalg.expr.budget import Budget
from layoutalg.progress import progress
from layoutalg.verify.trusted.verdict import Status
from tests.checks.compiled.support import read
from tests.support.compiling import launch_of
from tests.support.judge import finding

ADVICE = Path(__file__).with_name("advice.cpp")


def copy_64(in_, out):
    for i in range(64):
        out[i] = in_[i]


def copy_of_64(in_, out):
    assert len(in_) >= 64
    for i in range(64):
        out[i] = in_[i]


def quantised(in_, out):
    for i in range(64):
        out[i] = in_[i] * 50


def rounded(in_, out):
    for i in range(64):
        out[i] = round(in_[i] * 50)


def scaled(in_, out, M, N):
    for i in range(M * N):
        out[i] = in_[i] * 1.002


@pytest.mark.parametrize("use", range(5))
@pytest.mark.parametrize(("shift", "kept"), [(0, 8), (0, 9), (-1, 0), (-1, 1), (3, 5), (3, 6)])
def test_a_read_of_another_block_s_element_races_only_if_its_value_is_kept(shift, kept, use):
    launch = launch_of(ADVICE, "padded").subs({"shift": shift, "kept": kept, "use": use})
    run = launch.run(np.zeros(48, np.float32), np.zeros(48, np.float32))
    is_kept = any(not 0 <= shift + thread < 8 for thread in range(kept))
    assert {fault.kind for fault in run.faults} == ({"race"} if is_kept else set())
    assert is_kept or "discards the value" in str(run)


@pytest.mark.parametrize(
    ("reference", "off", "is_right"),
    [(quantised, 0, True), (quantised, 1, False), (quantised, -1, False), (rounded, 0, False)],
)
def test_a_real_number_may_be_cut_off_on_its_way_to_an_integer(reference, off, is_right):
    launch = launch_of(ADVICE, "quantises", reference=reference).subs({"off": off})
    (trial := Trial(launch, {}, {}, {}, 0)).run_reference()
    launch.observe(results := trial.arrays(), None, True, 1)
    assert Comparison(trial, results, None, 1).is_right == is_right


@pytest.mark.parametrize(("reference", "is_advised"), [(copy_64, True), (copy_of_64, False)])
def test_an_overrun_says_where_the_buffer_s_length_came_from(reference, is_advised):
    report = la.check(launch_of(ADVICE, "reads_ahead", reference=reference))
    assert (report.status, "assert len(in_) >= ..." in str(report)) == ("refuted", is_advised)


def test_half_a_word_says_what_to_assume():
    told = launches._unconfirmed(Finding("whole_words", "requirement", Status.UNKNOWN, "", ("why",)))
    assert told.details[0] == "why" and "assume that each row's length" in told.details[1]


def test_an_audit_that_is_unknown_tells_of_an_overflow_in_the_support_check(monkeypatch):
    monkeypatch.setattr("layoutalg.checks.compiled.hunt._STEPS_TO_FIND", 0)  # or dozens of shapes are run
    launch = launch_of(ADVICE, "nearly_copies", reference=scaled, supported="has_room")
    report = la.audit(launch)
    assert report.status == "unknown" and '--assume "M <= 8192 and N <= 8192"' in str(report)
    assert not launch.overflowing(launch.assuming("1 <= M <= 99", "1 <= N <= 99").assumptions, Budget())


def test_a_report_in_python_says_how_to_get_its_repair():
    report = la.check(read("whole_tiles"))
    assert "report.condition" in finding(report, "condition").summary and report.condition is not None


def test_a_search_for_a_repair_that_fails_says_so():
    note = finding(check_compiled(read("ignores_the_stride", "rows"), None, seeks_repair=True), "condition")
    assert note.summary == "no condition on the sizes was found that repairs it"


def test_the_search_for_a_repair_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(repair, "_WORK", repair.LONG)
    report = check_compiled(read("whole_tiles"), None, seeks_repair=True)
    assert "stopped at its limit" in finding(report, "condition").summary and report.condition is None


def test_a_condition_that_only_runs_bear_out_is_told_as_that(monkeypatch):
    monkeypatch.setattr(repair.Proof, "__bool__", lambda _: False)
    report = check_compiled(read("whole_tiles"), None, seeks_repair=True)
    assert finding(report, "condition").details == (
        "Small shapes ran without a fault if N % 64 == 0, but that is not proved.",
    )


def test_only_the_outermost_work_shows_its_progress(monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr("layoutalg.progress.threading.Timer", AtOnce)
    monkeypatch.setenv("TERM", "xterm")
    with progress("outer"), progress("inner"):
        pass
    with progress("next"):
        pass
    assert [name in screen.getvalue() for name in ("outer", "inner", "next")] == [True, False, True]


class AtOnce:
    def __init__(self, _, function):
        self.start, self.cancel, self.join = function, lambda: None, lambda: None
