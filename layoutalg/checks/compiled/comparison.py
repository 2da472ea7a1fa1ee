"""How a kernel's results compare with the reference's."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from layoutalg.checks.compiled.difference import difference_map
from layoutalg.checks.compiled.trial import Trial, bits, finfo, is_float
from layoutalg.emulator.faults import described
from layoutalg.emulator.observer import Access, Observer
from layoutalg.llvm.values import Array
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of, convert
from layoutalg.program.rewrite import values_of

_LEAST_TOLERANCE = 1e-5
_COARSEST_ROUNDING = 1 / 8  # what a value loses on its way through fp8
_FINEST_ROUNDING = 1 / 128  # eight units in the last place of fp16
_LARGEST_EXACT = 128  # bf16 holds every integer up to twice this


def rounding_in(programs: Iterable[ir.Program]) -> float:
    """The share of a result that these programs may lose. Narrow sums lose more than narrow operands do."""
    steps = [step for program in programs for step, _ in program.statements()]
    parts = {part for step in steps for value in values_of(step) for part in ir.parts_of(value)}
    typed = [each for each in parts if isinstance(each, ir.Computed | ir.Converted)]
    narrow = [each for each in typed if bits_of(each.dtype) < 32 and "float" in each.dtype]
    sums = [each for each in steps if isinstance(each, ir.Access) and each.op == "update"]
    is_fine = not sums and all(isinstance(each, ir.Converted) and each.dtype == "float16" for each in narrow)
    return _FINEST_ROUNDING if is_fine else _COARSEST_ROUNDING


class Difference(NamedTuple):
    """One buffer, flat, beside what the reference makes of it."""

    name: str
    initial: Array
    found: Array
    expected: Array
    specified: Array  # which elements the reference writes
    tolerance: float
    wrong: Array

    def beyond_rounding(self, rounding: float = _COARSEST_ROUNDING) -> Array:
        """The wrong elements that no rounding on the way explains."""
        with np.errstate(all="ignore"):
            found, expected = self.found.astype(float), self.expected.astype(float)
            if is_float(self.found.dtype):
                share = max(rounding, 2 * self.tolerance)
                is_near = _close(self.found, expected, self.specified, share, typical_of_zeros=1)
            else:
                limit = np.iinfo("uint8" if self.found.dtype.kind == "b" else self.found.dtype.name)
                is_near = (expected < limit.min) | (expected > limit.max)  # it may wrap or saturate
                is_near |= (expected % 1 != 0) & (np.abs(found - expected) <= 1)
        return np.asarray(self.wrong & ~(is_near & self.specified))

    @property
    def is_exact(self) -> bool:
        """Whether all that is expected are small integers."""
        expected = self.expected[self.specified].astype(float)
        return bool((np.abs(expected) <= _LARGEST_EXACT).all() and (expected % 1 == 0).all())


class Comparison:
    def __init__(
        self, trial: Trial, results: Mapping[str, Array], tolerance: float | None, patience: float
    ) -> None:
        self._trial, self._results, self._patience = trial, results, patience
        before = trial.arrays()
        self._compared = [
            self._compare(name, before[name].reshape(-1), tolerance)
            for name in results
            if name in trial.specified
        ]
        self.differences = [each for each in self._compared if each.wrong.any()]

    @property
    def is_right(self) -> bool:
        return not self.differences

    def _tolerance(self, dtype: np.dtype[np.generic]) -> float:
        """Two units in the last place of the result, or of a 16-bit input, whose type may be used inside."""
        if not is_float(dtype):
            return 0
        coarse = [each.dtype for each in self._results.values() if is_float(each.dtype) and each.itemsize > 1]
        errors = [float(finfo(each).eps) * min(each.itemsize, 2) for each in (dtype, *coarse)]
        return max(*errors, _LEAST_TOLERANCE)

    def _compare(self, name: str, initial: Array, tolerance: float | None) -> Difference:
        found, written = self._results[name].reshape(-1), self._trial.specified[name].written
        tolerance = self._tolerance(found.dtype) if tolerance is None else tolerance
        expected, specified = (
            initial.astype(float if is_float(found.dtype) else object),
            np.zeros(len(found), bool),
        )
        expected[list(written)] = list(written.values())
        specified[list(written)] = True
        is_close = _close(found, expected, specified, tolerance)
        if not is_float(found.dtype) and found.dtype.kind != "b":
            reals = [at for at, value in written.items() if not isinstance(value, numbers.Integral)]
            error = max(tolerance, self._tolerance(np.dtype("float32")))
            is_close[reals] |= _is_converted(found[reals], expected[reals].astype(float), error)
        wrong = np.where(specified, ~is_close, bits(found) != bits(initial))
        return Difference(name, initial, found, expected, specified, tolerance, wrong)

    def lines(self) -> Iterator[str]:
        for each in self._compared:
            if each.wrong.any():
                heading, *details = self.explain(each, int(each.wrong.argmax()))[0]
                yield from (f"WRONG: {heading}", *(f"  {line}" for line in details))
            elif count := int(each.specified.sum()):
                yield f"{each.name} equals the reference in all {count:,} elements{_within(each)}"

    def explain(self, difference: Difference, at: int) -> tuple[list[str], tuple[Place, ...]]:
        """The wrong element at this index, a map of the others, and the calls that write it last."""
        name, initial, found, expected, specified, _, wrong = difference
        should = f"be {expected[at]:.7g}" if specified[at] else f"be left at {float(initial[at]):.7g}"
        writer = _LastWriter(name, at * found.itemsize)
        self._trial.launch.observe(self._trial.arrays(), writer, False, self._patience)
        share = f"{wrong.sum():,} of {len(wrong):,}"
        lines = [
            f"{name} differs from the reference in {share} elements{_within(difference)}",
            f"{'the first' if at == wrong.argmax() else 'one'}, {name}[{at}], is {found[at]!s}, "
            f"but should {should}",
            *writer.lines,
            *difference_map(wrong, specified, self._strides(name)),
        ]
        return lines, writer.places

    def _strides(self, buffer: str) -> dict[str, int]:
        reference, sizes = self._trial.launch.reference, self._trial.launch.sizes()
        assert reference
        return {name: sizes[name] for name in reference.strides(buffer) if name in sizes}


def _within(difference: Difference) -> str:
    return f", within {difference.tolerance:.2g}" * (difference.tolerance > 0)


def _close(
    found: Array, expected: Array, specified: Array, tolerance: float, typical_of_zeros: float = 0
) -> Array:
    """The error is relative to the element plus the typical one, since sums cancel."""
    if not is_float(found.dtype):
        return np.asarray(abs(found.astype(object) - expected) <= tolerance * abs(expected), bool)
    with np.errstate(all="ignore"):
        actual, finite = found.astype(float), np.abs(expected[specified & np.isfinite(expected)])
        typical = np.median(finite[finite > 0]) if finite.any() else typical_of_zeros
        is_near = np.isfinite(expected) & (
            np.abs(actual - expected) <= tolerance * (np.abs(expected) + typical)
        )
        is_rounded = actual == convert(expected, found.dtype.name).astype(float)
        return np.asarray(is_near | is_rounded | (np.isnan(actual) & np.isnan(expected)))


def _is_converted(found: Array, real: Array, error: float) -> Array:
    """Whether each integer is its real number, cut off or rounded to the nearest after a relative error."""
    size, outwards = np.abs(real), np.where(real < 0, -1, 1) * found.astype(float)
    return np.asarray((outwards >= np.floor(size * (1 - error))) & (outwards <= size * (1 + error) + 0.5))


class _LastWriter(Observer):
    def __init__(self, name: str, offset: int) -> None:
        self.name, self.offset, self.lines = name, offset, ["nothing writes it"]
        self.places: tuple[Place, ...] = ()

    def see(self, access: Access) -> None:
        if access.region.name == self.name and "load" not in access.operation:
            covers = (access.offsets <= self.offset) & (self.offset < access.offsets + access.length)
            if (threads := access.batch.among(access.mask) & covers).any():
                self.places = access.site.places
                self.lines = [
                    f"{access.batch.name(threads)} writes it last",
                    *(f"  {line}" for line in described(self.places)),
                ]
