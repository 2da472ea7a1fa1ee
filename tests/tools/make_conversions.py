"""Writes conversions.jsonl.gz: the bits that CK's `type_convert` makes of floats, as clang folds them.

python -m tests.tools.make_conversions
"""

import random
import re

import numpy as np

from tests.reference.clang import compile_cases, save

PRELUDE = """
extern "C" __device__ void report(int);
template <typename T, typename Bits, unsigned... Floats> __device__ void convert_all() {
    (report(bit_cast<Bits>(type_convert<T>(bit_cast<float>(Floats)))), ...);
}
"""
# gfx90a converts in software, which folds. The macro gives it the formats of gfx950 and gfx12.
TYPES = {
    "CK_TILE_USE_OCP_FP8=0": {"bf16_t": "bfloat16", "fp8_t": "float8_e4m3fnuz", "bf8_t": "float8_e5m2fnuz"},
    "CK_TILE_USE_OCP_FP8=1": {"fp8_t": "float8_e4m3fn", "bf8_t": "float8_e5m2"},
}
_EACH = 128  # within clang's limit on a fold expression


def floats():
    """Every tie of the 8-bit types and the floats beside it, the limits, and some at random."""
    rng = random.Random(0)
    ties = np.array([2.0**e * (1 + m / 16) for e in range(-20, 18) for m in range(16)], np.float32)
    near = [int(bits) + step for bits in ties.view(np.uint32) for step in (-1, 0, 1)]
    limits = [0, 1, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000]
    signed = [bits | rng.getrandbits(1) << 31 for bits in near]
    return [
        *signed,
        *limits,
        *(bits | 1 << 31 for bits in limits),
        *(rng.getrandbits(32) for _ in range(200)),
    ]


def measure(inputs):
    groups = [
        ", ".join(f"{bits}u" for bits in inputs[at : at + _EACH]) for at in range(0, len(inputs), _EACH)
    ]
    for define, types in TYPES.items():
        cases = []
        for kind in types:
            raw = "uint16_t" if kind == "bf16_t" else "uint8_t"
            cases.append(
                f"() {{ {' '.join(f'convert_all<{kind}, {raw}, {group}>();' for group in groups)} }}"
            )
        for name, body in zip(types.values(), compile_cases(PRELUDE, cases, "gfx90a", [define])):
            outputs = [int(bits) for bits in re.findall(r"@report\(i32 noundef (\d+)\)", body)]
            assert len(outputs) == len(inputs), f"clang did not fold every conversion to {name}"
            yield {"id": name, "float_bits": inputs, "result_bits": outputs}


if __name__ == "__main__":
    save("conversions", measure(floats()))
