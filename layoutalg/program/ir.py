"""The grammar of a kernel program. `meaning.py` says what each part does, and `wellformed.py` what is legal.

    program   = grid, block, buffers, statement*, specification*, BlockMap*
    statement = Access | Barrier | Wait | Narrowing | Obligation | Assign | Shuffle | MatrixMultiply | Loop
    value     = Register | Constant | Integer | Converted | Applied | Computed | Selected
    formula   = Input | Reduced | Constant | Integer | Computed | Selected

Every thread of every block runs the statements in order. A value is one element of a thread's tile, written
in the Y symbols of the statement that uses it. Values never change: a loop lists those that it carries. An
`if` is a guard on each statement inside it, and a `Selected` for each value that it changes.

Certificates store the fields in their order, so a new one goes last and has a default.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from layoutalg.expr.conditions import Condition
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Expr, Symbol
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.dialect import DEFAULT_DIALECT, DEFAULT_TARGET, require_dialect
from layoutalg.layout.distribution import TileDistribution
from layoutalg.place import Place
from layoutalg.program.dtypes import bits_of, does_nothing, implements

BLOCK = tuple(Symbol.index(f"block.{axis}") for axis in "xyz")
THREAD = Symbol.index("thread")

AddressSpace = Literal["generic", "global", "lds"]
# `bits` reads a float32 as an int32, or the reverse. `if_less(a, b, x, y)` is x if a < b, and else y.
Operator = Literal[
    "add", "subtract", "multiply", "divide", "maximum", "minimum",
    "negative", "exp", "exp2", "sqrt", "bits",
    "if_equal", "if_less",
]  # fmt: skip
OPERAND_COUNTS = {
    "negative": 1,
    "exp": 1,
    "exp2": 1,
    "sqrt": 1,
    "bits": 1,
    "if_equal": 4,
    "if_less": 4,
}  # or 2


def y_symbols(count: int) -> tuple[Symbol, ...]:
    """The Y index of an element in its thread's tile."""
    return tuple(Symbol.index(f"y{place}") for place in range(count))


@dataclass(frozen=True)
class Buffer:
    """A kernel argument, or an LDS allocation. Buffers of different names never overlap."""

    name: str
    dtype: str  # a key of the table in dtypes.py
    is_lds: bool
    size: Size | None  # in elements; None for an argument whose size was not declared

    def as_type(self, dtype: str) -> Buffer:
        """The same bytes of LDS, as elements of another type."""
        if dtype == self.dtype or self.size is None:
            return self
        return Buffer(self.name, dtype, self.is_lds, self.size * bits_of(self.dtype) // bits_of(dtype))


@dataclass(frozen=True, eq=False)
class Register:
    """The element at `ys` of the tile that `source` last left in this thread."""

    source: Source
    ys: tuple[Expr, ...]

    @staticmethod
    def of(source: Source) -> Register:
        return Register(source, tuple(y.expr for y in y_symbols(len(source.lengths))))


@dataclass(frozen=True, eq=False)
class Constant:
    value: int | float
    dtype: str


@dataclass(frozen=True, eq=False)
class Integer:
    """An id, a counter or a size, as a number to compute with."""

    expr: Expr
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


@dataclass(frozen=True, eq=False)
class Computed:
    operator: Operator
    operands: tuple[Value, ...]
    dtype: str


@dataclass(frozen=True, eq=False)
class Selected:
    """The first operand where the condition holds, and the second elsewhere."""

    condition: Condition
    operands: tuple[Value, Value]


@dataclass(frozen=True, eq=False)
class Input:
    """In a formula: an element of an argument, as it was before the launch."""

    buffer: Buffer
    offset: Expr


@dataclass(frozen=True, eq=False)
class Reduced:
    """In a formula: the operand's sum, maximum or minimum over `index` from 0 to below `length`."""

    operator: Literal["add", "maximum", "minimum"]
    index: Symbol
    length: Expr
    operand: Value


Value = Register | Constant | Integer | Converted | Applied | Computed | Selected | Input | Reduced


@dataclass(frozen=True, eq=False)
class Access:
    """One `load_tile`, `store_tile` or `update_tile`: each thread's vectors, along `curve`."""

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
    is_async: bool = False  # half of an asynchronous copy: a load, then at once the store of it to LDS
    target: str = field(default=DEFAULT_TARGET, kw_only=True)
    # For the bank model, of a load that stands for part of a transposing read: the byte that its lane names.
    transposed_from: Expr | None = field(default=None, kw_only=True)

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
    def lengths(self) -> tuple[int, ...]:
        return tuple(self.curve.lengths)

    @property
    def ys(self) -> tuple[Symbol, ...]:
        return y_symbols(len(self.lengths))


@dataclass(frozen=True, eq=False)
class Barrier:
    guard: Condition
    place: Place
    is_bare: bool = False  # then a thread's ordinary stores to LDS may still be under way after it


@dataclass(frozen=True, eq=False)
class Wait:
    """Until at most `count` of the thread's asynchronous vectors are unfinished. They finish in order."""

    count: int
    guard: Condition
    place: Place


@dataclass(frozen=True, eq=False)
class Narrowing:
    """The kernel holds this integer in `bits` signed bits, so it must fit them."""

    value: Expr
    bits: int
    guard: Condition
    place: Place


@dataclass(frozen=True, eq=False)
class Obligation:
    """The program is what its source does only if this holds, so the theorem must show it."""

    condition: Condition
    words: str  # such as "a dividend is not negative"
    guard: Condition
    place: Place


@dataclass(frozen=True, eq=False)
class Assign:
    """Names a tile with these Y lengths."""

    lengths: tuple[int, ...]
    value: Value
    place: Place


@dataclass(frozen=True, eq=False)
class Shuffle:
    """Each thread gets the tile of lane `lane % wave size` of its own wave."""

    lengths: tuple[int, ...]
    value: Value
    lane: Expr
    place: Place


@dataclass(frozen=True, eq=False)
class MatrixMultiply:
    """Each wave computes `c + a b`, by one matrix instruction for each of `counts`, which are (m, n, k).

    Read row-major, a thread's registers are [m][k][slot] of `a`, [n][k][slot] of `b` and [m][n][slot] of `c`.
    Which element a slot of a lane is comes from AMD's tables, whatever distribution the kernel meant.
    """

    instruction: str
    counts: tuple[int, int, int]
    a: Assign
    b: Assign
    c: Assign
    place: Place

    @property
    def lengths(self) -> tuple[int, ...]:
        return self.c.lengths


@dataclass(frozen=True, eq=False)
class Carried:
    """A tile that starts as `initial`. Each round of its loop replaces it, and it outlives the loop."""

    lengths: tuple[int, ...]
    initial: Value


@dataclass(frozen=True, eq=False)
class Loop:
    """Runs `body` with `counter` at 0, 1, ... below `count`."""

    counter: Symbol
    count: Size  # of sizes alone, so every thread makes the same rounds; 0 or less means none
    body: tuple[Statement, ...]
    place: Place
    carried: tuple[tuple[Carried, Value], ...] = ()  # each with what it becomes at the end of a round


Source = Access | Assign | Shuffle | MatrixMultiply | Carried
Simple = Access | Barrier | Wait | Narrowing | Obligation | Assign | Shuffle | MatrixMultiply
Statement = Simple | Loop


@dataclass(frozen=True, eq=False)
class Expectation:
    """For every index below `lengths`, `destination[write]` ends as `function(source[read])`.

    Where `where` is false, 0 takes the source element's place. With no function the element is copied.
    """

    indices: tuple[Symbol, ...]
    lengths: tuple[Size, ...]
    destination: Buffer
    write: Expr
    source: Buffer
    read: Expr
    where: Condition
    function: Callable[..., Any] | None
    requires: tuple[tuple[Condition, str], ...]  # what the arguments must satisfy, each with its wording


@dataclass(frozen=True, eq=False)
class Definition:
    """For every index below `lengths`, `destination[write]` ends as the formula, in real arithmetic."""

    indices: tuple[Symbol, ...]
    lengths: tuple[Size, ...]
    destination: Buffer
    write: Expr
    formula: Value


@dataclass(frozen=True)
class EntryRange:
    """The caller's promise: the first `count` entries of an index table are from `low` to below `high`."""

    buffer: str
    count: Size
    low: Size
    high: Size

    def __str__(self) -> str:
        return f"{self.low} <= {self.buffer}[:{self.count}] < {self.high}"


@dataclass(frozen=True, eq=False)
class Tiling:
    """Where each access lies along the specification's axes. It is a hint, which a proof checks."""

    merged: tuple[int, ...]  # the indices that make one axis with the next
    coordinates: tuple[tuple[Expr | None, ...], ...]


@dataclass(frozen=True, eq=False)
class BlockMap:
    """Each block of `grid` acts as the block `ids` of the next grid: the next map's, or the program's.

    `ids` and `checks` are in the block ids of `grid`. The theorem shows that each block is acted as once.
    """

    grid: tuple[Size, Size, Size]
    ids: tuple[Expr, Expr, Expr]
    checks: tuple[Narrowing | Obligation, ...] = ()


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
    target: str = DEFAULT_TARGET
    definitions: tuple[Definition, ...] = ()
    entry_ranges: tuple[EntryRange, ...] = ()
    assumes_every_view: bool = True  # that it can be built, used or not; if false, that is to be proved
    origin: tuple[str, ...] = ()  # of compiled code: the compiler, the source's digest, and what is trusted
    tiling: Tiling | None = None
    block_maps: tuple[BlockMap, ...] = ()  # from the grid that is launched to `grid`
    doubts: tuple[str, ...] = field(default=(), kw_only=True)  # why this may not be what the source does

    @property
    def specifications(self) -> tuple[Expectation | Definition, ...]:
        return (*self.expectations, *self.definitions)

    @property
    def launched_grid(self) -> tuple[Size, Size, Size]:
        return self.block_maps[0].grid if self.block_maps else self.grid

    @property
    def is_compiled(self) -> bool:
        """Then a barrier orders accesses to LDS alone."""
        return bool(self.origin)

    @property
    def written(self) -> set[str]:
        """The names of the arguments and the LDS that some statement writes."""
        return {access.buffer.name for access in self.accesses() if access.op != "load"}

    def accesses(self) -> list[Access]:
        return [statement for statement, _ in self.statements() if isinstance(statement, Access)]

    def statements(self) -> Iterator[tuple[Statement, tuple[Loop, ...]]]:
        return nested(self.body)


def nested(
    body: Sequence[Statement], loops: tuple[Loop, ...] = ()
) -> Iterator[tuple[Statement, tuple[Loop, ...]]]:
    """Every statement in source order, each with the loops around it, outermost first."""
    for statement in body:
        yield statement, loops
        if isinstance(statement, Loop):
            yield from nested(statement.body, (*loops, statement))


def formula_of(spec: Expectation | Definition) -> Value:
    """That of a copy is without its function."""
    if isinstance(spec, Definition):
        return spec.formula
    return Selected(spec.where, (Input(spec.source, spec.read), Constant(0, spec.source.dtype)))


def operands_of(value: Value) -> tuple[Value, ...]:
    return (value.operand,) if isinstance(value, Converted | Reduced) else getattr(value, "operands", ())


Result = TypeVar("Result")


def fold(value: Value, combine: Callable[[Value, list[Result]], Result]) -> Result:
    """Call `combine` once on each value under this one, with the results of its operands."""
    results: dict[Value, Result] = {}
    pending = [value]
    while pending:  # no recursion: an unrolled sum nests as deep as it has rounds
        top = pending[-1]
        if missing := [operand for operand in operands_of(top) if operand not in results]:
            pending += missing
        elif pending.pop() not in results:
            results[top] = combine(top, [results[operand] for operand in operands_of(top)])
    return results[value]


def parts_of(value: Value) -> list[Value]:
    """Every value under this one, each after its operands."""
    parts: list[Value] = []
    fold(value, lambda part, _: parts.append(part))
    return parts
