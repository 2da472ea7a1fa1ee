"""What a linear solver must be told about products, which it takes for unknowns.

Told that `N*i >= N*j + N` if `i > j`, it shows at once that `N*i + r` tells i, for r below N. On maps from
blocks to tiles, z3's own reasoning about products takes a hundred times longer, or gets nowhere.
"""

from collections.abc import Iterator
from itertools import combinations

from layoutalg.expr.budget import BRIEF, TINY
from layoutalg.expr.conditions import Literal
from layoutalg.expr.polynomials import divide, is_choice
from layoutalg.expr.smtlib import Encoding, Problem
from layoutalg.expr.solver import solve
from layoutalg.expr.terms import ZERO, Atom, Expr, Operation, by_key
from layoutalg.verify.search.attempt import Attempt
from layoutalg.verify.search.operations import work_on
from layoutalg.verify.trusted.claims import Claim
from layoutalg.verify.trusted.sequent import Solve

_MOST_PAIRS, _MOST_CHOICES = 150, 10

Product = tuple[Expr, Expr]  # a stride, and what it multiplies


def suits_linear_solver(claim: Claim) -> bool:
    """Whether an index chooses between values, or is a divisor."""
    atoms = [a for a in claim.given.atoms | claim.goal.atoms if isinstance(a, Operation) and a.has_index]
    return any(is_choice(a) or (a.operator in ("//", "%") and a.right.has_index) for a in atoms)


def refute_linearly(attempt: Attempt) -> bool:
    """If the choices are few, each side of each is asked apart, which makes the work far more even."""
    while 0 < len(choices := list(filter(is_choice, attempt.operations()))) <= _MOST_CHOICES:
        case = choices[0].left >= 1
        if attempt.sequent.is_closed:
            return True
        if not work_on(attempt, choices[0], []):
            assert isinstance(case, Literal)
            if not attempt.first_time("choice", case) or not refute_linearly(branch := attempt.branch(case)):
                return False
            attempt.close_branch(case, branch)
    return attempt.sequent.is_closed or _ask(attempt)


def _ask(attempt: Attempt) -> bool:
    """A bound often needs products that the claim lacks, so z3's own reasoning gets a short try too."""
    sequent = attempt.sequent
    questions = [(Problem(sequent.facts, Encoding(fresh_digits=True)), len(attempt.steps), False)]
    if len(pairs := list(dict.fromkeys(_comparable(attempt)))) <= _MOST_PAIRS:
        for (d, a), (e, b) in pairs:
            attempt.apply("ordered_products", d, a, e, b)
        questions.insert(
            0, (Problem(sequent.facts, Encoding(True, is_linear=True)), len(attempt.steps), True)
        )
    for problem, count, is_linear in questions:
        if solve(problem, sequent.budget.allow(BRIEF if is_linear else TINY)) == "unsat":
            attempt.steps[count:] = [Solve(True, Encoding.xor_bits, problem.text, is_linear)]
            sequent.is_closed = True  # replay asks z3 again
            return True
    return False


def _comparable(attempt: Attempt) -> Iterator[tuple[Product, Product]]:
    operations = attempt.operations()
    divisions = dict.fromkeys(
        (atom.right, atom.left // atom.right)
        for atom in operations
        if atom.operator in ("//", "%") and atom.right.constant is None
    )
    polynomials = [test.expr for fact in attempt.sequent.facts for test in fact.literals()]
    polynomials += [atom.left for atom in operations] + [d * q for d, q in divisions if not d.has_index]
    multiplied = _multiplied(polynomials)
    for first, second in combinations(divisions, 2):
        if first[0] == second[0] or (first[0].has_index and second[0].has_index):
            yield first, second
    for d, q in divisions:
        if d.has_index:  # the quotient is likely to stay below one of the strides
            yield (d, q), (d, ZERO)
            for stride in multiplied:
                yield (d, q), (d, stride.expr)
                multiplied[stride][d] = None
    for stride, factors in multiplied.items():
        yield from combinations([(stride.expr, factor) for factor in (ZERO, *factors)], 2)


def _multiplied(polynomials: list[Expr]) -> dict[Atom, dict[Expr, None]]:
    """For each size that stands in a product: what it multiplies, on either side of any choice."""
    found: dict[Atom, dict[Expr, None]] = {}
    for p in polynomials:
        for monomial, coefficient in p.sorted_terms():
            atoms = tuple(atom for atom in monomial if not is_choice(atom))
            for size in (atom for atom in atoms if len(atoms) > 1 and not atom.has_index):
                factor = divide(Expr({atoms: abs(coefficient)}), size.expr)[0]
                found.setdefault(size, {})[factor] = None
    return {size: found[size] for size in sorted(found, key=by_key)}
