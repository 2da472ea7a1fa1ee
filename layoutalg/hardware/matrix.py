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

    With several `blocks`, each is a product of its own, and the block is the first of three X dimensions.
    The Y index, read row-major, is the slot: by ascending register, then from low bits to high.
    """

    target: str
    name: str
    m: int
    n: int
    k: int
    is_inferred: bool  # no source gives this layout, or the sources disagree
    a: TileDistribution = field(repr=False)
    b: TileDistribution = field(repr=False)
    d: TileDistribution = field(repr=False)
    blocks: int = 1


def matrix_instructions(target: str) -> tuple[str, ...]:
    """The names of a target's instructions that `matrix_instruction` knows."""
    return matrix.instruction_names(target)


def matrix_instruction(target: str, name: str) -> MatrixInstruction:
    """The operand layouts of an instruction, by its mnemonic.

    The formats of A and B may follow an f8f6f4 one, as in "v_mfma_f32_16x16x128_f8f6f4_fp8_fp4".
    """
    found = matrix.instruction(target, name)
    a, b, d = (_operand(found, operand) for operand in "abd")
    return MatrixInstruction(
        found.target, found.name, found.m, found.n, found.k, found.is_inferred, a, b, d, found.blocks
    )


def _operand(instruction: matrix.Instruction, operand: str) -> TileDistribution:
    lane, slot = instruction.digits(operand)
    # A distribution needs a Y, so the last digit stays even if its length is 1.
    lane, slot = [d for d in lane if d.length > 1], [d for d in slot[:-1] if d.length > 1] + slot[-1:]
    names = [dim for dim, length in instruction.dims(operand).items() if dim != "block" or length > 1]
    by_dim = [
        sorted((digit for digit in (*lane, *slot) if digit.dim == dim), key=lambda digit: -digit.stride)
        for dim in ("copy", *names)
    ]
    components = {
        digit: Component(major, minor)
        for major, digits in enumerate(by_dim)
        for minor, digit in enumerate(digits)
    }
    rs, *hs = ([digit.length for digit in digits] for digits in by_dim)
    p, ys = ([components[digit] for digit in digits] for digits in (lane, slot))
    return TileDistribution(TileDistributionEncoding.of_components(rs, hs, [p], ys), x_labels=tuple(names))
