"""CK's division by multiplying: `(x + (x * multiplier >> 32)) >> shift` is read as `x // divisor`.

The function that computes the two numbers is summarised. What the kernel does with them is followed, and must
be exactly that. By Granlund and Montgomery's theorem it is the quotient for all 31-bit operands.
"""

from __future__ import annotations

from layoutalg.cpp.lifter.integers import Integer, reduced
from layoutalg.cpp.lifter.kernel.claims import Writer
from layoutalg.cpp.lifter.kernel.integers import Arithmetic, wrapped
from layoutalg.cpp.lifter.kernel.values import Value
from layoutalg.cpp.lifter.memory import Opaque
from layoutalg.expr.polynomials import exact_quotient
from layoutalg.expr.terms import Atom, Expr, Symbol, as_expr

FUNCTIONS = {
    "_ZN7ck_tile26magic_division32_bit_range23calculate_magic_numbersEj": "calculate_magic_numbers",
    "_ZN2ck13MagicDivision21CalculateMagicNumbersEj": "CalculateMagicNumbers",
}
SAMPLES = (1, 2, 3, 7, 8, 9, 100, 641, 4097, 2**20 + 1, 2**31 - 1)  # on which the summary is tested


def numbers(divisor: int) -> tuple[int, int]:
    """The multiplier and the shift.

    >>> multiplier, shift = numbers(7)
    >>> (100 + (100 * multiplier >> 32)) >> shift
    14
    """
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << 32) // divisor + 1, shift


class Magic:
    def __init__(self, writer: Writer, arithmetic: Arithmetic) -> None:
        self._writer, self._arithmetic = writer, arithmetic
        self._meanings: dict[Atom, tuple[str, Integer, Expr | None]] = {}  # a role, a divisor and a dividend
        self._symbols: dict[tuple[str, Integer, Expr | None], Symbol] = {}

    def numbers(self, divisor: Integer) -> tuple[Expr, Expr]:
        return self._symbol("multiplier", divisor), self._symbol("shift", divisor)

    def _symbol(self, role: str, divisor: Integer, dividend: Expr | None = None) -> Expr:
        meaning = role, divisor, dividend
        symbol = self._symbols.setdefault(meaning, Symbol.index(f"magic {role} {len(self._symbols)}"))
        self._meanings[symbol] = meaning
        return symbol.expr

    def is_in(self, value: Value) -> bool:
        return bool(self._meanings) and isinstance(value, Expr) and not value.atoms.isdisjoint(self._meanings)

    def compute(self, opcode: str, given: list[Integer], source_bits: int, bits: int) -> Value:
        """Any step but those of the division is not followed."""
        a, b = as_expr(given[0]), as_expr(given[-1])
        if (opcode == "trunc" and bits >= 32) or (opcode == "zext" and source_bits >= 32 and a.atom):
            return reduced(a, bits)
        if opcode in ("add", "sub", "mul"):
            return self._arithmetic.binary(opcode, frozenset(), given[0], given[1], bits)
        shift = self._meanings.get(b.atom) if b.atom else None
        for atom in a.atoms & self._meanings.keys() if opcode == "lshr" else ():
            role, divisor, dividend = self._meanings[atom]
            if role == "multiplier" and (b.constant, bits) == (32, 64):
                factor = exact_quotient(a, atom.expr)
                if factor is not None and not self.is_in(factor):
                    return self._symbol("product", divisor, self._arithmetic.threads.tidy(factor))
            elif dividend is not None and shift == ("shift", divisor, None) and bits >= 32:
                rest = wrapped(self._arithmetic.threads.tidy(a - atom.expr - dividend), bits)
                return self._quotient(dividend, divisor, bits) if rest == 0 else self._unknown()
        return self._unknown()

    def _unknown(self) -> Opaque:
        return Opaque("magic numbers that are used for something else than a division", self._writer.place())

    def _quotient(self, dividend: Expr, divisor: Integer, bits: int) -> Integer:
        by = self._arithmetic.signed(divisor, 32)
        self._writer.require(by >= 1, "the divisor of a magic division is positive")
        self._writer.require(dividend >= 0, "the dividend of a magic division is not negative")
        self._writer.narrow(dividend, 32)
        return reduced(self._arithmetic.floor(dividend, by), bits)
