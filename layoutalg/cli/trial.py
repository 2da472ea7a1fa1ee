"""The arrays of `layoutalg run FILE.cpp`, and how the kernel's results compare with the reference's."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from layoutalg import limits
from layoutalg.cli.arrays import MAX_BUFFER_BYTES, Array, bits
from layoutalg.cpp.launch import CompiledLaunch
from layoutalg.cpp.signature import Parameter
from layoutalg.emulator.batch import both
from layoutalg.emulator.faults import described
from layoutalg.emulator.memory import Access
from layoutalg.errors import LayoutError
from layoutalg.program.dtypes import convert, numpy_dtype
from layoutalg.program.reference import Buffer
from layoutalg.show.difference import difference_map

_PERIOD = 100_003  # of the made-up data; a prime, so that no stride repeats it
_UNSIZED_BYTES = 2**30  # untouched memory costs nothing
_LEAST_TOLERANCE = 1e-5
_finfo: Any = ml_dtypes.finfo


def _is_float(dtype: np.dtype[np.generic]) -> bool:
    return "float" in dtype.name


class Trial:
    """Lengths come from a file or an option, else from the reference, else from the kernel's reach."""

    def __init__(
        self,
        launch: CompiledLaunch,
        given: Mapping[str, Array],
        lengths: Mapping[str, int],
        dtypes: Mapping[str, str],
        seed: int,
    ) -> None:
        self._launch, self._given, self._seed = launch, given, seed
        self._lengths = {**lengths, **{name: array.size for name, array in given.items()}}
        self._dtypes = {each.name: self._dtype(each, dtypes) for each in launch.buffers}
        self._made_up = functools.cache(self._made_up_values)
        self._specified: dict[str, Buffer] = {}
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
        numbers = rng.integers(1, 65, _PERIOD) / 32 if _is_float(dtype) else rng.integers(1, 9, _PERIOD)
        return convert(numbers if dtype.kind in "ub" else numbers * rng.choice([-1, 1], _PERIOD), dtype.name)

    def run_reference(self) -> None:
        assert self._launch.reference
        for name in self._dtypes.keys() & self._launch.reference.parameters.keys():
            source = self._given[name].reshape(-1) if name in self._given else self._made_up(name)
            value = float if _is_float(source.dtype) else int
            initial = functools.partial(lambda array, to, index: to(array[index % len(array)]), source, value)
            self._specified[name] = Buffer(name, initial, self._lengths.get(name))
        self._launch.reference.run({**self._launch.sizes(), **self._specified})
        for name, buffer in self._specified.items():
            self._lengths.setdefault(name, buffer.reach)

    def measure(self, patience: float) -> None:
        if not (unsized := [name for name in self._dtypes if name not in self._lengths]):
            return
        arrays = self.arrays() | {
            name: np.zeros(_UNSIZED_BYTES // self._dtypes[name].itemsize, self._dtypes[name])
            for name in unsized
        }
        self._launch.observe(arrays, reach := _Reach(), False, patience)
        for name in unsized:
            self._lengths[name] = -(-reach.bytes.get(name, 0) // self._dtypes[name].itemsize)
        lengths = ", ".join(f"{name} has {self._lengths[name]:,} elements" for name in unsized)
        self.notes.append(
            f"{lengths}, as far as the kernel reaches, so no access past those ends can show; "
            "give --length or --reference"
        )

    def arrays(self) -> dict[str, Array]:
        """Fresh ones, as they are before the launch."""
        return {each.name: self._initial(each) for each in self._launch.buffers if each.name in self._lengths}

    def _initial(self, buffer: Parameter) -> Array:
        name, dtype, length = buffer.name, self._dtypes[buffer.name], self._lengths[buffer.name]
        if name in self._given:
            return np.array(self._given[name], order="C")
        limits.require_at_most(length * dtype.itemsize, MAX_BUFFER_BYTES, f"bytes in {name}")
        if (specified := self._specified.get(name)) is None:
            is_input = buffer.is_const and _is_float(dtype)
            return np.resize(self._made_up(name), length) if is_input else np.zeros(length, dtype)
        array = np.resize(self._made_up(name), length)
        if specified.written:  # a value that no result is likely to be, so that a missing store shows
            is_output = np.ones(length, bool)
            is_output[list(specified.read_first)] = False
            info = _finfo(dtype) if _is_float(dtype) else None if dtype.kind == "b" else np.iinfo(dtype.name)
            array[is_output] = (
                max(float(info.min), -4992) if info and info.min else min(info.max, 4992) if info else True
            )
        return array

    def differences(
        self, results: Mapping[str, Array], tolerance: float | None, patience: float
    ) -> Iterator[tuple[bool, list[str]]]:
        """For each buffer that is written or should be: whether it is right, and what to say."""
        before = self.arrays()
        for name, buffer in self._specified.items():
            found, initial = results[name].reshape(-1), before[name].reshape(-1)
            expected, specified = (
                initial.astype(float if _is_float(found.dtype) else object),
                np.zeros(len(found), bool),
            )
            expected[list(buffer.written)], specified[list(buffer.written)] = (
                list(buffer.written.values()),
                True,
            )
            allowed = self._tolerance(found.dtype) if tolerance is None else tolerance
            changed = bits(found) != bits(initial)
            wrong = np.where(specified, ~_close(found, expected, specified, allowed), changed)
            within = f", within {allowed:.2g}" * (allowed > 0)
            if wrong.any():
                first, share = int(wrong.argmax()), f"{wrong.sum():,} of {len(wrong):,}"
                yield (
                    False,
                    [
                        f"WRONG: {name} differs from the reference in {share} elements{within}",
                        f"  the first, {name}[{first}], is {found[first]!s}, but should "
                        + (
                            f"be {expected[first]:.7g}"
                            if specified[first]
                            else f"be left at {initial[first]!s}"
                        ),
                        *(f"  {line}" for line in self._writer(name, first * found.itemsize, patience)),
                        *(f"  {line}" for line in difference_map(wrong, specified, self._strides(name))),
                    ],
                )
            elif buffer.written:
                yield True, [f"{name} equals the reference in all {len(buffer.written):,} elements{within}"]

    def _strides(self, buffer: str) -> dict[str, int]:
        assert self._launch.reference
        sizes = self._launch.sizes()
        return {name: sizes[name] for name in self._launch.reference.strides(buffer) if name in sizes}

    def _tolerance(self, dtype: np.dtype[np.generic]) -> float:
        """Two units in the last place of the result, or of a 16-bit input, whose type may be used inside."""
        if not _is_float(dtype):
            return 0
        coarse = [each for each in self._dtypes.values() if _is_float(each) and each.itemsize > 1]
        errors = [float(_finfo(each).eps) * min(each.itemsize, 2) for each in (dtype, *coarse)]
        return max(*errors, _LEAST_TOLERANCE)

    def _writer(self, name: str, offset: int, patience: float) -> list[str]:
        self._launch.observe(self.arrays(), writer := _LastWriter(name, offset), False, patience)
        return writer.lines


def _close(found: Array, expected: Array, specified: Array, tolerance: float) -> Array:
    """The error is relative to the element plus the typical one, since sums cancel."""
    if not _is_float(found.dtype):
        return np.asarray(abs(found.astype(object) - expected) <= tolerance * abs(expected), bool)
    with np.errstate(all="ignore"):
        actual, finite = found.astype(float), np.abs(expected[specified & np.isfinite(expected)])
        typical = np.median(finite[finite > 0]) if finite.any() else 0
        is_near = np.isfinite(expected) & (
            np.abs(actual - expected) <= tolerance * (np.abs(expected) + typical)
        )
        is_rounded = actual == convert(expected, found.dtype.name).astype(float)
        return np.asarray(is_near | is_rounded | (np.isnan(actual) & np.isnan(expected)))


class _Reach:
    def __init__(self) -> None:
        self.bytes: dict[str, int] = {}

    def begin(self, launch: int) -> None:
        pass

    def see(self, access: Access) -> None:
        name = access.region.name
        self.bytes[name] = max(self.bytes.get(name, 0), int(access.offsets.max()) + access.length)


@dataclass
class _LastWriter:
    name: str
    offset: int

    def __post_init__(self) -> None:
        self.lines = ["nothing writes it"]

    def begin(self, launch: int) -> None:
        pass

    def see(self, access: Access) -> None:
        if access.region.name == self.name and "load" not in access.operation:
            covers = (access.offsets <= self.offset) & (self.offset < access.offsets + access.length)
            if (threads := both(access.mask, covers) & access.batch.everyone).any():
                places = described(access.site.places)
                self.lines = [
                    f"{access.batch.name(threads)} writes it last",
                    *(f"  {line}" for line in places),
                ]
