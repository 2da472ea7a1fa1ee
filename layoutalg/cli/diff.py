"""`layoutalg diff FIRST [SECOND]`"""

from typing import Annotated

import typer

from layoutalg import verify
from layoutalg.algebra.comparison import Conversion, Undecided, compare_distributions
from layoutalg.cli import options
from layoutalg.cli.inputs import Source
from layoutalg.cli.output import say
from layoutalg.cli.pairs import PAIR_HELP, load_pair
from layoutalg.cli.reporting import EXIT_STATUS
from layoutalg.errors import LayoutError
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.verify.trusted.verdict import Status

app = options.new_app()


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="FIRST", help=PAIR_HELP)],
    second: Annotated[str | None, typer.Argument(metavar="SECOND", help="Likewise.")] = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    assume: options.Assume = None,
    target: options.Target = "gfx942",
    timeout: options.Timeout = None,
    compiler: options.Compiler = None,
) -> None:
    """Say whether two descriptors are equivalent, or what it takes to turn one distribution into another.

    Exit status: 0 the same; 1 different; 2 bad input; 3 unknown.
    """
    options.check_timeout(timeout)
    source = Source(first, (), include_dirs or (), target, compiler=compiler)
    a, b = load_pair(source, second, (TensorDescriptor, TileDistribution), defines, assume)
    if type(a.layout) is not type(b.layout):
        kinds = [f"{each.name} is a {type(each.layout).__name__}" for each in (a, b)]
        raise LayoutError(f"{' and '.join(kinds)}; give two descriptors or two distributions")
    if isinstance(a.layout, TensorDescriptor):
        verdict = verify.equivalent(a.layout, b.layout, timeout=timeout)
        status, text = verdict.status, repr(verdict)
    else:
        status, text = _compare(a.layout, b.layout)
    say(f"first:  {a.name}    {a.place}", f"second: {b.name}    {b.place}", *text.split("\n"))
    raise typer.Exit(EXIT_STATUS[status])


def _compare(a: TileDistribution, b: TileDistribution) -> tuple[Status, str]:
    try:
        comparison = compare_distributions(a, b)
    except Undecided as error:
        return Status.UNKNOWN, f"unknown: {error}"
    return Status.PROVED if comparison.kind is Conversion.IDENTICAL else Status.REFUTED, repr(comparison)
