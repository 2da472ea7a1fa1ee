"""The symbols that stand for run-time values such as `kargs.C`."""

from collections.abc import Collection

from layoutalg.expr.evaluate import Intervals
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Expr, Symbol, as_expr

_LARGEST = 2**64  # no C++ integer holds more


def bounds(size: Size) -> tuple[int, int]:
    """Bounds that hold for every value of the symbols."""
    expr = as_expr(size)
    ranges = {each: (-_LARGEST if each.minimum is None else each.minimum, _LARGEST) for each in expr.symbols}
    return Intervals(ranges)(expr)


def signs(size: Size) -> list[int]:
    """Which of -1, 0 and 1 the sign of `size` may be."""
    low, high = bounds(size)
    return [sign for sign in (-1, 0, 1) if min(low, 1) <= sign <= max(high, -1)]


class Symbols:
    """A run-time value is at least 1, unless it is named in `from_zero`.

    A proof must cover a pad of 0, but a length of 0 would only be refuted as empty. What a value is for
    shows when it is used, so uses are recorded here and the code is evaluated again if need be.
    """

    def __init__(self, from_zero: Collection[str] = ()) -> None:
        self.from_zero = from_zero
        self._in_shifts: set[str] = set()
        self._lengths: set[str] = set()

    def named(self, path: str) -> Expr:
        return Symbol.size(path, 0 if path in self.from_zero else 1).expr

    def use_as_shift(self, size: Size) -> None:
        self._in_shifts.update(symbol.name for symbol in as_expr(size).symbols)

    def use_as_length(self, size: Size) -> None:
        terms = as_expr(size).terms
        if len(terms) == 1:
            self._lengths.update(atom.name for atom in next(iter(terms)) if isinstance(atom, Symbol))

    def may_be_zero(self) -> set[str]:
        return self._in_shifts - self._lengths
