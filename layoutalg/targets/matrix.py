"""The MFMA and WMMA instructions: their element types, and which lane holds which element.

Every operand has one shape. Consecutive lanes run along one dimension (m for A, n for B and D). The other
is dealt out to the groups of lanes in runs, so that a family of instructions is just two run lengths.
A multi-block instruction computes several small products at once, each from operands of its own.

>>> mfma = instruction("gfx942", "v_mfma_f32_32x32x8_f16")
>>> [divmod(int(position), mfma.k) for position in mfma.elements("a")[33]]
[(1, 4), (1, 5), (1, 6), (1, 7)]
"""

from __future__ import annotations

import difflib
import functools
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.targets.gpus import ONE_OF_EACH_FAMILY, Family, Target, get_target

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Deal(NamedTuple):
    """A dimension dealt out to `groups` of lanes, `run` consecutive elements at a time."""

    length: int
    groups: int
    run: int

    def indices(self) -> NDArray[np.int64]:
        """The index along the dimension that each [group, slot] holds.

        >>> Deal(8, groups=2, run=2).indices().tolist()
        [[0, 1, 4, 5], [2, 3, 6, 7]]
        """
        import numpy as np

        return (
            np.arange(self.length).reshape(-1, self.groups, self.run).swapaxes(0, 1).reshape(self.groups, -1)
        )


class Digit(NamedTuple):
    """A digit of a lane's or a slot's number, which counts `length` steps of `stride` along a dimension."""

    dim: str  # "block", "m", "k" or "n"; or "copy", where lanes hold the same elements
    length: int
    stride: int = 1


@dataclass(frozen=True)
class Instruction:
    """D = A B + C for each block, with A m x k, B k x n and D m x n. C has D's layout and type.

    The types are named as in `program.dtypes`. Slots go by ascending register, then from low bits to high.
    """

    target: str
    name: str
    m: int
    n: int
    k: int
    blocks: int
    wave_size: int
    is_inferred: bool  # no source gives this layout, or the sources disagree
    a_dtype: str
    b_dtype: str
    d_dtype: str
    k_deal: Deal = field(repr=False)  # in A; with fewer groups than the wave has, lanes hold copies
    b_deal: Deal = field(repr=False)  # of k in B, which differs only if the widths of A and B do
    m_deal: Deal = field(repr=False)  # in D

    def dims(self, operand: str) -> dict[str, int]:
        """The lengths of matrix "a", "b" or "d", after the count of blocks."""
        if operand not in ("a", "b", "d"):
            raise LayoutError(f'the operand must be "a", "b" or "d", not {operand!r}')
        names = {"a": "mk", "b": "kn", "d": "mn"}[operand]
        return {"block": self.blocks} | {name: getattr(self, name) for name in names}

    def digits(self, operand: str) -> tuple[list[Digit], list[Digit]]:
        """Those of the lane and those of the slot, most significant first."""
        along, block = Digit("m" if operand == "a" else "n", self.m), Digit("block", self.blocks)
        dealt = "m" if operand == "d" else "k"
        length, groups, run = {"a": self.k_deal, "b": self.b_deal, "d": self.m_deal}[operand]
        group = Digit(dealt, groups, run)
        slot = [Digit(dealt, length // (groups * run), groups * run), Digit(dealt, run)]
        if operand == "d" and groups * self.n == self.wave_size:  # one block fills the lanes
            return [group, along], [block, *slot]
        return [Digit("copy", self.wave_size // (groups * self.blocks * self.m)), group, block, along], slot

    def elements(self, operand: str) -> NDArray[np.int64]:
        """The row-major position in `dims(operand)` that each [lane, slot] holds."""
        import numpy as np

        _, (_, rows), (row_dim, columns) = self.dims(operand).items()
        steps = {"copy": 0, "block": rows * columns, row_dim: 1}
        lane, slot = self.digits(operand)
        positions = np.zeros((), np.int64)
        for dim, length, stride in (*lane, *slot):
            positions = np.add.outer(positions, np.arange(length) * stride * steps.get(dim, columns))
        return positions.reshape(self.wave_size, -1)


class _Group(NamedTuple):
    """Instructions that are laid out by one rule."""

    names: tuple[str, ...]
    k_run: int | None = None  # consecutive k in one lane; None for all that the lane holds
    repeats_inputs: bool = False  # every group of lanes holds the whole of A and B
    is_inferred: bool = False
    blocks: int = 1


def _names(prefix: str, shapes: str, types: str) -> tuple[str, ...]:
    return tuple(f"{prefix}_{shape}{kind}" for shape in shapes.split() for kind in types.split())


def _in_blocks(result: str, k: int, types: str, says_blocks: bool = False) -> list[_Group]:
    """From gfx942 on, a mnemonic says how many blocks it has."""
    return [
        _Group(_names(f"v_mfma_{result}", f"{side}x{side}x{k}" + f"_{n}b" * says_blocks, types), blocks=n)
        for side, n in ((32, 2), (16, 4), (4, 16))
    ]


_FP8 = "_fp8_fp8 _fp8_bf8 _bf8_fp8 _bf8_bf8"
_CDNA1 = [
    _Group(_names("v_mfma_f32", "16x16x4 32x32x2", "f32")),
    _Group(_names("v_mfma_f32", "16x16x8 32x32x4", "bf16")),
    _Group(_names("v_mfma_f32", "16x16x16 32x32x8", "f16")),
    _Group(_names("v_mfma_i32", "16x16x16 32x32x8", "i8")),
    *_in_blocks("f32", 1, "f32"),
    *_in_blocks("f32", 2, "bf16"),
    *_in_blocks("f32", 4, "f16"),
    *_in_blocks("i32", 4, "i8"),
]
_CDNA2 = [
    *_CDNA1,
    _Group((*_names("v_mfma_f32", "16x16x16 32x32x8", "bf16_1k"), "v_mfma_f64_16x16x4f64")),
    *_in_blocks("f32", 4, "bf16_1k"),
    _Group(("v_mfma_f64_4x4x4f64",), blocks=4),
]
_CDNA3_AND_4 = [
    _Group((*_names("v_mfma_f32", "16x16x4 32x32x2", "_f32"), "v_mfma_f64_16x16x4_f64")),
    _Group(_names("v_mfma_f32", "16x16x16 32x32x8", "_f16 _bf16")),
    _Group(_names("v_mfma_f32", "16x16x32 32x32x16", _FP8)),
    _Group(_names("v_mfma_i32", "16x16x32 32x32x16", "_i8")),
    *_in_blocks("f32", 1, "_f32", says_blocks=True),
    *_in_blocks("f32", 4, "_f16 _bf16", says_blocks=True),
    *_in_blocks("i32", 4, "_i8", says_blocks=True),
]
_F64_IN_BLOCKS = _Group(("v_mfma_f64_4x4x4_4b_f64",), blocks=4)
_CDNA4 = [
    _Group(_names("v_mfma_f32", "16x16x32 32x32x16", "_f16 _bf16")),
    _Group(_names("v_mfma_i32", "16x16x64 32x32x32", "_i8")),
    _Group(_names("v_mfma_f32", "16x16x128 32x32x64", "_f8f6f4")),
    _F64_IN_BLOCKS._replace(is_inferred=True),  # the guide's formula for D differs from gfx942's table
]
_CDNA5 = [
    _Group(("v_wmma_f32_16x16x4_f32",)),
    _Group(_names("v_wmma", "f32_16x16x32 f16_16x16x32", "_f16"), k_run=8),
    _Group(_names("v_wmma", "f32_16x16x32 bf16_16x16x32", "_bf16"), k_run=8),
    _Group(_names("v_wmma", "f32_16x16x64 f32_16x16x128 f16_16x16x64 f16_16x16x128", _FP8), k_run=8),
    _Group(("v_wmma_i32_16x16x64_iu8",), k_run=8),
    _Group(("v_wmma_f32_16x16x128_f8f6f4",), is_inferred=True),  # the guide tables only its scaled form
]
_WMMA_16_BIT = (
    *_names("v_wmma_f32", "16x16x16", "_f16 _bf16"),
    "v_wmma_f16_16x16x16_f16",
    "v_wmma_bf16_16x16x16_bf16",
)
_WMMA_INTEGER = _names("v_wmma_i32", "16x16x16", "_iu8 _iu4")
_WMMA_RDNA4 = (*_names("v_wmma_f32", "16x16x16", _FP8), "v_wmma_i32_16x16x32_iu4")

_GROUPS: dict[Family, list[_Group]] = {
    "cdna1": _CDNA1,
    "cdna2": _CDNA2,
    "cdna3": [*_CDNA3_AND_4, _F64_IN_BLOCKS, _Group(_names("v_mfma_f32", "16x16x8 32x32x4", "_xf32"))],
    "cdna4": [*_CDNA3_AND_4, *_CDNA4],
    "cdna5": _CDNA5,
    "rdna2": [],
    "rdna3": [_Group(_WMMA_16_BIT + _WMMA_INTEGER, repeats_inputs=True)],
    "rdna4": [_Group(_WMMA_16_BIT, k_run=4), _Group(_WMMA_INTEGER + _WMMA_RDNA4)],
}

_MNEMONIC = re.compile(r"v_[a-z]+_(\w+)_(\d+)x(\d+)x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_([a-z]+\d+))?")
# An f8f6f4 instruction is told the formats of A and B by these numbers. Here they may follow its mnemonic.
FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
_WITH_FORMATS = re.compile(r"(\w+_f8f6f4)(?:_({0})_({0}))?".format("|".join(FORMATS)))
_DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "xf32": "float32", "f64": "float64"}
_DTYPES |= {"i8": "int8", "iu8": "int8", "iu4": "pk_int4", "i32": "int32", "fp4": "pk_fp4"}
_DTYPES |= {"fp6": "float6_e2m3fn", "bf6": "float6_e3m2fn"}  # no tile can have these two
_FNUZ = {"fp8": "float8_e4m3fnuz", "bf8": "float8_e5m2fnuz"}
_OCP = {"fp8": "float8_e4m3fn", "bf8": "float8_e5m2"}


@functools.cache
def _groups_by_name(family: Family) -> dict[str, _Group]:
    return {name: group for group in _GROUPS[family] for name in group.names}


def instruction_names(target: str) -> tuple[str, ...]:
    return tuple(sorted(_groups_by_name(get_target(target).family)))


def d_run(target: Target, result: str) -> int:
    """How many consecutive rows of D one lane holds, for a result such as "f32"."""
    return 1 if result == "f64" or target.family == "rdna3" else 4 if target.generation == 9 else 8


def instruction(target: str, name: str) -> Instruction:
    """A target's instruction, by its mnemonic."""
    gpu, name = get_target(target), str(name).strip().lower()
    mixed = _WITH_FORMATS.fullmatch(name)
    if (group := _groups_by_name(gpu.family).get(mixed[1] if mixed else name)) is None:
        raise _no_such_instruction(gpu, mixed[1] if mixed else name)
    d, *shape, a, b = _MNEMONIC.findall(name)[0]
    m, n, k = map(int, shape)
    dtypes = _DTYPES | (_OCP if gpu.fp8_is_ocp else _FNUZ)
    k_groups = 1 if group.repeats_inputs else gpu.wave_size // (m * group.blocks)
    a_run = b_run = group.k_run or k // k_groups
    if mixed:
        a, b = mixed[2] or "fp8", mixed[3] or "fp8"
        a_run, b_run = (16 if each.endswith("8") else 32 for each in (a, b))
    run = d_run(gpu, d)
    return Instruction(
        gpu.name,
        name,
        m,
        n,
        k,
        group.blocks,
        gpu.wave_size,
        group.is_inferred,
        a_dtype=dtypes[a],
        b_dtype=dtypes[b or a],
        d_dtype=dtypes[d],
        k_deal=Deal(k, k_groups, a_run),
        b_deal=Deal(k, k_groups, b_run),
        m_deal=Deal(m, min(gpu.wave_size // n, m // run), run),
    )


def of_intrinsic(target: str, name: str) -> Instruction | None:
    """By LLVM's name for an MFMA, which keeps the spelling of the first target that had it.

    >>> of_intrinsic("gfx942", "mfma.f32.4x4x4bf16.1k").name
    'v_mfma_f32_4x4x4_16b_bf16'
    """
    for mnemonic in instruction_names(target):
        is_1k = mnemonic.endswith("_bf16") and any(mnemonic in group.names for group in _CDNA3_AND_4)
        if re.sub(r"_\d+b_|_", "", mnemonic[2:]) + "1k" * is_1k == name.replace(".", ""):
            return instruction(target, mnemonic)
    return None


def _no_such_instruction(gpu: Target, mnemonic: str) -> LayoutError:
    known = instruction_names(gpu.name)
    nearest = difflib.get_close_matches(mnemonic[:60], known, n=3)
    others = [other for other in sorted(ONE_OF_EACH_FAMILY) if mnemonic in instruction_names(other)]
    hints = [f"{' and '.join(others)} can run it"] if others else []
    hints += ["scaled and sparse ones are not modelled"] * bool(re.match(r"v_(s|\w+_scale)", mnemonic))
    hints += [f"the nearest are {', '.join(nearest)}"] if nearest else []
    hints.append(f'hardware.matrix_instructions("{gpu.name}") lists all' if known else "it has none")
    return LayoutError(f"no matrix instruction {mnemonic!r} is known for {gpu.name}; {'; '.join(hints)}")
