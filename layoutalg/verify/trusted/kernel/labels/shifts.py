"""In real numbers a softmax may subtract anything from its exponents. In floats it must be their maximum."""

from __future__ import annotations

from layoutalg.expr.terms import Substitution
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.labels.terms import Terms
from layoutalg.verify.trusted.kernel.reals import Polynomial, Term, add_to, difference

_SOME_SIZE = 3


def is_safely_shifted(terms: Terms, exponent: Polynomial) -> bool:
    """If it holds an extreme, it must scale `f - max(f)`, or an earlier maximum less a later one."""
    for flag in sorted(terms.shape(exponent).flags):
        exponent = terms.given(Term(exponent), flag, True).sum or {}
    found = [(n, m, c) for m, c in exponent.items() for n in m if terms.atoms[n][0] in ("max", "min")]
    for number, monomial, coefficient in (each for each in found if terms.atoms[each[0]][0] == "max"):
        scale, (_, _, axis, later) = (
            {tuple(n for n in monomial if n != number): -coefficient},
            terms.atoms[number],
        )
        add_to(rest := dict(exponent), scale, {(number,): 1})
        places = [terms.atoms[n][3] for n, *_ in found if n != number]
        earlier = [
            terms.reduction("max", terms.operand(number), axis, s) for s in places if _is_within(s, later)
        ]
        is_start = not terms.shape(rest).axes | terms.shape(rest).supports and terms.is_positive(
            difference({}, rest)
        )
        if terms.is_positive(scale) and is_start:  # from `lowest()`
            return True
        if terms.is_positive(scale) and any(
            rest == terms.times(scale, x) for x in [*earlier, *_below(terms, number)]
        ):
            return True
    return not found


def _below(terms: Terms, maximum: int) -> list[Polynomial]:
    """Its operand, which may be clamped by the constant that it started from."""
    operand = terms.operand(maximum)
    clamps = [terms.atoms[m[0]] for m in operand if len(m) == len(operand) == 1]
    return [
        operand,
        *(dict(member) for name, members, *_ in clamps if name == "maximum" for member in members),
    ]


def _is_within(part: Support, whole: Support) -> bool:
    """At one size. That can only withhold a proof."""
    rest = whole - part
    symbols = {symbol for end, _ in rest.in_order for symbol in end.symbols}
    return rest.substituted(Substitution(dict.fromkeys(symbols, _SOME_SIZE))).indices is not None
