"""Integer instructions. A value is an expression that is congruent to it modulo 2 ** bits.

Sums, products and truncations are then exact whatever wraps. What reads a sign or the high bits must know
which of the congruent numbers is meant, and claims that it is the expression itself.
"""

from __future__ import annotations

import math
import operator
import re

import numpy as np

from layoutalg.cpp.lifter.integers import Integer, reduced
from layoutalg.cpp.lifter.kernel.claims import Writer
from layoutalg.cpp.lifter.kernel.ranges import Ranges
from layoutalg.cpp.lifter.kernel.threads import Threads
from layoutalg.cpp.lifter.kernel.values import Value
from layoutalg.cpp.lifter.memory import Opaque
from layoutalg.expr.conditions import COMPARISONS, FALSE, TRUE, Condition, Literal, equal, select
from layoutalg.expr.polynomials import divide, is_choice, outer_operations
from layoutalg.expr.terms import ONE, ZERO, Atom, Expr, Symbol, as_expr, is_positive, total

_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_PLAIN = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_SPARE_BITS = 8  # a coefficient this close to the top of its type wraps for small sizes


class Arithmetic:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.flags: dict[Atom, Condition] = {}  # atoms that are 1 where the condition holds, and else 0
        self.zero_tests: set[tuple[Symbol, bool]] = set()

    @property
    def ranges(self) -> Ranges:
        return self._writer.case.ranges

    @property
    def threads(self) -> Threads:
        return self.ranges.threads

    def indicator(self, condition: Condition) -> Expr:
        if isinstance(condition, Literal) and condition.relation == "==":
            return 1 - self.indicator(~condition)
        made = select(condition, ONE, ZERO)
        made = made if made.atom else is_positive(made)
        if made.atom:
            self.flags[made.atom] = condition
        return made

    def chosen(self, condition: Condition, a: Expr, b: Expr) -> Expr:
        return b + (a - b) * self.indicator(condition)

    def holds(self, test: Condition) -> Condition:
        """A comparison that only asks after a flag gives way to the flag's condition."""
        if isinstance(test, Literal):
            outer = {atom for monomial in test.expr.terms for atom in monomial}
            if len(outer) == 1 and (flag := outer.pop()) in self.flags:
                then, otherwise = (test.substitute({flag: bit}) for bit in (1, 0))
                test = TRUE if then & otherwise else self.flags[flag] & then | ~self.flags[flag] & otherwise
        return self.ranges.settled(test)

    def is_odd(self, value: Expr) -> Condition:
        value = -as_expr(reduced(value, 1))
        if self.ranges.within(1 - value, -1, 2) and value.terms.get(()):
            return self.holds(equal(value, 1))
        return self.holds((value if self.ranges.within(value, 0, 2) else self.remainder(value, 2)) >= 1)

    def signed(self, value: Integer, bits: int) -> Expr:
        half = 1 << (bits - 1)
        expr = self._representative(value, bits, -half)
        self._writer.narrow(expr, bits)
        return expr

    def unsigned(self, value: Integer, bits: int) -> Expr:
        expr = self._representative(value, bits, 0)
        if not self.ranges.within(expr, 0, 1 << bits):
            self._writer.require(expr >= 0, "an unsigned operand is not negative")
            self._writer.narrow(expr, bits)
        return expr

    def _representative(self, value: Integer, bits: int, least: int) -> Expr:
        """The congruent number from `least` up where that is plain, or else the one to claim."""
        span = 1 << bits
        if isinstance(value, int):
            return as_expr((value - least) % span + least)
        expr = self.threads.tidy(value)
        low, high = self.ranges.of(expr)
        if (turns := (low - least) // span) == (high - least) // span and abs(turns) < span:
            return expr - turns * span
        if self.threads.decides(expr):
            return self.threads.expr((self.threads.array(expr) - least) % span + least)
        large = (
            [m for m, c in expr.terms.items() if abs(c) >> (bits - (_SPARE_BITS if m else 2)) > 0]
            if bits >= 32
            else [()]
        )
        if flag := next((atom for monomial in large for atom in monomial if atom in self.flags), None):
            sides = (reduced(expr.substitute({flag: bit}), bits) for bit in (1, 0))
            return self.chosen(self.flags[flag], *(self._representative(x, bits, least) for x in sides))
        if large or high < least or low >= least + span:
            return self.remainder(expr - least, span) + least
        return expr

    def quotient(self, dividend: Expr, divisor: int) -> Expr:
        """Rounded down, by a positive constant, with as much as can be taken out of the division."""
        own, others = self.threads.split(self.threads.tidy(dividend))
        whole = Expr({m: c // divisor for m, c in others.terms.items() if c % divisor == 0})
        others -= whole * divisor
        common = math.gcd(divisor, *others.terms.values())
        rest = others // common + (
            self.threads.expr(self.threads.array(own) // common) if own.atoms else own // common
        )
        low, high = (bound // (divisor // common) for bound in self.ranges.of(rest))
        return whole + (low if low == high else rest // (divisor // common))

    def floor(self, dividend: Expr, divisor: Expr) -> Expr:
        if (divisor.constant or 0) > 0:
            return self.quotient(dividend, divisor.constant or 1)
        is_zero = self.ranges.settled((dividend >= 0) & (dividend < divisor)) is TRUE
        return ZERO if is_zero else dividend // divisor

    def remainder(self, dividend: Expr, divisor: int) -> Expr:
        own, others = self.threads.split(self.threads.tidy(dividend))
        others = Expr({m: c for m, c in others.terms.items() if c % divisor})
        common = math.gcd(divisor, *others.terms.values())
        high_part = self.quotient(own, common)
        rest, base = others // common + high_part, divisor // common
        low, high = (bound // base for bound in self.ranges.of(rest))
        return self.threads.tidy(
            own + common * ((rest - low * base if low == high else rest % base) - high_part)
        )

    def compare(self, predicate: str, a: Integer, b: Integer, bits: int) -> Condition:
        relation = COMPARISONS[_RELATIONS[predicate[-2:]]]
        for size, other, sign in ((a, b, 1), (b, a, -1)):
            if isinstance(size, Expr) and isinstance(size.atom, Symbol) and other in (0, 1):
                at_0, at_1, at_2 = (relation(as_expr(sign * (n - other)), ZERO) for n in range(3))
                if at_0 is not at_1 is at_2:
                    self.zero_tests.add((size.atom, predicate in ("eq", "ne")))
        is_natural = all(isinstance(x, int) or self.ranges.within(x, 0, 1 << bits) for x in (a, b))
        if predicate[0] != "s" and is_natural and (predicate[0] == "u" or bits < 32):
            return self.holds(relation(as_expr(a), as_expr(b)))
        x, y = self.signed(a, bits), self.signed(b, bits)
        if predicate[0] != "u":
            return self.holds(relation(x, y))
        if predicate in ("ugt", "ule"):
            x, y = y, x
        # Read as unsigned, the negative numbers come after the others.
        x_first, y_first, is_less = map(self.holds, (x >= 0, y >= 0, x < y))
        is_below = (
            x_first & is_less if y_first is TRUE else x_first & ~y_first | (x_first | ~y_first) & is_less
        )
        return is_below if predicate in ("ult", "ugt") else ~is_below

    def extreme(self, predicate: str, a: Integer, b: Integer, bits: int) -> Integer:
        is_first = self._writer.case.settled(self.compare(predicate, a, b, bits))
        if is_first is TRUE or is_first is FALSE:
            return a if is_first else b
        if self._writer.case.settled(self.compare(predicate, b, a, bits)) is FALSE:
            return a
        return reduced(self.chosen(is_first, self.signed(a, bits), self.signed(b, bits)), bits)

    def binary(self, opcode: str, flags: frozenset[str], a: Integer, b: Integer, bits: int) -> Value:
        x, y = (self.signed(each, bits) if isinstance(each, int) else each for each in (a, b))
        if opcode in _PLAIN:
            self._rule_out_poison(opcode, flags, a, b, bits)
            result = _PLAIN[opcode](x, y)
        elif opcode in _BITWISE:
            result = x + y if "disjoint" in flags else self._bitwise(opcode, x, y, bits)
        elif opcode in ("shl", "lshr", "ashr"):
            result = self._shifted(opcode, flags, x, y, bits)
        else:
            read = self.signed if opcode[0] == "s" else self.unsigned
            result = self._divided(read(a, bits), read(b, bits), opcode.endswith("rem"), bits)
        return result if isinstance(result, Opaque) else wrapped(result, bits)

    def _rule_out_poison(self, opcode: str, flags: frozenset[str], a: Integer, b: Integer, bits: int) -> None:
        """The other flags are the optimiser's conclusions from this one, which is C++'s own."""
        if "nsw" in flags and not self._writer.is_trial:
            exact = _PLAIN[opcode](self.signed(a, bits), self.signed(b, bits))
            self._writer.narrow(self.threads.tidy(exact), bits)

    def _shifted(self, opcode: str, flags: frozenset[str], x: Expr, y: Expr, bits: int) -> Expr | Opaque:
        if not self.threads.decides(y):
            return Opaque("a shift by a run-time amount", self._writer.place())
        count = self.unsigned(y, bits)
        self._writer.require(count < bits, "a shift is shorter than its operand")
        counts = self.threads.array(count) % bits
        if opcode == "shl":
            factor = self.threads.expr(1 << counts)
            if "nsw" in flags:
                self._writer.narrow(self.threads.tidy(self.signed(x, bits) * factor), bits)
            return x * factor
        if count.constant == bits - 1:
            return self.indicator(self.holds(self.signed(x, bits) < 0)) * (1 if opcode == "lshr" else -1)
        if count.constant and not (x % (1 << counts[0])).terms:  # it undoes a shift to the left
            width = bits - counts[0]
            return (self.signed if opcode == "ashr" else self.unsigned)(
                reduced(x // (1 << counts[0]), width), width
            )
        value = (self.signed if opcode == "ashr" else self.unsigned)(x, bits)
        if count.constant is not None:
            return self.quotient(value, 1 << counts[0])
        return self.threads.tidy(value // self.threads.expr(1 << counts))

    def _bitwise(self, opcode: str, x: Expr, y: Expr, bits: int) -> Expr:
        for a, b in ((x, y), (y, x)):
            own, others = self.threads.split(a)
            if self.threads.decides(b):
                unit = math.gcd(1 << bits, *others.terms.values())
                high = set((self.threads.array(b) // unit % ((1 << bits) // unit)).tolist())
                if high in ({0}, {(1 << bits) // unit - 1}):  # so `others` meets only zeros, or only ones
                    combine, ones = _BITWISE[opcode], -(high != {0})
                    arrays = self.threads.array(own), self.threads.array(b)
                    low = self.threads.expr(
                        combine(*arrays) if others.terms else _centred(combine(*arrays), bits)
                    )
                    return low + others * int(combine(1, ones) - combine(0, ones))
        common = self._conjunction(x, y, bits)
        if common is None:
            return x ^ y if opcode == "xor" else (x + y + (x ^ y) * (1 if opcode == "or" else -1)) // 2
        return common if opcode == "and" else x + y - common * (1 if opcode == "or" else 2)

    def _conjunction(self, x: Expr, y: Expr, bits: int) -> Expr | None:
        for a, b in ((x, y), (y, x)):
            if b.constant is not None:
                runs = (run.span() for run in re.finditer("1+", f"{b.constant % (1 << bits):b}"[::-1]))
                return total(self._field(a, start, end, bits) * (1 << start) for start, end in runs)
            if self.ranges.within(b, 0, math.gcd(1 << bits, *self.threads.tidy(a).terms.values())):
                return ZERO
            if self.ranges.within(b, -1, 1):
                return -a * b
            if self.ranges.within(a, 0, 2) and self.ranges.within(b, 0, 2):
                return self.indicator(self.is_odd(a) & self.is_odd(b))
        return None

    def _field(self, value: Expr, start: int, end: int, bits: int) -> Expr:
        shifted = self.quotient(value, 1 << start)
        return shifted if end == bits else self.remainder(shifted, 1 << (end - start))

    def _divided(self, x: Expr, y: Expr, wants_remainder: bool, bits: int) -> Expr:
        """C++ rounds towards zero and the program down, so signs come out first."""
        y_sign = -1 if self.ranges.of(y)[1] < 0 else 1
        self._writer.require(y * y_sign >= 1, "a divisor is positive")
        if self.threads.decides(x) and self.threads.decides(y):
            a, b = self.threads.array(x), self.threads.array(y)
            whole = self.threads.expr(np.sign(a) * y_sign * (abs(a) // np.maximum(abs(b), 1)))
        elif (y.constant or 0) > 1 and any(map(is_choice, x.atoms)) and self._writer.case.has_example(x < 0):
            whole = self.floor(
                x + (y - 1) * self.indicator(x < 0), y
            )  # as where a mask leaves a block no key
        else:
            x_sign = -1 if self.ranges.of(x)[1] <= 0 else 1
            if y.constant is None or (x % y).terms:
                self._writer.require(x * x_sign >= 0, "a dividend is not negative")
            if y.constant and wants_remainder and y.constant != -1:
                return self.remainder(x * x_sign, abs(y.constant)) * x_sign
            natural = self.floor(x * x_sign, y * y_sign)
            whole = natural * x_sign * y_sign
        if y_sign < 0:
            self._writer.narrow(whole, bits)
        return x - y * whole if wants_remainder else whole


def wrapped(value: Integer, bits: int) -> Integer:
    """Congruent, and without the masks that only clear bits that fall off anyway."""
    expr = as_expr(value)
    for atom in outer_operations(expr, "%"):
        if atom.right.constant:
            factor, rest = divide(expr, atom.expr)
            if not (factor * atom.right % (1 << bits)).terms:
                return wrapped(rest + factor * atom.left, bits)
    return reduced(expr, bits)


def _centred(array: Value, bits: int) -> Value:
    half = 1 << (bits - 1)
    return (array + half) % (2 * half) - half
