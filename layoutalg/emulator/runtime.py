"""What the host calls outside its own file: a little of libc and the C++ runtime, and the stand-in HIP."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from typing import Any

from layoutalg.emulator import addresses, memory, standard_library, unset
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import LONG, Handler
from layoutalg.emulator.unset import Value
from layoutalg.emulator.waves import Waves
from layoutalg.errors import LayoutError
from layoutalg.llvm import flow, values
from layoutalg.llvm.syntax import Instruction
from layoutalg.llvm.types import Type

_LONGEST_TEXT = 2**20
_EXCEPTION_OF_TEXT = re.compile(r"_ZNSt\d+(\w+_error|invalid_argument|out_of_range)C[12]EPKc")
_DOES_NOTHING = re.compile(
    r"f?printf|f?puts|putchar|fflush|getenv|atexit|__cxa_atexit|__cxa_guard_abort|_ZNSt8ios_base4Init[CD]1Ev"
    r"|_ZNSaIcE[CD][12].*|_ZNSt.*chrono.*3nowEv"
)
_HOSTS, _DEVICES = "an allocation of the host", "an allocation of hipMalloc"
_CHARACTER_CLASSES = {
    "isalpha": string.ascii_letters,
    "isdigit": string.digits,
    "isalnum": string.ascii_letters + string.digits,
    "isspace": string.whitespace,
}


class Thrown(LayoutError):
    """The host's code throws an exception or stops the program, which is how it refuses its arguments."""


def handler(linker: Linker, name: str, at: Instruction) -> Handler | None:
    function = _FUNCTIONS.get(name) or _by_pattern(name) or standard_library.function(name)
    if function is None:
        return None

    def call(waves: Waves, *given: Value) -> Value:
        result = function(waves, at, *(waves.needed(value, at, f"an argument of {name}") for value in given))
        return values.filled(at.type, int(result or 0))

    return call


def _by_pattern(name: str) -> Callable[..., Any] | None:
    if _DOES_NOTHING.fullmatch(name):
        return lambda *_: 0
    if _EXCEPTION_OF_TEXT.fullmatch(name):
        return lambda waves, at, _, message: _throw(
            waves, at, text(waves, at, message).decode(errors="replace")
        )
    if name in _CHARACTER_CLASSES:
        return lambda waves, at, code: code < 128 and chr(code) in _CHARACTER_CLASSES[name]
    if re.match(r"_Zn[wa]m", name):
        return _allocate
    return _free if re.match(r"_Zd[la]Pv", name) else None


def number(waves: Waves, at: Instruction, address: int, type: Type) -> int:
    return int(waves.needed(memory.load(waves, at, address, type), at, "a launch"))


def _bytes(waves: Waves, at: Instruction, address: int, length: int) -> bytes:
    return (
        bytes(waves.needed(memory.read(waves, at, address, length, None), at, "a string").data)
        if length
        else b""
    )


def text(waves: Waves, at: Instruction, address: int) -> bytes:
    found = waves.held.get(addresses.slot(address))
    room = min(found.base + found.size - address, _LONGEST_TEXT) if found else 0
    # What follows the end may be unset, and does not matter.
    length = unset.bits_of(memory.read(waves, at, address, room, None)).tobytes().find(0) if room > 0 else -1
    if length < 0:
        raise waves.refusal(at, f"the host reads a string that has no end within {max(room, 0):,} bytes")
    return _bytes(waves, at, address, length + 1)[:-1]


def _allocate(waves: Waves, at: Instruction, size: int, *_: int) -> int:
    return waves.machine.space.variable(_HOSTS, size, None, is_hosts=True).base


def _allocate_zeros(waves: Waves, at: Instruction, count: int, size: int) -> int:
    address = _allocate(waves, at, count * size)
    memory.fill(waves, at, address, values.byte_array(bytes(1)), count * size)
    return address


def _free(waves: Waves, at: Instruction, address: int, *_: int) -> None:
    found = waves.held.get(addresses.slot(address))
    if found and found.base == address and found.name in (_HOSTS, _DEVICES):
        waves.machine.space.free(found)
    elif address:
        waves.fault(
            "undefined",
            at,
            None,
            "a pointer is freed that was not allocated, or was freed before",
            "frees it",
        )


def _compare(a: bytes, b: bytes) -> int:
    return (a > b) - (a < b)


def _find_byte(waves: Waves, at: Instruction, address: int, byte: int, length: int) -> int:
    place = _bytes(waves, at, address, length).find(byte % 256)
    return 0 if place < 0 else address + place


def _register(waves: Waves, at: Instruction, _: int, handle: int, name: int, *rest: int) -> None:
    symbol = text(waves, at, name).decode(errors="replace")
    waves.machine.registered[handle] = (
        f"@{symbol}" if re.fullmatch(r"[-\w.]+", symbol, re.ASCII) else f'@"{symbol}"'
    )


def _symbol(waves: Waves, at: Instruction, handle: int) -> int:
    if handle not in waves.machine.registered:
        raise waves.refusal(at, "this symbol is not a __device__ or __constant__ variable")
    return waves.machine.device.address(waves.machine.registered[handle])


def _fill_words(waves: Waves, at: Instruction, address: int, word: int, count: int) -> None:
    memory.fill(waves, at, address, values.byte_array(word.to_bytes(4, "little")), 4 * count)


def _can_return(
    waves: Waves, calls: list[Instruction], start: Callable[[Instruction, str], str | None]
) -> list[bool]:
    """For each frame, whether it can reach a `ret` from where `start` says."""
    found = []
    for frame, call in zip(waves.frames, calls):
        label, blocks = start(call, frame.code.block_of[call]), frame.code.function.blocks
        reached = flow.reachable(frame.code.function, label) if label else ()
        found.append(any(blocks[each][-1].opcode == "ret" for each in reached))
    return found


def _calls(waves: Waves, at: Instruction) -> list[Instruction]:
    return [*filter(None, (frame.call for frame in waves.frames)), at]


def is_giving_up(waves: Waves, at: Instruction) -> bool:
    """Whether the host can only throw from here, so that it is merely putting its message together."""
    return not all(_can_return(waves, _calls(waves, at), lambda call, label: label))


def thrown(waves: Waves, at: Instruction, message: str) -> LayoutError:
    if any(
        _can_return(
            waves, _calls(waves, at), lambda call, _: call.labels[1] if call.opcode == "invoke" else None
        )
    ):
        return waves.refusal(at, "cannot emulate an exception that may be caught")
    reason = "the host's code refuses these arguments" + (
        f": {message}" if message else ", by throwing or stopping"
    )
    return waves.machine.refusal(waves.site(at), reason, Thrown)


def _throw(waves: Waves, at: Instruction, message: str) -> None:
    raise thrown(waves, at, message)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "malloc": _allocate,
    "calloc": _allocate_zeros,
    "free": _free,
    "strlen": lambda waves, at, address: len(text(waves, at, address)),
    "strcmp": lambda waves, at, a, b: _compare(text(waves, at, a), text(waves, at, b)),
    "strncmp": lambda waves, at, a, b, n: _compare(text(waves, at, a)[:n], text(waves, at, b)[:n]),
    "memcmp": lambda waves, at, a, b, n: _compare(_bytes(waves, at, a, n), _bytes(waves, at, b, n)),
    "memchr": _find_byte,
    "tolower": lambda waves, at, code: code + 32 * (65 <= code <= 90),
    "toupper": lambda waves, at, code: code - 32 * (97 <= code <= 122),
    "__assert_fail": lambda waves, at, test, *_: _throw(
        waves, at, f"assert({text(waves, at, test).decode(errors='replace')})"
    ),
    "__cxa_allocate_exception": _allocate,
    "__cxa_guard_acquire": lambda *_: 1,
    "__cxa_guard_release": lambda waves, at, guard: memory.store(waves, at, guard, 1, LONG),
    "__hipRegisterFatBinary": lambda *_: 1,
    "__hipRegisterFunction": _register,
    "__hipRegisterVar": _register,
    "__layoutalg_launch": lambda waves, at, *request: waves.machine.launch(waves, at, *request),
    "__layoutalg_allocate": lambda waves, at, size: waves.machine.space.buffer(_DEVICES, size, None).base,
    "__layoutalg_free": _free,
    "__layoutalg_fill_words": _fill_words,
    "__layoutalg_symbol": _symbol,
}
