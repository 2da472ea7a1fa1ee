"""The picture of a launch: its statements, and the window of each access in the first block."""

import dataclasses

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE, at_least
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import entries_in
from layoutalg.program import ir
from layoutalg.program.ir import THREAD, Access, Program
from layoutalg.program.launch import Launch
from layoutalg.program.rewrite import atoms_of
from layoutalg.program.view import Pointer, TensorView
from layoutalg.program.window import TileWindow
from layoutalg.show import blocks
from layoutalg.show.blocks import Block
from layoutalg.show.region import Options, at_sample_sizes
from layoutalg.show.window import window_drawings
from layoutalg.text import counted, tuple_text

_MOST_ACCESSES = 8


def launch_blocks(launch: Launch, options: Options) -> list[Block]:
    if options.element is not None:
        raise LayoutError("a launch has several windows, so an element cannot be picked out; pick a thread")
    program = launch.program(options.target, options.dialect)
    listing = blocks.paragraph(*_listing(program))
    return [blocks.heading(repr(launch)), listing, *_drawings(launch, options)]


def _drawings(launch: Launch, options: Options) -> list[Block]:
    program = launch.program(options.target, options.dialect)
    needs = [at_least(count, 1) for count in program.grid]
    for access in program.accesses():
        needs += [*access.descriptor.existence(), *(at_least(n, 1) for n in access.descriptor.lengths)]
    concrete, sizes = at_sample_sizes(
        launch, [*needs, TRUE if program.host_check is None else program.host_check], options
    )
    if concrete is None:  # the host refuses these sizes, but they were asked for
        concrete, sizes = at_sample_sizes(launch, needs, options)
    if concrete is None:
        return [blocks.paragraph(sizes)]
    accesses = list(concrete.program(options.target, options.dialect).accesses())
    rest = f", for the first {_MOST_ACCESSES} of {len(accesses)} accesses" * (len(accesses) > _MOST_ACCESSES)
    drawings: list[Block] = [blocks.paragraph(f"Drawn in block 0 and round 0{sizes}{rest}.")]
    for access in accesses[:_MOST_ACCESSES]:
        drawings += _access_blocks(access, options)
    return drawings


def window_of(access: Access) -> TileWindow:
    """With every block id and loop counter at 0, and the origin that thread 0 has."""
    zeros = {symbol: 0 for symbol in symbols_in((access.origin, access.partition)) if symbol.has_index}
    outer = {symbol: 0 for symbol in zeros if symbol is not THREAD}
    space = "lds" if access.buffer.is_lds else access.space
    return TileWindow(
        TensorView(Pointer(access.buffer), access.descriptor, space),
        access.window_lengths,
        [start.substitute(zeros) for start in access.origin],
        access.distribution,
        vector_dim_y=access.vector_dim,
        scalar_per_vector=access.width,
        access_order=access.curve.order,
        partition_index=[p.substitute(outer) for p in access.partition],
    )


def _access_blocks(access: Access, options: Options) -> list[Block]:
    for name in entries_in(atoms_of(access)).values():
        return [
            blocks.heading(_statement(access)),
            blocks.paragraph(f"Where it lies depends on what {name} holds."),
        ]
    notes = ["The origin depends on the thread; this is thread 0's."] * (THREAD in symbols_in(access.origin))
    notes += [f"Only threads with {access.guard} take part."] * (access.guard is not TRUE)
    if access.partition not in ((THREAD.expr,), _warp_and_lane(access)):
        notes.append(f"t counts P indices, which the kernel sets to {tuple_text(access.partition)}.")
    options = dataclasses.replace(options, op=access.op, element=None, cells=options.cells_of_each)
    drawings = window_drawings(window_of(access), options, with_banks=not notes)
    return [blocks.heading(_statement(access)), *([blocks.paragraph(*notes)] if notes else []), *drawings]


def _warp_and_lane(access: Access) -> tuple[object, ...]:
    lanes = access.distribution.encoding.p_lengths[-1:] or (1,)
    return (THREAD.expr // lanes[0], THREAD.expr % lanes[0])[-len(access.partition) :]


def _statement(access: Access) -> str:
    window = f"{tuple_text(access.window_lengths)} at {tuple_text(access.origin)}"
    op = "asynchronous " * access.is_async + access.op
    return f"{op} {access.buffer.name} {window}, in vectors of {access.width}"


def _listing(program: Program) -> list[str]:
    texts = ((_text(statement), len(loops)) for statement, loops in program.statements())
    return ["  " * depth + text for text, depth in texts if text]


def _text(statement: ir.Statement) -> str:
    match statement:
        case ir.Access():
            return _statement(statement)
        case ir.Barrier():
            return "block_sync_lds"
        case ir.Wait(count):
            return f"async_load_fence({count})"
        case ir.Shuffle(lane=lane):
            return f"warp_shuffle from lane {lane}"
        case ir.MatrixMultiply(name, (m, n, k)):
            return f"{name}, {m} x {n} x {k} times"
        case ir.Loop(counter, count, carried=carried):
            return (
                f"for {counter} below {count}"
                + f", carrying {counted(len(carried), 'tile')}" * bool(carried)
                + ":"
            )
    return ""
