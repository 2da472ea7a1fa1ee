"""Writing an expression of block ids as one of tile ids. Each result is checked by substituting back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from layoutalg.expr.budget import Budget
from layoutalg.expr.polynomials import divide, is_choice, without
from layoutalg.expr.remainders import InDigits
from layoutalg.expr.terms import Atom, Expr, Monomial, Operation, Substitution, Symbol, by_key, total
from layoutalg.program import ir
from layoutalg.verify.search.block_maps.candidates import of_block

_TILE = tuple(Symbol.index(f"tile.{axis}") for axis in "xyz")
_MOST_CHOICES = 8


class NotRestated(Exception):
    """An expression uses the block ids in some other way."""


class Restatement(Substitution):
    """Maps `e` to an expression that is `e` again when `meanings`, by default `ids`, stand for its block ids.

    With other `meanings`, a block id that is left outside `ids` is taken for the tile id of its axis.
    """

    def __init__(self, ids: Sequence[Expr], budget: Budget, meanings: Sequence[Expr] | None = None) -> None:
        super().__init__({})
        self.replaced, self._budget = frozenset(ir.BLOCK), budget
        self._divisors = list(_with_marks({u: tile for u, tile in zip(ids, _TILE) if u.terms}))
        self._back = Substitution(dict(zip(ir.BLOCK, meanings or ids)))
        self._rename = Substitution({tile: axis.expr for tile, axis in zip(_TILE, ir.BLOCK)})
        self._may_leave_ids = meanings is not None and tuple(meanings) != tuple(ids)
        self._begun: set[Atom] = set()
        self._parts: dict[Expr, Expr] = {}

    def __call__(self, expr: Expr) -> Expr:
        part = Expr({m: c for m, c in expr.terms.items() if any(map(of_block, m))})
        if part.terms and part not in self._parts:
            restated = self._rename(self._divided(part))
            if not are_equal(self._back(restated), part, self._budget):
                raise NotRestated
            self._parts[part] = restated
        return expr - part + self._parts[part] if part.terms else expr

    def _divided(self, p: Expr) -> Expr:
        self._budget.spend(10 + 3 * len(p.terms))
        for mark, u, tile in self._divisors:
            p += divide(p, mark)[0] * (tile.expr - u)
        return _map_atoms(p, self._restated_atom)

    def _restated_atom(self, atom: Atom) -> Expr:
        if atom not in self._images:
            if not of_block(atom) or (isinstance(atom, Symbol) and self._may_leave_ids):
                return atom.expr
            if not isinstance(atom, Operation) or atom in self._begun:  # dividing by an id brought it back
                raise NotRestated
            self._begun.add(atom)
            self._images[atom] = atom.apply(self._divided(atom.left), self._divided(atom.right))
        return self._images[atom]


def _with_marks(tiles: dict[Expr, Symbol]) -> Iterator[tuple[Expr, Expr, Symbol]]:
    """Each id with a term that counts it in a sum, since no later id has a multiple of that term."""
    while tiles:
        terms = [monomial for u in tiles for monomial in u.terms]
        marks = [(m, u) for u in tiles for m, _ in u.sorted_terms() if _is_mark(m, terms)]
        if not marks:
            raise NotRestated
        mark, u = min(marks, key=lambda pair: abs(pair[1].terms[pair[0]]))
        yield Expr({mark: u.terms[mark]}), u, tiles.pop(u)


def _is_mark(monomial: Monomial, terms: list[Monomial]) -> bool:
    return any(map(of_block, monomial)) and sum(without(term, monomial) is not None for term in terms) == 1


def _map_atoms(p: Expr, image_of: Callable[[Atom], Expr]) -> Expr:
    """Only the outermost atoms are looked at."""
    terms = []
    for monomial, coefficient in p.terms.items():
        terms.append(Expr({(): coefficient}))
        for atom in monomial:
            terms[-1] *= image_of(atom)
    return total(terms)


def _rebuilt(p: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """With `change` applied to each operand, the innermost first, and then to the whole."""
    images: dict[Atom, Expr] = {}
    for atom in sorted(p.atoms, key=by_key):
        images[atom] = atom.expr
        if isinstance(atom, Operation):
            operands = (change(_map_atoms(side, images.__getitem__)) for side in (atom.left, atom.right))
            images[atom] = atom.apply(*operands)
    return change(_map_atoms(p, images.__getitem__))


def _without_remainders(p: Expr) -> Expr:
    def expanded(atom: Atom) -> Expr:
        if isinstance(atom, Operation) and atom.operator == "%":
            return atom.left - atom.right * (atom.left // atom.right)
        return atom.expr

    return _map_atoms(p, expanded)


def with_remainders(p: Expr) -> Expr:
    """With `x % d` for the `x - d * (x // d)` that compilers write, wherever that is no longer."""
    return by_cases([p], lambda leaf: InDigits(ir.BLOCK, by_constants=True)(leaf[0]))


def by_cases(
    parts: Sequence[Expr], leaf: Callable[[Sequence[Expr]], Expr], kept: Collection[Atom] = ()
) -> Expr:
    """`leaf` of the parts on each side of each choice that the sizes make, joined by those choices."""
    choices = _choices_of_sizes(parts).difference(kept)
    if (choice := min(choices, key=by_key, default=None)) is None:
        return leaf(parts)
    if_so, if_not = (by_cases(list(map(side, parts)), leaf, kept) for side in _sides_of(choice, choices))
    return if_not + (if_so - if_not) * choice.expr


def _choices_of_sizes(parts: Sequence[Expr]) -> set[Atom]:
    choices = {atom for p in parts for atom in p.atoms if is_choice(atom) and not atom.has_index}
    if len(choices) > _MOST_CHOICES:
        raise NotRestated
    return choices


def _sides_of(choice: Atom, choices: Iterable[Atom]) -> tuple[Substitution, Substitution]:
    """That a choice is 1, and that it is 0. Two operands whose sum is 1 or less are not both positive."""
    assert isinstance(choice, Operation)
    sums = {other: (choice.left + other.left).constant for other in choices if isinstance(other, Operation)}
    excluded: dict[Atom, int] = {other: 0 for other, both in sums.items() if both is not None and both <= 1}
    return Substitution(excluded | {choice: 1}), Substitution({choice: 0})


def are_equal(a: Expr, b: Expr, budget: Budget) -> bool:
    """True only if they are one polynomial, on each side of each choice that the sizes make."""
    budget.spend(10 + len(a.atoms) + len(a.terms))
    if a == b or _rebuilt(a, _without_remainders) == _rebuilt(b, _without_remainders):
        return True
    choices = _choices_of_sizes((a, b))
    sides = _sides_of(min(choices, key=by_key), choices) if choices else ()
    return bool(sides) and all(are_equal(side(a), side(b), budget) for side in sides)
