"""What checking needs of a launch that was read from C++. `cpp/launch.py` provides it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, runtime_checkable

from layoutalg.program import ir

if TYPE_CHECKING:
    from layoutalg.emulator.dispatch import Dispatched
    from layoutalg.emulator.faults import Fault, Reach
    from layoutalg.emulator.observer import Observer
    from layoutalg.expr.budget import Budget
    from layoutalg.expr.conditions import Condition
    from layoutalg.expr.terms import Symbol
    from layoutalg.place import Place
    from layoutalg.program.reference import Reference

Plan = tuple["Dispatched", ...]


class Parameter(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def spelling(self) -> str: ...
    @property
    def dtype(self) -> str | None: ...
    @property
    def is_const(self) -> bool: ...


class Run(Protocol):
    @property
    def faults(self) -> Sequence[Fault]: ...
    @property
    def supported(self) -> bool | None: ...
    @property
    def guesses(self) -> Mapping[str, Reach]: ...


class Host(NamedTuple):
    """Questions about the value of every parameter that is a number. They need no arrays."""

    accepts: Callable[[Mapping[str, Any]], bool | None]
    plan: Callable[[Mapping[str, Any]], Plan]
    undefined: Callable[[Mapping[str, Any]], Sequence[Fault]]  # in the host, or the first or the last block


class Lifted(NamedTuple):
    """One case of the branches on sizes."""

    condition: Condition
    program: ir.Program  # with no specification, and no size for an argument
    is_refused: bool  # the host throws or stops before any launch
    zero_tests: frozenset[tuple[Symbol, bool]]  # sizes that it tells from 0, and whether by == or !=


@runtime_checkable
class Compiled(Protocol):
    name: str
    target: str
    assumptions: tuple[Condition, ...]
    reference: Reference | None

    @property
    def place(self) -> Place: ...
    @property
    def has_support_check(self) -> bool: ...
    @property
    def buffers(self) -> Sequence[Parameter]: ...
    @property
    def numbers(self) -> Sequence[Parameter]: ...
    @property
    def values(self) -> Mapping[str, Any]: ...
    @property
    def size_symbols(self) -> dict[str, Symbol]: ...
    def assuming(self, *assumptions: Any) -> Self: ...
    def subs(self, sizes: Mapping[Any, Any]) -> Self: ...
    def sizes(self) -> dict[str, Any]: ...
    def host(self) -> Host: ...
    def unoptimised(self) -> Self | None: ...
    def bare(self, sizes: Mapping[str, int]) -> Self: ...
    def opened(self, names: Collection[str]) -> Self: ...
    def lifted(self, facts: Sequence[Condition], budget: Budget) -> list[Lifted]: ...
    def accepted(self, facts: Sequence[Condition], budget: Budget) -> Condition: ...
    def overflowing(self, facts: Sequence[Condition], budget: Budget) -> frozenset[Symbol]: ...
    def command(self) -> str: ...
    def observe(
        self, arrays: Mapping[str, Any], observer: Observer | None, find_faults: bool, patience: float
    ) -> Run: ...


def declared_buffers(launch: Compiled) -> list[ir.Buffer]:
    """With no sizes yet. One whose elements have no known type is bytes."""
    return [ir.Buffer(each.name, each.dtype or "uint8", False, None) for each in launch.buffers]
