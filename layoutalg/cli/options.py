"""Options that several commands share."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

from layoutalg.errors import LayoutError
from layoutalg.text import printable


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"


def flag(metavar: str, help: str, *names: str) -> Any:
    """Without `names`, a flag is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=help)


FILE_HELP = "A Python file, C++ text or CuTe text; - is standard input."

Function = Annotated[str | None, flag("NAME", "The one function, alias or variable to take.", "--function")]
Functions = Annotated[
    list[str] | None, flag("NAME", "A function, alias, variable or struct to take. Repeatable.", "--function")
]
IncludeDirs = Annotated[list[str] | None, flag("DIR", "A folder to search for includes.", "-I", "--include")]
Defines = Annotated[
    list[str] | None,
    flag(
        "NAME=VALUE",
        "Set a template parameter, member path, local, macro or symbolic size.",
        "-D",
        "--define",
    ),
]
Assume = Annotated[
    list[str] | None, flag("EXPR", 'A fact about symbolic sizes, such as "C % 8 == 0".', "--assume")
]
Target = Annotated[str, flag("GPU", "The GPU architecture.", "--target")]
Dialect = Annotated[str, flag("2024|develop", "Which CK's rules apply.", "--ck")]
Targets = Annotated[
    list[str] | None, flag("GPU", "The GPU architecture: gfx942 by default. Repeatable.", "--target")
]
OwnDialect = Annotated[
    str | None, flag("2024|develop", "Which CK's rules apply: by default, its headers tell.", "--ck")
]
Require = Annotated[
    list[str] | None, flag("PROPERTY", "Make a fact, such as injective, a requirement.", "--require")
]
Tile = Annotated[str | None, flag("128x32", "The tile to cover: lengths, or -D names as in kM,kK.", "--tile")]
Compiler = Annotated[
    str | None, flag("PATH|none", "The clang that reads C++; none reads it without one.", "--compiler")
]
Timeout = Annotated[
    float | None, flag("SECONDS", "A time limit per layout. Above 10 it also buys more work.", "--timeout")
]
OutputFormat = Annotated[Format, typer.Option("--format", help="How to print the reports.")]
CertificatePath = Annotated[
    str | None, flag("OUT", "Save the proofs, for layoutalg replay.", "--certificate")
]


def new_app(summary: str | None = None) -> typer.Typer:
    """A command with plain help, under both -h and --help."""
    return typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        help=summary,
    )


def parse_tile(text: str | None, bindings: Mapping[str, str]) -> tuple[int, ...] | None:
    """Lengths, or names given to -D, so that the tile can follow a sweep.

    >>> parse_tile("128x32", {}), parse_tile("kM,32", {"Problem::kM": "96"})
    ((128, 32), (96, 32))
    """
    if text is None:
        return None
    lengths = []
    for part in re.split("," if "," in text else "[xX\N{MULTIPLICATION SIGN}]", text):
        if (length := _length(part, bindings)) is None:
            raise LayoutError(
                f"--tile is {text!r}, and {part.strip()!r} is neither a length nor the name of one -D that "
                "gives one; expected lengths such as 128x32, or -D names such as kM,kK"
            )
        lengths.append(length)
    return tuple(lengths)


def parse_count(option: str, text: str | None, bindings: Mapping[str, str]) -> int | None:
    """
    >>> parse_count("--block-size", "kBlockSize", {"kBlockSize": "256"})
    256
    """
    if text is None:
        return None
    if (count := _length(text, bindings)) is None:
        raise LayoutError(
            f"{option} is {text!r}; expected a positive integer, or the name of a -D that gives one"
        )
    return count


def _length(text: str, bindings: Mapping[str, str]) -> int | None:
    values = [value for name, value in bindings.items() if f"::{name}".endswith(f"::{text.strip()}")]
    length = values[0] if len(values) == 1 else text.strip()
    return int(length) if re.fullmatch("0*[1-9][0-9]{0,18}", length) else None


def parse_defines(defines: list[str] | None) -> dict[str, list[str]]:
    """The values of each -D. A comma outside brackets separates the values of a sweep.

    >>> parse_defines(["kM=64,96", "Tile=sequence<32,32>", "FAST"])
    {'kM': ['64', '96'], 'Tile': ['sequence<32,32>'], 'FAST': ['1']}
    """
    parsed = {}
    for define in defines or ():
        name, has_value, text = define.partition("=")
        values, depth = [""], 0
        for piece in re.findall(r"<<|.", text if has_value else "1", re.DOTALL):
            depth = max(0, depth + (piece in tuple("<({[")) - (piece in tuple(">)}]")))
            if piece == "," and depth == 0:
                values.append("")
            else:
                values[-1] += piece
        values = [value.strip() for value in values]
        if not name.strip() or not all(values):
            raise LayoutError(f"cannot read -D {define}; expected NAME=VALUE, or NAME=A,B,C for a sweep")
        parsed[name.strip()] = list(dict.fromkeys(values))
    return parsed


def single_values(defines: list[str] | None) -> dict[str, str]:
    """The value of each -D, for a command that does not sweep."""
    values = parse_defines(defines)
    if swept := [name for name, choices in values.items() if len(choices) > 1]:
        raise LayoutError(f"-D {swept[0]} has several values, but only `check` and `banks` sweep; give one")
    return {name: choices[0] for name, choices in values.items()}


def parse_pairs(
    option: str, given: Sequence[str] | None, names: Collection[str] | None = None
) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for each in given or ():
        name, _, value = (part.strip() for part in each.partition("="))
        if not name or not value:
            raise LayoutError(f"cannot read {option} {each!r}; expected NAME=VALUE")
        if names is not None and name not in names:
            raise LayoutError(f"{option} names {name!r}, but the buffers are: {', '.join(names) or 'none'}")
        if pairs.setdefault(name, value) != value:
            raise LayoutError(f"{option} gives {name!r} twice, as {pairs[name]!r} and {value!r}")
    return pairs


def parse_macros(defines: Sequence[str] | None) -> dict[str, str]:
    parts = (each.partition("=") for each in defines or ())
    return {name: text if has_text else "1" for name, has_text, text in parts}


def parse_sizes(given: Sequence[str]) -> dict[str, int | float]:
    """
    >>> parse_sizes(["M=64,N=0x10", "scale = 0.5"])
    {'M': 64, 'N': 16, 'scale': 0.5}
    """
    split = [part for each in given for part in re.split(r"[,\s]+(?=\w+\s*=)", each.strip())]
    return {name: parse_number(f"--size {name}", text) for name, text in parse_pairs("--size", split).items()}


def parse_number(what: str, text: str) -> int | float:
    try:
        if "_" in text:  # Python would take it, as a float
            raise ValueError
        return (
            int(text, 16 if "x" in text else 10) if re.fullmatch(r"[-+]?(\d+|0x\w+)", text) else float(text)
        )
    except ValueError:
        raise LayoutError(
            f"{what} is {printable(text, 40)!r}; expected a number, with no separators"
        ) from None


def check_timeout(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise LayoutError(f"--timeout is {seconds}; expected a positive number of seconds")
