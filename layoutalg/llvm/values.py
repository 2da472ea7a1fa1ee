"""How values are held: always as their bits, so that moving one never changes it.

A scalar that all threads share is a Python int. Any other is an unsigned array with the axes (block, wave,
lane, element), where an axis along which nothing differs has length 1. An integer of more than 64 bits has
its bytes along the last axis. A struct or an array is a tuple.

>>> from layoutalg.llvm.types import Types
>>> types = Types()
>>> from_bytes(to_bytes(0x04030201, types.integer(32)), types.vector(2, types.integer(16))).tolist()
[[[[513, 1027]]]]
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg.llvm.syntax import Unsupported
from layoutalg.llvm.types import Type

Array = NDArray[Any]
Bits = Any  # an int or an Array; arithmetic is written once for both
ONE = (1, 1, 1, 1)
UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}
_CONTAINERS = [UNSIGNED[1 << max((bits - 1) // 8, 0).bit_length()] for bits in range(65)]


def container(type: Type) -> np.dtype[Any]:
    if type.bits <= 64:
        return _CONTAINERS[type.bits]
    if type.kind == "vector":
        raise Unsupported(f"the type {type}")
    return UNSIGNED[1]


def fills_container(type: Type) -> bool:
    """Whether a value's array, read as bytes, is what memory holds."""
    return type.bits in (8, 16, 32, 64) or (type.bits > 64 and type.bits % 8 == 0)


def filled(type: Type, bits: int) -> Bits:
    """The value with these bits in every scalar; -1 sets them all."""
    if type.is_aggregate:
        return tuple(filled(field, bits) for field, _ in type.fields())
    bits %= 1 << type.bits
    if type.kind == "vector":
        return np.full((1, 1, 1, type.count), bits, container(type))
    return bits if type.bits <= 64 else byte_array(bits.to_bytes(type.stored, "little"))


def byte_array(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8).reshape(1, 1, 1, -1)


def as_array(value: Bits, type: Type) -> Array:
    return np.array(value, container(type), ndmin=4) if isinstance(value, int) else value


def shared(value: Array) -> Bits:
    """A scalar as an int, if it can be one."""
    return value.item() if value.size == 1 else value


def of_type(value: Array, type: Type) -> Bits:
    return value.item() if value.size == 1 and type.kind != "vector" else value


def signed(value: Bits, bits: int) -> Bits:
    if isinstance(value, int):
        return value - (value >> (bits - 1) << bits)
    spare = 8 * value.itemsize - bits
    value = value.view(_SIGNED[value.itemsize])
    return (value << spare) >> spare if spare else value


def wrapped(value: Bits, bits: int) -> Bits:
    """The low bits of any integers, in their container."""
    if isinstance(value, int):
        return value & ((1 << bits) - 1)
    dtype = _CONTAINERS[bits]
    if value.dtype is not dtype:
        value = value.view(dtype) if value.itemsize == dtype.itemsize else value.astype(dtype)
    return value if bits == 8 * dtype.itemsize else value & ((1 << bits) - 1)


def viewed(value: Array, dtype: Any) -> Array:
    """Each thread's bytes, as elements of another size."""
    is_in_order = value.itemsize in (value.strides[-1], np.dtype(dtype).itemsize) or value.shape[-1] == 1
    result: Array = (value if is_in_order else np.ascontiguousarray(value)).view(dtype)
    return result


def to_bytes(value: Bits, type: Type) -> Array:
    data = viewed(as_array(value, type), np.uint8)
    if type.kind != "vector" or fills_container(type):
        return data if data.shape[3] == type.stored else data[..., : type.stored]
    bits = np.unpackbits(data.reshape(*data.shape[:3], type.count, -1), axis=4, bitorder="little")
    return np.packbits(bits[..., : type.bits].reshape(*data.shape[:3], -1), axis=3, bitorder="little")


def from_bytes(data: Array, type: Type) -> Bits:
    dtype = container(type)
    if fills_container(type) or type.bits > 64:
        return of_type(viewed(data, dtype), type)
    bits = np.unpackbits(data, axis=3, count=type.count * type.bits, bitorder="little")
    weights = dtype.type(1) << np.arange(type.bits, dtype=dtype)
    return of_type(bits.reshape(*data.shape[:3], type.count, type.bits) @ weights, type)


def any_along(flags: Array, axes: int | tuple[int, ...]) -> Array:
    """With those axes kept, at length 1."""
    return np.asarray(flags.any(axis=axes, keepdims=True))


def joined(parts: list[Array]) -> Array:
    """End to end along the last axis."""
    if len(parts) == 1:
        return parts[0]
    threads = [max(part.shape[axis] for part in parts) for axis in range(3)]
    length, dtype = sum(part.shape[3] for part in parts), parts[0].dtype
    if length == len(parts) > 2 and dtype.itemsize == 4:
        # An accumulator that the compiler split up, which the next product wants with its lanes innermost.
        whole = np.empty((*threads[:2], length, threads[2]), dtype).swapaxes(2, 3)
    else:
        whole = np.empty((*threads, length), dtype)
    end = 0
    for part in parts:
        start, end = end, end + part.shape[3]
        whole[..., start:end] = part
    return whole


def chosen(condition: Array, if_true: Bits, if_false: Bits, type: Type) -> Bits:
    if if_true is if_false or (
        isinstance(if_true, int) and isinstance(if_false, int) and if_true == if_false
    ):
        return if_true
    return np.where(condition.view(bool), as_array(if_true, type), as_array(if_false, type))


def to_objects(value: Bits, type: Type) -> Array:
    """Python ints, for arithmetic wider than NumPy's."""
    data = to_bytes(value, type)
    numbers = np.empty((*data.shape[:3], 1), object)
    numbers.flat[:] = [int.from_bytes(row.tobytes(), "little") for row in data.reshape(-1, type.stored)]
    return numbers


def from_objects(numbers: Array, type: Type) -> Bits:
    data = b"".join((int(number) % 2**type.bits).to_bytes(type.stored, "little") for number in numbers.flat)
    return from_bytes(np.frombuffer(data, np.uint8).reshape(*numbers.shape[:3], -1), type)
