"""The pairs of distributions that a compiler's errors set against each other.

An error's backtrace names many distributions. Only the error itself, and its notes about candidates, name
two that clash: as the arguments of `is_same`, as two quoted types, or as one tree with `[this != that]`.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from layoutalg.cpp.handwritten.pasted import plain_text
from layoutalg.cpp.handwritten.stored import Term
from layoutalg.cpp.handwritten.type_text import ELIDED, read_type, sides_of_tree, subterms

Lists = tuple[Any, ...]  # an encoding's six, as nested tuples with None for whatever is elided

_SEVERITY = re.compile(r"(?:^|: )(?:fatal )?(error|warning|note|remark): ")
_PLACE = re.compile(r"(\S+?)(?::(\d+):\d+|\((\d+),\d+\))$")
_BACKTRACE = re.compile(r"(in|while|during) ")
_QUOTED = re.compile(r"(?<!\w)'([^']*)'(?: \(aka '([^']*)'\))?")
_TREE = re.compile(r"^ +(\[[^]\n]*\] )?(const )?[\w:]+<$", re.MULTILINE)
_SAMENESS = ("is_same_v", "is_same", "same_as")
_REORDERS = ("shuffle_tile", "transpose_tile2d")  # <Out, In>; an error in them names neither
_SUGAR = ("remove_cvref_t", "remove_cv_t", "remove_reference_t", "remove_const_t", "decay_t")
_DEPTHS = (1, 2, 2, 2, 1, 1)  # of the six lists
_MOST_CANDIDATES = 50


class Clash(NamedTuple):
    place: str
    error: str
    reached_from: str  # the outermost step of the backtrace, if it has one
    is_conversion: bool  # of the first to the second; otherwise they are in the compiler's order
    encodings: tuple[Lists, Lists] | None  # None if they are the same, and only the element types differ
    element_types: tuple[str, str] | None
    is_filled_in: bool = False  # what was elided comes from other types in the same error
    also_at: tuple[str, ...] = ()  # the other errors that name this pair


@dataclass
class _Message:
    place: str
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def find_clashes(text: str) -> tuple[list[Clash], int]:
    """The clashes in order, each pair once, and how many errors have none."""
    found: dict[object, Clash] = {}
    places: defaultdict[object, dict[str, None]] = defaultdict(dict)
    others = 0
    for error in _errors(plain_text(text)):
        clashes = list(_clashes_of(error))
        others += not clashes
        for clash in clashes:
            key: object = clash.encodings, clash.element_types
            places[key][clash.reached_from or clash.place] = None
            if key not in found or found[key].is_filled_in > clash.is_filled_in:
                found[key] = clash
    for key, clash in found.items():
        del places[key][clash.reached_from or clash.place]
    return [clash._replace(also_at=tuple(filter(None, places[key]))) for key, clash in found.items()], others


def is_whole(lists: Any) -> bool:
    return all(map(is_whole, lists)) if isinstance(lists, tuple) else lists is not None


def _errors(text: str) -> list[list[_Message]]:
    """Each error, followed by its notes."""
    errors: list[list[_Message]] = []
    group: list[_Message] = []
    message = _Message("")
    for line in text.split("\n"):
        if severity := _SEVERITY.search(line):
            place = _PLACE.match(line[: severity.start()].rpartition(" ")[2])
            message = _Message(f"{place[1]}:{place[2] or place[3]}" if place else "")
            if severity[1] != "note":
                group = []
                errors += [group] * (severity[1] == "error")
            group.append(message)
            line = line[severity.end() :]
        elif not line.startswith(" "):
            message = _Message("")
        message.lines.append(line.rstrip())
    return errors


def _clashes_of(messages: Sequence[_Message]) -> Iterator[Clash]:
    error = messages[0]
    backtrace = [message for message in messages[1:] if _BACKTRACE.match(message.text)]
    pairs = [
        (*pair, " conversion" in message.text.partition("'")[0])
        for message in messages
        if message is error or not _BACKTRACE.match(message.text)
        for pair in _pairs(message.text)
    ]
    if backtrace:
        for term in _quoted_types(backtrace[0].text):
            if term.name in _REORDERS and len(term.items) == 2:
                pairs.append((term.items[1], term.items[0], True))
    summary = re.sub(
        r" due to requirement '[^']*'| from '.*| \('.*", "", " ".join(_TREE.split(error.text)[0].split())
    )
    wholes = functools.cache(lambda: _whole_encodings(messages))
    for first, second, is_conversion in pairs:
        if not isinstance(first := _bare(first), Term) or not isinstance(second := _bare(second), Term):
            continue
        if first.name != second.name:  # such as a window where a tensor is needed
            continue
        here = error.place, summary, backtrace[-1].place if backtrace else "", is_conversion
        element_types = _element_types(first, second)
        ours, theirs = _encodings(first), _encodings(second)
        differing = [(a, b) for a, b in zip(ours, theirs) if a != b and len(ours) == len(theirs)]
        for pair in differing:
            filled = None if is_whole(pair) else _filled_in(pair, wholes())
            yield Clash(*here, filled or pair, element_types, filled is not None)
        if element_types and (first.items[1:] == second.items[1:] or (ours and ours == theirs)):
            yield Clash(*here, None, element_types)


def _pairs(text: str) -> Iterator[tuple[Any, Any]]:
    if tree := _TREE.search(text):
        first, second = map(read_type, sides_of_tree(text[tree.start() :]))
        yield first, second
        return
    types = _quoted_types(text)
    for term in types:
        yield from ((t.items[0], t.items[1]) for t in subterms(term, *_SAMENESS) if len(t.items) == 2)
    if len(types) == 2:
        yield types[0], types[1]


def _quoted_types(text: str) -> list[Term]:
    found = (read_type(aka or written) for written, aka in _QUOTED.findall(text))
    return [term for term in found if term is not None]


def _bare(item: Any) -> Any:
    while isinstance(item, Term) and item.name in _SUGAR and item.items:
        item = item.items[0]
    return item


def _element_types(first: Term, second: Term) -> tuple[str, str] | None:
    if first.name != "static_distributed_tensor" or not (first.items and second.items):
        return None
    a, b = (_bare(term.items[0]) for term in (first, second))
    return (a, b) if isinstance(a, str) and isinstance(b, str) and a != b and ELIDED not in (a, b) else None


def _encodings(term: Term) -> list[Lists]:
    """Those whose lists are numbers, and not the parameters of a template."""
    found = []
    for encoding in subterms(term, "tile_distribution_encoding"):
        try:
            found.append(tuple(itertools.starmap(_numbers, zip(encoding.items, _DEPTHS, strict=True))))
        except ValueError:
            continue
    return found


def _numbers(item: Any, depth: int) -> Any:
    item = _bare(item)
    if item == ELIDED or (isinstance(item, Term) and item.items == ["..."]):
        return None
    if depth == 0 and isinstance(item, int):
        return item
    if depth and isinstance(item, Term) and item.name == ("sequence", "tuple")[depth - 1]:
        return tuple(_numbers(each, depth - 1) for each in item.items)
    raise ValueError(item)


def _whole_encodings(messages: Sequence[_Message]) -> list[Lists]:
    shown = {lists for m in messages for term in _quoted_types(m.text) for lists in _encodings(term)}
    return [lists for lists in shown if is_whole(lists)]


def _filled_in(pair: tuple[Lists, Lists], whole: Sequence[Lists]) -> tuple[Lists, Lists] | None:
    """The one pair of whole encodings in the same error that clang would have elided like this.

    One side alone would determine the other, but so little is shown that a stranger often fits one side.
    """
    if len(whole) > _MOST_CANDIDATES:
        return None
    fitting = [(a, b) for a in whole for b in whole if _fits(*pair, a, b)]
    return fitting[0] if len(fitting) == 1 else None


def _fits(first: Any, second: Any, a: Any, b: Any) -> bool:
    if first is None and second is None:
        return bool(a == b)
    if not all(isinstance(each, tuple) for each in (first, second, a, b)):
        return bool((first, second) == (a, b))
    is_as_long = (len(first), len(second)) == (len(a), len(b))
    return is_as_long and all(
        _fits(*each) for each in itertools.zip_longest(first, second, a, b, fillvalue=0)
    )
