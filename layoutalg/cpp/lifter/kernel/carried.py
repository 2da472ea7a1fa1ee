"""What a loop's phis hold in any round: an integer is a function of the counter, and data is a carried tile.

Each is guessed from trial rounds. Only the check in the round that is kept is relied on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.integers import reduced
from layoutalg.cpp.lifter.kernel.data import bytes_of, kin, registers, vector
from layoutalg.cpp.lifter.kernel.scalars import Scalars, as_flag, moved
from layoutalg.cpp.lifter.kernel.values import FLOATS, Datum, NotLifted, Value, data_in, filled, scalars
from layoutalg.cpp.lifter.memory import Opaque, Packed, Part, Pointer
from layoutalg.expr.conditions import TRUE, Condition, equal
from layoutalg.expr.polynomials import is_choice
from layoutalg.expr.terms import Expr, Operation, Symbol, as_expr, minimum
from layoutalg.llvm.types import Type
from layoutalg.program import ir


class State:
    def __init__(
        self,
        on: Scalars,
        counter: Symbol,
        types: Sequence[Type],
        first: Sequence[Value],
        second: Sequence[Value],
    ) -> None:
        self._on, self._counter, self._types = on, counter, types
        self._first, self._slot_types = (
            self._flat(first),
            [t for v, type in zip(first, types) for _, t in scalars(v, type)],
        )
        self._unknown = on.opaque("a value that changes irregularly from round to round")
        self._stand_ins: dict[int, Symbol] = {}  # for the slots whose first guess was wrong
        self._claimed: dict[int, Expr] = {}  # guesses that only the prover can confirm
        self._dtypes: dict[int, str] = {}  # of the slots that hold data
        self._tiles: dict[ir.Carried, list[tuple[int, int]]] = {}  # the slot and the element in each place
        self._images: dict[Datum, Datum] = {}
        self.carried: dict[ir.Carried, ir.Value] = {}
        following = self._flat(second)
        self._slots = [self._guess(*each) for each in zip(self._first, following, self._slot_types)]
        self._carry(following)

    def _flat(self, values: Sequence[Value]) -> list[Value]:
        return [item for value, type in zip(values, self._types) for item, _ in scalars(value, type)]

    def _whole(self, slots: Sequence[Value]) -> list[Value]:
        items = iter(slots)
        return [filled(type, lambda: next(items)) for type in self._types]

    @property
    def values(self) -> list[Value]:
        return self._whole(self._slots)

    def _difference(self, a: Value, b: Value, type: Type) -> Expr | None:
        if isinstance(a, Pointer) and isinstance(b, Pointer) and a.target is b.target:
            a, b = a.offset, b.offset
        if not isinstance(a, int | Expr) or not isinstance(b, int | Expr):
            return None
        step = reduced(self._on.arithmetic.threads.tidy(as_expr(a) - b), type.bits)
        return self._on.arithmetic.signed(step, type.bits) if isinstance(step, int) else step

    def _guess(self, first: Value, second: Value, type: Type) -> Value:
        if first is second or type.bits == 1:
            return first
        if (step := self._difference(second, first, type)) is None:
            return self._unknown
        step *= self._counter.expr
        return moved(first, step) if isinstance(first, Pointer) else reduced(step + first, type.bits)

    def _elements(self, slot: int, value: Value) -> list[Datum]:
        return self._on.data.elements(
            memory.to_bytes(value, self._slot_types[slot].stored), self._dtypes[slot]
        )

    def _carry(self, following: Sequence[Value]) -> None:
        """Elements that come from one instruction share a tile, even if the compiler has split them up."""
        groups: dict[object, list[tuple[int, int, int]]] = {}
        starts: dict[int, list[Datum]] = {}
        for slot, (first, second, type) in enumerate(zip(self._first, following, self._slot_types)):
            found = data_in(second) or data_in(first)
            if dtype := found.dtype if found else FLOATS.get(type.name):
                self._dtypes[slot], self._slots[slot] = dtype, self._unknown
                try:
                    starts[slot], items = self._elements(slot, first), self._elements(slot, second)
                except NotLifted:
                    starts.pop(slot, None)
                    continue
                for place, item in enumerate(items):
                    groups.setdefault(kin(item), []).append((item.index, slot, place))
        for group in groups.values():
            places = [(slot, place) for _, slot, place in sorted(group)]
            tile = ir.Carried((len(places),), vector([starts[slot][place] for slot, place in places]))
            self._tiles[tile] = places
            for (slot, place), item in zip(places, registers(tile, self._dtypes[places[0][0]])):
                starts[slot][place] = item
        for slot, items in starts.items():
            self._slots[slot] = memory.from_bytes(bytes_of(items, self._dtypes[slot]))

    def _at(self, value: Value, count: Expr, type: Type) -> Value:
        """In another round."""
        if isinstance(value, Pointer):
            return moved(Pointer(value.target), as_expr(value.offset).substitute({self._counter: count}))
        if isinstance(value, Condition):
            return as_flag(value.substitute({self._counter: count}))
        return (
            reduced(value.substitute({self._counter: count}), type.bits) if isinstance(value, Expr) else value
        )

    def _agreement(self, a: Value, b: Value, type: Type) -> Condition | None:
        if type.bits == 1:
            p, q = self._on.condition(a), self._on.condition(b)
            if isinstance(p, Opaque) or isinstance(q, Opaque):
                return None
            p, q = map(self._on.arithmetic.ranges.settled, (p, q))
            return TRUE if p == q else p & q | ~p & ~q
        step = self._difference(a, b, type)
        return TRUE if a is b else None if step is None else equal(step, 0)

    def _integer_slots(self) -> list[int]:
        return [
            n for n, value in enumerate(self._slots) if n not in self._dtypes and value is not self._unknown
        ]

    def improve(self, values: Sequence[Value]) -> bool:
        """From what a trial round made of the guesses. Whether any has changed."""
        following, changes, t = self._flat(values), {}, self._counter.expr
        open_symbols = {s for n, s in self._stand_ins.items() if s in _symbols(self._slots[n])}
        for slot in self._integer_slots():
            guess, value, type = self._slots[slot], following[slot], self._slot_types[slot]
            if self._stand_ins.get(slot) in open_symbols:
                if not open_symbols & _symbols(value):
                    changes[slot] = self._earlier(slot, value)
                elif (guess := self._conditional(slot, value, open_symbols)) is not None:
                    changes[slot] = self._claimed[slot] = guess
            elif slot in self._claimed:
                continue
            elif self._agreement(value, self._at(guess, t + 1, type), type) is not TRUE:
                changes[slot] = self._unknown if slot in self._stand_ins else self._stand_in(slot)
        if not changes:
            changes = {n: self._unknown for n, s in self._stand_ins.items() if s in open_symbols}
        for slot, value in changes.items():
            self._slots[slot] = value
        return bool(changes)

    def _stand_in(self, slot: int) -> Value:
        symbol = self._stand_ins[slot] = Symbol.index(f"{self._counter} carries {slot}")
        if isinstance(first := self._first[slot], Pointer):
            return moved(Pointer(first.target), symbol.expr)
        return symbol.expr >= 1 if self._slot_types[slot].bits == 1 else symbol.expr

    def _earlier(self, slot: int, value: Value) -> Value:
        """A value that does not depend on its own past is what the round before made of it."""
        first, type, t = self._first[slot], self._slot_types[slot], self._counter.expr
        if not isinstance(value, int | Expr | Condition | Pointer) or self._on.magic.is_in(value):
            return self._unknown
        guess = self._at(value, t - 1, type)
        if self._agreement(self._at(guess, t * 0, type), first, type) is TRUE:
            return guess
        guess = self._on.chosen(t <= 0, first, guess, type)
        return guess if isinstance(guess, int | Expr | Condition | Pointer) else self._unknown

    def _conditional(self, slot: int, value: Value, unknowns: set[Symbol]) -> Expr | None:
        """A variable that steps in all but the last round, or up to a bound: `if(count < most) ++count`."""
        own, first, t = self._stand_ins[slot].expr, self._first[slot], self._counter.expr
        if (
            not isinstance(value, Expr)
            or not isinstance(first, int | Expr)
            or unknowns & value.symbols != own.symbols
        ):
            return None
        tests = [atom for atom in value.atoms if isinstance(atom, Operation) and is_choice(atom)]
        slopes = {test: test.left.terms.get((own.atom,)) or test.left.terms.get((t.atom,)) for test in tests}  # type: ignore[arg-type]
        step = value.substitute({test: int(slope < 0) for test, slope in slopes.items() if slope}) - own
        if own.atom not in (step + own).atoms:
            return earlier if isinstance(earlier := self._earlier(slot, step + own), Expr) else None
        if not step.terms or not step.symbols.isdisjoint(own.symbols | t.symbols):
            return None
        bounds = [test.left + own for test in tests if own.atom in test.inner and slopes[test] == -1]
        guess = t * step + first
        return (
            minimum(guess, max(bounds, key=lambda each: (each.terms.get((), 0), each.key)))
            if bounds
            else guess
        )

    def check(self, values: Sequence[Value], is_running: Condition, goes_on: Condition) -> None:
        """That the guesses are right, by induction. It also notes what the tiles become."""
        following, t = self._flat(values), self._counter.expr
        for slot in self._integer_slots():
            guess, type = self._slots[slot], self._slot_types[slot]
            matters = goes_on if slot in self._claimed else TRUE
            for value, count, given in ((self._first[slot], t * 0, TRUE), (following[slot], t + 1, matters)):
                if (agreement := self._agreement(value, self._at(guess, count, type), type)) is None:
                    raise NotLifted(f"cannot follow {self._unknown.cause}")
                with self._on.writer.when(given):
                    self._on.writer.require(agreement, "a loop's variable steps as it was read")
        items = {
            slot: self._elements(slot, following[slot])
            for places in self._tiles.values()
            for slot, _ in places
        }
        for tile, places in self._tiles.items():
            self._become(tile, [items[slot][place] for slot, place in places], is_running)

    def _become(self, tile: ir.Carried, items: Sequence[Datum], is_running: Condition) -> None:
        value = vector(items)
        self.carried[tile] = (
            value if is_running is TRUE else ir.Selected(is_running, (value, ir.Register.of(tile)))
        )
        self._images.update(zip(items, registers(tile, items[0].dtype)))

    def in_round(self, count: Expr) -> list[Value]:
        slots = zip(self._slots, self._slot_types)
        return self._whole([self._at(value, count, type) for value, type in slots])

    def kept(self, value: Value, type: Type, last: Expr, is_running: Condition) -> Value:
        """What a value of the last round is after the loop. Data gets out in a tile."""
        parts = scalars(value, type)
        wholes: list[Any] = [
            getattr(byte, "whole", None)
            for item, _ in parts
            for byte in getattr(item, "bytes", [Part(item, 0, 1)])
        ]
        groups: dict[str, dict[Datum, None]] = {}
        for item in wholes:
            if isinstance(item, Datum) and item not in self._images:
                groups.setdefault(item.dtype, {})[item] = None
        for dtype, group in groups.items():
            self._become(ir.Carried((len(group),), ir.Constant(0, dtype)), list(group), is_running)

        def image(item: Value, type: Type) -> Value:
            if isinstance(item, Packed):
                data: list[Any] = list(item.bytes)
                if all(not isinstance(byte, Part) or isinstance(byte.whole, Datum) for byte in data):
                    return Packed(
                        tuple(
                            Part(image(b.whole, type), b.index, b.size) if isinstance(b, Part) else b
                            for b in data
                        )
                    )
                item = self._on.integer(item)
            if self._on.magic.is_in(item):
                return self._unknown
            return self._images[item] if isinstance(item, Datum) else self._at(item, last, type)

        images = iter([image(*each) for each in parts])
        return filled(type, lambda: next(images))


def _symbols(value: Value) -> frozenset[Symbol]:
    return getattr(value.offset if isinstance(value, Pointer) else value, "symbols", frozenset())
