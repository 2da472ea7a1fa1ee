"""The operands of the MFMA and WMMA instructions, as distributions whose one P dimension is the lane.

>>> a = matrix_instruction("gfx942", "v_mfma_f32_32x32x8_f16").a
>>> a.get_lengths(), a.calculate_index((33,))
((32, 8), (1, 4))
"""

from dataclasses import dataclass, field

from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.targets import matrix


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


def matrix_instructions(target: str) -> tuple[str, ...]:
    """The names of a target's instructions that `matrix_instruction` knows."""
    return matrix.instruction_names(target)


def matrix_instruction(target: str, name: str) -> MatrixInstruction:
    """The operand layouts of an instruction, by its mnemonic."""
    found = matrix.instruction(target, name)
    a = _operand(("m", "k"), 0, found.m, found.k_deal, found.wave_size)
    b = _operand(("k", "n"), 1, found.n, found.k_deal, found.wave_size)
    d = _operand(("m", "n"), 1, found.n, found.m_deal, found.wave_size)
    return MatrixInstruction(target, found.name, found.m, found.n, found.k, found.is_inferred, a, b, d)


def _operand(
    names: tuple[str, str], lane_dim: int, lanes: int, deal: matrix.Deal, wave_size: int
) -> TileDistribution:
    """`lanes` run along `lane_dim`; the other dimension is (runs of a lane, groups of lanes, one run)."""
    runs, groups, run = deal.length // (deal.groups * deal.run), deal.groups, deal.run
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
