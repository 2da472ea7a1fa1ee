"""Memory that threads share: a buffer, or one LDS allocation with a copy for each block of the batch."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from layoutalg.emulator.batch import Mask, both, first_value
from layoutalg.emulator.history import History
from layoutalg.emulator.unset import Origin
from layoutalg.llvm.values import UNSIGNED, Array, any_along, viewed

Space = Literal["global", "lds"]
NOT_A_NUMBER = 0xFF  # in every byte, for every float
_UNITS: dict[int, Any] = {**UNSIGNED, 16: np.dtype(np.complex128)}  # only ever copied


class Region:
    def __init__(
        self, name: str, space: Space, base: int, size: int, data: Array | None, blocks: int = 1
    ) -> None:
        """With no `data`, nothing has set its bytes yet."""
        self.name, self.space, self.base, self.size = name, space, base, size
        padded = -(-size // 16) * 16
        self.data = (
            np.full((blocks, padded), NOT_A_NUMBER, np.uint8) if data is None else data.reshape(1, size)
        )
        self.shadow = np.full((1, padded), 0xFF, np.uint8) if data is None else None
        # For each byte, the place in `_origins` of the last unset value that was stored there.
        self._origins: list[Origin | None] = [None]
        self._sources: Array | None = None
        self.element_bytes = 0  # if it is known
        self.is_output = False
        self.refusal = ""  # why it must not be written
        self.history: History | None = None

    def place(self, offset: int) -> str:
        if self.element_bytes and offset % self.element_bytes == 0:
            return f"element {offset // self.element_bytes} (byte {offset}) of {self.name}"
        return f"byte {offset} of {self.name}"

    def set_origin(self, offsets: Array, length: int, mask: Mask, origin: Origin) -> None:
        if self._sources is None:
            self._sources = np.zeros(self.data.shape, np.uint8)
        places = [each and (each.kind, each.site) for each in self._origins]
        place = places.index(key) if (key := (origin.kind, origin.site)) in places else min(len(places), 255)
        self._origins[place : place + 1] = [origin]
        scatter(
            self._sources, offsets, np.full((1, 1, 1, length), place, np.uint8), mask, self.space == "global"
        )

    def origin(self, offsets: Array, shadow: Array, threads: Mask) -> Origin | None:
        """Of the first unset byte that these threads read; None if nothing was ever stored there."""
        if self._sources is None:
            return None
        sources = gather(self._sources, offsets + shadow.argmax(axis=3, keepdims=True), 1)
        return self._origins[first_value(sources, both(threads, any_along(shadow, 3)))]

    def set_shadow(self, offsets: Array, shadow: Array, mask: Mask) -> None:
        if self.shadow is None:
            self.shadow = np.zeros((1, self.data.shape[1]), np.uint8)
        blocks = max(len(offsets), len(shadow), 1 if mask is None else len(mask))
        if blocks > 1 and len(self.shadow) < len(self.data):
            self.shadow = self.shadow.repeat(len(self.data), axis=0)
        scatter(self.shadow, offsets, shadow, mask, is_shared=self.space == "global")


def _in_units(rows: Array, offsets: Array, length: int) -> tuple[Array, Array]:
    """The bytes as the widest units that every access is made of, and the units of each access."""
    bits = int(np.bitwise_or.reduce(offsets, axis=None)) | length | 16
    unit = bits & -bits
    index = offsets >> (unit.bit_length() - 1)
    units = rows[:, : rows.shape[1] // unit * unit].view(_UNITS[unit])
    return units, index if length == unit else index + np.arange(length // unit)


def gather(rows: Array, offsets: Array, length: int) -> Array:
    """Each thread's bytes. Every offset is in range, even an idle thread's."""
    if offsets.size == 1:
        return rows[:, None, None, offsets.item() : offsets.item() + length].copy()
    units, index = _in_units(rows, offsets, length)
    if len(rows) == 1:
        return viewed(units[0].take(index), np.uint8)
    if len(index) == 1:
        return viewed(units.take(index[0], axis=1), np.uint8)
    return viewed(units.take(index + units.shape[1] * np.arange(len(rows)).reshape(-1, 1, 1, 1)), np.uint8)


def scatter(rows: Array, offsets: Array, data: Array, mask: Mask, is_shared: bool) -> None:
    """Where threads meet, the last one wins. `is_shared` says that all blocks use the one row."""
    if offsets.size == 1 == data[..., 0].size and mask is None:
        rows[:, offsets.item() : offsets.item() + data.shape[3]] = data[0, 0, 0]
        return
    units, index = _in_units(rows, offsets, data.shape[3])
    data = viewed(data, units.dtype)
    shape = np.broadcast_shapes(index.shape, data.shape, (1,) if mask is None else mask.shape)
    if not is_shared and len(index) == 1 and (mask is None or len(mask) == 1):
        chosen: Any = Ellipsis if mask is None else np.broadcast_to(mask[0, ..., 0], shape[1:3])
        units[:, np.broadcast_to(index[0], shape[1:])[chosen]] = np.broadcast_to(data, shape)[:, chosen]
        return
    if not is_shared:
        index = index + units.shape[1] * np.arange(len(rows)).reshape(-1, 1, 1, 1)
        shape = (len(rows), *shape[1:])
    chosen = Ellipsis if mask is None else np.broadcast_to(mask[..., 0], shape[:3])
    units.reshape(-1)[np.broadcast_to(index, shape)[chosen]] = np.broadcast_to(data, shape)[chosen]
