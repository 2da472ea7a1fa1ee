"""Verdicts on CK's own kernels. CI takes a sample; `pytest -m campaign` takes the rest."""

import pytest

import layoutalg as la
from tests.checks.compiled.test_proof import replayed
from tests.support.launches import answer, records, with_reference

IN_CI = {"batched_transpose-q4", "elementwise_add-q6", "gemm_compv3-q10", "image_to_column-q2", "mutant-08"}
IN_CI |= {"fault_batch_offset-q18", "fault_async_not_awaited-q16", "fault_lds_too_small-q20", "mutant-25"}


def each_of(chosen):
    return [
        pytest.param(r, id=r["id"], marks=[pytest.mark.campaign] * (r["id"] not in IN_CI)) for r in chosen
    ]


@pytest.mark.parametrize("question", each_of(r for r in records("questions") if r["issue"] == 12))
def test_a_question_gets_its_verdict(question):
    report = answer(question)
    assert report.status == question["verdict"], report
    assert not report or replayed(report)


@pytest.mark.parametrize("record", each_of(r for r in records("launches") if not r["correct"] or r["faults"]))
def test_a_launch_that_is_recorded_as_wrong_is_refuted(record):
    assert (report := la.check(with_reference(record))).status == "refuted", report



@pytest.mark.parametrize("record", each_of(records("mutants")))
def test_an_edit_is_refuted_only_if_it_is_broken(record):
    assert (la.check(with_reference(record)).status == "refuted") == record["broken"]
