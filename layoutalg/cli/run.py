"""`layoutalg run image-to-column|permute FLAGS`"""

import dataclasses
import itertools
import math
from typing import Annotated

import numpy as np
import typer

from layoutalg.checks.compiled.trial import bits
from layoutalg.cli import arrays, options
from layoutalg.cli.arrays import Array, StridedBuffer
from layoutalg.cli.kernel_options import Flags, ImageToColumnFlags, Job, make_app
from layoutalg.cli.options import flag
from layoutalg.cli.output import say
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import FALSE
from layoutalg.expr.sizes import as_integers
from layoutalg.kernels.arguments import dot
from layoutalg.program import interpreter, ir
from layoutalg.program.dtypes import convert
from layoutalg.program.interpreter.trace import writers_of
from layoutalg.progress import progress

WRONG = 1
_WRITERS_SHOWN = 3
_UNTOUCHED = 0xFF  # every byte of the output's gaps


def run(
    flags: Flags,
    input_path: Annotated[str | None, flag("IN.npy", "The input; else seeded data.", "--input", "-i")] = None,
    output_path: Annotated[
        str | None, flag("OUT.npy", "Save the result, right or wrong.", "--output", "-o")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the made-up data.")] = 0,
    target: options.Target = "gfx942",
    dialect: options.Dialect = "2024",
) -> None:
    """Run a kernel as CK would, faults included, and compare with the plain operation.

    Exit status: 0 equal, 1 different, 2 bad input.
    """
    try:
        data = None if input_path is None else arrays.read_array(input_path, flags.dtype)
        job = _describing(flags, data).job(allow_symbols=False)
        if data is not None and flags.shape is not None and _shape_of(job, flags) != data.shape:
            raise LayoutError(f"--shape is {flags.shape}, but {input_path} has the shape {data.shape}")
        is_right = _run_job(job, job.launch.program(target, dialect), data, seed, output_path)
    except MemoryError:
        raise LayoutError(
            "there is not enough memory for arrays of this size; try `layoutalg check`"
        ) from None
    raise typer.Exit(0 if is_right else WRONG)


def _describing(flags: Flags, data: Array | None) -> Flags:
    if data is None:
        return flags
    shape = flags.shape or ",".join(map(str, data.shape or (1,)))
    return dataclasses.replace(flags, shape=shape, dtype=data.dtype.name)


def _shape_of(job: Job, flags: Flags) -> tuple[int, ...]:
    lengths = job.source.lengths
    return (*lengths[:-2], lengths[-2] * lengths[-1]) if isinstance(flags, ImageToColumnFlags) else lengths


def _run_job(job: Job, program: ir.Program, data: Array | None, seed: int, output_path: str | None) -> bool:
    source = StridedBuffer(job.source, job.kernel.dtype, "input")
    result = StridedBuffer(job.destination, job.kernel.out_dtype, "output")
    if not result.array.size:
        raise LayoutError(f"the output's lengths must be at least 1, not {result.array.shape}")
    is_matrix = program.name == "image_to_column"
    shown = result.array[0] if is_matrix and len(result.array) == 1 else result.array
    blocks = math.prod(as_integers(program.grid, "the grid"))
    with progress(program.name, 3 * blocks) as advance:  # preparing and comparing take about as long
        arrays.fill_with_seeded_values(source.flat, seed)
        if data is not None:
            source.array[...] = data.reshape(source.array.shape)
        plain = arrays.plain_image_to_column(source.array, job.args) if is_matrix else source.array.mT
        expected = convert(np.ascontiguousarray(plain), job.kernel.out_dtype)
        result.flat.view(np.uint8).fill(_UNTOUCHED)
        if expected.shape == result.array.shape:  # so that an element that is never written cannot be right
            result.array[...] = (~expected.view(np.uint8)).view(expected.dtype)
        advance(blocks)
        buffers = {"src": source.flat[source.start :], "dst": result.flat[result.start :]}
        interpreter.run(program, buffers, advance)
        if output_path is not None:
            arrays.write_array(output_path, shown)
        faults = _faults(job, program, result, expected, hidden_dims=result.array.ndim - shown.ndim)
        advance(blocks)
    output = " x ".join(map(str, shown.shape))
    grid = f"{blocks} block{'s' * (blocks != 1)}"
    say(f"{program.name}: {grid} of {program.block} threads wrote {output} {shown.dtype}")
    say(*faults or [f"all {shown.size} elements equal the plain operation"])
    if program.host_check is FALSE:
        say("CK's host check rejects these arguments, so a caller that asks it never launches them")
    if faults:
        say("`layoutalg check` with the same kernel flags names the cause")
    return not faults


def _faults(
    job: Job, program: ir.Program, result: StridedBuffer, expected: Array, hidden_dims: int
) -> list[str]:
    if expected.shape != result.array.shape:
        return [f"WRONG: the plain operation gives the shape {expected.shape}, not {result.array.shape}"]
    wrong = bits(result.array) != bits(expected)
    if wrong.any():
        index = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
        writers = _writers(program, dot(index, job.destination.strides))
        found = f"is {result.array[index]!s}, but should be" if writers else "is never written; it should be"
        return [
            f"WRONG: {np.count_nonzero(wrong)} of {wrong.size} elements differ from the plain operation",
            f"  the first, at {index[hidden_dims:]}, {found} {expected[index]!s}",
            *writers,
        ]
    if result.flat.size == result.array.size and result.array.flags.c_contiguous:
        return []
    in_gaps = (result.flat.view(np.uint8).reshape(result.flat.size, -1) != _UNTOUCHED).any(axis=1)
    steps = [step // result.flat.itemsize for step in result.array.strides]
    np.lib.stride_tricks.as_strided(in_gaps[result.start :], result.array.shape, steps)[...] = False
    if not in_gaps.any():
        return []
    offset = int(in_gaps.argmax()) - result.start
    return [
        f"WRONG: {np.count_nonzero(in_gaps)} elements between those of the output are overwritten",
        f"  the first is at offset {offset}",
        *_writers(program, offset),
    ]


def _writers(program: ir.Program, offset: int) -> list[str]:
    writers = itertools.islice(writers_of(program, "dst", offset), _WRITERS_SHOWN)
    return [f"  written by {writer.block}, thread {writer.thread}" for writer in writers]


app = make_app(run)
