"""What each statement and value of `ir.py` means.

The interpreter, the prover, the hardware model and the pictures all read this and add nothing to it. An
access is a `Transfer`, in expressions. A value is an array in an `Arithmetic`, of numbers or of terms.

>>> import layoutalg as la
>>> pairs = la.TileDistributionEncoding((), ((4, 2),), ((1,),), ((0,),), (1,), (1,))
>>> view = la.make_naive_tensor_view_packed("float32", (7,), 2, "global")
>>> window = la.make_tile_window(view, (8,), (0,), la.make_static_tile_distribution(pairs))
>>> second = Transfer.of(window.as_access("load"), lane=1)
>>> second.offset, second.takes_effect
(2*thread + y0 + 1, 2*thread + y0 >= 0 and 2*thread + y0 <= 5)
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from layoutalg.expr.conditions import Condition, all_of, as_condition
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import Size, as_integer
from layoutalg.expr.terms import Expr, Substitution, Symbol, as_expr
from layoutalg.layout.adaptor import Walk
from layoutalg.program import ir
from layoutalg.targets.matrix import Instruction, instruction

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]


def range_bound(space: ir.AddressSpace, element_space_size: Size) -> Size | None:
    """The offset at which the buffer range check starts to drop elements. Only global views have one."""
    return element_space_size if space == "global" else None


def passes_range_check(bound: Size | None, start: Any, lane: Any) -> Any:
    """A vector that starts below 0 is dropped whole, and of any other each element from the bound on."""
    return True if bound is None else (start >= 0) & (start + lane < bound)


@dataclass(frozen=True, eq=False)
class Transfer:
    """One element of an access: number `lane` of the vector that starts at `start_ys`.

    CK locates only a vector's start, and tests only that against the pads. A load that is issued and has no
    effect gives 0. What is not issued, or compiles to no instruction, is undefined in a load's tile.
    """

    access: ir.Access
    bind: Substitution  # of the block, the thread and the loop counters
    start_ys: tuple[Expr, ...]
    lane: Expr

    @staticmethod
    def of(access: ir.Access, lane: Expr | int = 0) -> Transfer:
        """In the program's own symbols, with the Y symbols for the start of the vector."""
        return Transfer(access, Substitution({}), tuple(y.expr for y in access.ys), as_expr(lane))

    @staticmethod
    def at(access: ir.Access, ys: Sequence[Expr], bind: Substitution | None = None) -> Transfer:
        """The element with this Y index."""
        starts = tuple(y // width * width for y, width in zip(ys, access.curve.scalars_per_access))
        return Transfer(access, bind or Substitution({}), starts, ys[access.vector_dim] % access.width)

    @cached_property
    def ys(self) -> tuple[Expr, ...]:
        return tuple(y + self.lane * (dim == self.access.vector_dim) for dim, y in enumerate(self.start_ys))

    def _index(self, ys: Sequence[Expr]) -> tuple[Expr, ...]:
        xs = self.access.distribution.adaptor.walk((*map(self.bind, self.access.partition), *ys)).bottom
        return tuple(self.bind(origin) + x for origin, x in zip(self.access.origin, xs))

    @cached_property
    def index(self) -> tuple[Expr, ...]:
        """The tensor index that this element stands for."""
        return self._index(self.ys)

    @cached_property
    def start_index(self) -> tuple[Expr, ...]:
        return self._index(self.start_ys)

    @cached_property
    def own(self) -> Walk:
        return self.access.descriptor.walk(self.index)

    @cached_property
    def start(self) -> Walk:
        return self.access.descriptor.walk(self.start_index)

    @property
    def pointer(self) -> Expr:
        return self.bind(self.access.pointer)

    @cached_property
    def offset(self) -> Expr:
        """Where the element really is moved, from the view's pointer."""
        return self.lane + as_expr(self.start.bottom[0])

    @cached_property
    def address(self) -> Expr:
        return self.pointer + self.offset

    @cached_property
    def is_issued(self) -> Condition:
        """A remainder after the last whole vector is left out."""
        sides = zip(self.start_ys, self.access.lengths, self.access.curve.scalars_per_access)
        on_curve = all_of(y < length - length % width for y, length, width in sides if length % width)
        return self.access.guard.substitute(self.bind) & on_curve

    @property
    def passes_pads(self) -> Condition:
        return as_condition(self.start.unmasked)

    @cached_property
    def is_unmasked(self) -> Condition:
        return self.is_issued & self.passes_pads

    @property
    def bound(self) -> Size | None:
        return range_bound(self.access.space, self.access.descriptor.element_space_size)

    @property
    def passes_range_check(self) -> Condition:
        return as_condition(passes_range_check(self.bound, as_expr(self.start.bottom[0]), self.lane))

    @cached_property
    def takes_effect(self) -> Condition:
        return self.is_unmasked & self.passes_range_check


class Carry(NamedTuple):
    """The step in which a loop's tiles take their first or next values, all at once."""

    pairs: tuple[tuple[ir.Carried, ir.Value], ...]


Counters = tuple[tuple[Symbol, int], ...]
Defining = ir.Assign | ir.Shuffle | ir.MatrixMultiply | Carry


def in_run_order(
    body: Sequence[ir.Statement], counters: Counters = (), spend: Callable[[int], object] = int
) -> Iterator[tuple[ir.Simple | Carry, Counters]]:
    """The steps of one thread, for known sizes. `spend` is told of each round, even an empty one."""
    for statement in body:
        if not isinstance(statement, ir.Loop):
            yield statement, counters
            continue
        if statement.carried:
            yield Carry(tuple((tile, tile.initial) for tile, _ in statement.carried)), counters
        for value in range(as_integer(statement.count, "a loop's count")):
            inner = (*counters, (statement.counter, value))
            spend(1)
            yield from in_run_order(statement.body, inner, spend)
            if statement.carried:
                yield Carry(statement.carried), inner


class Arithmetic(Protocol):
    """What elements are, and how they combine. Every method works on whole arrays."""

    def numbers(self, values: Array, dtype: str) -> Array: ...

    def convert(self, values: Array, dtype: str) -> Array: ...

    def apply(self, function: Callable[..., Any], operands: Sequence[Array]) -> Array: ...

    def compute(self, operator: ir.Operator, operands: Sequence[Array], dtype: str) -> Array: ...

    def one_of(self, copies: Array) -> Array:
        """The value along the last axis, where the hardware needs them all to be the same."""

    def multiply_add(self, a: Array, b: Array, c: Array, dtype: str) -> Array:
        """`c + a @ b`, for stacks of matrices."""


def computed(
    value: ir.Value, operands: Sequence[Array], at: Evaluator, shape: Sequence[int], arithmetic: Arithmetic
) -> Array:
    """Any value but a register, from its operands. `at` holds the symbols, as arrays that fit `shape`."""
    import numpy as np

    match value:
        case ir.Constant(number, dtype):
            return np.full(shape, arithmetic.numbers(np.array(number), dtype))
        case ir.Integer(expr, dtype):
            return np.full(shape, arithmetic.numbers(np.asarray(at(expr)), dtype))
        case ir.Converted(_, dtype):
            return arithmetic.convert(operands[0], dtype)
        case ir.Applied(function, _):
            return arithmetic.apply(function, operands)
        case ir.Computed(operator, _, dtype):
            return arithmetic.compute(operator, operands, dtype)
    assert isinstance(value, ir.Selected)
    return np.where(at.holds(value.condition), operands[0], operands[1])


def defined(
    step: Defining,
    whole: Callable[[ir.Value, tuple[int, ...]], Array],
    at: Evaluator,
    program: ir.Program,
    arithmetic: Arithmetic,
) -> dict[ir.Source, Array]:
    """The tiles that a step leaves, shaped [block, thread, register] as are those that `whole` gives.

    `at` holds the block, the thread and the counters, as arrays that fit [block, thread].
    """
    import numpy as np

    if isinstance(step, Carry):
        return {tile: whole(value, tile.lengths) for tile, value in step.pairs}
    if isinstance(step, ir.MatrixMultiply):
        a, b, c = (whole(ir.Register.of(tile), tile.lengths) for tile in (step.a, step.b, step.c))
        return {step: _multiply(instruction(program.target, step.instruction), step, a, b, c, arithmetic)}
    tile = whole(step.value, step.lengths)
    if isinstance(step, ir.Shuffle):
        threads = np.broadcast_to(at(source_thread(step, program.wave_size)), tile.shape[:2])
        tile = np.take_along_axis(tile, threads[..., None].astype(np.intp), axis=1)
    return {step: tile}


def source_thread(shuffle: ir.Shuffle, wave_size: int) -> Expr:
    return ir.THREAD.expr // wave_size * wave_size + shuffle.lane % wave_size


def _multiply(
    mfma: Instruction, step: ir.MatrixMultiply, a: Array, b: Array, c: Array, arithmetic: Arithmetic
) -> Array:
    import numpy as np

    def matrices(tile: Array, operand: str, counts: tuple[int, int]) -> Array:
        """As [block, wave and the instruction's own block, *counts, rows, columns]."""
        shape = tuple(mfma.dims(operand).values())
        by_lane = tile.reshape(-1, mfma.wave_size, *counts, mfma.elements(operand).shape[1])
        slots = np.moveaxis(by_lane, 1, 3).reshape(len(by_lane), *counts, -1)
        holders = np.argsort(mfma.elements(operand), axis=None).reshape(math.prod(shape), -1)
        whole = arithmetic.one_of(slots[..., holders]).reshape(len(by_lane), *counts, *shape)
        return np.moveaxis(whole, 3, 1).reshape(-1, *counts, *shape[1:])

    m, n, k = step.counts
    left, right, total = matrices(a, "a", (m, k)), matrices(b, "b", (n, k)), matrices(c, "d", (m, n))
    for turn in range(k):
        total = arithmetic.multiply_add(left[:, :, None, turn], right[:, None, :, turn], total, mfma.d_dtype)
    total = np.moveaxis(total.reshape(-1, mfma.blocks, *total.shape[1:]), 1, 3)
    by_slot = total.reshape(len(total), m, n, -1)[..., mfma.elements("d")]
    return np.moveaxis(by_slot, 3, 1).reshape(c.shape)
