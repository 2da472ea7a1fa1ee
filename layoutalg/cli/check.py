"""`layoutalg check [FILE | DIRECTORY]...`"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated

import typer

from layoutalg import limits
from layoutalg.cli import launch_file, options, workers
from layoutalg.cli.inputs import Loaded, Source, combined
from layoutalg.cli.options import flag
from layoutalg.cli.outcomes import Outcome, check_configuration, questions_of
from layoutalg.cli.output import BAD_INPUT, refuse
from layoutalg.cli.publishing import publish, publishing_errors
from layoutalg.errors import LayoutError
from layoutalg.place import Place
from layoutalg.project.checks import ALL, MAX_CONFIGURATIONS, Check, is_project

app = options.new_app()

Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE | DIRECTORY]", help=f"{options.FILE_HELP} With none, layoutalg.toml."),
]
Excluded = Annotated[
    list[str] | None, flag("PATTERN", "Leave out these layouts, or these files of a folder.", "--exclude")
]
BlockSize = Annotated[str | None, flag("256", "The threads that each distribution must use.", "--block-size")]
Vector = Annotated[str | None, flag("8", "The vector that each layout must allow.", "--vector")]
AllowOverlap = Annotated[
    bool, typer.Option("--allow-overlap", help="An LDS descriptor need not be injective.")
]
Changed = Annotated[bool, typer.Option("--changed", help="For a hook: check all that the files bear on.")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Use no result of an earlier run.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Print every report of a folder or a project.")
]
Jobs = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, metavar="N", help="Use N cores, and not all.")
]


@app.command()
def check(
    files: Files = None,
    functions: options.Functions = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    assume: options.Assume = None,
    require: options.Require = None,
    tile: options.Tile = None,
    block_size: BlockSize = None,
    vector: Vector = None,
    allow_overlap: AllowOverlap = False,
    excluded: Excluded = None,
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
    changed: Changed = False,
    no_cache: NoCache = False,
    verbose: Verbose = False,
    jobs: Jobs = None,
) -> None:
    """Prove or refute the layouts in Python or C++ files. -D NAME=A,B,C sweeps over the values.

    With --launch, prove or refute the kernels of a C++ file, for all shapes.

    With no argument, check what layoutalg.toml lists.

    For a built-in kernel, see `layoutalg check image-to-column --help` or `layoutalg check permute --help`.

    Exit status: 0 all proved, 1 something refuted, 2 bad input, 3 something unknown.
    """
    arguments, jobs = [*dict.fromkeys(files or ())], jobs or workers.cores()
    with publishing_errors(output_format):
        given = Check(
            "",
            functions=functions or (),
            excluded=excluded or (),
            include_dirs=include_dirs or (),
            targets=[*dict.fromkeys(targets or ())],
            dialect=dialect,
            compiler=compiler,
            timeout=timeout,
            assume=assume or (),
            require={ALL: require or ()},
            tile={} if tile is None else {ALL: tile},
            block_size={} if block_size is None else {ALL: block_size},
            vector={} if vector is None else {ALL: vector},
            allows_overlap=allow_overlap,
        )
        for target in given.targets or ["gfx942"]:
            questions_of(replace(given, tile={}, block_size={}, vector={}), target, {})
        alone = replace(given, targets=given.targets or ["gfx942"])
        errors: list[str] = []
        summarised = None
        if chosen := launch_file.LaunchOptions(launch, supported, reference, sizes, audit, compile_commands):
            outcomes, notes = (
                _check_launch(chosen.applied(alone, arguments), options.parse_macros(defines)),
                [],
            )
        elif changed or is_project(arguments):
            from layoutalg.cli import project
            from layoutalg.project.selection import checks_for

            checks = checks_for(arguments, replace(given, rows=_rows(defines)), changed)
            touched = arguments if changed and arguments else None
            run = project.run_checks(checks, touched, jobs, not no_cache, certificate is not None)
            outcomes, notes, errors, summarised = run.outcomes, run.notes, run.errors, (run.reused, verbose)
            project.tell_errors(errors, verbose)
        else:
            asked = replace(alone, rows=_rows(defines))
            outcomes, unused = _check_files(arguments, asked, errors, jobs, certificate is not None)
            notes = _notes(defines or (), unused)
    status = publish(outcomes, notes, output_format, certificate, errors, summarised)
    raise typer.Exit(BAD_INPUT if errors else status)


def _rows(defines: list[str] | None) -> list[dict[str, str]]:
    values = options.parse_defines(defines)
    count = math.prod(map(len, values.values()))
    limits.require_at_most(count, MAX_CONFIGURATIONS, "configurations in a sweep", "split it up")
    return [dict(zip(values, chosen)) for chosen in product(*values.values())]


def _check_launch(asked: Check, macros: Mapping[str, str]) -> list[Outcome]:
    if asked.functions or asked.tile or asked.block_size or asked.vector:
        raise LayoutError(
            "--function and --tile are about layouts, so they do not go with --launch; "
            "nor do --block-size and --vector"
        )
    outcomes = []
    for target in asked.targets:
        launch = launch_file.read_launch(asked, target, macros)
        outcome = launch_file.check_launch(launch, asked.audit, questions_of(asked, target, {}))
        outcomes.append(replace(outcome, origins=[Place(asked.file, 1)]))
    return outcomes


def _check_files(
    files: Sequence[str], asked: Check, errors: list[str], jobs: int, certify: bool
) -> tuple[list[Outcome], set[str]]:
    """With the bindings that nothing used."""
    given = [
        Source(file, asked.functions, asked.include_dirs, dialect=asked.dialect, compiler=asked.compiler)
        for file in files
    ]
    outcomes: list[Outcome] = []
    unused = set(first := asked.rows[0])
    for target in asked.targets:
        questions_of(asked, target, first)
        sources = [source.for_target(target) for source in given]
        if len(asked.rows) > 1:
            from layoutalg.cli.sweep import Sweep, run_sweep

            rows, left = run_sweep(Sweep(sources, asked, target, certify), jobs)
            outcomes += rows
            unused &= left
        elif loaded := _load_each(sources, first, errors):
            outcomes.append(outcome := check_configuration(loaded.inputs, asked, target, first, certify))
            outcome.remarks = [*loaded.remarks, *outcome.remarks]
            unused &= set(loaded.unused)
    for outcome in outcomes:
        outcome.origins = [Place(file, 1) for file in files]
    return outcomes, unused


def _load_each(sources: Sequence[Source], bindings: Mapping[str, str], errors: list[str]) -> Loaded | None:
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
