"""No edit that breaks a kernel is proved."""

from collections import Counter

import pytest

from tests.checks.compiled.support import REDUCING, TILED, reducing, tiled
from tests.support.edits import edits, judged
from tests.support.launches import records, with_reference

QUESTIONS = {record["id"]: record for record in records("questions")}
OF_CK = {
    "batched_transpose-q4": 10,
    "elementwise_add-q6": 10,
    "device_permute-q3": 8,
    "image_to_column-q1": 6,
    "gemm_basic-q8": 12,
    "gemm_compv3-q10": 16,
    "fault_async_not_awaited-q17": 10,
    "fault_lds_too_small-q21": 12,
    "reduce-q27": 12,
    "rmsnorm2d-q31": 12,
    "layernorm2d-q32": 24,
    "fmha_fwd-q36": 16,
}


def require_no_false_proof(launch, is_audit, count):
    seen = Counter()
    for number, (text, change) in enumerate(edits(launch, is_audit, count)):
        outcome = judged(launch, is_audit, text, at_its_sizes=number % 4 == 3)
        assert outcome != ("broken", "proved") and "misread" not in outcome, change
        seen[outcome] += 1
    print(dict(seen))
    assert seen["broken", "not proved"]


@pytest.mark.parametrize("function", [*TILED, *REDUCING])
@pytest.mark.parametrize("count", [3, pytest.param(30, marks=pytest.mark.campaign)])
def test_edits_of_plain_kernels(function, count):
    require_no_false_proof((tiled if function in TILED else reducing)(function), False, count)


@pytest.mark.campaign
@pytest.mark.parametrize("name", OF_CK)
def test_edits_of_ck(name):
    question = QUESTIONS[name]
    require_no_false_proof(
        with_reference(question).assuming(*question["assume"]), question["audit"], OF_CK[name]
    )
