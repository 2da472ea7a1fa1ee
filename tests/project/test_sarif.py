"""What GitHub asks of a SARIF log."""

import re

import pytest

from tests.project.support import NO_LAYOUT, plain


def scan(repository, *arguments):
    status, log = repository.document(*arguments, output_format="sarif")
    (run,) = log["runs"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    for result in run["results"]:
        (location,) = result["locations"]
        assert (repository.root / location["physicalLocation"]["artifactLocation"]["uri"]).is_file()
        assert location["physicalLocation"]["region"]["startLine"] >= 1
        assert not re.search("[{}]", re.sub(r"\{\{|\}\}", "", result["message"]["text"]))
        assert all(
            rules[result["ruleId"]][key]["text"] for key in ("shortDescription", "fullDescription", "help")
        )
    return status, run


def places(run):
    found = [(each["level"], each["locations"][0]["physicalLocation"]) for each in run["results"]]
    return [(level, at["artifactLocation"]["uri"], at["region"]["startLine"]) for level, at in found]


def test_paths_start_at_the_root_of_the_repository(repository, monkeypatch):
    repository.write(src__a_hpp=plain(4))
    monkeypatch.chdir("src")
    status, run = scan(repository, "a.hpp")
    assert (status, places(run)) == (1, [("error", "src/a.hpp", 3), ("note", "src/a.hpp", 5)])
    assert run["invocations"][0]["executionSuccessful"]


def test_a_fault_outside_the_repository_is_placed_in_it(repository):
    outside = "namespace ck_tile { struct Base { static constexpr auto MakeDescriptor() {\n"
    outside += (
        "static_assert(number<1>{} == 2); return make_naive_tensor_descriptor_packed(make_tuple(1)); } }; }"
    )
    (repository.root.parent / "base.hpp").write_text(outside)
    repository.write(mine_hpp='#include "base.hpp"\nnamespace ck_tile { struct Mine : Base {}; }')
    _, run = scan(repository, "mine.hpp", "-I", "..", "--function", "Mine::MakeDescriptor")
    assert [place[:2] for place in places(run)] == [("error", "mine.hpp")]
    text = run["results"][0]["message"]["text"]
    assert "number<1>{{}}" in text and "base.hpp:2, outside the repository" in text
    assert places(scan(repository, "(8,8):(4,1)", "--require", "injective")[1])[0] == ("error", "mine.hpp", 1)


@pytest.mark.parametrize(
    "arguments",
    [["absent.hpp"], ["none.hpp", "good.hpp"], ["good.hpp", "--target", "gfx1"], [], ["good.hpp", "--audit"]],
)
def test_bad_input_is_a_run_that_failed(repository, arguments):
    repository.write(none_hpp=NO_LAYOUT, good_hpp=plain())
    status, run = scan(repository, *arguments)
    (invocation,) = run["invocations"]
    assert (status, invocation["executionSuccessful"]) == (2, False)
    assert [each["level"] for each in invocation["toolExecutionNotifications"]] == ["error"]


def test_an_expected_fault_is_a_note_and_its_going_is_an_error(repository):
    repository.write(a_hpp=plain(4), layoutalg_toml='\n[[check]]\nfile = "a.hpp"\nexpect = "refuted"')
    assert {place[0] for place in places(scan(repository)[1])} == {"note"}
    repository.write(a_hpp=plain(8))
    assert places(scan(repository)[1]) == [("error", "layoutalg.toml", 2)]
