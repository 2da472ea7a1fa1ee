"""The `layoutalg` command. Each subcommand is a module with a Typer `app`, imported only when it runs."""

import sys
from collections.abc import Sequence
from importlib import import_module

from layoutalg.errors import LayoutError

BAD_INPUT = 2
INTERRUPTED = 130
_KERNELS = ("image-to-column", "permute")
_COMMANDS = {
    "check": "Prove or refute the layouts in Python or C++ files, or a built-in kernel.",
    "run": "Run a built-in kernel on data and compare with the plain operation.",
    "show": "Draw a layout as SVG, as HTML or in the terminal.",
    "diff": "Compare two descriptors or two distributions.",
    "suggest": "Find an LDS layout without bank conflicts.",
    "replay": "Re-check saved certificates.",
}
_USAGE = "\n".join(
    [
        "Usage: layoutalg COMMAND [ARGS]...",
        "",
        *(f"  {name:<9}{purpose}" for name, purpose in _COMMANDS.items()),
        "",
        "layoutalg COMMAND --help describes one; layoutalg --version prints the version.",
    ]
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if command == "--version":
        print(f"layoutalg {import_module('importlib.metadata').version('layoutalg')}")
        return 0
    if command in ("--help", "-h"):
        print(_USAGE)
        return 0
    if command not in _COMMANDS:
        print(f"error: there is no command {command!r}\n\n{_USAGE}" if command else _USAGE, file=sys.stderr)
        return BAD_INPUT
    names_a_kernel = command in ("check", "show") and rest and rest[0] in _KERNELS
    module = f"{command}_kernel" if names_a_kernel else command
    try:
        import_module(f"layoutalg.cli.{module}").app(rest, prog_name=f"layoutalg {command}")
    except SystemExit as stop:
        return int(stop.code or 0)
    except LayoutError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
