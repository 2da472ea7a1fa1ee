import pytest

import layoutalg as la
from tests.reference import load
from tests.support import kernel_cases as cases
from tests.support.judge import requirements

CAUSES = {
    "image_to_column": {
        "vector_safe": (14, 17, 19, 21, 24, 25, 37, 48, 53, 57, 59, 60),
        "overhang": (18, 26, 61),
        "coverage": (49,),
        "wave_size": (54,),
    },
    "permute": {
        "coverage": (18, 30, 36),
        "vector_safe": (29, 41, 44),
        "nothing_dropped": (49,),
        "race_free": (17, 53),
        "result": (15, 22, 32, 47, 48, 52),
        "nothing_else_written": (37,),
    },
}


@pytest.mark.parametrize("case", load("image_to_column") + load("permute"), ids=lambda case: case["id"])
def test_the_verdict_is_what_ck_does(case):
    kind, number = case["id"].split("-")
    kernel, arguments = getattr(cases, kind)(case)
    report = la.check(kernel.launch(arguments), timeout=300)
    if not case["correct"]:
        (cause,) = [name for name, numbers in CAUSES[kind].items() if int(number) in numbers]
        refuted = requirements(report, "refuted")
        assert cause in refuted
        assert {"result", "outputs_written"} & set(refuted)
        assert "race_free" in refuted or not case["race_offsets"]
    elif "partial_vector" in case["depends_on"]:
        assert requirements(report, "refuted") == []
        assert requirements(report, "unknown") in ([], ["whole_words"])
    else:
        assert report.status == "proved", report
