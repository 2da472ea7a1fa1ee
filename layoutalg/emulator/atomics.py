"""Atomic updates. Threads that meet at one address take their turns in the order of their ids."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from layoutalg.emulator import memory, regions, unset
from layoutalg.emulator.batch import Mask
from layoutalg.emulator.bounds import Part, parts
from layoutalg.emulator.handlers import bytes_of, value_of
from layoutalg.emulator.regions import Region
from layoutalg.emulator.unset import Value, moved
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import floats, values
from layoutalg.llvm.intrinsics import FLOAT_FUNCTIONS
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, signed

Update = Callable[..., Any]  # from the old value and the operands to the new value


def update_for(name: str, type: Type) -> Update:
    """By atomicrmw's name for it."""
    bits = type.bits
    if name in ("fadd", "fsub", "fmax", "fmin"):
        on_floats = floats.on_floats(
            {"fadd": np.add, "fsub": np.subtract}.get(name) or FLOAT_FUNCTIONS[name], type
        )
        return lambda old, value: values.as_array(on_floats(old, value), type)
    updates: dict[str, Update] = {
        **{"add": np.add, "sub": np.subtract, "umax": np.maximum, "umin": np.minimum},
        **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
        "xchg": lambda old, value: value,
        "nand": lambda old, value: ~(old & value),
        "max": lambda old, value: np.where(signed(value, bits) > signed(old, bits), value, old),
        "min": lambda old, value: np.where(signed(value, bits) < signed(old, bits), value, old),
        "uinc_wrap": lambda old, last: np.where(old >= last, 0, old + 1),
        "udec_wrap": lambda old, last: np.where((old == 0) | (old > last), last, old - 1),
        "usub_cond": lambda old, value: np.where(old >= value, old - value, old),
        "usub_sat": lambda old, value: old - np.minimum(old, value),
        "cmpxchg": lambda old, expected, value: np.where(old == expected, value, old),
    }
    if name not in updates or bits > 64:
        raise Unsupported(f"the atomic operation {name} of {type}")
    return updates[name]


def load(waves: Waves, at: Instruction, address: Value, type: Type) -> Value:
    waves.has_polled = True
    address = waves.needed(address, at)
    for part in parts(waves, at, address, type.stored, waves.mask, "atomic load"):
        synchronise(waves, at, part, None, acquires=True)
    return memory.load(waves, at, address, type, "atomic load")


def update(
    waves: Waves,
    at: Instruction,
    address: Value,
    name: str,
    type: Type,
    operands: list[Value],
    is_read: bool,
    mask: Mask = None,
) -> Value:
    """Returns the old values. `is_read` says whether the program looks at them."""
    mask = waves.mask if mask is None else mask
    address = waves.needed(address, at, mask=mask)
    function, result = update_for(name, type), values.filled(type, -1)
    waves.has_polled |= is_read
    operands = [waves.loaded(operand, at) for operand in operands]
    for part in parts(waves, at, address, type.stored, mask, "atomic"):
        if part.length < type.stored:
            continue
        if isinstance(part.target, Region):
            memory.issue(waves, at, part, "atomic")
            old = _update_region(waves, at, part.target, part, name, type, operands)
            releases = at.flags & {"release", "acq_rel", "seq_cst"}
            if type.kind in ("integer", "pointer"):
                synchronise(waves, at, part, bool(releases), is_read)
        else:
            old = value_of(part.target.gather(part.offsets, part.length, part.mask), type)
            given = [old, *operands]
            new = unset.spread(
                function(*(values.as_array(unset.bits_of(v), type) for v in given)), given, type
            )
            part.target.scatter(part.offsets, bytes_of(new, type), part.mask)
        result = old if part.mask is mask else unset.merged(waves.batch.among(part.mask), old, result, type)
    return result


def synchronise(waves: Waves, at: Instruction, part: Part, releases: bool | None, acquires: bool) -> None:
    """`releases` is None for a load, and True for a write that needs no fence before it."""
    if (finder := waves.races) and isinstance(part.target, Region):
        threads = waves.batch.among(part.mask)
        if releases:
            waves.blocks.fence(waves, at)
        finder.synchronise(waves.batch, part.target, part.offsets, threads, releases is not None, acquires)


def _update_region(
    waves: Waves, at: Instruction, region: Region, part: Part, name: str, type: Type, operands: list[Value]
) -> Value:
    batch, dtype = waves.batch, values.container(type)
    chosen = batch.spread(batch.among(part.mask))[..., 0]
    places = part.offsets + (batch.blocks.astype(np.int64) << 32) * (region.space == "lds")
    before = values.viewed(regions.gather(region.data, part.offsets, part.length), dtype)
    given = [batch.spread(values.as_array(unset.bits_of(operand), type))[chosen] for operand in operands]
    seen, final = np.zeros((2, *batch.shape[:3], type.count), dtype)
    seen[chosen], final[chosen] = _in_turns(
        name, type, batch.spread(places)[chosen][:, 0], batch.spread(before)[chosen], given
    )

    old: Value = seen
    if region.shadow is not None and waves.finds_faults:
        shadow = values.viewed(regions.gather(region.shadow, part.offsets, part.length), dtype)
        what = f"{region.name}, which an atomic updated before anything had set it"
        origin = region.origin(part.offsets, values.viewed(shadow, np.uint8), part.mask)
        old = unset.made(seen, shadow, origin or unset.Origin("uninitialised", what, waves.site(at)))
    new = unset.spread(final, operands if name == "xchg" else [old, *operands], type)
    memory.write_region(waves, at, region, part, bytes_of(new, type), "atomic")
    return moved(lambda bits: values.of_type(bits, type), old)


def _in_turns(
    name: str, type: Type, places: Array, before: Array, operands: list[Array]
) -> tuple[Array, Array]:
    """What each thread finds at its place, and what is left there in the end."""
    order = np.argsort(places, kind="stable")
    _, starts, counts = np.unique(places[order], return_index=True, return_counts=True)
    function, current, seen = update_for(name, type), before[order[starts]], np.empty_like(before)
    if counts.max() > len(counts) and (running := _running(name, type)):
        for group, threads in enumerate(np.split(order, starts[1:])):
            steps = running(current[group : group + 1], *(operand[threads] for operand in operands))
            seen[threads], current[group] = steps[:-1], steps[-1]
    else:
        groups = np.arange(len(counts))
        for turn in range(counts.max()):
            groups = groups[counts[groups] > turn]
            threads = order[starts[groups] + turn]
            seen[threads] = current[groups]
            current[groups] = function(seen[threads], *(operand[threads] for operand in operands))
    final = np.empty_like(before)
    final[order] = current.repeat(counts, axis=0)
    return seen, final


def _running(name: str, type: Type) -> Callable[..., Array] | None:
    """For many threads at one address: every value that it holds, without a NumPy call for each."""
    if name == "cmpxchg":
        return _running_exchange
    floating = {"fadd": np.add, "fsub": np.subtract, "fmax": np.fmax, "fmin": np.fmin}.get(name)
    function: Any = floating or {"max": np.maximum, "min": np.minimum}.get(name) or update_for(name, type)
    if not isinstance(function, np.ufunc) or type.scalar.name == "bfloat":
        return None
    dtype = f"{'f' if floating else 'i' if name in ('max', 'min') else 'u'}{type.bits // 8}"
    return lambda *both: function.accumulate(np.concatenate(both).view(dtype), dtype=dtype).view(
        both[0].dtype
    )


def _running_exchange(first: Array, expected: Array, new: Array) -> Array:
    held = [first.item()]
    for wanted, value in zip(expected.ravel().tolist(), new.ravel().tolist()):
        held.append(value if held[-1] == wanted else held[-1])
    return np.array(held, first.dtype)[:, None]
