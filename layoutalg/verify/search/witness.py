"""Guessing the index that reaches a given offset, by running a layout backwards.

A wrong guess costs a proof, never soundness: the claim is then shown for the guess, or not at all.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from layoutalg.expr.evaluate import Evaluator, Intervals
from layoutalg.expr.polynomials import exact_quotient
from layoutalg.expr.terms import ONE, ZERO, Atom, Expr, Operation, Symbol, as_expr, by_key, lookup, total
from layoutalg.layout import transforms
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.transform import Transform
from layoutalg.verify.trusted.claims import Exists, Point, Witness

_MAX_INVERTED_TABLE = 2**16


def guess_witness(exists: Exists, typical: Point) -> Witness | None:
    """`typical` are sizes at which strides are compared, to tell which is the larger."""
    recipe = exists.recipe
    if recipe is None:
        return None
    solver = _Solver(dict(exists.variables), typical)
    if recipe.layout is None:
        solver.solve([(recipe.pointer, recipe.targets[0])])
    else:
        top = solver.invert(recipe.layout, recipe.targets, recipe.pointer)
        solver.solve(list(zip(recipe.index, top)))
    defaults = dict(recipe.defaults)
    return {s: solver.known.get(s, defaults.get(s, ZERO)) for s, _ in exists.variables}


class _Solver:
    def __init__(self, lengths: dict[Symbol, Expr], typical: Point) -> None:
        self.lengths = lengths
        self.known: dict[Atom, Expr] = {s: ZERO for s, length in lengths.items() if length.constant == 1}
        self._typical = typical
        self._parts: dict[tuple[Expr, Expr], dict[str, Expr]] = {}  # of a division: what is known of it

    def _size(self, expr: Expr) -> int:
        return int(Evaluator(dict.fromkeys(expr.symbols, 1) | self._typical)(expr))

    def digits(self, target: Expr, terms: Sequence[tuple[Expr, Expr | None]]) -> list[Expr]:
        """Values for (stride, length) pairs whose strided sum is `target`, the largest stride first."""
        values = [ZERO] * len(terms)
        moving = [n for n, (stride, length) in enumerate(terms) if self._size(stride) and length != ONE]
        lasts = {n: _last(terms[n]) for n in moving}
        falling = {n for n in moving if self._size(terms[n][0]) < 0}
        target -= total(terms[n][0] * lasts[n] for n in falling)
        moving.sort(key=lambda n: (-abs(self._size(terms[n][0])), -self._size(lasts[n])))
        strides = [-terms[n][0] if n in falling else terms[n][0] for n in moving]
        for n, digit in zip(moving, _digits(target, strides)):
            values[n] = lasts[n] - digit if n in falling else digit
        return values

    def invert(self, layout: TensorAdaptor, bottom: Sequence[Expr], pointer: Expr) -> list[Expr]:
        values = dict(zip(layout.bottom, bottom))
        fixed, strides = self._linear(pointer)
        if pointer.terms:
            values[layout.bottom[0]] -= fixed
        for transform, lower, upper in layout.steps:
            below = [values[dim] for dim in lower]
            if isinstance(transform, transforms.Embed | transforms.Unmerge):
                terms = [(as_expr(s), as_expr(n)) for s, n in zip(transform.strides, transform.up_lengths)]
                found = self.digits(below[0], [*terms, *((s, self._length(a)) for a, s in strides.items())])
                for atom, value in zip(strides, found[len(terms) :]):
                    self._learn(atom, value)
                strides = {}
                values.update(zip(upper, found))
            else:
                values.update(zip(upper, _upper_guess(transform, below)))
        return [values[dim] for dim in layout.top]

    def solve(self, equations: list[tuple[Expr, Expr]]) -> None:
        while equations or self._parts:
            if not equations:
                dividend, divisor = max(self._parts, key=lambda pair: max(a.key for a in pair[0].atoms))
                parts = self._parts.pop((dividend, divisor))
                equations = [(dividend, parts.get("//", ZERO) * divisor + parts.get("%", ZERO))]
            equations.sort(key=lambda equation: len(self._linear(equation[0])[1]))
            expr, target = equations.pop(0)
            fixed, strides = self._linear(expr)
            found = self.digits(target - fixed, [(s, self._length(atom)) for atom, s in strides.items()])
            for atom, value in zip(strides, found):
                self._learn(atom, value)

    def _learn(self, atom: Atom, value: Expr) -> None:
        self.known[atom] = value
        if isinstance(atom, Operation) and atom.operator in ("//", "%"):
            self._parts.setdefault((atom.left, atom.right), {})[atom.operator] = value

    def _is_open(self, atom: Atom) -> bool:
        inside = (atom, *atom.inner)
        return atom not in self.known and any(a in self.lengths and a not in self.known for a in inside)

    def _linear(self, expr: Expr) -> tuple[Expr, dict[Atom, Expr]]:
        """The known part of an expression, and the stride of each atom that is still open."""
        fixed = ZERO
        strides: dict[Atom, Expr] = {}
        for monomial, coefficient in expr.terms.items():
            atom = max((a for a in monomial if self._is_open(a)), key=by_key, default=None)
            rest = Expr({tuple(a for a in monomial if a is not atom): coefficient}).substitute(self.known)
            if atom is None:
                fixed += rest
            else:
                strides[atom] = strides.get(atom, ZERO) + rest
        return fixed, strides

    def _length(self, atom: Atom) -> Expr | None:
        if isinstance(atom, Symbol):
            return self.lengths[atom]
        ranges = {s: (0, n.constant - 1) for s, n in self.lengths.items() if n.constant}
        if atom.expr.symbols <= ranges.keys():
            return as_expr(Intervals(ranges)(atom.expr)[1] + 1)
        return atom.right if isinstance(atom, Operation) and atom.operator == "%" else None


def _digits(target: Expr, strides: list[Expr]) -> list[Expr]:
    """From the smallest stride up if each divides the next, as a merge does; else from the largest down."""
    if not strides:
        return []
    ratios = [r for pair in pairwise(strides) if (r := exact_quotient(*pair)) is not None]
    if len(ratios) == len(strides) - 1:
        return list(transforms.split_index(target // strides[-1], [ONE, *ratios]))
    return [target // strides[0], *_digits(target % strides[0], strides[1:])]


def _last(term: tuple[Expr, Expr | None]) -> Expr:
    return ZERO if term[1] is None else term[1] - 1


def _upper_guess(transform: Transform, below: list[Expr]) -> Sequence[Expr]:
    if (inverse := transform.inverse()) is not None:
        return [as_expr(value) for value in inverse.lower(tuple(below))]
    if isinstance(transform, transforms.Indexing):
        places = {value: place for place, value in reversed(list(enumerate(transform.indices)))}
        count = min(max(0, *places) + 1, _MAX_INVERTED_TABLE)
        return [lookup(tuple(places.get(value, 0) for value in range(count)), below[0])]
    return below if isinstance(transform, transforms.Modulo) else [ZERO] * len(transform.upper_lengths)
