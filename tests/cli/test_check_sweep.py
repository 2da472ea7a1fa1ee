import json
import os
import signal
import subprocess
import sys
import time

import pytest

from layoutalg.cli.main import main
from tests.cli.test_check import SYMBOLIC, policy


def sweep(capfd, *arguments):
    status = main(["check", *map(str, arguments)])
    return status, *capfd.readouterr()


def test_one_row_and_one_reason_for_each_configuration(capfd):
    status, out, _ = sweep(
        capfd, *policy("MakeLoadDistribution", kM="96,128", kK="32,1024"), "--tile", "kM,kK"
    )
    rows = [line.split(maxsplit=3) for line in out.splitlines()[2:-1]]
    assert status == 1 and out.endswith("4 configurations: 1 proved, 3 refuted\n")
    assert [row[:3] for row in rows] == [
        ["96", "32", "REFUTED"],
        ["96", "1024", "REFUTED"],
        ["128", "32", "proved"],
        ["128", "1024", "REFUTED"],
    ]
    assert "drops a remainder of 32 (line 25)" in rows[0][3] and "static_assert" in rows[1][3]


def test_a_configuration_that_cannot_be_read_is_unknown(capfd):
    status, out, _ = sweep(
        capfd, *policy("MakeLdsDescriptor", DataType="half_t,tuple<int,int>"), "--format", "json"
    )
    statuses = {
        report["bindings"]["Problem::DataType"]: report["status"] for report in json.loads(out)["reports"]
    }
    assert status == 3 and statuses == {"half_t": "proved", "tuple<int,int>": "unknown"}


def test_a_sweep_of_which_nothing_can_be_read_is_bad_input(capfd):
    status, _, err = sweep(capfd, *policy("MakeLdsDescriptor", kM="1,2", kK=None))
    assert status == 2 and "-D Problem::Shape::kK=INT" in err


def test_a_macro_can_be_swept(capfd, tmp_path):
    text = "#if WIDE\n#define N 8\n#else\n#define N 4\n#endif\n"
    (tmp_path / "d.hpp").write_text(text + "auto d = make_naive_tensor_descriptor_packed(make_tuple(N, k));")
    _, out, _ = sweep(capfd, tmp_path / "d.hpp", "-Dk=1,2", "-DWIDE=0,1", "--format", "json")
    assert [report["shape"] for report in json.loads(out)["reports"]] == [
        "(4, 1)",
        "(8, 1)",
        "(4, 2)",
        "(8, 2)",
    ]
    assert json.loads(out)["notes"] == []


def test_too_many_configurations(capfd):
    values = ",".join(map(str, range(1, 400)))
    status, _, err = sweep(capfd, *policy(kM=values, kK=values))
    assert status == 2 and "over the limit" in err


@pytest.mark.skipif(sys.platform != "linux", reason="uses a terminal and process groups")
def test_ctrl_c_ends_a_sweep_that_shows_its_progress(tmp_path):
    (tmp_path / "d.py").write_text(SYMBOLIC)
    values = ",".join(map(str, range(1, 20_000)))
    command = [
        sys.executable,
        "-m",
        "layoutalg",
        "check",
        "d.py",
        "-D",
        f"C={values}",
        "--certificate",
        "out.json",
    ]
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONDONTWRITEBYTECODE": "1"}
    process = subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=terminal,
        start_new_session=True,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
    )
    os.close(terminal)
    shown = b""
    while b"Checking" not in shown:
        shown += os.read(screen, 4096)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(timeout=30) == 130
    time.sleep(0.1)
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert b"Traceback" not in shown + os.read(screen, 65536)
    os.close(screen)
    assert os.listdir(tmp_path) == ["d.py"]


def test_a_bracket_in_a_name_does_not_make_it_a_case(capfd, tmp_path):
    (tmp_path / "a.py").write_text(
        "import layoutalg as la\nd = {'a [b]': la.make_naive_tensor_descriptor_packed(la.symbols('M N'))}"
    )
    assert main(["check", str(tmp_path / "a.py"), "-DM=2,4"]) == 0
    assert capfd.readouterr().out.splitlines()[0] == "d['a [b]']    for gfx942, CK 2024, assuming N >= 1"
