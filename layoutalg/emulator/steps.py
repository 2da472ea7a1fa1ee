"""The step for each instruction that does not change where a thread goes next."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from layoutalg.emulator import addresses, assembly, atomics, memory, shuffles, unset, variables
from layoutalg.emulator.batch import both, first_value
from layoutalg.emulator.code import Linker, Slots, Step
from layoutalg.emulator.handlers import Handler, computed, pointer
from layoutalg.emulator.unset import Origin, Unset, Value, bits_of, moved
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import operations, values
from layoutalg.llvm.syntax import Instruction, Number, Unsupported
from layoutalg.llvm.values import any_along


def refusal(error: Unsupported) -> Step:
    def refuse(waves: Waves, slots: Slots) -> None:
        raise error

    return refuse


def applied(handler: Handler, operands: Sequence[int], result: int) -> Step:
    first, second, *_ = *operands, 0, 0

    def unary(waves: Waves, slots: Slots) -> None:
        slots[result] = handler(waves, slots[first])

    def binary(waves: Waves, slots: Slots) -> None:
        slots[result] = handler(waves, slots[first], slots[second])

    def general(waves: Waves, slots: Slots) -> None:
        slots[result] = handler(waves, *[slots[operand] for operand in operands])

    return {1: unary, 2: binary}.get(len(operands), general)


def step(linker: Linker, at: Instruction, operands: Sequence[int], result: int, is_used: bool) -> Step:
    if at.opcode in ("call", "invoke") and at.callee:
        return applied(linker.external(linker.resolved(at.callee), at, is_used), operands[:-1], result)
    if at.opcode == "asm":
        return applied(assembly.handler(linker, at), operands, result)
    if make := _HANDLERS.get(at.opcode):
        return applied(make(at, is_used), operands, result)
    function = shuffles.mover(at) if at.opcode == shuffles.MOVE else operation(at)
    careful = _with_care(at, function)
    if at.opcode == "addrspacecast" and at.operands[0].type.space == addresses.PRIVATE_SPACE:
        return _private_to_flat(careful, operands[0], result)
    if len(operands) != 2 or at.opcode in operations.DIVISIONS:
        return applied(careful, operands, result)
    (first, second), poison = operands, operations.poison(at)

    def binary(waves: Waves, slots: Slots) -> None:
        a, b = slots[first], slots[second]
        if type(a) is Unset or type(b) is Unset or (poison and poison.test(a, b) is not False):
            slots[result] = careful(waves, a, b)
        else:
            slots[result] = function(a, b)

    return binary


def _private_to_flat(careful: Handler, source: int, result: int) -> Step:
    """A third of all steps in unoptimised code."""

    def cast(waves: Waves, slots: Slots) -> None:
        address = slots[source]
        slots[result] = address | addresses.VARIABLES if type(address) is int else careful(waves, address)

    return cast


def operation(at: Instruction) -> operations.Operation:
    if at.opcode != "addrspacecast":
        return operations.operation(at)
    source, to = at.operands[0].type.space, at.type
    return lambda address: values.wrapped(addresses.flat(address, source), to.bits)


def _with_care(at: Instruction, function: operations.Operation) -> Handler:
    """With all that can go wrong: unset operands, poison, and division by zero."""
    if at.opcode == shuffles.MOVE:
        return lambda waves, *given: moved(function, *given)
    poison, rule = operations.poison(at), unset.shadow_rule(at, function)
    is_division = at.opcode in operations.DIVISIONS

    def compute(waves: Waves, *given: Value) -> Value:
        if is_division:
            given = given[0], _divisor(waves, at, *given)
        result = computed(waves, at, function, given, rule)
        if poison and waves.finds_faults and (where := poison.test(*map(bits_of, given))) is not False:
            where = np.array(where, ndmin=4, copy=None)
            where = where & ~unset.threads_of(result) if type(result) is Unset else where
            if both(waves.mask, where).any():
                operands = " and ".join(_shown(at, value, both(waves.mask, where)) for value in given)
                what = (
                    poison.cause
                    if at.opcode.startswith("fp")
                    else f"{poison.cause} ({at.opcode} of {operands})"
                )
                result = unset.tainted(result, where, at.type, Origin("undefined", what, waves.site(at)))
        return result

    return compute


def _shown(at: Instruction, value: Value, threads: values.Array) -> str:
    return str(values.signed(first_value(bits_of(value), threads), at.operands[0].type.bits))


def _divisor(waves: Waves, at: Instruction, dividend: Value, divisor: Value) -> Value:
    """With 1 in place of those that would have no result."""
    bits, number = at.type.bits, bits_of(divisor)
    if bits > 64:
        is_zero = ~any_along(number, 3)
    else:
        is_zero = number == 0
        if at.opcode[0] == "s" and np.any(is_minus_one := number == 2**bits - 1):
            overflows = both(
                waves.mask, np.array(is_minus_one & (bits_of(dividend) == 2 ** (bits - 1)), ndmin=4)
            )
            waves.fault(
                "undefined", at, overflows, "a division of the most negative integer by -1", "divides"
            )
    if not np.any(is_zero):
        return divisor
    is_zero = np.array(is_zero, ndmin=4)
    is_known = is_zero & ~unset.threads_of(divisor)
    waves.fault("undefined", at, both(waves.mask, is_known), "a division by zero", "divides")
    return unset.with_bits(divisor, values.chosen(is_zero, values.filled(at.type, 1), number, at.type))


def _load(at: Instruction, is_used: bool) -> Handler:
    flat, type = pointer(at, 0), at.type
    if "atomic" in at.flags:
        return lambda waves, address: atomics.load(waves, at, flat(address), type)
    is_volatile = "volatile" in at.flags

    def load(waves: Waves, address: Value) -> Value:
        waves.has_polled |= is_volatile
        return memory.load(waves, at, flat(address), type)

    return load


def _store(at: Instruction, is_used: bool) -> Handler:
    flat, type = pointer(at, 1), at.operands[0].type
    if "atomic" in at.flags:
        return lambda waves, value, address: atomics.update(
            waves, at, flat(address), "xchg", type, [value], False
        )
    return lambda waves, value, address: memory.store(waves, at, flat(address), value, type)


def _atomic(at: Instruction, is_used: bool) -> Handler:
    flat, type, name = pointer(at, 0), at.operands[1].type, at.detail or at.opcode
    equal = operations.integer_comparison("eq", type.bits)

    def update(waves: Waves, address: Value, *operands: Value) -> Value:
        old = atomics.update(waves, at, flat(address), name, type, list(operands), is_used)
        if name != "cmpxchg":
            return old
        return old, unset.spread(
            equal(bits_of(old), bits_of(operands[0])), [old, operands[0]], at.type.members[1]
        )

    return update


def _alloca(at: Instruction, is_used: bool) -> Handler:
    assert at.element
    size, mask, written = at.element.size, (1 << at.type.bits) - 1, (at.result or "%")[1:]
    name = f"the variable {written.partition('.')[0]}" if written[:1].isalpha() else "a local variable"
    padding = variables.padding(at.element)
    if at.operands and not isinstance(at.operands[0], Number):
        return lambda waves, count: (
            waves.allocate(name, size * waves.uniform(count, at, "an array's length")) & mask
        )
    return lambda waves, count=1: waves.allocate(name, size * count, padding) & mask


def _select(at: Instruction, is_used: bool) -> Handler:
    def select(waves: Waves, condition: Value, if_true: Value, if_false: Value) -> Value:
        if type(condition) is int:
            return if_true if condition else if_false
        condition = waves.loaded(condition, at)
        bits = values.as_array(bits_of(condition), at.operands[0].type)
        result = unset.merged(bits, if_true, if_false, at.type)
        if type(condition) is not Unset:
            return result
        matters = values.as_array(condition.shadow, at.operands[0].type) != 0
        return unset.tainted(result, matters, at.type, condition.origin)

    return select


def _freeze(at: Instruction, is_used: bool) -> Handler:
    """The optimiser freezes what it computes ahead of need. A value that was never set stays so."""
    return lambda waves, value: (
        value.bits if type(value) is Unset and value.origin.kind == "undefined" else value
    )


def _with_member(whole: tuple[Any, ...], indices: Sequence[int], member: Value) -> tuple[Any, ...]:
    first, *rest = indices
    return (*whole[:first], _with_member(whole[first], rest, member) if rest else member, *whole[first + 1 :])


_HANDLERS: dict[str, Callable[[Instruction, bool], Handler]] = {
    "load": _load,
    "store": _store,
    "atomicrmw": _atomic,
    "cmpxchg": _atomic,
    "alloca": _alloca,
    "select": _select,
    "freeze": _freeze,
    "fence": lambda at, _: lambda waves: waves.blocks.fence(waves, at),
    "extractvalue": lambda at, _: lambda waves, whole: functools.reduce(tuple.__getitem__, at.indices, whole),
    "insertvalue": lambda at, _: lambda waves, whole, member: _with_member(whole, at.indices, member),
}
