"""The rules that the grammar's types cannot state. The builder and replay both hold a program to them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.evaluate import Intervals
from layoutalg.expr.terms import Atom, Symbol, entries_in
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of
from layoutalg.program.rewrite import all_atoms, atoms_of, sizes_among, values_of
from layoutalg.targets.gpus import get_target
from layoutalg.targets.matrix import instruction


def require_well_formed(program: ir.Program) -> None:
    names = [buffer.name for buffer in program.buffers]
    _require(len(set(names)) == len(names), "two buffers share a name")
    _require(program.block >= 1, "the block has no thread")
    _require(all(b.size is not None for b in program.buffers if b.is_lds), "some LDS has no size")
    _require_symbols(atoms_of(program), (), "the grid, a buffer or an assumption")
    held = [check for step in program.block_maps for check in step.checks]
    _Scope(program, [*ir.BLOCK, ir.THREAD], {}, set()).check([*held, *program.body])
    for step in program.block_maps:
        _check_block_map(step)
    for promise in program.entry_ranges:
        _require_symbols(atoms_of(promise), (), "a table's range")
    for spec in program.specifications:
        _check_specification(program, spec)
    tables = {b.name for b in program.buffers if not b.is_lds and "int" in b.dtype and bits_of(b.dtype) >= 8}
    for name in entries_in(all_atoms(program)).values():
        _require(
            name in tables - program.written,
            f"{name} gives indices, so it must hold integers and stay unchanged",
        )
    copies = [statement for statement, _ in program.statements() if getattr(statement, "is_async", False)]
    _require(len(copies) % 2 == 0, "an asynchronous copy has only one half")
    statements = [statement for statement, _ in program.statements()]
    for load, store in zip(copies[::2], copies[1::2]):
        _require(statements.index(store) == statements.index(load) + 1, "an asynchronous copy is torn apart")
        _check_copy(load, store)


def _require(holds: object, fault: str, where: Any = None) -> None:
    if not holds:
        raise LayoutError(f"{where.place}: {fault}" if hasattr(where, "place") else fault)


def _require_symbols(atoms: frozenset[Atom], known: Iterable[Symbol], what: str, where: Any = None) -> None:
    """With no index in scope, not even an entry of a table may be used."""
    allowed = {*known, *sizes_among(atoms)}
    strays = [a for a in atoms if isinstance(a, Symbol) and a not in allowed] or (
        not known and entries_in(atoms)
    )
    _require(not strays, f"{what} depends on an id or a counter that it cannot know", where)


def _check_block_map(step: ir.BlockMap) -> None:
    _require(not any(getattr(n, "has_index", False) for n in step.grid), "a grid depends on an id")
    _require(not entries_in(atoms_of(step)), "a block map reads a table")
    _require_symbols(atoms_of(step), ir.BLOCK, "a block map")


def _check_copy(load: Any, store: Any) -> None:
    is_copy = isinstance(store.value, ir.Register) and store.value.source is load
    _require(
        is_copy and store.value.ys == ir.Register.of(load).ys, "an asynchronous copy changes data", store
    )
    _require(store.op == "store" and store.buffer.is_lds, "an asynchronous copy must go to LDS", store)
    _require(not load.buffer.is_lds, "an asynchronous copy must come from global memory", store)
    same = (load.guard, load.curve, load.buffer.dtype) == (store.guard, store.curve, store.buffer.dtype)
    _require(same, "the two sides of an asynchronous copy must have the same type and vectors", store)


def _check_specification(program: ir.Program, spec: ir.Expectation | ir.Definition) -> None:
    arguments = [buffer for buffer in program.buffers if not buffer.is_lds]
    is_indexed = len(set(spec.indices)) == len(spec.lengths) == len(spec.indices)
    _require(is_indexed and all(i.has_index for i in spec.indices), "a specification's indices do not fit")
    _require(not any(getattr(n, "has_index", False) for n in spec.lengths), "a specification is not a box")
    _require_symbols(atoms_of(spec), [*spec.indices] or [Symbol.index("")], "a specification")
    buffers = [spec.destination, *([spec.source] if isinstance(spec, ir.Expectation) else [])]
    for part in (part for value in values_of(spec) for part in ir.parts_of(value)):
        _require(not isinstance(part, ir.Register | ir.Converted | ir.Applied), "a formula reads a register")
        buffers += [part.buffer] if isinstance(part, ir.Input) else []
    _require(all(buffer in arguments for buffer in buffers), "a specification names no argument")


class _Scope:
    def __init__(
        self, program: ir.Program, symbols: list[Symbol], tiles: dict[Any, str], seen: set[Any]
    ) -> None:
        """`tiles` are those that can be read, each with its type; that is empty after a user's function."""
        self._program, self._symbols, self._tiles, self._seen = program, symbols, tiles, seen

    def check(self, body: Sequence[ir.Statement]) -> None:
        for statement in body:
            self._first_time(statement)
            dtype = ""
            _require_symbols(atoms_of(statement), self._symbols, "this statement", statement)
            if isinstance(statement, ir.Loop):
                self._loop(statement)
            elif isinstance(statement, ir.Access):
                self._access(statement)
                dtype = statement.buffer.dtype
            elif isinstance(statement, ir.Wait):
                _require(statement.count >= 0, "a wait's count cannot be negative", statement)
            elif isinstance(statement, ir.Assign | ir.Shuffle):
                dtype = self._value(statement.value, statement.lengths, statement)
            elif isinstance(statement, ir.MatrixMultiply):
                self._multiply(statement)
                dtype = self._tiles[statement.c]
            if isinstance(statement, ir.Shuffle | ir.MatrixMultiply):
                is_whole = self._program.block % self._program.wave_size == 0
                _require(is_whole, "lanes exchange values, so the block must be whole waves", statement)
            is_readable = not isinstance(statement, ir.Access) or statement.op == "load"
            self._tiles.update([(statement, dtype)] * is_readable)

    def _first_time(self, thing: Any) -> None:
        _require(thing not in self._seen, "a statement, a tile or a counter stands in two places")
        self._seen.add(thing)

    def _loop(self, loop: ir.Loop) -> None:
        self._first_time(loop.counter)
        is_new = loop.counter is Symbol.index(loop.counter.name) and loop.counter.name.startswith("loop")
        _require(
            is_new and not getattr(loop.count, "has_index", False), "a loop's count is not uniform", loop
        )
        for tile, _ in loop.carried:
            self._first_time(tile)
        self._tiles |= {tile: self._value(tile.initial, tile.lengths, loop) for tile, _ in loop.carried}
        inner = _Scope(self._program, [*self._symbols, loop.counter], dict(self._tiles), self._seen)
        inner.check(loop.body)
        for tile, following in loop.carried:
            dtype = inner._value(following, tile.lengths, loop)
            _require(self._tiles[tile] in ("", dtype), "a tile that the loop carries changes its type", loop)

    def _access(self, access: ir.Access) -> None:
        homes = [buffer for buffer in self._program.buffers if buffer.name == access.buffer.name]
        views = [home.as_type(access.buffer.dtype) if home.is_lds else home for home in homes]
        _require(access.buffer in views, "the view's data is none of the kernel's buffers", access)
        _require(access.space != ("global" if access.buffer.is_lds else "lds"), "wrong address space", access)
        e, curve = access.distribution.encoding, access.curve
        ranks = {len(access.origin), len(e.hs), len(access.descriptor.top)}
        widths = tuple(access.width if dim == access.vector_dim else 1 for dim in range(len(e.ys)))
        fits = len(ranks) == 1 and len(access.partition) == len(e.ps) and access.distribution.is_static()
        fits &= (e.y_lengths, widths) == (access.lengths, curve.scalars_per_access) and access.vector_dim >= 0
        _require(fits, "the window, its distribution and its vectors do not fit together", access)
        _require((access.value is None) == (access.op == "load"), "only a load has no value", access)
        sizes = tuple(step.transform.arguments for step in access.descriptor.steps)
        uniform = ir.EntryRange("", (sizes, access.descriptor.assumptions), 0, 0)  # type: ignore[arg-type]
        _require_symbols(atoms_of(uniform), (), "the descriptor", access)
        if access.value is not None:
            dtype = self._value(access.value, access.lengths, access)
            _require(dtype == access.buffer.dtype, "a value and its buffer must have the same type", access)

    def _multiply(self, step: ir.MatrixMultiply) -> None:
        _require(get_target(self._program.target).wave_size == self._program.wave_size, "wrong wave size")
        mfma, (m, n, k) = instruction(self._program.target, step.instruction), step.counts
        for tile, name, count in ((step.a, "a", m * k), (step.b, "b", n * k), (step.c, "d", m * n)):
            fits = min(step.counts) >= 1 and math.prod(tile.lengths) == count * mfma.elements(name).shape[1]
            fits &= self._tiles.get(tile) == getattr(mfma, f"{name}_dtype")
            _require(fits, f"operand {name} does not fit {mfma.name}", step)

    def _value(self, value: ir.Value, lengths: Sequence[int], where: Any) -> str:
        """Returns its type."""
        _require(min(lengths, default=0) >= 1, "a tile has no element", where)
        ys = dict(zip(ir.y_symbols(len(lengths)), ((0, length - 1) for length in lengths)))
        for part in ir.parts_of(value):
            _require(not isinstance(part, ir.Input | ir.Reduced), "only a formula can hold that value", where)
            _require_symbols(atoms_of(part), [*self._symbols, *ys], "a value", where)
            if isinstance(part, ir.Computed):
                count = ir.OPERAND_COUNTS.get(part.operator, 2)
                _require(len(part.operands) == count, f"{part.operator} takes {count} operands", where)
            elif isinstance(part, ir.Register):
                _require(part.source in self._tiles, "a tile is read where it does not exist", where)
                _require(
                    not getattr(part.source, "is_async", False) or where.is_async, "a copy is read", where
                )
                is_static = len(part.ys) == len(part.source.lengths) and all(
                    y.symbols <= ys.keys() and not entries_in(y.atoms) for y in part.ys
                )
                ranges = map(Intervals(ys), part.ys) if is_static else [(-1, 0)]
                is_inside = all(low >= 0 and high < n for (low, high), n in zip(ranges, part.source.lengths))
                _require(is_inside, "a register is read outside its tile", where)
        return ir.fold(value, self._type)

    def _type(self, part: ir.Value, operands: list[str]) -> str:
        if isinstance(part, ir.Computed) and part.operator == "bits":
            _require({part.dtype, *operands} == {"float32", "int32"}, "bits go between float32 and int32")
        if isinstance(part, ir.Selected):
            return operands[0] if operands[0] == operands[1] else ""
        return self._tiles[part.source] if isinstance(part, ir.Register) else getattr(part, "dtype", "")
