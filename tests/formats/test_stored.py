"""Certificates that an earlier release wrote are still accepted."""

import json
import re

import pytest

from layoutalg.cli.main import main
from layoutalg.layout.transform import TRANSFORM_KINDS
from layoutalg.verify.trusted import codec
from tests.tools.format_samples import SAMPLES, path_of

DOCS = path_of("layouts").parents[2] / "docs" / "formats.md"
STEPS = {"apply", "define", "replace", "abbreviate", "split", "enumerate", "lattice", "solve"}


def tags_in(name):
    return set(re.findall(r'\{"(\w+)":\[', path_of(name).read_text()))


@pytest.mark.parametrize("name", [*SAMPLES, "image_to_column", "permute"])
def test_a_stored_file_replays(name, capsys):
    assert main(["replay", str(path_of(name))]) == 0, capsys.readouterr().out
    stored = json.loads(path_of(name).read_text())["certificates"]
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["accepted"] * len(stored)


def test_the_samples_hold_every_kind_of_step_transform_and_statement():
    assert tags_in("layouts") >= {*STEPS, *TRANSFORM_KINDS, "descriptor", "distribution"}
    assert '"proof":[[],null]' in path_of("layouts").read_text()
    assert ",false,true]" in path_of("stages").read_text()
    assert tags_in("launch") >= {"access", "barrier", "loop", "expectation", "loaded", "converted", "applied"}
    in_programs = {tag for tag, kind in codec._RECORDS.items() if kind.__module__ == "layoutalg.program.ir"}
    assert tags_in("kernels") >= in_programs


def test_the_manual_lists_the_fields_of_each_tag_in_their_order():
    rows = dict(re.findall(r"^\| `(\w+)` \| ([^|]*) \|", DOCS.read_text("utf-8"), re.MULTILINE))
    listed = {tag: re.findall(r"\w+", rows.get(tag, "")) for tag in codec._ANNOTATED}
    assert listed == {tag: [name for name, _ in codec._field_types(tag)] for tag in codec._ANNOTATED}
