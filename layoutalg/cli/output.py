"""What every command prints through, so that no name can restyle the terminal or pass for a line."""

import sys

from layoutalg.errors import LayoutError
from layoutalg.text import printable

BAD_INPUT = 2


def say(*lines: str) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def refuse(error: LayoutError) -> int:
    print(f"error: {error}", file=sys.stderr)
    return BAD_INPUT
