import json

import pytest

from layoutalg.cli.kernel_options import ImageToColumnFlags, PermuteFlags
from layoutalg.cli.main import main


@pytest.fixture
def check(capsys):
    def call(line):
        status = main(["check", *line.split(), "--timeout", "60"])
        return status, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("image-to-column --shape 8x56x56x64 --pad 1", 0),
        ("image-to-column --shape 1x4x4x4 --filter 2 --pad 2", 1),
        ("image-to-column --shape 1x20x20x8 --target gfx1100", 1),
        ("permute --shape 16x1024x1024", 0),
        ("permute --shape 2x4x6 --out-shape 2x4x6", 1),
        ("permute --shape N,32,64 --assume N>1", 0),
    ],
)
def test_verdicts(check, line, status):
    found, text = check(line)
    assert found == status, text


def test_an_audit_finds_a_shape_that_the_host_check_accepts(check):
    status, text = check("image-to-column --shape 1,4,C --filter 2 --pad 2 --audit --format json")
    (report,) = json.loads(text)["reports"]
    failures = [
        f["counterexample"]["sizes"]
        for f in report["findings"]
        if f["status"] == "refuted" and f["role"] == "requirement"
    ]
    assert (status, report["name"], failures[0]) == (1, "image_to_column", {"C": 4})


def test_a_certificate_replays(check, tmp_path):
    assert check(f"permute --shape 2x40x64 --certificate {tmp_path / 'proof'}")[0] == 0
    assert main(["replay", str(tmp_path / "proof")]) == 0


def test_a_name_is_one_symbol_in_every_flag():
    flags = ImageToColumnFlags(shape="N,H,W,G*C", groups="G", filter="YxX", pad="P,N", stride="2")
    job = flags.job(allow_symbols=True)
    minimums = {name: symbol.minimum for name, symbol in job.launch.size_symbols.items()}
    assert minimums == dict.fromkeys("CGHNWXY", 1) | {"P": 0}
    assert str(job.args.C) == "C"
    sizes = {"N": 1, "H": 5, "W": 6, "G": 2, "C": 8, "Y": 3, "X": 2, "P": 0}
    concrete = ImageToColumnFlags(shape="1x5x6x16", groups="2", filter="3x2", pad="0,1", stride="2")
    assert job.launch.subs(sizes).trace().tolist() == concrete.job(False).launch.trace().tolist()


def test_lengths_may_be_joined_by_x_or_commas():
    jobs = [
        PermuteFlags(shape=text).job(True)
        for text in ("Nx4x2*W", "N, 4, 2*W", " [N,4,2*W] ", "N\N{MULTIPLICATION SIGN}4x2*W")
    ]
    assert {str(job.args.in_lengths) for job in jobs} == {"(N, runtime(4), 2*W)"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("permute", "such as --shape 16x1024x1024"),
        ("permute --shape N,H,W --assume C>1", "no size named C"),
        ("permute --shape N,H,W --assume W<0", "contradictory"),
        ("permute --shape N,H,W --block-tile 1,T,32", "expected integers, but found T"),
        ("permute --shape N,H,W/2", "write //"),
        ("permute --shape 2x4x5 --audit", "nothing to audit"),
        ("image-to-column --shape N,H,W,C --groups 2", "write them as 2*C"),
    ],
)
def test_bad_input_exits_with_2(check, line, message):
    status, text = check(line)
    assert (status, message in text) == (2, True), text
