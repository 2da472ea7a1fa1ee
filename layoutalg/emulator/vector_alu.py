"""The arithmetic instructions that assembly may use, on registers held as bytes."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from layoutalg.emulator import arithmetic, conversions, lanes, memory, unset
from layoutalg.emulator.handlers import BFLOAT, FLOAT, HALF, WORD, bytes_of, value_of
from layoutalg.emulator.unset import Value, bits_of
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import floats, operations, values
from layoutalg.llvm.intrinsics import FLOAT_FUNCTIONS
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array
from layoutalg.targets.gpus import Target

_fmax, _fmin = FLOAT_FUNCTIONS["fmax"], FLOAT_FUNCTIONS["fmin"]
# The number of sources, and the function.
_OF_FLOATS: dict[str, tuple[int, Callable[..., Any]]] = {
    **{name: (2, getattr(operator, name)) for name in ("add", "sub", "mul")},
    "max": (2, _fmax),
    "min": (2, _fmin),
    **{name: (1, arithmetic.OF_FLOATS[name]) for name in ("rcp", "rsq", "sqrt", "log")},
    "exp": (1, arithmetic.OF_FLOATS["exp2"]),
    "fma": (3, floats.fused_multiply_add),
    "mad": (3, lambda a, b, c: a * b + c),
    "max3": (3, lambda a, b, c: _fmax(_fmax(a, b), c)),
    "min3": (3, lambda a, b, c: _fmin(_fmin(a, b), c)),
    "med3": (3, arithmetic.OF_FLOATS["fmed3"]),
}
_OF_WORDS: dict[str, tuple[int, Callable[..., Any]]] = {
    **{f"v_{name}_b32": (2, getattr(np, f"bitwise_{name}")) for name in ("and", "or", "xor")},
    **dict.fromkeys(("v_add_u32", "s_add_u32", "s_add_i32"), (2, operator.add)),
    **dict.fromkeys(("v_sub_u32", "s_sub_u32", "s_sub_i32"), (2, operator.sub)),
    "v_add_nc_u32": (2, operator.add),
    "v_sub_nc_u32": (2, operator.sub),
    "v_mul_lo_u32": (2, operator.mul),
    "v_lshl_or_b32": (3, lambda a, by, c: a << (by & 31) | c),
    "v_lshl_add_u32": (3, lambda a, by, c: (a << (by & 31)) + c),
    "v_add3_u32": (3, lambda a, b, c: a + b + c),
    "v_and_or_b32": (3, lambda a, b, c: a & b | c),
    "v_lshrrev_b32": (2, lambda by, a: a >> (by & 31)),
    "v_lshlrev_b32": (2, lambda by, a: a << (by & 31)),
    "v_bfe_u32": (3, arithmetic.OF_WORDS["ubfe"]),
    "v_sad_u32": (3, arithmetic.OF_WORDS["sad.u32"]),
    "v_dot4_i32_i8": (3, functools.partial(arithmetic.integer_dot, 8, (True, True))),
    "v_cvt_off_f32_i4": (1, lambda a: values.as_array(conversions.four_bit_offset(a), WORD)),
}
# These add to their result's register.
_ACCUMULATING = {
    "v_fmac_f32": "v_fma_f32",
    "v_mac_f32": "v_mad_f32",
    "v_dot2c_f32_f16": "v_dot2_f32_f16",
    "v_dot4c_i32_i8": "v_dot4_i32_i8",
}


class Compute(NamedTuple):
    apply: Callable[[Waves, Instruction, Sequence[Value]], Value]  # to bytes; a comparison's to 0 or 1
    reads_result: bool = False


def instruction(name: str, modifiers: Mapping[str, str], target: Target, sources: int) -> Compute | None:
    rest = dict(modifiers)
    lane = np.arange(target.wave_size).reshape(1, 1, -1, 1)
    byte, pattern = (
        re.fullmatch(r"BYTE_([0-3])", rest.get("src0_sel", "")),
        re.fullmatch(r"\[([0-7](,[0-7]){7})\]", rest.get("dpp8", "")),
    )
    if byte or pattern:
        del rest["src0_sel" if byte else "dpp8"]
    name = name.removesuffix("_dpp") if pattern else name
    reads_result = name in _ACCUMULATING
    if not (inner := _plain(_ACCUMULATING.get(name, name), rest, target, sources + reads_result, lane)):
        return None

    def apply(waves: Waves, at: Instruction, given: Sequence[Value]) -> Value:
        first, *others = (waves.loaded(value, at) for value in given)
        if byte:
            first = memory.inserted(bytes_of(0, WORD), 0, memory.sliced(first, int(byte[1]), 1), None)
        elif pattern:
            selectors = sum(int(each) << 3 * place for place, each in enumerate(pattern[1].split(",")))
            first = bytes_of(
                lanes.permuted(waves, value_of(first, WORD), lanes.dpp8_sources(selectors, lane), WORD), WORD
            )
        return inner.apply(waves, at, [first, *others])

    return Compute(apply, reads_result or inner.reads_result)


def _on_bytes(function: Callable[..., Array]) -> Compute:
    def apply(waves: Waves, at: Instruction, given: Sequence[Value]) -> Value:
        data = values.viewed(function(*map(bits_of, given)), np.uint8)
        if not (origin := unset.origin_of(given)):
            return data
        spoilt = functools.reduce(operator.or_, map(unset.threads_of, given))
        return unset.made(data, spoilt * np.full(data.shape[3], 255, np.uint8), origin)

    return Compute(apply)


def _floats(data: Array, type: Type) -> Array:
    return floats.to_floats(values.viewed(data, values.container(type)), type)


def _words(data: Array) -> Array:
    return values.viewed(data, np.uint32)[..., :1]


def _plain(
    name: str, modifiers: Mapping[str, str], target: Target, sources: int, lane: Array
) -> Compute | None:
    found = re.fullmatch(r"v_(pk_)?(\w+)_f(16|32)", name)
    if found and found[2] in _OF_FLOATS:
        (count, function), type = _OF_FLOATS[found[2]], HALF if found[3] == "16" else FLOAT
        return _of_floats(function, type, bool(found[1]), modifiers) if count == sources else None
    if (found := re.fullmatch(r"v_cvt_pk_(fp8|bf8)_f32", name)) and sources == 2:
        return _to_small_floats(found[1], target, modifiers)
    if modifiers:
        return None
    if _OF_WORDS.get(name, (None,))[0] == sources:
        return _on_bytes(lambda *given: values.wrapped(_OF_WORDS[name][1](*map(_words, given)), 32))
    if (found := re.fullmatch(r"v_cmpx?_(lt|le|gt|ge|eq|ne|u|o)_([uif])32", name)) and sources == 2:
        return _comparison(*found.groups())
    if (found := re.fullmatch(r"v_cvt_pk_(b?f16)_f32", name)) and sources == 2:
        type = HALF if found[1] == "f16" else BFLOAT
        return _on_bytes(lambda a, b: floats.from_floats(_floats(values.joined([a, b]), FLOAT), type))
    if (found := re.fullmatch(r"v_cvt_f32_(fp8|bf8)", name)) and sources == 1:
        table = conversions.small_floats(found[1], target.name)
        return _on_bytes(lambda data: table[data[..., :1]])
    if sources != 3:
        return None
    if name == "v_dot2_f32_f16":
        return _on_bytes(
            lambda a, b, c: arithmetic.float_dot(
                _floats(a, HALF), _floats(b, HALF), _floats(c, FLOAT)
            ).astype(np.float32)
        )
    if name == "v_perm_b32":
        return Compute(
            lambda waves, at, given: bytes_of(
                arithmetic.permute_bytes(waves, *(value_of(v, WORD) for v in given)), WORD
            )
        )
    if name == "v_cndmask_b32":
        picks = functools.partial(np.unpackbits, axis=3, count=lane.size, bitorder="little")
        return _on_bytes(
            lambda a, b, mask: np.where(picks(mask[:, :, :1]).swapaxes(2, 3), _words(b), _words(a))
        )
    return None


def _to_small_floats(kind: str, target: Target, modifiers: Mapping[str, str]) -> Compute | None:
    """Into one half of the result's register; the other half stays."""
    if dict(modifiers) not in ({}, {"op_sel": "[0,0,1]"}):
        return None
    pack = _on_bytes(
        lambda a, b: conversions.to_small_float(_floats(values.joined([a, b]), FLOAT), kind, target.name)
    )

    def apply(waves: Waves, at: Instruction, given: Sequence[Value]) -> Value:
        return memory.inserted(given[2], 2 * bool(modifiers), pack.apply(waves, at, given[:2]), None)

    return Compute(apply, reads_result=True)


def _of_floats(
    function: Callable[..., Any], type: Type, is_packed: bool, modifiers: Mapping[str, str]
) -> Compute | None:
    if modifiers.keys() - ({"neg_lo", "neg_hi"} if is_packed else set()) or (type is HALF and not is_packed):
        return None
    low, high = (
        [each == "1" for each in re.findall(r"\d", modifiers.get(key, ""))] + [False] * 3
        for key in ("neg_lo", "neg_hi")
    )
    signs = [np.array([1 - 2 * a, 1 - 2 * b][: 1 + is_packed], np.float32) for a, b in zip(low, high)]
    return _on_bytes(
        lambda *given: floats.from_floats(
            function(*(_floats(data, type)[..., : 1 + is_packed] * sign for data, sign in zip(given, signs))),
            type,
        )
    )


def _comparison(relation: str, kind: str) -> Compute | None:
    if kind == "f":
        compare = operations.float_comparison({"u": "uno", "o": "ord"}.get(relation, f"o{relation}"), FLOAT)
    elif relation in operations.COMPARISONS:
        compare = operations.integer_comparison(
            relation if relation in ("eq", "ne") else "us"[kind == "i"] + relation, 32
        )
    else:
        return None
    return _on_bytes(lambda a, b: np.array(compare(_words(a), _words(b)), np.uint8, ndmin=4))
