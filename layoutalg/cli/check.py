"""`layoutalg check FILE...`"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from layoutalg.cli import launch_file, options
from layoutalg.cli.inputs import Loaded, Source, assumed, combined
from layoutalg.cli.outcomes import Outcome, Questions, check_inputs
from layoutalg.cli.output import BAD_INPUT, refuse
from layoutalg.cli.reporting import publish
from layoutalg.errors import LayoutError

app = options.new_app()


@app.command()
def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help=options.FILE_HELP)],
    functions: options.Functions = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    assume: options.Assume = None,
    require: options.Require = None,
    tile: options.Tile = None,
    targets: options.Targets = None,
    dialect: options.OwnDialect = None,
    output_format: options.OutputFormat = options.Format.TEXT,
    timeout: options.Timeout = None,
    certificate: options.CertificatePath = None,
    compiler: options.Compiler = None,
    launch: launch_file.Function = None,
    supported: launch_file.Supported = None,
    reference: launch_file.Reference = None,
    sizes: launch_file.Sizes = None,
    audit: launch_file.Audit = False,
    compile_commands: launch_file.CompileCommands = None,
) -> None:
    """Prove or refute the layouts in Python or C++ files. -D NAME=A,B,C sweeps over the values.

    With --launch, prove or refute the kernels of a C++ file, for all shapes.

    For a built-in kernel, see `layoutalg check image-to-column --help` or `layoutalg check permute --help`.

    Exit status: 0 all proved, 1 something refuted, 2 bad input, 3 something unknown.
    """
    if chosen := launch_file.LaunchOptions(launch, supported, reference, sizes, audit, compile_commands):
        if functions or tile:
            raise LayoutError("--function and --tile are about layouts, so they do not go with --launch")
        checked = []
        for target in dict.fromkeys(targets or ["gfx942"]):
            asked = Questions(target, dialect, tuple(require or ()), None, timeout)
            checked.append(
                chosen.check(chosen.read(files, include_dirs, defines, assume, target, compiler), asked)
            )
        raise typer.Exit(publish(checked, [], output_format, certificate))
    given = [
        Source(file, functions or (), include_dirs or (), dialect=dialect, compiler=compiler)
        for file in dict.fromkeys(files)
    ]
    values = options.parse_defines(defines)
    first = {name: choices[0] for name, choices in values.items()}
    lengths = options.parse_tile(tile, first)
    runs = [
        Questions(target, dialect, tuple(require or ()), lengths, timeout)
        for target in dict.fromkeys(targets or ["gfx942"])
    ]
    certify = certificate is not None
    outcomes: list[Outcome] = []
    unused = set(values)
    errors: list[str] = []
    for questions in runs:
        sources = [source.for_target(questions.target) for source in given]
        if any(len(choices) > 1 for choices in values.values()):
            from layoutalg.cli.sweep import Sweep, run_sweep

            rows, left = run_sweep(Sweep(sources, values, assume or (), questions, tile, certify))
            outcomes += rows
            unused &= left
        elif loaded := _load_each(sources, first, errors):
            outcomes.append(check_inputs(assumed(loaded.inputs, assume or ()), questions, certify))
            outcomes[-1].remarks = loaded.remarks
            unused &= set(loaded.unused)
    status = (
        publish(outcomes, _notes(defines or (), unused), output_format, certificate)
        if outcomes
        else BAD_INPUT
    )
    raise typer.Exit(BAD_INPUT if errors else status)


def _load_each(sources: Sequence[Source], bindings: dict[str, str], errors: list[str]) -> Loaded | None:
    """One bad file does not keep the others from being checked. Its message is added to `errors`."""
    good, loaded = [], []
    for source in sources:
        try:
            loaded.append(source.load(bindings))
            good.append(source)
        except LayoutError as error:
            if str(error) not in errors:
                errors.append(str(error))
                refuse(error)
    return combined(good, loaded) if loaded else None


def _notes(defines: Iterable[str], unused: Iterable[str]) -> list[str]:
    counts = Counter(define.partition("=")[0].strip() for define in dict.fromkeys(defines))
    overridden = [
        f"-D {name} was given {count} times and only the last counts; to sweep, write -D {name}=A,B"
        for name, count in counts.items()
        if count > 1
    ]
    return [*overridden, *(f"-D {name} was not used" for name in sorted(unused))]
