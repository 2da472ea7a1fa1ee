"""An LDS layout as C++ in a policy's own constants, with assertions that keep it right at other sizes.

Each named size is its present value times a symbol, so every length of the layout is a polynomial in those
symbols. Putting the names back gives quotients, and each must leave no remainder.

>>> from layoutalg.hardware.arrangements import RowPad
>>> print(emit_named(Arrangement((64, 32), 1, 8, (), RowPad(32, 8)), TileNames(("kM", "kK"), "KPack"), "d"))
static_assert(kK % KPack == 0, "the layout splits the tile into whole parts");
constexpr auto d = make_naive_tensor_descriptor(
    make_tuple(number<kM>{}, number<kK>{}),
    make_tuple(number<kK + KPack>{}, number<1>{}),
    number<KPack>{},
    number<1>{});
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from layoutalg.cpp.printing import stepwise
from layoutalg.cpp.tile_names import TileNames
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Atom, Symbol, as_expr
from layoutalg.hardware.arrangements import Arrangement
from layoutalg.layout.transforms import Merge, Xor


class _Quotient(NamedTuple):
    factor: Fraction
    above: Counter[str]
    below: Counter[str]

    @property
    def is_whole(self) -> bool:
        return self.factor.denominator == 1 and not self.below

    def joined_by(self, operator: str) -> str:
        dividend = _product(self.factor.numerator, self.above)
        divisor = _product(self.factor.denominator, self.below)
        return dividend if self.is_whole else f"{dividend} {operator} {_grouped(divisor)}"

    def makes_whole(self, other: _Quotient) -> bool:
        """Whether the other is a whole multiple of this one."""
        is_multiple = (other.factor / self.factor).denominator == 1
        return is_multiple and other.above + self.below >= self.above + other.below


def _product(factor: int, names: Counter[str]) -> str:
    return " * ".join([*[str(factor)] * (factor != 1 or not names), *names.elements()])


def _grouped(text: str) -> str:
    return f"({text})" if " " in text else text


class _Scales:
    def __init__(self, arrangement: Arrangement, names: TileNames) -> None:
        self._meanings: dict[Atom, _Quotient] = {}
        along = arrangement.contiguous
        # A row holds whole vectors, so the vector can only change where the row's length can.
        unit = names.vector if names.lengths[along] and arrangement.vector > 1 else None
        named = zip((*names.lengths, unit), (*arrangement.tile, arrangement.vector))
        self.values = {name: value for name, value in named if name}
        growth = self._scale(unit, arrangement.vector)
        self.vector = arrangement.vector * growth
        self.tile = [
            length * growth * self._scale(name, Fraction(length, arrangement.vector), unit)
            if dim == along and unit
            else length * self._scale(name, length)
            for dim, (length, name) in enumerate(zip(arrangement.tile, names.lengths))
        ]

    def _scale(self, name: str | None, value: Fraction | int, unit: str | None = None) -> Size:
        """A symbol for `name / unit`, over its present value."""
        if name is None:
            return 1
        symbol = Symbol.size(f"scale {len(self._meanings)}")
        self._meanings[symbol] = _Quotient(
            1 / Fraction(value), Counter([name]), Counter([unit] if unit else [])
        )
        return symbol.expr

    def terms(self, size: Size) -> list[_Quotient]:
        terms = []
        for monomial, coefficient in as_expr(size).sorted_terms():
            factor, above, below = Fraction(coefficient), Counter[str](), Counter[str]()
            for meaning in (self._meanings[atom] for atom in monomial):
                factor, above, below = factor * meaning.factor, above + meaning.above, below + meaning.below
            terms.append(_Quotient(factor, above - below, below - above))
        return terms

    def text(self, size: Size) -> str:
        return " + ".join(term.joined_by("/") for term in self.terms(size))


def emit_named(arrangement: Arrangement, names: TileNames, name: str) -> str:
    """Statements that declare `name`. Wherever they compile, it is injective and its vectors are safe."""
    scales = _Scales(arrangement, names)
    d = arrangement.scaled(scales.tile, scales.vector)
    sizes: list[Size] = []

    def spell(size: Size) -> str:
        sizes.append(size)
        return f"number<{scales.text(size)}>{{}}"

    steps, last = stepwise(d, f"constexpr auto {name}", scales.vector, spell)
    (row,), (vector,) = scales.terms(scales.tile[arrangement.contiguous]), scales.terms(scales.vector)
    vectors = _Quotient(row.factor / vector.factor, row.above - vector.above, vector.above - row.above)
    quotients = [vectors, *(term for size in sizes for term in scales.terms(size))]
    widths = [step.transform.low_lengths[1] for step in d.steps if isinstance(step.transform, Xor)]
    varying = [_grouped(scales.text(width)) for width in widths if not isinstance(width, int)]
    # Whether a thread's offsets add up, which the search tested, then depends on the distribution.
    is_fragile = not arrangement.xors and any(isinstance(step.transform, Merge) for step in d.steps)
    tests = {
        "with no xor, CK may add offsets across this pad; search again for other sizes": [
            f"{constant} == {value}" for constant, value in scales.values.items() if is_fragile
        ],
        "the tile's lengths depend on this": [f"{pin} == {value}" for pin, value in names.pinned],
        "the layout splits the tile into whole parts": [
            f"{quotient.joined_by('%')} == 0" for quotient in _strongest(quotients)
        ],
        "an xor's width is a power of two": [f"({width} & ({width} - 1)) == 0" for width in varying],
    }
    assertions = [f'static_assert({test}, "{why}");' for why in tests for test in dict.fromkeys(tests[why])]
    return "\n".join([*assertions, *steps, f"constexpr auto {name} = {last};"])


def _strongest(quotients: Iterable[_Quotient]) -> list[_Quotient]:
    """Those that may leave a remainder, but for any that another vouches for."""
    kept: list[_Quotient] = []
    for quotient in quotients:
        if not quotient.is_whole and not any(other.makes_whole(quotient) for other in kept):
            kept = [other for other in kept if not quotient.makes_whole(other)] + [quotient]
    return kept
