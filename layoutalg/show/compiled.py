"""The picture of a launch that was read from C++: its statements in order, and what each window touches."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from layoutalg.checks.compiled.cases import lifted_cases
from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.shapes import Shapes
from layoutalg.checks.compiled.subject import Compiled
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import TRUE, conjuncts
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import Sizes
from layoutalg.expr.terms import entries_in
from layoutalg.program import ir
from layoutalg.program.meaning import Transfer
from layoutalg.program.rewrite import atoms_of
from layoutalg.show import blocks
from layoutalg.show.blocks import PALETTE, Block, Cell, Grid, Style
from layoutalg.show.region import Options
from layoutalg.text import counted, tuple_text

_MOST_CASES, _MOST_WINDOWS, _COLUMNS = 4, 8, 64
_SAMPLES = (256, 64, 8)  # lengths at which a tile is likely to be whole
Step = tuple[int, list[ir.Statement]]  # how many loops are around it, and what one line of source does


def compiled_blocks(launch: Compiled, options: Options) -> list[Block]:
    if options.element is not None:
        raise LayoutError("a launch has several windows, so an element cannot be picked out; pick a thread")
    scope, budget = Scope(launch.subs(options.sizes)), Budget()
    drawn: list[Block] = [blocks.heading(repr(launch))]
    try:
        shapes = Shapes(scope, launch.has_support_check and bool(scope.symbols), budget)
        cases = [case for case in lifted_cases(scope, shapes.is_audit, budget) if not case.is_refused]
        samples = (shapes.rounded(dict.fromkeys(shapes.lengths, length)) for length in _SAMPLES)
        sizes = shapes.loosened(next(filter(None, samples), shapes.smallest))
    except Exhausted as reason:
        raise LayoutError(f"{launch.name} is too long to lift. {reason}") from None
    is_drawn = [sizes is not None and Evaluator(sizes).holds(case.condition) for case in cases]
    cases = [case for _, case in sorted(zip(is_drawn, cases), key=lambda pair: not pair[0])]
    for condition, program, *_ in cases[:_MOST_CASES]:
        when = f"If {' and '.join(map(str, conjuncts(condition)))}: " * (condition is not TRUE)
        grid = f"{when}grid {tuple_text(program.grid)} of {program.block} threads"
        drawn.append(blocks.paragraph(grid, *("  " * (n + 1) + _text(each) for n, each in _steps(program))))
    if len(cases) > _MOST_CASES:
        drawn.append(blocks.paragraph(f"… and {counted(len(cases) - _MOST_CASES, 'more case')}"))
    if sizes is not None and any(is_drawn):
        at = " ".join(f"{name}={value}" for name, value in scope.named(sizes).items())
        drawn.append(blocks.paragraph(f"Drawn in block 0 and round 0{f', at {at}' * bool(at)}."))
        windows = {_line(each[0]): each for _, each in _steps(cases[0].program)[::-1]}
        accesses = [each for each in reversed(windows.values()) if isinstance(each[0], ir.Access)]
        accesses.sort(key=lambda each: each[0].buffer.is_lds)  # type: ignore[union-attr]
        for each in accesses[:_MOST_WINDOWS]:
            drawn += [blocks.heading(_text(each)), _window(each, cases[0].program, sizes, options)]
    return drawn


def _line(statement: ir.Statement) -> tuple[object, ...]:
    kind = (statement.op, statement.buffer, statement.width) if isinstance(statement, ir.Access) else ()
    return type(statement), statement.place, kind


def _steps(program: ir.Program) -> list[Step]:
    unseen = ir.Assign | ir.Narrowing | ir.Obligation
    shown = [(len(loops), each) for each, loops in program.statements() if not isinstance(each, unseen)]
    runs = itertools.groupby(shown, lambda pair: (pair[0], _line(pair[1])))
    return [(depth, [each for _, each in run]) for (depth, _), run in runs]


def _text(statements: Sequence[ir.Statement]) -> str:
    match first := statements[0]:
        case ir.Access(op, buffer):
            text = f"{'asynchronous ' * first.is_async}{op} {buffer.name}, {first.width} x {buffer.dtype}"
        case ir.Loop(counter, count):
            text = f"for {counter} below {count}:"
        case ir.MatrixMultiply(text):
            pass
        case ir.Wait(count):
            text = f"wait until at most {count} loads are under way"
        case _:
            text = "barrier" if isinstance(first, ir.Barrier) else "shuffle between lanes"
    times = f", {len(statements)} times" * (len(statements) > 1)
    return f"{text}{times}    {first.place}"


def _owners(access: ir.Access, program: ir.Program, sizes: Sizes) -> Iterator[tuple[int, int]]:
    """Each address that the access touches, with its thread."""
    element = Transfer.at(access, [y.expr for y in access.ys])
    threads, lanes = np.indices((program.block, access.width)).astype(object)
    first = {s: 0 for s in element.address.symbols | element.takes_effect.symbols if s.has_index}
    at = Evaluator({**first, **sizes, ir.THREAD: threads, access.ys[0]: lanes})
    moved = np.broadcast_to(np.asarray(at.holds(element.takes_effect), bool), threads.shape)
    return zip(np.broadcast_to(at(element.address), threads.shape)[moved], threads[moved])


def _window(statements: Sequence[ir.Statement], program: ir.Program, sizes: Sizes, options: Options) -> Block:
    """A row for each run of neighbouring elements, which gives a tile its shape."""
    accesses = [each for each in statements if isinstance(each, ir.Access)]
    for name in (name for access in accesses for name in entries_in(atoms_of(access)).values()):
        return blocks.paragraph(f"Where it lies depends on what {name} holds.")
    owners: dict[int, list[int]] = {}
    for address, thread in (pair for access in accesses for pair in _owners(access, program, sizes)):
        owners.setdefault(address, []).append(thread)
    if not owners:
        return blocks.paragraph("No thread of this block touches anything.")
    starts: list[int] = []
    cells, buffer = {}, accesses[0].buffer.name
    for address in sorted(owners)[: options.cells_of_each]:
        if address - 1 not in owners or address - starts[-1] >= _COLUMNS:
            starts.append(address)
        threads = owners[address]
        colour = PALETTE[threads[0] // program.wave_size % len(PALETTE)]
        hover = f"{buffer}[{address}]: thread {', '.join(map(str, dict.fromkeys(threads[:8])))}"
        style = Style(colour, outlined=options.thread in threads)
        cell = Cell((f"t{threads[0]}",), hover, style, threads[0], threads[0])
        cells[len(starts) - 1, address - starts[-1]] = cell
    columns = list(map(str, range(max(column for _, column in cells) + 1)))
    title = f"The thread that moves each element{f', of the first {len(cells)}' * (len(cells) < len(owners))}"
    return Grid(title, "offset", "plus", list(map(str, starts)), columns, cells)
