"""`layoutalg run FILE.cpp`"""

from collections.abc import Sequence
from typing import Annotated

import typer

from layoutalg import cpp
from layoutalg.checks.compiled.comparison import Comparison
from layoutalg.checks.compiled.trial import Trial
from layoutalg.cli import arrays, options, python_file
from layoutalg.cli.options import flag
from layoutalg.cli.output import say
from layoutalg.cpp.costs import Costs
from layoutalg.cpp.launch import CompiledLaunch
from layoutalg.errors import LayoutError
from layoutalg.program.dtypes import dtype_name
from layoutalg.progress import progress
from layoutalg.text import counted, printable

WRONG = 1
_FAULTS_SHOWN = 5
app = options.new_app()


@app.command()
def run(
    file: Annotated[str, typer.Argument(metavar="FILE.cpp", help="CK or HIP source with a host function.")],
    more_sizes: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    function: Annotated[
        str, flag("NAME", "The host function that launches the kernels.", "--launch")
    ] = "launch",
    supported: Annotated[str, flag("NAME", "Its support check, if the file has one.")] = "supported",
    sizes: Annotated[
        list[str] | None, flag("M=64 ...", "The value of each parameter that is a number.", "--size")
    ] = None,
    reference: Annotated[
        str | None, flag("FILE.py::NAME", "Make inputs, and compare with this function.")
    ] = None,
    inputs: Annotated[
        list[str] | None, flag("NAME=IN.npy", "What a buffer holds at the start.", "--input", "-i")
    ] = None,
    outputs: Annotated[
        list[str] | None, flag("NAME=OUT.npy", "Save a buffer, right or wrong.", "--output", "-o")
    ] = None,
    lengths: Annotated[
        list[str] | None, flag("NAME=N", "The elements of a buffer that is made up.", "--length")
    ] = None,
    dtypes: Annotated[
        list[str] | None, flag("NAME=TYPE", "The elements' type, if the C++ does not say.", "--dtype")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed of the made-up data.")] = 0,
    tolerance: Annotated[float | None, flag("X", "The relative error to allow.")] = None,
    include_dirs: options.IncludeDirs = None,
    defines: Annotated[list[str] | None, flag("MACRO=VALUE", "Define a macro.", "-D", "--define")] = None,
    compile_commands: Annotated[str | None, flag("PATH", "Take -I and -D from this JSON file.")] = None,
    target: options.Target = "gfx942",
    compiler: Annotated[str | None, flag("PATH", "A clang, or ziglang for the wheel's.")] = None,
    unoptimised: Annotated[
        bool, typer.Option("--unoptimised", help="Slower; shows faults that -O2 hides.")
    ] = False,
    patience: Annotated[float, flag("X", "Let loops run X times as long before giving up.")] = 1,
) -> None:
    """Run a CK or HIP kernel on the CPU, and show its faults, its costs and where its output is wrong.

    `layoutalg run image-to-column` and `layoutalg run permute` run the built-in kernels instead.

    Exit status: 0 nothing found, 1 a fault or a difference, 2 bad input.
    """
    if tolerance is not None and not tolerance >= 0:
        raise LayoutError(f"--tolerance is {tolerance}; expected a number that is at least 0")
    numbers = options.parse_sizes([*(sizes or ()), *(more_sizes or ())])
    reference_file, specification = python_file.load_function(reference) if reference else ("", None)
    launch = cpp.read_launch(
        file,
        function,
        supported,
        specification,
        options.parse_macros(defines),
        include_dirs or (),
        target,
        compiler,
        not unoptimised,
        compile_commands,
    ).subs(numbers)
    launch.sizes()
    saved = _by_buffer("--output", outputs, launch)
    trial = _trial(launch, inputs, lengths, dtypes, seed)
    if specification:
        with python_file.running(reference_file), progress(f"running {specification.__name__}"):
            trial.run_reference()
    trial.measure(patience)
    results, costs = trial.arrays(), Costs(launch.target)
    run = launch.observe(results, costs, True, patience)
    for name, path in saved.items():
        arrays.write_array(path, results[name])
    comparison = Comparison(trial, results, tolerance, patience)

    _show([*run.summary(), *(f"assuming that {note}" for note in trial.notes)])
    _show(costs.table())
    # One of each kind comes first, so that a flood of one kind hides no other.
    firsts = {fault.kind: fault for fault in reversed(run.faults)}.values()
    faults = sorted(run.faults, key=lambda fault: all(fault is not first for first in firsts))
    for fault in faults[:_FAULTS_SHOWN]:
        _show(f"FAULT {fault}".split("\n"))
    hint = "" if unoptimised else "; --unoptimised also shows those that -O2 hides"
    if len(faults) > _FAULTS_SHOWN:
        _show([f"and {counted(len(faults) - _FAULTS_SHOWN, 'more fault')}"])
    _show(trial.doubted_lengths(faults))
    _show([*[f"no fault in this run{hint}"] * (not faults), *comparison.lines()])
    raise typer.Exit(WRONG if faults or not comparison.is_right else 0)


def _show(lines: Sequence[str]) -> None:
    if lines:
        say(*(printable(line, 1000) for line in lines), "")


def _by_buffer(option: str, given: Sequence[str] | None, launch: CompiledLaunch) -> dict[str, str]:
    return options.parse_pairs(option, given, [each.name for each in launch.buffers])


def _trial(
    launch: CompiledLaunch,
    inputs: Sequence[str] | None,
    lengths: Sequence[str] | None,
    dtypes: Sequence[str] | None,
    seed: int,
) -> Trial:
    types = {name: dtype_name(text) for name, text in _by_buffer("--dtype", dtypes, launch).items()}
    files = _by_buffer("--input", inputs, launch)
    dtype_of = {each.name: each.dtype for each in launch.buffers} | types
    given = {name: arrays.read_array(files[name], dtype) for name, dtype in dtype_of.items() if name in files}
    counts = {}
    for name, text in _by_buffer("--length", lengths, launch).items():
        if (
            not isinstance(count := options.parse_number(f"--length {name}", text), int)
            or count < 0
            or name in given
        ):
            raise LayoutError(
                f"--length {name} must be a count of elements, for a buffer that has no --input"
            )
        counts[name] = count
    return Trial(launch, given, counts, types, seed)
