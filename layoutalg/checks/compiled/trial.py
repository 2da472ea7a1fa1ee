"""The arrays for one run of a compiled launch: their types, their lengths, and what they start with."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Mapping
from typing import Any

import ml_dtypes
import numpy as np

from layoutalg import limits
from layoutalg.checks.compiled.subject import Compiled, Parameter, declared_buffers
from layoutalg.emulator.faults import Fault
from layoutalg.emulator.observer import Access, Observer
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integers
from layoutalg.llvm.values import Array
from layoutalg.program.dtypes import convert, numpy_dtype
from layoutalg.program.reference import Buffer
from layoutalg.program.reference_reader import read_reference

MAX_BUFFER_BYTES = 2**32
_PERIOD = 100_003  # of the made-up data; a prime, so that no stride repeats it
_UNSIZED_BYTES = 2**30  # untouched memory costs nothing
_MARK = 4992  # exact in fp16 and bf16
finfo: Any = ml_dtypes.finfo


def is_float(dtype: np.dtype[np.generic]) -> bool:
    return "float" in dtype.name


def bits(array: Array) -> Array:
    """The same memory in a type whose == compares bit patterns, so that NaN equals itself."""
    return array.view(f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}")


def _unlikely(dtype: np.dtype[np.generic]) -> float:
    """What an output starts as, so that a missing store shows."""
    if dtype.kind == "b":
        return True
    info = finfo(dtype) if is_float(dtype) else np.iinfo(dtype.name)
    return max(float(info.min), -_MARK) if info.min else min(int(info.max), _MARK)


class Trial:
    """Lengths come from a file or an option, else from the reference, else from the kernel's reach."""

    def __init__(
        self,
        launch: Compiled,
        given: Mapping[str, Array],
        lengths: Mapping[str, int],
        dtypes: Mapping[str, str],
        seed: int,
        only_signs: bool = False,
    ) -> None:
        """With `only_signs`, floats are 1 or -1, whose short sums are exact in the narrowest types too."""
        self.launch, self._given, self._seed, self._only_signs = launch, given, seed, only_signs
        self._lengths = {**lengths, **{name: array.size for name, array in given.items()}}
        self._dtypes = {each.name: self._dtype(each, dtypes) for each in launch.buffers}
        self._made_up = functools.cache(self._made_up_values)
        self.specified: dict[str, Buffer] = {}
        self.notes: list[str] = []

    def _dtype(self, buffer: Parameter, declared: Mapping[str, str]) -> np.dtype[np.generic]:
        if buffer.name in self._given:
            return self._given[buffer.name].dtype
        if (name := declared.get(buffer.name, buffer.dtype)) is None:
            raise LayoutError(
                f"{buffer.name} points to {buffer.spelling}, which does not say what its elements are; "
                f"give --dtype {buffer.name}=TYPE"
            )
        return numpy_dtype(name)

    def _made_up_values(self, name: str) -> Array:
        """Never zero, and with so few bits that sums of their products are exact."""
        dtype, rng = self._dtypes[name], np.random.default_rng([self._seed, *name.encode()])
        if "int" in dtype.name and (promised := self._promised_range(name)):
            return convert(rng.integers(*promised, _PERIOD), dtype.name)
        numbers = rng.integers(1, 65, _PERIOD) / 32 if is_float(dtype) else rng.integers(1, 9, _PERIOD)
        numbers = np.sign(numbers) if self._only_signs and is_float(dtype) else numbers
        return convert(numbers if dtype.kind in "ub" else numbers * rng.choice([-1, 1], _PERIOD), dtype.name)

    def _promised_range(self, name: str) -> tuple[int, int] | None:
        """What the reference asserts of a table of indices."""
        if self.launch.reference is None:
            return None
        limit = np.iinfo(self._dtypes[name].name)
        with contextlib.suppress(LayoutError):  # a reference can be run even if it cannot be read
            buffers = declared_buffers(self.launch)
            reading = read_reference(self.launch.reference.function, buffers, self.launch.sizes())
            ends = [as_integers((p.low, p.high), name) for p in reading.entry_ranges if p.buffer == name]
            low = max([limit.min, *(low for low, _ in ends)])
            high = min([limit.max + 1, 2**62, *(high for _, high in ends)])
            return (low, high) if ends and low < high else None
        return None

    def run_reference(self) -> None:
        assert self.launch.reference
        for name in self._dtypes.keys() & self.launch.reference.parameters.keys():
            source = self._given[name].reshape(-1) if name in self._given else self._made_up(name)
            value = float if is_float(source.dtype) else int
            initial = functools.partial(lambda array, to, index: to(array[index % len(array)]), source, value)
            self.specified[name] = Buffer(name, initial, self._lengths.get(name))
        self.launch.reference.run({**self.launch.sizes(), **self.specified})
        for name, buffer in self.specified.items():
            self._lengths.setdefault(name, buffer.reach)

    def measure(self, patience: float) -> None:
        if not (unsized := [name for name in self._dtypes if name not in self._lengths]):
            return
        arrays = self.arrays() | {
            name: np.zeros(_UNSIZED_BYTES // self._dtypes[name].itemsize, self._dtypes[name])
            for name in unsized
        }
        self.launch.observe(arrays, reach := _Reach(), False, patience)
        for name in unsized:
            self._lengths[name] = -(-reach.bytes.get(name, 0) // self._dtypes[name].itemsize)
        lengths = ", ".join(f"{name} has {self._lengths[name]:,} elements" for name in unsized)
        self.notes.append(
            f"{lengths}, as far as the kernel reaches, so no access past those ends can show; "
            "give --length or --reference"
        )

    def doubted_lengths(self, faults: Iterable[Fault]) -> list[str]:
        """An overrun is no fault of the kernel if the caller's buffer goes on where the reference stops."""
        overrun = {fault.overrun for fault in faults}
        return [
            f"{name} is taken to end at the last element that the reference touches; if it is longer, "
            f"say so there with `assert len({name}) >= ...`"
            for own, buffer in self.specified.items()
            if own in overrun and buffer.length is None and not buffer.is_asserted and self.launch.reference
            for name in [self.launch.reference.parameters[own]]
        ]

    def arrays(self) -> dict[str, Array]:
        """Fresh ones, as they are before the launch."""
        return {each.name: self._initial(each) for each in self.launch.buffers if each.name in self._lengths}

    def _initial(self, buffer: Parameter) -> Array:
        name, dtype, length = buffer.name, self._dtypes[buffer.name], self._lengths[buffer.name]
        if name in self._given:
            return np.array(self._given[name], order="C")
        limits.require_at_most(length * dtype.itemsize, MAX_BUFFER_BYTES, f"bytes in {name}")
        if (specified := self.specified.get(name)) is None:
            is_input = buffer.is_const and is_float(dtype)
            return np.resize(self._made_up(name), length) if is_input else np.zeros(length, dtype)
        array = np.resize(self._made_up(name), length)
        if specified.written:
            is_output = np.ones(length, bool)
            is_output[list(specified.read_first)] = False
            array[is_output] = _unlikely(dtype)
        return array


class _Reach(Observer):
    def __init__(self) -> None:
        self.bytes: dict[str, int] = {}

    def see(self, access: Access) -> None:
        name = access.region.name
        self.bytes[name] = max(self.bytes.get(name, 0), int(access.offsets.max()) + access.length)
