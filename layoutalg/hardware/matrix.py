"""The operands of the MFMA and WMMA instructions, as distributions whose one P dimension is the lane.

Every operand has one shape. Consecutive lanes run along one dimension (m for A, n for B and D). The other
is dealt out to the groups of lanes in runs, so that a family of instructions is just two run lengths.

>>> a = matrix_instruction("gfx942", "v_mfma_f32_32x32x8_f16").a
>>> a.get_lengths(), a.calculate_index((33,))
((32, 8), (1, 4))
"""

import difflib
import re
from dataclasses import dataclass, field

from layoutalg.errors import LayoutError
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.targets.gpus import get_target


@dataclass(frozen=True)
class MatrixInstruction:
    """D = A B + C, with `a` m x k, `b` k x n and `d` m x n. C is laid out like D.

    The Y index, read row-major, is the slot: by ascending register, then from low bits to high.
    """

    target: str
    name: str
    m: int
    n: int
    k: int
    is_inferred: bool  # carried over from another target, for want of a table for this one
    a: TileDistribution = field(repr=False)
    b: TileDistribution = field(repr=False)
    d: TileDistribution = field(repr=False)


@dataclass(frozen=True)
class _Family:
    names: tuple[str, ...]
    d_run: int  # consecutive rows of D in one lane
    k_run: int | None = None  # consecutive k in one lane; None for all that the lane holds
    repeats_inputs: bool = False  # every group of lanes holds the whole of A and B
    is_inferred: bool = False


def _names(prefix: str, shapes: str, types: str) -> tuple[str, ...]:
    return tuple(f"{prefix}_{shape}{kind}" for shape in shapes.split() for kind in types.split())


_FP8 = "_fp8_fp8 _fp8_bf8 _bf8_fp8 _bf8_bf8"
_CDNA2 = (
    *_names("v_mfma_f32", "16x16x4 32x32x2", "f32"),
    *_names("v_mfma_f32", "16x16x8 32x32x4", "bf16"),
    *_names("v_mfma_f32", "16x16x16 32x32x8", "f16 bf16_1k"),
    *_names("v_mfma_i32", "16x16x16 32x32x8", "i8"),
)
_CDNA3 = (
    *_names("v_mfma_f32", "16x16x4 32x32x2", "_f32"),
    *_names("v_mfma_f32", "16x16x16 32x32x8", "_f16 _bf16"),
    *_names("v_mfma_f32", "16x16x32 32x32x16", _FP8),
    *_names("v_mfma_i32", "16x16x32 32x32x16", "_i8"),
)
_XF32 = _names("v_mfma_f32", "16x16x8 32x32x4", "_xf32")
_WMMA_16_BIT = (
    *_names("v_wmma_f32", "16x16x16", "_f16 _bf16"),
    "v_wmma_f16_16x16x16_f16",
    "v_wmma_bf16_16x16x16_bf16",
)
_WMMA_INTEGER = _names("v_wmma_i32", "16x16x16", "_iu8 _iu4")
_WMMA_RDNA4 = (*_names("v_wmma_f32", "16x16x16", _FP8), "v_wmma_i32_16x16x32_iu4")

_FAMILIES = {
    "gfx90a": [_Family(_CDNA2, d_run=4)],
    "gfx942": [_Family(_CDNA3 + _XF32, d_run=4)],
    "gfx950": [_Family(_CDNA3, d_run=4, is_inferred=True)],
    "gfx1100": [_Family(_WMMA_16_BIT + _WMMA_INTEGER, d_run=1, repeats_inputs=True)],
    "gfx1201": [_Family(_WMMA_16_BIT, d_run=8, k_run=4), _Family(_WMMA_INTEGER + _WMMA_RDNA4, d_run=8)],
}


def matrix_instructions(target: str) -> tuple[str, ...]:
    """The names of a target's instructions that `matrix_instruction` knows."""
    return tuple(sorted(name for family in _FAMILIES[get_target(target).name] for name in family.names))


def matrix_instruction(target: str, name: str) -> MatrixInstruction:
    """The operand layouts of an instruction, by its mnemonic."""
    wave_size, mnemonic = get_target(target).wave_size, str(name).strip().lower()
    family = next((family for family in _FAMILIES[target] if mnemonic in family.names), None)
    if family is None:
        raise _no_such_instruction(target, mnemonic)
    m, n, k = map(int, re.findall(r"_(\d+)x(\d+)x(\d+)", mnemonic)[0])
    groups = wave_size // m
    k_groups = 1 if family.repeats_inputs else groups
    k_run = family.k_run or k // k_groups
    k_factors = (k // (k_groups * k_run), k_groups, k_run)
    a = _operand(("m", "k"), 0, m, k_factors, wave_size)
    b = _operand(("k", "n"), 1, n, k_factors, wave_size)
    d = _operand(("m", "n"), 1, n, (m // (groups * family.d_run), groups, family.d_run), wave_size)
    return MatrixInstruction(target, mnemonic, m, n, k, family.is_inferred, a, b, d)


def _operand(
    names: tuple[str, str], lane_dim: int, lanes: int, factors: tuple[int, int, int], wave_size: int
) -> TileDistribution:
    """`lanes` run along `lane_dim`; the other dimension is (runs of a lane, groups of lanes, one run)."""
    runs, groups, run = factors
    roles = [("slot", runs)] * (runs > 1) + [("lane", groups)] * (groups > 1) + [("slot", run)]
    dealt = {Component(2 - lane_dim, minor): role for minor, (role, _) in enumerate(roles)}
    copies = wave_size // (lanes * groups)
    rs = [copies] * (copies > 1)
    lane = [Component(0, 0)] * len(rs) + [component for component, role in dealt.items() if role == "lane"]
    hs = [[length for _, length in roles]]
    hs.insert(lane_dim, [lanes])
    ys = [component for component, role in dealt.items() if role == "slot"]
    encoding = TileDistributionEncoding.of_components(rs, hs, [[*lane, Component(1 + lane_dim, 0)]], ys)
    return TileDistribution(encoding, x_labels=names)


def _no_such_instruction(target: str, mnemonic: str) -> LayoutError:
    nearest = difflib.get_close_matches(mnemonic, matrix_instructions(target), n=3)
    others = [other for other in _FAMILIES if mnemonic in matrix_instructions(other)]
    hints = [f"{' and '.join(others)} can run it"] if others else []
    hints += [f"the nearest are {', '.join(nearest)}"] if nearest else []
    hints.append(f'hardware.matrix_instructions("{target}") lists all')
    return LayoutError(f"no matrix instruction {mnemonic!r} is known for {target}; {'; '.join(hints)}")
