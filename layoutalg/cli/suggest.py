"""`layoutalg suggest WRITE [READ] --dtype TYPE`"""

from typing import Annotated

import typer

from layoutalg import cpp, hardware
from layoutalg.cli import options
from layoutalg.cli.inputs import Source
from layoutalg.cli.options import flag
from layoutalg.cli.output import say
from layoutalg.cli.pairs import PAIR_HELP, load_pair
from layoutalg.layout.dialect import choose_target
from layoutalg.layout.distribution import TileDistribution

app = options.new_app()


@app.command()
def suggest(
    write: Annotated[str, typer.Argument(metavar="WRITE", help=f"The writing distribution: {PAIR_HELP}")],
    dtype: Annotated[str, flag("TYPE", "The element type, such as fp16.")],
    read: Annotated[str | None, typer.Argument(metavar="READ", help="The reading distribution.")] = None,
    tile: Annotated[
        str | None, flag("128x32", "The tile, if the distributions step over it.", "--tile")
    ] = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    target: Annotated[str | None, flag("GPU", "The GPU, if not the distributions' own.")] = None,
    dialect: options.OwnDialect = None,
    compiler: options.Compiler = None,
) -> None:
    """Find the cheapest LDS layout without bank conflicts for a tile, and print it as CK C++.

    Exit status: 0 conflict-free; 1 conflicts remain in the best layout found; 2 bad input.
    """
    lengths = options.parse_tile(tile, options.single_values(defines))
    source = Source(write, (), include_dirs or (), choose_target(target), dialect, compiler=compiler)
    writer, consumer = load_pair(source, read, (TileDistribution,), defines)
    found = hardware.suggest_lds_layout(writer.layout, consumer.layout, dtype, target, lengths, dialect)
    code = cpp.emit(found.descriptor, name="lds_desc")
    say(f"written by {writer.name}, read by {consumer.name}", *f"{found!r}\n\n{code}".split("\n"))
    raise typer.Exit(0 if found.is_conflict_free else 1)
