"""The one exception that bad input raises."""

from layoutalg.text import printable


class LayoutError(ValueError):
    """Bad input. The message says what was given, what was expected and what to try.

    Each argument is one line, so a newline or an escape code in a name that it quotes stays text.
    """

    def __str__(self) -> str:
        return "\n".join(printable(str(line)) for line in self.args)


class UnknownToPython(LayoutError):
    """Python was asked to decide something that only the device knows."""
