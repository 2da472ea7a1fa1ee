"""Small distributions and windows, and a slow interpreter to hold the fast one against."""

import numpy as np

import layoutalg as la
from layoutalg.expr.evaluate import Evaluator
from layoutalg.program import ir


def distribution(*lists):
    return la.make_static_tile_distribution(la.TileDistributionEncoding(*lists))


def line(threads, each=1):
    """Each thread holds `each` neighbours of a one-dimensional tile."""
    return distribution((), ((threads, each),), ((1,),), ((0,),), (1,), (1,))


def line_window(data, length, origin, threads=4, each=1, space="global", **options):
    view = la.make_naive_tensor_view_packed(data, (length,), address_space=space)
    return la.make_tile_window(view, (threads * each,), (origin,), line(threads, each), **options)


def run_slowly(program, arrays):
    """One element at a time, one thread after another from barrier to barrier.

    Returns each output cell's last value from each thread that wrote it.
    """
    written = {}
    for z, y, x in np.ndindex(*program.grid[::-1]):
        memory = arrays | {b.name: np.zeros(b.size, b.dtype) for b in program.buffers if b.is_lds}
        ids = [dict(zip(ir.BLOCK, (x, y, z))) | {ir.THREAD: t} for t in range(program.block)]
        threads = [_thread(program.body, own, memory, {}, written) for own in ids]
        while any([next(thread, False) for thread in threads]):  # noqa: C419 (every thread must advance)
            pass
    return written


def _thread(body, ids, memory, registers, written):
    for statement in body:
        if isinstance(statement, ir.Loop):
            for i in range(statement.count):
                yield from _thread(statement.body, ids | {statement.counter: i}, memory, registers, written)
        elif isinstance(statement, ir.Barrier):
            if Evaluator(ids).holds(statement.guard):
                yield True
        else:
            _access(statement, ids, memory[statement.buffer.name], registers, written)


def _access(access, ids, array, registers, written):
    evaluate, loaded = Evaluator(ids), {}
    p, origin = ([evaluate(e) for e in part] for part in (access.partition, access.origin))
    for number in range(access.curve.get_num_of_access() if evaluate.holds(access.guard) else 0):
        start = access.curve.get_index(number)
        xs = access.distribution.adaptor.calculate_bottom_index((*p, *start))
        walk = access.descriptor.walk([a + b for a, b in zip(origin, xs)])
        (offset,) = walk.bottom
        for lane in range(access.width if walk.unmasked else 0):
            if access.space == "global" and (
                offset < 0 or offset + lane >= access.descriptor.element_space_size
            ):
                continue
            ys = tuple(y + lane * (dim == access.vector_dim) for dim, y in enumerate(start))
            cell = evaluate(access.pointer) + offset + lane
            if not 0 <= cell < array.size:
                raise IndexError(cell)
            if access.op == "load":
                loaded[ys] = array[cell]
                continue
            array[cell] = _value(access.value, ys, registers) + (array[cell] if access.op == "update" else 0)
            if not access.buffer.is_lds:
                written.setdefault(cell, {})[tuple(ids[s] for s in (*ir.BLOCK, ir.THREAD))] = array[cell]
    registers[access] = loaded


def _value(value, ys, registers):
    if isinstance(value, ir.Register):
        evaluate = Evaluator(dict(zip(ir.y_symbols(len(ys)), ys)))
        return registers[value.source].get(tuple(map(evaluate, value.ys)), 0)
    if isinstance(value, ir.Applied):
        return value.function(*(_value(operand, ys, registers) for operand in value.operands))
    return value.value if isinstance(value, ir.Constant) else _value(value.operand, ys, registers)
