"""Adding stages by name. Each call is one `transform_tensor_descriptor`, with the rest passed through.

>>> from layoutalg import make_naive_tensor_descriptor_packed
>>> tile = make_naive_tensor_descriptor_packed((4, 32)).named("m", "k")
>>> chunks = tile.unmerge(k={"k0": None, "k1": 8})
>>> chunks.top_names, chunks.get_lengths()
(('m', 'k0', 'k1'), (4, 4, 8))
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.sizes import Size
from layoutalg.layout import transforms as ck
from layoutalg.layout.adaptor import TensorAdaptor, make_single_stage_tensor_adaptor
from layoutalg.layout.formula import formula_lines
from layoutalg.layout.transform import Transform

Names = str | Sequence[str]


class _Change(NamedTuple):
    transform: Transform
    consumed: Sequence[str]
    made: Sequence[str]


class NamedStages(TensorAdaptor):
    """The methods of a descriptor that address its dimensions by name."""

    def formula(self) -> str:
        """The offset and the pad tests as Python assignments, in the names of the dimensions."""
        return "\n".join(formula_lines(self))

    def pad(self, /, **pads: Sequence[Any]) -> Self:
        """`pad(h=(left, right))`: CK's two-sided pad, which drops the vector claim."""
        return self._resized("pad", pads, lambda n, pair, what: ck.Pad(n, *_pair(pair, what, "left, right")))

    def left_pad(self, /, **pads: Any) -> Self:
        """`left_pad(h=1)`."""
        return self._resized("left_pad", pads, lambda n, pad, what: ck.LeftPad(n, size.as_size(pad, what)))

    def right_pad(self, /, **pads: Any) -> Self:
        """`right_pad(k=3)`."""
        return self._resized("right_pad", pads, lambda n, pad, what: ck.RightPad(n, size.as_size(pad, what)))

    def slice(self, /, **ranges: Sequence[Any]) -> Self:
        """`slice(h=(begin, end))`. An end of None is the dimension's length."""

        def sliced(length: Size, ends: Any, what: str) -> Transform:
            begin, end = _pair(ends, what, "begin, end")
            return ck.Slice(length, begin, length if end is None else end)

        return self._resized("slice", ranges, sliced)

    def freeze(self, /, **indices: Any) -> Self:
        """`freeze(n=0)` fixes an index and removes its dimension."""
        changes = [_Change(ck.Freeze(index), [name], []) for name, index in indices.items()]
        return self._staged("freeze", changes)

    def unmerge(self, /, **splits: Mapping[str, Any]) -> Self:
        """`unmerge(k={"k0": None, "k1": 8})`, slowest factor first. One length may be None."""
        changes = []
        for name, given in splits.items():
            what = f"unmerge({name}=...)"
            factors = named_values(given, what, '{"k0": None, "k1": 8}')
            lengths = _factor_lengths(self._length_of(name, "unmerge"), factors, what)
            changes.append(_Change(ck.Unmerge(lengths), [name], list(factors)))
        return self._staged("unmerge", changes)

    def embed(self, /, **sums: Mapping[str, Sequence[Any]]) -> Self:
        """`embed(h={"y": (3, 1), "ho": (None, 2)})` makes h = 1*y + 2*ho from (length, coefficient) pairs.

        One length may be None: it becomes the longest that fits, which is a convolution's output length.
        """
        changes = []
        for name, given in sums.items():
            what = f"embed({name}=...)"
            terms = named_values(given, what, '{"y": (3, 1), "ho": (None, 2)}')
            changes.append(_Change(_embed(self._length_of(name, "embed"), terms, what), [name], list(terms)))
        return self._staged("embed", changes)

    def merge(self, /, **groups: Names) -> Self:
        """`merge(m="n ho wo", k="y x c")`, slowest first. The new dimensions come in the order given."""
        return self._merged(ck.Merge, groups)

    def merge_v3(self, /, **groups: Names) -> Self:
        """`merge` with CK's `make_merge_transform_v3_division_mod`."""
        return self._merged(ck.MergeDivisionMod, groups)

    def xor(self, row: str, column: str, apply_modulo: bool = True) -> Self:
        """Swizzle `column` by `row`. Both keep their names and places."""
        lengths = tuple(self._length_of(name, "xor") for name in (row, column))
        change = _Change(ck.Xor(lengths, apply_modulo), [row, column], [row, column])
        return self._staged("xor", [change], self.top_names)

    def reorder(self, names: Names) -> Self:
        """`reorder("k m")`: every dimension once, in its new order."""
        order = split_names(names, "reorder's names")
        if sorted(order) != sorted(self.top_names):
            raise LayoutError(f"reorder needs each of {', '.join(self.top_names)} once, not {names!r}")
        return self._staged("reorder", [self._passed(name) for name in order], order)

    def _length_of(self, name: str, method: str) -> Size:
        if name not in self.top_names:
            raise LayoutError(
                f"{method}: there is no dimension {name!r}; the dimensions are {', '.join(self.top_names)}. "
                'Give them names with .named("m", "k", ...)'
            )
        return self.lengths[self.top_names.index(name)]

    def _passed(self, name: str) -> _Change:
        return _Change(ck.PassThrough(self._length_of(name, "pass_through")), [name], [name])

    def _resized(
        self, method: str, arguments: Mapping[str, Any], make: Callable[[Size, Any, str], Transform]
    ) -> Self:
        changes = [
            _Change(make(self._length_of(name, method), argument, f"{method}({name}=...)"), [name], [name])
            for name, argument in arguments.items()
        ]
        return self._staged(method, changes)

    def _merged(self, merge: type[ck.Merge], groups: Mapping[str, Names]) -> Self:
        changes = []
        for name, group in groups.items():
            parts = split_names(group, f"merge({name}=...)")
            changes.append(_Change(merge(tuple(self._length_of(p, "merge") for p in parts)), parts, [name]))
        new_names = iter(groups)
        firsts = {min(change.consumed, key=self.top_names.index) for change in changes}
        others = {part for change in changes for part in change.consumed} - firsts
        order = [next(new_names) if old in firsts else old for old in self.top_names if old not in others]
        return self._staged("merge", changes, order)

    def _staged(self, method: str, changes: Sequence[_Change], order: Sequence[str] | None = None) -> Self:
        """One more stage. Without an `order`, what a change makes takes the place of what it consumes."""
        old = self.top_names
        if not changes:
            raise LayoutError(f"{method} needs at least one argument, named after a dimension")
        if (twice := repeated(old)) is not None:
            raise LayoutError(f"{method}: two dimensions are called {twice!r}; rename them with .named(...)")
        consumed = [name for change in changes for name in change.consumed]
        for name in consumed:
            self._length_of(name, method)
        if (twice := repeated(consumed)) is not None:
            raise LayoutError(f"{method} uses {twice!r} twice; a stage consumes each dimension once")
        stage = [*changes, *(self._passed(name) for name in old if name not in consumed)]
        stage.sort(key=lambda change: min(map(old.index, change.consumed)))
        made = [name for change in stage for name in change.made]
        if (twice := repeated(made)) is not None:
            raise LayoutError(f"{method} would make two dimensions called {twice!r}; choose another name")
        new = made if order is None else order
        if order is not None:
            stage.sort(key=lambda change: min(map(new.index, change.made)))
        adaptor = make_single_stage_tensor_adaptor(
            [change.transform for change in stage],
            [list(map(old.index, change.consumed)) for change in stage],
            [list(map(new.index, change.made)) for change in stage],
        )
        return self.named(*old).stacked(adaptor).named(*new)


def repeated(names: Sequence[str]) -> str | None:
    return next((name for place, name in enumerate(names) if name in names[:place]), None)


def split_names(names: Names, what: str) -> list[str]:
    """Names from "a b", "a, b" or a sequence."""
    words = names.replace(",", " ").split() if isinstance(names, str) else list(size.as_sequence(names, what))
    if not words or not all(isinstance(word, str) for word in words):
        raise LayoutError(f'{what} must be names, such as "m0 m1" or ("m0", "m1"), not {names!r}')
    return words


def named_values(given: Any, what: str, example: str) -> dict[str, Any]:
    if not isinstance(given, Mapping) or not given or not all(isinstance(key, str) and key for key in given):
        raise LayoutError(f"{what} must be a dict with names as keys, such as {example}, not {given!r}")
    return dict(given)


def _pair(given: Any, what: str, parts: str) -> tuple[Any, ...]:
    return size.as_sequence(given, f"{what}, a pair ({parts}),", 2)


def _known_lengths(lengths: Mapping[str, Any], what: str) -> dict[str, Size]:
    known = {name: size.as_size(n, f"{name} in {what}") for name, n in lengths.items() if n is not None}
    if len(lengths) - len(known) > 1:
        raise LayoutError(f"{what} leaves {len(lengths) - len(known)} lengths as None; only one can be found")
    return known


def _factor_lengths(whole: Size, factors: Mapping[str, Any], what: str) -> tuple[Size, ...]:
    known = _known_lengths(factors, what)
    if len(known) == len(factors):
        return tuple(known.values())
    rest = math.prod(known.values())
    if rest == 0 or (isinstance(whole, int) and isinstance(rest, int) and whole % rest):
        raise LayoutError(f"{what}: {whole} is not a multiple of {rest}; pad it first, or give every length")
    return tuple(known.get(name, whole // rest) for name in factors)


def _embed(whole: Size, terms: Mapping[str, Any], what: str) -> ck.Embed:
    pairs = {name: _pair(term, f"{name} in {what}", "length, coefficient") for name, term in terms.items()}
    steps = {name: size.as_size(pair[1], f"{name}'s coefficient in {what}") for name, pair in pairs.items()}
    lengths = _known_lengths({name: pair[0] for name, pair in pairs.items()}, what)
    room = whole - 1 - sum((length - 1) * steps[name] for name, length in lengths.items())
    for name in pairs.keys() - lengths.keys():
        step = steps[name]
        if step == 0 or any(isinstance(value, int) and value < 0 for value in (room, *steps.values())):
            raise LayoutError(f"{what}: no length of {name} can be found that fits in {whole}; give one")
        lengths[name] = room // step + 1
    return ck.Embed(tuple(lengths[name] for name in pairs), tuple(steps.values()))
