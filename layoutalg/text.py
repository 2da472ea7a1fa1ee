"""Users' text, made fit to show."""

from collections.abc import Iterable


def printable(text: str, longest: int | None = None) -> str:
    """Text cut to a length, with control characters spelled out: XML refuses them and terminals obey them."""
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "block"), counted(4096, "byte")
    ('1 block', '4,096 bytes')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shape_text(lengths: Iterable[object]) -> str:
    """
    >>> shape_text((128, 96))
    '128x96'
    """
    return "x".join(map(str, lengths))


def tuple_text(parts: Iterable[object]) -> str:
    """
    >>> tuple_text(["m", 8]), tuple_text([8])
    ('(m, 8)', '(8)')
    """
    return f"({', '.join(map(str, parts))})"
