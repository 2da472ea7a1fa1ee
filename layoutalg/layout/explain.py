"""A tile distribution in plain words: its size, who holds each factor, and the index arithmetic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from layoutalg.expr.conditions import Condition, all_of
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import as_expr
from layoutalg.layout.factors import Component, Factors
from layoutalg.layout.transforms import packed_strides


class Labelled(NamedTuple):
    """An encoding, with the names and assumptions that a distribution adds to it."""

    encoding: Factors
    x_names: tuple[str, ...]
    component_labels: tuple[tuple[Component, str], ...] = ()
    assumptions: tuple[Condition, ...] = ()


def explain(t: Labelled) -> str:
    parts = [summary(t), factor_table(t), index_equations(t)]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def summary(t: Labelled) -> list[str]:
    e = t.encoding
    shape = " x ".join(map(_grouped, e.x_lengths))
    tile = f"Tile ({', '.join(t.x_names)}) of {shape}" if e.hs else "One element"
    if len(e.ps) in (1, 2):
        holders = " of ".join(map(counted, e.p_lengths, e.p_names))
    else:
        holders = counted(math.prod(e.p_lengths), "thread")
    lines = [f"{tile}, held by {holders}, {counted(math.prod(e.y_lengths), 'element')} to a thread."]
    if faults := _faults(t):
        lines += faults
    elif (copies := math.prod(e.rs)) == 1:
        lines.append("Each element has one owner.")
    else:
        sharers = [name for name, p in zip(e.p_names, e.ps) if any(_replicates(e, c) for c in p)]
        lines.append(f"Each element is held by {_grouped(copies)} threads that differ in {_both(sharers)}.")
    for x, y in contiguous_ys(e).items():
        lines.append(f"A thread's elements lie in runs of {e.y_lengths[y]} along {t.x_names[x]} (y{y}).")
    if t.assumptions:
        lines.append(f"Assuming {all_of(t.assumptions)}.")
    return lines


def contiguous_ys(e: Factors) -> dict[int, int]:
    """For each X dimension that has one, the Y dimension that steps along it by 1."""
    return {
        c.major - 1: y
        for y, c in enumerate(e.ys)
        if _step(e, c) == 1 and e.length_of(c) != 1 and len(e.users_of(c)) == 1
    }


def factor_table(t: Labelled) -> list[str]:
    e = t.encoding
    rows = [("factor", "major, minor", "length", "part of", "step", "held by")]
    for c in sorted(e.components, key=lambda c: not c.major):
        place = (t.x_names[c.major - 1], str(_step(e, c))) if c.major else ("replica", "")
        holders = _both(_holders(t, c)) or "nothing"
        rows.append((_name(t, c), f"{c.major}, {c.minor}", str(e.length_of(c)), *place, holders))
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def index_equations(t: Labelled) -> list[str]:
    e = t.encoding
    sums = [(name, [c for c in e.components if c.major == x + 1]) for x, name in enumerate(t.x_names)]
    sums += [*zip(e.p_names, map(list, e.ps)), ("register", list(e.ys))]
    width = max(len(name) for name, _ in sums)
    return [f"{name:<{width}} = {_weighted_sum(t, components)}" for name, components in sums]


def counted(count: Size, noun: str) -> str:
    return f"{_grouped(count)} {noun}{'' if count == 1 else 's'}"


def _faults(t: Labelled) -> list[str]:
    faults = []
    for c in t.encoding.components:
        name, holders, length = _name(t, c), _holders(t, c), t.encoding.length_of(c)
        if length == 0:
            faults.append(f"{name} has length 0, so nothing is held.")
        elif length != 1 and not holders:
            effect = f"only elements with {name} = 0 have an owner" if c.major else "its copies are not made"
            faults.append(f"Nothing runs over {name}, so {effect}.")
        elif length != 1 and len(holders) > 1:
            faults.append(
                f"{name} is named by {_both(holders)}; only one moves it, and the rest hold copies."
            )
    return faults


def _holders(t: Labelled, c: Component) -> list[str]:
    users = t.encoding.users_of(c)
    return [
        t.encoding.p_names[int(user[1:])] if user[0] == "P" else f"register (y{user[1:]})" for user in users
    ]


def _weighted_sum(t: Labelled, components: Sequence[Component]) -> str:
    lengths = [t.encoding.length_of(c) for c in components]
    terms = [
        _name(t, c) if weight == 1 else f"{_grouped(weight)}*{_name(t, c)}"
        for c, length, weight in zip(components, lengths, packed_strides(lengths))
        if length != 1
    ]
    return " + ".join(terms) or "0"


def _replicates(e: Factors, c: Component) -> bool:
    return not c.major and e.length_of(c) != 1


def _step(e: Factors, c: Component) -> Size:
    return packed_strides(e.hs[c.major - 1])[c.minor]


def _name(t: Labelled, c: Component) -> str:
    return dict(t.component_labels).get(c, str(c))


def _both(names: Sequence[str]) -> str:
    return " and ".join(names)


def _grouped(value: Size) -> str:
    text = str(as_expr(value))
    return f"({text})" if " " in text else text
