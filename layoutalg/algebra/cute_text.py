"""CuTe's notation, as C++ CuTe and its Python ports print it.

>>> format_layout(parse_layout("Sw<3,3,3> o _0 o (_8, (_8,_8)):(_64, (_1,_8))"))
'Sw<3,3,3> o (8,(8,8)):(64,(1,8))'

CuTe says neither how many elements move at once nor which tile a thread-value layout covers. A suffix does:

>>> split_suffix("(8,64):(64,1) vector=8"), split_suffix("(4,8):(1,4) tile=4x8")
(('(8,64):(64,1)', Suffix(vector=8, tile=None)), ('(4,8):(1,4)', Suffix(vector=None, tile=(4, 8))))
"""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import NamedTuple, NoReturn

from layoutalg import limits
from layoutalg.algebra.modes import Leaf, Mode, Strided, Swizzle
from layoutalg.errors import LayoutError
from layoutalg.expr.parse import MAX_TEXT_LENGTH, parse_size
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Symbol

_NUMBER = r"\s*(-?\d{1,9})\s*"
_SWIZZLE = re.compile(rf"(?:Swizzle|Sw|SW|S)\s*[<(_]{_NUMBER}[,_]{_NUMBER}[,_]{_NUMBER}[>)]?")
_POINTER = re.compile(r"smem_ptr\[(\d{1,4})b\]\(unset\)")
_SETTING = re.compile(r"\b([A-Za-z_]+)\s*=")
# Enough of a layout to tell it from C++, a compiler's message or a file's name, even if it has a slip.
_OPENING = re.compile(
    r"""\(?(?:Swizzle|Sw|SW|S)\s?[<(_][-\d\s,_]+[>)]?\)?\s*(?:o\s|∘)
      | \([\w\s(),*/%+-]+:(?!:)
      | [\w*]+:_?-?\d+(?:$|\s+\w+\s*=)
      | _?\d+:\w+$""",
    re.VERBOSE,
)
_STATIC_MARK = re.compile(r"(?<![\w.])_(?=-?\d+\b)")
_MAX_SWIZZLE_BITS = 62


class Suffix(NamedTuple):
    vector: int | None = None
    tile: tuple[int, ...] | None = None


def looks_like_layout(text: str) -> bool:
    """
    >>> [looks_like_layout(text) for text in ("SW_3_3_3 o 0 o 512:1", "(8, 64):(64", "8:1", "a.hpp:12")]
    [True, True, True, False]
    """
    return bool(_OPENING.match(text.strip()[:MAX_TEXT_LENGTH]))


def split_suffix(text: str) -> tuple[str, Suffix]:
    parser = _Parser(text)
    layout, *rest = (part.strip() for part in _SETTING.split(text))
    settings = {name: value.rstrip(", ") for name, value in zip(rest[::2], rest[1::2])}
    if len(settings) < len(rest) // 2 or not settings.keys() <= set(Suffix._fields):
        parser.refuse('it may end in one "vector=8" or one "tile=16x8", and in nothing else')
    vector, tile = (parser.lengths(name, settings.get(name)) for name in Suffix._fields)
    return layout.removesuffix(",") if rest else layout, Suffix(vector[0] if vector else None, tile)


def parse_layout(text: str) -> Strided:
    return _Parser(text).layout()


def format_layout(layout: Strided) -> str:
    text = f"{_format(layout.mode, lambda leaf: leaf.size)}:{_format(layout.mode, lambda leaf: leaf.stride)}"
    return "Sw<{},{},{}> o {}".format(*layout.swizzle, text) if layout.swizzle else text


def _format(mode: Mode, field: Callable[[Leaf], Size]) -> str:
    if isinstance(mode, Leaf):
        return str(field(mode))
    return f"({','.join(_format(part, field) for part in mode)})"


class _Parser:
    def __init__(self, text: str) -> None:
        limits.require_at_most(len(text), MAX_TEXT_LENGTH, "characters in a CuTe layout")
        self.text = text

    def refuse(self, reason: str) -> NoReturn:
        raise LayoutError(f"cannot read the CuTe layout {self.text[:200]!r}: {reason}")

    def lengths(self, name: str, value: str | None) -> tuple[int, ...] | None:
        if value is None:
            return None
        parts = re.split("[xX,\N{MULTIPLICATION SIGN}]", self._inside(value) or value)
        are_lengths = all(re.fullmatch("[1-9][0-9]{0,8}", part.strip()) for part in parts)
        if not are_lengths or (name == "vector" and parts[1:]):
            example = "a number of elements, such as 8" if name == "vector" else "lengths such as 16x8"
            self.refuse(f"{name}= takes {example}, not {value[:80]!r}")
        return tuple(map(int, parts))

    def layout(self) -> Strided:
        *functions, strided = re.split(r"\so\s|∘", _STATIC_MARK.sub("", self.text.lstrip("\ufeff")))
        strided = strided.strip()
        if self._split(strided, ":") == [strided] and (inner := self._inside(strided)):
            strided = inner
        sides = self._split(strided, ":")
        if len(sides) != 2:
            self.refuse('expected shape:stride, such as "(4,8):(8,1)"')
        return Strided(
            self._mode(sides[0], sides[1], depth=0), self._swizzle([text.strip() for text in functions])
        )

    def _swizzle(self, functions: list[str]) -> Swizzle | None:
        if not functions:
            return None
        found = _SWIZZLE.fullmatch(self._inside(functions[0]) or functions[0])
        pointer = _POINTER.fullmatch(functions[-1]) if len(functions) == 2 else None
        if not found or not (pointer or functions[1:] in ([], ["0"], ["{0}"])):
            self.refuse('only a swizzle with offset 0 may come first, as in "Sw<3,3,3> o (8,64):(64,1)"')
        swizzle = Swizzle(*map(int, found.groups()))
        if min(swizzle[:2]) < 0 or abs(swizzle.shift) < swizzle.bits:
            self.refuse("in Sw<B,M,S>, B and M cannot be negative, and |S| must be at least B")
        if pointer and swizzle.bits:
            swizzle = self._of_elements(swizzle, int(pointer[1]))
        limits.require_at_most(sum(map(abs, swizzle)), _MAX_SWIZZLE_BITS, "bits that a swizzle spans")
        return swizzle if swizzle.bits else None

    def _of_elements(self, swizzle: Swizzle, element_bits: int) -> Swizzle:
        """Over a pointer, CuTe swizzles the address in bytes, while the strides still count elements."""
        if element_bits.bit_count() != 1:
            self.refuse(f"a swizzled pointer needs elements of a power of two bits, not of {element_bits}")
        base = swizzle.base + 3 - (element_bits.bit_length() - 1)
        if base < 0:
            self.refuse(f"its swizzle acts on the bytes within an element of {element_bits} bits")
        return swizzle._replace(base=base)

    def _mode(self, shape: str, stride: str, depth: int) -> Mode:
        limits.require_at_most(depth, limits.MAX_RANK, "levels of nesting in a CuTe layout")
        shapes, strides = self._entries(shape), self._entries(stride)
        if len(shapes) != len(strides):
            self.refuse(f"the shape {shape} and the stride {stride} are not nested alike")
        if shapes:
            return tuple(self._mode(*pair, depth + 1) for pair in zip(shapes, strides))
        leaf = Leaf(self._size(shape), self._size(stride))
        if isinstance(leaf.size, int) and leaf.size < 1:
            self.refuse(f"a size must be at least 1, not {leaf.size}")
        return leaf

    def _entries(self, text: str) -> list[str]:
        """Those of a tuple; none for a number."""
        inner = self._inside(text)
        return self._split(inner.removesuffix(","), ",") if inner else []

    def _size(self, text: str) -> Size:
        try:
            size = parse_size(text, Symbol.size)
        except LayoutError:
            self.refuse(f"expected an integer or an expression such as 2*N, but found {text[:80]!r}")
        return size if size.constant is None else size.constant

    def _inside(self, text: str) -> str:
        """What one pair of brackets around the whole text holds."""
        depths = self._depths(text)
        return text[1:-1].strip() if text.startswith("(") and all(depths[:-1]) else ""

    def _split(self, text: str, separator: str) -> list[str]:
        cuts = [at for at, depth in enumerate(self._depths(text)) if text[at] == separator and not depth]
        return [text[start + 1 : stop].strip() for start, stop in pairwise([-1, *cuts, len(text)])]

    def _depths(self, text: str) -> list[int]:
        depths = list(accumulate((character == "(") - (character == ")") for character in text))
        if depths and (min(depths) < 0 or depths[-1]):
            self.refuse("its brackets do not match")
        return depths
