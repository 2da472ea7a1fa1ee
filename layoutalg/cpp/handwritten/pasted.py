"""Layouts in text that is not source code: the types in a compiler's message, and CK's print() output.

Both hold a descriptor as CK stores it: its transforms, and the numbers of the dimensions that they join.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from layoutalg.cpp.errors import MAX_NESTING, CppError, LimitExceeded, Unsupported
from layoutalg.cpp.handwritten.stored import Item, Term, build_layout
from layoutalg.cpp.reading import Note, Reading
from layoutalg.errors import LayoutError
from layoutalg.place import Place

_HEADS = "tile_distribution_encoding|tile_distribution|tensor_descriptor|TensorDescriptor"
_HEAD = re.compile(rf"\b({_HEADS})[<{{]")
_PRINTED = re.compile(
    r'^[^"/\n]*?\b(tile_distribution_encoding\{\s*NDimX|tensor_descriptor\{\s*tensor_adaptor)', re.M
)
_MESSAGE = re.compile(r"^(\S*:\d+: |\S*\(\d+(,\d+)?\): )?(fatal )?(error|note|warning): ", re.M)
_LOGGED_ERROR = re.compile(
    r'^(?:(?!//)[^"\n]){0,1000}?:\d+:\d+: (fatal )?error: ', re.M
)  # after a time stamp
_BARE_TYPE = re.compile(r"\s*(const )?(\w+::)?(tile_distribution|tensor_descriptor|TensorDescriptor)<")
_QUOTED_TYPE = re.compile(rf"""^[^"/\n]*['\u2018](const )?(\w+::)?({_HEADS})<""", re.M)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_QUOTED_SOURCE = re.compile(r"^[ \d]*\|.*$", re.M)
_WORD = re.compile(r"\s*(?:(?:const|struct|class)\s+|\w+::|\((?:\w+::)?\w+\))*+(-?\d{1,40}|\w+|\.\.\.|\S|\Z)")
_GCC_FAILURE = re.compile(r"\w+\W\s+not\s+supported\s+by\s")
_CLOSERS = {"<": ">", "{": "}", "[": "]"}


def is_output(text: str) -> bool:
    text = _COLOUR.sub("", text)
    uncommented = "".join(part.partition("*/")[2] for part in f"*/{text}".split("/*"))
    return bool(_BARE_TYPE.match(text)) or any(
        sign.search(uncommented) for sign in (_MESSAGE, _LOGGED_ERROR, _QUOTED_TYPE, _PRINTED)
    )


def plain_text(text: str) -> str:
    """Without colours, or the lines of source that a message quotes."""
    return _QUOTED_SOURCE.sub("", _COLOUR.sub("", text))


class _Elided(Unsupported):
    def __init__(self) -> None:
        super().__init__("the compiler left out part of this type; compile again with -fno-elide-type")


class _Garbled(Unsupported):
    def __init__(self) -> None:
        super().__init__(
            "GCC failed to print part of this type, as it does where it compares two; have each printed "
            "alone, with `template <class> struct Show; Show<TheType> shown;`"
        )


@dataclass
class _TermReader:
    text: str
    position: int
    is_type: bool
    _word: str = field(default="", init=False)

    def _advance(self) -> str:
        match = _WORD.match(self.text, self.position)
        assert match is not None
        passed, self._word, self.position = self._word, match[1], match.end()
        return passed

    def read(self) -> Term:
        self._advance()
        return self._term(self._advance(), 0)

    def _term(self, name: str, depth: int) -> Term:
        """The items up to the closing bracket. Labels, commas and brackets of lists are passed over."""
        if depth > MAX_NESTING:
            raise LimitExceeded(f"this type nests deeper than the limit of {MAX_NESTING}")
        closer = _CLOSERS[self._advance()]
        items: list[Item] = []
        while self._word != closer:
            if self._word in ("'", "\u2018") and _GCC_FAILURE.match(self.text, self.position):
                raise _Garbled()
            word = self._advance()
            if self.is_type and word in ("[", "...", "("):
                raise _Elided()
            if word in ("", "'", ">", "}"):
                raise Unsupported(f"this {name} is cut short; paste all of it")
            if word.lstrip("-").isdecimal():
                items.append(int(word))
                if self._word.lower() in ("l", "ul", "u", "ll"):
                    self._advance()
            elif word.isidentifier() and self._word in ("<", "{"):
                items.append(self._term(word, depth + 1))
            elif self.is_type and word != ",":  # a word, or an operator of a type quoted as it was written
                items.append(word)
        self._advance()
        if name in ("array", "sequence") and closer == "}":
            items = items[1:]  # its size comes first
        return Term(name, items)


def _terms(text: str) -> Iterator[tuple[int, bool, Term | CppError]]:
    position = 0
    while head := _HEAD.search(text, position):
        reader = _TermReader(text, head.start(), is_type=head[0].endswith("<"))
        try:
            yield head.start(), reader.is_type, reader.read()
        except Unsupported as error:
            yield head.start(), reader.is_type, error
        position = max(head.end(), reader.position - len(reader._word))


def read_output(text: str, file: str) -> list[Reading]:
    text = plain_text(text)
    readings: dict[object, Reading] = {}
    line, counted = 1, 0
    for start, is_type, term in _terms(text):
        line, counted = line + text.count("\n", counted, start), start
        place = Place(file, line)
        try:
            if isinstance(term, CppError):
                raise term
            if term.is_generic():
                continue
            layout, notes = build_layout(term, is_type)
            name = "descriptor" if "escriptor" in term.name else "distribution"
            readings.setdefault(layout, Reading(name, place, layout, notes=tuple(map(Note, notes))))
        except LayoutError as error:
            failure = Unsupported(getattr(error, "reason", str(error)), place)
            readings.setdefault(failure.reason, Reading("type", place, error=failure))
    if all(reading.error for reading in readings.values()):
        for reading in readings.values():
            reading.require()
        if re.search(r"\[(\d+ \* )?\.\.\.\]", text):
            raise Unsupported(_Elided().reason, Place(file, 1))
    return list(readings.values())
