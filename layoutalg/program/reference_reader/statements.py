"""The meaning of a reference's statements. Each loop's body is read once, for any index."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import FALSE, TRUE, Condition, Literal, conjuncts
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ZERO, Expr, Symbol, entries_in, entry
from layoutalg.program import ir
from layoutalg.program.reference_reader.expressions import Expressions, Unusable, as_extreme
from layoutalg.program.reference_reader.formulas import REAL, Number, chosen, computed, increment, inputs_of
from layoutalg.program.reference_reader.reach import Touch
from layoutalg.program.reference_reader.source import at, quoted
from layoutalg.program.reference_reader.stores import Store, append, either


def as_size(expr: Expr) -> Size:
    return expr if expr.constant is None else expr.constant


class Statements(Expressions):
    def __init__(self, function: FunctionType, arguments: dict[str, Any]) -> None:
        super().__init__(function, arguments)
        self.writes: list[Touch] = []
        self.lengths: dict[str, list[Expr]] = {}  # that are asserted, of buffers that have no size
        self._updated: set[str] = set()  # the buffers whose cells are read as they are written
        self._truncating: set[str] = set()  # those of integers, in which a fraction is stored

    def block(self, body: Sequence[ast.stmt]) -> list[Store]:
        stores: list[Store] = []
        for node in body:
            with at(node.lineno):
                for store in self._statement(node):
                    append(stores, store, self.formulas)
        return stores

    def _statement(self, node: ast.stmt) -> list[Store]:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Assert(test) if self.where is TRUE and not self.loops:
                self._assert(test)
            case ast.AugAssign(target, sign, value):
                update = ast.copy_location(ast.BinOp(target, sign, value), node)
                return self._statement(ast.copy_location(ast.Assign([target], update), node))
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self.names[name] = self.evaluate(value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if (
                len(targets)
                == len(values)
                == len(names := [target.id for target in targets if isinstance(target, ast.Name)])
            ):
                self.names |= dict(zip(names, [self.evaluate(value) for value in values]))
            case ast.Assign([ast.Subscript() as target], value):
                return [self._store(target, value)]
            case ast.For(orelse=[]):
                return self._loop(node)
            case ast.If(test, [ast.Assign([old], new) as update], []) if as_extreme(test, new, old):
                choice = ast.copy_location(ast.IfExp(test, new, old), node)
                return self._statement(ast.copy_location(ast.Assign([old], choice), update))
            case ast.If():
                return self._branch(node)
            case _:
                raise LayoutError(f"{quoted(node)} is not among the statements that are read here")
        return []

    def _store(self, target: ast.Subscript, source: ast.expr) -> Store:
        buffer = self._expect(self.evaluate(target.value), ir.Buffer, target.value, "a buffer, to be written")
        self.cell = buffer, (write := self.integer(target.slice))
        value, self.cell = self.number(source).value, None
        self.writes.append(self.touch(buffer, write, target))
        name = buffer.name
        self._updated.update([name] * (buffer in inputs_of(value)))
        self._truncating.update([name] * ("float" not in buffer.dtype and not _is_kept(value, buffer)))
        if name in self._updated & self._truncating:
            raise LayoutError(
                f"{name} holds {buffer.dtype}, so it may lose part of a value that is read back; "
                "compute in a local name, and store the result once"
            )
        return Store(buffer, {}, write, value, target.lineno)

    def _branch(self, node: ast.If) -> list[Store]:
        if not (holds := self.test(node.test)).atoms:
            return self.block(node.body if holds else node.orelse)
        with self.scope(holds):
            then, first = self.block(node.body), self.names
        with self.scope(~holds):
            otherwise, second = self.block(node.orelse), self.names
        unknown = Unusable(f"is not a number after both branches of the `if` at line {node.lineno}")
        for name, a in first.items():
            b = second.get(name)
            are_numbers = isinstance(a, Number) and isinstance(b, Number)
            self.names[name] = a if a is b else chosen(holds, a, second[name]) if are_numbers else unknown
        return either(holds, then, otherwise, self.formulas)

    def _loop(self, node: ast.For) -> list[Store]:
        series, assigned = self.series(node.iter), _assigned(node)
        # What a number held at the start of a round is read from a buffer that stands for its name.
        carried = {n: ir.Buffer(n, REAL, True, 1) for n in assigned if isinstance(self.names.get(n), Number)}
        changed = Unusable(
            f"is changed by the loop at line {node.lineno}, so it has a value only later in the same round; "
            "an accumulator starts before the loop, and only takes sums, or max or min"
        )
        with self.scope():
            self.names |= dict.fromkeys(assigned, changed)
            self.names |= {name: Number(ir.Input(old, ZERO)) for name, old in carried.items()}
            index = self.enter(node.target, series)
            stores, ended = self.block(_without_continue(node.body)), self.names

        def carried_in(value: ir.Value) -> list[str]:
            return [buffer.name for buffer in inputs_of(value) if carried.get(buffer.name) is buffer]

        for name in assigned:
            is_number = name in carried and isinstance(ended[name], Number)
            step = increment(ended[name].value, carried[name]) if is_number else None
            if step and not carried_in(step[1]):
                total = self._accumulated(self.names[name].value, *step, index, series.length)
                self.names[name] = Number(total)
            else:
                self.names[name] = changed
        for store in stores:
            for name in carried_in(store.value):
                with at(store.line):
                    raise LayoutError(f"`{name}` is read in the loop that changes it")
        return [self._repeated(store, index, series.length) for store in stores]

    def _repeated(self, store: Store, index: Symbol, length: Expr) -> Store:
        with at(store.line):
            if index in store.write.atoms or any(n.constant == 0 for n in store.box.values()):
                if length.has_index:
                    raise LayoutError("the length of a loop over the cells written may depend only on sizes")
                return replace(store, box={index: self.clamped(length), **store.box})
            if step := increment(store.value, store.buffer):
                return replace(store, value=self._accumulated(store.old, *step, index, length))
            if length.constant == 1:
                return replace(store, value=self.formulas.substituted(store.value, {index: ZERO}))
            raise LayoutError(
                f"every round of a loop writes this cell of {store.buffer.name}; it may only add to it, "
                "or take a max or a min"
            )

    def _accumulated(
        self, start: ir.Value, name: str, term: ir.Value, index: Symbol, length: Expr
    ) -> ir.Value:
        total = computed(name, start, self.formulas.reduced(name, index, length, term))
        return (
            total if name == "add" or self.is_certain(length > 0) else ir.Selected(length > 0, (total, start))
        )

    def _assert(self, node: ast.expr) -> None:
        match node:
            case ast.BoolOp(ast.And(), parts):
                for part in parts:
                    self._assert(part)
            case ast.Compare(left, [first, *signs], [middle, *rights]) if signs:
                self._assert(ast.copy_location(ast.Compare(left, [first], [middle]), node))
                self._assert(ast.copy_location(ast.Compare(middle, signs, rights), node))
            case ast.Compare(
                ast.Call(function, [owner], []), [ast.GtE() | ast.Gt() | ast.Eq() as sign], [least]
            ) | ast.Compare(
                least, [ast.LtE() | ast.Lt() | ast.Eq() as sign], [ast.Call(function, [owner], [])]
            ) if (
                self.called(function) == "len" and getattr(buffer := self.evaluate(owner), "size", 0) is None
            ):
                size = self.integer(least) + isinstance(sign, ast.Gt | ast.Lt)
                if size.has_index:
                    raise LayoutError(f"the length of {buffer.name} may depend only on sizes")
                self.lengths.setdefault(buffer.name, []).append(self.clamped(size))
            case ast.Call(function, [ast.GeneratorExp() | ast.ListComp() as each], []) if (
                self.called(function) == "all"
            ):
                self._promise(each.elt, each.generators)
            case _:
                if entries_in((holds := self.test(node)).atoms):
                    raise _not_a_promise()
                self.assumed &= holds
                if holds is FALSE:
                    raise LayoutError(f"these sizes break `assert {quoted(node)[1:]}")

    def _promise(self, test: ast.expr, clauses: Sequence[ast.comprehension]) -> None:
        if len(clauses) > 1 or clauses[0].ifs:
            raise _not_a_promise()
        series = self.series(clauses[0].iter)
        with self.scope():
            index = self.enter(clauses[0].target, series)
            holds, where = self.test(test), self.where
        tables = entries_in(holds.atoms)
        bounds = {(atom, side): _bounds(holds, atom.expr * side) for atom in tables for side in (1, -1)}
        is_range = all(len(found) == 1 for found in bounds.values()) and len(bounds) == len(conjuncts(holds))
        if not (tables and is_range) or series.length.has_index:
            raise _not_a_promise()
        for atom, name in tables.items():
            if atom.expr != entry(name, index.expr):
                raise _not_a_promise()
            ends = self.clamped(series.length), bounds[atom, 1][0], 1 - bounds[atom, -1][0]
            self.entry_ranges.append(ir.EntryRange(name, *map(as_size, ends)))
            self.reads.append(Touch(name, index.expr, {index: series.length}, where, test.lineno))


def _is_kept(value: ir.Value, buffer: ir.Buffer) -> bool:
    """Whether a buffer that holds no floats can take the value as it is, overflow apart."""
    return "int" in buffer.dtype and not any(
        getattr(part, "operator", "") in ("divide", "exp", "sqrt")
        or isinstance(getattr(part, "value", 0), float)
        or (isinstance(part, ir.Input) and "int" not in part.buffer.dtype)
        for part in ir.parts_of(value)
    )


def _without_continue(body: list[ast.stmt]) -> list[ast.stmt]:
    """What follows `if c: continue` in a loop's body is its `else`."""
    for place, node in enumerate(body):
        match node:
            case ast.If(test, [*before, ast.Continue()], []):
                rest = _without_continue(body[place + 1 :])
                return [*body[:place], ast.copy_location(ast.If(test, before, rest), node)]
    return body


def _bounds(holds: Condition, expr: Expr) -> list[Expr]:
    """Each bound in sizes alone for which the condition says `expr >= bound`."""
    parts = [part for part in conjuncts(holds) if isinstance(part, Literal) and part.relation == ">="]
    return [expr - part.expr for part in parts if not (expr - part.expr).has_index]


def _not_a_promise() -> LayoutError:
    return LayoutError(
        "an assertion about a buffer's elements must be `all(low <= ids[i] < high for i in range(count))`"
    )


def _assigned(node: ast.AST) -> list[str]:
    """The function's own names that are given a value here. A comprehension's are not among them."""
    if isinstance(node, ast.Name):
        return [node.id] * isinstance(node.ctx, ast.Store)
    children = () if isinstance(node, ast.comprehension) else ast.iter_child_nodes(node)
    return list(dict.fromkeys(name for child in children for name in _assigned(child)))
