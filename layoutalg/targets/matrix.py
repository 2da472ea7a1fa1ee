"""The MFMA and WMMA instructions: their element types, and which lane holds which element.

Every operand has one shape. Consecutive lanes run along one dimension (m for A, n for B and D). The other
is dealt out to the groups of lanes in runs, so that a family of instructions is just two run lengths.

>>> mfma = instruction("gfx942", "v_mfma_f32_32x32x8_f16")
>>> [divmod(int(position), mfma.k) for position in mfma.elements("a")[33]]
[(1, 4), (1, 5), (1, 6), (1, 7)]
"""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.targets.gpus import get_target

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


@dataclass(frozen=True)
class Instruction:
    """D = A B + C, with A m x k, B k x n and D m x n. C has D's layout and type.

    The types are named as in `program.dtypes`. Slots go by ascending register, then from low bits to high.
    """

    target: str
    name: str
    m: int
    n: int
    k: int
    wave_size: int
    is_inferred: bool  # carried over from another target, for want of a table for this one
    a_dtype: str
    b_dtype: str
    d_dtype: str
    k_deal: Deal = field(repr=False)  # in A and B; with fewer groups than the wave has, lanes hold copies
    m_deal: Deal = field(repr=False)  # in D

    def elements(self, operand: str) -> NDArray[np.int64]:
        """The row-major position in matrix "a", "b" or "d" that each [lane, slot] holds."""
        import numpy as np

        if operand not in ("a", "b", "d"):
            raise LayoutError(f'the operand must be "a", "b" or "d", not {operand!r}')
        deal = self.m_deal if operand == "d" else self.k_deal
        group, along = np.divmod(np.arange(self.wave_size), self.m if operand == "a" else self.n)
        dealt = deal.indices()[group % deal.groups]
        row, column = (along[:, None], dealt) if operand == "a" else (dealt, along[:, None])
        return np.asarray(row * (self.k if operand == "a" else self.n) + column)


@dataclass(frozen=True)
class _Family:
    names: tuple[str, ...]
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
    "gfx90a": [_Family(_CDNA2)],
    "gfx942": [_Family(_CDNA3 + _XF32)],
    "gfx950": [_Family(_CDNA3, is_inferred=True)],
    "gfx1100": [_Family(_WMMA_16_BIT + _WMMA_INTEGER, repeats_inputs=True)],
    "gfx1201": [_Family(_WMMA_16_BIT, k_run=4), _Family(_WMMA_INTEGER + _WMMA_RDNA4)],
}
# How many consecutive rows of D one lane holds.
D_RUNS = {"gfx90a": 4, "gfx942": 4, "gfx950": 4, "gfx1100": 1, "gfx1201": 8}

_MNEMONIC = re.compile(r"v_[a-z]+_(\w+)_(\d+)x(\d+)x(\d+)_?([a-z]+\d+)(?:_([a-z]+\d+))?")
_DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "xf32": "float32"}
_DTYPES |= {"i8": "int8", "iu8": "int8", "iu4": "pk_int4", "i32": "int32"}
_FNUZ = {"fp8": "float8_e4m3fnuz", "bf8": "float8_e5m2fnuz"}
_OCP = {"fp8": "float8_e4m3fn", "bf8": "float8_e5m2"}


def instruction_names(target: str) -> tuple[str, ...]:
    return tuple(sorted(name for family in _FAMILIES[get_target(target).name] for name in family.names))


def instruction(target: str, name: str) -> Instruction:
    """A target's instruction, by its mnemonic."""
    gpu, mnemonic = get_target(target), str(name).strip().lower()
    family = next((family for family in _FAMILIES[target] if mnemonic in family.names), None)
    if family is None:
        raise _no_such_instruction(target, mnemonic)
    d, *shape, a, b = _MNEMONIC.findall(mnemonic)[0]
    m, n, k = map(int, shape)
    dtypes = _DTYPES | (_OCP if gpu.fp8_is_ocp else _FNUZ)
    groups = gpu.wave_size // m
    k_groups = 1 if family.repeats_inputs else groups
    return Instruction(
        target,
        mnemonic,
        m,
        n,
        k,
        gpu.wave_size,
        family.is_inferred,
        a_dtype=dtypes[a],
        b_dtype=dtypes[b or a],
        d_dtype=dtypes[d],
        k_deal=Deal(k, k_groups, family.k_run or k // k_groups),
        m_deal=Deal(m, groups, D_RUNS[target]),
    )


def _no_such_instruction(target: str, mnemonic: str) -> LayoutError:
    nearest = difflib.get_close_matches(mnemonic, instruction_names(target), n=3)
    others = [other for other in _FAMILIES if mnemonic in instruction_names(other)]
    hints = [f"{' and '.join(others)} can run it"] if others else []
    hints += [f"the nearest are {', '.join(nearest)}"] if nearest else []
    hints.append(f'hardware.matrix_instructions("{target}") lists all')
    return LayoutError(f"no matrix instruction {mnemonic!r} is known for {target}; {'; '.join(hints)}")
