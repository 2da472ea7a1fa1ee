"""A host function that launches kernels, read from C++ and run on the CPU."""

from __future__ import annotations

import copy
import math
import numbers
import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from layoutalg.checks.compiled.subject import Host, Lifted, Plan
from layoutalg.cpp import signature
from layoutalg.cpp.compiler import driver
from layoutalg.cpp.compiler.driver import Build
from layoutalg.cpp.lifter.kernel import accepted, lift, overflowing
from layoutalg.cpp.lifter.kernel.source import Source
from layoutalg.cpp.signature import Parameter
from layoutalg.emulator.dispatch import Dispatched
from layoutalg.emulator.faults import Fault, Reach
from layoutalg.emulator.machine import Machine
from layoutalg.emulator.observer import Observer
from layoutalg.emulator.runtime import Thrown
from layoutalg.emulator.unset import Unset
from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import Sized, read_assumption
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import Condition, equal
from layoutalg.expr.terms import Expr, Substitution, Symbol, as_expr
from layoutalg.files import shown_path
from layoutalg.llvm.module import Module
from layoutalg.notebook import Pictured
from layoutalg.place import Place
from layoutalg.program.reference import Reference
from layoutalg.targets.gpus import get_target
from layoutalg.text import counted, printable

# Plumbing that every access passes through: CK's core, and the standard library.
_PLUMBING = re.compile(
    r"/ck_tile/(core|host)/|/ck/(utility|host_utility|tensor_description)/|/c\+\+/|/libcxx/include/"
)
_LONGEST_COMPILED_AGAIN = 100_000  # characters of IR; longer kernels take many seconds unoptimised
_SYSTEM = "HIP is 6.4 and the device has 4 compute units, unless macros say otherwise"


@dataclass(frozen=True)
class Run:
    """What happened. `grid` and `block` are those of the last kernel, and None if none was launched."""

    faults: tuple[Fault, ...]
    supported: bool | None
    compiler: str
    target: str
    assumptions: tuple[str, ...]
    kernels: tuple[Dispatched, ...]
    found_faults: bool = field(repr=False)
    guesses: Mapping[str, Reach] = field(repr=False)  # the assumptions that no document backs

    @property
    def grid(self) -> tuple[int, int, int] | None:
        return self.kernels[-1].grid if self.kernels else None

    @property
    def block(self) -> tuple[int, int, int] | None:
        return self.kernels[-1].block if self.kernels else None

    @property
    def lds_bytes(self) -> int:
        return self.kernels[-1].lds_bytes if self.kernels else 0

    def summary(self) -> list[str]:
        lines = [f"compiled for {self.target} by {self.compiler}"]
        for kernel in dict.fromkeys(self.kernels):
            times = self.kernels.count(kernel)
            lines.append(
                f"launched {kernel.kernel}{f' {times} times' * (times > 1)}: "
                f"grid {kernel.grid}, block {kernel.block}, {counted(kernel.lds_bytes, 'byte')} of LDS"
            )
        lines += ["launched no kernel"] * (not self.kernels)
        if self.supported is not None:
            lines.append(f"the support check {'accepts' if self.supported else 'REJECTS'} these arguments")
        return [
            printable(line, 300) for line in (*lines, *(f"assuming that {each}" for each in self.assumptions))
        ]

    def __repr__(self) -> str:
        verdict = "no fault in this run" if self.found_faults else "faults were not looked for"
        return "\n".join([*self.summary(), *(map(str, self.faults) if self.faults else [verdict])])


class CompiledLaunch(Sized, Pictured):
    """Made by `cpp.read_launch`."""

    def __init__(
        self,
        build: Build,
        function: str,
        supported: str | None,
        reference: Callable[..., Any] | None,
        optimised: bool,
        named_compiler: str | None = None,
    ) -> None:
        self._check_name, self._named_compiler = supported, named_compiler
        self.name, self.target, self.assumptions, self._build = function, build.target, (), build
        self._optimised, source = optimised, os.path.abspath(build.source)
        texts = driver.compile_sides(
            build, [driver.HOST, driver.DEVICE if optimised else driver.UNOPTIMISED_DEVICE]
        )
        self._host, self._device = (
            Module(text, f"what {build.compiler} made of {shown_path(source)} for the {side}")
            for text, side in zip(texts, ("host", "device"))
        )
        self._function = self._find(function)
        self.parameters = signature.parameters(self._host, self._function, self.target)
        self._notes = [_SYSTEM]
        self._supported = None if supported is None else self._find_check(supported)
        self.reference = (
            None if reference is None else Reference(reference, [each.name for each in self.parameters])
        )
        self._values: dict[str, Any] = {
            each.name: Symbol.size(each.name, None).expr for each in self.parameters if each.kind == "integer"
        }

    def _find(self, name: str) -> str:
        source = os.path.abspath(self._build.source)
        if symbol := signature.find_function(self._host, name, source):
            return symbol
        raise signature.no_such_function(self._host, name, source, shown_path(source))

    def _find_check(self, name: str) -> str | None:
        """One of the default name may be absent, or belong to another function of the file."""
        is_default = name == "supported"
        if is_default and not signature.find_function(self._host, name, os.path.abspath(self._build.source)):
            return None
        check, launch = self._host.function(self._find(name)), self._host.function(self._function)
        if check.result.kind != "integer":
            raise LayoutError(f"the support check {name} must return bool")
        if [each.type for each in check.parameters] == [each.type for each in launch.parameters]:
            return check.name
        if not is_default or self.name == "launch":
            raise LayoutError(f"the support check {name} must have the same parameters as {self.name}")
        self._notes.append(f"{name} is not the support check of {self.name}, since their parameters differ")
        return None

    @property
    def place(self) -> Place:
        line = self._host.debug.lines(self._host.subprogram(self._function))[0]
        return Place(shown_path(line.file), line.line)

    @property
    def has_support_check(self) -> bool:
        return self._supported is not None

    @property
    def values(self) -> Mapping[str, Any]:
        """An expression for each integer parameter, and a number for each float one that has been given."""
        return self._values

    @property
    def buffers(self) -> list[Parameter]:
        return [each for each in self.parameters if each.kind == "buffer"]

    @property
    def numbers(self) -> list[Parameter]:
        return [each for each in self.parameters if each.kind in ("integer", "float")]

    def _own_symbols(self) -> frozenset[Symbol]:
        return frozenset().union(
            *(value.symbols for value in self._values.values() if isinstance(value, Expr))
        )

    def _rebuilt(self, replace: Substitution, assumptions: tuple[Condition, ...]) -> Self:
        twin = copy.copy(self)
        twin.assumptions = assumptions
        twin._values = {name: replace(v) if isinstance(v, Expr) else v for name, v in self._values.items()}
        return twin

    def assuming(self, *assumptions: Any) -> Self:
        """A symbol stands for the parameter of its name, so that a report's condition can be given back."""
        known = self.size_symbols
        facts = [read_assumption(each, known) for each in assumptions]
        own = {s: known[s.name].expr for fact in facts for s in fact.symbols if known.get(s.name, s) is not s}
        return super().assuming(*([fact.substitute(own) for fact in facts] if own else assumptions))

    def subs(self, sizes: Mapping[Any, Any]) -> Self:
        """The same launch with integer parameters filled in, or float ones."""
        known = {each.name: each for each in self.numbers}
        for name, value in sizes.items() if isinstance(sizes, Mapping) else ():
            if str(name) not in known and not any(str(name) == symbol.name for symbol in self._own_symbols()):
                raise LayoutError(
                    f"{self.name} has no size named {name}; its sizes are: {', '.join(known) or 'none'}"
                )
            if str(name) in known and (known[str(name)].kind == "float" or isinstance(value, numbers.Number)):
                known[str(name)].bits(value)
        if not isinstance(sizes, Mapping):
            return super().subs(sizes)
        plain = {str(n): v for n, v in sizes.items() if str(n) in known and known[str(n)].kind == "float"}
        rest = {n: int(v) if isinstance(v, bool) else v for n, v in sizes.items() if str(n) not in plain}
        if again := [name for name in map(str, rest) if name not in self.size_symbols]:
            raise LayoutError(
                f"{again[0]} has been given a value already; call subs on the launch before that"
            )
        twin = super().subs(rest)
        twin._values |= plain
        return twin

    def sizes(self) -> dict[str, Any]:
        """The value of every parameter that is a number."""
        values = {
            name: v.constant if isinstance(v, Expr) and not v.symbols else v
            for name, v in self._values.items()
        }
        if missing := [
            each.name for each in self.numbers if not isinstance(values.get(each.name), numbers.Real)
        ]:
            raise LayoutError(
                f"{self.name} needs a value for {', '.join(missing)}; "
                f'give each with .subs({{"{missing[0]}": ...}}), or --size {missing[0]}=...'
            )
        return values

    def run(self, /, *arrays: Any, find_faults: bool = True, patience: float = 1, **named: Any) -> Run:
        """Run on an array for each buffer, in order or by name. They are written in place.

        None is a null pointer. `patience` multiplies the work after which a loop is taken never to end.
        """
        names = [each.name for each in self.buffers]
        named = {
            name[:-1] if name not in names and name.endswith("_") else name: a for name, a in named.items()
        }
        if len(arrays) > len(names) or sorted([*names[: len(arrays)], *named]) != sorted(names):
            raise LayoutError(
                f"{self.name} needs one array for each of: {', '.join(names)}; got {len(arrays)} in order"
                + (f" and by name {', '.join(named)}" if named else "")
            )
        return self.observe(dict(zip(names, arrays)) | named, None, find_faults, patience)

    def observe(
        self, arrays: Mapping[str, Any], observer: Observer | None, find_faults: bool, patience: float
    ) -> Run:
        if not isinstance(patience, numbers.Real) or not 0 < patience <= math.inf:
            raise LayoutError(f"patience must be a positive number, not {patience!r}")
        sizes, target = self.sizes(), get_target(self.target)
        machine = Machine(self._host, self._device, target, _is_shown, bool(find_faults), observer, patience)
        arguments = []
        for each in self.parameters:
            if each.kind == "buffer" and arrays[each.name] is not None:
                each.check_array(arrays[each.name])
                arguments.append(machine.add_buffer(each.name, arrays[each.name]))
            else:
                arguments.append(each.bits(sizes[each.name]) if each.name in sizes else 0)
        supported = self._accepts(machine, arguments)
        machine.call(self._function, arguments)
        compiler = f"{self._build.compiler}{', unoptimised' * (not self._optimised)}"
        faults, assumptions = (
            tuple(machine.log.faults.values()),
            (*self._notes, *machine.log.assumptions),
        )
        guesses = {text: reach for text, reach in machine.log.assumptions.items() if reach != "nothing"}
        kernels = tuple(machine.launches)
        return Run(faults, supported, compiler, self.target, assumptions, kernels, bool(find_faults), guesses)

    def host(self) -> Host:
        """Mostly the host's code alone, on one machine, so that asking about many shapes is quick."""
        machine = Machine(self._host, self._device, get_target(self.target), _is_shown, False)
        machine.runs_kernels = False
        pointers = {each.name: machine.space.buffer(each.name, 16, None).base for each in self.buffers}

        def arguments(sizes: Mapping[str, Any], pointers: Mapping[str, int] = pointers) -> list[int]:
            return [
                each.bits(sizes[each.name]) if each.name in sizes else pointers.get(each.name, 0)
                for each in self.parameters
            ]

        def plan(sizes: Mapping[str, Any]) -> Plan:
            machine.launches.clear()
            machine.call(self._function, arguments(sizes))
            return tuple(machine.launches)

        def undefined(sizes: Mapping[str, Any]) -> list[Fault]:
            own = Machine(self._host, self._device, get_target(self.target), _is_shown, True)
            own.runs_all_blocks = False
            given = {each.name: own.add_buffer(each.name, np.zeros(16, "uint8")) for each in self.buffers}
            own.call(self._function, arguments(sizes, given))
            return [fault for fault in own.log.faults.values() if fault.kind == "undefined"]

        return Host(lambda sizes: self._accepts(machine, arguments(sizes)), plan, undefined)

    def command(self) -> str:
        """The `layoutalg run` that runs this launch, all of whose sizes are known."""
        build, check = self._build, self._supported and self._check_name
        words = ["layoutalg", "run", shown_path(build.source)]
        words += ["--launch", self.name] * (self.name != "launch")
        words += ["--supported", check] if check and check != "supported" else []
        words += [word for folder in build.include_dirs for word in ("-I", folder)]
        words += [word for name, text in build.macros.items() for word in ("-D", f"{name}={text}")]
        words += ["--target", self.target] * (self.target != "gfx942")
        words += ["--compiler", self._named_compiler] if self._named_compiler else []
        words += ["--unoptimised"] * (not self._optimised)
        if self.reference and os.path.isfile(file := self.reference.function.__code__.co_filename):
            words += ["--reference", f"{shown_path(file)}::{self.reference.function.__name__}"]
        sizes = [f"{name}={value}" for name, value in self.sizes().items()]
        return shlex.join([*words, *["--size"] * bool(sizes), *sizes])

    def _accepts(self, machine: Machine, arguments: Sequence[int]) -> bool | None:
        if self._supported is None:
            return None
        try:
            answer = machine.call(self._supported, arguments)
        except Thrown:
            return False
        if isinstance(answer, Unset):
            raise LayoutError(f"the support check's answer depends on {answer.origin.what}")
        return bool(answer)

    def unoptimised(self) -> Self | None:
        """None if it is so already, or if the kernel is so long that compiling it again takes a while."""
        if not self._optimised or self._device.length > _LONGEST_COMPILED_AGAIN:
            return None
        twin = copy.copy(self)
        (text,) = driver.compile_sides(self._build, [driver.UNOPTIMISED_DEVICE])
        twin._optimised, twin._device = False, Module(text, f"the unoptimised code of {self.name}")
        return twin

    def bare(self, sizes: Mapping[str, int]) -> Self:
        """At other sizes, with no reference and no assumption."""
        twin = copy.copy(self)
        twin.reference, twin.assumptions = None, ()
        twin._values = self._values | {name: as_expr(value) for name, value in sizes.items()}
        return twin

    def opened(self, names: Collection[str]) -> Self:
        """The same launch, with these known sizes as symbols that assumptions pin."""
        twin, symbols = copy.copy(self), {name: Symbol.size(name).expr for name in names}
        twin.assumptions += tuple(equal(symbol, self._values[name]) for name, symbol in symbols.items())
        twin._values = self._values | symbols
        return twin

    def lifted(self, facts: Sequence[Condition], budget: Budget) -> list[Lifted]:
        return lift(self._source(), facts, budget)

    def accepted(self, facts: Sequence[Condition], budget: Budget) -> Condition:
        return accepted(self._source(), facts, budget)

    def overflowing(self, facts: Sequence[Condition], budget: Budget) -> frozenset[Symbol]:
        return overflowing(self._source(), facts, budget)

    def _source(self) -> Source:
        return Source(
            *(self.name, self._build, self._host, self._device, self._optimised, self._function),
            *(self._supported, self.parameters, self._values, _is_shown, _SYSTEM),
        )

    def __repr__(self) -> str:
        shown = [
            f"{each.name}: {each.dtype or each.spelling}" if each.kind == "buffer" else each.name
            for each in self.parameters
        ]
        place = shown_path(self._build.source)
        return printable(
            f"Launch {self.name}({', '.join(shown)}) of {place}, for {self.target} by {self._build.compiler}",
            2000,
        )


def _is_shown(file: str) -> bool:
    return not file.startswith(str(driver.STAND_INS)) and not _PLUMBING.search(file)
