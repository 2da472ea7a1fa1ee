"""Results computed by CK itself; README.md here says how."""

import gzip
import json
from pathlib import Path

import pytest


def load(name):
    with gzip.open(Path(__file__).with_name(f"{name}.jsonl.gz"), "rt") as lines:
        return [json.loads(line) for line in lines]


def each_case(name):
    """Parametrise a test's `case` over one reference file."""
    return pytest.mark.parametrize("case", load(name), ids=lambda case: case["id"])
