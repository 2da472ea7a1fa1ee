"""The one exception that bad input raises."""


class LayoutError(ValueError):
    """Bad input. The message says what was given, what was expected and what to try."""
