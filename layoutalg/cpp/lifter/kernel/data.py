"""Data: from bytes to elements, and from vectors of elements to the program's values and tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from layoutalg.cpp.lifter import memory
from layoutalg.cpp.lifter.kernel import floats
from layoutalg.cpp.lifter.kernel.claims import Writer
from layoutalg.cpp.lifter.kernel.integers import Arithmetic
from layoutalg.cpp.lifter.kernel.threads import fitted
from layoutalg.cpp.lifter.kernel.values import Byte, Datum, NotLifted, Value, data_in, refusal
from layoutalg.cpp.lifter.memory import Packed
from layoutalg.expr.conditions import Condition
from layoutalg.expr.terms import Expr
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of, numpy_dtype

(Y,) = ir.y_symbols(1)


def size_of(dtype: str) -> int:
    return bits_of(dtype) // 8


def registers(tile: ir.Source, dtype: str) -> list[Datum]:
    return [Datum("register", dtype, tile, (), index) for index in range(tile.lengths[0])]


def bytes_of(items: Sequence[Value], dtype: str) -> list[Byte]:
    size = size_of(dtype)
    return [byte for item in items for byte in memory.to_bytes(item, size)]


def dtype_in(data: Sequence[Byte]) -> str | None:
    found = data_in(Packed(tuple(data)))
    return found.dtype if found else None


def kin(item: Datum) -> object:
    """Elements that have this in common can be one value."""
    return item.kind, item.dtype, repr(item.detail) if item.kind == "constant" else item.detail


class Data:
    def __init__(self, writer: Writer, arithmetic: Arithmetic) -> None:
        self._writer, self._arithmetic = writer, arithmetic

    def element(self, value: Value, dtype: str) -> Datum:
        """The bits of a scalar, read as this type."""
        if isinstance(value, Datum):
            if value.dtype == dtype:
                return value
            if "int" in dtype and "int" in value.dtype:
                return Datum("converted", dtype, None, (value,))
            if {dtype, value.dtype} == {"float32", "int32"}:
                return (
                    value.operands[0]
                    if value.detail == "bits"
                    else Datum("computed", dtype, "bits", (value,))
                )
            if (dtype, value.dtype) == ("uint32", "float32"):
                return self.element(self.element(value, "int32"), dtype)
        elif isinstance(value, Expr) and dtype == "float32":
            return self.element(self.element(value, "int32"), dtype)
        elif isinstance(value, int):
            number = np.frombuffer(value.to_bytes(size_of(dtype), "little"), numpy_dtype(dtype))[0]
            return Datum("constant", dtype, float(number) if "float" in dtype else int(number))
        elif isinstance(value, Expr) and "int" in dtype:
            read = self._arithmetic.unsigned if dtype[0] == "u" else self._arithmetic.signed
            return Datum("integer", dtype, read(value, bits_of(dtype)))
        elif isinstance(value, Packed) and dtype == "float32" and value.bytes[:2] == (0, 0):
            upper: Value = memory.from_bytes(value.bytes[2:])
            if isinstance(upper, Datum) and upper.dtype == "bfloat16":
                return Datum("converted", dtype, None, (upper,))
        elif isinstance(value, Packed) and dtype == "bfloat16":
            whole: Any = data_in(value)
            if whole and whole.dtype == "float32" and list(value.bytes) == memory.to_bytes(whole, 4)[2:]:
                return floats.cut_to(dtype, whole)
        parts = value.bytes if isinstance(value, Packed) else (value,)
        if any(isinstance(part, memory.Opaque) for part in parts):
            raise refusal(value, "data")
        source = found.dtype if (found := data_in(value)) else "an integer or an address"
        raise NotLifted(f"cannot follow bits of {source} that are read as {dtype}")

    def elements(self, data: Sequence[Byte], dtype: str) -> list[Datum]:
        size = size_of(dtype)
        if len(data) % size:
            raise NotLifted(f"cannot follow a part of an element of {dtype}")
        return [
            self.element(memory.from_bytes(data[at : at + size]), dtype) for at in range(0, len(data), size)
        ]

    def chosen(self, condition: Condition, a: Sequence[Byte], b: Sequence[Byte], dtype: str | None) -> Value:
        """Between the bytes of two scalars. Those that are undefined on either side are undefined."""
        result: list[Byte] = []
        while (at := len(result)) < len(a):
            dtype = dtype_in([a[at], b[at]]) or dtype or dtype_in([*a, *b])
            assert dtype
            size = size_of(dtype)
            x, y = (memory.from_bytes(side[at : at + size]) for side in (a, b))
            if x is y or (isinstance(x, int) and x == y):
                result += a[at : at + size]
                continue
            try:
                if at + size > len(a):
                    raise NotLifted(f"cannot follow a part of an element of {dtype}")
                item: Value = self._chosen(condition, self.element(x, dtype), self.element(y, dtype))
            except NotLifted as error:
                item = memory.Opaque(error.reason.removeprefix("cannot follow "), self._writer.place())
            result += memory.to_bytes(item, size)
        return memory.from_bytes(result[: len(a)])

    def _chosen(self, condition: Condition, a: Datum, b: Datum) -> Datum:
        if a is b:
            return a
        if _is_zero(a):
            condition, a, b = ~condition, b, a
        if _is_zero(b) and a.kind == "register" and isinstance(a.detail, ir.Access):
            return self.masked(a.detail, condition)[a.index]
        return Datum("selected", a.dtype, condition, (a, b))

    def masked(self, load: ir.Access, condition: Condition) -> list[Datum]:
        """The whole vector where the condition holds, and zeros elsewhere. It stands right after the load."""
        made: dict[Any, Any] = self._writer.made
        if (key := (load, condition)) not in made:
            body, dtype = self._writer.builder.body, load.buffer.dtype
            value = ir.Selected(condition, (ir.Register.of(load), ir.Constant(0, dtype)))
            tile = ir.Assign(load.lengths, value, load.place)
            body.insert(body.index(load) + 1 if load in body else len(body), tile)
            made[key] = registers(tile, dtype)
        return made[key]  # type: ignore[no-any-return]

    def tile(self, items: Sequence[Datum]) -> ir.Assign:
        made: dict[Any, Any] = self._writer.made
        if (key := tuple(items)) not in made:
            made[key] = ir.Assign((len(items),), vector(items), self._writer.place())
            self._writer.builder.add(made[key])
        return made[key]  # type: ignore[no-any-return]


def _is_zero(item: Datum) -> bool:
    return item.kind == "constant" and repr(item.detail) in ("0", "0.0")


def vector(items: Sequence[Datum]) -> ir.Value:
    """The value whose element `y0` is `items[y0]`."""
    values: dict[tuple[Datum, ...], ir.Value] = {}
    pending = [tuple(items)]
    while pending:  # no recursion: an unrolled sum nests as deep as it has rounds
        top = pending[-1]
        groups: dict[object, list[int]] = {}
        for place, item in enumerate(top):
            groups.setdefault(kin(item), []).append(place)
        places = next(iter(groups.values()))
        if len(groups) == 1:
            parts = list(zip(*(item.operands for item in top)))
        else:
            parts = [_spread(top, places), _spread(top, [n for n in range(len(top)) if n not in places])]
        if missing := [part for part in parts if part not in values]:
            pending += missing
            continue
        operands = [values[part] for part in parts]
        if len(groups) == 1:
            values[top] = _alike(top, operands)
        else:
            mask = fitted(tuple(int(n in places) for n in range(len(top))), Y)
            is_first = Y.expr < len(places) if places[-1] < len(places) else mask >= 1
            values[top] = ir.Selected(is_first, (operands[0], operands[1]))
        pending.pop()
    return values[tuple(items)]


def _spread(items: Sequence[Datum], places: Sequence[int]) -> tuple[Datum, ...]:
    """Those at the places, repeated over the others so that a regular index stays regular."""
    return tuple(
        items[n if n in places else places[(n - places[0]) % len(places)]] for n in range(len(items))
    )


def _alike(items: Sequence[Datum], operands: Sequence[ir.Value]) -> ir.Value:
    first = items[0]
    match first.kind:
        case "register":
            return ir.Register(first.detail, (fitted(tuple(item.index for item in items), Y),))
        case "constant":
            return ir.Constant(first.detail, first.dtype)
        case "integer":
            return ir.Integer(first.detail, first.dtype)
        case "converted":
            return ir.Converted(operands[0], first.dtype)
        case "computed":
            return ir.Computed(first.detail, tuple(operands), first.dtype)
    return ir.Selected(first.detail, (operands[0], operands[1]))
