"""One launch of a kernel: its limits, its arguments and LDS, and its blocks a batch at a time."""

from __future__ import annotations

import copy
import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from layoutalg.emulator import addresses, memory, runtime, variables
from layoutalg.emulator.batch import Batch, Grid, Lengths
from layoutalg.emulator.blocks import Blocks
from layoutalg.emulator.handlers import LONG, WORD
from layoutalg.emulator.history import MAX_BLOCKS
from layoutalg.emulator.linker import source_name
from layoutalg.emulator.ordering import OrderWasMissed
from layoutalg.emulator.races import RaceFinder, ReadsWereMissed, Writers
from layoutalg.emulator.regions import Region
from layoutalg.emulator.unset import Value
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import syntax
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.progress import progress

MAX_THREADS = 2**28
BATCH_THREADS = 2**14
_DISCARDED = "a block may read what another block writes, since here it discards the value"


class Dispatched(NamedTuple):
    kernel: str
    grid: Lengths
    block: Lengths
    lds_bytes: int


class Dispatch:
    def __init__(
        self,
        host: Waves,
        at: Instruction,
        handle: int,
        grid: int,
        block: int,
        arguments: int,
        dynamic_lds: int,
    ) -> None:
        self._host, self._at, self._machine, self._arguments = host, at, host.machine, arguments
        device = self._machine.device
        self._name = self._machine.registered.get(handle, "")
        if not device.module.defines(self._name):
            raise Unsupported(
                f"a launch of {self._name[1:] or 'a kernel'} that is not compiled for {device.target.name}"
            )
        self._code = device.code(self._name)
        self._grid = Grid(self._lengths(grid), self._lengths(block), device.target)
        self._site = self._machine.site_finder(device, host.site(at).places)
        named = map(device.module.variable, sorted(device.module.reached_from(self._name)))
        self._lds = {
            device.lds_address(each): (
                source_name(each.name),
                dynamic_lds if each.initial is None else each.type.size,
                variables.padding(each.type),
            )
            for each in named
            if isinstance(each, syntax.Variable) and each.space == addresses.LDS_SPACE
        }
        self._lds_bytes = max(sum(size for _, size, _ in self._lds.values()), dynamic_lds)

    def _lengths(self, address: int) -> Lengths:
        x, y, z = (runtime.number(self._host, self._at, address + 4 * axis, WORD) for axis in range(3))
        return x, y, z

    def _refusal(self) -> str | None:
        blocks, threads, target = (
            math.prod(self._grid.blocks),
            math.prod(self._grid.threads),
            self._machine.target,
        )
        bounds = re.search(r'"amdgpu-flat-work-group-size"="\d+,(\d+)"', self._code.function.attributes)
        most = min(int(bounds[1]) if bounds else target.max_threads, target.max_threads)
        if not 1 <= threads <= most:
            return f"HIP refuses a block of {self._grid.threads} threads: this kernel takes from 1 to {most}"
        if self._lds_bytes > target.lds_bytes:
            return f"HIP refuses {self._lds_bytes:,} bytes of LDS: {target.name} has {target.lds_bytes:,}"
        if blocks >= 2**32 or (
            self._machine.runs_all_blocks and (blocks > MAX_BLOCKS or blocks * threads > MAX_THREADS)
        ):
            return (
                f"a grid of {self._grid.blocks} blocks of {threads} threads is over the limit of "
                f"{MAX_BLOCKS:,} blocks and {MAX_THREADS:,} threads; run smaller sizes"
            )
        return None

    def planned(self) -> Dispatched:
        """Without running it. The kernel has its symbol's name, which tells a template's instances apart."""
        return Dispatched(self._name, self._grid.blocks, self._grid.threads, self._lds_bytes)

    def run(self) -> Dispatched:
        machine, function = self._machine, self._code.function
        if reason := self._refusal():
            raise self._host.refusal(self._at, reason)
        if not math.prod(self._grid.blocks):
            machine.log.assume(
                "a launch with an empty grid does nothing; HIP would also return an error", "nothing"
            )
        name = machine.device.module.debug.node(function.location).get("name") if function.location else ""
        # Of a template's arguments, the first that is a name says most.
        name = (
            re.sub(r"<(?:[\d, ]*(?:\w+::)*([A-Z]\w*))?.*", lambda m: f"<{m[1]}>" * bool(m[1]), name)
            or self._name[1:]
        )
        self._run_checked(name)
        return Dispatched(name, self._grid.blocks, self._grid.threads, self._lds_bytes)

    def _run_checked(self, name: str) -> None:
        """It starts again whenever a run shows that more must be watched.

        CK loads padding and then discards it, though it may lie in another block's row. So a race between
        one block's read and another's store stands unless a last run, with such reads unset, has no fault.
        """
        machine, log, wave_size = self._machine, self._machine.log, self._machine.target.wave_size
        written: set[Region] = set()
        writers: Writers = {}
        keeps_order, standing, total = False, log.faults, log.total
        while True:
            races = (
                RaceFinder(machine.sites, log, wave_size, written, keeps_order, writers)
                if machine.finds_faults
                else None
            )
            faults = {key: copy.copy(fault) for key, fault in log.faults.items()}
            if machine.observer:
                machine.observer.begin(len(machine.launches))
            try:
                self._run_batches(name, races)
                if writers or not (races and races.contested):
                    break
                writers = {each: each.history.last_writers() for each in races.contested if each.history}
                standing = log.faults
            except ReadsWereMissed as missed:
                written.add(missed.region)
            except OrderWasMissed:
                keeps_order = True
            finally:
                for region in machine.space.regions():
                    region.history = None
            assert races
            log.faults = faults
            races.undo_writes()
        if writers and log.total > total:
            log.faults = standing
        elif writers:
            log.assume(_DISCARDED, "nothing")

    def _run_batches(self, name: str, races: RaceFinder | None) -> None:
        space, blocks = self._machine.space, math.prod(self._grid.blocks)
        step = max(BATCH_THREADS // Batch(self._grid).size, 1)
        firsts: Iterable[int] = range(0, blocks, step)
        if not self._machine.runs_all_blocks:
            step, firsts = 1, sorted({0, blocks - 1} if blocks else ())
        arguments = [self._argument(*each) for each in enumerate(self._code.function.parameters)]
        with progress(f"running {name}", blocks) as advance:
            for first in firsts:
                batch = Batch(self._grid, first, min(step, blocks - first))
                running = Blocks(self._machine, batch, self._site, races)
                running.only_lds = next(iter(self._lds)) if len(self._lds) == 1 else None
                for address, (variable, size, padding) in self._lds.items():
                    running.allocations.append(lds := space.lds(variable, address, size, len(batch.blocks)))
                    assert lds.shadow is not None
                    lds.shadow[:, [byte for byte in padding if byte < size]] = 0
                running.run(self._code, arguments)
                advance(len(batch.blocks))

    def _argument(self, place: int, parameter: syntax.Parameter) -> Value:
        source = runtime.number(self._host, self._at, self._arguments + 8 * place, LONG)
        if parameter.copied is None:
            return memory.load(self._host, self._at, source, parameter.type)
        own = self._machine.space.variable(
            "the kernel's argument", parameter.copied.size, None, is_hosts=False
        )
        self._host.frames[-1].variables.append(own)
        memory.copy(self._host, self._at, own.base, source, own.size)
        return own.base
