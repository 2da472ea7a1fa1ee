"""Running one batch of blocks to its end: barriers, fences, and giving up on what never ends."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from layoutalg.emulator.batch import Batch, Site, both
from layoutalg.emulator.code import Code, Segment, Slots
from layoutalg.emulator.history import MAX_EPOCHS
from layoutalg.emulator.races import RaceFinder
from layoutalg.emulator.regions import Region
from layoutalg.emulator.unset import Value
from layoutalg.emulator.variables import Variable
from layoutalg.emulator.waits import Waits, waves_of
from layoutalg.emulator.waves import Environment, Frame, Waves
from layoutalg.errors import LayoutError
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.values import ONE, Array, any_along

_FEWEST_ROUNDS = 32
_NOBODY = np.zeros(ONE, bool)


class Blocks:
    def __init__(
        self, machine: Environment, batch: Batch, site: Callable[..., Site], races: RaceFinder | None = None
    ) -> None:
        self.machine, self.batch, self.site, self.races = machine, batch, site, races
        self.waits = Waits()
        self.allocations: list[Variable | Region] = []  # to free at the end
        self._allowed = machine.allowed_work
        self._recursion: tuple[Frame, int] | None = None  # its outermost call, and when that was noticed
        self.abandoned: Array = _NOBODY
        self.m0: Value = None
        self.only_lds: int | None = None  # the address of the kernel's LDS, if it has just one allocation
        self._groups: list[Waves] = []
        self._barriers: dict[Waves, Instruction] = {}

    def run(self, code: Code, arguments: Slots) -> Value:
        first = Waves(self)
        first.call(code, arguments, None, 0, None)
        self._groups = [first]
        while self._groups:
            for waves in self._groups:  # which grows as waves are split off
                if waves.state == "polling":
                    waves.state = "running"
                waves.run()
            self._groups = [waves for waves in self._groups if waves.state != "ended"]
            self._release()
        for allocation in self.allocations:
            self.machine.space.free(allocation)
        return first.result

    def barrier(self, waves: Waves, at: Instruction, after: Segment) -> None:
        """The hardware counts waves, whichever barrier instruction each is at."""
        waves.frames[-1].segment, waves.has_signalled = after, False
        if waves.mask is self.batch.mask:
            return self._pass(np.ones(ONE, bool), waves, at)
        here, everyone = self.batch.among(waves.mask), self.batch.everyone
        arrived = self.batch.spread(waves_of(here))[:, :, :1]
        absent = arrived & everyone & ~here & ~self.abandoned
        waves.fault("barrier", at, absent, "only some lanes of a wave reach a barrier", "does not reach it")
        if (arrived.all(axis=1) == arrived.any(axis=1)).all():
            return self._pass(arrived[:, :1], waves, at)
        self._set_aside(waves, arrived)
        waves.state, self._barriers[waves] = "at a barrier", at

    def _set_aside(self, waves: Waves, staying: Array) -> None:
        """Splits off all other waves of the group."""
        if both(waves.members, ~staying).any():
            self._groups.append(waves.split_off(~staying))

    def _pass(self, blocks: Array, waves: Waves, at: Instruction) -> None:
        epochs = self.batch.epochs + blocks
        self.batch.epochs = epochs[:1] if (epochs == epochs[0]).all() else epochs
        if epochs.max() >= MAX_EPOCHS:
            raise waves.refusal(
                at, f"a block has passed {MAX_EPOCHS - 1:,} barriers, which is the limit; does it ever end?"
            )
        self.waits.pass_barrier()

    def _release(self) -> None:
        """Lets go the blocks in which every wave is at a barrier or has ended."""
        busy, held = _NOBODY, _NOBODY
        for waves in self._groups:
            if waves.state == "at a barrier":
                held = held | waves_of(waves.members)
            else:
                busy = busy | waves_of(waves.members)
        held = self.batch.spread(held)[:, :, :1]
        ready = any_along(held, 1) & ~any_along(busy, 1)
        released = [w for w in self._groups if w.state == "at a barrier" and both(w.members, ready).any()]
        for waves in released:
            at, own = self._barriers.pop(waves), any_along(both(waves.members, ready), (1, 2))
            ended = own & ~held & ~self.abandoned
            waves.fault(
                "barrier", at, ended, "some waves of a block never reach a barrier", "ends without it"
            )
            if both(waves.members, ~ready).any():
                self._groups.append(waiting := waves.split_off(~ready))
                self._barriers[waiting] = at
            waves.state = "running"
        if released:
            self._pass(ready, released[-1], at)

    def let_others_run(self, waves: Waves) -> None:
        """A loop that polls memory may be waiting for another wave."""
        if not waves.is_host:
            self._set_aside(waves, waves_of(waves.mask))
            waves.state = "polling"

    def fence(self, waves: Waves, at: Instruction) -> None:
        if at.flags & {"release", "acq_rel", "seq_cst"} and not at.flags & {"wavefront", "singlethread"}:
            self.waits.wait("memory", 0, waves.mask)
            self.waits.wait("lds", 0, waves.mask)
            if self.races:
                self.races.fence(self.batch, self.batch.among(waves.mask), at.flags)

    def watch_loop(self, waves: Waves, at: Instruction, began: int, rounds: int) -> None:
        if rounds >= _FEWEST_ROUNDS and self.machine.work - began > self._allowed:
            raise self._giving_up(waves, at, f"is still in this loop after {rounds:,} rounds")

    def watch_recursion(self, waves: Waves, at: Instruction) -> None:
        innermost = {frame.code: frame for frame in waves.frames}
        outermost = next((frame for frame in waves.frames if innermost[frame.code] is not frame), None)
        if self._recursion and any(frame is self._recursion[0] for frame in waves.frames):
            if self.machine.work - self._recursion[1] > self._allowed:
                raise self._giving_up(waves, at, "is still in this recursion")
        elif outermost:
            self._recursion = outermost, self.machine.work

    def _giving_up(self, waves: Waves, at: Instruction, does: str) -> LayoutError:
        refusal = waves.refusal(
            at,
            f"{self.batch.name(self.batch.among(waves.mask))} {does}, so it may never end; "
            "if it does end, raise the limit with --patience, or patience= in Python",
        )
        fault = next(iter(self.machine.log.faults.values()), None)
        cause = ["The cause may be this earlier fault.", *str(fault).splitlines()] if fault else []
        return LayoutError(*refusal.args, *cause)
