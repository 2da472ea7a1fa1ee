"""Reading a reference from its source, as the specification of a launch. docs/references.md has the rules.

>>> def row_sums(x, out, M, N):
...     for m in range(M):
...         out[m] = sum(x[m * N + n] for n in range(N))
>>> buffers = [ir.Buffer(name, "float32", False, None) for name in ("x", "out")]
>>> reading = read_reference(row_sums, buffers, {"M": 3, "N": Symbol.size("N").expr})
>>> [buffer.size for buffer in reading.buffers], reading.definitions[0].formula.operand.offset
([3*N, 3], N*spec0.i0 + spec0.i1)
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes
from layoutalg.expr.conditions import TRUE, Condition, conjuncts
from layoutalg.expr.terms import Expr, Symbol, as_expr, maximum
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.reference import Reference
from layoutalg.program.reference_reader.expressions import Outside, Unusable, from_python
from layoutalg.program.reference_reader.formulas import Formulas, is_constant, limited, whole
from layoutalg.program.reference_reader.reach import reach, require_inside
from layoutalg.program.reference_reader.source import at, definition_of
from layoutalg.program.reference_reader.statements import Statements, as_size
from layoutalg.program.reference_reader.stores import Store, require_separate


class Reading(NamedTuple):
    """The launch's buffers, with the sizes that the specification gives them, and fields of its program."""

    buffers: list[ir.Buffer]
    expectations: tuple[ir.Expectation, ...] = ()
    definitions: tuple[ir.Definition, ...] = ()
    entry_ranges: tuple[ir.EntryRange, ...] = ()
    assumptions: tuple[Condition, ...] = ()


def read_reference(
    function: Callable[..., Any],
    buffers: Sequence[ir.Buffer],
    others: Mapping[str, Any],
    promises: Sequence[ir.EntryRange] = (),
) -> Reading:
    """`others` are the launch's other arguments. A buffer that the reference does not name keeps its size.

    The specifications mean what the function computes at the sizes where no cell is named twice, except by
    copies that agree. That is for the prover to show.
    """
    given = {buffer.name: buffer for buffer in buffers} | dict(others)
    reference = Reference(function, list(given))
    code = reference.function.__code__
    try:
        body = definition_of(reference.function).body
        arguments = {name: _argument(given[own], own) for own, name in reference.parameters.items()}
        reader = Statements(reference.function, arguments)
        reader.entry_ranges += promises
        stores = reader.block(body[:-1] if ast.unparse(body[-1]) in ("return", "return None") else body)
        _require_no_order(reader, stores)
        sized = {b.name: _sized(b, reader) if b.name in reference.parameters else b for b in buffers}
        specs = [_specification(store, n, sized, reader.formulas) for n, store in enumerate(stores)]
    except (LayoutError, RecursionError) as error:
        place = Place(code.co_filename, getattr(error, "line", code.co_firstlineno))
        reason = error if isinstance(error, LayoutError) else "the nesting is too deep to read"
        raise LayoutError(f"{place}: in the reference {code.co_name}, {reason}") from None
    return Reading(
        list(sized.values()),
        tuple(spec for spec in specs if isinstance(spec, ir.Expectation)),
        tuple(spec for spec in specs if isinstance(spec, ir.Definition)),
        tuple(reader.entry_ranges[len(promises) :]),
        conjuncts(reader.assumed),
    )


def read_assertions(
    function: Callable[..., Any], buffers: Sequence[ir.Buffer], others: Mapping[str, Any]
) -> tuple[Condition, ...]:
    """Those that can be read with nothing known of the sizes. `read_reference` refuses what is amiss."""
    given = {buffer.name: buffer for buffer in buffers} | dict(others)
    reference = Reference(function, list(given))
    arguments = {name: _argument(given[own], own) for own, name in reference.parameters.items()}
    reader, body = Statements(reference.function, arguments), []
    with contextlib.suppress(LayoutError):
        body = definition_of(reference.function).body
    for node in body:
        with contextlib.suppress(LayoutError, RecursionError):
            reader.block([node] * isinstance(node, ast.Assert | ast.Assign))
    return conjuncts(reader.assumed)


def _argument(value: Any, name: str) -> Any:
    if isinstance(value, ir.Buffer):
        return value
    try:
        known = from_python(value)
        return whole(as_expr(sizes.as_size(value, name))) if isinstance(known, Outside) else known
    except LayoutError as error:
        return Unusable(f"cannot be used: {error}")


def _require_no_order(reader: Statements, stores: Sequence[Store]) -> None:
    """A specification has no order: each cell is a function of what the buffers held before."""
    if not stores:
        raise LayoutError("no buffer is written, so it says nothing")
    written = {store.buffer.name for store in stores}
    for read in (read for read in reader.reads if read.buffer in written):
        with at(read.line):
            raise LayoutError(
                f"{read.buffer} is written, so only the statement that writes a cell of it may read that "
                "cell; keep other values in local names or lists"
            )
    for store in (store for store in stores if store.is_partial):
        with at(store.line):
            raise LayoutError("a cell that one branch of an `if` writes must be written by the other too")
    require_separate(stores, reader.assumed, reader.budget)


def _sized(buffer: ir.Buffer, reader: Statements) -> ir.Buffer:
    touches = [touch for touch in (*reader.writes, *reader.reads) if touch.buffer == buffer.name]
    if buffer.size is None and buffer.name not in reader.lengths:
        return dataclasses.replace(buffer, size=as_size(reach(touches, reader.assumed)))
    if (size := buffer.size) is None:
        size = as_size(functools.reduce(lambda a, b: limited(maximum(a, b)), reader.lengths[buffer.name]))
    require_inside(touches, size, reader.assumed)
    return dataclasses.replace(buffer, size=size)


def _specification(
    store: Store, number: int, buffers: Mapping[str, ir.Buffer], formulas: Formulas
) -> ir.Expectation | ir.Definition:
    parts = ir.parts_of(store.value)
    with at(store.line):
        if any(isinstance(part, ir.Constant) and not math.isfinite(part.value) for part in parts):
            raise LayoutError(
                "numbers must be finite, but for the start of a max or a min over a range that is never empty"
            )
    old = [*store.box, *(part.index for part in reversed(parts) if isinstance(part, ir.Reduced))]
    new = [Symbol.index(f"spec{number}.i{place}") for place in range(len(old))]
    names: dict[Symbol, Expr] = {index: name.expr for index, name in zip(old, new)}
    formula = formulas.substituted(store.value, names, lambda x: ir.Input(buffers[x.buffer.name], x.offset))
    box = tuple(new[: len(store.box)]), tuple(map(as_size, store.box.values()))
    cell = buffers[store.buffer.name], store.write.substitute(names)
    copied, where = formula, TRUE
    while isinstance(copied, ir.Selected) and any(is_constant(each, 0) for each in copied.operands):
        is_first = is_constant(copied.operands[1], 0)
        where &= copied.condition if is_first else ~copied.condition
        copied = copied.operands[not is_first]
    # Copies may overlap where they agree, so `out[i] = 0; out[i] += x[i]` must not pass for one.
    if isinstance(copied, ir.Input) and copied.buffer is not cell[0]:
        return ir.Expectation(*box, *cell, copied.buffer, copied.offset, where, None, ())
    return ir.Definition(*box, *cell, formula)
