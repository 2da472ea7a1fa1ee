"""A host and a GPU, for one run of a compiled file."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from layoutalg.emulator import runtime
from layoutalg.emulator.addresses import AddressSpace
from layoutalg.emulator.batch import HOST, Batch, Site
from layoutalg.emulator.blocks import Blocks
from layoutalg.emulator.code import Linker
from layoutalg.emulator.dispatch import Dispatch, Dispatched
from layoutalg.emulator.faults import FaultLog, Places, described
from layoutalg.emulator.linker import ModuleLinker
from layoutalg.emulator.observer import Observer
from layoutalg.emulator.unset import Value
from layoutalg.emulator.variables import Variable
from layoutalg.emulator.waves import Waves
from layoutalg.emulator.work import BASE_WORK, LAUNCH_WORK
from layoutalg.errors import LayoutError
from layoutalg.llvm import syntax
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.values import Array
from layoutalg.targets.gpus import Target
from layoutalg.text import printable


class Machine:
    def __init__(
        self,
        host: Module,
        device: Module,
        target: Target,
        is_shown: Callable[[str], bool] = lambda file: True,
        finds_faults: bool = True,
        observer: Observer | None = None,
        patience: float = 1,
    ) -> None:
        self.target, self.finds_faults = target, finds_faults
        self.observer, self._patience = observer, patience
        self.space, self.log = AddressSpace(), FaultLog(is_shown)
        self.host: Linker = ModuleLinker(self, host, is_host=True)
        self.device: Linker = ModuleLinker(self, device, is_host=False)
        self.externals: set[Variable] = set()
        # The device's name for the host's handle of a kernel or a variable.
        self.registered: dict[int, str] = {}
        self.launches: list[Dispatched] = []
        self.sites = [Site(0, ())]
        self._site_of: dict[Places, Site] = {}
        self._host_site = self.site_finder(self.host, ())
        self._is_started = False
        self.work = self.segments_run = 0
        self.runs_kernels = True  # else it only lists them
        self.runs_all_blocks = True  # else the first and the last of each grid

    @property
    def allowed_work(self) -> float:
        size = sum(each.size for each in self.space.regions())
        return self._patience * (BASE_WORK + size)

    def add_buffer(self, name: str, array: Array) -> int:
        """The address of a caller's contiguous array, which is written in place."""
        data = array.reshape(-1).view(np.uint8)
        others = [
            each for each in self.space.regions() if each.is_output and np.may_share_memory(each.data, data)
        ]
        for other in others:
            if (other.data.ctypes.data, other.size) == (data.ctypes.data, data.size):
                other.name += f" (which is also {name})"
                return other.base
        region = self.space.buffer(name, data.size, data)
        region.is_output, region.element_bytes = True, array.itemsize
        region.refusal = "" if array.flags.writeable else f"{name} is written, but its array is read-only"
        for other in others:
            other.refusal = region.refusal = (
                f"the arrays for {other.name} and {name} overlap, and one is written; "
                "give the very same array for both, or separate ones"
            )
        return region.base

    def call(self, function: str, arguments: Sequence[Value]) -> Value:
        """Runs a function of the host, and every kernel that it launches."""
        with np.errstate(all="ignore"):
            if not self._is_started:
                self._is_started = True
                for constructor in self._constructors():
                    self._run_on_host(constructor, [])
            return self._run_on_host(function, list(arguments))

    def _constructors(self) -> list[str]:
        listed = self.host.module.variable("@llvm.global_ctors")
        if not isinstance(listed, syntax.Variable) or not isinstance(listed.initial, syntax.Aggregate):
            return []
        found: list[tuple[int, int, str]] = []
        for entry in listed.initial.items:
            match entry:
                case syntax.Aggregate(_, (syntax.Number(_, priority), syntax.Address(_, name), *_)):
                    found.append((priority, len(found), name))
        return [name for *_, name in sorted(found)]

    def _run_on_host(self, function: str, arguments: list[Value]) -> Value:
        return Blocks(self, Batch(HOST), self._host_site).run(self.host.code(function), arguments)

    def launch(self, waves: Waves, at: Instruction, *request: Value) -> None:
        self.work += LAUNCH_WORK
        dispatch = Dispatch(waves, at, *request)
        self.launches.append(dispatch.run() if self.runs_kernels else dispatch.planned())

    def site_finder(self, linker: Linker, outer: Places) -> Callable[[tuple[Instruction | None, ...]], Site]:
        @functools.cache
        def site(calls: tuple[Instruction | None, ...]) -> Site:
            lines = [line for call in calls if call for line in linker.module.debug.lines(call.location)]
            places = tuple(dict.fromkeys((*outer, *self.log.places(lines))))
            if places not in self._site_of:
                self._site_of[places] = Site(len(self.sites), places)
                self.sites.append(self._site_of[places])
            return self._site_of[places]

        return site

    def refusal(self, site: Site, reason: str, kind: type[LayoutError] = LayoutError) -> LayoutError:
        lines = [reason, *(f"  {line}" for line in described(site.places))]
        return kind(*(printable(line, 1000) for line in lines))

    def unsupported(self, waves: Waves, at: Instruction, what: str) -> LayoutError:
        if waves.is_host and runtime.is_giving_up(waves, at):
            return runtime.thrown(waves, at, "")
        return waves.refusal(at, f"cannot emulate {what}")
