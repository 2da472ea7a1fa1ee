"""One side of a compiled file in one run: the addresses of its globals, its constants, and its code."""

from __future__ import annotations

import re

import numpy as np

from layoutalg.emulator import addresses, builtins, runtime, steps, unset
from layoutalg.emulator.code import Code
from layoutalg.emulator.handlers import Handler
from layoutalg.emulator.translation import Translation
from layoutalg.emulator.unset import Value, moved
from layoutalg.emulator.variables import Variable
from layoutalg.emulator.waves import Environment
from layoutalg.llvm import syntax, values
from layoutalg.llvm.intrinsics import stem
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Instruction, Operand, Unsupported

DYNAMIC_LDS = "the dynamic LDS"


def source_name(symbol: str) -> str:
    """The last identifier of a mangled variable.

    >>> source_name("@_ZZ9transposePKfPfiiE4tile"), source_name("@_ZZ1fvE2a4_0"), source_name("@_ZN2ns4smemE")
    ('tile', 'a4', 'smem')
    """
    name = symbol[1:].strip('"')
    if name.startswith("__const."):  # what a local array starts as
        return name.split(".")[2] if name.count(".") > 1 else name
    for found in re.finditer(r"(?<!\d)(\d+)(?=([A-Za-z_]\w*))", name) if name.startswith("_Z") else ():
        identifier, rest = found[2][: int(found[1])], name[found.end() + int(found[1]) :]
        if len(identifier) == int(found[1]) and re.fullmatch(r"E?(_\d+)?(\..*)?", rest):
            return identifier
    return name[-60:]


class ModuleLinker:
    def __init__(self, machine: Environment, module: Module, is_host: bool) -> None:
        self.machine, self.module, self.is_host, self.target = machine, module, is_host, machine.target
        self.function_at: dict[int, str] = {}
        self._addresses: dict[str, int] = {}
        self._lds: dict[str, int] = {}
        self._code: dict[str, Code] = {}

    def code(self, name: str) -> Code:
        if name not in self._code:
            self._code[name] = Translation(self, self.module.function(name)).code()
        return self._code[name]

    def resolved(self, name: str) -> str:
        """What an alias stands for."""
        aliased = None if self.module.defines(name) else self.module.variable(name)
        return aliased.name if isinstance(aliased, syntax.Address) else name

    def external(self, name: str, at: Instruction, is_used: bool) -> Handler:
        handler = runtime.handler(self, name[1:], at) if self.is_host else None
        if handler := handler or builtins.handler(self, stem(name), at, is_used):
            return handler
        if name.startswith("@llvm."):
            raise Unsupported(f"the intrinsic {name[1:]}")
        raise Unsupported(f"a call of {name[1:]}, whose body is not in this file")

    def constant(self, operand: Operand) -> Value:
        match operand:
            case syntax.Number(type, bits):
                return values.filled(type, bits)
            case syntax.Undefined(type):
                if not type.size:
                    return () if type.is_aggregate else 0
                return (
                    unset.wholly(type, unset.UNDEFINED)
                    if self.machine.finds_faults
                    else values.filled(type, 0)
                )
            case syntax.Text(_, data):
                return tuple(data)
            case syntax.Address(type, name):
                return self.address(name) % 2**type.bits
            case syntax.Expression(_, instruction):
                given = [unset.bits_of(self.constant(each)) for each in instruction.operands]
                return steps.operation(instruction)(*given)
            case syntax.Aggregate(type, items):
                members = tuple(map(self.constant, items))
                if type.is_aggregate:
                    return members
                return moved(lambda *each: values.joined([values.as_array(e, type) for e in each]), *members)
        raise AssertionError(operand)

    def lds_address(self, variable: syntax.Variable) -> int:
        """All arrays of unstated length are the one dynamic allocation."""
        key = DYNAMIC_LDS if variable.initial is None else variable.name
        return addresses.lds_address(self._lds.setdefault(key, len(self._lds)))

    def address(self, name: str) -> int:
        name = self.resolved(name)
        if name not in self._addresses:
            self._allocate(name)
        return self._addresses[name]

    def _allocate(self, name: str) -> None:
        declared, space = self.module.variable(name), self.machine.space
        if not isinstance(declared, syntax.Variable):
            self._addresses[name] = space.variable(f"the function {name[1:60]}", 0, None, self.is_host).base
            self.function_at[self._addresses[name]] = name
        elif declared.space == addresses.LDS_SPACE:
            self._addresses[name] = self.lds_address(declared)
        elif name.startswith("@__hip_gpubin_handle"):  # some clangs leave it for the linker to define
            self._addresses[name] = (handle := space.variable(name[1:], 8, None, self.is_host)).base
            self._initialise(handle, 0, syntax.Number(declared.type, 0))
        elif name == "@__libc_single_threaded":  # which libstdc++'s shared_ptr asks
            self._addresses[name] = (flag := space.variable(name[1:], 1, None, self.is_host)).base
            self._initialise(flag, 0, syntax.Number(declared.type, 1))
        elif declared.initial is None:
            self.machine.externals.add(external := space.variable(source_name(name), 0, None, self.is_host))
            self._addresses[name] = external.base
        elif self.is_host or declared.is_constant:
            variable = space.variable(source_name(name), declared.type.size, None, self.is_host)
            self._addresses[name], variable.is_constant = variable.base, declared.is_constant
            self._initialise(variable, 0, declared.initial)
        else:
            data = np.zeros(declared.type.size, np.uint8)
            self._addresses[name] = space.buffer(source_name(name), len(data), data).base
            if declared.initial != syntax.Number(declared.type, 0):
                self._initialise(staged := Variable(name, 0, len(data), None, False), 0, declared.initial)
                data[:] = unset.bits_of(staged.read(0, len(data))).ravel()

    def _initialise(self, variable: Variable, offset: int, operand: Operand) -> None:
        type = operand.type
        if not type.size or isinstance(operand, syntax.Undefined):
            return
        if not type.is_aggregate:
            variable.store(offset, self.constant(operand), type, None)
        else:
            data = operand.data if isinstance(operand, syntax.Text) else bytes(type.size)
            variable.write(offset, values.byte_array(data), None)
            for index, item in enumerate(operand.items if isinstance(operand, syntax.Aggregate) else ()):
                self._initialise(variable, offset + type.field(index)[1], item)
