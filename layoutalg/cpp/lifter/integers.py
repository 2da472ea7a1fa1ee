"""Integer instructions on run-time values.

A value is an expression that is congruent to it modulo 2 ** bits, so sums, products and truncations are exact
whatever wraps. Only what reads a sign or the high bits must know which of the congruent numbers it is.

>>> from layoutalg.cpp.lifter.cases import Path
>>> path = Path()
>>> n, arithmetic = path.symbol("n", -(2**31), 2**31 - 1), Arithmetic(path, lambda: None)
>>> arithmetic.binary("add", n, 0xFFFFFFFF, 32), arithmetic.unsigned(n, 8), list(path.fitting)
(n - 1, n % 256, [])
>>> arithmetic.signed(n * n, 32), list(path.fitting)
(n*n, [(n*n, 32)])
"""

import re
from collections.abc import Callable

from layoutalg.cpp.lifter.cases import Path, Stopped
from layoutalg.cpp.lifter.memory import Opaque, Packed, Part, Pointer, Value
from layoutalg.cpp.reading import Note
from layoutalg.expr.conditions import COMPARISONS, Condition
from layoutalg.expr.evaluate import Intervals
from layoutalg.expr.terms import Expr, as_expr
from layoutalg.place import Place

Integer = int | Expr
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# A coefficient this close to the top of its type wraps for small sizes, so there the wrap is modelled.
_SPARE_BITS = 8


def _centred(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


def reduced(value: Integer, bits: int) -> Integer:
    """The congruent expression with the smallest coefficients, or the bits of a constant."""
    expr = Expr({m: small for m, c in as_expr(value).terms.items() if (small := _centred(c, bits))})
    return expr if expr.constant is None else expr.constant % (1 << bits)


def as_integer(value: Value) -> Integer | Opaque:
    """Puts the bytes of a packed value together."""
    if isinstance(value, int | Expr | Opaque):
        return value
    if not isinstance(value, Packed):
        return Opaque("arithmetic on an address" if isinstance(value, Pointer) else "arithmetic on a vector")
    total = as_expr(0)
    for place, byte in enumerate(value.bytes):
        if isinstance(byte, Opaque):
            return byte
        if isinstance(byte, Part) and isinstance(byte.whole, Pointer):
            return as_integer(byte.whole)
        total += (byte if isinstance(byte, int) else _byte_of(byte)) * 256**place
    return total


def _byte_of(part: Part) -> Expr:
    assert isinstance(part.whole, Expr)
    return part.whole // (1 << 8 * part.index) % 256


class Arithmetic:
    def __init__(self, path: Path, place: Callable[[], Place | None]) -> None:
        self._path, self._place = path, place

    def signed(self, value: Integer, bits: int) -> Expr:
        half = 1 << (bits - 1)
        if isinstance(value, int):
            return as_expr(_centred(value, bits))
        if self._lies_within(value, -half, half):
            return value
        if self._wraps_early(value, bits):
            return (value + half) % (2 * half) - half
        self._path.fitting[value, bits] = None
        return value

    def unsigned(self, value: Integer, bits: int) -> Expr:
        if isinstance(value, int) or self._lies_within(value, 0, 1 << bits):
            return as_expr(value)
        if self._wraps_early(value, bits):
            return value % (1 << bits)
        value = self.signed(value, bits)
        is_natural = self._path.implies(value >= 0) or self._path.decide(value >= 0)
        return value if is_natural else value + (1 << bits)

    def _lies_within(self, value: Expr, start: int, end: int) -> bool:
        low, high = self._path.bounds(value)
        return start <= low and high < end

    def _wraps_early(self, value: Expr, bits: int) -> bool:
        smallest = Intervals(dict.fromkeys(value.symbols, (0, 1)))(value)
        reach = max(map(abs, (*smallest, *value.terms.values())))
        return bits < 32 or reach >> (bits - _SPARE_BITS) > 0

    def compare(self, predicate: str, a: Integer, b: Integer, bits: int) -> bool:
        if predicate in ("eq", "ne") and bits < 32:
            # Both readings give the same answer, and this one keeps a bool or a byte as it is.
            is_unsigned = all(isinstance(x, int) or self._lies_within(x, 0, 1 << bits) for x in (a, b))
        else:
            is_unsigned = predicate[0] == "u"
        read = self.unsigned if is_unsigned else self.signed
        return self._path.decide(COMPARISONS[_RELATIONS[predicate[-2:]]](read(a, bits), read(b, bits)))

    def is_odd(self, value: Expr) -> bool:
        return self._path.decide((value if self._lies_within(value, 0, 2) else value % 2) >= 1)

    def lowest_bit(self, value: Expr) -> Integer:
        """A bool that is only passed on makes no case."""
        return value if self._lies_within(value, 0, 2) else int(self.is_odd(value))

    def binary(self, opcode: str, a: Integer, b: Integer, bits: int) -> Integer | Opaque:
        result = self._exact(opcode, a, b, bits)
        return result if isinstance(result, Opaque) else reduced(result, bits)

    def _exact(self, opcode: str, a: Integer, b: Integer, bits: int) -> Integer | Opaque:
        x, y = (as_expr(_centred(each, bits)) if isinstance(each, int) else each for each in (a, b))
        if opcode in ("add", "sub", "mul"):
            return x + y if opcode == "add" else x - y if opcode == "sub" else x * y
        if opcode == "xor":
            return x * y - 1 if -1 in (x.constant, y.constant) else x ^ y  # ~n is -n - 1
        if opcode in ("and", "or"):
            if not isinstance(a, int) and not isinstance(b, int):
                return Opaque(f"a bitwise {opcode} of two run-time values", self._place())
            both = _masked(y, a, bits) if isinstance(a, int) else _masked(x, int(y.constant or 0), bits)
            return both if opcode == "and" else x + y - both
        if opcode in ("shl", "lshr", "ashr"):
            if not isinstance(b, int) or b >= bits:
                return Opaque("a shift by a run-time value, or past the width", self._place())
            if opcode == "shl":
                return x * (1 << b)
            return (self.signed if opcode == "ashr" else self.unsigned)(a, bits) // (1 << b)
        read = self.signed if opcode[0] == "s" else self.unsigned
        dividend, divisor = read(a, bits), read(b, bits)
        quotient, remainder = self._divide(dividend, divisor)
        return quotient if opcode.endswith("div") else remainder

    def _divide(self, dividend: Expr, divisor: Expr) -> tuple[Expr, Expr]:
        """C++ rounds towards zero and the model down, so signs come out first."""
        if not self._path.implies(divisor <= 0):
            self._rely_on(divisor >= 1, f"the divisor {divisor} may be zero or negative")
            return self._divide_by_positive(dividend, divisor)
        if self._path.decide(divisor >= 0):
            raise Stopped("this divides by zero")
        quotient, remainder = self._divide_by_positive(dividend, -divisor)
        return -quotient, remainder

    def _divide_by_positive(self, dividend: Expr, divisor: Expr) -> tuple[Expr, Expr]:
        if (dividend % divisor).terms and not self._path.implies(dividend >= 0):
            if self._path.implies(dividend <= 0):
                return -(-dividend // divisor), -(-dividend % divisor)
            self._rely_on(dividend >= 0, f"{dividend} may be negative, and C++ then rounds its quotient up")
        return dividend // divisor, dividend % divisor

    def _rely_on(self, condition: Condition, doubt: str) -> None:
        if not self._path.implies(condition):
            self._path.relied_on.append(Note(doubt, self._place(), condition))


def _masked(value: Expr, mask: int, bits: int) -> Expr:
    """Each run of ones, from bit i up to bit j, keeps value % 2**j - value % 2**i."""
    total = as_expr(0)
    for run in re.finditer("1+", f"{mask % (1 << bits):b}"[::-1]):
        start, end = run.span()
        total += (value if end == bits else value % (1 << end)) - value % (1 << start)
    return total
