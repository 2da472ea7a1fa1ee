"""CuTe's strided layouts and its operations on them.

A mode is `size:stride`, or a tuple of modes through which an index counts with the first one fastest.

Every second element of a 4 x 3 tile with strides (1, 10) is two in each column:

>>> composed((Leaf(4, 1), Leaf(3, 10)), Leaf(6, 2), Facts())
(Leaf(size=2, stride=2), Leaf(size=3, stride=10))
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from layoutalg.algebra.facts import Facts, Unproved, divides, is_concrete, tidy
from layoutalg.expr.conditions import at_least
from layoutalg.expr.sizes import Size, ceil_div


@dataclass(frozen=True)
class Leaf:
    size: Size
    stride: Size

    def __str__(self) -> str:
        return f"{self.size}:{self.stride}"


Mode: TypeAlias = "Leaf | tuple[Mode, ...]"


class Swizzle(NamedTuple):
    """Xors `bits` bits of the offset, from bit `base` up, with those `shift` above them (or the reverse)."""

    bits: int
    base: int
    shift: int

    def __call__(self, offset: Any) -> Any:
        source = offset & ((1 << self.bits) - 1) << (self.base + max(self.shift, 0))
        return offset ^ (source >> self.shift if self.shift > 0 else source << -self.shift)


class Strided(NamedTuple):
    mode: Mode
    swizzle: Swizzle | None = None


def leaves(mode: Mode) -> list[Leaf]:
    return [mode] if isinstance(mode, Leaf) else [leaf for part in mode for leaf in leaves(part)]


def parts(mode: Mode) -> tuple[Mode, ...]:
    return (mode,) if isinstance(mode, Leaf) else mode


def from_parts(found: tuple[Mode, ...]) -> Mode:
    """A lone leaf needs no brackets."""
    return found[0] if len(found) == 1 and isinstance(found[0], Leaf) else found


def size_of(mode: Mode) -> Size:
    return tidy(math.prod(leaf.size for leaf in leaves(mode)))


def cosize_of(mode: Mode) -> Size:
    return tidy(1 + sum((leaf.size - 1) * leaf.stride for leaf in leaves(mode)))


def from_leaves(found: Sequence[Leaf]) -> Mode:
    return tuple(found) if found[1:] else next(iter(found), Leaf(1, 0))


def map_leaves(change: Callable[[Leaf], Mode], mode: Mode) -> Mode:
    return change(mode) if isinstance(mode, Leaf) else tuple(map_leaves(change, part) for part in mode)


def coalesced(mode: Mode, facts: Facts) -> Mode:
    """The fewest leaves that give the same offset at each index: (a,b):(s,a*s) == a*b:s."""
    kept: list[Leaf] = []
    for leaf in leaves(mode):
        if facts.same(leaf.size, 1):
            continue
        if kept and facts.same(kept[-1].size * kept[-1].stride, leaf.stride):
            kept[-1] = Leaf(tidy(kept[-1].size * leaf.size), kept[-1].stride)
        else:
            kept.append(leaf)
    return from_leaves(kept)


def composed(outer: Mode, inner: Mode, facts: Facts, may_overhang: bool = True) -> Mode:
    """The mode shaped like `inner` that gives `outer(inner(i))`. The last leaf of `outer` has no end."""
    digits = leaves(coalesced(outer, facts))
    reach: list[Size] = [0] * len(digits)  # the most that the leaves of `inner` together add to each digit
    result = map_leaves(lambda leaf: _composed_leaf(digits, leaf, reach, facts), inner)
    for digit, most in list(zip(digits, reach))[: -1 if may_overhang else None]:
        facts.require(at_least(digit.size - 1, most), f"the indices must not carry out of the mode {digit}")
    return result


def _composed_leaf(digits: list[Leaf], leaf: Leaf, reach: list[Size], facts: Facts) -> Mode:
    """With n:s the first digit and `rest` the others, `size:step` gives one of three things.

    It stays within the digit: size:step*s. Or n divides the step: size:step/n through `rest`. Or the step
    divides n, which takes t = n/step of it: (t:step*s, size/t:1 through `rest`).
    """
    size, step = leaf.size, leaf.stride
    if facts.same(step, 0):
        return leaf
    if facts.same(size, 1):
        return Leaf(size, tidy(step * digits[0].stride) if len(digits) == 1 else 0)
    if digits[1:]:
        facts.require(at_least(step, 0), f"{leaf} must not step backwards through several modes")
    found = []
    for place, digit in enumerate(digits):
        if place == len(digits) - 1 or facts.at_most((size - 1) * step, digit.size - 1):
            reach[place] += (size - 1) * step
            found.append(Leaf(size, tidy(step * digit.stride)))
            break
        if (skipped := facts.quotient(step, digit.size)) is not None:
            step = skipped
            continue
        need = f"{leaf} must step evenly through the mode {digit}"
        if (taken := facts.quotient(digit.size, step)) is None:
            is_beyond = facts.at_most(digit.size, step)
            raise Unproved(need, divides(digit.size, step) if is_beyond else divides(step, digit.size))
        if (left := facts.quotient(size, taken)) is None:
            raise Unproved(need, divides(taken, size) if is_concrete(taken) else divides(size, taken))
        reach[place] += (taken - 1) * step
        found.append(Leaf(taken, tidy(step * digit.stride)))
        size, step = left, 1
    return from_leaves(found)


def complemented(mode: Mode, bound: Size, facts: Facts, may_round: bool = False) -> Mode:
    """The mode with rising strides that fills the gaps of `mode`, and repeats it up to `bound`.

    Known sizes round as in CuTe. Symbolic ones must divide, but for the last with `may_round`.
    """
    pending = [
        leaf for leaf in leaves(mode) if not facts.same(leaf.stride, 0) and not facts.same(leaf.size, 1)
    ]
    gaps = []
    filled: Size = 1
    while pending:
        leaf = _least_stride(pending, facts)
        pending.remove(leaf)
        if is_concrete(leaf.stride, filled):
            gaps.append(Leaf(leaf.stride // filled, filled))
        else:
            gaps.append(Leaf(facts.exact_quotient(leaf.stride, filled, "the modes must nest"), filled))
        need = f"{leaf} must step past the smaller modes, which reach {filled}"
        facts.require(at_least(leaf.stride, filled), need)
        filled = tidy(leaf.size * leaf.stride)
    if is_concrete(bound, filled) or (may_round and facts.quotient(bound, filled) is None):
        repeats = tidy(ceil_div(bound, filled))
    elif facts.at_most(bound, filled):
        repeats = 1
    else:
        repeats = facts.exact_quotient(bound, filled, "the last tile must not overhang")
    return coalesced((*gaps, Leaf(repeats, filled)), facts)


def _least_stride(pending: list[Leaf], facts: Facts) -> Leaf:
    def is_before(leaf: Leaf, other: Leaf, needs_room: bool) -> bool:
        return other is leaf or facts.at_most(leaf.stride * (leaf.size if needs_room else 1), other.stride)

    for needs_room in (True, False):
        for leaf in pending:
            if all(is_before(leaf, other, needs_room) for other in pending):
                return leaf
    first, second = sorted(pending, key=lambda leaf: not is_concrete(leaf.stride))[:2]
    ordered = at_least(second.stride, first.size * first.stride)
    raise Unproved(f"the order of the modes {first} and {second} must be known", ordered)


def divided(mode: Mode, tile: Mode, facts: Facts) -> Mode:
    return composed(mode, (tile, complemented(tile, size_of(mode), facts)), facts)


def multiplied(mode: Mode, repeats: Mode, facts: Facts) -> Mode:
    room = complemented(mode, tidy(size_of(mode) * cosize_of(repeats)), facts, may_round=True)
    return mode, composed(room, repeats, facts)
