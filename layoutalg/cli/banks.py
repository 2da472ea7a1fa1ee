"""`layoutalg banks LDS [--write NAME] [--read NAME] --dtype TYPE`"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Annotated

import typer

from layoutalg import limits
from layoutalg.checks.report import Finding
from layoutalg.cli import options
from layoutalg.cli.element_type import Dtype, element_type, type_notes
from layoutalg.cli.inputs import Input, Source
from layoutalg.cli.options import flag
from layoutalg.cli.output import say
from layoutalg.cli.picks import Pick, Picks
from layoutalg.cli.reporting import EXIT_STATUS
from layoutalg.errors import LayoutError
from layoutalg.hardware.tile_access import LdsCost, Side, SideCost, lds_cost, require_room, tile_of
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.dialect import choose_dialect, choose_target
from layoutalg.layout.distribution import TileDistribution
from layoutalg.progress import progress
from layoutalg.targets.gpus import get_target
from layoutalg.text import counted, shape_text
from layoutalg.verify.trusted.verdict import Status, worst

app = options.new_app()
MAX_ROWS = 10_000
_MOST_DRAWN = 64  # more than a picture has room for


@dataclass(frozen=True)
class _Row:
    """One configuration. With no `cost`, `error` says why."""

    setting: Mapping[str, str]  # what tells it from the other rows
    inputs: Sequence[Input] = ()  # the descriptor, then the distribution of each side
    cost: LdsCost | None = None
    error: LayoutError | None = None
    unused: frozenset[str] = frozenset()
    notes: Sequence[str] = field(default_factory=list)

    @property
    def doubts(self) -> list[Finding]:
        """What reading the C++ left open."""
        return [each for one in self.inputs for each in one.findings if each.role == "requirement"]

    @property
    def status(self) -> Status:
        if self.cost is None:
            return Status.UNKNOWN
        return worst([self.cost.status, *(each.status or Status.UNKNOWN for each in self.doubts)])

    @property
    def verdict(self) -> str:
        if self.cost is None:
            return "not checked"
        if any(side.status is Status.REFUTED for side in self.cost.sides):
            return "CONFLICTS"
        return {Status.PROVED: "conflict-free", Status.REFUTED: "WRONG", Status.UNKNOWN: "unknown"}[
            self.status
        ]


@app.command()
def banks(
    lds: Annotated[
        str, typer.Argument(metavar="LDS", help="The descriptor, as FILE::NAME or a FILE with one.")
    ],
    dtype: Dtype,
    writes: Annotated[
        list[str] | None, flag("FILE::NAME", "A distribution that stores to it. Repeatable.", "--write")
    ] = None,
    reads: Annotated[
        list[str] | None, flag("FILE::NAME", "A distribution that loads from it. Repeatable.", "--read")
    ] = None,
    transposed: Annotated[
        list[str] | None,
        flag("FILE::NAME", "One that is given to load_tile_transpose. Repeatable.", "--read-transposed"),
    ] = None,
    output: Annotated[
        str | None, flag("OUT.svg|OUT.html", "Draw each access's worst instruction.", "-o", "--output")
    ] = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    targets: options.Targets = None,
    dialect: options.OwnDialect = None,
    compiler: options.Compiler = None,
) -> None:
    """Say whether an LDS descriptor is written and read without bank conflicts, with CK's own vectors.

    A NAME alone is looked for in the descriptor's file. -D NAME=A,B,C sweeps over the values.

    Exit status: 0 conflict-free; 1 a conflict, or accesses that move the wrong data; 2 bad input; 3 unknown.
    """
    kinds = {("store", None): writes, ("load", None): reads, ("load", "transpose"): transposed}
    accesses = [(kind, each) for kind, names in kinds.items() for each in names or ()]
    if not accesses:
        raise LayoutError("conflicts depend on who accesses the descriptor; give --write, --read or both")
    wanted = [Pick.of(lds, (TensorDescriptor,))]
    wanted += [Pick.of(each, (TileDistribution,), beside=wanted[0]) for _, each in accesses]
    values = options.parse_defines(defines)
    gpus: list[str | None] = [*dict.fromkeys(targets or ())] or [None]
    count = len(gpus) * math.prod(map(len, values.values()))
    limits.require_at_most(count, MAX_ROWS, "configurations in a sweep", "split it up")
    configurations = [dict(zip(values, chosen)) for chosen in product(*values.values())]
    for target, bindings in product(gpus, configurations):  # slips are told before anything is compiled
        get_target(choose_target(target))
        element_type(dtype, bindings)
    like = Source(lds, (), include_dirs or (), dialect=dialect, compiler=compiler, rows=configurations)
    rows = []
    with progress("Checking", count) as advance:
        for target in gpus:
            like.target = choose_target(target)
            picks = Picks(like, wanted)
            for bindings in configurations:
                setting = {"target": like.target} if gpus[1:] else {}
                row = _Row(setting | {name: value for name, value in bindings.items() if values[name][1:]})
                rows.append(
                    _measured(row, picks, [op for op, _ in accesses], bindings, dtype, target, dialect)
                )
                advance(1)
    if all(row.error for row in rows):
        raise rows[0].error or AssertionError
    if output is not None:
        _draw(rows, output)
    say(*(_table(rows) if rows[1:] else _report(rows[0])), *_ending(rows))
    raise typer.Exit(EXIT_STATUS[worst(row.status for row in rows)])


def _measured(
    row: _Row,
    picks: Picks,
    ops: Sequence[tuple[str, str | None]],
    bindings: Mapping[str, str],
    dtype: str,
    target: str | None,
    dialect: str | None,
) -> _Row:
    try:
        picked, element = picks.load(bindings), element_type(dtype, bindings)
        d, *distributions = layouts = [each.layout for each in picked.inputs]
        for each in picked.inputs:
            _require_known_lengths(each)
        build = {"target": choose_target(target, *layouts), "dialect": choose_dialect(dialect, *layouts)}
        sides = [Side(op, t.built_for(**build), element, via) for (op, via), t in zip(ops, distributions)]
        if isinstance(d.element_space_size, int):
            require_room(d.element_space_size, picked.inputs[0].name, sides[0])
        cost = lds_cost(d.built_for(**build), sides)
    except LayoutError as error:
        return replace(row, error=error)
    told = [each.summary for one in picked.inputs for each in one.findings if each.name == "vector_length"]
    notes = [*type_notes(element, bindings), *told, *picked.remarks]
    return replace(row, inputs=picked.inputs, cost=cost, unused=frozenset(picked.unused), notes=notes)


def _require_known_lengths(each: Input) -> None:
    lengths = (
        each.layout.lengths if isinstance(each.layout, TensorDescriptor) else each.layout.encoding.x_lengths
    )
    if not all(isinstance(length, int) for length in lengths):
        needed = " ".join(f"-D {name}=INT" for name in each.layout.size_symbols)
        raise LayoutError(
            f"{each.name} has the lengths {lengths}, and a tile in LDS has known ones; add {needed}"
        )


def _label(status: Status) -> str:
    return status.value.upper() if status is Status.REFUTED else status.value


def _setting(rows: Sequence[_Row]) -> str:
    descriptors = [row.cost.descriptor for row in rows if row.cost]
    targets, dialects = (
        dict.fromkeys(getattr(d, part) for d in descriptors) for part in ("target", "dialect")
    )
    findings = (finding for row in rows for each in row.inputs for finding in each.findings)
    readers = dict.fromkeys(each.summary for each in findings if each.name in ("compiled", "unconfirmed"))
    facts = dict.fromkeys(f"assuming {fact}" for d in descriptors for fact in d.assumptions)
    return "; ".join([f"{', '.join(targets)}, CK {' and '.join(dialects)}", *facts, *readers])


def _report(row: _Row) -> Iterator[str]:
    assert row.cost is not None
    (lds, *users), tile = row.inputs, tile_of(row.cost.descriptor)
    size = "" if row.cost.total_bytes is None else f", {row.cost.total_bytes} bytes"
    heading = f"{lds.name}  {shape_text(tile)} of {row.cost.sides[0].side.dtype}{size}"
    yield f"{heading}    {lds.place}" if lds.place else heading
    entries = [("for", [_setting([row])])]
    for user, cost in zip(users, row.cost.sides):
        conflicts = cost.conflicts
        work = f"{counted(cost.instructions, 'instruction')}, {counted(cost.cycles, 'cycle')}"
        lines = [
            f"{cost.side.name} by {user.name}: {conflicts.summary()}",
            f"vectors of {cost.vector}; {work}, {conflicts.total_extra_cycles:,} of them extra",
            cost.side.stepping(tile),
            f"{conflicts.where}: {conflicts.worst.worst_collision()}" * (conflicts.degree > 1),
            f"Not proved: {cost.doubt}." * (cost.status is Status.UNKNOWN),
        ]
        entries.append((_label(cost.status), lines))
    entries += [(_label(fault.status), [fault.claim, *fault.details()]) for fault in row.cost.faults]
    entries += [(_label(each.status or Status.UNKNOWN), [each.summary]) for each in row.doubts]
    for label, lines in entries:
        for number, line in enumerate(filter(None, lines)):
            yield f"  {'' if number else label:<9}{line}"


def _table(rows: Sequence[_Row]) -> Iterator[str]:
    first = next(row for row in rows if row.cost)
    assert first.cost is not None
    sides = [cost.side.name for cost in first.cost.sides]
    users = (f"{side} by {each.name}" for side, each in zip(sides, first.inputs[1:]))
    yield f"{', '.join([first.inputs[0].name, *users])}    for {_setting(rows)}"
    table = [[*first.setting, "tile", "bytes", *sides, "status"]]
    for row in rows:
        cells = ["-"] * (2 + len(sides))
        if cost := row.cost:
            tile = tile_of(cost.descriptor)
            cells = [
                shape_text(tile),
                str(cost.total_bytes or "?"),
                *(_cell(each, tile) for each in cost.sides),
            ]
        table.append([*row.setting.values(), *cells, ": ".join([row.verdict, *_reasons(row)[:1]])])
    widths = [max(map(len, column)) for column in zip(*table)]
    yield from ("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)


def _cell(cost: SideCost, tile: Sequence[int]) -> str:
    steps = math.prod(cost.side.steps(tile))
    return f"degree {cost.conflicts.degree}, vectors of {cost.vector}" + f", {steps} steps" * (steps > 1)


def _reasons(row: _Row) -> list[str]:
    """Why a row is not conflict-free, where its degrees do not show that."""
    if row.cost is None:
        return str(row.error).splitlines()
    return [
        *(f"{fault.claim} is {fault.status.value}" for fault in row.cost.faults),
        *(f"{side.side.name}: {side.doubt}" for side in row.cost.sides if side.status is Status.UNKNOWN),
        *(each.summary for each in row.doubts),
    ]


def _ending(rows: Sequence[_Row]) -> Iterator[str]:
    measured = [row for row in rows if row.cost]
    sides = [side for row in rows if row.cost for side in row.cost.sides]
    notes = [
        *(f"unconfirmed: {fact}" for side in sides for fact in side.conflicts.inferred),
        *(note for row in rows for note in row.notes),
        *(
            f"-D {name} was not used"
            for name in sorted(frozenset.intersection(*(r.unused for r in measured)))
        ),
    ]
    if any(side.status is Status.REFUTED for side in sides):
        notes.append("`layoutalg suggest WRITE READ --current LDS` searches for a better layout")
    yield from (f"note: {note}" for note in dict.fromkeys(notes))
    if rows[1:]:
        counts = Counter(row.verdict.lower() for row in rows)
        words = {"conflicts": "with conflicts"}
        listed = ", ".join(
            f"{count} {words.get(verdict, verdict)}" for verdict, count in sorted(counts.items())
        )
        yield f"{len(rows)} configurations: {listed}"
    else:
        yield f"{rows[0].verdict} on {sides[0].side.target}"


def _draw(rows: Sequence[_Row], output: str) -> None:
    from layoutalg.show import picture

    drawn = {}
    # A long sweep does not fit in one picture, so the conflicts come first.
    for row in sorted(rows, key=lambda row: row.status is not Status.REFUTED):
        for user, cost in zip(row.inputs[1:], row.cost.sides if row.cost else ()):
            setting = (f"{name}={value}" for name, value in row.setting.items() if name != "target")
            title = " ".join([f"{cost.side.name} by {user.name}", *setting])
            drawn[title + f" on {cost.side.target}" * ("target" in row.setting)] = cost.conflicts
    picture(dict(list(drawn.items())[:_MOST_DRAWN])).save(output)
