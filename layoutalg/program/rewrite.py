"""Copies of a traced program with other expressions in it."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from layoutalg.expr.assumptions import merge_assumptions
from layoutalg.expr.conditions import Condition
from layoutalg.expr.sizes import substitute_sizes, symbols_in
from layoutalg.expr.terms import Substitution, Symbol
from layoutalg.program import ir


def with_loaded(value: ir.Value, change: Callable[[ir.Loaded], ir.Value]) -> ir.Value:
    """The same computation on other loaded elements."""

    def rebuild(part: ir.Value, operands: list[ir.Value]) -> ir.Value:
        if isinstance(part, ir.Converted):
            return ir.Converted(operands[0], part.dtype)
        if isinstance(part, ir.Applied):
            return ir.Applied(part.function, tuple(operands))
        return change(part) if isinstance(part, ir.Loaded) else part

    return ir.fold(value, rebuild)


def substituted(program: ir.Program, replace: Substitution) -> ir.Program:
    """The program with sizes filled in. Vector widths stay, since a symbol is a run-time value to CK."""
    buffers = {b: dataclasses.replace(b, size=substitute_sizes(b.size, replace)) for b in program.buffers}
    loads: dict[ir.Access, ir.Access] = {}

    def condition(old: Condition) -> Condition:
        return old.substitute(replace)

    def statement(old: ir.Statement) -> ir.Statement:
        if isinstance(old, ir.Loop):
            count = substitute_sizes(old.count, replace)
            return dataclasses.replace(old, count=count, body=tuple(map(statement, old.body)))
        if isinstance(old, ir.Barrier):
            return dataclasses.replace(old, guard=condition(old.guard))
        facts = merge_assumptions(map(condition, old.descriptor.assumptions))
        loads[old] = dataclasses.replace(
            old,
            buffer=buffers[old.buffer],
            pointer=replace(old.pointer),
            descriptor=old.descriptor._rebuilt(replace, facts),
            origin=tuple(map(replace, old.origin)),
            partition=tuple(map(replace, old.partition)),
            guard=condition(old.guard),
            value=old.value and with_loaded(old.value, lambda part: ir.Loaded(loads[part.load], part.ys)),
        )
        return loads[old]

    def expectation(old: ir.Expectation) -> ir.Expectation:
        return dataclasses.replace(
            old,
            lengths=substitute_sizes(old.lengths, replace),
            destination=buffers[old.destination],
            write=replace(old.write),
            source=buffers[old.source],
            read=replace(old.read),
            where=condition(old.where),
            requires=tuple((condition(test), wording) for test, wording in old.requires),
        )

    return dataclasses.replace(
        program,
        grid=substitute_sizes(program.grid, replace),
        buffers=tuple(buffers.values()),
        body=tuple(map(statement, program.body)),
        expectations=tuple(map(expectation, program.expectations)),
        assumptions=merge_assumptions(map(condition, program.assumptions)),
        host_check=None if program.host_check is None else condition(program.host_check),
    )


def body_symbols(program: ir.Program) -> frozenset[Symbol]:
    """The sizes that running the program needs."""
    parts: list[Any] = [program.grid, *(buffer.size for buffer in program.buffers)]
    for statement, loops in program.statements():
        parts += [statement.guard, *(loop.count for loop in loops)]
    for access in program.accesses():
        parts += [access.pointer, access.origin, access.partition]
        parts += [step.transform.arguments for step in access.descriptor.steps]
    return _sizes_in(parts)


def size_symbols(program: ir.Program) -> frozenset[Symbol]:
    """The sizes anywhere in the program, its specification and its host check."""
    parts: list[Any] = [program.assumptions, program.host_check]
    parts += [(e.lengths, e.write, e.read, e.where, e.requires) for e in program.expectations]
    return body_symbols(program) | _sizes_in(parts)


def _sizes_in(parts: Iterable[Any]) -> frozenset[Symbol]:
    return frozenset(symbol for symbol in symbols_in(tuple(parts)) if not symbol.has_index)
