"""A type as clang writes it where it compares two: with parts elided, or as one tree for both.

>>> read_type("const ck_tile::sequence<[2 * ...], kM / 2 aka 64, (no argument)> &")
Term(name='sequence', items=['[...]', '[...]', 64])
>>> sides_of_tree("sequence<[...], [4 != 2]>")
('sequence<[...], 4>', 'sequence<[...], 2>')
"""

import re
from collections.abc import Iterator

from layoutalg import limits
from layoutalg.cpp.errors import MAX_NESTING, LimitExceeded
from layoutalg.cpp.handwritten.stored import Item, Term

ELIDED = "[...]"
_PIECE = re.compile(r"\s(?:<<|>>|[<>]=?)\s(?=[\w(])|[<>,]|\s|[^<>,\s]+")  # an operator has spaces around it
_SEVERAL = re.compile(r"\[(\d{1,9}) \* \.\.\.\]")
_INTEGER = re.compile(r"(?:\([\w :]+\) ?)*(-?\d{1,40})[uUlL]*")
_NAME = re.compile(r"\w+")
_CHOICE = re.compile(r"\[([^][!]*) != ([^][!]*)\]")


def sides_of_tree(text: str) -> tuple[str, str]:
    return _CHOICE.sub(r"\1", text), _CHOICE.sub(r"\2", text)


def read_type(text: str) -> Term | None:
    """The outermost template in the text; None if there is none, or if it is cut short.

    Of an expression with several, such as `a<> || b<>`, they are the items of a term with no name.
    """
    stack: list[Term] = [Term("", [])]
    words: list[str] = []
    is_closed = False  # so what follows, such as `::value` or `&`, is no item of its own
    for piece in _PIECE.findall(text):
        if piece == "<":
            if len(stack) > MAX_NESTING:
                raise LimitExceeded(f"this type nests deeper than the limit of {MAX_NESTING}")
            term = Term((_NAME.findall("".join(words)) or [""])[-1], [])
            stack[-1].items.append(term)
            stack.append(term)
        elif piece in (",", ">"):
            if len(stack) == 1:
                continue
            stack[-1].items.extend([] if is_closed else _items(" ".join("".join(words).split())))
            if piece == ">":
                stack.pop()
        else:
            words.append(piece)
            continue
        words, is_closed = [], piece == ">"
    if stack[1:] or not stack[0].items:
        return None
    first, *others = stack[0].items
    return first if isinstance(first, Term) and not others else stack[0]


def _items(text: str) -> list[Item]:
    if several := _SEVERAL.fullmatch(text):
        return [ELIDED] * min(int(several[1]), limits.MAX_RANK + 1)  # no list of an encoding is longer
    if number := _INTEGER.fullmatch(text.rpartition(" aka ")[2]):
        return [int(number[1])]
    return [] if text in ("", "(no argument)") else [text.removeprefix("ck_tile::")]


def subterms(item: Item, *names: str) -> Iterator[Term]:
    """The outermost terms with one of these names, from left to right."""
    if isinstance(item, Term):
        if item.name in names:
            yield item
        else:
            for each in item.items:
                yield from subterms(each, *names)
