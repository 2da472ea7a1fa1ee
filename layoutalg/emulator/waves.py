"""Waves that run in step: their call stack, and which of their threads are where.

All waves of a batch start as one `Waves`. Threads that branch apart wait on their edges until it is their
turn. Waves that cannot go on without the others, at a barrier or in a polling loop, are split off.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np

from layoutalg.emulator import unset
from layoutalg.emulator.addresses import AddressSpace
from layoutalg.emulator.batch import Batch, Mask, Site, both, first_value
from layoutalg.emulator.code import Code, Edge, Linker, Segment, Slots
from layoutalg.emulator.faults import Fault, FaultLog, Kind, Places
from layoutalg.emulator.observer import Observer
from layoutalg.emulator.races import RaceFinder
from layoutalg.emulator.regions import Region
from layoutalg.emulator.unset import Unset, Value
from layoutalg.emulator.variables import Variable
from layoutalg.emulator.waits import Waits
from layoutalg.emulator.work import step_work
from layoutalg.errors import LayoutError
from layoutalg.llvm.flow import Loop
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.values import Array, Bits
from layoutalg.targets.gpus import Target

MAX_CALL_DEPTH = 1000
_ROUNDS_BETWEEN_CHECKS, _CALLS_BETWEEN_CHECKS = 8, 256
_SEGMENTS_BETWEEN_WEIGHINGS = 61  # a prime, so that each segment of a loop has its turn


class Environment(Protocol):
    """What running code may ask of the whole run. `machine.py` answers."""

    target: Target
    space: AddressSpace
    device: Linker
    finds_faults: bool
    runs_all_blocks: bool
    log: FaultLog
    sites: list[Site]
    observer: Observer | None
    externals: set[Variable]
    registered: dict[int, str]
    work: int
    segments_run: int

    @property
    def allowed_work(self) -> float: ...
    @property
    def launches(self) -> Sequence[object]: ...
    def launch(self, waves: Waves, at: Instruction, *request: Value) -> None: ...
    def site_finder(self, linker: Linker, outer: Places) -> Callable[..., Site]: ...
    def refusal(self, site: Site, reason: str, kind: type[LayoutError] = ...) -> LayoutError: ...
    def unsupported(self, waves: Waves, at: Instruction, what: str) -> LayoutError: ...


class Scheduler(Protocol):
    """What waves may ask of the blocks that they belong to. `blocks.py` answers."""

    machine: Environment
    batch: Batch
    site: Callable[..., Site]
    races: RaceFinder | None
    waits: Waits
    allocations: list[Variable | Region]
    abandoned: Array
    m0: Value
    only_lds: int | None

    def barrier(self, waves: Waves, at: Instruction, after: Segment) -> None: ...
    def fence(self, waves: Waves, at: Instruction) -> None: ...
    def let_others_run(self, waves: Waves) -> None: ...
    def watch_loop(self, waves: Waves, at: Instruction, began: int, rounds: int) -> None: ...
    def watch_recursion(self, waves: Waves, at: Instruction) -> None: ...


@dataclass(slots=True)
class Frame:
    code: Code
    slots: Slots
    mask: Mask  # the threads that were called
    call: Instruction | None
    result_slot: int  # in the caller
    segment: Segment  # the next to run
    waiting: dict[tuple[int, int], tuple[Edge, Mask, Slots]] = field(default_factory=dict)
    variables: list[Variable] = field(default_factory=list)
    loops: dict[Loop, tuple[int, int]] = field(default_factory=dict)  # when each began, and its rounds
    result: Value = None


class Waves:
    def __init__(self, blocks: Scheduler) -> None:
        self.blocks, self.machine, self.batch = blocks, blocks.machine, blocks.batch
        self.races, self.waits, self.held = blocks.races, blocks.waits, blocks.machine.space.held
        self.is_host, self.finds_faults = self.batch.grid.target is None, self.machine.finds_faults
        self.frames: list[Frame] = []
        self.mask = self.members = self.batch.mask
        self.state: Literal["running", "polling", "at a barrier", "ended"] = "running"
        self.calls = 0
        self.has_polled = False
        self.has_signalled = False  # the first half of a barrier of gfx12
        self.result: Value = None

    def run(self) -> None:
        frames, machine = self.frames, self.machine
        while self.state == "running":
            frame = frames[-1]
            segment, slots = frame.segment, frame.slots
            try:
                for step in segment.steps:
                    step(self, slots)
            except Unsupported as error:
                at = segment.instructions[segment.steps.index(step)]
                raise machine.unsupported(self, at, str(error)) from None
            machine.segments_run += 1
            if machine.segments_run % _SEGMENTS_BETWEEN_WEIGHINGS == 0:
                machine.work += _SEGMENTS_BETWEEN_WEIGHINGS * sum(
                    step_work(slots[each]) for each in segment.results
                )

    def call(
        self, code: Code, arguments: Slots, at: Instruction | None, result: int, after: Segment | None
    ) -> None:
        if self.frames and at and after:
            self.frames[-1].segment = after
            if len(self.frames) >= MAX_CALL_DEPTH:
                raise self.refusal(at, f"calls are nested past the limit of {MAX_CALL_DEPTH}")
            self.calls += 1
            if self.calls % _CALLS_BETWEEN_CHECKS == 0:
                self.blocks.watch_recursion(self, at)
        parameters, slots = code.function.parameters, code.slots.copy()
        if len(arguments) < len(parameters):
            raise Unsupported(f"a call of {code.function.name[1:]} with too few arguments")
        slots[: len(parameters)] = arguments[: len(parameters)]
        self.frames.append(Frame(code, slots, self.mask, at, result, code.entry))

    def allocate(self, name: str, size: int, padding: Sequence[int] = ()) -> int:
        frame = self.frames[-1]
        variable = self.machine.space.variable(name, size, self.mask, self.is_host)
        if padding and size:
            variable.padding = padding
            variable.forget(self.mask)
        frame.variables.append(variable)
        return variable.base

    def leave(self, value: Value) -> None:
        frame = self.frames[-1]
        if frame.result is not None and self.mask is not None:
            value = unset.merged(self.mask, value, frame.result, frame.code.function.result)
        frame.result = value
        self._resume()

    def jump(self, edge: Edge) -> None:
        frame = self.frames[-1]
        if frame.waiting or edge.kept:
            self._queue(frame, edge, self.mask)
            self._resume()
        else:
            slots = frame.slots
            self._enter(frame, edge, [slots[source] for source in edge.sources])

    def diverge(self, taken: Sequence[tuple[Edge, Mask]]) -> None:
        if len(taken) == 1:
            return self.jump(taken[0][0])
        for edge, mask in taken:
            self._queue(self.frames[-1], edge, mask)
        self._resume()

    def _queue(self, frame: Frame, edge: Edge, mask: Mask) -> None:
        slots = frame.slots
        for source, slot, type in edge.kept:
            if slots[slot] is None or mask is frame.mask or mask is None:
                slots[slot] = slots[source]
            elif slots[source] is not None:
                slots[slot] = unset.merged(mask, slots[source], slots[slot], type)
        given = [slots[source] for source in edge.sources]
        if edge.turn in frame.waiting and mask is not None:
            _, others, theirs = frame.waiting[edge.turn]
            given = [unset.merged(mask, a, b, type) for a, b, (_, type) in zip(given, theirs, edge.phis)]
            mask = mask | others
            if mask.all() if frame.mask is None else (mask == frame.mask).all():
                mask = frame.mask
        frame.waiting[edge.turn] = edge, mask, given

    def _resume(self) -> None:
        """Go on with the threads whose turn it is, or else return."""
        while self.frames:
            frame = self.frames[-1]
            if frame.waiting:
                edge, self.mask, given = frame.waiting.pop(min(frame.waiting))
                return self._enter(frame, edge, given)
            self.frames.pop()
            for variable in frame.variables:
                self.machine.space.free(variable)
            self.mask, self.result = frame.mask, frame.result
            if self.frames and (self.mask is None or self.mask.any()):
                self.frames[-1].slots[frame.result_slot] = frame.result
                return
        self.state = "ended"

    def _enter(self, frame: Frame, edge: Edge, given: Slots) -> None:
        for (slot, _), value in zip(edge.phis, given):
            frame.slots[slot] = value
        frame.segment = edge.to
        if edge.loop is None:
            return
        fresh = self.machine.work, 0
        began, rounds = frame.loops.get(edge.loop, fresh) if edge.is_back else fresh

        rounds += 1
        frame.loops[edge.loop] = began, rounds

        if rounds % _ROUNDS_BETWEEN_CHECKS == 0:
            self.blocks.watch_loop(self, edge.branch, began, rounds)
            if self.has_polled:
                self.has_polled = False
                self.blocks.let_others_run(self)

    def abandon(self, at: Instruction, what: str) -> None:
        """The running threads have no defined way on."""
        if self.is_host:
            raise self.refusal(at, f"the host reaches {what}")
        self.fault("undefined", at, self.mask, what, "reaches it")
        self.blocks.abandoned = self.blocks.abandoned | self.batch.among(self.mask)
        self._restrict(~self.batch.among(self.mask))

    def split_off(self, threads: Array) -> Waves:
        """These threads go on by themselves from now on."""
        twin = copy.copy(self)
        for frame in self.frames:
            self.blocks.allocations += frame.variables  # both still need them
            frame.variables = []
        twin.frames = [copy.copy(frame) for frame in self.frames]
        for frame in twin.frames:
            frame.slots, frame.variables, frame.loops = frame.slots.copy(), [], frame.loops.copy()
        twin._restrict(threads)
        self._restrict(~threads)
        return twin

    def _restrict(self, threads: Array) -> None:
        narrowed: dict[int, tuple[Mask, Array]] = {}  # equal masks are told by being one object

        def narrow(mask: Mask) -> Array:
            return narrowed.setdefault(id(mask), (mask, both(mask, threads)))[1]

        for frame in self.frames:
            frame.mask = narrow(frame.mask)
            frame.waiting = {
                turn: (edge, narrow(mask), given)
                for turn, (edge, mask, given) in frame.waiting.items()
                if narrow(mask).any()
            }
        self.mask, self.members = narrow(self.mask), narrow(self.members)
        if not self.mask.any():
            self._resume()

    def site(self, at: Instruction) -> Site:
        return self.blocks.site((*[frame.call for frame in self.frames], at))

    def refusal(self, at: Instruction, reason: str) -> LayoutError:
        return self.machine.refusal(self.site(at), reason)

    def fault(
        self,
        kind: Kind,
        at: Instruction,
        threads: Mask,
        summary: str,
        does: str,
        key: object = None,
        overrun: str | None = None,
    ) -> None:
        """`key` tells the faults at one place apart, if their summaries are too fine for that."""
        threads = self.batch.among(threads)
        if self.finds_faults and threads.any():
            step = f"{self.batch.name(threads)} {does}", self.site(at).places
            self.machine.log.add(
                (kind, step[1], key or summary),
                self.batch.count(threads),
                Fault(kind, summary, (step,), overrun=overrun),
            )

    def needed(self, value: Value, at: Instruction, use: str = "an address", mask: Mask = None) -> Bits:
        """The bits of a value that matters."""
        if type(value) is not Unset or type(value := unset.settled(value)) is not Unset:
            return value
        threads, origin = both(self.mask if mask is None else mask, unset.threads_of(value)), value.origin
        if origin.transfer:
            threads = threads & origin.transfer.threads
        if self.finds_faults and threads.any():
            steps = [("it arises", origin.site.places)] if origin.site else []
            steps.append((f"{self.batch.name(threads)} uses it", self.site(at).places))
            fault = Fault(origin.kind, f"{use} depends on {origin.what}", tuple(steps))
            self.machine.log.add(
                (origin.kind, *(places for _, places in steps)), self.batch.count(threads), fault
            )
        return value.bits

    def loaded(self, value: Value, at: Instruction) -> Value:
        """A value that is about to be read from its register, where no load may be under way."""
        return self.needed(value, at, "a result") if type(value) is Unset and value.origin.transfer else value

    def uniform(self, value: Value, at: Instruction, use: str) -> int:
        bits = self.needed(value, at, use)
        first = first_value(bits, self.mask)
        if both(self.mask, np.array(bits != first, ndmin=4)).any():
            raise Unsupported(f"{use} that differs between threads")
        return first
