"""Writes `tests/reference/matrix_blocks`: every dense MFMA of CDNA1-3, from AMD's calculator.

The argument is a checkout of ROCm/amd_matrix_instruction_calculator, which needs `tabulate`.
"""

import importlib
import itertools
import re
import sys

from tests.reference.clang import save

TARGETS = {"cdna1": "gfx908", "cdna2": "gfx90a", "cdna3": "gfx942"}


def table(calculator, facts, matrix):
    """`elements[lane][slot]` is the row-major position in (block, row, column)."""
    rows, columns = {"a": "mk", "b": "kn", "d": "mn"}[matrix]
    lanes = [{} for _ in range(64)]
    indices = itertools.product(*(range(facts[each]) for each in ("blocks", rows, columns)))
    for position, (block, row, column) in enumerate(indices):
        at = {"m": 0, "n": 0, "k": 0, rows: row, columns: column}
        _, register, (lane,) = calculator._get_reg_lanes(matrix, at["m"], at["n"], at["k"], block, 0, 0, 0, 0)
        lanes[lane][tuple(map(int, re.findall(r"\d+", register)))] = position
    return [[position for _, position in sorted(slots.items())] for slots in lanes]


def records(tool):
    for arch, target in TARGETS.items():
        for name, facts in tool.dict_insts[arch].items():
            if not facts["sparse"]:
                calculator = tool.InstCalcGfx9(name, facts, 64)
                shape = {key: facts[key] for key in ("m", "n", "k", "blocks")}
                tables = {matrix: table(calculator, facts, matrix) for matrix in "abd"}
                yield {"id": f"{target}/{name}", "target": target, "instruction": name} | shape | tables


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    save("matrix_blocks", list(records(importlib.import_module("matrix_calculator"))))
