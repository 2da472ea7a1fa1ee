"""JSON and SARIF output."""

import json
from pathlib import Path

import pytest

from layoutalg.cli.main import main
from tests.cli.test_check import policy
from tests.support.cpp import TILE_POLICY

SAMPLE = Path(__file__).with_name("check_report_v1.json")
PROSE = ("summary", "details", "tier")  # free to change between releases


@pytest.fixture
def output(capfd, monkeypatch):
    monkeypatch.chdir(TILE_POLICY.parent)

    def run(output_format, *flags, **changes):
        _, *defines = policy(**changes)
        main(["check", TILE_POLICY.name, *defines, *flags, "--format", output_format])
        return json.loads(capfd.readouterr().out)

    return run


def holds(now, stored):
    """Whether `now` says all that `stored` does. Later releases may add keys and findings."""
    if isinstance(stored, dict):
        return all(key in now and (key in PROSE or holds(now[key], value)) for key, value in stored.items())
    if isinstance(stored, list) and stored and isinstance(stored[0], dict):
        return all(any(holds(each, wanted) for each in now) for wanted in stored)
    return now == stored


def test_json_still_says_what_version_1_said(output):
    stored = json.loads(SAMPLE.read_text())
    assert holds(output("json", "--tile", "96x32", "-DkOther=1", kM=96), stored)
    assert not holds(output("json", "--tile", "128x32", "-DkOther=1"), stored)


def test_sarif_places_each_problem(output):
    log = output("sarif", "--tile", "kM,32", kM="96,128", kK="32,1024")
    (run,) = log["runs"]
    assert log["version"] == "2.1.0" and run["tool"]["driver"]["name"] == "layoutalg"
    assert {result["ruleId"] for result in run["results"]} == {
        rule["id"] for rule in run["tool"]["driver"]["rules"]
    }
    places = set()
    for result in run["results"]:
        location = result["locations"][0]["physicalLocation"]
        assert (
            location["artifactLocation"]["uri"].endswith("tile_policy.hpp")
            and "kM=" in result["message"]["text"]
        )
        places.add((result["ruleId"], result["level"], location["region"]["startLine"]))
    assert {("static_assert", "error", 21), ("remainder", "note", 25)} <= places


def test_sarif_has_no_result_for_what_is_proved_and_a_warning_for_what_is_not_checked(output):
    assert output("sarif")["runs"][0]["results"] == []
    assert [result["level"] for result in output("sarif", kBlockSize=None)["runs"][0]["results"]] == [
        "warning"
    ]
