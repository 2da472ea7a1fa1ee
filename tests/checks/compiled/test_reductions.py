"""Reductions, norms and attention: what is right is proved, and what is wrong is refuted and never proved."""

import pytest

import layoutalg as la
from layoutalg import cpp
from tests.checks.compiled.support import KERNELS, REDUCING, gathering, is_proved_unaided, reducing
from tests.checks.compiled.test_proof import replayed
from tests.support.ck import ck_include
from tests.support.judge import finding
from tests.support.launches import REFERENCES, edited, records, with_reference

campaign = pytest.mark.campaign
QUESTIONS = {record["id"].split("-")[1]: record for record in records("questions")}
WRONG = {
    "row_max_zero_padding": "result",
    "row_max_no_barrier": "lds_race_free",
    "norm_short_butterfly": "result",
    "norm_wrong_count": "result",
    "welford_unguarded_merge": "result",
    "welford_lost_cross_term": "result",
    "welford_wrong_count": "result",
    "softmax_stale_maximum": "result",
    "attention_no_rescale": "result",
    "attention_wrong_head": "result",
    "causal_mask_off_by_one": "result",
    "paged_wrong_page": "result",
}


@pytest.mark.parametrize("function", REDUCING)
def test_a_plain_kernel_is_proved_for_all_sizes_and_replays(function):
    report = la.check(reducing(function))
    assert "in real arithmetic for all " in finding(report, "result").summary
    assert report and replayed(report), report


@pytest.mark.parametrize("function", WRONG)
def test_a_planted_fault_is_refuted_and_never_proved(function):
    assert not is_proved_unaided(reducing(function))
    assert finding(la.check(reducing(function)), WRONG[function]).status == "refuted"


def test_a_shift_that_is_not_the_running_maximum_is_not_proved():
    report = la.check(reducing("softmax_half_maximum"))
    assert report.status == "unknown"
    assert "not shifted by the running maximum" in finding(report, "result").details[0]


def test_what_labels_do_not_follow_is_still_safe_and_is_decided_at_known_sizes():
    launch = reducing("attention_last_score")
    report = la.check(launch)
    assert (finding(report, "in_bounds").status, finding(report, "result").status) == ("proved", "unknown")
    report = la.check(launch.subs({"H": 2, "H_kv": 1, "Sq": 2, "Sk": 3}))
    assert report and "at these sizes alone" in finding(report, "method").summary


def test_known_strides_do_not_hide_which_index_is_which():
    report = la.check(reducing("causal").subs({"Sq": 3, "Sk": 5}))
    assert finding(report, "result").summary.endswith("for all H, H_kv")
    assert report and replayed(report)


@campaign
@pytest.mark.parametrize("wrong", [0, 1, 2])
def test_gather_and_linear_windows(wrong):
    assert la.check(gathering(wrong)).status == ("refuted" if wrong else "proved")
    assert is_proved_unaided(gathering(wrong)) == (not wrong)


def varied(question, defines, assume=None, **more):
    record = QUESTIONS[question] | more
    launch = with_reference(record | {"defines": record["defines"] | defines})
    own = (
        record["assume"]
        if assume is None
        else [*assume, *(f"{name} <= 8192" for name in launch.size_symbols)]
    )
    return launch.assuming(*own)


WIDE = {
    "WARPS_M": 4,
    "WARPS_N": 1,
    "BLOCK_M": 128,
    "BLOCK_N": 128,
    "WARP_M": 32,
    "THREAD_M": 8,
    "THREAD_N": 8,
}
EVEN = ["N % 2 == 0", "ldx % 2 == 0", "ldy % 2 == 0"]
HEADS = ["B <= 8", "H <= 32", "H_kv <= 32"]
OTHER_CONFIGURATIONS = {
    "middle axis": ("q26", {"AXIS": 1}, None, {"reference": "sum_middle"}),
    "wide tiles": ("q26", WIDE, ["A <= 8", "B % 8 == 0", "C % 8 == 0", "ld % 8 == 0"], {}),
    "two-pass Welford": ("q32", {"TWO_PASS": 1}, EVEN, {}),
    "no Welford": ("q32", {"WELFORD": 0, "FAST_DIV": 0}, None, {}),
    "one element each": ("q32", {"VECTOR": 1, "BLOCK_N": 128}, ["N <= 128"], {}),
    "two vectors each": (
        "q32",
        {"BLOCK_M": 4, "THREADS_M": 4, "THREADS_N": 64, "BLOCK_N": 512, "VECTOR": 4},
        ["N % 4 == 0", "N <= 512"],
        {},
    ),
    "a whole row": ("q32", {}, [], {"sizes": {"N": 256}}),
    "padded and causal": ("q35", {"CAUSAL": 1}, None, {"reference": "causal_attention"}),
    "any head up to 32": ("q35", {}, [*HEADS, "D <= 32", "Dv <= 32"], {"sizes": {}}),
    "narrow heads": ("q35", {}, None, {"sizes": {"D": 24, "Dv": 8}}),
    "known lengths": ("q35", {}, HEADS, {"sizes": {"D": 32, "Dv": 32, "Sq": 33, "Sk": 40}}),
    "one wave": ("q33", {"TILE_Q": 32, "TILE_KV": 32, "WARPS": 1}, None, {}),
    "plain exp": (
        "q35",
        {"HEAD_DIM": 64, "STEP_D": 32, "CK_TILE_FMHA_FWD_FAST_EXP2": 0},
        None,
        {"sizes": {"D": 64, "Dv": 64}},
    ),
}


@campaign
@pytest.mark.parametrize("name", OTHER_CONFIGURATIONS)
def test_other_configurations_of_ck_are_proved(name):
    *arguments, more = OTHER_CONFIGURATIONS[name]
    assert (report := la.check(varied(*arguments, **more))), report


@campaign
def test_attention_is_safe_where_whole_blocks_see_no_key():
    defines = {"PAD_SEQ": 1, "CAUSAL": 2, "V_ROW_MAJOR": 0}
    launch = cpp.read_launch(
        with_reference(QUESTIONS["q35"])._build.source,
        defines=defines,
        include_dirs=[ck_include()],
        compiler="ziglang",
    )
    launch = launch.subs({"D": 32, "Dv": 32}).assuming(*QUESTIONS["q35"]["assume"], "H % H_kv == 0")
    assert (report := la.check(launch)) and replayed(report), report


def asynchronous(causal, *edit):
    launch = cpp.read_launch(
        KERNELS.with_name("async_attention.cpp"),
        reference=REFERENCES["causal_attention" if causal else "attention"],
        defines={"CAUSAL": causal},
        include_dirs=[*([edited(*edit)] if edit else []), ck_include()],
        compiler="ziglang",
    )
    return launch.subs({"D": 64, "Dv": 64}).assuming(*QUESTIONS["q35"]["assume"])


@campaign
@pytest.mark.parametrize("causal", [0, 1])
def test_the_asynchronous_pipeline_is_proved(causal):
    assert (report := la.check(asynchronous(causal))) and replayed(report), report


@campaign
def test_a_copy_that_is_not_waited_for_is_refuted():
    edit = "ck_tile/ops/fmha/pipeline/block_fmha_pipeline_qr_ks_vs_async.hpp", 394, '{"delete_line": true}'
    assert not is_proved_unaided(launch := asynchronous(0, *edit))
    assert finding(la.check(launch), "lds_race_free").status == "refuted"


PIPELINE = "ck_tile/ops/fmha/pipeline/block_fmha_pipeline_qr_ks_vs.hpp"
MASK = "ck_tile/ops/fmha/block/block_masking.hpp"
EDITS_OF_CK = {
    "lost rescale of the output": ("q33", PIPELINE, 575, None),
    "lost rescale of the total": ("q33", PIPELINE, 569, ["tmp * ", ""]),
    "maximum of half the lanes": ("q33", PIPELINE, 481, None),
    "mask off by one": ("q36", MASK, 372, ["i_x >= x_end", "i_x > x_end"]),
    "edge tile not tested": ("q36", MASK, 400, ["i_x_end >", "i_x >"]),
    "wrong head": ("q33", "ck_tile/ops/fmha/kernel/fmha_fwd_kernel.hpp", 1248, ["i_nhead /", "i_nhead %"]),
    "wrong count": (
        "q29",
        "ck_tile/ops/rmsnorm2d/pipeline/rmsnorm2d_fwd_pipeline_one_pass.hpp",
        120,
        ["row_size", "(row_size + 1)"],
    ),
    "wrong count in a merge": (
        "q32",
        "ck_tile/ops/norm_reduce/thread/thread_welford.hpp",
        53,
        ["count_a_", "count_b_"],
    ),
}


@campaign
@pytest.mark.parametrize("name", EDITS_OF_CK)
def test_an_edit_of_ck_is_refuted_and_never_proved(name):
    question, file, line, words = EDITS_OF_CK[name]
    launch = varied(
        question, {}, file=file, line=line, edit={"replace": words} if words else {"delete_line": True}
    )
    assert not is_proved_unaided(launch)
    assert (report := la.check(launch)).status == "refuted", report
