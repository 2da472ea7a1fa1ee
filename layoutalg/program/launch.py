"""Kernels and their launches.

>>> import numpy as np, layoutalg as la
>>> @kernel
... def copy(gpu, src, dst, n):
...     lanes = la.TileDistributionEncoding((), ((64, 1),), ((1,),), ((0,),), (1,), (1,))
...     views = [la.make_naive_tensor_view_packed(data, (n,), address_space="global") for data in (src, dst)]
...     here, there = (la.make_tile_window(view, (64,), (64 * gpu.block_id,)) for view in views)
...     la.store_tile(there, la.load_tile(la.make_tile_window(here, la.make_static_tile_distribution(lanes))))
>>> result = np.zeros(100, "int32")
>>> copy.launch("int32", "int32", 100, grid=2, block=64).run(np.arange(100, dtype="int32"), result)
>>> result[-3:].tolist()
[97, 98, 99]
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.assumptions import Sized, by_name, merge_assumptions, read_assumption
from layoutalg.expr.conditions import TRUE, Condition, all_of
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Substitution, Symbol, as_expr
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.dialect import Build, Built, choose_dialect, choose_target
from layoutalg.notebook import Pictured
from layoutalg.program import ir, rewrite
from layoutalg.program.aliases import overlapping, run_in_place
from layoutalg.program.dtypes import dtype_name, find_dtype, integer_range
from layoutalg.program.escapes import trace_call
from layoutalg.program.gpu import Gpu
from layoutalg.program.recorder import Recorder, WrongTarget, recording
from layoutalg.program.reference_reader import Reading, read_reference
from layoutalg.program.specification import Specification, trace_specification
from layoutalg.program.view import Pointer, is_array
from layoutalg.targets.gpus import ONE_OF_EACH_FAMILY, get_target

if TYPE_CHECKING:
    from numpy.typing import NDArray

_LAUNCH_KEYWORDS = ("grid", "block", "specification", "host_check")
_MAX_BLOCK = 2**16  # far above any target's, so that `check` can still report an oversized block


@dataclass(frozen=True)
class _Declared:
    dtype: str
    size: Size | None
    values: tuple[Size, ...] = ()


def buffer(dtype: Any, size: Any = None, *, values: Any = None) -> Any:
    """A buffer argument of `.launch()` with its size in elements, against which accesses are checked.

    `values=(low, high)` promises that each element of a table of indices is from low to below high.
    """
    name, count = dtype_name(dtype), None if size is None else _count(size, "a buffer's size")
    return _Declared(name, count, () if values is None else _value_range(values, name, count))


def _value_range(values: Any, dtype: str, count: Size | None) -> tuple[Size, ...]:
    low, high = size.as_sizes(values, "values, which is (low, high),", 2)
    if "int" not in dtype or count is None:
        raise LayoutError("a buffer with `values` must have an integer type, and its size must be given")
    least, greatest = integer_range(dtype)
    if ((as_expr(high) <= low) | (as_expr(high) <= least) | (as_expr(low) > greatest)) is TRUE:
        raise LayoutError(f"there is no value of {dtype} from {low} to below {high}")
    return low, high


def _count(value: Any, what: str) -> Size:
    count = size.as_size(value, what)
    if isinstance(count, int) and count < 0:
        raise LayoutError(f"{what} cannot be negative, as {count} is")
    return count


class Kernel:
    """A function `body(gpu, ...)` that makes CK's calls for one thread of one block."""

    def __init__(self, body: Callable[..., None], name: str | None = None) -> None:
        if not callable(body) or inspect.isgeneratorfunction(body) or inspect.iscoroutinefunction(body):
            raise LayoutError(f"a kernel is a plain function that takes `gpu` first, not {body!r}")
        functools.update_wrapper(self, body, updated=())
        self.body, self.name = body, name or str(getattr(body, "__name__", "kernel"))
        self.signature = inspect.signature(body)
        if not self.signature.parameters:
            raise LayoutError(f"the kernel {self.name} must take `gpu` as its first parameter")
        for name, parameter in self.signature.parameters.items():
            if name in _LAUNCH_KEYWORDS:
                raise LayoutError(f"{self.name} has a parameter `{name}`, which .launch() needs; rename it")
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise LayoutError(
                    f"{self.name} takes `{parameter}`; give each of a kernel's parameters a name"
                )

    def launch(
        self,
        *arguments: Any,
        grid: Any,
        block: int | Callable[[int], int],
        specification: Specification | Sequence[Specification] | Callable[..., None] = (),
        host_check: Any = None,
        **named: Any,
    ) -> Launch:
        """Bind the arguments after `gpu`. A dtype, an array or `la.buffer(...)` stands for a buffer.

        `grid` is a count of blocks or up to three; `block` a count of threads, or a function from the wave
        size to one. `specification` may be a reference: a plain function that computes the result.
        `host_check` is the condition, or several, under which the host accepts the sizes.
        """
        try:
            bound = self.signature.bind(None, *arguments, **named)
        except TypeError as error:
            raise LayoutError(f"{self.name}{self.signature} cannot be launched: {error}") from None
        bound.apply_defaults()
        return Launch(self, bound, grid, block, specification, host_check)

    def __call__(self, gpu: Gpu, *arguments: Any, **named: Any) -> None:
        """Run the body as a part of another kernel."""
        if not isinstance(gpu, Gpu):
            raise LayoutError(f"start a kernel with {self.name}.launch(..., grid=..., block=...)")
        self.body(gpu, *arguments, **named)


def kernel(body: Callable[..., None], name: str | None = None) -> Kernel:
    """Turn a function on the window API into a kernel, which can be launched, run, traced and checked."""
    return Kernel(body, name)


class Launch(Sized, Built, Pictured):
    """A kernel with its arguments, grid and block. Made by `Kernel.launch`."""

    build = Build()
    assumes_views = True  # that they can be built; an audit must show that instead

    def __init__(
        self,
        kernel: Kernel,
        bound: inspect.BoundArguments,
        grid: Any,
        block: Any,
        specs: Any,
        host_check: Any,
    ) -> None:
        self.name = kernel.name
        self._kernel, self._bound, self._block = kernel, bound, block
        self._grid_rank = len(grid) if isinstance(grid, Sequence) else None
        counts = size.as_sequence(grid, "the grid") if isinstance(grid, Sequence) else (grid,)
        if not 1 <= len(counts) <= len(ir.BLOCK):
            raise LayoutError(f"the grid must have one, two or three lengths, not {len(counts)}")
        x, y, z = (_count(count, "a length of the grid") for count in (*counts, 1, 1)[:3])
        self._grid = x, y, z
        declared = {name: _declaration(value) for name, value in bound.arguments.items()}
        self._buffers = [ir.Buffer(name, d.dtype, False, d.size) for name, d in declared.items() if d]
        self._overlaps = overlapping({n: value for n, value in bound.arguments.items() if is_array(value)})
        self._doubts: list[str] = []
        self._bare_requirements: list[str] = []
        promises = [
            ir.EntryRange(name, d.size, *d.values)
            for name, d in declared.items()
            if d and d.values and d.size is not None
        ]
        self._specified = self._read_specification(specs, promises)
        self._buffers = self._specified.buffers
        self._specified = self._specified._replace(entry_ranges=(*self._specified.entry_ranges, *promises))
        self._traces: dict[tuple[str, str], ir.Program] = {}  # shared with what `assuming` and `subs` make
        self._programs: dict[tuple[str, str], ir.Program] = {}
        self._edits: tuple[tuple[Substitution, tuple[Condition, ...]], ...] = ()
        self._host_check: Condition | None = None
        self._choose_target()
        if host_check is not None:
            self._host_check = _read_host_check(_listed(host_check), by_name(self._own_symbols()))
            self._programs.clear()
        self.assumptions = self.program().assumptions
        if not self._own_symbols():
            self._bare_requirements = []

    def _choose_target(self) -> None:
        """A body that only another target can run is built for the first such."""
        refusals = []
        for target in (None, *ONE_OF_EACH_FAMILY):
            self.build = Build(target=target)
            try:
                self.program()
            except WrongTarget as refusal:
                refusals.append(refusal)
            else:
                return
        raise refusals[0]

    def _read_specification(self, specs: Any, promises: Sequence[ir.EntryRange]) -> Reading:
        if callable(specs):
            names = {buffer.name for buffer in self._buffers}
            others = {
                name: value for name, value in list(self._bound.arguments.items())[1:] if name not in names
            }
            return read_reference(specs, self._buffers, others, promises)
        traced = []
        for number, spec in enumerate(_listed(specs)):
            require_type(spec, Specification, "the specification, if it is not a function,")
            traced.append(trace_specification(spec, number, self._buffers, self._doubts))
            tests = (spec.requires or {}).items()
            self._bare_requirements += [words for words, test in tests if _is_bool(test)]
        return Reading(self._buffers, tuple(traced))

    def require_checkable(self, program: ir.Program) -> None:
        """Refuses what can be run, but would be checked as another launch than the one that was meant."""
        for words in self._bare_requirements:
            raise LayoutError(
                f"the requirement {words!r} is a plain True or False. Python's == and != compare symbols at "
                "once: write sympy.Eq or sympy.Ne, or leave out what does not depend on the sizes"
            )
        for first, second in (pair for pair in self._overlaps if program.written.intersection(pair)):
            raise LayoutError(
                f"the arrays given for {first} and {second} overlap, and one is written, but a proof takes "
                "arguments to be apart; give the kernel one argument, and use it for both"
            )

    def program(self, target: str | None = None, dialect: str | None = None) -> ir.Program:
        """The traced program, for the target's wave size and instructions."""
        key = get_target(choose_target(target, self)).name, choose_dialect(dialect, self)
        if key not in self._traces:
            self._traces[key] = self._trace(*key)
        if key not in self._programs:
            program = dataclasses.replace(self._traces[key], host_check=self._host_check)
            for replace, facts in self._edits:
                program = rewrite.substituted(program, replace) if replace.replaced else program
                program = dataclasses.replace(
                    program, assumptions=merge_assumptions(program.assumptions, facts)
                )
            self._programs[key] = program
        return self._programs[key]

    def _trace(self, target: str, dialect: str) -> ir.Program:
        wave_size = get_target(target).wave_size
        block = size.as_integer(self._block(wave_size) if callable(self._block) else self._block, "block")
        if block < 1:
            raise LayoutError(f"a block must have at least 1 thread, not {block}")
        limits.require_at_most(block, _MAX_BLOCK, "threads in a block")

        def record(given: dict[str, Any]) -> tuple[Recorder, Any]:
            recorder = Recorder(target, dialect, self._buffers, block)
            values = {**self._bound.arguments, **given, **{b.name: Pointer(b) for b in self._buffers}}
            body, functions = values.pop("the body"), values.pop("the functions")
            values[next(iter(values))] = Gpu(recorder, self._grid_rank)
            bound = inspect.BoundArguments(self._bound.signature, values)
            with recording(recorder):
                body(*bound.args, **bound.kwargs)
                recorder.finish()
            return recorder, functions

        doubts, names = list(self._doubts), {buffer.name for buffer in self._buffers}
        inputs = {name: value for name, value in self._bound.arguments.items() if name not in names}
        specs = self._specified.expectations  # their functions are copied with the body, to stay the same
        inputs |= {"the body": self._kernel.body, "the functions": [spec.function for spec in specs]}
        recorder, functions = trace_call(record, inputs, doubts)
        specs = tuple(dataclasses.replace(spec, function=f) for spec, f in zip(specs, functions))
        parts = self._specified._replace(expectations=specs)._asdict()
        del parts["buffers"]
        doubts = list(dict.fromkeys(doubts + recorder.doubts))
        return recorder.program(self.name, self._grid, block, doubts=tuple(doubts), **parts)

    def _own_symbols(self) -> frozenset[Symbol]:
        return rewrite.sizes_among(rewrite.all_atoms(self.program()))

    def _rebuilt(self, replace: Substitution, assumptions: tuple[Condition, ...]) -> Self:
        twin = copy.copy(self)
        twin.assumptions, twin._programs = assumptions, {}
        twin._edits = (*self._edits, (replace, assumptions))
        if any(access.descriptor.assumptions for access in self.program().accesses()):
            twin.program()  # sizes that break them are refused now
        return twin

    def _with_build(self, build: Build) -> Self:
        twin = copy.copy(self)
        twin.build = build
        return twin

    def run(
        self, /, *arrays: NDArray[Any], target: str | None = None, dialect: str | None = None, **named: Any
    ) -> None:
        """Run on flat arrays, one for each buffer, in order or by name. They are written in place."""
        from layoutalg.program.interpreter import run

        names = [buffer.name for buffer in self._buffers]
        given = [*names[: len(arrays)], *named]
        if len(arrays) > len(names) or sorted(given) != sorted(names):
            raise LayoutError(
                f"{self.name} needs one array for each of: {', '.join(names)}; got {len(arrays)} in order"
                + (f" and by name {', '.join(named)}" if named else "")
            )
        program, by_name = self.program(target, dialect), dict(zip(names, arrays)) | named
        is_aliased = any(map(program.written.intersection, overlapping(by_name)))
        run_in_place(run, program, by_name) if is_aliased else run(program, by_name)

    def trace(self, target: str | None = None, dialect: str | None = None) -> NDArray[Any]:
        """Every vector access in run order, as a structured array. docs/kernels.md lists its fields."""
        from layoutalg.program.interpreter.trace import list_accesses

        return list_accesses(self.program(target, dialect))

    def __repr__(self) -> str:
        program = self.program()
        buffers = ", ".join(f"{buffer.name}: {buffer.dtype}" for buffer in self._buffers)
        grid = ", ".join(map(str, program.grid))
        return f"Launch of {self.name}({buffers}) on a grid of ({grid}) blocks of {program.block} threads"


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else () if value is None else (value,)


def _read_host_check(tests: Sequence[Any], known: dict[str, Symbol]) -> Condition:
    # With symbols about, a bare bool is most likely Python's == on them, which read_assumption explains.
    return all_of(t if isinstance(t, bool) and not known else read_assumption(t, known) for t in tests)


def _declaration(argument: Any) -> _Declared | None:
    if isinstance(argument, _Declared):
        return argument
    if is_array(argument):
        return _Declared(dtype_name(argument.dtype), argument.size)
    dtype = find_dtype(argument)
    return _Declared(dtype, None) if dtype else None


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool) or getattr(value, "dtype", None) == "bool"
