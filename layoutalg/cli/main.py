"""The `layoutalg` command. Each subcommand is a module with a Typer `app`, imported only when it runs."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from layoutalg.errors import LayoutError

BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141
_KERNELS = ("image-to-column", "permute")
_COMMANDS = {
    "check": "Prove or refute the layouts in Python or C++ files, or a built-in kernel.",
    "run": "Run a C++ file or a built-in kernel on the CPU, and show what goes wrong.",
    "show": "Draw a layout as SVG, as HTML or in the terminal.",
    "diff": "Compare two descriptors or two distributions.",
    "suggest": "Find an LDS layout without bank conflicts.",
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


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        status = _dispatch(*(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except LayoutError as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("there is not enough memory for this input")
    except BrokenPipeError:
        _drop_output()
        return PIPE_CLOSED
    except OSError as error:
        _drop_output()
        return _refuse(f"the command could not finish: {error}")
    return status


def _refuse(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return BAD_INPUT


def _drop_output() -> None:
    """Python flushes standard output as it exits, which must not fail once more."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(command: str = "", *rest: str) -> int:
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
    try:
        import_module(f"layoutalg.cli.{module}").app(list(rest), prog_name=f"layoutalg {command}")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer's status for it, 1, would say "refuted"
            raise stop.__context__ from None
        return int(stop.code or 0)
    return 0


def _names_a_kernel(command: str, rest: Sequence[str]) -> bool:
    if rest and rest[0] in _KERNELS:
        return True
    if any(argument.partition("=")[0] == "--shape" for argument in rest):
        forms = " or ".join(f"`layoutalg {command} {kernel}`" for kernel in _KERNELS)
        raise LayoutError(f"--shape describes a built-in kernel, whose name comes first: {forms}")
    return False
