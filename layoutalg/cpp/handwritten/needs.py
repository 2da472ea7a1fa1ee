"""Finding the bindings that a function needs only once it has others, by trying it with usual values."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from layoutalg.cpp.errors import CppError, Missing, Need
from layoutalg.cpp.reading import Reading

_MOST_ROUNDS = 6
# By the last part of a binding's name, then by its placeholder.
_USUAL = {
    r"\w*WarpTile\w?": "sequence<32,32,16>",
    r"\w*LayoutTuple": "tuple<tensor_layout::gemm::RowMajor>",
    r"\w*Layout\w?_?": "tensor_layout::gemm::RowMajor",
    r"(C|\w*[aA]cc|LSE|Mean|InvStd)DataType_?": "float",
    r"k?BlockSize_?": "256",
    r"k?Num\w*Warps?|\w*WarpPerBlock\w*|k?[MN]Warps?_?": "4",
    r"k?Num\w+|\w*Repeat\w*": "1",
    r"VectorLoadSize": "16",
    r"\w*(Vector|Align|PerThread|Pack)\w*": "8",
    r"k?K[0-4]?|KPerBlock_?": "32",
    r"INT": "128",
    r"BOOL": "false",
    r"TYPE": "half_t",
    r"'sequence<...>'": "sequence<4,1,1>",
    r"'tuple<...>'": "tuple<half_t>",
}


def _usual(need: Need) -> str | None:
    if need.example:
        return need.example
    keys = (need.name.rpartition(":")[2], need.kind)
    return next((text for key in keys for name, text in _USUAL.items() if re.fullmatch(name, key)), None)


def joined_needs(readings: Iterable[Reading]) -> Missing | None:
    found = None
    for error in (each.error for each in readings if isinstance(each.error, Missing)):
        found = error if found is None else found.joined(error)
    return found


def all_needs(
    missing: Missing, given: Mapping[str, object], read: Callable[[Mapping[str, object]], list[Reading]]
) -> Missing:
    """The values only lead on to more questions. What they show is never reported."""
    tried = dict(given)
    for _ in range(_MOST_ROUNDS):
        more = {
            name: text for name, need in missing.needs.items() if name not in tried and (text := _usual(need))
        }
        if not more:
            break
        tried |= more
        try:
            later = joined_needs(read(tried))
        except CppError as error:
            later = error if isinstance(error, Missing) else None
        if later is not None:
            needs = [replace(need, certain=False) for name, need in later.needs.items() if name not in tried]
            missing = missing.joined(Missing(needs))
    return missing
