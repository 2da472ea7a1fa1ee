"""The symbols that stand for run-time values such as `kargs.C`."""

import re
from collections.abc import Callable, Collection

from layoutalg.expr.evaluate import bounds
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Expr, Substitution, Symbol, as_expr

_THREAD_INDEX = re.compile(r"(block|thread)Idx\.[xyz]")


def signs(size: Size) -> list[int]:
    """Which of -1, 0 and 1 the sign of `size` may be."""
    low, high = bounds(size)
    return [sign for sign in (-1, 0, 1) if min(low, 1) <= sign <= max(high, -1)]


Case = tuple[tuple[str, int], ...]  # run-time values below their minimums


class Symbols:
    """A run-time value is at least 1, unless it is named in `from_zero` or has a value in `case`.

    A proof must cover a pad of 0, but a length of 0 would only be refuted as empty. What a value is for
    shows when it is used, so uses are recorded here and the code is evaluated again if need be.
    """

    def __init__(self, from_zero: Collection[str] = (), case: Case = ()) -> None:
        self.from_zero = from_zero
        self.case = dict(case)
        self.other_cases: dict[Case, None] = {}  # in which some branch goes the other way
        self.relied_on: set[Symbol] = set()  # their minimums decided something
        self._unsigned: set[str] = set()
        self._in_shifts: set[str] = set()
        self._lengths: set[str] = set()

    def named(self, path: str, is_signed: bool) -> Expr:
        if not is_signed or _THREAD_INDEX.fullmatch(path):
            self._unsigned.add(path)
        if _THREAD_INDEX.fullmatch(path):
            self._in_shifts.add(path)
        return Symbol.size(path, 0 if path in self.from_zero else 1).expr

    def decide(self, compare: Callable[[int, int], bool], difference: Size) -> bool | None:
        """Compare with 0, if the minimums settle that. Values that would unsettle it become other cases."""

        def outcomes(values: dict[Symbol, int]) -> set[bool]:
            return {compare(sign, 0) for sign in signs(Substitution(values)(expr))}

        expr = as_expr(difference)
        if len(decided := outcomes({})) > 1:
            return None
        symbols = sorted(expr.symbols, key=lambda symbol: symbol.name)
        self.relied_on.update(symbols)
        reach = abs(expr.terms.get((), 0))
        for group in [*([symbol] for symbol in symbols), symbols]:
            is_signed = self._unsigned.isdisjoint(each.name for each in group)
            for value in (0, -1, -reach, -reach - 1) if is_signed else (0,):
                if all(value < (each.minimum or 0) for each in group) and (
                    outcomes(dict.fromkeys(group, value)) != decided
                ):
                    case = self.case | {symbol.name: value for symbol in group}
                    self.other_cases[tuple(sorted(case.items()))] = None
                    break
        return decided.pop()

    def use_as_shift(self, size: Size) -> None:
        self._in_shifts.update(symbol.name for symbol in as_expr(size).symbols)

    def use_as_length(self, size: Size) -> None:
        terms = as_expr(size).terms
        if len(terms) == 1:
            self._lengths.update(atom.name for atom in next(iter(terms)) if isinstance(atom, Symbol))

    def may_be_zero(self) -> set[str]:
        """The pads and offsets, but for those whose 0 is a case of its own."""
        with_own_case = {name for case in self.other_cases for name, n in case if n == 0}
        return self._in_shifts - self._lengths - with_own_case
