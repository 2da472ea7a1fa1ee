"""`layoutalg diff FIRST [SECOND]`"""

import re
from dataclasses import replace
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from layoutalg import verify
from layoutalg.cli import options
from layoutalg.cli.cute_input import is_cute_argument
from layoutalg.cli.diff_tiles import Answer, Request, compare_tiles
from layoutalg.cli.inputs import Input, Source
from layoutalg.cli.options import flag
from layoutalg.cli.output import say
from layoutalg.cli.pairs import PAIR_HELP, load_pair
from layoutalg.cli.reporting import EXIT_STATUS
from layoutalg.errors import LayoutError
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution

app = options.new_app()

_FIRST_HELP = f"{PAIR_HELP} It may also hold a compiler's errors about mismatched distributions."
_SLICE_HELP = "Whether each slice of the first feeds the second. Its lengths are by default the second's."
_TRANSPOSE_HELP = "Whether the first's registers, read as its transpose, feed the second."


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer has no option whose value may be left out, so a bare --slice is given an empty one."""
        filled = [
            "--slice="
            if word == "--slice" and not re.fullmatch(r"\d[\dxX,\N{MULTIPLICATION SIGN}]*|\w+(,\w+)+", after)
            else word
            for word, after in zip(args, [*args[1:], ""])
        ]
        return super().parse_args(ctx, filled)


@app.command(cls=_Command)
def diff(
    first: Annotated[str, typer.Argument(metavar="FIRST", help=_FIRST_HELP)],
    second: Annotated[str | None, typer.Argument(metavar="SECOND", help="The other layout.")] = None,
    slices: Annotated[str | None, flag("[128x32]", _SLICE_HELP, "--slice")] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help=_TRANSPOSE_HELP)] = False,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    assume: options.Assume = None,
    target: options.Target = "gfx942",
    timeout: options.Timeout = None,
    compiler: options.Compiler = None,
) -> None:
    """Say whether two descriptors are equivalent, or what it takes to turn one distribution into another.

    Exit status: 0 the same, or fed as it is; 1 different; 2 bad input; 3 unknown.
    """
    options.check_timeout(timeout)
    request = Request(_slice_lengths(slices, defines), transpose)
    source = Source(first, (), include_dirs or (), target, compiler=compiler)
    answer = None
    if second is None and not ("::" in first or first.lower().endswith(".py") or is_cute_argument(first)):
        from layoutalg.cli.diff_message import explain_errors
        from layoutalg.cpp.handwritten.source.lexer import locate, read_source

        text = read_source(locate(first, source.include_dirs))
        source, answer = replace(source, text=text), explain_errors(text, source.name, request)
    if answer is None:
        a, b = load_pair(source, second, (TensorDescriptor, TileDistribution), defines, assume)
        status, lines = _compare(a, b, request, timeout)
        answer = Answer(status, [_heading("first: ", a), _heading("second:", b), *lines])
    say(*answer.lines)
    raise typer.Exit(EXIT_STATUS[answer.status])


def _slice_lengths(text: str | None, defines: list[str] | None) -> tuple[int, ...] | None:
    try:
        return () if text == "" else options.parse_tile(text, options.single_values(defines) if text else {})
    except LayoutError as error:
        raise LayoutError(str(error).replace("--tile", "--slice", 1)) from None


def _heading(label: str, each: Input) -> str:
    return f"{label} {each.name}    {each.place or ''}".rstrip()


def _compare(a: Input, b: Input, request: Request, timeout: float | None) -> Answer:
    if type(a.layout) is not type(b.layout):
        kinds = [f"{each.name} is a {type(each.layout).__name__}" for each in (a, b)]
        raise LayoutError(f"{' and '.join(kinds)}; give two descriptors or two distributions")
    if isinstance(a.layout, TileDistribution):
        return compare_tiles(a.layout, b.layout, request)
    if request != Request():
        raise LayoutError(
            f"--slice and --transpose are about distributions, but {a.name} and {b.name} are descriptors"
        )
    verdict = verify.equivalent(a.layout, b.layout, timeout=timeout)
    return Answer(verdict.status, repr(verdict).split("\n"))
