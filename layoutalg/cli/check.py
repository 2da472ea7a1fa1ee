"""`layoutalg check FILE...`"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

from layoutalg.cli import options
from layoutalg.cli.inputs import Loaded, Source, assumed
from layoutalg.cli.main import BAD_INPUT
from layoutalg.cli.reporting import Questions, check_inputs, printable, publish
from layoutalg.errors import LayoutError

app = options.new_app()


@app.command()
def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help=options.FILE_HELP)],
    function: options.Function = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    assume: options.Assume = None,
    require: options.Require = None,
    tile: options.Tile = None,
    target: options.Target = "gfx942",
    dialect: options.Dialect = "2024",
    output_format: options.OutputFormat = options.Format.TEXT,
    timeout: options.Timeout = 10,
    certificate: options.CertificatePath = None,
) -> None:
    """Prove or refute the layouts in Python or C++ files. -D NAME=A,B,C sweeps over the values.

    For a built-in kernel, see `layoutalg check image-to-column --help` or `layoutalg check permute --help`.

    Exit status: 0 all proved, 1 something refuted, 2 bad input, 3 something unknown.
    """
    sources = [Source(file, function, include_dirs or (), target) for file in dict.fromkeys(files)]
    values = options.parse_defines(defines)
    first = {name: choices[0] for name, choices in values.items()}
    questions = Questions(target, dialect, tuple(require or ()), options.parse_tile(tile, first), timeout)
    certify = certificate is not None
    if any(len(choices) > 1 for choices in values.values()):
        from layoutalg.cli.sweep import Sweep, run_sweep

        outcomes, unused = run_sweep(Sweep(sources, values, assume or (), questions, tile, certify))
        raise typer.Exit(publish(outcomes, _notes(defines or (), unused), output_format, certificate))
    loaded = _load_each(sources, first)
    if loaded:
        inputs = assumed([each for one in loaded for each in one.inputs], assume or ())
        unused = set.intersection(*(set(one.unused) for one in loaded))
        status = publish(
            [check_inputs(inputs, questions, certify)],
            _notes(defines or (), unused),
            output_format,
            certificate,
        )
    raise typer.Exit(status if len(loaded) == len(sources) else BAD_INPUT)


def _load_each(sources: Sequence[Source], bindings: dict[str, str]) -> list[Loaded]:
    """One bad file does not keep the others from being checked."""
    loaded = []
    for source in sources:
        try:
            loaded.append(source.load(bindings))
        except LayoutError as error:
            typer.echo(f"error: {printable(str(error))}", err=True)
    return loaded


def _notes(defines: Iterable[str], unused: Iterable[str]) -> list[str]:
    counts = Counter(define.partition("=")[0].strip() for define in dict.fromkeys(defines))
    overridden = [
        f"-D {name} was given {count} times and only the last counts; to sweep, write -D {name}=A,B"
        for name, count in counts.items()
        if count > 1
    ]
    return [*overridden, *(f"-D {name} was not used" for name in sorted(unused))]
