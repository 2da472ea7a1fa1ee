"""Whether warp encodings put their elements where a matrix instruction expects them.

The instruction knows nothing of a user's indices. It multiplies what it finds at a position (i, j) of A by
what it finds at (j, l) of B, and adds to (i, l) of D. So encodings fit if each of its i, j and l stands for
one of the user's m, k and n, the same one in both operands that share it, and none is left out.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from layoutalg import limits
from layoutalg.algebra.composition import as_distribution
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integers
from layoutalg.hardware.matrix import MatrixInstruction
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

Warp = TileDistribution | TileDistributionEncoding
_MAX_WARP_ELEMENTS = 2**16


class _Misfit(Exception):
    def __init__(self, explanation: str, *positions: tuple[int, int]) -> None:
        self.example = Counterexample({}, positions, explanation)


class _Meaning(NamedTuple):
    """What one index of the instruction stands for, and the (lane, slot) of the operand that says so."""

    value: int
    operand: str
    position: tuple[int, int]

    def told(self, dim: str) -> str:
        return f"lane {self.position[0]} slot {self.position[1]} of {self.operand} holds {dim} = {self.value}"


@dataclass(frozen=True)
class _Operand:
    name: str
    given: TileDistribution
    dims: str  # what its X dimensions are, such as "mk"


def fits_instruction(
    instruction: MatrixInstruction,
    a: Warp | None = None,
    b: Warp | None = None,
    d: Warp | None = None,
    *,
    b_dims: str = "kn",
    swapped: bool = False,
) -> Verdict:
    """Whether the given warp encodings suit the instruction. Indices in a counterexample are (lane, slot).

    A and B may permute k, if they do so alike, and may hold the k of several instructions in successive
    slots. Rows of A, or columns of B, may be permuted if D is given and follows them. CK's warp GEMMs have
    `b_dims="nk"`, and its transposed-C ones are `swapped`: they hand B to the instruction as its A.

    A multi-block instruction needs all three. They may be batches, with the block as a first X dimension,
    or one larger product whose rows or columns the blocks share out, as in CK's 4 x 64 warp GEMMs.

    >>> from layoutalg.hardware.matrix import matrix_instruction
    >>> ck_a = TileDistributionEncoding((), ((32,), (2, 4)), ((2, 1),), ((0, 0),), (2,), (1,))
    >>> bool(fits_instruction(matrix_instruction("gfx942", "v_mfma_f32_32x32x8_f16"), a=ck_a))
    True
    """
    require_type(instruction, MatrixInstruction, "the instruction (from hardware.matrix_instruction)")
    if b_dims not in ("kn", "nk"):
        raise LayoutError(f'b_dims must be "kn" or "nk", not {b_dims!r}')
    given = {
        name: _as_warp(warp, name, instruction.blocks)
        for name, warp in zip("ABD", (a, b, d))
        if warp is not None
    }
    if not given:
        raise LayoutError("fits_instruction needs at least one of a, b and d")
    if instruction.blocks > 1 and (len(given) < 3 or len({len(t.encoding.hs) for t in given.values()}) > 1):
        raise LayoutError(
            f"{instruction.name} has {instruction.blocks} blocks, and which part of the product each "
            "computes shows only in a, b and d together; give all three, with as many X dimensions each"
        )
    verb = "fits" if len(given) == 1 else "fit"
    claim = f"{', '.join(given)} {verb} {instruction.name}"
    claim += f" (its layouts on {instruction.target} are inferred)" * instruction.is_inferred
    try:
        remarks = _match(instruction, given, b_dims, swapped)
    except _Misfit as misfit:
        hint = _hint(instruction, given, b_dims, swapped)
        example = Counterexample({}, misfit.example.indices, misfit.example.explanation + hint)
        return Verdict(claim, Status.REFUTED, "exact", example)
    return Verdict(", ".join([claim, *remarks]), Status.PROVED, "exact")


def _as_warp(warp: Warp, name: str, blocks: int) -> TileDistribution:
    warp = as_distribution(warp, name.lower())
    e = warp.encoding
    if len(e.ps) != 1 or len(e.hs) not in (2, 2 + (blocks > 1)):
        raise LayoutError(
            f"{name} has {len(e.ps)} P and {len(e.hs)} X dimensions, but a warp encoding has one (the lane) "
            "and two; pass the inner encoding, not the block's"
        )
    count = math.prod(as_integers((*e.p_lengths, *e.y_lengths), f"{name}'s lengths"))
    limits.require_at_most(count, _MAX_WARP_ELEMENTS, f"elements that a wave holds of {name}")
    return warp


def _hint(instruction: MatrixInstruction, given: dict[str, TileDistribution], dims: str, swap: bool) -> str:
    for other_swap, other_dims in [(swap, dims[::-1]), (not swap, dims), (not swap, dims[::-1])]:
        try:
            _match(instruction, given, other_dims, other_swap)
        except _Misfit:
            continue
        changes = [f'b_dims="{other_dims}"'] * (other_dims != dims)
        changes += [f"swapped={other_swap}"] * (other_swap != swap)
        return f"\nThere is a fit with {' and '.join(changes)}."
    return ""


def _match(
    instruction: MatrixInstruction, given: dict[str, TileDistribution], b_dims: str, swapped: bool
) -> list[str]:
    """Raise `_Misfit`, or return remarks on the freedoms that the encodings use."""
    wanted = {"A": (instruction.a, "mk"), "B": (instruction.b, "kn"), "D": (instruction.d, "mn")}
    if swapped:
        wanted = {"A": (instruction.b, "km"), "B": (instruction.a, "nk"), "D": (instruction.d, "nm")}
    if instruction.blocks > 1:
        return _match_blocks(instruction, given, wanted, b_dims)
    meanings: dict[str, dict[int, _Meaning]] = {"m": {}, "k": {}, "n": {}}
    rounds = {}
    for name, warp in given.items():
        operand = _Operand(name, warp, {"A": "mk", "B": b_dims, "D": "mn"}[name])
        rounds[name] = _count_rounds(operand, *wanted[name])
        if name == "B" and rounds.get("A", rounds[name]) != rounds[name]:
            raise _Misfit(f"A holds the k of {rounds['A']} instructions and B of {rounds['B']}")
        for dim, index, meaning in _readings(operand, *wanted[name]):
            _require_alike(dim, meanings[dim].setdefault(index, meaning), meaning)
    remarks = [f"run {max(rounds.values())} times along k"] * (max(rounds.values()) > 1)
    for dim, sharers in (("k", "AB"), ("m", "AD"), ("n", "BD")):
        remarks += _judge_order(dim, meanings[dim], [name for name in sharers if name not in given], sharers)
    return remarks


def _require_alike(dim: str, known: _Meaning, meaning: _Meaning) -> None:
    if known.value != meaning.value:
        raise _Misfit(
            f"{known.told(dim)} and {meaning.told(dim)}, but to the instruction they are one {dim}",
            known.position,
            meaning.position,
        )


def _match_blocks(
    instruction: MatrixInstruction,
    given: dict[str, TileDistribution],
    wanted: dict[str, tuple[TileDistribution, str]],
    b_dims: str,
) -> list[str]:
    """Each block has indices of its own, and must run through the whole of the user's k."""
    batch = ["batch"] * (len(given["D"].encoding.hs) - 2)
    dims = {name: [*batch, *own] for name, own in zip("ABD", ("mk", b_dims, "mn"))}
    lengths: dict[str, int] = {}
    for name, warp in given.items():
        for dim, length in _lengths_by_dim(warp, dims[name]).items():
            if lengths.setdefault(dim, length) != length:
                raise _Misfit(f"{dim} is {length} in {name}, but {lengths[dim]} in an operand before it")
    rounds, rest = divmod(lengths["k"], instruction.k)
    if rest:
        raise _Misfit(f"k is {lengths['k']}, which is no multiple of the instruction's {instruction.k}")
    meanings: dict[tuple[int, str], dict[int, _Meaning]] = defaultdict(dict)
    for name, warp in given.items():
        held, (expected, own_dims) = _holdings(warp), (_holdings(wanted[name][0]), wanted[name][1])
        shapes = (len(held), len(held[0])), (len(expected), len(expected[0]) * (1 if name == "D" else rounds))
        if shapes[0] != shapes[1]:
            raise _Misfit("{} has {} lanes of {} elements, not {} of {}".format(name, *shapes[0], *shapes[1]))
        for lane, slot in itertools.product(*map(range, shapes[0])):
            repeat, place = divmod(slot, len(expected[lane]))
            block, *indices = expected[lane][place]
            for dim, index in (*zip(batch, [0]), *zip(own_dims, indices)):
                meaning = _Meaning(held[lane][slot][dims[name].index(dim)], name, (lane, slot))
                index += repeat * instruction.k if dim == "k" else 0
                _require_alike(dim, meanings[block, dim].setdefault(index, meaning), meaning)
    for block in range(instruction.blocks):
        _judge_order("k", meanings[block, "k"], [], "AB")
    shape = " x ".join(str(lengths[dim]) for dim in dims["D"])
    return [f"as a {shape} result", *[f"run {rounds} times along k"] * (rounds > 1)]


def _count_rounds(operand: _Operand, wanted: TileDistribution, wanted_dims: str) -> int:
    """How many instructions the operand feeds, once its shape is found to be right."""
    have, want = operand.given.encoding, wanted.encoding
    if have.p_lengths != want.p_lengths:
        raise _Misfit(f"{operand.name} runs over {have.p_lengths[0]} lanes, not {want.p_lengths[0]}")
    lengths, expected = _lengths_by_dim(operand.given, operand.dims), _lengths_by_dim(wanted, wanted_dims)
    rounds = max(1, lengths["k"] // expected["k"]) if "k" in lengths else 1
    if any(lengths[dim] != expected[dim] * (rounds if dim == "k" else 1) for dim in lengths):
        shapes = [" x ".join(str(side[dim]) for dim in operand.dims) for side in (lengths, expected)]
        raise _Misfit(f"{operand.name} is {shapes[0]}, but the instruction's is {shapes[1]}")
    slots, expected_slots = math.prod(have.y_lengths), math.prod(want.y_lengths) * rounds
    if slots != expected_slots:
        raise _Misfit(f"a lane holds {slots} elements of {operand.name}, not {expected_slots}")
    return rounds


def _lengths_by_dim(warp: TileDistribution, dims: Sequence[str]) -> dict[str, int]:
    return dict(zip(dims, as_integers(warp.encoding.x_lengths, "the tile's lengths")))


def _holdings(warp: TileDistribution) -> list[list[tuple[int, ...]]]:
    """The X index at each [lane][slot]."""
    lanes, *ys = map(range, as_integers(warp.adaptor.lengths, "the lengths"))
    return [[warp.adaptor.walk((lane, *y)).bottom for y in itertools.product(*ys)] for lane in lanes]


def _readings(
    operand: _Operand, wanted: TileDistribution, wanted_dims: str
) -> Iterator[tuple[str, int, _Meaning]]:
    """For each position and dimension: the instruction's index there, and the user's."""
    k_length = _lengths_by_dim(wanted, wanted_dims).get("k", 0)
    for lane, (held, expected) in enumerate(zip(_holdings(operand.given), _holdings(wanted))):
        for slot, element in enumerate(held):
            repeat, place = divmod(slot, len(expected))
            for dim, index in zip(wanted_dims, expected[place]):
                meaning = _Meaning(element[operand.dims.index(dim)], operand.name, (lane, slot))
                yield dim, index + (repeat * k_length if dim == "k" else 0), meaning


def _judge_order(dim: str, meanings: dict[int, _Meaning], absent: list[str], sharers: str) -> list[str]:
    holders: dict[int, _Meaning] = {}
    for meaning in meanings.values():
        if (other := holders.setdefault(meaning.value, meaning)) is not meaning:
            raise _Misfit(
                f"{other.told(dim)} and {meaning.told(dim)} too, where the instruction expects another {dim}",
                other.position,
                meaning.position,
            )
    moved = [(index, meaning) for index, meaning in meanings.items() if meaning.value != index]
    if not moved:
        return []
    if not absent:
        return [f"with {dim} permuted alike in {' and '.join(sharers)}"]
    if dim == "k":
        return [f"provided that {absent[0]} permutes k alike"]
    index, meaning = moved[0]
    raise _Misfit(
        f"{meaning.told(dim)}, but the instruction has {dim} = {index} there; "
        f"that is right only if {absent[0]} is permuted alike, so give it too",
        meaning.position,
    )
