"""Which of an encoding's six lists differ between two, by CK's names for them and in words.

The lists are nested tuples as a compiler shows them, so any part may be None: elided, and the same in both.

>>> first = (None, ((2, 64), None), None, None, (1, 2), (0, 1))
>>> second = (None, ((4, 32), None), None, None, (1, 2), (0, 1))
>>> print(*field_differences(first, second), sep="\\n")
HsLengthss[0], how X0 is split into factors:
  first:  sequence<2, 64>
  second: sequence<4, 32>
"""

from collections.abc import Iterator
from typing import Any

from layoutalg.layout.factors import Component

Lists = tuple[Any, ...]
_RS, _HS, _P_MAJORS, _P_MINORS, _Y_MAJORS, _Y_MINORS = range(6)
_NAMES = ("RsLengths", "HsLengthss", "Ps2RHssMajor", "Ps2RHssMinor", "Ys2RHsMajor", "Ys2RHsMinor")


def field_differences(first: Lists, second: Lists) -> list[str]:
    lines = []
    for fields, entry, meaning in _topics(first, second):
        differing = [field for field in fields if _at(first, field, entry) != _at(second, field, entry)]
        if differing:
            names = " and ".join(_NAMES[field] + f"[{entry}]" * (entry is not None) for field in differing)
            lines.append(f"{names}, {meaning}:")
            for label, lists in (("first: ", first), ("second:", second)):
                values = " and ".join(
                    _as_cpp(_at(lists, field, entry), _is_nested(field, entry)) for field in differing
                )
                factors = _factors(lists, *(_at(lists, f, entry) for f in fields)) if fields[1:] else ""
                lines.append(f"  {label} {values}{f', which is {factors}' * bool(factors)}")
    return lines


def what_stays(first: Lists, second: Lists) -> list[str]:
    """What follows for sound encodings from the lists that are the same, even if those are elided."""
    if first[:_P_MAJORS] != second[:_P_MAJORS]:
        return []
    ps = (_P_MAJORS, _P_MINORS)
    if all(first[field] == second[field] for field in ps):
        return ["R, H and P are the same, so a thread keeps its elements, and only their order can differ"]
    if _shared_count(first, second, *ps) == 2 and all(_at(first, f, 0) == _at(second, f, 0) for f in ps):
        return ["R, H and the warp are the same, so a wave keeps its elements, and they can change lanes"]
    return []


def _topics(first: Lists, second: Lists) -> Iterator[tuple[tuple[int, ...], int | None, str]]:
    """The fields that are read together, the entry of them (None for all), and what that decides."""
    yield (_RS,), None, "how many threads hold copies of each element"
    if (rank := _shared_count(first, second, _HS)) is None:
        yield (_HS,), None, "the tile's dimensions and their factors"
    for x in range(rank or 0):
        yield (_HS,), x, f"how X{x} is split into factors"
    ps = (_P_MAJORS, _P_MINORS)
    if (count := _shared_count(first, second, *ps)) is None:
        yield ps, None, "how many P dimensions (warp, lane) there are, and what they run over"
    for p in range(count or 0):
        name = f"the {('warp', 'lane')[p - count]}" if count in (1, 2) else f"P{p}"
        yield ps, p, f"the factors that {name} runs over, slowest first"
    yield (_Y_MAJORS, _Y_MINORS), None, "the factors that a thread's registers run over, slowest first"


def _shared_count(first: Lists, second: Lists, *fields: int) -> int | None:
    counts = {len(lists[field]) for lists in (first, second) for field in fields if lists[field] is not None}
    return counts.pop() if len(counts) == 1 else None


def _at(lists: Any, *path: int | None) -> Any:
    for place in path:
        if place is not None:
            lists = lists[place] if isinstance(lists, tuple) and 0 <= place < len(lists) else None
    return lists


def _is_nested(field: int, entry: int | None) -> bool:
    return entry is None and field in (_HS, _P_MAJORS, _P_MINORS)


def _as_cpp(value: Any, is_nested: bool = False) -> str:
    if not isinstance(value, tuple):
        return "[...]" if value is None else str(value)
    return f"{'tuple' if is_nested else 'sequence'}<{', '.join(map(_as_cpp, value))}>"


def _factors(lists: Lists, majors: Any, minors: Any) -> str:
    """Empty if the compiler left out some of them."""
    if majors is None or minors is None or not all(isinstance(n, int) for n in (*majors, *minors)):
        return ""
    named = []
    for c in map(Component, majors, minors):
        length = _at(lists, _HS, c.major - 1, c.minor) if c.major else _at(lists, _RS, c.minor)
        named.append(f"{c}{f'={length}' * (length is not None)}")
    return ", ".join(named)
