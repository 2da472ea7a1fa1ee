"""What the search for an LDS layout found, and how that compares with its baseline."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from layoutalg.expr.sizes import ceil_div
from layoutalg.hardware.arrangements import Arrangement
from layoutalg.hardware.conflicts import BankConflicts
from layoutalg.hardware.tile_access import LdsCost, SideCost, tile_of
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.targets.gpus import get_target
from layoutalg.text import shape_text
from layoutalg.verify.trusted.verdict import Verdict


@dataclass(frozen=True, repr=False)
class LdsSuggestion:
    """`write` and `read` are the conflicts through `descriptor`; the plain ones, through the packed tile."""

    cost: LdsCost
    arrangement: Arrangement | None  # None if the current layout is kept
    packed: tuple[SideCost, ...]
    proofs: tuple[Verdict, ...]  # injective, within its element space, and each vector safe
    remarks: tuple[str, ...]
    current: LdsCost | None = None

    def against(self, current: LdsCost) -> LdsSuggestion:
        """With `current` as the baseline, and as the result if it is known to be right and as good."""
        doubts = [f"fails a check: {fault.claim} is {fault.status.value}" for fault in current.faults]
        doubts += [f"has an unknown {each.side.name}: {each.doubt}" for each in current.sides if each.doubt]
        if current.price[-1] > get_target(self.write.worst.target).lds_bytes:
            doubts.append("does not fit in LDS")
        if not doubts and current.price <= self.cost.price:
            return LdsSuggestion(current, None, self.packed, current.soundness, (), current)
        remarks = [f"the current layout {doubt}" for doubt in doubts]
        if not doubts and all(side.conflicts.degree == 1 for side in current.sides):
            gain = "bytes" if current.price[:-1] == self.cost.price[:-1] else "instructions"
            remarks.append(f"the current layout has no conflict either; this one takes fewer {gain}")
        return replace(self, current=current, remarks=(*remarks, *self.remarks))

    @property
    def keeps_current(self) -> bool:
        return self.arrangement is None

    @property
    def descriptor(self) -> TensorDescriptor:
        return self.cost.descriptor

    @property
    def description(self) -> str:
        if self.arrangement is None:
            return "keep the current layout: it is already as good as the best that was found"
        return self.arrangement.describe()

    @property
    def tile(self) -> tuple[int, ...]:
        return tile_of(self.descriptor)

    @property
    def total_bytes(self) -> int:
        assert self.cost.total_bytes is not None
        return self.cost.total_bytes

    @property
    def extra_bytes(self) -> int:
        return self.total_bytes - self._packed_bytes

    @property
    def _packed_bytes(self) -> int:
        return int(ceil_div(math.prod(self.tile) * self.packed[0].side.bits, 8))

    @property
    def write(self) -> BankConflicts:
        return self.cost.sides[0].conflicts

    @property
    def read(self) -> BankConflicts:
        return self.cost.sides[1].conflicts

    @property
    def write_vector(self) -> int:
        return self.cost.sides[0].vector

    @property
    def read_vector(self) -> int:
        return self.cost.sides[1].vector

    @property
    def plain_write(self) -> BankConflicts:
        return self.packed[0].conflicts

    @property
    def plain_read(self) -> BankConflicts:
        return self.packed[1].conflicts

    @property
    def is_conflict_free(self) -> bool:
        return self.write.degree == self.read.degree == 1

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.remarks, *self.write.inferred, *self.read.inferred]))

    def __repr__(self) -> str:
        verdict = "conflict-free" if self.is_conflict_free else "no conflict-free layout was found; the best"
        sides = [each.side for each in self.packed]
        tile = [f"{shape_text(self.tile)} of {sides[0].dtype}", *(side.stepping(self.tile) for side in sides)]
        if self.current is None:
            before, baseline = self.packed, f"the packed tile, of {self._packed_bytes} bytes"
        else:
            before, baseline = self.current.sides, f"the current layout, of {self.current.total_bytes} bytes"
        rows = [
            ("tile", "; ".join(filter(None, tile))),
            ("before", f"the baseline, left of each arrow, is {baseline}"),
            ("layout", self.description),
            ("cost", f"{self.total_bytes} bytes, {self.extra_bytes} of them extra"),
            *((new.side.name, _change(old, new)) for old, new in zip(before, self.cost.sides)),
            *((proof.status.value, proof.claim) for proof in self.proofs),
            *(("note", note) for note in self.notes),
        ]
        heading = f"{verdict} on {self.write.worst.target}"
        return "\n".join([heading, *(f"  {label:<8}{text}" for label, text in rows)])


def _change(before: SideCost, after: SideCost) -> str:
    old, new = before.conflicts, after.conflicts
    vectors = f"{before.vector} -> " * (before.vector != after.vector) + str(after.vector)
    return (
        f"vectors of {vectors} ({new.worst.bits} bits): degree {old.degree} -> {new.degree}, "
        f"extra cycles {old.total_extra_cycles} -> {new.total_extra_cycles}, "
        f"all cycles {before.cycles} -> {after.cycles}"
    )
