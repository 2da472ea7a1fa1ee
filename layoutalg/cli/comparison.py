"""How a kernel's results compare with the reference's."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from layoutalg.cli.arrays import Array, bits
from layoutalg.cli.trial import Trial, finfo, is_float
from layoutalg.emulator.faults import described
from layoutalg.emulator.observer import Access, Observer
from layoutalg.program.dtypes import convert
from layoutalg.show.difference import difference_map

_LEAST_TOLERANCE = 1e-5


class Comparison:
    def __init__(
        self, trial: Trial, results: Mapping[str, Array], tolerance: float | None, patience: float
    ) -> None:
        self._trial, self._results, self._patience = trial, results, patience
        self.is_right = True
        self.lines: list[str] = []
        before = trial.arrays()
        for name in filter(trial.specified.__contains__, results):
            allowed = self._tolerance(results[name].dtype) if tolerance is None else tolerance
            self._compare(name, before[name].reshape(-1), allowed)

    def _tolerance(self, dtype: np.dtype[np.generic]) -> float:
        """Two units in the last place of the result, or of a 16-bit input, whose type may be used inside."""
        if not is_float(dtype):
            return 0
        coarse = [each.dtype for each in self._results.values() if is_float(each.dtype) and each.itemsize > 1]
        errors = [float(finfo(each).eps) * min(each.itemsize, 2) for each in (dtype, *coarse)]
        return max(*errors, _LEAST_TOLERANCE)

    def _compare(self, name: str, initial: Array, tolerance: float) -> None:
        found, written = self._results[name].reshape(-1), self._trial.specified[name].written
        expected, specified = (
            initial.astype(float if is_float(found.dtype) else object),
            np.zeros(len(found), bool),
        )
        expected[list(written)] = list(written.values())
        specified[list(written)] = True
        wrong = np.where(
            specified, ~_close(found, expected, specified, tolerance), bits(found) != bits(initial)
        )
        within = f", within {tolerance:.2g}" * (tolerance > 0)
        if not wrong.any():
            self.lines += [f"{name} equals the reference in all {len(written):,} elements{within}"] * bool(
                written
            )
            return
        first = int(wrong.argmax())
        should = f"be {expected[first]:.7g}" if specified[first] else f"be left at {initial[first]!s}"
        details = [
            f"the first, {name}[{first}], is {found[first]!s}, but should {should}",
            *self._writer(name, first * found.itemsize),
            *difference_map(wrong, specified, self._strides(name)),
        ]
        share = f"{wrong.sum():,} of {len(wrong):,}"
        self.lines.append(f"WRONG: {name} differs from the reference in {share} elements{within}")
        self.lines += [f"  {line}" for line in details]
        self.is_right = False

    def _strides(self, buffer: str) -> dict[str, int]:
        reference, sizes = self._trial.launch.reference, self._trial.launch.sizes()
        assert reference
        return {name: sizes[name] for name in reference.strides(buffer) if name in sizes}

    def _writer(self, name: str, offset: int) -> list[str]:
        writer = _LastWriter(name, offset)
        self._trial.launch.observe(self._trial.arrays(), writer, False, self._patience)
        return writer.lines


def _close(found: Array, expected: Array, specified: Array, tolerance: float) -> Array:
    """The error is relative to the element plus the typical one, since sums cancel."""
    if not is_float(found.dtype):
        return np.asarray(abs(found.astype(object) - expected) <= tolerance * abs(expected), bool)
    with np.errstate(all="ignore"):
        actual, finite = found.astype(float), np.abs(expected[specified & np.isfinite(expected)])
        typical = np.median(finite[finite > 0]) if finite.any() else 0
        is_near = np.isfinite(expected) & (
            np.abs(actual - expected) <= tolerance * (np.abs(expected) + typical)
        )
        is_rounded = actual == convert(expected, found.dtype.name).astype(float)
        return np.asarray(is_near | is_rounded | (np.isnan(actual) & np.isnan(expected)))


class _LastWriter(Observer):
    def __init__(self, name: str, offset: int) -> None:
        self.name, self.offset, self.lines = name, offset, ["nothing writes it"]

    def see(self, access: Access) -> None:
        if access.region.name == self.name and "load" not in access.operation:
            covers = (access.offsets <= self.offset) & (self.offset < access.offsets + access.length)
            if (threads := access.batch.among(access.mask) & covers).any():
                places = described(access.site.places)
                self.lines = [
                    f"{access.batch.name(threads)} writes it last",
                    *(f"  {line}" for line in places),
                ]
