"""The LDS conflict rule, on byte addresses.

A wave's lanes are served in phases. The degree of a phase is the most distinct dwords that it asks of one
bank, so lanes that ask for the same dword cost nothing. An instruction takes degree - 1 extra cycles a phase.

>>> down_a_column = lds_instruction([128 * lane for lane in range(64)], bits=32)
>>> down_a_column.degree, down_a_column.extra_cycles
(32, 62)
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer, as_sequence
from layoutalg.hardware.tables import (
    BANK_BYTES,
    LdsRule,
    copy_step,
    instruction_name,
    lds_rule,
    memory_table,
    natural_alignment,
)
from layoutalg.notebook import Pictured
from layoutalg.targets.gpus import get_target

ADDRESS_LIMIT = 2**61
Request = tuple[int, tuple[int, ...]]  # a dword, and the lanes that get it in one cycle
_NO_DWORD = np.iinfo(np.int64).max


def phase_degrees(
    addresses: NDArray[Any], active: NDArray[Any], piece_bytes: int, rule: LdsRule, broadcast: bool = True
) -> NDArray[Any]:
    """The degrees, shaped [instruction, phase], of addresses shaped [instruction, lane]."""
    lanes = np.array(rule.phases)
    starts = addresses[:, lanes, None]
    first, last = starts // BANK_BYTES, (starts + piece_bytes - 1) // BANK_BYTES
    dwords = first + np.arange(1 + (last - first).max(initial=0))
    dwords = np.where(active[:, lanes, None] & (dwords <= last), dwords, _NO_DWORD)
    dwords = np.sort(dwords.reshape(-1, dwords.shape[2] * dwords.shape[3]), axis=1)
    counts = dwords != _NO_DWORD
    if broadcast:
        counts[:, 1:] &= dwords[:, 1:] != dwords[:, :-1]
    slots = np.arange(len(dwords))[:, None] * rule.banks + (dwords & (rule.banks - 1))
    requests = np.bincount(slots[counts], minlength=len(dwords) * rule.banks)
    degrees: NDArray[Any] = requests.reshape(len(addresses), len(lanes), rule.banks).max(axis=2, initial=1)
    return degrees


class Collision(NamedTuple):
    """Lanes of one phase that ask one bank for `degree` different dwords."""

    phase: int
    bank: int
    lanes: tuple[int, ...]
    degree: int


@dataclass(frozen=True, repr=False)
class LdsInstruction(Pictured):
    """One wave's LDS instruction, lane by lane. An idle lane's address is None."""

    target: str
    op: str
    bits: int
    addresses: tuple[int | None, ...]
    via: str | None = None

    @property
    def name(self) -> str:
        """As in "64-bit transposing LDS load"."""
        return instruction_name(self.op, self.bits, self.via)

    @property
    def rule(self) -> LdsRule:
        return lds_rule(self.target, self.op, self.bits, self.via)

    @property
    def phases(self) -> tuple[tuple[int, ...], ...]:
        """The lanes of each phase."""
        return self.rule.phases

    @property
    def bank_count(self) -> int:
        return self.rule.banks

    @property
    def banks(self) -> tuple[tuple[int, ...], ...]:
        """The banks that each lane touches."""
        lanes = range(len(self.addresses))
        return tuple(tuple(dword % self.bank_count for dword in self._dwords(lane)) for lane in lanes)

    @cached_property
    def collisions(self) -> tuple[Collision, ...]:
        """Every bank that a phase has to visit more than once."""
        found = []
        for phase, lanes in enumerate(self.phases):
            for bank, queue in sorted(bank_queues(self, lanes).items()):
                if len(queue) > 1:
                    asking = tuple(lane for lane in lanes if any(lane in served for _, served in queue))
                    found.append(Collision(phase, bank, asking, len(queue)))
        return tuple(found)

    @cached_property
    def phase_degrees(self) -> tuple[int, ...]:
        degrees = phase_degrees(*self._arrays(), self.bits // 8, self.rule, self.op != "update")
        return tuple(degrees[0].tolist())

    @property
    def degree(self) -> int:
        return max(self.phase_degrees)

    @property
    def cycles(self) -> int:
        """A phase with no active lane still takes one."""
        return sum(self.phase_degrees)

    @property
    def extra_cycles(self) -> int:
        return self.cycles - len(self.phases)

    @property
    def inferred(self) -> tuple[str, ...]:
        """What this result takes for granted, beyond what AMD documents or someone has measured."""
        return inferences(*self._arrays(), self.bits // 8, self.op, self.target, self.via)

    def worst_collision(self) -> str:
        """The worst collision in words, or nothing if there is none."""
        if not self.collisions:
            return ""
        phase, bank, lanes, _ = max(self.collisions, key=lambda collision: collision.degree)
        shown = ", ".join(str(self.addresses[lane]) for lane in lanes[:4]) + (", ..." if lanes[4:] else "")
        return (
            f"lanes {lane_ranges(lanes)} meet in bank {bank} (bytes {shown}); "
            f"their phase is lanes {lane_ranges(self.phases[phase])}"
        )

    def _arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        active = np.array([[address is not None for address in self.addresses]])
        addresses = np.array([[address or 0 for address in self.addresses]])
        return addresses, active

    def _dwords(self, lane: int) -> range:
        if (address := self.addresses[lane]) is None:
            return range(0)
        return range(address // BANK_BYTES, (address + self.bits // 8 - 1) // BANK_BYTES + 1)

    def __repr__(self) -> str:
        heading = f"{self.name} on {self.target}: degree {self.degree}"
        lines = [f"{heading}, {self.extra_cycles} extra cycles", self.worst_collision(), *self.inferred]
        return "\n  ".join(filter(None, lines))


def bank_queues(instruction: LdsInstruction, lanes: tuple[int, ...]) -> dict[int, list[Request]]:
    """What each bank serves in one phase, cycle by cycle. Only updates take turns on one dword."""
    sharers: dict[tuple[int, int | None], list[int]] = defaultdict(list)
    for lane in lanes:
        for dword in instruction._dwords(lane):
            sharers[dword, lane if instruction.op == "update" else None].append(lane)
    queues = defaultdict(list)
    for (dword, _), asking in sharers.items():
        queues[dword % instruction.bank_count].append((dword, tuple(asking)))
    return queues


def impossibility(
    addresses: NDArray[Any], active: NDArray[Any], piece_bytes: int, target: str, via: str | None
) -> tuple[int, str] | None:
    """The first of these instructions whose lanes cannot do as they are asked, and why."""
    if via == "transpose" and (partial := active.any(axis=1) & ~active.all(axis=1)).any():
        row = int(partial.argmax())
        idle = lane_ranges(np.flatnonzero(~active[row]).tolist())
        return row, f"a transposing LDS load needs every lane of its wave, but these are idle: {idle}"
    if via != "async" or memory_table(target).copies_scatter or not active.any():
        return None
    step, firsts = copy_step(piece_bytes), active.argmax(axis=1)[:, None]
    landings = np.take_along_axis(addresses, firsts, 1) + step * (np.arange(active.shape[1]) - firsts)
    for row, lane in np.argwhere(active & (landings != addresses))[:1].tolist():
        return row, (
            f"on {target} an asynchronous copy puts a wave's lanes side by side, {step} bytes apart, so lane "
            f"{lane} lands at byte {landings[row, lane]} and not at {addresses[row, lane]}; pad only between "
            "the waves' pieces, or swizzle the global side"
        )
    return None


def inferences(
    addresses: NDArray[Any],
    active: NDArray[Any],
    piece_bytes: int,
    op: str,
    target: str,
    via: str | None = None,
) -> tuple[str, ...]:
    """One sentence for each unconfirmed fact that the degrees of these instructions rest on."""
    rule = lds_rule(target, op, 8 * piece_bytes, via)
    what = f"{instruction_name(op, 8 * piece_bytes, via)}s on {target}"
    found = []
    if rule.basis == "inferred":
        found.append(f"the lane groups of {what} are inferred, not documented or measured")
    elif rule.basis == "disputed":
        found.append(f"sources disagree on the banks of {what}; {rule.banks} are inferred here")
    if (addresses[active] % natural_alignment(piece_bytes)).any():
        start = f"not every address is a multiple of {natural_alignment(piece_bytes)} bytes"
        found.append(
            f"{start}, and what misaligned {what} do is not known"
            if via
            else f"{start}, so the compiler may split the access; these figures are inferred for the "
            "unsplit one"
        )
    if op == "store" or piece_bytes < BANK_BYTES:
        by_phase = np.sort(np.where(active, addresses, _NO_DWORD)[:, np.array(rule.phases)], axis=2)
        earlier, later = by_phase[..., :-1], by_phase[..., 1:]
        if op == "store" and ((earlier == later) & (later != _NO_DWORD)).any():
            found.append("lanes that store to one address are inferred to cost nothing extra")
        if op != "update" and ((earlier != later) & (earlier // BANK_BYTES == later // BANK_BYTES)).any():
            found.append("lanes on different bytes of one dword are inferred not to conflict")
    return tuple(found)


def lds_instruction(
    addresses: Sequence[int | None],
    bits: int,
    op: str = "load",
    target: str = "gfx942",
    *,
    via: str | None = None,
) -> LdsInstruction:
    """One instruction from each lane's byte address. None, or a short list, leaves lanes idle.

    `via` is "transpose" for a transposing load, or "async" for the store that ends an asynchronous copy.
    """
    wave_size, bits = get_target(target).wave_size, as_integer(bits, "bits")
    lds_rule(target, op, bits, via)
    given = as_sequence(addresses, "addresses")
    if len(given) > wave_size:
        raise LayoutError(f"{len(given)} addresses were given, but a wave of {target} has {wave_size} lanes")
    checked = [None if a is None else as_integer(a, f"lane {lane}'s address") for lane, a in enumerate(given)]
    if any(not 0 <= (address or 0) < ADDRESS_LIMIT for address in checked):
        raise LayoutError("a byte address must be at least 0 and below 2**61; write None for an idle lane")
    instruction = LdsInstruction(target, op, bits, (*checked, *[None] * (wave_size - len(checked))), via)
    if found := impossibility(*instruction._arrays(), bits // 8, target, via):
        raise LayoutError(found[1])
    return instruction


def lane_ranges(lanes: Iterable[int]) -> str:
    """
    >>> lane_ranges([0, 1, 2, 3, 20, 22, 23])
    '0-3, 20, 22, 23'
    """
    runs: list[list[int]] = []
    for lane in sorted(lanes):
        if runs and runs[-1][-1] == lane - 1:
            runs[-1].append(lane)
        else:
            runs.append([lane])
    return ", ".join(f"{run[0]}-{run[-1]}" if run[2:] else ", ".join(map(str, run)) for run in runs)
