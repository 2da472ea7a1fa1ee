"""A function translated for running: segments of steps over numbered slots, and the edges between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from layoutalg.emulator.unset import Value
from layoutalg.llvm.flow import Loop
from layoutalg.llvm.module import Module
from layoutalg.llvm.syntax import Function, Instruction, Operand, Variable
from layoutalg.llvm.types import Type
from layoutalg.targets.gpus import Target

Slots = list[Any]
Step = Callable[[Any, Slots], None]  # of the `Waves` that run it


@dataclass(eq=False, slots=True)
class Segment:
    """Straight-line code. Its last step is a branch, a return, a call or a barrier, and says what is next."""

    steps: list[Step] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)  # one for each step
    results: list[int] = field(default_factory=list)  # likewise, the slot


@dataclass(eq=False, slots=True)
class Edge:
    """Threads wait on edges, and the lowest `turn` goes first, so that divergent threads meet again."""

    to: Segment
    turn: tuple[int, int]
    sources: Sequence[int]  # the values for the phis of `to`
    phis: Sequence[tuple[int, Type]]
    kept: Sequence[tuple[int, int, Type]]  # on leaving a loop: a value, and where it is kept for afterwards
    loop: Loop | None  # the one that `to` is the header of
    is_back: bool
    branch: Instruction


@dataclass(eq=False)
class Code:
    function: Function
    entry: Segment
    slots: Slots  # the parameters come first; constants are filled in
    block_of: dict[Instruction, str]


class Linker(Protocol):
    """What translating an instruction may ask about the rest of its module. `linker.py` answers."""

    module: Module
    is_host: bool
    target: Target
    function_at: dict[int, str]

    def code(self, name: str) -> Code: ...
    def resolved(self, name: str) -> str: ...
    def address(self, name: str) -> int: ...
    def lds_address(self, variable: Variable) -> int: ...
    def constant(self, operand: Operand) -> Value: ...
    def external(self, name: str, at: Instruction, is_used: bool) -> Callable[..., Value]: ...
