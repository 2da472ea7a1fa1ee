"""Transfers that a wave has started and not yet waited for.

Each counter counts its wave's instructions, which finish in order. Waiting for a count of n ends all but
the last n of them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from layoutalg.emulator.batch import Mask
from layoutalg.llvm.values import ONE, Array, any_along
from layoutalg.targets.gpus import get_target

Counter = Literal["memory", "lds"]  # vmcnt and lgkmcnt; on gfx12, loadcnt and dscnt
_CAPACITY = 64  # a wave stalls before a counter overflows


@dataclass(eq=False)
class Transfer:
    threads: Array  # for which it is still under way
    land: Callable[[Array], None] | None = None  # told for which threads it has ended
    outlast: Callable[[Array], None] | None = None  # told for which it is under way after a barrier
    later: Array | int = 0  # for each wave, the instructions that it has started since
    number: int = field(default_factory=itertools.count().__next__)  # later transfers have higher ones

    @property
    def has_landed(self) -> bool:
        return not self.threads.any()


def waves_of(mask: Mask) -> Array:
    return np.ones(ONE, bool) if mask is None else any_along(mask, 2)


def wait_counts(target: str, instruction: str, bits: int) -> dict[Counter, int] | None:
    """What the operand of a wait instruction says.

    >>> wait_counts("gfx942", "s_waitcnt", 0xC07F), wait_counts("gfx1100", "s_waitcnt", 0x0437)
    ({'memory': 63, 'lds': 0}, {'memory': 1, 'lds': 3})
    """
    if instruction == "s_waitcnt" and (generation := get_target(target).generation) < 11:
        most = 15 if generation == 9 else 63
        lds = bits >> 8 & most
        return {"memory": bits & 15 | bits >> 10 & 48, "lds": 63 if lds == most else lds}
    counts: dict[str, dict[Counter, int]] = {
        "s_waitcnt": {"memory": bits >> 10 & 63, "lds": bits >> 4 & 63},
        "s_wait_loadcnt": {"memory": bits},
        "s_wait_dscnt": {"lds": bits},
        "s_wait_loadcnt_dscnt": {"memory": bits >> 8 & 63, "lds": bits & 63},
        "s_wait_storecnt_dscnt": {"lds": bits & 63},
    }
    return counts.get(instruction)


class Waits:
    def __init__(self) -> None:
        self.open: dict[Counter, list[Transfer]] = {"memory": [], "lds": []}

    def count(self, counter: Counter, mask: Mask, instructions: int = 1) -> None:
        if self.open[counter]:
            step = instructions if mask is None else waves_of(mask) * instructions
            for transfer in self.open[counter]:
                transfer.later = transfer.later + step
            if len(self.open[counter]) >= _CAPACITY:
                self.wait(counter, _CAPACITY - 1, mask)

    def start(self, counter: Counter, transfer: Transfer) -> None:
        """After its instruction has been counted."""
        self.open[counter].append(transfer)

    def wait(self, counter: Counter, allowed: int, mask: Mask) -> None:
        if not self.open[counter]:
            return
        waves = waves_of(mask)
        for transfer in self.open[counter]:
            ended = transfer.threads & (waves & (transfer.later >= allowed))
            if ended.any():
                transfer.threads = transfer.threads & ~ended
                if transfer.land:
                    transfer.land(ended)
        self.open[counter] = [transfer for transfer in self.open[counter] if not transfer.has_landed]

    def wait_for(self, counts: dict[Counter, int], mask: Mask) -> None:
        for counter, allowed in counts.items():
            self.wait(counter, allowed, mask)

    def pass_barrier(self) -> None:
        for transfer in self.open["lds"]:
            if transfer.outlast:
                transfer.outlast(transfer.threads)
