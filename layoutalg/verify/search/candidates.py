"""Conditions on the sizes that might make a failing claim true, the most natural first."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, product

from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import Condition, Literal, all_of, at_least, conjuncts, equal, power_of_two
from layoutalg.expr.polynomials import by_index, divide, outer_operations
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import ZERO, Expr, Operation, as_expr, by_key
from layoutalg.layout import transforms
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.verify.search import chains, tableau
from layoutalg.verify.search.attempt import Attempt
from layoutalg.verify.trusted.claims import Claim, in_range
from layoutalg.verify.trusted.sequent import Sequent


def failed_premises(claim: Claim, facts: Sequence[Condition], budget: Budget) -> Iterator[Condition]:
    """For each inequality that the rules cannot show, what it asks of the sizes at its worst index."""
    goals = [part for part in conjuncts(claim.goal) if isinstance(part, Literal)]
    yield from (part for part in conjuncts(claim.goal) if not any(atom.has_index for atom in part.atoms))
    if chains.is_of_a_chain(claim):
        facts, given = chains.thinned(tuple(facts)), all_of(chains.thinned(conjuncts(claim.given)))
        claim = replace(claim, given=given, hints=())
    attempt = Attempt(Sequent([*facts, in_range(claim.variables), claim.given], budget), claim.hints)
    attempt.terms, attempt.may_name = [goal.expr for goal in goals], False
    tableau.normalise(attempt)
    for goal, p in zip(goals, attempt.terms):
        if goal.relation == ">=" and p.has_index and not attempt.establish(p >= 0):
            yield from (bound <= 0 for bound in attempt.signs.upper_bounds(-p)[:1])


def without_implied(
    conditions: Iterable[Condition], facts: Sequence[Condition], budget: Budget
) -> list[Condition]:
    def follows(condition: Condition, others: Sequence[Condition]) -> bool:
        return Attempt(Sequent([*facts, *others], budget)).can_show(condition)

    conditions, facts = chains.thinned(tuple(conditions)), chains.thinned(tuple(facts))
    bare = Attempt(Sequent(facts, budget))
    kept: list[Condition] = []
    # The simplest and steepest bounds go first, since they tend to imply the rest.
    for condition in sorted(dict.fromkeys(conditions), key=_strength):
        if not bare.can_show(condition) and not follows(condition, kept):
            kept.append(condition)
    for condition in list(kept):
        if follows(condition, others := [other for other in kept if other != condition]):
            kept = others
    return kept


def _strength(condition: Condition) -> tuple[int, int]:
    monomials = [monomial for test in condition.literals() for monomial in test.expr.terms]
    return -max(map(len, monomials), default=0), len(monomials)


def matching_strides(claim: Claim) -> Iterator[Condition]:
    """An equation among the goals holds everywhere if its two sides have the same strides."""
    for literal in claim.goal.literals():
        if literal.relation == "==":
            yield all_of(equal(stride, 0) for stride in by_index(literal.expr).values())


def natural_conditions(graphs: Iterable[TensorAdaptor], widths: Iterable[int]) -> Iterator[Condition]:
    steps = [(graph, step) for graph in graphs for step in graph.steps]
    sizes = [size for _, step in steps for size in reversed(step.transform.sizes()) if isinstance(size, Expr)]
    for width in widths:
        yield from (equal(size % width, 0) for size in sorted(sizes, key=_complexity))
    quotients = {atom for size in sizes for atom in size.atoms if isinstance(atom, Operation)}
    for atom in sorted((atom for atom in quotients if atom.operator == "//"), key=by_key):
        for dividend in (atom.left, atom.left + 1):  # of a floor, and of a ceiling
            yield equal(divide(dividend, atom.right)[1] % atom.right, 0)
    for graph, (transform, lower, _) in steps:
        for dim, declared in zip(lower, transform.lower_lengths or ()):
            yield equal(declared, graph.dimension_lengths.get(dim, declared))
        if isinstance(transform, transforms.Xor):
            yield power_of_two(transform.low_lengths[1])
            yield at_least(transform.low_lengths[1], transform.low_lengths[0])
        elif isinstance(transform, transforms.Modulo):
            yield at_least(transform.modulus, transform.up_length)
        elif isinstance(transform, transforms.Embed):
            yield from _nesting(list(zip(transform.up_lengths, transform.coefficients)))


def longer_runs(condition: Condition, graphs: Iterable[TensorAdaptor]) -> Iterator[Condition]:
    """From `C % 8 == 0` for a merge's last length, the same of the product of its last two, and so on."""
    widths = [atom.right for test in condition.literals() for atom in outer_operations(test.expr, "%")]
    merges = [t for graph in graphs for t in graph.get_transforms() if isinstance(t, transforms.Merge)]
    for width, merge in product(widths, merges):
        run, *others = map(as_expr, reversed(merge.low_lengths))
        for length in others if width.constant and equal(run % width, 0) == condition else ():
            if length.constant is None or math.gcd(length.constant, width.constant or 1) > 1:
                run *= length  # a factor that is prime to the width changes nothing
                yield equal(run % width, 0)


def _nesting(dims: list[tuple[Size, Size]]) -> Iterator[Condition]:
    yield equal(dims[-1][1], 1)
    for relation in (at_least, equal):
        for order in (dims, dims[::-1]):
            yield from (relation(outer, length * inner) for (_, outer), (length, inner) in pairwise(order))
    yield from (equal(stride, 1) for _, stride in dims)


def narrow_conditions(graphs: Iterable[TensorAdaptor]) -> Iterator[Condition]:
    """Last resorts, which rule out most shapes: a pad or an offset of 0, a length of 1."""
    sizes = [size for graph in graphs for step in graph.steps for size in step.transform.sizes()]
    for value in (ZERO, as_expr(1)):
        yield from (equal(size, value) for size in sizes if isinstance(size, Expr))


def _complexity(size: Expr) -> tuple[int, int]:
    return len(size.atoms), len(size.terms)
