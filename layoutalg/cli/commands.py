"""The subcommands. Each is a module with a Typer `app`, imported only when it runs."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from layoutalg.cli.output import BAD_INPUT
from layoutalg.errors import LayoutError
from layoutalg.text import printable

_KERNELS = ("image-to-column", "permute")
_COMMANDS = {
    "check": "Prove or refute the layouts in Python or C++ files, or a built-in kernel.",
    "run": "Run a C++ file or a built-in kernel on the CPU, and show what goes wrong.",
    "show": "Draw a layout as SVG, as HTML or in the terminal.",
    "diff": "Compare two descriptors or two distributions.",
    "banks": "Say whether an LDS descriptor is written and read without bank conflicts.",
    "suggest": "Find an LDS layout without bank conflicts.",
    "design": "Find the distribution that loads a tile with the widest coalesced vectors.",
    "replay": "Re-check saved certificates.",
}
# For files, and for a built-in kernel.
_MODULES = {"check": ("check", "check_kernel"), "show": ("show", "show_kernel"), "run": ("run_file", "run")}
_USAGE = "\n".join(
    [
        "Usage: layoutalg COMMAND [ARGS]...",
        "",
        *(f"  {name:<9}{purpose}" for name, purpose in _COMMANDS.items()),
        "",
        "layoutalg COMMAND --help describes one; layoutalg --version prints the version.",
    ]
)


def dispatch(command: str = "", *rest: str) -> int:
    if command == "--version":
        print(f"layoutalg {import_module('importlib.metadata').version('layoutalg')}")
        return 0
    if command in ("--help", "-h"):
        print(_USAGE)
        return 0
    if command not in _COMMANDS:
        print(f"error: there is no command {command!r}\n\n{_USAGE}" if command else _USAGE, file=sys.stderr)
        return BAD_INPUT
    module = _MODULES[command][_names_a_kernel(command, rest)] if command in _MODULES else command
    return _invoke(import_module(f"layoutalg.cli.{module}").app, f"layoutalg {command}", rest)


def _invoke(app: Any, name: str, arguments: Sequence[str]) -> int:
    """Not `app()`, which has its own ideas of what to print and exit with."""
    import typer

    usage_error: Any = typer.BadParameter.__base__  # Click's class, or that of Typer's copy of Click
    command = typer.main.get_command(app)
    try:
        with command.make_context(name, list(arguments)) as context:
            command.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    except usage_error as error:
        error.message = printable(error.message)
        error.show()
        return BAD_INPUT
    return 0


def _names_a_kernel(command: str, rest: Sequence[str]) -> bool:
    if rest and rest[0] in _KERNELS:
        return True
    if any(argument.partition("=")[0] == "--shape" for argument in rest):
        forms = " or ".join(f"`layoutalg {command} {kernel}`" for kernel in _KERNELS)
        raise LayoutError(f"--shape describes a built-in kernel, whose name comes first: {forms}")
    return False
