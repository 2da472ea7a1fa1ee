"""`layoutalg suggest WRITE [READ] --dtype TYPE [--current LDS]`"""

from typing import Annotated

import typer

from layoutalg import cpp, hardware
from layoutalg.cli import options
from layoutalg.cli.element_type import Dtype, element_type, type_notes
from layoutalg.cli.inputs import Input, Source
from layoutalg.cli.options import flag
from layoutalg.cli.output import say
from layoutalg.cli.pairs import PAIR_HELP, pair_of
from layoutalg.cli.picks import Pick, Picks
from layoutalg.cli.policy_names import given_names, traced_names
from layoutalg.cpp.lds_printing import emit_named
from layoutalg.cpp.tile_names import TileNames
from layoutalg.errors import LayoutError
from layoutalg.hardware.arrangements import Arrangement
from layoutalg.hardware.suggestion import LdsSuggestion
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.dialect import choose_target
from layoutalg.layout.distribution import TileDistribution
from layoutalg.text import shape_text

app = options.new_app()
_DECLARED = "lds_desc"


@app.command()
def suggest(
    write: Annotated[str, typer.Argument(metavar="WRITE", help=f"The writing distribution: {PAIR_HELP}")],
    dtype: Dtype,
    read: Annotated[str | None, typer.Argument(metavar="READ", help="The reading distribution.")] = None,
    current: Annotated[
        str | None, flag("FILE::NAME", "The LDS descriptor in use, which is the one to beat.", "--current")
    ] = None,
    tile: Annotated[
        str | None, flag("128x32", "The tile, if the distributions step over it.", "--tile")
    ] = None,
    names: Annotated[
        str | None, flag("kM,kK,KPack", "What the C++ calls the tile's lengths and the vector.", "--names")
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
    bindings = options.single_values(defines)
    lengths = options.parse_tile(tile, bindings)
    element = element_type(dtype, bindings)
    wanted = pair_of(write, read, (TileDistribution,))
    wanted += [] if current is None else [Pick.of(current, (TensorDescriptor,), beside=wanted[0])]
    picks = Picks(
        Source(write, (), include_dirs or (), choose_target(target), dialect, compiler=compiler), wanted
    )
    writer, consumer, *in_use = inputs = picks.load(bindings).inputs
    if lengths is None and not in_use:
        _require_one_tile(writer, consumer)
    given = None if names is None else given_names(names, len(writer.layout.encoding.hs))
    baseline = in_use[0].layout if in_use else None
    found = hardware.suggest_lds_layout(
        writer.layout, consumer.layout, element, target, lengths, dialect, current=baseline
    )
    roles = [f"written by {writer.name}", f"read by {consumer.name}", *(f"now in {d.name}" for d in in_use)]
    lines = [", ".join(roles), *repr(found).split("\n")]
    notes, code = type_notes(element, bindings), ""
    if found.arrangement is not None:
        sources = [picks.source_of(pick) for pick in wanted for _ in range(pick.wanted)]
        layouts = list(zip(sources, inputs))
        spelled = given or traced_names([*layouts[2:], *layouts[:2]], bindings, tile, found.arrangement)
        code = _code(found, found.arrangement, spelled)
        if None in spelled.lengths and given is None and (bindings or any(s.text for s in sources)):
            notes.append("a length that no constant was shown to set is left a number; name it with --names")
    say(*lines, *(f"  note    {note}" for note in notes), *(f"\n{code}".split("\n") if code else ()))
    raise typer.Exit(0 if found.is_conflict_free else 1)


def _require_one_tile(writer: Input, consumer: Input) -> None:
    first, second = (each.layout.encoding.x_lengths for each in (writer, consumer))
    if first != second:
        hint = "If one is meant to be transposed, swap its dimensions. " * (first == second[::-1])
        raise LayoutError(
            f"the tiles differ: {shape_text(first)} ({writer.name}) against "
            f"{shape_text(second)} ({consumer.name})",
            f"{hint}If they step over one tile, give it with --tile, or its descriptor with --current.",
        )


def _code(found: LdsSuggestion, arrangement: Arrangement, names: TileNames) -> str:
    if not any(names.lengths) and not names.pinned:
        return cpp.emit(found.descriptor, name=_DECLARED)
    values = dict(zip((*names.lengths, names.vector), (*arrangement.tile, arrangement.vector)))
    code = emit_named(arrangement, names, _DECLARED)
    at = ", ".join(f"{name} = {value}" for name, value in values.items() if name and name in code)
    comments = [
        f"Found for {found.packed[0].side.dtype} on {found.descriptor.target}{f', at {at}' * bool(at)}.",
        "At other sizes the assertions keep it correct, and `layoutalg banks` tells its conflicts.",
        *[f"It uses the constants of {names.home}."] * bool(names.home),
    ]
    return "\n".join([*(f"// {comment}" for comment in comments), code])
