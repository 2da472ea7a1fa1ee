"""Verdicts on CK's own kernels. CI takes a sample; `pytest -m campaign` takes the rest."""

import re
import shlex
from pathlib import Path

import pytest

import layoutalg as la
from layoutalg.checks.compiled.repair import Repair
from layoutalg.cli.main import main
from tests.checks.compiled.test_proof import replayed
from tests.support.ck import ck_include
from tests.support.launches import DATA, answer, records, with_reference

PAGE = Path(__file__).parents[3] / "docs" / "ck-faults.md"
IN_CI = {"batched_transpose-q4", "elementwise_add-q6", "gemm_compv3-q10", "image_to_column-q2"}
IN_CI |= {"fault_batch_offset-q18", "fault_async_not_awaited-q16", "fault_lds_too_small-q20", "mutant-25"}
IN_CI |= {"fault_negative_index-q25", "reduce-q26", "layernorm2d-q32"}


def each_of(chosen):
    return [
        pytest.param(r, id=r["id"], marks=[pytest.mark.campaign] * (r["id"] not in IN_CI)) for r in chosen
    ]


@pytest.mark.parametrize("question", each_of(records("questions")))
def test_a_question_gets_its_verdict(question):
    report = answer(question)
    assert report.status == question["verdict"], report
    assert not report or replayed(report)


@pytest.mark.parametrize("record", each_of(r for r in records("launches") if not r["correct"] or r["faults"]))
def test_a_launch_that_is_recorded_as_wrong_is_refuted(record):
    assert (report := la.check(with_reference(record))).status == "refuted", report


def test_a_transposing_read_of_lds_is_proved():
    (record,) = [each for each in records("launches") if each["id"] == "batched_transpose-17"]
    assert la.check(with_reference(record))


@pytest.mark.parametrize("record", each_of(records("mutants")))
def test_an_edit_is_refuted_only_if_it_is_broken(record):
    assert (la.check(with_reference(record)).status == "refuted") == record["broken"]


@pytest.mark.campaign
@pytest.mark.parametrize(("command", "sizes"), re.findall(r"^layoutalg (.*)\n# (.*)", PAGE.read_text(), re.M))
def test_each_fault_of_the_manual_is_found(command, sizes, monkeypatch, capfd):
    monkeypatch.chdir(DATA)
    monkeypatch.setattr(Repair, "_search", lambda _: None)  # the page shows no condition, and each takes long
    words = [word.replace("$CK", str(ck_include())) for word in shlex.split(command)]
    assert main([words[0], str(DATA / words[1]), *words[2:], "--compiler", "ziglang"]) == 1
    assert f"smallest failing sizes: {sizes}\n" in capfd.readouterr().out
