"""Results computed by CK itself; README.md here says how."""

import gzip
import json
from pathlib import Path

import pytest

import layoutalg as la


def load(name):
    with gzip.open(Path(__file__).with_name(f"{name}.jsonl.gz"), "rt") as lines:
        return [json.loads(line) for line in lines]


def each_case(name):
    """Parametrise a test's `case` over one reference file."""
    return pytest.mark.parametrize("case", load(name), ids=lambda case: case["id"])


_FACTORIES = {"merge_v3": "make_merge_transform_v3_division_mod"}


def build_descriptor(case):
    """The descriptor of a case with `base`, `stages` and `static`."""

    def mark(value):
        if isinstance(value, list):
            return [mark(item) for item in value]
        return value if case["static"] or isinstance(value, bool) else la.runtime(value)

    base = case["base"]
    lengths = mark(base["lengths"])
    if base["kind"] == "naive":
        d = la.make_naive_tensor_descriptor(
            lengths, mark(base["strides"]), base["vector_length"], base["vector_stride"]
        )
    elif base["kind"] == "packed":
        d = la.make_naive_tensor_descriptor_packed(lengths, base["vector_length"])
    else:
        d = la.make_naive_tensor_descriptor_aligned(lengths, base["align"])
    for stage in case["stages"]:
        factories = [getattr(la, _FACTORIES.get(t["op"], f"make_{t['op']}_transform")) for t in stage]
        transforms = [factory(*mark(t["args"])) for factory, t in zip(factories, stage)]
        d = la.transform_tensor_descriptor(
            d, transforms, [t["lower"] for t in stage], [t["upper"] for t in stage]
        )
    return d
