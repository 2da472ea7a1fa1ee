"""Breaking equations into smaller ones, and using them to remove unknowns."""

import math
from collections.abc import Iterator
from fractions import Fraction

from layoutalg.expr.conditions import Literal
from layoutalg.expr.polynomials import (
    by_index,
    common_factor,
    divide,
    exact_quotient,
    is_identity,
    outer_operations,
    split_multiples,
    weight,
)
from layoutalg.expr.terms import ONE, ZERO, Atom, Expr, Symbol, as_expr, by_key, total
from layoutalg.verify.search.attempt import Attempt
from layoutalg.verify.search.operations import powers_above, recombine


def equations(attempt: Attempt, of_indices: bool) -> list[Literal]:
    found = [fact for fact in attempt.sequent.literals if fact.relation == "=="]
    found = [fact for fact in found if fact.expr.has_index == of_indices and not is_identity(fact.expr)]
    return sorted(found, key=lambda fact: len(fact.expr.terms))


def pin(attempt: Attempt) -> bool:
    """Replace an atom that has only one possible value."""
    sequent = attempt.sequent
    for atom, most in sequent.maximum.items():
        if sequent.minimum.get(atom, most - 1) >= most and attempt.first_time("pin", atom.key):
            attempt.apply("squeeze", atom.expr - most)
            return attempt.replace({atom: as_expr(most)})
    for fact in sequent.literals:
        terms = fact.expr.terms
        if fact.relation == ">=" and len(terms) > 2 and attempt.first_time("pin", fact):
            room = terms.get((), 0)
            if all(c < 0 and len(m) == 1 for m, c in terms.items() if m):
                steep = [m[0] for m, c in terms.items() if m and -c > room and sequent.maximum.get(m[0]) != 0]
                if any(attempt.establish(atom.expr <= 0) for atom in steep):
                    return True
    return False


def break_up(attempt: Attempt, equation: Literal) -> bool:
    """Derive smaller equations. True if any is new."""
    p = equation.expr
    if recombine(attempt, p):
        return True
    before = len(attempt.sequent.literals)
    for rule, terms in _guesses(attempt, p):
        if attempt.apply(rule, *terms) and (
            len(attempt.sequent.literals) > before or attempt.sequent.is_closed
        ):
            return True
    return False


def _guesses(attempt: Attempt, p: Expr) -> Iterator[tuple[str, tuple[Expr, ...]]]:
    xors = outer_operations(p, "^")
    if len(xors) == len(p.terms) == 2 and xors[0].right == xors[1].right:
        a, c, b = xors[0].left, xors[1].left, xors[0].right
        yield from (("xor_injective", (a, c, b, w)) for w in powers_above(attempt, a, c, b))
    groups = differences(p)
    strides = sorted(groups, key=weight, reverse=True)
    shared = [common_factor(strides[:count]) for count in range(2, len(strides) + 1)]
    for stride in dict.fromkeys([*strides, *shared]):
        if stride != ONE:
            for d in (stride,) if attempt.sequent.is_plain(stride) else (stride, -stride):
                a, b = split_multiples(p, d)
                yield "dominant_stride", (d, a, b)
                if d.constant and (carry := (2 * b.terms.get((), 0) + d.constant) // (2 * d.constant)):
                    yield "dominant_stride", (d, a + carry, b - d * carry)
    for c, b in groups.items():
        others = [stride for stride in strides if stride != c]
        d = others[0] if len(others) == 1 else common_factor(others)
        rest = exact_quotient(p - c * b, d)
        if others and rest is not None and (factors := _bezout_factors(c, d)):
            yield "bezout", (d, rest, c, b, *factors)


def differences(p: Expr) -> dict[Expr, Expr]:
    """The index terms of p as stride -> (sum of what has that stride, or minus it)."""
    groups: dict[Expr, Expr] = {}
    for index, stride in by_index(p).items():
        if index:
            sign = 1 if stride.sorted_terms()[0][1] > 0 else -1
            groups[stride * sign] = groups.get(stride * sign, ZERO) + Expr({index: sign})
    return groups


def _bezout_factors(c: Expr, d: Expr) -> tuple[Expr, Expr] | None:
    """(u, v) with `u*c + v*d == 1`, by Euclid's algorithm as far as it goes on polynomials."""
    rows = [(c, ONE, ZERO), (d, ZERO, ONE)]
    for _ in range(400):
        rows.sort(key=lambda row: weight(row[0])[:2])
        (small, u, v), large = rows
        if small.constant in (1, -1):
            return u * small, v * small
        if not small.terms:
            return None
        monomial, lead = small.sorted_terms()[0]
        whole = divide(large[0], Expr({monomial: 1}))[0]
        times = Expr({m: k // lead for m, k in whole.terms.items() if k // lead})
        if not times.terms:
            return None
        rows[1] = (large[0] - times * small, large[1] - times * u, large[2] - times * v)
    return None


def eliminate(attempt: Attempt, equation: Literal) -> bool:
    """Solve for an atom that stands alone in the equation, and replace it everywhere."""
    p = equation.expr
    if ("keep", equation) in attempt.tried:
        return False
    alone = [
        m[0] for m, c in p.terms.items() if len(m) == 1 and abs(c) == 1 and m[0].has_index == p.has_index
    ]
    alone = [atom for atom in alone if sum(atom in monomial for monomial in p.terms) == 1]
    for atom in sorted(alone, key=_keeping_order, reverse=True):
        image = atom.expr - p * p.terms[(atom,)]
        if atom not in image.atoms:
            return attempt.replace({atom: image})
    if not attempt.may_name or p.has_index:
        return False
    for quotient in outer_operations(p, "//"):  # C == 8 * (C // 8): name C // 8
        return attempt.replace({quotient: attempt.name(quotient.expr)})
    if len(p.terms) == 2:  # X*C == 8*k
        (long, sign), short = p.sorted_terms()
        if sign == 1 and len(long) > len(short[0]):
            product = Expr({long: 1})
            attempt.abbreviate(product, product - p)
            attempt.multiples = attempt.multiples | {product: product - p}
            return True
    return _reduce_coefficients(attempt, p)


def _reduce_coefficients(attempt: Attempt, p: Expr) -> bool:
    """One step of Euclid's algorithm, by a change of variable: `3*C == 8*k` ends as `C == 8*j`."""
    if any(len(monomial) > 1 for monomial in p.terms):
        return False
    monomial, least = min((term for term in p.sorted_terms() if term[0]), key=lambda term: abs(term[1]))
    # Rounded towards zero, the new variable is a remainder and stays positive.
    times = {m: int(Fraction(c, least)) for m, c in p.terms.items() if m and m != monomial}
    carried = Expr({m: c for m, c in times.items() if c})
    if not carried.terms or monomial[0] in carried.atoms:
        return False
    return attempt.replace({monomial[0]: attempt.name(monomial[0].expr + carried) - carried})


def name_sum(attempt: Attempt) -> bool:
    """Give a name to a length such as `H + 2*P - 2`, which would otherwise be multiplied out everywhere."""
    divisors = [atom.right for atom in attempt.operations() if len(atom.right.terms) > 1]
    lengths = [f.expr for f in attempt.sequent.literals if f.relation == ">=" and not f.expr.has_index]
    # Facts are in lowest terms, so one that is linear is a multiple only of itself and of its negative.
    products, known = [x for x in lengths if max(map(len, x.terms)) > 1], set(lengths)
    for length in sorted({*divisors, *lengths}, key=weight) if attempt.may_name else ():
        if len(length.terms) < 2 or any(atom.depth for atom in length.atoms):
            continue
        multiples = (x for x in (*divisors, *products) if x != length and length.atoms <= x.atoms)
        is_factor = -length in known or any(exact_quotient(x, length) is not None for x in multiples)
        if (length in divisors or is_factor) and attempt.first_time("sum", length):
            name = attempt.name(length)
            attempt.abbreviate(length, name)
            _ = attempt.establish(name >= 1) or attempt.establish(name >= 0)
            return True
    return False


def _keeping_order(atom: Atom) -> tuple[bool, str]:
    is_named_here = isinstance(atom, Symbol) and atom.name.startswith("#")
    return not is_named_here, by_key(atom)


def lattice_entries(attempt: Attempt, equation: Literal) -> tuple[tuple[int, Expr, int], ...] | None:
    """The equation as known strides times bounded differences, if it is one."""
    entries = []
    for stride, term in differences(equation.expr).items():
        above, below = attempt.signs.largest(term), attempt.signs.largest(-term)
        if stride.constant is None or above is None or below is None:
            return None
        entries.append((stride.constant, term, max(0, above, below)))
    is_whole = total(term * stride for stride, term, _ in entries) == equation.expr
    return tuple(entries) if is_whole and len(entries) > 1 else None


def small_parts(attempt: Attempt, limit: int) -> Iterator[tuple[Symbol, ...]]:
    """Sets of bounded symbols that facts tie together, each with at most `limit` combinations."""
    import networkx as nx

    sequent = attempt.sequent
    ties: nx.Graph[Symbol] = nx.Graph()
    for fact in sequent.facts:
        if all(symbol in sequent.minimum and symbol in sequent.maximum for symbol in fact.symbols):
            nx.add_path(ties, sorted(fact.symbols, key=by_key))
    for part in nx.connected_components(ties):
        if math.prod(sequent.maximum[symbol] - sequent.minimum[symbol] + 1 for symbol in part) <= limit:
            yield tuple(sorted(part, key=by_key))
