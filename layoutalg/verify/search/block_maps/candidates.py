"""What may be a tile id. In the address `64*lda*u + 64*v + thread`, u and v are each a polynomial."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from layoutalg.expr.budget import Budget
from layoutalg.expr.polynomials import common_factor, divide, is_choice
from layoutalg.expr.terms import Atom, Expr, Monomial, Operation, Symbol, as_expr, by_key, entries_in
from layoutalg.program import ir
from layoutalg.program.rewrite import expressions_of

_BLOCK = frozenset(ir.BLOCK)


class Candidate(NamedTuple):
    forms: tuple[Expr, ...]  # the likeliest first; they differ in sign and in terms of sizes alone
    is_part: bool = False  # one atom out of a sum, as is needed where the strides are numbers


def of_block(atom: Atom) -> bool:
    return atom in _BLOCK or not _BLOCK.isdisjoint(atom.inner)


def _is_uniform(atom: Atom) -> bool:
    """Whether it depends on nothing but sizes and block ids."""
    atoms = {atom, *atom.inner}
    return not entries_in(atoms) and all(a in _BLOCK for a in atoms if isinstance(a, Symbol) and a.has_index)


def tile_candidates(program: ir.Program, budget: Budget) -> list[Candidate]:
    """From addresses and then from guards, the smallest first."""
    addresses: dict[Expr, None] = {}
    guards: dict[Expr, None] = {}
    for statement, _ in program.statements():
        for each in () if isinstance(statement, ir.Obligation | ir.Narrowing) else expressions_of(statement):
            if not _BLOCK.isdisjoint(each.atoms):
                budget.spend(5)
                if isinstance(each, Expr):
                    addresses[each] = None
                else:  # most say that a length less an index is positive
                    guards.update(dict.fromkeys(-test.expr for test in each.literals()))
    atoms = sorted({atom for p in addresses | guards for atom in p.atoms if of_block(atom)}, key=by_key)
    operations = [atom for atom in atoms if isinstance(atom, Operation)]
    mixed = [atom.left for atom in operations if not _is_uniform(atom)]
    sums = list(dict.fromkeys(p - p.terms.get((), 0) for p in (*addresses, *mixed, *guards)))
    # The sizes that the map computes with are no strides.
    own = [side for atom in operations if _is_uniform(atom) for side in (atom.left, atom.right)]
    counts = {atom for p in (*own, *map(as_expr, program.grid)) for m in p.terms for atom in m}
    found: dict[Expr, Candidate] = {}
    for p in sums:
        budget.spend(10 * len(p.terms))
        others = {a for m in p.terms for a in m if not (a.has_index or a in counts or is_choice(a))}
        for strides in dict.fromkeys(map(frozenset, ({a for a in others if not a.depth}, others, ()))):
            for candidate in primitives(p, strides):
                found.setdefault(candidate.forms[0], candidate)
    for atom in (a for p in sums for m, _ in p.sorted_terms() for a in m if of_block(a) and _is_uniform(a)):
        found.setdefault(atom.expr, Candidate((atom.expr,), is_part=True))
    distinct: dict[frozenset[Expr], Candidate] = {}
    for candidate in found.values():
        distinct.setdefault(frozenset((candidate.forms[0], -candidate.forms[0])), candidate)
    return sorted(distinct.values(), key=lambda each: (each.is_part, len(_block_part(each.forms[0]).terms)))


def _block_part(p: Expr) -> Expr:
    return Expr({m: c for m, c in p.terms.items() if any(map(of_block, m))})


def primitives(p: Expr, strides: Collection[Atom]) -> Iterator[Candidate]:
    """What each product of strides multiplies in p, divided by its own common factor."""
    groups: dict[Monomial, dict[Monomial, int]] = {}
    for monomial, coefficient in p.sorted_terms():
        outer = tuple(atom for atom in monomial if atom in strides or not _is_uniform(atom))
        groups.setdefault(outer, {})[tuple(atom for atom in monomial if atom not in outer)] = coefficient
    for group in map(Expr, groups.values()):
        if (part := _block_part(group)).terms:
            ((shared, times),) = common_factor([part]).terms.items()
            factor = Expr({tuple(atom for atom in shared if not atom.has_index): times})
            whole, bare = (divide(each - each.terms.get((), 0), factor)[0] for each in (group, part))
            yield Candidate(tuple(dict.fromkeys((whole, -whole, bare, -bare))))
