import json

import numpy as np
import pytest

from layoutalg.cli.main import main
from proofs import theorems

each_theorem = pytest.mark.parametrize("theorem", theorems.THEOREMS, ids=lambda theorem: theorem.__name__)


@each_theorem
def test_the_theorem_is_proved_and_its_stored_certificate_replays(theorem):
    findings = theorem()
    assert findings and all(finding.status == "proved" for finding in findings)
    path = theorems.CERTIFICATES / f"{theorem.__name__}.json"
    assert main(["replay", str(path), "--timeout", "300"]) == 0
    fresh = [f.verdict.certificate for f in findings if f.verdict is not None and f.verdict.certificate]
    stored = [(each["claim"], each["assumptions"]) for each in json.loads(path.read_text())["certificates"]]
    records = [json.loads(each.to_json())["certificates"][0] for each in fresh]
    assert [(each["claim"], each["assumptions"]) for each in records] == stored


def test_the_shape_that_ck_accepts_really_goes_wrong():
    sizes = theorems.shape_that_ck_wrongly_accepts().sizes
    launch = theorems.image_to_column().subs(sizes)
    assert launch.program().host_check
    n, h, w, c, y, x = (sizes[name] for name in "NHWCYX")
    assert [sizes[name] for name in ("G", "Sh", "Sw", "Dh", "Dw")] == [1] * 5
    image = np.arange(1, n * h * w * c + 1, dtype=np.float16).reshape(n, h, w, c)
    padded = np.pad(image, [(0, 0), (sizes["Lh"], sizes["Rh"]), (sizes["Lw"], sizes["Rw"]), (0, 0)])
    expected = np.lib.stride_tricks.sliding_window_view(padded, (y, x, c), (1, 2, 3)).ravel()
    result = np.zeros_like(expected)
    launch.run(image.ravel(), result)
    assert result.tolist() != expected.tolist()
