"""Removing divisions and xors where the facts allow, and bounding those that stay."""

from collections.abc import Iterator

from layoutalg.expr.conditions import equal
from layoutalg.expr.terms import ONE, ZERO, Atom, Expr, Operation, as_expr
from layoutalg.verify.search.attempt import Attempt
from layoutalg.verify.search.polynomials import (
    by_index,
    common_factor,
    divide,
    exact_quotient,
    expanded,
    index_part,
    outer_operations,
    split_multiples,
    weight,
)


def work_on(attempt: Attempt, atom: Operation, others: list[Operation]) -> bool:
    """Rewrite the atom, or else record what is known of it. True if it was rewritten."""
    if atom.operator == "^":
        return _work_on_xor(attempt, atom)
    if atom.operator == "[]":
        return False
    x, d = atom.left, atom.right
    if not attempt.can_show(d >= 1):
        attempt.wishes.append(d >= 1)
        return False
    if recombine(attempt, x) or _cancel(attempt, x, d) or _pass_lanes(attempt, x, d):
        return True
    if _nest(attempt, x, d, others):
        return True
    if attempt.first_time("defined", Operation("//", x, d)):
        attempt.apply("division", x, d)
    _bound_quotient(attempt, x, d)
    return attempt.may_name and not atom.has_index and _name_length(attempt, x, d, others)


def _rewrite(attempt: Attempt, x: Expr, d: Expr, quotient: Expr, remainder: Expr) -> bool:
    return attempt.replace({Operation("//", x, d): quotient, Operation("%", x, d): remainder})


def _leaving_a_digit(attempt: Attempt, x: Expr, d: Expr) -> Iterator[Expr]:
    """Guesses at q for which `x - d*q` is in [0, d)."""
    whole, rest = split_multiples(x, d)
    if d.constant is not None:
        guesses = [whole + -(attempt.signs.largest(-rest) or 0) // d.constant]
    else:
        guesses = [whole, whole - 1, index_part(whole)] if whole.terms else []
    for q in dict.fromkeys([*guesses, ZERO]):
        if attempt.can_show(x - d * q < d, x - d * q >= 0):
            yield q


def _cancel(attempt: Attempt, x: Expr, d: Expr) -> bool:
    for q in _leaving_a_digit(attempt, x, d):
        return attempt.apply("quotient", x, d, q) and _rewrite(attempt, x, d, q, x - d * q)
    whole = split_multiples(x, d)[0]
    whole = index_part(whole) if x.has_index else whole
    if whole.terms and attempt.apply("shift", x, d, whole):
        rest = x - d * whole
        return _rewrite(attempt, x, d, whole + rest // d, rest % d)
    return False


def _pass_lanes(attempt: Attempt, x: Expr, d: Expr) -> bool:
    strides = [stride for index, stride in by_index(x).items() if index or not x.has_index]
    strides += [Expr({m: c}) for stride in strides if len(stride.terms) > 1 for m, c in stride.terms.items()]
    factors = {common_factor([stride, d]) for stride in strides}
    factors |= {s for s in strides if len(s.terms) > 1 and exact_quotient(d, s) is not None}
    for g in sorted(factors - {ONE, d}, key=weight, reverse=True):
        e = divide(d, g)[0]
        for a in _leaving_a_digit(attempt, x, g):
            if attempt.apply("lanes", a, x - g * a, g, e):
                return _rewrite(attempt, x, d, a // e, g * (a % e) + x - g * a)
    return False


def _nest(attempt: Attempt, x: Expr, d: Expr, others: list[Operation]) -> bool:
    """Where one value is divided by c and by a multiple of c, divide in two steps, so the two agree."""
    divisions = [(other.left, other.right) for other in others if other.operator in ("//", "%")]
    pairs = [(inner.left, inner.right, d) for inner in outer_operations(x, "%") if x.atom is inner]
    for y, e in divisions:
        if e != d and (y.atoms & x.atoms):
            pairs += [(z, a, c) for z, a, c in ((x, d, e), (y, e, d)) if exact_quotient(x - y, c) is not None]
    for z, whole, c in pairs:
        b = exact_quotient(whole, c)
        if b is not None and b != ONE and c.terms and attempt.apply("nested", z, c, b):
            return _rewrite(attempt, z, whole, z // c // b, c * (z // c % b) + z % c)
    return False


def _bound_quotient(attempt: Attempt, x: Expr, d: Expr) -> None:
    q = x // d
    if not q.has_index:
        _ = attempt.establish(q >= 1) or attempt.establish(q >= 0)
        return
    if not (attempt.sequent.knows(x >= 0) or attempt.establish(x >= 0)) or not attempt.establish(q >= 0):
        for bound in attempt.signs.upper_bounds(-x):
            whole, rest = divide(-bound, d)
            attempt.establish(q >= whole + (rest // d if (rest // d).constant is not None else -1))
    for bound in attempt.signs.upper_bounds(x):
        whole, rest = divide(bound + 1, d)
        if not attempt.establish(x <= bound):
            continue
        if rest.constant is not None and d.constant is not None:
            attempt.establish(q <= whole + (rest - 1) // d)
        elif whole.terms:
            _ = attempt.establish(q < whole) or attempt.establish(q <= whole)


def _name_length(attempt: Attempt, x: Expr, d: Expr, others: list[Operation]) -> bool:
    """A divisor such as a convolution's `(...) // stride + 1` is far easier to work with as one symbol."""
    for other in others:
        if step := (other.right - x // d).constant:
            attempt.replace({Operation("%", x, d): x - d * (x // d)})
            return attempt.replace({Operation("//", x, d): attempt.name(other.right) - step})
    return False


def expand_remainder(attempt: Attempt, remainder: Operation) -> bool:
    x, d = remainder.left, remainder.right
    return attempt.apply("division", x, d) and attempt.replace({remainder: x - d * (x // d)})


def recombine(attempt: Attempt, p: Expr) -> bool:
    """Turn `d * (x // d) + x % d`, found in p, back into x."""
    quotients = outer_operations(p, "//")
    for remainder in outer_operations(p, "%") if quotients else ():
        quotient = Operation("//", remainder.left, remainder.right)
        if quotient in quotients and quotient not in outer_operations(expanded(p, [remainder]), "//"):
            return expand_remainder(attempt, remainder)
    return False


def powers_above(attempt: Attempt, *values: Expr) -> list[Expr]:
    """Powers of two that may exceed all these values."""
    powers = [literal.expr for literal in attempt.sequent.literals if literal.relation == "pow2"]
    tops = [attempt.signs.largest(value) for value in values]
    if None not in tops:
        powers.insert(0, as_expr(1 << max(0, *(top or 0 for top in tops)).bit_length()))
    return powers


def _work_on_xor(attempt: Attempt, atom: Operation) -> bool:
    a, b = atom.left, atom.right
    inner: Atom | None = a.atom
    if isinstance(inner, Operation) and inner.operator == "^" and inner.right == b:
        for w in powers_above(attempt, inner.left, b):
            if attempt.apply("xor_twice", inner.left, b, w) and attempt.sequent.knows(
                equal(atom.expr, inner.left)
            ):
                return attempt.replace({atom: inner.left})
    for w in powers_above(attempt, a, b):
        attempt.apply("xor_range", a, b, w)
    return False
