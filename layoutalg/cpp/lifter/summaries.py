"""What stands for the functions that have no body, and for the few of CK's whose results no layout holds."""

import re
from functools import partial

from layoutalg.cpp.errors import NO_BODY
from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.cases import Stopped
from layoutalg.cpp.lifter.integers import as_integer, reduced
from layoutalg.cpp.lifter.machine import Machine, Summary
from layoutalg.cpp.lifter.memory import UNSET, Object, Opaque, Pointer, Value
from layoutalg.llvm.intrinsics import intrinsic, stem
from layoutalg.llvm.syntax import Instruction

_WITHOUT_EFFECT = (
    *("llvm.lifetime.", "llvm.dbg.", "llvm.assume", "llvm.invariant.", "llvm.is.constant", "llvm.stack"),
    *("llvm.experimental.noalias", "__cxa_atexit", "_ZdlPv", "_ZdaPv"),
)
_STOPPING = re.compile(
    r"llvm\.trap|abort|exit|__assert_fail|__cxa_allocate_exception|_ZSt\d+__(throw_|glibcxx_assert_fail).*"
)
_LANE_INTRINSICS = ("llvm.amdgcn.mbcnt.", "llvm.amdgcn.readfirstlane")
_IDS = {"llvm.amdgcn.workitem.id.": "threadIdx.", "llvm.amdgcn.workgroup.id.": "blockIdx."}
# Mangled names start with these. The first loop over a divisor's bits; only coordinates use what they give.
_MAGIC_NUMBERS = (
    "_ZN7ck_tile26magic_division32_bit_range23calculate_magic_numbersEj",
    "_ZN2ck13MagicDivision21CalculateMagicNumbersEj",
)
_COORDINATES = ("_ZN7ck_tile30make_tensor_adaptor_coordinateI", "_ZN7ck_tile22make_tensor_coordinateI")
_MOVES = ("_ZN7ck_tile30move_tensor_adaptor_coordinateI", "_ZN7ck_tile22move_tensor_coordinateI")
_WINDOWS = tuple(
    f"@_ZN{const}7ck_tile{len(name)}{name}I"
    for const in ("", "K")
    for name in ("tile_window_with_static_distribution", "tile_window_with_tile_dstr_base")
)


def summary_of(machine: Machine, function: str) -> Summary | None:
    name = function[1:]
    if machine.module.defines(function):
        if name.startswith(_MAGIC_NUMBERS):
            return partial(_unknown, "the magic numbers of a division")
        if name.startswith((*_COORDINATES, *_MOVES)) and any(
            frame.function.name.startswith(_WINDOWS) for frame in machine.frames
        ):
            return partial(_unknown, "the coordinates that a window keeps for its thread")
        return None
    if name.startswith(_WITHOUT_EFFECT) or name == "free":
        return lambda machine, call, given: 0
    if name in ("printf", "puts") or name.startswith("__ockl_printf_"):
        return partial(_unknown, "what printf returns")
    if _STOPPING.fullmatch(name):
        return _stop
    if name.startswith(_LANE_INTRINSICS):
        return _of_lanes
    for prefix, variable in _IDS.items():
        if name.startswith(prefix):
            return partial(_id, variable + name[-1])
    return _BY_STEM.get(stem(function).removeprefix("llvm.")) or _pure(function)


def _unknown(cause: str, machine: Machine, call: Instruction, given: list[Value]) -> Value:
    """A result that is returned in memory stays unset, which is refused just the same if it is used."""
    return memory.decoded([Opaque(cause)] * call.type.stored, call.type) if call.type.stored else UNSET


def _stop(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    raise Stopped("an assertion fails, or the code throws or traps")


def _of_lanes(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    """Reading the first lane leaves a value as it is, unless the lanes differ in it."""
    value = as_integer(given[0])
    if len(given) > 1 or any(each.name.startswith("threadIdx") for each in getattr(value, "symbols", ())):
        return machine.opaque("a value that depends on the lanes of a wave")
    return given[0]


def _id(name: str, machine: Machine, call: Instruction, given: list[Value]) -> Value:
    machine.path.from_zero.add(name)
    return machine.path.symbol(name, 0, 2**31 - 1)


def _copy(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    if size := _size(machine, given[2]):
        machine.write(given[0], machine.read(given[1], size))
    return given[0]


def _fill(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    machine.write(given[0], [machine.known(given[1], "byte to fill with") % 256] * _size(machine, given[2]))
    return given[0]


def _size(machine: Machine, value: Value) -> int:
    return min(machine.known(value, "number of bytes"), memory.MAX_OBJECT_BYTES + 1)


def _allocate(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    return Pointer(Object("an allocation", machine.known(given[0], "number of bytes")))


def _acquire_guard(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    return int(machine.read(given[0], 1) == [0])


def _release_guard(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    machine.write(given[0], [1])
    return UNSET


def _extreme(predicate: str, machine: Machine, call: Instruction, given: list[Value]) -> Value:
    a, b = map(as_integer, given)
    if isinstance(a, Opaque) or isinstance(b, Opaque):
        return a if isinstance(a, Opaque) else b
    return a if machine.arithmetic.compare(predicate, a, b, call.type.bits) else b


def _absolute(machine: Machine, call: Instruction, given: list[Value]) -> Value:
    if isinstance(value := as_integer(given[0]), Opaque):
        return value
    return (
        reduced(-value, call.type.bits)
        if machine.arithmetic.compare("slt", value, 0, call.type.bits)
        else value
    )


def _pure(function: str) -> Summary:
    def fold(machine: Machine, call: Instruction, given: list[Value]) -> Value:
        name = stem(function)
        operation = intrinsic(name, call)
        if operation is None:
            raise machine.opaque(f"a call of {function[1:]}, {NO_BODY}").refusal()
        if name in ("llvm.expect", "llvm.threadlocal.address") or all(
            isinstance(each, int) for each in given
        ):
            result: Value = operation(*given)
            return result
        return machine.opaque(f"{name} of a run-time value")

    return fold


_BY_STEM: dict[str, Summary] = {
    **dict.fromkeys(("memcpy", "memmove", "memcpy.inline"), _copy),
    **dict.fromkeys(("_Znwm", "_Znam", "malloc"), _allocate),
    **{
        f"{sign}{end}": partial(_extreme, sign + test)
        for sign in "su"
        for end, test in (("min", "lt"), ("max", "gt"))
    },
    "abs": _absolute,
    "memset": _fill,
    "__cxa_guard_acquire": _acquire_guard,
    "__cxa_guard_release": _release_guard,
}
