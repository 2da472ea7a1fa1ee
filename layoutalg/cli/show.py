"""`layoutalg show FILE...`"""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from rich.console import Console

from layoutalg.cli import launch_file, options
from layoutalg.cli.inputs import Input, Source
from layoutalg.cli.options import flag
from layoutalg.cli.outcomes import Questions, check_inputs
from layoutalg.errors import LayoutError
from layoutalg.layout.dialect import choose_dialect
from layoutalg.project.checks import Check
from layoutalg.show import Picture, picture

app = options.new_app()

Output = Annotated[str | None, flag("OUT.svg|OUT.html", "Write a file, not the terminal.", "-o", "--output")]
Thread = Annotated[int | None, flag("N", "Pick out what one thread holds.", "--thread")]
Element = Annotated[str | None, flag("70,13", "Pick out one element and follow it down.", "--element")]
Operation = Annotated[str, flag("load|store|update", "The access whose LDS banks are drawn.", "--op")]
IsChecked = Annotated[
    bool,
    typer.Option("--check", help="Draw the report and its counterexamples, as any requirement does."),
]


@app.command()
def show(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help=options.FILE_HELP)],
    output: Output = None,
    thread: Thread = None,
    element: Element = None,
    op: Operation = "load",
    check: IsChecked = False,
    function: options.Function = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    assume: options.Assume = None,
    require: options.Require = None,
    tile: options.Tile = None,
    target: options.Target = "gfx942",
    dialect: options.OwnDialect = None,
    timeout: options.Timeout = None,
    compiler: options.Compiler = None,
    launch: launch_file.Function = None,
    supported: launch_file.Supported = None,
    reference: launch_file.Reference = None,
    sizes: launch_file.Sizes = None,
    audit: launch_file.Audit = False,
    compile_commands: launch_file.CompileCommands = None,
) -> None:
    """Draw the layouts in Python or C++ files, in the terminal or as SVG or HTML.

    With --launch, draw the kernel that a C++ file launches.

    For a built-in kernel, see `layoutalg show image-to-column --help` or `layoutalg show permute --help`.

    Exit status: 0 drawn, whatever a report says; 2 bad input.
    """
    lengths = options.parse_tile(tile, options.single_values(defines))
    questions = Questions(target, dialect, tuple(require or ()), lengths, timeout)
    index = _parse_element(element)
    if chosen := launch_file.LaunchOptions(launch, supported, reference, sizes, audit, compile_commands):
        asked = chosen.applied(
            Check("", include_dirs=include_dirs or (), compiler=compiler, assume=assume or ()), files
        )
        read = launch_file.read_launch(asked, target, options.parse_macros(defines))
        is_checked = check or audit or require
        subject = launch_file.check_launch(read, audit, questions).reports[0] if is_checked else read
        _publish(picture(subject, thread=thread, element=index), output)
        return
    functions, folders = [function] if function else [], include_dirs or ()
    sources = [Source(file, functions, folders, target, dialect, compiler=compiler) for file in files]
    inputs = [each for source in sources for each in source.layouts(defines, assume)]
    draw(inputs, questions, check, output, thread=thread, element=index, op=op)


def draw(
    inputs: Sequence[Input], questions: Questions, check: bool, output: str | None, **choices: Any
) -> None:
    is_checked = bool(check or questions.require or questions.tile)
    layouts = [each.layout for each in inputs]
    subjects = check_inputs(inputs, questions, certify=False).reports if is_checked else layouts
    drawn = picture(
        _by_name(inputs, subjects),
        target=questions.target,
        dialect=choose_dialect(questions.dialect, *layouts),
        **choices,
    )
    _publish(drawn, output)


def _publish(drawn: Picture, output: str | None) -> None:
    if output is not None:
        drawn.save(output)
    elif (console := Console()).is_terminal:
        console.print(drawn)
    else:
        typer.echo(str(drawn))


def _by_name(inputs: Sequence[Input], subjects: Sequence[Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for number, (each, subject) in enumerate(zip(inputs, subjects), start=1):
        named[f"{each.name} #{number}" if each.name in named else each.name] = subject
    return named


def _parse_element(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    parts = text.strip().strip("()[]").replace(",", " ").split()
    if not parts or not all(re.fullmatch("[0-9]{1,70}", part) for part in parts):
        raise LayoutError(f"--element is {text!r}; expected indices joined by commas, such as 70,13")
    return tuple(map(int, parts))
