"""A traced kernel: a short list of accesses, each a map from (block, thread, loop counters, y) to memory.

The interpreter, the trace and the verifier all read this and nothing else, so what is proved is what runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar

from layoutalg.expr.conditions import Condition
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Expr, Symbol
from layoutalg.layout.adaptor import Walk
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.dialect import DEFAULT_DIALECT, DEFAULT_TARGET, require_dialect
from layoutalg.layout.distribution import TileDistribution
from layoutalg.place import Place
from layoutalg.program.dtypes import does_nothing, implements

BLOCK = tuple(Symbol.index(f"block.{axis}") for axis in "xyz")
THREAD = Symbol.index("thread")
AddressSpace = Literal["generic", "global", "lds"]


def y_symbols(count: int) -> tuple[Symbol, ...]:
    """The Y index of an element in its thread's tile."""
    return tuple(Symbol.index(f"y{place}") for place in range(count))


@dataclass(frozen=True)
class Buffer:
    """A kernel argument, or an LDS allocation. Different buffers never overlap."""

    name: str  # unique in a program
    dtype: str  # a key of the table in dtypes.py
    is_lds: bool
    size: Size | None  # in elements; None for an argument whose size was not declared


@dataclass(frozen=True, eq=False)
class Loaded:
    """The element that a load left at `ys`, given in the Y symbols of whoever uses this value."""

    load: Access
    ys: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Constant:
    value: int | float
    dtype: str


@dataclass(frozen=True, eq=False)
class Converted:
    operand: Value
    dtype: str


@dataclass(frozen=True, eq=False)
class Applied:
    """A user's elementwise function, which takes and returns NumPy arrays."""

    function: Callable[..., Any]
    operands: tuple[Value, ...]


Value = Loaded | Constant | Converted | Applied
Result = TypeVar("Result")


def fold(value: Value, combine: Callable[[Value, list[Result]], Result]) -> Result:
    """Call `combine` once on each value under this one, with the results of its operands."""
    results: dict[Value, Result] = {}
    pending = [value]
    while pending:  # no recursion: an unrolled sum nests as deep as it has rounds
        top = pending[-1]
        operands = (top.operand,) if isinstance(top, Converted) else getattr(top, "operands", ())
        if missing := [operand for operand in operands if operand not in results]:
            pending += missing
        elif pending.pop() not in results:
            results[top] = combine(top, [results[operand] for operand in operands])
    return results[value]


@dataclass(frozen=True, eq=False)
class Access:
    """One `load_tile`, `store_tile` or `update_tile`.

    Each thread for which `guard` holds visits the starts of `curve`. At a start y it moves `width`
    consecutive elements from `pointer + offset(index(y))`, to or from y, y + 1, ... along `vector_dim`.
    Only the start is tested against the pads. In a global view, an offset below 0 drops the vector, and
    each element at or past the descriptor's element space size is dropped. A masked or dropped load gives
    0. What the curve or the guard leaves out of a load is undefined (the interpreter leaves 0 there).
    """

    op: Literal["load", "store", "update"]
    buffer: Buffer
    space: AddressSpace
    pointer: Expr  # where the view's pointer is in the buffer
    descriptor: TensorDescriptor
    origin: tuple[Expr, ...]
    window_lengths: tuple[int, ...]
    distribution: TileDistribution
    partition: tuple[Expr, ...]  # the P index
    curve: SpaceFillingCurve  # over the Y lengths
    vector_dim: int
    guard: Condition
    value: Value | None  # what is stored, already converted to the buffer's type; None for a load
    place: Place
    old_ck: bool = False  # the vector was given explicitly, as in old CK's transfers
    dialect: str = DEFAULT_DIALECT
    target: str = field(default=DEFAULT_TARGET, kw_only=True)

    def __post_init__(self) -> None:
        require_dialect(self.dialect)  # a certificate could name one in which every store has an effect

    @property
    def implemented(self) -> bool:
        """Whether CK has an instruction for this vector. Only global views go through its table of them."""
        return self.space != "global" or implements(
            self.buffer.dtype, self.op, self.width, self.old_ck, self.dialect, self.target
        )

    @property
    def does_nothing(self) -> bool:
        """Whether it compiles without an instruction: a store writes nothing, and a load is undefined."""
        return self.space == "global" and does_nothing(
            self.buffer.dtype, self.op, self.width, self.old_ck, self.dialect
        )

    @property
    def width(self) -> int:
        return self.curve.scalars_per_access[self.vector_dim]

    @property
    def ys(self) -> tuple[Symbol, ...]:
        return y_symbols(len(self.curve.lengths))

    @cached_property
    def index(self) -> tuple[Expr, ...]:
        """The descriptor's top index, in block, thread, loop counter and Y symbols."""
        xs = self.distribution.adaptor.walk((*self.partition, *(y.expr for y in self.ys))).bottom
        return tuple(start + x for start, x in zip(self.origin, xs))

    @cached_property
    def walk(self) -> Walk:
        return self.descriptor.walk(self.index)


@dataclass(frozen=True, eq=False)
class Barrier:
    guard: Condition
    place: Place


@dataclass(frozen=True, eq=False)
class Loop:
    """Runs `body` with `counter` at 0, 1, ... below `count`. No tile passes from one round to the next."""

    counter: Symbol  # an index symbol, unique in a program
    count: Size  # of sizes alone, so every thread makes the same rounds; 0 or less means none
    body: tuple[Statement, ...]
    place: Place


Statement = Access | Barrier | Loop


@dataclass(frozen=True, eq=False)
class Expectation:
    """A traced specification.

    For every index below `lengths`, `destination[write]` ends as `function(source[read])` where `where`
    holds, and as `function(0)` elsewhere. With no function the element is copied.
    """

    indices: tuple[Symbol, ...]  # index symbols, unique in a program
    lengths: tuple[Size, ...]
    destination: Buffer
    write: Expr
    source: Buffer
    read: Expr
    where: Condition
    function: Callable[..., Any] | None
    requires: tuple[tuple[Condition, str], ...]  # what the arguments must satisfy, each with its wording


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    grid: tuple[Size, Size, Size]
    block: int
    wave_size: int
    buffers: tuple[Buffer, ...]  # the arguments in order, then the LDS allocations
    body: tuple[Statement, ...]
    expectations: tuple[Expectation, ...]
    assumptions: tuple[Condition, ...]
    host_check: Condition | None  # when CK's host-side check accepts the arguments, if there is one

    def accesses(self) -> list[Access]:
        return [statement for statement, _ in self.statements() if isinstance(statement, Access)]

    def statements(self) -> Iterator[tuple[Access | Barrier, tuple[Loop, ...]]]:
        """Every access and barrier in source order, each with the loops around it, outermost first."""
        return _flatten(self.body, ())


def _flatten(
    body: tuple[Statement, ...], loops: tuple[Loop, ...]
) -> Iterator[tuple[Access | Barrier, tuple[Loop, ...]]]:
    for statement in body:
        if isinstance(statement, Loop):
            yield from _flatten(statement.body, (*loops, statement))
        else:
            yield statement, loops
