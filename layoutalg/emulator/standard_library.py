"""The compiled parts of libstdc++ and libc++ that host code reaches through streams, maps and casts."""

from __future__ import annotations

import functools
import re
import zlib
from collections.abc import Callable
from typing import Any

from layoutalg.emulator import addresses, memory
from layoutalg.emulator.handlers import LONG
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import values
from layoutalg.llvm.syntax import Instruction, Unsupported

_STD = r"_ZN?K?R?O?St(3__1|7__cxx11)?"
_TAG = r"(B\d+\w+?\d)?"  # libc++ marks inline functions with its version
_STRING_STREAM = rf"{_STD}1[89]basic_o?stringstreamI.*EE"
_PRINTS = rf"(_ZNSo|{_STD}13basic_ostream.*EE)(ls|5flush|3put|5write)|{_STD}(ls|4endl|5flush).*basic_ostream"
# The fields of a node of libstdc++'s tree. The header's are the root, the first node and the last.
_COLOUR, _PARENT, _LEFT, _RIGHT = 0, 8, 16, 24
_VIRTUAL, _PUBLIC = 1, 2  # of a base class


def _empty_string(waves: Waves, at: Instruction, string: int, *_: int) -> None:
    waves.machine.log.assume("the text of a string stream does not matter; it is dropped", "nothing")
    memory.write(waves, at, string, values.byte_array(bytes(24)), None)
    if "__cxx11" in str(at.callee):  # a short string points to its own buffer
        memory.store(waves, at, string, string + 16, LONG)


def _to_string(waves: Waves, at: Instruction, string: int, number: int) -> None:
    """libc++'s short string is twice its length, and then its letters."""
    number = values.signed(number, at.operands[1].type.bits) if str(at.callee)[-1] in "ilx" else number
    data = bytes([2 * len(str(number))]) + str(number).encode()
    memory.write(waves, at, string, values.byte_array(data.ljust(24, b"\0")), None)


def _field(waves: Waves, at: Instruction, node: int, offset: int) -> int:
    return int(waves.needed(memory.load(waves, at, node + offset, LONG), at, "the standard library"))


def _insert(waves: Waves, at: Instruction, is_left: int, node: int, parent: int, header: int) -> None:
    """The tree is left unbalanced, which changes only its speed."""
    side = _LEFT if is_left else _RIGHT
    links = [(node + _COLOUR, 1), (node + _PARENT, parent), (node + _LEFT, 0), (node + _RIGHT, 0)]
    if parent == header:
        links += [(header + field, node) for field in (_PARENT, _LEFT, _RIGHT)]
    else:
        is_outermost = _field(waves, at, header, side) == parent
        links += [(parent + side, node), *[(header + side, node)] * is_outermost]
    for address, value in links:
        memory.store(waves, at, address, value, LONG)


def _neighbour(waves: Waves, at: Instruction, node: int, side: int) -> int:
    field = functools.partial(_field, waves, at)

    def is_header(each: int) -> bool:
        return not memory.read(waves, at, each + _COLOUR, 1, None).item()

    if is_header(node):
        return field(node, _RIGHT)
    if child := field(node, side):
        while deeper := field(child, _LEFT + _RIGHT - side):
            child = deeper
        return child
    while not is_header(parent := field(node, _PARENT)) and field(parent, side) == node:
        node = parent
    return parent


def _hash(waves: Waves, at: Instruction, address: int, length: int, *_: int) -> int:
    return length and zlib.crc32(
        waves.needed(memory.read(waves, at, address, length, None), at, "a hash").tobytes()
    )


def _dynamic_cast(waves: Waves, at: Instruction, given: int, _: int, wanted: int, *hint: int) -> int:
    """By the Itanium ABI, whose descriptions of a class with no base, one or several differ in size."""
    field = functools.partial(_field, waves, at)
    table = field(given, 0)
    pending, found = [(field(table, -8), given + values.signed(field(table, -16), 64))], set()
    while pending:
        described, address = pending.pop()
        if described == wanted:
            found.add(address)
        size = waves.held[addresses.slot(described)].size
        if size == 24:
            pending.append((field(described, 16), address))
        for entry in range(24, size, 16):
            flags = values.signed(field(described, entry + 8), 64)
            offset = (
                values.signed(field(field(address, 0), flags >> 8), 64) if flags & _VIRTUAL else flags >> 8
            )
            pending += [(field(described, entry), address + offset)] * bool(flags & _PUBLIC)
    if len(found) > 1:
        raise Unsupported("a dynamic_cast to a class that the object holds twice")
    return found.pop() if found else 0


# These are ours even where the file has a body, which would call further into the library.
_STREAMS: dict[str, Callable[..., Any]] = {
    _PRINTS: lambda waves, at, stream, *_: stream,
    rf"{_STRING_STREAM}[CD][12]{_TAG}Ev$": lambda *_: 0,
    rf"{_STRING_STREAM}3str{_TAG}Ev$": _empty_string,
}
_EXTERNAL: dict[str, Callable[..., Any]] = {
    r"__dynamic_cast": _dynamic_cast,
    r"_ZNSt3__19to_stringE[ijlmxy]$": _to_string,
    r"_ZNSt3__119__shared_weak_count14__release_weakEv": lambda *_: 0,  # its few bytes are never freed
    r"_ZSt29_Rb_tree_insert_and_rebalance": _insert,
    r"_ZSt18_Rb_tree_increment": functools.partial(_neighbour, side=_RIGHT),
    r"_ZSt18_Rb_tree_decrement": functools.partial(_neighbour, side=_LEFT),
    r"_ZSt11_Hash_bytes|_ZNSt3__113__hash_memory": _hash,
    r"_ZNSt3__112__next_prime": lambda waves, at, least: least | 1,
    r".*_Prime_rehash_policy11_M_next_bkt": lambda waves, at, _, least: least | 1,
    r".*_Prime_rehash_policy14_M_need_rehash": lambda *_: 0,
}


def replaces(name: str) -> bool:
    return any(re.match(pattern, name) for pattern in _STREAMS)


def function(name: str) -> Callable[..., Any] | None:
    return next((each for pattern, each in (_STREAMS | _EXTERNAL).items() if re.match(pattern, name)), None)
